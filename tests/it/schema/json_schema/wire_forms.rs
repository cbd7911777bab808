//! How each form of JSON Schema is rewritten for strict mode, and how a reply is converted back.

use serde_json::{Value, json};
use structout_runtime::schema::Dialect;

use super::{
    assert_decodes, assert_round_trip, import, sent_schema, strict_schema_allows, with_field,
};

#[test]
fn each_form_is_rewritten_for_strict_mode_and_converted_back() {
    // Each case is a property's schema, what the model writes for it, and the decoded value.
    let cases = [
        (
            json!({"type": ["string", "null"]}),
            json!(null),
            json!(null),
        ),
        (
            json!({"type": ["string", "integer"]}),
            json!("7"),
            json!("7"),
        ),
        (json!({"type": ["string", "integer"]}), json!(7), json!(7)),
        (json!({"type": "number"}), json!(5.0), json!(5)),
        // An `f64` cannot hold 2^53 + 1.
        (
            json!({"type": "number"}),
            json!(9_007_199_254_740_993_u64),
            json!(9_007_199_254_740_993_u64),
        ),
        (json!({"const": "yes"}), json!("yes"), json!("yes")),
        (
            json!({"enum": ["low", 2, 2.5, true, null]}),
            json!(2.5),
            json!(2.5),
        ),
        (json!({}), json!("{\"b\": [1]}"), json!({"b": [1]})),
        (json!(true), json!("\"text\""), json!("text")),
        (
            json!({"type": "array"}),
            json!(["1", "null"]),
            json!([1, null]),
        ),
        (
            json!({"type": "object"}),
            json!([{"key": "b", "value": "1"}]),
            json!({"b": 1}),
        ),
        (
            json!({"additionalProperties": {"type": "integer"}}),
            json!([{"key": "b", "value": 1}]),
            json!({"b": 1}),
        ),
        (
            json!({
                "patternProperties": {"^x-": {"type": "boolean"}},
                "additionalProperties": false,
            }),
            json!([{"key": "x-b", "value": true}]),
            json!({"x-b": true}),
        ),
        (
            json!({
                "properties": {"b": {"type": "string"}},
                "additionalProperties": {"type": "integer"},
            }),
            json!({"b": null, "other_properties": [{"key": "c", "value": 1}]}),
            json!({"c": 1}),
        ),
        (
            json!({"prefixItems": [{"type": "string"}, {"type": "integer"}]}),
            json!({"item1": "b", "item2": 1}),
            json!(["b", 1]),
        ),
        (
            json!({"items": [{"type": "string"}], "additionalItems": {"type": "integer"}}),
            json!(["b", 1]),
            json!(["b", 1]),
        ),
        (
            json!({
                "allOf": [
                    {"properties": {"b": {"type": "number"}}},
                    {"properties": {"b": {"type": "integer"}, "c": false}},
                ],
            }),
            json!({"b": 1}),
            json!({"b": 1}),
        ),
        (
            json!({
                "anyOf": [
                    {"type": "string", "maxLength": 2},
                    {"type": "string", "pattern": "^long"},
                ],
            }),
            json!("longer"),
            json!("longer"),
        ),
        (
            json!({
                "properties": {"kind": {"type": "string"}},
                "if": {"properties": {"kind": {"const": "card"}}},
                "then": {"properties": {"last4": {"type": "integer"}}, "required": ["last4"]},
            }),
            json!({"kind": "card", "last4": 1234}),
            json!({"kind": "card", "last4": 1234}),
        ),
    ];

    for (field, written, value) in cases {
        assert_decodes(
            &with_field(field),
            json!({"a": written}),
            json!({"a": value}),
        );
    }
}

#[test]
fn branches_that_look_alike_on_the_wire_keep_their_values() {
    let text = json!({"type": "string"});
    let result = |ok, data: &Value| {
        json!({
            "properties": {"ok": {"const": ok}, "data": data},
            "required": ["ok", "data"],
        })
    };
    let contact = |key: &str| json!({"properties": {key: text}, "required": [key]});

    // Each case is a property's schema, and values that must each come back unchanged.
    let cases = [
        (
            json!({"anyOf": [{"anyOf": [{"not": {}}, text]}, {"type": "null"}]}),
            vec![json!("123"), json!(null)],
        ),
        (
            json!({"type": ["object", "array", "string"]}),
            vec![json!([]), json!({}), json!({"b": []}), json!("[]")],
        ),
        (
            json!({"anyOf": [{"items": text}, {"type": "array"}]}),
            vec![json!([1, "2"])],
        ),
        (
            json!({"anyOf": [{"additionalProperties": text}, {"type": "object"}]}),
            vec![json!({"b": 1})],
        ),
        (
            json!({"anyOf": [result(true, &json!({})), result(false, &text)]}),
            vec![json!({"ok": false, "data": "404"})],
        ),
        (
            json!({"properties": {"name": text}, "anyOf": [contact("email"), contact("phone")]}),
            vec![
                json!({"email": "b", "phone": "c"}),
                json!({"name": "b", "phone": "c"}),
            ],
        ),
    ];

    for (field, values) in cases {
        for value in values {
            assert_round_trip(field.clone(), value);
        }
    }
}

#[test]
fn a_property_that_is_allowed_outside_properties_can_still_be_written() {
    let with_k = json!({"properties": {"k": {"type": "integer"}}});
    let with_z = json!({"properties": {"z": {"type": "integer"}}, "required": ["z"]});
    let conditional =
        json!({"properties": {"d": with_k}, "if": true, "then": {"properties": {"d": with_z}}});

    assert_round_trip(conditional, json!({"d": {"k": 1, "z": 2}}));
    assert_round_trip(
        json!({"items": with_k, "contains": with_z}),
        json!([{"k": 1}, {"z": 2}]),
    );
    assert_round_trip(
        json!({"properties": {"k": {}}, "additionalProperties": true}),
        json!({"k": 1, "j": 2}),
    );
    assert_round_trip(
        json!({"type": "object", "required": ["k"]}),
        json!({"k": 1, "j": 2}),
    );
}

#[test]
fn a_constant_property_cannot_be_null_even_with_a_default() {
    let tagged = import(&json!({"properties": {"kind": {"const": "dog", "default": "dog"}}}));
    assert!(!strict_schema_allows(&tagged, r#"{"kind": null}"#));
}

#[test]
fn a_root_that_is_not_an_object_is_wrapped_and_unwrapped() {
    assert_decodes(
        &json!({"type": "array", "items": {"type": "integer"}}),
        json!({"items": [1]}),
        json!([1]),
    );
    assert_decodes(
        &json!({"enum": ["a", "b"]}),
        json!({"value": "b"}),
        json!("b"),
    );
    assert_decodes(
        &json!({"type": "object", "properties": {}}),
        json!({}),
        json!({}),
    );
}

#[test]
fn a_null_optional_property_is_omitted_and_its_default_is_not_filled_in() {
    let schema = json!({
        "properties": {
            "unit": {"type": "string", "default": "cm"},
            "note": {"type": ["string", "null"]},
        },
    });

    assert_decodes(
        &schema,
        json!({"unit": null, "note": null}),
        json!({"note": null}),
    );

    let description =
        &sent_schema(&import(&schema), Dialect::OpenAi)["properties"]["unit"]["description"];
    assert_eq!(description, "Default: \"cm\"\nNull leaves it out.");
}

#[test]
fn a_one_of_branch_is_merged_with_its_sibling_keywords() {
    let schema = with_field(json!({
        "properties": {"cents": {"type": "integer"}},
        "required": ["cents"],
        "oneOf": [
            {
                "properties": {"kind": {"const": "card"}, "last4": {"type": "string"}},
                "required": ["kind"],
            },
            {"properties": {"kind": {"const": "cash"}}, "required": ["kind"]},
        ],
    }));
    let card = json!({"a": {"cents": 5, "kind": "card"}});

    assert_decodes(
        &schema,
        json!({"a": {"cents": 5, "kind": "card", "last4": null}}),
        card.clone(),
    );
    assert_eq!(
        import(&schema)
            .parser()
            .parse(&card.to_string())
            .unwrap()
            .value,
        card
    );
}
