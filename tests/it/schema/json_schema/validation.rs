//! A reply is validated against the original schema, even for keywords that strict mode lacks.

use serde_json::json;

use super::{assert_round_trip, assert_strict, import, violation_text, with_field};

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
fn a_mistake_is_reported_once_although_both_schemas_check_it() {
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

        let output = import(&with_field(field));
        let reply = json!({"a": invalid}).to_string();
        assert!(output.parser().parse(&reply).is_err(), "{reply}");
    }
}

#[test]
fn a_deeply_nested_value_of_a_recursive_union_is_validated() {
    let operation = |op: &str| {
        json!({
            "type": "object",
            "properties": {"of": {"$ref": "#"}, "op": {"const": op}},
            "required": ["of", "op"],
        })
    };
    let output = import(&json!({
        "anyOf": [
            operation("add"),
            operation("mul"),
            operation("sub"),
            {"type": "integer", "multipleOf": 2},
        ],
    }));

    // Trying all three operations at each of the 40 levels would take exponential time.
    let reply = |leaf| {
        json!({"value": (0..40).fold(json!(leaf), |of, _| json!({"of": of, "op": "sub"}))})
            .to_string()
    };

    assert!(output.parser().parse(&reply(2)).is_ok());
    assert!(violation_text(&output, &reply(1)).contains("breaks a demand"));
}

#[test]
fn a_format_is_checked_under_every_draft() {
    for (format, valid, invalid) in [
        ("idn-email", "zoë@bücher.example", "2962"),
        ("idn-hostname", "bücher.example", "not a host"),
        ("json-pointer", "/a", "a"),
    ] {
        for draft in ["draft-04", "draft-07", "draft/2020-12"] {
            let mut schema = with_field(json!({"type": "string", "format": format}));
            schema["$schema"] = format!("https://json-schema.org/{draft}/schema").into();
            let output = import(&schema);

            let parsed = output.parser().parse(&json!({"a": valid}).to_string());
            assert_eq!(parsed.unwrap().value, json!({"a": valid}));

            let violation = violation_text(&output, &json!({"a": invalid}).to_string());
            assert!(violation.contains(format), "{draft}: {violation}");
        }
    }
}

#[test]
fn a_number_keeps_every_digit_or_is_a_violation() {
    // The second field is free-form JSON, which the model writes in a string.
    for (field, quote) in [(json!({"type": "number"}), ""), (json!({}), "\"")] {
        let output = import(&with_field(field));
        let reply = |number: &str| format!(r#"{{"a": {quote}{number}{quote}}}"#);

        for number in [
            "1234567890123456789012",
            "-9223372036854775809",
            "12345678901234567.89",
            "0.1234567890123456789012",
            "1e-400",
        ] {
            let violation = violation_text(&output, &reply(number));
            assert!(violation.starts_with("a: "), "{violation}");
        }

        for (number, value) in [
            ("18446744073709551615", json!(u64::MAX)),
            ("6.02e23", json!(6.02e23)),
            ("1000000000000000000000", json!(1e21)),
            ("0.30000000000000004", json!(0.1 + 0.2)),
            ("0.10000000000000001", json!(0.1)),
            ("-19.900000000000000000000", json!(-19.9)),
        ] {
            let parsed = output.parser().parse(&reply(number)).unwrap();
            assert_eq!(parsed.value["a"], value);
        }
    }
}
