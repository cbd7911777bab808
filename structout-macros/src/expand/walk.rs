use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::Data;
use syn::spanned::Spanned;

use super::as_output;
use crate::attr::Rule;
use crate::check::same_type;
use crate::model::{Body, Field, Model};

/// The body of `__walk`.
pub fn body(model: &Model<'_>) -> TokenStream {
    let own = |fields: Vec<&Field<'_>>| {
        let visits = fields.iter().enumerate().map(|(index, field)| {
            let member = &field.member;
            visit(field, index, &quote!(&self.#member))
        });
        quote!(let __fields = __at.enter(Self::SHAPE, 0); #(#visits)*)
    };
    let parts = match &model.body {
        Body::Struct(_) | Body::Newtype(_) => own(model.fields()),
        Body::Enum {
            variants,
            has_skipped,
        } => {
            let arms = variants.iter().enumerate().map(|(position, variant)| {
                let ident = &variant.ident;
                let fields = &variant.payload.fields;
                let members = fields.iter().map(|field| &field.member);
                let names: Vec<_> = (0..fields.len())
                    .map(|index| format_ident!("__field{index}"))
                    .collect();
                let visits = fields
                    .iter()
                    .zip(&names)
                    .enumerate()
                    .map(|(index, (field, name))| visit(field, index, &quote!(#name)));
                quote!(Self::#ident { #(#members: #names,)* .. } => {
                    let __fields = __at.enter(Self::SHAPE, #position);
                    #(#visits)*
                })
            });
            let rest = (*has_skipped || variants.is_empty()).then(|| quote!(_ => __at.skipped(),));
            quote!(match self { #(#arms)* #rest })
        }
        Body::Converted {
            wire,
            reversible: true,
        } => {
            let output = as_output(wire);
            let held = held(model);
            quote!(if __at.identifies() {
                #held
            } else if __at.inspects() {
                #output::__walk(&::core::convert::Into::into(::core::clone::Clone::clone(self)), __at);
            })
        }
        Body::Converted { .. } => held(model),
        Body::Broken => quote!(__at.opaque();),
    };
    let validate = model
        .uses_validator
        .then(|| quote!(__at.validate(Self::SHAPE, || ::validator::Validate::validate(self));));
    let rules = rules(&model.attrs.rules, &quote!(__at), &quote!(self));
    quote!(#parts #validate #rules)
}

/// Visits the fields of a converted struct, which are not on the wire.
fn held(model: &Model<'_>) -> TokenStream {
    // A packed struct's fields cannot be borrowed.
    let has_repr = model
        .input
        .attrs
        .iter()
        .any(|attr| attr.path().is_ident("repr"));
    match &model.input.data {
        Data::Struct(data) if !has_repr && !data.fields.is_empty() => data
            .fields
            .members()
            .map(|member| identify(&quote!(&self.#member)))
            .collect(),
        _ => quote!(__at.opaque();),
    }
}

fn identify(value: &TokenStream) -> TokenStream {
    quote!({
        use __so::{Foreign as _, Known as _};
        (&__so::Held(#value)).identify(__at);
    })
}

fn visit(field: &Field<'_>, index: usize, value: &TokenStream) -> TokenStream {
    let at = quote!(__fields.at(#index));
    let rules = rules(&field.attrs.rules, &at, value);
    let output = as_output(field.wire_type());
    match &field.attrs.wire {
        None => quote!(#output::__walk(#value, &#at); #rules),
        // Decoding has run the wire type's rules already.
        Some(wire) if same_type(wire, &field.original.ty) => {
            quote!(if __at.inspects() { #output::__walk(#value, &#at); } #rules)
        }
        Some(_) => {
            let held = identify(value);
            quote!(#held #rules)
        }
    }
}

fn rules(rules: &[Rule], at: &TokenStream, value: &TokenStream) -> TokenStream {
    let call = |Rule { path, .. }: &Rule| {
        // A wrong signature is reported on the rule's name, wherever rustc finds the fault.
        let subject = quote_spanned!(path.span()=> __subject);
        let call = quote_spanned!(path.span()=> rule(#subject, #path));
        quote!({ let #subject = #value; #at.#call; })
    };
    rules.iter().map(call).collect()
}
