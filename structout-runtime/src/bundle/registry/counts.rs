//! Reads and writes the counts of each bundle version's outcomes on a node.
//!
//! A node is one step of an application that calls a model, in one environment. A shadow run
//! repeats a real run with a candidate bundle, and its answer is only compared. The table
//! `structout_bundle_tallies` has the counts by time bucket, and `structout_bundle_counts` has the
//! untimed ones of structout's first version.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;

use super::node::Node;
use super::tallies::{AGREES, OK, PAUSED, SKIPPED, Tallies};
use super::{ADDITIONS, ADDITIONS_COMPONENT, Registry};
use crate::bundle::error::BundleError;
use crate::store::{Row, StoreError, params};

/// Counts are kept in time buckets of this length.
const BUCKET: Duration = Duration::from_secs(300);

/// The totals of one bundle's runs on a node.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Counts {
    /// The bundle's id.
    pub id: String,
    /// The bundle's version.
    pub version: String,
    /// The bundle's content hash.
    pub hash: String,
    /// True if these are the bundle's shadow runs, which are counted apart from those that
    /// answered.
    pub shadow: bool,
    /// The number of runs by outcome: `ok`, an [`ErrorKind`](crate::ErrorKind) in snake case, or
    /// `skipped` for a shadow run that was not made. A run that was `paused` is counted again, with
    /// its cost, when it ends.
    pub outcomes: BTreeMap<String, u64>,
    /// The number of requests to models, including re-asks and retries.
    pub requests: u64,
    /// The number of input and output tokens.
    pub tokens: u64,
    /// The sum of the runs' durations.
    pub elapsed_ms: u64,
    /// For shadow runs, how often the whole answer was equal to the stable bundle's.
    pub agreement: Agreement,
    /// For shadow runs, how often each top-level field was equal to the stable bundle's.
    pub agreement_by_field: BTreeMap<String, Agreement>,
}

/// How a shadow's answers compare with the stable bundle's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Agreement {
    /// The number of shadow runs whose real run gave a value.
    pub compared: u64,
    /// The number of compared runs that gave the same value.
    pub agreed: u64,
}

impl Counts {
    /// Returns the number of runs that have ended, whatever their outcome. Pauses and skipped
    /// shadow runs are left out.
    pub fn runs(&self) -> u64 {
        let ended = self
            .outcomes
            .iter()
            .filter(|(outcome, _)| !matches!(outcome.as_str(), PAUSED | SKIPPED));
        ended.map(|(_, runs)| *runs).sum()
    }

    /// Returns the number of runs that gave a value.
    pub fn ok(&self) -> u64 {
        self.outcomes.get(OK).copied().unwrap_or_default()
    }

    /// Adds runs with a stored outcome: a plain name, or `agrees:FIELD` or `differs:FIELD`. An
    /// empty `FIELD` stands for the whole answer.
    fn add(&mut self, outcome: String, runs: u64) {
        let Some((verdict, field)) = outcome.split_once(':') else {
            *self.outcomes.entry(outcome).or_default() += runs;
            return;
        };

        let agreement = if field.is_empty() {
            &mut self.agreement
        } else {
            self.agreement_by_field.entry(field.to_owned()).or_default()
        };
        agreement.compared += runs;
        agreement.agreed += if verdict == AGREES { runs } else { 0 };
    }
}

impl Registry {
    /// Returns the counts of every bundle that has run on a node, oldest first.
    ///
    /// # Errors
    /// Fails if the database does.
    pub async fn counts(&self, node: &Node) -> Result<Vec<Counts>, BundleError> {
        self.counts_within(node, None).await
    }

    /// Like [`Registry::counts`], for the runs of the last `window` and of up to five minutes
    /// before it. The counts that structout's first version wrote have no time, and are left out.
    ///
    /// # Errors
    /// Fails if the database does.
    pub async fn counts_since(
        &self,
        node: &Node,
        window: Duration,
    ) -> Result<Vec<Counts>, BundleError> {
        self.counts_within(node, Some(window)).await
    }

    /// Sums the time buckets within `window`. With no window, it adds the untimed counts of
    /// structout's first version.
    async fn counts_within(
        &self,
        node: &Node,
        window: Option<Duration>,
    ) -> Result<Vec<Counts>, BundleError> {
        const TIMED: &str = "SELECT b.id, b.version, b.hash, b.published_ms, c.shadow, c.outcome,
                CAST(SUM(c.runs) AS BIGINT) AS runs, CAST(SUM(c.requests) AS BIGINT) AS requests,
                CAST(SUM(c.tokens) AS BIGINT) AS tokens,
                CAST(SUM(c.elapsed_ms) AS BIGINT) AS elapsed_ms
            FROM structout_bundle_tallies c JOIN structout_bundles b ON b.hash = c.hash
            WHERE c.environment = $1 AND c.node = $2 AND c.start_ms > {now} - $3
            GROUP BY b.id, b.version, b.hash, b.published_ms, c.shadow, c.outcome";
        const UNTIMED: &str = "SELECT b.id, b.version, b.hash, b.published_ms, c.shadow, c.outcome,
                c.runs, c.requests, c.tokens, c.elapsed_ms
            FROM structout_bundle_counts c JOIN structout_bundles b ON b.hash = c.hash
            WHERE c.environment = $1 AND c.node = $2";

        let mut rows = Vec::new();
        if self.has_additions
            || self
                .store
                .is_migrated(ADDITIONS_COMPONENT, ADDITIONS)
                .await?
        {
            // The oldest bucket that overlaps the window starts up to one bucket before it.
            let max_age = window.unwrap_or(Duration::MAX).saturating_add(BUCKET);
            let values = params![&node.environment, &node.name, max_age];
            rows = self.store.query(TIMED, values).await?;
        }
        if window.is_none() {
            let values = params![&node.environment, &node.name];
            rows.extend(self.store.query(UNTIMED, values).await?);
        }

        Ok(sum_by_bundle(&rows)?)
    }

    /// Adds the tallies to the current time bucket, all or none.
    pub(in crate::bundle) async fn add_counts(
        &self,
        node: &Node,
        tallies: &Tallies,
    ) -> Result<(), BundleError> {
        let sql = "INSERT INTO structout_bundle_tallies AS c
                (environment, node, hash, shadow, outcome, runs, requests, tokens, elapsed_ms,
                 start_ms)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, {now} / $10 * $10)
            ON CONFLICT (environment, node, start_ms, hash, shadow, outcome) DO UPDATE SET
                runs = c.runs + excluded.runs, requests = c.requests + excluded.requests,
                tokens = c.tokens + excluded.tokens,
                elapsed_ms = c.elapsed_ms + excluded.elapsed_ms";

        if !self.has_additions {
            self.store.migrate(ADDITIONS_COMPONENT, ADDITIONS).await?;
        }

        // Counts have a lock of their own, so that on PostgreSQL an urgent `Registry::rollback`
        // does not queue behind them.
        let mut tx = self.store.begin_write("bundle counts").await?;
        for (key, tally) in &tallies.0 {
            let values = params![
                &node.environment,
                &node.name,
                &key.hash,
                i64::from(key.shadow),
                &key.outcome,
                tally.runs,
                tally.requests,
                tally.tokens,
                tally.elapsed_ms,
                BUCKET
            ];
            tx.execute(sql, values).await?;
        }
        Ok(tx.commit().await?)
    }
}

/// Sums rows of single outcomes into one `Counts` for each bundle's real runs and one for its
/// shadow runs, in the order of publishing.
fn sum_by_bundle(rows: &[Row]) -> Result<Vec<Counts>, StoreError> {
    let mut all = BTreeMap::new();
    for row in rows {
        let hash = row.text("hash")?;
        let shadow = row.int("shadow")? != 0;
        let version = row.text("version")?;
        let order = (
            row.int("published_ms")?,
            version.clone(),
            hash.clone(),
            shadow,
        );
        let empty = Counts {
            id: row.text("id")?,
            version,
            hash,
            shadow,
            ..Counts::default()
        };

        let counts = all.entry(order).or_insert(empty);
        counts.add(row.text("outcome")?, row.unsigned("runs")?);
        counts.requests += row.unsigned("requests")?;
        counts.tokens += row.unsigned("tokens")?;
        counts.elapsed_ms += row.unsigned("elapsed_ms")?;
    }
    Ok(all.into_values().collect())
}
