//! The forms of dates and times that have one meaning. chrono and jiff read more: `03-03-26` as the year 3, or a date
//! and time as a date alone.

use std::borrow::Cow;

/// Whether `text` is as `form`, in which `0` stands for any digit.
fn has_form(text: &str, form: &str) -> bool {
    let fits = |(byte, wanted): (u8, u8)| {
        if wanted == b'0' {
            byte.is_ascii_digit()
        } else {
            byte == wanted
        }
    };
    text.len() == form.len() && text.bytes().zip(form.bytes()).all(fits)
}

pub fn date(text: &str) -> Option<Cow<'_, str>> {
    if has_form(text, "0000-00-00") {
        return Some(text.into());
    }
    // With the year first and whole, the month and the day need no leading zeros.
    let (year, rest) = text.trim().split_once('-')?;
    let (month, day) = rest
        .split_once('-')
        .filter(|(month, day)| !month.is_empty() && !day.is_empty())?;
    let padded = format!("{year}-{month:0>2}-{day:0>2}");
    has_form(&padded, "0000-00-00").then(|| padded.into())
}

/// A time of day, and whatever follows it.
pub fn time(text: &str) -> Option<Cow<'_, str>> {
    let (minutes, rest) = text
        .split_at_checked("00:00".len())
        .filter(|(start, _)| has_form(start, "00:00"))?;
    match rest.chars().next() {
        Some(':') => Some(text.into()),
        // This is a fraction of a minute.
        Some('.' | ',') => None,
        _ => Some(format!("{minutes}:00{rest}").into()),
    }
}

/// A date, a time of day, and whatever follows it.
pub(crate) fn date_and_time(text: &str) -> Option<Cow<'_, str>> {
    let (day, rest) = text.split_once(['T', 't', ' '])?;
    Some(match (date(day)?, time(rest)?) {
        (Cow::Borrowed(_), Cow::Borrowed(_)) if text[day.len()..].starts_with('T') => text.into(),
        (day, time) => format!("{day}T{time}").into(),
    })
}
