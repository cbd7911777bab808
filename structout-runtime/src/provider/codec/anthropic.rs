//! Anthropic's Messages.

use std::collections::BTreeMap;

use serde_json::value::RawValue;
use structout_core::json::{Json, items, object};

use super::caching::Mark;
use super::draft::meaning;
use super::{Draft, Extras, Reader, alternating, arguments, has_own_ids, native, strict_tools};
use crate::model::{
    Effort, Failure, Finish, Format, Media, MediaSource, Message, Native, Request, ToolCall,
    ToolChoice,
};
use crate::provider::{Api, Provider};

const FORMAT: &str = "anthropic";
/// The API needs a cap, and the room for the caller's reasoning comes on top of it.
const TOKEN_CAP: u32 = 8192;
/// Anthropic's advice for a model that reasons unasked.
const REASONING_CAP: u32 = 16_000;
const STREAMED_REASONING_CAP: u32 = 64_000;

pub(super) fn body<'a>(
    row: &'a Provider,
    request: &'a Request,
    extras: &Extras<'a>,
    stream: bool,
) -> Json<'a> {
    let output_config = match &request.format {
        Format::Schema(schema) => object! { "format": Api::Anthropic.format(schema) },
        Format::Text | Format::Json | _ => Json::Omitted,
    };
    let tools =
        strict_tools(row, request).map(|(tool, is_strict)| Api::Anthropic.tool(tool, is_strict));
    let thinking = extras.iter().rev().find_map(|extra| extra.get("thinking"));
    let thinking = thinking.filter(|thinking| thinking["type"] == "enabled");
    let budget =
        thinking.and_then(|thinking| u32::try_from(thinking["budget_tokens"].as_u64()?).ok());
    let room = budget
        .or(request.reasoning.map(Effort::tokens))
        .unwrap_or(0);
    let cap = match (row.profile.reasons_by_default, stream) {
        (false, _) => TOKEN_CAP,
        (true, false) => REASONING_CAP,
        (true, true) => STREAMED_REASONING_CAP,
    };
    let choice = match &request.tool_choice {
        _ if request.tools.is_empty() => Json::Omitted,
        ToolChoice::None => object! { "type": "none" },
        // Manual thinking does not go with a forced call.
        ToolChoice::Required if thinking.is_none() => object! { "type": "any" },
        ToolChoice::Named(name) if thinking.is_none() => object! { "type": "tool", "name": name },
        _ => object! { "type": "auto" },
    };
    let mark = Mark::of(row, request);
    let mut messages = alternating(request.messages.iter().map(message), "content");
    if let Some((mark, last_example)) = mark.as_ref().zip(
        messages
            .iter_mut()
            .take(request.fixed_messages().len())
            .last(),
    ) {
        mark.put(last_example, "content", "text");
    }
    let mut body = object! {
        "model": (!row.quirks.is_on_vertex).then_some(&row.profile.model),
        "anthropic_version": row.quirks.is_on_vertex.then_some("vertex-2023-10-16"),
        "max_tokens": row.profile.token_cap(request).unwrap_or(cap.saturating_add(room)),
        "system": &request.instructions,
        "messages": messages,
        "output_config": output_config,
        "tools": Json::some_of(tools),
        "tool_choice": choice,
        "temperature": request.temperature,
        "stream": stream.then_some(true),
    };
    if let Some(mark) = mark {
        mark.put(&mut body, "system", "text");
    }
    body
}

fn text_block(text: &str) -> Option<Json<'_>> {
    (!text.trim().is_empty()).then(|| object! { "type": "text", "text": text })
}

fn message(message: &Message) -> (&'static str, Vec<Json<'_>>) {
    match message {
        Message::User(turn) => (
            "user",
            turn.media
                .iter()
                .map(attachment)
                .chain(text_block(&turn.text))
                .collect(),
        ),
        Message::Assistant(turn) => {
            let calls = turn.calls.iter().map(|call| {
                object! { "type": "tool_use", "id": &call.id, "name": &call.name, "input": arguments(call) }
            });
            // A call's id may have been replaced, and the results have to match.
            let kept = native(turn, FORMAT)
                .filter(|json| has_own_ids(json, turn))
                .map(|json| items(json).into_iter().map(Json::Raw).collect());
            (
                "assistant",
                kept.unwrap_or_else(|| text_block(&turn.text).into_iter().chain(calls).collect()),
            )
        }
        Message::ToolResults(results) => {
            let blocks = results.iter().map(|result| {
                object! {
                    "type": "tool_result",
                    "tool_use_id": &result.id,
                    "content": &result.content,
                    "is_error": result.is_error,
                }
            });
            ("user", blocks.collect())
        }
        _ => ("user", Vec::new()),
    }
}

fn attachment(media: &Media) -> Json<'_> {
    let source = match media.source() {
        MediaSource::Base64(data) => {
            object! { "type": "base64", "media_type": media.mime_type(), "data": data }
        }
        MediaSource::Url(_) | _ => object! { "type": "url", "url": media.payload() },
    };
    object! { "type": if media.is_pdf() { "document" } else { "image" }, "source": source }
}

/// A reply's content blocks, by index.
#[derive(Default)]
pub(super) struct Blocks(BTreeMap<u64, Block>);

struct Block {
    start: Box<RawValue>,
    call: Option<usize>,
    /// The members that a stream has added to.
    grown: BTreeMap<&'static str, String>,
}

impl Blocks {
    fn start(&mut self, index: u64, block: &Json<'_>, draft: &mut Draft<'_>) {
        let kind = block.text("type").unwrap_or_default();
        let call = (kind == "tool_use").then(|| draft.call(block.text("id"), block.text("name")));
        if let Some(call) = call {
            // A stream opens a call with `{}`, and sends the arguments after it.
            let input = block.arguments("input");
            draft.arguments(call, if input == "{}" { "" } else { &input });
        } else if kind == "text"
            && let Some(text) = block.text("text")
        {
            draft.text(text);
        }
        self.0.insert(
            index,
            Block {
                start: draft.keep(block),
                call,
                grown: BTreeMap::new(),
            },
        );
    }

    fn grow(&mut self, index: u64, delta: &Json<'_>, draft: &mut Draft<'_>) {
        let Some(block) = self.0.get_mut(&index) else {
            return;
        };
        for key in ["text", "thinking", "signature", "partial_json"] {
            let Some(text) = delta.text(key) else {
                continue;
            };
            match (key, block.call) {
                ("text", _) => draft.text(text),
                ("partial_json", Some(call)) => draft.arguments(call, text),
                _ => draft.kept += text.len(),
            }
            block
                .grown
                .entry(key)
                .or_insert_with(|| {
                    Json::parse(block.start.get())
                        .text(key)
                        .unwrap_or_default()
                        .to_owned()
                })
                .push_str(text);
        }
    }
}

/// A stream repeats its counts as they grow, so each keeps its largest value.
fn count(usage: &Json<'_>, draft: &mut Draft<'_>) {
    let total = &mut draft.reply.usage;
    if let Some(input) = usage.number("input_tokens") {
        total.cached_tokens = total
            .cached_tokens
            .max(usage.count("cache_read_input_tokens"));
        total.cache_write_tokens = total
            .cache_write_tokens
            .max(usage.count("cache_creation_input_tokens"));
        let long_writes = usage
            .object("cache_creation")
            .count("ephemeral_1h_input_tokens");
        total.long_cache_write_tokens = total.long_cache_write_tokens.max(long_writes);
        let input = input
            .saturating_add(total.cached_tokens)
            .saturating_add(total.cache_write_tokens);
        total.input_tokens = total.input_tokens.max(input);
    }
    total.output_tokens = total.output_tokens.max(usage.count("output_tokens"));
    total.reasoning_tokens = total.reasoning_tokens.max(
        usage
            .object("output_tokens_details")
            .count("thinking_tokens"),
    );
}

fn stop(message: &Json<'_>, draft: &mut Draft<'_>) -> Result<(), Failure> {
    match message.text("stop_reason") {
        None => {}
        Some("refusal") => {
            let details = message.object("stop_details");
            let reason = details
                .text("explanation")
                .or_else(|| details.text("category"));
            draft.finish(Finish::Refusal(
                reason.unwrap_or(&draft.reply.turn.text).to_owned(),
            ));
        }
        Some(reason) => draft.finish(meaning(reason)?),
    }
    Ok(())
}

impl Reader for Blocks {
    fn whole(&mut self, body: &Json<'_>, draft: &mut Draft<'_>) -> Result<(), Failure> {
        draft.identify(body, ["id", "model"]);
        count(body.object("usage"), draft);
        for (index, block) in body.list("content").iter().enumerate() {
            self.start(index as u64, block, draft);
        }
        stop(body, draft)
    }

    fn event(&mut self, event: &Json<'_>, draft: &mut Draft<'_>) -> Result<(), Failure> {
        match (event.text("type"), event.get("content_block")) {
            (Some("message_start"), _) => self.whole(event.object("message"), draft)?,
            (Some("content_block_start"), Some(block)) => {
                self.start(event.count("index"), block, draft)
            }
            (Some("content_block_delta"), _) => {
                self.grow(event.count("index"), event.object("delta"), draft)
            }
            (Some("message_delta"), _) => {
                count(event.object("usage"), draft);
                stop(event.object("delta"), draft)?;
            }
            _ => {}
        }
        // Only `message_stop` shows that nothing was lost.
        draft.closed = event
            .text("type")
            .is_some_and(|kind| kind == "message_stop");
        draft.finished = draft.closed;
        Ok(())
    }

    fn end(&mut self, _: &mut Draft<'_>) -> Option<Native> {
        let mut blocks = Vec::new();
        for block in self.0.values() {
            let start = Json::parse(block.start.get());
            let text = block
                .grown
                .get("text")
                .map(String::as_str)
                .or(start.text("text"));
            // The API refuses its own blank text blocks.
            if start.get("text").is_some() && text.is_none_or(|text| text.trim().is_empty()) {
                continue;
            }
            let call = block
                .grown
                .get("partial_json")
                .map(|json| ToolCall::new("", "", json));
            let members: Vec<_> = start
                .members()
                .map(|(key, value)| (key, value.to_raw()))
                .collect();
            let mut whole =
                Json::from_members(members.iter().map(|(key, raw)| (*key, Json::Raw(raw))));
            for (key, text) in &block.grown {
                if *key != "partial_json" {
                    whole.set(key, text);
                }
            }
            if let Some(call) = &call {
                whole.set("input", arguments(call));
            }
            blocks.push(whole.to_text());
        }
        (!blocks.is_empty()).then(|| Native::new(FORMAT, format!("[{}]", blocks.join(","))))
    }
}
