//! Compile-time checks that an attribute suits its field's type, whatever alias or newtype hides
//! it.

use std::borrow::Cow;

use super::{Body, Constraint, Kind, Named, Num, Payload, Shape, TextForm};

/// Something that a field's attributes ask of its type.
pub enum Requirement<'a> {
    /// The field has this constraint.
    Constraint(&'a Constraint),
    /// The field has `#[serde(flatten)]`.
    Flatten,
    /// The field is the content of a newtype variant under `#[serde(tag = ..)]`.
    Tagged,
}

/// Returns the compile error, with its fix, if `requirement` cannot apply to `shape`.
pub const fn requirement_error(
    shape: &Shape,
    requirement: &Requirement<'_>,
) -> Option<&'static str> {
    let kind = underlying_kind(shape);
    let message = match requirement {
        Requirement::Constraint(constraint) => return constraint_error(kind, constraint),
        Requirement::Flatten => {
            "`flatten` needs a struct, an enum or a map; remove it to make this a plain field"
        }
        Requirement::Tagged => {
            "a variant under `tag` must hold a struct; name its field, or add `content = \"..\"`"
        }
    };
    if can_flatten(kind) {
        None
    } else {
        Some(message)
    }
}

/// Returns true if serde can merge a value of this kind into a surrounding object.
const fn can_flatten(kind: &Kind) -> bool {
    match kind {
        Kind::Named(Named {
            body: Body::Struct(payload),
            ..
        }) => matches!(payload, Payload::Fields(_) | Payload::Unit),
        Kind::Named(_) | Kind::Unit | Kind::Map { .. } => true,
        _ => false,
    }
}

/// Returns the compile error if `constraint` does not suit a value of this kind.
const fn constraint_error(kind: &Kind, constraint: &Constraint) -> Option<&'static str> {
    let is_text = matches!(kind, Kind::Text(_));
    let is_list = matches!(kind, Kind::List { .. } | Kind::Set { .. });
    let is_map = matches!(kind, Kind::Map { .. });

    let (fits, message) = match constraint {
        Constraint::Min(bound)
        | Constraint::Max(bound)
        | Constraint::Above(bound)
        | Constraint::Below(bound) => return bound_error(kind, *bound, constraint),
        Constraint::Bound(..) => (
            matches!(
                kind,
                Kind::Text(TextForm {
                    compare: Some(_),
                    ..
                })
            ),
            "only a date, a time or a decimal takes a bound in quotes; \
             write a number or a constant",
        ),
        Constraint::OneOfInts(Cow::Borrowed(options)) => return options_error(kind, options),
        Constraint::OneOfInts(Cow::Owned(options)) => {
            return options_error(kind, options.as_slice());
        }
        Constraint::MinLength(_) | Constraint::MaxLength(_) => (
            is_text || is_list || is_map,
            "`length` needs a string, a list or a map; for a number use `range`",
        ),
        Constraint::OneOf(_) => (
            is_text,
            "`one_of` with strings needs a string field; for a list's items use `each(one_of(..))`",
        ),
        Constraint::Pattern(_) => (
            is_text,
            "`pattern` needs a string field; for a list's items use `each(pattern = ..)`",
        ),
        Constraint::Email => (
            is_text,
            "`email` needs a string field; for a list's items use `each(email)`",
        ),
        Constraint::Url(_) | Constraint::AnyUrl => (
            is_text,
            "`url` needs a string field; for a list's items use `each(url)`",
        ),
        Constraint::Quoted => (
            is_text || matches!(kind, Kind::Int { .. } | Kind::Float { .. }),
            "`quoted` needs a string, a number, a date or a time; \
             for a list's items use `each(quoted)`, and for a judgement `Cited<T>`",
        ),
        Constraint::Trim => (
            is_text,
            "`trim` needs a string field; for a list's items use `each(trim)`",
        ),
        Constraint::Unique => (is_list, "`unique` needs a list; remove it"),
        Constraint::Each(_) => (
            is_list || is_map,
            "`each` needs a list or a map; put these constraints on the field itself",
        ),
        Constraint::Sensitive | Constraint::Unsent(_) => return None,
    };
    if fits { None } else { Some(message) }
}

/// Returns the kind of a shape, looking through options, newtypes and conversions.
const fn underlying_kind(shape: &Shape) -> &Kind {
    match &shape.0 {
        Kind::Option(inner)
        | Kind::Named(Named {
            body: Body::Newtype { inner, .. } | Body::Converted { wire: inner, .. },
            ..
        }) => underlying_kind(inner),
        kind => kind,
    }
}

/// Returns the compile error if this kind takes no `range`, or cannot hold `bound`.
const fn bound_error(kind: &Kind, bound: Num, constraint: &Constraint) -> Option<&'static str> {
    let is_in_range = match (kind, bound) {
        (Kind::Int { min, max, .. }, Num::Int(bound)) => match constraint {
            Constraint::Above(_) => *min <= bound && bound < *max,
            Constraint::Below(_) => *min < bound && bound <= *max,
            _ => *min <= bound && bound <= *max,
        },
        (Kind::Int { .. }, _) => {
            return Some("an integer field needs whole bounds; round this one");
        }
        (
            Kind::Text(TextForm {
                compare: Some(_), ..
            }),
            _,
        ) => true,
        (Kind::Float { single: true }, _) => (bound.as_f64() as f32).is_finite(),
        (Kind::Float { .. }, _) => bound.as_f64().is_finite(),
        _ => {
            return Some(
                "`range` needs a number, a decimal, a date or a time; \
                 for a string or a list use `length`, and for items `each(range(..))`",
            );
        }
    };

    if is_in_range {
        None
    } else {
        Some("this bound is outside the field's type; change the bound or widen the type")
    }
}

/// Returns the compile error if this kind is not an integer that can hold all the `options`.
const fn options_error(kind: &Kind, options: &[i128]) -> Option<&'static str> {
    let Kind::Int { min, max, .. } = kind else {
        return Some(
            "`one_of` with integers needs an integer field; for a string field, quote the values",
        );
    };
    match options {
        [] => None,
        [first, rest @ ..] if *min <= *first && *first <= *max => options_error(kind, rest),
        _ => Some(
            "a value of this `one_of` is outside the field's type; change it or widen the type",
        ),
    }
}
