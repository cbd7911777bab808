//! The canonical JSON of an intent's arguments or of a result, in which equal values have equal
//! text. When an idempotency key comes again, an equal value is a repeat and any other a conflict.
//! An intent is a side effect that has been queued for delivery.

use serde::Serialize;
use serde_json::Value;

use super::error::OutboxError;
use super::exact::{DECIMAL_MARK, Exact, to_sorted_value};

const MAX_JSON_BYTES: usize = 1 << 20;

/// A value that is ready to be stored, or to be compared with a stored one.
#[derive(Clone)]
pub(super) struct Canonical {
    /// The JSON that is stored and sent.
    pub(super) json: String,
    /// The value of `json` as a tree, in which each decimal is wrapped in an object. That mark lets
    /// `1.50` equal `1.5` for a decimal, and not for a string.
    marked: Value,
    /// What an earlier release stored for the same value, where that differs, so that a repeat of
    /// an old intent is no conflict. That release wrote an `f32` with the digits of an `f64`.
    legacy_json: Option<String>,
}

impl Canonical {
    /// Serializes a value. `what` names it in errors.
    pub(super) fn of(what: &str, value: impl Serialize) -> Result<Self, OutboxError> {
        let invalid =
            |error| OutboxError::Invalid(format!("{what} cannot be written as JSON: {error}"));

        let marked = to_sorted_value(Exact(&value)).map_err(invalid)?;
        let json = unmarked(marked.clone()).to_string();
        if json.len() > MAX_JSON_BYTES {
            let size = json.len();
            return Err(OutboxError::Invalid(format!(
                "{what} must be at most {MAX_JSON_BYTES} bytes of JSON, not {size}"
            )));
        }

        let old_json = to_sorted_value(value).map_err(invalid)?.to_string();
        let legacy_json = (old_json != json).then_some(old_json);
        Ok(Self {
            json,
            marked,
            legacy_json,
        })
    }

    /// Returns true if this value is a repeat of the `stored` JSON, and false if it conflicts.
    pub(super) fn repeats(&self, stored: &str) -> bool {
        self.json == stored
            || self.legacy_json.as_deref() == Some(stored)
            || serde_json::from_str(stored).is_ok_and(|stored| is_equal(&self.marked, &stored))
    }
}

/// Takes each decimal out of the object that marks it.
fn unmarked(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(unmarked).collect(),
        Value::Object(mut members) => match members.remove(DECIMAL_MARK) {
            Some(decimal) => decimal,
            None => members
                .into_iter()
                .map(|(key, member)| (key, unmarked(member)))
                .collect(),
        },
        scalar => scalar,
    }
}

/// Compares a value with stored JSON. The trailing zeros of a marked decimal do not count.
fn is_equal(marked: &Value, stored: &Value) -> bool {
    // A number with an exponent is left alone, since zeros at the end of an exponent change the
    // value.
    fn trim_zeros(digits: &str) -> &str {
        if digits.contains('.') && !digits.contains(['e', 'E']) {
            digits.trim_end_matches('0').trim_end_matches('.')
        } else {
            digits
        }
    }

    let decimal = marked.get(DECIMAL_MARK);
    match (decimal.unwrap_or(marked), stored) {
        (Value::String(ours), Value::String(theirs)) if decimal.is_some() => {
            trim_zeros(ours) == trim_zeros(theirs)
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
