//! Tests of what a chat interface needs of a stream: prose as it is written, partial enums and
//! generic types, a tool's start, and a list that is not replayed.

use std::sync::Arc;

use futures_util::StreamExt;
use serde_json::{Value, json};
use structout_runtime::model::{Reply, ToolCall};
use structout_runtime::stream::{Event, Item, Update};
use structout_runtime::testing::Scripted;
use structout_runtime::{ErrorKind, LlmOutput, PartialOf, Prose, Tool, llm_output};
use tokio::sync::Notify;

#[llm_output(partial(Debug, Serialize))]
#[derive(Debug)]
enum Step {
    Refund { order: u32, reason: String },
    Ask(Prose),
    Stop,
}

/// Returns the pieces of text since the last restart, and the number of restarts.
async fn pieces<T: LlmOutput + Send>(reply: &str) -> (Vec<String>, usize) {
    let mut stream = Scripted::texts([reply])
        .client()
        .extract::<T>("Hi")
        .stream();
    let (mut pieces, mut restarts) = (Vec::new(), 0);
    while let Some(event) = stream.next().await {
        match event.unwrap() {
            Event::Text { text, .. } => pieces.push(text),
            Event::Restart => {
                pieces.clear();
                restarts += 1;
            }
            _ => {}
        }
    }
    (pieces, restarts)
}

#[tokio::test]
async fn prose_streams_as_it_is_written() {
    for text in [
        "Which order do you mean?",
        "Say \"hi\" {name},\n\n\\ café [1] 😀 {",
    ] {
        let reply = format!("\n {text} \n");
        for (pieces, restarts) in [pieces::<Prose>(&reply).await, pieces::<Step>(&reply).await] {
            assert_eq!((pieces.concat(), restarts), (text.to_owned(), 0));
            assert!(
                pieces.iter().all(|piece| piece.chars().count() < 8),
                "{pieces:?}"
            );
        }
    }
}

#[tokio::test]
async fn json_after_a_few_words_is_not_left_on_the_screen() {
    let (pieces, _) = pieces::<Step>("Here it is:\n{ \"Ask\": \"Which one?\"}").await;

    assert_eq!(pieces.concat(), "Which one?");
}

/// Returns each distinct partial value of a reply, as JSON.
async fn partials<T>(reply: &str) -> Vec<Value>
where
    T: LlmOutput + Send,
    PartialOf<T>: serde::Serialize,
{
    let mut stream = Scripted::texts([reply])
        .client()
        .extract::<T>("Hi")
        .partials();
    let mut shown = Vec::new();
    while let Some(update) = stream.next().await {
        if let Update::Grew = update.unwrap() {
            shown.push(json!(stream.value()));
        }
    }
    shown.dedup();
    shown
}

#[tokio::test]
async fn a_partial_enum_shows_its_variant_and_then_its_fields() {
    let shown =
        partials::<Step>(r#"{"value": {"Refund": {"order": 12, "reason": "It came broken."}}}"#)
            .await;
    assert_eq!(shown[0], json!({"Refund": {"order": null, "reason": null}}));
    assert_eq!(
        shown.last().unwrap(),
        &json!({"Refund": {"order": 12, "reason": "It came broken."}})
    );
    assert!(shown.len() > 5, "{shown:?}");

    let shown = partials::<Step>("Which order?").await;
    assert!(shown.contains(&json!({"Ask": "Whic"})), "{shown:?}");
    assert_eq!(
        partials::<Step>(r#"{"value": "Stop"}"#).await,
        [json!("Stop")]
    );
}

#[tokio::test]
async fn tagged_enums_grow_within_a_generic_struct_wherever_their_tag_is() {
    #[llm_output(partial(Debug, Clone, Serialize))]
    #[serde(tag = "kind")]
    enum Block {
        Text { text: String },
        Rule,
    }
    #[llm_output(partial(Debug, Clone, Serialize))]
    #[serde(tag = "kind", content = "data")]
    enum Either<T> {
        Some(T),
        Pair(u8, u8),
    }
    #[llm_output(partial(Debug, Clone, Serialize))]
    struct Page<T> {
        title: String,
        items: Vec<T>,
        next: Option<Box<Self>>,
    }
    let reply = r#"{"title": "A", "items": [
        {"kind": "Some", "data": {"kind": "Text", "text": "One, two and three."}},
        {"kind": "Some", "data": {"text": "Late", "kind": "Text"}},
        {"kind": "Pair", "data": {"item1": 1, "item2": 2}},
        {"kind": "Some", "data": {"kind": "Rule"}}], "next": null}"#;

    let mut stream = Scripted::texts([reply])
        .client()
        .extract::<Page<Either<Block>>>("Hi")
        .partials();
    let mut lists = Vec::new();
    while let Some(update) = stream.next().await {
        update.unwrap();
        lists.extend(stream.value().map(|page| json!(page.items)));
    }

    let first_texts = lists
        .iter()
        .filter_map(|items| items[0]["data"]["text"].as_str());
    assert!(
        first_texts
            .filter(|text| (1..19).contains(&text.len()))
            .count()
            > 2
    );
    let last = lists.last().unwrap();
    assert_eq!(
        (&last[1]["data"]["text"], &last[2]["data"]),
        (&json!("Late"), &json!([1, 2]))
    );
    assert_eq!(last.as_array().unwrap().len(), 4);
}

#[tokio::test]
async fn a_tools_start_comes_while_it_runs_and_its_error_stays_out_of_the_json() {
    #[llm_output(name = "search")]
    struct Search {}
    let seen = Arc::new(Notify::new());
    let tool = Tool::read_only_with(seen.clone(), |seen, _: Search, _| async move {
        seen.notified().await;
        Err::<(), _>(anyhow::anyhow!("postgres://secret"))?;
        Ok(())
    });
    let mut call = Reply::default();
    call.turn.calls = vec![
        ToolCall::new("c1", "search", "{}"),
        ToolCall::new("c2", "unknown", "{}"),
    ];
    let client = Scripted::new([Ok(call), Ok(Reply::text(r#"{"value": true}"#))]).client();

    let events = client
        .extract::<bool>("Hi")
        .tool(tool)
        .stream()
        .map(|event| {
            seen.notify_one();
            json!(event.unwrap())
        });
    let events: Vec<_> = events.collect().await;

    assert_eq!(
        events[0],
        json!({"type": "tool_started", "id": "c1", "name": "search"})
    );
    assert_eq!(
        events[1],
        json!({"type": "tool", "id": "c1", "name": "search", "status": "failed"})
    );
    assert_eq!(
        events.last().unwrap(),
        &json!({"type": "done", "value": true})
    );
}

#[llm_output]
#[derive(Debug)]
struct Basket {
    owner: String,
    counts: Vec<u8>,
}

/// Returns what an item stream yields for replies with these lists, such as `1 ! 3 done`.
async fn item_events(lists: &[Value]) -> String {
    let replies = lists
        .iter()
        .map(|list| json!({"owner": "Ada", "counts": list}).to_string());
    let call = Scripted::texts(replies).client().extract::<Basket>("Hi");
    let mut items = call.reasks(lists.len() as u32 - 1).items_at::<u8>("counts");

    let mut events = Vec::new();
    while let Some(item) = items.next().await {
        events.push(match item {
            Ok(Item::Valid { value, .. }) => value.to_string(),
            Ok(Item::Invalid { .. }) => "!".into(),
            Ok(other) => json!(other)["type"].as_str().unwrap().into(),
            Err(_) => "error".into(),
        });
    }
    events.extend(items.into_outcome().map(|outcome| outcome.value.owner));
    events.join(" ")
}

#[tokio::test]
async fn one_bad_item_of_a_list_in_a_struct_does_not_replay_the_others() {
    let bad = json!([1, 300, 3]);
    for (corrected, events) in [
        (json!([1, 2, 3]), "1 ! 2 3 done Ada"),
        (json!([1, 3]), "1 ! 3 done Ada"),
        (json!([9, 2, 3]), "1 ! restart 9 2 3 done Ada"),
        (json!([]), "1 ! restart done Ada"),
        (json!(["1", "2"]), "1 ! 2 done Ada"),
    ] {
        assert_eq!(item_events(&[bad.clone(), corrected]).await, events);
    }
    assert_eq!(item_events(&[bad]).await, "1 ! 3 error");
}

#[tokio::test]
async fn a_path_that_is_no_list_is_refused() {
    let call = Scripted::texts(["{}"]).client().extract::<Basket>("Hi");

    let first = call.items_at::<u8>("owner").next().await.unwrap();

    assert_eq!(first.unwrap_err().kind(), ErrorKind::Config);
}
