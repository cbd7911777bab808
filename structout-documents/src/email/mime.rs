//! The tree of an email's MIME parts.
//!
//! mail-parser reads the headers. Its reading of a whole message has no limit on parts or depth,
//! and replaces the bytes that a charset lacks, so the parts are split here.

use std::borrow::Cow;

use encoding_rs::Encoding;
use mail_parser::parsers::MessageStream;
use mail_parser::{Header, MessageParser, MessagePart, MimeHeaders};

use super::{single_line, transfer};
use crate::error::{DocumentError, DocumentErrorKind, Result};
use crate::limits::Budget;

const MAX_PARTS: usize = 10_000;
const MAX_MULTIPART_DEPTH: usize = 32;
/// The most bytes that the headers of a message or a part may have.
const MAX_HEADER_BYTES: usize = 1 << 20;

/// A message or one of its parts. All that comes from its headers but its name is in lower case.
pub(super) struct Entity<'a> {
    /// The type and the subtype, such as `text/plain`.
    pub(super) media_type: String,
    pub(super) name: Option<String>,
    pub(super) is_attachment: bool,
    pub(super) is_flowed: bool,
    /// Whether the space at the end of a flowed line was only added to wrap it.
    pub(super) deletes_space: bool,
    /// Whether a multipart stops before its last boundary.
    pub(super) is_cut_off: bool,
    pub(super) children: Vec<Entity<'a>>,
    /// The content in its transfer encoding.
    pub(super) raw: &'a [u8],
    charset: String,
    transfer_encoding: String,
    smime_type: String,
}

impl<'a> Entity<'a> {
    pub(super) fn parse(bytes: &'a [u8], budget: &Budget) -> Result<Self> {
        Splitter { budget, parts: 0 }.entity(bytes, "text/plain", 0)
    }

    fn new(part: &MessagePart, raw: &'a [u8], default_type: &str) -> Self {
        let content_type = part.content_type();
        let lower = |text: Option<&str>| text.unwrap_or_default().trim().to_ascii_lowercase();
        let parameter = |name| lower(content_type.and_then(|own| own.attribute(name)));
        let media_type =
            content_type.and_then(|own| Some(format!("{}/{}", own.ctype(), own.subtype()?)));

        Self {
            media_type: lower(media_type.as_deref().or(Some(default_type))),
            name: part.attachment_name().map(str::to_owned),
            is_attachment: part
                .content_disposition()
                .is_some_and(|own| own.is_attachment()),
            is_flowed: parameter("format") == "flowed",
            deletes_space: parameter("delsp") == "yes",
            children: Vec::new(),
            raw,
            charset: parameter("charset"),
            transfer_encoding: lower(part.content_transfer_encoding()),
            smime_type: parameter("smime-type"),
            is_cut_off: false,
        }
    }

    /// Returns the content without its transfer encoding.
    pub(super) fn bytes(&self) -> Result<Cow<'a, [u8]>> {
        transfer::decode(self.raw, &self.transfer_encoding)
    }

    /// Returns the charset that the headers declare, if they do.
    pub(super) fn charset(&self) -> Result<Option<&'static Encoding>> {
        match Encoding::for_label_no_replacement(self.charset.as_bytes()) {
            None if !self.charset.is_empty() => {
                let charset = single_line(&self.charset);
                Err(DocumentError::unsupported(format!("text in {charset:.40}")))
            }
            charset => Ok(charset),
        }
    }

    /// Fails if the headers show that the content is encrypted, wrapped or somewhere else.
    pub(super) fn check_readable(&self) -> Result<()> {
        match &*self.media_type {
            "application/pkcs7-mime" | "application/x-pkcs7-mime" => match &*self.smime_type {
                "signed-data" => Err(DocumentError::unsupported("an opaque signed message")),
                _ => Err(encrypted()),
            },
            "multipart/encrypted" | "application/pgp-encrypted" => Err(encrypted()),
            "message/external-body" => Err(DocumentError::unsupported("a link to a file")),
            "message/partial" => Err(DocumentError::unsupported("a fragment of a message")),
            other if other.starts_with("multipart/") && self.children.is_empty() => {
                Err(DocumentError::damaged("its parts are missing"))
            }
            _ => Ok(()),
        }
    }
}

pub(super) fn encrypted() -> DocumentError {
    let message = "the message is encrypted; decrypt it in a mail client and save it anew";
    DocumentError::new(DocumentErrorKind::Encrypted, message)
}

/// Returns the headers of a message or a part, and what follows them.
pub(super) fn split_headers(bytes: &[u8]) -> Result<(Vec<Header<'_>>, &[u8])> {
    let mut stream = MessageStream::new(&bytes[..bytes.len().min(MAX_HEADER_BYTES)]);
    let mut headers = Vec::new();
    let has_ended = stream.parse_headers(&MessageParser::default(), &mut headers);

    if !has_ended && bytes.len() > MAX_HEADER_BYTES {
        let limit = format!("{} MiB of headers", MAX_HEADER_BYTES >> 20);
        return Err(DocumentError::too_large(limit));
    }
    Ok((headers, bytes.get(stream.offset()..).unwrap_or_default()))
}

struct Splitter<'b> {
    budget: &'b Budget,
    parts: usize,
}

impl Splitter<'_> {
    fn entity<'a>(
        &mut self,
        bytes: &'a [u8],
        default_type: &str,
        depth: usize,
    ) -> Result<Entity<'a>> {
        self.budget.check_time()?;
        self.parts += 1;
        if self.parts > MAX_PARTS || depth > MAX_MULTIPART_DEPTH {
            let limit = format!("{MAX_PARTS} MIME parts, nested {MAX_MULTIPART_DEPTH} deep");
            return Err(DocumentError::too_large(limit));
        }

        let (headers, content) = split_headers(bytes)?;
        // Some senders leave out the empty line with which a part without headers must start.
        let lacks_empty_line = headers.is_empty() && !matches!(bytes, [b'\r' | b'\n', ..]);
        let raw = if lacks_empty_line { bytes } else { content };
        let part = MessagePart {
            headers,
            ..MessagePart::default()
        };
        let mut entity = Entity::new(&part, raw, default_type);

        let boundary = part
            .content_type()
            .and_then(|own| own.attribute("boundary"));
        if let Some(boundary) = boundary.filter(|_| entity.media_type.starts_with("multipart/")) {
            self.add_children(
                &mut entity,
                &format!("--{}", boundary.trim_end()),
                depth + 1,
            )?;
        }
        Ok(entity)
    }

    fn add_children(&mut self, parent: &mut Entity, delimiter: &str, depth: usize) -> Result<()> {
        let raw = parent.raw;
        let default_type = match &*parent.media_type {
            "multipart/digest" => "message/rfc822",
            _ => "text/plain",
        };
        let mut start = None;
        let mut offset = 0;

        for line in raw.split_inclusive(|&byte| byte == b'\n') {
            let end = offset;
            offset += line.len();
            let rest = line.strip_prefix(delimiter.as_bytes());
            let Some(rest @ (b"" | b"--")) = rest.map(<[u8]>::trim_ascii_end) else {
                continue;
            };

            if let Some(start) = start.replace(offset) {
                // The line break before a delimiter belongs to the delimiter.
                let bytes = &raw[start..end];
                let bytes = bytes.strip_suffix(b"\n").unwrap_or(bytes);
                let bytes = bytes.strip_suffix(b"\r").unwrap_or(bytes);
                parent
                    .children
                    .push(self.entity(bytes, default_type, depth)?);
            }
            if rest == b"--" {
                return Ok(());
            }
        }

        parent.is_cut_off = true;
        if let Some(start) = start {
            parent
                .children
                .push(self.entity(&raw[start..], default_type, depth)?);
        }
        Ok(())
    }
}
