//! The library through its public API, in one binary.

mod agreement;
mod attributes;
mod batches;
mod bundle_fixtures;
mod bundle_folder;
mod bundle_registry;
mod bundle_rollout;
mod bundle_router;
mod compatible;
mod compile_errors;
mod conformance;
mod eval_cases;
mod eval_runs;
mod eval_scoring;
mod eval_statistics;
mod eval_support;
mod failures;
mod fallback;
mod keys;
mod kinds;
mod lints;
mod live;
#[cfg(feature = "local")]
mod local;
mod observability;
mod outbox;
mod providers;
mod recordings;
mod recovery;
mod requests;
mod schemas;
mod side_effects;
mod streams;
mod support;
mod support_desk;
mod tools;
