//! Gemini's `generateContent`.

use serde_json::value::RawValue;
use structout_core::json::{Json, items, object};

use super::draft::meaning;
use super::tokens::RIVALS;
use super::{Draft, Extras, Reader, alternating, arguments, native, non_empty, quoted_texts};
use crate::model::{
    Failure, Finish, Format, Media, MediaSource, Message, Native, Request, ToolChoice, Usage,
};
use crate::provider::{Api, Provider};

const FORMAT: &str = "gemini";
/// Google's stand-in for a call that another model made.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

pub(super) fn body<'a>(
    row: &'a Provider,
    request: &'a Request,
    _: &Extras<'a>,
    _: bool,
) -> Json<'a> {
    let declarations = Json::some_of(
        request
            .tools
            .iter()
            .map(|tool| Api::Gemini.tool(tool, false)),
    );
    let calling = match &request.tool_choice {
        ToolChoice::None => object! { "mode": "NONE" },
        ToolChoice::Required => object! { "mode": "ANY" },
        ToolChoice::Named(name) => {
            object! { "mode": "ANY", "allowedFunctionNames": vec![Json::from(name)] }
        }
        ToolChoice::Auto | _ => object! { "mode": "AUTO" },
    };
    let has_tools = !request.tools.is_empty();
    let schema = if let Format::Schema(schema) = &request.format {
        Some(schema.raw())
    } else {
        None
    };
    let contents = request
        .messages
        .iter()
        .enumerate()
        .map(|(at, message)| content(message, request.messages[..at].last()));
    object! {
        "systemInstruction": object! { "parts": vec![object! { "text": &request.instructions }] },
        "contents": alternating(contents, "parts"),
        "tools": has_tools.then(|| vec![object! { "functionDeclarations": declarations }]),
        "toolConfig": has_tools.then(|| object! { "functionCallingConfig": calling }),
        "store": row.quirks.takes_store.then_some(false),
        "generationConfig": object! {
            "responseMimeType": (!matches!(request.format, Format::Text)).then_some("application/json"),
            "responseJsonSchema": schema,
            "temperature": request.temperature,
            "maxOutputTokens": row.profile.token_cap(request),
            "responseLogprobs": request.probabilities.then_some(true),
            "logprobs": request.probabilities.then_some(RIVALS),
        },
    }
}

fn content<'a>(
    message: &'a Message,
    earlier: Option<&'a Message>,
) -> (&'static str, Vec<Json<'a>>) {
    let text = |text| non_empty(text).map(|text| object! { "text": text });
    match message {
        Message::User(turn) => (
            "user",
            turn.media
                .iter()
                .map(attachment)
                .chain(text(&turn.text))
                .collect(),
        ),
        Message::Assistant(turn) => {
            let calls = turn.calls.iter().map(|call| {
                let call = object! { "name": &call.name, "args": arguments(call) };
                object! { "functionCall": call, "thoughtSignature": NO_SIGNATURE }
            });
            let kept =
                native(turn, FORMAT).map(|json| items(json).into_iter().map(Json::Raw).collect());
            (
                "model",
                kept.unwrap_or_else(|| text(&turn.text).into_iter().chain(calls).collect()),
            )
        }
        Message::ToolResults(results) => {
            let calls = if let Some(Message::Assistant(turn)) = earlier {
                native(turn, FORMAT)
            } else {
                None
            };
            let own_ids = quoted_texts(calls.unwrap_or_default());
            let parts = results.iter().map(|result| {
                // Calls need not have ids, and an id that the run made up means nothing to the server.
                let id = Some(&result.id).filter(|id| own_ids.contains(id.as_str()));
                let key = if result.is_error { "error" } else { "output" };
                let response = object! { key: &result.content };
object! { "functionResponse": object! { "id": id, "name": &result.name, "response": response } }
            });
            ("user", parts.collect())
        }
        _ => ("user", Vec::new()),
    }
}

fn attachment(media: &Media) -> Json<'_> {
    match media.source() {
        MediaSource::Base64(data) => {
            object! { "inlineData": object! { "mimeType": media.mime_type(), "data": data } }
        }
        MediaSource::Url(_) | _ => {
            object! { "fileData": object! { "mimeType": media.mime_type(), "fileUri": media.payload() } }
        }
    }
}

/// The parts of the first candidate. A stream's events have the form of a whole reply.
#[derive(Default)]
pub(super) struct Parts(Vec<Part>);

enum Part {
    /// Neighbouring parts that are nothing but text, joined.
    Text(String),
    Other(Box<RawValue>),
}

impl Parts {
    fn take(&mut self, part: &Json<'_>, draft: &mut Draft<'_>) {
        let is_thought = matches!(part.get("thought"), Some(Json::Bool(true)));
        let text = part.text("text").filter(|_| !is_thought);
        if let Some(text) = text {
            draft.text(text);
        }
        if let Some(call) = part.get("functionCall") {
            let index = draft.call(call.text("id"), call.text("name"));
            draft.arguments(index, &call.arguments("args"));
        }
        let is_plain =
            part.get("text").is_some() && !is_thought && part.get("thoughtSignature").is_none();
        if !is_plain {
            self.0.push(Part::Other(draft.keep(part)));
        } else if let Some(text) = text {
            match self.0.last_mut() {
                Some(Part::Text(all)) => all.push_str(text),
                _ => self.0.push(Part::Text(text.to_owned())),
            }
        }
    }
}

impl Reader for Parts {
    fn whole(&mut self, body: &Json<'_>, draft: &mut Draft<'_>) -> Result<(), Failure> {
        draft.identify(body, ["responseId", "modelVersion"]);
        if let Some(usage) = body.get("usageMetadata") {
            let reasoning_tokens = usage.count("thoughtsTokenCount");
            let output_tokens = usage
                .count("candidatesTokenCount")
                .saturating_add(reasoning_tokens);
            draft.reply.usage = Usage::new(usage.count("promptTokenCount"), output_tokens);
            draft.reply.usage.cached_tokens = usage.count("cachedContentTokenCount");
            draft.reply.usage.reasoning_tokens = reasoning_tokens;
        }
        if let Some(reason) = body.object("promptFeedback").text("blockReason") {
            draft.finish(Finish::Refusal(reason.to_owned()));
        }
        let candidate = body.list("candidates").first().unwrap_or(&Json::Null);
        for part in candidate.object("content").list("parts") {
            self.take(part, draft);
        }
        draft.gemini_tokens(candidate.object("logprobsResult"));
        if let Some(reason) = candidate
            .text("finishReason")
            .filter(|reason| *reason != "FINISH_REASON_UNSPECIFIED")
        {
            draft.finish(meaning(reason)?);
        }
        Ok(())
    }

    fn event(&mut self, event: &Json<'_>, draft: &mut Draft<'_>) -> Result<(), Failure> {
        self.whole(event, draft)
    }

    fn end(&mut self, _: &mut Draft<'_>) -> Option<Native> {
        let parts = self.0.iter().map(|part| match part {
            Part::Text(text) => object! { "text": text },
            Part::Other(raw) => Json::Raw(raw),
        });
        (!self.0.is_empty()).then(|| Native::new(FORMAT, Json::some_of(parts).to_text()))
    }
}
