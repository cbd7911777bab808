//! Validates a case against the type, and splits its labels into one for each field.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Case, LabelledCase};
use crate::eval::fields::{Fields, join, nest, steps};
use crate::{LlmOutput, Output};

/// Returns the case with an id and with its labels as serde writes them, or all its problems.
pub(super) fn validate<T: LlmOutput>(
    mut case: Case,
    output: &Output<T>,
    fields: &Fields,
) -> Result<LabelledCase, Vec<String>> {
    if case.id.is_empty() {
        case.id = case.default_id();
    }

    let mut problems = Vec::new();
    if case.input.trim().is_empty() {
        problems.push("the input is empty".to_owned());
    }
    if let Err(error) = case.parse_history() {
        problems.push(format!("history: {error}"));
    }

    let mut written = Vec::new();
    match case.expected.take() {
        Value::Null => {}
        Value::Object(members) if members.is_empty() && case.refusal => {}
        expected => split_by_field(String::new(), expected, fields, &mut written),
    }
    // A refusal has no fields to score. Null labels are dropped and are no error, because a table's
    // empty cells are read as null.
    if case.refusal {
        if written.iter().any(|(_, value)| !value.is_null()) {
            problems.push("the case expects both a refusal and values; keep one".to_owned());
        }
        written.clear();
    }

    let labels = parse_labels(written, output, fields, &mut problems);
    if !problems.is_empty() {
        return Err(problems);
    }
    case.expected = nest(labels.iter().map(|(path, label)| (path.as_str(), label)));
    Ok(LabelledCase { case, labels })
}

/// Splits a label into one for each field that it mentions, and adds those to `labels`.
fn split_by_field(path: String, value: Value, fields: &Fields, labels: &mut Vec<(String, Value)>) {
    match value {
        Value::Object(members) if fields.get(&path).is_some_and(|field| field.has_fields()) => {
            for (name, member) in members {
                split_by_field(join(&path, &name), member, fields, labels);
            }
        }
        value => labels.push((path, value)),
    }
}

/// Parses each label as its field's type. Returns the valid labels by path, and adds a message to
/// `problems` for each other one.
fn parse_labels<T: LlmOutput>(
    written: Vec<(String, Value)>,
    output: &Output<T>,
    fields: &Fields,
    problems: &mut Vec<String>,
) -> BTreeMap<String, Value> {
    let parser = output.parser();
    let mut labels = BTreeMap::<String, Value>::new();
    for (path, value) in written {
        let Some(field) = fields.get(&path) else {
            let type_name = fields.type_name();
            problems.push(format!("{path}: is not a field of `{type_name}`"));
            continue;
        };

        // For an optional property of an imported schema, a null label means that the answer should
        // leave it out. The property's type need not allow null, so that label is not parsed.
        let is_left_out = field.is_optional && value.is_null();
        let parsed = if is_left_out {
            Ok(value)
        } else {
            parser.parse_field(&path, &value)
        };

        // Two paths overlap if one is the other, or lies within it.
        let overlaps = |other: &String| steps(other).zip(steps(&path)).all(|(a, b)| a == b);
        match parsed {
            Ok(_) if labels.keys().any(overlaps) => {
                problems.push(format!("{path}: is labelled twice"))
            }
            Ok(plain) => {
                labels.insert(path, plain);
            }
            Err(violations) => problems.extend(violations.iter().map(ToString::to_string)),
        }
    }
    labels
}
