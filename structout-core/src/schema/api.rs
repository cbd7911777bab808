//! Wraps a schema or a tool definition in the JSON that each provider's API expects in a request.

use super::{Dialect, Schema, ToolDefinition};
use crate::json::{Json, object};

/// A provider's API, which decides the JSON of a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Api {
    /// OpenAI's Responses.
    Responses,
    /// OpenAI's Chat Completions.
    Chat,
    /// Anthropic's Messages.
    Anthropic,
    /// Gemini's `generateContent`.
    Gemini,
}

impl Api {
    /// Returns the schema dialect of the provider that defined this API.
    pub(crate) fn dialect(self) -> Dialect {
        match self {
            Self::Responses | Self::Chat => Dialect::OpenAi,
            Self::Anthropic => Dialect::Anthropic,
            Self::Gemini => Dialect::Gemini,
        }
    }

    /// Returns the request's setting that asks for structured output in this schema.
    #[doc(hidden)]
    pub fn format(self, schema: &Schema) -> Json<'_> {
        let name = schema.name();
        let schema = schema.raw();
        match self {
            Self::Responses => {
                object! { "type": "json_schema", "name": name, "strict": true, "schema": schema }
            }
            Self::Chat => object! {
                "type": "json_schema",
                "json_schema": object! { "name": name, "strict": true, "schema": schema },
            },
            Self::Anthropic => object! { "type": "json_schema", "schema": schema },
            Self::Gemini => object! {
                "responseMimeType": "application/json",
                "responseJsonSchema": schema,
            },
        }
    }

    /// Returns a tool's entry in a request. `is_strict` asks the provider to enforce its schema.
    #[doc(hidden)]
    pub fn tool(self, tool: &ToolDefinition, is_strict: bool) -> Json<'_> {
        let name = tool.name();
        let schema = tool.parameters().raw();
        let description = Some(tool.description()).filter(|text| !text.is_empty());
        match self {
            Self::Responses => object! {
                "type": "function",
                "name": name,
                "description": description,
                "parameters": schema,
                "strict": is_strict,
            },
            Self::Chat => object! {
                "type": "function",
                "function": object! {
                    "name": name,
                    "description": description,
                    "parameters": schema,
                    "strict": is_strict,
                },
            },
            Self::Anthropic => object! {
                "name": name,
                "description": description,
                "input_schema": schema,
                "strict": is_strict.then_some(true),
            },
            Self::Gemini => object! {
                "name": name,
                "description": tool.description(),
                "parametersJsonSchema": schema,
            },
        }
    }
}
