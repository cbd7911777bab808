//! [`Output`], a handle on the type or JSON Schema that a model is asked for.

use std::fmt;
use std::marker::PhantomData;

use serde_json::value::RawValue;

use super::{LlmOutput, Parser, contract, plain_to_wire};
use crate::contract::{Contract, SchemaError, name_from};
use crate::schema::{Api, Dialect, Schema, SharedContract};
use crate::violation::Violations;

/// What a model is asked for: a Rust type, or a JSON Schema that is known only at run time. It has
/// all that a call needs, also through a client of your own. Clones share their rendered schemas.
///
/// ```
/// use structout_runtime::{Output, llm_output, schema::Api};
///
/// #[llm_output]
/// struct Routing {
///     team: String,
/// }
///
/// let output = Output::<Routing>::new().choices("team", ["billing", "shipping"])?;
/// assert!(output.response_format(Api::Chat)?.get().contains(r#""enum":["billing","shipping"]"#));
///
/// let violations = output.parser().parse(r#"{"team": "sales"}"#).err().unwrap();
/// assert!(violations.reask().starts_with("That answer is not valid:\n- team: must be one of"));
/// # Ok::<(), structout_runtime::SchemaError>(())
/// ```
#[must_use]
#[doc(alias = "response_model", alias = "output_type", alias = "result_type")]
pub struct Output<T = serde_json::Value> {
    /// The type as it looks in JSON, with its rendered schemas. The runtime builds calls from it.
    #[doc(hidden)]
    pub contract: SharedContract,
    target: PhantomData<fn() -> T>,
}

impl<T: LlmOutput> Output<T> {
    /// Creates the output for the type `T`, with its own name and schema.
    pub fn new() -> Self {
        Self::of(contract::<T>().clone())
    }

    /// Wraps a contract that `T` can be read from. Bundles and evaluations start from a contract.
    #[doc(hidden)]
    pub fn of(contract: SharedContract) -> Self {
        Self {
            contract,
            target: PhantomData,
        }
    }

    /// Sets the name of the output's tool or format. Characters that providers refuse are replaced.
    pub fn name(self, name: &str) -> Self {
        let name = name_from(name);
        Self::of(SharedContract::new(Contract {
            name,
            ..Contract::clone(&self.contract)
        }))
    }

    /// Allows only these strings in a string or enum field. `path` is the fields' names in JSON,
    /// joined by dots.
    ///
    /// # Errors
    /// If there is no such field, there are no choices, or the field's own options lack one of
    /// them.
    pub fn choices(
        self,
        path: &str,
        choices: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<Self, SchemaError> {
        self.described_choices(path, choices.into_iter().map(|choice| (choice, "")))
    }

    /// Like [`Output::choices`], with a description of each choice for the model.
    ///
    /// # Errors
    /// As for [`Output::choices`].
    pub fn described_choices(
        self,
        path: &str,
        choices: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Result<Self, SchemaError> {
        let choices: Vec<_> = choices
            .into_iter()
            .map(|(name, docs)| (name.into(), docs.into()))
            .collect();
        let mut contract = Contract::clone(&self.contract);
        crate::decode::narrow(&mut contract, path, &choices).map_err(SchemaError::new)?;
        Ok(Self::of(SharedContract::new(contract)))
    }

    /// Returns the JSON Schema in one provider's dialect.
    #[doc(alias = "json_schema", alias = "model_json_schema")]
    pub fn schema(&self, dialect: Dialect) -> &Schema {
        self.contract.schema(dialect)
    }

    /// Returns the strict format, as JSON that keeps the order of the fields. It is a request's
    /// `response_format` in Chat Completions, its `text.format` in Responses, its
    /// `output_config.format` for Anthropic, and its `generationConfig` for Gemini.
    ///
    /// # Errors
    /// If the schema is past that provider's limits. Use [`Output::tool`] or [`Output::outline`]
    /// then.
    pub fn response_format(&self, api: Api) -> Result<Box<RawValue>, SchemaError> {
        let schema = self.schema(api.dialect());
        match schema.problem() {
            Some(problem) => Err(SchemaError::new(problem)),
            None => Ok(api.format(schema).to_raw()),
        }
    }

    /// Returns an item of a request's `tools`, or of Gemini's `functionDeclarations`, as JSON that
    /// keeps the order of the fields. It is strict if the schema is within that provider's limits.
    #[doc(alias = "function", alias = "function_declaration")]
    pub fn tool(&self, api: Api) -> Box<RawValue> {
        let tool = self.contract.tool(api.dialect());
        api.tool(tool, tool.strict()).to_raw()
    }

    /// Returns the answer's form in a compact notation, for the prompt of a model that is not shown
    /// the schema.
    pub fn outline(&self) -> &str {
        self.contract.outline()
    }

    /// Returns the reply that would give this value, for a few-shot example. `value` is the JSON
    /// that serde writes for it.
    ///
    /// # Errors
    /// Every violation in `value`.
    pub fn reply_for(&self, value: &serde_json::Value) -> Result<String, Violations> {
        plain_to_wire(&self.contract, &value.to_string())
    }

    /// Returns a parser that reads and checks replies to this output.
    pub fn parser<'a>(&self) -> Parser<'a, T> {
        Parser::new(self.contract.clone())
    }
}

#[cfg(feature = "json-schema")]
impl Output {
    /// Takes a JSON Schema, of any draft from 4 to 2020-12. Every value that it gives is valid
    /// under that schema, with formats checked, and `"x-quoted": true` marks a quoted value. The
    /// guide's page on JSON Schema has the rest.
    ///
    /// The schema is given as text because a model writes the properties in their order, which
    /// `json!` loses unless the `preserve_order` feature is on.
    ///
    /// ```
    /// use structout_runtime::Output;
    /// let schema = r#"{"properties": {"stars": {"type": "integer", "maximum": 5}}}"#;
    /// let output = Output::from_json_schema(schema)?;
    /// assert_eq!(output.parser().parse(r#"{"stars": "4"}"#).unwrap().value["stars"], 4);
    /// assert!(output.parser().parse(r#"{"stars": 9}"#).is_err());
    /// # Ok::<(), structout_runtime::SchemaError>(())
    /// ```
    ///
    /// # Errors
    /// With the cause's location, if it is no schema, refers to another document, allows no value
    /// or is past a limit.
    pub fn from_json_schema(text: &str) -> Result<Self, SchemaError> {
        Ok(Self::of(SharedContract::new(crate::contract::import(
            text,
        )?)))
    }
}

impl<T: LlmOutput> Default for Output<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Clone for Output<T> {
    fn clone(&self) -> Self {
        Self {
            contract: self.contract.clone(),
            target: PhantomData,
        }
    }
}

impl<T> fmt::Debug for Output<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Output")
            .field("name", &self.contract.name)
            .finish_non_exhaustive()
    }
}
