//! Keeps sensitive values out of the reports. A saved run still has them, since it is scored and
//! compared again.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use structout_core::check::mask::{Leaf, Mask, collect_leaves};
use structout_core::contract::Contract;
use structout_core::decode::Decoder;
use structout_core::schema::SharedContract;
use structout_core::tree::{REDACTED, Style};

use super::cases::LabelledCase;
use super::fields::{Fields, join};
use super::{Case, CaseResult};
use crate::model::Message;
use crate::{Error, History, Outcome};

/// What a report shows in place of a text that cannot be masked.
const WITHHELD: &str = "[withheld: it may hold a sensitive value that no label or answer gives]";

/// What a report must not show of one case.
// The fields' names are the stored format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Redaction {
    /// The sensitive values that are known.
    values: Mask,
    /// True if an answer or the labels gave every sensitive field, so that the input can be masked.
    is_complete: bool,
}

impl Redaction {
    /// Collects the sensitive values of a case from its labels, the scored `value`, rejected
    /// answers and tool calls. Returns `None` if neither the type nor a tool has a sensitive field.
    pub(super) fn of<T>(
        entry: &LabelledCase,
        fields: &Fields,
        tools: &[SharedContract],
        outcome: &Result<Outcome<T>, Error>,
        value: Option<&Value>,
    ) -> Option<Self> {
        let contract = &fields.contract;
        if !contract.has_sensitive && !tools.iter().any(|tool| tool.has_sensitive) {
            return None;
        }

        let mut values = Mask::default();
        let mut is_complete = are_sensitive_values_known(entry, fields, "", value);
        for (path, label) in &entry.labels {
            add_sensitive_values(&mut values, contract, path, label);
        }
        if let Some(value) = value {
            add_sensitive_values(&mut values, contract, "", value);
        }

        let history = match outcome {
            Ok(outcome) => Some(&outcome.history),
            Err(error) => {
                for answer in error.rejected_texts() {
                    let tree = Decoder::realigned_tree(contract, answer);
                    // A faulty tree does not have its type, so it may lack sensitive fields.
                    if !tree.faulty {
                        let plain = tree.to_plain(Style::Verbatim);
                        is_complete |= are_sensitive_values_known(entry, fields, "", Some(&plain));
                    }
                    values.add(&tree, false);
                }
                error.history()
            }
        };

        is_complete &= add_tool_arguments(&mut values, &entry.case, tools, history);
        Some(Self {
            values,
            is_complete,
        })
    }

    /// Merges the redactions of several results of one case.
    pub(super) fn of_all<'a>(results: impl IntoIterator<Item = &'a CaseResult>) -> Option<Self> {
        let mut all: Option<Self> = None;
        for result in results {
            let Some(own) = &result.redaction else {
                continue;
            };
            let all = all.get_or_insert_default();
            all.values.extend(&own.values);
            all.is_complete |= own.is_complete;
        }
        all
    }
}

/// Adds the sensitive arguments of each tool call to `values`. Returns true if the model called
/// every tool with sensitive arguments that the case may need.
///
/// The input of a case that may need a tool can hold its arguments, whether the model called it or
/// not.
fn add_tool_arguments(
    values: &mut Mask,
    case: &Case,
    tools: &[SharedContract],
    history: Option<&History>,
) -> bool {
    let may_need = |name| case.tools.as_ref().is_none_or(|names| names.contains(name));
    let mut uncalled: Vec<_> = tools
        .iter()
        .filter(|tool| tool.has_sensitive && may_need(&tool.name))
        .collect();

    for message in history.into_iter().flat_map(|history| history.messages()) {
        let Message::Assistant(turn) = message else {
            continue;
        };
        for call in &turn.calls {
            if let Some(tool) = tools.iter().find(|tool| tool.name == call.name) {
                values.add(&Decoder::realigned_tree(tool, &call.arguments), false);
                uncalled.retain(|tool| tool.name != call.name);
            }
        }
    }
    uncalled.is_empty()
}

/// Adds the sensitive values in `plain`, which is the field at `path` as serde writes it.
fn add_sensitive_values(values: &mut Mask, contract: &Contract, path: &str, plain: &Value) {
    let decoder = Decoder {
        plain: true,
        ..Decoder::new(contract)
    };
    for aligned in decoder.align_field(path, plain).into_iter().flatten() {
        values.add(&aligned.tree, lies_in_sensitive_part(contract, path));
    }
}

/// Returns true if an object that holds the field at `path` is marked sensitive.
fn lies_in_sensitive_part(contract: &Contract, path: &str) -> bool {
    let parents = path.match_indices('.').map(|(at, _)| &path[..at]);
    parents.chain([""]).any(|parent| {
        contract
            .find(parent)
            .iter()
            .any(|node| contract.is_marked_sensitive(node))
    })
}

/// Returns true if the field is sensitive, lies within a sensitive value, or contains one.
pub(super) fn is_sensitive(contract: &Contract, path: &str) -> bool {
    contract.has_sensitive
        && (lies_in_sensitive_part(contract, path)
            || contract
                .find(path)
                .iter()
                .any(|node| contract.holds_sensitive(node)))
}

/// Returns true if the labels or the answer give every sensitive value at `path` or within it. An
/// answer's null gives none, since the model may have missed the value.
fn are_sensitive_values_known(
    entry: &LabelledCase,
    fields: &Fields,
    path: &str,
    answer: Option<&Value>,
) -> bool {
    if !is_sensitive(&fields.contract, path) || entry.labels.contains_key(path) {
        return true;
    }

    let names = fields
        .get(path)
        .map(|field| field.names())
        .unwrap_or_default();
    let are_fields_known = || {
        let is_known = |name: &&str| {
            let inner = answer.and_then(|answer| answer.get(name));
            are_sensitive_values_known(entry, fields, &join(path, name), inner)
        };
        !names.is_empty() && names.iter().all(is_known)
    };

    match answer {
        // The search for an inner label also ends the descent into a recursive type.
        None | Some(Value::Null) => {
            entry.labels.keys().any(|inner| inner.starts_with(path)) && are_fields_known()
        }
        Some(Value::Object(_)) if !names.is_empty() => are_fields_known(),
        Some(whole) => is_filled_in(whole),
    }
}

/// Returns true if a value has no null and no empty list or object, at any depth.
fn is_filled_in(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Array(items) => !items.is_empty() && items.iter().all(is_filled_in),
        Value::Object(members) => !members.is_empty() && members.values().all(is_filled_in),
        _ => true,
    }
}

impl CaseResult {
    /// Returns the result as a report shows it. `redaction` is the result's own, or in a comparison
    /// that of both results.
    pub(super) fn redacted(&self, redaction: Option<&Redaction>) -> Self {
        let mut shown = self.clone();
        let Some(redaction) = redaction else {
            return shown;
        };

        // The documents leave their map, so that their names can be masked too.
        let mut context = Vec::from_iter(std::mem::take(&mut shown.case.context));
        let (document_names, documents): (Vec<_>, Vec<_>) =
            context.iter_mut().map(|(name, text)| (name, text)).unzip();

        // These texts are withheld entirely unless every sensitive value is known.
        let mut leaves: Vec<&mut dyn Leaf> = vec![&mut shown.case.input];
        for text in documents.into_iter().chain(&mut shown.reply) {
            leaves.push(text);
        }
        for message in &mut shown.case.history {
            collect_leaves(message, &mut leaves);
        }
        if !redaction.is_complete {
            for leaf in leaves.drain(..) {
                leaf.replace_with(WITHHELD.to_owned());
            }
        }

        // Names, messages and fields are always shown, with the known values masked.
        let names = document_names.into_iter().chain([&mut shown.case.id]);
        let wrong_arguments = shown.wrong_arguments.iter_mut().flatten();
        for text in names.chain(wrong_arguments).chain(&mut shown.message) {
            leaves.push(text);
        }
        for field in &mut shown.fields {
            for value in [&mut field.expected, &mut field.actual] {
                if field.is_sensitive && !value.is_null() {
                    *value = REDACTED.into();
                } else {
                    collect_leaves(value, &mut leaves);
                }
            }
        }
        redaction.values.apply(leaves);

        // Two documents' names can be equal once they are masked.
        for (name, text) in context {
            let all = shown.case.context.entry(name).or_default();
            all.push_str(if all.is_empty() { "" } else { "\n\n" });
            all.push_str(&text);
        }
        shown
    }
}
