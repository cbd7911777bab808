//! Whole replies: their limits, and that a real model's text and tool calls make sense.

use std::sync::Mutex;

use serde_json::Value;
use structout_runtime::model::{Delta, Finish, Format, ToolChoice};
use structout_runtime::{Client, ErrorKind, Tool, ToolError};

use super::fixture::{self, isolated};
use super::{FindOrder, INPUTS, REAL_MODEL, Ticket, client, request_with_tool, text_request};

#[tokio::test]
async fn limits_are_kept() {
    let Some(tiny) = isolated("generation::limits_are_kept") else {
        return;
    };

    let client = client(&tiny);
    let error = client
        .extract::<Ticket>("x ".repeat(fixture::CONTEXT))
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::TooLarge);
    assert!(
        error.to_string().contains("context of 4096 tokens"),
        "{error}"
    );

    let mut request = request_with_tool(INPUTS[0]).await;
    request.tool_choice = ToolChoice::Required;
    request.max_tokens = Some(5);
    let reply = client.model().send(&request, None).await.unwrap();
    assert_eq!(
        (reply.finish, reply.usage.output_tokens),
        (Finish::Length, 5)
    );
}

/// A fault in the forward pass or the conversion gives noise, which the grammar would hide.
#[tokio::test]
#[ignore = "needs a 724 MB download"]
async fn local_model_makes_sense_in_text_and_json() {
    let model = Client::new(REAL_MODEL).unwrap().model();
    let streamed = Mutex::new(String::new());
    let sink = |delta: Delta<'_>| match delta {
        Delta::Text(text) => streamed.lock().unwrap().push_str(text),
        other => panic!("{other:?}"),
    };
    let reply = model
        .send(
            &text_request("What is the capital of France?", 60).await,
            Some(&sink),
        )
        .await
        .unwrap();
    assert!(reply.turn.text.contains("Paris"), "{}", reply.turn.text);
    assert_eq!(reply.finish, Finish::Stop);
    assert_eq!(*streamed.lock().unwrap(), reply.turn.text);

    let mut request = text_request(
        "Give the capital of Italy as JSON, under the key \"capital\".",
        100,
    )
    .await;
    request.format = Format::Json;
    let reply = model.send(&request, None).await.unwrap();
    assert!(
        serde_json::from_str::<Value>(&reply.turn.text)
            .unwrap()
            .is_object()
    );
    assert!(reply.turn.text.contains("Rome"), "{}", reply.turn.text);
}

#[tokio::test]
#[ignore = "needs a 724 MB download"]
async fn local_model_calls_a_required_tool_and_then_answers() {
    let tool = Tool::read_only(|order: FindOrder, _| async move {
        Ok::<_, ToolError>(format!("{} is unpaid", order.id))
    });
    let extract = Client::new(REAL_MODEL)
        .unwrap()
        .extract::<Ticket>(INPUTS[0]);
    let outcome = extract
        .tool(tool)
        .require_tool("find_order")
        .max_tool_turns(2)
        .run()
        .await
        .unwrap();
    assert_eq!(outcome.report.tool_calls[0].result, "A-102 is unpaid");
}
