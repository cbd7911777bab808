use super::{History, Report};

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
}
