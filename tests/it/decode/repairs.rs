//! Each repair that the decoder makes to a malformed reply, and each case where it rejects the
//! reply rather than guess.

mod alignment;
mod ambiguity;
mod broken_syntax;
mod control_characters;
mod formats;
mod fragments;
mod limits;
mod loose_syntax;
mod safe_repairs;
mod surrounding_text;
mod untagged;

use std::fmt::Debug;

use structout_runtime::{LlmOutput, RepairKind, llm_output};

use super::assert_rejects;

// `OneField` puts any type in a field, so that a reply for it is `{"x": ...}`.
#[llm_output]
#[derive(Debug, PartialEq)]
struct OneField<T> {
    x: T,
}

#[llm_output]
#[derive(Debug, PartialEq)]
struct Ticket {
    title: String,
    #[llm(range(min = 1, max = 5))]
    priority: u8,
}

/// A valid reply, which decodes to `ticket("Door sticks")`.
const DOOR: &str = r#"{"title":"Door sticks","priority":2}"#;
/// A valid reply that a test never wants as the answer.
const DRAFT: &str = r#"{"title":"draft","priority":5}"#;

/// Returns a ticket with this title and priority 2.
fn ticket(title: &str) -> Ticket {
    Ticket {
        title: title.to_owned(),
        priority: 2,
    }
}

/// Asserts that the reply decodes to `expected` with exactly these repairs, each as its path and
/// kind, and that `exact(true)` rejects it at the same paths.
#[track_caller]
fn assert_repairs<T: LlmOutput + Debug + PartialEq>(
    reply: &str,
    expected: T,
    repairs: &[(&str, RepairKind)],
) {
    let parsed = T::parser()
        .parse(reply)
        .unwrap_or_else(|violations| panic!("{reply}: {violations}"));

    assert_eq!(parsed.value, expected, "{reply}");

    let made: Vec<_> = parsed
        .repairs
        .iter()
        .map(|repair| (repair.path.as_str(), repair.kind))
        .collect();

    assert_eq!(made, repairs, "{reply}");

    let violations = T::parser().exact(true).parse(reply).err();
    let rejected_paths: Vec<_> = violations
        .iter()
        .flat_map(|all| all.iter())
        .map(|violation| violation.path())
        .collect();

    assert_eq!(
        rejected_paths,
        repairs.iter().map(|(path, _)| *path).collect::<Vec<_>>(),
        "{reply}"
    );
}

#[test]
fn a_well_formed_reply_needs_no_repair() {
    for reply in [
        DOOR,
        "\r\n{ \"priority\" : 2 ,\t\"title\" : \"Door\\u0020sticks\" }\n",
    ] {
        assert_repairs(reply, ticket("Door sticks"), &[]);
    }
}

#[test]
fn well_formed_strings_are_preserved_byte_for_byte() {
    for title in [
        "<think>x</think>",
        "</think>",
        "```json\n{\"a\":1,}\n```",
        "// not /* a */ comment",
        " “curly” ‘quotes’ ｛full：width，｝ None ",
        "\u{feff}\t\u{2028}\\ Größe 雪 🧊",
    ] {
        let reply = serde_json::to_string(&ticket(title)).unwrap();
        assert_repairs(&reply, ticket(title), &[]);
        assert_repairs(
            &format!("Sure: {reply}"),
            ticket(title),
            &[("", RepairKind::Surroundings)],
        );
    }

    let surrogate_pair = r#"{"priority":2,"title":"\ud83e\uddca"}"#;
    assert_repairs(surrogate_pair, ticket("🧊"), &[]);
}
