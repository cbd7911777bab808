//! Counts of outcomes that a router has gathered in memory and not yet written.

use std::collections::BTreeMap;

use crate::Report;

/// The stored outcome of a shadow run's field that is equal to the stable bundle's.
pub(super) const AGREES: &str = "agrees";

/// Counts that are not in the database yet.
#[derive(Default)]
pub(crate) struct Tallies(pub(super) BTreeMap<TallyKey, Tally>);

/// What a tally counts: one outcome of one bundle's real or shadow runs.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct TallyKey {
    /// The bundle's content hash.
    pub(crate) hash: String,
    /// True for a shadow run, whose answer is only compared with that of a real run.
    pub(crate) shadow: bool,
    /// `ok`, an error's kind, `skipped`, `agrees:FIELD` or `differs:FIELD`.
    pub(crate) outcome: String,
}

impl TallyKey {
    /// Returns the key for a shadow run that agrees or differs in `field`. The empty field stands
    /// for the whole answer.
    pub(crate) fn of_agreement(hash: &str, field: &str, agrees: bool) -> Self {
        let outcome = format!("{}:{field}", if agrees { AGREES } else { "differs" });
        Self {
            hash: hash.to_owned(),
            shadow: true,
            outcome,
        }
    }
}

/// The totals of the runs under one key.
#[derive(Default)]
pub(super) struct Tally {
    pub(super) runs: i64,
    pub(super) requests: i64,
    pub(super) tokens: i64,
    pub(super) elapsed_ms: i64,
}

impl Tallies {
    /// Counts one run, and its cost if there is a report.
    pub(crate) fn count(&mut self, key: TallyKey, report: Option<&Report>) {
        // The usage that a provider reports must not overflow a column.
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
