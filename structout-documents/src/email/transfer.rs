//! Undoes a part's transfer encoding.

use std::borrow::Cow;

use mail_parser::decoders::base64::base64_decode;
use mail_parser::decoders::quoted_printable::quoted_printable_decode_char;

use crate::error::{DocumentError, Result};

pub(super) fn decode<'a>(raw: &'a [u8], encoding: &str) -> Result<Cow<'a, [u8]>> {
    match encoding {
        "base64" => base64_decode(raw)
            .map(Cow::Owned)
            .ok_or_else(|| DocumentError::damaged("it is not valid base64")),
        "quoted-printable" => Ok(quoted_printable(raw).into()),
        "x-uuencode" | "uuencode" => Err(DocumentError::unsupported("uuencoded data")),
        _ => Ok(raw.into()),
    }
}

/// Keeps an `=` that starts no escape, as RFC 2045 advises. mail-parser's decoder refuses `==`, and
/// takes the number in `x = 12` for an escape.
fn quoted_printable(raw: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(raw.len());
    for line in raw.split_inclusive(|&byte| byte == b'\n') {
        let trimmed = line.trim_ascii_end();
        let wrapped = trimmed.strip_suffix(b"=");

        let mut rest = wrapped.unwrap_or(trimmed);
        while let [first, after @ ..] = rest {
            let escaped = match rest {
                [b'=', high, low, ..] => quoted_printable_decode_char(*high, *low),
                _ => None,
            };
            bytes.push(escaped.unwrap_or(*first));
            rest = if escaped.is_some() {
                &after[2..]
            } else {
                after
            };
        }

        match line {
            _ if wrapped.is_some() => {}
            [.., b'\r', b'\n'] => bytes.extend(b"\r\n"),
            [.., b'\n'] => bytes.push(b'\n'),
            _ => {}
        }
    }
    bytes
}
