//! Model overrides: the settings that a model is sent depend on its name. An unknown name gets what
//! is safe for the newest models.

use serde_json::{Value, json};
use structout_runtime::provider::Provider;
use structout_runtime::{Client, Effort, Extract};

use super::token_cap;
use crate::support::formats::{Turn, Wire};
use crate::support::server::Server;
use crate::support::strict_server::serve_strictly;
use crate::support::tickets::{Ticket, VALID_REPLY, ask};

/// Makes one call to `model`, with settings from `configure`, and returns the body of its request.
async fn request_body(
    model: &'static str,
    configure: impl FnOnce(Extract<Ticket>) -> Extract<Ticket>,
) -> Value {
    let (server, client) = serve_strictly(model, [Turn::text(VALID_REPLY)]).await;

    configure(ask(&client))
        .await
        .unwrap_or_else(|error| panic!("{model}: {error}"));
    server.body(0)
}

#[tokio::test]
async fn only_a_model_that_is_known_to_accept_a_temperature_gets_one() {
    // Some of these names are invented, to stand for future models, aliases and Azure deployments.
    let with_temperature = [
        "openai:gpt-4.1",
        "openai:gpt-5.4-mini",
        "anthropic:claude-haiku-4-5",
        "anthropic:claude-sonnet-4-6",
        "openrouter:anthropic/claude-sonnet-4.5",
        "gemini:gemini-2.5-flash",
        "gemini:gemini-3.1-pro-preview",
        "vertex:gemini-3.5-flash",
        "azure:gpt-35-turbo",
        "azure:gpt-41",
        "azure:prod-gpt4o-pro-eu",
        "openai:ft:gpt-4.1-mini:shop:invoice-pro-v2",
        "openrouter:openai/gpt-oss-20b",
        "openrouter:openai/GPT-OSS-20B",
        "vllm:any",
    ];
    let without_temperature = [
        "openai:gpt-5",
        "azure:gpt-5-chatbot",
        "openai-chat:o3",
        "openrouter:openai/o3",
        "openai:gpt-5.5",
        "openai:gpt-5.6",
        "openai:gpt-5.2-chat-latest",
        "openai:gpt-5.10",
        "openai-chat:gpt-7",
        "azure:desk",
        "bedrock:openai.gpt-5.6-sol",
        "openrouter:openai/gpt-7",
        "anthropic:claude-opus-4-7",
        "openrouter:anthropic/claude-opus-4.7",
        "anthropic:claude-sonnet-5",
        "anthropic:claude-haiku-5-5",
        "anthropic:claude-opus-4-9",
        "anthropic:claude-poem-1",
        "anthropic:an-alias",
        "openai:an-alias",
        "openai:gpt-nova-2",
        "vertex-anthropic:claude-haiku-5-5@20261101",
        "openrouter:anthropic/claude-haiku-5.5",
        "gemini:gemini-3.5-flash",
        "gemini:gemini-4-argon",
        "openrouter:google/gemini-helium",
    ];

    for model in with_temperature.into_iter().chain(without_temperature) {
        let (server, client) =
            serve_strictly(model, [Turn::text(VALID_REPLY), Turn::text(VALID_REPLY)]).await;

        ask(&client)
            .temperature(0.2)
            .votes(2)
            .await
            .unwrap_or_else(|error| panic!("{model}: {error}"));
        let has_temperature =
            [0, 1].map(|index| Wire::of(model).temperature(&server.body(index)).is_some());

        assert_eq!(
            has_temperature,
            [with_temperature.contains(&model); 2],
            "{model}"
        );
    }
}

#[tokio::test]
async fn a_model_gets_only_a_reasoning_effort_that_it_accepts() {
    let level = "/generationConfig/thinkingConfig/thinkingLevel";

    // Each case is a model, an effort, a JSON pointer into the request, and the value there.
    #[rustfmt::skip]
    let cases = [
        ("anthropic:claude-opus-5-6", Effort::Off, "/thinking/type", "adaptive"),
        ("anthropic:claude-sonnet-5-6", Effort::Off, "/thinking/type", "adaptive"),
        ("anthropic:claude-poem-6", Effort::Off, "/thinking/type", "adaptive"),
        ("anthropic:claude-haiku-5-5", Effort::Off, "/thinking/type", "disabled"),
        ("anthropic:claude-sonnet-5", Effort::Off, "/thinking/type", "disabled"),
        ("anthropic:claude-opus-4-20250514", Effort::Low, "/thinking/type", "enabled"),
        ("openrouter:anthropic/claude-opus-5.6", Effort::Off, "/reasoning/effort", "low"),
        ("openrouter:anthropic/claude-haiku-4.5", Effort::Off, "/reasoning/effort", "none"),
        ("azure:gpt-5.4-chatbot", Effort::Off, "/reasoning/effort", "none"),
        ("openrouter:openai/gpt-5.5-pro:online", Effort::Off, "/reasoning/effort", "medium"),
        ("openai:o3-pro", Effort::Low, "/reasoning/effort", "low"),
        ("openai:gpt-7", Effort::Off, "/reasoning/effort", "low"),
        ("openai:gpt-6-luna", Effort::Off, "/reasoning/effort", "none"),
        ("gemini:gemma-4-31b-it", Effort::Low, level, "HIGH"),
        ("gemini:gemma-4-31b-it", Effort::Off, level, "MINIMAL"),
        ("mistral:mistral-large-4", Effort::Low, "/reasoning_effort", "low"),
        ("mistral:mistral-large-latest", Effort::Medium, "/reasoning_effort", "medium"),
        ("mistral:zai-glm-5-3", Effort::Off, "/reasoning_effort", "low"),
        ("mistral:mistral-huge-9", Effort::Off, "/reasoning_effort", "high"),
        ("mistral:mistral-small-latest", Effort::Off, "/reasoning_effort", "none"),
    ];

    for (model, effort, pointer, expected) in cases {
        let body = request_body(model, |call| call.reasoning(effort)).await;

        assert_eq!(
            body.pointer(pointer),
            Some(&json!(expected)),
            "{model} {effort:?}"
        );
    }
}

#[tokio::test]
async fn a_small_token_cap_is_raised_for_a_model_that_reasons_by_default() {
    // A model that reasons unasked gets 8,192 tokens on top of the caller's cap.
    for (model, cap, expected) in [
        ("openai:gpt-5.6", 100, 8292),
        ("openai-chat:o3", 100, 8292),
        ("anthropic:claude-sonnet-5", 100, 8292),
        ("gemini:gemini-2.5-flash", 100, 8292),
        ("deepseek:deepseek-flash", 100, 8292),
        ("openai:gpt-nova-2", 100, 8292),
        ("anthropic:claude-poem-1", 100, 8292),
        ("azure:desk", 100, 8292),
        ("openai:gpt-4.1", 100, 100),
        ("openai:gpt-5.4", 100, 100),
        ("anthropic:claude-opus-4-8", 100, 100),
        ("vllm:any", 100, 100),
        ("openai:llama3", 100, 100),
        ("openai-chat:llama3", 100, 100),
        ("anthropic:llama3", 100, 100),
        // A large cap is not raised, because it may be the model's own maximum already.
        ("azure:desk", 16_384, 16_384),
        ("gemini:gemini-2.5-flash", 65_536, 65_536),
    ] {
        let body = request_body(model, |call| call.max_tokens(cap)).await;
        assert_eq!(token_cap(&body), Some(&json!(expected)), "{model}");
    }
}

#[tokio::test]
async fn prompt_caching_is_off_unless_it_is_asked_for() {
    for (model, sends_explicit_mode) in [
        ("openai:gpt-5.6", true),
        ("openai-chat:gpt-6-luna", true),
        ("openai:gpt-7", true),
        ("openai:gpt-daybreak", true),
        ("azure:gpt-5.6-terra", true),
        ("openai:gpt-5.5", false),
        ("openai:o3", false),
        ("azure:desk", false),
        ("azure:gpt-41", false),
        ("azure:gpt-support", false),
        ("openai-chat:llama3", false),
    ] {
        let body = request_body(model, |call| call).await;
        assert_eq!(
            body["prompt_cache_options"]["mode"] == "explicit",
            sends_explicit_mode,
            "{model}"
        );
        assert!(
            !body.to_string().contains("prompt_cache_breakpoint"),
            "{model}"
        );
    }
}

#[tokio::test]
async fn a_provider_that_stores_requests_by_default_is_told_not_to() {
    for (model, sends_store_false) in [
        ("openai:gpt-5.6", true),
        ("openai-chat:gpt-4.1", true),
        ("gemini:gemini-3.5-flash", true),
        ("vertex:gemini-3.5-flash", false),
        ("mistral:mistral-small-latest", false),
        ("compatible:any", false),
    ] {
        assert_eq!(
            request_body(model, |call| call).await.get("store"),
            sends_store_false.then_some(&json!(false)),
            "{model}"
        );
    }

    // The caller can turn storage back on.
    assert_eq!(
        request_body("openai-chat:gpt-4.1", |call| call.extra_body("store", true)).await["store"],
        true
    );
}

#[tokio::test]
async fn an_azure_deployment_can_be_given_the_overrides_of_its_model() {
    let server = Server::always(Wire::Responses.reply(&Turn::text(VALID_REPLY))).await;
    let spec = Provider::named("azure").unwrap().for_model("gpt-4.1");
    let client = Client::builder("azure:desk")
        .provider(spec)
        .base_url(server.url())
        .build()
        .unwrap();

    ask(&client).temperature(0.2).await.unwrap();

    assert_eq!(
        (&server.body(0)["model"], &server.body(0)["temperature"]),
        (&json!("desk"), &json!(0.2))
    );
}
