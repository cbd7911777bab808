//! The name under which a paused run holds its bundle.
//!
//! Registries store it, and a later release must find it again from the checkpoint. So the JSON behind it is spelled
//! out here and must never change, whatever fields an attempt gains.

use serde::Serialize;

use crate::bundle::digest::digest;
use crate::{Attempt, Checkpoint, Repair, Usage, Violation};

/// Names a checkpoint by its attempts, which approvals leave alone and whose timings differ between runs.
pub(super) fn holder(checkpoint: &Checkpoint) -> String {
    let attempts = list(&checkpoint.report().attempts, attempt);
    format!("checkpoint:{:.16}", digest([attempts.as_str()]))
}

fn attempt(attempt: &Attempt) -> String {
    let latency = [
        ("secs", json(attempt.latency.as_secs())),
        ("nanos", json(attempt.latency.subsec_nanos())),
    ];
    object(&[
        ("model", json(&attempt.model)),
        ("mode", json(attempt.mode)),
        ("outcome", json(attempt.outcome)),
        ("violations", list(&attempt.violations, violation)),
        ("repairs", list(&attempt.repairs, repair)),
        ("raw", json(&attempt.raw)),
        ("error", json(&attempt.error)),
        ("request_id", json(&attempt.request_id)),
        ("latency", object(&latency)),
        ("usage", usage(&attempt.usage)),
    ])
}

fn violation(violation: &Violation) -> String {
    let mut members = vec![
        ("path", json(violation.path())),
        ("message", json(violation.message())),
        ("kind", json(violation.kind())),
    ];
    if violation.is_for_review() {
        members.push(("needs_review", json(true)));
    }
    object(&members)
}

fn repair(repair: &Repair) -> String {
    object(&[("path", json(&repair.path)), ("kind", json(repair.kind))])
}

fn usage(usage: &Usage) -> String {
    object(&[
        ("input_tokens", json(usage.input_tokens)),
        ("output_tokens", json(usage.output_tokens)),
        ("cached_tokens", json(usage.cached_tokens)),
        ("reasoning_tokens", json(usage.reasoning_tokens)),
    ])
}

/// Keeps the members in the order given, which a `serde_json::Value` would not.
fn object(members: &[(&str, String)]) -> String {
    let members: Vec<String> = members
        .iter()
        .map(|(name, value)| format!("\"{name}\":{value}"))
        .collect();
    format!("{{{}}}", members.join(","))
}

fn list<T>(items: &[T], write: fn(&T) -> String) -> String {
    let items: Vec<String> = items.iter().map(write).collect();
    format!("[{}]", items.join(","))
}

/// Only for texts, numbers and the enums whose names checkpoints store. None of those can fail to be written.
fn json(value: impl Serialize) -> String {
    serde_json::to_string(&value).unwrap_or_default()
}
