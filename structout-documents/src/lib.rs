//! The part of `structout-runtime` that reads files into text with locations. It knows no model.
//! Depend on that crate instead, since this one does not follow semver.
//!
//! `format` recognises a file, and the module of its format writes it to an `Output`, which becomes
//! the [`Document`]. Every reader stays within `limits`.
#![deny(missing_docs)]

mod document;
mod email;
mod error;
mod format;
mod html;
mod layout;
mod limits;
mod office;
mod output;
mod pdf;
mod picture;
mod reader;
mod scan;

pub use document::{Document, StoredPage};
pub use error::{DocumentError, DocumentErrorKind};
pub use reader::DocumentReader;
