//! Tests a value against a constraint, and words the violation if it fails. Decoding and `check()`
//! both come here, so they agree.

use validator::{ValidateEmail, ValidateLength, ValidateRange, ValidateUrl};

use super::demand;
use super::quoted::{is_number_stated, is_stated};
use crate::shape::{Constraint, Num, Side, TextForm};
use crate::source::{Sources, is_visible_mark};
use crate::tree::Quoting;
use crate::violation::{Violation, ViolationKind};

/// How many characters of a model's value a message shows.
pub(crate) const MAX_EXCERPT_CHARS: usize = 40;

/// The aspect of a value that a constraint is tested on.
#[derive(Clone, Copy)]
pub(crate) enum Subject<'a> {
    /// A string, with the syntax of its type.
    Text(&'a str, &'static TextForm),
    Number(Num),
    /// The length of a list, a set or a map.
    Items(usize),
}

impl Constraint {
    /// Returns true if `subject` satisfies this constraint. A constraint that does not apply to
    /// that kind of subject passes, and so does `quoted` when there are no sources.
    #[inline(always)]
    pub(crate) fn allows(&self, subject: Subject<'_>, sources: Option<&Sources>) -> bool {
        match (self, subject) {
            (
                Self::Min(bound) | Self::Max(bound) | Self::Above(bound) | Self::Below(bound),
                Subject::Number(number),
            ) => match (number, *bound) {
                (Num::Int(number), Num::Int(bound)) => self.is_within_bound(number, bound),
                (Num::Single(number), bound) => self.is_within_bound(number, bound.as_f64() as f32),
                (number, bound) => self.is_within_bound(number.as_f64(), bound.as_f64()),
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
            (Self::Quoted, Subject::Number(number)) => {
                sources.is_none_or(|sources| is_number_stated(sources, number))
            }
            (_, Subject::Text(text, form)) => self.allows_text(text, form, sources),
            _ => true,
        }
    }

    /// Returns true if the string `text`, whose type has this `form`, satisfies this constraint.
    fn allows_text(&self, text: &str, form: &TextForm, sources: Option<&Sources>) -> bool {
        match self {
            Self::MinLength(min) => text.validate_length(Some(*min), None, None),
            Self::MaxLength(max) => text.validate_length(None, Some(*max), None),
            Self::OneOf(options) => options.contains(&text),
            Self::Pattern(pattern) => pattern.regex().is_some_and(|regex| regex.is_match(text)),
            Self::Email => text.validate_email(),
            Self::AnyUrl => text.validate_url(),
            Self::Url(hosts) => is_web_url(text, hosts),
            Self::Quoted => sources.is_none_or(|sources| is_stated(sources, form.quoting, text)),
            _ => self.is_within_text_bound(text, form),
        }
    }

    /// Tests a `range` bound on a string that has an order, such as a date or a decimal.
    fn is_within_text_bound(&self, text: &str, form: &TextForm) -> bool {
        let (Some((side, bound)), Some(order)) = (self.text_bound(), form.compare) else {
            return true;
        };
        order(text, &bound).is_some_and(|ordering| match side {
            Side::Min => ordering.is_ge(),
            Side::Max => ordering.is_le(),
            Side::Above => ordering.is_gt(),
            Side::Below => ordering.is_lt(),
        })
    }

    /// Compares `number` with `bound` in the direction that this `range` constraint has.
    #[inline]
    fn is_within_bound<N: ValidateRange<N>>(&self, number: N, bound: N) -> bool {
        match self {
            Self::Min(_) => number.validate_range(Some(bound), None, None, None),
            Self::Max(_) => number.validate_range(None, Some(bound), None, None),
            Self::Above(_) => number.validate_range(None, None, Some(bound), None),
            _ => number.validate_range(None, None, None, Some(bound)),
        }
    }
}

/// Returns true if `text` is an HTTP or HTTPS URL on one of `hosts`. An empty list allows any host.
fn is_web_url(text: &str, hosts: &[&str]) -> bool {
    // URL parsers disagree on these characters, and any parser may read the text later.
    if text.contains(|c: char| c == '\\' || c.is_whitespace() || c.is_control()) {
        return false;
    }
    let Ok(url) = url::Url::parse(text) else {
        return false;
    };

    let has_slashes = text
        .get(url.scheme().len()..)
        .is_some_and(|rest| rest.starts_with("://"));
    let is_host =
        |allowed: &&str| url::Host::parse(allowed).ok() == url.host().map(|host| host.to_owned());
    matches!(url.scheme(), "http" | "https")
        && has_slashes
        && (hosts.is_empty() || hosts.iter().any(is_host))
}

/// Builds the violation for a `subject` that `constraint` rejects. The message does not show a
/// `sensitive` value.
pub(crate) fn violation_of(
    constraint: &Constraint,
    subject: Subject<'_>,
    path: &str,
    sensitive: bool,
) -> Violation {
    let demand = match (constraint, subject) {
        (Constraint::Pattern(pattern), _) => demand::matching(pattern),
        (Constraint::OneOf(options), Subject::Text(text, _)) => {
            demand::one_of(options, (!sensitive).then_some(text))
        }
        (Constraint::Quoted, Subject::Number(_)) => Constraint::STATED.into(),
        (Constraint::Quoted, Subject::Text(_, form)) if form.quoting != Quoting::Text => {
            Constraint::STATED.into()
        }
        (_, Subject::Text(..)) => constraint.requirement("character").unwrap_or_default(),
        _ => constraint.requirement("item").unwrap_or_default(),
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

/// Returns the start of a model's text, quoted and on one line, for a message.
pub(crate) fn excerpt(text: &str) -> String {
    match text.char_indices().nth(MAX_EXCERPT_CHARS) {
        Some((end, _)) => quote(&text[..end]) + "...",
        None => quote(text),
    }
}

/// Puts `text` in quotes and on one line, for a message. It is escaped as by `{:?}`, except for
/// combining marks, which are ordinary parts of words in scripts such as Hindi and Thai.
pub(crate) fn quote(text: &str) -> String {
    let mut quoted = String::from('"');
    for c in text.chars() {
        if c == '\'' || is_visible_mark(c) {
            quoted.push(c);
        } else {
            quoted.extend(c.escape_debug());
        }
    }
    quoted + "\""
}
