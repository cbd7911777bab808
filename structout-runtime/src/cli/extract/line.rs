//! Builds the line of an input from the result of its run.

use std::ops::Range;

use serde::Serialize;
use serde_json::{Value, json};
use structout_runtime::{
    Confidence, Error, ErrorKind, Location, Outcome, Output, Quotes, Report, ViolationKind,
};

use super::content::{BYTE_ORDER_MARK, Input};
use crate::advice::for_command_line;
use crate::job::Status;
use crate::job::fields::plain_path;
use crate::job::line::{Cause, Line, Reason};

pub(super) type RunResult = Result<Outcome<Value>, Error>;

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
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    ambiguous: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    others: Option<usize>,
}

pub(super) fn report_of(result: &RunResult) -> &Report {
    result
        .as_ref()
        .map_or_else(Error::report, |outcome| &outcome.report)
}

/// Returns the evidence of the value, or of what there is of it.
pub(super) fn quotes_of(result: &RunResult) -> Option<&Quotes> {
    match result {
        Ok(outcome) => Some(&outcome.quotes),
        Err(error) => error.unfinished().map(|held| &held.quotes),
    }
}

/// An answer that is doubtful, or that has a part which stays invalid, is one for a person. Any other
/// failure is one to try again.
pub(super) fn status_of(result: &RunResult) -> Status {
    let is_whole = |error: &Error| {
        error
            .unfinished()
            .is_some_and(|held| held.missing.is_empty())
    };
    match result {
        Ok(_) => Status::Accepted,
        Err(error) if error.kind() == ErrorKind::NeedsReview => Status::NeedsReview,
        Err(error) if error.kind() == ErrorKind::Invalid && is_whole(error) => Status::NeedsReview,
        Err(_) => Status::Failed,
    }
}

/// Returns the least confidence in an answer, less one for each of its parts that has failed a check.
pub(super) fn certainty_of(result: &RunResult, line: &Line) -> f64 {
    let confidences = line.confidence.iter().flat_map(|all| all.values().copied());
    let violations = result.as_ref().err().map_or(&[][..], Error::violations);
    let failed = violations
        .iter()
        .filter(|violation| violation.kind() != ViolationKind::Doubt);
    confidences.reduce(f64::min).unwrap_or(0.0) - failed.count() as f64
}

pub(super) fn line_of(input: &Input, result: &RunResult, output: &Output) -> Line {
    let report = report_of(result);
    let held = result.as_ref().err().and_then(Error::unfinished);
    let confidence = held
        .and_then(|held| held.confidence.as_ref())
        .or(report.confidence.as_ref());
    let by_path = |confidence: &Confidence| {
        confidence
            .iter_plain()
            .map(|(path, own)| (path.to_owned(), own))
            .collect()
    };

    Line {
        value: result.as_ref().ok().map(|outcome| outcome.value.clone()),
        error: result.as_ref().err().map(|error| cause_of(error, output)),
        evidence: quotes_of(result)
            .and_then(|quotes| serde_json::value::to_raw_value(&evidence(input, quotes)).ok()),
        confidence: confidence.map(by_path),
        confidence_from: confidence.map(|confidence| json!(confidence.method())),
        examples: report.examples.clone(),
        left_out: (report.left_out.iter())
            .map(|bytes| shifted(bytes, byte_order_mark(input).len()))
            .collect(),
        notes: report.notes.iter().map(for_command_line).collect(),
        cached: report.is_cached,
        // A report with no attempts has a cost of 0 even if no prices were given.
        cost: report.cost().filter(|_| !report.attempts.is_empty()),
    }
}

pub(super) fn kind_of(error: &Error) -> String {
    json!(error.kind()).as_str().unwrap_or_default().to_owned()
}

fn cause_of(error: &Error, output: &Output) -> Cause {
    let reasons = error.violations().iter().map(|violation| Reason {
        path: plain_path(output, violation),
        message: for_command_line(violation.message()),
    });
    let is_about_answer = matches!(error.kind(), ErrorKind::NeedsReview | ErrorKind::Invalid)
        && error
            .unfinished()
            .is_none_or(|held| held.missing.is_empty());

    let whole = error
        .rejected::<Value>()
        .filter(|_| error.kind() == ErrorKind::NeedsReview);
    Cause {
        kind: kind_of(error),
        message: for_command_line(error),
        cause: None,
        held: whole.or_else(|| Some(error.unfinished()?.value.clone())),
        reasons: reasons.filter(|_| is_about_answer).collect(),
    }
}

/// Returns the input's byte order mark, if any. The model is not shown it, but offsets have to fit the file.
fn byte_order_mark(input: &Input) -> &'static str {
    let has_mark =
        matches!(input.document, Ok(None)) && input.case.input.starts_with(BYTE_ORDER_MARK);
    if has_mark { BYTE_ORDER_MARK } else { "" }
}

fn shifted(range: &Range<usize>, by: usize) -> [usize; 2] {
    [range.start + by, range.end + by]
}

fn evidence<'a>(input: &Input, quotes: &'a Quotes) -> Vec<EvidenceSpan<'a>> {
    let spans = quotes.iter().map(|evidence| {
        let mark = if evidence.source == "input" {
            byte_order_mark(input)
        } else {
            ""
        };
        EvidenceSpan {
            path: &evidence.plain_path,
            source: &evidence.source,
            chars: shifted(&evidence.chars, mark.chars().count()),
            bytes: shifted(&evidence.bytes, mark.len()),
            location: evidence.location(),
            ambiguous: evidence.ambiguous,
            others: Some(evidence.others).filter(|others| *others > 0),
        }
    });
    spans.collect()
}
