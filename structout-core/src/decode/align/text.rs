//! Aligns strings: free text, types with a syntax of their own, enums, and JSON in a string.
//!
//! `written` is a value as the model wrote it, and a node is the contract's description of the
//! value that belongs there. A repair is an irregularity that is accepted and recorded.

use std::borrow::Cow;

use super::Aligner;
use super::spelling::{find_choice, find_other_spelling};
use crate::check::{Subject, control, demand, excerpt};
use crate::contract::{Choice, Node};
use crate::reader::{JsonReader, RepairKind};
use crate::shape::TextForm;
use crate::tree::{Tree, Value};
use crate::violation::MAX_LISTED_VIOLATIONS;

/// How many characters of a conversion's own error a violation shows.
const MAX_CAUSE_CHARS: usize = 120;

impl Aligner<'_> {
    /// Aligns the string `text`, which is `written` after any trimming. It brings the text into its
    /// type's standard syntax, matches it with the node's options if there are any, and checks the
    /// constraints.
    pub(super) fn align_text(
        &mut self,
        node: &Node,
        form: &'static TextForm,
        text: &str,
        written: &Tree,
    ) -> Tree {
        let Some(standard) = self.standardize(form, text, written) else {
            return Value::Unread.into();
        };

        let mut text = &*standard;
        let options = node.options();
        if let Some(options) = &options
            && !options.contains(&text)
        {
            let names = options.iter().map(|option| (*option, &[][..]));
            let Some(position) = find_other_spelling(text, names) else {
                self.reject_unknown_option(options, written);
                return form.tree(text);
            };
            self.repair(RepairKind::Spelling);
            text = options[position];
        }

        // A fixed option is the caller's own text, so a control character in it is no mistake.
        let has_stray_control = options.is_none() && self.reject_stray_control(text);
        if !has_stray_control {
            self.check_constraints(node, Subject::Text(text, form));
        }
        form.tree(text)
    }

    /// Returns `text` in the standard syntax of its type, such as a date's. If it is not valid,
    /// this reports one violation, whatever is wrong, and returns `None`.
    fn standardize<'t>(
        &mut self,
        form: &'static TextForm,
        text: &'t str,
        written: &Tree,
    ) -> Option<Cow<'t, str>> {
        // The note tells the model the type's syntax. A type with none, such as `char`, has no
        // syntax to standardize.
        let convert = match form.convert {
            Some(convert) if !form.note.is_empty() => convert,
            _ => return Some(text.into()),
        };
        let demand = || form.requirement().unwrap_or_default();

        let has_form = |text: &Cow<'_, str>| {
            form.constraints
                .iter()
                .all(|constraint| constraint.allows(Subject::Text(text, form), None))
        };
        let Some(standard) = (form.standardize)(text).filter(has_form) else {
            self.mismatch(&demand(), written);
            return None;
        };

        let Err(error) = convert(&form.tree(&standard)) else {
            if standard != text {
                self.repair(RepairKind::Format);
            }
            return Some(standard);
        };

        if self.sensitive || form.compare.is_none() {
            self.mismatch(&demand(), written);
        } else {
            // The syntax is right, as in a 30th of February, so the message needs the cause too.
            let error = error.to_string();
            let cause = error.rsplit(": ").next().unwrap_or_default();
            let cause: String = cause.chars().take(MAX_CAUSE_CHARS).collect();
            let found = excerpt(text);
            self.reject(&format!("must {}, but is {found} ({cause})", demand()));
        }
        None
    }

    /// Reports a control character that the model wrote by mistake, and returns true if there is
    /// one.
    fn reject_stray_control(&mut self, text: &str) -> bool {
        if !self.is_reply {
            return false;
        }
        let Some(stray) = control::find_stray(text, self.decoder.sources) else {
            return false;
        };

        let escape = serde_json::Value::from(stray.to_string());
        self.reject(&format!(
            "holds the control character {escape}; remove it, or write a backslash as two"
        ));
        true
    }

    /// Reports that `written` is none of `options`.
    fn reject_unknown_option(&mut self, options: &[&str], written: &Tree) {
        // Finding the nearest options is slow, so it is done only for violations that a re-ask will
        // list.
        let suggests = !self.sensitive && self.violations.len() < MAX_LISTED_VIOLATIONS;
        let text = if suggests { written.text() } else { None };
        self.mismatch(&demand::one_of(options, text), written);
    }

    /// Aligns the name of a unit variant. The call may allow only some of the enum's `choices`.
    pub(super) fn align_choice(&mut self, node: &Node, choices: &[Choice], written: &Tree) -> Tree {
        let name = written.text().and_then(|text| find_choice(choices, text));
        let allowed = |name: &&str| {
            node.choices
                .as_ref()
                .is_none_or(|allowed| allowed.iter().any(|(choice, _)| choice == name))
        };

        if name.filter(allowed).is_none() {
            self.reject_unknown_option(&node.options().unwrap_or_default(), written);
        } else if name != written.text() {
            self.repair(RepairKind::Spelling);
        }
        name.map_or(Value::Unread, |name| Value::Text(name.to_owned()))
            .into()
    }

    /// Converts `written` to a `serde_json::Value`, and reports the first stray control character
    /// in it. Returns `None` if it repeats a key or would lose a number's digits.
    fn checked_json(&mut self, written: &Tree) -> Option<serde_json::Value> {
        let mut pending = vec![written];
        while let Some(part) = pending.pop() {
            if part
                .text()
                .is_some_and(|text| self.reject_stray_control(text))
            {
                break;
            }
            pending.extend(part.parts());
        }
        written.to_plain_lossless()
    }

    /// Aligns a `serde_json::Value`. The model is asked for JSON within a string, but the JSON
    /// itself is accepted too.
    pub(super) fn align_json(&mut self, written: &Tree) -> Tree {
        let encoded = if self.decoder.plain {
            None
        } else {
            written.text()
        };
        let json = match encoded.map(|text| (text, JsonReader::parse_value(text))) {
            Some((text, Some(inner))) => {
                if serde_json::from_str::<serde::de::IgnoredAny>(text).is_err() {
                    self.repair(RepairKind::NestedJson);
                }
                self.checked_json(&inner)
            }
            Some((text, None)) if text.trim_start().starts_with(['{', '[', '"']) => {
                return self.mismatch("hold valid JSON", written);
            }
            _ => {
                self.repair(RepairKind::PlainForm);
                self.checked_json(written)
            }
        };

        match json {
            None => self.reject(
                "repeats a key, or holds a number that is too large or too precise for 64 bits",
            ),
            Some(json) => Value::Json(Box::new(json)).into(),
        }
    }
}
