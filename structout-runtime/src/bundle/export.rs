//! The file that binds a bundle to a Rust type or a JSON Schema.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::BundleError;
use super::digest::digest;
use crate::format::Version;
use crate::schema::{Dialect, Schema, ToolDefinition};
use crate::{LlmOutput, Output, SchemaError, file};

type Format = Version<1>;

#[derive(Serialize, Deserialize)]
struct Exported<S> {
    format: Format,
    name: String,
    structure: String,
    schema: S,
}

/// What a file of a manifest's `output` or `tools` says: an exported type, or a plain JSON Schema.
pub(super) struct Binding {
    pub(super) name: String,
    pub(super) structure: String,
    pub(super) schema: BoundSchema,
}

pub(super) enum BoundSchema {
    /// It is imported only on demand, so that no Rust program's bundle depends on that.
    Exported(Box<RawValue>),
    Plain(Output),
}

/// Writes the schema and structural fingerprint of an output type, or of a tool's arguments, for a manifest's
/// `output` or `tools` to name.
///
/// # Errors
/// If the file cannot be written.
pub fn export<T: LlmOutput>(path: impl AsRef<Path>) -> Result<(), BundleError> {
    let path = path.as_ref();
    let schema = T::schema_for(Dialect::Standard);
    let exported = Exported {
        format: Version,
        name: schema.name().to_owned(),
        structure: schema.structural_fingerprint().to_owned(),
        schema,
    };
    let json = serde_json::to_string_pretty(&exported)
        .map_err(|error| BundleError::in_file(path.display(), error))?;
    file::replace(path, format!("{json}\n").as_bytes())
        .map_err(|error| BundleError::in_file(path.display(), error))
}

impl Binding {
    pub(super) fn parse(file: &str, text: &str) -> Result<Self, BundleError> {
        let malformed = |error: &dyn std::fmt::Display| {
            let advice = "write a JSON Schema here, or a Rust type with `bundle::export::<T>(path)`";
            BundleError::in_file(file, format!("{error}; {advice}"))
        };
        let members: serde_json::Map<_, _> = serde_json::from_str(text).map_err(|error| malformed(&error))?;
        if members.is_empty() {
            return Err(malformed(&"the file says nothing"));
        }
        // In a schema, `format` is a string.
        let Some(format) = members.get("format").and_then(serde_json::Value::as_u64) else {
            let output = Output::from_json_schema(text).map_err(|error| BundleError::in_file(file, error))?;
            let schema = output.schema(Dialect::Standard);
            let (name, structure) = (schema.name().to_owned(), schema.structural_fingerprint().to_owned());
            return Ok(Self { name, structure, schema: BoundSchema::Plain(output) });
        };
        Format::check(format.try_into().unwrap_or(u32::MAX))
            .map_err(|why| BundleError::in_file(file, why))?;
        let Exported { name, structure, schema, .. } =
            serde_json::from_str(text).map_err(|error| malformed(&error))?;
        Ok(Self { name, structure, schema: BoundSchema::Exported(schema) })
    }

    pub(super) fn output(&self) -> Result<Output, SchemaError> {
        match &self.schema {
            BoundSchema::Exported(schema) => Ok(Output::from_json_schema(schema.get())?.name(&self.name)),
            BoundSchema::Plain(output) => Ok(output.clone()),
        }
    }

    /// Whether a call's answer is of this type, or is its schema without the type.
    pub(super) fn is_for(&self, answer: &Schema) -> bool {
        let found = answer.structural_fingerprint();
        let is_its_schema =
            |output: Output| output.schema(Dialect::Standard).structural_fingerprint() == found;
        self.structure == found || self.output().is_ok_and(is_its_schema)
    }
}

/// Structural fingerprints by tool name.
pub(super) type ToolStructures = BTreeMap<String, String>;

pub(super) fn tool_structures(tools: &[ToolDefinition]) -> ToolStructures {
    let entry = |tool: &ToolDefinition| {
        (tool.name().to_owned(), tool.parameters().structural_fingerprint().to_owned())
    };
    tools.iter().map(entry).collect()
}

/// One fingerprint for an output type and its tools. Without tools it is the type's own.
pub(super) fn joint_structure(output: &str, tools: &ToolStructures) -> String {
    if tools.is_empty() {
        return output.to_owned();
    }
    let tools = digest(tools.iter().flat_map(|(name, structure)| [name.as_str(), structure.as_str()]));
    format!("{output}+{tools:.16}")
}
