//! An API key goes only to its own provider, and is never printed.

use std::error::Error;
use std::net::TcpListener;
use std::process::Command;

use serde_json::json;
use structout_runtime::{Client, ErrorKind};

use super::child_process::{assert_passes, child_test};
use super::wires_streamed_and_not;
use crate::support::formats::{Turn, WIRES, Wire};
use crate::support::server::{Response, Server};
use crate::support::tickets::{KEY, VALID_REPLY, ask, finish, good_ticket};

#[tokio::test]
async fn a_redirect_is_not_followed() {
    for (wire, status) in WIRES
        .into_iter()
        .flat_map(|wire| [(wire, 302), (wire, 307)])
    {
        let elsewhere = Server::always(wire.reply(&Turn::text(VALID_REPLY))).await;
        let redirect = Response::new(status, "text/plain", "").header("location", &elsewhere.url());
        let (server, client) = wire.serve_responses([redirect]).await;

        assert_eq!(
            ask(&client).await.unwrap_err().status(),
            Some(status),
            "{wire:?}"
        );
        assert_eq!(
            (server.count(), elsewhere.connections()),
            (1, 0),
            "{wire:?}"
        );
    }
}

#[tokio::test]
async fn a_connection_errors_source_chain_shows_no_key_header_or_path() {
    for (wire, streamed) in wires_streamed_and_not() {
        // The listener is dropped at once, which leaves its port closed.
        let address = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap();
        let client = Client::builder(format!("{}:m", wire.provider()))
            .base_url(format!("http://{address}/hidden-path"))
            .api_key(KEY)
            .header("x-tenant", "hidden-header")
            .build()
            .unwrap();

        let error = finish(ask(&client), streamed).await.unwrap_err();

        assert_eq!(error.kind(), ErrorKind::Unavailable, "{wire:?}");

        let sources: Vec<_> =
            std::iter::successors(error.source(), |&source| source.source()).collect();

        assert!(
            sources.iter().any(|source| source.is::<std::io::Error>()),
            "{wire:?}: {sources:?}"
        );

        for source in sources {
            let printed = format!("{source} {source:?}");
            for secret in [KEY, "hidden-", "alt=sse"] {
                assert!(!printed.contains(secret), "{wire:?}: {printed}");
            }
        }
    }
}

#[tokio::test]
async fn a_key_is_not_printed_even_when_the_server_echoes_it() {
    for wire in WIRES {
        let echo = json!({"error": {"message": format!("Incorrect API key provided: {KEY}.")}});
        let (_server, client) = wire.serve_responses([Response::json(401, &echo)]).await;

        let error = ask(&client).await.unwrap_err();

        let printed = format!(
            "{client:?} {error} {error:?} {}",
            serde_json::to_string(error.report()).unwrap()
        );

        assert!(
            printed.contains("Incorrect API key") && !printed.contains(KEY),
            "{printed}"
        );
    }
}

/// The variable that tells a test that it is the child process.
const IS_CHILD: &str = "STRUCTOUT_TEST_IS_CHILD";

/// Returns a command that runs `test` in a child process that has OpenAI's and Groq's keys.
fn child_with_keys(test: &str) -> Command {
    let mut child = child_test(module_path!(), test);
    child.env(IS_CHILD, "1").envs([
        ("OPENAI_API_KEY", "key-openai"),
        ("OPENAI_ORG_ID", "key-org"),
        ("GROQ_API_KEY", "key-groq"),
    ]);
    child
}

/// Asserts, in the child process, that a provider does not fall back on another provider's key.
fn assert_mistral_has_no_key() {
    let error = Client::new("mistral:m").unwrap_err();
    assert!(error.to_string().contains("MISTRAL_API_KEY"), "{error}");
}

#[tokio::test]
async fn the_environment_gives_each_provider_only_its_own_key() {
    if std::env::var(IS_CHILD).is_ok() {
        assert_mistral_has_no_key();
        let client = Client::from_env().unwrap();
        assert_eq!(ask(&client).await.unwrap(), good_ticket());
        return;
    }

    // Each case is the model's variable and its value, the base URL's variable, the wire format,
    // and the `authorization` header that must arrive.
    #[rustfmt::skip]
    let cases = [
        ("OPENAI_MODEL", "m", "OPENAI_BASE_URL", Wire::Chat, Some("Bearer key-openai")),
        ("STRUCTOUT_MODEL", "groq:m", "STRUCTOUT_BASE_URL", Wire::Chat, Some("Bearer key-groq")),
        ("STRUCTOUT_MODEL", "compatible:m", "STRUCTOUT_BASE_URL", Wire::Chat, None),
        ("STRUCTOUT_MODEL", "llamacpp:m", "STRUCTOUT_BASE_URL", Wire::Chat, None),
        ("STRUCTOUT_MODEL", "anthropic:m", "STRUCTOUT_BASE_URL", Wire::Anthropic, None),
    ];

    for (model_variable, model, url_variable, wire, authorization) in cases {
        let server = Server::always(wire.reply(&Turn::text(VALID_REPLY))).await;
        let mut child = child_with_keys("the_environment_gives_each_provider_only_its_own_key");
        child
            .env(model_variable, model)
            .env(url_variable, server.url());

        assert_passes(child).await;

        assert_eq!(server.count(), 1, "{model}");
        let request = server.requests().remove(0);
        assert_eq!(request.header("authorization"), authorization, "{model}");
        assert_eq!(request.header("x-api-key"), None, "{model}");
        assert_eq!(request.header("openai-organization"), None, "{model}");
    }
}

#[tokio::test]
async fn an_environment_with_keys_but_no_model_is_an_error_that_names_the_variable() {
    if std::env::var(IS_CHILD).is_ok() {
        assert_mistral_has_no_key();
        let error = Client::from_env().unwrap_err();
        assert!(error.to_string().contains("STRUCTOUT_MODEL"), "{error}");
        return;
    }

    let server = Server::always(Wire::Chat.reply(&Turn::text(VALID_REPLY))).await;
    let mut child = child_with_keys(
        "an_environment_with_keys_but_no_model_is_an_error_that_names_the_variable",
    );
    child
        .env("UNRELATED", "m")
        .env("STRUCTOUT_BASE_URL", server.url());

    assert_passes(child).await;

    assert_eq!(server.count(), 0);
}
