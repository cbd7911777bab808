//! The parts of a checkpoint whose stored form differs from that in the run's state machine.
//!
//! Users have these on disk, so no serialized name may change, and a new field needs a default.

use serde::{Deserialize, Serialize};

use crate::tool::{ToolRecord, turn};

/// A tool call with side effects that the run has made, and must not make again.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Write {
    /// The arguments as a text that is the same for all equal values, by which a repeat of the call
    /// is recognized.
    canonical: String,
    record: ToolRecord,
}

impl From<turn::LedgerEntry> for Write {
    fn from(turn::LedgerEntry { canonical, record }: turn::LedgerEntry) -> Self {
        Self { canonical, record }
    }
}

impl From<Write> for turn::LedgerEntry {
    fn from(Write { canonical, record }: Write) -> Self {
        Self { canonical, record }
    }
}

/// How far the run has come. Each field is documented at `machine::Progress`.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Progress {
    pub(super) examples: usize,
    #[serde(default, skip_serializing_if = "crate::format::is_zero")]
    pub(super) picked: usize,
    pub(super) rejected: Vec<usize>,
    pub(super) reasks: u32,
    pub(super) retries: u32,
    pub(super) tool_turns: u32,
    pub(super) asked_for_brevity: bool,
    #[serde(rename = "closing")]
    pub(super) tools_withdrawn: bool,
    #[serde(rename = "has_media")]
    pub(super) has_media_without_text: bool,
    /// An answer, and the paths of the parts of it that a partial re-ask has asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) parts: Option<(String, Vec<String>)>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) needs_whole: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_escalated: bool,
    #[serde(rename = "ledger")]
    pub(super) completed_writes: Vec<Write>,
    pub(super) input_digest: String,
}

/// What a stored run does next.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Phase {
    /// Send a request.
    Ask,
    /// Validate the last answer.
    #[serde(rename = "judge")]
    Validate {
        #[serde(rename = "botched_call")]
        has_malformed_call: bool,
    },
    /// Run the last turn's tool calls.
    #[default]
    Tools,
}

impl Phase {
    pub(super) fn is_tools(&self) -> bool {
        *self == Self::Tools
    }
}

/// A person's decision on a pending call. A rejection has its reason.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Decision {
    Approved,
    Rejected(String),
}

impl From<turn::Permission> for Decision {
    fn from(live: turn::Permission) -> Self {
        match live {
            turn::Permission::Approved => Self::Approved,
            turn::Permission::Rejected(reason) => Self::Rejected(reason),
        }
    }
}

impl From<Decision> for turn::Permission {
    fn from(stored: Decision) -> Self {
        match stored {
            Decision::Approved => Self::Approved,
            Decision::Rejected(reason) => Self::Rejected(reason),
        }
    }
}
