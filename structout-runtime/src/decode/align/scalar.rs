use super::Aligner;
use super::spelling::{choice, respell};
use crate::check::Subject;
use crate::contract::{Choice, Form, Node};
use crate::decode::reader::Reader;
use crate::decode::{RepairKind, number};
use crate::shape::{Constraint, Num};
use crate::tree::{Tree, Value};

impl Aligner<'_> {
    pub(super) fn scalar(&mut self, node: &Node, written: &Tree) -> Tree {
        match (&node.form, &written.value) {
            (Form::Bool, Value::Bool(flag)) => Value::Bool(*flag).into(),
            (Form::Bool, Value::Text(text))
                if ["true", "false"].contains(&&*text.trim().to_ascii_lowercase()) =>
            {
                self.repair(RepairKind::Stringified);
                Value::Bool(text.trim().eq_ignore_ascii_case("true")).into()
            }
            (Form::Bool, _) => self.mismatch("be true or false", written),
            (Form::Int { .. } | Form::Float { .. }, Value::Digits(digits)) => {
                self.number(node, digits, written)
            }
            (Form::Int { .. } | Form::Float { .. }, Value::Text(text))
                if is_plain_number(text.trim(), &node.form) =>
            {
                self.repair(RepairKind::Stringified);
                self.number(node, text.trim(), written)
            }
            (Form::Int { .. }, _) => self.mismatch("be an integer", written),
            (Form::Float { .. }, _) => self.mismatch("be a number", written),
            (Form::Text(_), Value::Text(text)) => {
                self.text(node, if node.trim { text.trim() } else { text }, written).into()
            }
            (Form::Text(_), _) => self.mismatch("be a string", written),
            (Form::Choice(choices), _) => self.choice(node, choices, written),
            _ => self.mismatch("be null", written),
        }
    }

    fn number(&mut self, node: &Node, digits: &str, written: &Tree) -> Tree {
        let number = match node.form {
            Form::Int { min, max, nonzero } => {
                let Some(int) = number::whole(digits) else { return self.mismatch("be an integer", written) };
                if int < min || int > max {
                    let broken = node
                        .constraints()
                        .find(|constraint| !constraint.allows(Subject::Number(Num::Int(int)), None));
                    let own = if int < min {
                        Constraint::Min(Num::Int(min))
                    } else {
                        Constraint::Max(Num::Int(max))
                    };
                    return self.mismatch(&broken.unwrap_or(&own).demand("").unwrap_or_default(), written);
                }
                if nonzero && int == 0 {
                    return self.reject("must not be 0");
                }
                if digits.contains(['.', 'e', 'E']) {
                    self.repair(RepairKind::WholeNumber);
                }
                Num::Int(int)
            }
            Form::Float { single: true } => Num::Single(digits.parse().unwrap_or(f32::NAN)),
            _ => Num::Float(digits.parse().unwrap_or(f64::NAN)),
        };
        if !number.as_f64().is_finite() {
            return self.mismatch("be within the range of its floating-point type", written);
        }
        self.hold(node, Subject::Number(number));
        Value::Number(number).into()
    }

    fn text(&mut self, node: &Node, text: &str, written: &Tree) -> Value {
        let mut text = text;
        let options = node.options();
        if let Some(options) = options.as_ref().filter(|options| !options.contains(&text)) {
            match respell(text, options.iter().map(|option| (*option, &[][..]))) {
                Some(position) => {
                    self.repair(RepairKind::Spelling);
                    text = options[position];
                }
                None if node.choices.is_some() => {
                    self.mismatch(&Constraint::one_of(options), written);
                    return Value::Text(text.to_owned());
                }
                None => {}
            }
        }
        self.hold(node, Subject::Text(text));
        Value::Text(text.to_owned())
    }

    fn choice(&mut self, node: &Node, choices: &[Choice], written: &Tree) -> Tree {
        let name = written.text().and_then(|text| choice(choices, text));
        let allowed = |name: &&str| {
            node.choices.as_ref().is_none_or(|allowed| allowed.iter().any(|choice| choice == name))
        };
        if name.filter(allowed).is_none() {
            self.mismatch(&Constraint::one_of(&node.options().unwrap_or_default()), written);
        } else if name != written.text() {
            self.repair(RepairKind::Spelling);
        }
        name.map_or(Value::Unread, |name| Value::Text(name.to_owned())).into()
    }

    /// On the wire, a `serde_json::Value` is JSON within a string.
    pub(super) fn json(&mut self, written: &Tree) -> Tree {
        let json =
            match written.text().filter(|_| !self.reading.plain).map(|text| (text, Reader::value(text))) {
                Some((text, Some(inner))) => {
                    if serde_json::from_str::<serde::de::IgnoredAny>(text).is_err() {
                        self.repair(RepairKind::NestedJson);
                    }
                    inner.to_plain_whole()
                }
                Some((text, None)) if text.trim_start().starts_with(['{', '[', '"']) => {
                    return self.mismatch("hold valid JSON", written);
                }
                _ => {
                    self.repair(RepairKind::PlainForm);
                    written.to_plain_whole()
                }
            };
        match json {
            None => self.reject("repeats a key, or holds a number that is too large"),
            Some(json) => Value::Json(Box::new(json)).into(),
        }
    }
}

/// In much of the world, "1.000" is a thousand.
fn is_plain_number(text: &str, form: &Form) -> bool {
    let grouped = text.split_once('.').is_some_and(|(_, fraction)| fraction.len() == 3);
    number::is_number(text) && !(grouped && matches!(form, Form::Int { .. }))
}
