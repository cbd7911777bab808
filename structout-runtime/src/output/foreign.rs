//! Well-known crates' types that are strings on the wire, each described so that a model writes what serde reads.

use super::convert;
use super::std_types::{output, text_form};
use crate::shape::{Kind, Shape, TextForm};

#[cfg(any(feature = "chrono", feature = "jiff", feature = "rust_decimal"))]
macro_rules! pattern {
    ($source:expr) => {
        &[crate::shape::Constraint::Pattern(crate::shape::PatternRef::Lazy(|| {
            use std::sync::LazyLock;

            use crate::shape::Pattern;

            static PATTERN: LazyLock<Pattern> = LazyLock::new(|| Pattern::new($source));
            &PATTERN
        }))]
    };
}

#[cfg(any(feature = "chrono", feature = "jiff"))]
macro_rules! calendar {
    (instant $type:ty $(; $($show:tt)*)?) => {
        text_form!($type, name: "DateTime", format: Some("date-time"),
            note: "A date and time with its UTC offset, such as 2031-04-09T14:30:00Z.",
            samples: &["2031-04-09T14:30:00Z", "1999-12-31T23:59:59Z"] $(; $($show)*)?);
    };
    (date $type:ty) => {
        text_form!($type, name: "Date", format: Some("date"), note: "A date, such as 2031-04-09.", samples: &["2031-04-09", "2000-02-29"]);
    };
    // JSON Schema's own `time` and `date-time` need an offset, which these two cannot read.
    (time $type:ty) => {
        text_form!($type, name: "Time", note: "A time of day, such as 14:30:00.", samples: &["14:30:00", "00:05:59"],
            constraints: pattern!(r"^([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,9})?$"));
    };
    (local $type:ty $(; $($show:tt)*)?) => {
        text_form!($type, name: "LocalDateTime", note: "A date and time with no offset, such as 2031-04-09T14:30:00.",
            samples: &["2031-04-09T14:30:00", "1999-12-31T23:59:59"],
            constraints: pattern!(r"^\d{4}-\d{2}-\d{2}T([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,9})?$") $(; $($show)*)?);
    };
}

#[cfg(feature = "chrono")]
const _: () = {
    calendar!(instant chrono::DateTime<chrono::Utc>; |instant| instant.to_rfc3339());
    calendar!(instant chrono::DateTime<chrono::FixedOffset>; |instant| instant.to_rfc3339());
    calendar!(date chrono::NaiveDate);
    calendar!(time chrono::NaiveTime);
    calendar!(local chrono::NaiveDateTime; |local| format!("{local:?}"));
};

#[cfg(feature = "jiff")]
const _: () = {
    calendar!(instant jiff::Timestamp);
    calendar!(date jiff::civil::Date);
    calendar!(time jiff::civil::Time);
    calendar!(local jiff::civil::DateTime);
    text_form!(jiff::ZonedDateTime, name: "Zoned", samples: &["2031-04-09T14:30:00+00:00[UTC]"],
        note: "A date and time with its offset and time zone, such as 2031-04-09T14:30:00+02:00[Europe/Berlin].");
    text_form!(jiff::Span, name: "Span", note: "An ISO 8601 duration, such as P3DT2H.", samples: &["P3DT2H", "P1Y"]);
    text_form!(jiff::SignedDuration, name: "Duration", samples: &["PT2H30M", "PT45S"],
        note: "An ISO 8601 duration in hours, minutes and seconds, such as PT2H30M.");
};

#[cfg(feature = "uuid")]
text_form!(uuid::Uuid, name: "Uuid", format: Some("uuid"), note: "A UUID.",
    samples: &["6f1c2b9e-4d3a-4e8f-9b7a-2c5d8e1f0a34", "0b8e7d12-93aa-4c61-8f05-77d1e2c4b6a9"]);

#[cfg(feature = "url")]
text_form!(url::Url, name: "Url", format: Some("uri"), note: "An absolute URL.", samples: &["https://example.com/", "https://example.org/a?b=c"]);

// A string, because a JSON number would pass through a float. serde alone rounds away surplus digits.
#[cfg(feature = "rust_decimal")]
text_form!(rust_decimal::Decimal, name: "Decimal", note: "A decimal number in a string, such as \"19.99\".",
samples: &["19.99", "-0.005", "1200"], constraints: pattern!(r"^-?\d{1,29}(\.\d{1,28})?$"),
convert: Some(|part| match part.text() {
    Some(text) => rust_decimal::Decimal::from_str_exact(text).map(drop).map_err(serde::de::Error::custom),
    None => Ok(()),
}));
