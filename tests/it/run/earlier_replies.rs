//! Tests what an earlier reply means for the rest of its run: the list items of a truncated reply
//! must not be dropped, and a stream restarts when it has shown a draft.

use std::collections::BTreeMap;
use std::fmt::Debug;

use structout_runtime::model::{Finish, Reply};
use structout_runtime::stream::{Event, Item};
use structout_runtime::testing::Scripted;
use structout_runtime::{ErrorKind, LlmOutput, Violation, llm_output};

use crate::output::kinds::Untagged;
use crate::support::script::script;

#[llm_output]
#[derive(Debug, PartialEq)]
struct Line {
    #[llm(range(max = 99))]
    id: u8,
    note: String,
}

#[llm_output]
#[derive(Debug)]
struct Order {
    lines: Option<Vec<Line>>,
    #[llm(length(max = 2))]
    #[serde(default)]
    tags: Vec<String>,
}

/// Returns a reply that was cut off at the token cap.
fn truncated(text: &str) -> Reply {
    let mut reply = Reply::text(text);
    reply.finish = Finish::Length;
    reply
}

/// Returns the violations of the answer `second`, when it follows the truncated reply `first`.
async fn violations_after_truncation<T: LlmOutput + Debug + Send>(
    first: &str,
    second: &str,
) -> Vec<String> {
    let result = script([truncated(first), Reply::text(second)])
        .client()
        .extract::<T>("x")
        .reasks(0)
        .await;
    result
        .err()
        .iter()
        .flat_map(|error| error.violations())
        .map(Violation::to_string)
        .collect()
}

/// A truncated [`Order`] that has two whole lines.
const TWO_LINES: &str = concat!(
    r#"{"lines":[{"id":1,"note":"a long note on the first"},{"id":2,"#,
    r#""note":"and one on the second"},{"id":3,"no"#,
);

#[tokio::test]
async fn a_retry_that_drops_items_of_the_truncated_reply_is_reasked() {
    let replies = [
        truncated(r#"{"items":["nuts","milk","so"#),
        Reply::text(r#"["nuts"]"#),
        Reply::text(r#"["milk","nuts"]"#),
    ];

    let outcome = script(replies)
        .client()
        .extract::<Vec<String>>("x")
        .run()
        .await
        .unwrap();

    assert_eq!(outcome.value, ["milk", "nuts"]);
    assert!(outcome.report.notes[0].contains("token cap"));
    assert_eq!(
        outcome.report.attempts[1].violations[0].to_string(),
        concat!(
            r#"items: lacks items that your cut-off reply had, such as "milk"; "#,
            r#"give all of them, which are 2 or more, and shorten the texts instead"#,
        )
    );
}

#[tokio::test]
async fn dropped_items_are_found_wherever_their_list_is() {
    let swapped = r#"{"lines":[{"id":1,"note":"a"},{"id":3,"note":"c"}]}"#;
    for second in [
        r#"{"lines":[{"id":1,"note":"a"}]}"#,
        r#"{"lines":null}"#,
        swapped,
    ] {
        assert!(
            violations_after_truncation::<Order>(TWO_LINES, second).await[0]
                .starts_with("lines: lacks items"),
            "{second}"
        );
    }

    assert!(
        violations_after_truncation::<Vec<Vec<u8>>>("[[1],[2,3,4", "[[1],[2]]").await[0]
            .starts_with("items[1]: lacks")
    );
    // A map's entries count as items.
    assert_eq!(
        violations_after_truncation::<BTreeMap<String, u8>>(
            r#"{"a":1,"b":2,"c"#,
            r#"{"a":1,"c":3}"#
        )
        .await
        .len(),
        1
    );

    let renumbered = r#"[{"id":1,"note":"Buy milk"},{"id":2,"note":"Pay rent"}]"#;
    let tasks = r#"[{"id":1,"note":"Buy milk"},{"id":2,"note":"Call Bob"},{"id":3,"note":"Pay"#;
    assert_eq!(
        violations_after_truncation::<Vec<Line>>(tasks, renumbered)
            .await
            .len(),
        1
    );
    assert_eq!(
        violations_after_truncation::<Vec<u8>>("[5,5,7,5,7,9", "[5,7]")
            .await
            .len(),
        1
    );

    assert_eq!(
        violations_after_truncation::<Untagged>(r#"{"value":[1,2,3,"#, r#"{"value":true}"#)
            .await
            .len(),
        1
    );

    let series = "{\"id\":1,\"note\":\"a\"}\n{\"id\":2,\"note\":\"b\"}\n{\"id\":3";
    assert_eq!(
        violations_after_truncation::<Vec<Line>>(series, r#"[{"id":1,"note":"a"}]"#)
            .await
            .len(),
        1
    );
}

#[tokio::test]
async fn a_retry_may_shorten_texts_and_drop_what_was_wrong() {
    let none = Vec::<String>::new();
    assert_eq!(
        violations_after_truncation::<Order>(
            TWO_LINES,
            r#"{"lines":[{"id":2,"note":"b"},{"id":1,"note":"a"}]}"#
        )
        .await,
        none
    );

    let wordy = r#"["Fix the login","客户反映包裹到现在还没有送到","客"#;
    assert_eq!(
        violations_after_truncation::<Vec<String>>(wordy, r#"["包裹未到","Fix login"]"#).await,
        none
    );

    assert_eq!(
        violations_after_truncation::<Vec<u8>>("[7,7,7,7,7,", "[7]").await,
        none
    );
    assert_eq!(
        violations_after_truncation::<Vec<Line>>(r#"[{"id":100,"note":"a"},{"id""#, "[]").await,
        none
    );
    assert_eq!(
        violations_after_truncation::<Order>(
            r#"{"tags":["a","b","c","#,
            r#"{"lines":null,"tags":["a","c"]}"#
        )
        .await,
        none
    );
}

#[tokio::test]
async fn a_retry_may_drop_items_that_a_check_rejects() {
    let is_known = |ids: &Vec<u8>| {
        if ids.contains(&2) {
            Err(Violation::new("2 is unknown"))
        } else {
            Ok(())
        }
    };
    let model = script([
        truncated("[1,2,3"),
        Reply::text("[1,2]"),
        Reply::text("[1]"),
    ]);

    assert_eq!(
        model
            .client()
            .extract::<Vec<u8>>("x")
            .check(is_known)
            .await
            .unwrap(),
        [1]
    );
}

#[tokio::test]
async fn a_violation_on_one_item_lets_only_that_item_be_dropped() {
    let is_known = |ids: &Vec<u8>| match ids.iter().position(|id| *id == 2) {
        Some(index) => Err(Violation::new("is unknown").at(format!("[{index}]"))),
        None => Ok(()),
    };
    for (last, is_whole) in [("[1,3]", true), ("[1]", false)] {
        let model = script([
            truncated("[1,2,3,"),
            Reply::text("[1,2,3]"),
            Reply::text(last),
        ]);
        assert_eq!(
            model
                .client()
                .extract::<Vec<u8>>("x")
                .reasks(1)
                .check(is_known)
                .await
                .is_ok(),
            is_whole
        );
    }
}

#[tokio::test]
async fn the_rejected_value_is_the_one_that_the_checks_saw() {
    // "Cat 001" is repaired to the choice `cat_001` before the check runs.
    let call = Scripted::texts([r#"{"id":1,"note":"Cat 001"}"#])
        .client()
        .extract::<Line>("x");
    let call = call.choices("note", ["cat_001", "cat_002"]);

    let error = call
        .check(|_| Err(Violation::new("is unsure").needs_review()))
        .await
        .unwrap_err();

    assert_eq!(error.rejected::<Line>().unwrap().note, "cat_001");
}

/// Streams `reply`. Returns the text on the screen at the end, and how often it was cleared.
async fn screen(reply: &str) -> (String, usize) {
    let mut stream = Scripted::texts([reply])
        .client()
        .extract::<Line>("x")
        .stream();
    let mut screen = String::new();
    let mut restarts = 0;

    while let Some(event) = stream.next().await {
        match event.unwrap() {
            Event::Text { text, .. } => screen += &text,
            Event::Restart => {
                screen.clear();
                restarts += 1;
            }
            _ => {}
        }
    }

    (screen, restarts)
}

#[tokio::test]
async fn a_stream_starts_over_only_if_it_has_shown_something_other_than_the_value() {
    assert_eq!(
        screen(r#"{"note":"Draft"} Sorry: {"id":1,"note":"Final"}"#).await,
        ("Final".into(), 1)
    );
    assert_eq!(
        screen(r#"{"id":1,"note":"Final","note":"Final"}"#).await,
        ("Final".into(), 1)
    );
    assert_eq!(
        screen(r#"{"id":1,"note":"Final","aside":"Hm"}"#).await,
        ("Final".into(), 1)
    );
    assert_eq!(
        screen("```json\n{note: 'Final', id: 1.0,}\n``` See [1].").await,
        ("Final".into(), 0)
    );
}

#[tokio::test]
async fn the_items_since_the_last_restart_are_the_list() {
    let reply = r#"{"items":[{"id":1,"note":"Draft"}] Sorry.} {"items":[{"id":2,"note":"Final"}]}"#;
    let drafted = concat!(
        r#"{"items":[{"id":1,"note":"Draft"}],"Items":0} Sorry: {"items":[{"id":2,"#,
        r#""note":"Final"}]}"#,
    );
    for reply in [reply, drafted] {
        let mut items = Scripted::texts([reply])
            .client()
            .extract::<Vec<Line>>("x")
            .items();
        let mut kept = Vec::new();

        while let Some(item) = items.next().await {
            match item.unwrap() {
                Item::Valid { value, .. } => kept.push(value),
                Item::Restart => kept.clear(),
                _ => {}
            }
        }

        assert_eq!(
            kept,
            [Line {
                id: 2,
                note: "Final".into()
            }],
            "{reply}"
        );
    }
}

#[tokio::test]
async fn a_rule_that_panics_on_a_streamed_item_ends_the_run_with_its_report() {
    #[llm_output(rule = panics)]
    #[derive(Debug)]
    struct Panicking(u8);
    fn panics(_: &Panicking) -> Result<(), Violation> {
        panic!("a bug in a rule")
    }
    let mut items = Scripted::texts([r#"{"items":[1,2]}"#])
        .client()
        .extract::<Vec<Panicking>>("x")
        .items();

    let error = items.next().await.unwrap().unwrap_err();

    assert_eq!(
        (error.kind(), error.report().attempts.len()),
        (ErrorKind::CheckFailed, 1)
    );
}
