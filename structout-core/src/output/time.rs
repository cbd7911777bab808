//! [`LlmOutput`](super::LlmOutput) for the types of the `time` crate. A model writes RFC 3339, as
//! for any other date, and serde is given the crate's own form: `2031-04-09 14:30:00.0 +02:00:00`.

use std::borrow::Cow;
use std::cmp::Ordering;

use serde::de::DeserializeOwned;
use time::format_description::well_known::Rfc3339;
use time::{Date, OffsetDateTime, PrimitiveDateTime, Time, UtcOffset};

use super::convert;
use super::foreign::{calendar, pattern};
use super::std_types::{output, parse, text_form};
use crate::shape::{Kind, Shape, TextForm};

calendar!(date Date);
calendar!(time Time, for_serde: Some(own_form), compare: Some(compare::<Time>); show show_time);
calendar!(local PrimitiveDateTime, for_serde: Some(own_form),
    compare: Some(compare::<PrimitiveDateTime>);
    show |local| format!("{}T{}", local.date(), show_time(local.time())));
calendar!(instant OffsetDateTime, for_serde: Some(own_form), standardize: standardize_instant,
    compare: Some(compare::<OffsetDateTime>),
    canonicalize: Some(|text| Some(show_instant(in_utc(parse(&own_form(text))?)).into()));
    show show_instant; canonical in_utc);

/// Rewrites a time of day, or a date with one, from RFC 3339 to the form that the crate reads.
fn own_form(text: &str) -> String {
    let (date, rest) = text.split_once('T').unwrap_or(("", text));
    let (time, offset) = rest.split_at(rest.find(['Z', 'z', '+', '-']).unwrap_or(rest.len()));
    let fraction = if time.contains('.') { "" } else { ".0" };
    let offset = match offset {
        "" => String::new(),
        "Z" | "z" => "+00:00:00".to_owned(),
        _ => format!("{offset}:00"),
    };
    format!("{date} {time}{fraction} {offset}")
        .trim()
        .to_owned()
}

/// Accepts the crate's own form too, which is what a typed example has.
fn standardize_instant(text: &str) -> Option<Cow<'_, str>> {
    match parse(text) {
        Some(instant) => Some(show_instant(instant).into()),
        None => crate::shape::calendar::date_and_time(text),
    }
}

fn compare<T: DeserializeOwned + Ord>(a: &str, b: &str) -> Option<Ordering> {
    Some(parse::<T>(&own_form(a))?.cmp(&parse(&own_form(b))?))
}

/// Pads the hour, which the crate's `Display` does not.
fn show_time(time: Time) -> String {
    let padding = if time.hour() < 10 { "0" } else { "" };
    format!("{padding}{time}")
}

/// Returns an empty text for a year or an offset that RFC 3339 cannot hold, which `check()` refuses.
fn show_instant(instant: OffsetDateTime) -> String {
    instant.format(&Rfc3339).unwrap_or_default()
}

fn in_utc(instant: OffsetDateTime) -> OffsetDateTime {
    instant.checked_to_offset(UtcOffset::UTC).unwrap_or(instant)
}
