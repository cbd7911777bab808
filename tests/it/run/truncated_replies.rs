//! Tests that the answer that follows a truncated reply may not drop its list items or its text.

use std::collections::BTreeMap;
use std::fmt::Debug;

use structout_runtime::model::{Finish, Reply};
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
async fn an_answer_that_drops_items_of_the_truncated_reply_is_reasked() {
    let replies = [
        truncated(r#"{"items":["nuts","milk","so"#),
        Reply::text(r#"["nuts"]"#),
        Reply::text(r#"["milk","soy","nuts"]"#),
    ];

    let outcome = script(replies)
        .client()
        .extract::<Vec<String>>("x")
        .run()
        .await
        .unwrap();

    assert_eq!(outcome.value, ["milk", "soy", "nuts"]);
    assert!(outcome.report.notes[0].contains("token cap"));
    assert_eq!(
        outcome.report.attempts[1].violations[0].to_string(),
        concat!(
            r#"items: lacks items that your cut-off reply had, such as "milk", "so"; "#,
            r#"give all of them, which are 3 or more, and shorten the texts instead"#,
        )
    );
}

#[tokio::test]
async fn dropped_items_are_found_wherever_their_list_is() {
    for second in [
        r#"{"lines":[{"id":1,"note":"a"}]}"#,
        r#"{"lines":null}"#,
        r#"{"lines":[{"id":1,"note":"a"},{"id":3,"note":"c"}]}"#,
    ] {
        let in_field = violations_after_truncation::<Order>(TWO_LINES, second).await;
        assert!(in_field[0].starts_with("lines: lacks items"), "{second}");
    }

    let in_list = violations_after_truncation::<Vec<Vec<u8>>>("[[1],[2,3,4", "[[1],[2]]").await;
    assert!(in_list[0].starts_with("items[1]: lacks"));

    let first = r#"{"a":1,"b":2,"c"#;
    let in_map =
        violations_after_truncation::<BTreeMap<String, u8>>(first, r#"{"a":1,"c":3}"#).await;
    assert_eq!(in_map.len(), 1);

    let first = r#"{"value":[1,2,3,"#;
    let in_variant = violations_after_truncation::<Untagged>(first, r#"{"value":true}"#).await;
    assert_eq!(in_variant.len(), 1);

    let first = "{\"id\":1,\"note\":\"a\"}\n{\"id\":2,\"note\":\"b\"}\n{\"id\":3";
    let in_json_lines =
        violations_after_truncation::<Vec<Line>>(first, r#"[{"id":1,"note":"a"}]"#).await;
    assert_eq!(in_json_lines.len(), 1);
}

#[tokio::test]
async fn a_dropped_item_is_found_though_another_has_its_id_or_its_value() {
    let first = r#"[{"id":1,"note":"Buy milk"},{"id":2,"note":"Call Bob"},{"id":3,"note":"Pay"#;
    let renumbered = r#"[{"id":1,"note":"Buy milk"},{"id":2,"note":"Pay rent"}]"#;
    let same_id = violations_after_truncation::<Vec<Line>>(first, renumbered).await;
    assert_eq!(same_id.len(), 1);

    let same_value = violations_after_truncation::<Vec<u8>>("[5,5,7,5,7,9", "[5,7]").await;
    assert_eq!(same_value.len(), 1);
}

/// Asserts that the answer `second` is accepted after the truncated reply `first`.
async fn assert_accepted<T: LlmOutput + Debug + Send>(first: &str, second: &str) {
    let violations = violations_after_truncation::<T>(first, second).await;
    assert!(violations.is_empty(), "{second}: {violations:?}");
}

#[tokio::test]
async fn the_next_answer_may_reorder_items_and_shorten_their_texts() {
    let shortened = r#"{"lines":[{"id":2,"note":"b"},{"id":1,"note":"a"},{"id":3,"note":"c"}]}"#;
    assert_accepted::<Order>(TWO_LINES, shortened).await;

    // The Chinese item has no spaces between its words.
    let wordy = r#"["Fix the login","客户反映包裹到现在还没有送到","客"#;
    assert_accepted::<Vec<String>>(wordy, r#"["包裹未到","Fix login","退款"]"#).await;
}

#[tokio::test]
async fn the_next_answer_may_drop_items_that_were_wrong() {
    // The model was caught in a loop.
    assert_accepted::<Vec<u8>>("[7,7,7,7,7,", "[7]").await;

    // The id is out of range.
    assert_accepted::<Vec<Line>>(r#"[{"id":100,"note":"a"},{"id":101,"no"#, "[]").await;

    // The list is past its maximum length.
    let too_many = r#"{"tags":["a","b","c","#;
    assert_accepted::<Order>(too_many, r#"{"lines":null,"tags":["a","c"]}"#).await;
}

#[tokio::test]
async fn the_next_answer_may_drop_items_that_a_check_rejects() {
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

    let ids = model
        .client()
        .extract::<Vec<u8>>("x")
        .check(is_known)
        .await
        .unwrap();

    assert_eq!(ids, [1]);
}

#[tokio::test]
async fn a_violation_on_one_item_lets_only_that_item_be_dropped() {
    let is_known = |ids: &Vec<u8>| match ids.iter().position(|id| *id == 2) {
        Some(index) => Err(Violation::new("is unknown").at(format!("[{index}]"))),
        None => Ok(()),
    };
    for (last, is_accepted) in [("[1,3]", true), ("[1]", false)] {
        let model = script([
            truncated("[1,2,3,"),
            Reply::text("[1,2,3]"),
            Reply::text(last),
        ]);
        let call = model.client().extract::<Vec<u8>>("x").reasks(1);

        let result = call.check(is_known).await;

        assert_eq!(result.is_ok(), is_accepted, "{last}");
    }
}

#[tokio::test]
async fn the_item_that_was_cut_off_has_to_be_there() {
    for (first, lacking, whole) in [
        (r#"["Taxi","Hotel"#, r#"["Taxi"]"#, r#"["Taxi","Hotel"]"#),
        (
            r#"["Taxi","Hot"#,
            r#"["Taxi","Dinner"]"#,
            r#"["Hotel","Taxi"]"#,
        ),
        (
            r#"["Hotel Ber"#,
            r#"["Dinner with the whole team"]"#,
            r#"["Hotel Berlin for two nights"]"#,
        ),
        (r#"["Taxi",""#, r#"["Taxi"]"#, r#"["Taxi","Hotel"]"#),
    ] {
        let violations = violations_after_truncation::<Vec<String>>(first, lacking).await;
        assert!(violations[0].starts_with("items: lacks"), "{first}");
        assert_accepted::<Vec<String>>(first, whole).await;
    }

    let taxi = r#"{"id":1,"note":"Taxi"}"#;
    for open in [r#"{"note":"Hotel","id":2"#, r#"{"id":2,"note":"Ho"#, "{"] {
        let first = format!("[{taxi},{open}");
        let lacking = format!("[{taxi}]");
        let violations = violations_after_truncation::<Vec<Line>>(&first, &lacking).await;
        assert_eq!(violations.len(), 1, "{first}");

        let whole = format!(r#"[{taxi},{{"id":2,"note":"Hotel"}}]"#);
        assert_accepted::<Vec<Line>>(&first, &whole).await;
    }

    let in_number = violations_after_truncation::<Vec<u32>>("[10,2", "[10]").await;
    assert_eq!(in_number.len(), 1);
    assert_accepted::<Vec<u32>>("[10,2", "[10,25]").await;
}

#[tokio::test]
async fn a_text_that_was_cut_off_is_not_replaced_by_a_few_words() {
    #[llm_output]
    #[derive(Debug)]
    struct Translation {
        text: String,
    }

    async fn failure<T: LlmOutput + Send>(first: &str, second: &str) -> Option<ErrorKind> {
        let client = script([truncated(first), Reply::text(second)]).client();
        client
            .extract::<T>("x")
            .await
            .err()
            .map(|error| error.kind())
    }

    let start = "The tenant reports that water comes through the ceiling whenever it";
    for first in [start.to_owned(), format!(r#"{{"value":"{start}"#)] {
        for second in ["It is wet.", r#"{"value":"It is wet."}"#] {
            let kind = failure::<String>(&first, second).await;
            assert_eq!(kind, Some(ErrorKind::Truncated), "{first}");
        }

        let tighter = "The tenant says the ceiling leaks in the rain.";
        assert_eq!(failure::<String>(&first, tighter).await, None);
    }

    let first = format!(r#"{{"text":"{start}"#);
    let kind = failure::<Translation>(&first, r#"{"text":"It is wet."}"#).await;
    assert_eq!(kind, Some(ErrorKind::Truncated));

    // A text that is one of several fields may be shortened, and reasoning does not count as text.
    let first = format!(r#"{{"id":1,"note":"{start}"#);
    assert_eq!(
        failure::<Line>(&first, r#"{"id":1,"note":"Leak"}"#).await,
        None
    );
    assert_eq!(
        failure::<String>(&format!("<think>{start}"), "Yes.").await,
        None
    );
}

#[tokio::test]
async fn the_whole_answer_is_accepted_wherever_its_first_copy_was_cut_off() {
    #[llm_output]
    #[derive(Debug)]
    enum Meal {
        Lunch,
        LunchAndDinner,
    }

    #[llm_output]
    #[derive(Debug)]
    struct Day {
        meal: Meal,
        lines: Vec<Line>,
        cents: Vec<u32>,
        rooms: BTreeMap<String, bool>,
    }

    let whole = concat!(
        r#"[{"meal":"Lunch","lines":[{"id":1,"note":"Hotel"},{"note":"Hotel Berlin","id":12}],"#,
        r#""cents":[12,125],"rooms":[{"key":"a","value":true},{"key":"ab","value":false}]},"#,
        r#"{"meal":"LunchAndDinner","lines":[{"id":2,"note":"A taxi to the airport"}],"#,
        r#""cents":[7],"rooms":[]}]"#,
    );
    for end in 0..whole.len() {
        let violations = violations_after_truncation::<Vec<Day>>(&whole[..end], whole).await;
        assert!(violations.is_empty(), "{}: {violations:?}", &whole[..end]);
    }
}
