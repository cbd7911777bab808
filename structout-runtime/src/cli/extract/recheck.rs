//! Applies a job's present schema and threshold to an answer that it has stored, with no request.

use serde::Deserialize;
use serde_json::Value;
use structout_core::path::is_within;
use structout_runtime::{Method, Threshold};

use crate::job::draft::{Checked, Checker};
use crate::job::line::{Line, Reason};

/// Returns why a schema would hold the accepted `line` of an input with this `text`.
pub(super) fn schema_reasons(line: &Line, text: &str, checker: &Checker) -> Vec<Reason> {
    let mut checked = Checked::default();
    let value = line.value.as_ref().unwrap_or_default();
    checker.check_value(value, Some(text), &mut checked);

    // A value with evidence has passed the run's own check, which also had the contexts and the layout.
    let evidence = line.evidence.as_ref();
    let spans: Vec<Value> = evidence
        .and_then(|spans| serde_json::from_str(spans.get()).ok())
        .unwrap_or_default();
    checked
        .unquoted
        .retain(|reason| spans.iter().all(|span| span["path"] != reason.path));
    [checked.errors, checked.broken_rules, checked.unquoted].concat()
}

/// Returns why a threshold would hold a `line`.
pub(super) fn threshold_reasons(line: &Line, threshold: &Threshold) -> Vec<Reason> {
    let method = (line.confidence_from.as_ref()).and_then(|own| Method::deserialize(own).ok());
    let is_comparable = (threshold.guarantee.as_ref())
        .is_none_or(|guarantee| method.is_some_and(|method| guarantee.covers(method)));
    let Some(confidences) = line.confidence.as_ref().filter(|_| is_comparable) else {
        return vec![Reason::of_whole(
            "its confidence was not measured for this threshold; --redo does that",
        )];
    };

    let is_covered = |path: &str| {
        // A threshold names the fields of a list's items without an index.
        let field: String = path
            .split('[')
            .map(|piece| piece.split_once(']').map_or(piece, |(_, rest)| rest))
            .collect();
        let overlaps = |own: &String| is_within(&field, own) || is_within(own, &field);
        threshold.fields.is_empty() || threshold.fields.iter().any(overlaps)
    };
    let low = confidences
        .iter()
        .filter(|(path, own)| **own < threshold.confidence && is_covered(path));
    low.map(|(path, own)| Reason {
        path: path.clone(),
        message: format!(
            "has a confidence of {own:.3}, and the threshold is {:.3}",
            threshold.confidence
        ),
    })
    .collect()
}

/// Undoes the hold of a `line` that only the threshold holds, and returns its reasons. They are stored
/// apart, so that a lower threshold can lift them. The threshold is a run's last check, so no other is
/// passed over.
pub(super) fn take_threshold_reasons(line: &mut Line, threshold: &Threshold) -> Vec<Reason> {
    let low = threshold_reasons(line, threshold);
    let held = line.error.take_if(|error| {
        !error.reasons.is_empty() && error.reasons.iter().all(|reason| low.contains(reason))
    });
    held.map_or_else(Vec::new, |error| {
        line.value = error.held;
        error.reasons
    })
}
