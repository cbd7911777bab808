use super::Aligner;
use crate::check::Subject;
use crate::contract::{Choice, Form, Node};
use crate::decode::document::{Place, Raw};
use crate::decode::reader::Reader;
use crate::decode::{RepairKind, number};
use crate::shape::{Constraint, Num, Value};

/// A name without its letter case and separators. A separator at an end or between digits carries meaning,
/// as in `A-` and `1-2`, and stays.
pub(crate) fn fold(name: &str) -> String {
    let mut folded = String::with_capacity(name.len());
    let (mut previous, mut gap) = (None::<char>, String::new());
    for c in name.trim().chars() {
        if matches!(c, '_' | '-' | ' ') {
            gap.push(c);
            continue;
        }
        if !previous.is_some_and(|before| {
            before.is_alphanumeric() && c.is_alphanumeric() && !(before.is_numeric() && c.is_numeric())
        }) {
            folded.push_str(&gap);
        }
        gap.clear();
        folded.extend(c.to_lowercase());
        previous = Some(c);
    }
    folded + &gap
}

/// The position of the one name that `written` is another spelling of.
pub(super) fn respell<'n>(
    written: &str,
    names: impl Iterator<Item = (&'n str, &'n [&'n str])> + Clone,
) -> Option<usize> {
    if let Some(alias) = names.clone().position(|(_, aliases)| aliases.contains(&written)) {
        return Some(alias);
    }
    let folded = fold(written);
    let mut alike = names.enumerate().filter(|(_, (name, _))| fold(name) == folded);
    alike.next().filter(|_| alike.next().is_none()).map(|(position, _)| position)
}

pub(super) fn choice<'c>(choices: &'c [Choice], written: &str) -> Option<&'c str> {
    let exact = choices.iter().position(|choice| choice.name == written);
    let position =
        exact.or_else(|| respell(written, choices.iter().map(|choice| (&*choice.name, choice.aliases))))?;
    Some(&choices[position].name)
}

impl Aligner<'_> {
    pub(super) fn scalar(&mut self, node: &Node, place: Place<'_>) -> Option<Value> {
        match (&node.form, place.raw()) {
            (Form::Bool, Raw::Bool(flag)) => Some(Value::Bool(*flag)),
            (Form::Bool, Raw::Text(text))
                if ["true", "false"].contains(&&*text.trim().to_ascii_lowercase()) =>
            {
                self.repair(RepairKind::Stringified);
                Some(Value::Bool(text.trim().eq_ignore_ascii_case("true")))
            }
            (Form::Bool, _) => self.mismatch("be true or false", place),
            (Form::Int { .. } | Form::Float { .. }, Raw::Number(digits)) => self.number(node, digits, place),
            (Form::Int { .. } | Form::Float { .. }, Raw::Text(text))
                if is_plain_number(text.trim(), &node.form) =>
            {
                self.repair(RepairKind::Stringified);
                self.number(node, text.trim(), place)
            }
            (Form::Int { .. }, _) => self.mismatch("be an integer", place),
            (Form::Float { .. }, _) => self.mismatch("be a number", place),
            (Form::Text(_), Raw::Text(text)) => {
                Some(self.text(node, if node.trim { text.trim() } else { text }, place))
            }
            (Form::Text(_), _) => self.mismatch("be a string", place),
            (Form::Choice(choices), _) => self.choice(node, choices, place),
            _ => self.mismatch("be null", place),
        }
    }

    fn number(&mut self, node: &Node, digits: &str, place: Place<'_>) -> Option<Value> {
        let number = match node.form {
            Form::Int { min, max, nonzero } => {
                let Some(int) = number::whole(digits) else { return self.mismatch("be an integer", place) };
                if int < min || int > max {
                    let broken = node
                        .constraints()
                        .find(|constraint| !constraint.allows(Subject::Number(Num::Int(int)), None));
                    let own = if int < min {
                        Constraint::Min(Num::Int(min))
                    } else {
                        Constraint::Max(Num::Int(max))
                    };
                    return self.mismatch(&broken.unwrap_or(&own).demand("").unwrap_or_default(), place);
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
            return self.mismatch("be within the range of its floating-point type", place);
        }
        self.hold(node, Subject::Number(number));
        Some(Value::Number(number))
    }

    fn text(&mut self, node: &Node, text: &str, place: Place<'_>) -> Value {
        let mut text = text;
        let options = node.options();
        if let Some(options) = options.as_ref().filter(|options| !options.contains(&text)) {
            match respell(text, options.iter().map(|option| (*option, &[][..]))) {
                Some(position) => {
                    self.repair(RepairKind::Spelling);
                    text = options[position];
                }
                None if node.choices.is_some() => {
                    self.mismatch(&Constraint::one_of(options.iter().copied()), place);
                    return Value::text(text);
                }
                None => {}
            }
        }
        self.hold(node, Subject::Text(text));
        Value::text(text)
    }

    fn choice(&mut self, node: &Node, choices: &[Choice], place: Place<'_>) -> Option<Value> {
        let name = place.text().and_then(|written| choice(choices, written));
        let allowed = |name: &&str| {
            node.choices.as_ref().is_none_or(|allowed| allowed.iter().any(|choice| choice == name))
        };
        if name.filter(allowed).is_none() {
            self.mismatch(&Constraint::one_of(node.options().into_iter().flatten()), place);
        } else if name != place.text() {
            self.repair(RepairKind::Spelling);
        }
        name.map(Value::text)
    }

    /// On the wire, a `serde_json::Value` is JSON within a string.
    pub(super) fn json(&mut self, place: Place<'_>) -> Option<Value> {
        let mut lossy = false;
        let json = match place.text().filter(|_| !self.reading.plain).map(|text| (text, Reader::value(text)))
        {
            Some((text, Some((document, id)))) => {
                if serde_json::from_str::<serde::de::IgnoredAny>(text).is_err() {
                    self.repair(RepairKind::NestedJson);
                }
                document.place(id).to_json(&mut lossy)
            }
            Some((text, None)) if text.trim_start().starts_with(['{', '[', '"']) => {
                return self.mismatch("hold valid JSON", place);
            }
            _ => {
                self.repair(RepairKind::PlainForm);
                place.to_json(&mut lossy)
            }
        };
        match json {
            _ if lossy => self.reject("repeats a key, or holds a number that is too large"),
            json => Some(Value::Json(Box::new(json))),
        }
    }
}

/// In much of the world, "1.000" is a thousand.
fn is_plain_number(text: &str, form: &Form) -> bool {
    let grouped = text.split_once('.').is_some_and(|(_, fraction)| fraction.len() == 3);
    number::is_number(text) && !(grouped && matches!(form, Form::Int { .. }))
}
