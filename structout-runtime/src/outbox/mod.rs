//! Side effects that outlive a crash, and that a retry does not repeat.
//!
//! The application records an [`Intent`] under an idempotency key. A [`Dispatcher`] delivers it to
//! a [`Destination`] at least once, and every repeat of the intent gets the first result. The
//! effect happens only once if the destination honours the key.

mod canonical;
mod destination;
mod dispatcher;
mod entry;
mod error;
mod exact;
mod intent;
mod table;

use std::time::Duration;

pub use destination::{Delivery, DeliveryError, Destination};
pub use dispatcher::Dispatcher;
pub use entry::{Counts, Entry, Recorded, State};
pub use error::OutboxError;
pub use intent::Intent;
use serde::Serialize;

use self::canonical::Canonical;
use crate::store::Store;

/// The largest number of entries that one call of `list` returns.
const MAX_PAGE_SIZE: usize = 1000;
/// The first pause between two reads in `wait`. The pause then doubles, up to the maximum.
const FIRST_POLL_INTERVAL: Duration = Duration::from_millis(5);
const MAX_POLL_INTERVAL: Duration = Duration::from_millis(250);

/// A transactional outbox: the intents in one [`Store`]. Clones share the store's pool.
///
/// ```
/// use serde_json::{Value, json};
/// use structout_runtime::outbox::{Delivery, DeliveryError, Destination, Entry, Intent, Outbox};
/// use structout_runtime::store::Store;
///
/// struct Bank;
///
/// impl Destination for Bank {
///     async fn deliver(&self, _: &Entry) -> Result<Delivery, DeliveryError> {
///         Ok(Delivery::Done(json!("receipt 17")))
///     }
///
///     async fn look_up(&self, _: &Entry) -> Result<Option<Value>, DeliveryError> {
///         Ok(None)
///     }
/// }
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let temporary = tempfile::tempdir()?;
/// # let path = temporary.path().join("shop.db");
/// let outbox = Outbox::open(Store::open(path).await?).await?;
/// let refund = Intent::new("refund:A-102", "refund", json!({"cents": 250}))?;
/// outbox.record(&refund).await?;
/// assert_eq!(outbox.dispatcher("refund", Bank).drain().await?, 1);
///
/// // A repeat sends nothing, and gets the first result.
/// let again = outbox.record(&refund).await?;
/// assert!(again.repeated);
/// assert_eq!(again.entry.result::<String>()?.unwrap(), "receipt 17");
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct Outbox {
    store: Store,
}

impl Outbox {
    /// Creates the outbox's table, or migrates it. Any number of processes may do so at once.
    pub async fn open(store: Store) -> Result<Self, OutboxError> {
        store.migrate(table::COMPONENT, table::MIGRATIONS).await?;
        Ok(Self { store })
    }

    /// Opens an outbox that exists, and changes no table. Returns `None` if the store has no
    /// outbox.
    pub async fn open_existing(store: Store) -> Result<Option<Self>, OutboxError> {
        let exists = store
            .is_migrated(table::COMPONENT, table::MIGRATIONS)
            .await?;
        Ok(exists.then_some(Self { store }))
    }

    /// Records an intent, outside any transaction of the application.
    ///
    /// A repeat changes nothing and gets the first entry, with its result once there is one. The
    /// same key with another action or other arguments is an [`OutboxError::Conflict`].
    pub async fn record(&self, intent: &Intent) -> Result<Recorded, OutboxError> {
        let mut pooled = self.store.acquire().await?;
        table::record(pooled.as_connection(), intent).await
    }

    /// Like [`record`](Self::record), but the intent commits or rolls back with the application's
    /// transaction, which must be on this outbox's database. The count of a conflict rolls back
    /// too.
    #[cfg(all(feature = "sqlx-0_9", feature = "sqlite"))]
    pub async fn record_in_sqlite(
        &self,
        transaction: &mut sqlx::Transaction<'_, sqlx::Sqlite>,
        intent: &Intent,
    ) -> Result<Recorded, OutboxError> {
        table::record(crate::store::Connection::Sqlite(transaction), intent).await
    }

    /// Like [`record`](Self::record), but the intent commits or rolls back with the application's
    /// transaction, which must be on this outbox's database. The count of a conflict rolls back
    /// too.
    #[cfg(all(feature = "sqlx-0_9", feature = "postgres"))]
    pub async fn record_in_postgres(
        &self,
        transaction: &mut sqlx::Transaction<'_, sqlx::Postgres>,
        intent: &Intent,
    ) -> Result<Recorded, OutboxError> {
        table::record(crate::store::Connection::Postgres(transaction), intent).await
    }

    /// Creates a worker that delivers the intents of one `action`.
    pub fn dispatcher<D: Destination>(
        &self,
        action: impl Into<String>,
        destination: D,
    ) -> Dispatcher<D> {
        Dispatcher::new(self.store.clone(), action.into(), destination)
    }

    /// Returns the entry under `key`, if there is one.
    pub async fn get(&self, key: &str) -> Result<Option<Entry>, OutboxError> {
        let mut pooled = self.store.acquire().await?;
        Ok(table::find(&mut pooled.as_connection(), key).await?)
    }

    /// Returns the entry under `key`, or `NotFound`.
    async fn get_existing(&self, key: &str) -> Result<Entry, OutboxError> {
        self.get(key)
            .await?
            .ok_or_else(|| OutboxError::not_found(key))
    }

    /// Waits until the entry is delivered, dead or cancelled, or until `limit` has passed, and
    /// returns the entry as it then stands.
    pub async fn wait(&self, key: &str, limit: Duration) -> Result<Entry, OutboxError> {
        let started = tokio::time::Instant::now();
        let mut interval = FIRST_POLL_INTERVAL;
        loop {
            let entry = self.get_existing(key).await?;
            let remaining = limit.saturating_sub(started.elapsed());
            let is_settled = matches!(
                entry.state,
                State::Delivered | State::Dead | State::Cancelled
            );
            if is_settled || remaining.is_zero() {
                return Ok(entry);
            }

            tokio::time::sleep(interval.min(remaining)).await;
            interval = (interval * 2).min(MAX_POLL_INTERVAL);
        }
    }

    /// Records a result that came by callback, or that a person found, whatever the entry's state.
    ///
    /// The first result stands. An equal result is a repeat, and a different one is an
    /// [`OutboxError::ResultConflict`].
    pub async fn complete(
        &self,
        key: &str,
        result: impl Serialize,
    ) -> Result<Recorded, OutboxError> {
        let result = Canonical::of("the result", result)?;
        table::complete(&self.store, key, &result).await
    }

    /// Returns up to `limit` entries in one state, oldest first, and at most 1,000. For the next
    /// page, pass the last entry's `id` as `after`. The dead letters are `list(State::Dead, None,
    /// 100)`.
    pub async fn list(
        &self,
        state: State,
        after: Option<i64>,
        limit: usize,
    ) -> Result<Vec<Entry>, OutboxError> {
        let limit = limit.min(MAX_PAGE_SIZE) as i64;
        Ok(table::list(&self.store, state, after.unwrap_or(0), limit).await?)
    }

    /// Gives a dead letter or a cancelled entry a fresh set of attempts. An entry that is in doubt
    /// is looked up first.
    pub async fn retry(&self, key: &str) -> Result<Entry, OutboxError> {
        if let Some(entry) = table::retry(&self.store, key).await? {
            return Ok(entry);
        }

        let entry = self.get_existing(key).await?;
        Err(OutboxError::NotDead {
            key: entry.key,
            state: entry.state,
        })
    }

    /// Cancels an entry that is pending or dead. A repeat of its intent gets the cancelled entry,
    /// and is not sent either. An entry that is in doubt may have taken effect all the same.
    pub async fn cancel(&self, key: &str, reason: &str) -> Result<Entry, OutboxError> {
        if let Some(entry) = table::cancel(&self.store, key, reason).await? {
            return Ok(entry);
        }

        let entry = self.get_existing(key).await?;
        Err(OutboxError::UnderWay {
            key: entry.key,
            state: entry.state,
        })
    }

    /// Counts the backlog, the dead letters and the conflicts, for monitoring. It reads the whole
    /// table.
    pub async fn counts(&self) -> Result<Counts, OutboxError> {
        Ok(table::counts(&self.store).await?)
    }

    /// Deletes the entries that were delivered at least `age` ago, and returns their number. Their
    /// keys can then be used again, so choose an age after which no repeat can come.
    pub async fn purge(&self, age: Duration) -> Result<u64, OutboxError> {
        Ok(table::purge(&self.store, age).await?)
    }
}
