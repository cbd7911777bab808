//! One call's runs as the folder has them, held in memory while the call takes a step. In a step,
//! the call is started anew and runs as far as its stored results allow.
//!
//! A delivery is the provider's result for a run's last request.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::ledger::{CallState, Changes, RowUpdate, RunRow};
use crate::model::{Failure, Model, Request};
use crate::provider::{BatchResult, BatchService};
use crate::run::{Checkpoint, Mail, Mailbox, PendingRequest};

/// The name of a call's own run. Every other name is that of a child run.
pub(super) const OWN_RUN: &str = "";

/// The mailbox of one call, from which its runs take their results and in which they leave their
/// next requests.
#[derive(Default)]
pub(super) struct CallMailbox(Mutex<MailboxState>);

/// What a [`CallMailbox`] holds.
#[derive(Default)]
pub(super) struct MailboxState {
    /// The runs that have made a request, by name.
    pub(super) runs: BTreeMap<String, StoredRun>,
    /// The requests that the runs have made in this step.
    pub(super) posted: Vec<PendingRequest>,
}

/// One run's row, and what has happened to the run since that was read.
pub(super) struct StoredRun {
    pub(super) number: u64,
    /// How many results the run has had.
    pub(super) turn: u64,
    state: CallState,
    checkpoint: Option<Checkpoint>,
    /// The result of the request that the run makes from its checkpoint, or from its start.
    delivery: Option<BatchResult>,
    /// The reason that the batch will not send the run's request, if there is one.
    refusal: Option<Failure>,
    /// True if the run has asked for a reply in this step, and taken any delivery or refusal that
    /// it had.
    has_asked: bool,
    /// True if the row has to be written.
    is_changed: bool,
    /// True if the checkpoint has to be written, and the delivery deleted.
    is_at_new_request: bool,
}

impl StoredRun {
    pub(super) fn new(number: u64) -> Self {
        Self {
            number,
            turn: 0,
            state: CallState::Waiting,
            checkpoint: None,
            delivery: None,
            refusal: None,
            has_asked: false,
            is_changed: true,
            is_at_new_request: false,
        }
    }

    /// Returns a run with its row's number, turn and state, but no checkpoint or delivery.
    fn without_json(row: &RunRow) -> Self {
        Self {
            turn: row.turn,
            state: row.state,
            is_changed: false,
            ..Self::new(row.number)
        }
    }

    /// Parses a run's row. Returns `None` if the row is damaged.
    fn read(row: &RunRow) -> Option<Self> {
        let checkpoint = row.checkpoint.as_deref().map(serde_json::from_str);
        let delivery = row.delivery.as_deref().map(serde_json::from_str);
        Some(Self {
            checkpoint: checkpoint.transpose().ok()?,
            delivery: delivery.transpose().ok()?,
            ..Self::without_json(row)
        })
    }

    /// Returns true if the provider may have been paid for this run.
    fn has_had_reply(&self) -> bool {
        let is_answered = matches!(self.delivery, Some(BatchResult::Response { .. }));
        self.turn > 0 && (is_answered || self.checkpoint.is_some())
    }

    pub(super) fn set_state(&mut self, state: CallState) {
        self.is_changed |= state != self.state;
        self.state = state;
    }

    /// Records that the run is at a new request, whose result has yet to come.
    pub(super) fn move_to(&mut self, checkpoint: Option<Checkpoint>) {
        self.checkpoint = checkpoint;
        self.delivery = None;
        self.is_at_new_request = true;
    }

    /// Records that the run has asked for a reply in this step.
    pub(super) fn mark_asked(&mut self) {
        self.has_asked = true;
    }

    /// Has the run's request fail in the call's next step.
    pub(super) fn refuse(&mut self, failure: Failure) {
        self.refusal = Some(failure);
    }
}

impl MailboxState {
    /// Reads the rows of the call `id`. The flag in the result is false if any row is damaged.
    pub(super) fn read(id: &str, rows: &[RunRow]) -> (Self, bool) {
        let mut contents = Self::default();
        let mut is_intact = true;
        for row in rows {
            let name = row.id.strip_prefix(id).unwrap_or_default().to_owned();
            let run = StoredRun::read(row).unwrap_or_else(|| {
                is_intact = false;
                StoredRun::without_json(row)
            });
            contents.runs.insert(name, run);
        }
        contents.undo_skip();
        (contents, is_intact)
    }

    /// Gives a skipped call the state that it had before, which was not stored. A call waits for
    /// its own reply or for its children's, never for both. So if no child is awaited, the call's
    /// own result is one that no step has taken.
    fn undo_skip(&mut self) {
        let awaits_child = self.runs.values().any(|run| match run.state {
            CallState::Delivered => true,
            CallState::Waiting => run.delivery.is_none(),
            _ => false,
        });
        if let Some(own) = self.runs.get_mut(OWN_RUN)
            && own.state == CallState::Skipped
        {
            own.set_state(if awaits_child {
                CallState::Waiting
            } else {
                CallState::Delivered
            });
        }
    }

    /// Returns true if the provider may have been paid for any of the call's runs.
    pub(super) fn has_had_reply(&self) -> bool {
        self.runs.values().any(StoredRun::has_had_reply)
    }

    /// Has every run start anew, for a call that was changed before it had a reply.
    pub(super) fn restart(&mut self) {
        for run in self.runs.values_mut() {
            run.move_to(None);
            run.state = CallState::Waiting;
            run.is_changed = true;
        }
    }

    /// Lets each run receive its delivery or its refusal again, for another step.
    pub(super) fn rewind(&mut self) {
        for run in self.runs.values_mut() {
            run.has_asked = false;
        }
    }

    /// Marks the child runs that this step did not use, so that `retry` does not send their
    /// requests again.
    pub(super) fn mark_unused_children(&mut self) {
        for (name, run) in &mut self.runs {
            // A child that is `Delivered` keeps that state, so that its result is still new to the
            // step that takes it.
            if name == OWN_RUN || run.state == CallState::Delivered {
                continue;
            }
            run.set_state(if run.has_asked {
                CallState::Waiting
            } else {
                CallState::Unused
            });
        }
    }

    /// Adds what has to be stored of the call `id` to `changes`.
    pub(super) fn add_changes(&self, id: &str, digest: &str, changes: &mut Changes) {
        let call_number = self.runs.get(OWN_RUN).map(|own| own.number);
        for (name, run) in &self.runs {
            if run.is_changed {
                changes.rows.push(RowUpdate {
                    number: run.number,
                    parent: if name == OWN_RUN { None } else { call_number },
                    id: format!("{id}{name}"),
                    digest: digest.to_owned(),
                    state: run.state,
                });
            }
            if run.is_at_new_request {
                let checkpoint = run.checkpoint.as_ref().map(serde_json::to_string);
                changes
                    .checkpoints
                    .push((run.number, checkpoint.and_then(Result::ok)));
            }
        }
    }
}

impl CallMailbox {
    pub(super) fn new(contents: MailboxState) -> Self {
        Self(Mutex::new(contents))
    }

    pub(super) fn contents(&self) -> MutexGuard<'_, MailboxState> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Mailbox for CallMailbox {
    fn knows(&self, run: &str) -> bool {
        // The names of a run's children start with its own, so they follow it in the map.
        let contents = self.contents();
        let mut family = contents
            .runs
            .range(run.to_owned()..)
            .take_while(|(name, _)| name.starts_with(run));
        family.any(|(_, run)| run.delivery.is_some() || run.checkpoint.is_some())
    }

    fn checkpoint(&self, run: &str) -> Option<Checkpoint> {
        self.contents().runs.get(run)?.checkpoint.clone()
    }

    fn receive(&self, run: &str, model: &dyn Model, request: &Request) -> Option<Mail> {
        let mut contents = self.contents();
        let run = contents.runs.get_mut(run)?;
        if std::mem::replace(&mut run.has_asked, true) {
            return None;
        }
        if let Some(failure) = &run.refusal {
            return Some(Mail::Refused(failure.clone()));
        }

        let result = BatchService::of(model)?.read(request, run.delivery.as_ref()?);
        if run.state != CallState::Delivered {
            return Some(Mail::Seen(result));
        }
        run.set_state(CallState::Waiting);
        Some(Mail::New(result))
    }

    fn post(&self, request: PendingRequest) {
        self.contents().posted.push(request);
    }
}
