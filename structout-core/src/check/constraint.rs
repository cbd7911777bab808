//! The one place where a constraint is held against a value.

use validator::{ValidateEmail, ValidateLength, ValidateRange, ValidateUrl};

use super::{Violation, ViolationKind, words};
use crate::shape::{Constraint, Num, Side, TextForm};
use crate::source::Sources;
use crate::tree::Quoting;

/// What a constraint can look at.
#[derive(Clone, Copy)]
pub(crate) enum Subject<'a> {
    Text(&'a str, &'static TextForm),
    Number(Num),
    Items(usize),
}

impl Constraint {
    /// A limit that does not concern `subject` passes, and so does `quoted` without sources.
    #[inline(always)]
    pub(crate) fn allows(&self, subject: Subject<'_>, sources: Option<&Sources>) -> bool {
        match (self, subject) {
            (
                Self::Min(bound) | Self::Max(bound) | Self::Above(bound) | Self::Below(bound),
                Subject::Number(number),
            ) => match (number, *bound) {
                (Num::Int(number), Num::Int(bound)) => self.within(number, bound),
                (Num::Single(number), bound) => self.within(number, bound.as_f64() as f32),
                (number, bound) => self.within(number.as_f64(), bound.as_f64()),
            },
            (Self::OneOfInts(options), Subject::Number(Num::Int(number))) => {
                options.contains(&number)
            }
            (Self::MinLength(min), Subject::Items(count)) => count as u64 >= *min,
            (Self::MaxLength(max), Subject::Items(count)) => count as u64 <= *max,
            // A character takes one to four bytes, so most strings need no counting.
            (Self::MinLength(min), Subject::Text(text, _))
                if text.len().div_ceil(4) as u64 >= *min =>
            {
                true
            }
            (Self::MaxLength(max), Subject::Text(text, _)) if text.len() as u64 <= *max => true,
            (Self::Quoted, Subject::Number(number)) => sources
                .is_none_or(|sources| sources.allow(Quoting::of(number), &number.to_string())),
            (_, Subject::Text(text, form)) => self.allows_text(text, form, sources),
            _ => true,
        }
    }

    fn allows_text(&self, text: &str, form: &TextForm, sources: Option<&Sources>) -> bool {
        match self {
            Self::MinLength(min) => text.validate_length(Some(*min), None, None),
            Self::MaxLength(max) => text.validate_length(None, Some(*max), None),
            Self::OneOf(options) => options.contains(&text),
            Self::Pattern(pattern) => pattern.regex().is_some_and(|regex| regex.is_match(text)),
            Self::Email => text.validate_email(),
            Self::AnyUrl => text.validate_url(),
            Self::Url(hosts) => is_web_url(text, hosts),
            Self::Quoted => sources.is_none_or(|sources| sources.allow(form.quoting, text)),
            _ => self
                .text_bound()
                .zip(form.order)
                .is_none_or(|((side, bound), order)| {
                    order(text, &bound).is_some_and(|ordering| match side {
                        Side::Min => ordering.is_ge(),
                        Side::Max => ordering.is_le(),
                        Side::Above => ordering.is_gt(),
                        Side::Below => ordering.is_lt(),
                    })
                }),
        }
    }

    #[inline]
    fn within<N: ValidateRange<N>>(&self, number: N, bound: N) -> bool {
        match self {
            Self::Min(_) => number.validate_range(Some(bound), None, None, None),
            Self::Max(_) => number.validate_range(None, Some(bound), None, None),
            Self::Above(_) => number.validate_range(None, None, Some(bound), None),
            _ => number.validate_range(None, None, None, Some(bound)),
        }
    }
}

fn is_web_url(text: &str, hosts: &[&str]) -> bool {
    // Parsers disagree on these characters, and the text is kept as it is, for any of them to read later.
    let unambiguous = !text.contains(|c: char| c == '\\' || c.is_whitespace() || c.is_control());
    let Some(url) = url::Url::parse(text).ok().filter(|_| unambiguous) else {
        return false;
    };
    let is_host =
        |allowed: &&str| url::Host::parse(allowed).ok() == url.host().map(|host| host.to_owned());
    matches!(url.scheme(), "http" | "https")
        && text
            .get(url.scheme().len()..)
            .is_some_and(|rest| rest.starts_with("://"))
        && (hosts.is_empty() || hosts.iter().any(is_host))
}

/// The violation of a limit that does not allow `subject`.
pub(crate) fn breach(
    constraint: &Constraint,
    subject: Subject<'_>,
    path: &str,
    sensitive: bool,
) -> Violation {
    let demand = match (constraint, subject) {
        (Constraint::Pattern(pattern), _) => words::matching(pattern),
        (Constraint::OneOf(options), Subject::Text(text, _)) => {
            words::one_of(options, Some(text).filter(|_| !sensitive))
        }
        (Constraint::Quoted, Subject::Number(_)) => Constraint::STATED.into(),
        (Constraint::Quoted, Subject::Text(_, form)) if form.quoting != Quoting::Text => {
            Constraint::STATED.into()
        }
        (_, Subject::Text(..)) => constraint.demand("character").unwrap_or_default(),
        _ => constraint.demand("item").unwrap_or_default(),
    };
    let found = match (constraint, subject) {
        (_, Subject::Items(count)) => format!(", but has {count}"),
        (Constraint::MinLength(_) | Constraint::MaxLength(_), Subject::Text(text, _)) => {
            format!(", but has {}", text.chars().count())
        }
        _ if sensitive => String::new(),
        (Constraint::Quoted, Subject::Text(text, _)) => {
            format!(", but {} is not there", excerpt(text))
        }
        (Constraint::Quoted, Subject::Number(number)) => format!(", but {number} is not there"),
        (_, Subject::Text(text, _)) => format!(", but is {}", excerpt(text)),
        (_, Subject::Number(number)) => format!(", but is {number}"),
    };
    let kind = if matches!(constraint, Constraint::Quoted) {
        ViolationKind::Quote
    } else {
        ViolationKind::Schema
    };
    Violation::of(kind, path, format!("must {demand}{found}"))
}

/// The start of a model's text, quoted and on one line.
pub fn excerpt(text: &str) -> String {
    match text.char_indices().nth(40) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}
