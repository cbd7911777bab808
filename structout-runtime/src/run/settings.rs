//! A call's settings and limits, with their defaults.
//!
//! Checkpoints hold both structs as they serialize, and stored hashes are made from [`Settings`].
//! So no field's name may change, and a new field must not be serialized while it has its default.

use std::collections::BTreeMap;
use std::ops::{Not, RangeInclusive};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use structout_core::decode::MAX_REPLY_BYTES;

use super::PromptVersion;
use crate::backoff::backoff;
use crate::confidence::Threshold;
use crate::model::{Effort, Failure, Mode, PromptCache};
use crate::phrase::Phrases;

/// The delay between retries doubles at most this many times.
const MAX_DOUBLINGS: u32 = 4;
const DEFAULT_VOTES: u32 = 5;
/// The numbers of votes that a call may ask for.
pub(crate) const ALLOWED_VOTES: RangeInclusive<u32> = 2..=40;

/// Paths of fields, each with the strings that are allowed there.
pub(super) type Choices = Vec<(String, Vec<String>)>;

/// Descriptions of choices, by the field's path and then by the choice.
pub(super) type ChoiceDescriptions = BTreeMap<String, BTreeMap<String, String>>;

/// What shapes every request of a call. A resumed call cannot change it.
///
/// A field with no comment is documented at its setter, in `Extract` or `Defaults`.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Settings {
    pub(crate) instructions: String,
    pub(crate) prompt_version: Option<PromptVersion>,
    pub(crate) model: Option<String>,
    pub(crate) mode: Option<Mode>,
    /// Replies are not repaired, so anything that would need a repair is a violation.
    pub(crate) exact: bool,
    pub(crate) choices: Choices,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) descriptions: ChoiceDescriptions,
    pub(crate) temperature: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) top_p: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) seed: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) reasoning: Option<Effort>,
    pub(crate) max_tokens: Option<u32>,
    pub(crate) reask_max_tokens: Option<u32>,
    pub(crate) extra_body: Map<String, Value>,
    pub(crate) required_tools: Vec<String>,
    #[serde(default, skip_serializing_if = "Phrases::is_empty")]
    pub(crate) phrases: Phrases,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) locale: Option<String>,
    /// The fingerprint of the pool that examples are picked from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) pool: Option<String>,
    /// The answer's confidence is scored.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(crate) confidence: bool,
    /// The confidence comes from this many votes, even if the reply has logprobs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) votes: Option<u32>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) thresholds: Vec<Threshold>,
    #[serde(default, skip_serializing_if = "PromptCache::is_off")]
    pub(crate) prompt_cache: PromptCache,
    /// The model is told that the user's turns are requests, and not data.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub(crate) is_chat: bool,
    /// The fallback models that a bundle (a released prompt with its settings) names, which come
    /// before the client's own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) fallback_models: Vec<String>,
    /// The descriptions that a bundle pins, by the tool's name. Those of the output type are
    /// under the empty name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) pinned_descriptions: BTreeMap<String, structout_core::contract::Descriptions>,
}

impl Settings {
    /// Returns the number of samples in a vote, the first answer included.
    pub(crate) fn votes(&self) -> u32 {
        self.votes.unwrap_or(DEFAULT_VOTES)
    }
}

/// How much a run may try, take and spend. A resumed call may change it.
///
/// A field with no comment is documented at its setter in `Defaults`. Some setters add `max_` to
/// the name.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Limits {
    /// How often an invalid answer is asked for again.
    pub(crate) reasks: u32,
    /// How often a request that failed is sent again.
    pub(crate) retries: u32,
    pub(crate) tool_turns: u32,
    pub(crate) requests: u32,
    pub(crate) total_tokens: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) cost: Option<f64>,
    /// The delay before the first retry.
    pub(crate) backoff: Duration,
    pub(crate) deadline: Duration,
    pub(crate) request_timeout: Duration,
    /// The longest silence within a streamed reply.
    pub(crate) stall_timeout: Duration,
    pub(crate) input_bytes: usize,
    pub(crate) reply_bytes: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) approval_expiry: Option<Duration>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            reasks: 2,
            retries: 2,
            tool_turns: 8,
            requests: 50,
            total_tokens: None,
            cost: None,
            backoff: Duration::from_millis(500),
            deadline: Duration::from_secs(600),
            request_timeout: Duration::from_secs(300),
            stall_timeout: Duration::from_secs(120),
            input_bytes: 8 << 20,
            reply_bytes: MAX_REPLY_BYTES,
            approval_expiry: None,
        }
    }
}

impl Limits {
    /// Returns how long to wait before a request that has been retried `retries` times is sent
    /// again.
    pub(super) fn delay_after(&self, failure: &Failure, retries: u32) -> Duration {
        failure
            .retry_after
            .unwrap_or_else(|| backoff(self.backoff, retries.min(MAX_DOUBLINGS)))
    }
}
