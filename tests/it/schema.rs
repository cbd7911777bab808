//! JSON Schemas: rendering them in each dialect, and importing them.

mod dialects;
mod json_schema;
