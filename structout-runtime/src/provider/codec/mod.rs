//! A codec for each wire format. It turns a request into a path and a body, and a body or a stream's events into a
//! reply. Nothing here knows how they travel.

#[cfg(feature = "anthropic")]
mod anthropic;
#[cfg(feature = "provider-batch")]
pub(super) mod batch;
mod caching;
pub(super) mod call_ids;
#[cfg(feature = "openai")]
mod chat;
mod draft;
mod fault;
#[cfg(feature = "gemini")]
mod gemini;
#[cfg(feature = "openai")]
mod responses;
mod surrogates;
#[cfg(any(feature = "gemini", feature = "openai"))]
mod tokens;

use serde_json::value::RawValue;
use serde_json::{Map, Value};
use structout_core::json::{Json, object};

pub(super) use self::draft::Draft;
pub(super) use self::fault::seconds;
use self::surrogates::Halves;
use super::{Api, Provider};
use crate::model::{AssistantTurn, ErrorKind, Failure, Finish, Native, Request, ToolCall};

/// Reads one reply into a [`Draft`].
trait Reader: Send {
    fn whole(&mut self, body: &Json<'_>, draft: &mut Draft<'_>) -> Result<(), Failure>;

    fn event(&mut self, event: &Json<'_>, draft: &mut Draft<'_>) -> Result<(), Failure>;

    /// Completes the turn, and gives what must go back with it.
    fn end(&mut self, draft: &mut Draft<'_>) -> Option<Native>;
}

/// What is merged into a request's body, in order.
type Extras<'a> = [&'a Map<String, Value>];

struct Codec {
    body: for<'a> fn(&'a Provider, &'a Request, &Extras<'a>, bool) -> Json<'a>,
    reader: fn() -> Box<dyn Reader>,
}

fn codec(api: Api) -> Codec {
    match api {
        #[cfg(feature = "openai")]
        Api::Responses => Codec {
            body: responses::body,
            reader: || Box::<responses::Items>::default(),
        },
        #[cfg(feature = "openai")]
        #[cfg(feature = "anthropic")]
        Api::Anthropic => Codec {
            body: anthropic::body,
            reader: || Box::<anthropic::Blocks>::default(),
        },
        #[cfg(feature = "gemini")]
        Api::Gemini => Codec {
            body: gemini::body,
            reader: || Box::<gemini::Parts>::default(),
        },
        #[cfg(not(all(feature = "openai", feature = "anthropic", feature = "gemini")))]
        _ => unreachable!("`Connection::open` refuses a format that is not compiled in"),
        Api::Chat | _ => Codec {
            body: chat::body,
            reader: || Box::<chat::Choice>::default(),
        },
    }
}

/// The request's body. `client_extra` is what the client adds to every one.
pub(super) fn body<'a>(
    row: &'a Provider,
    request: &'a Request,
    client_extra: &'a Map<String, Value>,
    stream: bool,
) -> Json<'a> {
    let reasoning = request
        .reasoning
        .and_then(|effort| row.reasoning.get(&effort)?.as_object());
    let layers = [
        Some(&row.extra_body),
        reasoning,
        Some(client_extra),
        Some(&request.extra_body),
    ];
    let extras: Vec<_> = layers.into_iter().flatten().collect();
    let mut body = (codec(row.api).body)(row, request, &extras, stream);
    caching::add_options(row, request, &mut body);
    for extra in extras {
        body.merge(extra);
    }
    body
}

/// Where a request goes, below the provider's base address.
pub(super) struct Path {
    /// Not yet percent-encoded.
    pub(super) segments: Vec<String>,
    pub(super) query: Option<&'static str>,
}

pub(super) fn path(row: &Provider, stream: bool) -> Path {
    let method = match (row.api, stream) {
        (Api::Gemini, false) => "generateContent",
        (Api::Gemini, true) => "streamGenerateContent",
        (_, false) => "rawPredict",
        (_, true) => "streamRawPredict",
    };
    let call = format!(
        "{}:{method}",
        row.profile.model.trim_start_matches("models/")
    );
    let segments: &[&str] = match row.api {
        Api::Responses => &["responses"],

        Api::Anthropic if !row.quirks.is_on_vertex => &["messages"],
        Api::Anthropic | Api::Gemini => &["models", &call],
        Api::Chat | _ => &["chat", "completions"],
    };
    Path {
        segments: segments.iter().map(|segment| segment.to_string()).collect(),
        query: (row.api == Api::Gemini && stream).then_some("alt=sse"),
    }
}

fn unavailable(message: &str) -> Failure {
    Failure::new(ErrorKind::Unavailable, message)
}

fn envelope(text: &str) -> Result<Json<'_>, Failure> {
    let not_an_object = || unavailable("the response is not a JSON object; check the base URL");
    match serde_json::from_str(text) {
        Ok(object @ Json::Object(_)) => Ok(object),
        Ok(_) => Err(not_an_object()),
        // Any JSON is accepted, so this is an error of syntax, which gives a position and no text.
        Err(error) => Err(not_an_object().caused_by(error)),
    }
}

fn conclude(
    reader: &mut dyn Reader,
    halves: &Halves,
    draft: &mut Draft<'_>,
) -> Result<(), Failure> {
    // The token cap can fall within a character.
    if draft.reply.finish != Finish::Length {
        halves.finish()?;
    }
    draft.reply.turn.native = reader.end(draft);
    Ok(())
}

/// Reads the body that came with a failing status.
pub(super) fn read_error(status: u16, body: &str, draft: &mut Draft<'_>) -> Result<(), Failure> {
    draft.fault(Some(status), &Json::parse(body))
}

/// Reads a reply that was not streamed.
pub(super) fn read_whole(body: &str, draft: &mut Draft<'_>) -> Result<(), Failure> {
    let mut reader = (codec(draft.row.api).reader)();
    let mut halves = Halves::default();
    let body = halves.join(body)?;
    let envelope = envelope(&body)?;
    let read = reader.whole(&envelope, draft);
    if envelope.get("error").is_some() {
        return draft.fault(None, &envelope);
    }
    read?;
    if !draft.finished {
        return Err(unavailable(
            "the response holds no reply; try again, or check the base URL",
        ));
    }
    // Some servers never say why a model stopped. Whole arguments in a whole response have not been cut.
    if !draft
        .reply
        .turn
        .calls
        .iter()
        .all(|call| object_text(&call.arguments).is_some())
    {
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
        Self {
            reader: (codec(draft.row.api).reader)(),
            halves: Halves::default(),
        }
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
            return Err(unavailable(
                "the stream ended before the reply did; try again",
            ));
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
    let mut unions = if let crate::model::Format::Schema(schema) = &request.format {
        schema.unions()
    } else {
        0
    };
    let is_allowed = !row.quirks.refuses_strict_tools;
    let mut count = 0;
    request.tools.iter().map(move |tool| {
        let with_it = unions.saturating_add(tool.parameters().unions());
        let fits = count < ANTHROPIC_TOOLS && with_it <= structout_core::schema::ANTHROPIC_UNIONS;
        let is_strict = is_allowed && tool.strict() && (fits || !has_limits);
        if is_strict {
            unions = with_it;
            count += 1;
        }
        (tool, is_strict)
    })
}

/// The turn as the provider sent it, if that was in this format.
fn native<'a>(turn: &'a AssistantTurn, format: &str) -> Option<&'a str> {
    turn.native
        .as_ref()
        .filter(|native| native.format == format)
        .map(|native| native.json.as_str())
}

/// The stretches between quotes in a turn's native JSON. An id that is among them is the provider's own.
fn quoted_texts(native: &str) -> std::collections::HashSet<&str> {
    native.split('"').collect()
}

#[cfg(any(feature = "anthropic", feature = "openai"))]
fn has_own_ids(native: &str, turn: &AssistantTurn) -> bool {
    if turn.calls.is_empty() {
        return true;
    }
    let texts = quoted_texts(native);
    turn.calls
        .iter()
        .all(|call| texts.contains(call.id.as_str()))
}

fn object_text(text: &str) -> Option<&RawValue> {
    serde_json::from_str::<&RawValue>(text)
        .ok()
        .filter(|raw| raw.get().starts_with('{'))
}

/// A past call's arguments as an object. Many servers parse them, and fail the request on anything else.
fn arguments(call: &ToolCall) -> Json<'_> {
    object_text(&call.arguments).map_or_else(
        || object! { "malformed_arguments": &call.arguments },
        Json::from,
    )
}

#[cfg(any(feature = "gemini", feature = "openai"))]
fn non_empty(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}

/// Joins neighbouring turns of one role, for servers that need the roles to alternate.
#[cfg(any(feature = "anthropic", feature = "gemini"))]
fn alternating<'a>(
    turns: impl Iterator<Item = (&'static str, Vec<Json<'a>>)>,
    key: &'static str,
) -> Vec<Json<'a>> {
    let mut joined: Vec<(&str, Vec<Json<'a>>)> = Vec::new();
    for (role, parts) in turns {
        match joined.last_mut() {
            Some((last, all)) if *last == role => all.extend(parts),
            _ => joined.push((role, parts)),
        }
    }
    joined
        .into_iter()
        .map(|(role, parts)| object! { "role": role, key: parts })
        .collect()
}

#[cfg(feature = "openai")]
fn media_url(media: &crate::model::Media) -> String {
    match media.source() {
        crate::model::MediaSource::Base64(data) => {
            format!("data:{};base64,{data}", media.mime_type())
        }
        crate::model::MediaSource::Url(_) | _ => media.payload().to_owned(),
    }
}

#[cfg(feature = "openai")]
fn openai_usage(
    usage: &Json<'_>,
    [input, output, of_input, of_output]: [&str; 4],
) -> crate::model::Usage {
    let input_tokens = usage.count(input);
    let stated_output = usage.count(output);
    // On Gemini's compatible endpoint, thinking shows only in the total.
    let unstated = usage.number(input).map_or(0, |_| {
        usage
            .count("total_tokens")
            .saturating_sub(input_tokens.saturating_add(stated_output))
    });
    let mut tokens = crate::model::Usage::new(input_tokens, stated_output + unstated);
    tokens.cached_tokens = usage
        .object(of_input)
        .count("cached_tokens")
        .max(usage.count("num_cached_tokens"));
    tokens.cache_write_tokens = usage.object(of_input).count("cache_write_tokens");
    tokens.reasoning_tokens = usage
        .object(of_output)
        .count("reasoning_tokens")
        .max(unstated);
    tokens
}
