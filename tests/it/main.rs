//! The library through its public API, in one binary.

mod approvals;
mod bundle;
mod call;
mod check;
mod chunks;
mod client;
mod confidence;
mod cost;
mod decode;
mod documents;
mod eval;
mod evidence;
mod example_programs;
mod learning;
mod live;
#[cfg(feature = "local")]
mod local;
mod manual_links;
mod outbox;
mod output;
mod privacy;
mod provider;
mod provider_batch;
mod run;
mod schema;
mod stored;
mod stream;
mod support;
mod testing;
mod tool;
mod update;
