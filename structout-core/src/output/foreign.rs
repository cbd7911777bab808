//! [`LlmOutput`](super::LlmOutput) for well-known crates' types that are strings in JSON. Each is
//! described so that a model writes what serde reads.

use super::convert;
use super::std_types::{output, text_form};
use crate::shape::{Kind, Shape, TextForm};

/// Makes a list of one `pattern` constraint, whose regex is compiled when it is first used.
#[cfg(any(
    feature = "chrono",
    feature = "jiff",
    feature = "rust_decimal",
    feature = "time"
))]
macro_rules! pattern {
    ($source:expr) => {
        &[crate::shape::Constraint::Pattern(
            crate::shape::PatternRef::Lazy(|| {
                use std::sync::LazyLock;

                use crate::shape::Pattern;

                static PATTERN: LazyLock<Pattern> = LazyLock::new(|| Pattern::new($source));
                &PATTERN
            }),
        )]
    };
}

/// Compares two texts as values of `T`. Returns `None` if one is no such value.
pub(super) fn compare_as<T: serde::de::DeserializeOwned + Ord>(
    a: &str,
    b: &str,
) -> Option<std::cmp::Ordering> {
    use super::std_types::parse;
    Some(parse::<T>(a)?.cmp(&parse(b)?))
}

/// Implements the trait for a date or time type. The first word is its kind, and anything after
/// the type is passed on to `text_form!`.
macro_rules! calendar {
    (instant $type:ty $(, $field:ident: $value:expr)* $(; $($more:tt)*)?) => {
        text_form!($type,
            name: "DateTime",
            quoting: crate::tree::Quoting::Instant,
            format: Some("date-time"),
            note: "A date and time with its UTC offset, \
                   as YYYY-MM-DDThh:mm:ss and then Z, +hh:mm or -hh:mm.",
            standardize: crate::shape::calendar::date_and_time,
            compare: Some(super::foreign::compare_as::<$type>),
            samples: &["2031-04-09T14:30:00Z", "1999-12-31T23:59:59Z"]
            $(, $field: $value)* $(; $($more)*)?
        );
    };
    (date $type:ty) => {
        text_form!($type,
            name: "Date",
            quoting: crate::tree::Quoting::Date,
            format: Some("date"),
            note: "A date, as YYYY-MM-DD.",
            standardize: crate::shape::calendar::date,
            compare: Some(super::foreign::compare_as::<$type>),
            samples: &["2031-04-09", "2000-02-29"]
        );
    };
    // JSON Schema's own `time` and `date-time` need a UTC offset, which the `time` and `local`
    // kinds cannot read. So these have a pattern in place of a format.
    (time $type:ty $(, $field:ident: $value:expr)* $(; $($more:tt)*)?) => {
        text_form!($type,
            name: "Time",
            quoting: crate::tree::Quoting::Time,
            note: "A time of day, as hh:mm:ss with hours from 00 to 23.",
            standardize: crate::shape::calendar::time,
            compare: Some(super::foreign::compare_as::<$type>),
            samples: &["14:30:00", "00:05:59"],
            constraints: pattern!(r"^([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,9})?$")
            $(, $field: $value)* $(; $($more)*)?
        );
    };
    (local $type:ty $(, $field:ident: $value:expr)* $(; $($more:tt)*)?) => {
        text_form!($type,
            name: "LocalDateTime",
            quoting: crate::tree::Quoting::Local,
            note: "A date and time with no offset, as YYYY-MM-DDThh:mm:ss.",
            standardize: crate::shape::calendar::date_and_time,
            compare: Some(super::foreign::compare_as::<$type>),
            samples: &["2031-04-09T14:30:00", "1999-12-31T23:59:59"],
            constraints:
                pattern!(r"^\d{4}-\d{2}-\d{2}T([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,9})?$")
            $(, $field: $value)* $(; $($more)*)?
        );
    };
}

#[cfg(feature = "time")]
pub(super) use {calendar, pattern};

/// The wire type of a field that a function such as `time::serde::rfc3339` reads. That function
/// checks the text.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
#[serde(transparent)]
pub struct Rfc3339(String);

// Texts with different offsets are not in the order of their instants, so this takes no `range`.
calendar!(instant Rfc3339, compare: None; show |text| text.0);

#[cfg(feature = "chrono")]
const _: () = {
    calendar!(instant chrono::DateTime<chrono::Utc>; show |instant| instant.to_rfc3339());
    calendar!(instant chrono::DateTime<chrono::FixedOffset>; show |instant| instant.to_rfc3339();
        canonical |instant| instant.to_utc().fixed_offset());
    calendar!(date chrono::NaiveDate);
    calendar!(time chrono::NaiveTime);
    calendar!(local chrono::NaiveDateTime; show |local| format!("{local:?}"));
};

#[cfg(feature = "jiff")]
const _: () = {
    calendar!(instant jiff::Timestamp);
    calendar!(date jiff::civil::Date);
    calendar!(time jiff::civil::Time);
    calendar!(local jiff::civil::DateTime);
    text_form!(jiff::ZonedDateTime, name: "Zoned", quoting: crate::tree::Quoting::Instant,
        samples: &["2031-04-09T14:30:00+00:00[UTC]"],
        note: "A date and time with its offset and time zone, \
               as YYYY-MM-DDThh:mm:ss+hh:mm[Area/City].",
        standardize: crate::shape::calendar::date_and_time,
        compare: Some(compare_as::<jiff::ZonedDateTime>);
        canonical |zoned| zoned.with_time_zone(jiff::tz::TimeZone::UTC));
    text_form!(jiff::Span, name: "Span", samples: &["P3DT2H", "P1Y"],
        note: "An ISO 8601 duration, as PnYnMnDTnHnMnS with only the units that it needs.");
    text_form!(jiff::SignedDuration, name: "Duration", samples: &["PT2H30M", "PT45S"],
        note: "An ISO 8601 duration in hours, minutes and seconds, \
               as PTnHnMnS with only the units that it needs.",
        compare: Some(compare_as::<jiff::SignedDuration>));
};

#[cfg(feature = "uuid")]
text_form!(uuid::Uuid, name: "Uuid", format: Some("uuid"), note: "A UUID.",
    samples: &["6f1c2b9e-4d3a-4e8f-9b7a-2c5d8e1f0a34", "0b8e7d12-93aa-4c61-8f05-77d1e2c4b6a9"]);

#[cfg(feature = "url")]
text_form!(url::Url, name: "Url", format: Some("uri"), note: "An absolute URL.",
    samples: &["https://example.com/", "https://example.org/a?b=c"]);

// A decimal is a string in JSON, because a JSON number would pass through a float.
#[cfg(feature = "rust_decimal")]
text_form!(rust_decimal::Decimal, name: "Decimal", quoting: crate::tree::Quoting::Exact,
    samples: &["19.99", "-0.005", "1200"],
    note: "A decimal number in a string: up to 28 digits and a point, with no separators.",
    constraints: pattern!(r"^-?\d{1,29}(\.\d{1,28})?$"), standardize: standardize_decimal,
    compare: Some(compare_as::<rust_decimal::Decimal>);
    canonical canonical_decimal);

/// Returns the canonical form of a decimal: `1.500` becomes `1.50`, and `2.00` becomes `2`. Amounts
/// are mostly written with two places, so padding to two keeps most stored idempotency keys valid.
#[cfg(feature = "rust_decimal")]
fn canonical_decimal(decimal: rust_decimal::Decimal) -> rust_decimal::Decimal {
    let mut canonical = decimal.normalize();
    if canonical.scale() == 1 {
        canonical.rescale(2);
    }
    canonical
}

/// Returns `text` with a zero before a leading point, or `None` if a `Decimal` cannot hold it
/// exactly.
#[cfg(feature = "rust_decimal")]
fn standardize_decimal(text: &str) -> Option<std::borrow::Cow<'_, str>> {
    // serde alone rounds away surplus digits.
    rust_decimal::Decimal::from_str_exact(text).ok()?;
    let lacks_zero = text.trim_start_matches('-').starts_with('.');
    Some(if lacks_zero {
        text.replacen('.', "0.", 1).into()
    } else {
        text.into()
    })
}
