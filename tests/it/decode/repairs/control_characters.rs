//! A control character that the model did not mean to write is a violation.

use std::collections::BTreeMap;

use serde_json::json;
use structout_runtime::LlmOutput;

use super::{OneField, assert_rejects, assert_repairs};

#[test]
fn an_unintended_control_character_is_a_violation() {
    // LaTeX with an unescaped backslash reads as a JSON escape, such as `\f` in `\frac`.
    for x in [
        r"$\frac{1}{2}$",
        r"a\u0000",
        r"\beta",
        r"$a \times b$",
        r"\text{a}",
        r"\rho",
        r"$a \neq b$",
        r"\nabla f",
        r"2 \times 3",
        r"$$x \to y$$",
    ] {
        assert_rejects::<OneField<String>>(
            &format!(r#"{{"x":"{x}"}}"#),
            "x: holds the control character",
        );
        assert_rejects::<OneField<serde_json::Value>>(
            &format!(r#"{{"x":["{x}"]}}"#),
            "x: holds the control character",
        );
        assert_rejects::<BTreeMap<String, u8>>(
            &format!(r#"{{"{x}":1}}"#),
            "key: holds the control character",
        );
    }
}

#[test]
fn tabs_and_line_breaks_that_do_not_look_like_latex_are_accepted() {
    assert_repairs(
        r#"{"x":"a\tb\r\nc costs $5\td"}"#,
        OneField {
            x: "a\tb\r\nc costs $5\td".to_owned(),
        },
        &[],
    );

    for x in ["echo $a\n\techo $b", "Tea\t$5\ncake\tlarge\t$6"] {
        assert_repairs(
            &json!({ "x": x }).to_string(),
            OneField { x: x.to_owned() },
            &[],
        );
    }
}

#[test]
fn a_control_character_is_accepted_only_if_the_source_has_it() {
    let parser = OneField::<String>::parser().source("page\u{c}break");

    assert!(parser.parse(r#"{"x":"page\fbreak"}"#).is_ok());
    assert!(parser.parse(r#"{"x":"\b"}"#).is_err());
}
