//! [`Parser`], which decodes and checks replies without a client.

use std::borrow::Cow;
use std::marker::PhantomData;

use super::{LlmOutput, ValidItems, valid_items};
use crate::decode::{Decoder, MAX_REPLY_BYTES};
use crate::evidence::{Evidence, Quotes};
use crate::reader::Repair;
use crate::schema::SharedContract;
use crate::source::{INPUT_LABEL, Locale, Source, Sources};
use crate::tree::Style;
use crate::violation::{Violation, ViolationKind, Violations};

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
    sources: Sources,
    /// The locale if one was set, or else the error for its unknown name, which each parse reports.
    locale: Result<Option<Locale>, String>,
    /// True if each repair counts as a violation.
    exact: bool,
    /// True if `quoted` values are not checked.
    skips_quoted: bool,
    max_bytes: usize,
    /// The sources are copied, so `'a` borrows nothing. It is kept because callers name it.
    target: PhantomData<fn() -> (&'a str, T)>,
}

/// A checked value, with the repairs that reading it took and the evidence for its quotes.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Parsed<T> {
    /// The value, which has passed every constraint and rule.
    pub value: T,
    /// The irregularities in the reply that were accepted.
    pub repairs: Vec<Repair>,
    /// Where each `quoted` value stands in the sources.
    pub quotes: Quotes,
}

impl<T> Parsed<T> {
    /// Returns where the `quoted` value at `path` stands in the sources: see [`Quotes::get`].
    pub fn evidence(&self, path: &str) -> Option<&Evidence> {
        self.quotes.get(path)
    }
}

impl<'a, T: LlmOutput> Parser<'a, T> {
    pub(super) fn new(contract: SharedContract) -> Self {
        Self {
            contract,
            sources: Sources::default(),
            locale: Ok(None),
            exact: false,
            skips_quoted: false,
            max_bytes: MAX_REPLY_BYTES,
            target: PhantomData,
        }
    }

    /// Adds a text that `quoted` fields may cite. With none, a `quoted` value is a violation.
    pub fn source(self, text: impl Into<Cow<'a, str>>) -> Self {
        self.context(INPUT_LABEL, text.into())
    }

    /// Like [`Parser::source`], with a label that the text's evidence gives as its source.
    pub fn context(self, label: impl Into<String>, text: impl AsRef<str>) -> Self {
        self.with_sources(Some(Source::new(label, text.as_ref())))
    }

    /// Sets how the sources write numbers and dates, such as `de-DE`. Where `1.234` or `03/04/2026`
    /// has two meanings, a `quoted` field then takes only that country's. With an unknown locale,
    /// every reply is refused.
    pub fn locale(self, locale: &str) -> Self {
        Self {
            locale: Locale::new(locale).map(Some),
            ..self
        }
        .with_sources(None)
    }

    /// Rebuilds the sources with the current locale, adding `another` if it is given.
    fn with_sources(self, another: Option<Source>) -> Self {
        let all = self.sources.all().iter().cloned().chain(another).collect();
        Self {
            sources: Sources::new(all, self.locale.clone().unwrap_or_default()),
            ..self
        }
    }

    /// Turns the check of `quoted` values off, as for an answer that was checked before it was
    /// stored. A value that the model made up then passes.
    pub fn skip_quoted(mut self, skip: bool) -> Self {
        self.skips_quoted = skip;
        self
    }

    /// Turns every repair off, making each a violation.
    #[doc(alias = "strict")]
    pub fn exact(mut self, exact: bool) -> Self {
        self.exact = exact;
        self
    }

    /// Sets the size of the largest reply to read. The default is 8 MiB.
    pub fn max_reply_bytes(mut self, bytes: usize) -> Self {
        self.max_bytes = bytes;
        self
    }

    /// Returns the sources with fresh search budgets for one reply, or `None` if there are none and
    /// the type needs none. Fails if the locale is unknown.
    fn sources_for_reply(&self) -> Result<Option<Sources>, Violations> {
        if let Err(unknown) = &self.locale {
            let violation = Violation::of(ViolationKind::Schema, "", unknown);
            return Err(Violations(vec![violation]));
        }

        let are_needed = self.contract.has_quoted || !self.sources.all().is_empty();
        Ok(are_needed.then(|| self.sources.with_fresh_cache()))
    }

    fn decoder<'r>(&'r self, sources: Option<&'r Sources>) -> Decoder<'r> {
        Decoder {
            sources: sources.filter(|_| !self.skips_quoted),
            exact: self.exact,
            max_bytes: self.max_bytes,
            ..Decoder::new(&self.contract)
        }
    }

    /// Reads one reply.
    ///
    /// # Errors
    /// Every violation in the reply.
    pub fn parse(&self, text: &str) -> Result<Parsed<T>, Violations> {
        let sources = self.sources_for_reply()?;
        let (value, repairs) = self
            .decoder(sources.as_ref())
            .decode(text, T::__walk)
            .into_result()?;
        let quotes = sources
            .map(|sources| Quotes::of(&self.contract, sources, text))
            .unwrap_or_default();
        Ok(Parsed {
            value,
            repairs,
            quotes,
        })
    }

    /// Reads one reply, and gives the valid items of its list at `path` with the violations of the
    /// others. `I` is the type of the items, and `path` is empty if `T` is the list.
    ///
    /// # Errors
    /// Every violation in the reply, if no list can be read there.
    pub fn valid_items<I: LlmOutput>(
        &self,
        text: &str,
        path: &str,
    ) -> Result<ValidItems<I>, Violations> {
        let sources = self.sources_for_reply()?;
        let decoder = self.decoder(sources.as_ref());
        let mut violations = decoder.decode(text, T::__walk).violations;
        let tree = decoder.align(text).tree;

        valid_items(&decoder, &tree, violations.clone(), path).ok_or_else(|| {
            let message = "is not a list in this reply";
            violations.push(Violation::of(ViolationKind::Schema, path, message));
            Violations(violations)
        })
    }

    /// Reads one field by itself, such as a label in a test set, and gives it as serde would write
    /// it. `path` is as in a violation, or empty for the whole value. The field's type and
    /// constraints are checked; rules, which need the whole value, are not. A label was not written
    /// by a model, so `quoted` is checked only if the parser has a source.
    ///
    /// # Errors
    /// Every violation in `value`, or one that says that there is no such field.
    pub fn parse_field(
        &self,
        path: &str,
        value: &serde_json::Value,
    ) -> Result<serde_json::Value, Violations> {
        self.parse_field_in_style(Style::Verbatim, path, value)
    }

    /// Like [`Parser::parse_field`], but writes the result in the given `style`. Evaluations use it
    /// to write a label in the same way as the answer that it is compared with.
    #[doc(hidden)]
    pub fn parse_field_in_style(
        &self,
        style: Style,
        path: &str,
        value: &serde_json::Value,
    ) -> Result<serde_json::Value, Violations> {
        let sources = self.sources_for_reply()?;
        let sources = sources.filter(|sources| !sources.all().is_empty());
        let decoder = Decoder {
            plain: true,
            ..self.decoder(sources.as_ref())
        };

        let violation = |message| vec![Violation::of(ViolationKind::Schema, path, message)];
        let too_deep = || Violations(violation("is nested too deeply".to_owned()));
        let mut violations = violation(format!("is not a field of `{}`", decoder.contract.name));

        // A path names several fields if it leads through a union, and any of them may fit.
        for aligned in decoder.align_field(path, value).ok_or_else(too_deep)? {
            match aligned.tree.if_not_faulty() {
                Some(value) if aligned.violations.is_empty() => return Ok(value.to_plain(style)),
                _ => violations = aligned.violations,
            }
        }
        Err(Violations(violations))
    }
}
