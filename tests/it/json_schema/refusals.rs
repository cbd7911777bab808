use serde_json::{Map, Value, json};
use structout_runtime::Output;

use super::import;
use crate::support::server::{Response, Server};

#[track_caller]
fn refusal(schema: impl ToString) -> String {
    Output::from_json_schema(&schema.to_string())
        .unwrap_err()
        .to_string()
}

#[test]
fn what_cannot_be_done_is_refused_with_its_location() {
    let field = |schema: Value| json!({"properties": {"a/b": schema}, "required": ["a/b"]});
    let cases = [
        (
            field(json!({"$ref": "#/$defs/gone"})),
            "#/properties/a~1b/$ref: \"#/$defs/gone\" leads to nothing",
        ),
        (
            field(json!({"not": {"$ref": "other.json"}})),
            "#/properties/a~1b/not/$ref: \"other.json\" is outside",
        ),
        (
            field(json!({"type": "str"})),
            "#/properties/a~1b/type: this is not valid in a JSON Schema: the types are",
        ),
        (
            field(json!({"type": "string", "required": true})),
            "#/properties/a~1b/required: this is not valid",
        ),
        (
            field(json!({"type": "string", "pattern": "("})),
            "#/properties/a~1b/pattern: this is not valid",
        ),
        (
            field(json!({"type": "integer", "minimum": 2, "maximum": 1})),
            "#/properties/a~1b: no value can",
        ),
        (
            field(json!({"allOf": [{"type": "string"}, {"type": "integer"}]})),
            "#/properties/a~1b: no value can",
        ),
        (
            field(json!({"type": "boolean", "x-quoted": true})),
            "#/properties/a~1b: `x-quoted` goes on a string",
        ),
        (
            field(json!({"type": "string", "x-quoted": "true"})),
            "#/properties/a~1b/x-quoted: must be true or false",
        ),
        (
            field(json!({"type": "string", "nullable": true})),
            "#/properties/a~1b/nullable: this is OpenAPI",
        ),
        (
            field(json!({"type": "string", "if": true, "then": {"x-quoted": true}})),
            "/then: `x-quoted` cannot depend",
        ),
        (
            json!({"anyOf": [{"$ref": "#"}, {"type": "string"}]}),
            "lead in a circle",
        ),
        (
            json!({"name": "f", "parameters": {"type": "object"}}),
            "#: this holds a schema, and is none",
        ),
        (json!({"total": "number"}), "#: `total` is no keyword"),
        (json!([]), "#: this is not valid"),
    ];
    for (schema, message) in cases {
        assert!(refusal(&schema).contains(message), "{}", refusal(&schema));
    }
    assert_eq!(
        refusal(r#"{"properties": {"a": {}, "a": true}}"#),
        "#/properties/a: this key is given twice"
    );
    assert!(refusal("{\n\"type\": \"string\",\n}").contains("trailing comma at line 3"));
}

#[tokio::test]
async fn no_reference_is_fetched() {
    let server = Server::always(Response::json(200, &json!({"type": "string"}))).await;
    let address = format!("{}/name.json", server.url());
    let error =
        Output::from_json_schema(&json!({"items": {"$ref": address}}).to_string()).unwrap_err();
    assert_eq!(error.location(), Some("#/items/$ref"));
    let _ = import(&json!({"$schema": address, "type": "string"}));
    assert_eq!(server.connections(), 0);
}

/// Definitions that each lead to the next.
fn chain(length: usize, link: impl Fn(Value) -> Value) -> Value {
    let to = |at: usize| json!({"$ref": format!("#/$defs/{at}")});
    let mut defs: Map<_, _> = (0..length)
        .map(|at| (at.to_string(), link(to(at + 1))))
        .collect();
    defs.insert(length.to_string(), json!({"type": "string"}));
    json!({"$defs": defs, "$ref": "#/$defs/0"})
}

#[test]
fn a_schema_that_multiplies_or_goes_too_deep_is_refused() {
    let two_ways = |at| json!({"oneOf": [{"properties": {format!("a{at}"): {}}}, {"properties": {format!("b{at}"): {}}}]});
    let cases = [
        (
            json!({"allOf": (0..40).map(two_ways).collect::<Vec<_>>()}),
            "too large",
        ),
        (
            chain(14, |next| json!({"allOf": vec![next; 9]})),
            "apply to one value",
        ),
        (
            (0..25).fold(
                json!({}),
                |inner, _| json!({"allOf": [inner], "unevaluatedProperties": false}),
            ),
            "apply to one",
        ),
        (
            json!({"items": (0..40).map(|at| json!({"pattern": format!(r"\p{{L}}{{1,100}}{at}")})).collect::<Vec<_>>()}),
            "patterns",
        ),
        (chain(5000, |next| next), "through more than"),
        (
            chain(500, |next| json!({"items": next})),
            "one within another",
        ),
        (
            json!({"description": "a".repeat(1 << 20)}),
            "limit of 1 MiB",
        ),
    ];
    for (schema, message) in cases {
        assert!(refusal(&schema).contains(message), "{}", refusal(&schema));
    }
    // Each is written once, however often it is used.
    let shared = import(&chain(
        40,
        |next| json!({"properties": {"a": next, "b": next}}),
    ));
    assert!(shared.outline().len() < 10_000);
}
