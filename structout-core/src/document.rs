//! What the core knows of a document: a text, and a map from its ranges to locations in a file.
//! `structout-documents` makes both.

use std::ops::Range;
use std::sync::Arc;

use serde::Serialize;

/// The character that stands between two pages of a document's text: a form feed.
pub const PAGE_BREAK: char = '\u{c}';

/// Where a value stands in a document's file. Each format has some of these members.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
#[doc(alias = "bounding box", alias = "bbox")]
pub struct Location {
    /// The part of an email: `headers`, `body`, or an attachment's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub part: Option<String>,
    /// The page of a PDF or an image on which the value starts, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub page: Option<usize>,
    /// A box around each line of the value on that page, as `[left, top, right, bottom]` from the top
    /// left of the page as it is shown. It is in points for a PDF, and in pixels for an image.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub boxes: Vec<[f32; 4]>,
    /// The cell of a workbook, such as `Sheet1!B7`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cell: Option<String>,
    /// The paragraph of a Word file or a web page, from 1. Each cell of a table counts as one, and
    /// an empty paragraph does not count.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub paragraph: Option<usize>,
    /// True if the page does not show all of the value, since its cell is too narrow.
    /// An answer with such a value needs review.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub clipped: bool,
}

// A box's coordinates are finite.
impl Eq for Location {}

/// A box on one of a document's pages.
#[derive(Clone, Copy)]
pub struct PageBox {
    /// The page's index among all the pages of the document and its attachments.
    pub page: usize,
    /// The left, top, right and bottom, as in a [`Location`].
    pub bounds: [f32; 4],
}

/// A page as it is shown.
pub struct Picture {
    /// The page's number in its file, from 1.
    pub number: usize,
    /// The page's width and height, in the unit of its boxes.
    pub size: [f32; 2],
    /// The image, as a `data:` URL.
    pub url: String,
}

/// The map from a document's text to its file.
pub trait Layout: Send + Sync {
    /// Returns the file's name, if it has one.
    fn name(&self) -> Option<&str>;

    /// Returns the text that the map is of.
    fn text(&self) -> &str;

    /// Returns the location of a range of the text.
    fn locate(&self, bytes: Range<usize>) -> Option<Location>;

    /// Returns a box around each line of a range of the text that is on a page.
    fn boxes(&self, bytes: Range<usize>) -> Vec<PageBox>;

    /// Returns how many pages can be drawn.
    fn page_count(&self) -> usize;

    /// Draws the page at an index, with the `secret` ranges of the text blacked out. Those are `None` if
    /// nothing is secret.
    ///
    /// # Errors
    /// Says why the page cannot be drawn.
    fn picture(&self, page: usize, secret: Option<&[Range<usize>]>) -> Result<Picture, String>;

    /// Returns why each part of the file that may matter is not in the text.
    fn unread(&self) -> &[String];
}

/// What a model can be given to read: a `String`, anything that converts into one, or a `Document`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is no text",
    note = "give a `&str`, a `String` or a `Document`"
)]
pub trait IntoText {
    /// Returns the text, and its map if it is a document's.
    #[doc(hidden)]
    fn into_text(self) -> (String, Option<Arc<dyn Layout>>);
}

impl<T: Into<String>> IntoText for T {
    fn into_text(self) -> (String, Option<Arc<dyn Layout>>) {
        (self.into(), None)
    }
}
