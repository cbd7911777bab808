//! Tests of cost control: prompt caching, prices, estimates, spending caps, rate limits and the
//! response cache.

mod cache;
mod caps;
mod estimates;
mod fallbacks;
mod prices;
mod prompt_caching;
mod rate_limits;
mod unbilled;

use structout_runtime::model::Reply;
use structout_runtime::{Price, Prices, Usage};

/// Returns a reply that costs 1 at [`prices`].
fn paid(text: &str) -> Reply {
    let mut reply = Reply::text(text);
    reply.usage = Usage::new(500, 250);
    reply
}

/// Returns a price list for the scripted model.
fn prices() -> Prices {
    Prices::new().price("scripted:model", Price::per_million(1000.0, 2000.0))
}
