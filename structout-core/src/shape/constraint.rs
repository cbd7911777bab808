//! The constraints that a field can have, and their wording in schemas and violations.

use std::borrow::Cow;

use super::{Num, PatternRef};

/// One constraint from a field's attributes, or a setting such as `trim` that rejects nothing.
#[derive(Clone, Debug)]
pub enum Constraint {
    /// An inclusive lower bound.
    Min(Num),
    /// An inclusive upper bound.
    Max(Num),
    /// An exclusive lower bound.
    Above(Num),
    /// An exclusive upper bound.
    Below(Num),
    /// A bound of a date, a time or a decimal, in that type's own form.
    Bound(Side, &'static str),
    /// The minimum number of characters, items or entries.
    MinLength(u64),
    /// The maximum number of characters, items or entries.
    MaxLength(u64),
    /// The only strings that are allowed.
    OneOf(&'static [&'static str]),
    /// The only integers that are allowed.
    OneOfInts(Cow<'static, [i128]>),
    /// A regular expression that a string must match.
    Pattern(PatternRef),
    /// The string must be an email address.
    Email,
    /// The string must be an http or https URL, on one of these hosts if any are listed.
    Url(&'static [&'static str]),
    /// The string must be a URL of any scheme, which is what `url` means to the `validator` crate.
    AnyUrl,
    /// The list must not repeat an item.
    Unique,
    /// The value must occur in the input.
    Quoted,
    /// Whitespace around the string is removed before it is checked.
    Trim,
    /// The value is redacted wherever the library shows or records it.
    Sensitive,
    /// Constraints on each item of a list, or on each value of a map.
    Each(&'static [Constraint]),
    /// Constraints that are checked locally and stated in the description, but never sent as schema
    /// keywords.
    Unsent(&'static [Constraint]),
}

/// Which end of a `range` a bound is.
#[derive(Clone, Copy, Debug)]
pub enum Side {
    /// An inclusive lower bound.
    Min,
    /// An inclusive upper bound.
    Max,
    /// An exclusive lower bound.
    Above,
    /// An exclusive upper bound.
    Below,
}

impl Constraint {
    /// The constraints of a field that has none.
    pub const NONE: &'static [Self] = &[];

    /// The words after "must" for `quoted` on a number, a date or a time.
    pub(crate) const STATED: &str = "be stated in the input";

    /// Returns a range bound as text, for comparing with a string that has an order, such as a
    /// decimal. Returns `None` for any other constraint.
    pub fn text_bound(&self) -> Option<(Side, String)> {
        let (side, bound) = match *self {
            Self::Bound(side, bound) => return Some((side, bound.to_owned())),
            Self::Min(bound) => (Side::Min, bound),
            Self::Max(bound) => (Side::Max, bound),
            Self::Above(bound) => (Side::Above, bound),
            Self::Below(bound) => (Side::Below, bound),
            _ => return None,
        };

        // A float is formatted directly, because the `Display` of `Num` may use an exponent.
        let text = match bound {
            Num::Float(float) => float.to_string(),
            _ => bound.to_string(),
        };
        Some((side, text))
    }

    /// Returns what the constraint requires, as words that follow "must", or `None` if it requires
    /// nothing itself. `unit` names what a length counts, such as "item".
    pub(crate) fn requirement(&self, unit: &str) -> Option<String> {
        let plural = |count: &u64| if *count == 1 { "" } else { "s" };
        Some(match self {
            Self::Min(min) => format!("be at least {min}"),
            Self::Max(max) => format!("be at most {max}"),
            Self::Above(min) => format!("be above {min}"),
            Self::Below(max) => format!("be below {max}"),
            Self::Bound(Side::Min, min) => format!("be at least {min}"),
            Self::Bound(Side::Max, max) => format!("be at most {max}"),
            Self::Bound(Side::Above, min) => format!("be above {min}"),
            Self::Bound(Side::Below, max) => format!("be below {max}"),
            Self::MinLength(min) => format!("have at least {min} {unit}{}", plural(min)),
            Self::MaxLength(max) => format!("have at most {max} {unit}{}", plural(max)),
            Self::OneOf(options) => Self::one_of(options),
            Self::OneOfInts(options) => {
                let options: Vec<_> = options.iter().map(i128::to_string).collect();
                format!("be one of {}", options.join(", "))
            }
            Self::Pattern(pattern) => format!("match the pattern {}", pattern.source()),
            Self::Email => "be an email address".into(),
            Self::Url([]) => "be an http or https URL".into(),
            Self::Url(hosts) => format!("be an http or https URL on {}", hosts.join(" or ")),
            Self::AnyUrl => "be an absolute URL".into(),
            Self::Unique => "not repeat an item".into(),
            Self::Quoted => "be copied exactly from the input".into(),
            Self::Trim | Self::Sensitive | Self::Each(_) | Self::Unsent(_) => return None,
        })
    }

    /// Returns the words after "must" for a choice among these strings.
    pub(crate) fn one_of(options: &[&str]) -> String {
        let quoted: Vec<_> = options
            .iter()
            .map(|option| serde_json::Value::from(*option).to_string())
            .collect();
        format!(
            "be {}{}",
            if quoted.len() == 1 { "" } else { "one of " },
            quoted.join(", ")
        )
    }
}
