//! Keeps a write, which is a call with side effects, from running twice in one run. It gives each
//! write its idempotency key, and finds the earlier write that a call repeats or conflicts with.
//! The *ledger* lists the writes of the run's earlier turns.

use std::ops::ControlFlow::{Break, Continue};

use structout_core::digest::sha256;

use super::plan::{Check, Planner};
use super::slot::Action;
use super::{LedgerEntry, Turn};
use crate::tool::proposal::Proposal;
use crate::tool::{ToolRecord, ToolStatus};

/// A call that came before the one that is being planned.
struct EarlierCall<'p> {
    record: &'p ToolRecord,
    /// The call's arguments in canonical form, which is one text for all equal values.
    canonical: &'p str,
    /// The call's index in the current turn, or `None` for a write in the ledger.
    index: Option<usize>,
}

impl Turn<'_> {
    /// Returns the ledger with its canonical forms computed again. A checkpoint may come from a
    /// release, or from a version of a tool, that had another canonical form.
    pub(super) fn recanonicalized_ledger(&self) -> Vec<LedgerEntry> {
        let mut ledger = self.ledger.to_vec();
        for write in &mut ledger {
            if let Some(tool) = self.tool(&write.record.name)
                && let Some(canonical) = tool.canonical_arguments(&write.record.arguments)
            {
                write.canonical = canonical;
            }
        }
        ledger
    }
}

impl<'p, 'a> Planner<'p, 'a> {
    /// Handles a call that was a duplicate of an earlier one when the run paused, if a person has
    /// since edited the earlier one. The duplicate gets the edited call's result, and does not run
    /// with the model's arguments.
    pub(super) fn check_repeat_of_edit(&mut self) -> Check<'a> {
        let Some(index) = self.edited_original() else {
            return Continue(());
        };

        let first = &self.earlier[index];
        self.slot.record.idempotency_key = first.record.idempotency_key.clone();
        self.slot.canonical = first.canonical.clone();
        Break(Action::CopyResult(index))
    }

    /// Returns the index of the edited call that this one repeated when the run paused.
    fn edited_original(&self) -> Option<usize> {
        let own = self.paused?;
        if own.status != ToolStatus::Skipped || own.idempotency_key.is_none() {
            return None;
        }

        let mut before = self.turn.paused.iter().take(self.earlier.len());
        before.position(|first| {
            first.is_edited()
                && first.name == own.name
                && first.idempotency_key == own.idempotency_key
        })
    }

    /// Gives a write its key, and stops it if it repeats an earlier write or reuses a key with
    /// other arguments.
    pub(super) fn check_idempotency(&mut self, proposal: &mut Proposal) -> Check<'a> {
        let Some(forms) = proposal.write.take() else {
            return Continue(());
        };
        let has_own_key = proposal.key.is_some();
        let key = self.idempotency_key(proposal.key.take(), &forms.key_input);
        self.slot.record.idempotency_key = Some(key);
        self.slot.canonical = forms.canonical;

        let related = self.related_calls(has_own_key);
        let canonical = &self.slot.canonical;
        if let Some(first) = related.iter().find(|call| call.canonical == canonical) {
            return Break(self.repeat(first));
        }

        // Each related call has this key, with other arguments. Only a rejection frees the key.
        let holds_key = |call: &EarlierCall<'_>| call.record.status != ToolStatus::Rejected;
        if related.iter().any(holds_key) {
            let result = "Not run: this action was already requested with other arguments.";
            return Break(self.answer(ToolStatus::Conflict, result));
        }

        // Nothing has run under this key, but if a person has rejected it once, they decide again.
        proposal.needs_approval |= !related.is_empty();
        Continue(())
    }

    /// Returns the write's key: the tool's own, or else the default hash. A call that was paused
    /// keeps the key that it had then, unless a person has edited it.
    fn idempotency_key(&self, own_key: Option<String>, key_input: &str) -> String {
        if let Some(paused) = self.paused
            && !paused.is_edited()
            && let Some(key) = &paused.idempotency_key
        {
            return key.clone();
        }
        own_key.unwrap_or_else(|| sha256([self.turn.key_scope, &self.call.name, key_input]))
    }

    /// Returns this tool's earlier calls that have the same key, oldest first. With default keys,
    /// calls that have the same arguments count too.
    fn related_calls(&self, has_own_key: bool) -> Vec<EarlierCall<'p>> {
        let in_ledger = self.ledger.iter().map(|write| EarlierCall {
            record: &write.record,
            canonical: &write.canonical,
            index: None,
        });
        let in_turn = self
            .earlier
            .iter()
            .enumerate()
            .map(|(index, slot)| EarlierCall {
                record: &slot.record,
                canonical: &slot.canonical,
                index: Some(index),
            });

        // A call that ended as a conflict is left out, since it never ran under its key.
        let is_related = |call: &EarlierCall<'_>| {
            let has_same_key = call.record.idempotency_key == self.slot.record.idempotency_key;
            let has_same_arguments = call.canonical == self.slot.canonical;
            call.record.name == self.call.name
                && call.record.status != ToolStatus::Conflict
                && (has_same_key || (!has_own_key && has_same_arguments))
        };
        in_ledger.chain(in_turn).filter(is_related).collect()
    }

    /// Gives this call the key and the result of `first`. If `first` is in the current turn, its
    /// result is copied once it is known.
    fn repeat(&mut self, first: &EarlierCall<'_>) -> Action<'a> {
        self.slot.record.idempotency_key = first.record.idempotency_key.clone();
        match first.index {
            Some(index) => Action::CopyResult(index),
            None => {
                self.slot.copy_result(first.record);
                Action::Answered
            }
        }
    }
}
