//! Converts a run's state machine to a [`Checkpoint`], and restores one from it.

use structout_core::contract::Contract;

use super::{Audited, Machine, Phase, Progress};
use crate::format::Version;
use crate::model::{ErrorKind, Failure, Message};
use crate::run::history::drop_reasoning;
use crate::run::partial_reask::PartialReask;
use crate::run::policy_counts::PolicyCounts;
use crate::run::{Attempt, AttemptOutcome, Checkpoint, Report, stored};
use crate::schema::Dialect;

impl Progress {
    fn into_stored(self) -> stored::Progress {
        stored::Progress {
            examples: self.examples,
            picked: self.picked,
            rejected: self.rejected,
            reasks: self.reasks,
            retries: self.retries,
            tool_turns: self.tool_turns,
            asked_for_brevity: self.asked_for_brevity,
            tools_withdrawn: self.tools_withdrawn,
            has_media_without_text: self.has_media_without_text,
            parts: self.parts.map(|parts| (parts.answer, parts.paths)),
            needs_whole: self.needs_whole,
            is_escalated: self.is_escalated,
            completed_writes: self.completed_writes.into_iter().map(Into::into).collect(),
            input_digest: self.input_digest,
        }
    }

    fn from_stored(stored: stored::Progress, phase: stored::Phase, contract: &Contract) -> Self {
        Self {
            examples: stored.examples,
            picked: stored.picked,
            rejected: stored.rejected,
            reasks: stored.reasks,
            retries: stored.retries,
            tool_turns: stored.tool_turns,
            asked_for_brevity: stored.asked_for_brevity,
            tools_withdrawn: stored.tools_withdrawn,
            has_malformed_call: phase
                == stored::Phase::Validate {
                    has_malformed_call: true,
                },
            has_media_without_text: stored.has_media_without_text,
            parts: stored
                .parts
                .and_then(|(answer, paths)| PartialReask::new(contract, answer, paths)),
            needs_whole: stored.needs_whole,
            is_escalated: stored.is_escalated,
            completed_writes: stored
                .completed_writes
                .into_iter()
                .map(Into::into)
                .collect(),
            input_digest: stored.input_digest,
        }
    }
}

impl Machine {
    /// Returns the run's state as a checkpoint, unless the run has ended for good.
    pub(in crate::run) fn checkpoint(&self) -> Option<Checkpoint> {
        // A paused turn's records are dropped on resuming, because the turn is checked again from
        // the start.
        let (phase, unsettled_calls) = match &self.phase {
            Phase::Ask | Phase::Wait(_) => (stored::Phase::Ask, 0),
            Phase::Validate | Phase::Accept => (
                stored::Phase::Validate {
                    has_malformed_call: self.progress.has_malformed_call,
                },
                0,
            ),
            Phase::Tools => (stored::Phase::Tools, 0),
            Phase::Failed(failure) if failure.kind == ErrorKind::Paused => {
                (stored::Phase::Tools, self.tool_calls().len())
            }
            Phase::Failed(_) | Phase::Done => return None,
        };

        Some(Checkpoint {
            version: Version,
            structure: self.structure().to_owned(),
            prefix_fingerprint: self.prefix_fingerprint(),
            settings: self.task.settings.clone(),
            limits: self.task.limits,
            caller: self.task.caller.clone(),
            tags: self.task.tags.clone(),
            messages: self.request.messages.clone(),
            progress: self.progress.clone().into_stored(),
            report: Report {
                tool_calls: [&self.report.tool_calls[..], &self.paused_calls].concat(),
                ..self.report.clone()
            },
            settled_calls: self.report.tool_calls.len().saturating_sub(unsettled_calls),
            decisions: self
                .decisions
                .iter()
                .map(|(id, decision)| (id.clone(), decision.clone().into()))
                .collect(),
            phase,
            expires_unix_ms: self.expires_unix_ms,
            policies: PolicyCounts::of(&self.task),
            model_occurrence: self
                .indices_of_model(&self.report.model)
                .filter(|index| *index < self.model_index)
                .count(),
        })
    }

    /// Restores the run from a checkpoint, and returns the phase that it resumes in.
    pub(super) fn resume(&mut self, checkpoint: Checkpoint) -> Result<Phase, Failure> {
        self.check_resumable(&checkpoint)?;
        if checkpoint.is_paused() {
            checkpoint.policies.enforce_on(&mut self.task)?;
        }
        let paused_on = self.model_index_of(&checkpoint)?;

        self.progress =
            Progress::from_stored(checkpoint.progress, checkpoint.phase, &self.contract);
        self.expires_unix_ms = checkpoint.expires_unix_ms;
        self.request.messages = checkpoint.messages;
        self.decisions = checkpoint
            .decisions
            .into_iter()
            .map(|(id, decision)| (id, decision.into()))
            .collect();

        self.report = checkpoint.report;
        self.report.run_id.clone_from(&self.task.run_id);
        // The audit record of the pause has covered everything before the paused turn's calls.
        if checkpoint.phase.is_tools() {
            self.audited = Audited {
                attempts: self.report.attempts.len(),
                tool_calls: checkpoint.settled_calls,
            };
        }
        self.paused_calls = self
            .report
            .tool_calls
            .split_off(checkpoint.settled_calls.min(self.report.tool_calls.len()));

        // An older checkpoint may have two calls with one id, and one decision would then apply to
        // both.
        if let Some(mut turn) = self.pop_model_turn() {
            self.normalize_calls(&mut turn.calls);
            self.request.messages.push(Message::Assistant(turn));
        }

        self.resume_on_model(paused_on);
        if self.prefix_fingerprint() != checkpoint.prefix_fingerprint {
            drop_reasoning(&mut self.request.messages);
        }

        match checkpoint.phase {
            stored::Phase::Ask => Ok(Phase::Ask),
            stored::Phase::Validate { .. } => Ok(Phase::Validate),
            stored::Phase::Tools if self.tool_calls().is_empty() => Err(Failure::new(
                ErrorKind::Storage,
                "the checkpoint is damaged: it has no call to decide on",
            )),
            stored::Phase::Tools => Ok(Phase::Tools),
        }
    }

    /// Makes the model at `index` the one in use, and asks it as the run did before its checkpoint.
    fn resume_on_model(&mut self, index: usize) {
        self.switch_model(index);

        // A model that rejected a request was then asked again without logprobs.
        let was_rejected = |attempt: &Attempt| {
            attempt.model == self.report.model
                && attempt.outcome == AttemptOutcome::Failed(ErrorKind::BadRequest)
        };
        if self.report.attempts.iter().any(was_rejected) {
            self.plans[index].probabilities = false;
        }
        self.prepare_for_model();
    }

    /// Fails if the resumed call lacks the checkpoint's type, or the tool of a pending call.
    fn check_resumable(&self, checkpoint: &Checkpoint) -> Result<(), Failure> {
        if checkpoint.structure != self.structure() {
            return Err(Failure::config(
                "the checkpoint was made for a type with another structure; resume it with that \
                 type",
            ));
        }

        for call in checkpoint.pending() {
            if self.task.tool(&call.name).is_none() {
                return Err(Failure::config(format!(
                    "the checkpoint waits for the tool `{}`; add it to the resumed call",
                    call.name
                )));
            }
        }
        Ok(())
    }

    /// Returns the index in this fallback chain of the model that the checkpoint's run was using.
    fn model_index_of(&self, checkpoint: &Checkpoint) -> Result<usize, Failure> {
        let model = &checkpoint.report.model;
        let occurrences = checkpoint.model_occurrence.saturating_add(1);
        let index = self.indices_of_model(model).take(occurrences).last();
        index.ok_or_else(|| {
            Failure::config(format!(
                "the run paused on {model}; resume it with a client that has that model, first or \
                 as a fallback"
            ))
        })
    }

    /// Returns the indices in the chain that have this id. One model may be at several addresses.
    fn indices_of_model(&self, id: &str) -> impl Iterator<Item = usize> {
        let profiles = self.chain.profiles.iter().enumerate();
        profiles
            .filter(move |(_, profile)| profile.id() == id)
            .map(|(index, _)| index)
    }

    /// Returns the structural fingerprint of the answer's type.
    fn structure(&self) -> &str {
        self.task
            .contract
            .schema(Dialect::OpenAi)
            .structural_fingerprint()
    }
}
