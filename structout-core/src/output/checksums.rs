//! Identifiers with check digits, which catch a digit that a model or OCR has misread. Each is a Rust
//! type, and a `format` in a JSON Schema.

use std::borrow::Cow;

use iban::{Iban, IbanLike};
use isin::ISIN;

use super::convert;
use super::std_types::{output, text_form};
use crate::shape::{Kind, Shape, TextForm};

text_form!(Iban, name: "Iban", standardize: compact,
    note: "An IBAN whose check digits are right, in capitals and with no spaces.",
    samples: &["DE44500105175407324931", "GB82WEST12345698765432"];
    show |iban| iban.electronic_str().to_owned());

text_form!(ISIN, name: "Isin", standardize: compact,
    note: "An ISIN whose check digit is right, in capitals and with no spaces.",
    samples: &["US0378331005", "GB0002634946"]);

/// Returns an identifier without the spaces between its groups.
fn compact(text: &str) -> Option<Cow<'_, str>> {
    Some(
        text.split_whitespace()
            .collect::<String>()
            .to_uppercase()
            .into(),
    )
}

/// Returns the form of a string with this `format`, if that is one of these identifiers.
#[cfg(feature = "json-schema")]
pub(crate) fn text_form(format: &str) -> Option<&'static TextForm> {
    use super::LlmOutput;

    let shape = match format {
        "iban" => Iban::SHAPE,
        "isin" => ISIN::SHAPE,
        _ => return None,
    };
    match shape.0 {
        Kind::Text(form) => Some(form),
        _ => None,
    }
}
