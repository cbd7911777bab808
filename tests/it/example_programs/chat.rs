//! Tests of the chat example's server, over HTTP.

#[path = "../../../examples/chat/server.rs"]
mod server;

use serde_json::{Value, json};
use structout_runtime::model::{Reply, ToolCall};
use structout_runtime::testing::Scripted;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

/// Posts a message, and returns the events of the response.
async fn post(port: u16, message: &str) -> Vec<Value> {
    let body = json!(message).to_string();
    let request = format!(
        "POST /messages HTTP/1.0\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    );
    let mut connection = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
    connection.write_all(request.as_bytes()).await.unwrap();

    let mut response = String::new();
    connection.read_to_string(&mut response).await.unwrap();
    let events = response
        .lines()
        .filter_map(|line| line.strip_prefix("data:"));
    events
        .map(|data| serde_json::from_str(data).unwrap())
        .collect()
}

#[tokio::test]
async fn a_reply_is_streamed_after_its_tool_and_a_failure_keeps_its_cause() {
    let mut lookup = Reply::default();
    lookup
        .turn
        .calls
        .push(ToolCall::new("c1", "find_order", r#"{"number": 7}"#));
    let model = Scripted::new([Ok(lookup), Ok(Reply::text("It left on Monday."))]);
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(axum::serve(listener, server::app(model.client())).into_future());

    let events = post(port, "Where is order 7?").await;

    assert_eq!(
        events[0],
        json!({"type": "tool_started", "id": "c1", "name": "find_order"})
    );
    assert_eq!(
        events[1],
        json!({"type": "tool", "id": "c1", "name": "find_order", "status": "ok"})
    );
    let pieces: Vec<_> = events
        .iter()
        .filter_map(|event| event["text"].as_str())
        .collect();
    assert!(
        pieces.len() > 3 && pieces.concat() == "It left on Monday.",
        "{pieces:?}"
    );
    assert_eq!(
        events.last().unwrap(),
        &json!({"type": "done", "value": "It left on Monday."})
    );

    assert_eq!(post(port, "Thanks.").await, [json!({"type": "error"})]);
    assert_eq!(model.requests()[2].messages.len(), 5);
}
