//! Builds the line of JSON that is printed for one input.

use std::ops::Range;

use serde::Serialize;
use serde_json::{Value, json};
use structout_runtime::{
    Confidence, Error, ErrorKind, Location, Outcome, Quotes, Report, Unfinished,
};

use super::inputs::{BYTE_ORDER_MARK, Content, Input, Unreadable};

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
    #[serde(flatten)]
    location: Option<&'a Location>,
}

impl Line {
    /// Builds the line of an input that gave a value.
    pub(super) fn of_value(input: &Input, outcome: &Outcome<Value>) -> Self {
        let evidence = evidence(input, &outcome.quotes);
        let members = report_members(&outcome.report, outcome.report.confidence.as_ref());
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

        let report = error.report();
        let members = match held(error) {
            Some(held) => {
                let members = report_members(
                    report,
                    held.confidence.as_ref().or(report.confidence.as_ref()),
                );
                format!(r#","evidence":{}{members}"#, evidence(input, &held.quotes))
            }
            None => report_members(report, report.confidence.as_ref()),
        };
        Self::of_cause(input, &cause, &members)
    }

    /// Builds the error line of an input that could not be read.
    pub(super) fn of_unreadable(input: &Input, why: &Unreadable) -> Self {
        let mut cause = json!({ "kind": "unreadable", "message": why.message });
        if let Some(kind) = why.cause {
            cause["cause"] = json!(kind);
        }
        Self::of_cause(input, &cause, "")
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

/// Returns the answer that an error holds for review, if it holds one.
pub(super) fn held(error: &Error) -> Option<&Unfinished> {
    error
        .unfinished()
        .filter(|_| error.kind() == ErrorKind::NeedsReview)
}

/// Returns the JSON of a line's `evidence`.
fn evidence(input: &Input, quotes: &Quotes) -> String {
    // The model is not shown a byte order mark, but the offsets have to fit the file.
    let mark = match &input.content {
        Ok(Content::Text(text)) if text.starts_with(BYTE_ORDER_MARK) => BYTE_ORDER_MARK,
        _ => "",
    };
    let shifted = |range: &Range<usize>, by: usize| [range.start + by, range.end + by];
    let spans = quotes.iter().map(|evidence| EvidenceSpan {
        path: &evidence.plain_path,
        source: &evidence.source,
        chars: shifted(&evidence.chars, mark.chars().count()),
        bytes: shifted(&evidence.bytes, mark.len()),
        location: evidence.location(),
    });
    serde_json::to_string(&spans.collect::<Vec<_>>()).unwrap_or_default()
}

/// Formats the members that end a line, each after its comma: those parts of the report that are
/// not empty.
fn report_members(report: &Report, confidence: Option<&Confidence>) -> String {
    let mut members = String::new();
    if let Some(confidence) = confidence {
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
