//! Decides what follows from the search for a `quoted` value: it passes, the model is asked again,
//! or a person has to look.

use super::{Subject, excerpt};
use crate::number::Num;
use crate::source::Sources;
use crate::tree::Quoting;
use crate::violation::{Violation, ViolationKind};

/// Returns true if the sources state `value`, in a text that has no other reading.
pub(super) fn is_stated(sources: &Sources, quoting: Quoting, value: &str) -> bool {
    let places = sources.find(quoting, value);
    if places.is_empty() {
        return false;
    }

    let has_sure_place = || places.iter().any(|place| !place.is_doubtful);
    match quoting {
        // Whether `7:30` is in the evening follows from the words around it, which the model reads
        // and no locale could settle.
        Quoting::Time => true,
        // The model settles the time of day here too, so only the date has to be unambiguous.
        Quoting::Local | Quoting::Instant => {
            let date = value.get(.."YYYY-MM-DD".len()).unwrap_or(value);
            has_sure_place() || is_stated(sources, Quoting::Date, date)
        }
        Quoting::Text | Quoting::Exact | Quoting::Double | Quoting::Single | Quoting::Date => {
            has_sure_place()
        }
    }
}

/// Returns true if the sources state `number`. An integer's type rules out a reading with decimals.
pub(super) fn is_number_stated(sources: &Sources, number: Num) -> bool {
    let places = sources.find(Quoting::of(number), &number.to_string());
    let is_integer = matches!(number, Num::Int(_));
    let mut places = places.iter();
    places.any(|place| !place.is_doubtful || (is_integer && place.is_sure_as_integer))
}

/// Returns the violation for a value that is not stated, if the sources do not show it to be wrong
/// either. The model could not correct such a value, so the violation asks for a person. Its
/// message does not show a `sensitive` value.
pub(crate) fn unverified(
    sources: &Sources,
    subject: Subject<'_>,
    path: &str,
    sensitive: bool,
) -> Option<Violation> {
    let (quoting, value) = match subject {
        Subject::Text(text, form) => (form.quoting, text.to_owned()),
        Subject::Number(number) => (Quoting::of(number), number.to_string()),
        Subject::Items(_) => return None,
    };

    let is_found = !sources.find(quoting, &value).is_empty();
    let problem = if is_found && quoting == Quoting::Text {
        "may be only a part of a word or a number in the input"
    } else if is_found {
        "is only one way to read what the input writes; if that depends on the country, set `locale`"
    } else if sources.is_incomplete {
        "is not in the text, and an attachment cannot be searched for it; give that its text with \
         `Media::with_text`"
    } else if sources.all().is_empty() {
        "has no source to be checked against; give the parser one with `.source(..)`, or skip the \
         check with `.skip_quoted(true)`"
    } else {
        return None;
    };

    let shown = match subject {
        _ if sensitive => "the value".to_owned(),
        Subject::Text(..) => excerpt(&value),
        _ => value,
    };
    let message = format!("{shown} {problem}");
    Some(Violation::of(ViolationKind::Quote, path, message).needs_review())
}
