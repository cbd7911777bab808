//! Versioned prompts. A [`Bundle`] is a folder with a manifest, instruction templates and few-shot
//! cases, bound to the structure of an output type and its tools. Pass one to
//! [`Extract::bundle`](crate::Extract::bundle).
//!
//! With the `sqlite` or `postgres` feature, a `Registry` publishes and releases bundles, and a
//! `Router` serves them.

mod apply;
mod checks;
mod contents;
mod digest;
mod error;
mod export;
mod manifest;
mod problem;
#[cfg(any(feature = "sqlite", feature = "postgres"))]
mod registry;
#[cfg(any(feature = "sqlite", feature = "postgres"))]
mod router;
mod secrets;
mod template;
mod typo;

pub use contents::Bundle;
pub use error::BundleError;
pub use export::export;
pub use problem::Problem;
#[cfg(any(feature = "sqlite", feature = "postgres"))]
pub use registry::{
    Agreement, Counts, Demands, LogEntry, Node, Published, Registry, Release, Stage, Traffic, Trial,
};
#[cfg(any(feature = "sqlite", feature = "postgres"))]
pub use router::Router;
