//! The codec for OpenAI's Responses API.

use serde_json::value::RawValue;
use structout_core::json::{Json, items, object};

use super::caching::Mark;
use super::draft::parse_stop_reason;
use super::encoding::{arguments, has_own_ids, native, non_empty};
use super::logprobs::TOP_LOGPROBS;
use super::openai::{UsageKeys, media_url, openai_usage};
use super::{Draft, Extras, Reader};
use crate::model::{
    AssistantTurn, Delta, Failure, Finish, Format, Media, MediaSource, Message, Native, Request,
    ToolChoice,
};
use crate::provider::{Api, Provider, unknown_variant};

/// The name of this format in a [`Native`] turn, which is a turn's JSON as the provider sent it.
const FORMAT: &str = "openai-responses";
/// The lowest `max_output_tokens` that the API accepts.
const MIN_TOKEN_CAP: u32 = 16;
/// The number of earlier calls that an id is compared with. The limit keeps reading linear.
const MAX_COMPARED_CALLS: usize = 256;
const USAGE_KEYS: UsageKeys = UsageKeys {
    input: "input_tokens",
    output: "output_tokens",
    input_details: "input_tokens_details",
    output_details: "output_tokens_details",
};

/// Builds a request's body.
pub(super) fn body<'a>(
    spec: &'a Provider,
    request: &'a Request,
    _: &Extras<'a>,
    stream: bool,
) -> Json<'a> {
    let format = match &request.format {
        Format::Text => None,
        Format::Json => Some(object! { "type": "json_object" }),
        Format::Schema(schema) => Some(Api::Responses.format(schema)),
        _ => unknown_variant(),
    };
    let tools = request
        .tools
        .iter()
        .map(|tool| Api::Responses.tool(tool, tool.strict()));

    let mark = Mark::of(spec, request);
    // JSON mode looks for the word "JSON" in the input alone, and `instructions` cannot have a mark
    // for prompt caching.
    let instructions_in_input = matches!(request.format, Format::Json) || mark.is_some();
    let mut input = Vec::new();
    if instructions_in_input {
        input.push(object! { "role": "system", "content": &request.instructions });
    }
    for message in &request.messages {
        push_message(message, &mut input);
    }

    if let Some(mark) = mark {
        mark.put(&mut input[0], "content", "input_text");
        // The API takes no mark on an assistant turn, so the last example's user turn gets it. The
        // system message shifts the examples by one, so `take` stops just before that example's
        // answer.
        let examples = input
            .iter_mut()
            .take(request.fixed_messages().len())
            .skip(1);
        if let Some(last_example) = examples.last() {
            mark.put(last_example, "content", "input_text");
        }
    }

    object! {
        "model": &spec.profile.model,
        "instructions": (!instructions_in_input).then_some(&request.instructions),
        "input": input,
        "text": format.map(|format| object! { "format": format }),
        "tools": Json::list_or_omitted(tools),
        "tool_choice": tool_choice(request),
        "temperature": request.temperature,
        "top_p": request.top_p,
        "max_output_tokens": spec.profile.token_cap(request).map(|cap| cap.max(MIN_TOKEN_CAP)),
        "include": request.probabilities.then(|| vec![Json::from("message.output_text.logprobs")]),
        "top_logprobs": request.probabilities.then_some(TOP_LOGPROBS),
        "store": false,
        "stream": stream.then_some(true),
    }
}

fn tool_choice(request: &Request) -> Json<'_> {
    if request.tools.is_empty() {
        return Json::Omitted;
    }

    match &request.tool_choice {
        ToolChoice::Auto => "auto".into(),
        ToolChoice::None => "none".into(),
        ToolChoice::Required => "required".into(),
        ToolChoice::Named(name) => object! { "type": "function", "name": name },
        _ => unknown_variant(),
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
            let content = Json::list_or_omitted(turn.media.iter().map(attachment).chain(text));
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
        _ => unknown_variant(),
    }
}

/// Appends the turn's items as the provider sent them if possible, and otherwise rebuilds them.
fn push_assistant<'a>(turn: &'a AssistantTurn, input: &mut Vec<Json<'a>>) {
    // If a call's id has been replaced, the turn is rebuilt so that it matches the ids in the
    // results.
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
    if !media.is_pdf() {
        return object! { "type": "input_image", "image_url": media_url(media), "detail": "auto" };
    }

    match media.source() {
        MediaSource::Url(url) => object! { "type": "input_file", "file_url": url },
        MediaSource::Base64(_) => object! {
            "type": "input_file",
            "filename": "document.pdf",
            "file_data": media_url(media),
        },
        _ => unknown_variant(),
    }
}

/// The reader of a reply's output items. In a stream, deltas only feed the sink, and complete items
/// make the reply.
#[derive(Default)]
pub(super) struct OutputItems {
    /// The complete items so far, as they came.
    items: Vec<Box<RawValue>>,
    /// True if the item being streamed is commentary, which is not a part of the answer.
    in_commentary: bool,
    /// The tool's name, if the item being streamed is a call.
    open_call: Option<String>,
    /// The number of tool calls that the stream has started.
    calls_seen: usize,
    /// The streamed text, for servers that never send the complete item.
    streamed: String,
    /// True if an item cannot be sent back, so that the turn has to be rebuilt from its text and
    /// calls.
    must_rebuild: bool,
    /// True if a tool call was cut off before its end.
    has_cut_call: bool,
}

/// Returns true for a message in which the model remarks on its work before it answers.
fn is_commentary(item: &Json<'_>) -> bool {
    item.text("phase")
        .is_some_and(|phase| phase == "commentary")
}

impl Draft<'_> {
    /// Runs `read` on content that has already arrived as deltas, so that it is neither passed to
    /// the sink nor counted a second time.
    fn without_sink<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        let sink = self.sink.take();
        let answer_bytes = self.answer_bytes;
        let result = read(self);
        self.sink = sink;
        self.answer_bytes = answer_bytes;
        result
    }
}

impl OutputItems {
    /// Adds a complete output item to the reply.
    fn read_item(&mut self, item: &Json<'_>, draft: &mut Draft<'_>) {
        self.items.push(draft.keep(item));
        match item.text("type") {
            Some("message") if !is_commentary(item) => self.read_message(item, draft),
            Some("function_call") => self.read_call(item, draft),
            // Requests say `store: false`, so a reasoning item that has only an id cannot be sent
            // back.
            Some("reasoning") => {
                self.must_rebuild |=
                    item.get("encrypted_content").is_none() && item.list("content").is_empty()
            }
            _ => {}
        }
    }

    fn read_message(&mut self, item: &Json<'_>, draft: &mut Draft<'_>) {
        for part in item.list("content") {
            if let Some(text) = part.text("refusal") {
                draft.refuse(text);
            }
            if let Some(text) = part.text("text") {
                draft.push_text(text);
            }

            let logprobs = part.list("logprobs");
            draft.read_openai_logprobs(logprobs);
            // Logprobs are a hundred times the size of the text, so they are not sent back.
            self.must_rebuild |= draft.request.probabilities && !logprobs.is_empty();
        }
    }

    fn read_call(&mut self, item: &Json<'_>, draft: &mut Draft<'_>) {
        self.has_cut_call |= item.text("status") == Some("incomplete");

        // A missing or repeated id will be replaced, and the item would still have the old one.
        let id = item.text("call_id");
        let mut earlier = draft.reply.turn.calls.iter().take(MAX_COMPARED_CALLS);
        self.must_rebuild |= id.is_none_or(|id| earlier.any(|call| call.id == id));

        let index = draft.start_call(id, item.text("name"));
        draft.push_arguments(index, &item.arguments("arguments"));
    }

    /// Notes what kind of item a stream's next deltas belong to.
    fn start_item(&mut self, item: &Json<'_>) {
        self.in_commentary = is_commentary(item);
        self.open_call = item.text("name").map(str::to_owned);
        if self.open_call.is_some() {
            self.calls_seen += 1;
        }
    }

    /// Passes a piece of the text, or of a call's arguments, to the sink.
    fn forward_delta(&mut self, kind: &str, event: &Json<'_>, draft: &mut Draft<'_>) {
        let text = event.text("delta").unwrap_or_default();
        draft.answer_bytes += text.len();

        let delta = if kind == "output_text.delta" {
            self.streamed.push_str(text);
            Delta::Text(text)
        } else {
            Delta::Arguments {
                index: self.calls_seen.saturating_sub(1),
                name: self.open_call.as_deref().unwrap_or_default(),
                text,
            }
        };
        if let Some(sink) = draft.sink {
            sink(delta);
        }
    }

    /// Reads the response that comes with a stream's last event, which is of this `kind`.
    fn read_last_event(
        &mut self,
        kind: &str,
        response: &Json<'_>,
        draft: &mut Draft<'_>,
    ) -> Result<(), Failure> {
        let read = draft.without_sink(|draft| self.read_response(response, draft));
        draft.closed = true;
        if response.get("error").is_some() {
            return draft.read_error(None, response);
        }

        // The event's name stands in for a status that is left out.
        if response.get("status").is_none() {
            draft.set_finish(parse_stop_reason(kind)?);
        }
        if self.items.is_empty() {
            draft.without_sink(|draft| draft.push_text(&self.streamed));
        }
        read
    }
}

impl Reader for OutputItems {
    fn read_response(&mut self, body: &Json<'_>, draft: &mut Draft<'_>) -> Result<(), Failure> {
        draft.read_ids(body, ["id", "model"]);
        draft.reply.usage = openai_usage(body.get_or_null("usage"), &USAGE_KEYS);
        if self.items.is_empty() {
            for item in body.list("output") {
                self.read_item(item, draft);
            }
        }

        let incomplete_reason = body.get_or_null("incomplete_details").text("reason");
        if incomplete_reason == Some("content_filter") {
            draft.set_finish(Finish::Refusal("content_filter".into()));
        } else if let Some(status) = body.text("status") {
            draft.set_finish(parse_stop_reason(status)?);
        } else {
            draft.finished = !self.items.is_empty();
        }
        // A cut-off call or an `incomplete_reason` shows that the reply was cut off, whatever its
        // status says.
        if self.has_cut_call || incomplete_reason.is_some() {
            draft.set_finish(Finish::Length);
        }
        Ok(())
    }

    fn read_event(&mut self, event: &Json<'_>, draft: &mut Draft<'_>) -> Result<(), Failure> {
        let kind = event.text("type").unwrap_or_default();
        let kind = kind.strip_prefix("response.").unwrap_or_default();
        match kind {
            "output_item.added" => self.start_item(event.get_or_null("item")),
            "output_text.delta" | "function_call_arguments.delta" if !self.in_commentary => {
                self.forward_delta(kind, event, draft);
            }
            "output_item.done" => {
                draft.without_sink(|draft| self.read_item(event.get_or_null("item"), draft));
            }
            "completed" | "incomplete" | "failed" => {
                return self.read_last_event(kind, event.get_or_null("response"), draft);
            }
            _ => {}
        }
        Ok(())
    }

    fn finish(&mut self, _: &mut Draft<'_>) -> Option<Native> {
        let items = Json::list_or_omitted(self.items.iter().map(|item| Json::Raw(item)));
        (!self.must_rebuild && !self.items.is_empty()).then(|| Native::new(FORMAT, items.to_text()))
    }
}
