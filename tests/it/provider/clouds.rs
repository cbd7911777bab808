//! Azure, Bedrock and Vertex: their access tokens, base URLs and paths.

use std::time::Duration;

use structout_runtime::provider::{Api, Provider};
use structout_runtime::{Client, ErrorKind};

use super::builder_for;
use super::child_process::{CHILD_MODEL, assert_passes, child_test};
use crate::support::formats::{Turn, Wire};
use crate::support::server::Server;
use crate::support::tickets::{
    Counter, KEY, VALID_REPLY, ask, connect, finish, good_ticket, serve,
};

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
            wire.stream(&Turn::text(VALID_REPLY))
        } else {
            wire.reply(&Turn::text(VALID_REPLY))
        };

        // The 503 causes a retry, which needs a second token. A token's trailing line break must be
        // trimmed.
        let server = Server::start([wire.error(503), good]).await;
        let fetches = Counter::default();
        let token =
            move || std::future::ready(Ok::<_, String>(format!("token-{}\n", fetches.add())));
        let client = builder_for(model, &server)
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
        let client = builder_for("vertex:m", &server)
            .token(move || std::future::ready(fetched.clone()))
            .build()
            .unwrap();

        assert_eq!(ask(&client).await.unwrap_err().kind(), ErrorKind::Auth);
    }

    let hanging = builder_for("vertex:m", &server)
        .token(std::future::pending::<Result<String, String>>)
        .build()
        .unwrap();

    let error = ask(&hanging)
        .request_timeout(Duration::from_millis(5))
        .await
        .unwrap_err();

    assert_eq!((error.kind(), server.count()), (ErrorKind::Timeout, 0));
}

#[test]
fn a_clouds_base_url_is_built_from_its_usual_environment_variables() {
    // The child prints the base URL, and the error that names what is still missing.
    if let Ok(model) = std::env::var(CHILD_MODEL) {
        let (provider, name) = model.split_once(':').unwrap();
        println!(
            "<{}>",
            Provider::named(provider).unwrap().for_model(name).base_url
        );
        return println!("{}", Client::new(model).unwrap_err());
    }

    let azure = "https://shop.openai.azure.com/openai/v1";
    let project = "GOOGLE_CLOUD_PROJECT=shop";
    let locations = "projects/shop/locations";

    // Each case is a model, the environment, the base URL (empty if none can be built), and the
    // setting that the error must name.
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
            format!(
                "https://aiplatform.googleapis.com/v1beta1/{locations}/global/publishers/google"
            ),
            "`token`",
        ),
        (
            "vertex:m",
            &format!("{project} GOOGLE_CLOUD_LOCATION=eu"),
            format!(
                "https://aiplatform.eu.rep.googleapis.com/v1beta1/{locations}/eu/publishers/google"
            ),
            "`token`",
        ),
        (
            "vertex-anthropic:m",
            &format!("{project} GOOGLE_CLOUD_LOCATION=us-east5"),
            format!(
                "https://us-east5-aiplatform.googleapis.com/v1/\
                 {locations}/us-east5/publishers/anthropic"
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
        let output = child_test(
            module_path!(),
            "a_clouds_base_url_is_built_from_its_usual_environment_variables",
        )
        .envs(variables.split(' ').filter_map(|pair| pair.split_once('=')))
        .env(CHILD_MODEL, model)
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
async fn azures_endpoint_gives_the_same_path_with_or_without_its_suffix() {
    // The child makes one call to the endpoint that its environment names.
    if std::env::var(CHILD_MODEL).is_ok() {
        let client = Client::builder("azure:m").api_key(KEY).build().unwrap();
        return assert_eq!(ask(&client).await.unwrap(), good_ticket());
    }

    for ending in ["", "/", "/openai/v1/"] {
        let (server, _) = Wire::Responses.serve_turns([Turn::text(VALID_REPLY)]).await;
        let endpoint = format!("{}{ending}", server.url().trim_end_matches("/v1"));
        let mut child = child_test(
            module_path!(),
            "azures_endpoint_gives_the_same_path_with_or_without_its_suffix",
        );
        child
            .env(CHILD_MODEL, "azure:m")
            .env("AZURE_OPENAI_ENDPOINT", endpoint);

        assert_passes(child).await;

        assert_eq!(
            server.requests()[0].path,
            "/openai/v1/responses",
            "{ending}"
        );
    }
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
        let mut spec = Provider::named("bedrock").unwrap();
        spec.base_url = "https://bedrock-mantle.eu-west-1.api.aws/v1".into();
        let spec = spec.for_model(model);

        assert_eq!(
            (spec.api, spec.base_url.split_once(".api.aws").unwrap().1),
            (api, path),
            "{model}"
        );
    }
}

#[tokio::test]
async fn claude_on_bedrock_gets_a_bearer_key_and_no_schema_to_enforce() {
    let answer = Wire::Anthropic.reply(&Turn::call("1", "Ticket", VALID_REPLY));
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

    for unsupported in ["output_config", "strict", "temperature"] {
        assert!(
            !request.body.contains(unsupported),
            "{unsupported} is in {}",
            request.body
        );
    }
}

#[tokio::test]
async fn azure_uses_the_responses_api_with_its_own_key_header() {
    let (server, _) = Wire::Responses.serve_turns([Turn::text(VALID_REPLY)]).await;
    assert_eq!(
        ask(&connect("azure", &server)).await.unwrap(),
        good_ticket()
    );

    let request = server.requests().remove(0);
    assert_eq!(
        (request.header("api-key"), request.header("authorization")),
        (Some(KEY), None)
    );
}
