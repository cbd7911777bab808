//! JSON Schemas in each provider's dialect, tool definitions, fingerprints and the diff of two
//! schemas.

mod api;
mod describe;
mod dialect;
mod diff;
mod frozen;
mod limits;
mod outline;
mod render;
mod shared;

use std::fmt;
use std::sync::Arc;

pub use api::Api;
pub use dialect::Dialect;
pub use diff::{Change, Diff, DiffError, diff};
pub use limits::MAX_ANTHROPIC_UNIONS;
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;
pub use shared::SharedContract;
pub(crate) use shared::cached_contract;

use crate::contract::Contract;
use crate::fingerprint::fingerprint;
use crate::json::Json;

/// A type's JSON Schema in one dialect. It serializes with its fields in declaration order, and
/// prints as compact JSON, or indented with `{:#}`.
///
/// **A `serde_json::Value` sorts the fields**, as does `json!`, unless the `preserve_order` feature
/// is on. A model writes them in the schema's order, so a verdict could then come before its
/// reasoning.
///
/// ```
/// use structout_runtime::{LlmOutput, llm_output, schema::Dialect};
///
/// #[llm_output]
/// struct Review {
///     #[llm(range(min = 1, max = 5))]
///     stars: u8,
/// }
///
/// assert!(Review::schema().as_json().contains(r#""maximum":5"#));
/// assert_eq!(Review::schema_for(Dialect::Anthropic).problem(), None);
/// ```
#[derive(Clone)]
#[doc(alias = "JsonSchema", alias = "json_schema", alias = "response_format")]
pub struct Schema(Arc<Rendered>);

/// A rendered schema, and what is computed from it once.
struct Rendered {
    name: String,
    /// The schema as a value. `Serialize` uses it, so that any serializer sees its structure.
    json: Json<'static>,
    /// The schema as compact text, which requests embed without serializing it again.
    text: Box<RawValue>,
    fingerprint: String,
    structural_fingerprint: String,
    /// The schema's counts of what providers limit, and the first limit that it exceeds.
    measurements: limits::Measurements,
    /// The value of [`Schema::authored_words`].
    authored_words: Vec<(String, String)>,
    /// The value of [`Schema::unique_lists`].
    unique_lists: Vec<String>,
}

impl Schema {
    /// Renders a contract, which describes a type as it looks in JSON, in this dialect.
    fn render(contract: &Contract, dialect: Dialect) -> Self {
        let json = render::schema(contract, dialect);
        let text = json.to_raw();
        Self(Arc::new(Rendered {
            name: contract.name.clone(),
            fingerprint: fingerprint([text.get()]),
            structural_fingerprint: fingerprint([render::structure(contract).to_text().as_str()]),
            measurements: limits::measure(contract, &json, dialect),
            authored_words: contract.authored_words(),
            unique_lists: contract.unique_lists(),
            json,
            text,
        }))
    }

    /// Returns the name that providers are given for the schema.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Returns the schema as compact JSON.
    pub fn as_json(&self) -> &str {
        self.0.text.get()
    }

    /// Returns a hash of [`Schema::as_json`], which is the same in every build and on every
    /// machine.
    pub fn fingerprint(&self) -> &str {
        &self.0.fingerprint
    }

    /// Returns a hash of the type's structure and constraints alone. Descriptions, type names and
    /// the dialect do not count.
    pub fn structural_fingerprint(&self) -> &str {
        &self.0.structural_fingerprint
    }

    /// Returns why the dialect's strict mode cannot accept this schema, naming the field and the
    /// limit, or `None` if it can.
    pub fn problem(&self) -> Option<&str> {
        self.0.measurements.problem.as_deref()
    }

    /// Returns the names and descriptions that the type's author wrote. A call's hashes and a
    /// recording's matching use them, to notice an edited description whatever the dialect.
    ///
    /// Each pair is a field's or an option's name and one line of its text, such as
    /// `("stars", "From 1 to 5.")`. The name is empty for a line that describes a type.
    #[doc(hidden)]
    pub fn authored_words(&self) -> &[(String, String)] {
        &self.0.authored_words
    }

    /// Returns the names of the fields that are `unique` lists of strings. A grammar cannot forbid
    /// repeats, so the embedded model drops them from these fields as it writes.
    #[doc(hidden)]
    pub fn unique_lists(&self) -> &[String] {
        &self.0.unique_lists
    }

    /// Returns [`Schema::as_json`] in the type that serde_json embeds as JSON, not as a string.
    #[doc(hidden)]
    pub fn raw(&self) -> &RawValue {
        &self.0.text
    }

    /// Returns the number of unions that count toward Anthropic's limit. The codec adds them up
    /// over a request's schemas. It is zero in other dialects.
    #[doc(hidden)]
    pub fn union_count(&self) -> usize {
        self.0.measurements.unions
    }
}

impl Serialize for Schema {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.json.serialize(serializer)
    }
}

impl fmt::Display for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if f.alternate() {
            f.write_str(&serde_json::to_string_pretty(self).map_err(|_| fmt::Error)?)
        } else {
            f.write_str(self.as_json())
        }
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A type as a tool. It serializes as a Chat Completions tool definition.
#[derive(Clone, Debug)]
#[doc(
    alias = "FunctionDefinition",
    alias = "FunctionObject",
    alias = "function_calling"
)]
pub struct ToolDefinition {
    name: Arc<str>,
    description: Arc<str>,
    parameters: Schema,
}

impl ToolDefinition {
    /// Returns the tool's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Returns the description of what the tool is for. It can be empty.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// Returns the schema of the tool's arguments.
    pub fn parameters(&self) -> &Schema {
        &self.parameters
    }

    /// Returns true if the provider can enforce the schema. A schema past the provider's limits is
    /// sent without enforcement.
    pub fn strict(&self) -> bool {
        self.parameters.problem().is_none()
    }

    /// Returns the same tool with another description.
    #[doc(hidden)]
    pub fn with_description(&self, description: &str) -> Self {
        Self {
            description: description.into(),
            ..self.clone()
        }
    }
}

impl Serialize for ToolDefinition {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Function<'a> {
            name: &'a str,
            #[serde(skip_serializing_if = "str::is_empty")]
            description: &'a str,
            parameters: &'a Schema,
            strict: bool,
        }
        #[derive(Serialize)]
        struct Tool<'a> {
            r#type: &'a str,
            function: Function<'a>,
        }

        let function = Function {
            name: &self.name,
            description: &self.description,
            parameters: &self.parameters,
            strict: self.strict(),
        };
        Tool {
            r#type: "function",
            function,
        }
        .serialize(serializer)
    }
}
