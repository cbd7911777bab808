//! The result of one input, as `extract` prints it after its id and as a job stores it.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Line {
    /// The accepted value, which may be null. A line has either this or an `error`.
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "present")]
    pub value: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Cause>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confidence: Option<BTreeMap<String, f64>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confidence_from: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub examples: Vec<String>,
    /// The byte ranges of the input that the model was not shown.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<[usize; 2]>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub cached: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
}

/// Why an input has no accepted value.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Cause {
    pub kind: String,
    pub message: String,
    /// What is wrong with a file that is unreadable.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    /// What there is of the value. A part that is not valid is null.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reasons: Vec<Reason>,
}

/// What is wrong or doubtful in one part of a value.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Reason {
    /// The part's path, which is empty for the whole value.
    pub path: String,
    pub message: String,
}

fn present<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}

impl Line {
    /// Returns the line of an input that has no answer, for a reason that is no error of a run.
    pub fn without_run(kind: &str, message: &str) -> Self {
        let error = Cause {
            kind: kind.to_owned(),
            message: message.to_owned(),
            ..Cause::default()
        };
        Self {
            error: Some(error),
            ..Self::default()
        }
    }

    /// Returns the value, or what there is of it.
    pub fn any_value(&self) -> Option<&Value> {
        self.value
            .as_ref()
            .or_else(|| self.error.as_ref()?.held.as_ref())
    }

    /// Returns why the line has no accepted value.
    pub fn reasons(&self) -> Vec<Reason> {
        match &self.error {
            Some(error) if error.reasons.is_empty() => vec![Reason::of_whole(&error.message)],
            Some(error) => error.reasons.clone(),
            None => Vec::new(),
        }
    }

    /// Holds the line's value for review, if there are any `reasons`.
    pub fn hold(&mut self, reasons: Vec<Reason>) {
        let Some(first) = reasons.first() else {
            return;
        };
        let error = self.error.get_or_insert_with(|| Cause {
            kind: "needs_review".to_owned(),
            message: format!("the answer needs a person's review: {first}"),
            held: self.value.take(),
            ..Cause::default()
        });
        error.reasons.extend(reasons);
    }
}

impl Cause {
    pub fn unreadable(message: String, cause: Option<&str>) -> Self {
        Self {
            kind: "unreadable".to_owned(),
            message,
            cause: cause.map(str::to_owned),
            ..Self::default()
        }
    }
}

impl Reason {
    pub fn of_whole(message: &str) -> Self {
        Self {
            path: String::new(),
            message: message.to_owned(),
        }
    }
}

impl std::fmt::Display for Reason {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let separator = if self.path.is_empty() { "" } else { ": " };
        write!(f, "{}{separator}{}", self.path, self.message)
    }
}
