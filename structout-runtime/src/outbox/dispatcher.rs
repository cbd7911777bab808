use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use serde_json::Value;

use super::canonical::Canonical;
use super::destination::Fault;
use super::table::{self, Release};
use super::{Delivery, DeliveryError, Destination, Entry, OutboxError, State};
use crate::backoff::backoff;
use crate::store::Store;

const MAX_DOUBLINGS: u64 = 8;

/// Delivers the intents of one action, one at a time. Run clones, or more processes, to deliver in parallel.
///
/// Dropping one of its futures is like a crash: the entry is taken up again when its lease ends.
pub struct Dispatcher<D> {
    store: Store,
    action: String,
    destination: Arc<D>,
    settings: Settings,
}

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

    /// The longest wait for one delivery or lookup. The default is 30 seconds.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.settings.timeout = timeout;
        self
    }

    /// How long an entry stays with a worker that does not report. It must be more than twice the time-out,
    /// since an attempt can be a lookup and a delivery. The default is 90 seconds.
    pub fn lease(mut self, lease: Duration) -> Self {
        self.settings.lease = lease;
        self
    }

    /// The pause after the first failure. It doubles up to 256 times this, less up to 25% jitter.
    /// The default is 1 second.
    pub fn backoff(mut self, first: Duration) -> Self {
        self.settings.backoff = first;
        self
    }

    /// The attempts before an entry becomes a dead letter. One that is in doubt then gets a last lookup.
    /// The default is 12.
    pub fn max_attempts(mut self, attempts: u32) -> Self {
        self.settings.max_attempts = attempts.into();
        self
    }

    /// How long an accepted entry waits for its callback before it is looked up. The default is 10 minutes.
    pub fn callback_wait(mut self, wait: Duration) -> Self {
        self.settings.callback_wait = wait;
        self
    }

    /// How long [`run`](Self::run) rests when nothing is due or the database fails. The default is 500 ms.
    pub fn poll(mut self, interval: Duration) -> Self {
        self.settings.poll = interval;
        self
    }

    /// Makes one attempt on the entry that has been due the longest, and says whether there was one.
    /// A destination's failure is not an error here: it goes into the entry.
    pub async fn step(&self) -> Result<bool, OutboxError> {
        self.settings.check()?;
        let Some(entry) = table::claim(&self.store, &self.action, self.settings.lease).await?
        else {
            return Ok(false);
        };
        let release = match self.attempt(&entry).await {
            Ok(Some(Delivery::Done(result))) => {
                self.finish(&entry, result).await?;
                return Ok(true);
            }
            Ok(Some(Delivery::Accepted)) => Release {
                state: State::Accepted,
                due_in: Some(self.settings.callback_wait),
                in_doubt: true,
                error: None,
            },
            Ok(None) => Release {
                state: State::Dead,
                due_in: None,
                in_doubt: entry.in_doubt,
                error: None,
            },
            Err(error) => self.settings.after_failure(&entry, error),
        };
        self.release(&entry, release).await?;
        Ok(true)
    }

    /// Makes attempts until nothing is due, and says how many. Entries in backoff stay behind.
    pub async fn drain(&self) -> Result<u64, OutboxError> {
        let mut attempts = 0;
        while self.step().await? {
            attempts += 1;
        }
        Ok(attempts)
    }

    /// Delivers until `shutdown` is ready, and finishes the attempt in hand before it returns.
    /// It logs database failures and outlasts them. Only a bad setting is an error.
    pub async fn run(&self, shutdown: impl Future<Output = ()>) -> Result<(), OutboxError> {
        self.settings.check()?;
        let mut shutdown = pin!(shutdown);
        while shutdown.as_mut().now_or_never().is_none() {
            match self.step().await {
                Ok(true) => continue,
                Ok(false) => {}
                Err(error) => {
                    tracing::warn!(action = %self.action, %error, "the outbox's database failed")
                }
            }
            if tokio::time::timeout(self.settings.poll, shutdown.as_mut())
                .await
                .is_ok()
            {
                break;
            }
        }
        Ok(())
    }

    /// `None` means that the attempts are used up and nothing was sent.
    async fn attempt(&self, entry: &Entry) -> Result<Option<Delivery>, DeliveryError> {
        // The last lookup is bounded too, since it may be what kills the workers.
        if entry.in_doubt && entry.attempts <= self.settings.max_attempts + 1 {
            let found = self
                .guarded("lookup", async { self.destination.look_up(entry).await })
                .await?;
            if let Some(result) = found {
                return Ok(Some(Delivery::Done(result)));
            }
        }
        if entry.attempts > self.settings.max_attempts {
            return Ok(None);
        }
        self.guarded("delivery", async { self.destination.deliver(entry).await })
            .await
            .map(Some)
    }

    async fn guarded<T>(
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

    async fn finish(&self, entry: &Entry, result: Value) -> Result<(), OutboxError> {
        match Canonical::of("the result", result) {
            Ok(result) => match table::complete(&self.store, &entry.key, &result).await {
                // An earlier result stands, and the disagreement has been counted.
                Ok(_) | Err(OutboxError::ResultConflict { .. }) => Ok(()),
                Err(error) => Err(error),
            },
            Err(error) => {
                let error = Some(format!("it took effect, but {error}"));
                self.release(
                    entry,
                    Release {
                        state: State::Dead,
                        due_in: None,
                        in_doubt: true,
                        error,
                    },
                )
                .await
            }
        }
    }

    async fn release(&self, entry: &Entry, release: Release) -> Result<(), OutboxError> {
        if release.state == State::Dead {
            tracing::warn!(action = %self.action, entry = entry.id, "giving up on an outbox entry");
        }
        Ok(table::release(&self.store, entry, release).await?)
    }
}

impl Settings {
    fn check(&self) -> Result<(), OutboxError> {
        let Self { lease, timeout, .. } = *self;
        let problem = if self.max_attempts == 0 || timeout.is_zero() {
            "a dispatcher's attempts and time-out must be above zero".to_owned()
        } else if lease <= timeout.saturating_mul(2) {
            format!(
                "a dispatcher's lease ({lease:?}) must be more than twice its time-out ({timeout:?})"
            )
        } else {
            return Ok(());
        };
        Err(OutboxError::Invalid(problem))
    }

    fn after_failure(&self, entry: &Entry, error: DeliveryError) -> Release {
        // Doubt lasts until there is a result: a request that timed out can still land after a lookup.
        let in_doubt = entry.in_doubt || error.fault == Fault::Unknown;
        let allowed = self.max_attempts + u64::from(in_doubt);
        let (state, due_in) = if error.fault == Fault::Permanent || entry.attempts >= allowed {
            (State::Dead, None)
        } else {
            (State::Pending, Some(self.pause(entry.attempts)))
        };
        Release {
            state,
            due_in,
            in_doubt,
            error: Some(error.message),
        }
    }

    fn pause(&self, attempts: u64) -> Duration {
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
