//! How a client reaches its provider: access tokens, cloud endpoints, the caller's HTTP settings,
//! defaults, and models that wrap others.

use std::process::Command;
use std::time::Duration;

use futures_util::StreamExt;
use serde_json::json;
use structout_runtime::provider::{Provider, reqwest};
use structout_runtime::testing::{Recorder, Scripted};
use structout_runtime::{Batch, Client, ClientBuilder, Defaults, Effort, ErrorKind, Mode};

use crate::support::desk::{BAD, Counter, GOOD, KEY, ask, connect, finish, good_ticket};
use crate::support::formats::{Turn, WIRES, Wire};
use crate::support::server::{Response, Server};
use crate::support::strict::serve_strictly;

/// Returns a builder for `model` that sends its requests to the mock server.
fn builder(model: &str, server: &Server) -> ClientBuilder {
    Client::builder(model).base_url(server.url())
}

/// Returns a command that runs one test of this file in a child process, with an empty environment.
/// Setting a variable in this process would race with other tests.
fn child_test(name: &str) -> Command {
    let (_crate_name, module) = module_path!().split_once("::").unwrap();
    let mut child = Command::new(std::env::current_exe().unwrap());
    child
        .args(["--exact", "--nocapture", &format!("{module}::{name}")])
        .env_clear();
    child
}

#[tokio::test]
async fn a_token_is_fetched_for_each_request_and_sent_as_each_cloud_expects() {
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
        let server = Server::start([wire.error(503), good]).await;
        let fetches = Counter::default();
        let token =
            move || std::future::ready(Ok::<_, String>(format!("token-{}\n", fetches.add())));
        let client = builder(model, &server)
            .api_key(KEY)
            .token(token)
            .build()
            .unwrap();

        assert_eq!(
            finish(ask(&client), streamed).await.unwrap().value,
            good_ticket(),
            "{model}"
        );

        for (request, expected) in server
            .requests()
            .iter()
            .zip(["Bearer token-1", "Bearer token-2"])
        {
            assert_eq!(
                (request.path.as_str(), request.header("authorization")),
                (path, Some(expected)),
                "{model}"
            );
            assert!(!format!("{request:?}").contains(KEY), "{model}");

            let version = model.contains("claude").then_some("vertex-2023-10-16");
            assert_eq!(request.json()["anthropic_version"].as_str(), version);
        }
    }
}

#[tokio::test]
async fn no_request_is_sent_if_fetching_the_token_fails_or_hangs() {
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

#[test]
fn a_clouds_base_url_is_built_from_its_usual_environment_variables() {
    // The child prints the base URL, and the error that names what is still missing.
    if let Ok(model) = std::env::var("STRUCTOUT_TEST_CHILD_MODEL") {
        let (provider, name) = model.split_once(':').unwrap();
        println!(
            "<{}>",
            Provider::named(provider).unwrap().for_model(name).base_url
        );
        return println!("{}", Client::new(model).unwrap_err());
    }

    let azure = "https://shop.openai.azure.com/openai/v1";
    let project = "GOOGLE_CLOUD_PROJECT=shop";
    let google = "projects/shop/locations";

    for (model, variables, base_url, missing) in [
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
                "https://us-east5-aiplatform.googleapis.com/v1/\
                 {google}/us-east5/publishers/anthropic"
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
        let output = child_test("a_clouds_base_url_is_built_from_its_usual_environment_variables")
            .envs(variables.split(' ').filter_map(|pair| pair.split_once('=')))
            .env("STRUCTOUT_TEST_CHILD_MODEL", model)
            .output()
            .unwrap();

        let printed = String::from_utf8(output.stdout).unwrap();
        assert!(
            printed.contains(&format!("<{base_url}>")) && printed.contains(missing),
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
        let (proxy, _) = wire.serve_turns([Turn::text(GOOD)]).await;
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
async fn a_redirect_is_not_followed_with_the_callers_http_settings() {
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
async fn a_clients_defaults_apply_to_every_call_unless_the_call_overrides_them() {
    let (server, client) = serve_strictly(
        Wire::Chat.non_reasoning_model(),
        [BAD, BAD, GOOD].map(Turn::text),
    )
    .await;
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
async fn a_clients_headers_and_extra_body_are_not_sent_to_its_fallback() {
    let first = Server::always(Wire::Chat.error(503)).await;
    let (second, _) = Wire::Anthropic.serve_turns([Turn::text(GOOD)]).await;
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
async fn naming_a_model_on_a_call_never_bypasses_a_wrapper() {
    let folder = tempfile::tempdir().unwrap();
    let (gateway, _) = Wire::Responses.serve_turns([Turn::text(GOOD)]).await;
    let recorded = || {
        Client::from_model(Recorder::new(
            connect("openai", &gateway).model(),
            folder.path().join("r"),
        ))
    };
    let recorded_as_fallback = connect("groq", &gateway).fallback(recorded());

    for client in [
        Scripted::texts([GOOD]).client(),
        recorded(),
        recorded_as_fallback,
    ] {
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

    // A client with no wrapper tries to connect to the other provider.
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
            .serve_turns([Turn::text(GOOD)])
            .await;
        let client = connect("openai-chat", &first).fallback(connect(fallback, &second));
        let mut results = Batch::new()
            .concurrency(1)
            .run([ask(&client), ask(&client)]);

        // A rate limit holds back the first provider for a minute, which is longer than this
        // timeout.
        let answered = tokio::time::timeout(Duration::from_secs(30), results.next()).await;
        assert_eq!(
            answered
                .expect("the fallback waited")
                .unwrap()
                .1
                .unwrap()
                .value,
            good_ticket()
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

#[tokio::test]
async fn azures_endpoint_gives_the_same_path_with_or_without_its_suffix() {
    // The child makes one call to the endpoint that its environment names.
    if std::env::var("STRUCTOUT_TEST_CHILD_MODEL").is_ok() {
        let client = Client::builder("azure:m").api_key(KEY).build().unwrap();
        return assert_eq!(ask(&client).await.unwrap(), good_ticket());
    }

    for ending in ["", "/", "/openai/v1/"] {
        let (server, _) = Wire::Responses.serve_turns([Turn::text(GOOD)]).await;
        let endpoint = format!("{}{ending}", server.url().trim_end_matches("/v1"));
        let mut child =
            child_test("azures_endpoint_gives_the_same_path_with_or_without_its_suffix");
        child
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
