//! Runs that leave their requests in a mailbox, for a provider's batch to send.
//!
//! Such a call is started anew in each round. Each of its runs goes on from its checkpoint, takes
//! the reply that has come for it, and stops at its next request.

use std::sync::Arc;
use std::time::Duration;

use super::admission::{Admission, Forecast};
use super::machine::{Event, RequestStats};
use super::{Checkpoint, Driver, Stop};
use crate::model::{Failure, Model, Reply, Request};

/// The name of a call's own run. A child run's name is a path below it.
pub(crate) const MAIN_RUN: &str = "";

/// What a provider's batch holds for the runs of one call. A run is known by its name.
pub(crate) trait Mailbox: Send + Sync {
    /// Returns true if this run, or one of its children, has a stored reply or checkpoint.
    fn knows(&self, run: &str) -> bool;

    /// Returns the run's state at its last request. There is none if starting the run anew gives
    /// the same state.
    fn checkpoint(&self, run: &str) -> Option<Checkpoint>;

    /// Takes what has come for the run's last request. It is given once in each step of the call.
    fn receive(&self, run: &str, model: &dyn Model, request: &Request) -> Option<Mail>;

    /// Leaves a request for the batch to send in its next round.
    fn post(&self, request: PendingRequest);
}

/// What has come for a request.
pub(crate) enum Mail {
    /// The provider's result, which no earlier step has taken.
    New(Result<Reply, Failure>),
    /// The provider's result, which the hooks have been told of in an earlier step.
    Seen(Result<Reply, Failure>),
    /// The batch will not send the request, for this reason.
    Refused(Failure),
}

/// A request that a run needs the reply to.
pub(crate) struct PendingRequest {
    /// The name of the run.
    pub(crate) run: String,
    /// The run's state. It is `None` if starting the run anew gives the same, so most inputs are
    /// not stored.
    pub(crate) checkpoint: Option<Checkpoint>,
    pub(crate) model: Arc<dyn Model>,
    pub(crate) request: Request,
    /// The run's budgets. The batch checks them after the step, when all runs have been charged.
    pub(crate) admission: Admission,
    /// What the budgets set aside for the request.
    pub(crate) forecast: Forecast,
}

impl Driver {
    /// Takes the reply to the machine's request from the mailbox, or else posts the request.
    pub(super) fn ask_by_mail(&mut self, mailbox: &dyn Mailbox) -> Result<Event, Stop> {
        let model = &self.context.models[self.machine.model_index()];
        let result = match mailbox.receive(&self.name, &**model, self.machine.request()) {
            Some(Mail::New(result)) => result,
            Some(Mail::Seen(result)) => {
                self.announced += 1;
                result
            }
            Some(Mail::Refused(failure)) => return Ok(Event::Stopped(failure)),
            None => {
                mailbox.post(self.pending_request(model.clone()));
                return Err(Stop::Waiting);
            }
        };

        self.context.admission.count_request();
        let stats = RequestStats {
            latency: Duration::ZERO,
            time_left: Duration::MAX,
            lost_reply_cost: None,
        };
        Ok(Event::Replied(result, stats))
    }

    fn pending_request(&self, model: Arc<dyn Model>) -> PendingRequest {
        // Picked examples are stored, because ranking them again may cost a request.
        let report = self.machine.report();
        let is_as_started = report.attempts.is_empty() && report.examples.is_empty();

        PendingRequest {
            run: self.name.clone(),
            checkpoint: if is_as_started {
                None
            } else {
                self.machine.checkpoint()
            },
            model,
            request: self.machine.request().clone(),
            admission: self.context.admission.clone(),
            forecast: self.forecast(),
        }
    }
}
