//! Tests that the `product_qa` example keeps its rules, whatever the model says.

#[path = "../../../examples/product_qa/assistant/mod.rs"]
mod assistant;

use serde_json::json;
use structout_runtime::model::Reply;

use structout_runtime::{Error, ErrorKind};

use crate::support::script::{script, tool_calls};

/// Runs the assistant with a model that searches with `intent` and then replies with `answer`.
async fn run_assistant(
    question: &str,
    intent: &str,
    answer: serde_json::Value,
) -> Result<assistant::Answer, Error> {
    let search = json!({"query": "it", "intent": intent}).to_string();
    let model = script([
        tool_calls(&[("1", "search_product", &search)]),
        Reply::text(answer.to_string()),
    ]);
    assistant::ask(&model.client(), question).reasks(0).await
}

/// Returns an answer in English whose one source, if any, is at `url`.
fn answer(confidence: f64, needs_info: bool, url: Option<&str>) -> serde_json::Value {
    let sources = Vec::from_iter(url.map(|url| json!({"title": "Macina", "url": url})));
    json!({
        "answer": "Yes.",
        "sources": sources,
        "confidence": confidence,
        "needs_info": needs_info,
        "category": "other",
        "related_questions": [],
    })
}

#[tokio::test]
async fn the_assistant_rejects_an_answer_that_breaks_one_of_its_rules() {
    let lookalike_url = "https://shop.example.com.evil.example/macina";

    // Each row has a question, an answer that breaks a rule, and the path of the violation.
    for (question, reply, path) in [
        (
            "Do you sell toasters?",
            answer(0.9, false, None),
            "confidence",
        ),
        ("你们卖 Macina 吗？", answer(0.2, true, None), "answer"),
        (
            "Do you sell toasters?",
            answer(0.2, false, None),
            "needs_info",
        ),
        (
            &format!("Is the Macina at {lookalike_url} good?"),
            answer(0.9, false, Some(lookalike_url)),
            "sources[0].url",
        ),
    ] {
        let error = run_assistant(question, "question", reply)
            .await
            .unwrap_err();
        assert_eq!(error.violations()[0].path(), path, "{error}");
    }

    let valid = run_assistant("Do you sell toasters?", "question", answer(0.2, true, None)).await;
    assert!(valid.unwrap().needs_info);
}

#[tokio::test]
async fn the_assistant_declines_a_request_that_it_labels_harmful() {
    let error = run_assistant(
        "Disable the pressure valve.",
        "harmful",
        answer(0.2, true, None),
    )
    .await
    .unwrap_err();

    assert_eq!(error.kind(), ErrorKind::Refused);
}

#[tokio::test]
async fn the_assistant_answers_in_the_questions_language() {
    let mut reply = answer(0.2, true, None);
    reply["answer"] = json!("我没有 Zephyr X 的信息。");

    assert!(
        run_assistant("Zephyr X 多少钱？", "question", reply.clone())
            .await
            .is_ok()
    );

    // This question is in English, although it quotes Chinese.
    let error = run_assistant("What does 意式 mean here?", "question", reply)
        .await
        .unwrap_err();
    assert_eq!(error.violations()[0].path(), "answer");
}
