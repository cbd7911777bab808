//! From a reply's text to a checked value: locate the JSON, read it, align it to the type, run the rules.

mod align;
mod fast;
mod locate;
pub mod number;
pub mod reader;
mod repair;
#[cfg(test)]
mod tests;

pub use align::Aligned;
use align::Aligner;
pub use align::field_named;
pub use repair::{Repair, RepairKind};
use serde::de::DeserializeOwned;

use crate::check::{At, Pass, Secrets, Violation, ViolationKind, Violations, redact_copies, walk};
use crate::contract::{Contract, Node};
use crate::decode::reader::Reader;
use crate::source::Sources;
use crate::tree::{DecodeError, Tree};

/// The deepest nesting of lists and objects that a reply may have.
pub const MAX_DEPTH: usize = 128;
/// The default limit on a reply's size, in bytes.
pub const MAX_REPLY_BYTES: usize = 8 << 20;

/// How to read a reply.
#[derive(Clone, Copy)]
pub struct Reading<'a> {
    pub contract: &'a Contract,
    pub sources: Option<&'a Sources>,
    /// Whatever would be a repair is a violation.
    pub exact: bool,
    /// The text is a value's own serde form, in which a `serde_json::Value` is not wrapped in a string.
    pub plain: bool,
    pub max_bytes: usize,
}

/// The value, if the reply decodes at all, and all that was wrong with it or mended in it.
pub struct Decoded<T> {
    pub value: Option<T>,
    pub violations: Vec<Violation>,
    pub repairs: Vec<Repair>,
}

impl<T> Decoded<T> {
    #[inline]
    pub fn accepted(self) -> Result<(T, Vec<Repair>), Violations> {
        match self.value {
            Some(value) if self.violations.is_empty() => Ok((value, self.repairs)),
            _ => Err(Violations(self.violations)),
        }
    }
}

impl<'a> Reading<'a> {
    pub fn new(contract: &'a Contract) -> Self {
        Self {
            contract,
            sources: None,
            exact: false,
            plain: false,
            max_bytes: MAX_REPLY_BYTES,
        }
    }

    /// `visit` is the type's own walk, which runs its rules.
    pub fn decode<T: DeserializeOwned>(&self, text: &str, visit: fn(&T, &At<'_>)) -> Decoded<T> {
        if text.len() <= self.max_bytes
            && let Some(value) = fast::read::<T>(self, text)
        {
            let mut violations =
                self.rules(&value, visit, self.contract.wrapper.unwrap_or_default());
            self.redact(text, &mut violations);
            return Decoded {
                value: Some(value),
                violations,
                repairs: Vec::new(),
            };
        }
        self.lift(
            self.align(text),
            visit,
            self.contract.wrapper.unwrap_or_default(),
        )
    }

    /// Everything short of the user's type: the tolerant path.
    pub fn align(&self, text: &str) -> Aligned {
        match &self.contract.flaw {
            Some(flaw) => Aligned::failed(Violation::of(ViolationKind::Schema, "", flaw)),
            None if text.len() > self.max_bytes => {
                let message = format!(
                    "the reply has {} bytes, and the limit is {}",
                    text.len(),
                    self.max_bytes
                );
                Aligned::failed(Violation::of(ViolationKind::Limit, "", message))
            }
            None => locate::answer(self, text),
        }
    }

    /// Aligns a text once more, after the run. The user's rules and conversions may be what ended it, by panicking.
    pub fn realign(contract: &Contract, text: &str) -> Aligned {
        let reading = Reading {
            max_bytes: usize::MAX,
            ..Reading::new(contract)
        };
        let aligned =
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| reading.align(text)));
        aligned
            .unwrap_or_else(|_| Aligned::failed(Violation::new("a rule or a conversion panicked")))
    }

    pub fn reread(contract: &Contract, text: &str) -> Tree {
        Self::realign(contract, text).tree
    }

    pub fn align_cut(&self, text: &str) -> Option<Aligned> {
        locate::unfinished(self, text)
    }

    /// Aligns a value that has been read already and was written at `path`, with the contract's node for that part.
    pub fn align_node(&self, node: &Node, written: &Tree, path: &str) -> Aligned {
        Aligner::new(*self, written.span.len()).part(node, written, path)
    }

    /// Aligns a JSON value with each node at `path`. Returns `None` if it is nested too deeply to read.
    pub fn align_field(
        &self,
        path: &str,
        value: &serde_json::Value,
    ) -> Option<impl Iterator<Item = Aligned>> {
        let text = value.to_string();
        let written = Reader::value(&text)?.placed(&(0..text.len()));
        Some(
            self.contract
                .find(path)
                .into_iter()
                .map(move |node| self.align_node(node, &written, path)),
        )
    }

    /// Whether a value is meant as an answer, by its outermost keys.
    pub fn resembles(&self, written: &Tree) -> bool {
        Aligner::new(*self, 0).resembles(written)
    }

    /// Turns the part of a reply at `path` into its type.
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
        let value = tree.sound().and_then(|tree| {
            let refusal = |error: DecodeError| {
                let cause = Secrets::of(tree, false).scrub(&error.to_string());
                Violation::of(
                    ViolationKind::Schema,
                    path,
                    format!("cannot be read: {cause}"),
                )
            };
            T::deserialize(tree)
                .map_err(|error| violations.push(refusal(error)))
                .ok()
        });
        violations.extend(
            value
                .iter()
                .flat_map(|value| self.rules(value, visit, path)),
        );
        // A returned value passes its own `check()`, whatever defaults and conversions have made of the reply.
        if let Some(value) = value.as_ref().filter(|_| violations.is_empty()) {
            violations.extend(
                walk(Pass::Everything, |at| visit(value, at))
                    .into_iter()
                    .map(|wrong| wrong.under(path)),
            );
        }
        if self.exact {
            violations.extend(repairs.drain(..).map(Repair::refused));
        }
        if self.contract.has_sensitive && !violations.is_empty() {
            redact(&tree, &mut violations);
            redact_copies(
                &tree,
                self.contract.wrapper.unwrap_or_default(),
                &mut violations,
            );
        }
        Decoded {
            value,
            violations,
            repairs,
        }
    }

    fn rules<T>(&self, value: &T, visit: fn(&T, &At<'_>), path: &str) -> Vec<Violation> {
        if !self.contract.has_rules {
            return Vec::new();
        }
        walk(Pass::Rules, |at| visit(value, at))
            .into_iter()
            .map(|violation| violation.under(path))
            .collect()
    }

    pub fn redacted(&self, text: &str, message: String) -> String {
        if !self.contract.has_sensitive {
            return message;
        }
        Secrets::of(&self.align(text).tree, false).scrub(&message)
    }

    /// Takes the reply's sensitive values out of messages that the user's code wrote.
    pub fn redact(&self, text: &str, violations: &mut [Violation]) {
        if self.contract.has_sensitive && !violations.is_empty() {
            redact(&self.align(text).tree, violations);
        }
    }
}

fn redact(tree: &Tree, violations: &mut [Violation]) {
    Secrets::of(tree, false).redact(
        violations
            .iter_mut()
            .filter(|one| one.kind() == ViolationKind::Rule),
    );
}
