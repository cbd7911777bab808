//! Scores the arguments of a run's tool calls against those that a case expects.
//!
//! Each tool is given as its contract, which describes its arguments as they look in JSON.

use serde_json::Value;
use structout_core::decode::Decoder;
use structout_core::path::tuple_key;
use structout_core::schema::SharedContract;
use structout_core::tree::Style;

use super::{Case, Comparer};
use crate::bipartite_matching::Matching;
use crate::tool::ToolStatus;
use crate::{Output, Report, Violations};

/// Returns the calls that a label expects. A label is one call's arguments, or a list of those.
fn expected_calls(label: &Value) -> &[Value] {
    label
        .as_array()
        .map_or(std::slice::from_ref(label), Vec::as_slice)
}

/// Returns the first reason why a case's `tool_arguments` cannot be scored with these tools.
pub(super) fn label_problem(case: &Case, tools: &[SharedContract]) -> Option<String> {
    for (name, label) in &case.tool_arguments {
        let Some(tool) = tools.iter().find(|tool| tool.name == *name) else {
            return Some(format!(
                "it expects arguments of `{name}`, which is not among the call's tools"
            ));
        };

        for call in expected_calls(label) {
            let Some(members) = call.as_object() else {
                return Some(format!(
                    "the arguments of `{name}` have to be an object, or a list of them"
                ));
            };
            if let Some(why) = members
                .iter()
                .find_map(|(field, value)| argument_problem(tool, field, value))
            {
                return Some(why);
            }
        }
    }
    None
}

/// Returns why the label of one argument cannot be scored.
fn argument_problem(tool: &SharedContract, field: &str, label: &Value) -> Option<String> {
    let name = &tool.name;
    if field.contains(['.', '[']) || tool.find(field).is_empty() {
        return Some(format!("`{field}` is not an argument of `{name}`"));
    }
    if labels_sensitive_value(tool, field, label) {
        return Some(format!(
            "`{field}` of `{name}` is sensitive, so its value is in no report; leave it out"
        ));
    }

    // An object may be labelled in part, so it need not be a valid value.
    match canonical_form(tool, field, label) {
        Err(violations) if !label.is_object() => Some(format!(
            "the label of `{name}` cannot be right: {violations}"
        )),
        _ => None,
    }
}

/// Returns true if the label at `path` gives a value for a `sensitive` field, at any depth.
fn labels_sensitive_value(tool: &SharedContract, path: &str, label: &Value) -> bool {
    let nodes = tool.find(path);
    if nodes.is_empty() {
        return false;
    }
    if nodes.iter().any(|node| node.sensitive) {
        return true;
    }

    // A label does not say whether it is a struct or a map, or a list or a tuple, so the paths of
    // both are tried.
    let is_sensitive_at =
        |step: &str, inner| labels_sensitive_value(tool, &format!("{path}{step}"), inner);
    match label {
        Value::Object(members) => members.iter().any(|(name, inner)| {
            is_sensitive_at(&format!(".{name}"), inner) || is_sensitive_at("[0].value", inner)
        }),
        Value::Array(items) => items.iter().enumerate().any(|(index, inner)| {
            is_sensitive_at("[0]", inner)
                || is_sensitive_at(&format!(".{}", tuple_key(index)), inner)
        }),
        _ => false,
    }
}

/// Returns an argument's label in canonical form, in which equal values are written alike.
fn canonical_form(tool: &SharedContract, field: &str, label: &Value) -> Result<Value, Violations> {
    Output::<Value>::of(tool.clone())
        .parser()
        .parse_field_in_style(Style::Canonical, field, label)
}

/// Returns true if `value` has all that `label` has. What the label leaves out, at any depth, may
/// be anything.
fn is_subset(label: &Value, value: &Value) -> bool {
    match label {
        Value::Object(members) if value.is_object() => members
            .iter()
            .all(|(name, inner)| is_subset(inner, &value[name])),
        _ => Comparer::exact().matches(label, value),
    }
}

/// The arguments of a call that the model made.
struct CallArguments {
    as_written: Value,
    canonical: Value,
}

/// Returns true if a call has every argument of the label, as written or in canonical form.
fn fits(tool: &SharedContract, label: &Value, call: &CallArguments) -> bool {
    let mut expected = label.as_object().into_iter().flatten();
    expected.all(|(name, value)| {
        if is_subset(value, &call.as_written[name]) {
            return true;
        }
        let canonical = canonical_form(tool, name, value).unwrap_or_else(|_| value.clone());
        is_subset(&canonical, &call.canonical[name])
    })
}

/// Returns the arguments of each call of this tool. A repeat counts once, and a denied call counts
/// as made.
fn calls_made(tool: &SharedContract, report: &Report) -> Vec<CallArguments> {
    let mut calls: Vec<CallArguments> = Vec::new();
    for call in &report.tool_calls {
        let counts_as_made = call.status == ToolStatus::Denied || !call.was_invalid_or_denied();
        if call.name != tool.name || !counts_as_made {
            continue;
        }

        let tree = Decoder::realigned_tree(tool, &call.arguments);
        let canonical = tree.to_plain(Style::Canonical);
        if calls.iter().all(|earlier| earlier.canonical != canonical) {
            let as_written = tree.to_plain(Style::Verbatim);
            calls.push(CallArguments {
                as_written,
                canonical,
            });
        }
    }
    calls
}

/// Matches as many labels (left) as possible with calls (right) that fit them.
fn match_calls(tool: &SharedContract, labels: &[Value], calls: &[CallArguments]) -> Matching {
    // Testing a pair can parse the label, so each pair is tested only once.
    let mut is_fit: Vec<Vec<bool>> = Vec::new();
    for label in labels {
        is_fit.push(calls.iter().map(|call| fits(tool, label, call)).collect());
    }

    let mut matching = Matching::empty(labels.len(), calls.len());
    matching.maximize(
        &Vec::from_iter(0..labels.len()),
        &Vec::from_iter(0..calls.len()),
        &|label, call| is_fit[label][call],
    );
    matching
}

/// Matches labels with calls one to one, and returns a message for each that is left over. Returns
/// `None` if the case expects no arguments.
pub(super) fn mistakes(
    case: &Case,
    tools: &[SharedContract],
    report: &Report,
) -> Option<Vec<String>> {
    if case.tool_arguments.is_empty() {
        return None;
    }

    let mut mistakes = Vec::new();
    for (name, label) in &case.tool_arguments {
        let tool = tools.iter().find(|tool| tool.name == *name)?;
        let calls = calls_made(tool, report);
        let expected = expected_calls(label);
        let matching = match_calls(tool, expected, &calls);

        for (index, call) in calls.iter().enumerate() {
            if matching.left_of(index).is_none() {
                mistakes.push(format!(
                    "`{name}` was called with {}, and should only be with {label}",
                    call.as_written
                ));
            }
        }

        // The message for an unmatched call has already shown every label.
        if matching.pair_count() < calls.len() {
            continue;
        }
        for (index, arguments) in expected.iter().enumerate() {
            if matching.right_of(index).is_none() {
                mistakes.push(format!("`{name}` was not called with {arguments}"));
            }
        }
    }
    Some(mistakes)
}
