//! Reads an email: its headers, the body that a mail client shows, and its attachments.

mod attachment;
mod body;
mod headers;
mod mime;
mod transfer;

use self::body::Contents;
use self::mime::Entity;
use crate::error::{DocumentError, Result};
use crate::limits::MAX_ATTACHMENT_DEPTH;
use crate::output::{Output, Part};
use crate::reader::Reading;

/// The names of the parts that are not attachments.
const HEADERS: &str = "headers";
const BODY: &str = "body";

/// Writes an email to the output.
pub(crate) fn read(reading: &mut Reading, bytes: &[u8]) -> Result<()> {
    if reading.depth > MAX_ATTACHMENT_DEPTH {
        let limit = format!("{MAX_ATTACHMENT_DEPTH} emails attached within each other");
        return Err(DocumentError::too_large(limit));
    }

    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    if !bytes.contains(&b'\n') && bytes.contains(&b'\r') {
        let lines: Vec<_> = bytes.split(|byte| *byte == b'\r').collect();
        return read(reading, &lines.join(&b'\n'));
    }
    let (headers, _) = mime::split_headers(bytes)?;
    if headers.is_empty() {
        return Err(DocumentError::damaged(
            "it has no headers, so it is no email",
        ));
    }
    let message = Entity::parse(bytes, &reading.budget)?;
    message.check_readable()?;
    let contents = Contents::of(&message);

    let start = reading.output.text.len();
    headers::write(&mut reading.output, &headers, bytes)?;
    end_part(&mut reading.output, HEADERS, start)?;

    let start = reading.output.text.len();
    body::write(reading, &contents.body)?;
    end_part(&mut reading.output, BODY, start)?;

    attachment::write_all(reading, &contents.attachments)?;
    if message.is_cut_off {
        let error = DocumentError::damaged("it ends early, so parts of it may be missing");
        attachment::write_unread(reading, "the end of the message", error)?;
    }
    Ok(())
}

/// Records the text from `start` on as a part, and sets it apart from what follows.
fn end_part(output: &mut Output, name: &str, start: usize) -> Result<()> {
    let bytes = start..output.text.len();
    if !bytes.is_empty() {
        let name = name.to_owned();
        output.parts.push(Part { bytes, name });
    }
    output.end_block()
}

/// Returns a header's value or a file's name without the characters that could forge a line or a
/// cell, or reverse the text around it.
fn single_line(text: &str) -> String {
    let is_separator = |c: char| {
        c.is_whitespace()
            || c.is_control()
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    let words = text.split(is_separator).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ")
}
