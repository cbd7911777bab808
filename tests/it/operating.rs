//! Tests what a service needs around its calls: chat, tool policies, approvals, audit records,
//! evaluation of an agent, and releases of prompts.

mod agent_eval;
mod approvals;
mod audit_records;
mod bundle_releases;
mod chat;
mod decisions;
mod ledger;
mod policies;
