//! Writes the headers that a mail client shows.

use mail_parser::{Addr, Address, DateTime, Header, HeaderName, HeaderValue};

use super::single_line;
use crate::error::Result;
use crate::output::Output;

const SHOWN: [HeaderName; 5] = [
    HeaderName::From,
    HeaderName::To,
    HeaderName::Cc,
    HeaderName::Date,
    HeaderName::Subject,
];

/// Writes each header on a line. Their offsets point into the `message`.
pub(super) fn write(output: &mut Output, headers: &[Header], message: &[u8]) -> Result<()> {
    for name in SHOWN {
        for header in headers.iter().filter(|header| header.name == name) {
            let value = single_line(&value(header, message));
            if !value.is_empty() {
                output.push(&format!("{}: {value}\n", name.as_str()))?;
            }
        }
    }
    Ok(())
}

fn value(header: &Header, message: &[u8]) -> String {
    let raw = message.get(header.offset_start as usize..header.offset_end as usize);
    let raw = String::from_utf8_lossy(raw.unwrap_or_default());

    match &header.value {
        HeaderValue::Text(text) => text.to_string(),
        HeaderValue::Address(Address::List(list)) => mailboxes(list),
        HeaderValue::Address(Address::Group(groups)) => {
            let groups = groups.iter().map(|group| match &group.name {
                Some(name) => format!("{name}: {}", mailboxes(&group.addresses)),
                None => mailboxes(&group.addresses),
            });
            groups.collect::<Vec<_>>().join("; ")
        }
        HeaderValue::DateTime(date) if is_exact(date, &raw) => date.to_rfc3339(),
        _ => raw.into_owned(),
    }
}

/// Returns false for a date that is better left as it is written. mail-parser takes a missing or
/// unknown zone for UTC, which would state an offset that the sender did not.
fn is_exact(date: &DateTime, raw: &str) -> bool {
    let has_offset = date.tz_hour != 0 || date.tz_minute != 0;
    let is_utc = |word| matches!(word, "+0000" | "-0000" | "GMT" | "UT" | "UTC");
    date.is_valid() && (has_offset || raw.split_whitespace().any(is_utc))
}

fn mailboxes(list: &[Addr]) -> String {
    let mailboxes = list.iter().map(|own| match (own.name(), own.address()) {
        (Some(name), Some(address)) => format!("{name} <{address}>"),
        (name, address) => name.or(address).unwrap_or_default().to_owned(),
    });
    mailboxes.collect::<Vec<_>>().join(", ")
}
