//! Tests of `top_p` and `seed`, integer choices, `data:` URLs, and sets of tools.

use serde_json::{Value, json};
use structout_runtime::model::{Finish, Reply, ToolCall};
use structout_runtime::testing::Scripted;
use structout_runtime::{ErrorKind, Media, Tool, Tools, llm_output};

use crate::support::formats::Turn;
use crate::support::strict_server::serve_strictly;
use crate::support::tickets::{VALID_REPLY, ask};

#[tokio::test]
async fn top_p_and_a_seed_go_where_the_provider_takes_them_and_never_to_a_vote() {
    for (model, top_p, seed) in [
        ("openai-chat:gpt-4.1", Some("/top_p"), Some("/seed")),
        ("openai:gpt-4.1", Some("/top_p"), None),
        ("openai:gpt-5", None, None),
        ("anthropic:claude-haiku-4-5", Some("/top_p"), None),
        (
            "mistral:mistral-small-latest",
            Some("/top_p"),
            Some("/random_seed"),
        ),
        (
            "gemini:gemini-2.5-flash",
            Some("/generationConfig/topP"),
            Some("/generationConfig/seed"),
        ),
    ] {
        let replies = [Turn::text(VALID_REPLY), Turn::text(VALID_REPLY)];
        let (server, client) = serve_strictly(model, replies).await;

        let outcome = ask(&client)
            .top_p(0.375)
            .seed(424_242)
            .votes(2)
            .run()
            .await
            .unwrap();

        for (pointer, name, value) in [
            (top_p, "`top_p`", json!(0.375)),
            (seed, "`seed`", json!(424_242)),
        ] {
            let has_value = |request| {
                server
                    .body(request)
                    .to_string()
                    .contains(&value.to_string())
            };
            let is_noted = outcome.report.notes.iter().any(|note| note.contains(name));
            assert_eq!(
                [has_value(0), has_value(1), is_noted],
                [pointer.is_some(), false, pointer.is_none()],
                "{model}"
            );
            assert!(pointer.is_none_or(|pointer| server.body(0).pointer(pointer) == Some(&value)));
        }
    }
}

#[tokio::test]
async fn claude_gets_no_top_p_beside_a_temperature() {
    let (server, client) =
        serve_strictly("anthropic:claude-haiku-4-5", [Turn::text(VALID_REPLY)]).await;

    ask(&client).temperature(0.5).top_p(0.9).await.unwrap();

    assert_eq!(server.body(0)["top_p"], Value::Null);
    assert_eq!(
        ask(&client).top_p(0.0).await.unwrap_err().kind(),
        ErrorKind::Config
    );
}

#[tokio::test]
async fn choices_may_be_integers() {
    #[llm_output]
    #[derive(Debug)]
    struct Pick {
        ids: Vec<u8>,
    }
    let model = Scripted::texts([r#"{"ids": [3, 4]}"#, r#"{"ids": [3, 7]}"#]);
    let call = model.client().extract::<Pick>("Assam and Sencha");

    let described = call
        .clone()
        .described_choices("ids", [(3, "Assam"), (7, "Sencha")]);
    assert_eq!(described.await.unwrap().ids, [3, 7]);

    let item = json!(model.requests()[0].answer)["properties"]["ids"]["items"].clone();
    assert_eq!(item["enum"], json!([3, 7]));
    assert!(item["description"].as_str().unwrap().contains("7: Sencha"));
    for wrong in [
        call.clone().choices("ids", [300]),
        call.choices("ids", ["three"]),
    ] {
        assert_eq!(wrong.await.unwrap_err().kind(), ErrorKind::Config);
    }
}

#[test]
fn a_data_url_is_read_as_its_bytes() {
    let expected = Media::from_bytes("%PDF-1.7 ...").unwrap();

    for url in [
        "data:application/pdf;base64,JVBERi0xLjcgLi4u",
        "data:application/octet-stream;name=a.pdf;base64,JVBERi0x\nLjcgLi4u",
        "DATA:,%25PDF-1.7%20...",
    ] {
        assert_eq!(Media::from_data_url(url).unwrap(), expected);
        assert_eq!(Media::from_url(url, "application/pdf").unwrap(), expected);
    }
    for url in [
        "data:image/png;base64,!",
        "data:image/png;base64,AAAA",
        "data:",
    ] {
        assert_eq!(
            Media::from_data_url(url).unwrap_err().kind,
            ErrorKind::Config
        );
    }
}

#[tokio::test]
async fn the_error_for_a_list_that_is_cut_off_points_to_chunks() {
    let model = Scripted::from_fn(|_| {
        let mut reply = Reply::text(r#"{"items": [1, 2"#);
        reply.finish = Finish::Length;
        Ok(reply)
    });

    let of_list = model
        .client()
        .extract::<Vec<u8>>("Numbers")
        .await
        .unwrap_err();
    let of_text = model.client().extract::<String>("Words").await.unwrap_err();

    assert!(of_list.to_string().contains("`chunked`"), "{of_list}");
    assert!(!of_text.to_string().contains("`chunked`"), "{of_text}");
}

#[tokio::test]
async fn one_set_has_tools_of_different_types_and_any_error_converts() {
    #[llm_output(name = "parse")]
    struct Parse {
        text: String,
    }
    #[llm_output(name = "count")]
    struct Count {}
    fn number(text: &str) -> Result<u8, Box<dyn std::error::Error>> {
        Ok(text.parse()?)
    }

    let counter = std::sync::Arc::new(std::sync::Mutex::new(0));
    let tools = Tools::new()
        .with(Tool::read_only(|parse: Parse, _| async move {
            Ok(number(&parse.text)?)
        }))
        .with(Tool::read_only_with(
            counter,
            |counter, _: Count, _| async move {
                let mut count = counter.lock()?;
                *count += 1;
                Ok(*count)
            },
        ));

    for count in ["1", "2"] {
        let mut calls = Reply::default();
        calls.turn.calls = vec![
            ToolCall::new("a", "parse", r#"{"text": "x"}"#),
            ToolCall::new("b", "count", "{}"),
        ];
        let client = Scripted::new([Ok(calls), Ok(Reply::text(r#"{"value": true}"#))]).client();

        let outcome = client
            .extract::<bool>("Go")
            .tools(&tools)
            .run()
            .await
            .unwrap();

        let [parsed, counted] = &outcome.report.tool_calls[..] else {
            panic!("there are two calls");
        };
        assert!(
            parsed.cause.as_ref().unwrap().contains("invalid digit")
                && !parsed.result.contains("digit")
        );
        assert_eq!(counted.result, count);
    }
}
