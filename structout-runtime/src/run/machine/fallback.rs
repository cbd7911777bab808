//! The change to the next model of the fallback chain.

use super::{Machine, Phase};
use crate::model::{ErrorKind, Failure};

impl Machine {
    /// Switches to the next model if the chain falls back on this kind of failure, and otherwise
    /// ends the run.
    pub(super) fn fall_back_or_fail(&mut self, failure: Failure) -> Phase {
        if !self.has_fallback() || !self.chain.falls_back_on.contains(&failure.kind) {
            return Phase::Failed(failure);
        }

        let previous = self.profile().id();
        let mut thresholds = self.task.settings.thresholds.iter();
        // Only after an answer below its threshold may the next model answer without a threshold of
        // its own. After an outage, for example, its answer is held.
        self.progress.is_escalated = failure.kind == ErrorKind::NeedsReview
            && self.report.confidence.is_some()
            && thresholds.any(|threshold| threshold.applies_to(&previous));

        self.switch_model(self.model_index + 1);
        self.report.notes.push(format!(
            "{} took over from {previous} after {:?}",
            self.profile().id(),
            failure.kind
        ));

        // Tool calls and their results stay, so that the next model does not repeat them.
        self.pop_model_turn();
        self.drop_rejected();

        self.progress.reasks = 0;
        self.progress.retries = 0;
        self.progress.asked_for_brevity = false;
        self.progress.tools_withdrawn = false;
        self.progress.parts = None;
        self.progress.needs_whole = false;
        self.answer_override = None;
        self.report.confidence = None;

        self.prepare_for_model();
        self.next_request()
    }

    /// Makes another model the one in use. The call's own headers and body members were written for
    /// the first provider and may hold its key, so they do not go to another.
    pub(super) fn switch_model(&mut self, model_index: usize) {
        let old = &self.chain.profiles[self.model_index];
        let new = &self.chain.profiles[model_index];
        if old.provider != new.provider || old.server != new.server {
            self.request.headers.clear();
            self.request.extra_body.clear();
        }
        self.model_index = model_index;
    }

    pub(super) fn has_fallback(&self) -> bool {
        self.model_index + 1 < self.chain.profiles.len()
    }
}
