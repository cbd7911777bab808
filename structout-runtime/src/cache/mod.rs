//! The response cache, which keeps texts by key. What they hold, and when they are used, is in
//! `strategy/cache.rs`.

mod memory;
mod single_flight;
#[cfg(any(feature = "sqlite", feature = "postgres"))]
mod table;

use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use memory::Memory;
pub(crate) use single_flight::Flight;
use single_flight::SingleFlight;
use tokio::time::Instant;

use crate::model::Failure;

/// Accepted answers, for [`Client::cache`](crate::Client::cache). Clones share them. See the
/// [guide](crate::guide::cost#the-response-cache).
///
/// ```
/// use structout_runtime::{Cache, testing::Scripted};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), structout_runtime::Error> {
/// let client = Scripted::texts([r#"{"value": 3}"#]).client().cache(Cache::in_memory());
/// let call = client.extract::<u8>("How many wheels has a tricycle?");
/// assert_eq!(call.clone().await?, 3);
/// assert!(call.run().await?.report.is_cached);
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
#[must_use]
pub struct Cache {
    backend: Backend,
    retention: Retention,
    /// The calls that are under way in this process, so that equal ones share one run.
    flights: Arc<SingleFlight>,
    /// Until when the database is left alone, since it has made a call wait and then failed.
    pub(crate) paused_until: Arc<Mutex<Option<Instant>>>,
}

#[derive(Clone)]
enum Backend {
    Memory(Arc<Memory>),
    #[cfg(any(feature = "sqlite", feature = "postgres"))]
    Table(table::Table),
}

/// How long entries are kept, and how many bytes of them.
#[derive(Clone, Copy)]
struct Retention {
    expiry: Duration,
    /// The maximum size of all keys and entries together.
    bytes: usize,
}

impl Cache {
    fn with_backend(backend: Backend) -> Self {
        let retention = Retention {
            expiry: Duration::from_secs(24 * 3600),
            bytes: 64 << 20,
        };
        Self {
            backend,
            retention,
            flights: Arc::default(),
            paused_until: Arc::default(),
        }
    }

    /// Makes a cache for this process alone.
    pub fn in_memory() -> Self {
        Self::with_backend(Backend::Memory(Arc::default()))
    }

    /// Opens a cache in the table `structout_cache`, which it creates. Processes that open one
    /// store share it.
    ///
    /// # Errors
    /// If the table cannot be set up.
    #[cfg(any(feature = "sqlite", feature = "postgres"))]
    pub async fn open(store: &crate::store::Store) -> Result<Self, crate::store::StoreError> {
        Ok(Self::with_backend(Backend::Table(
            table::Table::open(store).await?,
        )))
    }

    /// Sets how long an answer is used after the model gave it. The default is a day.
    #[doc(alias = "ttl")]
    pub fn expiry(mut self, time: Duration) -> Self {
        self.retention.expiry = time;
        self
    }

    /// Sets the maximum size of the stored text. Past it, the oldest answers are evicted. The
    /// default is 64 MiB.
    pub fn max_bytes(mut self, bytes: usize) -> Self {
        self.retention.bytes = bytes;
        self
    }

    /// Removes every answer.
    ///
    /// # Errors
    /// `Unavailable` if the database fails.
    pub async fn clear(&self) -> Result<(), Failure> {
        match &self.backend {
            Backend::Memory(memory) => memory.clear(),
            #[cfg(any(feature = "sqlite", feature = "postgres"))]
            Backend::Table(table) => table.clear().await.map_err(table::unavailable)?,
        }
        Ok(())
    }

    pub(crate) async fn get(&self, key: &str) -> Result<Option<Arc<str>>, Failure> {
        match &self.backend {
            Backend::Memory(memory) => Ok(memory.get(key, self.retention)),
            #[cfg(any(feature = "sqlite", feature = "postgres"))]
            Backend::Table(table) => table
                .get(key, self.retention)
                .await
                .map_err(table::unavailable),
        }
    }

    pub(crate) async fn put(&self, key: &str, entry: Arc<str>) -> Result<(), Failure> {
        // An entry this large would evict all the others, and then itself.
        if key.len() + entry.len() > self.retention.bytes {
            return Ok(());
        }
        match &self.backend {
            Backend::Memory(memory) => memory.put(key, entry, self.retention),
            #[cfg(any(feature = "sqlite", feature = "postgres"))]
            Backend::Table(table) => table
                .put(key, &entry, self.retention)
                .await
                .map_err(table::unavailable)?,
        }
        Ok(())
    }

    /// Joins the equal calls that are under way for `key`, or becomes the first of them.
    pub(crate) fn join<'a>(&'a self, key: &'a str) -> Flight<'a> {
        self.flights.join(key)
    }
}

impl fmt::Debug for Cache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Retention { expiry, bytes } = self.retention;
        f.debug_struct("Cache")
            .field("expiry", &expiry)
            .field("max_bytes", &bytes)
            .finish_non_exhaustive()
    }
}
