//! Decodes a reply's text into a checked value.
//!
//! A regular reply, which is strict JSON in exactly the form that was asked for, takes the `fast`
//! path. Any other takes the tolerant path: `reader` parses the JSON in it, `locate` picks the
//! answer, `align` fits that to the contract, and the resulting tree is lifted (deserialized) into
//! the user's type.
//!
//! The contract is the answer's type as it looks in JSON, and a node is its description of one
//! value. A part is any value within a reply. A repair is an irregularity that is accepted and
//! recorded.

mod align;
mod fast;
mod locate;
#[cfg(test)]
mod tests;

use align::Aligner;
pub use align::{Aligned, field_index};
use serde::de::DeserializeOwned;

use crate::check::{At, Pass, Secrets, redact_copies, repeated_items, walk};
use crate::contract::{Contract, Form, Node};
use crate::reader::{JsonReader, Repair};
use crate::source::Sources;
use crate::tree::{Tree, Value};
use crate::violation::{Violation, ViolationKind, Violations};

/// The default limit on a reply's size, in bytes.
pub const MAX_REPLY_BYTES: usize = 8 << 20;

/// Decodes replies with one contract and one set of options.
#[derive(Clone, Copy)]
pub struct Decoder<'a> {
    /// The form that a reply must have.
    pub contract: &'a Contract,
    /// The texts that `quoted` values must come from. With `None`, that constraint is skipped.
    pub sources: Option<&'a Sources>,
    /// If true, whatever would be a repair is a violation.
    pub exact: bool,
    /// If true, the text is in the plain form that serde writes, as in an example or an
    /// evaluation's case. A `serde_json::Value` is then not wrapped in a string.
    pub plain: bool,
    /// The size of the largest reply to read.
    pub max_bytes: usize,
}

/// The result of decoding a reply.
pub struct Decoded<T> {
    /// The value, if every part has its type. It may still break constraints and rules.
    pub value: Option<T>,
    /// All that is wrong with the reply.
    pub violations: Vec<Violation>,
    /// The irregularities that were accepted.
    pub repairs: Vec<Repair>,
}

impl<T> Decoded<T> {
    /// Returns the value and its repairs if nothing is wrong, and otherwise the violations.
    #[inline]
    pub fn into_result(self) -> Result<(T, Vec<Repair>), Violations> {
        match self.value {
            Some(value) if self.violations.is_empty() => Ok((value, self.repairs)),
            _ => Err(Violations(self.violations)),
        }
    }
}

impl<'a> Decoder<'a> {
    /// Creates a tolerant decoder with no sources and the default size limit.
    pub fn new(contract: &'a Contract) -> Self {
        Self {
            contract,
            sources: None,
            exact: false,
            plain: false,
            max_bytes: MAX_REPLY_BYTES,
        }
    }

    /// Decodes and checks a complete reply. `visit` is the type's own walk, which runs its rules.
    pub fn decode<T: DeserializeOwned>(&self, text: &str, visit: fn(&T, &At<'_>)) -> Decoded<T> {
        let root_path = self.contract.wrapper.unwrap_or_default();
        if text.len() <= self.max_bytes
            && let Some(value) = fast::read::<T>(self, text)
        {
            let mut violations = self.run_rules(&value, visit, root_path);
            self.redact_violations(text, &mut violations);
            return Decoded {
                value: Some(value),
                violations,
                repairs: Vec::new(),
            };
        }

        let mut aligned = self.align(text);
        if aligned.fits() && self.is_string_in_prose(text) {
            const IN_PROSE: &str = "the reply is prose that shows JSON; give the JSON by itself";
            aligned = Aligned::failed(Violation::of(ViolationKind::Syntax, "", IN_PROSE));
        }
        self.lift(aligned, visit, root_path)
    }

    /// Returns true if the answer is a string and the reply is prose, whose words would be lost if
    /// its JSON were picked out.
    fn is_string_in_prose(&self, text: &str) -> bool {
        let root = self.contract.resolve(&self.contract.root);
        matches!(root.form, Form::Text(_)) && self.prose(text).is_some()
    }

    /// Takes a reply through the tolerant path as far as its aligned tree, which needs no Rust
    /// type.
    pub fn align(&self, text: &str) -> Aligned {
        match &self.contract.config_error {
            Some(error) => Aligned::failed(Violation::of(ViolationKind::Schema, "", error)),
            None if text.len() > self.max_bytes => {
                let message = format!(
                    "the reply has {} bytes, and the limit is {}",
                    text.len(),
                    self.max_bytes
                );
                Aligned::failed(Violation::of(ViolationKind::Limit, "", message))
            }
            None => self.check_repeated_items(locate::align_answer(self, text)),
        }
    }

    /// Adds the violations of items that a list has more often than the sources do.
    fn check_repeated_items(&self, mut aligned: Aligned) -> Aligned {
        if let Some(sources) = self.sources
            && self.contract.has_quoted
            && aligned.fits()
        {
            let path = self.contract.wrapper.unwrap_or_default();
            repeated_items::check(&aligned.tree, path, sources, &mut aligned.violations);
        }
        aligned
    }

    /// Aligns a text that a run has already received, to get its tree for evidence, confidence or
    /// redaction. There are no sources and no size limit. Panics are caught, since one in the
    /// user's rules or conversions may be what ended that run.
    pub fn realign(contract: &Contract, text: &str) -> Aligned {
        let decoder = Decoder {
            max_bytes: usize::MAX,
            ..Decoder::new(contract)
        };
        let aligned =
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| decoder.align(text)));
        aligned
            .unwrap_or_else(|_| Aligned::failed(Violation::new("a rule or a conversion panicked")))
    }

    /// Returns only the tree that [`Self::realign`] gives.
    pub fn realigned_tree(contract: &Contract, text: &str) -> Tree {
        Self::realign(contract, text).tree
    }

    /// Aligns what there is of the answer in a truncated reply. Returns `None` if no answer had
    /// begun.
    pub fn align_truncated(&self, text: &str) -> Option<Aligned> {
        locate::align_truncated(self, text)
    }

    /// Returns the reply without its reasoning if it is prose, and the contract can hold prose.
    pub fn prose(&self, text: &str) -> Option<String> {
        // Converting an empty text tests whether the type can hold prose at all.
        if text.starts_with('{') || self.contract.prose_to_json("").is_none() {
            return None;
        }

        let visible = JsonReader::without_reasoning(text);
        let visible = visible.trim();
        locate::is_prose(self, visible).then(|| visible.to_owned())
    }

    /// Aligns one part of a reply, which was `written` at `path`, with the contract's `node` for
    /// it. A stream uses this for a part that has ended before the reply has.
    pub fn align_node(&self, node: &Node, written: &Tree, path: &str) -> Aligned {
        Aligner::new(*self, written.span.len()).align_part(node, written, path)
    }

    /// Aligns a JSON value with each node at `path`, of which a union can have several. Returns
    /// `None` if the value is nested too deeply to read.
    pub fn align_field(
        &self,
        path: &str,
        value: &serde_json::Value,
    ) -> Option<impl Iterator<Item = Aligned>> {
        let text = value.to_string();
        let written = JsonReader::parse_value(&text)?.with_span(&(0..text.len()));
        Some(
            self.contract
                .find(path)
                .into_iter()
                .map(move |node| self.align_node(node, &written, path)),
        )
    }

    /// Returns true if the outermost keys of `written` show that it is meant as an answer.
    pub fn looks_like_answer(&self, written: &Tree) -> bool {
        Aligner::new(*self, 0).looks_like_answer(written)
    }

    /// Deserializes the aligned part of a reply at `path` into its type, and runs its rules.
    pub fn lift<T: DeserializeOwned>(
        &self,
        aligned: Aligned,
        visit: fn(&T, &At<'_>),
        path: &str,
    ) -> Decoded<T> {
        let Aligned {
            tree,
            mut violations,
            mut repairs,
        } = aligned;

        let value = match tree.if_not_faulty().map(T::deserialize) {
            Some(Ok(value)) => Some(value),
            Some(Err(error)) => {
                let cause = Secrets::of(&tree, false).scrub(&error.to_string());
                let message = format!("cannot be read: {cause}");
                violations.push(Violation::of(ViolationKind::Schema, path, message));
                None
            }
            None => None,
        };

        if let Some(value) = &value {
            violations.extend(self.run_rules(value, visit, path));
            // A returned value must pass its own `check()`, whatever defaults and conversions have
            // made of the reply. The same holds for a value whose only violations are quotes that a
            // person may yet approve.
            if violations.iter().all(Violation::is_unverified_quote) {
                let found = walk(Pass::Everything, |at| visit(value, at));
                violations.extend(found.into_iter().map(|violation| violation.under(path)));
            }
        }
        if self.exact {
            violations.extend(repairs.drain(..).map(Repair::into_violation));
        }

        if self.contract.has_sensitive && !violations.is_empty() {
            redact_rule_violations(&tree, &mut violations);
            redact_copies(&tree, path, &mut violations);
        }
        Decoded {
            value,
            violations,
            repairs,
        }
    }

    /// Runs the user's rules on `value`, and returns their violations under `path`.
    fn run_rules<T>(&self, value: &T, visit: fn(&T, &At<'_>), path: &str) -> Vec<Violation> {
        if !self.contract.has_rules {
            return Vec::new();
        }
        walk(Pass::Rules, |at| visit(value, at))
            .into_iter()
            .map(|violation| violation.under(path))
            .collect()
    }

    /// Returns `message` without the sensitive values of the reply `text`.
    pub fn redact_message(&self, text: &str, message: String) -> String {
        if !self.contract.has_sensitive {
            return message;
        }
        Secrets::of(&self.align(text).tree, false).scrub(&message)
    }

    /// Takes the sensitive values of the reply `text` out of the violations that the user's code
    /// wrote.
    pub fn redact_violations(&self, text: &str, violations: &mut [Violation]) {
        if self.contract.has_sensitive && !violations.is_empty() {
            redact_rule_violations(&self.align(text).tree, violations);
        }
    }
}

/// Allows only `choices`, which are names with descriptions, at `path`. It fails if a reply with
/// one of them would be rejected, since the model would then be pushed to another.
pub fn narrow(
    contract: &mut Contract,
    path: &str,
    choices: &[(String, String)],
) -> Result<(), String> {
    contract.narrow(path, choices, |contract, node, choice| {
        let decoder = Decoder {
            plain: true,
            ..Decoder::new(contract)
        };
        let aligned = decoder.align_node(node, &Value::Text(choice.to_owned()).into(), "");

        // A rule may depend on the day or ask only for review, so its violations do not rule out a
        // choice.
        let mut violations = aligned.violations.iter();
        match violations.find(|violation| violation.kind() != ViolationKind::Rule) {
            Some(violation) => Some(violation.message().to_owned()),
            None => (aligned.tree.text())
                .filter(|read| *read != choice)
                .map(|read| format!("must be written as {read:?}")),
        }
    })
}

/// Takes the sensitive values of `tree` out of the violations that rules and checks gave.
fn redact_rule_violations(tree: &Tree, violations: &mut [Violation]) {
    Secrets::of(tree, false).redact(
        violations
            .iter_mut()
            .filter(|one| one.kind() == ViolationKind::Rule),
    );
}
