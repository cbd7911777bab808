//! The part of an answer that a failed call had read.

use std::fmt;
use std::ops::Range;

use crate::Quotes;

/// What a chunked call had read when it failed: see
/// [`Error::unfinished`](crate::Error::unfinished).
#[derive(Clone)]
#[non_exhaustive]
pub struct Unfinished {
    /// The merged answer of the chunks that were read, in its plain serde form. What none of them
    /// gave is null.
    pub value: serde_json::Value,
    /// The byte ranges of the input that were not read, in order.
    pub missing: Vec<Range<usize>>,
    /// Where the `quoted` parts of `value` stand.
    pub quotes: Quotes,
}

/// Leaves out the value, which may be sensitive.
impl fmt::Debug for Unfinished {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Unfinished")
            .field("missing", &self.missing)
            .finish_non_exhaustive()
    }
}
