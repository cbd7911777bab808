//! Importing a schema takes bounded time and space, however the schema expands.

use serde_json::{Map, Value, json};

use super::{import, import_error};

/// Returns a schema with a chain of `length` definitions. `link` makes each from a `$ref` to the
/// next.
fn chain(length: usize, link: impl Fn(Value) -> Value) -> Value {
    let reference = |index: usize| json!({"$ref": format!("#/$defs/{index}")});
    let mut defs: Map<_, _> = (0..length)
        .map(|index| (index.to_string(), link(reference(index + 1))))
        .collect();
    defs.insert(length.to_string(), json!({"type": "string"}));
    json!({"$defs": defs, "$ref": "#/$defs/0"})
}

#[test]
fn a_schema_that_expands_exponentially_or_nests_too_deeply_is_rejected() {
    let two_branches = |index| {
        json!({
            "oneOf": [
                {"properties": {format!("a{index}"): {}}},
                {"properties": {format!("b{index}"): {}}},
            ],
        })
    };
    let large_pattern = |index| json!({"pattern": format!(r"\p{{L}}{{1,100}}{index}")});

    // Each case is a schema, and text that its error must have.
    let cases = [
        (
            json!({"allOf": (0..40).map(two_branches).collect::<Vec<_>>()}),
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
        let error = import_error(&schema);
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn a_definition_is_written_once_however_often_it_is_used() {
    // Inlining each definition would make 2^40 copies of the last one.
    let output = import(&chain(
        40,
        |next| json!({"properties": {"a": next, "b": next}}),
    ));

    assert!(output.outline().len() < 10_000);
}
