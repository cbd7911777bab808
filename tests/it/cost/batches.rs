//! Tests of when a `Batch` stops: at its spending cap, on a chosen error, and not while it waits
//! for calls.

use futures_util::{StreamExt, stream};
use serde_json::json;
use structout_runtime::eval::{Case, Cases, Eval};
use structout_runtime::model::Failure;
use structout_runtime::testing::Scripted;
use structout_runtime::{Batch, ErrorKind};

use super::{model_answering, prices};
use crate::support::tickets::{Ticket, VALID_REPLY, ask};

#[tokio::test]
async fn a_batch_stops_at_its_cap_and_says_so() {
    let model = model_answering(VALID_REPLY);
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
    let client = model_answering(VALID_REPLY).client().prices(prices());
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

        let result_count = batch
            .clone()
            .stop_on([ErrorKind::Quota, ErrorKind::Auth])
            .run(calls.by_ref())
            .count()
            .await;

        assert_eq!(
            (result_count, model.requests().len(), calls.len()),
            (4, 4, 96)
        );
        assert_eq!(batch.run(calls).count().await, 96);
    }
}

#[tokio::test]
async fn a_batch_gives_results_while_its_stream_waits_for_more_calls() {
    let client = model_answering(VALID_REPLY).client();
    let calls = stream::once(async { ("first", ask(&client)) }).chain(stream::pending());

    let (key, result) = Batch::new().run_stream(calls).next().await.unwrap();
    assert_eq!((key, result.unwrap().value.priority), ("first", 2));
}

#[tokio::test]
async fn an_evaluation_whose_batch_stopped_gives_no_scores() {
    let client = model_answering(VALID_REPLY).client().prices(prices());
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
