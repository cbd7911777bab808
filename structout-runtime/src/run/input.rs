//! What becomes the first request's messages.

use super::context::catch_panic;
use super::task::narrowed;
use super::{History, Task};
use crate::examples::{Hidden, Picked, Picker};
use crate::model::{ErrorKind, Failure, Media};

/// All attachments of one input together, in base64.
const MEDIA_BYTES: usize = 64 << 20;

#[derive(Clone, Default)]
pub(crate) struct Input {
    pub(crate) text: String,
    /// Label and text.
    pub(crate) documents: Vec<(String, String)>,
    pub(crate) media: Vec<Media>,
    /// Input and wire JSON.
    pub(crate) examples: Vec<(String, String)>,
    pub(crate) picker: Option<Picker>,
    pub(crate) picked: Picked,
    pub(crate) hidden: Option<Hidden>,
    pub(crate) history: History,
    pub(crate) window: Option<usize>,
    /// Past the limit, it is shortened and not refused.
    pub(crate) may_be_cut: bool,
}

impl Input {
    pub(crate) fn texts(&self) -> impl Iterator<Item = &str> {
        self.documents
            .iter()
            .flat_map(|(label, text)| [label.as_str(), text])
            .chain([self.text.as_str()])
    }

    /// Picks the examples for its text, if it has a pool.
    pub(crate) async fn pick(&mut self, task: &Task) -> Result<(), Failure> {
        let Some(picker) = &self.picker else {
            return Ok(());
        };
        let contract = narrowed(
            &task.contract,
            &task.settings.choices,
            &task.settings.descriptions,
        )?;
        let overdue = |_| {
            Failure::new(
                ErrorKind::Timeout,
                "the examples were not ranked within the deadline",
            )
        };
        let picking = catch_panic(picker.pick(&self.text, self.hidden.as_ref(), &contract));
        self.picked = tokio::time::timeout(task.limits.deadline, picking)
            .await
            .map_err(overdue)???;
        Ok(())
    }

    pub(crate) fn digest(&self) -> String {
        structout_core::digest::sha256(self.texts().chain(self.media.iter().map(Media::payload)))
    }

    pub(crate) fn vet(&self, limit: usize) -> Result<(), Failure> {
        if self
            .media
            .iter()
            .map(|media| media.payload().len())
            .sum::<usize>()
            > MEDIA_BYTES
        {
            return Err(Failure::new(
                ErrorKind::TooLarge,
                "the attachments are over 48 MiB together; send fewer",
            ));
        }
        let uncut = self.texts().filter(|_| !self.may_be_cut);
        within(
            uncut
                .chain(self.media.iter().filter_map(Media::text))
                .map(str::len)
                .sum(),
            limit,
        )?;
        if self.text.trim().is_empty() && self.documents.is_empty() && self.media.is_empty() {
            return Err(Failure::config(
                "the input is empty; give some text, a context document or an attachment",
            ));
        }
        Ok(())
    }
}

pub(crate) fn within(bytes: usize, limit: usize) -> Result<(), Failure> {
    if bytes <= limit {
        return Ok(());
    }
    let message = format!(
        "the input has {bytes} bytes, and the limit is {limit}; shorten it, set a `window`, use `cut_to_fit` or raise `max_input_bytes`"
    );
    Err(Failure::new(ErrorKind::TooLarge, message))
}
