//! Validation: tests values against constraints and rules, and reports violations by path.
//!
//! The module also hides sensitive values. `secrets` takes them out of messages that the user's
//! code wrote, `mask` out of texts that people and models wrote, and `redact_tree` out of a tree.

mod canonical;
mod constraint;
pub(crate) mod control;
pub(crate) mod demand;
pub mod mask;
pub(crate) mod quoted;
mod redact_tree;
pub(crate) mod repeated_items;
mod rule;
mod secrets;
mod validator;
mod walk;

pub(crate) use canonical::CanonicalPart;
pub(crate) use constraint::{MAX_EXCERPT_CHARS, Subject, excerpt, quote, violation_of};
pub use secrets::Secrets;
pub(crate) use secrets::redact_copies;
pub(crate) use walk::walk;
pub use walk::{At, Pass, canonical_form};
