//! Reads the UTC offset after a time, and compares instants that have different ones.

use super::cursor::Cursor;

/// The abbreviations of time zones that stand for one offset. `CST`, `IST` and `BST` do not.
const ZONES: [(&str, &str); 10] = [
    ("PST", "-08:00"),
    ("PDT MST", "-07:00"),
    ("MDT", "-06:00"),
    ("EST", "-05:00"),
    ("EDT", "-04:00"),
    ("CET MEZ", "+01:00"),
    ("CEST MESZ EET", "+02:00"),
    ("JST KST", "+09:00"),
    ("AEST", "+10:00"),
    ("AEDT", "+11:00"),
];

/// Reads the UTC offset after a time, which may be in brackets. Returns it as `Z` or `+hh:mm`.
pub(super) fn utc_offset(cursor: &mut Cursor<'_>) -> Option<String> {
    let bare =
        |cursor: &mut Cursor<'_>| cursor.attempt(in_figures).or_else(|| cursor.attempt(zone));
    let bracketed = |cursor: &mut Cursor<'_>| {
        cursor.one_of("(")?;
        // The `(+1)` after an arrival is the next day.
        if cursor.rest().starts_with('+') {
            return None;
        }
        bare(cursor).filter(|_| cursor.one_of(")").is_some())
    };
    bare(cursor).or_else(|| cursor.attempt(bracketed))
}

/// Reads one of [`ZONES`], and returns its offset.
fn zone(cursor: &mut Cursor<'_>) -> Option<String> {
    let word = cursor.word()?;
    let (_, offset) = ZONES
        .iter()
        .find(|(names, _)| names.split(' ').any(|name| name == word))?;
    Some((*offset).to_owned())
}

/// Reads an offset such as `Z`, `+01:00` or `GMT+2`.
fn in_figures(cursor: &mut Cursor<'_>) -> Option<String> {
    // Without seconds or a name before it, `-11:00` is the end of a range.
    let has_seconds = cursor
        .before()
        .bytes()
        .rev()
        .take_while(|byte| b"0123456789:.".contains(byte))
        .count()
        > "hh:mm".len();

    let name = cursor.one_of("z|utc|gmt");
    let shift = cursor.attempt(|cursor| {
        let sign = cursor
            .one_of("+|-")
            .filter(|sign| *sign == "+" || has_seconds || name.is_some())?;
        let (hours, minutes) = match cursor.digits(4..=4) {
            Some(both) => (both / 100, both % 100),
            None => (
                cursor.digits(1..=2)?,
                cursor.two_digits_after(":").unwrap_or(0),
            ),
        };
        let is_offset = hours <= 14 && minutes < 60 && !cursor.rest().starts_with(':');
        is_offset.then(|| format!("{sign}{hours:02}:{minutes:02}"))
    });

    shift.or(name.map(|_| "Z".to_owned()))
}

/// Splits a time, or a date and a time, before its UTC offset. The first text loses the trailing
/// zeros of its fraction, and the second is empty if there is no offset.
pub(super) fn split_offset(text: &str) -> (&str, &str) {
    let after_hours = text.find(':').unwrap_or_default();
    let length = text[after_hours..].find(|c: char| !matches!(c, '0'..='9' | ':' | '.'));
    let (clock, offset) = text.split_at(length.map_or(text.len(), |length| after_hours + length));
    (
        if clock.contains('.') {
            clock.trim_end_matches('0').trim_end_matches('.')
        } else {
            clock
        },
        offset,
    )
}

/// Returns a key that is the same for one instant at any UTC offset: its minutes since a fixed day,
/// and then its seconds. `text` is in RFC 3339 form. Returns `None` if it has no offset.
pub fn instant_key(text: &str) -> Option<String> {
    let (clock, offset) = split_offset(text);
    let field = |text: &str, range| {
        text.get(range)
            .and_then(|digits: &str| digits.parse::<i64>().ok())
    };

    let shift = match offset.chars().next()? {
        'Z' | 'z' => 0,
        sign => {
            let minutes = field(&offset.replace(':', ""), 3..5).unwrap_or(0);
            (field(offset, 1..3)? * 60 + minutes) * if sign == '-' { -1 } else { 1 }
        }
    };

    // With years that start in March, the leap day comes last, and `(153 * month + 2) / 5` is the
    // number of days before a month.
    let months = field(clock, 0..4)? * 12 + field(clock, 5..7)? - 3;
    let year = months / 12;
    let month = months % 12;
    let days = year * 365 + year / 4 - year / 100
        + year / 400
        + (153 * month + 2) / 5
        + field(clock, 8..10)?;
    let minutes = (days * 24 + field(clock, 11..13)?) * 60 + field(clock, 14..16)? - shift;
    Some(format!("{minutes}{}", clock.get(16..)?))
}
