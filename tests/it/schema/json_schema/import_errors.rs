//! A schema that cannot be imported is an error that gives its location, and importing is bounded
//! and fetches nothing.

use serde_json::{Map, Value, json};
use structout_runtime::Output;

use super::import;
use crate::support::server::{Response, Server};

/// Returns the error for a schema that must not import, as text.
#[track_caller]
fn import_error(schema: impl ToString) -> String {
    Output::from_json_schema(&schema.to_string())
        .unwrap_err()
        .to_string()
}

#[test]
fn an_invalid_or_unsupported_schema_is_rejected_with_its_location() {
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
        assert!(
            import_error(&schema).contains(message),
            "{}",
            import_error(&schema)
        );
    }

    assert_eq!(
        import_error(r#"{"properties": {"a": {}, "a": true}}"#),
        "#/properties/a: this key is given twice"
    );
    assert!(import_error("{\n\"type\": \"string\",\n}").contains("trailing comma at line 3"));
}

#[tokio::test]
async fn a_remote_reference_is_never_fetched() {
    let server = Server::always(Response::json(200, &json!({"type": "string"}))).await;
    let address = format!("{}/name.json", server.url());
    let error =
        Output::from_json_schema(&json!({"items": {"$ref": address}}).to_string()).unwrap_err();

    assert_eq!(error.location(), Some("#/items/$ref"));

    let _ = import(&json!({"$schema": address, "type": "string"}));
    assert_eq!(server.connections(), 0);
}

/// Returns a schema with a chain of `length` definitions. `link` makes each from a `$ref` to the
/// next.
fn chain(length: usize, link: impl Fn(Value) -> Value) -> Value {
    let to = |index: usize| json!({"$ref": format!("#/$defs/{index}")});
    let mut defs: Map<_, _> = (0..length)
        .map(|index| (index.to_string(), link(to(index + 1))))
        .collect();
    defs.insert(length.to_string(), json!({"type": "string"}));
    json!({"$defs": defs, "$ref": "#/$defs/0"})
}

#[test]
fn a_schema_that_expands_exponentially_or_nests_too_deeply_is_rejected() {
    let two_ways = |index| {
        json!({
            "oneOf": [
                {"properties": {format!("a{index}"): {}}},
                {"properties": {format!("b{index}"): {}}},
            ],
        })
    };
    let large_pattern = |index| json!({"pattern": format!(r"\p{{L}}{{1,100}}{index}")});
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
            json!({"items": (0..40).map(large_pattern).collect::<Vec<_>>()}),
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
        assert!(
            import_error(&schema).contains(message),
            "{}",
            import_error(&schema)
        );
    }
}

#[test]
fn a_definition_is_written_once_however_often_it_is_used() {
    let shared = import(&chain(
        40,
        |next| json!({"properties": {"a": next, "b": next}}),
    ));

    assert!(shared.outline().len() < 10_000);
}
