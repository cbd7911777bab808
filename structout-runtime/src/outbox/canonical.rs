//! One JSON text for equal values, by which a repeat is told from a conflict.

use serde::Serialize;
use serde_json::Value;

use super::error::OutboxError;
use super::exact::{DECIMAL, Exact, sorted};

const MAX_JSON_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub(super) struct Canonical {
    pub(super) json: String,
    /// The value with its decimals marked.
    marked: Value,
    /// What version 1 stored for the same value, where that differs. It wrote an `f32` with the
    /// digits of an `f64`.
    first_version: Option<String>,
}

impl Canonical {
    pub(super) fn of(what: &str, value: impl Serialize) -> Result<Self, OutboxError> {
        let invalid =
            |error| OutboxError::Invalid(format!("{what} cannot be written as JSON: {error}"));
        let marked = sorted(Exact(&value)).map_err(invalid)?;
        let json = unmarked(marked.clone()).to_string();
        if json.len() > MAX_JSON_BYTES {
            let size = json.len();
            return Err(OutboxError::Invalid(format!(
                "{what} must be at most {MAX_JSON_BYTES} bytes of JSON, not {size}"
            )));
        }
        let first_version =
            Some(sorted(value).map_err(invalid)?.to_string()).filter(|first| *first != json);
        Ok(Self {
            json,
            marked,
            first_version,
        })
    }

    pub(super) fn repeats(&self, stored: &str) -> bool {
        self.json == stored
            || self.first_version.as_deref() == Some(stored)
            || serde_json::from_str(stored).is_ok_and(|stored| is_equal(&self.marked, &stored))
    }
}

fn unmarked(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(unmarked).collect(),
        Value::Object(mut members) => (members.remove(DECIMAL)).unwrap_or_else(|| {
            members
                .into_iter()
                .map(|(key, member)| (key, unmarked(member)))
                .collect()
        }),
        scalar => scalar,
    }
}

/// A decimal is sent with the digits that it has, and is still equal to one with other trailing
/// zeros.
fn is_equal(marked: &Value, stored: &Value) -> bool {
    fn short(digits: &str) -> &str {
        if digits.contains('.') && !digits.contains(['e', 'E']) {
            digits.trim_end_matches('0').trim_end_matches('.')
        } else {
            digits
        }
    }
    match (marked.get(DECIMAL).unwrap_or(marked), stored) {
        (Value::String(ours), Value::String(theirs)) if marked.is_object() => {
            short(ours) == short(theirs)
        }
        (Value::Array(ours), Value::Array(theirs)) => {
            ours.len() == theirs.len()
                && ours
                    .iter()
                    .zip(theirs)
                    .all(|(ours, theirs)| is_equal(ours, theirs))
        }
        (Value::Object(ours), Value::Object(theirs)) => {
            ours.len() == theirs.len()
                && ours
                    .iter()
                    .all(|(key, ours)| theirs.get(key).is_some_and(|theirs| is_equal(ours, theirs)))
        }
        (ours, theirs) => ours == theirs,
    }
}
