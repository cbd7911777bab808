//! The line of JSON for one input.

use serde::Serialize;
use serde_json::{Value, json};
use structout_runtime::{Error, ErrorKind, Outcome, Report};

use super::inputs::{BYTE_ORDER_MARK, Input};

/// What is printed for one input.
#[derive(Clone)]
pub struct Line {
    pub has_value: bool,
    pub json: String,
}

#[derive(Serialize)]
struct Place<'a> {
    path: &'a str,
    source: &'a str,
    chars: [usize; 2],
    bytes: [usize; 2],
}

impl Line {
    pub fn of_value(input: &Input, outcome: &Outcome<Value>) -> Self {
        // The model is not shown the mark, but an offset has to fit the file.
        let mark = input
            .text
            .as_ref()
            .is_ok_and(|text| text.starts_with(BYTE_ORDER_MARK));
        let (chars, bytes) = if mark {
            (1, BYTE_ORDER_MARK.len())
        } else {
            (0, 0)
        };
        let places = outcome.quotes.iter().map(|evidence| Place {
            path: &evidence.plain_path,
            source: &evidence.source,
            chars: [evidence.chars.start + chars, evidence.chars.end + chars],
            bytes: [evidence.bytes.start + bytes, evidence.bytes.end + bytes],
        });
        let evidence = serde_json::to_string(&places.collect::<Vec<_>>()).unwrap_or_default();
        let known = known(&outcome.report);
        let json = format!(
            r#"{{"id":{},"value":{},"evidence":{evidence}{known}}}"#,
            input.id, outcome.value
        );
        Self {
            has_value: true,
            json,
        }
    }

    pub fn of_error(input: &Input, error: &Error) -> Self {
        let mut cause = json!({ "kind": error.kind(), "message": error.to_string() });
        if error.kind() == ErrorKind::NeedsReview
            && let Some(held) = error.rejected::<Value>()
        {
            cause["held"] = held;
        }
        Self::of_cause(input, &cause, &known(error.report()))
    }

    /// For an input that has no run to tell of.
    pub fn without_run(input: &Input, kind: impl Serialize, message: &str) -> Self {
        Self::of_cause(input, &json!({ "kind": kind, "message": message }), "")
    }

    fn of_cause(input: &Input, cause: &Value, known: &str) -> Self {
        Self {
            has_value: false,
            json: format!(r#"{{"id":{},"error":{cause}{known}}}"#, input.id),
        }
    }
}

/// A line's last members, each after its comma: those of the report that have something to say.
fn known(report: &Report) -> String {
    let mut members = String::new();
    if let Some(confidence) = &report.confidence {
        let fields: Value = confidence.iter_plain().collect();
        members += &format!(
            r#","confidence":{fields},"confidence_from":{}"#,
            json!(confidence.method())
        );
    }
    if !report.examples.is_empty() {
        members += &format!(r#","examples":{}"#, json!(report.examples));
    }
    if report.is_cached {
        members += r#","cached":true"#;
    }
    if let Some(cost) = report.cost().filter(|_| !report.attempts.is_empty()) {
        members += &format!(r#","cost":{}"#, json!(cost));
    }
    members
}
