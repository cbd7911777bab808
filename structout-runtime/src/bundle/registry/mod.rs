//! The registry: published bundles, and the releases that point at them. A release says which
//! bundles a node serves. A node is one step of an application that calls a model, in one
//! environment.
//!
//! The data types are in `node`, `stage`, `published` and `tallies`, and the releases' rows in
//! `release_table`. `typos` finds misspelt names. Each of the other files adds one group of methods
//! to [`Registry`].

mod counts;
mod gate;
mod hold;
mod log;
mod node;
mod publish;
mod published;
mod release;
mod release_table;
mod retire;
mod stage;
mod tallies;
mod typos;
mod undo;

use std::time::Duration;

pub use counts::{Agreement, Counts};
pub use gate::Demands;
pub use log::LogEntry;
pub use node::{Node, Release, Traffic, Trial};
pub use published::Published;
pub use stage::Stage;
pub(super) use tallies::{Tallies, TallyKey};

use super::error::BundleError;
use crate::store::{Store, StoreError, StoreErrorKind, Tx};

/// The name of the first tables' migrations, and of the lock that changes take. Databases store it.
const COMPONENT: &str = "bundle";
/// The name of the later tables' migrations. Databases store it.
const ADDITIONS_COMPONENT: &str = "bundle additions";
/// The steps that create the tables that structout's first version had.
const MIGRATIONS: &[&str] = &[include_str!("tables.sql")];
/// The steps that create the later tables. They are migrated under a name and a version of their
/// own, so that structout's first version keeps working with the same database.
const ADDITIONS: &[&str] = &[include_str!("additions.sql")];
const DEFAULT_RETENTION: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// Immutable bundles and the releases that point at them. Each change is one transaction, which
/// also writes the audit log. Changes from any number of processes apply one after the other.
#[derive(Clone, Debug)]
pub struct Registry {
    store: Store,
    actor: String,
    reason: Option<String>,
    retention: Duration,
    is_dry_run: bool,
    /// True if the tables of `ADDITIONS` are known to exist. Only `open_existing` can leave them
    /// out.
    has_additions: bool,
}

impl Registry {
    /// Opens the registry in a store, and creates or migrates its tables.
    ///
    /// # Errors
    /// Fails if the database does, or if a newer version of structout has migrated the tables.
    pub async fn open(store: Store) -> Result<Self, BundleError> {
        store.migrate(COMPONENT, MIGRATIONS).await?;
        store.migrate(ADDITIONS_COMPONENT, ADDITIONS).await?;
        Ok(Self::new(store, true))
    }

    /// Opens a registry that exists, and changes no table: for reading, and for a [dry
    /// run](Registry::dry_run).
    ///
    /// # Errors
    /// Returns `NotFound` if the store has no registry, and otherwise fails as [`Registry::open`]
    /// does.
    pub async fn open_existing(store: Store) -> Result<Self, BundleError> {
        if !store.is_migrated(COMPONENT, MIGRATIONS).await? {
            return Err(BundleError::NotFound(
                "there is no registry in this database".to_owned(),
            ));
        }
        let has_additions = store.is_migrated(ADDITIONS_COMPONENT, ADDITIONS).await?;
        Ok(Self::new(store, has_additions))
    }

    fn new(store: Store, has_additions: bool) -> Self {
        Self {
            store,
            actor: "unknown".to_owned(),
            reason: None,
            retention: DEFAULT_RETENTION,
            is_dry_run: false,
            has_additions,
        }
    }

    /// Sets the reason for the changes, for the audit log.
    #[must_use]
    pub fn reason(self, reason: impl Into<String>) -> Self {
        Self {
            reason: Some(reason.into()),
            ..self
        }
    }

    /// Makes each change run its checks and return its result as usual, and then roll back.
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

    /// Sets how long a bundle must have been disabled before it can be deleted. The default is 30
    /// days.
    #[must_use]
    pub fn retention(self, retention: Duration) -> Self {
        Self { retention, ..self }
    }

    /// Begins the transaction of one change, under the registry's lock.
    async fn begin(&self) -> Result<Tx, BundleError> {
        let mut tx = self.store.begin_write(COMPONENT).await?;
        // The migration is part of the change, so that a dry run rolls it back too.
        if !self.has_additions {
            tx.migrate(ADDITIONS_COMPONENT, ADDITIONS).await?;
        }
        Ok(tx)
    }
}

impl From<StoreError> for BundleError {
    fn from(error: StoreError) -> Self {
        match error.kind() {
            StoreErrorKind::Data | StoreErrorKind::NewerDatabase => {
                Self::Storage(error.to_string())
            }
            // The store reports a missing SQLite file as `Config`, but a router has to treat it as
            // an outage.
            StoreErrorKind::Database | StoreErrorKind::Config => {
                Self::Unavailable(error.to_string())
            }
        }
    }
}
