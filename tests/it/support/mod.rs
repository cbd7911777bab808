//! Fixtures that several test modules share: fake servers and services, sample types, and
//! databases.

pub mod batch_service;
pub mod bodies;
pub mod bundles;
pub mod databases;
pub mod desk;
pub mod evaluations;
pub mod formats;
pub mod helpdesk;
pub mod ledger;
mod providers;
pub mod refunds;
pub mod script;
pub mod server;
pub mod strict;
pub mod subset;
