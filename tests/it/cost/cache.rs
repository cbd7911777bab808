//! Tests of the response cache. This file has their fixtures.

mod exclusions;
mod hits;
mod keys;
mod single_flight;
mod storage;

use structout_runtime::testing::Scripted;
use structout_runtime::{Cache, Client, Extract};

use super::model_answering;
use crate::support::tickets::{Ticket, VALID_REPLY};

/// Returns a model that always gives a valid answer.
fn valid_model() -> Scripted {
    model_answering(VALID_REPLY)
}

fn caching_client(model: &Scripted) -> Client {
    model.client().cache(Cache::in_memory())
}

/// Runs the call, and returns true if its answer came from the cache.
async fn is_cached(call: Extract<Ticket>) -> bool {
    call.run().await.unwrap().report.is_cached
}
