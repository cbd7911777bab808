//! Accepts only the forms of dates and times that have one meaning. chrono and jiff are more
//! lenient: they read `03-03-26` as the year 3, or a date and time as a date alone.

use std::borrow::Cow;

/// Returns true if `text` matches the template `form`, in which `0` stands for any digit.
fn has_form(text: &str, form: &str) -> bool {
    let fits = |(byte, expected): (u8, u8)| {
        if expected == b'0' {
            byte.is_ascii_digit()
        } else {
            byte == expected
        }
    };
    text.len() == form.len() && text.bytes().zip(form.bytes()).all(fits)
}

/// Returns a date as `YYYY-MM-DD`, or `None` if it has another form.
pub(crate) fn date(text: &str) -> Option<Cow<'_, str>> {
    if has_form(text, "0000-00-00") {
        return Some(text.into());
    }

    // After a four-digit year, the month and the day are unambiguous without leading zeros.
    let (year, rest) = text.trim().split_once('-')?;
    let (month, day) = rest.split_once('-')?;
    if month.is_empty() || day.is_empty() {
        return None;
    }
    let padded = format!("{year}-{month:0>2}-{day:0>2}");
    has_form(&padded, "0000-00-00").then(|| padded.into())
}

/// Returns a time of day as `hh:mm:ss`, followed by whatever followed it, such as an offset.
/// Missing seconds become `00`.
pub(crate) fn time(text: &str) -> Option<Cow<'_, str>> {
    let (minutes, rest) = text.split_at_checked("00:00".len())?;
    if !has_form(minutes, "00:00") {
        return None;
    }

    match rest.chars().next() {
        Some(':') => Some(text.into()),
        // A fraction of a minute, as in `14:30.5`, is rejected.
        Some('.' | ',') => None,
        _ => Some(format!("{minutes}:00{rest}").into()),
    }
}

/// Returns a [`date`] and a [`time`] joined by `T`.
pub(crate) fn date_and_time(text: &str) -> Option<Cow<'_, str>> {
    let (day, rest) = text.split_once(['T', 't', ' '])?;
    Some(match (date(day)?, time(rest)?) {
        (Cow::Borrowed(_), Cow::Borrowed(_)) if text[day.len()..].starts_with('T') => text.into(),
        (day, time) => format!("{day}T{time}").into(),
    })
}
