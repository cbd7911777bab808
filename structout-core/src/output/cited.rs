//! [`Cited`], a value that comes with the passage that supports it.

use serde::{Deserialize, Serialize};

use crate::LlmOutput;

// The model reads these doc comments too, without the code.
/// A judgement, with the passage that supports it.
///
/// ```
/// use structout_runtime::{Cited, LlmOutput, llm_output};
///
/// #[llm_output]
/// struct Letter {
///     disputed: Cited<bool>,
/// }
///
/// let reply = r#"{"disputed": {"passage": "we will not pay", "value": true}}"#;
/// let letter = Letter::parser().source("So we will not pay it.").parse(reply)?;
/// assert!(letter.value.disputed.value);
/// assert_eq!(letter.evidence("disputed").unwrap().bytes, 3..18);
/// # Ok::<(), structout_runtime::Violations>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, LlmOutput)]
#[llm(crate = crate)]
#[doc(alias = "CitationMixin", alias = "citation")]
pub struct Cited<T> {
    /// The words of the input that decide the value.
    #[llm(quoted)]
    pub passage: String,
    /// What follows from that passage.
    pub value: T,
}
