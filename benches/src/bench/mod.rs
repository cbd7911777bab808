//! One module for each benchmark.

#[cfg(feature = "allocations")]
pub mod allocations;
pub mod batch;
pub mod call;
pub mod compile;
pub mod crates;
pub mod documents;
pub mod examples;
pub mod faults;
#[cfg(feature = "job")]
pub mod job;
pub mod linear;
pub mod load;
#[cfg(feature = "local")]
pub mod local;
pub mod parse;
#[cfg(feature = "pdf")]
pub mod pdf;
#[cfg(feature = "provider-batch")]
pub mod provider_batch;
pub mod ranker;
pub mod schema;
pub mod stream;
