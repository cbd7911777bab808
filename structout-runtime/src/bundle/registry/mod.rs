//! Published bundles, and the releases that point at them.

mod counts;
mod gate;
mod hold;
mod json;
mod log;
mod node;
mod publish;
mod published;
mod release;
mod retire;
mod stage;

use std::time::Duration;

pub use counts::Counts;
pub(super) use counts::{Tallies, TallyKey};
pub use log::LogEntry;
pub use node::{Node, Release, Traffic, Trial};
pub use published::Published;
pub use stage::Stage;

use super::BundleError;
use crate::store::{Store, StoreError, Tx};

const MIGRATIONS: &[&str] = &[include_str!("tables.sql")];
const DEFAULT_RETENTION: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// Immutable bundles and the releases that point at them. Each change is one transaction, which also writes the
/// audit log. Changes from any number of processes apply one after the other.
#[derive(Clone, Debug)]
pub struct Registry {
    store: Store,
    actor: String,
    retention: Duration,
}

impl Registry {
    /// Opens the registry in a store, and creates or migrates its tables.
    ///
    /// # Errors
    /// If the database fails, or a newer release has migrated the tables.
    pub async fn open(store: Store) -> Result<Self, BundleError> {
        store.migrate("bundle", MIGRATIONS).await?;
        Ok(Self { store, actor: "unknown".to_owned(), retention: DEFAULT_RETENTION })
    }

    /// Names who makes the changes, for the audit log.
    #[must_use]
    pub fn actor(self, actor: impl Into<String>) -> Self {
        Self { actor: actor.into(), ..self }
    }

    /// How long a bundle must have been disabled before it can be deleted. The default is 30 days.
    #[must_use]
    pub fn retention(self, retention: Duration) -> Self {
        Self { retention, ..self }
    }

    async fn begin(&self) -> Result<Tx, BundleError> {
        Ok(self.store.write("bundle").await?)
    }
}

impl From<StoreError> for BundleError {
    fn from(error: StoreError) -> Self {
        Self::Unavailable(error.to_string())
    }
}
