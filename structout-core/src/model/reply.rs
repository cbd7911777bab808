//! A model's reply to one request: its turn, stop reason, token counts and logprobs.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use super::{AssistantTurn, ToolCall};

/// A model's complete answer to one request.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reply {
    /// The text and the tool calls that the model wrote.
    pub turn: AssistantTurn,
    /// The reason why the model stopped.
    pub finish: Finish,
    /// The tokens that the request used.
    pub usage: Usage,
    /// The provider's id for the request.
    pub request_id: Option<String>,
    /// The provider's id for the reply.
    pub response_id: Option<String>,
    /// The model's name as the provider gives it, often with a version.
    pub model: Option<String>,
    /// The reply token by token, if the request asked for logprobs and got them. It is empty
    /// otherwise.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tokens: Vec<Token>,
}

/// One token of a reply, and how likely the model found it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[doc(alias = "logprobs")]
pub struct Token {
    /// The token's bytes, which may be only a part of a character.
    pub bytes: Vec<u8>,
    /// The token's probability, from 0 to 1.
    pub probability: f64,
    /// The likeliest alternatives to this token, each with its probability.
    #[doc(alias = "top_logprobs")]
    pub rivals: Vec<(Vec<u8>, f64)>,
}

impl Token {
    /// Returns a token with no known alternatives.
    pub fn new(bytes: impl Into<Vec<u8>>, probability: f64) -> Self {
        Self {
            bytes: bytes.into(),
            probability,
            rivals: Vec::new(),
        }
    }

    /// Adds an alternative to this token.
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
#[doc(alias = "finish_reason", alias = "stop_reason")]
pub enum Finish {
    /// The model finished its reply.
    #[default]
    Stop,
    /// The model hit the token cap or the end of its context.
    Length,
    /// The model tried to call a tool, and the provider could not read the call.
    MalformedCall,
    /// The model declined, or a filter stopped it, for the reason given.
    Refusal(String),
    /// The model stopped for this reason, which is not known to be a clean end. An answer is
    /// checked as usual, and no tool call runs.
    Unknown(String),
}

/// Token counts. A count that the provider does not report is zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Usage {
    /// The tokens that the model read, including cached ones.
    #[doc(alias = "prompt_tokens")]
    pub input_tokens: u64,
    /// The tokens that the model wrote, including its reasoning.
    #[doc(alias = "completion_tokens")]
    pub output_tokens: u64,
    /// The part of `input_tokens` that came from a cache.
    pub cached_tokens: u64,
    /// The part of `input_tokens` that was written to a cache.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub cache_write_tokens: u64,
    /// The part of `cache_write_tokens` that is kept for an hour, at a higher price.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub long_cache_write_tokens: u64,
    /// The part of `output_tokens` spent on reasoning.
    pub reasoning_tokens: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Reply {
    /// Returns a finished reply of plain text.
    pub fn text(text: impl Into<String>) -> Self {
        Self {
            turn: AssistantTurn {
                text: text.into(),
                ..AssistantTurn::default()
            },
            ..Self::default()
        }
    }

    /// Returns a finished reply that calls tools.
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
    /// Returns a usage with no cached or reasoning tokens.
    pub fn new(input_tokens: u64, output_tokens: u64) -> Self {
        Self {
            input_tokens,
            output_tokens,
            ..Self::default()
        }
    }

    /// Returns the sum of the input and output tokens.
    pub fn total(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        let add = |total: &mut u64, more: u64| *total = total.saturating_add(more);
        add(&mut self.input_tokens, other.input_tokens);
        add(&mut self.output_tokens, other.output_tokens);
        add(&mut self.cached_tokens, other.cached_tokens);
        add(&mut self.cache_write_tokens, other.cache_write_tokens);
        add(
            &mut self.long_cache_write_tokens,
            other.long_cache_write_tokens,
        );
        add(&mut self.reasoning_tokens, other.reasoning_tokens);
    }
}
