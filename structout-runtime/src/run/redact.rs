//! A report as its caller gets it. The machine and its checkpoints keep the whole text, to go on from.

use super::machine::Machine;
use super::{Attempt, AttemptOutcome, Report};
use crate::check::Secrets;
use crate::contract::Contract;
use crate::decode::Reading;
use crate::tool::ToolRecord;
use crate::tree::{REDACTED, Tree};

fn read(contract: &Contract, text: &str) -> Tree {
    Reading { max_bytes: usize::MAX, ..Reading::new(contract) }.align_guarded(text).tree
}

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
            _ if contract.has_sensitive => rewritten(contract, read(contract, raw)),
            _ => return None,
        };
        Some(Attempt { raw: Some(raw), ..attempt.clone() })
    }

    fn redact_call(&self, call: &mut ToolRecord) {
        match self.task().tool(&call.name).map(|tool| &tool.contract) {
            Some(contract) if contract.has_sensitive => {
                let tree = read(contract, &call.arguments);
                call.result = Secrets::of(&tree, false).scrub(&call.result);
                call.arguments = rewritten(contract, tree);
            }
            Some(_) => {}
            None => REDACTED.clone_into(&mut call.arguments),
        }
    }

    pub(super) fn into_report(mut self) -> Report {
        let mut report = self.take_report();
        if self.has_sensitive() {
            for attempt in &mut report.attempts {
                if let Some(redacted) = self.redacted(attempt) {
                    *attempt = redacted;
                }
            }
            report.tool_calls.iter_mut().for_each(|call| self.redact_call(call));
        }
        report
    }
}
