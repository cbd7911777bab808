//! Runs the built `structout` binary.

mod bundle;
mod eval;
mod extract;
mod probe;
mod released;
#[allow(dead_code, reason = "the library's tests use the rest")]
#[path = "../../../tests/it/support/server.rs"]
mod server;
