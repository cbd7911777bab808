use std::borrow::Cow;

use super::{Num, PatternRef};

/// One constraint or mark from a field's attributes.
#[derive(Clone, Debug)]
pub enum Constraint {
    Min(Num),
    Max(Num),
    Above(Num),
    Below(Num),
    /// A bound of a date, a time or a decimal, in that type's own form.
    Bound(Side, &'static str),
    MinLength(u64),
    MaxLength(u64),
    OneOf(&'static [&'static str]),
    OneOfInts(Cow<'static, [i128]>),
    Pattern(PatternRef),
    Email,
    /// An http or https URL, on one of these hosts if there are any.
    Url(&'static [&'static str]),
    /// A URL of any scheme, as `validator` reads `url`.
    AnyUrl,
    Unique,
    Quoted,
    Trim,
    Sensitive,
    Each(&'static [Constraint]),
    Unsent(&'static [Constraint]),
}

/// Which end of a `range` a bound is.
#[derive(Clone, Copy, Debug)]
pub enum Side {
    Min,
    Max,
    Above,
    Below,
}

impl Constraint {
    /// What `quoted` demands of a number, a date or a time.
    pub(crate) const STATED: &str = "be stated in the input";

    /// The bound as a text, for a string that has an order.
    pub fn text_bound(&self) -> Option<(Side, String)> {
        let (side, bound) = match *self {
            Self::Bound(side, bound) => return Some((side, bound.to_owned())),
            Self::Min(bound) => (Side::Min, bound),
            Self::Max(bound) => (Side::Max, bound),
            Self::Above(bound) => (Side::Above, bound),
            Self::Below(bound) => (Side::Below, bound),
            _ => return None,
        };
        // A float's own `Display` has no exponent.
        Some((
            side,
            if let Num::Float(float) = bound {
                float.to_string()
            } else {
                bound.to_string()
            },
        ))
    }

    /// What the constraint demands, to follow "must". Lengths are in `unit`s.
    pub fn demand(&self, unit: &str) -> Option<String> {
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
                format!(
                    "be one of {}",
                    options
                        .iter()
                        .map(i128::to_string)
                        .collect::<Vec<_>>()
                        .join(", ")
                )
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
