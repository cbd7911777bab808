//! Where accepted answers are kept, as texts by key. What they hold, and when they serve, is in `run/recall.rs`.

mod flights;
mod memory;
#[cfg(any(feature = "sqlite", feature = "postgres"))]
mod table;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use flights::Flight;
use flights::Flights;
use memory::Memory;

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
    shelf: Shelf,
    bounds: Bounds,
    flights: Arc<Flights>,
}

#[derive(Clone)]
enum Shelf {
    Memory(Arc<Memory>),
    #[cfg(any(feature = "sqlite", feature = "postgres"))]
    Table(table::Table),
}

#[derive(Clone, Copy)]
struct Bounds {
    expiry: Duration,
    /// Of keys and entries together.
    bytes: usize,
}

impl Cache {
    fn on(shelf: Shelf) -> Self {
        let bounds = Bounds {
            expiry: Duration::from_secs(24 * 3600),
            bytes: 64 << 20,
        };
        Self {
            shelf,
            bounds,
            flights: Arc::default(),
        }
    }

    /// A cache for this process alone.
    pub fn in_memory() -> Self {
        Self::on(Shelf::Memory(Arc::default()))
    }

    /// A cache in the table `structout_cache`, which it creates. Processes that open one store share it.
    ///
    /// # Errors
    /// If the table cannot be set up.
    #[cfg(any(feature = "sqlite", feature = "postgres"))]
    pub async fn open(store: &crate::store::Store) -> Result<Self, crate::store::StoreError> {
        Ok(Self::on(Shelf::Table(table::Table::open(store).await?)))
    }

    /// How long an answer serves after the model gave it. The default is a day.
    pub fn expiry(mut self, time: Duration) -> Self {
        self.bounds.expiry = time;
        self
    }

    /// The most text to keep. Past it, the oldest answers go. The default is 64 MiB.
    pub fn max_bytes(mut self, bytes: usize) -> Self {
        self.bounds.bytes = bytes;
        self
    }

    /// Removes every answer.
    ///
    /// # Errors
    /// `Unavailable` if the database fails.
    pub async fn clear(&self) -> Result<(), Failure> {
        match &self.shelf {
            Shelf::Memory(memory) => memory.clear(),
            #[cfg(any(feature = "sqlite", feature = "postgres"))]
            Shelf::Table(table) => table.clear().await.map_err(table::unavailable)?,
        }
        Ok(())
    }

    pub(crate) async fn get(&self, key: &str) -> Result<Option<Arc<str>>, Failure> {
        match &self.shelf {
            Shelf::Memory(memory) => Ok(memory.get(key, self.bounds)),
            #[cfg(any(feature = "sqlite", feature = "postgres"))]
            Shelf::Table(table) => table
                .get(key, self.bounds)
                .await
                .map_err(table::unavailable),
        }
    }

    pub(crate) async fn put(&self, key: &str, entry: Arc<str>) -> Result<(), Failure> {
        // It would push out all the others, and then itself.
        if key.len() + entry.len() > self.bounds.bytes {
            return Ok(());
        }
        match &self.shelf {
            Shelf::Memory(memory) => memory.put(key, entry, self.bounds),
            #[cfg(any(feature = "sqlite", feature = "postgres"))]
            Shelf::Table(table) => table
                .put(key, &entry, self.bounds)
                .await
                .map_err(table::unavailable)?,
        }
        Ok(())
    }

    pub(crate) fn join<'a>(&'a self, key: &'a str) -> Flight<'a> {
        self.flights.join(key)
    }
}

impl fmt::Debug for Cache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Bounds { expiry, bytes } = self.bounds;
        f.debug_struct("Cache")
            .field("expiry", &expiry)
            .field("max_bytes", &bytes)
            .finish_non_exhaustive()
    }
}
