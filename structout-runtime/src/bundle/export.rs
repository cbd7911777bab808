//! The file that binds a bundle to a Rust type.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::BundleError;
use super::digest::digest;
use crate::format::Version;
use crate::schema::{Dialect, ToolDefinition};
use crate::{LlmOutput, file};

type Format = Version<1>;

#[derive(Serialize, Deserialize)]
pub(super) struct Exported<S = serde_json::Value> {
    format: Format,
    pub(super) name: String,
    pub(super) structure: String,
    pub(super) schema: S,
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

impl Exported {
    pub(super) fn parse(file: &str, text: &str) -> Result<Self, BundleError> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        let malformed = |error: serde_json::Error| {
            BundleError::in_file(file, format!("{error}; write this file with `bundle::export::<T>(path)`"))
        };
        let Header { format } = serde_json::from_str(text).map_err(malformed)?;
        Format::check(format).map_err(|why| BundleError::in_file(file, why))?;
        serde_json::from_str(text).map_err(malformed)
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
