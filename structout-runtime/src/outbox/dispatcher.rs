//! The worker that leases due entries, delivers them, and schedules their retries.
//!
//! An entry is a recorded intent to carry out a side effect. A lease reserves it for one worker for
//! a time. An entry is in doubt if an attempt may have taken effect without giving a result, and is
//! then looked up at the destination before it is sent again.

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use serde_json::Value;

use super::canonical::Canonical;
use super::destination::{Delivery, DeliveryError, DeliveryErrorKind, Destination};
use super::entry::{Entry, State};
use super::error::OutboxError;
use super::table::{self, LeaseRelease};
use crate::backoff::backoff;
use crate::store::Store;

/// The backoff stops growing after this many doublings.
const MAX_DOUBLINGS: u64 = 8;

/// Delivers the intents of one action, one at a time. Run clones, or more processes, to deliver in
/// parallel.
///
/// Dropping one of its futures is like a crash: the entry is claimed again when its lease ends.
pub struct Dispatcher<D> {
    store: Store,
    action: String,
    destination: Arc<D>,
    settings: Settings,
}

/// A dispatcher's limits and intervals. The setter of the same name documents each one.
#[derive(Clone, Copy, Debug)]
struct Settings {
    timeout: Duration,
    lease: Duration,
    backoff: Duration,
    max_attempts: u64,
    callback_wait: Duration,
    poll: Duration,
}

impl<D: Destination> Dispatcher<D> {
    pub(super) fn new(store: Store, action: String, destination: D) -> Self {
        let settings = Settings {
            timeout: Duration::from_secs(30),
            lease: Duration::from_secs(90),
            backoff: Duration::from_secs(1),
            max_attempts: 12,
            callback_wait: Duration::from_secs(600),
            poll: Duration::from_millis(500),
        };
        Self {
            store,
            action,
            destination: Arc::new(destination),
            settings,
        }
    }

    /// Sets the longest wait for one delivery or lookup. The default is 30 seconds.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.settings.timeout = timeout;
        self
    }

    /// Sets how long an entry stays with a worker that does not report. The lease must be more than
    /// twice the timeout, since an attempt can be a lookup and a delivery. The default is 90
    /// seconds.
    pub fn lease(mut self, lease: Duration) -> Self {
        self.settings.lease = lease;
        self
    }

    /// Sets the delay after the first failure. The delay doubles up to 256 times this, less up to
    /// 25% jitter. The default is 1 second.
    pub fn backoff(mut self, first: Duration) -> Self {
        self.settings.backoff = first;
        self
    }

    /// Sets the number of attempts before an entry becomes a dead letter. An entry that is in doubt
    /// then gets one last lookup. The default is 12.
    pub fn max_attempts(mut self, attempts: u32) -> Self {
        self.settings.max_attempts = attempts.into();
        self
    }

    /// Sets how long an accepted entry waits for its callback before it is looked up. The default
    /// is 10 minutes.
    pub fn callback_wait(mut self, wait: Duration) -> Self {
        self.settings.callback_wait = wait;
        self
    }

    /// Sets how long [`run`](Self::run) sleeps when nothing is due or the database fails. The
    /// default is 500 ms.
    pub fn poll(mut self, interval: Duration) -> Self {
        self.settings.poll = interval;
        self
    }

    /// Makes one attempt on the entry that has been due the longest. Returns false if none was due.
    /// A destination's failure is not an error here: it is recorded in the entry.
    pub async fn step(&self) -> Result<bool, OutboxError> {
        self.settings.validate()?;
        let Some(entry) = table::claim(&self.store, &self.action, self.settings.lease).await?
        else {
            return Ok(false);
        };

        let release = match self.attempt(&entry).await {
            Ok(Some(Delivery::Done(result))) => {
                self.store_result(&entry, result).await?;
                return Ok(true);
            }
            Ok(Some(Delivery::Accepted)) => LeaseRelease {
                state: State::Accepted,
                due_in: Some(self.settings.callback_wait),
                in_doubt: true,
                error: None,
            },
            // The attempts are used up.
            Ok(None) => LeaseRelease::dead_letter(entry.in_doubt, None),
            Err(error) => self.settings.after_failure(&entry, error),
        };
        self.release(&entry, release).await?;
        Ok(true)
    }

    /// Makes attempts until nothing is due, and returns their number. It does not wait for entries
    /// that are in backoff.
    pub async fn drain(&self) -> Result<u64, OutboxError> {
        let mut attempts = 0;
        while self.step().await? {
            attempts += 1;
        }
        Ok(attempts)
    }

    /// Delivers until `shutdown` is ready, and finishes the current attempt before it returns.
    /// Database failures are logged and retried, so only a bad setting is an error.
    pub async fn run(&self, shutdown: impl Future<Output = ()>) -> Result<(), OutboxError> {
        self.settings.validate()?;

        let mut shutdown = pin!(shutdown);
        while shutdown.as_mut().now_or_never().is_none() {
            match self.step().await {
                Ok(true) => continue,
                Ok(false) => {}
                Err(error) => {
                    tracing::warn!(action = %self.action, %error, "the outbox's database failed")
                }
            }

            let sleep = tokio::time::timeout(self.settings.poll, shutdown.as_mut());
            let is_shut_down = sleep.await.is_ok();
            if is_shut_down {
                break;
            }
        }
        Ok(())
    }

    /// Looks the entry up if it is in doubt, and delivers it if that finds nothing. Returns `None`
    /// if the attempts are used up and nothing was sent.
    async fn attempt(&self, entry: &Entry) -> Result<Option<Delivery>, DeliveryError> {
        // There is only one lookup after the last attempt. If the lookup is what crashes the
        // workers, the entry would otherwise be claimed for ever.
        if entry.in_doubt && entry.attempts <= self.settings.max_attempts + 1 {
            let found = self
                .call_destination("lookup", async { self.destination.look_up(entry).await })
                .await?;
            if let Some(result) = found {
                return Ok(Some(Delivery::Done(result)));
            }
        }

        if entry.attempts > self.settings.max_attempts {
            return Ok(None);
        }
        self.call_destination("delivery", async { self.destination.deliver(entry).await })
            .await
            .map(Some)
    }

    /// Awaits a call to the destination, and turns a timeout or a panic into an unknown outcome.
    async fn call_destination<T>(
        &self,
        what: &str,
        call: impl Future<Output = Result<T, DeliveryError>>,
    ) -> Result<T, DeliveryError> {
        let limit = self.settings.timeout;
        match tokio::time::timeout(limit, AssertUnwindSafe(call).catch_unwind()).await {
            Ok(Ok(result)) => result,
            Ok(Err(_)) => Err(DeliveryError::unknown(format!("the {what} panicked"))),
            Err(_) => Err(DeliveryError::unknown(format!(
                "the {what} timed out after {limit:?}"
            ))),
        }
    }

    /// Stores a delivery's result. A result that cannot be stored makes the entry a dead letter.
    async fn store_result(&self, entry: &Entry, result: Value) -> Result<(), OutboxError> {
        let result = match Canonical::of("the result", result) {
            Ok(result) => result,
            Err(error) => {
                let message = format!("it took effect, but {error}");
                let release = LeaseRelease::dead_letter(true, Some(message));
                return self.release(entry, release).await;
            }
        };

        match table::complete(&self.store, &entry.key, &result).await {
            // An earlier result stands, and the disagreement has been counted.
            Ok(_) | Err(OutboxError::ResultConflict { .. }) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// Ends the lease on an entry that has no result yet.
    async fn release(&self, entry: &Entry, release: LeaseRelease) -> Result<(), OutboxError> {
        if release.state == State::Dead {
            tracing::warn!(action = %self.action, entry = entry.id, "giving up on an outbox entry");
        }
        Ok(table::release(&self.store, entry, release).await?)
    }
}

impl Settings {
    fn validate(&self) -> Result<(), OutboxError> {
        let Self { lease, timeout, .. } = *self;
        if self.max_attempts == 0 || timeout.is_zero() {
            return Err(OutboxError::Invalid(
                "a dispatcher's attempts and time-out must be above zero".to_owned(),
            ));
        }
        if lease <= timeout.saturating_mul(2) {
            return Err(OutboxError::Invalid(format!(
                "a dispatcher's lease ({lease:?}) must be more than twice its time-out \
                 ({timeout:?})"
            )));
        }
        Ok(())
    }

    /// Decides whether a failed attempt leads to a retry or to a dead letter.
    fn after_failure(&self, entry: &Entry, error: DeliveryError) -> LeaseRelease {
        // Doubt lasts until there is a result: a request that timed out can still land after a
        // lookup.
        let in_doubt = entry.in_doubt || error.kind == DeliveryErrorKind::Unknown;

        // An entry in doubt gets one more attempt, for its last lookup.
        let allowed = self.max_attempts + u64::from(in_doubt);
        if error.kind == DeliveryErrorKind::Permanent || entry.attempts >= allowed {
            return LeaseRelease::dead_letter(in_doubt, Some(error.message));
        }

        LeaseRelease {
            state: State::Pending,
            due_in: Some(self.retry_delay(entry.attempts)),
            in_doubt,
            error: Some(error.message),
        }
    }

    /// Returns the backoff that follows this number of attempts.
    fn retry_delay(&self, attempts: u64) -> Duration {
        let doublings = attempts.saturating_sub(1).min(MAX_DOUBLINGS);
        backoff(self.backoff, doublings as u32)
    }
}

impl<D> Clone for Dispatcher<D> {
    fn clone(&self) -> Self {
        Self {
            store: self.store.clone(),
            action: self.action.clone(),
            destination: Arc::clone(&self.destination),
            settings: self.settings,
        }
    }
}

impl<D> std::fmt::Debug for Dispatcher<D> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Dispatcher")
            .field("action", &self.action)
            .field("settings", &self.settings)
            .finish_non_exhaustive()
    }
}
