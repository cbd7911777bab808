//! Outputs that are imported from a JSON Schema at run time, with no Rust type.

mod annotations;
mod calls;
mod function_dataset;
mod import_errors;
mod import_limits;
mod random_schemas;
mod references;
mod validation;
mod wire_forms;

use serde_json::{Value, json};
use structout_runtime::Output;
use structout_runtime::schema::Dialect;

use crate::support::schema_subset;

/// The dialects whose providers hold a model to the schema.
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
        schema_subset::check_schema(&sent_schema(output, dialect), dialect)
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

/// Asserts that the strict schema allows `reply`, and that it decodes to `value` with no repair.
#[track_caller]
fn assert_decodes(schema: &Value, reply: Value, value: Value) {
    let output = import(schema);

    assert_strict(&output);
    assert!(
        strict_schema_allows(&output, &reply.to_string()),
        "{reply} in {}",
        output.schema(Dialect::OpenAi)
    );
    assert_eq!(
        output
            .parser()
            .exact(true)
            .parse(&reply.to_string())
            .unwrap()
            .value,
        value
    );
}

/// Returns the schema of an object whose one property, `a`, has the schema `field`.
fn with_field(field: Value) -> Value {
    json!({"type": "object", "properties": {"a": field}, "required": ["a"]})
}

/// Asserts that a model can write `value` for a property with the schema `field`, and that the
/// reply decodes to the same value.
#[track_caller]
fn assert_round_trip(field: Value, value: Value) {
    let schema = with_field(field);
    let value = json!({"a": value});
    let reply = import(&schema).reply_for(&value).unwrap();

    assert_decodes(&schema, serde_json::from_str(&reply).unwrap(), value);
}

/// Returns the error for a schema that must not import, as text.
#[track_caller]
fn import_error(schema: impl ToString) -> String {
    Output::from_json_schema(&schema.to_string())
        .unwrap_err()
        .to_string()
}
