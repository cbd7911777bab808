//! Aligns booleans and numbers, and passes strings on to `text`.
//!
//! `written` is a value as the model wrote it, and a node is the contract's description of the
//! value that belongs there. A repair is an irregularity that is accepted and recorded.

use super::Aligner;
use crate::check::Subject;
use crate::contract::{Form, Node};
use crate::number::fits_f64;
use crate::reader::{RepairKind, number};
use crate::shape::{Constraint, Num};
use crate::tree::{Tree, Value};

/// The magnitude below which an `f64` holds every integer exactly.
const MAX_EXACT_FLOAT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

impl Aligner<'_> {
    /// Aligns a value with a node that holds no other nodes.
    pub(super) fn align_scalar(&mut self, node: &Node, written: &Tree) -> Tree {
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
                self.align_number(node, digits, written)
            }
            (Form::Int { .. } | Form::Float { .. }, Value::Text(text))
                if is_unambiguous_number(text.trim(), &node.form) =>
            {
                self.repair(RepairKind::Stringified);
                self.align_number(node, text.trim(), written)
            }
            (Form::Int { .. }, _) => self.mismatch("be an integer", written),
            (Form::Float { .. }, _) => self.mismatch("be a number", written),
            (Form::Text(form), Value::Text(text)) => self.align_text(
                node,
                form,
                if node.trim { text.trim() } else { text },
                written,
            ),
            (Form::Text(form), Value::Digits(digits)) => {
                self.repair(RepairKind::Unquoted);
                self.align_text(node, form, digits, written)
            }
            (Form::Text(_), _) => self.mismatch("be a string", written),
            (Form::Choice(choices), _) => self.align_choice(node, choices, written),
            _ => self.mismatch("be null", written),
        }
    }

    /// Aligns the JSON number `digits` with an integer or a float node.
    fn align_number(&mut self, node: &Node, digits: &str, written: &Tree) -> Tree {
        let number = match node.form {
            Form::Int { min, max, nonzero } => {
                let Some(int) = number::parse_integer(digits) else {
                    return self.mismatch("be an integer", written);
                };
                if int < min {
                    let bound = Constraint::Min(Num::Int(min));
                    return self.reject_out_of_range(node, int, bound, written);
                }
                if int > max {
                    let bound = Constraint::Max(Num::Int(max));
                    return self.reject_out_of_range(node, int, bound, written);
                }
                if nonzero && int == 0 {
                    return self.reject("must not be 0");
                }

                if digits.contains(['.', 'e', 'E']) {
                    self.repair(RepairKind::WholeNumber);
                }
                Num::Int(int)
            }
            // A text that does not parse becomes NaN, which is rejected below.
            Form::Float { single: true } => Num::Single(digits.parse().unwrap_or(f32::NAN)),
            // JSON Schema has one kind of number, so `5.0` and `5` give the same value.
            _ => match node
                .is_imported
                .then(|| number::parse_integer(digits))
                .flatten()
            {
                Some(int) if i64::try_from(int).is_ok() || u64::try_from(int).is_ok() => {
                    Num::Int(int)
                }
                _ => Num::Float(digits.parse().unwrap_or(f64::NAN)),
            },
        };
        if !number.as_f64().is_finite() {
            return self.mismatch("be within the range of its floating-point type", written);
        }
        // A Rust float states its precision, but a JSON Schema's `number` promises every digit.
        if node.is_imported && matches!(number, Num::Float(_)) && !fits_f64(digits) {
            return self.reject("has more digits than a 64-bit number can keep");
        }

        // A JSON Schema's `number` is checked as a float even if it is whole, because `quoted`
        // rules out a reading with decimals for an integer.
        let is_float = !matches!(node.form, Form::Int { .. })
            && node.is_imported
            && number.as_f64().abs() < MAX_EXACT_FLOAT;
        let checked = if is_float {
            Num::Float(number.as_f64())
        } else {
            number
        };
        self.check_constraints(node, Subject::Number(checked));
        Value::Number(number).into()
    }

    /// Rejects an integer that is past `type_bound`, the minimum or maximum of its type. The
    /// message names one of the user's constraints instead, if the integer breaks that too.
    fn reject_out_of_range(
        &mut self,
        node: &Node,
        int: i128,
        type_bound: Constraint,
        written: &Tree,
    ) -> Tree {
        let subject = Subject::Number(Num::Int(int));
        let broken = node
            .constraints()
            .find(|constraint| !constraint.allows(subject, None));
        let demand = broken.unwrap_or(&type_bound).requirement("");
        self.mismatch(&demand.unwrap_or_default(), written)
    }
}

/// Returns true if a string holds a number with one meaning. For an integer, "1.000" has two, since
/// it is a thousand in much of the world.
fn is_unambiguous_number(text: &str, form: &Form) -> bool {
    let grouped = text
        .split_once('.')
        .is_some_and(|(_, fraction)| fraction.len() == 3);
    number::is_number(text) && !(grouped && matches!(form, Form::Int { .. }))
}
