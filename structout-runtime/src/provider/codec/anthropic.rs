//! The codec for Anthropic's Messages API.

use std::collections::BTreeMap;

use serde_json::Value;
use serde_json::value::RawValue;
use structout_core::json::{Json, items, object};

use super::caching::Mark;
use super::draft::parse_stop_reason;
use super::encoding::{alternating, arguments, has_own_ids, native, strict_tools};
use super::{Draft, Extras, Reader};
use crate::model::{
    AssistantTurn, Effort, Failure, Finish, Format, Media, MediaSource, Message, Native, Request,
    ToolCall, ToolChoice,
};
use crate::provider::{Api, Provider, unknown_variant};

/// The name of this format in a [`Native`] turn, which is a turn's JSON as the provider sent it.
const FORMAT: &str = "anthropic";
/// The member of a stream's delta that has a piece of a tool call's arguments.
const ARGUMENTS_KEY: &str = "partial_json";
/// The token cap when the caller sets none, since the API needs one. The tokens for the reasoning
/// that the caller asks for are added to it.
const DEFAULT_CAP: u32 = 8192;
/// The cap that Anthropic advises for a model that reasons by default.
const REASONING_CAP: u32 = 16_000;
/// The cap that Anthropic advises for a stream from a model that reasons by default.
const STREAMED_REASONING_CAP: u32 = 64_000;

/// Builds a request's body. The caller merges the `extras` into it afterwards.
pub(super) fn body<'a>(
    spec: &'a Provider,
    request: &'a Request,
    extras: &Extras<'a>,
    stream: bool,
) -> Json<'a> {
    let output_config = match &request.format {
        Format::Text | Format::Json => Json::Omitted,
        Format::Schema(schema) => object! { "format": Api::Anthropic.format(schema) },
        _ => unknown_variant(),
    };
    let tools =
        strict_tools(spec, request).map(|(tool, is_strict)| Api::Anthropic.tool(tool, is_strict));
    let thinking = manual_thinking(extras);

    // With prompt caching, the last fixed example and the instructions each get a cache mark.
    let mark = Mark::of(spec, request);
    let mut messages = alternating(request.messages.iter().map(role_and_blocks), "content");
    let examples = messages.iter_mut().take(request.fixed_messages().len());
    if let Some(mark) = &mark
        && let Some(last_example) = examples.last()
    {
        mark.put(last_example, "content", "text");
    }

    let mut body = object! {
        "model": (!spec.quirks.is_on_vertex).then_some(&spec.profile.model),
        "anthropic_version": spec.quirks.is_on_vertex.then_some("vertex-2023-10-16"),
        "max_tokens": max_tokens(spec, request, thinking, stream),
        "system": &request.instructions,
        "messages": messages,
        "output_config": output_config,
        "tools": Json::list_or_omitted(tools),
        "tool_choice": tool_choice(request, thinking.is_none()),
        "temperature": request.temperature,
        "top_p": request.top_p,
        "stream": stream.then_some(true),
    };
    if let Some(mark) = mark {
        mark.put(&mut body, "system", "text");
    }
    body
}

/// Returns the `thinking` option that the body will end up with, if it turns on manual thinking,
/// which is thinking with a fixed budget of tokens.
fn manual_thinking<'a>(extras: &Extras<'a>) -> Option<&'a Value> {
    let thinking = extras
        .iter()
        .rev()
        .find_map(|extra| extra.get("thinking"))?;
    (thinking["type"] == "enabled").then_some(thinking)
}

/// Returns the request's token cap, or the default plus the tokens for reasoning.
fn max_tokens(spec: &Provider, request: &Request, thinking: Option<&Value>, stream: bool) -> u32 {
    if let Some(cap) = spec.profile.token_cap(request) {
        return cap;
    }

    let cap = match (spec.profile.reasons_by_default, stream) {
        (false, _) => DEFAULT_CAP,
        (true, false) => REASONING_CAP,
        (true, true) => STREAMED_REASONING_CAP,
    };
    let budget =
        thinking.and_then(|thinking| u32::try_from(thinking["budget_tokens"].as_u64()?).ok());
    let reasoning_tokens = budget.or(request.reasoning.map(Effort::tokens));
    cap.saturating_add(reasoning_tokens.unwrap_or(0))
}

/// Encodes the tool choice. `can_force` is false with manual thinking, which rules out a forced
/// call.
fn tool_choice(request: &Request, can_force: bool) -> Json<'_> {
    if request.tools.is_empty() {
        return Json::Omitted;
    }

    match &request.tool_choice {
        ToolChoice::None => object! { "type": "none" },
        ToolChoice::Required if can_force => object! { "type": "any" },
        ToolChoice::Named(name) if can_force => object! { "type": "tool", "name": name },
        ToolChoice::Auto | ToolChoice::Required | ToolChoice::Named(_) => {
            object! { "type": "auto" }
        }
        _ => unknown_variant(),
    }
}

/// Returns a block for the text, unless it is blank, which the API rejects.
fn text_block(text: &str) -> Option<Json<'_>> {
    (!text.trim().is_empty()).then(|| object! { "type": "text", "text": text })
}

fn role_and_blocks(message: &Message) -> (&'static str, Vec<Json<'_>>) {
    match message {
        Message::User(turn) => {
            let attachments = turn.media.iter().map(attachment);
            ("user", attachments.chain(text_block(&turn.text)).collect())
        }
        Message::Assistant(turn) => ("assistant", assistant_blocks(turn)),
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
        _ => unknown_variant(),
    }
}

/// Returns the turn's blocks as the provider sent them if possible, and otherwise rebuilds them.
fn assistant_blocks(turn: &AssistantTurn) -> Vec<Json<'_>> {
    // If a call's id has been replaced, the turn is rebuilt so that it matches the ids in the
    // results.
    if let Some(json) = native(turn, FORMAT)
        && has_own_ids(json, turn)
    {
        return items(json).into_iter().map(Json::Raw).collect();
    }

    let calls = turn.calls.iter().map(|call| {
        object! { "type": "tool_use", "id": &call.id, "name": &call.name, "input": arguments(call) }
    });
    text_block(&turn.text).into_iter().chain(calls).collect()
}

fn attachment(media: &Media) -> Json<'_> {
    let source = match media.source() {
        MediaSource::Base64(data) => {
            object! { "type": "base64", "media_type": media.mime_type(), "data": data }
        }
        MediaSource::Url(url) => object! { "type": "url", "url": url },
        _ => unknown_variant(),
    };
    object! { "type": if media.is_pdf() { "document" } else { "image" }, "source": source }
}

/// The reader of a reply's content blocks, which it holds by their index.
#[derive(Default)]
pub(super) struct Blocks(BTreeMap<u64, Block>);

/// One content block: a text, a piece of thinking or a tool call.
struct Block {
    /// The block as it first arrived, before any deltas. It keeps the members that we do not read.
    start: Box<RawValue>,
    /// The block's index among the reply's tool calls, if it is one.
    call: Option<usize>,
    /// The full text of each member that a stream has appended to.
    appended: BTreeMap<&'static str, String>,
}

impl Block {
    /// Returns the complete block as JSON, or `None` for a blank text block, which the API rejects
    /// even though it sent it.
    fn to_json(&self) -> Option<String> {
        let start = Json::parse(self.start.get());
        let text = self
            .appended
            .get("text")
            .map(String::as_str)
            .or(start.text("text"));
        if start.get("text").is_some() && text.is_none_or(|text| text.trim().is_empty()) {
            return None;
        }

        let call = self
            .appended
            .get(ARGUMENTS_KEY)
            .map(|json| ToolCall::new("", "", json));
        let members: Vec<_> = start
            .members()
            .map(|(key, value)| (key, value.to_raw()))
            .collect();
        let mut block = Json::from_members(members.iter().map(|(key, raw)| (*key, Json::Raw(raw))));
        for (key, text) in &self.appended {
            if *key != ARGUMENTS_KEY {
                block.set(key, text);
            }
        }
        if let Some(call) = &call {
            block.set("input", arguments(call));
        }
        Some(block.to_text())
    }
}

impl Blocks {
    /// Reads a complete block, or the start of a streamed one.
    fn start_block(&mut self, index: u64, block: &Json<'_>, draft: &mut Draft<'_>) {
        let kind = block.text("type").unwrap_or_default();
        let call =
            (kind == "tool_use").then(|| draft.start_call(block.text("id"), block.text("name")));
        if let Some(call) = call {
            // A stream opens a call with `{}`, and sends the arguments after it.
            let input = block.arguments("input");
            draft.push_arguments(call, if input == "{}" { "" } else { &input });
        } else if kind == "text"
            && let Some(text) = block.text("text")
        {
            draft.push_text(text);
        }

        self.0.insert(
            index,
            Block {
                start: draft.keep(block),
                call,
                appended: BTreeMap::new(),
            },
        );
    }

    fn append_delta(&mut self, index: u64, delta: &Json<'_>, draft: &mut Draft<'_>) {
        let Some(block) = self.0.get_mut(&index) else {
            return;
        };

        for key in ["text", "thinking", "signature", ARGUMENTS_KEY] {
            let Some(text) = delta.text(key) else {
                continue;
            };
            match (key, block.call) {
                ("text", _) => draft.push_text(text),
                (ARGUMENTS_KEY, Some(call)) => draft.push_arguments(call, text),
                _ => draft.kept_bytes += text.len(),
            }

            let full_text = block.appended.entry(key).or_insert_with(|| {
                let start = Json::parse(block.start.get());
                start.text(key).unwrap_or_default().to_owned()
            });
            full_text.push_str(text);
        }
    }
}

/// Reads the token counts. A stream repeats them as they grow, so each keeps its largest value.
fn read_usage(usage: &Json<'_>, draft: &mut Draft<'_>) {
    let raise = |count: &mut u64, new: u64| *count = new.max(*count);
    let total = &mut draft.reply.usage;

    if let Some(uncached) = usage.number("input_tokens") {
        let reads = usage.count("cache_read_input_tokens");
        let writes = usage.count("cache_creation_input_tokens");
        let long_writes = usage
            .get_or_null("cache_creation")
            .count("ephemeral_1h_input_tokens");
        raise(&mut total.cached_tokens, reads);
        raise(&mut total.cache_write_tokens, writes);
        raise(&mut total.long_cache_write_tokens, long_writes);

        let input = uncached
            .saturating_add(total.cached_tokens)
            .saturating_add(total.cache_write_tokens);
        raise(&mut total.input_tokens, input);
    }

    let thinking = usage
        .get_or_null("output_tokens_details")
        .count("thinking_tokens");
    raise(&mut total.output_tokens, usage.count("output_tokens"));
    raise(&mut total.reasoning_tokens, thinking);
}

fn read_stop_reason(message: &Json<'_>, draft: &mut Draft<'_>) -> Result<(), Failure> {
    match message.text("stop_reason") {
        None => {}
        Some("refusal") => {
            let details = message.get_or_null("stop_details");
            let reason = details
                .text("explanation")
                .or_else(|| details.text("category"));
            draft.set_finish(Finish::Refusal(
                reason.unwrap_or(&draft.reply.turn.text).to_owned(),
            ));
        }
        Some(reason) => draft.set_finish(parse_stop_reason(reason)?),
    }
    Ok(())
}

impl Reader for Blocks {
    fn read_response(&mut self, body: &Json<'_>, draft: &mut Draft<'_>) -> Result<(), Failure> {
        draft.read_ids(body, ["id", "model"]);
        read_usage(body.get_or_null("usage"), draft);
        for (index, block) in body.list("content").iter().enumerate() {
            self.start_block(index as u64, block, draft);
        }
        read_stop_reason(body, draft)
    }

    fn read_event(&mut self, event: &Json<'_>, draft: &mut Draft<'_>) -> Result<(), Failure> {
        match (event.text("type"), event.get("content_block")) {
            (Some("message_start"), _) => {
                self.read_response(event.get_or_null("message"), draft)?
            }
            (Some("content_block_start"), Some(block)) => {
                self.start_block(event.count("index"), block, draft)
            }
            (Some("content_block_delta"), _) => {
                self.append_delta(event.count("index"), event.get_or_null("delta"), draft)
            }
            (Some("message_delta"), _) => {
                read_usage(event.get_or_null("usage"), draft);
                read_stop_reason(event.get_or_null("delta"), draft)?;
            }
            _ => {}
        }

        // Only `message_stop` shows that nothing was lost.
        draft.closed = event.text("type") == Some("message_stop");
        draft.finished = draft.closed;
        Ok(())
    }

    fn finish(&mut self, _: &mut Draft<'_>) -> Option<Native> {
        let blocks: Vec<_> = self.0.values().filter_map(Block::to_json).collect();
        (!blocks.is_empty()).then(|| Native::new(FORMAT, format!("[{}]", blocks.join(","))))
    }
}
