//! The file that binds a bundle to a Rust type or a JSON Schema. A "structure" here is a structural
//! fingerprint: a hash that identifies a type's shape.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use structout_core::contract::{Contract, Descriptions};
use structout_core::schema::SharedContract;

use super::digest::digest;
use super::error::BundleError;
use crate::format::Version;
use crate::schema::{Dialect, Schema, ToolDefinition};
use crate::{LlmOutput, Output, SchemaError, file};

/// The version of the export's file format.
type Format = Version<1>;

/// The JSON that `export` writes. `S` is the schema: a `Schema` to write, and raw JSON when read.
#[derive(Serialize, Deserialize)]
struct Exported<S> {
    format: Format,
    name: String,
    structure: String,
    schema: S,
    /// The descriptions within the type. Files that structout's first version wrote have none.
    descriptions: Option<Descriptions>,
    /// The checksum, which reveals that the file was edited by hand. Files that structout's first
    /// version wrote have none.
    digest: Option<String>,
    /// The names of the sensitive fields, which a schema does not show.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    sensitive: BTreeSet<String>,
}

impl<S: Serialize> Exported<S> {
    /// Computes the checksum of the file's contents, regardless of their layout and key order.
    fn checksum(&self) -> String {
        let text = serde_json::to_string(&(
            &self.name,
            &self.structure,
            &self.schema,
            &self.descriptions,
        ));
        let mut all: serde_json::Value = text
            .and_then(|text| serde_json::from_str(&text))
            .unwrap_or_default();
        all.sort_all_objects();
        let all = all.to_string();

        let parts = [&all].into_iter().chain(&self.sensitive);
        format!("{:.16}", digest(parts.map(String::as_str)))
    }
}

/// The parsed file of a manifest's `output` or `tools`: an exported type, or a plain JSON Schema.
pub(super) struct Binding {
    /// The schema's name. For a tool, it is the tool's name.
    pub(super) name: String,
    /// The structural fingerprint of the type or the schema.
    pub(super) structure: String,
    pub(super) schema: BoundSchema,
    /// The descriptions for `pin_descriptions`. A file that structout's first version exported has
    /// none.
    pub(super) descriptions: Option<Descriptions>,
    /// True if an exported file no longer matches its checksum, which the static checks report.
    pub(super) is_edited: bool,
}

/// The schema in a binding.
pub(super) enum BoundSchema {
    /// A Rust type's schema. It is converted to an `Output` only on demand, so that a Rust
    /// program's bundle does not depend on that conversion.
    Exported {
        schema: Box<RawValue>,
        sensitive: BTreeSet<String>,
    },
    /// A JSON Schema that was written by hand, already converted to an `Output`.
    Plain(Output),
}

/// Writes the schema and structural fingerprint of an output type, or of a tool's arguments, for a
/// manifest's `output` or `tools` to name.
///
/// # Errors
/// Returns `Storage` if the file cannot be written.
pub fn export<T: LlmOutput>(path: impl AsRef<Path>) -> Result<(), BundleError> {
    let path = path.as_ref();
    let schema = T::schema_for(Dialect::Standard);
    let contract = structout_core::output::contract::<T>();
    let mut exported = Exported {
        format: Version,
        name: schema.name().to_owned(),
        structure: schema.structural_fingerprint().to_owned(),
        schema,
        descriptions: None,
        digest: None,
        sensitive: contract.sensitive_names(),
    };

    // A file that structout's first version wrote for the same type is left as it is, so that its
    // bundle keeps its hash.
    let old = std::fs::read_to_string(path)
        .ok()
        .and_then(|text| serde_json::from_str::<Exported<Box<RawValue>>>(&text).ok());
    if old.is_some_and(|old| old.checksum() == exported.checksum()) {
        return Ok(());
    }

    exported.descriptions = Some(contract.descriptions());
    exported.digest = Some(exported.checksum());
    let json = serde_json::to_string_pretty(&exported)
        .map_err(|error| BundleError::invalid_file(path.display(), error))?;
    file::replace_public(path, format!("{json}\n").as_bytes())
        .map_err(|error| BundleError::from_io(path, error))
}

impl Binding {
    /// Parses the `text` of a binding. `file` names it in errors.
    pub(super) fn parse(file: &str, text: &str) -> Result<Self, BundleError> {
        let malformed = |error: &dyn std::fmt::Display| {
            let advice =
                "write a JSON Schema here, or a Rust type with `bundle::export::<T>(path)`";
            BundleError::invalid_file(file, format!("{error}; {advice}"))
        };

        let members: serde_json::Map<_, _> =
            serde_json::from_str(text).map_err(|error| malformed(&error))?;
        if members.is_empty() {
            return Err(malformed(&"the file says nothing"));
        }

        // In an export `format` is a number, and in a JSON Schema it is a string.
        let Some(format) = members.get("format").and_then(serde_json::Value::as_u64) else {
            return Self::from_json_schema(file, text);
        };

        Format::check(format.try_into().unwrap_or(u32::MAX))
            .map_err(|why| BundleError::invalid_file(file, why))?;
        let exported: Exported<Box<RawValue>> =
            serde_json::from_str(text).map_err(|error| malformed(&error))?;
        let is_edited = exported
            .digest
            .as_ref()
            .is_some_and(|digest| *digest != exported.checksum());

        let Exported {
            name,
            structure,
            schema,
            descriptions,
            sensitive,
            ..
        } = exported;
        Ok(Self {
            name,
            structure,
            schema: BoundSchema::Exported { schema, sensitive },
            descriptions,
            is_edited,
        })
    }

    fn from_json_schema(file: &str, text: &str) -> Result<Self, BundleError> {
        let output = Output::from_json_schema(text)
            .map_err(|error| BundleError::invalid_file(file, error))?;
        let schema = output.schema(Dialect::Standard);
        let name = schema.name().to_owned();
        let structure = schema.structural_fingerprint().to_owned();
        let descriptions = Some(output.contract.descriptions());
        Ok(Self {
            name,
            structure,
            schema: BoundSchema::Plain(output),
            descriptions,
            is_edited: false,
        })
    }

    /// Returns the schema as an `Output`, which needs no Rust type.
    pub(super) fn output(&self) -> Result<Output, SchemaError> {
        match &self.schema {
            BoundSchema::Exported { schema, sensitive } => {
                let mut contract =
                    Contract::clone(&Output::from_json_schema(schema.get())?.contract);
                contract.mark_sensitive(sensitive);
                Ok(Output::of(SharedContract::new(contract)).name(&self.name))
            }
            BoundSchema::Plain(output) => Ok(output.clone()),
        }
    }

    /// Returns true if `answer` is the schema of the bound type, or of the `Output` that
    /// [`Self::output`] makes from it.
    pub(super) fn is_for(&self, answer: &Schema) -> bool {
        let found = answer.structural_fingerprint();
        let is_its_schema =
            |output: Output| output.schema(Dialect::Standard).structural_fingerprint() == found;
        self.structure == found || self.output().is_ok_and(is_its_schema)
    }
}

/// Structural fingerprints by tool name.
pub(super) type ToolStructures = BTreeMap<String, String>;

/// Returns the structures of a call's tools, to compare with those that a bundle is bound to.
pub(super) fn tool_structures(tools: &[ToolDefinition]) -> ToolStructures {
    let entry = |tool: &ToolDefinition| {
        (
            tool.name().to_owned(),
            tool.parameters().structural_fingerprint().to_owned(),
        )
    };
    tools.iter().map(entry).collect()
}

/// Returns one fingerprint for an output type and its tools. Without tools it is the type's own.
pub(super) fn joint_structure(output: &str, tools: &ToolStructures) -> String {
    if tools.is_empty() {
        return output.to_owned();
    }

    let parts = tools
        .iter()
        .flat_map(|(name, structure)| [name.as_str(), structure.as_str()]);
    format!("{output}+{:.16}", digest(parts))
}
