//! Images and PDF files that are attached to a request.

use std::fmt;
use std::io::Read;
use std::path::Path;

use base64::Engine;
use serde::{Deserialize, Serialize};

use super::{ErrorKind, Failure};

/// An image or a PDF file for the model to look at.
///
/// ```
/// use structout_runtime::{Media, model::Message, testing::Scripted};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), structout_runtime::Error> {
/// // Or `Media::from_path("invoice.pdf")`.
/// let invoice = Media::from_bytes(b"%PDF-1.7 ...")?;
/// assert_eq!(invoice.mime_type(), "application/pdf");
///
/// let model = Scripted::texts([r#"{"value": 120}"#]);
/// let client = model.client();
/// let total = client.extract::<u32>("What is the total?").attach(invoice.clone()).await?;
/// assert_eq!(total, 120);
///
/// let sent = &model.requests()[0].messages[0];
/// assert!(matches!(sent, Message::User(turn) if turn.media == [invoice]));
/// # Ok(())
/// # }
/// ```
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[doc(
    alias = "image",
    alias = "pdf",
    alias = "attachment",
    alias = "BinaryContent"
)]
pub struct Media {
    mime_type: String,
    source: MediaSource,
    /// The file's own text, if the caller gave it with [`Media::with_text`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    text: Option<String>,
}

/// Where the content of a [`Media`] is.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum MediaSource {
    /// The content itself, in standard base64.
    Base64(String),
    /// An address that the provider fetches. This library never does.
    Url(String),
}

const PDF: &str = "application/pdf";
const GIF: &str = "image/gif";
const SUPPORTED_TYPES: [&str; 5] = ["image/png", "image/jpeg", GIF, "image/webp", PDF];

/// Returns true if the first kilobyte has a PDF header. PDF readers search that far, so real files
/// can have other bytes before it.
fn has_pdf_header(bytes: &[u8]) -> bool {
    bytes
        .windows(6)
        .take(1024)
        .any(|header| header.starts_with(b"%PDF-") && header[5].is_ascii_digit())
}

impl Media {
    /// The size of the largest file that can be attached.
    pub const MAX_BYTES: usize = 32 << 20;

    /// Takes a PNG, JPEG, GIF, WebP or PDF file, whose type is recognised by its content.
    ///
    /// # Errors
    /// `TooLarge` past [`Media::MAX_BYTES`], and `Config` for any other kind of file.
    pub fn from_bytes(bytes: impl AsRef<[u8]>) -> Result<Self, Failure> {
        let bytes = bytes.as_ref();
        let mime_type = match infer::get(bytes) {
            Some(kind) => kind.mime_type(),
            None if has_pdf_header(bytes) => PDF,
            // This is not a supported type, so it is rejected below and named in the message.
            None => "unrecognised",
        };
        Self::from_bytes_as(bytes, mime_type)
    }

    /// Takes content whose type the caller knows, such as `application/pdf`.
    ///
    /// # Errors
    /// The errors are those of [`Media::from_bytes`].
    pub fn from_bytes_as(bytes: impl AsRef<[u8]>, mime_type: &str) -> Result<Self, Failure> {
        if bytes.as_ref().len() > Self::MAX_BYTES {
            return Err(Failure::new(
                ErrorKind::TooLarge,
                "the file is over 32 MiB; shrink or split it",
            ));
        }

        let encoded = base64::engine::general_purpose::STANDARD.encode(bytes);
        Self::new(mime_type, MediaSource::Base64(encoded))
    }

    /// Reads a file, as [`Media::from_bytes`] takes it.
    ///
    /// # Errors
    /// The errors are those of [`Media::from_bytes`], `Config` if the file does not exist, and
    /// `Storage` if it cannot be read.
    pub fn from_path(path: impl AsRef<Path>) -> Result<Self, Failure> {
        let path = path.as_ref();

        let mut bytes = Vec::new();
        // One byte past the limit is enough to know that the file is too large.
        std::fs::File::open(path)
            .and_then(|file| {
                file.take(Self::MAX_BYTES as u64 + 1)
                    .read_to_end(&mut bytes)
            })
            .map_err(|error| Failure::of_file(path, error))?;

        Self::from_bytes(&bytes).map_err(|failure| {
            Failure::new(
                failure.kind,
                format!("{}: {}", path.display(), failure.message),
            )
        })
    }

    /// Refers to a file that the provider fetches, such as `("https://example.com/a.png",
    /// "image/png")`. A `data:` URL is read as [`Media::from_data_url`] does.
    ///
    /// # Errors
    /// `Config` unless the address is http, https or `data:` and the type is one of [`Media::from_bytes`]'s.
    pub fn from_url(url: impl Into<String>, mime_type: &str) -> Result<Self, Failure> {
        let url = url.into();
        if url
            .get(.."data:".len())
            .is_some_and(|scheme| scheme.eq_ignore_ascii_case("data:"))
        {
            return Self::from_data_url(&url);
        }

        let advice = "an attachment's address must be an http or https URL";
        let parsed =
            url::Url::parse(&url).map_err(|error| Failure::config(advice).caused_by(error))?;
        if !matches!(parsed.scheme(), "http" | "https") {
            return Err(Failure::config(advice));
        }

        Self::new(mime_type, MediaSource::Url(url))
    }

    /// Takes a `data:` URL, as a browser makes of an upload. The type is recognised by the content,
    /// whatever the URL calls it.
    ///
    /// # Errors
    /// The errors are those of [`Media::from_bytes`], and `Config` if the URL is malformed.
    pub fn from_data_url(url: &str) -> Result<Self, Failure> {
        let malformed = |why: &dyn fmt::Display| {
            Failure::config(format!("the `data:` URL cannot be read: {why}"))
        };
        let parsed = data_url::DataUrl::process(url).map_err(|error| malformed(&error))?;
        let (bytes, _) = parsed.decode_to_vec().map_err(|error| malformed(&error))?;
        Self::from_bytes(bytes)
    }

    /// Creates an attachment, or fails if its type is not a supported one.
    fn new(mime_type: &str, source: MediaSource) -> Result<Self, Failure> {
        if !SUPPORTED_TYPES.contains(&mime_type) {
            return Err(Failure::config(format!(
                "the file's type is {mime_type}; attach a PNG, JPEG, GIF, WebP or PDF"
            )));
        }

        Ok(Self {
            mime_type: mime_type.to_owned(),
            source,
            text: None,
        })
    }

    /// Gives the file's own text, as a PDF reader or OCR finds it, so that `quoted` can be checked
    /// against it. The model is not sent it. For a picture with no words, give an empty text.
    #[must_use]
    pub fn with_text(self, text: impl Into<String>) -> Self {
        Self {
            text: Some(text.into()),
            ..self
        }
    }

    /// Returns the text that [`Media::with_text`] gave.
    #[doc(hidden)]
    pub fn text(&self) -> Option<&str> {
        self.text.as_deref()
    }

    /// Returns the media type, such as `image/png`.
    pub fn mime_type(&self) -> &str {
        &self.mime_type
    }

    /// Returns true if this is a PDF file rather than an image.
    pub fn is_pdf(&self) -> bool {
        self.mime_type == PDF
    }

    /// Returns the content, or its address.
    pub fn source(&self) -> &MediaSource {
        &self.source
    }

    /// Returns true if this is a GIF image, which some providers do not take.
    #[doc(hidden)]
    pub fn is_gif(&self) -> bool {
        self.mime_type == GIF
    }

    /// Returns the base64 content or the address, whichever the source holds.
    #[doc(hidden)]
    pub fn payload(&self) -> &str {
        let (MediaSource::Base64(payload) | MediaSource::Url(payload)) = &self.source;
        payload
    }
}

impl fmt::Debug for Media {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Media")
            .field("mime_type", &self.mime_type)
            .finish_non_exhaustive()
    }
}
