//! Tests that a gateway's key and the input go to the gateway, and never to the provider's default
//! address.

use std::process::Command;

use structout_runtime::provider::{Api, Provider};
use structout_runtime::{Client, ErrorKind};

use crate::support::desk::{GOOD, ask};
use crate::support::formats::{Turn, Wire};
use crate::support::server::Server;

/// The variable that tells a test that it is the child process, and which model to ask.
const CHILD_MODEL: &str = "STRUCTOUT_TEST_CHILD_MODEL";

/// Returns a command that runs `test` of this module in a child process, with its own environment.
/// Setting a variable in this process would race with other tests.
fn child(test: &str, model: &str) -> Command {
    let (_crate_name, module) = module_path!().split_once("::").unwrap();
    let mut child = Command::new(std::env::current_exe().unwrap());
    child
        .args(["--exact", &format!("{module}::{test}")])
        .env_clear()
        .env(CHILD_MODEL, model);
    child.envs(
        ["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"].map(|name| (name, "gateway-key")),
    );
    child
}

/// Runs `child`, and asserts that its one test passed.
async fn assert_passes(mut child: Command) {
    let described = format!("{child:?}");
    let output = tokio::task::spawn_blocking(move || child.output())
        .await
        .unwrap()
        .unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(printed.contains("1 passed"), "{described}: {printed}");
}

/// Asks the model both through a client of its own and by naming it on the environment's client.
async fn ask_as_child(model: &str) {
    let own = Client::new(model).unwrap();
    assert_eq!(own.model().profile().server.as_deref(), Some("127.0.0.1"));
    ask(&own).await.unwrap();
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
    for (model, default_model, (variable, path), wanted) in cases {
        let gateway = Server::always(Wire::of(model).reply(&Turn::text(GOOD))).await;
        let mut child = child(
            "an_address_in_the_environment_holds_for_every_client_of_its_provider",
            model,
        );
        child.envs([default_model]);
        child.env(variable, gateway.url().replace("/v1", path));
        // A request that went astray would end here too, and not at a hosted provider.
        child.env("HTTPS_PROXY", gateway.url().replace("/v1", ""));

        assert_passes(child).await;

        let paths: Vec<_> = gateway
            .requests()
            .into_iter()
            .map(|request| request.path)
            .collect();
        assert_eq!(paths, [wanted; 2], "{model} with {variable}");
    }
}

#[tokio::test]
async fn a_call_cannot_take_a_gateways_key_to_its_providers_default_address() {
    let test = "a_call_cannot_take_a_gateways_key_to_its_providers_default_address";
    if std::env::var(CHILD_MODEL).is_err() {
        return assert_passes(child(test, "any")).await;
    }

    // Nothing is sent to this address: the calls are only validated.
    let address = "http://127.0.0.1:9/v1";
    let mut spec = Provider::new("gateway", Api::Chat, address);
    spec.key_variable = Some("OPENAI_API_KEY".into());
    for (builder, named) in [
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
        let error = ask(&client).model(named).vet().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Config);
        assert!(error.to_string().contains("another address"), "{error}");
        ask(&client).model("anthropic:x").vet().unwrap();
    }

    ask(&Client::new("openai:m").unwrap())
        .model("openai-chat:x")
        .vet()
        .unwrap();
}
