//! Const assertions that each attribute suits its field's real type, which a macro cannot see.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::Type;
use syn::spanned::Spanned;

use super::{as_output, constraints, is_generic};
use crate::attr::{Bound, Constraint, Kind};
use crate::model::{Body, Model, Style, Tagging};

/// The assertions that stand alone, and those that need the impl's generics and so run for each instance.
pub fn all(model: &Model<'_>) -> (TokenStream, TokenStream) {
    let mut free = TokenStream::new();
    let mut generic = TokenStream::new();
    let mut add = |ty: &Type, checks: Vec<TokenStream>| {
        if is_generic(model, ty) {
            generic.extend(quote!(#(const { #checks };)*));
        } else {
            free.extend(quote!(#(const _: () = { #checks };)*));
        }
    };
    for field in model.fields() {
        let ty = field.wire_type();
        let output = as_output(ty);
        let mut checks = Vec::new();
        constraints(
            &field.attrs.constraints,
            Subject {
                output: &output,
                item: false,
                plain: plain_type(ty),
            },
            &mut checks,
        );
        if field.flatten {
            checks.push(usage(
                &quote!(#output::SHAPE),
                &[(quote!(Flatten), ty.span())],
            ));
        }
        add(ty, checks);
    }
    if let Body::Enum { variants, .. } = &model.body {
        let tagged = variants.iter().filter(|variant| {
            matches!(variant.tagging, Tagging::Internal { .. })
                && variant.payload.style == Style::Newtype
        });
        for ty in tagged
            .flat_map(|variant| &variant.payload.fields)
            .map(|field| field.wire_type())
        {
            let output = as_output(ty);
            add(
                ty,
                vec![usage(
                    &quote!(#output::SHAPE),
                    &[(quote!(Tagged), ty.span())],
                )],
            );
        }
    }
    (free, generic)
}

#[derive(Clone, Copy)]
struct Subject<'a> {
    output: &'a TokenStream,
    /// The constraints are on its items.
    item: bool,
    plain: Option<&'a syn::Ident>,
}

/// The name of a type such as `String`, `Option<u8>` or `Vec<T>`.
fn plain_type(ty: &Type) -> Option<&syn::Ident> {
    let Type::Path(path) = ty else { return None };
    let only = path
        .path
        .segments
        .first()
        .filter(|_| path.path.segments.len() == 1)?;
    match &only.arguments {
        syn::PathArguments::AngleBracketed(arguments) if only.ident == "Option" => {
            match arguments.args.first()? {
                syn::GenericArgument::Type(inner) => plain_type(inner),
                _ => None,
            }
        }
        _ => Some(&only.ident),
    }
}

/// The commonest pairs need no assertion, which keeps builds quick.
fn surely_fits(kind: &Kind, ty: &syn::Ident) -> bool {
    let within = |bounds: &[(&str, Bound)], max: i128| {
        bounds.iter().all(|(name, bound)| {
            matches!(*name, "Min" | "Max") && bound.int.is_some_and(|int| (0..=max).contains(&int))
        })
    };
    match (kind, ty.to_string().as_str()) {
        (Kind::Flag("Sensitive"), _) | (Kind::Length(_), "String" | "Vec") => true,
        (Kind::Flag(name), "String") => *name != "Unique",
        (Kind::OneOf(_) | Kind::Pattern(_) | Kind::Url(_), "String") => true,
        (Kind::Range(bounds), "u8") => within(bounds, u8::MAX.into()),
        (Kind::Range(bounds), "u16" | "u32" | "u64" | "usize" | "i32" | "i64") => {
            within(bounds, u16::MAX.into())
        }
        (Kind::Range(bounds), "f32" | "f64") => bounds
            .iter()
            .all(|(_, bound)| bound.float.is_some_and(|float| float.abs() < 1e38)),
        _ => false,
    }
}

fn constraints(all: &[Constraint], subject: Subject<'_>, checks: &mut Vec<TokenStream>) {
    let output = subject.output;
    for constraint in all {
        checks.extend(ordered(&constraint.kind));
        let usages: Vec<_> = match &constraint.kind {
            Kind::Unsent(inner) => {
                constraints(inner, subject, checks);
                continue;
            }
            Kind::Each(inner) => {
                constraints(
                    inner,
                    Subject {
                        item: true,
                        plain: None,
                        ..subject
                    },
                    checks,
                );
                vec![(
                    quote!(Constraint(&__so::Constraint::Each(&[]))),
                    constraint.span,
                )]
            }
            kind if subject.plain.is_some_and(|ty| surely_fits(kind, ty)) => continue,
            Kind::Range(bounds) => constraints::values(constraint)
                .into_iter()
                .zip(bounds)
                .map(|(value, (_, bound))| (quote!(Constraint(&#value)), bound.expr.span()))
                .collect(),
            Kind::Pattern(_) | Kind::RegexAt(_) => {
                vec![(
                    quote!(Constraint(&__so::Constraint::Pattern(
                        __so::PatternRef::Lazy(|| ::core::unreachable!())
                    ))),
                    constraint.span,
                )]
            }
            _ => constraints::values(constraint)
                .into_iter()
                .take(1)
                .map(|value| (quote!(Constraint(&#value)), constraint.span))
                .collect(),
        };
        checks.push(if subject.item {
            // If there are no items, the assertion on `each` itself says so.
            let check = usage(&quote!(item), &usages);
            quote!(if let __so::Some(item) = #output::__ITEM { #check })
        } else {
            usage(&quote!(#output::SHAPE), &usages)
        });
    }
}

fn usage(shape: &TokenStream, usages: &[(TokenStream, Span)]) -> TokenStream {
    let check = |(usage, span): &(TokenStream, Span)| {
        let fail = quote_spanned!(*span=> ::core::panic!("{}", __fix));
        let fix = quote_spanned!(*span=> __fix);
        quote!(if let __so::Some(#fix) = __so::misfit(#shape, &__so::Usage::#usage) { #fail })
    };
    usages.iter().map(check).collect()
}

/// Literal bounds were compared when they were read. Constants can only be compared here.
fn ordered(kind: &Kind) -> Option<TokenStream> {
    let (low, high) = match kind {
        Kind::Length(length) => length.min.as_ref().zip(length.max.as_ref())?,
        Kind::Range(bounds) => {
            let find = |names: [&str; 2]| {
                bounds
                    .iter()
                    .find(|(name, _)| names.contains(name))
                    .map(|(_, bound)| bound)
            };
            find(["Min", "Above"]).zip(find(["Max", "Below"]))?
        }
        _ => return None,
    };
    let fail = quote_spanned! {low.expr.span()=>
        ::core::panic!("this lower bound is above the upper bound; swap or change them")
    };
    let min = &low.expr;
    let max = &high.expr;
    let is_constant = low.float.is_none() || high.float.is_none();
    (is_constant && !low.is_text && !high.is_text)
        .then(|| quote!(if (#min) as f64 > (#max) as f64 { #fail }))
}
