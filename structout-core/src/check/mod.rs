//! Validation: tests values against constraints and rules, and reports violations by path.

mod canonical;
mod constraint;
pub(crate) mod control;
pub(crate) mod demand;
pub mod mask;
mod redact_tree;
mod rule;
mod secrets;
mod validator;
mod walk;

pub(crate) use canonical::CanonicalPart;
pub(crate) use constraint::{Subject, excerpt, violation_of};
pub use secrets::Secrets;
pub(crate) use secrets::redact_copies;
pub(crate) use walk::walk;
pub use walk::{At, Pass, canonical_form};
