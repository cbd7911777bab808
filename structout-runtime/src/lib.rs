//! Typed, validated answers from language models.
//!
//! Put [`#[llm_output]`](llm_output) on a type to get a strict JSON Schema, a tool definition and a
//! validator. A `Client` calls a model, checks the reply, re-asks with the exact errors, and
//! returns the value or an error that says what happened.
//!
//! ```
//! use structout_runtime::{LlmOutput, llm_output};
//!
//! #[llm_output]
//! #[derive(Debug)]
//! struct Review {
//!     #[llm(range(min = 1, max = 5))]
//!     stars: u8,
//! }
//!
//! assert_eq!(Review::parse("```json\n{\"stars\": 4}\n```")?.stars, 4);
//! let violations = Review::parse(r#"{"stars": 9}"#).unwrap_err();
//! assert_eq!(violations.to_string(), "stars: must be at most 5, but is 9");
//! # Ok::<(), structout_runtime::Violations>(())
//! ```
//!
//! The [`guide`] is the manual. An item that needs a feature says so, and `openai` is the only
//! default one.
#![deny(missing_docs)]
#![cfg_attr(docsrs, feature(doc_cfg))]

#[cfg(all(doc, not(doctest)))]
pub mod guide;
pub mod schema;
pub mod testing;

#[cfg(all(feature = "client", any(feature = "sqlite", feature = "postgres")))]
pub mod approvals;
#[cfg(feature = "bundle")]
pub mod bundle;
#[cfg(feature = "eval")]
pub mod eval;
#[cfg(feature = "outbox")]
pub mod outbox;
#[cfg(any(feature = "sqlite", feature = "postgres"))]
pub mod store;

#[cfg(any(feature = "client", feature = "outbox"))]
mod backoff;
#[cfg(feature = "client")]
mod bipartite_matching;
#[cfg(feature = "client")]
mod cache;
#[cfg(feature = "client")]
mod call;
#[cfg(feature = "client")]
mod client;
#[cfg(feature = "client")]
mod clock;
#[cfg(feature = "client")]
mod confidence;
#[cfg(any(feature = "__http", feature = "eval"))]
mod escape;
#[cfg(feature = "client")]
mod examples;
#[cfg(feature = "client")]
mod file;
#[cfg(feature = "client")]
mod format;
#[cfg(feature = "client")]
pub mod model;
#[cfg(feature = "client")]
mod money;
#[cfg(feature = "client")]
mod phrase;
#[cfg(feature = "client")]
pub mod provider;
#[cfg(feature = "provider-batch")]
pub mod provider_batch;
#[cfg(feature = "client")]
mod ranker;
#[cfg(feature = "client")]
#[cfg_attr(
    not(all(feature = "bundle", feature = "chunks", feature = "provider-batch")),
    allow(
        dead_code,
        unused_imports,
        reason = "some items serve only the layers behind those features"
    )
)]
mod run;
#[cfg(feature = "client")]
mod strategy;
#[cfg(feature = "client")]
pub mod tool;

/// Replies as they grow: see [`Extract::stream`], [`Extract::partials`] and [`Extract::items`].
#[cfg(feature = "client")]
pub mod stream {
    pub use crate::call::{Event, Item, Items, Partial, Partials, Streaming, Update};
}

#[cfg(feature = "provider-batch")]
pub use provider_batch::ProviderBatch;
#[cfg(feature = "chunks")]
pub use strategy::Chunks;
#[doc(hidden)]
pub use structout_core::__private;
pub use structout_core::contract::SchemaError;
pub use structout_core::document::{IntoText, Location};
pub use structout_core::evidence::{Evidence, Quotes};
#[cfg(feature = "schemars")]
pub use structout_core::output::Schemars;
pub use structout_core::output::{
    Cited, LlmOutput, Output, Parsed, Parser, PartialOf, Prose, ValidItems,
};
pub use structout_core::reader::{Repair, RepairKind};
pub use structout_core::shape::Shape;
pub use structout_core::violation::{Violation, ViolationKind, Violations};
#[cfg(feature = "documents")]
pub use structout_documents::{Document, DocumentError, DocumentErrorKind, DocumentReader};
pub use structout_macros::{LlmOutput, llm_output};
#[cfg(feature = "client")]
pub use {
    cache::Cache,
    call::{Batch, Estimate, Extract, IntoChoice, Probe, Updated},
    client::{Client, ClientBuilder, Defaults},
    confidence::{Confidence, Guarantee, Method, Threshold},
    examples::Examples,
    model::{Effort, ErrorKind, Media, Mode, PromptCache, Usage},
    money::{Price, Prices},
    phrase::Phrase,
    run::{
        Attempt, AttemptOutcome, AuditRecord, CheckError, Checkpoint, Error, History, Outcome,
        PromptVersion, Report, Unfinished,
    },
    structout_core::update::{Change, ChangeKind},
    tool::{Caller, Decision, Tool, ToolError, Tools},
};
