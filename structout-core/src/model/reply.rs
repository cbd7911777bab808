use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use super::{AssistantTurn, ToolCall};

/// A model's whole answer to one request.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reply {
    /// What the model said.
    pub turn: AssistantTurn,
    /// Why it stopped.
    pub finish: Finish,
    /// The tokens that it used.
    pub usage: Usage,
    /// The provider's id for the request.
    pub request_id: Option<String>,
    /// The provider's id for the reply.
    pub response_id: Option<String>,
    /// The model's name as the provider gives it, often with a version.
    pub model: Option<String>,
    /// What it wrote, token by token, if the request asked for probabilities and got them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tokens: Vec<Token>,
}

/// One token of a reply, and how likely the model found it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Token {
    /// They may be a part of a character.
    pub bytes: Vec<u8>,
    /// From 0 to 1.
    pub probability: f64,
    /// The likeliest other tokens for its place, each with its probability.
    pub rivals: Vec<(Vec<u8>, f64)>,
}

impl Token {
    /// A token with no known rivals.
    pub fn new(bytes: impl Into<Vec<u8>>, probability: f64) -> Self {
        Self {
            bytes: bytes.into(),
            probability,
            rivals: Vec::new(),
        }
    }

    /// Adds a rival.
    #[must_use]
    pub fn rival(mut self, bytes: impl Into<Vec<u8>>, probability: f64) -> Self {
        self.rivals.push((bytes.into(), probability));
        self
    }
}

/// Why a model stopped.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Finish {
    /// It was done.
    #[default]
    Stop,
    /// It hit the token cap or the end of its context.
    Length,
    /// It tried to call a tool, and the provider could not read the call.
    MalformedCall,
    /// It declined, or a filter stopped it, for the reason given.
    Refusal(String),
    /// It stopped for this reason, which is not known to be a clean end. An answer is checked as usual, and no
    /// tool call runs.
    Unknown(String),
}

/// Token counts. A count that the provider does not report is zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Usage {
    /// Tokens read, cached ones included.
    pub input_tokens: u64,
    /// Tokens written, reasoning included.
    pub output_tokens: u64,
    /// The part of `input_tokens` that came from a cache.
    pub cached_tokens: u64,
    /// The part of `input_tokens` that was written to a cache.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub cache_write_tokens: u64,
    /// The part of those that is kept for an hour, at a higher price.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub long_cache_write_tokens: u64,
    /// The part of `output_tokens` spent on reasoning.
    pub reasoning_tokens: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Reply {
    /// A finished reply of plain text.
    pub fn text(text: impl Into<String>) -> Self {
        Self {
            turn: AssistantTurn {
                text: text.into(),
                ..AssistantTurn::default()
            },
            ..Self::default()
        }
    }

    /// A finished reply that calls tools.
    pub fn calls(calls: impl IntoIterator<Item = ToolCall>) -> Self {
        Self {
            turn: AssistantTurn {
                calls: calls.into_iter().collect(),
                ..AssistantTurn::default()
            },
            ..Self::default()
        }
    }
}

impl Usage {
    /// Usage with no cached or reasoning tokens.
    pub fn new(input_tokens: u64, output_tokens: u64) -> Self {
        Self {
            input_tokens,
            output_tokens,
            ..Self::default()
        }
    }

    /// Input and output together.
    pub fn total(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        self.cached_tokens = self.cached_tokens.saturating_add(other.cached_tokens);
        self.cache_write_tokens = self
            .cache_write_tokens
            .saturating_add(other.cache_write_tokens);
        self.long_cache_write_tokens = self
            .long_cache_write_tokens
            .saturating_add(other.long_cache_write_tokens);
        self.reasoning_tokens = self.reasoning_tokens.saturating_add(other.reasoning_tokens);
    }
}
