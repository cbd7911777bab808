use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::{built_in, models};
use crate::model::{Effort, ErrorKind, Profile};
use crate::schema::Api;

/// Returns the name of the feature that a wire format needs, and whether it is turned on.
pub(super) fn feature(api: Api) -> (&'static str, bool) {
    match api {
        Api::Anthropic => ("anthropic", cfg!(feature = "anthropic")),
        Api::Gemini => ("gemini", cfg!(feature = "gemini")),
        Api::Responses | Api::Chat | _ => ("openai", cfg!(feature = "openai")),
    }
}

/// All that sets one provider apart. Change a built-in row or make a new one, and pass it to
/// [`ClientBuilder::provider`](crate::ClientBuilder::provider).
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
pub struct Provider {
    /// The wire format.
    pub api: Api,
    /// What precedes the format's own path, such as `https://api.openai.com/v1`. Empty if there is no default.
    pub base_url: String,
    /// The environment variable that holds the key.
    pub key_variable: Option<String>,
    /// Whether a missing key is an error. It never is with a base URL of the caller's.
    pub needs_key: bool,
    /// The header that carries the key. `authorization` gets the `Bearer` prefix.
    pub key_header: String,
    /// The name of the token cap in Chat Completions.
    pub token_cap_field: String,
    /// Whether a Chat Completions stream must be asked for its usage.
    pub asks_for_usage: bool,
    /// Whether Chat Completions needs `reasoning_content` on every turn that calls a tool.
    pub needs_reasoning: bool,
    /// Merged into every request body, before the call's own additions.
    pub extra_body: Map<String, Value>,
    /// The efforts that its models take, each with the object that it merges into the request body.
    pub reasoning: BTreeMap<Effort, Value>,
    /// What its models can do. The client fills in the model's name.
    pub profile: Profile,
    pub(super) quirks: Quirks,
}

/// What a provider needs that no caller has a reason to set.
#[derive(Clone, Debug, Default)]
#[cfg_attr(
    not(all(feature = "openai", feature = "anthropic")),
    allow(dead_code, reason = "each wire format reads its own")
)]
pub(super) struct Quirks {
    /// Later ones override earlier ones.
    pub(super) routes: Vec<Route>,
    /// The variable that the default address is made from.
    pub(super) address_variable: Option<&'static str>,
    /// Errors that are not what their status or code usually means.
    pub(super) errors: &'static [(Sign, ErrorKind)],
    pub(super) call_ids: CallIds,
    /// A fetched token goes in `authorization`, whatever the key's header.
    pub(super) token_is_bearer: bool,
    pub(super) refuses_user_after_tool: bool,
    pub(super) reasons_only_in_streams: bool,
    /// Past its context it drops whole messages, so that even the smallest count of tokens is a true one.
    pub(super) drops_messages: bool,
    pub(super) default_temperature: Option<f64>,
    /// Without `store: false`, a setting of the account decides whether the provider keeps a request.
    pub(super) takes_store: bool,
    pub(super) refuses_strict_tools: bool,
    /// The size of the largest body that the provider takes.
    pub(super) max_request_bytes: Option<usize>,
    /// Anthropic's format as Vertex serves it, with the model in the path.
    pub(super) is_on_vertex: bool,
    pub(super) cache_mark: Option<CacheMark>,
    /// Requests with one `prompt_cache_key` are sent to where their prefix is cached.
    pub(super) takes_cache_key: bool,
}

/// How a provider is told where the part of a prompt ends that it is to keep.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum CacheMark {
    /// Anthropic's `cache_control`.
    Control,
    /// OpenAI's `prompt_cache_breakpoint`.
    Breakpoint,
}

/// The models whose names match, and how their row differs. A `*` at either end of a name stands for any text.
pub(super) type Route = (&'static [&'static str], fn(&mut Provider));

/// How an error is known.
#[derive(Debug)]
#[cfg_attr(
    not(feature = "__http"),
    allow(dead_code, reason = "only responses have errors")
)]
pub(super) enum Sign {
    Code(&'static str),
    /// A status, and words of the message in lower case.
    Words(u16, &'static str),
}

/// The ids of tool calls that a provider takes.
#[derive(Clone, Copy, Debug, Default)]
#[cfg_attr(
    not(feature = "__http"),
    allow(dead_code, reason = "only requests have ids")
)]
pub(super) enum CallIds {
    #[default]
    Any,
    /// Of at most this many bytes.
    Short(usize),
    /// Of ASCII letters, digits, `_` and `-`.
    Plain,
    NineAlphanumeric,
}

fn matches(pattern: &str, name: &str) -> bool {
    let text = pattern.trim_matches('*');
    match (pattern.starts_with('*'), pattern.ends_with('*')) {
        (true, true) => name.contains(text),
        (true, false) => name.ends_with(text),
        (false, true) => name.starts_with(text),
        (false, false) => name == text,
    }
}

impl Provider {
    /// A row with the format's usual settings and no key variable.
    pub fn new(name: impl Into<String>, api: Api, base_url: impl Into<String>) -> Self {
        let mut row = Self {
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
        row.profile.images = true;
        row.profile.pdfs = true;
        built_in::format(&mut row);
        row
    }

    /// The built-in row of this name.
    pub fn named(name: &str) -> Option<Self> {
        built_in::row(name)
    }

    /// The row as it applies to one model, such as Claude's dialect for `anthropic/..` on OpenRouter. A client does
    /// this itself; call it first to overrule the result.
    #[must_use]
    pub fn for_model(mut self, model: &str) -> Self {
        model.clone_into(&mut self.profile.model);
        let name = self.name();
        for (patterns, change) in std::mem::take(&mut self.quirks.routes) {
            if patterns.iter().any(|pattern| matches(pattern, &name)) {
                change(&mut self);
            }
        }
        self.profile.efforts = self.reasoning.keys().copied().collect();
        self
    }

    /// Returns the model's name as the routes read it.
    pub(super) fn name(&self) -> String {
        self.profile
            .model
            .trim_start_matches('~')
            .trim_start_matches("models/")
            .to_lowercase()
    }

    /// The row of a server that stands in for OpenAI's. It may neither show the model a schema nor mix one with tools.
    pub(crate) fn openai_gateway() -> Option<Self> {
        let mut row = Self::named("openai-chat")?;
        row.profile.shows_schema = false;
        row.profile.schema_with_tools = false;
        row.quirks.routes = [&models::FINE_TUNED[..], &models::gpt::AT_GATEWAY].concat();
        Some(row)
    }
}
