//! A machine to its stored form, and back.

use super::{Machine, Phase, Progress};
use crate::format::Version;
use crate::model::{ErrorKind, Failure, Message};
use crate::run::guards::Guards;
use crate::run::history::drop_reasoning;
use crate::run::parts::Parts;
use crate::run::{Attempt, AttemptOutcome, Checkpoint, Report, stored};
use crate::schema::Dialect;

impl Machine {
    /// The run as it stands, unless it has ended for good.
    pub(in crate::run) fn checkpoint(&self) -> Option<Checkpoint> {
        // A paused turn's records are dropped on resuming, because the turn is vetted again from the start.
        let (phase, unsettled_calls) = match &self.phase {
            Phase::Ask | Phase::Wait(_) => (stored::Phase::Ask, 0),
            Phase::Validate | Phase::Accept => (
                stored::Phase::Judge {
                    botched_call: self.progress.botched_call,
                },
                0,
            ),
            Phase::Tools => (stored::Phase::Tools, 0),
            Phase::Failed(failure) if failure.kind == ErrorKind::Paused => {
                (stored::Phase::Tools, self.lookups().len())
            }
            Phase::Failed(_) | Phase::Done => return None,
        };
        let progress = self.progress.clone();
        Some(Checkpoint {
            version: Version,
            structure: self.structure().to_owned(),
            preamble: self.preamble(),
            settings: self.task.settings.clone(),
            limits: self.task.limits,
            caller: self.task.caller.clone(),
            tags: self.task.tags.clone(),
            messages: self.request.messages.clone(),
            progress: stored::Progress {
                examples: progress.examples,
                picked: progress.picked,
                rejected: progress.rejected,
                reasks: progress.reasks,
                retries: progress.retries,
                tool_turns: progress.tool_turns,
                asked_for_brevity: progress.asked_for_brevity,
                closing: progress.closing,
                has_media: progress.has_media,
                parts: progress.parts.map(|parts| (parts.answer, parts.paths)),
                needs_whole: progress.needs_whole,
                ledger: progress.ledger.into_iter().map(Into::into).collect(),
                input_digest: progress.input_digest,
            },
            report: Report {
                tool_calls: [&self.report.tool_calls[..], &self.paused].concat(),
                ..self.report.clone()
            },
            settled_calls: self.report.tool_calls.len().saturating_sub(unsettled_calls),
            decisions: self
                .decisions
                .iter()
                .map(|(id, word)| (id.clone(), word.clone().into()))
                .collect(),
            phase,
            expires_unix_ms: self.expires_unix_ms,
            guards: Guards::of(&self.task),
            model_occurrence: self
                .places_of(&self.report.model)
                .filter(|at| *at < self.model_index)
                .count(),
        })
    }

    pub(super) fn resume(&mut self, checkpoint: Checkpoint) -> Result<Phase, Failure> {
        if checkpoint.structure != self.structure() {
            return Err(Failure::config(
                "the checkpoint was made for a type with another structure; resume it with that type",
            ));
        }
        if let Some(call) = checkpoint
            .pending()
            .into_iter()
            .find(|call| self.task.tool(&call.name).is_none())
        {
            return Err(Failure::config(format!(
                "the checkpoint waits for the tool `{}`; add it to the resumed call",
                call.name
            )));
        }
        if checkpoint.phase.is_tools() {
            checkpoint.guards.impose_on(&mut self.task)?;
        }
        let model = &checkpoint.report.model;
        let Some(paused_on) = self
            .places_of(model)
            .take(checkpoint.model_occurrence.saturating_add(1))
            .last()
        else {
            return Err(Failure::config(format!(
                "the run paused on {model}; resume it with a client that has that model, first or as a fallback"
            )));
        };

        let progress = checkpoint.progress;
        self.progress = Progress {
            examples: progress.examples,
            picked: progress.picked,
            rejected: progress.rejected,
            reasks: progress.reasks,
            retries: progress.retries,
            tool_turns: progress.tool_turns,
            asked_for_brevity: progress.asked_for_brevity,
            closing: progress.closing,
            botched_call: checkpoint.phase == stored::Phase::Judge { botched_call: true },
            has_media: progress.has_media,
            parts: progress
                .parts
                .and_then(|(answer, paths)| Parts::new(&self.contract, answer, paths)),
            needs_whole: progress.needs_whole,
            ledger: progress.ledger.into_iter().map(Into::into).collect(),
            input_digest: progress.input_digest,
        };
        self.expires_unix_ms = checkpoint.expires_unix_ms;
        self.request.messages = checkpoint.messages;
        self.decisions = checkpoint
            .decisions
            .into_iter()
            .map(|(id, word)| (id, word.into()))
            .collect();
        self.report = checkpoint.report;
        self.report.run_id.clone_from(&self.task.run_id);
        if checkpoint.phase.is_tools() {
            self.audited = (self.report.attempts.len(), checkpoint.settled_calls);
        }
        self.paused = self
            .report
            .tool_calls
            .split_off(checkpoint.settled_calls.min(self.report.tool_calls.len()));
        // Version 1 could give two calls one id, and then one decision would hold for both.
        if let Some(Message::Assistant(mut turn)) = self
            .request
            .messages
            .pop_if(|last| matches!(last, Message::Assistant(_)))
        {
            self.tidy(&mut turn.calls);
            self.request.messages.push(Message::Assistant(turn));
        }
        self.turn_to(paused_on);
        let turned_down = |attempt: &Attempt| {
            attempt.model == self.report.model
                && attempt.outcome == AttemptOutcome::Failed(ErrorKind::BadRequest)
        };
        // It was then asked again without them.
        if self.report.attempts.iter().any(turned_down) {
            self.plans[self.model_index].probabilities = false;
        }
        self.adopt_model();
        if self.preamble() != checkpoint.preamble {
            drop_reasoning(&mut self.request.messages);
        }
        match checkpoint.phase {
            stored::Phase::Ask => Ok(Phase::Ask),
            stored::Phase::Judge { .. } => Ok(Phase::Validate),
            stored::Phase::Tools if self.lookups().is_empty() => Err(Failure::new(
                ErrorKind::Storage,
                "the checkpoint is damaged: it has no call to decide on",
            )),
            stored::Phase::Tools => Ok(Phase::Tools),
        }
    }

    fn places_of(&self, id: &str) -> impl Iterator<Item = usize> {
        let profiles = self.chain.profiles.iter().enumerate();
        profiles
            .filter(move |(_, profile)| profile.id() == id)
            .map(|(at, _)| at)
    }

    fn structure(&self) -> &str {
        self.task
            .contract
            .schema(Dialect::OpenAi)
            .structural_fingerprint()
    }
}
