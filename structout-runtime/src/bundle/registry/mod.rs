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
mod slips;
mod stage;
mod undo;

use std::time::Duration;

pub use counts::{Agreement, Counts};
pub(super) use counts::{Tallies, TallyKey};
pub use gate::Demands;
pub use log::LogEntry;
pub use node::{Node, Release, Traffic, Trial};
pub use published::Published;
pub use stage::Stage;

use super::BundleError;
use crate::store::{Store, StoreError, Tx};

const MIGRATIONS: &[&str] = &[include_str!("tables.sql")];
const ADDITIONS: &[&str] = &[include_str!("additions.sql")];
const DEFAULT_RETENTION: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// Immutable bundles and the releases that point at them. Each change is one transaction, which also writes the
/// audit log. Changes from any number of processes apply one after the other.
#[derive(Clone, Debug)]
pub struct Registry {
    store: Store,
    actor: String,
    reason: Option<String>,
    retention: Duration,
    is_dry_run: bool,
    /// Only a registry that was opened without a change can lack their tables.
    has_additions: bool,
}

impl Registry {
    /// Opens the registry in a store, and creates or migrates its tables.
    ///
    /// # Errors
    /// If the database fails, or a newer release has migrated the tables.
    pub async fn open(store: Store) -> Result<Self, BundleError> {
        store.migrate("bundle", MIGRATIONS).await?;
        store.migrate("bundle additions", ADDITIONS).await?;
        Ok(Self::on(store, true))
    }

    /// Opens a registry that exists, and changes no table: for reading, and for a [dry run](Registry::dry_run).
    ///
    /// # Errors
    /// `NotFound` if the store has no registry, and as [`Registry::open`].
    pub async fn open_existing(store: Store) -> Result<Self, BundleError> {
        if !store.is_migrated("bundle", MIGRATIONS).await? {
            return Err(BundleError::NotFound(
                "there is no registry in this database".to_owned(),
            ));
        }
        let has_additions = store.is_migrated("bundle additions", ADDITIONS).await?;
        Ok(Self::on(store, has_additions))
    }

    fn on(store: Store, has_additions: bool) -> Self {
        let actor = "unknown".to_owned();
        Self {
            store,
            actor,
            reason: None,
            retention: DEFAULT_RETENTION,
            is_dry_run: false,
            has_additions,
        }
    }

    /// Says why the changes are made, for the audit log.
    #[must_use]
    pub fn reason(self, reason: impl Into<String>) -> Self {
        Self {
            reason: Some(reason.into()),
            ..self
        }
    }

    /// Has each change checked and answered as usual, and then taken back.
    #[must_use]
    pub fn dry_run(self) -> Self {
        Self {
            is_dry_run: true,
            ..self
        }
    }

    /// Names who makes the changes, for the audit log.
    #[must_use]
    pub fn actor(self, actor: impl Into<String>) -> Self {
        Self {
            actor: actor.into(),
            ..self
        }
    }

    /// How long a bundle must have been disabled before it can be deleted. The default is 30 days.
    #[must_use]
    pub fn retention(self, retention: Duration) -> Self {
        Self { retention, ..self }
    }

    async fn begin(&self) -> Result<Tx, BundleError> {
        let mut tx = self.store.write("bundle").await?;
        // Within the change, so that a dry run takes this back too.
        if !self.has_additions {
            tx.migrate("bundle additions", ADDITIONS).await?;
        }
        Ok(tx)
    }
}

impl From<StoreError> for BundleError {
    fn from(error: StoreError) -> Self {
        Self::Unavailable(error.to_string())
    }
}
