//! OpenAI's Chat Completions, as the many servers that copy it speak it.

use std::collections::BTreeMap;

use serde_json::value::RawValue;
use serde_json::{Map, Value};
use structout_core::json::{Json, items, object};

use super::caching::{Mark, is_kept_long};
use super::draft::meaning;
use super::tokens::RIVALS;
use super::{
    Draft, Extras, Reader, arguments, media_url, native, object_text, openai_usage, strict_tools,
};
use crate::model::{
    AssistantTurn, Failure, Finish, Format, Media, Message, Native, Request, ToolCall, ToolChoice,
    UserTurn,
};
use crate::provider::{Api, Provider};

const FORMAT: &str = "openai-chat";
// Members of a message that servers want back, in three groups by how a stream adds to them: it appends to a
// text, merges the items of the list, and replaces a whole.
const TEXTS: [&str; 2] = ["reasoning_content", "reasoning"];
const LIST: &str = "reasoning_details";
const WHOLES: [&str; 2] = ["extra_content", "thought_signature"];
/// Stands for a turn that was empty or cut off, where the server needs one and refuses an empty one.
const NOTHING_SAID: &str = "...";

pub(super) fn body<'a>(
    row: &'a Provider,
    request: &'a Request,
    _: &Extras<'a>,
    stream: bool,
) -> Json<'a> {
    let mut messages = vec![object! { "role": "system", "content": &request.instructions }];
    let mut follows_tool = false;
    // Some chat templates refuse two user turns in a row.
    for run in request
        .messages
        .chunk_by(|a, b| matches!((a, b), (Message::User(_), Message::User(_))))
    {
        match &run[0] {
            Message::User(_) if follows_tool && row.quirks.refuses_user_after_tool => {
                messages.extend([object! { "role": "assistant", "content": NOTHING_SAID }, user(run)]);
            }
            Message::User(_) => messages.push(user(run)),
            Message::Assistant(turn) => messages.push(assistant(row, turn)),
            Message::ToolResults(results) => messages.extend(results.iter().map(
                |result| object! { "role": "tool", "tool_call_id": &result.id, "content": &result.content },
            )),
            _ => {}
        }
        follows_tool = matches!(run[0], Message::ToolResults(_));
    }
    if let Some(mark) = Mark::of(row, request) {
        mark.put(&mut messages[0], "content", "text");
        if let Some(last_example) = messages
            .iter_mut()
            .skip(1)
            .take(request.fixed_messages().len())
            .last()
        {
            mark.put(last_example, "content", "text");
        }
    }
    let format = match &request.format {
        Format::Json => object! { "type": "json_object" },
        Format::Schema(schema) => Api::Chat.format(schema),
        Format::Text | _ => Json::Omitted,
    };
    let tools = strict_tools(row, request).map(|(tool, is_strict)| Api::Chat.tool(tool, is_strict));
    let choice = match &request.tool_choice {
        _ if request.tools.is_empty() => Json::Omitted,
        ToolChoice::None => "none".into(),
        ToolChoice::Required => "required".into(),
        ToolChoice::Named(name) => {
            object! { "type": "function", "function": object! { "name": name } }
        }
        ToolChoice::Auto | _ => "auto".into(),
    };
    let token_cap = row.token_cap_field.as_str();
    object! {
        "model": &row.profile.model,
        "messages": messages,
        "response_format": format,
        "tools": Json::some_of(tools),
        "tool_choice": choice,
        "temperature": request.temperature.or(row.quirks.default_temperature),
        token_cap: row.profile.token_cap(request),
        "logprobs": request.probabilities.then_some(true),
        "top_logprobs": request.probabilities.then_some(RIVALS),
        "store": row.quirks.takes_store.then_some(false),
        "stream": stream.then_some(true),
        "stream_options": (stream && row.asks_for_usage).then(|| object! { "include_usage": true }),
    }
}

fn user(run: &[Message]) -> Json<'_> {
    let turns: Vec<&UserTurn> = run
        .iter()
        .filter_map(|message| {
            if let Message::User(turn) = message {
                Some(turn)
            } else {
                None
            }
        })
        .collect();
    let text: Json<'_> = match turns[..] {
        [turn] => (&turn.text).into(),
        _ => turns
            .iter()
            .map(|turn| turn.text.as_str())
            .collect::<Vec<_>>()
            .join("\n\n")
            .into(),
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

fn assistant<'a>(row: &Provider, turn: &'a AssistantTurn) -> Json<'a> {
    let kept: BTreeMap<&str, &RawValue> = native(turn, FORMAT)
        .and_then(|json| serde_json::from_str(json).ok())
        .unwrap_or_default();
    let extras = kept
        .get("calls")
        .map(|list| items(list.get()))
        .unwrap_or_default();
    let calls = turn.calls.iter().enumerate().map(|(index, call)| {
        object! {
            "id": &call.id,
            "type": "function",
            "function": object! { "name": &call.name, "arguments": arguments(call).to_text() },
            "extra_content": extras.get(index).copied().filter(|extra| extra.get() != "null"),
        }
    });
    let content = kept
        .get("content")
        .copied()
        .map_or_else(|| Json::from(&turn.text), Json::from);
    let mut message =
        object! { "role": "assistant", "content": content, "tool_calls": Json::some_of(calls) };
    if row.needs_reasoning && !turn.calls.is_empty() {
        message.set("reasoning_content", "");
    }
    for key in TEXTS.into_iter().chain(WHOLES).chain([LIST]) {
        if let Some(&raw) = kept.get(key) {
            message.set(key, raw);
        }
    }
    message
}

/// The parts of the first choice that go back with the turn.
#[derive(Default)]
pub(super) struct Choice {
    texts: BTreeMap<&'static str, String>,
    wholes: BTreeMap<&'static str, Box<RawValue>>,
    details: Vec<Map<String, Value>>,
    /// Where a stream's index and type point among the details.
    detail_indexes: BTreeMap<(u64, String), usize>,
    /// Each call's extra content.
    calls: Vec<Option<Box<RawValue>>>,
    /// Where a stream's index points among the calls.
    indexes: BTreeMap<u64, usize>,
}

impl Choice {
    fn read(
        &mut self,
        envelope: &Json<'_>,
        key: &str,
        draft: &mut Draft<'_>,
    ) -> Result<(), Failure> {
        draft.identify(envelope, ["id", "model"]);
        if let Some(usage) = envelope
            .get("usage")
            .or_else(|| envelope.object("x_groq").get("usage"))
        {
            draft.reply.usage = openai_usage(
                usage,
                [
                    "prompt_tokens",
                    "completion_tokens",
                    "prompt_tokens_details",
                    "completion_tokens_details",
                ],
            );
            if is_kept_long(draft.row, draft.request) {
                draft.reply.usage.long_cache_write_tokens = draft.reply.usage.cache_write_tokens;
            }
        }
        let Some(choice) = envelope
            .list("choices")
            .iter()
            .find(|choice| choice.count("index") == 0)
        else {
            return Ok(());
        };
        if choice.get("error").is_some() {
            return draft.fault(None, choice);
        }
        let message = choice.object(key);
        let is_whole = key == "message";
        draft.finished |= is_whole && choice.get(key).is_some();
        if let Some(text) = message.text("content") {
            draft.text(text);
        }
        for part in message.list("content") {
            if let Some(text) = part.text("text")
                && part.text("type").is_none_or(|kind| kind == "text")
            {
                draft.text(text);
            }
        }
        if is_whole && !message.list("content").is_empty() {
            self.wholes
                .insert("content", message.object("content").to_raw());
        }
        if let Some(text) = message.text("refusal") {
            draft.refuse(text);
        }
        draft.openai_tokens(choice.object("logprobs").list("content"));
        self.keep(message, is_whole, draft);
        for call in message.list("tool_calls") {
            self.call(call, is_whole, draft);
        }
        if let Some(reason) = choice.text("finish_reason") {
            draft.finish(meaning(reason)?);
        }
        // A gateway may call a reply clean that the provider behind it had cut off.
        match choice
            .text("native_finish_reason")
            .map(meaning)
            .transpose()?
        {
            Some(Finish::Unknown(_)) | None => {}
            Some(native) => draft.finish(native),
        }
        Ok(())
    }

    fn keep(&mut self, message: &Json<'_>, is_whole: bool, draft: &mut Draft<'_>) {
        for key in TEXTS {
            let Some(text) = message.text(key) else {
                continue;
            };
            draft.kept += text.len();
            self.texts.entry(key).or_default().push_str(text);
        }
        for key in WHOLES {
            if let Some(member) = message.get(key) {
                self.wholes.insert(key, member.to_raw());
            }
        }
        for detail in message.list(LIST) {
            let Ok(members) = serde_json::from_str(draft.keep(detail).get()) else {
                continue;
            };
            let place = detail
                .number("index")
                .zip(detail.text("type").map(str::to_owned));
            self.add_detail(members, place.filter(|_| !is_whole));
        }
    }

    /// A signature covers a whole block of reasoning, so a stream's pieces have to go back as one.
    fn add_detail(&mut self, piece: Map<String, Value>, place: Option<(u64, String)>) {
        let known = place
            .as_ref()
            .and_then(|place| self.details.get_mut(*self.detail_indexes.get(place)?));
        let is_another = |known: &Map<String, Value>| {
            let differs = |key: &&str| match (known.get(*key), piece.get(*key)) {
                (Some(Value::String(old)), Some(Value::String(new))) => {
                    !old.is_empty() && !new.is_empty() && old != new
                }
                _ => false,
            };
            ["id", "data", "signature"].iter().any(differs)
        };
        let Some(known) = known.filter(|known| !is_another(known)) else {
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

    /// A server whose parser takes everything for reasoning puts the answer there. It is one only if that is all.
    fn recover_answer(&mut self, draft: &mut Draft<'_>) {
        let turn = &draft.reply.turn;
        let request = draft.request;
        // Where the model could have called a tool, the JSON may be a call's arguments.
        let could_call = request.tool_choice != ToolChoice::None
            && request
                .tools
                .iter()
                .any(|tool| tool.name() != request.answer.name());
        if could_call
            || draft.reply.finish != Finish::Stop
            || !turn.text.trim().is_empty()
            || !turn.calls.is_empty()
        {
            return;
        }
        if let Some(answer) = self.texts.values().find_map(|text| object_text(text)) {
            draft.text(answer.get());
            self.texts.clear();
            self.details.clear();
        }
    }

    fn call(&mut self, call: &Json<'_>, is_whole: bool, draft: &mut Draft<'_>) {
        let function = call.object("function");
        let id = call.text("id");
        let index = call.count("index");
        // Some servers give every call the same index, and only a name with a new id tells them apart.
        // Others put a new id on each piece of one call.
        let continues = |known: &ToolCall| match (id, function.text("name")) {
            (Some(id), Some(_)) => id == known.id,
            (None, Some(name)) => {
                name == known.name && (!known.id.is_empty() || known.arguments.is_empty())
            }
            (_, None) => true,
        };
        let is_same =
            |at: &usize| !is_whole && draft.reply.turn.calls.get(*at).is_some_and(continues);
        let at = self.indexes.get(&index).copied().filter(is_same);
        let at = at.unwrap_or_else(|| draft.call(id, function.text("name")));
        if let Some(name) = function.text("name") {
            name.clone_into(&mut draft.reply.turn.calls[at].name);
        }
        self.indexes.insert(index, at);
        self.calls.resize(self.calls.len().max(at + 1), None);
        if let Some(extra) = call.get("extra_content") {
            self.calls[at] = Some(draft.keep(extra));
        }
        draft.arguments(at, &function.arguments("arguments"));
    }
}

impl Reader for Choice {
    fn whole(&mut self, body: &Json<'_>, draft: &mut Draft<'_>) -> Result<(), Failure> {
        self.read(body, "message", draft)
    }

    fn event(&mut self, event: &Json<'_>, draft: &mut Draft<'_>) -> Result<(), Failure> {
        self.read(event, "delta", draft)
    }

    fn end(&mut self, draft: &mut Draft<'_>) -> Option<Native> {
        self.recover_answer(draft);
        let mut members: Vec<(&str, Json<'_>)> = Vec::new();
        members.extend(self.texts.iter().map(|(key, text)| (*key, text.into())));
        members.extend(self.wholes.iter().map(|(key, raw)| (*key, Json::Raw(raw))));
        if !self.details.is_empty() {
            members.push((
                LIST,
                Json::some_of(
                    self.details
                        .drain(..)
                        .map(|detail| Value::Object(detail).into()),
                ),
            ));
        }
        if self.calls.iter().any(Option::is_some) {
            members.push((
                "calls",
                Json::some_of(self.calls.iter().map(|extra| extra.as_deref().into())),
            ));
        }
        (!members.is_empty()).then(|| Native::new(FORMAT, Json::from_members(members).to_text()))
    }
}
