//! Chooses the action for one call. The order of the checks matters: a call is authorized before it
//! can get an earlier write's result, and a repeat is found before anyone is asked to approve it. A
//! *write* is a call with side effects, and a *slot* holds one call's record and action.

use std::ops::ControlFlow::{self, Break, Continue};

use serde_json::Value;
use structout_core::json::equal_with;
use structout_core::tree::Style;
use structout_core::violation::{feedback, list_violations};

use super::propose::Proposed;
use super::slot::{Action, Slot};
use super::{LedgerEntry, MAX_CALLS, Permission, Turn};
use crate::model::ToolCall;
use crate::phrase::Phrase;
use crate::tool::proposal::Proposal;
use crate::tool::record::READ_ONLY;
use crate::tool::{ToolRecord, ToolSpec, ToolStatus};

/// The result of one check: `Break` with the call's action, or `Continue` to the next check.
pub(super) type Check<'a, T = ()> = ControlFlow<Action<'a>, T>;

/// Takes one call to a known tool through the checks, and fills in its slot on the way.
pub(super) struct Planner<'p, 'a> {
    pub(super) turn: &'p Turn<'a>,
    pub(super) call: &'p ToolCall,
    spec: &'a ToolSpec,
    /// The record that this call had when the run paused for it.
    pub(super) paused: Option<&'a ToolRecord>,
    /// Says whether a person has approved or rejected this call.
    verdict: Option<&'a Permission>,
    /// The writes of the run's earlier turns. Unlike those in `turn`, their canonical forms are [up
    /// to date](Turn::recanonicalized_ledger).
    pub(super) ledger: &'p [LedgerEntry],
    /// The calls before this one in the same turn.
    pub(super) earlier: &'p [Slot<'a>],
    pub(super) slot: &'p mut Slot<'a>,
}

impl<'a> Turn<'a> {
    /// Returns the slot of the call that follows the `earlier` ones, with its action chosen.
    /// `proposed` is the result of validating the call and asking its tool's policies, or `None` if
    /// the tool is unknown or the call is past the turn's limit.
    pub(super) fn plan(
        &self,
        call: &ToolCall,
        proposed: Option<Proposed>,
        ledger: &[LedgerEntry],
        earlier: &[Slot<'a>],
    ) -> Slot<'a> {
        let mut slot = Slot::new(call);
        let index = earlier.len();
        if index >= MAX_CALLS {
            let result = format!("Not run: a turn may make at most {MAX_CALLS} calls.");
            slot.set_result(ToolStatus::Skipped, result);
            return slot;
        }

        let (Some(tool), Some(proposed)) = (self.tool(&call.name), proposed) else {
            let names: Vec<_> = self.tools.iter().map(|tool| tool.spec().name()).collect();
            let result = format!(
                "There is no such tool. The tools are: {}.",
                names.join(", ")
            );
            slot.set_result(ToolStatus::Unknown, result);
            return slot;
        };

        let mut planner = Planner {
            turn: self,
            call,
            spec: tool.spec(),
            paused: self.paused_record(call, index),
            verdict: self.decisions.get(&call.id),
            ledger,
            earlier,
            slot: &mut slot,
        };
        slot.action = match planner.run_checks(proposed) {
            Break(action) => action,
            Continue(proposal) => planner.apply_approval(proposal),
        };
        slot
    }

    /// Returns the reason why every call of this tool needs approval, whatever its rules say.
    fn reason_to_wait(&self, tool: &str) -> Option<&'static str> {
        let earlier = || {
            self.ledger
                .iter()
                .map(|write| &write.record)
                .filter(|record| record.name == tool)
        };

        // A model that rewords its arguments gets another key, so the key cannot catch its retry.
        if earlier().any(ToolRecord::is_in_doubt) {
            return Some("an earlier call of this tool failed, and may have taken effect");
        }
        if earlier().any(|record| record.status == ToolStatus::Rejected || record.is_edited()) {
            return Some("a person has rejected or changed an earlier call of this tool");
        }

        let lacks_rule = self.tools_without_rules.iter().any(|name| name == tool);
        lacks_rule.then_some("this tool lacks an approval rule that it had when the run paused")
    }
}

impl<'a> Planner<'_, 'a> {
    /// Runs every check that comes before approval, and returns the proposal if all of them pass.
    fn run_checks(&mut self, proposed: Proposed) -> Check<'a, Proposal> {
        self.check_repeat_of_edit()?;
        self.restore_decision();

        let mut proposal = self.check_arguments(proposed)?;
        self.check_unchanged_since_approval()?;
        self.check_policies(&mut proposal)?;
        self.check_read_only(&proposal)?;
        self.check_idempotency(&mut proposal)?;
        Continue(proposal)
    }

    /// Copies a person's decision, and the arguments if they edited them, from the paused record.
    fn restore_decision(&mut self) {
        let Some(paused) = self.paused else {
            return;
        };
        self.slot.record.decision.clone_from(&paused.decision);
        if paused.is_edited() {
            self.slot.record.arguments.clone_from(&paused.arguments);
        }
    }

    /// Sends invalid arguments back to the model, or halts the turn if a person has approved them.
    fn check_arguments(&mut self, proposed: Proposed) -> Check<'a, Proposal> {
        match proposed {
            Ok(proposal) => Continue(proposal),
            Err(violations) if self.approved_record().is_some() => {
                Break(self.halt_outdated(list_violations(&violations, "; ")))
            }
            Err(violations) => {
                let violations = feedback(&violations);
                let result = self.turn.phrases.render(Phrase::BadArguments, &violations);
                Break(self.answer(ToolStatus::BadArguments, result))
            }
        }
    }

    /// Halts the turn if the model's arguments now decode to other values than a person approved,
    /// as they can after a change to the tool.
    fn check_unchanged_since_approval(&mut self) -> Check<'a> {
        let Some(approved) = self.approved_record() else {
            return Continue(());
        };
        if approved.is_edited() {
            return Continue(());
        }

        let parse = |text: &str| serde_json::from_str::<Value>(text).unwrap_or_default();
        let current = parse(&self.checked_arguments());
        if equal_with(&current, &parse(&approved.arguments), Value::eq) {
            Continue(())
        } else {
            Break(self.halt_outdated("its arguments are now read otherwise"))
        }
    }

    /// Stops a call that an authorizer denied, or for which a policy gave no usable answer.
    fn check_policies(&mut self, proposal: &mut Proposal) -> Check<'a> {
        let decoder = self.turn.decoder(self.spec);
        let arguments = &self.slot.record.arguments;

        if let Some(denial) = proposal.denial.take() {
            let reason = decoder.redact_message(arguments, denial);
            return Break(self.answer(ToolStatus::Denied, reason));
        }
        if let Some(error) = proposal.policy_error.take() {
            return Break(Action::HaltPolicyError(
                decoder.redact_message(arguments, error),
            ));
        }
        if let Some(key) = &proposal.key
            && key.trim().is_empty()
        {
            let error = "its idempotency key is empty, and would be every user's";
            return Break(Action::HaltPolicyError(error.to_owned()));
        }
        Continue(())
    }

    /// Skips a write, or a call that needs approval, in a read-only run.
    fn check_read_only(&mut self, proposal: &Proposal) -> Check<'a> {
        if self.turn.read_only && (self.spec.writes || proposal.needs_approval) {
            return Break(self.answer(ToolStatus::Skipped, READ_ONLY));
        }
        Continue(())
    }

    /// Chooses the action of a call that has passed every check: it is rejected, waits for a
    /// person, is skipped by a dry run, or runs.
    fn apply_approval(&mut self, proposal: Proposal) -> Action<'a> {
        // A rule may answer differently by now, and a call that waited still needs its decision.
        let was_pending = self
            .paused
            .is_some_and(|paused| paused.status == ToolStatus::Pending);
        let reason_to_wait = self.turn.reason_to_wait(&self.call.name);
        let needs_approval = proposal.needs_approval || was_pending || reason_to_wait.is_some();

        match self.verdict {
            Some(Permission::Rejected(reason)) => {
                self.slot.is_final = true;
                let result = format!("A person rejected this call: {reason}");
                self.answer(ToolStatus::Rejected, result)
            }
            None if needs_approval => {
                self.slot.record.arguments = self.checked_arguments();
                let reason = proposal.doubt.as_deref().or(reason_to_wait);
                self.answer(ToolStatus::Pending, reason.unwrap_or_default())
            }
            Some(Permission::Approved) | None if self.turn.is_dry_run && self.spec.writes => {
                self.slot.is_final = true;
                self.answer(ToolStatus::Skipped, READ_ONLY)
            }
            Some(Permission::Approved) | None => Action::Run(self.spec, proposal.start),
        }
    }

    /// Returns the call's paused record if a person has approved the call.
    fn approved_record(&self) -> Option<&'a ToolRecord> {
        match self.verdict {
            Some(Permission::Approved) => self.paused,
            Some(Permission::Rejected(_)) | None => None,
        }
    }

    /// Returns the model's arguments after repairs, as JSON with sorted keys. This is the text that
    /// a person approves.
    fn checked_arguments(&self) -> String {
        let aligned = self.turn.decoder(self.spec).align(&self.call.arguments);
        aligned.tree.to_sorted_text(Style::Verbatim)
    }

    /// Gives the call a result without running it.
    pub(super) fn answer(&mut self, status: ToolStatus, result: impl Into<String>) -> Action<'a> {
        self.slot.set_result(status, result);
        Action::Answered
    }

    /// Records why an approved call can no longer run, and halts the turn.
    fn halt_outdated(&mut self, reason: impl Into<String>) -> Action<'a> {
        self.slot.set_result(ToolStatus::Skipped, reason);
        Action::HaltOutdated
    }
}
