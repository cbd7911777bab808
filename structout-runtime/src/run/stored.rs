//! The run's private data as checkpoints and journals hold it.
//!
//! Users have these on disk, so no name here may change. A new field needs a default, and is left out while it has
//! that value: a journal knows a call by a hash of its `Settings`.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{PromptVersion, task};
use crate::confidence::Threshold;
use crate::model::{Effort, Mode, PromptCache};
use crate::phrase::Phrases;
use crate::tool::{ToolRecord, turn};

/// Declares a stored struct, and converts it to and from the live one of the same fields. A field that is added to or
/// renamed in the live struct then fails to compile here, instead of changing the format.
macro_rules! twin {
    ($(#[$meta:meta])* struct $name:ident of $live:path { $($(#[$option:meta])* $field:ident: $type:ty,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Serialize, Deserialize)]
        pub(crate) struct $name {
            $($(#[$option])* $field: $type,)*
        }

        impl From<$live> for $name {
            fn from(live: $live) -> Self {
                Self { $($field: live.$field,)* }
            }
        }

        impl From<$name> for $live {
            fn from(stored: $name) -> Self {
                Self { $($field: stored.$field,)* }
            }
        }
    };
}

twin! {
    struct Settings of task::Settings {
        instructions: String,
        prompt_version: Option<PromptVersion>,
        model: Option<String>,
        mode: Option<Mode>,
        exact: bool,
        choices: Vec<(String, Vec<String>)>,
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        descriptions: BTreeMap<String, BTreeMap<String, String>>,
        temperature: Option<f64>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        reasoning: Option<Effort>,
        max_tokens: Option<u32>,
        reask_max_tokens: Option<u32>,
        extra_body: Map<String, Value>,
        required_tools: Vec<String>,
        #[serde(default, skip_serializing_if = "Phrases::is_empty")]
        phrases: Phrases,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        locale: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pool: Option<String>,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        confidence: bool,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        votes: Option<u32>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        thresholds: Vec<Threshold>,
        #[serde(default, skip_serializing_if = "PromptCache::is_off")]
        prompt_cache: PromptCache,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_chat: bool,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        fallback_models: Vec<String>,
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        pinned_descriptions: BTreeMap<String, BTreeMap<String, String>>,
    }
}

twin! {
    #[derive(Copy)]
    struct Limits of task::Limits {
        reasks: u32,
        retries: u32,
        tool_turns: u32,
        requests: u32,
        total_tokens: Option<u64>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        cost: Option<f64>,
        backoff: Duration,
        deadline: Duration,
        request_timeout: Duration,
        stall_timeout: Duration,
        input_bytes: usize,
        reply_bytes: usize,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        approval_expiry: Option<Duration>,
    }
}

twin! {
    struct Write of turn::Write {
        canonical: String,
        record: ToolRecord,
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Progress {
    pub(super) examples: usize,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub(super) picked: usize,
    pub(super) rejected: Vec<usize>,
    pub(super) reasks: u32,
    pub(super) retries: u32,
    pub(super) tool_turns: u32,
    pub(super) asked_for_brevity: bool,
    pub(super) closing: bool,
    pub(super) has_media: bool,
    /// An answer, and the paths of the parts of it that have been asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) parts: Option<(String, Vec<String>)>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) needs_whole: bool,
    pub(super) ledger: Vec<Write>,
    pub(super) input_digest: String,
}

pub(super) fn is_zero(count: &usize) -> bool {
    *count == 0
}

/// What a stored run does next.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Phase {
    Ask,
    Judge {
        botched_call: bool,
    },
    #[default]
    Tools,
}

impl Phase {
    pub(super) fn is_tools(&self) -> bool {
        *self == Self::Tools
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Decision {
    Approved,
    Rejected(String),
}

impl From<turn::Word> for Decision {
    fn from(live: turn::Word) -> Self {
        match live {
            turn::Word::Approved => Self::Approved,
            turn::Word::Rejected(reason) => Self::Rejected(reason),
        }
    }
}

impl From<Decision> for turn::Word {
    fn from(stored: Decision) -> Self {
        match stored {
            Decision::Approved => Self::Approved,
            Decision::Rejected(reason) => Self::Rejected(reason),
        }
    }
}
