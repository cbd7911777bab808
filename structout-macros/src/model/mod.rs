//! The annotated type as serde reads it, with the syntax kept for errors to point at.

mod from_serde;

use syn::{DeriveInput, ExprPath, Ident, Member, Path, Type, WherePredicate};

use crate::attr::{FieldAttrs, TypeAttrs};

pub struct Model<'a> {
    pub input: &'a DeriveInput,
    pub attrs: TypeAttrs,
    pub runtime: Path,
    pub name: String,
    pub deny_unknown_fields: bool,
    pub uses_validator: bool,
    pub body: Body<'a>,
}

pub enum Body<'a> {
    Struct(Payload<'a>),
    /// A newtype or a `transparent` struct.
    Newtype(Box<Field<'a>>),
    Enum {
        variants: Vec<Variant<'a>>,
        has_skipped: bool,
    },
    Converted {
        wire: Box<Type>,
        reversible: bool,
    },
    /// A mistake leaves nothing to describe. It still gets an impl, so that its users show no further errors.
    Broken,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Unit,
    Newtype,
    Tuple,
    Fields,
}

pub struct Payload<'a> {
    pub style: Style,
    /// Without the skipped ones.
    pub fields: Vec<Field<'a>>,
}

pub struct Variant<'a> {
    pub ident: Ident,
    pub name: String,
    pub aliases: Vec<String>,
    pub docs: String,
    pub tagging: Tagging,
    pub takes_any: bool,
    pub payload: Payload<'a>,
}

#[derive(Clone, PartialEq)]
pub enum Tagging {
    External,
    Internal { tag: String },
    Adjacent { tag: String, content: String },
    Untagged,
}

pub struct Field<'a> {
    pub original: &'a syn::Field,
    pub member: Member,
    pub name: String,
    pub aliases: Vec<String>,
    pub default: bool,
    pub flatten: bool,
    pub deserialize_with: Option<ExprPath>,
    /// From serde's `bound`, where `nested` puts its own.
    pub bounds: Vec<WherePredicate>,
    pub attrs: FieldAttrs,
}

impl Field<'_> {
    /// The type that the model is shown.
    pub fn wire_type(&self) -> &Type {
        self.attrs.wire.as_ref().unwrap_or(&self.original.ty)
    }
}

impl<'a> Model<'a> {
    /// Whether it can have a partial form.
    pub fn is_plain_record(&self) -> bool {
        matches!(&self.body, Body::Struct(payload) if payload.style == Style::Fields)
            && self.input.generics.params.is_empty()
    }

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
