//! What each model takes, by its name. A name that is not known gets what is safe for the newest models.

use serde_json::{Value, json};
use structout_runtime::provider::{Api, Provider};
use structout_runtime::{Client, Effort, ErrorKind, Media, Mode, llm_output};

use crate::support::desk::{GOOD, Runs, Ticket, ask, ask_for, find_order, serve};
use crate::support::formats::{Turn, Wire};
use crate::support::server::Server;
use crate::support::strict::strict;

/// Returns the body of the request that the call sends.
async fn sent(
    model: &'static str,
    set_up: impl FnOnce(structout_runtime::Extract<Ticket>) -> structout_runtime::Extract<Ticket>,
) -> Value {
    let (server, client) = strict(model, [Turn::text(GOOD)]).await;
    set_up(ask(&client))
        .await
        .unwrap_or_else(|error| panic!("{model}: {error}"));
    server.body(0)
}

#[tokio::test]
async fn only_a_model_that_is_known_to_take_a_temperature_gets_one() {
    let takers = [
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
        "vllm:any",
    ];
    let others = [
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
    for model in takers.into_iter().chain(others) {
        let (server, client) = strict(model, [Turn::text(GOOD), Turn::text(GOOD)]).await;
        ask(&client)
            .temperature(0.2)
            .votes(2)
            .await
            .unwrap_or_else(|error| panic!("{model}: {error}"));
        let have_one = [0, 1].map(|at| Wire::of(model).temperature(&server.body(at)).is_some());
        assert_eq!(have_one, [takers.contains(&model); 2], "{model}");
    }
}

#[tokio::test]
async fn a_model_gets_only_an_effort_that_it_takes() {
    let level = "/generationConfig/thinkingConfig/thinkingLevel";
    for (model, effort, pointer, wanted) in [
        (
            "anthropic:claude-opus-5-6",
            Effort::Off,
            "/thinking/type",
            "adaptive",
        ),
        (
            "anthropic:claude-sonnet-5-6",
            Effort::Off,
            "/thinking/type",
            "adaptive",
        ),
        (
            "anthropic:claude-poem-6",
            Effort::Off,
            "/thinking/type",
            "adaptive",
        ),
        (
            "anthropic:claude-haiku-5-5",
            Effort::Off,
            "/thinking/type",
            "disabled",
        ),
        (
            "anthropic:claude-sonnet-5",
            Effort::Off,
            "/thinking/type",
            "disabled",
        ),
        (
            "anthropic:claude-opus-4-20250514",
            Effort::Low,
            "/thinking/type",
            "enabled",
        ),
        (
            "openrouter:anthropic/claude-opus-5.6",
            Effort::Off,
            "/reasoning/effort",
            "low",
        ),
        (
            "openrouter:anthropic/claude-haiku-4.5",
            Effort::Off,
            "/reasoning/effort",
            "none",
        ),
        (
            "azure:gpt-5.4-chatbot",
            Effort::Off,
            "/reasoning/effort",
            "none",
        ),
        (
            "openrouter:openai/gpt-5.5-pro:online",
            Effort::Off,
            "/reasoning/effort",
            "medium",
        ),
        ("openai:o3-pro", Effort::Low, "/reasoning/effort", "low"),
        ("openai:gpt-7", Effort::Off, "/reasoning/effort", "low"),
        (
            "openai:gpt-6-luna",
            Effort::Off,
            "/reasoning/effort",
            "none",
        ),
        ("gemini:gemma-4-31b-it", Effort::Low, level, "HIGH"),
        ("gemini:gemma-4-31b-it", Effort::Off, level, "MINIMAL"),
        (
            "mistral:mistral-large-4",
            Effort::Low,
            "/reasoning_effort",
            "low",
        ),
        (
            "mistral:mistral-large-latest",
            Effort::Medium,
            "/reasoning_effort",
            "medium",
        ),
        (
            "mistral:zai-glm-5-3",
            Effort::Off,
            "/reasoning_effort",
            "low",
        ),
        (
            "mistral:mistral-huge-9",
            Effort::Off,
            "/reasoning_effort",
            "high",
        ),
        (
            "mistral:mistral-small-latest",
            Effort::Off,
            "/reasoning_effort",
            "none",
        ),
    ] {
        let body = sent(model, |call| call.reasoning(effort)).await;
        assert_eq!(
            body.pointer(pointer),
            Some(&json!(wanted)),
            "{model} {effort:?}"
        );
    }
}

#[tokio::test]
async fn a_tight_cap_has_room_for_reasoning_that_was_not_asked_for() {
    let fields = [
        "/max_tokens",
        "/max_completion_tokens",
        "/max_output_tokens",
        "/generationConfig/maxOutputTokens",
    ];
    for (model, cap, wanted) in [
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
        // A cap may be the model's own maximum already.
        ("azure:desk", 16_384, 16_384),
        ("gemini:gemini-2.5-flash", 65_536, 65_536),
    ] {
        let body = sent(model, |call| call.max_tokens(cap)).await;
        assert_eq!(
            fields.iter().find_map(|field| body.pointer(field)),
            Some(&json!(wanted)),
            "{model}"
        );
    }
}

#[tokio::test]
async fn a_prompt_is_written_to_no_cache_unless_that_is_asked_for() {
    for (model, is_told) in [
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
        let body = sent(model, |call| call).await;
        assert_eq!(
            body["prompt_cache_options"]["mode"] == "explicit",
            is_told,
            "{model}"
        );
        assert!(
            !body.to_string().contains("prompt_cache_breakpoint"),
            "{model}"
        );
    }
}

#[tokio::test]
async fn a_provider_that_can_log_requests_is_told_not_to() {
    for (model, is_told) in [
        ("openai:gpt-5.6", true),
        ("openai-chat:gpt-4.1", true),
        ("gemini:gemini-3.5-flash", true),
        ("vertex:gemini-3.5-flash", false),
        ("mistral:mistral-small-latest", false),
        ("compatible:any", false),
    ] {
        assert_eq!(
            sent(model, |call| call).await.get("store"),
            is_told.then_some(&json!(false)),
            "{model}"
        );
    }
    assert_eq!(
        sent("openai-chat:gpt-4.1", |call| call.extra_body("store", true)).await["store"],
        true
    );
}

#[tokio::test]
async fn thinking_is_not_sent_back_once_the_tools_have_changed() {
    #[llm_output]
    struct Counts {
        counts: Vec<u8>,
    }
    let mut counts = vec![100; 400];
    counts[57] = 300;
    let wrong = Turn::call("1", "Counts", &json!({ "counts": counts }).to_string())
        .signed("bound-to-the-tools");
    let part = Turn::call("2", "Counts", r#"{"fixed_counts_57": 3}"#);
    let (server, client) = strict("anthropic:claude-opus-5-5", [wrong, part]).await;
    assert_eq!(
        ask_for::<Counts>(&client)
            .mode(Mode::Tool)
            .await
            .unwrap()
            .counts[57],
        3
    );
    assert_ne!(server.body(0)["tools"], server.body(1)["tools"]);
    assert!(!server.requests()[1].body.contains("bound-to-the-tools"));

    // With the same tools it goes back as it came.
    let lookup = Turn::call("1", "find_order", r#"{"id": 7}"#).signed("bound-to-the-tools");
    let (server, client) = strict("anthropic:claude-opus-5-5", [lookup, Turn::text(GOOD)]).await;
    ask(&client)
        .tool(find_order(&Runs::default()))
        .await
        .unwrap();
    assert!(server.requests()[1].body.contains("bound-to-the-tools"));
}

#[tokio::test]
async fn a_deployment_can_be_given_the_rules_of_its_model() {
    let server = Server::always(Wire::Responses.reply(&Turn::text(GOOD))).await;
    let row = Provider::named("azure").unwrap().for_model("gpt-4.1");
    let client = Client::builder("azure:desk")
        .provider(row)
        .base_url(server.url())
        .build()
        .unwrap();
    ask(&client).temperature(0.2).await.unwrap();
    assert_eq!(
        (&server.body(0)["model"], &server.body(0)["temperature"]),
        (&json!("desk"), &json!(0.2))
    );
}

#[test]
fn bedrock_serves_each_family_at_its_own_path() {
    for (model, api, path) in [
        ("anthropic.claude-opus-5-5", Api::Anthropic, "/anthropic/v1"),
        ("openai.gpt-5.6-sol", Api::Responses, "/openai/v1"),
        (
            "openai.gpt-daybreak-blue-6-sol",
            Api::Responses,
            "/openai/v1",
        ),
        ("google.gemma-4-31b", Api::Chat, "/openai/v1"),
        ("xai.grok-4.7", Api::Chat, "/openai/v1"),
        ("google.gemma-3-27b-it", Api::Chat, "/v1"),
        ("openai.gpt-oss-120b", Api::Chat, "/v1"),
    ] {
        let mut row = Provider::named("bedrock").unwrap();
        row.base_url = "https://bedrock-mantle.eu-west-1.api.aws/v1".into();
        let row = row.for_model(model);
        assert_eq!(
            (row.api, row.base_url.split_once(".api.aws").unwrap().1),
            (api, path),
            "{model}"
        );
    }
}

#[tokio::test]
async fn claude_on_bedrock_gets_a_bearer_key_and_no_schema_to_enforce() {
    let answer = Wire::Anthropic.reply(&Turn::call("1", "Ticket", GOOD));
    let (server, client) = serve("bedrock:anthropic.claude-opus-5-5", [answer]).await;
    ask(&client).temperature(0.2).await.unwrap();

    let request = server.requests().remove(0);
    assert_eq!(
        (request.path.as_str(), request.header("anthropic-version")),
        ("/v1/messages", Some("2023-06-01"))
    );
    assert!(
        request
            .header("authorization")
            .unwrap()
            .starts_with("Bearer ")
    );
    for refused in ["output_config", "strict", "temperature"] {
        assert!(
            !request.body.contains(refused),
            "{refused} is in {}",
            request.body
        );
    }
}

#[tokio::test]
async fn claude_is_sent_no_attachment_that_it_refuses() {
    for model in [
        "vertex-anthropic:claude-sonnet-5-5",
        "bedrock:anthropic.claude-opus-5-5",
    ] {
        let (server, client) = serve(model, []).await;
        for mime_type in ["image/png", "application/pdf"] {
            let media = Media::from_url("https://example.com/scan", mime_type).unwrap();
            let error = ask(&client).attach(media).await.unwrap_err();
            assert_eq!(
                (error.kind(), server.count()),
                (ErrorKind::Config, 0),
                "{model} {mime_type}"
            );
        }
    }

    // Base64 makes these bytes a third more.
    let scan = Media::from_bytes_as(vec![0; 24_100_000], "application/pdf").unwrap();
    let (server, client) = serve("anthropic:claude-opus-5-5", []).await;
    let error = ask(&client).attach(scan).await.unwrap_err();
    assert_eq!((error.kind(), server.count()), (ErrorKind::TooLarge, 0));
}
