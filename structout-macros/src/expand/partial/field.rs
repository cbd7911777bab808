//! Writes one field of a partial type.
//!
//! "Whole" means a complete value of the annotated type. In generated code, `__so` is the runtime
//! crate's `__private` module, whose `Growth` trait applies a stream's patches to a partial value.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::{Ident, Member, Path, Type};

use crate::check::same_type;
use crate::expand::{is_generic, mentions, with_self_named};
use crate::model::{Field, Model, option_of};

/// One field of a partial struct or variant.
pub struct PartialField<'a> {
    pub field: &'a Field<'a>,
    /// The field's name or index in the partial type, which lacks the skipped fields.
    pub member: Member,
    /// The variable that the field is bound to in a pattern.
    pub binding: Ident,
    /// The field's type without its `Option`, since a null and a field that has not arrived are
    /// both `None`.
    ty: Type,
    /// The type parameter that stands for the field's partial type, if that is generic. Derives
    /// then put their bounds on that type, and not on the annotated type's parameters.
    pub param: Option<Ident>,
    /// True if the field appears only once it is complete.
    is_whole: bool,
}

impl<'a> PartialField<'a> {
    /// `position` is the field's among those of its struct or variant, and `number` among all.
    pub fn new(model: &Model<'_>, field: &'a Field<'a>, position: usize, number: usize) -> Self {
        let own = &field.original.ty;
        let owner = &model.input.ident;
        let has_generics = !model.input.generics.params.is_empty();

        let ty = with_self_named(option_of(own).unwrap_or(own), model.input);
        let is_converted = field.deserialize_with.is_some() || !same_type(field.wire_type(), own);
        // As a type argument of its own partial type, a recursive field would have no end.
        let is_recursive = has_generics && mentions(ty.to_token_stream(), &|word| word == owner);
        Self {
            field,
            member: match &field.member {
                Member::Named(_) => field.member.clone(),
                Member::Unnamed(_) => position.into(),
            },
            binding: format_ident!("__field{position}"),
            param: is_generic(model, &ty).then(|| format_ident!("Field{number}")),
            ty,
            is_whole: is_converted || is_recursive,
        }
    }

    /// Returns the type that the field holds once it has arrived.
    pub fn partial_type(&self, runtime: &Path) -> TokenStream {
        let ty = &self.ty;
        if self.is_whole {
            quote!(#ty)
        } else {
            quote!(#runtime::PartialOf<#ty>)
        }
    }

    /// Returns the type that applies patches to this field.
    fn growth(&self) -> TokenStream {
        let ty = &self.ty;
        quote!(<#ty as __LlmOutput>::__Growth)
    }

    /// Returns the field's declaration in the partial type.
    pub fn declaration(&self, runtime: &Path, is_serialized: bool) -> TokenStream {
        let Field { original, name, .. } = self.field;
        let attrs = original.attrs.iter();
        let docs = attrs.filter(|attr| attr.path().is_ident("doc"));
        let naming = if self.field.flatten {
            quote!(#[serde(flatten)])
        } else {
            quote!(#[serde(rename = #name)])
        };
        let naming = is_serialized.then_some(naming);

        let visibility = &original.vis;
        let label = original.ident.as_ref().map(|ident| quote!(#ident:));
        let ty = match &self.param {
            Some(param) => quote!(#param),
            None => self.partial_type(runtime),
        };
        quote!(#(#docs)* #naming #visibility #label ::core::option::Option<#ty>)
    }

    /// Returns the field's initializer, from the whole value's field in its binding.
    pub fn initializer(&self) -> TokenStream {
        let Self {
            member, binding, ..
        } = self;
        let given = match option_of(&self.field.original.ty) {
            Some(_) => quote!(#binding),
            None => quote!(__so::Some(#binding)),
        };
        if self.is_whole {
            return quote!(#member: #given);
        }
        let growth = self.growth();
        quote!(#member: #given.map(<#growth as __so::Growth>::from_whole))
    }

    /// Returns an expression that applies `__patch` to this field, and is true if the field took it.
    /// `key` is the field's key in JSON, or `None` if its members are in the object around it.
    pub fn patch(&self, key: Option<&str>) -> TokenStream {
        let binding = &self.binding;
        let growth = self.growth();
        match key {
            Some(key) if self.is_whole => {
                let read = self.field.deserialize_with.as_ref().map_or(
                    quote!(__so::serde::Deserialize::deserialize),
                    |read| quote!(#read),
                );
                // An `Option` field would be read as `Option<Option<T>>`, so one level is removed.
                let flat = option_of(&self.field.original.ty)
                    .map(|_| quote!(.and_then(|option: __so::Option<_>| option)));
                quote!(__patch.converted(#key, #binding, |tree| #read(tree).ok()#flat))
            }
            Some(key) => quote!(__patch.field::<#growth>(#key, #binding)),
            None if self.is_whole => quote!(false),
            None => quote!(__patch.flattened::<#growth>(#binding)),
        }
    }
}
