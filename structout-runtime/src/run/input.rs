//! A call's input: all that becomes the first request's messages.

use super::context::catch_panic;
use super::{History, Task};
use crate::examples::{ExamplePicker, HeldOutCase, PickedExamples};
use crate::model::{ErrorKind, Failure, Media};

/// The limit on all attachments of one input together, in base64. That is 48 MiB of files.
const MAX_MEDIA_BYTES: usize = 64 << 20;

/// The text, documents, attachments, examples and history of one call.
#[derive(Clone, Default)]
pub(crate) struct Input {
    pub(crate) text: String,
    /// The context documents, each as its label and its text.
    pub(crate) documents: Vec<(String, String)>,
    pub(crate) media: Vec<Media>,
    /// The fixed few-shot examples, each as its input and its answer as the model would write it.
    pub(crate) examples: Vec<(String, String)>,
    /// Picks more examples for this input from a pool, if the call has one.
    pub(crate) picker: Option<ExamplePicker>,
    /// The examples that `picker` has picked.
    pub(crate) picked: PickedExamples,
    /// The case that is being evaluated, which must not be among the examples.
    pub(crate) held_out: Option<HeldOutCase>,
    pub(crate) history: History,
    /// How many of the history's last turns are sent, if not all.
    pub(crate) window: Option<usize>,
    /// An input over the size limit is shortened, and not rejected.
    pub(crate) may_be_cut: bool,
}

impl Input {
    /// Returns each document's label and text, and then the input's text.
    pub(crate) fn texts(&self) -> impl Iterator<Item = &str> {
        self.documents
            .iter()
            .flat_map(|(label, text)| [label.as_str(), text])
            .chain([self.text.as_str()])
    }

    /// Picks the examples for the input's text, if the call has a pool.
    pub(crate) async fn pick_examples(&mut self, task: &Task) -> Result<(), Failure> {
        let Some(picker) = &self.picker else {
            return Ok(());
        };
        let contract = task.narrowed_contract()?;

        let overdue = |_| {
            Failure::new(
                ErrorKind::Timeout,
                "the examples were not ranked within the deadline",
            )
        };
        let picking = picker.pick(&self.text, self.held_out.as_ref(), &contract, task.locale());
        self.picked = tokio::time::timeout(task.limits.deadline, catch_panic(picking))
            .await
            .map_err(overdue)???;
        Ok(())
    }

    /// Returns the SHA-256 of the texts and the attachments.
    pub(crate) fn digest(&self) -> String {
        structout_core::digest::sha256(self.texts().chain(self.media.iter().map(Media::payload)))
    }

    /// Fails if the input is empty, or has more than `limit` bytes that cannot be cut.
    pub(crate) fn validate(&self, limit: usize) -> Result<(), Failure> {
        let media_bytes: usize = self.media.iter().map(|media| media.payload().len()).sum();
        if media_bytes > MAX_MEDIA_BYTES {
            return Err(Failure::new(
                ErrorKind::TooLarge,
                "the attachments are over 48 MiB together; send fewer",
            ));
        }

        // An attachment's text is never cut.
        let mut fixed_bytes: usize = self
            .media
            .iter()
            .filter_map(Media::text)
            .map(str::len)
            .sum();
        if !self.may_be_cut {
            fixed_bytes += self.texts().map(str::len).sum::<usize>();
        }
        check_input_size(fixed_bytes, limit)?;

        if self.text.trim().is_empty() && self.documents.is_empty() && self.media.is_empty() {
            return Err(Failure::config(
                "the input is empty; give some text, a context document or an attachment",
            ));
        }
        Ok(())
    }
}

pub(super) fn check_input_size(bytes: usize, limit: usize) -> Result<(), Failure> {
    if bytes <= limit {
        return Ok(());
    }
    let message = format!(
        "the input has {bytes} bytes, and the limit is {limit}; shorten it, set a `window`, use \
         `cut_to_fit` or raise `max_input_bytes`"
    );
    Err(Failure::new(ErrorKind::TooLarge, message))
}
