use super::Aligner;
use crate::check::Subject;
use crate::contract::{Form, Node};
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
            (Form::Text(form), Value::Text(text)) => self.text(
                node,
                form,
                if node.trim { text.trim() } else { text },
                written,
            ),
            (Form::Text(form), Value::Digits(digits)) => {
                self.repair(RepairKind::Unquoted);
                self.text(node, form, digits, written)
            }
            (Form::Text(_), _) => self.mismatch("be a string", written),
            (Form::Choice(choices), _) => self.choice(node, choices, written),
            _ => self.mismatch("be null", written),
        }
    }

    fn number(&mut self, node: &Node, digits: &str, written: &Tree) -> Tree {
        let number = match node.form {
            Form::Int { min, max, nonzero } => {
                let Some(int) = number::whole(digits) else {
                    return self.mismatch("be an integer", written);
                };
                if int < min || int > max {
                    let broken = node.constraints().find(|constraint| {
                        !constraint.allows(Subject::Number(Num::Int(int)), None)
                    });
                    let own = if int < min {
                        Constraint::Min(Num::Int(min))
                    } else {
                        Constraint::Max(Num::Int(max))
                    };
                    return self.mismatch(
                        &broken.unwrap_or(&own).demand("").unwrap_or_default(),
                        written,
                    );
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
            // JSON has one kind of number, so `5.0` and `5` give the same value.
            _ => match node.is_imported.then(|| number::whole(digits)).flatten() {
                Some(int) if i64::try_from(int).is_ok() || u64::try_from(int).is_ok() => {
                    Num::Int(int)
                }
                _ => Num::Float(digits.parse().unwrap_or(f64::NAN)),
            },
        };
        if !number.as_f64().is_finite() {
            return self.mismatch("be within the range of its floating-point type", written);
        }
        self.hold(node, Subject::Number(number));
        Value::Number(number).into()
    }
}

/// In much of the world, "1.000" is a thousand.
fn is_plain_number(text: &str, form: &Form) -> bool {
    let grouped = text
        .split_once('.')
        .is_some_and(|(_, fraction)| fraction.len() == 3);
    number::is_number(text) && !(grouped && matches!(form, Form::Int { .. }))
}
