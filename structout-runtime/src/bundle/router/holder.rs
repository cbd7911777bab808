//! The name of a paused run's hold, which keeps the run's bundle from deletion.
//!
//! Registries store the name, and a later version of structout must compute it again from the
//! checkpoint. So the JSON that is hashed is written out here and must never change, whatever
//! fields an attempt gains.

use serde::Serialize;

use crate::bundle::digest::digest;
use crate::{Attempt, Checkpoint, Repair, Usage, Violation};

/// Returns the name of a checkpoint's hold. It is a hash of the attempts, which an approval does
/// not change, and whose timings make it unique to the run.
pub(super) fn holder_name(checkpoint: &Checkpoint) -> String {
    let attempts = list(&checkpoint.report().attempts, attempt_json);
    format!("checkpoint:{:.16}", digest([attempts.as_str()]))
}

fn attempt_json(attempt: &Attempt) -> String {
    let latency = [
        ("secs", json(attempt.latency.as_secs())),
        ("nanos", json(attempt.latency.subsec_nanos())),
    ];
    object(&[
        ("model", json(&attempt.model)),
        ("mode", json(attempt.mode)),
        ("outcome", json(attempt.outcome)),
        ("violations", list(&attempt.violations, violation_json)),
        ("repairs", list(&attempt.repairs, repair_json)),
        ("raw", json(&attempt.raw)),
        ("error", json(&attempt.error)),
        ("request_id", json(&attempt.request_id)),
        ("latency", object(&latency)),
        ("usage", usage_json(&attempt.usage)),
    ])
}

fn violation_json(violation: &Violation) -> String {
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

fn repair_json(repair: &Repair) -> String {
    object(&[("path", json(&repair.path)), ("kind", json(repair.kind))])
}

fn usage_json(usage: &Usage) -> String {
    object(&[
        ("input_tokens", json(usage.input_tokens)),
        ("output_tokens", json(usage.output_tokens)),
        ("cached_tokens", json(usage.cached_tokens)),
        ("reasoning_tokens", json(usage.reasoning_tokens)),
    ])
}

/// Writes an object with its members in the order given, which a `serde_json::Value` would not
/// keep.
fn object(members: &[(&str, String)]) -> String {
    let members: Vec<String> = members
        .iter()
        .map(|(name, value)| format!("\"{name}\":{value}"))
        .collect();
    format!("{{{}}}", members.join(","))
}

/// Writes an array, with `write` giving the JSON of each item.
fn list<T>(items: &[T], write: fn(&T) -> String) -> String {
    let items: Vec<String> = items.iter().map(write).collect();
    format!("[{}]", items.join(","))
}

/// Writes a text, a number, or an enum whose names checkpoints store, as JSON. Serializing these
/// cannot fail.
fn json(value: impl Serialize) -> String {
    serde_json::to_string(&value).unwrap_or_default()
}
