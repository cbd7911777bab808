use std::borrow::Cow;
use std::marker::PhantomData;

use super::{LlmOutput, contract};
use crate::check::{Sources, Violation, ViolationKind, Violations};
use crate::decode::reader::Reader;
use crate::decode::{Decoded, MAX_REPLY_BYTES, Reading, Repair};
use crate::schema::SharedContract;
use crate::tree::Style;

/// Reads replies into `T`, with the settings that [`LlmOutput::parse`] lacks.
///
/// ```
/// use structout_runtime::{LlmOutput, llm_output};
///
/// #[llm_output]
/// struct Order {
///     #[llm(quoted)]
///     id: String,
/// }
///
/// let parser = Order::parser().source("Where is A-102?");
/// assert_eq!(parser.parse(r#"{"id": "A-102",}"#)?.repairs.len(), 1);
/// assert!(parser.parse(r#"{"id": "A-120"}"#).is_err());
/// # Ok::<(), structout_runtime::Violations>(())
/// ```
#[must_use]
pub struct Parser<'a, T> {
    contract: SharedContract,
    sources: Sources<'a>,
    exact: bool,
    max_bytes: usize,
    target: PhantomData<fn() -> T>,
}

/// A checked value, and what had to be mended to read it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Parsed<T> {
    /// The value.
    pub value: T,
    /// The repairs.
    pub repairs: Vec<Repair>,
}

pub(super) fn conclude<T>(decoded: Decoded<T>) -> Result<Parsed<T>, Violations> {
    match decoded.value {
        Some(value) if decoded.violations.is_empty() => Ok(Parsed { value, repairs: decoded.repairs }),
        _ => Err(Violations(decoded.violations)),
    }
}

impl<'a, T: LlmOutput> Parser<'a, T> {
    pub(super) fn new() -> Self {
        Self {
            contract: contract::<T>().clone(),
            sources: Sources::default(),
            exact: false,
            max_bytes: MAX_REPLY_BYTES,
            target: PhantomData,
        }
    }

    /// Adds a text that `quoted` fields may cite. With none, `quoted` is skipped.
    pub fn source(mut self, text: impl Into<Cow<'a, str>>) -> Self {
        self.sources.texts.push(text.into());
        self.sources = Sources::new(self.sources.texts);
        self
    }

    /// Turns every repair off, making each a violation.
    pub fn exact(mut self, exact: bool) -> Self {
        self.exact = exact;
        self
    }

    /// The largest reply to read. The default is 8 MiB.
    pub fn max_reply_bytes(mut self, bytes: usize) -> Self {
        self.max_bytes = bytes;
        self
    }

    fn reading(&self) -> Reading<'_> {
        let sources = Some(&self.sources).filter(|sources| !sources.texts.is_empty());
        Reading { sources, exact: self.exact, max_bytes: self.max_bytes, ..Reading::new(&self.contract) }
    }

    /// Reads one reply.
    ///
    /// # Errors
    /// Every violation in it.
    pub fn parse(&self, text: &str) -> Result<Parsed<T>, Violations> {
        conclude(self.reading().decode(text, T::__walk))
    }

    /// Reads one field by itself, such as a label in a test set, and gives its plain serde form. `path` is as
    /// in a violation, or empty for the whole value. The field's type and constraints are checked; rules,
    /// which need the whole value, are not.
    ///
    /// # Errors
    /// Every violation in `value`, or one that says that there is no such field.
    pub fn parse_field(
        &self,
        path: &str,
        value: &serde_json::Value,
    ) -> Result<serde_json::Value, Violations> {
        let reading = Reading { plain: true, ..self.reading() };
        let text = value.to_string();
        let refuse = |message| vec![Violation::of(ViolationKind::Schema, path, message)];
        let written = Reader::value(&text)
            .map(|tree| tree.placed(&(0..text.len())))
            .ok_or_else(|| Violations(refuse("is nested too deeply".to_owned())))?;
        let mut violations = refuse(format!("is not a field of `{}`", reading.contract.name));
        for node in reading.contract.find(path) {
            let contract = &reading.contract.part(node.clone());
            let aligned = Reading { contract, ..reading }.align_part(&written, path);
            match aligned.tree.sound() {
                Some(value) if aligned.violations.is_empty() => return Ok(value.to_plain(Style::Whole)),
                _ => violations = aligned.violations,
            }
        }
        Err(Violations(violations))
    }
}
