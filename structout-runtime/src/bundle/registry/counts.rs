//! Outcomes per version.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Node, Registry};
use crate::Report;
use crate::bundle::BundleError;
use crate::store::params;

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
}

impl Counts {
    /// The runs that have ended, whatever their outcome. Pauses and skipped shadow runs are left out.
    pub fn runs(&self) -> u64 {
        let ended =
            self.outcomes.iter().filter(|(outcome, _)| !matches!(outcome.as_str(), "paused" | "skipped"));
        ended.map(|(_, runs)| *runs).sum()
    }

    /// The runs that gave a value.
    pub fn ok(&self) -> u64 {
        self.outcomes.get("ok").copied().unwrap_or_default()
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
        let mut tally = Tally { runs: 1, ..Tally::default() };
        if let Some(report) = report {
            tally.requests = capped(report.attempts.len() as u128);
            tally.tokens = capped(report.usage.total().into());
            tally.elapsed_ms = capped(report.elapsed.as_millis());
        }
        self.add(key, tally);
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
        let sql =
            "SELECT b.id, b.version, b.hash, c.shadow, c.outcome, c.runs, c.requests, c.tokens, c.elapsed_ms
            FROM structout_bundle_counts c JOIN structout_bundles b ON b.hash = c.hash
            WHERE c.environment = $1 AND c.node = $2 ORDER BY b.published_ms, b.version, b.hash, c.shadow";
        let mut all: Vec<Counts> = Vec::new();
        for row in self.store.query(sql, params![&node.environment, &node.name]).await? {
            let hash = row.text("hash")?;
            let shadow = row.int("shadow")? != 0;
            // There is a row for each outcome, and the order keeps those of one bundle together.
            let mut counts = match all.pop_if(|last| last.hash == hash && last.shadow == shadow) {
                Some(last) => last,
                None => Counts {
                    id: row.text("id")?,
                    version: row.text("version")?,
                    hash,
                    shadow,
                    ..Counts::default()
                },
            };
            counts.outcomes.insert(row.text("outcome")?, row.unsigned("runs")?);
            counts.requests += row.unsigned("requests")?;
            counts.tokens += row.unsigned("tokens")?;
            counts.elapsed_ms += row.unsigned("elapsed_ms")?;
            all.push(counts);
        }
        Ok(all)
    }

    /// Adds all of the tallies or none.
    pub(crate) async fn add_counts(&self, node: &Node, tallies: &Tallies) -> Result<(), BundleError> {
        if tallies.0.is_empty() {
            return Ok(());
        }
        let sql = "INSERT INTO structout_bundle_counts AS c
                (environment, node, hash, shadow, outcome, runs, requests, tokens, elapsed_ms)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
            ON CONFLICT (environment, node, hash, shadow, outcome) DO UPDATE SET
                runs = c.runs + excluded.runs, requests = c.requests + excluded.requests,
                tokens = c.tokens + excluded.tokens, elapsed_ms = c.elapsed_ms + excluded.elapsed_ms";
        // A lock of their own, so that on PostgreSQL a rollback never queues behind counts.
        let mut tx = self.store.write("bundle counts").await?;
        for (key, tally) in &tallies.0 {
            let mut values =
                params![&node.environment, &node.name, &key.hash, i64::from(key.shadow), &key.outcome];
            values.extend(params![tally.runs, tally.requests, tally.tokens, tally.elapsed_ms]);
            tx.execute(sql, values).await?;
        }
        Ok(tx.commit().await?)
    }
}
