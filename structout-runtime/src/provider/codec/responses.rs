//! OpenAI's Responses.

use serde_json::value::RawValue;
use structout_core::json::{Json, items, object};

use super::caching::Mark;
use super::draft::meaning;
use super::tokens::RIVALS;
use super::{
    Draft, Extras, Reader, arguments, has_own_ids, media_url, native, non_empty, openai_usage,
};
use crate::model::{
    AssistantTurn, Delta, Failure, Finish, Format, Media, MediaSource, Message, Native, Request,
    ToolChoice,
};
use crate::provider::{Api, Provider};

const FORMAT: &str = "openai-responses";
const LEAST_TOKEN_CAP: u32 = 16;

pub(super) fn body<'a>(
    row: &'a Provider,
    request: &'a Request,
    _: &Extras<'a>,
    stream: bool,
) -> Json<'a> {
    let format = match &request.format {
        Format::Json => Some(object! { "type": "json_object" }),
        Format::Schema(schema) => Some(Api::Responses.format(schema)),
        Format::Text | _ => None,
    };
    let tools = request
        .tools
        .iter()
        .map(|tool| Api::Responses.tool(tool, tool.strict()));
    let choice = match &request.tool_choice {
        _ if request.tools.is_empty() => Json::Omitted,
        ToolChoice::Named(name) => object! { "type": "function", "name": name },
        ToolChoice::Required => "required".into(),
        ToolChoice::None => "none".into(),
        ToolChoice::Auto | _ => "auto".into(),
    };
    let mark = Mark::of(row, request);
    // JSON mode looks for the word "JSON" in the input alone, and `instructions` can have no mark.
    let in_input = matches!(request.format, Format::Json) || mark.is_some();
    let mut input = Vec::new();
    if in_input {
        input.push(object! { "role": "system", "content": &request.instructions });
    }
    for message in &request.messages {
        push_message(message, &mut input);
    }
    if let Some(mark) = mark {
        mark.put(&mut input[0], "content", "input_text");
        // Nor can the model's own turn, so the mark is on the last example's input.
        if let Some(last_example) = input
            .iter_mut()
            .take(request.fixed_messages().len())
            .skip(1)
            .last()
        {
            mark.put(last_example, "content", "input_text");
        }
    }
    object! {
        "model": &row.profile.model,
        "instructions": (!in_input).then_some(&request.instructions),
        "input": input,
        "text": format.map(|format| object! { "format": format }),
        "tools": Json::some_of(tools),
        "tool_choice": choice,
        "temperature": request.temperature,
        "max_output_tokens": row.profile.token_cap(request).map(|cap| cap.max(LEAST_TOKEN_CAP)),
        "include": request.probabilities.then(|| vec![Json::from("message.output_text.logprobs")]),
        "top_logprobs": request.probabilities.then_some(RIVALS),
        "store": false,
        "stream": stream.then_some(true),
    }
}

fn push_message<'a>(message: &'a Message, input: &mut Vec<Json<'a>>) {
    match message {
        Message::User(turn) if turn.media.is_empty() => {
            input.push(object! { "role": "user", "content": &turn.text })
        }
        Message::User(turn) => {
            let text =
                non_empty(&turn.text).map(|text| object! { "type": "input_text", "text": text });
            let content = Json::some_of(turn.media.iter().map(attachment).chain(text));
            input.push(object! { "role": "user", "content": content });
        }
        Message::Assistant(turn) => push_assistant(turn, input),
        Message::ToolResults(results) => {
            for result in results {
                input.push(object! {
                    "type": "function_call_output",
                    "call_id": &result.id,
                    "output": &result.content,
                });
            }
        }
        _ => {}
    }
}

fn push_assistant<'a>(turn: &'a AssistantTurn, input: &mut Vec<Json<'a>>) {
    // A call's id may have been replaced, and the results have to match.
    if let Some(json) = native(turn, FORMAT)
        && has_own_ids(json, turn)
    {
        input.extend(items(json).into_iter().map(Json::Raw));
        return;
    }
    if !turn.text.is_empty() {
        input.push(object! { "type": "message", "role": "assistant", "content": &turn.text });
    }
    for call in &turn.calls {
        input.push(object! {
            "type": "function_call",
            "call_id": &call.id,
            "name": &call.name,
            "arguments": arguments(call).to_text(),
        });
    }
}

fn attachment(media: &Media) -> Json<'_> {
    match (media.is_pdf(), media.source()) {
        (false, _) => {
            object! { "type": "input_image", "image_url": media_url(media), "detail": "auto" }
        }
        (true, MediaSource::Url(url)) => object! { "type": "input_file", "file_url": url },
        (true, _) => {
            object! { "type": "input_file", "filename": "document.pdf", "file_data": media_url(media) }
        }
    }
}

/// A reply's output items. In a stream, deltas only feed the sink, and whole items make the reply.
#[derive(Default)]
pub(super) struct Items {
    items: Vec<Box<RawValue>>,
    /// Whether the item being streamed is commentary.
    in_commentary: bool,
    /// The tool's name, if the item being streamed is a call.
    open_call: Option<String>,
    calls_seen: usize,
    /// The streamed text, for servers that never send it whole.
    streamed: String,
    /// An item cannot go back, so the turn is rebuilt from its text and calls.
    rebuilt: bool,
    has_cut_call: bool,
}

fn is_commentary(item: &Json<'_>) -> bool {
    item.text("phase")
        .is_some_and(|phase| phase == "commentary")
}

impl Draft<'_> {
    /// Reads what has already gone to the sink as deltas.
    fn again<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        let sink = self.sink.take();
        let answer_bytes = self.answer_bytes;
        let result = read(self);
        self.sink = sink;
        self.answer_bytes = answer_bytes;
        result
    }
}

impl Items {
    fn take(&mut self, item: &Json<'_>, draft: &mut Draft<'_>) {
        self.items.push(draft.keep(item));
        match item.text("type") {
            Some("message") if !is_commentary(item) => {
                for part in item.list("content") {
                    if let Some(text) = part.text("refusal") {
                        draft.refuse(text);
                    }
                    if let Some(text) = part.text("text") {
                        draft.text(text);
                    }
                    draft.openai_tokens(part.list("logprobs"));
                    // They are a hundred times the size of the text.
                    self.rebuilt |=
                        draft.request.probabilities && !part.list("logprobs").is_empty();
                }
            }
            Some("function_call") => {
                self.has_cut_call |= item.text("status") == Some("incomplete");
                let id = item.text("call_id");
                // A missing or repeated id will be replaced. The search is bounded to keep reading linear.
                self.rebuilt |= id.is_none_or(|id| {
                    draft
                        .reply
                        .turn
                        .calls
                        .iter()
                        .take(256)
                        .any(|call| call.id == id)
                });
                let index = draft.call(id, item.text("name"));
                draft.arguments(index, &item.arguments("arguments"));
            }
            // Nothing is stored, so reasoning that is only an id cannot be referred to.
            Some("reasoning") => {
                self.rebuilt |=
                    item.get("encrypted_content").is_none() && item.list("content").is_empty()
            }
            _ => {}
        }
    }
}

impl Reader for Items {
    fn whole(&mut self, body: &Json<'_>, draft: &mut Draft<'_>) -> Result<(), Failure> {
        draft.identify(body, ["id", "model"]);
        draft.reply.usage = openai_usage(
            body.object("usage"),
            [
                "input_tokens",
                "output_tokens",
                "input_tokens_details",
                "output_tokens_details",
            ],
        );
        if self.items.is_empty() {
            for item in body.list("output") {
                self.take(item, draft);
            }
        }
        match (
            body.text("status"),
            body.object("incomplete_details").text("reason"),
        ) {
            (_, Some("content_filter")) => draft.finish(Finish::Refusal("content_filter".into())),
            (Some(status), _) => draft.finish(meaning(status)?),
            _ => draft.finished = !self.items.is_empty(),
        }
        if self.has_cut_call || body.object("incomplete_details").text("reason").is_some() {
            draft.finish(Finish::Length);
        }
        Ok(())
    }

    fn event(&mut self, event: &Json<'_>, draft: &mut Draft<'_>) -> Result<(), Failure> {
        let kind = event.text("type").unwrap_or_default();
        match kind.strip_prefix("response.").unwrap_or_default() {
            "output_item.added" => {
                let item = event.object("item");
                self.in_commentary = is_commentary(item);
                self.open_call = item.text("name").map(str::to_owned);
                if self.open_call.is_some() {
                    self.calls_seen += 1;
                }
            }
            kind @ ("output_text.delta" | "function_call_arguments.delta")
                if !self.in_commentary =>
            {
                let text = event.text("delta").unwrap_or_default();
                draft.answer_bytes += text.len();
                let delta = if kind == "output_text.delta" {
                    self.streamed.push_str(text);
                    Delta::Text(text)
                } else {
                    let name = self.open_call.as_deref().unwrap_or_default();
                    Delta::Arguments {
                        index: self.calls_seen.saturating_sub(1),
                        name,
                        text,
                    }
                };
                if let Some(sink) = draft.sink {
                    sink(delta);
                }
            }
            "output_item.done" => draft.again(|draft| self.take(event.object("item"), draft)),
            end @ ("completed" | "incomplete" | "failed") => {
                let response = event.object("response");
                let read = draft.again(|draft| self.whole(response, draft));
                draft.closed = true;
                if response.get("error").is_some() {
                    return draft.fault(None, response);
                }
                // The event's name says as much as a status that is left out.
                if response.get("status").is_none() {
                    draft.finish(meaning(end)?);
                }
                if self.items.is_empty() {
                    draft.again(|draft| draft.text(&self.streamed));
                }
                return read;
            }
            _ => {}
        }
        Ok(())
    }

    fn end(&mut self, _: &mut Draft<'_>) -> Option<Native> {
        let items = Json::some_of(self.items.iter().map(|item| Json::Raw(item)));
        (!self.rebuilt && !self.items.is_empty()).then(|| Native::new(FORMAT, items.to_text()))
    }
}
