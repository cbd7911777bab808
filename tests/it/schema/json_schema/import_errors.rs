//! A schema that cannot be imported is an error that gives its location.

use serde_json::{Value, json};
use structout_runtime::Output;

use super::{import, import_error};
use crate::support::server::{Response, Server};

#[test]
fn an_invalid_or_unsupported_schema_is_rejected_with_its_location() {
    // A JSON Pointer writes the slash in this property's name as `~1`.
    let field = |schema: Value| json!({"properties": {"a/b": schema}, "required": ["a/b"]});

    // Each case is a schema, and text that its error must have.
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
        let error = import_error(&schema);
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn a_schema_with_a_duplicate_key_or_invalid_json_is_rejected() {
    assert_eq!(
        import_error(r#"{"properties": {"a": {}, "a": true}}"#),
        "#/properties/a: this key is given twice"
    );
    assert!(import_error("{\n\"type\": \"string\",\n}").contains("trailing comma at line 3"));
}

// Importing never yields, so the server needs another thread on which to accept a connection.
#[tokio::test(flavor = "multi_thread")]
async fn a_remote_reference_is_never_fetched() {
    let server = Server::always(Response::json(200, &json!({"type": "string"}))).await;
    let address = format!("{}/name.json", server.url());

    let error =
        Output::from_json_schema(&json!({"items": {"$ref": address}}).to_string()).unwrap_err();

    assert_eq!(error.location(), Some("#/items/$ref"));

    // A `$schema` is not fetched either.
    let _ = import(&json!({"$schema": address, "type": "string"}));
    assert_eq!(server.connections(), 0);
}

#[test]
fn a_near_miss_of_x_quoted_is_rejected() {
    let schema = |key: &str, value: Value| {
        json!({"properties": {"id": {"type": "string", key: value}}}).to_string()
    };

    for key in [
        "x-quote", "x_quoted", "X-Quoted", "xQuoted", "x-qouted", "x-quotes", "quoted",
    ] {
        let error = Output::from_json_schema(&schema(key, json!(true))).unwrap_err();
        let message = error.to_string();
        assert!(message.contains(&format!("#/properties/id/{key}")), "{key}");
        assert!(message.contains("`x-quoted`"), "{message}");
    }

    // Other tools' keywords are ignored, and a property may have any name.
    for other in [
        schema("x-quota", json!(5)),
        schema("x-nullable", json!(true)),
        json!({"properties": {"quoted": true}, "default": {"x-quote": true}}).to_string(),
    ] {
        assert!(Output::from_json_schema(&other).is_ok(), "{other}");
    }
}
