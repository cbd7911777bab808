//! Fixtures that several test modules share: fake servers and services, sample types, and
//! databases.

pub mod approval_tool;
pub mod batch_service;
pub mod bodies;
pub mod bundles;
pub mod databases;
pub mod evaluations;
pub mod failing_tool;
pub mod formats;
pub mod helpdesk;
pub mod pdf;
mod providers;
pub mod purchase_orders;
pub mod schema_subset;
pub mod script;
pub mod server;
pub mod strict_server;
pub mod tickets;
