//! A codec for each wire format. It turns a request into a path and a body, and a body or a
//! stream's events into a reply. A codec sends nothing: `hosted` does, and hands it the response.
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
mod encoding;
mod errors;
#[cfg(feature = "gemini")]
mod gemini;
#[cfg(any(feature = "gemini", feature = "openai"))]
mod logprobs;
#[cfg(feature = "openai")]
mod openai;
mod reading;
#[cfg(feature = "openai")]
mod responses;
mod surrogates;

use serde_json::{Map, Value};
use structout_core::json::Json;

pub(super) use self::draft::Draft;
pub(super) use self::errors::parse_seconds;
pub(super) use self::reading::{ReplyReader, read_error, read_whole};
use super::{Api, Provider, unknown_variant};
use crate::model::{Failure, Native, Request};

/// Reads one reply of one wire format into a [`Draft`].
trait Reader: Send {
    /// Reads the body of a response that was not streamed.
    fn read_response(&mut self, body: &Json<'_>, draft: &mut Draft<'_>) -> Result<(), Failure>;

    /// Reads one event of a stream.
    fn read_event(&mut self, event: &Json<'_>, draft: &mut Draft<'_>) -> Result<(), Failure>;

    /// Completes the turn, and returns the provider's own JSON for it, which later requests send
    /// back.
    fn finish(&mut self, draft: &mut Draft<'_>) -> Option<Native>;
}

/// The objects that are merged into a request's body, in order. Anthropic's codec looks ahead at
/// them, since their `thinking` option changes the token cap and the tool choice.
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
            reader: || Box::<responses::OutputItems>::default(),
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
        _ => unreachable!("`ConnectionSettings::open` refuses a format that is not compiled in"),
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
