//! Errors that are specific to one provider, input that a server silently drops, attachments that a
//! model rejects, and what an error may print.

use serde_json::{Value, json};
use structout_runtime::{Client, ErrorKind, Media};

use crate::support::desk::{
    BAD, GOOD, KEY, Ticket, ask, connect, connect_to, finish, good_ticket, serve,
};
use crate::support::formats::{Turn, WIRES, Wire};
use crate::support::server::{Response, Server};

/// English, Chinese and CSV, which take different numbers of tokens for their size. Tests repeat
/// them to make long inputs.
const SENTENCES: [&str; 3] = [
    "The tenant reports that water comes through the ceiling whenever it rains. ",
    "租户说每次下雨的时候，天花板都会漏水。",
    "2026-03-03,A-102,59.00,EUR,paid\n",
];

/// Returns an error body in OpenAI's form, with this message.
fn error_body(message: &str) -> Value {
    json!({"error": {"type": "invalid_request_error", "message": message}})
}

#[tokio::test]
async fn a_providers_own_error_wording_is_recognized_only_for_that_provider() {
    use ErrorKind::{BadRequest, Quota, RateLimited, TooLarge, Unavailable};

    let context = error_body("This model's maximum context length is 4096 tokens.");
    let gemini =
        error_body("The input token count (9) exceeds the maximum number of tokens allowed (8).");

    // Each case is a model, a status and a body, then the error's kind for that model's provider
    // and for another provider.
    let cases = [
        (
            "anthropic:m",
            400,
            error_body("prompt is too long: 300000 tokens > 200000 maximum"),
            TooLarge,
            BadRequest,
        ),
        (
            "vertex-anthropic:m",
            400,
            error_body("Prompt is too long"),
            TooLarge,
            BadRequest,
        ),
        (
            "anthropic:m",
            400,
            error_body("Your credit balance is too low to access the API."),
            Quota,
            BadRequest,
        ),
        ("gemini:m", 400, gemini, TooLarge, BadRequest),
        ("deepseek:m", 400, context.clone(), TooLarge, BadRequest),
        ("openrouter:m", 400, context.clone(), TooLarge, BadRequest),
        ("vllm:m", 400, context, TooLarge, BadRequest),
        (
            "mistral:m",
            400,
            json!({"type": "invalid_request_prompt_too_long", "code": "3059", "message": "x"}),
            TooLarge,
            BadRequest,
        ),
        (
            "qwen:m",
            429,
            json!({"error": {"code": "insufficient_quota", "message": "x"}}),
            RateLimited,
            Quota,
        ),
        (
            "qwen:m",
            400,
            json!({"error": {"code": "Arrearage", "message": "x"}}),
            Quota,
            BadRequest,
        ),
        (
            "llamacpp:m",
            500,
            error_body("tools param requires --jinja flag"),
            BadRequest,
            Unavailable,
        ),
        (
            "llamacpp:m",
            500,
            error_body("the slot is busy"),
            Unavailable,
            Unavailable,
        ),
        (
            "anthropic:m",
            500,
            error_body("prompt is too long"),
            Unavailable,
            Unavailable,
        ),
    ];

    for (model, status, body, own_kind, kind_elsewhere) in cases {
        for (model, kind) in [(model, own_kind), ("openai-chat:m", kind_elsewhere)] {
            let server = Server::always(Response::json(status, &body)).await;
            let error = ask(&connect_to(model, &server)).await.unwrap_err();
            let requests = if matches!(kind, RateLimited | Unavailable) {
                3
            } else {
                1
            };

            assert_eq!(
                (error.kind(), server.count()),
                (kind, requests),
                "{model}: {body}"
            );
        }
    }
}

#[tokio::test]
async fn a_permanent_error_code_in_a_failed_response_is_not_retried() {
    for (code, kind) in [
        ("invalid_image", ErrorKind::BadRequest),
        ("failed_to_download_image", ErrorKind::BadRequest),
        ("data_residency_mismatch", ErrorKind::BadRequest),
        ("image_too_large", ErrorKind::TooLarge),
        ("bio_policy", ErrorKind::Refused),
        ("image_content_policy_violation", ErrorKind::Refused),
    ] {
        let failed =
            json!({"status": "failed", "output": [], "error": {"code": code, "message": "no"}});
        let (server, client) = Wire::Responses
            .serve_responses([Response::json(200, &failed)])
            .await;

        assert_eq!(
            (ask(&client).await.unwrap_err().kind(), server.count()),
            (kind, 1),
            "{code}"
        );
    }
}

#[tokio::test]
async fn a_gateways_error_is_described_and_classified_by_its_upstream_cause() {
    let overflow =
        json!({"error": {"code": "context_length_exceeded", "message": "Too many tokens."}});
    for (raw, cause, kind) in [
        (
            json!(error_body("For 'integer' type, maximum is not supported").to_string()),
            "maximum is not supported",
            ErrorKind::BadRequest,
        ),
        (
            json!("The route is retired."),
            "The route is retired.",
            ErrorKind::BadRequest,
        ),
        (
            json!(error_body("prompt is too long: 9 > 8").to_string()),
            "9 > 8",
            ErrorKind::TooLarge,
        ),
        (overflow, "Too many tokens.", ErrorKind::TooLarge),
    ] {
        let body = json!({
            "error": {"code": 400, "message": "Provider returned error", "metadata": {"raw": raw}},
        });
        let (_server, client) = serve("openrouter:m", [Response::json(400, &body)]).await;

        let error = ask(&client).await.unwrap_err();

        assert!(
            error.kind() == kind && error.to_string().contains(cause),
            "{error}"
        );
    }
}

#[tokio::test]
async fn an_error_repeats_no_header_or_token_and_has_no_control_character() {
    for wire in WIRES {
        let message = "bad\r\nINFO forged \u{1b}[2J \u{9b} \u{202e}: \
            call-secret, client-secret, fetched-secret";
        let body = json!({"error": {"code": "call-secret\u{1b}", "message": message}});
        let server = Server::always(Response::json(400, &body)).await;
        let builder = Client::builder(format!("{}:m", wire.provider())).base_url(server.url());
        let builder = builder
            .header("x-team", "client-secret")
            .token(|| async { Ok::<_, String>("fetched-secret".into()) });

        let error = ask(&builder.build().unwrap())
            .header("x-proxy", "Bearer call-secret")
            .await
            .unwrap_err();
        let printed = format!(
            "{error} {}",
            error.report().attempts[0].error.as_ref().unwrap()
        );

        assert!(
            printed.contains(r"bad\r\nINFO forged \u{1b}[2J") && !printed.contains("secret"),
            "{printed}"
        );
        assert!(
            printed.is_ascii() && !printed.contains(char::is_control),
            "{printed}"
        );
    }
}

#[tokio::test]
async fn a_refusal_or_stop_reason_repeats_no_header() {
    let mut stopped = Wire::Chat.body(&Turn::call("c1", "find_order", "{}"));
    stopped["choices"][0]["finish_reason"] = json!("call-secret\u{1b}");
    let refused = json!({"error": {"code": "invalid_prompt", "message": "call-secret"}});

    for response in [Response::json(200, &stopped), Response::json(400, &refused)] {
        let (_server, client) = Wire::Chat.serve_responses([response]).await;

        let error = ask(&client)
            .retries(0)
            .header("x-proxy", "call-secret")
            .await
            .unwrap_err();
        let printed = format!("{error} {}", json!(error.report().attempts));

        assert!(
            printed.contains("[key]") && !printed.contains("secret") && !printed.contains('\u{1b}'),
            "{printed}"
        );
    }
}

#[tokio::test]
async fn cached_tokens_that_are_reported_separately_count_as_input_that_was_read() {
    let mut body = Wire::Chat.body(&Turn::text(GOOD));

    // The 40 prompt tokens alone would suggest that the server dropped most of the input.
    body["usage"] = json!({"prompt_tokens": 40, "prompt_tokens_details": {"cached_tokens": 3000}});
    let (_server, client) = Wire::Chat
        .serve_responses([Response::json(200, &body)])
        .await;

    assert_eq!(
        client
            .extract::<Ticket>(SENTENCES[0].repeat(200))
            .await
            .unwrap(),
        good_ticket()
    );
}

#[tokio::test]
async fn input_that_the_server_truncated_is_a_too_large_error() {
    for (model, streamed) in [
        ("ollama:m", false),
        ("ollama:m", true),
        ("compatible:m", false),
        ("anthropic:m", false),
    ] {
        for sentence in SENTENCES {
            let (server, _) = Wire::of(model)
                .serve_turns([Turn::text(GOOD).usage(4096, 5)])
                .await;
            let call = connect_to(model, &server).extract::<Ticket>(sentence.repeat(1_000));

            let error = finish(call, streamed).await.unwrap_err();

            assert_eq!(
                (error.kind(), server.count()),
                (ErrorKind::TooLarge, 1),
                "{model}: {sentence}"
            );
            assert!(
                error.to_string().contains("read 4096 tokens")
                    && error.report().usage.input_tokens == 4096
            );
        }
    }
}

#[tokio::test]
async fn a_message_that_was_dropped_on_a_reask_lets_a_larger_model_take_over() {
    // The re-ask reports only 15 input tokens, so the server has dropped the first message.
    let (small, _) = Wire::Chat
        .serve_turns([
            Turn::text(BAD).usage(4000, 5),
            Turn::text(GOOD).usage(15, 5),
        ])
        .await;
    let (_large, next) = Wire::Anthropic
        .serve_turns([Turn::text(GOOD).usage(4000, 5)])
        .await;
    let client = connect("ollama", &small)
        .fallback(next)
        .fallback_on([ErrorKind::TooLarge]);

    let outcome = client
        .extract::<Ticket>(SENTENCES[0].repeat(280))
        .run()
        .await
        .unwrap();

    assert_eq!(
        (outcome.report.model.as_str(), small.count()),
        ("anthropic:m", 2)
    );
}

#[tokio::test]
async fn input_with_few_tokens_for_its_size_is_not_mistaken_for_truncated() {
    let english = SENTENCES[0].repeat(1_000);
    for (input, tokens) in [
        (english.clone(), 13_000),
        (english, 0),
        (format!("A leak.{}Really.", " ".repeat(100_000)), 900),
        ("-".repeat(100_000), 1_600),
        ("a".repeat(100_000), 1_600),
    ] {
        let (server, _) = Wire::Chat
            .serve_turns([Turn::text(GOOD).usage(tokens, 5)])
            .await;
        assert_eq!(
            connect("ollama", &server)
                .extract::<Ticket>(input)
                .await
                .unwrap(),
            good_ticket()
        );
    }
}

#[tokio::test]
async fn attachments_that_a_model_rejects_are_not_sent() {
    let png = Media::from_bytes(b"\x89PNG\r\n\x1a\n").unwrap();
    let gif = Media::from_bytes(b"GIF89a").unwrap();
    let by_url = Media::from_url("https://example.com/a.png", "image/png").unwrap();

    for (model, media, expected_in_error) in [
        ("ollama:m", &png, None),
        ("ollama:m", &gif, Some("GIF")),
        ("ollama:m", &by_url, Some("address")),
        ("deepseek:deepseek-flash", &png, None),
        ("deepseek:deepseek-v4-pro", &png, Some("images")),
    ] {
        let (server, client) = serve(model, [Wire::Chat.reply(&Turn::text(GOOD))]).await;

        match (ask(&client).attach(media.clone()).await, expected_in_error) {
            (Ok(_), None) => assert!(server.requests()[0].body.contains("image_url")),
            (Err(error), Some(words)) => {
                assert!(
                    error.to_string().contains(words) && server.count() == 0,
                    "{error}"
                )
            }
            (result, _) => panic!("{model}: {result:?}"),
        }
    }
}

#[tokio::test]
async fn a_pdf_is_recognized_by_a_late_header_or_by_the_callers_mime_type() {
    let late = ["\n%PDF-1.4", "\r\n  %PDF-1.7", "\u{feff}%PDF-2.0"]
        .map(|bytes| Media::from_bytes(bytes).unwrap());
    for pdf in late
        .into_iter()
        .chain([Media::from_bytes_as("odd", "application/pdf").unwrap()])
    {
        let (server, client) = Wire::Anthropic.serve_turns([Turn::text(GOOD)]).await;
        ask(&client).attach(pdf).await.unwrap();

        assert_eq!(
            server.body(0)["messages"][0]["content"][0]["source"]["media_type"],
            "application/pdf"
        );
    }

    assert!(
        Media::from_bytes("Save it as %PDF-like.").is_err()
            && Media::from_bytes_as("a", "text/plain").is_err()
    );
}

#[tokio::test]
async fn ollama_samples_greedily_unless_told_otherwise() {
    let (server, _) = Wire::Chat.serve_turns([GOOD; 3].map(Turn::text)).await;
    let ollama = Client::builder("ollama:m")
        .base_url(server.url())
        .api_key(KEY)
        .build()
        .unwrap();

    for call in [
        ask(&ollama),
        ask(&ollama).temperature(0.7),
        ask(&connect("vllm", &server)),
    ] {
        call.await.unwrap();
    }

    assert_eq!(
        [0, 1, 2].map(|index| server.body(index)["temperature"].as_f64()),
        [Some(0.0), Some(0.7), None]
    );
}
