//! A report as its caller gets it. The machine and its checkpoints keep the whole text, to go on from.

use super::machine::Machine;
use super::{Attempt, AttemptOutcome, Report};
use crate::check::Secrets;
use crate::contract::Contract;
use crate::decode::Reading;
use crate::tool::ToolRecord;
use crate::tool::turn::CUT_MARK_END;
use crate::tree::{REDACTED, Tree};

/// Only a text that was read can be split into what is sensitive and what is not.
fn rewritten(contract: &Contract, tree: Tree) -> String {
    if tree.faulty && tree.parts().next().is_none() {
        return REDACTED.to_owned();
    }
    tree.redacted().to_reply(contract.wrapper)
}

impl Machine {
    fn has_sensitive(&self) -> bool {
        self.contract().has_sensitive || self.task().tools.iter().any(|tool| tool.contract.has_sensitive)
    }

    /// The attempt without its sensitive text, if it may have any.
    pub(super) fn redacted(&self, attempt: &Attempt) -> Option<Attempt> {
        let (raw, contract) = (attempt.raw.as_ref().filter(|_| self.has_sensitive())?, self.contract());
        let raw = match attempt.outcome {
            AttemptOutcome::Refused if !raw.contains(['{', '[']) => return None,
            AttemptOutcome::Refused | AttemptOutcome::ToolCalls | AttemptOutcome::Truncated => {
                REDACTED.to_owned()
            }
            _ => rewritten(contract, Reading::reread(contract, raw)),
        };
        let parts = attempt.parts.as_ref().map(|_| REDACTED.to_owned());
        Some(Attempt { raw: Some(raw), parts, ..attempt.clone() })
    }

    /// A tool's result and its key are the caller's own texts, and may hold any secret of the run.
    fn redact_calls(&self, records: &mut [ToolRecord], attempts: &[Attempt]) {
        let tools = records.iter().map(|call| Some((self.task().tool(&call.name)?, call)));
        let calls: Vec<_> = tools
            .map(|call| call.map(|(tool, call)| (tool, Reading::reread(&tool.contract, &call.arguments))))
            .collect();
        let raws = attempts.iter().filter_map(|attempt| attempt.raw.as_ref());
        let answers: Vec<_> = raws.map(|raw| Reading::reread(self.contract(), raw)).collect();
        let secrets = Secrets::of_all(calls.iter().flatten().map(|(_, tree)| tree).chain(&answers), false);
        for (record, call) in records.iter_mut().zip(calls) {
            if let Some(reason) = record.decision.as_mut().and_then(|decision| decision.reason.as_mut()) {
                *reason = secrets.scrub(reason);
            }
            for text in std::iter::once(&mut record.result).chain(&mut record.cause) {
                // What is left of a secret at a cut cannot be found.
                *text = if text.ends_with(CUT_MARK_END) { REDACTED.to_owned() } else { secrets.scrub(text) };
            }
            let is_hash = |key: &String| key.len() == 64 && key.bytes().all(|byte| byte.is_ascii_hexdigit());
            if let Some(key) = record.idempotency_key.as_mut().filter(|key| !is_hash(key)) {
                *key = secrets.scrub(key);
            }
            record.arguments = match call {
                Some((tool, tree)) if tool.contract.has_sensitive => rewritten(&tool.contract, tree),
                Some(_) => secrets.scrub(&record.arguments),
                None => REDACTED.to_owned(),
            };
        }
    }

    pub(super) fn redacted_calls(&self) -> Vec<ToolRecord> {
        let mut calls = self.report().tool_calls.clone();
        if self.has_sensitive() && !calls.is_empty() {
            self.redact_calls(&mut calls, &self.report().attempts);
        }
        calls
    }

    pub(super) fn into_report(mut self) -> Report {
        let mut report = self.take_report();
        if self.has_sensitive() {
            if !report.tool_calls.is_empty() {
                self.redact_calls(&mut report.tool_calls, &report.attempts);
            }
            for attempt in report.attempts.iter_mut().rev().skip(self.absorbed()) {
                if let Some(redacted) = self.redacted(attempt) {
                    *attempt = redacted;
                }
            }
        }
        report
    }
}
