//! A codec for each wire format. It turns a request into a path and a body, and a body or a
//! stream's events into a reply. Nothing here knows about HTTP. A turn's *native* form is its JSON
//! as the provider sent it, which is sent back in later requests.
//!
//! `Api`, `Message`, `Format`, `ToolChoice` and `MediaSource` are non-exhaustive enums of another
//! crate, so a `match` on one needs a wildcard arm. That arm is never taken, since the two crates
//! are released together. Each such `match` lists every variant and has `_` as an arm of its own,
//! so that clippy's `wildcard_enum_match_arm`, which `provider` turns on, reports a new variant
//! that is not handled. The lint does not see a wildcard in a pattern such as `Format::Text | _`.

#[cfg(feature = "anthropic")]
mod anthropic;
#[cfg(feature = "provider-batch")]
pub(super) mod batch;
mod caching;
pub(super) mod call_ids;
#[cfg(feature = "openai")]
mod chat;
mod draft;
mod errors;
#[cfg(feature = "gemini")]
mod gemini;
#[cfg(any(feature = "gemini", feature = "openai"))]
mod logprobs;
#[cfg(feature = "openai")]
mod responses;
mod surrogates;

use serde_json::value::RawValue;
use serde_json::{Map, Value};
use structout_core::json::{Json, object};

pub(super) use self::draft::Draft;
pub(super) use self::errors::seconds;
use self::surrogates::SurrogateJoiner;
use super::{Api, Provider, unknown_variant};
use crate::model::{AssistantTurn, ErrorKind, Failure, Finish, Native, Request, ToolCall};

/// Reads one reply of one wire format into a [`Draft`].
trait Reader: Send {
    /// Reads the body of a response that was not streamed.
    fn read_response(&mut self, body: &Json<'_>, draft: &mut Draft<'_>) -> Result<(), Failure>;

    /// Reads one event of a stream.
    fn read_event(&mut self, event: &Json<'_>, draft: &mut Draft<'_>) -> Result<(), Failure>;

    /// Completes the turn, and returns its native form, which has to be sent back with it.
    fn finish(&mut self, draft: &mut Draft<'_>) -> Option<Native>;
}

/// The objects that are merged into a request's body, in order.
type Extras<'a> = [&'a Map<String, Value>];

/// The two directions of one wire format.
struct Codec {
    /// Builds a request's body, before the extras are merged in. The flag is true for a stream.
    body: for<'a> fn(&'a Provider, &'a Request, &Extras<'a>, bool) -> Json<'a>,
    reader: fn() -> Box<dyn Reader>,
}

#[cfg_attr(
    not(all(feature = "openai", feature = "anthropic", feature = "gemini")),
    allow(
        clippy::wildcard_enum_match_arm,
        reason = "some formats are not compiled in"
    )
)]
fn codec(api: Api) -> Codec {
    match api {
        #[cfg(feature = "openai")]
        Api::Responses => Codec {
            body: responses::body,
            reader: || Box::<responses::Items>::default(),
        },
        #[cfg(feature = "openai")]
        Api::Chat => Codec {
            body: chat::body,
            reader: || Box::<chat::Choice>::default(),
        },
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
        _ => unreachable!("`Connection::open` refuses a format that is not compiled in"),
    }
}

/// Builds the request's body. `client_extra` is what the client adds to every request.
pub(super) fn body<'a>(
    spec: &'a Provider,
    request: &'a Request,
    client_extra: &'a Map<String, Value>,
    stream: bool,
) -> Json<'a> {
    let reasoning = request
        .reasoning
        .and_then(|effort| spec.reasoning.get(&effort)?.as_object());
    let layers = [
        Some(&spec.extra_body),
        reasoning,
        Some(client_extra),
        Some(&request.extra_body),
    ];
    let extras: Vec<_> = layers.into_iter().flatten().collect();

    let mut body = (codec(spec.api).body)(spec, request, &extras, stream);
    caching::add_options(spec, request, &mut body);
    for extra in extras {
        body.merge(extra);
    }
    body
}

/// Where a request goes, below the provider's base address.
pub(super) struct Path {
    /// The path's segments, which are not yet percent-encoded.
    pub(super) segments: Vec<String>,
    pub(super) query: Option<&'static str>,
}

/// Returns the path of the endpoint that answers a request, streamed or not.
pub(super) fn path(spec: &Provider, stream: bool) -> Path {
    let method = match (spec.api == Api::Gemini, stream) {
        (true, false) => "generateContent",
        (true, true) => "streamGenerateContent",
        (false, false) => "rawPredict",
        (false, true) => "streamRawPredict",
    };
    let model = spec.profile.model.trim_start_matches("models/");
    let google_call = format!("{model}:{method}");

    let segments: &[&str] = match spec.api {
        Api::Responses => &["responses"],
        Api::Chat => &["chat", "completions"],
        Api::Anthropic if !spec.quirks.is_on_vertex => &["messages"],
        Api::Anthropic | Api::Gemini => &["models", &google_call],
        _ => unknown_variant(),
    };
    Path {
        segments: segments.iter().map(|segment| segment.to_string()).collect(),
        query: (spec.api == Api::Gemini && stream).then_some("alt=sse"),
    }
}

fn unavailable(message: &str) -> Failure {
    Failure::new(ErrorKind::Unavailable, message)
}

/// Parses a response body or an event, which has to be a JSON object.
fn parse_envelope(text: &str) -> Result<Json<'_>, Failure> {
    let not_an_object = || unavailable("the response is not a JSON object; check the base URL");
    match serde_json::from_str(text) {
        Ok(object @ Json::Object(_)) => Ok(object),
        Ok(_) => Err(not_an_object()),
        // Only a syntax error can get here. It has a position and none of the response's text, so
        // it is safe to keep as the cause.
        Err(error) => Err(not_an_object().caused_by(error)),
    }
}

/// Checks that no half of a character is left over, and attaches the turn's native form.
fn complete_turn(
    reader: &mut dyn Reader,
    surrogates: &SurrogateJoiner,
    draft: &mut Draft<'_>,
) -> Result<(), Failure> {
    // The token cap can fall within a character.
    if draft.reply.finish != Finish::Length {
        surrogates.finish()?;
    }
    draft.reply.turn.native = reader.finish(draft);
    Ok(())
}

/// Reads the body that came with a failing status.
pub(super) fn read_error(status: u16, body: &str, draft: &mut Draft<'_>) -> Result<(), Failure> {
    draft.read_error(Some(status), &Json::parse(body))
}

/// Reads a reply that was not streamed.
pub(super) fn read_whole(body: &str, draft: &mut Draft<'_>) -> Result<(), Failure> {
    let mut reader = (codec(draft.spec.api).reader)();
    let mut surrogates = SurrogateJoiner::default();
    let body = surrogates.join(body)?;
    let envelope = parse_envelope(&body)?;

    // The body is read even if it has an error, since it may also have the usage.
    let read = reader.read_response(&envelope, draft);
    if envelope.get("error").is_some() {
        return draft.read_error(None, &envelope);
    }
    read?;
    if !draft.finished {
        return Err(unavailable(
            "the response holds no reply; try again, or check the base URL",
        ));
    }

    // Some servers never say why a model stopped. That is harmless unless a call's arguments are
    // incomplete.
    let calls = &draft.reply.turn.calls;
    if calls
        .iter()
        .any(|call| as_json_object(&call.arguments).is_none())
    {
        draft.flag_missing_stop_reason();
    }
    complete_turn(&mut *reader, &surrogates, draft)
}

/// Reads a streamed reply.
pub(super) struct Stream {
    reader: Box<dyn Reader>,
    surrogates: SurrogateJoiner,
}

impl Stream {
    pub(super) fn new(draft: &Draft<'_>) -> Self {
        Self {
            reader: (codec(draft.spec.api).reader)(),
            surrogates: SurrogateJoiner::default(),
        }
    }

    /// Reads the data of one server-sent event.
    pub(super) fn read_event(&mut self, data: &str, draft: &mut Draft<'_>) -> Result<(), Failure> {
        if data == "[DONE]" {
            // Usage comes last, so with it nothing is missing, even from a server that names no
            // stop reason.
            draft.finished |= draft.reply.usage.output_tokens > 0;
            draft.closed = true;
        }
        if data.is_empty() || draft.closed {
            return Ok(());
        }

        let data = self.surrogates.join(data)?;
        let event = parse_envelope(&data)?;
        let read = self.reader.read_event(&event, draft);
        if event.get("error").is_some() || event.text("type") == Some("error") {
            return draft.read_error(None, &event);
        }
        read
    }

    /// Completes the reply once the stream has ended, or fails if the stream ended too early.
    pub(super) fn finish(mut self, draft: &mut Draft<'_>) -> Result<(), Failure> {
        if !draft.finished {
            return Err(unavailable(
                "the stream ended before the reply did; try again",
            ));
        }
        draft.flag_missing_stop_reason();
        complete_turn(&mut *self.reader, &self.surrogates, draft)
    }
}

/// Pairs each tool with true if it is to be sent as strict, so that the provider enforces its
/// schema. Anthropic limits the strict tools and the unions in a request, and a tool that would
/// exceed a limit is sent as not strict.
#[cfg(any(feature = "anthropic", feature = "openai"))]
fn strict_tools<'a>(
    spec: &Provider,
    request: &'a Request,
) -> impl Iterator<Item = (&'a crate::schema::ToolDefinition, bool)> + use<'a> {
    const MAX_ANTHROPIC_TOOLS: usize = 20;

    let has_limits = spec.profile.dialect == crate::schema::Dialect::Anthropic;
    let mut unions = if let crate::model::Format::Schema(schema) = &request.format {
        schema.union_count()
    } else {
        0
    };
    let is_allowed = !spec.quirks.refuses_strict_tools;
    let mut strict_count = 0;

    request.tools.iter().map(move |tool| {
        let unions_with_tool = unions.saturating_add(tool.parameters().union_count());
        let fits = strict_count < MAX_ANTHROPIC_TOOLS
            && unions_with_tool <= structout_core::schema::MAX_ANTHROPIC_UNIONS;
        let is_strict = is_allowed && tool.strict() && (fits || !has_limits);
        if is_strict {
            unions = unions_with_tool;
            strict_count += 1;
        }
        (tool, is_strict)
    })
}

/// Returns the turn's JSON as the provider sent it, if that was in this format.
fn native<'a>(turn: &'a AssistantTurn, format: &str) -> Option<&'a str> {
    turn.native
        .as_ref()
        .filter(|native| native.format == format)
        .map(|native| native.json.as_str())
}

/// Returns the pieces between the quotes of a turn's native JSON. A call id that is among them is
/// the provider's own.
fn quoted_texts(native: &str) -> std::collections::HashSet<&str> {
    native.split('"').collect()
}

/// Returns true if every call of the turn still has the id that it has in the native JSON.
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

/// Returns the text as raw JSON if it is one complete object.
fn as_json_object(text: &str) -> Option<&RawValue> {
    serde_json::from_str::<&RawValue>(text)
        .ok()
        .filter(|raw| raw.get().starts_with('{'))
}

/// Returns a past call's arguments as an object, with a wrapper around them if they are not one.
/// Many servers parse them, and fail the request on anything else.
fn arguments(call: &ToolCall) -> Json<'_> {
    as_json_object(&call.arguments).map_or_else(
        || object! { "malformed_arguments": &call.arguments },
        Json::from,
    )
}

#[cfg(any(feature = "gemini", feature = "openai"))]
fn non_empty(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}

/// Joins neighbouring turns of one role, for servers that need the roles to alternate. `key` is the
/// member of a message that holds its parts.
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

/// Returns the attachment's address, or its content as a `data:` URL.
#[cfg(feature = "openai")]
fn media_url(media: &crate::model::Media) -> String {
    use crate::model::MediaSource;

    match media.source() {
        MediaSource::Base64(data) => format!("data:{};base64,{data}", media.mime_type()),
        MediaSource::Url(url) => url.clone(),
        _ => unknown_variant(),
    }
}

/// Reads the usage of either OpenAI format. The two differ only in the names of these four members.
#[cfg(feature = "openai")]
fn openai_usage(
    usage: &Json<'_>,
    [input, output, input_details, output_details]: [&str; 4],
) -> crate::model::Usage {
    let input_tokens = usage.count(input);
    let stated_output = usage.count(output);
    // On Gemini's compatible endpoint, thinking shows only in the total.
    let unstated_output = if usage.number(input).is_some() {
        let stated = input_tokens.saturating_add(stated_output);
        usage.count("total_tokens").saturating_sub(stated)
    } else {
        0
    };

    let input_details = usage.get_or_null(input_details);
    let output_details = usage.get_or_null(output_details);
    let mut tokens = crate::model::Usage::new(input_tokens, stated_output + unstated_output);
    tokens.cached_tokens = input_details
        .count("cached_tokens")
        .max(usage.count("num_cached_tokens"));
    tokens.cache_write_tokens = input_details.count("cache_write_tokens");
    tokens.reasoning_tokens = output_details
        .count("reasoning_tokens")
        .max(unstated_output);
    tokens
}
