//! A nearest-neighbour prior over an enum's options, from the examples picked for a request.
//!
//! Given many options, a small model often picks one that only sounds right, although similar
//! examples are labelled with another. So each picked example votes for its own option.
//! `option_search` multiplies an option's probability by its votes, as a likelihood is multiplied
//! by a prior.

use std::collections::HashMap;

use serde_json::Value;
use structout_core::model::Request;

use crate::grammar::key_text;

/// The weight that is added to every option's votes, so that an option with none can still win.
const SMOOTHING: f64 = 0.1;

/// The votes for the values of one key, by each value's JSON text.
#[derive(Clone, Default)]
pub(super) struct Votes(HashMap<Vec<u8>, f64>);

impl Votes {
    /// Returns the highest prior that an option can have if its text starts as `written` does.
    pub(super) fn max_prior(&self, written: &[u8]) -> f64 {
        let written = written.trim_ascii_start();
        let mut max_votes = 0.0_f64;
        for (option, votes) in &self.0 {
            if option.starts_with(written) || written.starts_with(option) {
                max_votes = max_votes.max(*votes);
            }
        }
        SMOOTHING + max_votes
    }
}

/// Returns the votes of the request's picked examples, by each key's [`key_text`].
pub(super) fn votes_by_key(request: &Request) -> HashMap<String, Votes> {
    let mut votes = HashMap::new();
    for (answer, weight) in request.neighbours() {
        add_votes(&answer, "", weight, &mut votes);
    }
    votes
}

/// Adds a vote of `weight` for each scalar in `value`, under the nearest key above it.
fn add_votes(value: &Value, key: &str, weight: f64, votes: &mut HashMap<String, Votes>) {
    match value {
        Value::Object(members) => {
            for (name, member) in members {
                add_votes(member, &key_text(name), weight, votes);
            }
        }
        Value::Array(items) => {
            for item in items {
                add_votes(item, key, weight, votes);
            }
        }
        scalar => {
            let Votes(by_option) = votes.entry(key.to_owned()).or_default();
            let option = scalar.to_string().into_bytes();
            *by_option.entry(option).or_default() += weight;
        }
    }
}
