//! JSON Schemas in each provider's dialect, tool definitions, fingerprints and the diff of two schemas.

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
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;
pub use shared::{SharedContract, contract};

use crate::contract::Contract;
use crate::fingerprint::fingerprint;
use crate::json::Json;

/// A type's JSON Schema in one dialect. It serializes with its fields in declaration order, and prints as
/// compact JSON, or indented with `{:#}`.
///
/// **A `serde_json::Value` sorts the fields**, and so `json!` does, unless the `preserve_order` feature is on. A model
/// writes them in the schema's order, so a verdict could then come before its reasoning.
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
pub struct Schema(Arc<Rendered>);

struct Rendered {
    name: String,
    tree: Json<'static>,
    json: Box<RawValue>,
    fingerprint: String,
    structure: String,
    survey: limits::Survey,
    authored_words: Vec<(String, String)>,
    unique_lists: Vec<String>,
}

impl Schema {
    fn render(contract: &Contract, dialect: Dialect) -> Self {
        let tree = render::schema(contract, dialect);
        let json = tree.to_raw();
        Self(Arc::new(Rendered {
            name: contract.name.clone(),
            fingerprint: fingerprint([json.get()]),
            structure: fingerprint([render::structure(contract).to_text().as_str()]),
            survey: limits::survey(contract, &tree, dialect),
            authored_words: contract.authored_words(),
            unique_lists: contract.unique_lists(),
            tree,
            json,
        }))
    }

    /// The name that providers are given for it.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The schema as compact JSON.
    pub fn as_json(&self) -> &str {
        self.0.json.get()
    }

    /// A hash of [`Schema::as_json`], the same in every build and on every machine.
    pub fn fingerprint(&self) -> &str {
        &self.0.fingerprint
    }

    /// A hash of the type's structure and constraints alone. Descriptions, type names and the dialect do not count.
    pub fn structural_fingerprint(&self) -> &str {
        &self.0.structure
    }

    /// Why the dialect's strict mode cannot take this schema, naming the field and the limit.
    pub fn problem(&self) -> Option<&str> {
        self.0.survey.problem.as_deref()
    }

    /// The names and descriptions that the type's author wrote, which no dialect changes.
    #[doc(hidden)]
    pub fn authored_words(&self) -> &[(String, String)] {
        &self.0.authored_words
    }

    /// The names of the fields that are always a list of texts with no repeats.
    #[doc(hidden)]
    pub fn unique_lists(&self) -> &[String] {
        &self.0.unique_lists
    }

    #[doc(hidden)]
    pub fn raw(&self) -> &RawValue {
        &self.0.json
    }

    #[doc(hidden)]
    pub fn unions(&self) -> usize {
        self.0.survey.unions
    }
}

pub use limits::ANTHROPIC_UNIONS;

impl Serialize for Schema {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.tree.serialize(serializer)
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
pub struct ToolDefinition {
    name: Arc<str>,
    description: Arc<str>,
    parameters: Schema,
}

impl ToolDefinition {
    /// The tool's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What the tool is for. It can be empty.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// The schema of its arguments.
    pub fn parameters(&self) -> &Schema {
        &self.parameters
    }

    /// Whether the provider can enforce the schema. One past its limits is sent without enforcement.
    pub fn strict(&self) -> bool {
        self.parameters.problem().is_none()
    }

    #[doc(hidden)]
    pub fn described(&self, description: &str) -> Self {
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
