//! What each field attribute does to the schema, to a reply and to a value built by hand.

mod descriptions;
mod rules;
mod serde_derives;
mod validator_crate;

use std::collections::BTreeMap;

use serde_json::{Value, json};
use structout_runtime::{LlmOutput, ViolationKind, llm_output};

/// Returns every violation in a reply, worded as the model would read it.
fn violations_of<T: LlmOutput>(reply: &Value) -> Vec<String> {
    match T::parse(&reply.to_string()) {
        Ok(_) => Vec::new(),
        Err(violations) => violations.iter().map(ToString::to_string).collect(),
    }
}

/// Returns the schema of the property `name` of `T`.
fn property_schema<T: LlmOutput>(name: &str) -> Value {
    serde_json::to_value(T::schema()).unwrap()["properties"][name].clone()
}

/// Declares `Field`, a struct whose one field, `x`, has these attributes and this type.
macro_rules! field {
    ($(#[$attribute:meta])* $type:ty) => {
        #[llm_output]
        #[derive(Debug)]
        struct Field {
            $(#[$attribute])*
            x: $type,
        }
    };
}

/// Asserts that each of the listed values is valid as the field `x` of `T`.
#[track_caller]
fn assert_accepts<T: LlmOutput>(values: Value) {
    for x in values.as_array().unwrap() {
        let value = T::parse(&json!({ "x": x }).to_string())
            .unwrap_or_else(|violations| panic!("{x}: {violations}"));
        assert_eq!(value.check(), Ok(()), "{x}");
    }
}

/// Asserts that each of the listed values, as the field `x`, has one violation that starts with
/// `expected`. Parsing the reply and checking a value that serde alone has read must agree on it.
#[track_caller]
fn assert_rejects<T: LlmOutput>(values: Value, expected: &str) {
    for x in values.as_array().unwrap() {
        let reply = json!({ "x": x });
        let found = violations_of::<T>(&reply);

        assert!(
            found.len() == 1 && found[0].starts_with(expected),
            "{x}: {found:?}"
        );

        let by_hand: T = serde_json::from_value(reply).unwrap();
        assert_eq!(by_hand.check().unwrap_err().to_string(), found[0]);
    }
}

#[test]
fn range_includes_its_bounds() {
    field! { #[llm(range(min = -2, max = 5))] i32 }

    assert_accepts::<Field>(json!([-2, 0, 5]));
    assert_rejects::<Field>(json!([-3]), "x: must be at least -2, but is -3");
    assert_rejects::<Field>(json!([6]), "x: must be at most 5, but is 6");
    assert_eq!(
        property_schema::<Field>("x"),
        json!({ "type": "integer", "minimum": -2, "maximum": 5 })
    );
}

#[test]
fn exclusive_range_excludes_its_bounds() {
    field! { #[llm(range(exclusive_min = 0.0, exclusive_max = 1.0))] f64 }

    assert_accepts::<Field>(json!([0.001, 0.999]));
    assert_rejects::<Field>(json!([0.0, -1.0]), "x: must be above 0.0");
    assert_rejects::<Field>(json!([1.0]), "x: must be below 1.0");

    let expected = json!({ "type": "number", "exclusiveMinimum": 0.0, "exclusiveMaximum": 1.0 });
    assert_eq!(property_schema::<Field>("x"), expected);
}

#[test]
fn an_f32_can_equal_its_bound() {
    field! { #[llm(range(min = 0.1, max = 0.3))] f32 }
    assert_accepts::<Field>(json!([0.1, 0.3]));
    assert_rejects::<Field>(json!([0.31]), "x: must be at most 0.3");
}

#[test]
fn a_bound_can_be_a_constant_and_keeps_every_digit() {
    // Above 2^53, an `f64` cannot tell neighbouring integers apart.
    const TWO_TO_THE_53: u64 = 9_007_199_254_740_992;

    field! { #[llm(range(max = TWO_TO_THE_53))] u64 }

    assert_accepts::<Field>(json!([TWO_TO_THE_53]));
    assert_rejects::<Field>(
        json!([TWO_TO_THE_53 + 1]),
        "x: must be at most 9007199254740992",
    );
}

#[test]
fn length_counts_the_characters_of_a_string() {
    field! { #[llm(length(min = 2, max = 3))] String }

    assert_accepts::<Field>(json!(["ab", "雪雪雪", "🧊🧊"]));
    assert_rejects::<Field>(
        json!(["a", "🧊"]),
        "x: must have at least 2 characters, but has 1",
    );
    assert_rejects::<Field>(
        json!(["abcd"]),
        "x: must have at most 3 characters, but has 4",
    );
    assert_eq!(
        property_schema::<Field>("x"),
        json!({ "type": "string", "minLength": 2, "maxLength": 3 })
    );
}

#[test]
fn length_counts_the_items_of_a_list() {
    field! { #[llm(length(equal = 2))] Vec<bool> }

    assert_accepts::<Field>(json!([[true, true]]));
    assert_rejects::<Field>(json!([[true]]), "x: must have at least 2 items, but has 1");
    assert_rejects::<Field>(
        json!([[true, true, true]]),
        "x: must have at most 2 items, but has 3",
    );
}

#[test]
fn one_of_accepts_only_the_listed_strings() {
    field! { #[llm(one_of("low", "high"))] String }

    assert_accepts::<Field>(json!(["low", "high"]));
    assert_rejects::<Field>(
        json!(["lowest", ""]),
        r#"x: must be one of "low", "high", but is"#,
    );
    assert_eq!(
        property_schema::<Field>("x"),
        json!({ "type": "string", "enum": ["low", "high"] })
    );
}

#[test]
fn one_of_accepts_only_the_listed_integers() {
    field! { #[llm(one_of(-1, 15, 30))] i8 }
    assert_accepts::<Field>(json!([-1, 30]));
    assert_rejects::<Field>(json!([20]), "x: must be one of -1, 15, 30, but is 20");
    assert_eq!(property_schema::<Field>("x")["enum"], json!([-1, 15, 30]));
}

#[test]
fn pattern_matches_only_ascii_digits_as_json_schema_does() {
    field! { #[llm(pattern = r"^A-\d+$")] String }

    assert_accepts::<Field>(json!(["A-102"]));
    assert_rejects::<Field>(
        json!(["B-102", "A-102\n", "A-١٠٢"]),
        r#"x: must be "A-", then 1 or more digits"#,
    );
    assert_eq!(property_schema::<Field>("x")["pattern"], "^A-[0-9]+$");
}

#[test]
fn email_accepts_only_an_email_address() {
    field! { #[llm(email)] String }

    assert_accepts::<Field>(json!(["sales@example.com"]));
    assert_rejects::<Field>(
        json!(["sales", "a@b@example.com", ""]),
        "x: must be an email address",
    );
    assert_eq!(property_schema::<Field>("x")["format"], "email");
}

#[test]
fn url_accepts_only_http_and_https() {
    field! { #[llm(url)] String }

    assert_accepts::<Field>(json!(["http://example.com", "https://example.org/a?b=c"]));

    let others = json!([
        "ftp://example.com",
        "javascript:void(0)",
        "file:///a",
        "example.com",
        "https:a"
    ]);

    assert_rejects::<Field>(others, "x: must be an http or https URL");
}

#[test]
fn url_hosts_compares_the_parsed_host() {
    field! { #[llm(url(hosts("example.com")))] String }

    assert_accepts::<Field>(json!([
        "https://example.com/a",
        "https://EXAMPLE.com:8443/"
    ]));

    let lookalikes = json!([
        "https://example.com.example.org/",
        "https://example.com@example.org/",
        "https://example.org/example.com",
        "https://www.example.com/",
        "https://example.com\\@example.org/",
    ]);

    assert_rejects::<Field>(lookalikes, "x: must be an http or https URL on example.com");
}

#[test]
fn unique_reports_the_index_of_the_duplicate() {
    #[llm_output]
    #[derive(Debug)]
    struct Line {
        sku: String,
        units: u8,
    }

    field! { #[llm(unique)] Vec<Line> }

    let one = json!({ "sku": "a", "units": 1 });
    let two = json!({ "sku": "a", "units": 2 });
    assert_accepts::<Field>(json!([[], [one, two]]));
    assert_rejects::<Field>(json!([[one, two, one]]), "x[2]: repeats item 0");
}

#[test]
fn each_constrains_the_items_of_an_optional_list() {
    field! { #[llm(length(max = 2), each(length(max = 3)))] Option<Vec<String>> }

    assert_accepts::<Field>(json!([null, ["abc", "d"]]));
    assert_rejects::<Field>(
        json!([["abc", "defg"]]),
        "x[1]: must have at most 3 characters",
    );
    assert_rejects::<Field>(json!([["a", "b", "c"]]), "x: must have at most 2 items");
    assert_eq!(
        property_schema::<Field>("x")["anyOf"][0]["items"]["maxLength"],
        3
    );
}

#[test]
fn each_constrains_the_values_of_a_map() {
    field! { #[llm(each(range(max = 9)))] BTreeMap<String, u8> }

    assert_accepts::<Field>(json!([[{ "key": "a", "value": 9 }]]));
    assert_rejects::<Field>(
        json!([{ "a": 1, "b": 10 }]),
        "x[1].value: must be at most 9",
    );
}

#[test]
fn constraints_apply_through_aliases_and_newtypes() {
    #[llm_output]
    #[derive(Debug)]
    struct Sku(#[llm(length(min = 2))] String);

    type MaybeSku = Option<Box<Sku>>;
    field! { #[llm(length(max = 3))] MaybeSku }

    assert_accepts::<Field>(json!([null, "ab"]));
    assert_rejects::<Field>(json!(["a"]), "x: must have at least 2");
    assert_rejects::<Field>(json!(["abcd"]), "x: must have at most 3");
}

#[test]
fn trim_runs_before_the_checks_and_only_in_decoding() {
    field! { #[llm(length(min = 1, max = 2), trim)] String }

    let parsed = Field::parser()
        .exact(true)
        .parse(r#"{"x":" \n ok "}"#)
        .unwrap();

    assert_eq!((parsed.value.x.as_str(), parsed.repairs.len()), ("ok", 0));

    let blank = violations_of::<Field>(&json!({ "x": "  " }));
    assert_eq!(blank, ["x: must have at least 1 character, but has 0"]);

    let by_hand = Field { x: " ok ".into() };
    assert_eq!(
        by_hand.check().unwrap_err().to_string(),
        "x: must have at most 2 characters, but has 4"
    );
}

#[test]
fn quoted_accepts_only_text_that_a_source_has() {
    field! { #[llm(quoted)] Option<String> }

    let parser = Field::parser()
        .source("Order A-102 is\n  still unpaid.")
        .source("订单B7未付款");

    for x in [
        json!("A-102"),
        json!("is still unpaid"),
        json!("B7"),
        json!("未付"),
        json!(null),
    ] {
        assert!(parser.parse(&json!({ "x": x }).to_string()).is_ok(), "{x}");
    }

    // A quote is whole words in the source's letter case, and cannot span two sources.
    for x in ["A-103", "A-10", "02", "a-102", "", " ", "unpaid. 订单"] {
        let violations = parser.parse(&json!({ "x": x }).to_string()).unwrap_err();
        assert_eq!(
            (violations[0].path(), violations[0].kind()),
            ("x", ViolationKind::Quote),
            "{x:?}"
        );
    }
}

#[test]
fn without_a_source_quoted_is_refused_in_a_reply_and_skipped_by_check() {
    field! { #[llm(quoted)] String }

    let found = violations_of::<Field>(&json!({"x": "A-999"}));
    assert!(found[0].contains("has no source"), "{found:?}");
    assert_eq!(Field { x: "A-999".into() }.check(), Ok(()));
}

#[test]
fn an_unsent_constraint_is_described_and_checked_but_is_not_a_schema_keyword() {
    field! { #[llm(length(min = 1), unsent(length(max = 3)))] String }

    let expected = json!({
        "type": "string",
        "description": "Must have at most 3 characters.",
        "minLength": 1,
    });

    assert_eq!(property_schema::<Field>("x"), expected);
    assert_rejects::<Field>(json!(["abcd"]), "x: must have at most 3 characters");
}

#[test]
fn sensitive_values_stay_out_of_violations() {
    field! { #[llm(sensitive, email)] String }

    assert_rejects::<Field>(json!(["card 4111"]), "x: must be an email address");

    for x in [json!("card 4111"), json!(4111)] {
        let found = violations_of::<Field>(&json!({ "x": x }));
        assert!(found.len() == 1 && !found[0].contains("4111"), "{found:?}");
    }
}

#[test]
fn check_rejects_numbers_that_json_cannot_hold() {
    field! { f64 }

    for x in [f64::NAN, f64::INFINITY] {
        assert_eq!(
            Field { x }.check().unwrap_err().to_string(),
            "x: must be a finite number"
        );
    }

    assert!(u128::MAX.check().is_err());
}

#[test]
fn type_errors_and_constraint_violations_are_reported_together_under_wire_names() {
    #[llm_output]
    #[serde(rename_all = "camelCase")]
    struct Order {
        line_count: u8,
        #[llm(email)]
        #[serde(rename = "from")]
        sender: String,
        #[llm(each(range(min = 1)))]
        unit_prices: Vec<u32>,
    }

    let reply = json!({ "lineCount": "many", "from": "me", "unitPrices": [0, 4, -1] });
    let expected = [
        r#"lineCount: must be an integer, but is "many""#,
        r#"from: must be an email address, but is "me""#,
        "unitPrices[0]: must be at least 1, but is 0",
        "unitPrices[2]: must be at least 1, but is -1",
    ];

    assert_eq!(violations_of::<Order>(&reply), expected);
}
