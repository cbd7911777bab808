//! Tests that a gateway's key and the input go to the gateway, and never to the provider's default
//! address.

use std::process::Command;

use structout_runtime::provider::{Api, Provider};
use structout_runtime::{Client, ErrorKind};

use crate::provider::child_process::{CHILD_MODEL, assert_passes, child_test};
use crate::support::formats::{Turn, Wire};
use crate::support::server::Server;
use crate::support::tickets::{VALID_REPLY, ask};

/// Returns a command that runs `test` in a child process that asks `model`, and has a gateway's key
/// for each provider.
fn child_with_gateway_key(test: &str, model: &str) -> Command {
    let mut child = child_test(module_path!(), test);
    child.env(CHILD_MODEL, model);
    child.envs(
        ["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"].map(|name| (name, "gateway-key")),
    );
    child
}

/// Asks the model both through a client of its own and by naming it on the environment's client.
async fn ask_as_child(model: &str) {
    let client = Client::new(model).unwrap();
    assert_eq!(
        client.model().profile().server.as_deref(),
        Some("127.0.0.1")
    );
    ask(&client).await.unwrap();
    ask(&Client::from_env().unwrap())
        .model(model)
        .await
        .unwrap();
}

#[tokio::test]
async fn an_address_in_the_environment_holds_for_every_client_of_its_provider() {
    if let Ok(model) = std::env::var(CHILD_MODEL) {
        return ask_as_child(&model).await;
    }

    // Each case has the model to ask, the environment's default model, the address's variable and
    // its path, and the request's path.
    let cases = [
        (
            "openai:m",
            ("OPENAI_MODEL", "x"),
            ("OPENAI_BASE_URL", "/v1"),
            "/v1/responses",
        ),
        (
            "openai-chat:m",
            ("STRUCTOUT_MODEL", "vllm:x"),
            ("OPENAI_BASE_URL", "/v1"),
            "/v1/chat/completions",
        ),
        (
            "openai:m",
            ("STRUCTOUT_MODEL", "openai-chat:x"),
            ("STRUCTOUT_BASE_URL", "/v1"),
            "/v1/responses",
        ),
        (
            "openai:m",
            ("OPENAI_MODEL", "x"),
            ("STRUCTOUT_BASE_URL", "/v1"),
            "/v1/responses",
        ),
        (
            "anthropic:m",
            ("STRUCTOUT_MODEL", "vllm:x"),
            ("ANTHROPIC_BASE_URL", "/"),
            "/v1/messages",
        ),
        (
            "gemini:m",
            ("STRUCTOUT_MODEL", "vllm:x"),
            ("GOOGLE_GEMINI_BASE_URL", ""),
            "/v1beta/models/m:generateContent",
        ),
    ];

    for (model, default_model, (variable, path), expected_path) in cases {
        let gateway = Server::always(Wire::of(model).reply(&Turn::text(VALID_REPLY))).await;
        let mut child = child_with_gateway_key(
            "an_address_in_the_environment_holds_for_every_client_of_its_provider",
            model,
        );
        child.envs([default_model]);
        child.env(variable, gateway.url().replace("/v1", path));
        // The proxy keeps a wrongly addressed request from reaching a hosted provider.
        child.env("HTTPS_PROXY", gateway.url().replace("/v1", ""));

        assert_passes(child).await;

        let paths: Vec<_> = gateway
            .requests()
            .into_iter()
            .map(|request| request.path)
            .collect();
        assert_eq!(paths, [expected_path; 2], "{model} with {variable}");
    }
}

#[tokio::test]
async fn a_call_cannot_take_a_gateways_key_to_its_providers_default_address() {
    let test = "a_call_cannot_take_a_gateways_key_to_its_providers_default_address";
    if std::env::var(CHILD_MODEL).is_err() {
        return assert_passes(child_with_gateway_key(test, "any")).await;
    }

    // Nothing is sent to this address: the calls are only validated.
    let address = "http://127.0.0.1:9/v1";
    let mut spec = Provider::new("gateway", Api::Chat, address);
    spec.key_variable = Some("OPENAI_API_KEY".into());

    for (builder, other_model) in [
        (
            Client::builder("openai-chat:m").base_url(address),
            "openai:x",
        ),
        (
            Client::builder("openai:m").base_url(address),
            "openai-chat:x",
        ),
        (Client::builder("gateway:m").provider(spec), "openai:x"),
    ] {
        let client = builder.build().unwrap();
        let error = ask(&client).model(other_model).vet().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Config);
        assert!(error.to_string().contains("another address"), "{error}");

        // A provider that has another key may be named.
        ask(&client).model("anthropic:x").vet().unwrap();
    }

    // A client at the default address may name another provider that shares its key.
    ask(&Client::new("openai:m").unwrap())
        .model("openai-chat:x")
        .vet()
        .unwrap();
}
