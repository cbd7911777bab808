//! How each provider's errors are classified, and what an error's message may contain.

use serde_json::{Value, json};
use structout_runtime::ErrorKind;

use super::builder_for;
use crate::support::formats::{Turn, WIRES, Wire};
use crate::support::server::{Response, Server};
use crate::support::tickets::{ask, connect_to, serve};

/// Returns an error body in OpenAI's form, with this message.
fn error_body(message: &str) -> Value {
    json!({"error": {"type": "invalid_request_error", "message": message}})
}

#[tokio::test]
async fn a_providers_own_error_wording_is_recognized_only_for_that_provider() {
    use ErrorKind::{BadRequest, Quota, RateLimited, TooLarge, Unavailable};

    let context_overflow = error_body("This model's maximum context length is 4096 tokens.");
    let gemini_overflow =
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
        ("gemini:m", 400, gemini_overflow, TooLarge, BadRequest),
        (
            "deepseek:m",
            400,
            context_overflow.clone(),
            TooLarge,
            BadRequest,
        ),
        (
            "openrouter:m",
            400,
            context_overflow.clone(),
            TooLarge,
            BadRequest,
        ),
        ("vllm:m", 400, context_overflow, TooLarge, BadRequest),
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

            // A transient error is retried twice.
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

    // Each case is the upstream error as the gateway passes it on, the text that the message must
    // have, and the error's kind.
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

/// Returns a gateway's error with this code of its own, which wraps an `upstream` error.
fn gateway_error(code: Value, upstream: Value) -> Response {
    let metadata = json!({"raw": json!({"error": upstream}).to_string()});
    let error = json!({"code": code, "message": "Provider returned error", "metadata": metadata});
    Response::json(400, &json!({"error": error}))
}

#[tokio::test]
async fn an_answer_inside_a_gateways_error_is_read() {
    let upstream = json!({"code": "json_validate_failed", "failed_generation": r#"{"value": 3}"#});
    let (_server, client) = serve("openrouter:m", [gateway_error(json!(400), upstream)]).await;

    assert_eq!(client.extract::<u8>("three").reasks(0).await.unwrap(), 3);
}

#[tokio::test]
async fn a_refusal_inside_a_gateways_error_is_a_refusal_whatever_the_gateways_own_code() {
    for code in [json!(400), json!("provider_error")] {
        let upstream = json!({"code": "content_filter", "message": "no"});
        let (_server, client) = serve("openrouter:m", [gateway_error(code, upstream)]).await;

        assert_eq!(ask(&client).await.unwrap_err().kind(), ErrorKind::Refused);
    }
}

#[tokio::test]
async fn an_error_repeats_no_header_or_token_and_has_no_control_character() {
    for wire in WIRES {
        // This message has a line break, two terminal escapes, a right-to-left override, and each
        // secret that the request carried.
        let message = "bad\r\nINFO forged \u{1b}[2J \u{9b} \u{202e}: \
            call-secret, client-secret, fetched-secret";
        let body = json!({"error": {"code": "call-secret\u{1b}", "message": message}});
        let server = Server::always(Response::json(400, &body)).await;
        let builder = builder_for(&format!("{}:m", wire.provider()), &server)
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
