//! Tests that equal calls which run at the same time share one request.

use std::time::Duration;

use futures_util::future::join_all;
use structout_runtime::model::Reply;
use structout_runtime::{Cache, Client, Extract};

use super::{caching_client, is_cached, valid_model};
use crate::support::script::script;
use crate::support::tickets::{INVALID_REPLY, Ticket, VALID_REPLY, ask};

/// Returns a call that takes a second after each reply.
fn slow_call(client: &Client) -> Extract<Ticket> {
    ask(client).check_async(async |_| {
        tokio::time::sleep(Duration::from_secs(1)).await;
        Ok(())
    })
}

#[tokio::test(start_paused = true)]
async fn equal_calls_in_flight_share_a_request_even_if_nothing_is_stored() {
    let model = valid_model();
    let client = model.client().cache(Cache::in_memory().max_bytes(0));

    let hits = join_all([0; 4].map(|_| is_cached(slow_call(&client)))).await;
    assert_eq!(
        (hits, model.requests().len()),
        (vec![false, true, true, true], 1)
    );
    assert!(!is_cached(ask(&client)).await);
}

#[tokio::test(start_paused = true)]
async fn a_waiting_equal_call_goes_on_if_the_first_fails() {
    let client = caching_client(&script([INVALID_REPLY, VALID_REPLY].map(Reply::text)));
    let results = join_all([0; 2].map(|_| slow_call(&client).reasks(0).run())).await;

    assert!(results[0].is_err() && results[1].is_ok());
}

#[tokio::test(start_paused = true)]
async fn a_waiting_equal_call_goes_on_if_the_first_is_dropped_or_not_polled() {
    for is_dropped in [true, false] {
        let client = caching_client(&valid_model());
        let mut first = Box::pin(slow_call(&client).run());
        assert!(futures_util::FutureExt::now_or_never(&mut first).is_none());

        // A first call that is kept and not polled makes the second wait for 30 seconds.
        let _kept = (!is_dropped).then_some(first);
        let report = ask(&client).run().await.unwrap().report;
        assert_eq!(
            (report.attempts.len(), report.elapsed.as_secs()),
            (1, if is_dropped { 0 } else { 30 })
        );
    }
}
