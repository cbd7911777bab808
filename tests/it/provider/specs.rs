//! Provider specs, built in and user-defined, and the output modes that each provider's limits call
//! for.

use serde_json::json;
use structout_runtime::provider::{Api, Provider};
use structout_runtime::{Client, ErrorKind, Mode, llm_output};

use crate::support::formats::{Turn, Wire};
use crate::support::server::Server;
use crate::support::tickets::{
    Counter, INVALID_REPLY, KEY, VALID_REPLY, ask, ask_for, connect, connect_to, find_order,
    finish, good_ticket,
};

#[tokio::test]
async fn each_provider_is_sent_its_own_mode_and_token_cap_field() {
    // Each case is a provider, the token cap's field if only one works, and whether the prompt must
    // repeat the schema.
    let cases = [
        ("deepseek", Some("max_tokens"), false),
        ("qwen", None, false),
        ("groq", None, false),
        ("mistral", Some("max_tokens"), false),
        ("openrouter", None, false),
        ("ollama", Some("max_tokens"), true),
        ("vllm", None, true),
        ("llamacpp", None, true),
        ("compatible", None, true),
    ];

    for (name, cap_field, repeats_schema) in cases {
        let (server, _) = Wire::Chat.serve_turns([Turn::answer(VALID_REPLY)]).await;

        let outcome = ask(&connect(name, &server))
            .max_tokens(77)
            .run()
            .await
            .unwrap();

        assert_eq!(
            (outcome.value, outcome.report.model),
            (good_ticket(), format!("{name}:m"))
        );

        let request = server.requests().remove(0);
        let body = request.json();
        assert_eq!(
            (request.path.as_str(), body["model"].as_str()),
            ("/v1/chat/completions", Some("m"))
        );

        let caps: Vec<_> = ["max_tokens", "max_completion_tokens"]
            .into_iter()
            .filter(|field| body[*field].is_number())
            .collect();

        assert!(
            caps.len() == 1 && cap_field.is_none_or(|field| caps[0] == field),
            "{name}: {body}"
        );

        if repeats_schema {
            // This text is the description of the ticket's `title`.
            let instructions = Wire::Chat.instructions(&body);
            assert!(instructions.contains("A few words on the fault."), "{name}");
        }
        if name == "deepseek" {
            assert!(Wire::Chat.schema(&body).is_null() && !Wire::Chat.forces_a_call(&body));
        }
        if name == "openrouter" {
            assert_eq!(body["provider"]["require_parameters"], true, "{body}");
        }
    }
}

#[test]
fn hosted_providers_use_https_and_their_own_key() {
    for name in [
        "openai",
        "openai-chat",
        "anthropic",
        "gemini",
        "deepseek",
        "qwen",
        "groq",
        "mistral",
        "openrouter",
    ] {
        let spec = Provider::named(name).unwrap();
        assert!(
            spec.needs_key && spec.base_url.starts_with("https://"),
            "{name}"
        );
        assert_eq!(
            spec.key_variable.as_deref() == Some("OPENAI_API_KEY"),
            name.starts_with("openai"),
            "{name}"
        );
    }

    assert!(Provider::named("azure").is_some() && Provider::named("nonesuch").is_none());
}

#[tokio::test]
async fn a_user_can_define_a_provider_and_a_model_name_keeps_its_colons() {
    let (server, _) = Wire::Chat.serve_turns([Turn::text(VALID_REPLY)]).await;
    let mut spec = Provider::new("acme", Api::Chat, format!("{}/", server.url()));
    spec.profile.modes = vec![Mode::Json];
    spec.extra_body.insert("tier".to_owned(), json!("gold"));
    let client = Client::builder("acme:org/small:8b")
        .provider(spec)
        .api_key(KEY)
        .build()
        .unwrap();

    assert_eq!(
        ask(&client).run().await.unwrap().report.mode,
        Some(Mode::Json)
    );

    let body = server.body(0);
    assert_eq!(
        (&body["model"], &body["tier"]),
        (&json!("org/small:8b"), &json!("gold"))
    );
    assert_eq!(
        server.requests()[0].path,
        "/v1/chat/completions",
        "a trailing slash is not doubled"
    );
}

#[tokio::test]
async fn a_model_name_cannot_change_the_path_or_query() {
    let (server, _) = Wire::Gemini.serve_turns([Turn::text(VALID_REPLY)]).await;

    // The name may be either rejected or escaped.
    match Client::builder("gemini:../files?x=1#y")
        .base_url(server.url())
        .api_key(KEY)
        .build()
    {
        Err(error) => assert_eq!(error.kind(), ErrorKind::Config),
        Ok(client) => {
            ask(&client).await.unwrap();
            let path = server.requests().remove(0).path;
            assert!(
                path.starts_with("/v1/models/")
                    && path.ends_with(":generateContent")
                    && !path.contains('?'),
                "{path}"
            );
        }
    }
}

#[tokio::test]
async fn a_schema_is_left_off_where_it_would_suppress_tools() {
    for name in ["vllm", "llamacpp", "ollama", "groq", "compatible"] {
        // Like the real servers, this one cannot call a tool while it enforces a schema.
        let server = Server::from_fn(|request| {
            let wire = Wire::Chat;
            let body = request.json();
            let turn = if !wire.tool_results(&body).is_empty() {
                Turn::answer(VALID_REPLY).for_tools(&wire.tool_names(&body), "c2")
            } else if body.get("response_format").is_some() {
                Turn::text(r#"{"title":"guess","priority":1}"#)
            } else {
                Turn::call("c1", "find_order", r#"{"id":7}"#)
            };
            wire.reply(&turn)
        })
        .await;
        let runs = Counter::default();

        let ticket = ask(&connect(name, &server))
            .tool(find_order(&runs))
            .await
            .unwrap();

        assert_eq!(
            (ticket, runs.get(), server.count()),
            (good_ticket(), 1, 2),
            "{name}"
        );
    }
}

#[tokio::test]
async fn groq_streams_without_a_native_schema() {
    let (server, _) = Wire::Chat.serve_turns([Turn::answer(VALID_REPLY)]).await;
    assert_eq!(
        finish(ask(&connect("groq", &server)), true)
            .await
            .unwrap()
            .value,
        good_ticket()
    );
    assert!(Wire::Chat.schema(&server.body(0)).is_null());
}

#[tokio::test]
async fn llamacpp_is_never_sent_a_named_tool_choice() {
    let (server, _) = Wire::Chat.serve_turns([Turn::answer(VALID_REPLY)]).await;

    ask(&connect("llamacpp", &server))
        .mode(Mode::Tool)
        .await
        .unwrap();

    assert_eq!(server.body(0)["tool_choice"], "required");
}

#[tokio::test]
async fn anthropic_gets_constraints_as_descriptions_and_they_are_checked_locally() {
    let (server, client) = Wire::Anthropic
        .serve_turns([Turn::text(INVALID_REPLY), Turn::text(VALID_REPLY)])
        .await;

    assert_eq!(
        (ask(&client).await.unwrap(), server.count()),
        (good_ticket(), 2)
    );

    let priority = Wire::Anthropic.schema(&server.body(0))["properties"]["priority"].clone();
    assert!(
        priority.get("minimum").is_none() && priority.get("maximum").is_none(),
        "{priority}"
    );
    assert!(
        priority["description"].as_str().unwrap().contains('5'),
        "{priority}"
    );
}

#[tokio::test]
async fn anthropic_is_not_forced_to_call_a_tool_while_thinking() {
    let (server, client) = Wire::Anthropic
        .serve_turns([Turn::answer(VALID_REPLY)])
        .await;
    let thinking = json!({"type": "enabled", "budget_tokens": 2048});

    assert_eq!(
        ask(&client)
            .mode(Mode::Tool)
            .extra_body("thinking", thinking.clone())
            .await
            .unwrap(),
        good_ticket()
    );

    let body = server.body(0);
    assert!(
        !Wire::Anthropic.forces_a_call(&body) && body["thinking"] == thinking,
        "{body}"
    );
}

// This recursive type is named `Ticket` because `Turn::answer` calls the tool of that name.
#[llm_output(name = "Ticket")]
#[derive(Debug)]
struct Chain {
    title: String,
    next: Option<Box<Chain>>,
}

#[tokio::test]
async fn a_recursive_type_works_on_anthropic_through_another_mode() {
    let reply = r#"{"title":"a","next":{"title":"b","next":null}}"#;
    let (server, client) = Wire::Anthropic.serve_turns([Turn::answer(reply)]).await;

    let outcome = ask_for::<Chain>(&client).run().await.unwrap();

    assert_eq!(outcome.value.next.unwrap().title, "b");
    assert!(outcome.report.mode.is_some_and(|mode| mode != Mode::Native));
    assert!(
        !server.requests()[0].body.contains(r#""strict":true"#)
            && Wire::Anthropic.schema(&server.body(0)).is_null()
    );

    // Insisting on native mode fails before a request, and names the recursive field.
    let error = ask_for::<Chain>(&client)
        .mode(Mode::Native)
        .await
        .unwrap_err();

    assert_eq!((error.kind(), server.count()), (ErrorKind::Config, 1));
    assert!(error.to_string().contains("next"), "{error}");
}

#[tokio::test]
async fn a_self_hosted_server_gets_a_temperature_of_zero_by_default() {
    for (model, default) in [
        ("ollama:m", Some(0.0)),
        ("llamacpp:m", Some(0.0)),
        ("vllm:m", Some(0.0)),
        ("compatible:m", Some(0.0)),
        ("compatible:openai/gpt-oss-20b", Some(0.0)),
        ("compatible:gpt-5", None),
        ("groq:llama-3.3-70b", None),
    ] {
        let (server, _) = Wire::Chat
            .serve_turns([VALID_REPLY; 2].map(Turn::text))
            .await;
        let client = connect_to(model, &server);

        ask(&client).await.unwrap();
        ask(&client).temperature(0.7).await.unwrap();

        assert_eq!(
            [0, 1].map(|index| server.body(index)["temperature"].as_f64()),
            [default, Some(0.7)],
            "{model}"
        );
    }
}

#[tokio::test]
async fn votes_on_a_self_hosted_server_are_still_sampled() {
    let (server, _) = Wire::Chat
        .serve_turns([VALID_REPLY; 3].map(Turn::text))
        .await;

    ask(&connect("llamacpp", &server)).votes(3).await.unwrap();

    assert_eq!(
        [0, 1, 2].map(|index| server.body(index)["temperature"].as_f64()),
        [Some(0.0), Some(0.8), Some(0.8)]
    );
}
