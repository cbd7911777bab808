//! How each form of JSON Schema is rewritten for strict mode, and how a reply is converted back and
//! validated.

use serde_json::{Value, json};
use structout_runtime::schema::Dialect;
use structout_runtime::{Output, RepairKind};

use super::{assert_strict, import, sent_schema, strict_schema_allows, violation_text};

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
    let contact = |way: &str| json!({"properties": {way: text}, "required": [way]});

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
    let record = json!({"properties": {"k": {"type": "integer"}}});
    let more = json!({"properties": {"z": {"type": "integer"}}, "required": ["z"]});
    let conditional =
        json!({"properties": {"d": record}, "if": true, "then": {"properties": {"d": more}}});

    assert_round_trip(conditional, json!({"d": {"k": 1, "z": 2}}));
    assert_round_trip(
        json!({"items": record, "contains": more}),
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
fn javascript_patterns_and_openapi_forms_are_supported() {
    // Each case is a property's schema, a valid value and an invalid one.
    let cases = [
        (
            json!({"type": "string", "pattern": r"^[\w-\.]+@\w-x$"}),
            json!("a-b.c@d-x"),
            json!("a b@d-x"),
        ),
        (
            json!({"type": "string", "pattern": "^[a-z&&]+$"}),
            json!("a&"),
            json!("A"),
        ),
        (
            json!({"type": "number", "minimum": 0, "exclusiveMinimum": true}),
            json!(0.5),
            json!(0),
        ),
        (
            json!({
                "$ref": "#/properties/a/$defs/Page[Größe]",
                "$defs": {"Page[Größe]": {"multipleOf": 2}},
            }),
            json!(2),
            json!(3),
        ),
    ];

    for (field, valid, invalid) in cases {
        assert_round_trip(field.clone(), valid);
        violation_text(
            &import(&with_field(field)),
            &json!({"a": invalid}).to_string(),
        );
    }
}

#[test]
fn a_deeply_nested_value_of_a_recursive_union_is_validated() {
    let step = |op: &str| {
        json!({
            "type": "object",
            "properties": {"of": {"$ref": "#"}, "op": {"const": op}},
            "required": ["of", "op"],
        })
    };
    let output = import(&json!({
        "anyOf": [step("add"), step("mul"), step("sub"), {"type": "integer", "multipleOf": 2}],
    }));
    let reply = |leaf| {
        json!({"value": (0..40).fold(json!(leaf), |of, _| json!({"of": of, "op": "sub"}))})
            .to_string()
    };

    assert!(output.parser().parse(&reply(2)).is_ok());
    assert!(violation_text(&output, &reply(1)).contains("breaks a demand"));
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
fn references_are_followed_in_every_draft() {
    let name = json!({"type": "string", "$anchor": "name"});
    let schemas = [
        json!({"$schema": "http://json-schema.org/draft-07/schema#", "definitions": {"a b/c": name},
            "properties": {"a": {"$ref": "#/definitions/a%20b~1c", "type": "integer"}}}),
        json!({"$schema": "https://json-schema.org/draft/2019-09/schema", "$defs": {"n": name},
            "properties": {"a": {"$ref": "#name", "minLength": 1}}}),
        json!({
            "$id": "https://example.com/order",
            "$defs": {"n": {"$id": "name", "type": "string"}},
            "properties": {"a": {"$ref": "https://example.com/name"}},
        }),
        json!({
            "$ref": "#/components/schemas/Order",
            "components": {
                "schemas": {
                    "Order": {"properties": {"a": {"$ref": "#/components/schemas/Name"}}},
                    "Name": name,
                },
            },
        }),
    ];

    for schema in schemas {
        assert_decodes(&schema, json!({"a": "b"}), json!({"a": "b"}));
    }
}

#[test]
fn a_schema_can_refer_to_its_own_root() {
    let folder = json!({
        "properties": {"inner": {"type": "array", "items": {"$ref": "#"}}},
        "required": ["inner"],
    });

    assert_decodes(
        &folder,
        json!({"inner": [{"inner": []}]}),
        json!({"inner": [{"inner": []}]}),
    );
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

#[test]
fn property_order_titles_and_descriptions_reach_the_model() {
    let text = r#"{"title": "review.verdict", "description": "Judges a review.", "properties": {
        "reasoning": {"type": "string", "description": "Think first."},
        "label": {"oneOf": [
            {"const": "spam", "title": "Sells something"},
            {"const": "fine", "description": "All else."}
        ]}
    }, "required": ["label", "reasoning"]}"#;
    let output = Output::from_json_schema(text).unwrap();

    assert_eq!(output.schema(Dialect::OpenAi).name(), "review_verdict");

    let outline = "// Judges a review.\n{\n  \"reasoning\": string, // Think first.\n  \
        \"label\": \"spam\" | \"fine\", // spam: Sells something\n    // fine: All else.\n}";
    assert_eq!(output.outline(), outline);
}

#[test]
fn a_keyword_that_cannot_be_sent_is_described_and_checked_locally() {
    // Each case is a property's schema, an invalid value as the model writes it, text that the
    // outline must have, and text that the violation must have.
    let cases = [
        (
            json!({"type": "integer", "multipleOf": 5}),
            json!(7),
            "multiple of 5",
            "a: it is not a multiple of 5",
        ),
        (
            json!({"type": "string", "pattern": "^(?!test)"}),
            json!("test"),
            "(?!test)",
            "a: it does not match",
        ),
        (
            json!({"type": "string", "not": {"const": "none"}}),
            json!("none"),
            "\"not\"",
            "is not allowed",
        ),
        (
            json!({"type": "number", "format": "float"}),
            json!(1e39),
            "number",
            "too large",
        ),
        (
            json!({"const": true}),
            json!(false),
            "Must be true",
            "a: is not valid: it must be true",
        ),
        (
            json!({"type": "string", "format": "date"}),
            json!("2026-02-30"),
            "YYYY-MM-DD",
            "a: must be a date",
        ),
        (
            json!({"type": "string", "format": "json-pointer"}),
            json!("b"),
            "json-pointer",
            "a: it is not a \"json-pointer\"",
        ),
        (
            json!({"items": {"type": "integer"}, "contains": {"const": 1}}),
            json!([2]),
            "contains",
            "a: has too few",
        ),
        (
            json!({"oneOf": [{"type": "integer"}, {"type": "number"}]}),
            json!(1),
            "number",
            "fits several",
        ),
        (
            json!({
                "properties": {"b": {"type": "string"}, "c": {"type": "string"}},
                "anyOf": [{"required": ["b"]}, {"required": ["c"]}],
            }),
            json!({"b": null, "c": null}),
            "anyOf",
            "a: must fit one of its alternatives, but: \"b\" is a required property; \"c\" is",
        ),
        (
            json!({
                "anyOf": [
                    {"type": "null"},
                    {"additionalProperties": {"prefixItems": [{"multipleOf": 2}]}},
                ],
            }),
            json!([{"key": "z", "value": {"item1": 2}}, {"key": "b", "value": {"item1": 3}}]),
            "multiple of 2",
            "a[1].value.item1: it is not a multiple of 2",
        ),
    ];

    for (field, written, described, message) in cases {
        let output = import(&with_field(field));
        assert_strict(&output);
        assert!(output.outline().contains(described), "{}", output.outline());

        let violations = violation_text(&output, &json!({"a": written}).to_string());
        assert!(violations.contains(message), "{violations}");
    }
}

#[test]
fn one_mistake_is_one_violation() {
    let output = import(&with_field(
        json!({"type": "array", "uniqueItems": true, "items": {"type": "integer", "maximum": 5}}),
    ));

    assert_eq!(
        violation_text(&output, r#"{"a": [9]}"#),
        "a[0]: must be at most 5, but is 9"
    );
    assert_eq!(
        violation_text(&output, r#"{"a": [1, 1.0]}"#),
        "a[1]: repeats item 0; the items must differ"
    );
}

#[test]
fn repairs_and_evidence_work_as_for_a_rust_type() {
    let output = import(&json!({"properties": {
        "issued": {"type": "string", "format": "date", "x-quoted": true},
        "prices": {"additionalProperties": {"type": "number", "x-quoted": true}},
        "tags": {"type": "array", "items": {"type": "string"}, "x-quoted": true},
        "urgency": {"enum": ["low", "high"]},
    }}));
    let parser = output.parser().source("3 March 2026: desk 1.200,00 €, oak");
    let reply = concat!(
        r#"{"issued": "2026-3-3", "prices": {"desk": "1200.0"}, "#,
        r#""tags": ["oak"], "urgency": "HIGH",}"#,
    );

    let parsed = parser.parse(reply).unwrap();
    assert_eq!(
        parsed.value,
        json!({
            "issued": "2026-03-03",
            "prices": {"desk": 1200},
            "tags": ["oak"],
            "urgency": "high",
        })
    );
    assert!(
        parsed
            .repairs
            .iter()
            .any(|repair| repair.kind == RepairKind::Spelling)
    );

    let found: Vec<_> = parsed
        .quotes
        .iter()
        .map(|evidence| (&*evidence.plain_path, evidence.text()))
        .collect();

    assert_eq!(
        found,
        [
            ("issued", "3 March 2026"),
            ("prices.desk", "1.200,00"),
            ("tags[0]", "oak")
        ]
    );
    assert!(
        parser
            .parse(&reply.replace("oak", "teak"))
            .unwrap_err()
            .to_string()
            .starts_with("tags[0]: must be copied")
    );
}

#[test]
fn the_structural_fingerprint_ignores_titles_and_descriptions() {
    let structure = |schema: Value| {
        import(&schema)
            .schema(Dialect::Gemini)
            .structural_fingerprint()
            .to_owned()
    };
    let plain = structure(json!({"properties": {"title": {"type": "string"}}}));

    assert_eq!(plain, "f77858c5cf2ad09e");
    assert_eq!(
        plain,
        structure(
            json!({"title": "A", "properties": {"title": {"type": "string", "description": "b"}}})
        )
    );
    assert_ne!(
        plain,
        structure(json!({"properties": {"title": {"type": "string", "x-quoted": true}}}))
    );
    assert_ne!(
        plain,
        structure(json!({"properties": {"title": {"type": "string", "not": {"const": ""}}}}))
    );
}
