//! One run: its requests, re-asks, failures, records and resumption.

mod audit_records;
mod chat;
mod earlier_replies;
mod failures;
mod feedback;
pub mod observability;
mod partial_reask;
mod requests;
mod resuming;
mod span_status;
