//! When a reasoning model thinks, and for how long.

use structout_runtime::model::Effort;
use structout_runtime::{Client, Tool, ToolError};

use super::chat_template::{ALWAYS_THINKS, THINKS_IF_ENABLED, reasoning_client};
use super::child_process::isolated;
use super::{FindOrder, INPUTS, Ticket, client, text_request};

#[tokio::test]
async fn a_model_thinks_only_when_asked() {
    let Some(tiny) = isolated("reasoning::a_model_thinks_only_when_asked") else {
        return;
    };

    // A template with no thinking block ignores the effort.
    let plain = client(&tiny)
        .extract::<Ticket>(INPUTS[0])
        .reasoning(Effort::Low)
        .run()
        .await
        .unwrap();
    assert_eq!(plain.report.usage.reasoning_tokens, 0);

    for ending in [THINKS_IF_ENABLED, ALWAYS_THINKS] {
        let client = reasoning_client(&tiny, ending);
        let call = || client.extract::<Ticket>(INPUTS[0]).reasks(0);
        let by_default = call().run().await.unwrap().report.usage;
        let off = call()
            .reasoning(Effort::Off)
            .run()
            .await
            .unwrap()
            .report
            .usage;
        assert_eq!((by_default.reasoning_tokens, off.reasoning_tokens), (0, 0));
        assert_eq!(by_default.input_tokens, off.input_tokens);

        let asked = call().reasoning(Effort::Low).run().await.unwrap().report;
        assert!(
            (1..=2048).contains(&asked.usage.reasoning_tokens),
            "{:?}",
            asked.usage
        );
        assert!(asked.usage.output_tokens > asked.usage.reasoning_tokens);
        // The prompt leaves the thinking block open, and the block is no part of the answer.
        assert!(asked.usage.input_tokens < off.input_tokens);
        assert!(asked.repairs().is_empty());
    }
}

#[tokio::test]
async fn thinking_is_closed_in_time_for_the_answer() {
    let Some(tiny) = isolated("reasoning::thinking_is_closed_in_time_for_the_answer") else {
        return;
    };

    let mut request = text_request("Think.", 12).await;
    request.reasoning = Some(Effort::Max);

    let reply = reasoning_client(&tiny, THINKS_IF_ENABLED)
        .model()
        .send(&request, None)
        .await
        .unwrap();

    // Thinking may take half of the 12 tokens.
    assert_eq!(reply.usage.reasoning_tokens, 6);
    assert_eq!(reply.usage.output_tokens, 12);
}

#[tokio::test]
#[ignore = "needs a 6.2 GB download"]
async fn large_smollm3_calls_a_tool_unprompted_and_thinks_when_asked() {
    let client = Client::new("local:HuggingFaceTB/SmolLM3-3B").unwrap();
    let tool = Tool::read_only(|order: FindOrder, _| async move {
        Ok::<_, ToolError>(format!("{} is in Lyon", order.id))
    });
    let call = client
        .extract::<String>("In which city is order A-102? Look it up.")
        .tool(tool);
    let outcome = call.run().await.unwrap();
    assert!(outcome.value.contains("Lyon"), "{}", outcome.value);
    assert_eq!(outcome.report.usage.reasoning_tokens, 0);

    let outcome = client
        .extract::<u32>("What is 17 * 23?")
        .reasoning(Effort::Low)
        .run()
        .await
        .unwrap();
    assert_eq!(outcome.value, 391);
    assert!(outcome.report.usage.reasoning_tokens > 10);
}
