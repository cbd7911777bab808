//! Builds the line of JSON that is printed for one input.

use serde::Serialize;
use serde_json::{Value, json};
use structout_runtime::{Error, ErrorKind, Outcome, Report};

use super::inputs::{BYTE_ORDER_MARK, Input};

/// What is printed for one input.
#[derive(Clone)]
pub(super) struct Line {
    /// False for an error line. Error lines are counted for the progress bar and the exit code.
    pub(super) has_value: bool,
    pub(super) json: String,
}

/// One entry of a line's `evidence`: where a quoted value is in the input.
#[derive(Serialize)]
struct EvidenceSpan<'a> {
    /// The value's path in the printed `value`.
    path: &'a str,
    /// The name of the text that the quote is from.
    source: &'a str,
    chars: [usize; 2],
    bytes: [usize; 2],
}

impl Line {
    /// Builds the line of an input that gave a value.
    pub(super) fn of_value(input: &Input, outcome: &Outcome<Value>) -> Self {
        // The model is not shown a byte order mark, but the offsets have to fit the file.
        let has_mark = input
            .text
            .as_ref()
            .is_ok_and(|text| text.starts_with(BYTE_ORDER_MARK));
        let (mark_chars, mark_bytes) = if has_mark {
            (1, BYTE_ORDER_MARK.len())
        } else {
            (0, 0)
        };
        let spans = outcome.quotes.iter().map(|evidence| EvidenceSpan {
            path: &evidence.plain_path,
            source: &evidence.source,
            chars: [
                evidence.chars.start + mark_chars,
                evidence.chars.end + mark_chars,
            ],
            bytes: [
                evidence.bytes.start + mark_bytes,
                evidence.bytes.end + mark_bytes,
            ],
        });
        let evidence = serde_json::to_string(&spans.collect::<Vec<_>>()).unwrap_or_default();

        let members = report_members(&outcome.report);
        let json = format!(
            r#"{{"id":{},"value":{},"evidence":{evidence}{members}}}"#,
            input.id, outcome.value
        );
        Self {
            has_value: true,
            json,
        }
    }

    /// Builds the line of a failed run. An answer that needs review is included as `held`.
    pub(super) fn of_error(input: &Input, error: &Error) -> Self {
        let mut cause = json!({ "kind": error.kind(), "message": error.to_string() });
        if error.kind() == ErrorKind::NeedsReview
            && let Some(held) = error.rejected::<Value>()
        {
            cause["held"] = held;
        }
        Self::of_cause(input, &cause, &report_members(error.report()))
    }

    /// Builds the error line of an input that was never run.
    pub(super) fn without_run(input: &Input, kind: impl Serialize, message: &str) -> Self {
        Self::of_cause(input, &json!({ "kind": kind, "message": message }), "")
    }

    /// Builds an error line, with `cause` as its `error` and the report's `members` after that.
    fn of_cause(input: &Input, cause: &Value, members: &str) -> Self {
        Self {
            has_value: false,
            json: format!(r#"{{"id":{},"error":{cause}{members}}}"#, input.id),
        }
    }
}

/// Formats the members that end a line, each after its comma: those parts of the report that are
/// not empty.
fn report_members(report: &Report) -> String {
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
    // A report with no attempts has a cost of 0 even if no prices were given.
    if let Some(cost) = report.cost()
        && !report.attempts.is_empty()
    {
        members += &format!(r#","cost":{}"#, json!(cost));
    }
    members
}
