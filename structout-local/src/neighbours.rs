//! The picked examples' votes, by the text that a reply has before an option and in it.
//!
//! A small model with many options often names one that sounds right over the one that like cases have. So an option's
//! probability is multiplied by its vote, as a likelihood is by a prior.

use std::collections::HashMap;

use serde_json::Value;
use structout_core::model::Request;

/// The vote of an option that no example has.
const UNSEEN: f64 = 0.1;

/// For one key, by each value as JSON writes it.
#[derive(Clone, Default)]
pub(super) struct Votes(HashMap<Vec<u8>, f64>);

impl Votes {
    /// The most that an option can have which is written with these first bytes.
    pub(super) fn most_for(&self, written: &[u8]) -> f64 {
        let written = written.trim_ascii_start();
        let fitting = self
            .0
            .iter()
            .filter(|(option, _)| option.starts_with(written) || written.starts_with(option));
        UNSEEN + fitting.map(|(_, vote)| *vote).fold(0.0, f64::max)
    }
}

/// By each key, as `"key":`.
pub(super) fn votes(request: &Request) -> HashMap<String, Votes> {
    let mut votes = HashMap::new();
    for (answer, vote) in request.neighbours() {
        count(&answer, "", vote, &mut votes);
    }
    votes
}

fn count(value: &Value, key: &str, vote: f64, votes: &mut HashMap<String, Votes>) {
    match value {
        Value::Object(members) => {
            for (name, member) in members {
                count(
                    member,
                    &format!("{}:", Value::from(name.as_str())),
                    vote,
                    votes,
                );
            }
        }
        Value::Array(items) => {
            for item in items {
                count(item, key, vote, votes);
            }
        }
        label => {
            *votes
                .entry(key.to_owned())
                .or_default()
                .0
                .entry(label.to_string().into_bytes())
                .or_default() += vote
        }
    }
}
