//! Writes `__walk`, which visits each field of a value so that the runtime can check its
//! constraints and run its rules.
//!
//! A [`Model`] is the parsed definition of the annotated type. A wire type is the type that the
//! language model writes, where that differs from the type in memory.
//!
//! In generated code, `__at` is the walk's position, and tells which pass is running:
//!
//! - `inspects()` is true in every pass but the one that only runs rules.
//! - `identifies()` is true in the pass that compares values as they are in memory. It writes their
//!   canonical form, which is one text for all equal values.
//! - `opaque()` records that the value has no canonical form.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::Data;
use syn::spanned::Spanned;

use super::{as_output, may_be_packed};
use crate::attr::Rule;
use crate::check::same_type;
use crate::model::{Body, Field, Model, Variant};

/// Returns the body of `__walk`: the visits of the fields, then `validator`, then the type's rules.
pub fn body(model: &Model<'_>) -> TokenStream {
    let parts = match &model.body {
        Body::Struct(_) | Body::Newtype(_) => visit_struct(&model.fields()),
        Body::Enum {
            variants,
            has_skipped,
        } => {
            let arms = variants
                .iter()
                .enumerate()
                .map(|(position, variant)| variant_arm(variant, position));
            let rest = (*has_skipped || variants.is_empty()).then(|| quote!(_ => __at.skipped(),));
            quote!(match self { #(#arms)* #rest })
        }
        // The constraints are on the wire type, so the value is converted back to be checked.
        Body::Converted {
            wire,
            reversible: true,
        } => {
            let output = as_output(wire);
            let held = identify_fields(model);
            quote!(if __at.identifies() {
                #held
            } else if __at.inspects() {
                #output::__walk(
                    &::core::convert::Into::into(::core::clone::Clone::clone(self)),
                    __at
                );
            })
        }
        Body::Converted { .. } => identify_fields(model),
        Body::Broken => quote!(__at.opaque();),
    };

    let validate = model
        .uses_validator
        .then(|| quote!(__at.validate(Self::SHAPE, || ::validator::Validate::validate(self));));
    let rules = call_rules(&model.attrs.value.rules, &quote!(__at), &quote!(self));
    quote!(#parts #validate #rules)
}

/// Returns the code that visits a struct's fields.
fn visit_struct(fields: &[&Field<'_>]) -> TokenStream {
    let visits = fields.iter().enumerate().map(|(index, field)| {
        let member = &field.member;
        visit_field(field, index, &quote!(&self.#member))
    });
    quote!(let __fields = __at.enter(Self::SHAPE, 0); #(#visits)*)
}

/// Returns the match arm that visits the fields of the variant at this position in the shape.
fn variant_arm(variant: &Variant<'_>, position: usize) -> TokenStream {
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
        .map(|(index, (field, name))| visit_field(field, index, &quote!(#name)));
    quote!(Self::#ident { #(#members: #names,)* .. } => {
        let __fields = __at.enter(Self::SHAPE, #position);
        #(#visits)*
    })
}

/// Returns the code that adds a converted struct's own fields, which are not on the wire, to the
/// value's canonical form.
fn identify_fields(model: &Model<'_>) -> TokenStream {
    match &model.input.data {
        Data::Struct(data) if !may_be_packed(model) && !data.fields.is_empty() => data
            .fields
            .members()
            .map(|member| identify(&quote!(&self.#member)))
            .collect(),
        _ => quote!(__at.opaque();),
    }
}

/// Returns the code that adds a value to the canonical form. If its type is not an `LlmOutput`, the
/// code calls `opaque()` instead.
fn identify(value: &TokenStream) -> TokenStream {
    quote!({
        use __so::{Foreign as _, Known as _};
        (&__so::Held(#value)).identify(__at);
    })
}

/// Returns the code that walks one field, whose value is the expression `value`, and runs its
/// rules.
fn visit_field(field: &Field<'_>, index: usize, value: &TokenStream) -> TokenStream {
    let at = quote!(__fields.at(#index));
    let rules = call_rules(&field.attrs.value.rules, &at, value);
    let output = as_output(field.wire_type());
    match &field.attrs.value.wire {
        None => quote!(#output::__walk(#value, &#at); #rules),
        // Decoding has run the wire type's rules already.
        Some(wire) if same_type(wire, &field.original.ty) => {
            quote!(if __at.inspects() { #output::__walk(#value, &#at); } #rules)
        }
        // The value is not of the wire type, so the constraints cannot be checked on it.
        Some(_) => {
            let held = identify(value);
            quote!(#held #rules)
        }
    }
}

/// Returns the calls of `rules` on `value`, with their violations reported at the position `at`.
fn call_rules(rules: &[Rule], at: &TokenStream, value: &TokenStream) -> TokenStream {
    let call = |Rule { path, .. }: &Rule| {
        // A wrong signature is reported on the rule's name, wherever rustc finds the error.
        let subject = quote_spanned!(path.span()=> __subject);
        let call = quote_spanned!(path.span()=> rule(#subject, #path));
        quote!({ let #subject = #value; #at.#call; })
    };
    rules.iter().map(call).collect()
}
