//! The codec for Gemini's `generateContent`. A *part* is Gemini's unit of a message: a text, an
//! attachment, a tool call or a tool result.

use serde_json::value::RawValue;
use structout_core::json::{Json, items, object};

use super::draft::parse_stop_reason;
use super::encoding::{alternating, arguments, native, non_empty, possible_call_ids};
use super::logprobs::TOP_LOGPROBS;
use super::{Draft, Extras, Reader};
use crate::model::{
    AssistantTurn, Failure, Finish, Format, Media, MediaSource, Message, Native, Request,
    ToolChoice, ToolResult, Usage,
};
use crate::provider::{Api, Provider, unknown_variant};

/// The name of this format in a [`Native`] turn, which is a turn's JSON as the provider sent it.
const FORMAT: &str = "gemini";
/// The value that Google accepts in place of the signature of a call that another model made.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

/// Builds a request's body, which is the same for a stream.
pub(super) fn body<'a>(
    spec: &'a Provider,
    request: &'a Request,
    _: &Extras<'a>,
    _: bool,
) -> Json<'a> {
    let has_tools = !request.tools.is_empty();
    let tools = request
        .tools
        .iter()
        .map(|tool| Api::Gemini.tool(tool, false));
    let declarations = Json::list_or_omitted(tools);
    let calling = match &request.tool_choice {
        ToolChoice::Auto => object! { "mode": "AUTO" },
        ToolChoice::None => object! { "mode": "NONE" },
        ToolChoice::Required => object! { "mode": "ANY" },
        ToolChoice::Named(name) => {
            object! { "mode": "ANY", "allowedFunctionNames": vec![Json::from(name)] }
        }
        _ => unknown_variant(),
    };

    let (is_json, schema) = match &request.format {
        Format::Text => (false, None),
        Format::Json => (true, None),
        Format::Schema(schema) => (true, Some(schema.raw())),
        _ => unknown_variant(),
    };
    let contents = request
        .messages
        .iter()
        .enumerate()
        .map(|(index, message)| role_and_parts(message, request.messages[..index].last()));

    object! {
        "systemInstruction": object! { "parts": vec![object! { "text": &request.instructions }] },
        "contents": alternating(contents, "parts"),
        "tools": has_tools.then(|| vec![object! { "functionDeclarations": declarations }]),
        "toolConfig": has_tools.then(|| object! { "functionCallingConfig": calling }),
        "store": spec.quirks.takes_store.then_some(false),
        "generationConfig": object! {
            "responseMimeType": is_json.then_some("application/json"),
            "responseJsonSchema": schema,
            "temperature": request.temperature,
            "topP": request.top_p,
            // The field is a signed integer of 32 bits.
            "seed": request.seed.map(|seed| seed & (u32::MAX >> 1)),
            "maxOutputTokens": spec.profile.token_cap(request),
            "responseLogprobs": request.probabilities.then_some(true),
            "logprobs": request.probabilities.then_some(TOP_LOGPROBS),
        },
    }
}

fn role_and_parts<'a>(
    message: &'a Message,
    previous: Option<&'a Message>,
) -> (&'static str, Vec<Json<'a>>) {
    match message {
        Message::User(turn) => {
            let attachments = turn.media.iter().map(attachment);
            ("user", attachments.chain(text_part(&turn.text)).collect())
        }
        Message::Assistant(turn) => ("model", model_parts(turn)),
        Message::ToolResults(results) => ("user", result_parts(results, previous)),
        _ => unknown_variant(),
    }
}

fn text_part(text: &str) -> Option<Json<'_>> {
    non_empty(text).map(|text| object! { "text": text })
}

/// Returns the turn's parts as the provider sent them if possible, and otherwise rebuilds them.
fn model_parts(turn: &AssistantTurn) -> Vec<Json<'_>> {
    if let Some(json) = native(turn, FORMAT) {
        return items(json).into_iter().map(Json::Raw).collect();
    }

    let calls = turn.calls.iter().map(|call| {
        let call = object! { "name": &call.name, "args": arguments(call) };
        object! { "functionCall": call, "thoughtSignature": NO_SIGNATURE }
    });
    text_part(&turn.text).into_iter().chain(calls).collect()
}

/// Encodes the results of the calls that the `previous` message made.
fn result_parts<'a>(results: &'a [ToolResult], previous: Option<&Message>) -> Vec<Json<'a>> {
    let native_calls = match previous {
        Some(Message::Assistant(turn)) => native(turn, FORMAT),
        _ => None,
    };
    let server_ids = possible_call_ids(native_calls.unwrap_or_default());

    let mut parts = Vec::with_capacity(results.len());
    for result in results {
        // Calls need not have ids, and an id that the run made up means nothing to the server.
        let id = server_ids
            .contains(result.id.as_str())
            .then_some(&result.id);
        let key = if result.is_error { "error" } else { "output" };
        let content = object! { key: &result.content };
        let response = object! { "id": id, "name": &result.name, "response": content };
        parts.push(object! { "functionResponse": response });
    }
    parts
}

fn attachment(media: &Media) -> Json<'_> {
    let mime_type = media.mime_type();
    match media.source() {
        MediaSource::Base64(data) => {
            object! { "inlineData": object! { "mimeType": mime_type, "data": data } }
        }
        MediaSource::Url(url) => {
            object! { "fileData": object! { "mimeType": mime_type, "fileUri": url } }
        }
        _ => unknown_variant(),
    }
}

/// The reader of the first candidate's parts. A stream's events have the same form as a complete
/// response.
#[derive(Default)]
pub(super) struct Parts(Vec<Part>);

/// A part as it will be sent back with the turn.
enum Part {
    /// The joined text of neighbouring parts that have nothing else.
    Text(String),
    /// A thought, a tool call or a signed text, which is kept as it came.
    Other(Box<RawValue>),
}

impl Parts {
    fn read_part(&mut self, part: &Json<'_>, draft: &mut Draft<'_>) {
        let is_thought = matches!(part.get("thought"), Some(Json::Bool(true)));
        let text = if is_thought { None } else { part.text("text") };
        if let Some(text) = text {
            draft.push_text(text);
        }
        if let Some(call) = part.get("functionCall") {
            let index = draft.start_call(call.text("id"), call.text("name"));
            draft.push_arguments(index, &call.arguments("args"));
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
    fn read_response(&mut self, body: &Json<'_>, draft: &mut Draft<'_>) -> Result<(), Failure> {
        draft.read_ids(body, ["responseId", "modelVersion"]);
        if let Some(usage) = body.get("usageMetadata") {
            let reasoning_tokens = usage.count("thoughtsTokenCount");
            let output_tokens = usage
                .count("candidatesTokenCount")
                .saturating_add(reasoning_tokens);
            draft.reply.usage = Usage::new(usage.count("promptTokenCount"), output_tokens);
            draft.reply.usage.cached_tokens = usage.count("cachedContentTokenCount");
            draft.reply.usage.reasoning_tokens = reasoning_tokens;
        }

        if let Some(reason) = body.get_or_null("promptFeedback").text("blockReason") {
            draft.set_finish(Finish::Refusal(reason.to_owned()));
        }

        let candidate = body.list("candidates").first().unwrap_or(&Json::Null);
        for part in candidate.get_or_null("content").list("parts") {
            self.read_part(part, draft);
        }
        draft.read_gemini_logprobs(candidate.get_or_null("logprobsResult"));

        if let Some(reason) = candidate
            .text("finishReason")
            .filter(|reason| *reason != "FINISH_REASON_UNSPECIFIED")
        {
            draft.set_finish(parse_stop_reason(reason)?);
        }
        Ok(())
    }

    fn read_event(&mut self, event: &Json<'_>, draft: &mut Draft<'_>) -> Result<(), Failure> {
        self.read_response(event, draft)
    }

    fn finish(&mut self, _: &mut Draft<'_>) -> Option<Native> {
        let parts = self.0.iter().map(|part| match part {
            Part::Text(text) => object! { "text": text },
            Part::Other(raw) => Json::Raw(raw),
        });
        (!self.0.is_empty()).then(|| Native::new(FORMAT, Json::list_or_omitted(parts).to_text()))
    }
}
