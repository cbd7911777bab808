//! Whole replies: their limits, and that a real model's text and tool calls make sense.

use serde_json::Value;
use structout_runtime::model::{Finish, Format, ToolChoice};
use structout_runtime::{Client, ErrorKind, Tool, ToolError, llm_output};

use super::child_process::isolated;
use super::{
    FindOrder, INPUTS, REAL_MODEL, Ticket, client, fixture, request_with_tool, send_streamed,
    text_request,
};

#[tokio::test]
async fn an_input_longer_than_the_context_is_too_large() {
    let Some(tiny) = isolated("generation::an_input_longer_than_the_context_is_too_large") else {
        return;
    };

    let client = client(&tiny);
    let error = client
        .extract::<Ticket>("x ".repeat(fixture::CONTEXT_LENGTH))
        .await
        .unwrap_err();

    assert_eq!(error.kind(), ErrorKind::TooLarge);
    assert!(
        error.to_string().contains("context of 4096 tokens"),
        "{error}"
    );
}

/// Returns the text that the model writes for a request with these settings.
async fn sampled(client: &Client, temperature: f64, top_p: f64, seed: u32) -> String {
    #[llm_output]
    struct Note(#[llm(length(equal = 30))] String);

    let call = client.extract::<Note>("x").temperature(temperature);
    let result = call.top_p(top_p).seed(seed).reasks(0).await;
    result.unwrap_or_else(|error| error.rejected().unwrap()).0
}

#[tokio::test]
async fn a_seed_repeats_a_sample_and_a_small_top_p_is_greedy() {
    let Some(tiny) = isolated("generation::a_seed_repeats_a_sample_and_a_small_top_p_is_greedy")
    else {
        return;
    };
    let client = client(&tiny);

    let first = sampled(&client, 1.0, 1.0, 1).await;
    let greedy = sampled(&client, 0.0, 1.0, 1).await;

    assert_eq!(sampled(&client, 1.0, 1.0, 1).await, first);
    assert_ne!(sampled(&client, 1.0, 1.0, 2).await, first);
    assert_ne!(first, greedy);
    assert_eq!(sampled(&client, 1.0, 1e-9, 1).await, greedy);
    assert_ne!(sampled(&client, 1.0, 0.9, 1).await, greedy);
}

#[tokio::test]
async fn a_reply_stops_at_max_tokens() {
    let Some(tiny) = isolated("generation::a_reply_stops_at_max_tokens") else {
        return;
    };

    let client = client(&tiny);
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

    let reply = send_streamed(&*model, "What is the capital of France?", 60).await;
    assert!(reply.turn.text.contains("Paris"), "{}", reply.turn.text);
    assert_eq!(reply.finish, Finish::Stop);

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
    #[structout_runtime::llm_output]
    #[derive(Debug)]
    struct Order {
        #[llm(quoted, pattern = "^[A-Z]-[0-9]{3}$")]
        order_id: String,
    }

    let tool = Tool::read_only(|order: FindOrder, _| async move {
        Ok::<_, ToolError>(format!("{} is unpaid", order.id))
    });
    let extract = Client::new(REAL_MODEL).unwrap().extract::<Order>(INPUTS[0]);
    let outcome = extract
        .tool(tool)
        .require_tool("find_order")
        .max_tool_turns(2)
        .run()
        .await
        .unwrap();

    assert_eq!(outcome.report.tool_calls[0].result, "A-102 is unpaid");
    assert_eq!(outcome.value.order_id, "A-102");
}
