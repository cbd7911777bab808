//! Which settings a client and a call accept, and how a call's settings combine with its client's.

use std::sync::mpsc::channel;

use serde_json::json;
use structout_runtime::testing::Recorder;
use structout_runtime::{Client, Defaults, Effort, ErrorKind, Mode};

use super::builder_for;
use crate::support::formats::{Turn, Wire};
use crate::support::server::Server;
use crate::support::strict_server::serve_strictly;
use crate::support::tickets::{INVALID_REPLY, KEY, VALID_REPLY, ask, connect, good_ticket};

#[tokio::test]
async fn invalid_client_settings_are_config_errors() {
    let (server, _) = Wire::Chat.serve_turns([]).await;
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

    assert_eq!(server.count(), 0);
}

#[tokio::test]
async fn invalid_call_settings_are_config_errors_before_any_request() {
    let (server, client) = Wire::Chat.serve_turns([]).await;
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
            "call {index}"
        );
    }

    assert_eq!(server.count(), 0);
}

#[tokio::test]
async fn a_clients_defaults_apply_to_every_call_unless_the_call_overrides_them() {
    let (server, client) = serve_strictly(
        Wire::Chat.non_reasoning_model(),
        [INVALID_REPLY, INVALID_REPLY, VALID_REPLY].map(Turn::text),
    )
    .await;
    let defaults = Defaults::new()
        .instructions("Be fair.")
        .temperature(0.2)
        .max_tokens(50)
        .reasoning(Effort::Off);
    let client = client.defaults(defaults.mode(Mode::Json).reasks(0).tag("team", "roofs"));
    let (sender, audited_teams) = channel();
    let client = client.on_audit(move |record| sender.send(record.tags["team"].clone()).unwrap());

    assert_eq!(
        (ask(&client).await.unwrap_err().kind(), server.count()),
        (ErrorKind::Invalid, 1)
    );

    let report = ask(&client)
        .instructions("Be brief.")
        .temperature(0.9)
        .reasks(1)
        .run()
        .await
        .unwrap()
        .report;

    let with_defaults = server.body(0);
    let overridden = server.body(1);
    assert_eq!(
        (
            &with_defaults["temperature"],
            &overridden["temperature"],
            report.mode
        ),
        (&json!(0.2), &json!(0.9), Some(Mode::Json))
    );
    assert_eq!(
        (
            &overridden["max_completion_tokens"],
            &overridden["reasoning_effort"]
        ),
        (&json!(50), &json!("none"))
    );
    assert!(
        Wire::Chat
            .instructions(&overridden)
            .contains("Be fair.\n\nBe brief.")
    );
    assert_eq!(audited_teams.try_iter().collect::<Vec<_>>(), ["roofs"; 2]);
}

#[tokio::test]
async fn a_clients_headers_and_extra_body_are_not_sent_to_its_fallback() {
    let first = Server::always(Wire::Chat.error(503)).await;
    let (second, _) = Wire::Anthropic.serve_turns([Turn::text(VALID_REPLY)]).await;
    let client = builder_for("groq:m", &first)
        .header("x-team", "one")
        .extra_body("seed", 1)
        .extra_body("user", "u");
    let fallback = builder_for("anthropic:m", &second)
        .header("x-desk", "two")
        .extra_body("top_k", 2)
        .build()
        .unwrap();

    ask(&client.build().unwrap().fallback(fallback))
        .retries(0)
        .model("groq:other")
        .extra_body("seed", 3)
        .await
        .unwrap();

    let sent_settings = |server: &Server| {
        let request = server.requests().remove(0);
        let body = request.json();
        json!([
            request.header("x-team"),
            request.header("x-desk"),
            body["seed"],
            body["user"],
            body["top_k"]
        ])
    };

    assert_eq!(
        [sent_settings(&first), sent_settings(&second)],
        [
            json!(["one", null, 3, "u", null]),
            json!([null, "two", null, null, 2])
        ]
    );
}

#[tokio::test]
async fn naming_a_model_on_a_call_never_bypasses_a_recorder() {
    let folder = tempfile::tempdir().unwrap();
    let (gateway, _) = Wire::Responses.serve_turns([Turn::text(VALID_REPLY)]).await;
    let recorded = || {
        Client::from_model(Recorder::new(
            connect("openai", &gateway).model(),
            folder.path().join("r"),
        ))
    };
    let recorded_as_fallback = connect("groq", &gateway).fallback(recorded());

    for client in [recorded(), recorded_as_fallback] {
        let error = ask(&client).model("openai:x").await.unwrap_err();
        assert!(
            error.kind() == ErrorKind::Config && error.to_string().contains("cannot reach"),
            "{error}"
        );
    }

    // Naming the wrapped model itself is fine.
    assert_eq!(
        (
            ask(&recorded()).model("openai:m").await.unwrap(),
            gateway.count()
        ),
        (good_ticket(), 1)
    );

    // A client with no wrapper does build the other provider, which here lacks a base URL.
    let error = ask(&connect("groq", &gateway))
        .model("compatible:m")
        .await
        .unwrap_err();

    assert!(error.to_string().contains("no default address"), "{error}");
}

#[tokio::test]
async fn a_call_can_pick_another_model_of_the_same_provider() {
    let (server, client) = Wire::Chat.serve_turns([Turn::text(VALID_REPLY)]).await;

    let report = ask(&client)
        .model("openai-chat:larger")
        .run()
        .await
        .unwrap()
        .report;

    assert_eq!(
        (report.model.as_str(), server.body(0)["model"].as_str()),
        ("openai-chat:larger", Some("larger"))
    );
}
