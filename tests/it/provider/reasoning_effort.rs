//! How a reasoning effort is sent to each provider, and how it changes the token cap and the
//! temperature.

use serde_json::{Value, json};
use structout_runtime::Effort::{self, High, Low, Max, Medium, Off};
use structout_runtime::{Mode, Report};

use super::token_cap;
use crate::support::formats::{Turn, Wire};
use crate::support::strict_server::{MODELS, serve_strictly};
use crate::support::tickets::{VALID_REPLY, ask, finish};

/// Makes one call with this effort, a cap of 100 tokens and a temperature. Returns the request's
/// body and the report.
async fn send_with_effort(model: &'static str, effort: Effort) -> (Value, Report) {
    let (server, client) = serve_strictly(model, [Turn::text(VALID_REPLY)]).await;
    let call = ask(&client)
        .reasoning(effort)
        .max_tokens(100)
        .temperature(0.2);
    let report = call
        .run()
        .await
        .unwrap_or_else(|error| panic!("{model} {effort:?}: {error}"))
        .report;
    (server.body(0), report)
}

#[tokio::test]
async fn an_effort_is_sent_in_each_providers_own_format() {
    let gemini = "/generationConfig/thinkingConfig";

    // Each case is a model, an effort, a JSON pointer into the request, the value there, and
    // whether the model lacks that effort, which the report must then say.
    #[rustfmt::skip]
    let cases = [
        ("openai:gpt-5.6", Off, "/reasoning/effort", json!("none"), false),
        ("openai:gpt-5.6", Max, "/reasoning/effort", json!("xhigh"), false),
        ("openai:gpt-5-mini", Off, "/reasoning/effort", json!("low"), true),
        ("openai:gpt-6.2-sol", Off, "/reasoning/effort", json!("low"), true),
        ("openai:gpt-4.1", High, "/reasoning", Value::Null, true),
        ("openai-chat:o3", Max, "/reasoning_effort", json!("high"), true),
        ("azure:desk", Low, "/reasoning/effort", json!("low"), false),
        ("anthropic:claude-opus-5", Max, "/output_config/effort", json!("max"), false),
        ("anthropic:claude-opus-5", Off, "/thinking", json!({"type": "disabled"}), false),
        ("anthropic:claude-opus-5-5", Off, "/output_config/effort", json!("low"), true),
        ("anthropic:claude-sonnet-5-5", Off, "/thinking", json!({"type": "between_tools"}), false),
        ("anthropic:claude-opus-4-7", Medium, "/thinking", json!({"type": "adaptive"}), false),
        ("anthropic:claude-haiku-4-5", Low,
            "/thinking", json!({"type": "enabled", "budget_tokens": 2048}), false),
        ("vertex-anthropic:claude-haiku-4-5@20251001", Low,
            "/output_config/effort", Value::Null, false),
        ("gemini:gemini-3.5-flash", Medium, gemini, json!({"thinkingLevel": "MEDIUM"}), false),
        ("gemini:gemini-3.7-flash", Off, gemini, json!({"thinkingLevel": "LOW"}), true),
        ("gemini:models/gemini-2.5-flash", Off, gemini, json!({"thinkingBudget": 0}), false),
        ("vertex:gemini-2.5-pro", Off, gemini, json!({"thinkingBudget": 2048}), true),
        ("deepseek:deepseek-flash", Off, "/thinking/type", json!("disabled"), false),
        ("deepseek:deepseek-flash", Medium, "/reasoning_effort", json!("high"), true),
        ("qwen:qwen3.5-plus", Off, "/enable_thinking", json!(false), false),
        ("qwen:qwen3.5-plus", High, "/enable_thinking", json!(true), false),
        ("groq:openai/gpt-oss-20b", Off, "/reasoning_effort", json!("low"), true),
        ("groq:qwen/qwen3-32b", High, "/reasoning_effort", json!("default"), true),
        ("mistral:mistral-small-latest", Low, "/reasoning_effort", json!("high"), true),
        ("openrouter:anthropic/claude-haiku-4.5", Medium,
            "/reasoning", json!({"effort": "medium"}), false),
        ("openrouter:openai/gpt-6-astra", Off, "/reasoning/effort", json!("low"), true),
        ("openrouter:openai/gpt-4o", Low, "/reasoning", Value::Null, true),
        ("bedrock:openai.gpt-6-astra", Off, "/reasoning/effort", json!("low"), true),
        ("bedrock:openai.gpt-oss-20b", Off, "/reasoning_effort", json!("low"), true),
        ("ollama:qwen3", Max, "/reasoning_effort", json!("max"), false),
        ("vllm:m", Off, "/reasoning_effort", json!("none"), false),
        ("llamacpp:m", Off, "/chat_template_kwargs/enable_thinking", json!(false), false),
        ("bedrock:openai.gpt-5.6", High, "/reasoning/effort", json!("high"), false),
    ];

    for (model, effort, pointer, expected, is_substituted) in cases {
        let (body, report) = send_with_effort(model, effort).await;
        assert_eq!(
            body.pointer(pointer).unwrap_or(&Value::Null),
            &expected,
            "{model} {effort:?}"
        );
        assert_eq!(
            report.notes.iter().any(|note| note.contains("effort")),
            is_substituted,
            "{model} {effort:?}"
        );
    }
}

#[tokio::test]
async fn reasoning_raises_the_token_cap_keeps_the_schema_and_may_drop_the_temperature() {
    // The GPT-4 models cannot reason.
    for model in MODELS.into_iter().filter(|model| !model.contains("gpt-4")) {
        let (body, report) = send_with_effort(model, High).await;

        // High effort adds 16,384 tokens to the caller's cap of 100.
        assert_eq!(token_cap(&body), Some(&json!(16_484)), "{model}");
        assert_eq!(
            Wire::of(model).schema(&body).is_object(),
            report.mode == Some(Mode::Native),
            "{model}"
        );

        let rejects_temperature = ["claude", "gpt-5", "azure", "gemini:", "/gemini"]
            .iter()
            .any(|name| model.contains(name));

        assert_eq!(
            Wire::of(model).temperature(&body).is_none(),
            rejects_temperature,
            "{model}"
        );
        assert_eq!(
            report.notes.iter().any(|note| note.contains("temperature")),
            rejects_temperature,
            "{model}"
        );
    }
}

#[tokio::test]
async fn with_reasoning_off_the_token_cap_and_temperature_are_sent_unchanged() {
    let (body, _) = send_with_effort("openai:gpt-5.6", Off).await;
    assert_eq!(
        (&body["max_output_tokens"], &body["temperature"]),
        (&json!(100), &json!(0.2))
    );
}

#[tokio::test]
async fn claudes_default_token_cap_has_room_for_its_thinking() {
    for (model, effort, streamed, cap) in [
        ("anthropic:claude-opus-5-5", None, false, 16_000),
        ("anthropic:claude-opus-5-5", None, true, 64_000),
        ("anthropic:claude-sonnet-5", Some(High), false, 32_384),
        ("anthropic:claude-haiku-4-5", None, true, 8_192),
        ("anthropic:claude-haiku-4-5", Some(Medium), false, 16_384),
    ] {
        let (server, client) = serve_strictly(model, [Turn::text(VALID_REPLY)]).await;
        let mut call = ask(&client);
        if let Some(effort) = effort {
            call = call.reasoning(effort);
        }

        finish(call, streamed).await.unwrap();

        assert_eq!(server.body(0)["max_tokens"], cap, "{model}");
    }
}

#[tokio::test]
async fn a_fallback_gets_the_effort_in_its_own_format() {
    let (_failing_server, client) = Wire::Responses
        .serve_responses([Wire::Responses.error(503)])
        .await;
    let (server, fallback) =
        serve_strictly("deepseek:deepseek-flash", [Turn::text(VALID_REPLY)]).await;

    ask(&client.fallback(fallback))
        .retries(0)
        .reasoning(Low)
        .temperature(0.2)
        .await
        .unwrap();
    let body = server.body(0);

    assert_eq!(
        (
            &body["reasoning_effort"],
            body.get("reasoning"),
            &body["temperature"]
        ),
        (&json!("low"), None, &json!(0.2))
    );
}
