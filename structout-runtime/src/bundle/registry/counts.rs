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

/// Runs, requests, tokens and milliseconds.
type Tally = [i64; 4];

impl Tallies {
    pub(crate) fn count(&mut self, key: TallyKey, report: Option<&Report>) {
        // A provider's word on its usage must not overflow a column.
        let capped = |number: u128| i64::from(u32::try_from(number).unwrap_or(u32::MAX));
        let cost = report.map_or([0; 3], |report| {
            [report.attempts.len() as u128, report.usage.total().into(), report.elapsed.as_millis()]
                .map(capped)
        });
        self.add(key, [1, cost[0], cost[1], cost[2]]);
    }

    pub(crate) fn merge(&mut self, other: Self) {
        other.0.into_iter().for_each(|(key, tally)| self.add(key, tally));
    }

    fn add(&mut self, key: TallyKey, tally: Tally) {
        for (sum, more) in self.0.entry(key).or_default().iter_mut().zip(tally) {
            *sum = sum.saturating_add(more);
        }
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
            let (hash, shadow) = (row.text("hash")?, row.int("shadow")? != 0);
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
        for (key, &[runs, requests, tokens, elapsed_ms]) in &tallies.0 {
            let mut values =
                params![&node.environment, &node.name, &key.hash, i64::from(key.shadow), &key.outcome];
            values.extend(params![runs, requests, tokens, elapsed_ms]);
            tx.execute(sql, values).await?;
        }
        Ok(tx.commit().await?)
    }
}
