//! Runs the machine from one request to the next, for a provider's batch. Between two steps it is a checkpoint.

use std::sync::Arc;

use tracing::Instrument;

use super::driver::Inbox;
use super::machine::{Event, Phase};
use super::{Checkpoint, Checks, Driver, Error, Hooks, Outcome, trace};
use crate::LlmOutput;
use crate::model::{ErrorKind, Failure, Model, Request};
use crate::provider::{Delivery, Service};

pub(crate) enum Step<T> {
    Ended(Box<Result<Outcome<T>, Error>>),
    Asks(Box<Waiting>),
}

/// A run that needs a reply.
pub(crate) struct Waiting {
    driver: Driver,
    span: tracing::Span,
}

impl Driver {
    /// For a run whose hooks have heard it all before.
    pub(crate) fn mute(&mut self) {
        self.means.hooks = Hooks::default();
    }

    pub(crate) async fn step<T: LlmOutput + Send>(
        mut self,
        delivery: Option<Delivery>,
        checks: Checks<T>,
    ) -> Step<T> {
        let service = Service::of(&*self.means.models[self.machine.model_index()]);
        let read = service
            .zip(delivery)
            .map(|(service, delivery)| service.read(self.machine.request(), &delivery));
        self.inbox = Some(Box::new(Inbox(read)));
        let span = trace::run(&self.machine.contract().name, self.machine.report());
        let result = self.conduct(&checks).instrument(span.clone()).await;
        match (&result, self.machine.phase()) {
            (Err(failure), Phase::Ask) if failure.kind == ErrorKind::Paused => {
                Step::Asks(Box::new(Waiting { driver: self, span }))
            }
            _ => Step::Ended(Box::new(self.end(&span, result))),
        }
    }
}

impl Waiting {
    pub(crate) fn model(&self) -> &Arc<dyn Model> {
        &self.driver.means.models[self.driver.machine.model_index()]
    }

    pub(crate) fn request(&self) -> &Request {
        self.driver.machine.request()
    }

    /// `None` if the call itself will give the same run again, which saves storing most inputs.
    pub(crate) fn checkpoint(&self) -> Option<Checkpoint> {
        let report = self.driver.machine.report();
        let is_as_called = report.attempts.is_empty() && report.examples.is_empty();
        if is_as_called {
            None
        } else {
            self.driver.machine.checkpoint()
        }
    }

    /// Sets the request's cost aside, as [`Admission::reserve`](super::admission::Admission::reserve) does.
    pub(crate) fn reserve(
        &self,
        cap: Option<&mut super::admission::BatchCap>,
        estimate: f64,
    ) -> Result<bool, Failure> {
        self.driver
            .means
            .admission
            .reserve(self.request(), self.driver.forecast(), cap, estimate)
    }

    /// Ends the run without its request.
    pub(crate) fn refuse<T>(mut self, failure: Failure) -> Result<Outcome<T>, Error> {
        self.driver.machine.advance(Event::Stopped(failure.clone()));
        self.driver.end(&self.span, Err(failure))
    }
}
