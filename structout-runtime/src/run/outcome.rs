//! What a caller gets from a run that has succeeded.

use super::{AnyValue, Error, History, Report};
use crate::model::{ErrorKind, Failure};
use crate::{Evidence, Quotes};

/// A value that passed every check, with the record of the run that gave it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome<T> {
    /// The value.
    pub value: T,
    /// The report, with every attempt and tool call.
    pub report: Report,
    /// The conversation, for [`Extract::history`](crate::Extract::history) in the next turn.
    pub history: History,
    /// Where each `quoted` value stands in the input, and a page that shows it.
    pub quotes: Quotes,
}

impl Outcome<AnyValue> {
    /// Gives the value back the type that the call's validator has decoded it as.
    pub(crate) fn downcast<T: 'static>(self) -> Result<Outcome<T>, Error> {
        let Ok(value) = self.value.downcast() else {
            return Err(Failure::new(
                ErrorKind::Internal,
                "the answer has another type than the call",
            )
            .into());
        };
        Ok(Outcome {
            value: *value,
            report: self.report,
            history: self.history,
            quotes: self.quotes,
        })
    }
}

impl<T> Outcome<T> {
    /// Returns where the `quoted` value at `path` stands in the input: see [`Quotes::get`].
    pub fn evidence(&self, path: &str) -> Option<&Evidence> {
        self.quotes.get(path)
    }

    /// Returns the confidence of the value at `path`, if the call
    /// [asked](crate::Extract::with_confidence): see [`Confidence::get`](crate::Confidence::get).
    pub fn confidence(&self, path: &str) -> Option<f64> {
        self.report.confidence.as_ref()?.get(path)
    }
}
