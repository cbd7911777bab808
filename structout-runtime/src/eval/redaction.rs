//! Keeps sensitive values out of the reports. A saved run has them, since it is scored and compared again.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::CaseResult;
use super::cases::Labelled;
use super::fields::{Fields, join};
use crate::check::mask::{Mask, strings_in};
use crate::contract::Contract;
use crate::decode::Reading;
use crate::model::Message;
use crate::schema::SharedContract;
use crate::tree::REDACTED;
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
        let mut is_complete = value.is_some() || is_labelled(entry, fields, "");
        for (path, label) in &entry.labels {
            add_plain(&mut values, contract, path, label);
        }
        if let Some(value) = value {
            add_plain(&mut values, contract, "", value);
        }

        for answer in outcome.as_ref().err().into_iter().flat_map(Error::rejected_texts) {
            let tree = Reading::reread(contract, answer);
            is_complete |= !tree.faulty;
            values.add(&tree, false);
        }

        let history = outcome.as_ref().map_or_else(Error::history, |outcome| Some(&outcome.history));
        for message in history.into_iter().flat_map(|history| history.messages()) {
            let Message::Assistant(turn) = message else { continue };
            for call in &turn.calls {
                if let Some(tool) = tools.iter().find(|tool| tool.name == call.name) {
                    values.add(&Reading::reread(tool, &call.arguments), false);
                }
            }
        }
        Some(Self { values, is_complete })
    }

    /// Returns what hides the sensitive values of all these results, which are of one case.
    pub(super) fn of_all<'a>(results: impl IntoIterator<Item = &'a CaseResult>) -> Option<Self> {
        let mut all: Option<Self> = None;
        for own in results.into_iter().filter_map(|result| result.redaction.as_ref()) {
            let all = all.get_or_insert_default();
            all.values.extend(&own.values);
            all.is_complete |= own.is_complete;
        }
        all
    }
}

fn add_plain(values: &mut Mask, contract: &Contract, path: &str, plain: &Value) {
    let reading = Reading { plain: true, ..Reading::new(contract) };
    for aligned in reading.align_field(path, plain).into_iter().flatten() {
        values.add(&aligned.tree, lies_in_sensitive_part(contract, path));
    }
}

fn lies_in_sensitive_part(contract: &Contract, path: &str) -> bool {
    let parents = path.match_indices('.').map(|(at, _)| &path[..at]);
    parents
        .chain([""])
        .any(|parent| contract.find(parent).iter().any(|node| contract.is_marked_sensitive(node)))
}

/// Returns true if the field is sensitive, lies in a sensitive part, or has one.
pub(super) fn is_sensitive(contract: &Contract, path: &str) -> bool {
    contract.has_sensitive
        && (lies_in_sensitive_part(contract, path)
            || contract.find(path).iter().any(|node| contract.holds_sensitive(node)))
}

/// Returns true if the labels give every sensitive value at `path` or within it.
fn is_labelled(entry: &Labelled, fields: &Fields, path: &str) -> bool {
    let labels = || entry.labels.iter().map(|(label, _)| label);
    if !is_sensitive(&fields.contract, path) || labels().any(|label| label == path) {
        return true;
    }
    // This also ends the descent into a recursive type.
    let has_inner_label = labels().any(|label| label.starts_with(path));
    let names = fields.get(path).map(|field| field.names()).unwrap_or_default();
    has_inner_label
        && !names.is_empty()
        && names.iter().all(|name| is_labelled(entry, fields, &join(path, name)))
}

impl CaseResult {
    /// Returns the result as a report shows it.
    pub(super) fn redacted(&self, redaction: Option<&Redaction>) -> Self {
        let mut shown = self.clone();
        let Some(redaction) = redaction else { return shown };

        let mut texts = vec![&mut shown.case.input];
        texts.extend(shown.case.context.values_mut().chain(&mut shown.reply));
        shown.case.history.iter_mut().for_each(|message| strings_in(message, &mut texts));
        if !redaction.is_complete {
            texts.drain(..).for_each(|text| WITHHELD.clone_into(text));
        }

        texts.extend(shown.wrong_arguments.iter_mut().flatten().chain(&mut shown.message));
        for field in &mut shown.fields {
            for value in [&mut field.expected, &mut field.actual] {
                if field.is_sensitive && !value.is_null() {
                    *value = REDACTED.into();
                } else {
                    strings_in(value, &mut texts);
                }
            }
        }
        redaction.values.apply(texts);
        shown
    }
}
