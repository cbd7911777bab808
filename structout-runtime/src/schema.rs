//! JSON Schemas in each provider's dialect, tool definitions, fingerprints and the diff of two
//! schemas.

pub use structout_core::schema::{
    Api, Change, Dialect, Diff, DiffError, Schema, ToolDefinition, diff,
};
