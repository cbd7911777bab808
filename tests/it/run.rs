//! One run: its requests, re-asks, failures, records and resumption.

mod attachments;
mod audit_records;
mod checks;
mod cut_to_fit;
mod feedback;
mod file_errors;
mod history;
mod http_errors;
mod limits;
pub mod observability;
mod openai_spec;
mod partial_reask;
mod prompts;
mod prose;
mod quote_sources;
mod request_schemas;
mod resuming;
mod retries;
mod settings;
mod span_status;
mod truncated_replies;
mod unfinished;
mod valid_items;
