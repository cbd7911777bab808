//! Replies that are not strictly JSON but have only one meaning, such as Python's syntax.

use std::collections::BTreeMap;

use structout_runtime::RepairKind::{
    BareKey, ByteOrderMark, Comment, Escape, FullWidth, Literal, PlainForm, PythonLiteral, Quotes,
    RawControl, RepeatedKey, TrailingComma,
};

use super::{DOOR, OneField, assert_rejects, assert_repairs, ticket};

/// Returns the expected value for a reply whose field is the string `x`.
fn text(x: &str) -> OneField<String> {
    OneField { x: x.to_owned() }
}

#[test]
fn loose_json_syntax_is_repaired() {
    // Each case is a reply, the title that it gives, and the path and kind of its one repair.
    let cases = [
        (r#"{"title":"A","priority":2,}"#, "A", "", TrailingComma),
        (
            "{\"title\":\"A\", // it's \"A\" }\n\"priority\":2}",
            "A",
            "",
            Comment,
        ),
        (r#"{"title":/* } */"A","priority":2}"#, "A", "", Comment),
        (
            r#"{'title':'It\'s "A"',"priority":2}"#,
            "It's \"A\"",
            "title",
            Quotes,
        ),
        (
            r#"{“title”:“It's A”,"priority":2}"#,
            "It's A",
            "title",
            Quotes,
        ),
        (r#"{"title":"A",priority:2}"#, "A", "priority", BareKey),
        (
            "{\"title\":\"A\nB\",\"priority\":2}",
            "A\nB",
            "title",
            RawControl,
        ),
        (
            "\u{feff}{\"title\":\"A\",\"priority\":2}",
            "A",
            "",
            ByteOrderMark,
        ),
        (
            r#"｛"title"："门，坏了："，"priority"：2｝"#,
            "门，坏了：",
            "",
            FullWidth,
        ),
    ];

    for (reply, title, path, kind) in cases {
        assert_repairs(reply, ticket(title), &[(path, kind)]);
    }
}

#[test]
fn python_literals_are_read() {
    let repairs = ["items[0]", "items[1]", "items[2]"].map(|path| (path, PythonLiteral));

    assert_repairs(
        r#"{"items":[True,False,None]}"#,
        vec![Some(true), Some(false), None],
        &repairs,
    );
}

#[test]
fn a_needless_escape_is_dropped() {
    assert_repairs(r#"{"x":"it\'s"}"#, text("it's"), &[("x", Escape)]);

    // The whole reply is escaped as if it were a string, with and without the outer quotes.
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
    assert_repairs(r#"{"x":.5}"#, OneField { x: 0.5 }, &[("x", Literal)]);
    assert_repairs(r#"{"x":-.5e1}"#, OneField { x: -5.0 }, &[("x", Literal)]);
    assert_repairs(r#"{"x":TRUE}"#, OneField { x: true }, &[("x", Literal)]);
    assert_repairs(
        r#"{"x":NULL}"#,
        OneField { x: None::<u8> },
        &[("x", Literal)],
    );
    assert_rejects::<OneField<u8>>(r#"{"x":.5}"#, "must be an integer");

    for x in [".", "5.", ".5.5", "NONE"] {
        assert_rejects::<OneField<Option<f64>>>(&format!(r#"{{"x":{x}}}"#), "malformed");
    }
}

#[test]
fn a_python_tuple_is_a_list_and_a_number_in_parentheses_is_not() {
    assert_repairs(
        r#"{"x":(1, 2)}"#,
        OneField { x: vec![1_u8, 2] },
        &[("x", PythonLiteral)],
    );
    assert_repairs(
        r#"{"x":(1,)}"#,
        OneField { x: vec![1_u8] },
        &[("x", PythonLiteral)],
    );
    assert_repairs(
        "(1, true)",
        (1_u8, true),
        &[("", PythonLiteral), ("", PlainForm), ("value", PlainForm)],
    );

    for x in ["(5)", "(1, 2]", "[1, 2)"] {
        assert_rejects::<OneField<Vec<i8>>>(&format!(r#"{{"x":{x}}}"#), "malformed");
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
    assert_rejects::<OneField<String>>(r#"{"x":"""a"}"#, "cut off");
}

#[test]
fn a_key_may_be_repeated_with_the_same_value() {
    assert_repairs(
        r#"{"x":[1],"x":[1]}"#,
        OneField { x: vec![1_u8] },
        &[("", RepeatedKey)],
    );

    let map = BTreeMap::from([("a".to_owned(), 1_u8)]);
    assert_repairs(
        r#"{"x":{"a":1,"a":1}}"#,
        OneField { x: map },
        &[("x", RepeatedKey), ("x", PlainForm)],
    );
    assert_rejects::<OneField<u8>>(r#"{"x":1,"x":1,"x":2}"#, "given more than once");
}
