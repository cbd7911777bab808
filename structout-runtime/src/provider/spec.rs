//! The provider spec: the data that tells the codecs and the run how one provider differs from the
//! others.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::{built_in, models, unknown_variant};
use crate::model::{Effort, ErrorKind, Profile};
use crate::schema::Api;

/// Returns the name of the feature that a wire format needs, and whether it is turned on.
pub(super) fn feature(api: Api) -> (&'static str, bool) {
    match api {
        Api::Anthropic => ("anthropic", cfg!(feature = "anthropic")),
        Api::Gemini => ("gemini", cfg!(feature = "gemini")),
        Api::Responses | Api::Chat => ("openai", cfg!(feature = "openai")),
        _ => unknown_variant(),
    }
}

/// A provider spec, which says how one provider differs from the others. Change a built-in spec or
/// make a new one, and pass it to [`ClientBuilder::provider`](crate::ClientBuilder::provider).
///
/// ```
/// use structout_runtime::provider::{Api, Provider};
/// use structout_runtime::{Client, Mode};
///
/// let mut gateway = Provider::new("gateway", Api::Chat, "http://127.0.0.1:4000/v1");
/// gateway.key_variable = Some("GATEWAY_API_KEY".into());
/// gateway.profile.modes = vec![Mode::Json, Mode::Prompt];
///
/// # #[cfg(feature = "openai")] {
/// // Building a client sends nothing.
/// let model = Client::builder("gateway:small").provider(gateway).build()?.model();
/// assert_eq!(model.profile().id(), "gateway:small");
/// assert_eq!(model.profile().modes, [Mode::Json, Mode::Prompt]);
/// # }
///
/// assert_eq!(Provider::named("groq").unwrap().api, Api::Chat);
/// # Ok::<(), structout_runtime::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
#[doc(alias = "OpenAI-compatible", alias = "gateway")]
pub struct Provider {
    /// The wire format.
    pub api: Api,
    /// The address that precedes the format's own path, such as `https://api.openai.com/v1`. It is
    /// empty if there is no default.
    pub base_url: String,
    /// The environment variable that holds the key.
    pub key_variable: Option<String>,
    /// True if a missing key is an error. It never is an error when the caller sets the base URL.
    pub needs_key: bool,
    /// The header that carries the key. `authorization` gets the `Bearer` prefix.
    pub key_header: String,
    /// The name of the token cap in Chat Completions.
    pub token_cap_field: String,
    /// True if a Chat Completions stream must be asked for its usage.
    pub asks_for_usage: bool,
    /// True if Chat Completions needs `reasoning_content` on every turn that calls a tool.
    pub needs_reasoning: bool,
    /// The members that are merged into every request body, before the call's own additions.
    pub extra_body: Map<String, Value>,
    /// The reasoning efforts that the provider's models take, each with the object that it merges
    /// into the request body.
    pub reasoning: BTreeMap<Effort, Value>,
    /// The capabilities of the provider's models. The client fills in the model's name.
    pub profile: Profile,
    pub(super) quirks: Quirks,
}

/// The peculiarities of a provider that no caller has a reason to set.
#[derive(Clone, Debug, Default)]
#[cfg_attr(
    not(all(feature = "openai", feature = "anthropic")),
    allow(dead_code, reason = "each wire format reads its own")
)]
pub(super) struct Quirks {
    /// The changes for particular models. They are applied in order, so later ones win.
    pub(super) overrides: Vec<ModelOverride>,
    /// The environment variables that the error for a missing address tells the user to set.
    pub(super) address_variable: Option<&'static str>,
    /// The errors that are not of the kind that their status or code usually means.
    pub(super) errors: &'static [(ErrorPattern, ErrorKind)],
    /// The form that the ids of tool calls must have.
    pub(super) call_ids: CallIds,
    /// True if a fetched token goes in `authorization`, whatever the key's header is.
    pub(super) token_is_bearer: bool,
    /// True if a user turn may not directly follow tool results.
    pub(super) refuses_user_after_tool: bool,
    /// True if a request that reasons has to be streamed.
    pub(super) reasons_only_in_streams: bool,
    /// True if the server drops entire messages that do not fit its context. `truncation` then
    /// believes even a tiny count of input tokens, which it otherwise takes for a placeholder.
    pub(super) drops_messages: bool,
    /// The temperature to send when the caller sets none.
    pub(super) default_temperature: Option<f64>,
    /// The name of the field for the seed, if it is not `seed`.
    pub(super) seed_field: Option<&'static str>,
    /// True if requests say `store: false`. Without that, a setting of the account decides whether
    /// the provider keeps them.
    pub(super) takes_store: bool,
    /// True if no tool may be sent as `strict`, which asks the provider to enforce its schema.
    pub(super) refuses_strict_tools: bool,
    /// The size of the largest body that the provider takes.
    pub(super) max_request_bytes: Option<usize>,
    /// True for Anthropic's format as Vertex serves it, with the model in the path.
    pub(super) is_on_vertex: bool,
    /// The way to mark a prefix for prompt caching, or `None` if the provider takes no marks.
    pub(super) cache_mark: Option<CacheMark>,
    /// True if the provider takes a `prompt_cache_key`, by which it sends requests to where their
    /// prefix is cached.
    pub(super) takes_cache_key: bool,
}

/// The way in which a provider is told where the prefix that it should cache ends.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum CacheMark {
    /// Anthropic's `cache_control`.
    Control,
    /// OpenAI's `prompt_cache_breakpoint`.
    Breakpoint,
}

/// Patterns of model names, and the change to the spec for a model that matches one. A `*` at
/// either end of a pattern stands for any text.
pub(super) type ModelOverride = (&'static [&'static str], fn(&mut Provider));

/// A way to recognise one of a provider's errors.
#[derive(Debug)]
#[cfg_attr(
    not(feature = "__http"),
    allow(dead_code, reason = "only responses have errors")
)]
pub(super) enum ErrorPattern {
    /// The error has this code.
    Code(&'static str),
    /// The error has this status, and its message contains this lowercase text.
    Message(u16, &'static str),
}

/// The form that a provider requires of the ids of tool calls.
#[derive(Clone, Copy, Debug, Default)]
#[cfg_attr(
    not(feature = "__http"),
    allow(dead_code, reason = "only requests have ids")
)]
pub(super) enum CallIds {
    #[default]
    Any,
    /// An id has at most this many bytes.
    Short(usize),
    /// An id has only ASCII letters, digits, `_` and `-`.
    Plain,
    /// An id has exactly nine ASCII letters or digits.
    NineAlphanumeric,
}

/// Returns true if a model's name matches a pattern of a [`ModelOverride`].
fn matches_pattern(pattern: &str, name: &str) -> bool {
    let text = pattern.trim_matches('*');
    match (pattern.starts_with('*'), pattern.ends_with('*')) {
        (true, true) => name.contains(text),
        (true, false) => name.ends_with(text),
        (false, true) => name.starts_with(text),
        (false, false) => name == text,
    }
}

impl Provider {
    /// Returns a spec with the format's usual settings and no key variable.
    pub fn new(name: impl Into<String>, api: Api, base_url: impl Into<String>) -> Self {
        let mut spec = Self {
            api,
            base_url: base_url.into(),
            key_variable: None,
            needs_key: false,
            key_header: "authorization".into(),
            token_cap_field: "max_tokens".into(),
            asks_for_usage: true,
            needs_reasoning: false,
            extra_body: Map::new(),
            reasoning: BTreeMap::new(),
            profile: Profile::new(name, ""),
            quirks: Quirks::default(),
        };

        spec.profile.images = true;
        spec.profile.pdfs = true;
        spec.profile.seed = matches!(api, Api::Chat | Api::Gemini);
        built_in::set_format_defaults(&mut spec);
        spec
    }

    /// Returns the built-in spec of this name.
    pub fn named(name: &str) -> Option<Self> {
        built_in::spec(name)
    }

    /// Returns the spec as it applies to one model, such as Claude's dialect for `anthropic/..` on
    /// OpenRouter. A client does this itself; call it first to overrule the result.
    #[must_use]
    pub fn for_model(mut self, model: &str) -> Self {
        model.clone_into(&mut self.profile.model);
        let name = self.normalized_model();
        for (patterns, change) in std::mem::take(&mut self.quirks.overrides) {
            if patterns
                .iter()
                .any(|pattern| matches_pattern(pattern, &name))
            {
                change(&mut self);
            }
        }

        self.profile.efforts = self.reasoning.keys().copied().collect();
        self
    }

    /// Returns the model's name as the overrides match it: in lowercase, and without OpenRouter's
    /// `~` or Gemini's `models/` in front.
    pub(super) fn normalized_model(&self) -> String {
        self.profile
            .model
            .trim_start_matches('~')
            .trim_start_matches("models/")
            .to_lowercase()
    }

    /// Returns the spec of a server that stands in for OpenAI's. Such a server might hide a schema
    /// from the model, or fail to combine one with tools, so the spec relies on neither.
    pub(crate) fn openai_gateway() -> Option<Self> {
        let mut spec = Self::named("openai-chat")?;
        spec.profile.shows_schema = false;
        spec.profile.schema_with_tools = false;
        spec.quirks.overrides = [&models::FINE_TUNED[..], &models::gpt::AT_GATEWAY].concat();
        Some(spec)
    }
}
