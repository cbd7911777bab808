//! Whether an agent called its tools with the arguments that a case expects.

use serde_json::Value;
use structout_core::decode::Reading;
use structout_core::schema::SharedContract;
use structout_core::tree::Style;

use super::{Case, Comparer};
use crate::pairing::Matching;
use crate::tool::ToolStatus;
use crate::{Output, Report, Violations};

/// A label is one call's arguments, or a list of calls.
fn calls_in(label: &Value) -> &[Value] {
    label
        .as_array()
        .map_or(std::slice::from_ref(label), Vec::as_slice)
}

/// What is wrong with the case's labels for these tools.
pub(super) fn problem(case: &Case, tools: &[SharedContract]) -> Option<String> {
    for (name, label) in &case.tool_arguments {
        let Some(tool) = tools.iter().find(|tool| tool.name == *name) else {
            return Some(format!(
                "it expects arguments of `{name}`, which is not among the call's tools"
            ));
        };
        for call in calls_in(label) {
            let Some(members) = call.as_object() else {
                return Some(format!(
                    "the arguments of `{name}` have to be an object, or a list of them"
                ));
            };
            if let Some(why) = members
                .iter()
                .find_map(|(field, value)| unfit(tool, field, value))
            {
                return Some(why);
            }
        }
    }
    None
}

fn unfit(tool: &SharedContract, field: &str, label: &Value) -> Option<String> {
    let name = &tool.name;
    if field.contains(['.', '[']) || tool.find(field).is_empty() {
        return Some(format!("`{field}` is not an argument of `{name}`"));
    }
    if names_a_secret(tool, field, label) {
        return Some(format!(
            "`{field}` of `{name}` is sensitive, so its value is in no report; leave it out"
        ));
    }
    let violations = normal(tool, field, label)
        .err()
        .filter(|_| !label.is_object())?;
    Some(format!(
        "the label of `{name}` cannot be right: {violations}"
    ))
}

fn names_a_secret(tool: &SharedContract, path: &str, label: &Value) -> bool {
    let mut members = label.as_object().into_iter().flatten();
    tool.find(path).iter().any(|node| node.sensitive)
        || members.any(|(name, inner)| names_a_secret(tool, &format!("{path}.{name}"), inner))
}

fn normal(tool: &SharedContract, field: &str, label: &Value) -> Result<Value, Violations> {
    Output::<Value>::of(tool.clone())
        .parser()
        .field_in(Style::Normal, field, label)
}

/// What the label leaves out may be anything, at any depth.
fn is_within(label: &Value, value: &Value) -> bool {
    match label.as_object().filter(|_| value.is_object()) {
        Some(members) => members
            .iter()
            .all(|(name, inner)| is_within(inner, &value[name])),
        None => Comparer::exact().matches(label, value),
    }
}

/// A call's arguments as they were written, and in their normal form.
type Forms = [Value; 2];

fn fits(tool: &SharedContract, label: &Value, [written, in_normal_form]: &Forms) -> bool {
    label
        .as_object()
        .into_iter()
        .flatten()
        .all(|(name, value)| {
            is_within(value, &written[name])
                || is_within(
                    &normal(tool, name, value).unwrap_or_else(|_| value.clone()),
                    &in_normal_form[name],
                )
        })
}

/// A repeat counts once, and a denied call as made.
fn made(tool: &SharedContract, report: &Report) -> Vec<Forms> {
    let mut made: Vec<Forms> = Vec::new();
    for call in &report.tool_calls {
        if call.name == tool.name && (call.status == ToolStatus::Denied || !call.was_turned_down())
        {
            let tree = Reading::reread(tool, &call.arguments);
            let forms = [tree.to_plain(Style::Whole), tree.to_plain(Style::Normal)];
            if made.iter().all(|earlier| earlier[1] != forms[1]) {
                made.push(forms);
            }
        }
    }
    made
}

/// Matches as many labels (left) as possible with calls (right) that fit them.
fn match_calls(tool: &SharedContract, labels: &[Value], calls: &[Forms]) -> Matching {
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

/// Labels and calls are paired one to one, and each that is left over gives a line. `None` if the case has no such label.
pub(super) fn mistakes(
    case: &Case,
    tools: &[SharedContract],
    report: &Report,
) -> Option<Vec<String>> {
    let mut mistakes = Vec::new();
    for (name, label) in &case.tool_arguments {
        let tool = tools.iter().find(|tool| tool.name == *name)?;
        let calls = made(tool, report);
        let expected = calls_in(label);
        let matching = match_calls(tool, expected, &calls);

        for (index, [call, _]) in calls.iter().enumerate() {
            if matching.left_of(index).is_none() {
                mistakes.push(format!(
                    "`{name}` was called with {call}, and should only be with {label}"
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
    (!case.tool_arguments.is_empty()).then_some(mistakes)
}
