//! Tests streams of the items of a list.

use std::fmt::Debug;

use serde_json::json;
use structout_runtime::stream::Item;
use structout_runtime::testing::Scripted;
use structout_runtime::{ErrorKind, Extract, LlmOutput, Violation, llm_output};

use crate::support::formats::{Turn, WIRES, Wire};
use crate::support::server::Response;
use crate::support::tickets::{Ticket, ask_for};

/// Returns a list in its wire form: an object whose one property is named by the schema.
fn wrapped(items: &str) -> String {
    let schema = serde_json::to_value(Vec::<Ticket>::schema()).unwrap();
    format!("{{{}:{items}}}", schema["required"][0])
}

/// Streams a list's items, and returns a short description of each event.
async fn item_events(extract: Extract<Vec<Ticket>>) -> Vec<String> {
    let mut items = extract.items();
    let mut seen = Vec::new();
    while let Some(item) = items.next().await {
        seen.push(match item {
            Ok(Item::Valid { index, value, .. }) => format!("{index} {}", value.title),
            Ok(Item::Invalid {
                index, violations, ..
            }) => {
                assert!(violations[0].path().ends_with("priority"), "{violations}");
                format!("{index} invalid")
            }
            Ok(Item::Restart) => "restart".to_owned(),
            Ok(Item::Done(_)) => "done".to_owned(),
            Ok(_) => panic!("an unknown kind of item"),
            Err(error) => format!("{:?}", error.kind()),
        });
    }
    seen
}

#[tokio::test]
async fn each_item_is_validated_and_an_invalid_one_has_its_index() {
    let list = json!([
        {"title": "A", "priority": 1},
        {"title": "B", "priority": "soon"},
        {"title": "C", "priority": 2},
        {"title": "D", "priority": 9},
    ]);
    for (wire, reply) in WIRES
        .into_iter()
        .flat_map(|wire| [(wire, wrapped(&list.to_string())), (wire, list.to_string())])
    {
        let (_server, client) = wire.serve_turns([Turn::text(&reply)]).await;

        let seen = item_events(ask_for(&client).reasks(0)).await;

        assert_eq!(
            seen[..4],
            ["0 A", "1 invalid", "2 C", "3 invalid"],
            "{wire:?}: {reply}"
        );
        assert_eq!(seen.len(), 5, "{seen:?}");
    }
}

#[tokio::test]
async fn items_come_before_the_end_and_a_broken_list_is_not_done() {
    let wire = Wire::Chat;
    let whole = wrapped(r#"[{"title":"A","priority":1},{"title":"B","priority":2}]"#);
    // The broken stream ends inside the second item.
    let broken = || Response::events(wire.unfinished_events(&whole[..whole.len() - 3]));
    let script = [
        broken(),
        broken(),
        wire.stream(&Turn::text(&whole)),
        wire.stream(&Turn::text(&wrapped("[]"))),
    ];
    let (_server, client) = wire.serve_responses(script).await;

    assert_eq!(
        item_events(ask_for(&client).retries(0)).await,
        ["0 A", "Unavailable"]
    );
    assert_eq!(item_events(ask_for(&client)).await, ["0 A", "1 B", "done"]);
    assert_eq!(item_events(ask_for(&client)).await, ["done"]);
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
