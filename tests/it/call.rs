//! Batches of calls, and every pair of the features of a call.

mod batch;
mod batch_failures;
mod blocking;
mod feature_pairs;
mod settings;
