//! The part of `structout-runtime` that needs no executor and no network: schemas, checks and
//! decoding. Depend on that crate instead, since this one does not follow semver.
#![deny(missing_docs)]
#![cfg_attr(docsrs, feature(doc_cfg))]

pub mod cause;
pub mod check;
pub mod contract;
pub mod decode;
#[cfg(feature = "model")]
pub mod digest;
pub mod document;
pub mod env;
pub mod evidence;
pub mod file;
pub mod fingerprint;
pub mod html;
pub mod json;
#[cfg(feature = "model")]
pub mod model;
pub mod number;
pub mod output;
pub mod path;
pub mod reader;
pub mod schema;
pub mod shape;
pub mod source;
pub mod tree;
pub mod update;
pub mod violation;

use output::LlmOutput;
use shape::Shape;
use structout_macros::LlmOutput;

/// The items that the macros' generated code refers to. It is not part of the API.
#[doc(hidden)]
pub mod __private {
    pub use std::any::TypeId;
    pub use std::borrow::Cow;
    pub use std::option::Option::{self, None, Some};
    pub use std::sync::LazyLock;

    pub use serde;
    pub use serde_json::value::Serializer as JsonSerializer;

    pub use crate::check::At;
    pub use crate::output::held::{
        Debuggable, Foreign, Held, Known, Undebuggable, Unwritable, Writable, has_same_parts,
        is_read_back,
    };
    pub use crate::output::partial::{AtOnce, Growth, Patch};
    pub use crate::output::{
        Described, Nested, Rfc3339, SkippedDefault, convert, read_variant, require,
    };
    pub use crate::shape::{
        Body, Constraint, Docs, Field, FieldOptions, Kind, Named, Num, Options, Pattern,
        PatternRef, Payload, Requirement, Shape, Side, Tagging, Variant, Wire, detect,
        docs_capacity, expected_kind, requirement_error,
    };
}
