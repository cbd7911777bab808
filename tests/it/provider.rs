//! The hosted providers: their wire formats, connections, keys and errors.

mod api_keys;
#[cfg(feature = "bridges")]
mod async_openai_bridge;
mod conformance;
mod connections;
mod errors;
mod irregular_responses;
mod model_overrides;
mod reasoning;
pub mod recorded_edge_cases;
mod recordings;
mod request_validity;
mod specs;
mod stop_reasons;
