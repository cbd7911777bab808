//! The values that a rule computes with. Every number is a decimal, so that money adds up exactly.

use std::borrow::Cow;
use std::cmp::Ordering;

use rust_decimal::Decimal;
use serde_json::{Map, Value as Json};

/// Why a rule cannot be evaluated, as words that follow "since". They never have a value in them,
/// which may be sensitive.
pub(super) type Cause = &'static str;

pub(super) const TOO_LARGE: Cause = "a number is too large, or is divided by zero";

#[derive(Clone)]
pub(super) enum Value<'a> {
    Null,
    Bool(bool),
    Number(Decimal),
    Text(Cow<'a, str>),
    List(Vec<Value<'a>>),
    Object(&'a Map<String, Json>),
}

/// Parses a number as JSON or a float's shortest form writes it, so that `0.1` is exactly a tenth.
pub(super) fn decimal(text: &str) -> Result<Decimal, Cause> {
    let parsed = Decimal::from_str_exact(text).or_else(|_| Decimal::from_scientific(text));
    parsed.map_err(|_| "a value is no number of up to 28 digits")
}

/// Returns the cause for `values` that an operation does not take.
pub(super) fn mismatch<'v, 'a: 'v>(values: impl IntoIterator<Item = &'v Value<'a>>) -> Cause {
    if values.into_iter().any(|value| matches!(value, Value::Null)) {
        "a value that it needs is missing"
    } else {
        "a value has another type than the rule takes"
    }
}

impl<'a> Value<'a> {
    /// Converts a JSON value. One that is left out is null.
    pub(super) fn of(json: Option<&'a Json>) -> Result<Self, Cause> {
        Ok(match json {
            None | Some(Json::Null) => Self::Null,
            Some(Json::Bool(flag)) => Self::Bool(*flag),
            Some(Json::Number(number)) => Self::Number(decimal(&number.to_string())?),
            Some(Json::String(text)) => Self::Text(text.into()),
            Some(Json::Array(items)) => Self::List(
                items
                    .iter()
                    .map(Some)
                    .map(Self::of)
                    .collect::<Result<_, _>>()?,
            ),
            Some(Json::Object(members)) => Self::Object(members),
        })
    }

    /// Returns how much work it takes to copy the value.
    pub(super) fn size(&self) -> usize {
        match self {
            Self::Text(text) => 1 + text.len() / 8,
            Self::List(items) => 1 + items.iter().map(Self::size).sum::<usize>(),
            _ => 1,
        }
    }

    pub(super) fn as_bool(&self) -> Result<bool, Cause> {
        match self {
            Self::Bool(flag) => Ok(*flag),
            other => Err(mismatch([other])),
        }
    }

    /// Compares two values of one type, or any value with null. Other values are an error, since
    /// `"5" != 5` would be true whatever was meant.
    pub(super) fn equals(&self, other: &Self) -> Result<bool, Cause> {
        match (self, other) {
            (Self::Null, Self::Null) => Ok(true),
            (Self::Null, _) | (_, Self::Null) => Ok(false),
            (Self::List(a), Self::List(b)) => {
                let mut pairs = a.iter().zip(b);
                pairs.try_fold(a.len() == b.len(), |so_far, (a, b)| {
                    Ok(so_far && a.equals(b)?)
                })
            }
            _ => self.compare(other).map(Ordering::is_eq),
        }
    }

    pub(super) fn compare(&self, other: &Self) -> Result<Ordering, Cause> {
        match (self, other) {
            (Self::Bool(a), Self::Bool(b)) => Ok(a.cmp(b)),
            (Self::Number(a), Self::Number(b)) => Ok(a.cmp(b)),
            (Self::Text(a), Self::Text(b)) => Ok(a.cmp(b)),
            _ => Err(mismatch([self, other])),
        }
    }
}
