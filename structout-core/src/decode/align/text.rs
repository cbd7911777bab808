//! Strings: free text, a type's own syntax, options, and JSON in a string.

use std::borrow::Cow;

use super::Aligner;
use super::spelling::{choice, respell};
use crate::check::{SHOWN, Subject, control, excerpt, words};
use crate::contract::{Choice, Node};
use crate::decode::RepairKind;
use crate::decode::reader::Reader;
use crate::shape::TextForm;
use crate::tree::{Tree, Value};

impl Aligner<'_> {
    pub(super) fn text(
        &mut self,
        node: &Node,
        form: &'static TextForm,
        text: &str,
        written: &Tree,
    ) -> Tree {
        let Some(standard) = self.standard(form, text, written) else {
            return Value::Unread.into();
        };
        let tree = |text: &str| Tree {
            normal: form.normal,
            ..Value::Text(text.to_owned()).into()
        };
        let (mut text, options) = (&*standard, node.options());
        if let Some(options) = options.as_ref().filter(|options| !options.contains(&text)) {
            let Some(position) = respell(text, options.iter().map(|option| (*option, &[][..])))
            else {
                self.not_an_option(options, written);
                return tree(text);
            };
            self.repair(RepairKind::Spelling);
            text = options[position];
        }
        if options.is_some() || !self.has_stray_control(text) {
            self.hold(node, Subject::Text(text, form));
        }
        tree(text)
    }

    /// The text of a type with a syntax of its own, in that syntax. Whatever is wrong with it is one violation.
    fn standard<'t>(
        &mut self,
        form: &'static TextForm,
        text: &'t str,
        written: &Tree,
    ) -> Option<Cow<'t, str>> {
        let Some(convert) = form.convert.filter(|_| !form.note.is_empty()) else {
            return Some(text.into());
        };
        let has_form = |text: &Cow<'_, str>| {
            form.constraints
                .iter()
                .all(|constraint| constraint.allows(Subject::Text(text, form), None))
        };
        let standard = (form.standard)(text).filter(has_form);
        let error = standard
            .as_ref()
            .and_then(|text| convert(&Value::Text(text.to_string()).into()).err());
        match (standard, error) {
            (Some(standard), None) => {
                if standard != text {
                    self.repair(RepairKind::Format);
                }
                return Some(standard);
            }
            // The form is right, as in a 30th of February, so it takes more to see what is wrong.
            (_, Some(error)) if !self.sensitive && form.order.is_some() => {
                let (demand, error) = (form.demand().unwrap_or_default(), error.to_string());
                let cause: String = error
                    .rsplit(": ")
                    .next()
                    .unwrap_or_default()
                    .chars()
                    .take(120)
                    .collect();
                self.reject(&format!(
                    "must {demand}, but is {} ({cause})",
                    excerpt(text)
                ))
            }
            _ => self.mismatch(&form.demand().unwrap_or_default(), written),
        };
        None
    }

    fn has_stray_control(&mut self, text: &str) -> bool {
        let stray = control::stray(text, self.reading.sources).filter(|_| self.is_reply);
        if let Some(stray) = stray {
            let escape = serde_json::Value::from(stray.to_string());
            self.reject(&format!(
                "holds the control character {escape}; remove it, or write a backslash as two"
            ));
        }
        stray.is_some()
    }

    fn not_an_option(&mut self, options: &[&str], written: &Tree) {
        // Finding the nearest is slow, and nobody reads the violations past the first ones.
        let text = written
            .text()
            .filter(|_| !self.sensitive && self.violations.len() < SHOWN);
        self.mismatch(&words::one_of(options, text), written);
    }

    pub(super) fn choice(&mut self, node: &Node, choices: &[Choice], written: &Tree) -> Tree {
        let name = written.text().and_then(|text| choice(choices, text));
        let allowed = |name: &&str| {
            node.choices
                .as_ref()
                .is_none_or(|allowed| allowed.iter().any(|(choice, _)| choice == name))
        };
        if name.filter(allowed).is_none() {
            self.not_an_option(&node.options().unwrap_or_default(), written);
        } else if name != written.text() {
            self.repair(RepairKind::Spelling);
        }
        name.map_or(Value::Unread, |name| Value::Text(name.to_owned()))
            .into()
    }

    fn plain(&mut self, written: &Tree) -> Option<serde_json::Value> {
        let mut pending = vec![written];
        while let Some(part) = pending
            .pop()
            .filter(|part| !part.text().is_some_and(|text| self.has_stray_control(text)))
        {
            pending.extend(part.parts());
        }
        written.to_plain_whole()
    }

    /// On the wire, a `serde_json::Value` is JSON within a string.
    pub(super) fn json(&mut self, written: &Tree) -> Tree {
        let json = match written
            .text()
            .filter(|_| !self.reading.plain)
            .map(|text| (text, Reader::value(text)))
        {
            Some((text, Some(inner))) => {
                if serde_json::from_str::<serde::de::IgnoredAny>(text).is_err() {
                    self.repair(RepairKind::NestedJson);
                }
                self.plain(&inner)
            }
            Some((text, None)) if text.trim_start().starts_with(['{', '[', '"']) => {
                return self.mismatch("hold valid JSON", written);
            }
            _ => {
                self.repair(RepairKind::PlainForm);
                self.plain(written)
            }
        };
        match json {
            None => self.reject("repeats a key, or holds a number that is too large"),
            Some(json) => Value::Json(Box::new(json)).into(),
        }
    }
}
