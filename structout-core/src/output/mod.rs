//! The trait that ties a Rust type to its shape, schema, checks and decoding.

#[cfg(feature = "async-openai")]
mod async_openai;
mod cited;
#[cfg(any(
    feature = "chrono",
    feature = "jiff",
    feature = "rust_decimal",
    feature = "url",
    feature = "uuid"
))]
mod foreign;
#[allow(missing_docs, reason = "only `PartialOf` is part of the API")]
pub mod growth;
mod handle;
pub mod held;
mod parser;
mod prose;
#[cfg(feature = "schemars")]
mod schemars;
mod sift;
mod std_types;

use std::any::TypeId;

pub use cited::Cited;
pub use growth::PartialOf;
pub use handle::Output;
pub use parser::{Parsed, Parser};
pub use prose::Prose;
use serde::de::DeserializeOwned;
pub use sift::ValidItems;
pub use sift::sift;

#[cfg(feature = "schemars")]
pub use self::schemars::Schemars;
use crate::check::{At, Pass, Violation, Violations, walk};
use crate::contract::Contract;
use crate::decode::Reading;
use crate::schema::{self, Dialect, Schema, SharedContract, ToolDefinition};
use crate::shape::Shape;
use crate::tree::{DecodeError, Tree};

/// A type that a model can be asked for. Derive it, or use [`llm_output`](structout_macros::llm_output).
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be described to a model",
    label = "this type has no schema",
    note = "put `#[llm_output]` on it if it is yours",
    note = "otherwise name the type that it is read from with `#[llm(wire = String)]`, or add `#[serde(skip)]`",
    note = "chrono, jiff, uuid, url, rust_decimal and indexmap types need the feature of that name"
)]
pub trait LlmOutput: DeserializeOwned + 'static {
    /// The type's description, built at compile time.
    const SHAPE: &'static Shape;

    /// How a stream shows it before it is whole.
    #[doc(hidden)]
    type __Growth: growth::Growth<Whole = Self>;

    /// The shape of a list's items or a map's values.
    #[doc(hidden)]
    const __ITEM: Option<&'static Shape> = None;

    #[doc(hidden)]
    fn __shape() -> &'static Shape {
        Self::SHAPE
    }

    /// Shows each part of the value to `at`.
    #[doc(hidden)]
    fn __walk(&self, at: &At<'_>);

    /// Decodes one part of a reply by itself, and runs its rules.
    #[doc(hidden)]
    fn __rules(part: &Tree) -> Vec<Violation> {
        Self::deserialize(part)
            .map(|value| walk(Pass::Rules, |at| value.__walk(at)))
            .unwrap_or_default()
    }

    /// The schema for OpenAI's strict mode. It is rendered once.
    fn schema() -> &'static Schema {
        Self::schema_for(Dialect::OpenAi)
    }

    /// The schema in another dialect. It is rendered once.
    fn schema_for(dialect: Dialect) -> &'static Schema {
        contract::<Self>().schema(dialect)
    }

    /// The type as a Chat Completions tool. It is rendered once.
    fn tool() -> &'static ToolDefinition {
        contract::<Self>().tool(Dialect::OpenAi)
    }

    /// Reads a reply's text into a checked value, with no network. Having no source text, it skips `quoted`.
    ///
    /// # Errors
    /// Every violation in the reply.
    fn parse(text: &str) -> Result<Self, Violations> {
        Reading::new(contract::<Self>())
            .decode(text, Self::__walk)
            .accepted()
            .map(|(value, _)| value)
    }

    /// A parser that takes source texts for `quoted`, and also returns the repairs.
    fn parser<'a>() -> Parser<'a, Self> {
        Parser::new(contract::<Self>().clone())
    }

    /// Checks a value that was built by hand. It changes nothing, so `trim` does not apply, and it skips `quoted`.
    ///
    /// # Errors
    /// Every violation in the value.
    fn check(&self) -> Result<(), Violations> {
        let violations = walk(Pass::Everything, |at| self.__walk(at));
        if violations.is_empty() {
            return Ok(());
        }
        let wrapper = contract::<Self>().wrapper.unwrap_or_default();
        Err(Violations(
            violations
                .into_iter()
                .map(|violation| violation.under(wrapper))
                .collect(),
        ))
    }
}

/// The type of `Owner`'s field at a position. Its impl is the one place where a missing annotation is reported.
pub trait Nested<Owner, const POSITION: usize>: Described {}

/// What a field's type needs, as one bound. Each type has its own impl: with one for all, the compiler would look
/// through it and report each supertrait.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be described to a model",
    label = "this type has no schema",
    note = "put `#[llm_output]` on it if it is yours",
    note = "otherwise name the type that it is read from with `#[llm(wire = String)]`, or add `#[serde(skip)]`",
    note = "chrono, jiff, uuid, url, rust_decimal and indexmap types need the feature of that name"
)]
pub trait Described: LlmOutput + serde::Serialize {}

pub fn contract<T: LlmOutput>() -> &'static SharedContract {
    schema::contract(TypeId::of::<T>(), T::SHAPE)
}

/// A value's wire form, by way of its serde form.
pub fn to_wire(contract: &Contract, value: &impl serde::Serialize) -> Result<String, Violations> {
    let plain = serde_json::to_string(value)
        .map_err(|error| Violations(vec![Violation::new(format!("is not JSON: {error}"))]))?;
    plain_to_wire(contract, &plain)
}

pub fn plain_to_wire(contract: &Contract, plain: &str) -> Result<String, Violations> {
    let aligned = Reading {
        plain: true,
        ..Reading::new(contract)
    }
    .align(plain);
    match aligned
        .tree
        .sound()
        .filter(|_| aligned.violations.is_empty())
    {
        Some(value) => Ok(value.to_reply(contract.wrapper)),
        None => Err(Violations(aligned.violations)),
    }
}

/// Whether a part of a reply converts into `T`.
pub fn convert<T: DeserializeOwned>(part: &Tree) -> Result<(), DecodeError> {
    T::deserialize(part).map(drop)
}
