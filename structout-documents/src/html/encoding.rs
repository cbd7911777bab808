//! Finds the character encoding that a page declares, and decodes text without guessing.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};

use super::parse::parse;
use crate::error::{DocumentError, Result};
use crate::limits::Budget;

/// How many of a page's first bytes are searched for its encoding. The standard allows the
/// declaration only in the first 1024, but browsers also accept it after a style sheet.
const HEAD_BYTES: usize = 64 << 10;

/// Returns the encoding that a `<meta>` element or an XML declaration names, or else UTF-8.
pub(super) fn declared(bytes: &[u8], budget: &Budget) -> Result<&'static Encoding> {
    // A declaration is in ASCII, so any encoding that accepts every byte will show it.
    let (head, _, _) = WINDOWS_1252.decode(&bytes[..bytes.len().min(HEAD_BYTES)]);
    let encoding = parse(&head, budget)?.encoding.or_else(|| of_xml(&head));

    // A page whose declaration could be read as ASCII is not in UTF-16, whatever it says.
    Ok(encoding.map_or(UTF_8, Encoding::output_encoding))
}

fn of_xml(head: &str) -> Option<&'static Encoding> {
    let (declaration, _) = head.strip_prefix("<?xml")?.split_once('>')?;
    let (_, value) = declaration.split_once("encoding")?;
    Encoding::for_label(value.split(['"', '\'']).nth(1)?.as_bytes())
}

/// Decodes text in the encoding of its byte order mark, or else in the `declared` one.
pub(crate) fn decode<'a>(bytes: &'a [u8], declared: &'static Encoding) -> Result<Cow<'a, str>> {
    let (text, encoding, has_errors) = declared.decode(bytes);
    if has_errors {
        return Err(DocumentError::damaged(format!(
            "its text is not valid {}; declare its encoding or save it as UTF-8",
            encoding.name()
        )));
    }
    Ok(text)
}
