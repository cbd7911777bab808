//! The annotated type as serde reads it, with the syntax kept for errors to point at.
//!
//! [`Model`] is this description of the type. "The model" in prose is the language model, and a
//! wire name or wire type is what the language model writes in its JSON.

mod from_serde;

use syn::{DeriveInput, ExprPath, Ident, Member, Path, Type, WherePredicate};

use crate::attr::{FieldAttrs, TypeAttrs};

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
}

/// The definition of the type.
pub enum Body<'a> {
    Struct(Payload<'a>),
    /// A newtype or a `transparent` struct.
    Newtype(Box<Field<'a>>),
    Enum {
        variants: Vec<Variant<'a>>,
        /// True if serde skips some variants. `variants` lacks them, so a `match` needs a wildcard.
        has_skipped: bool,
    },
    /// A type with serde's `from` or `try_from`.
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
    /// The fields that serde does not skip.
    pub fields: Vec<Field<'a>>,
}

/// An enum's variant that serde does not skip.
pub struct Variant<'a> {
    pub ident: Ident,
    /// The variant's wire name.
    pub name: String,
    pub aliases: Vec<String>,
    pub docs: String,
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
    /// True if serde has a default for the field, from the field or from its struct.
    pub default: bool,
    /// True if the field's default is that of its type, which is `None` for an `Option`.
    pub default_of_type: bool,
    pub flatten: bool,
    pub deserialize_with: Option<ExprPath>,
    /// The predicates of `#[serde(bound = ..)]`. The bounds that `nested.rs` adds reach the
    /// `LlmOutput` impl through this field.
    pub bounds: Vec<WherePredicate>,
    pub attrs: FieldAttrs,
}

impl Field<'_> {
    /// Returns the type that the model is shown.
    pub fn wire_type(&self) -> &Type {
        self.attrs.wire.as_ref().unwrap_or(&self.original.ty)
    }
}

impl<'a> Model<'a> {
    /// Returns true for a struct with named fields and no generics, which can take the `partial`
    /// option.
    pub fn is_plain_struct(&self) -> bool {
        matches!(&self.body, Body::Struct(payload) if payload.style == Style::Fields)
            && self.input.generics.params.is_empty()
    }

    /// Returns the fields that the model writes, of all variants.
    pub fn fields(&self) -> Vec<&Field<'a>> {
        match &self.body {
            Body::Struct(payload) => payload.fields.iter().collect(),
            Body::Newtype(field) => vec![field],
            Body::Enum { variants, .. } => variants
                .iter()
                .flat_map(|variant| &variant.payload.fields)
                .collect(),
            Body::Converted { .. } | Body::Broken => Vec::new(),
        }
    }
}
