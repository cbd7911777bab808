//! The stored state of a paused run. `machine/checkpoint.rs` makes it and resumes from it.

use std::collections::{BTreeMap, HashSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use super::policy_counts::PolicyCounts;
use super::{Input, Limits, Report, Settings, Task, stored};
use crate::format::Version;
use crate::model::{Failure, Message};
use crate::tool::{Caller, ToolRecord, ToolStatus};

/// A run that waits for a person. Store it, record the decision in it, and pass it to
/// [`Client::resume`](crate::Client::resume) in any process.
///
/// It holds the conversation, the caller and the decisions, so keep it where only the application
/// can write.
// The fields' serialized names are the stored format, as is the serde form of their types.
#[derive(Clone, Serialize, Deserialize)]
pub struct Checkpoint {
    pub(super) version: Version<1>,
    /// The structural fingerprint of the answer's type.
    pub(super) structure: String,
    /// A hash of the instructions, tools and examples. If it has changed on resuming, the provider
    /// would reject the reasoning blocks, so they are dropped.
    #[serde(rename = "preamble")]
    pub(super) prefix_fingerprint: String,
    pub(super) settings: Settings,
    pub(super) limits: Limits,
    pub(super) caller: Caller,
    pub(super) tags: BTreeMap<String, String>,
    pub(super) messages: Vec<Message>,
    pub(super) progress: stored::Progress,
    pub(super) report: Report,
    /// How many of the report's calls came before the paused turn.
    pub(super) settled_calls: usize,
    /// The decisions that a person has made so far, by call id.
    pub(super) decisions: BTreeMap<String, stored::Decision>,
    /// What the run does next. A pause for approval is always at `Tools`.
    #[serde(default, skip_serializing_if = "stored::Phase::is_tools")]
    pub(super) phase: stored::Phase,
    /// Until when the pending calls can be approved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) expires_unix_ms: Option<u64>,
    /// How many checks and tool policies the run had, which a resumed call must have too.
    #[serde(
        rename = "guards",
        default,
        skip_serializing_if = "PolicyCounts::is_empty"
    )]
    pub(super) policies: PolicyCounts,
    /// Tells apart models with one id at several addresses: it counts those that come before the
    /// run's own in the fallback chain.
    #[serde(default, skip_serializing_if = "crate::format::is_zero")]
    pub(super) model_occurrence: usize,
}

impl Checkpoint {
    /// Returns true if the run has paused for a person, and false if it waits for a batch's reply.
    pub(crate) fn is_paused(&self) -> bool {
        self.phase.is_tools()
    }

    /// Returns the calls that need a decision. A run that is resumed without all of them pauses
    /// again.
    pub fn pending(&self) -> Vec<&ToolRecord> {
        self.report
            .tool_calls
            .iter()
            .filter(|call| call.status == ToolStatus::Pending)
            .collect()
    }

    /// Returns the caller that the run acts for.
    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    /// Returns the report of the run so far. Its `prompt_version` is the one that the run resumes
    /// with.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// Gives a task the run's id, limits, caller and tags. The resumed call may then change all but
    /// the id.
    pub(crate) fn restore_defaults(&self, task: &mut Task) {
        let defaults = std::mem::replace(&mut task.limits, self.limits);
        // The client's caps apply where the checkpoint has none.
        task.limits.cost = task.limits.cost.or(defaults.cost);
        task.limits.total_tokens = task.limits.total_tokens.or(defaults.total_tokens);

        task.run_id = self.run_id();
        task.caller = self.caller.clone();
        task.tags = self.tags.clone();
    }

    /// Fails if a paused run would accept an answer that the resumed call's thresholds or choices
    /// forbid. Those settings cannot change, and must not be ignored.
    pub(crate) fn check_is_as_strict_as(&self, asked: &Settings) -> Result<(), Failure> {
        let own = &self.settings;
        let has_thresholds = asked
            .thresholds
            .iter()
            .all(|asked| own.thresholds.iter().any(|own| own.is_as_strict_as(asked)));
        let has_choices = asked.choices.iter().all(|(path, allowed)| {
            let allowed: HashSet<_> = allowed.iter().collect();
            own.choices.iter().any(|(own_path, options)| {
                own_path == path && options.iter().all(|option| allowed.contains(option))
            })
        });

        if self.is_paused() && !(has_thresholds && has_choices) {
            return Err(Failure::config(
                "the resumed call has a stricter `review_below` or `choices` than the paused run, \
                 which cannot change them; leave them out, or use a `check`",
            ));
        }
        Ok(())
    }

    /// Gives a task the run's settings, which a resumed call cannot change. The report gets a note
    /// for each setting or input of that call which is ignored.
    pub(crate) fn restore_settings(&mut self, task: &mut Task, input: &Input) {
        task.is_at_paused_turn = self.phase.is_tools();
        let asked = std::mem::replace(&mut task.settings, self.settings.clone());

        let mut ignored = conflicting_settings(&asked, &self.settings);
        let inputs = [
            ("context", !input.documents.is_empty()),
            ("attach", !input.media.is_empty()),
            ("example", !input.examples.is_empty()),
            ("examples_from", input.picker.is_some()),
            ("history", !input.history.messages().is_empty()),
            ("window", input.window.is_some()),
        ];
        for (name, is_set) in inputs {
            if is_set {
                ignored.push(name.to_owned());
            }
        }

        for name in ignored {
            let note =
                format!("the resumed call's `{name}` was ignored, since the checkpoint's holds");
            if !self.report.notes.contains(&note) {
                self.report.notes.push(note);
            }
        }
    }
}

/// Returns the names of the settings that `asked` has set, and to another value than `stored`.
fn conflicting_settings(asked: &Settings, stored: &Settings) -> Vec<String> {
    // A client's default instructions are only the start of a call's.
    let has_instructions = stored.instructions.starts_with(&asked.instructions);

    let to_json = |settings: &Settings| serde_json::to_value(settings).unwrap_or_default();
    let defaults = to_json(&Settings::default());
    let stored = to_json(stored);
    let asked = to_json(asked);

    let mut names = Vec::new();
    for (name, value) in asked.as_object().into_iter().flatten() {
        let is_covered = name == "instructions" && has_instructions;
        if *value != defaults[name] && *value != stored[name] && !is_covered {
            names.push(name.clone());
        }
    }
    names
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
