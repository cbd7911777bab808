//! Detection of input that a server has silently dropped, from the number of tokens that it
//! reports.

use serde_json::json;
use structout_runtime::ErrorKind;

use crate::support::formats::{Turn, Wire};
use crate::support::server::Response;
use crate::support::tickets::{
    INVALID_REPLY, Ticket, VALID_REPLY, connect, connect_to, finish, good_ticket,
};

/// English, Chinese and CSV, which take different numbers of tokens for their size. Tests repeat
/// them to make long inputs.
const SENTENCES: [&str; 3] = [
    "The tenant reports that water comes through the ceiling whenever it rains. ",
    "租户说每次下雨的时候，天花板都会漏水。",
    "2026-03-03,A-102,59.00,EUR,paid\n",
];

#[tokio::test]
async fn input_that_the_server_truncated_is_a_too_large_error() {
    for (model, streamed) in [
        ("ollama:m", false),
        ("ollama:m", true),
        ("compatible:m", false),
        ("anthropic:m", false),
    ] {
        // Each input has many more than the 4,096 tokens that the server reports.
        for sentence in SENTENCES {
            let (server, _) = Wire::of(model)
                .serve_turns([Turn::text(VALID_REPLY).usage(4096, 5)])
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
    let (small_server, _) = Wire::Chat
        .serve_turns([
            Turn::text(INVALID_REPLY).usage(4000, 5),
            Turn::text(VALID_REPLY).usage(15, 5),
        ])
        .await;
    let (_large_server, fallback) = Wire::Anthropic
        .serve_turns([Turn::text(VALID_REPLY).usage(4000, 5)])
        .await;
    let client = connect("ollama", &small_server)
        .fallback(fallback)
        .fallback_on([ErrorKind::TooLarge]);

    let outcome = client
        .extract::<Ticket>(SENTENCES[0].repeat(280))
        .run()
        .await
        .unwrap();

    assert_eq!(
        (outcome.report.model.as_str(), small_server.count()),
        ("anthropic:m", 2)
    );
}

#[tokio::test]
async fn input_with_few_tokens_for_its_size_is_not_mistaken_for_truncated() {
    let english = SENTENCES[0].repeat(1_000);

    // Each case is an input and the number of tokens that the server reports, where 0 means that it
    // does not count them.
    for (input, tokens) in [
        (english.clone(), 13_000),
        (english, 0),
        (format!("A leak.{}Really.", " ".repeat(100_000)), 900),
        ("-".repeat(100_000), 1_600),
        ("a".repeat(100_000), 1_600),
    ] {
        let (server, _) = Wire::Chat
            .serve_turns([Turn::text(VALID_REPLY).usage(tokens, 5)])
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
async fn cached_tokens_that_are_reported_separately_count_as_input_that_was_read() {
    let mut body = Wire::Chat.body(&Turn::text(VALID_REPLY));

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
async fn input_that_is_only_a_little_past_the_context_is_a_too_large_error() {
    // Each sentence has 13 tokens or more.
    for (provider, sentences, tokens, is_truncated) in [
        ("ollama", 370, 4096, true),
        ("ollama", 320, 4095, true),
        ("ollama", 400, 5000, true),
        ("compatible", 170, 2048, true),
        ("ollama", 280, 4096, false),
    ] {
        let (server, _) = Wire::Chat
            .serve_turns([Turn::text(VALID_REPLY).usage(tokens, 5)])
            .await;

        let result = connect(provider, &server)
            .extract::<Ticket>(SENTENCES[0].repeat(sentences))
            .await;

        assert_eq!(
            result.err().map(|error| error.kind()),
            is_truncated.then_some(ErrorKind::TooLarge),
            "{provider}: {sentences}"
        );
    }
}
