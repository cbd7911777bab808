//! Each repair that the decoder makes to a malformed reply, and each case where it rejects the
//! reply rather than guess.

mod alignment;
mod ambiguity;
mod formats;
mod fragments;
mod limits;
mod loose_syntax;
mod safe_repairs;
mod untagged;

use std::fmt::Debug;

use structout_runtime::{LlmOutput, RepairKind, ViolationKind, llm_output};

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
        .unwrap_or_else(|why| panic!("{reply}: {why}"));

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

/// Asserts that the reply is rejected, with `expected` in the text of its violations.
#[track_caller]
fn assert_rejects<T: LlmOutput + Debug>(reply: &str, expected: &str) {
    let violations = T::parse(reply).expect_err(reply).to_string();
    assert!(violations.contains(expected), "{reply}: {violations}");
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
fn the_answer_is_found_in_surrounding_text() {
    for reply in [
        format!("```json\n{DOOR}\n```"),
        format!("\u{c}{DOOR}"),
        format!("Here's the ticket: {DOOR} Anything else?"),
        format!("I filled in {{title}} as [the guide](https://example.com) says [1].\n{DOOR} :-}}"),
        format!(r#"With the settings {{"verbose":true}}, I get {DOOR}"#),
        format!("<think>First try: {DRAFT}. Too high.</think>\n{DOOR}"),
        format!("First try: {DRAFT}. Too high.</think>\n{DOOR}"),
        format!("First try: {{\"title\": oops</think>{DOOR}"),
        format!("<Reasoning>{{[\"</Reasoning>{DOOR}"),
        format!("{DOOR}\nOnce more: {DOOR}"),
    ] {
        assert_repairs(
            &reply,
            ticket("Door sticks"),
            &[("", RepairKind::Surroundings)],
        );
    }
}

#[test]
fn two_different_answers_are_a_violation() {
    for reply in [
        format!("{DRAFT}\n{DOOR}"),
        format!("```\n{DRAFT}\n```\nor\n```\n{DOOR}\n```"),
    ] {
        assert_rejects::<Ticket>(&reply, "two different answers");
    }
}

#[test]
fn an_answer_is_not_trusted_when_its_correction_is_cut_off() {
    assert_rejects::<Ticket>(
        &format!(r#"{DRAFT} Sorry, I meant {{"title":"Door st"#),
        "give exactly one",
    );
}

#[test]
fn a_draft_in_unfinished_reasoning_is_not_an_answer() {
    assert_rejects::<Ticket>(&format!("<think>Perhaps {DRAFT}"), "no JSON");
}

#[test]
fn a_reply_without_json_is_a_syntax_violation() {
    for reply in ["", " \n", "I cannot help with that.", "```json\n```"] {
        assert_eq!(
            Ticket::parse(reply).unwrap_err()[0].kind(),
            ViolationKind::Syntax,
            "{reply:?}"
        );
        assert!(
            String::parse(reply).is_err(),
            "{reply:?} is no string either"
        );
    }
}

#[test]
fn loose_json_syntax_is_repaired() {
    use RepairKind::{
        BareKey, ByteOrderMark, Comment, FullWidth, Quotes, RawControl, TrailingComma,
    };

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
    let repairs =
        ["items[0]", "items[1]", "items[2]"].map(|path| (path, RepairKind::PythonLiteral));

    assert_repairs(
        r#"{"items":[True,False,None]}"#,
        vec![Some(true), Some(false), None],
        &repairs,
    );
}

#[test]
fn broken_syntax_is_rejected_and_not_guessed_at() {
    for reply in [
        r#"{"title":"The "big" door","priority":2}"#,
        r#"{"title":Door,"priority":2}"#,
        r#"{"title":"A" "priority":2}"#,
        r#"{"title":"A",,"priority":2}"#,
        r#"{"title":"C:\dir","priority":2}"#,
        r#"{"title":"\ud83e","priority":2}"#,
        r#"{"title":"A","priority":NaN}"#,
        r#"{"title":"A","priority":02}"#,
        r#"{"title":"A","priority":2]"#,
        r#"{"title":"A","priority":2},"title":"B"}"#,
    ] {
        assert_eq!(
            Ticket::parse(reply).expect_err(reply)[0].kind(),
            ViolationKind::Syntax,
            "{reply}"
        );
    }
}

#[test]
fn a_cut_off_reply_is_never_completed() {
    assert_rejects::<Ticket>(r#"{"priority":2,"title":"Roof le"#, "cut off");
    assert_rejects::<Ticket>(r#"{"title":"Roof","priority":2"#, "cut off");
    assert_rejects::<Vec<Ticket>>(&format!("[{DOOR},{DRAFT},"), "cut off");
}

#[test]
fn the_items_of_a_broken_list_are_not_an_answer() {
    for reply in [
        format!("[{DOOR} {DRAFT}]"),
        format!("[oops, {DOOR}]"),
        format!("[{DOOR}, ...]"),
    ] {
        assert_rejects::<Vec<Ticket>>(&reply, "malformed");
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
