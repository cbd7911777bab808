//! How token counts are read from each provider's usage fields, and summed over attempts.

use serde_json::json;
use structout_runtime::{ErrorKind, Usage};

use super::wires_streamed_and_not;
use crate::support::formats::{Turn, WIRES, Wire};
use crate::support::server::{Response, Server};
use crate::support::tickets::{INVALID_REPLY, VALID_REPLY, ask, connect_to, finish, tokens};

#[tokio::test]
async fn usage_is_summed_on_success_and_on_error() {
    for (wire, streamed) in wires_streamed_and_not() {
        for last in [VALID_REPLY, INVALID_REPLY] {
            let turns = [
                Turn::text(INVALID_REPLY).usage(100, 10),
                Turn::text(INVALID_REPLY).usage(130, 12),
                Turn::text(last).usage(160, 14),
            ];
            let (server, client) = wire.serve_turns(turns).await;

            let result = finish(ask(&client), streamed).await;

            assert_eq!(
                result.as_ref().err().map(|error| error.kind()),
                (last == INVALID_REPLY).then_some(ErrorKind::Invalid)
            );

            let report =
                result.map_or_else(|error| error.report().clone(), |outcome| outcome.report);

            assert_eq!(
                (server.count(), report.attempts.len(), tokens(&report)),
                (3, 3, (390, 36))
            );
        }
    }
}

#[tokio::test]
async fn cached_and_reasoning_tokens_are_parts_of_the_totals() {
    // These are the same counts in each format's own fields, in the order of `WIRES`.
    let usages = [
        json!({"input_tokens": 100, "input_tokens_details": {"cached_tokens": 60},
               "output_tokens": 30, "output_tokens_details": {"reasoning_tokens": 20}}),
        json!({"prompt_tokens": 100, "prompt_tokens_details": {"cached_tokens": 60},
               "completion_tokens": 30, "completion_tokens_details": {"reasoning_tokens": 20}}),
        json!({
            "input_tokens": 15,
            "cache_read_input_tokens": 60,
            "cache_creation_input_tokens": 25,
            "output_tokens": 30,
        }),
        json!({
            "promptTokenCount": 100,
            "cachedContentTokenCount": 60,
            "candidatesTokenCount": 10,
            "thoughtsTokenCount": 20,
        }),
    ];

    for (wire, usage) in WIRES.into_iter().zip(usages) {
        let mut body = wire.body(&Turn::text(VALID_REPLY));
        let usage_key = match wire {
            Wire::Gemini => "usageMetadata",
            _ => "usage",
        };
        body[usage_key] = usage;
        let (_server, client) = wire.serve_responses([Response::json(200, &body)]).await;

        let report = ask(&client).run().await.unwrap().report;

        let reasoning = if wire == Wire::Anthropic { 0 } else { 20 };
        let parts = (report.usage.cached_tokens, report.usage.reasoning_tokens);

        assert_eq!(
            (tokens(&report), parts),
            ((100, 30), (60, reasoning)),
            "{wire:?}"
        );
    }
}

#[tokio::test]
async fn each_providers_own_usage_fields_and_request_id_are_read() {
    let counts = |usage: Usage| {
        (
            usage.input_tokens,
            usage.output_tokens,
            usage.cached_tokens,
            usage.reasoning_tokens,
        )
    };

    // The expected counts are of input, output, cached and reasoning tokens. In the first case, the
    // tokens that only the total includes are reasoning.
    for (model, usage, expected) in [
        (
            "compatible:m",
            json!({"prompt_tokens": 35, "completion_tokens": 12, "total_tokens": 109}),
            (35, 74, 0, 62),
        ),
        (
            "mistral:m",
            json!({"prompt_tokens": 90, "completion_tokens": 5, "num_cached_tokens": 64}),
            (90, 5, 64, 0),
        ),
        (
            "anthropic:m",
            json!({
                "input_tokens": 9,
                "output_tokens": 70,
                "output_tokens_details": {"thinking_tokens": 59},
            }),
            (9, 70, 0, 59),
        ),
    ] {
        let mut body = Wire::of(model).body(&Turn::text(VALID_REPLY));
        body["usage"] = usage;
        let server =
            Server::always(Response::json(200, &body).header("mistral-correlation-id", "m-1"))
                .await;

        let report = ask(&connect_to(model, &server)).run().await.unwrap().report;

        assert_eq!(
            (
                counts(report.usage),
                report.attempts[0].request_id.as_deref()
            ),
            (expected, Some("m-1")),
            "{model}"
        );
    }
}
