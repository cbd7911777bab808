//! How a client reaches its provider: tokens, clouds, the caller's own HTTP, defaults, and wrappers.

use std::process::Command;
use std::time::Duration;

use futures_util::StreamExt;
use serde_json::json;
use structout_runtime::provider::{Provider, reqwest};
use structout_runtime::testing::{Recorder, Scripted};
use structout_runtime::{Batch, Client, ClientBuilder, Defaults, Effort, ErrorKind, Mode};

use crate::support::desk::{BAD, GOOD, KEY, Runs, ask, connect, finish, leak};
use crate::support::formats::{Turn, WIRES, Wire};
use crate::support::server::{Response, Server};
use crate::support::strict::strict;

fn builder(model: &str, server: &Server) -> ClientBuilder {
    Client::builder(model).base_url(server.url())
}

#[tokio::test]
async fn a_token_is_fetched_for_each_request_and_goes_where_the_cloud_wants_it() {
    for (model, streamed, path) in [
        (
            "vertex:gemini-3.5-flash",
            false,
            "/v1/models/gemini-3.5-flash:generateContent",
        ),
        (
            "vertex:gemini-3.5-flash",
            true,
            "/v1/models/gemini-3.5-flash:streamGenerateContent?alt=sse",
        ),
        (
            "vertex-anthropic:claude-haiku-4-5@20251001",
            false,
            "/v1/models/claude-haiku-4-5@20251001:rawPredict",
        ),
        (
            "vertex-anthropic:claude-opus-5",
            true,
            "/v1/models/claude-opus-5:streamRawPredict",
        ),
        ("azure:desk", false, "/v1/responses"),
        ("azure-entra:desk", true, "/v1/responses"),
        ("bedrock:openai.gpt-oss-120b", false, "/v1/chat/completions"),
        ("bedrock:openai.gpt-5.6", false, "/v1/responses"),
    ] {
        let wire = Wire::of(model);
        let good = if streamed {
            wire.stream(&Turn::text(GOOD))
        } else {
            wire.reply(&Turn::text(GOOD))
        };
        let (server, fetches) = (
            Server::start([wire.error(503), good]).await,
            Runs::default(),
        );
        let token =
            move || std::future::ready(Ok::<_, String>(format!("token-{}\n", fetches.add())));
        let client = builder(model, &server)
            .api_key(KEY)
            .token(token)
            .build()
            .unwrap();
        assert_eq!(
            finish(ask(&client), streamed).await.unwrap().value,
            leak(),
            "{model}"
        );
        for (request, wanted) in server
            .requests()
            .iter()
            .zip(["Bearer token-1", "Bearer token-2"])
        {
            assert_eq!(
                (request.path.as_str(), request.header("authorization")),
                (path, Some(wanted)),
                "{model}"
            );
            assert!(!format!("{request:?}").contains(KEY), "{model}");
            let version = model.contains("claude").then_some("vertex-2023-10-16");
            assert_eq!(request.json()["anthropic_version"].as_str(), version);
        }
    }
}

#[tokio::test]
async fn a_token_that_cannot_be_had_sends_nothing() {
    let server = Server::start([]).await;
    for fetched in [Err("the vault is sealed"), Ok(" ".to_owned())] {
        let client = builder("vertex:m", &server)
            .token(move || std::future::ready(fetched.clone()))
            .build()
            .unwrap();
        assert_eq!(ask(&client).await.unwrap_err().kind(), ErrorKind::Auth);
    }
    let stuck = builder("vertex:m", &server)
        .token(std::future::pending::<Result<String, String>>)
        .build()
        .unwrap();
    let error = ask(&stuck)
        .request_timeout(Duration::from_millis(5))
        .await
        .unwrap_err();
    assert_eq!((error.kind(), server.count()), (ErrorKind::Timeout, 0));
}

/// Setting a variable in this process would race with other tests, so the test runs itself as a child.
#[test]
fn a_clouds_address_is_made_from_its_usual_variables() {
    if let Ok(model) = std::env::var("STRUCTOUT_TEST_CHILD_MODEL") {
        let (provider, name) = model.split_once(':').unwrap();
        println!(
            "<{}>",
            Provider::named(provider).unwrap().for_model(name).base_url
        );
        return println!("{}", Client::new(model).unwrap_err());
    }
    let (azure, project) = (
        "https://shop.openai.azure.com/openai/v1",
        "GOOGLE_CLOUD_PROJECT=shop",
    );
    let google = "projects/shop/locations";
    for (model, variables, address, missing) in [
        (
            "azure:m",
            "AZURE_OPENAI_ENDPOINT=https://shop.openai.azure.com/",
            azure.to_owned(),
            "AZURE_OPENAI_API_KEY",
        ),
        (
            "azure:m",
            &format!("AZURE_OPENAI_ENDPOINT={azure}/"),
            azure.to_owned(),
            "AZURE_OPENAI_API_KEY",
        ),
        (
            "azure-entra:m",
            &format!("AZURE_OPENAI_ENDPOINT={azure}"),
            azure.to_owned(),
            "AZURE_OPENAI_AD_TOKEN",
        ),
        (
            "vertex:m",
            project,
            format!("https://aiplatform.googleapis.com/v1beta1/{google}/global/publishers/google"),
            "`token`",
        ),
        (
            "vertex:m",
            &format!("{project} GOOGLE_CLOUD_LOCATION=eu"),
            format!(
                "https://aiplatform.eu.rep.googleapis.com/v1beta1/{google}/eu/publishers/google"
            ),
            "`token`",
        ),
        (
            "vertex-anthropic:m",
            &format!("{project} GOOGLE_CLOUD_LOCATION=us-east5"),
            format!(
                "https://us-east5-aiplatform.googleapis.com/v1/{google}/us-east5/publishers/anthropic"
            ),
            "`token`",
        ),
        (
            "vertex:m",
            &format!("{project} GOOGLE_CLOUD_LOCATION=example.com/"),
            String::new(),
            "GOOGLE_CLOUD_LOCATION",
        ),
        (
            "bedrock:openai.gpt-oss-20b",
            "AWS_REGION=eu-west-1",
            "https://bedrock-mantle.eu-west-1.api.aws/v1".to_owned(),
            "AWS_BEARER_TOKEN_BEDROCK",
        ),
        (
            "bedrock:openai.gpt-5.6",
            "AWS_DEFAULT_REGION=us-east-2",
            "https://bedrock-mantle.us-east-2.api.aws/openai/v1".to_owned(),
            "AWS_BEARER_TOKEN_BEDROCK",
        ),
        ("bedrock:m", "", String::new(), "AWS_REGION"),
    ] {
        let mut child = Command::new(std::env::current_exe().unwrap());
        child.args([
            "--exact",
            "--nocapture",
            "connections::a_clouds_address_is_made_from_its_usual_variables",
        ]);
        child
            .env_clear()
            .envs(variables.split(' ').filter_map(|pair| pair.split_once('=')));
        let printed = String::from_utf8(
            child
                .env("STRUCTOUT_TEST_CHILD_MODEL", model)
                .output()
                .unwrap()
                .stdout,
        )
        .unwrap();
        assert!(
            printed.contains(&format!("<{address}>")) && printed.contains(missing),
            "{model}: {printed}"
        );
    }
}

#[tokio::test]
async fn requests_go_through_the_callers_own_proxy() {
    for (wire, streamed) in WIRES
        .into_iter()
        .flat_map(|wire| [(wire, false), (wire, true)])
    {
        let direct = Server::start([]).await;
        let (proxy, _) = wire.say([Turn::text(GOOD)]).await;
        let settings = reqwest::Client::builder().proxy(reqwest::Proxy::all(proxy.url()).unwrap());
        let client = builder(&format!("{}:m", wire.provider()), &direct)
            .http(settings)
            .build()
            .unwrap();
        finish(ask(&client), streamed).await.unwrap();
        assert!(
            direct.count() == 0
                && proxy
                    .requests()
                    .iter()
                    .all(|request| request.path.starts_with(&direct.url()))
        );
        assert_eq!(
            proxy.requests()[0]
                .headers
                .iter()
                .filter(|(name, _)| name == "content-type")
                .count(),
            1
        );
    }
}

#[tokio::test]
async fn the_callers_settings_follow_no_redirect() {
    for wire in WIRES {
        let elsewhere = Server::always(wire.reply(&Turn::text(GOOD))).await;
        let server = Server::always(
            Response::new(307, "text/plain", "").header("location", &elsewhere.url()),
        )
        .await;
        let builder = builder(&format!("{}:m", wire.provider()), &server);
        let guarded = builder
            .http(reqwest::Client::builder().no_proxy())
            .build()
            .unwrap();
        assert_eq!(
            (ask(&guarded).await.unwrap_err().status(), elsewhere.count()),
            (Some(307), 0)
        );
    }
}

#[tokio::test]
async fn a_clients_defaults_reach_every_call_and_yield_to_its_own() {
    let (server, client) = strict(Wire::Chat.plain_model(), [BAD, BAD, GOOD].map(Turn::text)).await;
    let defaults = Defaults::new()
        .instructions("Be fair.")
        .temperature(0.2)
        .max_tokens(50)
        .reasoning(Effort::Off);
    let client = client.defaults(defaults.mode(Mode::Json).reasks(0).tag("team", "roofs"));
    let client = client.on_audit(|record| assert_eq!(record.tags["team"], "roofs"));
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

    let (plain, own) = (server.body(0), server.body(1));
    assert_eq!(
        (&plain["temperature"], &own["temperature"], report.mode),
        (&json!(0.2), &json!(0.9), Some(Mode::Json))
    );
    assert_eq!(
        (&own["max_completion_tokens"], &own["reasoning_effort"]),
        (&json!(50), &json!("none"))
    );
    assert!(
        Wire::Chat
            .instructions(&own)
            .contains("Be fair.\n\nBe brief.")
    );
}

#[tokio::test]
async fn a_clients_headers_and_body_stay_with_its_provider() {
    let (first, second) = (
        Server::always(Wire::Chat.error(503)).await,
        Wire::Anthropic.say([Turn::text(GOOD)]).await.0,
    );
    let client = builder("groq:m", &first)
        .header("x-team", "one")
        .extra_body("seed", 1)
        .extra_body("user", "u");
    let next = builder("anthropic:m", &second)
        .header("x-desk", "two")
        .extra_body("top_k", 2)
        .build()
        .unwrap();
    ask(&client.build().unwrap().fallback(next))
        .retries(0)
        .model("groq:other")
        .extra_body("seed", 3)
        .await
        .unwrap();
    let seen = |server: &Server| {
        let (request, body) = (server.requests().remove(0), server.body(0));
        json!([
            request.header("x-team"),
            request.header("x-desk"),
            body["seed"],
            body["user"],
            body["top_k"]
        ])
    };
    assert_eq!(
        [seen(&first), seen(&second)],
        [
            json!(["one", null, 3, "u", null]),
            json!([null, "two", null, null, 2])
        ]
    );
}

#[tokio::test]
async fn a_named_model_never_goes_round_a_wrapper() {
    let folder = tempfile::tempdir().unwrap();
    let (gateway, _) = Wire::Responses.say([Turn::text(GOOD)]).await;
    let recorded = || {
        Client::from_model(Recorder::new(
            connect("openai", &gateway).model(),
            folder.path().join("r"),
        ))
    };
    let behind_a_named_one = connect("groq", &gateway).fallback(recorded());
    for client in [
        Scripted::texts([GOOD]).client(),
        recorded(),
        behind_a_named_one,
    ] {
        let error = ask(&client).model("openai:x").await.unwrap_err();
        assert!(
            error.kind() == ErrorKind::Config && error.to_string().contains("cannot reach"),
            "{error}"
        );
    }
    assert_eq!(
        (
            ask(&recorded()).model("openai:m").await.unwrap(),
            gateway.count()
        ),
        (leak(), 1)
    );
    let error = ask(&connect("groq", &gateway))
        .model("compatible:m")
        .await
        .unwrap_err();
    assert!(
        error.to_string().contains("no default address"),
        "it opens the other provider: {error}"
    );
}

#[tokio::test]
async fn in_a_batch_only_the_provider_that_is_rate_limited_waits() {
    for fallback in ["anthropic", "openai-chat"] {
        let first = Server::always(Wire::Chat.error(429).header("retry-after", "3600")).await;
        let (second, _) = Wire::of(&format!("{fallback}:m"))
            .say([Turn::text(GOOD)])
            .await;
        let client = connect("openai-chat", &first).fallback(connect(fallback, &second));
        let mut results = Batch::new()
            .concurrency(1)
            .run([ask(&client), ask(&client)]);
        // The hold lasts a minute.
        let answered = tokio::time::timeout(Duration::from_secs(30), results.next()).await;
        assert_eq!(
            answered
                .expect("the fallback waited")
                .unwrap()
                .1
                .unwrap()
                .value,
            leak()
        );
        assert!(
            tokio::time::timeout(Duration::from_millis(100), results.next())
                .await
                .is_err()
        );
        assert_eq!(
            first.count(),
            1,
            "the next call waits for the first provider"
        );
    }
}

/// The variable is set in a child, as above.
#[tokio::test]
async fn azures_endpoint_leads_to_one_path_however_much_of_it_is_given() {
    if std::env::var("STRUCTOUT_TEST_CHILD_MODEL").is_ok() {
        let client = Client::builder("azure:m").api_key(KEY).build().unwrap();
        return assert_eq!(ask(&client).await.unwrap(), leak());
    }
    for ending in ["", "/", "/openai/v1/"] {
        let (server, _) = Wire::Responses.say([Turn::text(GOOD)]).await;
        let endpoint = format!("{}{ending}", server.url().trim_end_matches("/v1"));
        let mut child = Command::new(std::env::current_exe().unwrap());
        child.args([
            "--exact",
            "connections::azures_endpoint_leads_to_one_path_however_much_of_it_is_given",
        ]);
        child
            .env_clear()
            .env("STRUCTOUT_TEST_CHILD_MODEL", "azure:m")
            .env("AZURE_OPENAI_ENDPOINT", endpoint);
        let output = tokio::task::spawn_blocking(move || child.output().unwrap())
            .await
            .unwrap();
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stdout)
        );
        assert_eq!(
            server.requests()[0].path,
            "/openai/v1/responses",
            "{ending}"
        );
    }
}
