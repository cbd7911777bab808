//! Tests of spending caps on a call and on a `Batch`, and of a batch that stops early.

use futures_util::{StreamExt, stream};
use serde_json::json;
use structout_runtime::eval::{Case, Cases, Eval};
use structout_runtime::model::{Failure, Profile, Reply};
use structout_runtime::testing::Scripted;
use structout_runtime::{Batch, Chunks, Decision, ErrorKind};

use super::{paid, prices};
use crate::support::desk::{BAD, Counter, GOOD, Ticket, ask, find_order};
use crate::support::script::{script, tool_calls};

/// Returns a model that always answers with `text`, at a cost of 1.
fn always(text: &'static str) -> Scripted {
    Scripted::from_fn(move |_| Ok(paid(text)))
}

#[tokio::test]
async fn a_run_sends_nothing_more_once_it_has_spent_its_cap() {
    for (cap, requests) in [(0.0, 0), (1.0, 1), (2.5, 3)] {
        let model = always(BAD);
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
    let model = always(r#"{"items": []}"#);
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
    tool_call.usage = paid("").usage;
    let model = script([tool_call, paid(BAD), paid(GOOD)]);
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
    let fallback = always(GOOD).with_profile(Profile::new("other", "large"));
    let error = ask(&always(GOOD)
        .client()
        .fallback(fallback.client())
        .prices(prices()))
    .max_cost(1.0)
    .vet();

    assert!(
        error
            .unwrap_err()
            .to_string()
            .contains("needs the price of other:large")
    );

    let error = ask(&always(GOOD).client().prices(prices()))
        .max_cost(f64::NAN)
        .vet();

    assert_eq!(error.unwrap_err().kind(), ErrorKind::Config);
}

#[tokio::test]
async fn a_reply_with_no_token_count_stops_a_capped_run() {
    let uncounted = script([Reply::text(BAD), paid(GOOD)]);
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
async fn a_batch_stops_at_its_cap_and_says_so() {
    let model = always(GOOD);
    let client = model.client().prices(prices());
    let results = Batch::new()
        .concurrency(1)
        .max_cost(5.0)
        .run(std::iter::repeat_with(|| ask(&client)));

    let kinds: Vec<_> = results
        .map(|(_, result)| result.err().map(|error| error.kind()))
        .collect()
        .await;

    assert_eq!(
        kinds,
        [None, None, None, None, None, Some(ErrorKind::Budget)]
    );
    assert_eq!(model.requests().len(), 5);
}

#[tokio::test]
async fn one_calls_own_cap_does_not_stop_its_batch() {
    let client = always(GOOD).client().prices(prices());
    let calls = [ask(&client).max_cost(0.0), ask(&client)];
    let results = Batch::new().concurrency(1).max_cost(5.0).run(calls);

    assert_eq!(
        results
            .map(|(_, result)| result.is_ok())
            .collect::<Vec<_>>()
            .await,
        [false, true]
    );
}

#[tokio::test]
async fn a_batch_that_stops_gives_a_result_for_every_call_that_it_took() {
    for ordered in [true, false] {
        let model = Scripted::from_fn(|_| Err(Failure::new(ErrorKind::Quota, "no credit")));
        let client = model.client();
        let mut calls = (0..100).map(|_| ask(&client));
        let batch = Batch::new().concurrency(4).ordered(ordered);

        let results = batch
            .clone()
            .stop_on([ErrorKind::Quota, ErrorKind::Auth])
            .run(calls.by_ref())
            .count()
            .await;

        assert_eq!((results, model.requests().len(), calls.len()), (4, 4, 96));
        assert_eq!(batch.run(calls).count().await, 96);
    }
}

#[tokio::test]
async fn a_batch_gives_results_while_its_stream_waits_for_more_calls() {
    let client = always(GOOD).client();
    let calls = stream::once(async { ("first", ask(&client)) }).chain(stream::pending());

    let (key, result) = Batch::new().run_stream(calls).next().await.unwrap();
    assert_eq!((key, result.unwrap().value.priority), ("first", 2));
}

#[tokio::test]
async fn an_evaluation_whose_batch_stopped_gives_no_scores() {
    let client = always(GOOD).client().prices(prices());
    let cases =
        (0..9).map(|id| Case::new(id.to_string(), format!("Leak {id}"), json!({"priority": 2})));
    let eval = Eval::new("capped", Cases::<Ticket>::new(cases).unwrap())
        .batch(Batch::new().concurrency(1).max_cost(2.0));

    let error = eval.run(|_| ask(&client)).await.unwrap_err();
    assert!(
        error.to_string().contains("7 of the cases not run"),
        "{error}"
    );
}
