use super::{History, Report};
use crate::{Evidence, Quotes};

/// A value that passed every check, with how it was got.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome<T> {
    /// The value.
    pub value: T,
    /// Every attempt and tool call.
    pub report: Report,
    /// The conversation, for [`Extract::history`](crate::Extract::history) in the next turn.
    pub history: History,
    /// Where each `quoted` value stands in the input, and a page that shows it.
    pub quotes: Quotes,
}

impl<T> Outcome<T> {
    /// Where the `quoted` value at `path` stands in the input: see [`Quotes::get`].
    pub fn evidence(&self, path: &str) -> Option<&Evidence> {
        self.quotes.get(path)
    }

    /// How sure the value at `path` is, if the call [asked](crate::Extract::with_confidence): see
    /// [`Confidence::get`](crate::Confidence::get).
    pub fn confidence(&self, path: &str) -> Option<f64> {
        self.report.confidence.as_ref()?.get(path)
    }
}
