//! Runs the built `structout` binary.

mod browser;
mod bundle;
mod command;
mod cost;
mod documents;
mod eval;
mod export;
mod extract;
mod fixture;
mod gates;
mod inputs;
mod invoices;
mod job;
mod learning;
mod orders;
mod outbox;
mod privacy;
mod probe;
mod project;
mod provider_batch;
mod released;
mod resume;
mod review;
#[allow(dead_code, reason = "the library's tests use the rest")]
#[path = "../../../tests/it/support"]
mod support {
    pub mod batch_service;
    pub mod formats;
    pub mod pdf;
    pub mod purchase_orders;
    pub mod server;
}
mod webdriver;
mod workflows;
