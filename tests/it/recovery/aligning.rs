//! JSON that is not quite the shape that was asked for.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use structout_runtime::RepairKind::{
    ExtraField, LoneItem, MissingField, NestedJson, PlainForm, Spelling, Stringified, WholeNumber,
    Wrapper,
};
use structout_runtime::{LlmOutput, llm_output};

use super::{DOOR, Ticket, assert_mends, assert_refuses, ticket};

#[llm_output]
#[derive(Debug, PartialEq)]
pub(super) struct One<T> {
    pub(super) x: T,
}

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

const FOUR: Booking = Booking {
    date: None,
    party_size: Some(4),
};

#[test]
fn numbers_and_booleans_are_read_from_strings() {
    assert_mends(r#"{"x":"0.9"}"#, One { x: 0.9_f64 }, &[("x", Stringified)]);
    assert_mends(r#"{"x":"-12"}"#, One { x: -12_i8 }, &[("x", Stringified)]);
    assert_mends(r#"{"x":"False"}"#, One { x: false }, &[("x", Stringified)]);
}

#[test]
fn a_whole_number_is_an_integer() {
    assert_mends(r#"{"x":3.0}"#, One { x: 3_u32 }, &[("x", WholeNumber)]);
    assert_mends(r#"{"x":1.2e3}"#, One { x: 1200_u32 }, &[("x", WholeNumber)]);
}

#[test]
fn numbers_are_never_rounded_or_interpreted() {
    let unclear = [
        "3.7",
        "3.0000000000000000001",
        r#""1,234""#,
        r#""1.000""#,
        r#""5 kg""#,
        r#""""#,
        "true",
    ];
    for x in unclear {
        assert_refuses::<One<u32>>(&format!(r#"{{"x":{x}}}"#), "x: must be an integer");
    }
    for x in [r#""1,5""#, r#""90%""#, r#""NaN""#, "1e999"] {
        assert_refuses::<One<f64>>(&format!(r#"{{"x":{x}}}"#), "x: must be");
    }
    assert_refuses::<One<f32>>(r#"{"x":1e300}"#, "x: must be within the range");
    assert_refuses::<One<bool>>(r#"{"x":"yes"}"#, "x: must be true or false");
    assert_refuses::<One<bool>>(r#"{"x":1}"#, "x: must be true or false");
}

#[test]
fn integers_keep_every_digit() {
    assert_mends(r#"{"x":18446744073709551615}"#, One { x: u64::MAX }, &[]);
    assert_mends(
        r#"{"x":"-9223372036854775808"}"#,
        One { x: i64::MIN },
        &[("x", Stringified)],
    );
    assert_mends(
        r#"{"x":9007199254740993.0}"#,
        One {
            x: 9_007_199_254_740_993_u64,
        },
        &[("x", WholeNumber)],
    );
    assert_refuses::<One<u64>>(
        r#"{"x":18446744073709551616}"#,
        "x: must be at most 18446744073709551615",
    );
}

#[test]
fn letter_case_and_separators_are_mended() {
    for x in ["InProgress", "in progress", "IN-PROGRESS"] {
        assert_mends(
            &json!({ "x": x }).to_string(),
            One {
                x: State::InProgress,
            },
            &[("x", Spelling)],
        );
    }
    assert_mends(
        r#"{"date":null,"partySize":4}"#,
        FOUR,
        &[("party_size", Spelling)],
    );
}

#[test]
fn an_unknown_enum_value_is_not_matched_to_the_nearest() {
    for x in ["opened", "in_progres", ""] {
        let reply = json!({ "x": x }).to_string();
        assert_refuses::<One<State>>(&reply, r#"x: must be one of "open", "in_progress""#);
    }
}

#[test]
fn a_spelling_with_two_readings_or_another_meaning_is_refused() {
    #[llm_output]
    #[derive(Debug, PartialEq)]
    struct Code {
        #[llm(one_of("mW", "MW", "A", "12"))]
        x: String,
    }
    assert_mends(r#"{"x":" A "}"#, Code { x: "A".into() }, &[("x", Spelling)]);
    for x in ["mw", "a", "A-", "1-2"] {
        assert_refuses::<Code>(&json!({ "x": x }).to_string(), "x: must be one of");
    }
}

#[test]
fn nested_json_is_read_from_a_string() {
    let reply = json!({ "x": DOOR }).to_string();
    assert_mends(
        &reply,
        One {
            x: ticket("Door sticks"),
        },
        &[("x", NestedJson)],
    );
    assert_mends(&reply, One { x: DOOR.to_owned() }, &[]);
    assert_mends(
        r#"{"x":"[1, 2]"}"#,
        One { x: vec![1_u8, 2] },
        &[("x", NestedJson)],
    );
    assert_refuses::<One<Vec<u8>>>(r#"{"x":"[1, 2"}"#, "x: must be JSON itself");
}

#[test]
fn one_item_stands_for_a_list() {
    assert_mends(
        r#"{"x":"open"}"#,
        One {
            x: vec![State::Open],
        },
        &[("x", LoneItem)],
    );
    assert_mends(
        &format!(r#"{{"x":{DOOR}}}"#),
        One {
            x: vec![ticket("Door sticks")],
        },
        &[("x", LoneItem)],
    );
    for x in [r#""red, green""#, r#""""#, "null"] {
        assert_refuses::<One<Vec<String>>>(&format!(r#"{{"x":{x}}}"#), "x: must be a list");
    }
}

#[test]
fn a_list_does_not_stand_for_one_item() {
    assert_refuses::<Ticket>(&format!("[{DOOR},{DOOR}]"), "must be an object");
    assert_refuses::<Ticket>(r#"["Door sticks",2]"#, "must be an object");
}

#[test]
fn a_needless_wrapper_is_taken_off() {
    for reply in [
        format!(r#"{{"ticket":{DOOR}}}"#),
        format!(r#"{{"name":"Ticket","arguments":{DOOR}}}"#),
    ] {
        assert_mends(&reply, ticket("Door sticks"), &[("", Wrapper)]);
    }
    assert_refuses::<Ticket>(
        &format!(r#"{{"old":{DOOR},"new":{DOOR}}}"#),
        "none of the expected fields",
    );
}

#[test]
fn a_missing_nullable_field_is_null() {
    assert_mends(r#"{"party_size":4}"#, FOUR, &[("date", MissingField)]);
    assert_refuses::<Ticket>(r#"{"title":"A"}"#, "priority: is missing");
}

#[test]
fn an_extra_field_is_dropped_unless_the_type_denies_it() {
    #[llm_output]
    #[derive(Debug)]
    #[serde(deny_unknown_fields)]
    struct Closed {
        x: u8,
    }
    assert_mends(
        r#"{"x":1,"note":"hi"}"#,
        One { x: 1_u8 },
        &[("note", ExtraField)],
    );
    assert_refuses::<Closed>(r#"{"x":1,"note":"hi"}"#, "note: is not a field");
}

#[test]
fn a_missing_and_an_extra_field_are_a_misspelt_key() {
    let expected = "party_size: is missing; people: is not a field";
    assert_refuses::<Booking>(r#"{"date":null,"people":4}"#, expected);
}

#[test]
fn a_repeated_key_is_refused() {
    for again in [r#""x":2"#, r#""X":2"#, r#""\u0078":2"#] {
        assert_refuses::<One<u8>>(
            &format!(r#"{{"x":1,{again}}}"#),
            "x: is given more than once",
        );
    }
    assert_refuses::<One<BTreeMap<String, u8>>>(r#"{"x":{"a":1,"a":2}}"#, "repeats key 0");
    assert_refuses::<One<Value>>(r#"{"x":{"a":1,"a":2}}"#, "repeats a key");
}

#[test]
fn the_plain_serde_form_of_a_lowered_type_is_read() {
    let map = BTreeMap::from([("a".to_owned(), 1_u8)]);
    assert_mends(r#"{"x":{"a":1}}"#, One { x: map }, &[("x", PlainForm)]);
    assert_mends(
        r#"{"x":[1,true]}"#,
        One { x: (1_u8, true) },
        &[("x", PlainForm)],
    );
    assert_mends(
        r#"{"x":{"a":[1]}}"#,
        One {
            x: json!({ "a": [1] }),
        },
        &[("x", PlainForm)],
    );
    assert_mends(
        &format!("[{DOOR}]"),
        vec![ticket("Door sticks")],
        &[("", PlainForm)],
    );
    assert_mends(r#""open""#, State::Open, &[("", PlainForm)]);
    assert_refuses::<One<(u8, bool)>>(r#"{"x":[1,true,2]}"#, "x: must be an object");
}

#[test]
fn a_reply_that_could_be_either_variant_is_refused() {
    #[llm_output]
    #[derive(Debug, PartialEq)]
    #[serde(untagged)]
    enum Contact {
        Mail { email: String },
        Call { phone: String },
    }
    assert_mends(
        r#"{"x":{"phone":"1"}}"#,
        One {
            x: Contact::Call { phone: "1".into() },
        },
        &[],
    );
    assert_refuses::<One<Contact>>(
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
fn the_schema_itself_is_no_value() {
    let echo = r#"{"type":"object","properties":{"date":{"type":"string"},"party_size":{"type":"integer"}}}"#;
    assert_refuses::<Booking>(echo, "is the schema itself");
    assert_refuses::<Booking>(Booking::schema().as_json(), "is the schema itself");
    assert_refuses::<Booking>(
        r#"{"error":"no booking"}"#,
        "none of the expected fields: date, party_size",
    );
}

#[test]
fn a_repaired_value_is_still_checked() {
    assert_refuses::<Ticket>(
        "```\n{title: 'A', Priority: '9',}\n```",
        "priority: must be at most 5, but is 9",
    );
}
