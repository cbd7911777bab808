//! Aligning valid JSON to the type, when it is not quite in the wire form that was asked for.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use structout_runtime::RepairKind::{
    ExtraField, LoneItem, MissingField, NestedJson, PlainForm, Spelling, Stringified, WholeNumber,
    Wrapper,
};
use structout_runtime::{LlmOutput, llm_output};

use super::{DOOR, OneField, Ticket, assert_rejects, assert_repairs, ticket};

#[llm_output]
#[derive(Debug, PartialEq)]
#[serde(rename_all = "snake_case")]
enum State {
    Open,
    InProgress,
}

#[llm_output]
#[derive(Debug, PartialEq)]
struct Booking {
    date: Option<String>,
    party_size: Option<u8>,
}

const PARTY_OF_FOUR: Booking = Booking {
    date: None,
    party_size: Some(4),
};

#[test]
fn numbers_and_booleans_are_read_from_strings() {
    assert_repairs(
        r#"{"x":"0.9"}"#,
        OneField { x: 0.9_f64 },
        &[("x", Stringified)],
    );
    assert_repairs(
        r#"{"x":"-12"}"#,
        OneField { x: -12_i8 },
        &[("x", Stringified)],
    );
    assert_repairs(
        r#"{"x":"False"}"#,
        OneField { x: false },
        &[("x", Stringified)],
    );
}

#[test]
fn a_whole_float_is_read_as_an_integer() {
    assert_repairs(r#"{"x":3.0}"#, OneField { x: 3_u32 }, &[("x", WholeNumber)]);
    assert_repairs(
        r#"{"x":1.2e3}"#,
        OneField { x: 1200_u32 },
        &[("x", WholeNumber)],
    );
}

#[test]
fn numbers_are_never_rounded_or_interpreted() {
    let not_integers = [
        "3.7",
        "3.0000000000000000001",
        r#""1,234""#,
        r#""1.000""#,
        r#""5 kg""#,
        r#""""#,
        "true",
    ];

    for x in not_integers {
        assert_rejects::<OneField<u32>>(&format!(r#"{{"x":{x}}}"#), "x: must be an integer");
    }

    for x in [r#""1,5""#, r#""90%""#, r#""NaN""#, "1e999"] {
        assert_rejects::<OneField<f64>>(&format!(r#"{{"x":{x}}}"#), "x: must be");
    }

    assert_rejects::<OneField<f32>>(r#"{"x":1e300}"#, "x: must be within the range");
    assert_rejects::<OneField<bool>>(r#"{"x":"yes"}"#, "x: must be true or false");
    assert_rejects::<OneField<bool>>(r#"{"x":1}"#, "x: must be true or false");
}

#[test]
fn integers_keep_every_digit() {
    assert_repairs(
        r#"{"x":18446744073709551615}"#,
        OneField { x: u64::MAX },
        &[],
    );
    assert_repairs(
        r#"{"x":"-9223372036854775808"}"#,
        OneField { x: i64::MIN },
        &[("x", Stringified)],
    );
    assert_repairs(
        r#"{"x":9007199254740993.0}"#,
        OneField {
            x: 9_007_199_254_740_993_u64,
        },
        &[("x", WholeNumber)],
    );
    assert_rejects::<OneField<u64>>(
        r#"{"x":18446744073709551616}"#,
        "x: must be at most 18446744073709551615",
    );
}

#[test]
fn letter_case_and_separators_are_repaired() {
    for x in ["InProgress", "in progress", "IN-PROGRESS"] {
        assert_repairs(
            &json!({ "x": x }).to_string(),
            OneField {
                x: State::InProgress,
            },
            &[("x", Spelling)],
        );
    }

    assert_repairs(
        r#"{"date":null,"partySize":4}"#,
        PARTY_OF_FOUR,
        &[("party_size", Spelling)],
    );
}

#[test]
fn an_unknown_enum_value_is_not_matched_to_the_nearest() {
    for x in ["opened", "in_progres", ""] {
        let reply = json!({ "x": x }).to_string();
        assert_rejects::<OneField<State>>(&reply, r#"x: must be one of "open", "in_progress""#);
    }
}

#[test]
fn a_choice_is_rejected_if_its_repair_is_ambiguous_or_changes_its_meaning() {
    #[llm_output]
    #[derive(Debug, PartialEq)]
    struct Code {
        #[llm(one_of("mW", "MW", "A", "12"))]
        x: String,
    }

    assert_repairs(r#"{"x":" A "}"#, Code { x: "A".into() }, &[("x", Spelling)]);

    for x in ["mw", "a", "A-", "1-2"] {
        assert_rejects::<Code>(&json!({ "x": x }).to_string(), "x: must be one of");
    }
}

#[test]
fn nested_json_is_read_from_a_string() {
    let reply = json!({ "x": DOOR }).to_string();
    assert_repairs(
        &reply,
        OneField {
            x: ticket("Door sticks"),
        },
        &[("x", NestedJson)],
    );
    assert_repairs(&reply, OneField { x: DOOR.to_owned() }, &[]);
    assert_repairs(
        r#"{"x":"[1, 2]"}"#,
        OneField { x: vec![1_u8, 2] },
        &[("x", NestedJson)],
    );
    assert_rejects::<OneField<Vec<u8>>>(r#"{"x":"[1, 2"}"#, "x: must be JSON itself");
}

#[test]
fn a_lone_item_is_read_as_a_list() {
    assert_repairs(
        r#"{"x":"open"}"#,
        OneField {
            x: vec![State::Open],
        },
        &[("x", LoneItem)],
    );
    assert_repairs(
        &format!(r#"{{"x":{DOOR}}}"#),
        OneField {
            x: vec![ticket("Door sticks")],
        },
        &[("x", LoneItem)],
    );

    for x in [r#""red, green""#, r#""""#, "null"] {
        assert_rejects::<OneField<Vec<String>>>(&format!(r#"{{"x":{x}}}"#), "x: must be a list");
    }
}

#[test]
fn a_list_is_not_read_as_one_item() {
    assert_rejects::<Ticket>(&format!("[{DOOR},{DOOR}]"), "must be an object");
    assert_rejects::<Ticket>(r#"["Door sticks",2]"#, "must be an object");
}

#[test]
fn a_needless_wrapper_object_is_removed() {
    for reply in [
        format!(r#"{{"ticket":{DOOR}}}"#),
        format!(r#"{{"name":"Ticket","arguments":{DOOR}}}"#),
    ] {
        assert_repairs(&reply, ticket("Door sticks"), &[("", Wrapper)]);
    }

    assert_rejects::<Ticket>(
        &format!(r#"{{"old":{DOOR},"new":{DOOR}}}"#),
        "none of the expected fields",
    );
}

#[test]
fn a_missing_nullable_field_is_null() {
    assert_repairs(
        r#"{"party_size":4}"#,
        PARTY_OF_FOUR,
        &[("date", MissingField)],
    );
    assert_rejects::<Ticket>(r#"{"title":"A"}"#, "priority: is missing");
}

#[test]
fn an_extra_field_is_dropped_unless_the_type_denies_it() {
    #[llm_output]
    #[derive(Debug)]
    #[serde(deny_unknown_fields)]
    struct Closed {
        x: u8,
    }

    assert_repairs(
        r#"{"x":1,"note":"hi"}"#,
        OneField { x: 1_u8 },
        &[("note", ExtraField)],
    );
    assert_rejects::<Closed>(r#"{"x":1,"note":"hi"}"#, "note: is not a field");
}

#[test]
fn an_extra_field_is_not_dropped_when_another_is_missing() {
    // The extra key may be the missing one under a wrong name.
    let expected = "party_size: is missing; people: is not a field";
    assert_rejects::<Booking>(r#"{"date":null,"people":4}"#, expected);
}

#[test]
fn a_duplicate_key_with_another_value_is_rejected() {
    // The second and third keys are other spellings of `x`.
    for duplicate in [r#""x":2"#, r#""X":2"#, r#""\u0078":2"#] {
        assert_rejects::<OneField<u8>>(
            &format!(r#"{{"x":1,{duplicate}}}"#),
            "x: is given more than once",
        );
    }

    assert_rejects::<OneField<BTreeMap<String, u8>>>(r#"{"x":{"a":1,"a":2}}"#, "repeats key 0");
    assert_rejects::<OneField<Value>>(r#"{"x":{"a":1,"a":2}}"#, "repeats a key");
}

#[test]
fn serdes_plain_form_is_accepted_for_a_type_rewritten_for_strict_mode() {
    let map = BTreeMap::from([("a".to_owned(), 1_u8)]);
    assert_repairs(r#"{"x":{"a":1}}"#, OneField { x: map }, &[("x", PlainForm)]);
    assert_repairs(
        r#"{"x":[1,true]}"#,
        OneField { x: (1_u8, true) },
        &[("x", PlainForm)],
    );
    assert_repairs(
        r#"{"x":{"a":[1]}}"#,
        OneField {
            x: json!({ "a": [1] }),
        },
        &[("x", PlainForm)],
    );
    assert_repairs(
        &format!("[{DOOR}]"),
        vec![ticket("Door sticks")],
        &[("", PlainForm)],
    );
    assert_repairs(r#""open""#, State::Open, &[("", PlainForm)]);
    assert_rejects::<OneField<(u8, bool)>>(r#"{"x":[1,true,2]}"#, "x: must be an object");
}

#[test]
fn a_reply_that_fits_two_variants_is_rejected() {
    #[llm_output]
    #[derive(Debug, PartialEq)]
    #[serde(untagged)]
    enum Contact {
        Mail { email: String },
        Call { phone: String },
    }

    assert_repairs(
        r#"{"x":{"phone":"1"}}"#,
        OneField {
            x: Contact::Call { phone: "1".into() },
        },
        &[],
    );
    assert_rejects::<OneField<Contact>>(
        r#"{"x":{"email":"a","phone":"1"}}"#,
        "x: fits more than one variant",
    );
}

#[test]
fn a_bad_list_item_is_reported_and_never_dropped() {
    #[llm_output]
    #[derive(Debug)]
    struct Batch {
        tickets: Vec<Ticket>,
        memo: String,
    }

    let reply =
        format!(r#"{{"memo":"","tickets":[{DOOR},{{"title":"B","priority":"soon"}},{DOOR}]}}"#);
    let violations = Batch::parse(&reply).unwrap_err();

    assert_eq!(
        violations.to_string(),
        r#"tickets[1].priority: must be an integer, but is "soon""#
    );
}

#[test]
fn an_echo_of_the_schema_or_an_error_object_is_not_a_value() {
    // Every field of `Booking` is optional, so any object could pass for an empty one.
    let echo = concat!(
        r#"{"type":"object","properties":"#,
        r#"{"date":{"type":"string"},"party_size":{"type":"integer"}}}"#,
    );

    assert_rejects::<Booking>(echo, "is the schema itself");
    assert_rejects::<Booking>(Booking::schema().as_json(), "is the schema itself");
    assert_rejects::<Booking>(
        r#"{"error":"no booking"}"#,
        "none of the expected fields: date, party_size",
    );
}

#[test]
fn a_repaired_value_is_still_checked() {
    assert_rejects::<Ticket>(
        "```\n{title: 'A', Priority: '9',}\n```",
        "priority: must be at most 5, but is 9",
    );
}
