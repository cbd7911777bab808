//! Writes each attachment under its name, or notes why it could not be read.

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use super::mime::Entity;
use super::{BODY, HEADERS, single_line};
use crate::error::{DocumentError, DocumentErrorKind, Result};
use crate::html;
use crate::output::{Mark, Output, Part};
use crate::reader::Reading;

const MAX_NAME_CHARS: usize = 200;

// These markers have no digits, so that no number can be taken from them.
const NO_TEXT: &str = "[This attachment has no text.]";
const UNREAD: &str = "[This part of the email could not be read.]";
const SKIPPED: &str = "[This part of the email was skipped.]";

pub(super) fn write_all(reading: &mut Reading, attachments: &[&Entity]) -> Result<()> {
    let mut taken = HashSet::from([HEADERS.to_owned(), BODY.to_owned()]);
    for (attachment, number) in attachments.iter().zip(1..) {
        let file_name = file_name(attachment).unwrap_or_else(|| format!("attachment {number}"));
        let mut name = file_name.clone();
        while !taken.insert(name.clone()) {
            name = format!("{name} ({number})");
        }

        let start = reading.output.text.len();
        reading.output.push(&format!("# Attachment: {name}\n"))?;
        let mark = reading.output.mark();
        write(reading, attachment, &file_name, &name)?;
        record_part(&mut reading.output, name, start, mark);
        reading.output.end_block()?;
    }
    Ok(())
}

fn file_name(attachment: &Entity) -> Option<String> {
    // A slash in a part's name means that it is within an attached email.
    let name = single_line(attachment.name.as_ref()?).replace('/', "_");
    // The end of a long name is kept, since its extension tells the kinds of text apart.
    let excess = name.chars().count().saturating_sub(MAX_NAME_CHARS);
    (!name.is_empty()).then(|| name.chars().skip(excess).collect())
}

/// Writes an attachment's text or a marker. It fails only if a limit is passed.
fn write(reading: &mut Reading, attachment: &Entity, file_name: &str, name: &str) -> Result<()> {
    let mark = reading.output.mark();
    reading.depth += 1;
    let result = without_panic(|| read(reading, attachment, file_name));
    reading.depth -= 1;

    let output = &mut reading.output;
    let error = match result {
        Ok(()) if !output.text[mark.text..].trim().is_empty() => {
            for cause in &mut output.unread[mark.unread..] {
                *cause = format!("{name}/{cause}");
            }
            return Ok(());
        }
        result => result.err(),
    };

    output.roll_back(mark);
    match error.filter(|error| error.kind() != DocumentErrorKind::Empty) {
        None => output.push(NO_TEXT),
        Some(error) if error.kind() == DocumentErrorKind::TooLarge => Err(error.within(name)),
        Some(error) => write_unread(reading, name, error),
    }
}

/// Turns a parser's panic or `limits::abort` into an error, which then need not fail the email.
fn without_panic(work: impl FnOnce() -> Result<()>) -> Result<()> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| match panic.downcast() {
        Ok(error) => Err(*error),
        Err(_) => Err(DocumentError::damaged("its parser gave up")),
    })
}

fn read(reading: &mut Reading, attachment: &Entity, file_name: &str) -> Result<()> {
    let media_type = &*attachment.media_type;
    if media_type.starts_with("audio/") || media_type.starts_with("video/") {
        return Ok(());
    }

    attachment.check_readable()?;
    let bytes = attachment.bytes()?;
    reading.budget.unpack(bytes.len())?;
    let is_text = media_type.starts_with("text/");
    let charset = if is_text { attachment.charset()? } else { None };

    match (media_type, charset) {
        _ if bytes.is_empty() => Ok(()),
        ("message/rfc822" | "message/global", _) => super::read(reading, &bytes),
        ("text/html", _) => html::read_part(reading, &bytes, charset, None),
        (_, Some(charset)) => {
            // The byte order mark overrides an encoding that the text itself may declare.
            let text = format!("\u{feff}{}", html::decode(&bytes, charset)?);
            reading.read(file_name, Arc::new(text.into_bytes()))
        }
        (_, None) => reading.read(file_name, Arc::new(bytes.into_owned())),
    }
}

/// Leaves a marker for a part that could not be read, and holds the answer for review unless the
/// caller has chosen to skip such parts.
pub(super) fn write_unread(reading: &mut Reading, name: &str, error: DocumentError) -> Result<()> {
    if reading.settings.skips_unreadable {
        return reading.output.push(SKIPPED);
    }
    reading.output.unread.push(error.within(name).to_string());
    reading.output.push(UNREAD)
}

/// Records an attachment whose heading is at `start` and whose content is at `mark`. An attached
/// email has recorded its own parts, so they get its name before theirs and it keeps the heading.
fn record_part(output: &mut Output, name: String, start: usize, mark: Mark) {
    let inner = &mut output.parts[mark.parts..];
    for part in &mut *inner {
        part.name = format!("{name}/{}", part.name);
    }

    let end = inner
        .first()
        .map_or(output.text.len(), |part| part.bytes.start);
    let bytes = start..end;
    output.parts.insert(mark.parts, Part { bytes, name });
}
