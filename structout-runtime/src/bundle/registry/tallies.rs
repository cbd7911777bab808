//! Counts of outcomes that a router has gathered in memory and not yet written. A router
//! picks the bundle for each call. A shadow run tries a new bundle beside the real one.

use std::collections::BTreeMap;

use crate::{ErrorKind, Report};

/// The stored outcome of a run that gave a value.
pub(super) const OK: &str = "ok";
/// The stored outcome of a run that waits for approval, which is `ErrorKind::Paused` in snake case.
pub(super) const PAUSED: &str = "paused";
/// The stored outcome of a shadow run that was not made.
pub(super) const SKIPPED: &str = "skipped";
/// The prefix in `agrees:FIELD`, which says that a shadow run and the real run gave the same value.
pub(super) const AGREES: &str = "agrees";

/// Counts that are not in the database yet.
#[derive(Default)]
pub(in crate::bundle) struct Tallies(pub(super) BTreeMap<TallyKey, Tally>);

/// What a tally counts: one outcome of one bundle's real or shadow runs.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::bundle) struct TallyKey {
    /// The bundle's content hash.
    pub(super) hash: String,
    /// True for a shadow run, whose answer is only compared with that of a real run.
    pub(super) shadow: bool,
    /// `ok`, an error's kind, `skipped`, `agrees:FIELD` or `differs:FIELD`.
    pub(super) outcome: String,
}

impl TallyKey {
    /// Returns the key for a run that ended in this kind of error, or with a value.
    pub(in crate::bundle) fn of_run(hash: &str, shadow: bool, error: Option<ErrorKind>) -> Self {
        let outcome = match error {
            None => OK.to_owned(),
            Some(kind) => {
                let name = serde_json::to_value(kind).unwrap_or_default();
                name.as_str().unwrap_or("failed").to_owned()
            }
        };
        Self {
            hash: hash.to_owned(),
            shadow,
            outcome,
        }
    }

    /// Returns the key for a shadow run that was not made.
    pub(in crate::bundle) fn of_skipped_shadow(hash: &str) -> Self {
        Self {
            hash: hash.to_owned(),
            shadow: true,
            outcome: SKIPPED.to_owned(),
        }
    }

    /// Returns the key for a shadow run that agrees or differs in `field`. The empty field stands
    /// for the whole answer.
    pub(in crate::bundle) fn of_agreement(hash: &str, field: &str, agrees: bool) -> Self {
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
    /// Counts one run, and its usage if there is a report.
    pub(in crate::bundle) fn count(&mut self, key: TallyKey, report: Option<&Report>) {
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

    pub(in crate::bundle) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(in crate::bundle) fn merge(&mut self, other: Self) {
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
