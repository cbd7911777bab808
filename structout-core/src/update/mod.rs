//! Updating a record: the model is shown its current value, and answers with a list of changes.
//!
//! `operations` makes the contract of that list from the record's own, and `apply` carries a list
//! out on the record's plain form, which is the JSON that serde writes for it.

mod apply;
mod flattened;
mod kept;
mod operations;
mod stored;

use std::collections::HashSet;
use std::ptr;

use serde::Serialize;
use serde_json::Value as Plain;

use self::operations::{CHANGES, Operation, PASSAGE};
use self::stored::Stages;
use crate::check::Secrets;
use crate::check::mask::Mask;
use crate::contract::Contract;
use crate::decode::{Decoded, Decoder};
use crate::evidence::{Evidence, Quotes};
use crate::output::LlmOutput;
use crate::schema::SharedContract;
use crate::source::Sources;
use crate::tree::{Style, Tree, Value};
use crate::violation::{Violation, ViolationKind, Violations};

/// The label of the context document that shows the record.
pub const RECORD_LABEL: &str = "current record";

/// One change that an update has made. `Debug` leaves out the values and the keys of maps, which may
/// be sensitive.
#[derive(Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// What was done.
    pub kind: ChangeKind,
    /// The place in the record as it was, by serde's names, such as `lines[2].quantity`. For an item
    /// that was added, it is the list.
    pub path: String,
    /// The JSON that was there, which is null where serde wrote nothing, as for an added item.
    pub old: Plain,
    /// The JSON that is there now, which is null for one that was removed.
    pub new: Plain,
    /// The words of the input that state the change.
    pub evidence: Evidence,
    #[serde(skip)]
    operation: String,
}

/// What a [`Change`] does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ChangeKind {
    /// A field, an item or a map's entry has a new value.
    Set,
    /// An `Option` has become `None`, or a list or a map has become empty.
    Clear,
    /// A list has a further item, at its end.
    Add,
    /// A list has lost an item, or a map an entry.
    Remove,
}

impl std::fmt::Debug for Change {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Change")
            .field("operation", &self.operation)
            .finish_non_exhaustive()
    }
}

/// Applies replies to one record.
pub struct Updater<T> {
    current: T,
    plain: Plain,
    /// The contract of the record, without the call's choices, which concern only new values.
    record: SharedContract,
    operations: Vec<Operation>,
    /// The contract of the model's reply.
    pub reply: SharedContract,
    /// The record as the model is shown it: one line for each value, with its path.
    pub shown: String,
    /// The record's sensitive values.
    pub mask: Mask,
}

/// A record with the changes that have been made to it.
pub struct Applied<T> {
    /// The record.
    pub value: T,
    /// The changes, in the order of the reply.
    pub changes: Vec<Change>,
    plain: Plain,
}

impl<T: LlmOutput + Serialize + Clone + PartialEq> Updater<T> {
    /// Prepares to update `current`. `narrowed` is the `record` contract with the call's choices.
    ///
    /// # Errors
    /// Fails if a part of the record would be lost, or if it has nothing that could be changed.
    pub fn new(current: T, record: SharedContract, narrowed: &Contract) -> Result<Self, String> {
        if let Some(error) = &record.config_error {
            return Err(error.clone());
        }
        let is_restored = !T::SHAPE.has_unread_field()
            || current.clone().__take_unread_fields(&mut current.clone());
        let root_field = (!is_restored).then(|| format!("a field of `{}`", record.name));
        if let Some(field) = record.unstored_field.clone().or(root_field) {
            return Err(format!(
                "an update would lose {field}, which serde does not both write and read; \
                 keep it from the model with `#[llm(skip)]` instead"
            ));
        }

        let plain = serde_json::to_value(&current)
            .map_err(|error| format!("the current value is not JSON: {error}"))?;
        let aligned = plain_decoder(&record).align(&plain.to_string());
        if !aligned.fits() {
            let why = Violations(aligned.violations);
            return Err(format!("the current value cannot be read back: {why}"));
        }
        if !read_over(&current, &plain).is_ok_and(|copy| copy == current) {
            return Err(format!(
                "an update would alter this `{}`, which differs after serde has written and read \
                 it; look for a `with` function that rounds or converts, a default that \
                 `skip_serializing_if` does not match, or a float that is not finite",
                record.name
            ));
        }

        let mask = Mask::of(&aligned.tree);
        let (reply, operations) = operations::of(narrowed)?;
        Ok(Self {
            shown: show(&aligned.tree.redacted(&mask)),
            mask,
            reply: SharedContract::new(reply),
            current,
            plain,
            record,
            operations,
        })
    }

    /// Decodes a list of changes with the `decoder` of the reply, applies it, and checks the result.
    pub fn decode(&self, decoder: Decoder<'_>, text: &str) -> Decoded<Applied<T>> {
        // The record must not serve as evidence for a change to itself.
        let sources = decoder.sources.map(|all| all.without(RECORD_LABEL));
        let decoder = Decoder {
            sources: sources.as_ref(),
            ..decoder
        };

        let mut aligned = decoder.align(text);
        if decoder.exact {
            let repairs = aligned.repairs.drain(..);
            let refused = repairs.map(|repair| repair.into_violation());
            aligned.violations.extend(refused);
        }

        let mut violations = aligned.violations;
        let mut value = None;
        if !aligned.tree.faulty {
            let quotes = Quotes::of(
                &self.reply,
                sources.unwrap_or_else(|| Sources::new(Vec::new(), None)),
                text,
            );
            match self.apply(&aligned.tree, &quotes) {
                Ok(applied) => {
                    violations.extend(self.check(&applied));
                    value = Some(applied);
                }
                Err(found) => violations.extend(found),
            }
        }
        Decoded {
            value,
            violations,
            repairs: aligned.repairs,
        }
    }

    fn apply(&self, reply: &Tree, quotes: &Quotes) -> Result<Applied<T>, Vec<Violation>> {
        let written = reply.get(CHANGES).map_or(&[][..], |list| list.items());
        let (plain, edits) = apply::apply(&self.plain, &self.operations, written)?;

        let read = read_over(&self.current, &plain);
        let read = read.and_then(|value| Ok((serde_json::to_value(&value)?, value)));
        let (stored, value) = read.map_err(|error| {
            let message = format!("the changed record cannot be read: {error}");
            let mut found = vec![Violation::of(ViolationKind::Schema, "", message)];
            self.secrets(&plain).redact(&mut found);
            found
        })?;
        let stages = Stages {
            before: &self.plain,
            edited: &plain,
            stored: &stored,
        };
        let edits = stages.confirm(edits)?;

        // A passage that was not found has its violation already.
        let changes = edits.into_iter().filter_map(|edit| {
            let passage = format!("{CHANGES}[{}].{PASSAGE}", edit.number);
            Some(Change {
                evidence: quotes.get(&passage)?.clone(),
                operation: edit.tag,
                kind: edit.kind,
                path: edit.path,
                old: edit.old,
                new: edit.new,
            })
        });
        Ok(Applied {
            value,
            changes: changes.collect(),
            plain,
        })
    }

    /// Runs the constraints and the rules on the result. What was wrong before goes to a person,
    /// since a model that is asked to correct it would have to invent a change.
    fn check(&self, applied: &Applied<T>) -> Vec<Violation> {
        let mut found = self.violations_of(&applied.value, &applied.plain);
        if found.is_empty() {
            return found;
        }

        // A removal moves the later items, so paths are compared without their indexes.
        let identity = |violation: &Violation| {
            let path = violation.path().replace(char::is_numeric, "");
            (path, violation.message().to_owned())
        };
        let earlier = self.violations_of(&self.current, &self.plain);
        let earlier: Vec<_> = earlier.iter().map(identity).collect();
        for violation in &mut found {
            if earlier.contains(&identity(violation)) {
                *violation = violation.clone().needs_review();
            }
        }
        self.redact(applied, &mut found);
        found
    }

    fn violations_of(&self, value: &T, plain: &Plain) -> Vec<Violation> {
        // A value that a JSON Schema describes has no checks of its own.
        let mut found = value.check().err().map(|all| all.0).unwrap_or_default();
        if self.record.has_imported {
            let aligned = plain_decoder(&self.record).align(&plain.to_string());
            found.extend(aligned.violations);
        }
        found
    }

    /// Takes the record's sensitive values, old and new, out of messages that the user's code wrote.
    pub fn redact(&self, applied: &Applied<T>, violations: &mut [Violation]) {
        if !violations.is_empty() {
            self.secrets(&applied.plain).redact(violations);
        }
    }

    /// Returns `message` without the record's sensitive values.
    pub fn redact_message(&self, applied: &Applied<T>, message: &str) -> String {
        self.secrets(&applied.plain).scrub(message)
    }

    fn secrets(&self, changed: &Plain) -> Secrets {
        let tree = |plain: &Plain| plain_decoder(&self.record).align(&plain.to_string()).tree;
        Secrets::of_all(&[tree(&self.plain), tree(changed)], false)
    }
}

/// Reads a record from its JSON, with the fields that serde skips taken from `current`.
fn read_over<T: LlmOutput + Clone>(current: &T, plain: &Plain) -> serde_json::Result<T> {
    let mut value = T::deserialize(plain)?;
    value.__take_unread_fields(&mut current.clone());
    Ok(value)
}

fn plain_decoder(contract: &Contract) -> Decoder<'_> {
    Decoder {
        plain: true,
        max_bytes: usize::MAX,
        ..Decoder::new(contract)
    }
}

/// Returns a line for each value of the record. Each has the whole path, since models miscount the
/// items of a JSON list.
fn show(record: &Tree) -> String {
    let mut lines = String::new();
    let mut keys = HashSet::new();
    record.walk_plain("", &mut |path, part| {
        // A map's key is visited too, and is in the path already.
        if let Value::Map(entries) | Value::Flattened(entries) = &part.value {
            keys.extend(entries.iter().map(|[key, _]| ptr::from_ref(key)));
        }
        let is_value = part.value != Value::Absent && !keys.contains(&ptr::from_ref(part));
        if is_value && part.parts().next().is_none() {
            let name = if path.is_empty() { "value" } else { path };
            lines += &format!("{name} = {}\n", part.to_plain(Style::Verbatim));
        }
    });
    lines
}
