//! What follows a valid answer whose confidence is wanted: more samples of it, and the verdict of a threshold.

use structout_core::check::list;

use super::{Lineup, Machine, Phase, Progress};
use crate::confidence::Confidence;
use crate::model::{ErrorKind, Failure, Token};
use crate::run::Report;
use crate::{Violation, ViolationKind};

/// For samples, unless the call has a temperature that is above zero.
const SAMPLING_TEMPERATURE: f64 = 0.8;

impl Machine {
    pub(in crate::run) fn tokens(&self) -> &[Token] {
        &self.tokens
    }

    /// Whether a confidence is wanted that the reply to the next request will not give.
    pub(in crate::run) fn needs_votes(&self) -> bool {
        self.task.settings.confidence && !self.request.probabilities
    }

    /// A run that asks for the answer anew. It has the results of the tools, and cannot call any.
    pub(in crate::run) fn sample(&self) -> Self {
        let mut task = self.task.clone();
        task.settings.confidence = false;
        task.settings.required_tools.clear();
        task.may_be_split = false;
        let mut plans = self.plans.clone();
        let plan = &mut plans[self.model_index];
        plan.probabilities = false;
        if plan.takes_temperature {
            plan.temperature = plan
                .temperature
                .filter(|own| *own > 0.0)
                .or(Some(SAMPLING_TEMPERATURE));
        }
        let mut sample = Self {
            task,
            contract: self.contract.clone(),
            lineup: Lineup {
                falls_back_on: Vec::new(),
                streamed: false,
                ..self.lineup.clone()
            },
            plans,
            model_index: self.model_index,
            phase: Phase::Ask,
            request: self.request.clone(),
            progress: Progress {
                closing: true,
                reasks: 0,
                asked_for_brevity: false,
                ..self.progress.clone()
            },
            decisions: Default::default(),
            paused: Vec::new(),
            report: Report {
                model: self.report.model.clone(),
                mode: self.report.mode,
                ..Report::default()
            },
            tokens: Vec::new(),
            merged: None,
            absorbed: 0,
            audited: (0, 0),
            stopped_turn: None,
            expires_unix_ms: None,
        };
        sample.request.messages.pop();
        if !sample.progress.rejected.is_empty() {
            sample.drop_rejected();
        }
        sample.phase = sample.send();
        sample
    }

    pub(in crate::run) fn absorb_sample(&mut self, sample: Report) {
        // The answer is no longer the last attempt's.
        if self.merged.is_none() {
            self.merged = Some((self.answer().to_owned(), Vec::new()));
        }
        self.report.usage += sample.usage;
        for mut attempt in sample.attempts {
            attempt.is_sample = true;
            self.report.attempts.push(attempt);
        }
    }

    pub(super) fn on_weighed(&mut self, confidence: Option<Confidence>) -> Phase {
        self.report.confidence = confidence;
        let doubts = self.doubts();
        if doubts.is_empty() {
            return Phase::Done;
        }
        let message = format!(
            "the answer needs a person's review: {}",
            list(&doubts, "; ")
        );
        self.merged = Some((self.answer().to_owned(), doubts));
        self.give_up(Failure::new(ErrorKind::NeedsReview, message))
    }

    fn doubts(&mut self) -> Vec<Violation> {
        let thresholds = &self.task.settings.thresholds;
        let model = self.profile().id();
        let mut own = thresholds
            .iter()
            .filter(|threshold| threshold.is_for(&model))
            .peekable();
        if thresholds.is_empty() || own.peek().is_some() {
            return own
                .flat_map(|threshold| threshold.doubts(self.report.confidence.as_ref()))
                .collect();
        }
        if self.lineup.falls_back_on.contains(&ErrorKind::NeedsReview) {
            self.note(&format!(
                "{model} has no threshold, so no guarantee covers its answer"
            ));
            return Vec::new();
        }
        let why = format!("it is from {model}, which has no threshold");
        vec![Violation::of(ViolationKind::Doubt, "", why).needs_review()]
    }
}
