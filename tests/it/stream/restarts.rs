//! Tests that a stream restarts when it has shown a draft that the same reply then replaces.

use std::fmt::Debug;

use structout_runtime::llm_output;
use structout_runtime::stream::{Event, Item};
use structout_runtime::testing::Scripted;

#[llm_output]
#[derive(Debug, PartialEq)]
struct Line {
    #[llm(range(max = 99))]
    id: u8,
    note: String,
}

/// Streams `reply`. Returns the text since the last restart, and the number of restarts.
async fn streamed_text(reply: &str) -> (String, usize) {
    let mut stream = Scripted::texts([reply])
        .client()
        .extract::<Line>("x")
        .stream();
    let mut shown = String::new();
    let mut restarts = 0;

    while let Some(event) = stream.next().await {
        match event.unwrap() {
            Event::Text { text, .. } => shown += &text,
            Event::Restart => {
                shown.clear();
                restarts += 1;
            }
            _ => {}
        }
    }

    (shown, restarts)
}

#[tokio::test]
async fn a_stream_restarts_only_if_it_has_shown_something_other_than_the_value() {
    assert_eq!(
        streamed_text(r#"{"note":"Draft"} Sorry: {"id":1,"note":"Final"}"#).await,
        ("Final".into(), 1)
    );
    assert_eq!(
        streamed_text(r#"{"id":1,"note":"Final","note":"Final"}"#).await,
        ("Final".into(), 1)
    );
    assert_eq!(
        streamed_text(r#"{"id":1,"note":"Final","aside":"Hm"}"#).await,
        ("Final".into(), 1)
    );
    assert_eq!(
        streamed_text("```json\n{note: 'Final', id: 1.0,}\n``` See [1].").await,
        ("Final".into(), 0)
    );
}

#[tokio::test]
async fn the_items_since_the_last_restart_are_the_list() {
    let malformed_draft =
        r#"{"items":[{"id":1,"note":"Draft"}] Sorry.} {"items":[{"id":2,"note":"Final"}]}"#;
    let well_formed_draft = concat!(
        r#"{"items":[{"id":1,"note":"Draft"}],"Items":0} Sorry: {"items":[{"id":2,"#,
        r#""note":"Final"}]}"#,
    );
    for reply in [malformed_draft, well_formed_draft] {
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
