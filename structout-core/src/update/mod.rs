//! Updating a record: the model is shown its current value, and answers with a list of changes.
//!
//! `operations` makes the contract of that list from the record's own, and `apply` carries a list
//! out on the record's plain form, which is the JSON that serde writes for it.

mod apply;
mod operations;

use serde::Serialize;
use serde_json::Value as Plain;

use self::operations::{CHANGES, Operation, PASSAGE};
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

/// One change that an update has made. `Debug` leaves out the values, which may be sensitive.
#[derive(Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// What was done.
    pub kind: ChangeKind,
    /// The place in the record as it was, by serde's names, such as `lines[2].quantity`. For an item
    /// that was added, it is the list.
    pub path: String,
    /// The JSON that was there, which is null for an item or an entry that was added.
    pub old: Plain,
    /// The JSON that is there now, which is null for one that was removed.
    pub new: Plain,
    /// The words of the input that state the change.
    pub evidence: Evidence,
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
            .field("kind", &self.kind)
            .field("path", &self.path)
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
}

/// A record with the changes that have been made to it.
pub struct Applied<T> {
    /// The record.
    pub value: T,
    /// The changes, in the order of the reply.
    pub changes: Vec<Change>,
    plain: Plain,
}

impl<T: LlmOutput + Serialize + Clone> Updater<T> {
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
        let (reply, operations) = operations::of(narrowed)?;
        Ok(Self {
            shown: show(&record, &plain)?,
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

        let mut value = T::deserialize(&plain).map_err(|error| {
            let message = format!("the changed record cannot be read: {error}");
            let mut found = vec![Violation::of(ViolationKind::Schema, "", message)];
            self.secrets(&plain).redact(&mut found);
            found
        })?;
        value.__take_unread_fields(&mut self.current.clone());

        // A passage that was not found has its violation already.
        let changes = edits.into_iter().filter_map(|edit| {
            let passage = format!("{CHANGES}[{}].{PASSAGE}", edit.number);
            Some(Change {
                evidence: quotes.get(&passage)?.clone(),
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

fn plain_decoder(contract: &Contract) -> Decoder<'_> {
    Decoder {
        plain: true,
        max_bytes: usize::MAX,
        ..Decoder::new(contract)
    }
}

/// Returns a line for each value of the record, without its skipped fields and its sensitive values.
/// Each line has the whole path, since models miscount the items of a JSON list.
fn show(record: &Contract, plain: &Plain) -> Result<String, String> {
    let aligned = plain_decoder(record).align(&plain.to_string());
    if !aligned.fits() {
        let why = Violations(aligned.violations);
        return Err(format!("the current value cannot be read back: {why}"));
    }

    let mask = Mask::of(&aligned.tree);
    let mut lines = String::new();
    aligned
        .tree
        .redacted(&mask)
        .walk_plain("", &mut |path, part| {
            if part.parts().next().is_none() && part.value != Value::Absent {
                let name = if path.is_empty() { "value" } else { path };
                lines += &format!("{name} = {}\n", part.to_plain(Style::Verbatim));
            }
        });
    Ok(lines)
}
