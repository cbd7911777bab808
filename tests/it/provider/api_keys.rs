//! An API key goes only to its own provider and is never printed, and invalid settings fail before
//! any request.

use std::error::Error;
use std::net::TcpListener;
use std::process::Command;

use serde_json::json;
use structout_runtime::{Client, ErrorKind};

use crate::support::desk::{GOOD, KEY, ask, finish, good_ticket};
use crate::support::formats::{Turn, WIRES, Wire};
use crate::support::server::{Response, Server};

#[tokio::test]
async fn a_redirect_is_not_followed() {
    for (wire, status) in WIRES
        .into_iter()
        .flat_map(|wire| [(wire, 302), (wire, 307)])
    {
        let elsewhere = Server::always(wire.reply(&Turn::text(GOOD))).await;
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
    for (wire, streamed) in WIRES
        .into_iter()
        .flat_map(|wire| [(wire, false), (wire, true)])
    {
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

#[tokio::test]
async fn bad_settings_are_config_errors_before_any_request() {
    let (server, client) = Wire::Chat.serve_turns([]).await;
    let builders = [
        Client::builder("no-colon").base_url(server.url()),
        Client::builder("nonesuch:m").base_url(server.url()),
        Client::builder("openai:")
            .base_url(server.url())
            .api_key(KEY),
        Client::builder("compatible:m"),
        Client::builder("compatible:m").base_url("not a url"),
        Client::builder("openai:m")
            .base_url(server.url())
            .api_key("top\nsecret"),
    ];

    for (index, builder) in builders.into_iter().enumerate() {
        let error = builder
            .build()
            .err()
            .unwrap_or_else(|| panic!("builder {index} was accepted"));

        assert_eq!(error.kind(), ErrorKind::Config, "{error}");
        assert!(!format!("{error} {error:?}").contains("secret"), "{error}");
    }

    // These mistakes are in the settings of one call.
    let calls = [
        ask(&client).header("x-team", "a\r\nx-other: b"),
        ask(&client).header("not a name", "a"),
        ask(&client).temperature(f64::NAN),
        ask(&client).require_tool("never_added"),
        ask(&client).choices("no_such_field", ["a"]),
        ask(&client).example_json("A drip.", &json!({"title": "Drip", "priority": "high"})),
    ];

    for (index, call) in calls.into_iter().enumerate() {
        assert_eq!(
            call.await.unwrap_err().kind(),
            ErrorKind::Config,
            "run {index}"
        );
    }

    assert_eq!(server.count(), 0);
}

/// Tells a child process which variable its error must name. It is empty if the call must succeed.
const EXPECTED_IN_ERROR: &str = "STRUCTOUT_TEST_CHILD_EXPECTS";

/// Returns a command that runs one test of this file in a child process, with an empty environment.
/// Setting a variable in this process would race with other tests.
fn child_test(name: &str) -> Command {
    let (_crate_name, module) = module_path!().split_once("::").unwrap();
    let mut child = Command::new(std::env::current_exe().unwrap());
    child
        .args(["--exact", &format!("{module}::{name}")])
        .env_clear();
    child
}

/// Runs in the child process. Makes a call with a client from the environment, or expects an error
/// that has the text `expected`.
async fn call_from_environment(expected: &str) {
    let keyless = Client::new("mistral:m").err().unwrap();
    assert!(keyless.to_string().contains("MISTRAL_API_KEY"), "{keyless}");

    match Client::from_env() {
        Ok(client) => assert_eq!((expected, ask(&client).await.unwrap()), ("", good_ticket())),
        Err(error) => assert!(
            !expected.is_empty() && error.to_string().contains(expected),
            "{error}"
        ),
    }
}

#[tokio::test]
async fn the_environment_gives_each_provider_only_its_own_key() {
    if let Ok(expected) = std::env::var(EXPECTED_IN_ERROR) {
        return call_from_environment(&expected).await;
    }

    // Each case is the model's variable, its value and the URL's variable; the wire format; the
    // `authorization` header that must arrive; and the variable that an error must name.
    let cases = [
        (
            ("OPENAI_MODEL", "m", "OPENAI_BASE_URL"),
            Wire::Chat,
            Some("Bearer key-openai"),
            "",
        ),
        (
            ("STRUCTOUT_MODEL", "groq:m", "STRUCTOUT_BASE_URL"),
            Wire::Chat,
            Some("Bearer key-groq"),
            "",
        ),
        (
            ("STRUCTOUT_MODEL", "compatible:m", "STRUCTOUT_BASE_URL"),
            Wire::Chat,
            None,
            "",
        ),
        (
            ("STRUCTOUT_MODEL", "llamacpp:m", "STRUCTOUT_BASE_URL"),
            Wire::Chat,
            None,
            "",
        ),
        (
            ("STRUCTOUT_MODEL", "anthropic:m", "STRUCTOUT_BASE_URL"),
            Wire::Anthropic,
            None,
            "",
        ),
        (
            ("UNRELATED", "m", "STRUCTOUT_BASE_URL"),
            Wire::Chat,
            None,
            "STRUCTOUT_MODEL",
        ),
    ];

    for ((model_variable, model, url_variable), wire, key, error) in cases {
        let server = Server::always(wire.reply(&Turn::text(GOOD))).await;
        let mut child = child_test("the_environment_gives_each_provider_only_its_own_key");
        child.envs([
            ("OPENAI_API_KEY", "key-openai"),
            ("OPENAI_ORG_ID", "key-org"),
            ("GROQ_API_KEY", "key-groq"),
        ]);
        child
            .env(model_variable, model)
            .env(url_variable, server.url())
            .env(EXPECTED_IN_ERROR, error);

        let output = tokio::task::spawn_blocking(move || child.output())
            .await
            .unwrap()
            .unwrap();

        let printed = String::from_utf8_lossy(&output.stdout);
        assert!(printed.contains("1 passed"), "{model}: {printed}");
        assert_eq!(server.count(), usize::from(error.is_empty()), "{model}");

        for request in server.requests() {
            assert_eq!(
                (request.header("authorization"), request.header("x-api-key")),
                (key, None),
                "{model}"
            );
            assert!(
                wire == Wire::Responses || request.header("openai-organization").is_none(),
                "{model}"
            );
        }
    }
}
