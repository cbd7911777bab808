//! The trait that ties a Rust type to its shape, schema, checks and decoding.
//!
//! A shape is the type as `const` data, and a contract is the same type as it looks in JSON. A part
//! is any value within a reply. The wire form is the JSON that the model writes, and the plain form
//! is the JSON that serde writes.

#[cfg(feature = "async-openai")]
mod async_openai;
#[cfg(feature = "checksums")]
pub(crate) mod checksums;
mod cited;
mod foreign;
mod handle;
pub(crate) mod held;
mod parser;
pub mod partial;
mod prose;
#[cfg(feature = "schemars")]
mod schemars;
mod std_records;
mod std_types;
#[cfg(feature = "time")]
mod time;
mod valid_items;

use std::any::TypeId;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

pub use cited::Cited;
pub use foreign::Rfc3339;
pub use handle::Output;
pub use parser::{Parsed, Parser};
pub use partial::PartialOf;
pub use prose::Prose;
use serde::de::DeserializeOwned;
pub use valid_items::{ValidItems, valid_items};

#[cfg(feature = "schemars")]
pub use self::schemars::Schemars;
use crate::check::{At, Pass, walk};
use crate::contract::Contract;
use crate::decode::Decoder;
use crate::schema::{Dialect, Schema, SharedContract, ToolDefinition, cached_contract};
use crate::shape::Shape;
use crate::tree::{DecodeError, Tree};
use crate::violation::{Violation, Violations};

/// A type that a model can be asked for. Derive it, or use
/// [`llm_output`](structout_macros::llm_output).
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be described to a model",
    label = "this type has no schema",
    note = "put `#[llm_output]` on it if it is yours",
    note = "if the model should not fill this field, add `#[llm(skip)]`",
    note = "otherwise add `#[llm(wire = Type)]`, with a type that has the same JSON",
    note = "chrono, jiff, time, uuid, url, rust_decimal and indexmap types need the feature of that name"
)]
#[doc(alias = "JsonSchema", alias = "BaseModel", alias = "StructuredOutput")]
pub trait LlmOutput: DeserializeOwned + 'static {
    /// The type's description, built at compile time.
    const SHAPE: &'static Shape;

    /// How a stream shows a value of this type before it is complete.
    #[doc(hidden)]
    type __Growth: partial::Growth<Whole = Self>;

    /// The shape of a list's items or a map's values, for checking `each(..)` at compile time.
    /// `SHAPE` reaches them only through a function, which `const` code cannot call.
    #[doc(hidden)]
    const __ITEM: Option<&'static Shape> = None;

    /// Returns `SHAPE`. A shape refers to this function where a constant would be a cycle.
    #[doc(hidden)]
    fn __shape() -> &'static Shape {
        Self::SHAPE
    }

    /// Visits each part of the value with `at`, and runs the type's rules.
    #[doc(hidden)]
    fn __walk(&self, at: &At<'_>);

    /// Swaps the fields that serde does not read with those of `old`. Returns false if the type has
    /// no such field of its own.
    #[doc(hidden)]
    fn __take_unread_fields(&mut self, _old: &mut Self) -> bool {
        false
    }

    /// Decodes one part of a reply by itself, and runs its rules.
    #[doc(hidden)]
    fn __rules(part: &Tree) -> Vec<Violation> {
        Self::deserialize(part)
            .map(|value| walk(Pass::Rules, |at| value.__walk(at)))
            .unwrap_or_default()
    }

    /// Returns the JSON Schema for OpenAI's strict mode. It is rendered once.
    #[doc(alias = "json_schema", alias = "model_json_schema")]
    fn schema() -> &'static Schema {
        Self::schema_for(Dialect::OpenAi)
    }

    /// Returns the JSON Schema in another dialect. It is rendered once.
    fn schema_for(dialect: Dialect) -> &'static Schema {
        contract::<Self>().schema(dialect)
    }

    /// Returns the type as a Chat Completions tool. It is rendered once.
    #[doc(alias = "function", alias = "openai_schema")]
    fn tool() -> &'static ToolDefinition {
        contract::<Self>().tool(Dialect::OpenAi)
    }

    /// Reads a reply's text into a checked value, with no network. Having no source text, it
    /// refuses a `quoted` value: use [`LlmOutput::parser`] for a type that has one.
    ///
    /// # Errors
    /// Every violation in the reply.
    #[doc(alias = "model_validate_json", alias = "from_str")]
    fn parse(text: &str) -> Result<Self, Violations> {
        let contract = contract::<Self>();
        if contract.has_quoted {
            return Self::parser().parse(text).map(|parsed| parsed.value);
        }

        Decoder::new(contract)
            .decode(text, Self::__walk)
            .into_result()
            .map(|(value, _)| value)
    }

    /// Returns a parser that takes source texts for `quoted`, and also reports the repairs.
    fn parser<'a>() -> Parser<'a, Self> {
        Parser::new(contract::<Self>().clone())
    }

    /// Checks a value that was built by hand. It changes nothing, so `trim` does not apply, and it
    /// skips `quoted`.
    ///
    /// # Errors
    /// Every violation in the value.
    #[doc(alias = "validate")]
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

/// Says that this is the type of `Owner`'s field at `POSITION`. Generated code implements it once
/// for each field, so that a missing annotation is reported in that one place.
pub trait Nested<Owner, const POSITION: usize>: Described {}

/// All the traits that a field's type needs, as one bound. Each type has its own impl, because
/// with a blanket impl the compiler would report each missing supertrait separately.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be described to a model",
    label = "this type has no schema",
    note = "put `#[llm_output]` on it if it is yours",
    note = "if the model should not fill this field, add `#[llm(skip)]`",
    note = "otherwise add `#[llm(wire = Type)]`, with a type that has the same JSON",
    note = "chrono, jiff, time, uuid, url, rust_decimal and indexmap types need the feature of that name"
)]
pub trait Described: LlmOutput + serde::Serialize {}

/// The `Default` of a skipped field's type, with an error that names the other ways to give a value.
#[diagnostic::on_unimplemented(
    message = "a skipped field needs a value, and `{Self}` has no default",
    label = "this type does not implement `Default`",
    note = "name a function that returns the value, with `#[llm(skip = path)]`"
)]
pub trait SkippedDefault {
    /// Returns the default.
    fn value() -> Self;
}

#[diagnostic::do_not_recommend]
impl<T: Default> SkippedDefault for T {
    fn value() -> Self {
        Self::default()
    }
}

/// Refuses the `None` that a function has read for a `required` field.
pub fn require<T, E: serde::de::Error>(read: Option<T>) -> Result<(), E> {
    read.map(drop)
        .ok_or_else(|| E::custom("a value is required"))
}

/// Returns the contract of `T`, which is built on first use and then cached.
pub fn contract<T: LlmOutput>() -> &'static SharedContract {
    cached_contract(TypeId::of::<T>(), T::SHAPE)
}

/// Returns the reply that would decode to `value`, or the violations in that value.
pub fn to_wire(contract: &Contract, value: &impl serde::Serialize) -> Result<String, Violations> {
    let plain = serde_json::to_string(value)
        .map_err(|error| Violations(vec![Violation::new(format!("is not JSON: {error}"))]))?;
    plain_to_wire(contract, &plain)
}

/// Rewrites a value's plain serde JSON as the reply that would decode to it, or returns the
/// violations in that value.
pub fn plain_to_wire(contract: &Contract, plain: &str) -> Result<String, Violations> {
    let decoder = Decoder {
        plain: true,
        ..Decoder::new(contract)
    };
    let aligned = decoder.align(plain);
    if aligned.fits() && aligned.violations.is_empty() {
        Ok(aligned.tree.to_reply(contract.wrapper))
    } else {
        Err(Violations(aligned.violations))
    }
}

/// Tests that a part of a reply deserializes as `T`, and discards the value.
pub fn convert<T: DeserializeOwned>(part: &Tree) -> Result<(), DecodeError> {
    T::deserialize(part).map(drop)
}

/// Deserializes a part of a reply as the enum `T`, and returns a hash of its variant.
pub fn read_variant<T: DeserializeOwned>(part: &Tree) -> Option<u64> {
    let variant = std::mem::discriminant(&T::deserialize(part).ok()?);
    Some(BuildHasherDefault::<DefaultHasher>::default().hash_one(variant))
}
