//! The values of JSON Schema's `format` that an import turns into a kind of string or a range of
//! integers. Any other format is left to the validator of the original schema.

use std::sync::LazyLock;

use jsonschema::{ValidationOptions, Validator};
use serde::de::Error;

use crate::shape::{TextForm, calendar};
use crate::tree::{DecodeError, Quoting, Tree};

/// Builds a validator for one `format` alone.
fn validator(format: &str) -> Option<Validator> {
    jsonschema::options()
        .should_validate_formats(true)
        .build(&serde_json::json!({ "format": format }))
        .ok()
}

/// The formats that JSON Schema added after draft 4, and that [`text_form`] does not have.
const LATER_FORMATS: &str = "idn-hostname iri iri-reference json-pointer relative-json-pointer \
    uri-reference uri-template";

/// Adds the checks of formats that an early draft does not know, and would let any string pass.
pub(super) fn with_later_formats(mut options: ValidationOptions<'_>) -> ValidationOptions<'_> {
    for format in LATER_FORMATS.split(' ') {
        if let Some(validator) = validator(format) {
            options = options.with_format(format, move |text| validator.is_valid(&text.into()));
        }
    }
    options
}

/// Checks a string against its format's validator.
fn check(validator: Option<&Validator>, text: &Tree) -> Result<(), DecodeError> {
    let is_valid = validator.is_some_and(|validator| validator.is_valid(&text.text().into()));
    if is_valid {
        Ok(())
    } else {
        Err(DecodeError::custom("it does not have that form"))
    }
}

/// Defines `text_form` from a table of formats, each with its note, which tells the model how to
/// write a value, and any other [`TextForm`] fields.
macro_rules! formats {
    ($($format:literal: $note:literal $(, $field:ident: $value:expr)*;)*) => {
        /// Returns the form of a string with this `format`, if the format is a known one.
        pub(super) fn text_form(format: &str) -> Option<&'static TextForm> {
            match format {
                $($format => {
                    static VALIDATOR: LazyLock<Option<Validator>> =
                        LazyLock::new(|| validator($format));
                    static FORM: TextForm = TextForm {
                        name: $format,
                        format: Some($format),
                        note: $note,
                        convert: Some(|text| check(VALIDATOR.as_ref(), text)),
                        $($field: $value,)*
                        ..TextForm::PLAIN
                    };
                    Some(&FORM)
                })*
                #[cfg(feature = "checksums")]
                other => crate::output::checksums::text_form(other),
                #[cfg(not(feature = "checksums"))]
                _ => None,
            }
        }
    };
}

formats! {
    "date": "A date, as YYYY-MM-DD.",
        quoting: Quoting::Date, standardize: calendar::date, samples: &["2031-04-09"];
    "date-time": "A date and time with its UTC offset, as YYYY-MM-DDThh:mm:ss and then Z, +hh:mm \
        or -hh:mm.",
        quoting: Quoting::Instant, standardize: calendar::date_and_time,
        samples: &["2031-04-09T14:30:00Z"];
    "time": "A time of day with its UTC offset, as hh:mm:ss and then Z, +hh:mm or -hh:mm.",
        standardize: calendar::time, samples: &["14:30:00Z"];
    "duration": "An ISO 8601 duration, as PnYnMnDTnHnMnS with no unit left out between two that it \
        has.",
        samples: &["P3DT2H"];
    "email": "An email address.", samples: &["shop@example.com"];
    "hostname": "A host name.", samples: &["example.com"];
    "ipv4": "An IPv4 address.", samples: &["192.0.2.1"];
    "ipv6": "An IPv6 address.", samples: &["2001:db8::1"];
    "uri": "An absolute URL.", samples: &["https://example.com/"];
    "uuid": "A UUID.", samples: &["6f1c2b9e-4d3a-4e8f-9b7a-2c5d8e1f0a34"];
}

/// Returns the range of an integer `format`, as schemars and OpenAPI name them. Any other format
/// gets 64 bits, since no provider carries more.
pub(super) fn integer_range(format: &str) -> (i128, i128) {
    match format {
        "int8" => (i8::MIN.into(), i8::MAX.into()),
        "int16" => (i16::MIN.into(), i16::MAX.into()),
        "int32" => (i32::MIN.into(), i32::MAX.into()),
        "int64" | "int" => (i64::MIN.into(), i64::MAX.into()),
        "uint8" => (0, u8::MAX.into()),
        "uint16" => (0, u16::MAX.into()),
        "uint32" => (0, u32::MAX.into()),
        _ => (i64::MIN.into(), u64::MAX.into()),
    }
}
