use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::guards::Guards;
use super::{Input, Limits, Report, Settings, Task, stored};
use crate::format::Version;
use crate::model::Message;
use crate::tool::{Caller, ToolRecord, ToolStatus};

/// A run that waits for a person. Store it, record the decision in it, and pass it to
/// [`Client::resume`](crate::Client::resume) in any process.
///
/// It holds the conversation, the caller and the decisions, so keep it where only the application can write.
// The fields' names are the stored format. So is the serde form of their types.
#[derive(Clone, Serialize, Deserialize)]
pub struct Checkpoint {
    pub(super) version: Version<1>,
    /// The structural fingerprint of the answer's type.
    pub(super) structure: String,
    pub(super) preamble: String,
    pub(super) settings: Settings,
    pub(super) limits: Limits,
    pub(super) caller: Caller,
    pub(super) tags: BTreeMap<String, String>,
    pub(super) messages: Vec<Message>,
    pub(super) progress: stored::Progress,
    pub(super) report: Report,
    /// How many of the report's calls came before the paused turn.
    pub(super) settled_calls: usize,
    pub(super) decisions: BTreeMap<String, stored::Decision>,
    #[serde(default, skip_serializing_if = "stored::Phase::is_tools")]
    pub(super) phase: stored::Phase,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) expires_unix_ms: Option<u64>,
    #[serde(default, skip_serializing_if = "Guards::is_empty")]
    pub(super) guards: Guards,
    /// How many models of the same id, at other addresses, come before the run's own.
    #[serde(default, skip_serializing_if = "stored::is_zero")]
    pub(super) model_occurrence: usize,
}

impl Checkpoint {
    /// The calls that need a decision. A run that is resumed without all of them pauses again.
    pub fn pending(&self) -> Vec<&ToolRecord> {
        self.report
            .tool_calls
            .iter()
            .filter(|call| call.status == ToolStatus::Pending)
            .collect()
    }

    /// Who the run acts for.
    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    /// The run so far. Its `prompt_version` is the one that the run goes on with.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// Gives a task what the resumed call starts with, and may change.
    pub(crate) fn suggest_to(&self, task: &mut Task) {
        let defaults = std::mem::replace(&mut task.limits, self.limits);
        task.limits.cost = task.limits.cost.or(defaults.cost);
        task.limits.total_tokens = task.limits.total_tokens.or(defaults.total_tokens);
        task.run_id = self.run_id();
        task.caller = self.caller.clone();
        task.tags = self.tags.clone();
    }

    /// Gives a task what the resumed call cannot change, and notes what of the call that sets aside.
    pub(crate) fn impose_on(&mut self, task: &mut Task, input: &Input) {
        task.is_at_paused_turn = self.phase.is_tools();
        let members = |settings: &Settings| serde_json::to_value(settings).unwrap_or_default();
        let (unset, pinned) = (members(&Settings::default()), members(&self.settings));
        let asked = std::mem::replace(&mut task.settings, self.settings.clone());
        // A client's default instructions are only the start of a call's.
        let has_instructions = task.settings.instructions.starts_with(&asked.instructions);
        let asked = members(&asked);
        let differs = |(name, value): &(&String, &serde_json::Value)| {
            **value != unset[name]
                && **value != pinned[name]
                && !(*name == "instructions" && has_instructions)
        };
        let settings = asked
            .as_object()
            .into_iter()
            .flatten()
            .filter(differs)
            .map(|(name, _)| name.as_str());
        let inputs = [
            ("context", !input.documents.is_empty()),
            ("attach", !input.media.is_empty()),
            ("example", !input.examples.is_empty()),
            ("examples_from", input.picker.is_some()),
            ("history", !input.history.messages().is_empty()),
            ("window", input.window.is_some()),
        ];
        for name in settings.chain(
            inputs
                .into_iter()
                .filter_map(|(name, is_set)| is_set.then_some(name)),
        ) {
            let note =
                format!("the resumed call's `{name}` was ignored, since the checkpoint's holds");
            if !self.report.notes.contains(&note) {
                self.report.notes.push(note);
            }
        }
    }
}

impl fmt::Debug for Checkpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pending: Vec<_> = self
            .pending()
            .iter()
            .map(|call| (&call.id, &call.name))
            .collect();
        f.debug_struct("Checkpoint")
            .field("pending", &pending)
            .finish_non_exhaustive()
    }
}
