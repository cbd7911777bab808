//! Tells a message's body from its attachments, and writes the body.

use encoding_rs::UTF_8;

use super::mime::{Entity, encrypted};
use crate::error::Result;
use crate::reader::Reading;
use crate::{html, scan};

/// An image with fewer bytes has no text, whatever size it states.
const MIN_IMAGE_BYTES: usize = 64;

/// The parts of a message that may hold text, in order.
#[derive(Default)]
pub(super) struct Contents<'a> {
    pub(super) body: Vec<&'a Entity<'a>>,
    pub(super) attachments: Vec<&'a Entity<'a>>,
}

impl<'a> Contents<'a> {
    pub(super) fn of(entity: &'a Entity) -> Self {
        let mut contents = Self::default();
        contents.add(entity);
        contents
    }

    fn add(&mut self, entity: &'a Entity) {
        let is_inline = !entity.is_attachment && entity.name.is_none();
        match &*entity.media_type {
            _ if entity.check_readable().is_err() => self.attachments.push(entity),
            "multipart/alternative" => self.add_alternatives(&entity.children),
            _ if !entity.children.is_empty() => {
                entity.children.iter().for_each(|own| self.add(own))
            }
            "text/plain" | "text/html" if is_inline => self.body.push(entity),
            _ if is_decoration(entity) => {}
            _ => self.attachments.push(entity),
        }
    }

    /// Adds the last alternative with HTML, or else the last with plain text, or else the last.
    fn add_alternatives(&mut self, alternatives: &'a [Entity]) {
        let all: Vec<_> = alternatives.iter().map(Self::of).collect();
        let has_html = |own: &Self| own.body.iter().any(|part| part.media_type == "text/html");
        let shown = (0..all.len()).max_by_key(|&i| (has_html(&all[i]), !all[i].body.is_empty()));

        for (index, mut contents) in all.into_iter().enumerate() {
            // A mail client also offers the files and invitations among the other alternatives.
            if Some(index) != shown {
                contents.body.clear();
                contents.attachments.retain(|part| {
                    part.is_attachment || part.name.is_some() || part.media_type == "text/calendar"
                });
            }
            self.body.extend(contents.body);
            self.attachments.extend(contents.attachments);
        }
    }
}

/// Returns true for a signature, and for the logos, fonts and style sheets of an HTML body.
fn is_decoration(entity: &Entity) -> bool {
    let media_type = &*entity.media_type;
    let is_signature =
        media_type.ends_with("pkcs7-signature") || media_type.ends_with("/pgp-signature");
    let is_logo = media_type.starts_with("image/")
        && (entity.bytes())
            .is_ok_and(|bytes| scan::is_small_image(&bytes) || bytes.len() < MIN_IMAGE_BYTES);
    let is_style =
        matches!(media_type, "text/css" | "image/svg+xml") || media_type.starts_with("font/");

    is_signature || (!entity.is_attachment && (is_logo || is_style))
}

pub(super) fn write(reading: &mut Reading, parts: &[&Entity]) -> Result<()> {
    let mut paragraphs = 0;
    for part in parts {
        reading.output.end_block()?;
        let bytes = part.bytes()?;
        if part.media_type == "text/html" {
            html::read_part(reading, &bytes, part.charset()?, Some(&mut paragraphs))?;
            continue;
        }

        let text = html::decode(&bytes, part.charset()?.unwrap_or(UTF_8))?;
        if text.trim_start().starts_with("-----BEGIN PGP MESSAGE-----") {
            return Err(encrypted());
        }
        let text = if part.is_flowed {
            unwrap_flowed(&text, part.deletes_space)
        } else {
            text.replace("\r\n", "\n")
        };
        reading
            .output
            .push(text.trim_start_matches('\n').trim_end())?;
    }
    Ok(())
}

/// Joins the lines that the sender has wrapped, which end with a space (RFC 3676).
fn unwrap_flowed(text: &str, deletes_space: bool) -> String {
    const SIGNATURE: &str = "-- ";

    let mut unwrapped = String::new();
    // These are the quote marks of the paragraph that the next line may continue.
    let mut open = None;
    for line in text.lines() {
        let (quotes, line) = line.split_at(line.len() - line.trim_start_matches('>').len());
        let line = line.strip_prefix(' ').unwrap_or(line);

        if open != Some(quotes) || line == SIGNATURE {
            let space = if quotes.is_empty() { "" } else { " " };
            unwrapped.extend(["\n", quotes, space]);
        }
        let wrapped = line.strip_suffix(' ').filter(|_| line != SIGNATURE);
        unwrapped += wrapped.filter(|_| deletes_space).unwrap_or(line);
        open = wrapped.map(|_| quotes);
    }
    unwrapped
}
