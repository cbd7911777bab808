//! Outputs that are imported from a JSON Schema at run time, with no Rust type.

mod calls;
mod import_errors;
mod keywords;
mod random_schemas;

use serde_json::Value;
use structout_runtime::Output;
use structout_runtime::schema::Dialect;

use crate::support::subset;

const STRICT_DIALECTS: [Dialect; 4] = [
    Dialect::OpenAi,
    Dialect::Anthropic,
    Dialect::Gemini,
    Dialect::LlamaCpp,
];

/// Imports a schema that must be supported.
#[track_caller]
fn import(schema: &Value) -> Output {
    Output::from_json_schema(&schema.to_string())
        .unwrap_or_else(|error| panic!("{error} in {schema}"))
}

/// Returns the schema that a provider with this dialect is sent.
fn sent_schema(output: &Output, dialect: Dialect) -> Value {
    serde_json::from_str(output.schema(dialect).as_json()).unwrap()
}

/// Asserts that each strict dialect's schema uses only what its provider supports. A dialect whose
/// limits the schema exceeds is skipped.
#[track_caller]
fn assert_strict(output: &Output) {
    for dialect in STRICT_DIALECTS
        .into_iter()
        .filter(|dialect| output.schema(*dialect).problem().is_none())
    {
        subset::check_schema(&sent_schema(output, dialect), dialect)
            .unwrap_or_else(|fault| panic!("{dialect:?}: {fault}"));
    }
}

/// Returns true if a model that is held to OpenAI's strict schema could write `reply`.
fn strict_schema_allows(output: &Output, reply: &str) -> bool {
    jsonschema::is_valid(
        &sent_schema(output, Dialect::OpenAi),
        &serde_json::from_str(reply).unwrap(),
    )
}

/// Returns the violations of a reply that must be rejected, as text.
#[track_caller]
fn violation_text(output: &Output, reply: &str) -> String {
    output.parser().parse(reply).expect_err(reply).to_string()
}
