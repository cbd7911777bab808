//! How the driver sends one request, or waits before a retry.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};
use tracing::Instrument;

use super::admission::{Denial, RateLimitScope};
use super::context::catch_panic;
use super::machine::{Event, RequestStats};
use super::{AttemptOutcome, Driver, Stop, trace};
use crate::model::{Delta, ErrorKind, Failure, Model, Reply, Sink};

impl Driver {
    /// Gets the result of the machine's request, from the model or from the mailbox.
    pub(super) async fn ask(&mut self) -> Result<Event, Stop> {
        if let Some(mailbox) = &self.context.mailbox {
            return self.ask_by_mail(&*mailbox.clone());
        }
        Ok(catch_panic(self.ask_model())
            .await
            .unwrap_or_else(Event::Stopped))
    }

    /// Waits before a retry. In a provider's batch, the next round is wait enough.
    pub(super) async fn wait(&self, delay: Duration) -> Event {
        if self.is_batched() {
            return Event::Waited;
        }

        // There is no point in waiting for a retry that the limits on requests or tokens forbid.
        let admission = &self.context.admission;
        if let Err(failure) = admission.check_counts() {
            return Event::Stopped(failure);
        }

        let cause = self
            .machine
            .report()
            .attempts
            .last()
            .map(|attempt| attempt.outcome);
        if cause == Some(AttemptOutcome::Failed(ErrorKind::RateLimited)) {
            admission.cool_down(self.scope(), delay);
        }
        sleep(delay).await;
        Event::Waited
    }

    fn model(&self) -> &dyn Model {
        &*self.context.models[self.machine.model_index()]
    }

    fn scope(&self) -> RateLimitScope<'_> {
        RateLimitScope {
            profile: self.machine.profile(),
            fallbacks: self.context.models.len() - 1 - self.machine.model_index(),
        }
    }

    /// Prepares the model, has the request admitted, and sends it.
    async fn ask_model(&mut self) -> Event {
        // Preparing, such as downloading a model, does not count against the deadline.
        let preparing = Instant::now();
        if let Err(failure) = self.model().prepare().await {
            return Event::NotSent(failure);
        }
        self.started += preparing.elapsed();

        let request = self.machine.request();
        let has_stored_reply = self.model().has_reply(request);
        let admission = &self.context.admission;
        let permit = match admission
            .admit(self.scope(), request, has_stored_reply, self.time_left())
            .await
        {
            Ok(permit) => permit,
            Err(Denial::OverBudget(failure)) => return Event::Stopped(failure),
            Err(Denial::RateLimited(failure)) => return Event::NotSent(failure),
        };
        self.started += permit.excused_wait;
        if self.time_left().is_zero() {
            return Event::Stopped(self.deadline_failure());
        }

        let sent = Instant::now();
        let reply_began = AtomicBool::new(false);
        let result = self.send(&reply_began).await;
        self.context
            .admission
            .release(self.scope(), permit, &result);

        // A provider can finish and bill a request whose reply never reached us.
        let is_reply_lost = result.as_ref().is_err_and(|failure| {
            failure.kind == ErrorKind::Timeout || reply_began.load(Ordering::Relaxed)
        });
        let stats = RequestStats {
            latency: sent.elapsed(),
            time_left: self.time_left(),
            lost_reply_cost: if is_reply_lost {
                self.forecast().cost
            } else {
                None
            },
        };
        Event::Replied(result, stats)
    }

    /// Sends the request within its timeout, and passes a streamed reply on to the stream.
    async fn send(&self, reply_began: &AtomicBool) -> Result<Reply, Failure> {
        let sink = self.context.stream_queue.as_ref().map(|stream_queue| {
            stream_queue.begin(&self.machine);
            // Parts that were re-asked are shown only once they have been put into the answer.
            let is_whole_answer = !self.machine.asks_for_parts();
            move |delta: Delta<'_>| {
                reply_began.store(true, Ordering::Relaxed);
                if is_whole_answer {
                    stream_queue.push_delta(delta, &self.machine.contract().name)
                }
            }
        });

        let request = self.machine.request();
        let span = trace::request(self.model().profile(), request, sink.is_some());
        let reply = self
            .model()
            .send(request, sink.as_ref().map(|sink| sink as Sink<'_>))
            .instrument(span.clone());

        let time_left = self.time_left();
        let limit = self.machine.task().limits.request_timeout;
        let result = match timeout(limit.min(time_left), reply).await {
            Ok(result) => result,
            Err(_) if limit < time_left => {
                let message = format!(
                    "no whole reply came in {limit:?}; raise `request_timeout` or try later"
                );
                Err(Failure::new(ErrorKind::Timeout, message))
            }
            Err(_) => Err(self.deadline_failure()),
        };
        trace::end_request(&span, &result);
        result
    }
}
