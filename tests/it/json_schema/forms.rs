use serde_json::{Value, json};
use structout_runtime::schema::Dialect;
use structout_runtime::{Output, RepairKind};

use super::{assert_strict, import, is_sayable, sent, violations};

/// A model that keeps to the strict schema can write `reply`, and it gives `value` with no repair.
#[track_caller]
fn assert_reads(schema: &Value, reply: Value, value: Value) {
    let output = import(schema);
    assert_strict(&output);
    assert!(
        is_sayable(&output, &reply.to_string()),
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

fn with_field(field: Value) -> Value {
    json!({"type": "object", "properties": {"a": field}, "required": ["a"]})
}

#[test]
fn each_form_is_lowered_and_lifted_back() {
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
            json!({"patternProperties": {"^x-": {"type": "boolean"}}, "additionalProperties": false}),
            json!([{"key": "x-b", "value": true}]),
            json!({"x-b": true}),
        ),
        (
            json!({"properties": {"b": {"type": "string"}}, "additionalProperties": {"type": "integer"}}),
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
            json!({"allOf": [{"properties": {"b": {"type": "number"}}}, {"properties": {"b": {"type": "integer"}, "c": false}}]}),
            json!({"b": 1}),
            json!({"b": 1}),
        ),
        (
            json!({"anyOf": [{"type": "string", "maxLength": 2}, {"type": "string", "pattern": "^long"}]}),
            json!("longer"),
            json!("longer"),
        ),
        (
            json!({"properties": {"kind": {"type": "string"}}, "if": {"properties": {"kind": {"const": "card"}}},
                "then": {"properties": {"last4": {"type": "integer"}}, "required": ["last4"]}}),
            json!({"kind": "card", "last4": 1234}),
            json!({"kind": "card", "last4": 1234}),
        ),
    ];
    for (field, written, value) in cases {
        assert_reads(
            &with_field(field),
            json!({"a": written}),
            json!({"a": value}),
        );
    }
}

#[test]
fn branches_that_look_alike_on_the_wire_keep_their_values() {
    let text = json!({"type": "string"});
    let result = |ok, data: &Value| json!({"properties": {"ok": {"const": ok}, "data": data}, "required": ["ok", "data"]});
    let contact = |way: &str| json!({"properties": {way: text}, "required": [way]});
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
        values
            .into_iter()
            .for_each(|value| assert_round_trip(field.clone(), value));
    }
}

#[track_caller]
fn assert_round_trip(field: Value, value: Value) {
    let (schema, value) = (with_field(field), json!({"a": value}));
    let reply = import(&schema).reply_for(&value).unwrap();
    assert_reads(&schema, serde_json::from_str(&reply).unwrap(), value);
}

#[test]
fn a_property_that_is_named_elsewhere_is_offered() {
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
    let tagged = import(&json!({"properties": {"kind": {"const": "dog", "default": "dog"}}}));
    assert!(!is_sayable(&tagged, r#"{"kind": null}"#));
}

#[test]
fn the_spellings_of_javascript_and_openapi_are_read() {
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
            json!({"$ref": "#/properties/a/$defs/Page[Größe]", "$defs": {"Page[Größe]": {"multipleOf": 2}}}),
            json!(2),
            json!(3),
        ),
    ];
    for (field, right, wrong) in cases {
        assert_round_trip(field.clone(), right);
        violations(
            &import(&with_field(field)),
            &json!({"a": wrong}).to_string(),
        );
    }
}

#[test]
fn a_deep_value_of_a_recursive_union_gets_its_verdict() {
    let step = |op: &str| json!({"type": "object", "properties": {"of": {"$ref": "#"}, "op": {"const": op}}, "required": ["of", "op"]});
    let output = import(
        &json!({"anyOf": [step("add"), step("mul"), step("sub"), {"type": "integer", "multipleOf": 2}]}),
    );
    let reply = |leaf| {
        json!({"value": (0..40).fold(json!(leaf), |of, _| json!({"of": of, "op": "sub"}))})
            .to_string()
    };
    assert!(output.parser().parse(&reply(2)).is_ok());
    assert!(violations(&output, &reply(1)).contains("breaks a demand"));
}

#[test]
fn a_root_that_is_no_object_is_wrapped_and_unwrapped() {
    assert_reads(
        &json!({"type": "array", "items": {"type": "integer"}}),
        json!({"items": [1]}),
        json!([1]),
    );
    assert_reads(
        &json!({"enum": ["a", "b"]}),
        json!({"value": "b"}),
        json!("b"),
    );
    assert_reads(
        &json!({"type": "object", "properties": {}}),
        json!({}),
        json!({}),
    );
}

#[test]
fn an_optional_property_is_left_out_and_its_default_is_not_made_up() {
    let schema = json!({"properties": {"unit": {"type": "string", "default": "cm"}, "note": {"type": ["string", "null"]}}});
    assert_reads(
        &schema,
        json!({"unit": null, "note": null}),
        json!({"note": null}),
    );
    let description = &sent(&import(&schema), Dialect::OpenAi)["properties"]["unit"]["description"];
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
        json!({"$id": "https://example.com/order", "$defs": {"n": {"$id": "name", "type": "string"}},
            "properties": {"a": {"$ref": "https://example.com/name"}}}),
        json!({"$ref": "#/components/schemas/Order",
            "components": {"schemas": {"Order": {"properties": {"a": {"$ref": "#/components/schemas/Name"}}}, "Name": name}}}),
    ];
    for schema in schemas {
        assert_reads(&schema, json!({"a": "b"}), json!({"a": "b"}));
    }
    let folder = json!({"properties": {"inner": {"type": "array", "items": {"$ref": "#"}}}, "required": ["inner"]});
    assert_reads(
        &folder,
        json!({"inner": [{"inner": []}]}),
        json!({"inner": [{"inner": []}]}),
    );
}

#[test]
fn a_branch_is_joined_with_what_stands_beside_it() {
    let schema = with_field(json!({
        "properties": {"cents": {"type": "integer"}}, "required": ["cents"],
        "oneOf": [
            {"properties": {"kind": {"const": "card"}, "last4": {"type": "string"}}, "required": ["kind"]},
            {"properties": {"kind": {"const": "cash"}}, "required": ["kind"]},
        ],
    }));
    let card = json!({"a": {"cents": 5, "kind": "card"}});
    assert_reads(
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
fn the_order_and_the_words_of_the_author_reach_the_model() {
    let text = r#"{"title": "review.verdict", "description": "Judges a review.", "properties": {
        "reasoning": {"type": "string", "description": "Think first."},
        "label": {"oneOf": [{"const": "spam", "title": "Sells something"}, {"const": "fine", "description": "All else."}]}
    }, "required": ["label", "reasoning"]}"#;
    let output = Output::from_json_schema(text).unwrap();
    assert_eq!(output.schema(Dialect::OpenAi).name(), "review_verdict");
    let outline = "// Judges a review.\n{\n  \"reasoning\": string, // Think first.\n  \
        \"label\": \"spam\" | \"fine\", // spam: Sells something\n    // fine: All else.\n}";
    assert_eq!(output.outline(), outline);
}

#[test]
fn what_cannot_be_sent_is_said_in_words_and_checked_here() {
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
            json!({"properties": {"b": {"type": "string"}, "c": {"type": "string"}}, "anyOf": [{"required": ["b"]}, {"required": ["c"]}]}),
            json!({"b": null, "c": null}),
            "anyOf",
            "a: must fit one of its alternatives, but: \"b\" is a required property; \"c\" is",
        ),
        (
            json!({"anyOf": [{"type": "null"}, {"additionalProperties": {"prefixItems": [{"multipleOf": 2}]}}]}),
            json!([{"key": "z", "value": {"item1": 2}}, {"key": "b", "value": {"item1": 3}}]),
            "multiple of 2",
            "a[1].value.item1: it is not a multiple of 2",
        ),
    ];
    for (field, written, said, message) in cases {
        let output = import(&with_field(field));
        assert_strict(&output);
        assert!(output.outline().contains(said), "{}", output.outline());
        let violations = violations(&output, &json!({"a": written}).to_string());
        assert!(violations.contains(message), "{violations}");
    }
}

#[test]
fn one_mistake_is_one_violation() {
    let output = import(&with_field(
        json!({"type": "array", "uniqueItems": true, "items": {"type": "integer", "maximum": 5}}),
    ));
    assert_eq!(
        violations(&output, r#"{"a": [9]}"#),
        "a[0]: must be at most 5, but is 9"
    );
    assert_eq!(
        violations(&output, r#"{"a": [1, 1.0]}"#),
        "a[1]: repeats item 0; the items must differ"
    );
}

#[test]
fn repairs_and_evidence_are_those_of_a_rust_type() {
    let output = import(&json!({"properties": {
        "issued": {"type": "string", "format": "date", "x-quoted": true},
        "prices": {"additionalProperties": {"type": "number", "x-quoted": true}},
        "tags": {"type": "array", "items": {"type": "string"}, "x-quoted": true},
        "urgency": {"enum": ["low", "high"]},
    }}));
    let parser = output.parser().source("3 March 2026: desk 1.200,00 €, oak");
    let reply = r#"{"issued": "2026-3-3", "prices": {"desk": "1200.0"}, "tags": ["oak"], "urgency": "HIGH",}"#;
    let parsed = parser.parse(reply).unwrap();
    assert_eq!(
        parsed.value,
        json!({"issued": "2026-03-03", "prices": {"desk": 1200}, "tags": ["oak"], "urgency": "high"})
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
fn a_structural_fingerprint_is_of_the_schema_without_its_words() {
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
