//! Schemas that are known only at run time.

mod calls;
mod forms;
mod property;
mod refusals;

use serde_json::Value;
use structout_runtime::Output;
use structout_runtime::schema::Dialect;

use crate::support::subset;

const STRICT: [Dialect; 4] = [
    Dialect::OpenAi,
    Dialect::Anthropic,
    Dialect::Gemini,
    Dialect::LlamaCpp,
];

#[track_caller]
fn import(schema: &Value) -> Output {
    Output::from_json_schema(&schema.to_string())
        .unwrap_or_else(|error| panic!("{error} in {schema}"))
}

fn sent(output: &Output, dialect: Dialect) -> Value {
    serde_json::from_str(output.schema(dialect).as_json()).unwrap()
}

/// Every dialect's schema keeps to what its provider takes.
#[track_caller]
fn assert_strict(output: &Output) {
    for dialect in STRICT
        .into_iter()
        .filter(|dialect| output.schema(*dialect).problem().is_none())
    {
        subset::schema(&sent(output, dialect), dialect)
            .unwrap_or_else(|fault| panic!("{dialect:?}: {fault}"));
    }
}

/// Whether the strict schema allows a reply.
fn is_sayable(output: &Output, reply: &str) -> bool {
    jsonschema::is_valid(
        &sent(output, Dialect::OpenAi),
        &serde_json::from_str(reply).unwrap(),
    )
}

#[track_caller]
fn violations(output: &Output, reply: &str) -> String {
    output.parser().parse(reply).expect_err(reply).to_string()
}
