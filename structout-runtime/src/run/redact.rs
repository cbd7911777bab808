//! Takes the values of `sensitive` fields out of a report before its caller gets it. The run's
//! state machine and its checkpoints keep the whole text, so that the run can continue.
//!
//! A `Mask` and `Secrets` both hold sensitive values, so that they can be found in other texts.

use structout_core::check::Secrets;
use structout_core::check::mask::Mask;
use structout_core::contract::Contract;
use structout_core::decode::Decoder;
use structout_core::tree::{REDACTED, Tree};

use super::machine::Machine;
use super::{Attempt, AttemptOutcome, Report};
use crate::model::Message;
use crate::tool::ToolRecord;
use crate::tool::turn::TRUNCATION_MARK_END;

/// Writes a tree as JSON without its sensitive values. A text that could not be read is redacted
/// whole, since its sensitive parts cannot be told from the rest.
fn redacted_text(contract: &Contract, tree: Tree, mask: &Mask) -> String {
    if tree.faulty && tree.parts().next().is_none() {
        return REDACTED.to_owned();
    }
    tree.redacted(mask).to_reply(contract.wrapper)
}

/// Takes the secrets out of a record's decision, idempotency key, result and cause.
fn scrub_free_texts(record: &mut ToolRecord, secrets: &Secrets, mask: &Mask) {
    if let Some(decision) = &mut record.decision
        && let Some(reason) = &mut decision.reason
    {
        *reason = secrets.scrub(reason);
    }

    // A default key is a SHA-256 hash. It shows no secret, and has to stay whole to be looked up.
    let is_hash = |key: &str| key.len() == 64 && key.bytes().all(|byte| byte.is_ascii_hexdigit());
    if let Some(key) = &mut record.idempotency_key
        && !is_hash(key)
    {
        *key = secrets.scrub(key);
    }

    for text in std::iter::once(&mut record.result).chain(&mut record.cause) {
        // A truncated text is redacted whole, since it may end in a part of a secret, which no
        // search would find.
        *text = if text.ends_with(TRUNCATION_MARK_END) {
            REDACTED.to_owned()
        } else {
            secrets.scrub(text)
        };
    }
    let texts = std::iter::once(&mut record.result).chain(&mut record.cause);
    mask.apply(texts.map(|text| text as _).collect());
}

impl Machine {
    /// Returns true if the answer or any tool's arguments have a `sensitive` field.
    fn has_sensitive(&self) -> bool {
        self.contract().has_sensitive
            || self
                .task()
                .tools
                .iter()
                .any(|tool| tool.contract.has_sensitive)
    }

    /// Returns the sensitive values of every answer and tool call so far, the history's included,
    /// since one text can repeat another's.
    pub(super) fn mask(&self) -> Mask {
        let mut mask = self.task().mask.clone();
        if !self.has_sensitive() {
            return mask;
        }

        let report = self.report();
        let mut answers: Vec<_> = report
            .attempts
            .iter()
            .filter_map(|attempt| attempt.raw.as_deref())
            .collect();
        answers.extend(
            self.validated_answers()
                .into_iter()
                .map(|(answer, _)| answer),
        );
        let mut calls: Vec<_> = report
            .tool_calls
            .iter()
            .map(|call| (&call.name, &call.arguments))
            .collect();

        for message in &self.request().messages {
            if let Message::Assistant(turn) = message {
                answers.push(&turn.text);
                calls.extend(turn.calls.iter().map(|call| (&call.name, &call.arguments)));
            }
        }

        for answer in answers {
            mask.add(&Decoder::realigned_tree(self.contract(), answer), false);
        }
        for (name, arguments) in calls {
            // A call that names no tool is read as the answer, which can come as a call too.
            let contract = self
                .task()
                .tool(name)
                .map_or(self.contract(), |tool| &tool.contract);
            mask.add(&Decoder::realigned_tree(contract, arguments), false);
        }
        mask.without_short_values()
    }

    /// Returns the attempt without its sensitive text, or `None` if it cannot have any.
    pub(super) fn redacted_attempt(&self, attempt: &Attempt, mask: &Mask) -> Option<Attempt> {
        if !self.has_sensitive() {
            return None;
        }

        let mut attempt = Attempt {
            raw: attempt
                .raw
                .as_ref()
                .map(|raw| self.redacted_raw(raw, attempt.outcome, mask)),
            parts: attempt.parts.as_ref().map(|_| REDACTED.to_owned()),
            ..attempt.clone()
        };
        mask.redact(&mut attempt.violations);
        // A provider's error may quote the request, which has the earlier answers.
        if let Some(error) = &mut attempt.error {
            mask.apply(vec![error]);
        }
        Some(attempt)
    }

    /// Returns what may be shown of an attempt's raw text.
    fn redacted_raw(&self, raw: &str, outcome: AttemptOutcome, mask: &Mask) -> String {
        let contract = self.contract();
        match outcome {
            AttemptOutcome::Refused if !raw.contains(['{', '[']) => {
                let mut refusal = raw.to_owned();
                mask.apply(vec![&mut refusal]);
                refusal
            }
            AttemptOutcome::Refused | AttemptOutcome::ToolCalls | AttemptOutcome::Truncated => {
                REDACTED.to_owned()
            }
            _ => redacted_text(contract, Decoder::realigned_tree(contract, raw), mask),
        }
    }

    /// Redacts tool records. A tool's result and its idempotency key are the caller's own texts,
    /// and may hold any secret of the run.
    fn redact_calls(&self, records: &mut [ToolRecord], attempts: &[Attempt], mask: &Mask) {
        let read_arguments = |record: &ToolRecord| {
            let contract = &self.task().tool(&record.name)?.contract;
            Some((
                contract,
                Decoder::realigned_tree(contract, &record.arguments),
            ))
        };
        let arguments: Vec<_> = records.iter().map(read_arguments).collect();
        let raws = attempts.iter().filter_map(|attempt| attempt.raw.as_ref());
        let answers: Vec<_> = raws
            .map(|raw| Decoder::realigned_tree(self.contract(), raw))
            .collect();
        let argument_trees = arguments.iter().flatten().map(|(_, tree)| tree);
        let secrets = Secrets::of_all(argument_trees.chain(&answers), false);

        for (record, arguments) in records.iter_mut().zip(arguments) {
            scrub_free_texts(record, &secrets, mask);
            record.arguments = match arguments {
                Some((contract, tree)) if contract.has_sensitive => {
                    redacted_text(contract, tree, mask)
                }
                Some(_) => secrets.scrub(&record.arguments),
                None => REDACTED.to_owned(),
            };
        }
    }

    /// Returns a redacted copy of the report's tool records.
    pub(super) fn redacted_calls(&self, mask: &Mask) -> Vec<ToolRecord> {
        let mut calls = self.report().tool_calls.clone();
        if self.has_sensitive() && !calls.is_empty() {
            self.redact_calls(&mut calls, &self.report().attempts, mask);
        }
        calls
    }

    /// Returns the redacted report. The `mask` has to be made while the machine still has its
    /// history.
    pub(super) fn take_redacted_report(&mut self, mask: &Mask) -> Report {
        let mut report = self.take_report();
        if !self.has_sensitive() {
            return report;
        }
        if !report.tool_calls.is_empty() {
            self.redact_calls(&mut report.tool_calls, &report.attempts, mask);
        }

        let mut child_attempts = Vec::new();
        for (index, attempt) in report.attempts.iter_mut().enumerate() {
            if self.is_child_attempt(index) {
                child_attempts.push(attempt);
            } else if let Some(redacted) = self.redacted_attempt(attempt, mask) {
                *attempt = redacted;
            }
        }

        // A child run has redacted only the sensitive values that it saw, so the whole call's mask
        // is applied to its attempts too.
        mask.apply(
            child_attempts
                .iter_mut()
                .flat_map(|attempt| attempt.raw.iter_mut().chain(&mut attempt.error))
                .map(|text| text as _)
                .collect(),
        );
        mask.redact(
            child_attempts
                .iter_mut()
                .flat_map(|attempt| &mut attempt.violations),
        );
        report
    }
}
