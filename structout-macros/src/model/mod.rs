//! The annotated type as serde reads it, with the syntax kept for errors to point at.
//!
//! [`Model`] is this description of the type. "The model" in prose is the language model, and a
//! wire name or wire type is what the language model writes in its JSON.

mod from_serde;
mod known_wires;

pub use known_wires::option_of;
use syn::{DeriveInput, Expr, ExprPath, Ident, Member, Path, Type, WherePredicate};

use crate::attr::{Docs, FieldAttrs, TypeAttrs};

/// A type that derives `LlmOutput`, with its serde and `llm` attributes resolved.
pub struct Model<'a> {
    pub input: &'a DeriveInput,
    pub attrs: TypeAttrs,
    /// The path of the runtime crate, which `#[llm(crate = ..)]` can change.
    pub runtime: Path,
    /// The type's serde name.
    pub name: String,
    pub deny_unknown_fields: bool,
    /// True if the type has a `validator::Validate` impl to call.
    pub uses_validator: bool,
    pub body: Body<'a>,
    /// The fields that serde does not read. An update takes them over from the old value.
    pub unread_fields: Vec<Member>,
    /// A field that serde reads, but does not write under the same name. An update would lose it.
    pub unwritten_field: Option<Member>,
}

/// The definition of the type.
pub enum Body<'a> {
    Struct(Payload<'a>),
    /// A newtype or a `transparent` struct.
    Newtype(Box<Field<'a>>),
    Enum {
        variants: Vec<Variant<'a>>,
        /// True if some variants are skipped. `variants` lacks them, so a `match` needs a wildcard.
        has_skipped: bool,
    },
    /// A type with `wire`, or with serde's `from` or `try_from`.
    Converted {
        /// The type that the model writes.
        wire: Box<Type>,
        /// True if serde's `into` converts back to the same wire type. Only then can `check()` test
        /// a value that was built by hand against that type's constraints.
        reversible: bool,
    },
    /// A type with an error that leaves nothing to describe. It still gets an impl, so that code
    /// which uses it shows no further errors.
    Broken,
}

/// The syntax of a struct's or a variant's fields.
#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Unit,
    Newtype,
    Tuple,
    Fields,
}

/// The fields of a struct or a variant.
pub struct Payload<'a> {
    pub style: Style,
    /// The fields that the model writes.
    pub fields: Vec<Field<'a>>,
    /// The fields with `#[llm(skip)]`, which serde reads but the model does not write.
    pub skipped: Vec<Field<'a>>,
}

/// An enum's variant that the model may write.
pub struct Variant<'a> {
    pub ident: Ident,
    /// The variant's wire name.
    pub name: String,
    pub aliases: Vec<String>,
    pub docs: Docs,
    pub tagging: Tagging,
    /// True if the variant has `#[serde(other)]`.
    pub is_catch_all: bool,
    pub payload: Payload<'a>,
}

/// serde's representations of an enum.
#[derive(Clone, PartialEq)]
pub enum Tagging {
    External,
    Internal { tag: String },
    Adjacent { tag: String, content: String },
    Untagged,
}

/// A field that serde does not skip.
pub struct Field<'a> {
    /// The field's syntax.
    pub original: &'a syn::Field,
    /// The field's Rust name or index.
    pub member: Member,
    /// The field's wire name.
    pub name: String,
    pub aliases: Vec<String>,
    /// The expression for serde's default, if the field or its struct has one.
    pub default: Option<Expr>,
    /// True if the field's default is that of its type, which is `None` for an `Option`.
    pub default_of_type: bool,
    pub flatten: bool,
    pub deserialize_with: Option<ExprPath>,
    pub serialize_with: Option<ExprPath>,
    /// The predicates of `#[serde(bound = ..)]`. The bounds that `nested.rs` adds reach the
    /// `LlmOutput` impl through this field.
    pub bounds: Vec<WherePredicate>,
    pub attrs: FieldAttrs,
}

impl Field<'_> {
    /// Returns the type that the model is shown.
    pub fn wire_type(&self) -> &Type {
        self.attrs.value.wire.as_ref().unwrap_or(&self.original.ty)
    }

    /// Returns true for a skipped field that serde cannot do without, or that has its own function.
    pub fn needs_value(&self) -> bool {
        let is_optional = option_of(&self.original.ty).is_some() && self.deserialize_with.is_none();
        let mut skip = self.attrs.skip.iter();
        skip.any(|skip| skip.function.is_some() || (self.default.is_none() && !is_optional))
    }
}

impl<'a> Model<'a> {
    /// Returns true if the type can take the `partial` option.
    pub fn can_be_partial(&self) -> bool {
        match &self.body {
            Body::Struct(payload) => payload.style == Style::Fields,
            Body::Enum { has_skipped, .. } => !has_skipped,
            _ => false,
        }
    }

    /// Returns the payload of a struct, or those of an enum's variants.
    pub fn payloads(&self) -> Vec<&Payload<'a>> {
        match &self.body {
            Body::Struct(payload) => vec![payload],
            Body::Enum { variants, .. } => variants.iter().map(|each| &each.payload).collect(),
            _ => Vec::new(),
        }
    }

    /// Returns the fields that the model writes, of all variants.
    pub fn fields(&self) -> Vec<&Field<'a>> {
        if let Body::Newtype(field) = &self.body {
            return vec![field];
        }
        let payloads = self.payloads().into_iter();
        payloads.flat_map(|payload| &payload.fields).collect()
    }
}
