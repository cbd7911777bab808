//! Tests of a call's spending cap.

use std::time::Duration;

use serde_json::json;
use structout_runtime::model::{Failure, Profile, Reply};
use structout_runtime::testing::Scripted;
use structout_runtime::{Chunks, Decision, ErrorKind, Price, Prices};

use super::{model_answering, paid_reply, prices};
use crate::support::formats::{Turn, WIRES, Wire};
use crate::support::script::{script, tool_calls};
use crate::support::server::{Response, Server};
use crate::support::tickets::{
    Counter, INVALID_REPLY, Ticket, VALID_REPLY, ask, connect, connect_to, find_order, finish,
};

#[tokio::test]
async fn a_run_sends_nothing_more_once_it_has_spent_its_cap() {
    // Each request costs 1, and the last one may take the run past its cap.
    for (cap, requests) in [(0.0, 0), (1.0, 1), (2.5, 3)] {
        let model = model_answering(INVALID_REPLY);
        let error = ask(&model.client().prices(prices()))
            .reasks(9)
            .max_cost(cap)
            .await
            .unwrap_err();

        assert_eq!(
            (error.kind(), model.requests().len()),
            (ErrorKind::Budget, requests)
        );
        assert_eq!(
            error.to_string(),
            format!("the run has spent {requests} of its {cap}; raise `max_cost`")
        );
    }
}

#[tokio::test]
async fn chunks_share_their_calls_cap() {
    let model = model_answering(r#"{"items": []}"#);
    let call = model
        .client()
        .prices(prices())
        .extract::<Vec<u8>>("No numbers here. ".repeat(200));

    let error = call
        .chunked(Chunks::chars(300).concurrency(1))
        .max_cost(3.0)
        .await
        .unwrap_err();

    assert_eq!(
        (error.kind(), model.requests().len(), error.report().cost()),
        (ErrorKind::Budget, 3, Some(3.0))
    );
}

#[tokio::test]
async fn a_resumed_run_keeps_its_cap_and_what_it_has_spent() {
    let mut tool_call = tool_calls(&[("c1", "find_order", r#"{"id": 7}"#)]);
    tool_call.usage = paid_reply("").usage;
    let model = script([
        tool_call,
        paid_reply(INVALID_REPLY),
        paid_reply(VALID_REPLY),
    ]);
    let client = model.client().prices(prices());
    let tool = || find_order(&Counter::default()).needs_approval(|_| true);

    let paused = ask(&client).tool(tool()).max_cost(2.0).await.unwrap_err();
    let mut checkpoint: structout_runtime::Checkpoint =
        serde_json::from_value(json!(paused.checkpoint())).unwrap();
    checkpoint.decide("c1", Decision::approve("lead")).unwrap();
    let error = client
        .resume::<Ticket>(checkpoint)
        .tool(tool())
        .await
        .unwrap_err();

    assert_eq!(
        (error.kind(), model.requests().len()),
        (ErrorKind::Budget, 2)
    );
}

#[tokio::test]
async fn a_cap_needs_an_amount_and_the_price_of_every_model() {
    let fallback = model_answering(VALID_REPLY).with_profile(Profile::new("other", "large"));
    let client = model_answering(VALID_REPLY).client().prices(prices());
    let with_unpriced_fallback = model_answering(VALID_REPLY)
        .client()
        .fallback(fallback.client())
        .prices(prices());

    let error = ask(&with_unpriced_fallback)
        .max_cost(1.0)
        .vet()
        .unwrap_err();

    assert!(error.to_string().contains("needs the price of other:large"));

    let error = ask(&client).max_cost(f64::NAN).vet().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Config);
}

#[tokio::test]
async fn a_reply_with_no_token_count_stops_a_capped_run() {
    let uncounted = script([Reply::text(INVALID_REPLY), paid_reply(VALID_REPLY)]);
    let error = ask(&uncounted.client().prices(prices()))
        .max_cost(9.0)
        .await
        .unwrap_err();

    assert_eq!(
        (error.kind(), uncounted.requests().len()),
        (ErrorKind::Budget, 1)
    );
}

#[tokio::test]
async fn a_request_that_timed_out_counts_toward_the_cap() {
    let model = Scripted::from_fn(|_| Err(Failure::new(ErrorKind::Timeout, "no reply")));

    // A timeout counts as its input and all 250 output tokens, which is over half of the cap.
    let call = ask(&model.client().prices(prices()))
        .max_tokens(250)
        .max_cost(1.0);

    let error = call.retries(9).backoff(Duration::ZERO).await.unwrap_err();
    assert_eq!(
        (error.kind(), model.requests().len()),
        (ErrorKind::Budget, 2)
    );
}

#[tokio::test]
async fn a_stream_that_stalls_or_is_cut_counts_toward_the_cap() {
    for wire in WIRES {
        let begun = || Response::events(wire.unfinished_events(r#"{"title": "A long"#));
        for response in [begun().then_stall(), begun().then_cut()] {
            let server = Server::always(response).await;

            // At this price the 100 output tokens cost 1, which is over the cap.
            let prices = Prices::new().price(
                wire.non_reasoning_model(),
                Price::per_million(0.0, 10_000.0),
            );
            let client = connect_to(wire.non_reasoning_model(), &server).prices(prices);
            let call = ask(&client)
                .max_tokens(100)
                .max_cost(0.5)
                .stall_timeout(Duration::from_millis(300));

            let error = finish(call, true).await.unwrap_err();
            assert_eq!(
                (error.kind(), server.count()),
                (ErrorKind::Budget, 1),
                "{wire:?}"
            );
        }
    }
}

#[tokio::test]
async fn only_as_many_votes_run_at_once_as_the_cap_has_room_for() {
    let reply = Wire::Chat
        .reply(&Turn::text(VALID_REPLY).usage(10, 10))
        .delay(Duration::from_millis(20));
    let server = Server::always(reply).await;

    // Each reply costs 1, so the fifth reaches the cap of 4.5.
    let prices = Prices::new().price("openai-chat:m", Price::per_million(0.0, 100_000.0));
    let client = connect("openai-chat", &server).prices(prices);

    drop(ask(&client).max_cost(4.5).votes(40).await);
    assert_eq!(server.count(), 5);
}
