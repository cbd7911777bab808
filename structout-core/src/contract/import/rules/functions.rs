//! The operators and functions of rules. A method's target is its first argument.

use cel::common::ast::operators as op;
use rust_decimal::{Decimal, RoundingStrategy};

use super::value::{Cause, TOO_LARGE, Value, decimal, mismatch};

/// Each function, with the number of its arguments.
const FUNCTIONS: [(&str, usize); 10] = [
    ("abs", 1),
    ("contains", 2),
    ("double", 1),
    ("endsWith", 2),
    ("max", 1),
    ("min", 1),
    ("round", 2),
    ("size", 1),
    ("startsWith", 2),
    ("sum", 1),
];

/// Fails if `name` is neither an operator nor a function with this many arguments.
pub(super) fn check(name: &str, arguments: usize) -> Result<(), String> {
    let is_operator = name.contains(|c: char| c != '_' && !c.is_alphanumeric());
    match FUNCTIONS.iter().find(|(known, _)| *known == name) {
        Some((_, count)) if *count != arguments => Err(format!(
            "`{name}` takes {count} arguments, and is given {arguments}"
        )),
        None if !is_operator => {
            let known = FUNCTIONS.map(|(known, _)| known).join(", ");
            Err(format!("`{name}` is not a function; those are {known}"))
        }
        _ => Ok(()),
    }
}

pub(super) fn call<'a>(name: &str, mut arguments: Vec<Value<'a>>) -> Result<Value<'a>, Cause> {
    use Value::{Bool, List, Number, Object, Text};
    use std::mem::take;

    let number = |result: Option<Decimal>| result.map(Number).ok_or(TOO_LARGE);
    Ok(match (name, &mut arguments[..]) {
        (op::EQUALS, [a, b]) => Bool(a.equals(b)?),
        (op::NOT_EQUALS, [a, b]) => Bool(!a.equals(b)?),
        (op::LESS, [a, b]) => Bool(a.compare(b)?.is_lt()),
        (op::LESS_EQUALS, [a, b]) => Bool(a.compare(b)?.is_le()),
        (op::GREATER, [a, b]) => Bool(a.compare(b)?.is_gt()),
        (op::GREATER_EQUALS, [a, b]) => Bool(a.compare(b)?.is_ge()),
        (op::LOGICAL_NOT, [Bool(flag)]) => Bool(!*flag),
        (op::NOT_STRICTLY_FALSE, [Bool(flag)]) => Bool(*flag),

        (op::NEGATE, [Number(a)]) => Number(-*a),
        (op::ADD, [Number(a), Number(b)]) => number(a.checked_add(*b))?,
        (op::SUBSTRACT, [Number(a), Number(b)]) => number(a.checked_sub(*b))?,
        (op::MULTIPLY, [Number(a), Number(b)]) => number(a.checked_mul(*b))?,
        (op::DIVIDE, [Number(a), Number(b)]) => number(a.checked_div(*b))?,
        (op::MODULO, [Number(a), Number(b)]) => number(a.checked_rem(*b))?,
        ("abs", [Number(a)]) => Number(a.abs()),
        ("round", [Number(a), Number(places)]) => {
            let places = u32::try_from(*places).map_err(|_| TOO_LARGE)?;
            Number(a.round_dp_with_strategy(places, RoundingStrategy::MidpointAwayFromZero))
        }
        ("double", [Number(a)]) => Number(*a),
        ("double", [Text(text)]) => Number(decimal(text)?),

        (op::ADD, [Text(a), Text(b)]) => Text(take(a) + take(b)),
        ("size", [Text(text)]) => Number(text.chars().count().into()),
        ("contains", [Text(text), Text(part)]) => Bool(text.contains(&**part)),
        ("startsWith", [Text(text), Text(part)]) => Bool(text.starts_with(&**part)),
        ("endsWith", [Text(text), Text(part)]) => Bool(text.ends_with(&**part)),

        (op::ADD, [List(a), List(b)]) => {
            a.append(b);
            List(take(a))
        }
        (op::IN, [wanted, List(items)]) => Bool(items.iter().try_fold(false, |found, item| {
            Ok::<_, Cause>(found || item.equals(wanted)?)
        })?),
        (op::IN, [Text(key), Object(members)]) => Bool(members.contains_key(&**key)),
        (op::INDEX, [Object(members), Text(key)]) => Value::of(members.get(&**key))?,
        (op::INDEX, [List(items), Number(index)]) => {
            let index = usize::try_from(*index)
                .ok()
                .filter(|index| *index < items.len());
            items.swap_remove(index.ok_or("a list has too few items")?)
        }
        ("size", [List(items)]) => Number(items.len().into()),
        ("size", [Object(members)]) => Number(members.len().into()),
        ("sum", [List(items)]) => {
            Number(
                items
                    .iter()
                    .try_fold(Decimal::ZERO, |sum, item| match item {
                        Number(item) => sum.checked_add(*item).ok_or(TOO_LARGE),
                        other => Err(mismatch([other])),
                    })?,
            )
        }
        ("min" | "max", [List(items)]) => {
            let mut best = items.pop().ok_or("a list is empty")?;
            for item in take(items) {
                if item.compare(&best)?.is_lt() == (name == "min") {
                    best = item;
                }
            }
            best
        }
        _ => return Err(mismatch(&arguments)),
    })
}
