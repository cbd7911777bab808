//! Keeps sensitive values out of the reports. A saved run has them, since it is scored and compared again.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use structout_core::check::mask::{Leaf, Mask, leaves_in};
use structout_core::contract::Contract;
use structout_core::decode::Reading;
use structout_core::schema::SharedContract;
use structout_core::tree::{REDACTED, Style};

use super::CaseResult;
use super::cases::Labelled;
use super::fields::{Fields, join};
use crate::model::Message;
use crate::{Error, Outcome};

const WITHHELD: &str = "[withheld: it may hold a sensitive value that no label or answer gives]";

/// What a report must not show of one case.
// The fields' names are the stored format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Redaction {
    values: Mask,
    /// Whether an answer or the labels gave every sensitive field, so that the input can be masked.
    is_complete: bool,
}

impl Redaction {
    /// Returns `None` if neither the type nor a tool has a sensitive field.
    pub(super) fn of<T>(
        entry: &Labelled,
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
        let mut is_complete = is_known(entry, fields, "", value);
        for (path, label) in &entry.labels {
            add_plain(&mut values, contract, path, label);
        }
        if let Some(value) = value {
            add_plain(&mut values, contract, "", value);
        }

        for answer in outcome
            .as_ref()
            .err()
            .into_iter()
            .flat_map(Error::rejected_texts)
        {
            let tree = Reading::reread(contract, answer);
            is_complete |=
                !tree.faulty && is_known(entry, fields, "", Some(&tree.to_plain(Style::Whole)));
            values.add(&tree, false);
        }

        // The input of a case that may need a tool can hold its arguments, whether the model called it or not.
        let is_needed = |tool: &&SharedContract| {
            entry
                .case
                .tools
                .as_ref()
                .is_none_or(|names| names.contains(&tool.name))
        };
        let mut uncalled: Vec<_> = tools
            .iter()
            .filter(|tool| tool.has_sensitive)
            .filter(is_needed)
            .collect();
        let history = outcome
            .as_ref()
            .map_or_else(Error::history, |outcome| Some(&outcome.history));
        for message in history.into_iter().flat_map(|history| history.messages()) {
            let Message::Assistant(turn) = message else {
                continue;
            };
            for call in &turn.calls {
                if let Some(tool) = tools.iter().find(|tool| tool.name == call.name) {
                    values.add(&Reading::reread(tool, &call.arguments), false);
                    uncalled.retain(|tool| tool.name != call.name);
                }
            }
        }
        Some(Self {
            values,
            is_complete: is_complete && uncalled.is_empty(),
        })
    }

    /// Returns what hides the sensitive values of all these results, which are of one case.
    pub(super) fn of_all<'a>(results: impl IntoIterator<Item = &'a CaseResult>) -> Option<Self> {
        let mut all: Option<Self> = None;
        for own in results
            .into_iter()
            .filter_map(|result| result.redaction.as_ref())
        {
            let all = all.get_or_insert_default();
            all.values.extend(&own.values);
            all.is_complete |= own.is_complete;
        }
        all
    }
}

fn add_plain(values: &mut Mask, contract: &Contract, path: &str, plain: &Value) {
    let reading = Reading {
        plain: true,
        ..Reading::new(contract)
    };
    for aligned in reading.align_field(path, plain).into_iter().flatten() {
        values.add(&aligned.tree, lies_in_sensitive_part(contract, path));
    }
}

fn lies_in_sensitive_part(contract: &Contract, path: &str) -> bool {
    let parents = path.match_indices('.').map(|(at, _)| &path[..at]);
    parents.chain([""]).any(|parent| {
        contract
            .find(parent)
            .iter()
            .any(|node| contract.is_marked_sensitive(node))
    })
}

/// Returns true if the field is sensitive, lies in a sensitive part, or has one.
pub(super) fn is_sensitive(contract: &Contract, path: &str) -> bool {
    contract.has_sensitive
        && (lies_in_sensitive_part(contract, path)
            || contract
                .find(path)
                .iter()
                .any(|node| contract.holds_sensitive(node)))
}

/// Returns true if the labels or the answer give every sensitive value at `path` or within it. An answer's null gives
/// none, since the model may have missed the value.
fn is_known(entry: &Labelled, fields: &Fields, path: &str, answer: Option<&Value>) -> bool {
    let labels = || entry.labels.keys();
    if !is_sensitive(&fields.contract, path) || labels().any(|label| label == path) {
        return true;
    }

    let names = fields
        .get(path)
        .map(|field| field.names())
        .unwrap_or_default();
    let are_fields_known = || {
        let is_field_known = |name: &_| {
            is_known(
                entry,
                fields,
                &join(path, name),
                answer.and_then(|all| all.get(name)),
            )
        };
        !names.is_empty() && names.iter().all(|name| is_field_known(name))
    };
    match answer {
        // The search for an inner label also ends the descent into a recursive type.
        None | Some(Value::Null) => {
            labels().any(|label| label.starts_with(path)) && are_fields_known()
        }
        Some(Value::Object(_)) if !names.is_empty() => are_fields_known(),
        Some(whole) => has_no_gap(whole),
    }
}

fn has_no_gap(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Array(items) => !items.is_empty() && items.iter().all(has_no_gap),
        Value::Object(members) => !members.is_empty() && members.values().all(has_no_gap),
        _ => true,
    }
}

impl CaseResult {
    /// Returns the result as a report shows it.
    pub(super) fn redacted(&self, redaction: Option<&Redaction>) -> Self {
        let mut shown = self.clone();
        let Some(redaction) = redaction else {
            return shown;
        };
        let mut context = Vec::from_iter(std::mem::take(&mut shown.case.context));

        let (labels, documents): (Vec<_>, Vec<_>) = context
            .iter_mut()
            .map(|(label, text)| (label, text))
            .unzip();
        let mut leaves: Vec<&mut dyn Leaf> = vec![&mut shown.case.input];
        leaves.extend(
            documents
                .into_iter()
                .chain(&mut shown.reply)
                .map(|text| text as _),
        );
        shown
            .case
            .history
            .iter_mut()
            .for_each(|message| leaves_in(message, &mut leaves));
        if !redaction.is_complete {
            leaves
                .drain(..)
                .for_each(|leaf| leaf.replace_with(WITHHELD.to_owned()));
        }

        let names = labels.into_iter().chain([&mut shown.case.id]);
        let causes = shown
            .wrong_arguments
            .iter_mut()
            .flatten()
            .chain(&mut shown.message);
        leaves.extend(names.chain(causes).map(|text| text as _));
        for field in &mut shown.fields {
            for value in [&mut field.expected, &mut field.actual] {
                if field.is_sensitive && !value.is_null() {
                    *value = REDACTED.into();
                } else {
                    leaves_in(value, &mut leaves);
                }
            }
        }
        redaction.values.apply(leaves);

        // Two labels can be equal once they are masked.
        for (label, text) in context {
            let all = shown.case.context.entry(label).or_default();
            all.push_str(if all.is_empty() { "" } else { "\n\n" });
            all.push_str(&text);
        }
        shown
    }

    /// Returns the case's id as a report shows it.
    pub(super) fn shown_id(&self) -> String {
        self.redacted(self.redaction.as_ref()).case.id
    }
}
