//! Each repair, and each place where reading stops rather than guess.

mod aligning;
mod ambiguity;
mod forms;
mod limits;
mod meanings;
mod pieces;
mod spellings;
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

const DOOR: &str = r#"{"title":"Door sticks","priority":2}"#;
const DRAFT: &str = r#"{"title":"draft","priority":5}"#;

fn ticket(title: &str) -> Ticket {
    Ticket {
        title: title.to_owned(),
        priority: 2,
    }
}

/// The reply gives `expected` with exactly these repairs, and the exact setting refuses it at the same paths.
#[track_caller]
fn assert_mends<T: LlmOutput + Debug + PartialEq>(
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

    let refusals = T::parser().exact(true).parse(reply).err();
    let refused: Vec<_> = refusals
        .iter()
        .flat_map(|all| all.iter())
        .map(|refusal| refusal.path())
        .collect();
    assert_eq!(
        refused,
        repairs.iter().map(|(path, _)| *path).collect::<Vec<_>>(),
        "{reply}"
    );
}

#[track_caller]
fn assert_refuses<T: LlmOutput + Debug>(reply: &str, expected: &str) {
    let violations = T::parse(reply).expect_err(reply).to_string();
    assert!(violations.contains(expected), "{reply}: {violations}");
}

#[test]
fn a_regular_reply_needs_no_repair() {
    for reply in [
        DOOR,
        "\r\n{ \"priority\" : 2 ,\t\"title\" : \"Door\\u0020sticks\" }\n",
    ] {
        assert_mends(reply, ticket("Door sticks"), &[]);
    }
}

#[test]
fn the_answer_is_found_among_its_surroundings() {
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
        assert_mends(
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
        assert_refuses::<Ticket>(&reply, "two different answers");
    }
}

#[test]
fn an_answer_is_not_trusted_when_its_correction_is_cut_off() {
    assert_refuses::<Ticket>(
        &format!(r#"{DRAFT} Sorry, I meant {{"title":"Door st"#),
        "give exactly one",
    );
}

#[test]
fn a_draft_in_unfinished_reasoning_is_no_answer() {
    assert_refuses::<Ticket>(&format!("<think>Perhaps {DRAFT}"), "no JSON");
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
fn loose_syntax_is_read() {
    use RepairKind::{
        BareKey, ByteOrderMark, Comment, FullWidth, Quotes, RawControl, TrailingComma,
    };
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
        assert_mends(reply, ticket(title), &[(path, kind)]);
    }
}

#[test]
fn python_literals_are_read() {
    let repairs =
        ["items[0]", "items[1]", "items[2]"].map(|path| (path, RepairKind::PythonLiteral));
    assert_mends(
        r#"{"items":[True,False,None]}"#,
        vec![Some(true), Some(false), None],
        &repairs,
    );
}

#[test]
fn broken_syntax_is_not_guessed_at() {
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
    assert_refuses::<Ticket>(r#"{"priority":2,"title":"Roof le"#, "cut off");
    assert_refuses::<Ticket>(r#"{"title":"Roof","priority":2"#, "cut off");
    assert_refuses::<Vec<Ticket>>(&format!("[{DOOR},{DRAFT},"), "cut off");
}

#[test]
fn the_parts_of_a_broken_list_are_no_answer() {
    for reply in [
        format!("[{DOOR} {DRAFT}]"),
        format!("[oops, {DOOR}]"),
        format!("[{DOOR}, ...]"),
    ] {
        assert_refuses::<Vec<Ticket>>(&reply, "malformed");
    }
}

#[test]
fn well_formed_strings_come_through_byte_for_byte() {
    for title in [
        "<think>x</think>",
        "</think>",
        "```json\n{\"a\":1,}\n```",
        "// not /* a */ comment",
        " “curly” ‘quotes’ ｛full：width，｝ None ",
        "\u{feff}\t\u{2028}\\ Größe 雪 🧊",
    ] {
        let reply = serde_json::to_string(&ticket(title)).unwrap();
        assert_mends(&reply, ticket(title), &[]);
        assert_mends(
            &format!("Sure: {reply}"),
            ticket(title),
            &[("", RepairKind::Surroundings)],
        );
    }
    let pair = r#"{"priority":2,"title":"\ud83e\uddca"}"#;
    assert_mends(pair, ticket("🧊"), &[]);
}
