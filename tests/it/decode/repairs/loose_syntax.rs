//! Replies that are not strictly JSON but have only one meaning, such as Python's syntax.

use std::collections::BTreeMap;

use structout_runtime::RepairKind::{
    Escape, Literal, PlainForm, PythonLiteral, Quotes, RepeatedKey,
};

use super::alignment::One;
use super::{DOOR, assert_rejects, assert_repairs, ticket};

fn text(x: &str) -> One<String> {
    One { x: x.to_owned() }
}

#[test]
fn a_needless_escape_is_dropped() {
    assert_repairs(r#"{"x":"it\'s"}"#, text("it's"), &[("x", Escape)]);

    let quoted = serde_json::to_string(DOOR).unwrap();
    for reply in [&quoted, &quoted[1..quoted.len() - 1]] {
        assert_repairs(reply, ticket("Door sticks"), &[("", Escape)]);
    }

    assert_repairs(r#"{\"x\":\"a\\\"b\\n\"}"#, text("a\"b\n"), &[("", Escape)]);

    // A string that only starts like JSON stays a string.
    assert_repairs(
        r#""[1] says so""#,
        "[1] says so".to_owned(),
        &[("", PlainForm)],
    );
}

#[test]
fn literals_are_read_in_any_letter_case_and_fractions_without_their_zero() {
    assert_repairs(r#"{"x":.5}"#, One { x: 0.5 }, &[("x", Literal)]);
    assert_repairs(r#"{"x":-.5e1}"#, One { x: -5.0 }, &[("x", Literal)]);
    assert_repairs(r#"{"x":TRUE}"#, One { x: true }, &[("x", Literal)]);
    assert_repairs(r#"{"x":NULL}"#, One { x: None::<u8> }, &[("x", Literal)]);
    assert_rejects::<One<u8>>(r#"{"x":.5}"#, "must be an integer");

    for x in [".", "5.", ".5.5", "NONE"] {
        assert_rejects::<One<Option<f64>>>(&format!(r#"{{"x":{x}}}"#), "malformed");
    }
}

#[test]
fn a_python_tuple_is_a_list_and_a_number_in_parentheses_is_not() {
    assert_repairs(
        r#"{"x":(1, 2)}"#,
        One { x: vec![1_u8, 2] },
        &[("x", PythonLiteral)],
    );
    assert_repairs(
        r#"{"x":(1,)}"#,
        One { x: vec![1_u8] },
        &[("x", PythonLiteral)],
    );
    assert_repairs(
        "(1, true)",
        (1_u8, true),
        &[("", PythonLiteral), ("", PlainForm), ("value", PlainForm)],
    );

    for x in ["(5)", "(1, 2]", "[1, 2)"] {
        assert_rejects::<One<Vec<i8>>>(&format!(r#"{{"x":{x}}}"#), "malformed");
    }
}

#[test]
fn a_string_in_triple_quotes_keeps_the_quotes_inside_it() {
    assert_repairs(
        r#"{"x":"""a "b" ""c"" d"""}"#,
        text(r#"a "b" ""c"" d"#),
        &[("x", Quotes)],
    );
    assert_repairs(r#"{"x":'''it's'''}"#, text("it's"), &[("x", Quotes)]);
    assert_repairs(r#"{"x":""""""}"#, text(""), &[("x", Quotes)]);
    assert_rejects::<One<String>>(r#"{"x":"""a"}"#, "cut off");
}

#[test]
fn a_key_may_be_repeated_with_the_same_value() {
    assert_repairs(
        r#"{"x":[1],"x":[1]}"#,
        One { x: vec![1_u8] },
        &[("", RepeatedKey)],
    );

    let map = BTreeMap::from([("a".to_owned(), 1_u8)]);
    assert_repairs(
        r#"{"x":{"a":1,"a":1}}"#,
        One { x: map },
        &[("x", RepeatedKey), ("x", PlainForm)],
    );
    assert_rejects::<One<u8>>(r#"{"x":1,"x":1,"x":2}"#, "given more than once");
}
