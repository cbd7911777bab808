//! The ledger: a batch's state, in a SQLite file. Each change is one transaction, so a crash leaves
//! the state consistent.
//!
//! Rows go in and out as JSON, a page at a time, since a statement for each row would take most of
//! a large batch's time.
//!
//! A part is a sub-batch: one batch at the provider or, offline, one file of requests.

mod artifacts;
mod calls;
mod parts;
mod requests;

use std::path::Path;
use std::sync::Arc;

pub(super) use artifacts::Leftover;
pub(super) use calls::{CallState, CallSummary, Changes, RowUpdate, RunRow};
pub(super) use parts::OpenPart;
pub(super) use requests::{NewRequest, NewResult, Outstanding};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::model::{ErrorKind, Failure};
use crate::store::{Param, Store, StoreError, params};

/// The most calls, requests or results that are held in memory at once.
pub(super) const MAX_PAGE_ROWS: usize = 256;
/// The approximate limit on the bytes in one page of calls, requests or results.
pub(super) const MAX_PAGE_BYTES: usize = 8 << 20;

/// The name under which the store keeps the version of the ledger's tables.
const COMPONENT: &str = "batch";

const MIGRATIONS: &[&str] = &[
    include_str!("tables.sql"),
    include_str!("version_2.sql"),
    include_str!("version_3.sql"),
];

/// A handle to the database in a batch's folder.
#[derive(Clone)]
pub(super) struct Ledger {
    store: Store,
    path: Arc<Path>,
    /// A random text in every custom id and label, which tells this folder's from another's.
    salt: Arc<str>,
}

/// The state of the batch as a whole.
#[derive(Deserialize)]
pub(super) struct BatchState {
    pub(super) is_cancelled: bool,
    /// How many requests the provider's queue takes at once, or `None` if the queue has not been
    /// full yet. Its column is `room`.
    pub(super) capacity: Option<u64>,
    /// The spending cap, which holds for a later `ProviderBatch` that is given none.
    pub(super) max_cost: Option<f64>,
    /// The cost of all replies so far. It is `None` once one has had no known cost.
    pub(super) cost: Option<f64>,
    /// The estimated cost of all replies so far. If they cost more, the spending cap raises its
    /// estimates for new requests in proportion.
    pub(super) estimate: f64,
    /// The number of requests in open parts, which are those whose results are still awaited.
    pub(super) running: u64,
    /// The model of the first request in the local queue, or `None` if that is empty.
    pub(super) queued_model: Option<String>,
}

/// Returns a value as a SQL parameter of JSON text.
fn json(value: &impl Serialize) -> Param {
    serde_json::to_string(value).unwrap_or_default().into()
}

/// Converts a number to SQLite's integer type, saturating.
fn int(number: u64) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

/// Returns the `Storage` failure for a database error.
fn storage_failure(path: &Path, error: impl std::error::Error + Send + Sync + 'static) -> Failure {
    Failure::new(ErrorKind::Storage, format!("{}: {error}", path.display())).caused_by(error)
}

impl Ledger {
    pub(super) async fn open(path: &Path) -> Result<Self, Failure> {
        let store = Store::open(path)
            .await
            .map_err(|error| storage_failure(path, error))?;
        store
            .migrate(COMPONENT, MIGRATIONS)
            .await
            .map_err(|error| storage_failure(path, error))?;

        let ledger = Self {
            store,
            path: path.into(),
            salt: "".into(),
        };
        let salt: String = ledger
            .select_one("SELECT json_quote(salt) AS row FROM batch")
            .await?;
        Ok(Self {
            salt: salt.into(),
            ..ledger
        })
    }

    /// Returns the failure for stored state that cannot be read or is inconsistent.
    pub(super) fn damaged(&self) -> Failure {
        Failure::new(
            ErrorKind::Storage,
            format!("{}: the batch's state is damaged", self.path.display()),
        )
    }

    /// Runs a statement, and parses the JSON in each result's column `row`.
    async fn select<R: DeserializeOwned>(
        &self,
        sql: &'static str,
        params: Vec<Param>,
    ) -> Result<Vec<R>, Failure> {
        let failed = |error: StoreError| storage_failure(&self.path, error);
        let mut rows = Vec::new();
        for row in self.store.query(sql, params).await.map_err(failed)? {
            rows.push(
                serde_json::from_str(&row.text("row").map_err(failed)?)
                    .map_err(|_| self.damaged())?,
            );
        }
        Ok(rows)
    }

    /// Runs a statement that has no parameters and returns exactly one row.
    async fn select_one<R: DeserializeOwned>(&self, sql: &'static str) -> Result<R, Failure> {
        self.select(sql, params![])
            .await?
            .pop()
            .ok_or_else(|| self.damaged())
    }

    /// Runs the statements in one transaction.
    async fn write<const N: usize>(
        &self,
        statements: [(&'static str, Vec<Param>); N],
    ) -> Result<(), Failure> {
        let failed = |error: StoreError| storage_failure(&self.path, error);
        let mut tx = self.store.begin_write(COMPONENT).await.map_err(failed)?;
        for (sql, params) in statements {
            tx.execute(sql, params).await.map_err(failed)?;
        }
        tx.commit().await.map_err(failed)
    }

    pub(super) async fn state(&self) -> Result<BatchState, Failure> {
        self.select_one(
            "SELECT json_object(
                'is_cancelled', json(iif(is_cancelled, 'true', 'false')),
                'capacity', room, 'cost', cost, 'estimate', estimate, 'max_cost', max_cost,
                'running', (SELECT coalesce(sum(requests), 0) FROM parts WHERE is_open),
                'queued_model', (SELECT model FROM requests WHERE part IS NULL LIMIT 1)
            ) AS row FROM batch",
        )
        .await
    }

    /// Marks the batch as cancelled.
    pub(super) async fn cancel(&self) -> Result<(), Failure> {
        self.write([("UPDATE batch SET is_cancelled = 1", params![])])
            .await
    }

    pub(super) async fn set_max_cost(&self, amount: f64) -> Result<(), Failure> {
        self.write([("UPDATE batch SET max_cost = $1->>'$'", vec![json(&amount)])])
            .await
    }

    /// Returns a hash that tells two sets of credentials apart. It is salted, so that it says
    /// nothing outside this folder.
    pub(super) fn account(&self, credentials: &[String]) -> String {
        structout_core::digest::sha256(
            [&*self.salt]
                .into_iter()
                .chain(credentials.iter().map(String::as_str)),
        )
    }

    /// Returns the label that a part's batch is created with, by which it can be found again.
    pub(super) fn label(&self, part: u64) -> String {
        format!("structout-{}-{part}", self.salt)
    }

    /// Returns the id that matches a result to its request.
    ///
    /// The id includes the run's `turn` (how many results it has had) and the call's `digest`. So a
    /// late result matches nothing if it is for an earlier request, or the call has been changed.
    pub(super) fn custom_id(&self, number: u64, turn: u64, digest: &str) -> String {
        format!("{}-{number}-{turn}-{digest:.12}", self.salt)
    }

    /// Returns the number of the run in a custom id, if the id is one of this folder's.
    pub(super) fn run_number(&self, custom_id: &str) -> Option<u64> {
        custom_id
            .strip_prefix(&*self.salt)?
            .split('-')
            .nth(1)?
            .parse()
            .ok()
    }
}
