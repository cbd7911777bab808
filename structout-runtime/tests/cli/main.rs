//! Runs the built `structout` binary.

mod bundle;
mod eval;
mod released;
