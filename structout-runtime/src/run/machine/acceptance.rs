//! What follows a valid answer: the confidence thresholds, and answers that come from the cache or
//! from a strategy, such as the merging of chunks or a vote.

use structout_core::violation::list_violations;

use super::{Machine, Phase};
use crate::model::{AssistantTurn, ErrorKind, Failure, Message};
use crate::run::history::drop_reasoning;
use crate::{Confidence, Violation, ViolationKind};

/// What a call takes over from the earlier run whose answer it has found in the cache.
pub(crate) struct CachedRun {
    /// The model that gave the answer, as `provider:model`.
    pub(crate) model: String,
    pub(crate) answer: String,
    /// The turns that the run added to the history.
    pub(crate) turns: Vec<Message>,
    pub(crate) notes: Vec<String>,
}

/// Returns the failure of a run whose answer is held for these reasons.
pub(crate) fn needs_review(violations: &[Violation]) -> Failure {
    let reasons = list_violations(violations, "; ");
    let message = format!("the answer needs a person's review: {reasons}");
    Failure::new(ErrorKind::NeedsReview, message)
}

impl Machine {
    /// Puts a strategy's answer in the history, in place of any answer that the run had.
    pub(super) fn on_combined(&mut self, answer: String) -> Phase {
        // The ranker has answered alone, so no model has read any examples or excerpt.
        if matches!(self.phase, Phase::Ask) && self.report.attempts.is_empty() {
            self.report.examples.clear();
            self.report.left_out.clear();
        }

        self.pop_model_turn();
        let turn = AssistantTurn::new(&answer, Vec::new());
        self.request.messages.push(Message::Assistant(turn));

        self.answer_override = Some((answer, Vec::new()));
        Phase::Accept
    }

    /// Ends the run if the answer reaches the thresholds, and is from all of the input. Otherwise it needs review, or the
    /// next model takes over.
    pub(super) fn on_scored(&mut self, confidence: Option<Confidence>) -> Phase {
        self.report.confidence = confidence;
        let mut violations = self.threshold_violations();
        violations.extend(self.task.unread.iter().map(|cause| {
            let reason = format!("a part of the input was not read: {cause}");
            Violation::of(ViolationKind::Doubt, "", reason).needs_review()
        }));
        if violations.is_empty() {
            return Phase::Done;
        }

        let failure = needs_review(&violations);
        self.answer_override = Some((self.answer().to_owned(), violations));
        // No other model could read more of the input.
        if self.task.unread.is_empty() {
            self.fall_back_or_fail(failure)
        } else {
            Phase::Failed(failure)
        }
    }

    /// Checks the answer's confidence against the thresholds of the model in use. If only other
    /// models have one, the answer needs review, unless this model took over from an answer that
    /// was below its model's threshold.
    fn threshold_violations(&mut self) -> Vec<Violation> {
        let thresholds = &self.task.settings.thresholds;
        if thresholds.is_empty() {
            return Vec::new();
        }

        let model = self.profile().id();
        let own: Vec<_> = thresholds
            .iter()
            .filter(|threshold| threshold.applies_to(&model))
            .collect();
        if !own.is_empty() {
            let confidence = self.report.confidence.as_ref();
            return own
                .iter()
                .flat_map(|threshold| threshold.violations(confidence))
                .collect();
        }

        // The caller has chosen this model as the one that doubtful answers go to. An answer with
        // no confidence is not all this model's, since a further fallback has read some of the
        // chunks.
        if self.progress.is_escalated && self.report.confidence.is_some() {
            self.note(&format!(
                "{model} has no threshold, so no guarantee covers its answer"
            ));
            return Vec::new();
        }
        let reason = format!("it is from {model}, which has no threshold");
        vec![Violation::of(ViolationKind::Doubt, "", reason).needs_review()]
    }

    /// Ends the run as the cached one ended.
    pub(super) fn on_cache_hit(&mut self, run: CachedRun, confidence: Option<Confidence>) -> Phase {
        if let Some(index) = self
            .chain
            .profiles
            .iter()
            .position(|profile| profile.id() == run.model)
        {
            self.switch_model(index);
            self.prepare_for_model();
        }

        self.report.confidence = confidence;
        self.report.is_cached = true;
        for note in &run.notes {
            self.note(note);
        }

        self.request.messages.extend(run.turns);
        self.answer_override = Some((run.answer, Vec::new()));
        Phase::Done
    }

    /// Returns the turns that follow the input, for the cache to store. Rejected answers and the
    /// feedback on them are left out.
    pub(crate) fn added_turns(&self) -> Vec<Message> {
        let messages = &self.request.messages;
        let first = messages
            .iter()
            .rposition(Message::starts_turn)
            .map_or(0, |input| input + 1);

        let rejected = &self.progress.rejected;
        let kept = (first..messages.len()).filter(|index| !rejected.contains(index));
        let mut turns: Vec<_> = kept.map(|index| messages[index].clone()).collect();
        if !rejected.is_empty() {
            drop_reasoning(&mut turns);
        }
        turns
    }
}
