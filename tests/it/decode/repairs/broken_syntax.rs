//! JSON that is cut off, or too broken to have only one meaning, is rejected.

use structout_runtime::{LlmOutput, ViolationKind};

use super::{DOOR, DRAFT, Ticket, assert_rejects};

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
