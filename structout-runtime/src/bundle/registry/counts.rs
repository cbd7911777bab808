//! Outcomes per version.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;

use super::{Node, Registry};
use crate::Report;
use crate::bundle::BundleError;
use crate::store::params;

const AGREES: &str = "agrees";
/// Counts are kept for each stretch of this many milliseconds.
const STRETCH_MS: i64 = 300_000;

/// What one bundle's runs on a node have come to.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Counts {
    /// The bundle's id.
    pub id: String,
    /// The bundle's version.
    pub version: String,
    /// The bundle's content hash.
    pub hash: String,
    /// Whether these are its shadow runs, which are counted apart from those that answered.
    pub shadow: bool,
    /// Runs by outcome: `ok`, an [`ErrorKind`](crate::ErrorKind) in snake case, or `skipped` for a shadow run that
    /// was not made. A run that was `paused` is counted again, with its cost, when it ends.
    pub outcomes: BTreeMap<String, u64>,
    /// Requests to models, re-asks and retries included.
    pub requests: u64,
    /// Tokens read and written.
    pub tokens: u64,
    /// The sum of the runs' durations.
    pub elapsed_ms: u64,
    /// Of shadow runs: how often the whole answer was the stable bundle's.
    pub agreement: Agreement,
    /// The same for each of the answer's own fields.
    pub agreement_by_field: BTreeMap<String, Agreement>,
}

/// How a shadow's answers compare with the stable bundle's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Agreement {
    /// The shadow runs whose real run gave a value.
    pub compared: u64,
    /// Those of them that gave the same.
    pub agreed: u64,
}

impl Counts {
    /// The runs that have ended, whatever their outcome. Pauses and skipped shadow runs are left out.
    pub fn runs(&self) -> u64 {
        let ended = self
            .outcomes
            .iter()
            .filter(|(outcome, _)| !matches!(outcome.as_str(), "paused" | "skipped"));
        ended.map(|(_, runs)| *runs).sum()
    }

    /// The runs that gave a value.
    pub fn ok(&self) -> u64 {
        self.outcomes.get("ok").copied().unwrap_or_default()
    }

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

/// Counts that are not in the database yet.
#[derive(Default)]
pub(crate) struct Tallies(BTreeMap<TallyKey, Tally>);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct TallyKey {
    pub(crate) hash: String,
    pub(crate) shadow: bool,
    pub(crate) outcome: String,
}

impl TallyKey {
    pub(crate) fn of_agreement(hash: &str, field: &str, agrees: bool) -> Self {
        let outcome = format!("{}:{field}", if agrees { AGREES } else { "differs" });
        Self {
            hash: hash.to_owned(),
            shadow: true,
            outcome,
        }
    }
}

#[derive(Default)]
struct Tally {
    runs: i64,
    requests: i64,
    tokens: i64,
    elapsed_ms: i64,
}

impl Tallies {
    /// Counts one run, and its cost if there is a report.
    pub(crate) fn count(&mut self, key: TallyKey, report: Option<&Report>) {
        // A provider's word on its usage must not overflow a column.
        let capped = |number: u128| i64::from(u32::try_from(number).unwrap_or(u32::MAX));
        let mut tally = Tally {
            runs: 1,
            ..Tally::default()
        };
        if let Some(report) = report {
            tally.requests = capped(report.attempts.len() as u128);
            tally.tokens = capped(report.usage.total().into());
            tally.elapsed_ms = capped(report.elapsed.as_millis());
        }
        self.add(key, tally);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn merge(&mut self, other: Self) {
        for (key, tally) in other.0 {
            self.add(key, tally);
        }
    }

    fn add(&mut self, key: TallyKey, more: Tally) {
        let sum = self.0.entry(key).or_default();
        sum.runs = sum.runs.saturating_add(more.runs);
        sum.requests = sum.requests.saturating_add(more.requests);
        sum.tokens = sum.tokens.saturating_add(more.tokens);
        sum.elapsed_ms = sum.elapsed_ms.saturating_add(more.elapsed_ms);
    }
}

impl Registry {
    /// The counts of every bundle that has run on a node, from the oldest.
    ///
    /// # Errors
    /// If the database fails.
    pub async fn counts(&self, node: &Node) -> Result<Vec<Counts>, BundleError> {
        self.counts_within(node, None).await
    }

    /// The same for the runs of the last `window`, and of up to five minutes before it. What 0.1.0 counted has no time, and
    /// is left out.
    ///
    /// # Errors
    /// If the database fails.
    pub async fn counts_since(
        &self,
        node: &Node,
        window: Duration,
    ) -> Result<Vec<Counts>, BundleError> {
        self.counts_within(node, Some(window)).await
    }

    async fn counts_within(
        &self,
        node: &Node,
        window: Option<Duration>,
    ) -> Result<Vec<Counts>, BundleError> {
        const TIMED: &str = "SELECT b.id, b.version, b.hash, b.published_ms, c.shadow, c.outcome,
                CAST(SUM(c.runs) AS BIGINT) AS runs, CAST(SUM(c.requests) AS BIGINT) AS requests,
                CAST(SUM(c.tokens) AS BIGINT) AS tokens, CAST(SUM(c.elapsed_ms) AS BIGINT) AS elapsed_ms
            FROM structout_bundle_tallies c JOIN structout_bundles b ON b.hash = c.hash
            WHERE c.environment = $1 AND c.node = $2 AND c.start_ms > {now} - $3
            GROUP BY b.id, b.version, b.hash, b.published_ms, c.shadow, c.outcome";
        const UNTIMED: &str = "SELECT b.id, b.version, b.hash, b.published_ms, c.shadow, c.outcome,
                c.runs, c.requests, c.tokens, c.elapsed_ms
            FROM structout_bundle_counts c JOIN structout_bundles b ON b.hash = c.hash
            WHERE c.environment = $1 AND c.node = $2";
        let mut rows = Vec::new();
        if self.has_additions || self.store.is_migrated("bundle additions", super::ADDITIONS).await? {
            let span = window.unwrap_or(Duration::MAX).as_millis().min(1 << 60) as i64 + STRETCH_MS;
            rows = self
                .store
                .query(TIMED, params![&node.environment, &node.name, span])
                .await?;
        }
        if window.is_none() {
            rows.extend(
                self.store
                    .query(UNTIMED, params![&node.environment, &node.name])
                    .await?,
            );
        }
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
            let first = Counts {
                id: row.text("id")?,
                version,
                hash,
                shadow,
                ..Counts::default()
            };
            let counts = all.entry(order).or_insert(first);
            counts.add(row.text("outcome")?, row.unsigned("runs")?);
            counts.requests += row.unsigned("requests")?;
            counts.tokens += row.unsigned("tokens")?;
            counts.elapsed_ms += row.unsigned("elapsed_ms")?;
        }
        Ok(all.into_values().collect())
    }

    /// Adds all of the tallies or none.
    pub(crate) async fn add_counts(
        &self,
        node: &Node,
        tallies: &Tallies,
    ) -> Result<(), BundleError> {
        let sql = "INSERT INTO structout_bundle_tallies AS c
                (environment, node, hash, shadow, outcome, runs, requests, tokens, elapsed_ms, start_ms)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, {now} / $10 * $10)
            ON CONFLICT (environment, node, start_ms, hash, shadow, outcome) DO UPDATE SET
                runs = c.runs + excluded.runs, requests = c.requests + excluded.requests,
                tokens = c.tokens + excluded.tokens, elapsed_ms = c.elapsed_ms + excluded.elapsed_ms";
        if !self.has_additions {
            self.store
                .migrate("bundle additions", super::ADDITIONS)
                .await?;
        }
        // A lock of their own, so that on PostgreSQL a rollback never queues behind counts.
        let mut tx = self.store.write("bundle counts").await?;
        for (key, tally) in &tallies.0 {
            let mut values = params![
                &node.environment,
                &node.name,
                &key.hash,
                i64::from(key.shadow),
                &key.outcome
            ];
            values.extend(params![
                tally.runs,
                tally.requests,
                tally.tokens,
                tally.elapsed_ms,
                STRETCH_MS
            ]);
            tx.execute(sql, values).await?;
        }
        Ok(tx.commit().await?)
    }
}
