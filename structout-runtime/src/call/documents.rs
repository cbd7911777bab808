//! What a call takes from a document besides its text: its locations, and its pages as images.

use structout_core::document::IntoText;

use super::Extract;
use super::job::Job;
use crate::LlmOutput;
use crate::model::{ErrorKind, Failure, Media};

/// The most pages that are attached to one call, which is the most images that some providers take.
const MAX_PAGE_IMAGES: usize = 100;

impl Job {
    /// Returns the text of an input or a context, and keeps its layout if it is a document.
    pub(super) fn take_text(&mut self, text: impl IntoText) -> String {
        let (text, layout) = text.into_text();
        if let Some(layout) = layout {
            self.task.unread.extend_from_slice(layout.unread());
            self.task.layouts.push(layout);
        }
        text
    }

    fn attach_pages(&mut self) -> Result<(), Failure> {
        let layouts = &self.task.layouts;
        let count: usize = layouts.iter().map(|layout| layout.page_count()).sum();
        if count > MAX_PAGE_IMAGES {
            let message = format!(
                "{count} pages cannot be attached as images, and the limit is {MAX_PAGE_IMAGES}"
            );
            return Err(Failure::new(ErrorKind::TooLarge, message));
        }

        for layout in layouts {
            for page in 0..layout.page_count() {
                let picture = (layout.picture(page, None))
                    .map_err(|why| Failure::new(ErrorKind::Storage, why))?;
                // The page's words are in the document's text already.
                self.input
                    .media
                    .push(Media::from_data_url(&picture.url)?.with_text(""));
            }
        }
        Ok(())
    }
}

impl<T: LlmOutput + Send> Extract<T> {
    /// Also shows a model that can see the pages of the documents that the call has been given, as
    /// images. Its `quoted` values are still checked against their text.
    #[doc(alias = "vision", alias = "multimodal")]
    pub fn with_page_images(mut self) -> Self {
        if let Err(failure) = self.job.attach_pages() {
            self.job.setup_error.get_or_insert(failure);
        }
        self
    }
}
