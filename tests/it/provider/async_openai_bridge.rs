//! The bridge to async-openai: its request types made from an `Output`, and a `Client` made from
//! its client.

use async_openai::config::{AzureConfig, OpenAIConfig};
use async_openai::types::chat::{
    ChatCompletionTools, CreateChatCompletionRequestArgs, ResponseFormat,
};
use async_openai::types::responses::{TextResponseFormatConfiguration, Tool};
use serde_json::{Value, to_value};
use structout_runtime::schema::Api;
use structout_runtime::{Client, ErrorKind, Output, llm_output};

use crate::support::formats::{Turn, Wire};
use crate::support::server::{Response, Server};
use crate::support::tickets::finish;

/// A decision on a request, with the reasoning before it.
#[llm_output]
#[derive(Debug)]
struct Judgement {
    reasoning: String,
    approved: bool,
}

/// A valid [`Judgement`].
const ANSWER: &str = r#"{"reasoning": "Fine.", "approved": true}"#;

#[tokio::test]
async fn async_openai_request_types_keep_the_field_order() {
    let output = Output::<Judgement>::new();
    let server = Server::always(Wire::Chat.reply(&Turn::text(ANSWER))).await;
    let request = CreateChatCompletionRequestArgs::default()
        .model("m")
        .response_format(ResponseFormat::try_from(&output).unwrap())
        .tools([ChatCompletionTools::try_from(&output).unwrap()])
        .build();
    let openai_client = async_openai::Client::with_config(
        OpenAIConfig::new()
            .with_api_base(server.url())
            .with_api_key("k"),
    );

    let _: Value = openai_client
        .chat()
        .create_byot(request.unwrap())
        .await
        .unwrap();
    let schema = output
        .schema(structout_runtime::schema::Dialect::OpenAi)
        .as_json();

    // The schema's text is in the request unchanged, once as the response format and once as the
    // tool.
    assert_eq!(server.requests()[0].body.matches(schema).count(), 2);
    assert_eq!(
        server.body(0)["response_format"],
        to_value(output.response_format(Api::Chat).unwrap()).unwrap()
    );
    assert_eq!(
        server.body(0)["tools"][0],
        to_value(output.tool(Api::Chat)).unwrap()
    );

    let format = TextResponseFormatConfiguration::try_from(&output).unwrap();
    assert_eq!(
        to_value(format).unwrap(),
        to_value(output.response_format(Api::Responses).unwrap()).unwrap()
    );
    assert_eq!(
        to_value(Tool::try_from(&output).unwrap()).unwrap(),
        to_value(output.tool(Api::Responses)).unwrap()
    );
}

#[tokio::test]
async fn a_client_made_from_async_openai_uses_its_url_and_headers() {
    let turn = Turn::text(ANSWER);
    let server = Server::start([Wire::Chat.reply(&turn), Wire::Chat.stream(&turn)]).await;
    let azure = AzureConfig::new()
        .with_api_base(server.url())
        .with_deployment_id("desk");
    let openai_client = async_openai::Client::with_config(
        azure.with_api_version("2026-01-01").with_api_key("secret"),
    );
    let client = Client::from_async_openai(&openai_client, "gpt-4.1").unwrap();

    for streamed in [false, true] {
        assert!(
            finish(client.extract::<Judgement>("Fine?"), streamed)
                .await
                .unwrap()
                .value
                .approved
        );
    }

    for request in server.requests() {
        assert!(
            request
                .path
                .ends_with("/openai/deployments/desk/chat/completions?api-version=2026-01-01")
        );
        assert_eq!(
            (request.header("api-key"), request.header("authorization")),
            (Some("secret"), None)
        );
    }
}

#[tokio::test]
async fn the_async_openai_key_stays_out_of_errors() {
    let unauthorized = serde_json::json!({"error": {"message": "sk-secret is wrong"}});
    let server = Server::always(Response::json(401, &unauthorized)).await;
    let config = |key| {
        OpenAIConfig::new()
            .with_api_base(server.url())
            .with_api_key(key)
            .with_org_id("shop")
    };
    let client_with_key =
        |key| Client::from_async_openai(&async_openai::Client::with_config(config(key)), "m");

    let error = client_with_key("sk-secret")
        .unwrap()
        .extract::<Judgement>("Fine?")
        .await
        .unwrap_err();

    assert!(
        error.kind() == ErrorKind::Auth && !error.to_string().contains("sk-secret"),
        "{error}"
    );
    assert_eq!(
        server.requests()[0].header("openai-organization"),
        Some("shop")
    );

    // A key with a line break is not a valid header.
    assert_eq!(
        client_with_key("sk-secret\n").unwrap_err().kind(),
        ErrorKind::Config
    );
}
