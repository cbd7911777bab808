//! The description of a model's capabilities, from which a run (one conversation with the model)
//! chooses how to ask it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Effort, Request};
use crate::schema::Dialect;

/// How the model is made to answer in the type's form.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[doc(
    alias = "output_mode",
    alias = "structured outputs",
    alias = "json mode"
)]
pub enum Mode {
    /// The provider enforces the schema on the reply's text.
    Native,
    /// The answer is the arguments of a tool call, forced where the provider can force one.
    Tool,
    /// The provider guarantees JSON, and the prompt holds the schema.
    Json,
    /// The prompt holds the schema, and nothing is enforced.
    Prompt,
}

/// How far a provider can make a model call a tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Forcing {
    /// The provider cannot force a call, or answers a forced choice with an error.
    None,
    /// The provider can require some call, but not name the tool.
    Required,
    /// The provider can require a call to a named tool.
    Named,
}

/// What a model can do. The run reads it to choose a mode and to shape its requests.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
#[doc(alias = "ModelProfile", alias = "capabilities")]
pub struct Profile {
    /// The provider's name: what comes before the colon in `provider:model`.
    pub provider: String,
    /// The model's name: what comes after the colon in `provider:model`.
    pub model: String,
    /// The schema keywords that the provider takes.
    pub dialect: Dialect,
    /// The modes that work, best first.
    pub modes: Vec<Mode>,
    /// True if the model gets to read a native schema, which is one that is sent in
    /// [`Mode::Native`]. Otherwise the prompt repeats the schema.
    pub shows_schema: bool,
    /// True if a native schema leaves the model free to call tools.
    pub schema_with_tools: bool,
    /// True if a native schema can be used in a streamed request.
    pub schema_with_stream: bool,
    /// How far tool calls can be forced.
    pub forcing: Forcing,
    /// True if the model takes images.
    pub images: bool,
    /// True if an image or a PDF file may be given by its address.
    #[serde(default = "yes")]
    pub image_urls: bool,
    /// True if an image may be a GIF.
    #[serde(default = "yes")]
    pub gifs: bool,
    /// True if the model takes PDF files.
    pub pdfs: bool,
    /// The reasoning efforts that the model can be asked for. A provider spec fills this in from
    /// its `reasoning`.
    #[serde(default)]
    pub efforts: Vec<Effort>,
    /// True if the model reasons when a request names no effort.
    #[serde(default)]
    pub reasons_by_default: bool,
    /// True if the model takes a temperature at all.
    #[serde(default = "yes")]
    pub temperature: bool,
    /// True if the model takes a temperature while it reasons.
    #[serde(default = "yes")]
    pub temperature_with_reasoning: bool,
    /// True if the model takes a seed for sampling.
    #[serde(default)]
    pub seed: bool,
    /// True if the `Native` and `Json` modes work while the model reasons.
    #[serde(default = "yes")]
    pub format_with_reasoning: bool,
    /// True if the model can give its tokens' probabilities (logprobs).
    #[serde(default)]
    pub probabilities: bool,
    /// True if the model gives logprobs while it may be reasoning.
    #[serde(default = "yes")]
    pub probabilities_with_reasoning: bool,
    /// The host that requests go to, for traces.
    pub server: Option<String>,
    /// A hash of the address and of what the client adds to each request. It is a part of a call's
    /// identity, so that two servers with one model name share no cached answers. A model that
    /// wraps another passes it on.
    #[serde(skip)]
    #[doc(hidden)]
    pub connection_hash: Option<Arc<str>>,
    /// True if the model's provider has a batch service that the library can use.
    #[serde(skip)]
    #[doc(hidden)]
    pub has_batches: bool,
}

/// Gives serde the default of the flags that are true unless a stored profile says otherwise.
fn yes() -> bool {
    true
}

impl Profile {
    /// Returns the profile of a text-only model that takes OpenAI-strict schemas in all four modes.
    pub fn new(provider: impl Into<String>, model: impl Into<String>) -> Self {
        Self {
            provider: provider.into(),
            model: model.into(),
            dialect: Dialect::OpenAi,
            modes: vec![Mode::Native, Mode::Tool, Mode::Json, Mode::Prompt],
            shows_schema: true,
            schema_with_tools: true,
            schema_with_stream: true,
            forcing: Forcing::Named,
            images: false,
            image_urls: true,
            gifs: true,
            pdfs: false,
            efforts: Effort::ALL.into(),
            reasons_by_default: false,
            temperature: true,
            temperature_with_reasoning: true,
            seed: true,
            format_with_reasoning: true,
            probabilities: false,
            probabilities_with_reasoning: true,
            server: None,
            connection_hash: None,
            has_batches: false,
        }
    }

    /// Returns the model's id, as `provider:model`.
    pub fn id(&self) -> String {
        [&self.provider, ":", &self.model].concat()
    }

    /// Returns the token cap that the provider gets: the request's own, plus an allowance for
    /// reasoning that was not asked for.
    #[doc(hidden)]
    pub fn token_cap(&self, request: &Request) -> Option<u32> {
        // Every model that reasons can write this much. A cap above it is not raised, since it may
        // be the model's maximum already.
        const SURELY_ALLOWED: u32 = 16_384;

        let cap = request.max_tokens?;
        if request.reasoning.is_some() || !self.reasons_by_default {
            return Some(cap);
        }

        let with_reasoning = cap.saturating_add(Effort::Medium.tokens());
        Some(with_reasoning.min(SURELY_ALLOWED).max(cap))
    }

    /// Returns true if a request that sets no effort has to be treated as one with reasoning,
    /// because the model reasons by default, or it cannot be told to stop.
    #[doc(hidden)]
    pub fn may_reason_unasked(&self) -> bool {
        let always_reasons = !self.efforts.is_empty() && !self.efforts.contains(&Effort::Off);
        self.reasons_by_default || always_reasons
    }

    /// Returns true if the model's earlier reasoning is valid only with the instructions and tools
    /// that it was made with. The provider rejects a request that sends it back after those have
    /// changed.
    #[doc(hidden)]
    pub fn binds_reasoning(&self) -> bool {
        self.dialect == Dialect::Anthropic && self.may_reason_unasked()
    }
}
