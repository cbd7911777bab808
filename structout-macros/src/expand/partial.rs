//! Writes the struct that `partial` asks for: the same fields, each of which may not have been
//! streamed yet.
//!
//! A [`Model`] is the parsed definition of the annotated type, and "whole" means a complete value
//! of that type. In generated code, `__so` is the runtime crate's `__private` module, whose
//! `Growth` trait applies a stream's patches to a partial value.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{GenericArgument, Ident, Path, PathArguments, Type};

use super::with_self_named;
use crate::check::same_type;
use crate::model::{Field, Model};

/// One field of the partial struct.
struct PartialField<'a> {
    field: &'a Field<'a>,
    /// The field's type without its `Option`, since a null and a field that has not arrived are
    /// both `None`.
    ty: Type,
    /// True if the original field is an `Option`.
    is_option: bool,
    /// True if the model writes another type, which is converted to this one. Such a field appears
    /// only once it is complete.
    is_converted: bool,
}

/// Returns `T` if the type is written as `Option<T>`.
pub(super) fn option_of(ty: &Type) -> Option<&Type> {
    let last = match ty {
        Type::Group(group) => return option_of(&group.elem),
        Type::Path(path) => path
            .path
            .segments
            .last()
            .filter(|last| last.ident == "Option")?,
        _ => return None,
    };
    let PathArguments::AngleBracketed(arguments) = &last.arguments else {
        return None;
    };
    if let GenericArgument::Type(inner) = arguments.args.first()? {
        Some(inner)
    } else {
        None
    }
}

impl<'a> PartialField<'a> {
    fn new(model: &Model<'_>, field: &'a Field<'a>) -> Self {
        let own = &field.original.ty;
        let inner = option_of(own);
        Self {
            field,
            ty: with_self_named(inner.unwrap_or(own), &model.input.ident),
            is_option: inner.is_some(),
            is_converted: field.deserialize_with.is_some() || !same_type(field.wire_type(), own),
        }
    }

    /// Returns the type that applies partial patches to this field.
    fn growth(&self) -> TokenStream {
        let ty = &self.ty;
        quote!(<#ty as __LlmOutput>::__Growth)
    }

    /// Returns the field's declaration in the partial struct.
    fn declaration(&self, runtime: &Path, is_serialized: bool) -> TokenStream {
        let Field {
            original,
            member,
            name,
            flatten,
            ..
        } = self.field;
        let ty = &self.ty;
        let visibility = &original.vis;
        let partial = if self.is_converted {
            quote!(#ty)
        } else {
            quote!(#runtime::PartialOf<#ty>)
        };
        let docs = original
            .attrs
            .iter()
            .filter(|attr| attr.path().is_ident("doc"));
        let naming = if *flatten {
            quote!(#[serde(flatten)])
        } else {
            quote!(#[serde(rename = #name)])
        };
        let naming = is_serialized.then_some(naming);
        quote!(#(#docs)* #naming #visibility #member: ::core::option::Option<#partial>)
    }

    /// Returns the field's initializer in the conversion from the finished value.
    fn initializer(&self) -> TokenStream {
        let member = &self.field.member;
        let growth = self.growth();
        let given = if self.is_option {
            quote!(__whole.#member)
        } else {
            quote!(__so::Some(__whole.#member))
        };
        if self.is_converted {
            return quote!(#member: #given);
        }
        quote!(#member: #given.map(<#growth as __so::Growth>::from_whole))
    }

    /// Returns an expression that applies a patch to this field, and is true if the field took
    /// it.
    fn patch(&self) -> TokenStream {
        let Field {
            member,
            name,
            flatten,
            deserialize_with,
            ..
        } = self.field;
        let growth = self.growth();
        if self.is_converted {
            let read = deserialize_with.as_ref().map_or(
                quote!(__so::serde::Deserialize::deserialize),
                |read| quote!(#read),
            );
            // An `Option` field would be read as `Option<Option<T>>`, so one level is removed.
            let flat = self
                .is_option
                .then(|| quote!(.and_then(|option: __so::Option<_>| option)));
            quote!(__patch.converted(#name, &mut __partial.#member, |tree| #read(tree).ok()#flat))
        } else if *flatten {
            quote!(__patch.flattened::<#growth>(&mut __partial.#member))
        } else {
            quote!(__patch.field::<#growth>(#name, &mut __partial.#member))
        }
    }
}

/// Returns the partial struct's fields, one for each field that the model writes.
fn partial_fields<'a>(model: &'a Model<'a>) -> Vec<PartialField<'a>> {
    let fields = model.fields().into_iter();
    fields
        .map(|field| PartialField::new(model, field))
        .collect()
}

/// Returns the partial struct, which goes beside the user's type.
pub fn declaration(model: &Model<'_>, derives: &[Path]) -> TokenStream {
    let runtime = &model.runtime;
    let whole = &model.input.ident;
    let visibility = &model.input.vis;
    let ident = name(model);

    // `Serialize` comes from the runtime's serde, and `Default` is always derived.
    let is_serialize = |path: &&Path| {
        path.segments
            .last()
            .is_some_and(|last| last.ident == "Serialize")
    };
    let is_serialized = derives.iter().any(|path| is_serialize(&path));
    let others = derives
        .iter()
        .filter(|path| !is_serialize(path) && !path.is_ident("Default"));
    let serde = quote!(#runtime::__private::serde);
    let serde_path = serde.to_string();
    let serialize =
        is_serialized.then(|| quote!(#[derive(#serde::Serialize)] #[serde(crate = #serde_path)]));

    let fields = partial_fields(model);
    let declarations = fields
        .iter()
        .map(|field| field.declaration(runtime, is_serialized));
    let docs = format!(
        "What a stream has shown of a [`{whole}`]. A field is `None` until it comes, and if it \
         is null."
    );
    quote! {
        #[doc = #docs]
        #[allow(dead_code, non_snake_case)]
        #[derive(::core::default::Default, #(#others),*)]
        #serialize
        #visibility struct #ident { #(#declarations),* }
    }
}

/// Returns the partial struct's impls, which go with the other generated impls.
pub fn impls(model: &Model<'_>) -> TokenStream {
    let whole = &model.input.ident;
    let ident = name(model);
    let fields = partial_fields(model);
    let initializers = fields.iter().map(PartialField::initializer);
    let patches = fields.iter().map(PartialField::patch);
    quote! {
        #[automatically_derived]
        impl ::core::convert::From<#whole> for #ident {
            fn from(__whole: #whole) -> Self {
                Self { #(#initializers),* }
            }
        }

        #[automatically_derived]
        impl __so::Growth for #ident {
            type Whole = #whole;
            type Partial = Self;

            fn from_whole(whole: #whole) -> Self {
                ::core::convert::From::from(whole)
            }

            fn empty() -> __so::Option<Self> {
                __so::Some(::core::default::Default::default())
            }

            fn grow(__partial: &mut Self, __patch: __so::Patch<'_>) -> bool {
                false #(|| #patches)*
            }
        }
    }
}

/// Returns the partial struct's name, such as `PartialTicket`.
pub fn name(model: &Model<'_>) -> Ident {
    format_ident!(
        "Partial{}",
        model.input.ident,
        span = model.input.ident.span()
    )
}
