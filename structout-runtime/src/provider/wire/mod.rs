//! The wire formats. Each writes a request's body and reads a reply, whole or event by event.

#[cfg(feature = "anthropic")]
mod anthropic;
#[cfg(feature = "openai")]
mod chat;
mod draft;
#[cfg(feature = "gemini")]
mod gemini;
#[cfg(feature = "openai")]
mod responses;

pub(super) use draft::Draft;
use reqwest::Url;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::incoming::In;
use super::outgoing::{Out, object};
use super::surrogates::Halves;
use super::{Api, Provider};
use crate::model::{AssistantTurn, ErrorKind, Failure, Finish, Native, Request, ToolCall};

/// Reads one reply into a [`Draft`].
trait Reader: Send {
    fn whole(&mut self, body: &In<'_>, draft: &mut Draft<'_>) -> Result<(), Failure>;

    fn event(&mut self, event: &In<'_>, draft: &mut Draft<'_>) -> Result<(), Failure>;

    /// Completes the turn, and gives what must go back with it.
    fn end(&mut self, draft: &mut Draft<'_>) -> Option<Native>;
}

/// What is merged into a request's body, in order.
type Extras<'a> = [&'a Map<String, Value>];

struct Codec {
    body: for<'a> fn(&'a Provider, &'a Request, &Extras<'a>, bool) -> Out<'a>,
    reader: fn() -> Box<dyn Reader>,
}

fn codec(api: Api) -> Codec {
    #[allow(unreachable_patterns, reason = "the last arm is for formats that are not compiled in")]
    match api {
        #[cfg(feature = "openai")]
        Api::Responses => Codec { body: responses::body, reader: || Box::<responses::Items>::default() },
        #[cfg(feature = "openai")]
        Api::Chat => Codec { body: chat::body, reader: || Box::<chat::Choice>::default() },
        #[cfg(feature = "anthropic")]
        Api::Anthropic => Codec { body: anthropic::body, reader: || Box::<anthropic::Blocks>::default() },
        #[cfg(feature = "gemini")]
        Api::Gemini => Codec { body: gemini::body, reader: || Box::<gemini::Parts>::default() },
        _ => unreachable!("`Connection::open` refuses a format that is not compiled in"),
    }
}

pub(super) fn body<'a>(
    row: &'a Provider,
    request: &'a Request,
    extras: &Extras<'a>,
    stream: bool,
) -> Out<'a> {
    let mut body = (codec(row.api).body)(row, request, extras, stream);
    for extra in extras {
        body.merge(extra);
    }
    body
}

pub(super) fn url(row: &Provider, base: &Url, stream: bool) -> Url {
    let method = match (row.api, stream) {
        (Api::Gemini, false) => "generateContent",
        (Api::Gemini, true) => "streamGenerateContent",
        (_, false) => "rawPredict",
        (_, true) => "streamRawPredict",
    };
    let call = format!("{}:{method}", row.profile.model.trim_start_matches("models/"));
    let segments: &[&str] = match row.api {
        Api::Responses => &["responses"],
        Api::Chat => &["chat", "completions"],
        Api::Anthropic if !row.quirks.is_on_vertex => &["messages"],
        Api::Anthropic | Api::Gemini => &["models", &call],
    };
    let mut url = base.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url.set_query((row.api == Api::Gemini && stream).then_some("alt=sse"));
    url
}

fn unavailable(message: &str) -> Failure {
    Failure::new(ErrorKind::Unavailable, message)
}

fn envelope(text: &str) -> Result<In<'_>, Failure> {
    let object = Some(In::parse(text)).filter(|json| matches!(json, In::Object(_)));
    object.ok_or_else(|| unavailable("the response is not a JSON object; check the base URL"))
}

fn conclude(reader: &mut dyn Reader, halves: &Halves, draft: &mut Draft<'_>) -> Result<(), Failure> {
    // The token cap can fall within a character.
    if draft.reply.finish != Finish::Length {
        halves.finish()?;
    }
    draft.reply.turn.native = reader.end(draft);
    Ok(())
}

pub(super) fn read_whole(body: &str, draft: &mut Draft<'_>) -> Result<(), Failure> {
    let (mut reader, mut halves) = ((codec(draft.row.api).reader)(), Halves::default());
    let body = halves.join(body)?;
    let envelope = envelope(&body)?;
    let read = reader.whole(&envelope, draft);
    if envelope.get("error").is_some() {
        return draft.fault(None, &envelope);
    }
    read?;
    if !draft.finished {
        return Err(unavailable("the response holds no reply; try again, or check the base URL"));
    }
    // Some servers never say why a model stopped. Whole arguments in a whole response have not been cut.
    if !draft.reply.turn.calls.iter().all(|call| object_text(&call.arguments).is_some()) {
        draft.doubt_unexplained_end();
    }
    conclude(&mut *reader, &halves, draft)
}

/// Reads a streamed reply.
pub(super) struct Stream {
    reader: Box<dyn Reader>,
    halves: Halves,
}

impl Stream {
    pub(super) fn new(draft: &Draft<'_>) -> Self {
        Self { reader: (codec(draft.row.api).reader)(), halves: Halves::default() }
    }

    pub(super) fn event(&mut self, data: &str, draft: &mut Draft<'_>) -> Result<(), Failure> {
        if data == "[DONE]" {
            // Usage comes last, so with it nothing is missing, even from a server that names no stop reason.
            draft.finished |= draft.reply.usage.output_tokens > 0;
            draft.closed = true;
        }
        if data.is_empty() || draft.closed {
            return Ok(());
        }
        let data = self.halves.join(data)?;
        let event = envelope(&data)?;
        let read = self.reader.event(&event, draft);
        if event.get("error").is_some() || event.text("type") == Some("error") {
            return draft.fault(None, &event);
        }
        read
    }

    pub(super) fn finish(mut self, draft: &mut Draft<'_>) -> Result<(), Failure> {
        if !draft.finished {
            return Err(unavailable("the stream ended before the reply did; try again"));
        }
        draft.doubt_unexplained_end();
        conclude(&mut *self.reader, &self.halves, draft)
    }
}

/// Whether each tool is sent as strict. Anthropic's limits count over the whole request, and tools past them go
/// unenforced.
#[cfg(any(feature = "anthropic", feature = "openai"))]
fn strict_tools<'a>(
    row: &Provider,
    request: &'a Request,
) -> impl Iterator<Item = (&'a crate::schema::ToolDefinition, bool)> + use<'a> {
    const ANTHROPIC_TOOLS: usize = 20;
    let has_limits = row.profile.dialect == crate::schema::Dialect::Anthropic;
    let mut unions =
        if let crate::model::Format::Schema(schema) = &request.format { schema.unions() } else { 0 };
    let mut count = 0;
    request.tools.iter().map(move |tool| {
        let with_it = unions.saturating_add(tool.parameters().unions());
        let fits = count < ANTHROPIC_TOOLS && with_it <= crate::schema::ANTHROPIC_UNIONS;
        let is_strict = tool.strict() && (fits || !has_limits);
        if is_strict {
            unions = with_it;
            count += 1;
        }
        (tool, is_strict)
    })
}

fn native<'a>(turn: &'a AssistantTurn, format: &str) -> Option<&'a str> {
    turn.native.as_ref().filter(|native| native.format == format).map(|native| native.json.as_str())
}

/// The stretches between quotes in a turn's native JSON. An id that is among them is the provider's own.
fn quoted_texts(native: &str) -> std::collections::HashSet<&str> {
    native.split('"').collect()
}

#[cfg(any(feature = "anthropic", feature = "openai"))]
fn has_own_ids(native: &str, turn: &AssistantTurn) -> bool {
    turn.calls.is_empty() || {
        let texts = quoted_texts(native);
        turn.calls.iter().all(|call| texts.contains(call.id.as_str()))
    }
}

fn object_text(text: &str) -> Option<&RawValue> {
    serde_json::from_str::<&RawValue>(text).ok().filter(|raw| raw.get().starts_with('{'))
}

/// A past call's arguments as an object. Many servers parse them, and fail the request on anything else.
fn arguments(call: &ToolCall) -> Out<'_> {
    object_text(&call.arguments).map_or_else(|| object! { "malformed_arguments": &call.arguments }, Out::from)
}

fn non_empty(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}

/// Joins neighbouring turns of one role, for servers that need the roles to alternate.
#[cfg(any(feature = "anthropic", feature = "gemini"))]
fn alternating<'a>(
    turns: impl Iterator<Item = (&'static str, Vec<Out<'a>>)>,
    key: &'static str,
) -> Vec<Out<'a>> {
    let mut joined: Vec<(&str, Vec<Out<'a>>)> = Vec::new();
    for (role, parts) in turns {
        match joined.last_mut() {
            Some((last, all)) if *last == role => all.extend(parts),
            _ => joined.push((role, parts)),
        }
    }
    joined.into_iter().map(|(role, parts)| object! { "role": role, key: parts }).collect()
}

#[cfg(feature = "openai")]
fn media_url(media: &crate::model::Media) -> String {
    match media.source() {
        crate::model::MediaSource::Base64(data) => format!("data:{};base64,{data}", media.mime_type()),
        crate::model::MediaSource::Url(url) => url.clone(),
    }
}

#[cfg(feature = "openai")]
fn openai_usage(usage: &In<'_>, [input, output, of_input, of_output]: [&str; 4]) -> crate::model::Usage {
    let (input_tokens, stated_output) = (usage.count(input), usage.count(output));
    // On Gemini's compatible endpoint, thinking shows only in the total.
    let unstated = usage.number(input).map_or(0, |_| {
        usage.count("total_tokens").saturating_sub(input_tokens.saturating_add(stated_output))
    });
    crate::model::Usage {
        input_tokens,
        output_tokens: stated_output + unstated,
        cached_tokens: usage.object(of_input).count("cached_tokens").max(usage.count("num_cached_tokens")),
        reasoning_tokens: usage.object(of_output).count("reasoning_tokens").max(unstated),
    }
}
