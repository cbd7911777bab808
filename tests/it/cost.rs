//! Tests of cost control: prompt caching, prices, estimates, spending caps, rate limits and the
//! response cache.

mod batches;
mod cache;
mod caps;
mod estimates;
mod fallbacks;
mod prices;
mod prompt_caching;
mod rate_limits;

use structout_runtime::model::{Failure, Reply};
use structout_runtime::testing::Scripted;
use structout_runtime::{Price, Prices, Usage};

/// Returns a reply that costs 1 at [`prices`].
fn paid_reply(text: &str) -> Reply {
    let mut reply = Reply::text(text);
    reply.usage = Usage::new(500, 250);
    reply
}

/// Returns a price list for the scripted model.
fn prices() -> Prices {
    Prices::new().price("scripted:model", Price::per_million(1000.0, 2000.0))
}

/// Returns a model that always answers with `text`, at a cost of 1.
fn model_answering(text: &'static str) -> Scripted {
    Scripted::from_fn(move |_| Ok(paid_reply(text)))
}

/// Loads a price list from a file with this text.
fn load_prices(text: &str) -> Result<Prices, Failure> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    Prices::load(&file)
}
