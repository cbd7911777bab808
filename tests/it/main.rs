//! The library through its public API, in one binary.

mod agreement;
#[cfg(feature = "bridges")]
mod async_openai;
mod attributes;
mod batches;
mod bundle_fixtures;
mod bundle_folder;
mod bundle_frozen;
mod bundle_registry;
mod bundle_rollout;
mod bundle_router;
mod chunks;
mod compatible;
mod conformance;
mod connections;
mod eval_cases;
mod eval_frozen;
mod eval_runs;
mod eval_scoring;
mod eval_statistics;
mod eval_support;
mod every_row;
mod evidence;
mod examples;
mod failures;
mod fallback;
mod feedback;
mod guide;
mod hard_cases;
mod json_schema;
mod keys;
mod kinds;
mod lints;
mod live;
#[cfg(feature = "local")]
mod local;
#[cfg(feature = "bridges")]
mod mcp;
mod meaning;
mod observability;
mod outbox;
mod own_client;
mod partials;
mod parts;
mod paths;
mod provider_errors;
mod providers;
mod reasoning;
mod recordings;
mod recovery;
mod requests;
mod retries;
#[cfg(feature = "bridges")]
mod schemars;
mod schemas;
mod side_effects;
mod stop_reasons;
mod stored;
mod streams;
mod support;
mod support_desk;
mod tools;
mod traffic;
mod writes_once;
mod written_calls;
