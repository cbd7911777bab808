//! [`Prose`], an answer in plain text.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::partial::{Growth, Patch, StreamedText};
use super::std_types::output;
use crate::shape::{Kind, Shape, TextForm};

/// Words for the user, such as a question. As the whole answer, or as all that one variant of it
/// holds, it lets a model reply in plain text, and before any required tool has run.
///
/// ```
/// use structout_runtime::{Prose, llm_output};
///
/// #[llm_output]
/// enum Step {
///     Refund { order_id: String },
///     /// Asks the customer for what is missing.
///     Ask(Prose),
/// }
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Prose(pub String);

output!([] Prose = &Shape(Kind::Text(&TextForm::PROSE)), grows as Self,
    |prose, at| at.text(&prose.0));

impl Growth for Prose {
    type Whole = Self;
    type Partial = Self;

    fn from_whole(whole: Self) -> Self {
        whole
    }

    fn empty() -> Option<Self> {
        Some(Self::default())
    }

    fn grow(prose: &mut Self, patch: Patch<'_>) -> bool {
        StreamedText::grow(&mut prose.0, patch)
    }
}

impl fmt::Display for Prose {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
