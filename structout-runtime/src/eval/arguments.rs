//! Whether an agent called its tools with the arguments that a case expects.

use serde_json::Value;

use super::{Case, Comparer};
use crate::Report;
use crate::decode::Reading;
use crate::schema::SharedContract;
use crate::tool::ToolStatus;
use crate::tree::Style;

/// A label is one call's arguments, or a list of calls.
fn calls_in(label: &Value) -> &[Value] {
    label.as_array().map_or(std::slice::from_ref(label), Vec::as_slice)
}

/// What is wrong with the case's labels for these tools.
pub(super) fn problem(case: &Case, tools: &[SharedContract]) -> Option<String> {
    for (name, label) in &case.tool_arguments {
        let Some(tool) = tools.iter().find(|tool| tool.name == *name) else {
            return Some(format!("it expects arguments of `{name}`, which is not among the call's tools"));
        };
        for call in calls_in(label) {
            let Some(members) = call.as_object() else {
                return Some(format!("the arguments of `{name}` have to be an object, or a list of them"));
            };
            if let Some(field) = members.keys().find(|field| tool.find(field).is_empty()) {
                return Some(format!("`{field}` is not an argument of `{name}`"));
            }
        }
    }
    None
}

/// Arguments that the label leaves out may be anything.
fn fits(label: &Value, forms: &[Value; 2]) -> bool {
    let mut members = label.as_object().into_iter().flatten();
    members.all(|(name, value)| forms.iter().any(|form| Comparer::exact().matches(value, &form[name])))
}

/// One line for each call that no label fits, and each label that no call fits. `None` if the case has no such label.
pub(super) fn mistakes(case: &Case, tools: &[SharedContract], report: &Report) -> Option<Vec<String>> {
    let mut mistakes = Vec::new();
    for (name, label) in &case.tool_arguments {
        let tool = tools.iter().find(|tool| tool.name == *name)?;
        let mut made = Vec::new();
        // The model is told of bad arguments, and nothing runs.
        for call in report
            .tool_calls
            .iter()
            .filter(|call| call.name == *name && call.status != ToolStatus::BadArguments)
        {
            let tree = Reading::reread(tool, &call.arguments);
            made.push([tree.to_plain(Style::Whole), tree.to_plain(Style::Normal)]);
        }
        let expected = calls_in(label);
        let unexpected: Vec<_> =
            made.iter().filter(|call| !expected.iter().any(|label| fits(label, call))).collect();
        for [call, _] in &unexpected {
            mistakes.push(format!("`{name}` was called with {call}, and should be with {label}"));
        }
        for label in expected
            .iter()
            .filter(|label| unexpected.is_empty() && !made.iter().any(|call| fits(label, call)))
        {
            mistakes.push(format!("`{name}` was not called with {label}"));
        }
    }
    (!case.tool_arguments.is_empty()).then_some(mistakes)
}
