//! What a child run's machine takes from its parent's, and what the parent takes back.

use super::{FallbackChain, Machine, Phase, Progress};
use crate::run::{Checkpoint, Report, Task};

/// The temperature of samples, unless the call has one that is above zero.
const SAMPLING_TEMPERATURE: f64 = 0.8;

impl Machine {
    /// Returns the task for a child, which leaves the thresholds and the tools to its parent.
    pub(crate) fn child_task(&self) -> Task {
        let mut task = self.task.clone();
        task.may_be_split = false;
        task.settings.thresholds.clear();
        task.unread.clear();
        task.tools.clear();
        task.settings.required_tools.clear();

        // The headers and the extra body come from the request, where they have been cleared if a
        // fallback on another provider has taken over.
        task.headers.clone_from(&self.request.headers);
        task.settings
            .extra_body
            .clone_from(&self.request.extra_body);
        task
    }

    /// Returns how many turns of tool calls the conversation has had.
    pub(in crate::run) fn tool_turns(&self) -> u32 {
        self.progress.tool_turns
    }

    /// Returns the model in use, followed by those that may take over from it.
    pub(in crate::run) fn remaining_chain(&self) -> FallbackChain {
        FallbackChain {
            profiles: self.chain.profiles[self.model_index..].to_vec(),
            streamed: false,
            ..self.chain.clone()
        }
    }

    /// Returns a machine that asks the same model for the valid answer anew, or goes on doing so
    /// from its `checkpoint`.
    pub(in crate::run) fn sample(&self, checkpoint: Option<Checkpoint>) -> Self {
        let mut task = self.task.clone();
        task.is_sample = true;
        task.unread.clear();
        task.may_be_split = false;
        task.settings.confidence = false;
        task.settings.required_tools.clear();
        let chain = FallbackChain {
            falls_back_on: Vec::new(),
            streamed: false,
            ..self.chain.clone()
        };

        let mut sample = Self::blank(task, chain);
        sample.contract = self.contract.clone();
        sample.model_index = self.model_index;
        sample.request = self.request.clone();

        sample.plans = self.plans.clone();
        let plan = &mut sample.plans[self.model_index];
        plan.probabilities = false;
        // Samples that could not differ would make any answer look sure.
        plan.top_p = None;
        plan.seed = None;
        if plan.takes_temperature {
            plan.temperature = plan
                .temperature
                .filter(|own| *own > 0.0)
                .or(Some(SAMPLING_TEMPERATURE));
        }

        sample.phase = match checkpoint {
            Some(checkpoint) => sample.resume(checkpoint).unwrap_or_else(Phase::Failed),
            None => sample.begin_sample(&self.progress),
        };
        sample
    }

    /// Takes the parent's answers out of the conversation, and withdraws the tools.
    fn begin_sample(&mut self, parent: &Progress) -> Phase {
        self.progress = Progress {
            tools_withdrawn: true,
            reasks: 0,
            asked_for_brevity: false,
            ..parent.clone()
        };
        self.request.messages.pop();
        if !self.progress.rejected.is_empty() {
            self.drop_rejected();
        }

        self.prepare_for_model();
        self.next_request()
    }

    /// Adds a sample's attempts and usage to the report.
    pub(in crate::run) fn absorb_sample(&mut self, sample: Report) {
        self.keep_valid_answer();
        self.report.usage += sample.usage;
        for mut attempt in sample.attempts {
            attempt.is_sample = true;
            self.report.attempts.push(attempt);
        }
    }

    /// Adds a child's attempts, usage, examples and notes to the report.
    pub(in crate::run) fn absorb_child(&mut self, child: Report) {
        self.keep_valid_answer();

        // The examples that were picked for the whole input are reported only if that was sent.
        if self.report.attempts.is_empty() {
            self.report.examples.clear();
        }
        for id in child.examples {
            if !self.report.examples.contains(&id) {
                self.report.examples.push(id);
            }
        }

        if !child.attempts.is_empty() {
            self.report.model = child.model;
            self.report.mode = child.mode;
        }
        let first = self.report.attempts.len();
        self.child_attempts
            .extend(first..first + child.attempts.len());
        self.report.attempts.extend(child.attempts);
        self.report.usage += child.usage;

        for note in &child.notes {
            self.note(note);
        }
    }

    /// Keeps the run's valid answer as the override, if it has one. A child's attempts are about to
    /// be added, after which the last attempt no longer has it.
    fn keep_valid_answer(&mut self) {
        if matches!(self.phase, Phase::Accept) && self.answer_override.is_none() {
            self.answer_override = Some((self.answer().to_owned(), Vec::new()));
        }
    }

    /// Sets whether a truncated reply ends the run, so that a strategy can split its input.
    pub(in crate::run) fn allow_split(&mut self, is_allowed: bool) {
        self.task.may_be_split = is_allowed;
    }
}
