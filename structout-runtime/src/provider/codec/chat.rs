//! The codec for OpenAI's Chat Completions, including the variations of the many servers that copy
//! it.

use std::collections::BTreeMap;

use serde_json::value::RawValue;
use serde_json::{Map, Value};
use structout_core::json::{Json, items, object};

use super::caching::{Mark, uses_long_cache};
use super::draft::parse_stop_reason;
use super::encoding::{arguments, as_json_object, native, strict_tools};
use super::logprobs::TOP_LOGPROBS;
use super::openai::{UsageKeys, media_url, openai_usage};
use super::{Draft, Extras, Reader};
use crate::model::{
    AssistantTurn, Failure, Finish, Format, Media, Message, Native, Request, ToolCall, ToolChoice,
    UserTurn,
};
use crate::provider::{Api, Provider, unknown_variant};

/// The name of this format in a [`Native`] turn. Such a turn holds only those members of a message
/// that servers want back in a later request, such as its reasoning.
const FORMAT: &str = "openai-chat";
/// The members of a message that servers want back, and whose text a stream appends to.
const APPENDED_KEYS: [&str; 2] = ["reasoning_content", "reasoning"];
/// The list of reasoning blocks, which servers want back, and whose items a stream sends in pieces.
const DETAILS_KEY: &str = "reasoning_details";
/// The members of a message that servers want back, and which a stream sends in one piece.
const REPLACED_KEYS: [&str; 2] = ["extra_content", "thought_signature"];
/// Our own member of a [`Native`] turn, which lists each tool call's `extra_content`.
const CALL_EXTRAS_KEY: &str = "calls";
/// The text of the assistant turn that goes between tool results and a user turn, for a server that
/// needs one there and rejects an empty one.
const PLACEHOLDER_TEXT: &str = "...";
const USAGE_KEYS: UsageKeys = UsageKeys {
    input: "prompt_tokens",
    output: "completion_tokens",
    input_details: "prompt_tokens_details",
    output_details: "completion_tokens_details",
};

/// Builds a request's body.
pub(super) fn body<'a>(
    spec: &'a Provider,
    request: &'a Request,
    _: &Extras<'a>,
    stream: bool,
) -> Json<'a> {
    let format = match &request.format {
        Format::Text => Json::Omitted,
        Format::Json => object! { "type": "json_object" },
        Format::Schema(schema) => Api::Chat.format(schema),
        _ => unknown_variant(),
    };
    let tools =
        strict_tools(spec, request).map(|(tool, is_strict)| Api::Chat.tool(tool, is_strict));
    let token_cap_field = spec.token_cap_field.as_str();
    let seed_field = spec.quirks.seed_field.unwrap_or("seed");
    let asks_for_usage = stream && spec.asks_for_usage;
    let default_temperature = if spec.profile.temperature {
        spec.quirks.default_temperature
    } else {
        None
    };

    object! {
        "model": &spec.profile.model,
        "messages": messages(spec, request),
        "response_format": format,
        "tools": Json::list_or_omitted(tools),
        "tool_choice": tool_choice(request),
        "temperature": request.temperature.or(default_temperature),
        "top_p": request.top_p,
        seed_field: request.seed,
        token_cap_field: spec.profile.token_cap(request),
        "logprobs": request.probabilities.then_some(true),
        "top_logprobs": request.probabilities.then_some(TOP_LOGPROBS),
        "store": spec.quirks.takes_store.then_some(false),
        "stream": stream.then_some(true),
        "stream_options": asks_for_usage.then(|| object! { "include_usage": true }),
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
        ToolChoice::Named(name) => {
            object! { "type": "function", "function": object! { "name": name } }
        }
        _ => unknown_variant(),
    }
}

/// Encodes the instructions and the conversation, with the marks for prompt caching.
fn messages<'a>(spec: &Provider, request: &'a Request) -> Vec<Json<'a>> {
    // Some chat templates reject two user turns in a row, so those are grouped into one message.
    let groups = request
        .messages
        .chunk_by(|a, b| matches!((a, b), (Message::User(_), Message::User(_))));

    let mut messages = vec![object! { "role": "system", "content": &request.instructions }];
    let mut follows_tool = false;
    for group in groups {
        match &group[0] {
            Message::User(_) => {
                if follows_tool && spec.quirks.refuses_user_after_tool {
                    messages.push(object! { "role": "assistant", "content": PLACEHOLDER_TEXT });
                }
                messages.push(user_message(group));
            }
            Message::Assistant(turn) => messages.push(assistant_message(spec, turn)),
            Message::ToolResults(results) => messages.extend(results.iter().map(|result| {
                object! { "role": "tool", "tool_call_id": &result.id, "content": &result.content }
            })),
            _ => unknown_variant(),
        }
        follows_tool = matches!(group[0], Message::ToolResults(_));
    }

    if let Some(mark) = Mark::of(spec, request) {
        mark.put(&mut messages[0], "content", "text");
        let examples = messages[1..]
            .iter_mut()
            .take(request.fixed_messages().len());
        if let Some(last_example) = examples.last() {
            mark.put(last_example, "content", "text");
        }
    }
    messages
}

/// Encodes consecutive user turns as one message.
fn user_message(group: &[Message]) -> Json<'_> {
    let mut turns: Vec<&UserTurn> = Vec::new();
    for message in group {
        if let Message::User(turn) = message {
            turns.push(turn);
        }
    }

    let text: Json<'_> = if let [turn] = turns[..] {
        (&turn.text).into()
    } else {
        let texts: Vec<_> = turns.iter().map(|turn| turn.text.as_str()).collect();
        texts.join("\n\n").into()
    };

    let mut parts: Vec<_> = turns
        .iter()
        .flat_map(|turn| &turn.media)
        .map(attachment)
        .collect();
    if parts.is_empty() {
        return object! { "role": "user", "content": text };
    }
    if turns.iter().any(|turn| !turn.text.is_empty()) {
        parts.push(object! { "type": "text", "text": text });
    }
    object! { "role": "user", "content": parts }
}

fn attachment(media: &Media) -> Json<'_> {
    if media.is_pdf() {
        let file = object! { "filename": "document.pdf", "file_data": media_url(media) };
        object! { "type": "file", "file": file }
    } else {
        object! { "type": "image_url", "image_url": object! { "url": media_url(media) } }
    }
}

/// Encodes a turn of the model's, with the members that the server sent and wants back.
fn assistant_message<'a>(spec: &Provider, turn: &'a AssistantTurn) -> Json<'a> {
    let kept: BTreeMap<&str, &RawValue> = native(turn, FORMAT)
        .and_then(|json| serde_json::from_str(json).ok())
        .unwrap_or_default();
    let call_extras = kept
        .get(CALL_EXTRAS_KEY)
        .map(|list| items(list.get()))
        .unwrap_or_default();

    let calls = turn.calls.iter().enumerate().map(|(index, call)| {
        let extra = call_extras.get(index).copied();
        object! {
            "id": &call.id,
            "type": "function",
            "function": object! { "name": &call.name, "arguments": arguments(call).to_text() },
            "extra_content": extra.filter(|extra| extra.get() != "null"),
        }
    });

    let content = kept
        .get("content")
        .copied()
        .map_or_else(|| Json::from(&turn.text), Json::from);
    let mut message = object! {
        "role": "assistant",
        "content": content,
        "tool_calls": Json::list_or_omitted(calls),
    };

    if spec.needs_reasoning && !turn.calls.is_empty() {
        message.set("reasoning_content", "");
    }
    for key in APPENDED_KEYS
        .into_iter()
        .chain(REPLACED_KEYS)
        .chain([DETAILS_KEY])
    {
        if let Some(&raw) = kept.get(key) {
            message.set(key, raw);
        }
    }
    message
}

/// The reader of a reply's first choice. It collects the members that have to go back with the
/// turn.
#[derive(Default)]
pub(super) struct Choice {
    /// The members named in [`APPENDED_KEYS`].
    texts: BTreeMap<&'static str, String>,
    /// The members named in [`REPLACED_KEYS`], and the content if it came as a list of parts.
    replaced: BTreeMap<&'static str, Box<RawValue>>,
    /// The reasoning blocks under [`DETAILS_KEY`].
    details: Vec<Map<String, Value>>,
    /// Maps the index and type that a stream gives a reasoning block to its place in `details`.
    detail_indexes: BTreeMap<(u64, String), usize>,
    /// Each call's `extra_content`, in which Gemini's compatible endpoint puts a signature.
    call_extras: Vec<Option<Box<RawValue>>>,
    /// Maps the index that a stream gives a tool call to its place in the reply's calls.
    call_indexes: BTreeMap<u64, usize>,
}

impl Choice {
    /// Reads a whole response or a stream's event. Here and below, `is_complete` is false for an
    /// event, which has only a piece of the message.
    fn read(
        &mut self,
        envelope: &Json<'_>,
        is_complete: bool,
        draft: &mut Draft<'_>,
    ) -> Result<(), Failure> {
        draft.read_ids(envelope, ["id", "model"]);
        read_usage(envelope, draft);

        let choices = envelope.list("choices");
        let Some(choice) = choices.iter().find(|choice| choice.count("index") == 0) else {
            return Ok(());
        };
        if choice.get("error").is_some() {
            return draft.read_error(None, choice);
        }

        let key = if is_complete { "message" } else { "delta" };
        let message = choice.get_or_null(key);
        draft.finished |= is_complete && choice.get(key).is_some();
        self.read_content(message, is_complete, draft);
        draft.read_openai_logprobs(choice.get_or_null("logprobs").list("content"));
        self.read_reasoning(message, is_complete, draft);
        for call in message.list("tool_calls") {
            self.read_call(call, is_complete, draft);
        }

        read_stop_reason(choice, draft)
    }

    /// Reads a message's text, which is a string or a list of parts, and its refusal.
    fn read_content(&mut self, message: &Json<'_>, is_complete: bool, draft: &mut Draft<'_>) {
        if let Some(text) = message.text("content") {
            draft.push_text(text);
        }

        for part in message.list("content") {
            if let Some(text) = part.text("text")
                && part.text("type").is_none_or(|kind| kind == "text")
            {
                draft.push_text(text);
            }
        }
        if is_complete && !message.list("content").is_empty() {
            self.replaced
                .insert("content", message.get_or_null("content").to_raw());
        }

        if let Some(text) = message.text("refusal") {
            draft.refuse(text);
        }
    }

    /// Collects a message's reasoning and signatures.
    fn read_reasoning(&mut self, message: &Json<'_>, is_complete: bool, draft: &mut Draft<'_>) {
        for key in APPENDED_KEYS {
            if let Some(text) = message.text(key) {
                draft.kept_bytes += text.len();
                self.texts.entry(key).or_default().push_str(text);
            }
        }

        for key in REPLACED_KEYS {
            if let Some(member) = message.get(key) {
                self.replaced.insert(key, member.to_raw());
            }
        }

        for detail in message.list(DETAILS_KEY) {
            let Ok(members) = serde_json::from_str(draft.keep(detail).get()) else {
                continue;
            };
            let place = match (detail.number("index"), detail.text("type")) {
                (Some(index), Some(kind)) if !is_complete => Some((index, kind.to_owned())),
                _ => None,
            };
            self.add_detail(members, place);
        }
    }

    /// Adds a piece of a reasoning block to the block at `place`, or starts a new block. A
    /// signature covers a whole block, so a stream's pieces have to go back as one.
    fn add_detail(&mut self, piece: Map<String, Value>, place: Option<(u64, String)>) {
        let known = place
            .as_ref()
            .and_then(|place| self.details.get_mut(*self.detail_indexes.get(place)?));
        let Some(known) = known.filter(|known| !is_another_block(known, &piece)) else {
            if let Some(place) = place {
                self.detail_indexes.insert(place, self.details.len());
            }
            self.details.push(piece);
            return;
        };

        for (key, value) in piece {
            match (known.get_mut(&key), value) {
                (Some(Value::String(text)), Value::String(more))
                    if key == "text" || key == "summary" =>
                {
                    *text += &more
                }
                (Some(_), value) if value.is_null() || value == "" => {}
                (_, value) => {
                    known.insert(key, value);
                }
            }
        }
    }

    /// Takes the answer from the reasoning, where a server puts it if its parser mistakes
    /// everything for reasoning. That is done only if the reply has nothing else, and the reasoning
    /// is one JSON object.
    fn recover_answer(&mut self, draft: &mut Draft<'_>) {
        let turn = &draft.reply.turn;
        let request = draft.request;
        let is_empty = turn.text.trim().is_empty() && turn.calls.is_empty();
        // Where the model could have called a tool, the JSON may be a call's arguments.
        let could_call = request.tool_choice != ToolChoice::None
            && request
                .tools
                .iter()
                .any(|tool| tool.name() != request.answer.name());

        if is_empty
            && !could_call
            && draft.reply.finish == Finish::Stop
            && let Some(answer) = self.texts.values().find_map(|text| as_json_object(text))
        {
            draft.push_text(answer.get());
            self.texts.clear();
            self.details.clear();
        }
    }

    /// Reads a tool call, or a piece of one from a stream.
    fn read_call(&mut self, call: &Json<'_>, is_complete: bool, draft: &mut Draft<'_>) {
        let function = call.get_or_null("function");
        let id = call.text("id");
        let name = function.text("name");
        let stream_index = call.count("index");

        let is_continued = |index: usize| {
            let known = draft.reply.turn.calls.get(index);
            !is_complete && known.is_some_and(|known| continues_call(known, id, name))
        };
        let index = match self.call_indexes.get(&stream_index) {
            Some(&index) if is_continued(index) => index,
            _ => draft.start_call(id, name),
        };
        self.call_indexes.insert(stream_index, index);

        if let Some(name) = name {
            name.clone_into(&mut draft.reply.turn.calls[index].name);
        }
        self.call_extras
            .resize(self.call_extras.len().max(index + 1), None);
        if let Some(extra) = call.get("extra_content") {
            self.call_extras[index] = Some(draft.keep(extra));
        }
        draft.push_arguments(index, &function.arguments("arguments"));
    }
}

/// Returns true if a streamed piece with this id and name belongs to the `known` call at its index.
///
/// Some servers give every call the same index, and only a name with a new id tells them apart.
/// Others put a new id on each piece of one call.
fn continues_call(known: &ToolCall, id: Option<&str>, name: Option<&str>) -> bool {
    match (id, name) {
        (Some(id), Some(_)) => id == known.id,
        // Where calls have no ids, a name that comes after arguments starts a second call.
        (None, Some(name)) => {
            name == known.name && (!known.id.is_empty() || known.arguments.is_empty())
        }
        (_, None) => true,
    }
}

/// Returns true if `piece` cannot be a part of the `known` reasoning block, because the two have
/// different ids, data or signatures.
fn is_another_block(known: &Map<String, Value>, piece: &Map<String, Value>) -> bool {
    let differs = |key: &str| match (known.get(key), piece.get(key)) {
        (Some(Value::String(old)), Some(Value::String(new))) => {
            !old.is_empty() && !new.is_empty() && old != new
        }
        _ => false,
    };
    ["id", "data", "signature"].into_iter().any(differs)
}

fn read_usage(envelope: &Json<'_>, draft: &mut Draft<'_>) {
    let groq_usage = || envelope.get_or_null("x_groq").get("usage");
    let Some(usage) = envelope.get("usage").or_else(groq_usage) else {
        return;
    };

    draft.reply.usage = openai_usage(usage, &USAGE_KEYS);
    // This format does not count cache writes by lifetime, so the request's lifetime is taken for
    // all of them.
    if uses_long_cache(draft.spec, draft.request) {
        draft.reply.usage.long_cache_write_tokens = draft.reply.usage.cache_write_tokens;
    }
}

fn read_stop_reason(choice: &Json<'_>, draft: &mut Draft<'_>) -> Result<(), Failure> {
    if let Some(reason) = choice.text("finish_reason") {
        draft.set_finish(parse_stop_reason(reason)?);
    }

    // A gateway may report a clean end for a reply that the provider behind it had cut off.
    if let Some(reason) = choice.text("native_finish_reason") {
        let finish = parse_stop_reason(reason)?;
        if !matches!(finish, Finish::Unknown(_)) {
            draft.set_finish(finish);
        }
    }
    Ok(())
}

impl Reader for Choice {
    fn read_response(&mut self, body: &Json<'_>, draft: &mut Draft<'_>) -> Result<(), Failure> {
        self.read(body, true, draft)
    }

    fn read_event(&mut self, event: &Json<'_>, draft: &mut Draft<'_>) -> Result<(), Failure> {
        self.read(event, false, draft)
    }

    fn finish(&mut self, draft: &mut Draft<'_>) -> Option<Native> {
        self.recover_answer(draft);

        let mut members: Vec<(&str, Json<'_>)> = Vec::new();
        members.extend(self.texts.iter().map(|(key, text)| (*key, text.into())));
        members.extend(
            self.replaced
                .iter()
                .map(|(key, raw)| (*key, Json::Raw(raw))),
        );
        if !self.details.is_empty() {
            let details = self
                .details
                .drain(..)
                .map(|detail| Value::Object(detail).into());
            members.push((DETAILS_KEY, Json::list_or_omitted(details)));
        }
        if self.call_extras.iter().any(Option::is_some) {
            let extras = self.call_extras.iter().map(|extra| extra.as_deref().into());
            members.push((CALL_EXTRAS_KEY, Json::list_or_omitted(extras)));
        }

        (!members.is_empty()).then(|| Native::new(FORMAT, Json::from_members(members).to_text()))
    }
}
