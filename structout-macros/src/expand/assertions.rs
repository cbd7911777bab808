//! Writes const assertions that each attribute suits its field's real type, which a macro cannot
//! see.
//!
//! A [`Model`] is the parsed definition of the annotated type. In generated code, `__so` is the
//! runtime crate's `__private` module, and a `Requirement` is something that an attribute asks of a
//! type.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{GenericArgument, Ident, PathArguments, Type};

use super::{as_output, constraints, is_generic};
use crate::attr::{Bound, Constraint, Flag, Kind, Side};
use crate::model::{Body, Model, Style, Tagging};

/// The const assertions of one type.
#[derive(Default)]
pub struct Assertions {
    /// The assertions that stand beside the impl.
    pub standalone: TokenStream,
    /// The assertions that need the impl's generics, and so run for each instance.
    pub generic: TokenStream,
}

impl Assertions {
    /// Builds the assertions for every field's constraints and `flatten`, and for the content of
    /// each internally tagged newtype variant.
    pub fn of(model: &Model<'_>) -> Self {
        let mut assertions = Self::default();
        for field in model.fields() {
            let ty = field.wire_type();
            let subject = Subject {
                output: &as_output(ty),
                is_item: false,
                type_name: simple_type_name(ty),
            };
            let mut checks = Vec::new();
            check_constraints(&field.attrs.value.constraints, subject, &mut checks);
            if field.flatten {
                checks.push(check_type(ty, quote!(Flatten)));
            }
            assertions.add(model, ty, &checks);
        }

        if let Body::Converted { wire, .. } = &model.body {
            let subject = Subject {
                output: &as_output(wire),
                is_item: false,
                type_name: simple_type_name(wire),
            };
            let mut checks = Vec::new();
            check_constraints(&model.attrs.value.constraints, subject, &mut checks);
            assertions.add(model, wire, &checks);
        }

        let Body::Enum { variants, .. } = &model.body else {
            return assertions;
        };
        for variant in variants {
            if matches!(variant.tagging, Tagging::Internal { .. })
                && variant.payload.style == Style::Newtype
            {
                for field in &variant.payload.fields {
                    let ty = field.wire_type();
                    assertions.add(model, ty, &[check_type(ty, quote!(Tagged))]);
                }
            }
        }
        assertions
    }

    /// Adds the checks on `ty`, each in a constant of its own so that all errors are reported.
    fn add(&mut self, model: &Model<'_>, ty: &Type, checks: &[TokenStream]) {
        if is_generic(model, ty) {
            self.generic.extend(quote!(#(const { #checks };)*));
        } else {
            self.standalone
                .extend(quote!(#(const _: () = { #checks };)*));
        }
    }
}

/// The type that some constraints are checked against.
#[derive(Clone, Copy)]
struct Subject<'a> {
    /// The field's type, as `<Type as LlmOutput>`.
    output: &'a TokenStream,
    /// True if the constraints are on the type's items, by `each`.
    is_item: bool,
    /// The type's name, if it is simple enough for [`surely_fits`].
    type_name: Option<&'a Ident>,
}

/// Returns the name of a type with no path, looking through `Option`: `u8` for `Option<u8>`, and
/// `Vec` for `Vec<T>`.
fn simple_type_name(ty: &Type) -> Option<&Ident> {
    let Type::Path(path) = ty else { return None };
    if path.path.segments.len() != 1 {
        return None;
    }

    let only = path.path.segments.first()?;
    match &only.arguments {
        PathArguments::AngleBracketed(arguments) if only.ident == "Option" => {
            match arguments.args.first()? {
                GenericArgument::Type(inner) => simple_type_name(inner),
                _ => None,
            }
        }
        _ => Some(&only.ident),
    }
}

/// Returns true for the commonest pairs of a constraint and a type, which need no assertion. This
/// keeps builds quick.
fn surely_fits(kind: &Kind, ty: &Ident) -> bool {
    let within = |bounds: &[(Side, Bound)], max: i128| {
        bounds.iter().all(|(side, bound)| {
            matches!(side, Side::Min | Side::Max)
                && bound.int.is_some_and(|int| (0..=max).contains(&int))
        })
    };
    match (kind, ty.to_string().as_str()) {
        (Kind::Flag(Flag::Sensitive), _) | (Kind::Length(_), "String" | "Vec") => true,
        (Kind::Flag(flag), "String") => *flag != Flag::Unique,
        (Kind::OneOf(_) | Kind::OneOfConstant(_) | Kind::Pattern(_) | Kind::Url(_), "String") => {
            true
        }
        (Kind::Range(bounds), "u8") => within(bounds, u8::MAX.into()),
        // Each of these types holds every `u16`, so one limit serves them all.
        (Kind::Range(bounds), "u16" | "u32" | "u64" | "usize" | "i32" | "i64") => {
            within(bounds, u16::MAX.into())
        }
        // A bound below 1e38 fits even in an `f32`.
        (Kind::Range(bounds), "f32" | "f64") => bounds
            .iter()
            .all(|(_, bound)| bound.float.is_some_and(|float| float.abs() < 1e38)),
        _ => false,
    }
}

/// Adds the checks that each of the constraints suits the subject.
fn check_constraints(all: &[Constraint], subject: Subject<'_>, checks: &mut Vec<TokenStream>) {
    for constraint in all {
        checks.extend(check_order(&constraint.kind));
        match &constraint.kind {
            Kind::Unsent(inner) => {
                check_constraints(inner, subject, checks);
                continue;
            }
            Kind::Each(inner) => {
                let items = Subject {
                    is_item: true,
                    type_name: None,
                    ..subject
                };
                check_constraints(inner, items, checks);
            }
            kind if subject.type_name.is_some_and(|ty| surely_fits(kind, ty)) => continue,
            _ => {}
        }

        let output = subject.output;
        let requirements = requirements_of(constraint);
        checks.push(if subject.is_item {
            // If the type has no items, the assertion on `each` itself reports that.
            let check = check_requirements(&quote!(item), &requirements);
            quote!(if let __so::Some(item) = #output::__ITEM { #check })
        } else {
            check_requirements(&quote!(#output::SHAPE), &requirements)
        });
    }
}

/// Returns the `Requirement` values that a constraint is checked as, each with the span for its
/// error. Only the kind of an `each` or a pattern matters, so their contents are left out.
fn requirements_of(constraint: &Constraint) -> Vec<(TokenStream, Span)> {
    match &constraint.kind {
        Kind::Each(_) => {
            let requirement = quote!(Constraint(&__so::Constraint::Each(&[])));
            vec![(requirement, constraint.span)]
        }
        Kind::Pattern(_) | Kind::RegexAt(_) => {
            let requirement = quote!(Constraint(&__so::Constraint::Pattern(
                __so::PatternRef::Lazy(|| ::core::unreachable!())
            )));
            vec![(requirement, constraint.span)]
        }
        Kind::Range(bounds) => constraints::values(constraint)
            .into_iter()
            .zip(bounds)
            .map(|(value, (_, bound))| (quote!(Constraint(&#value)), bound.expr.span()))
            .collect(),
        // Both bounds of a `length` suit the same types, so checking one avoids a repeated error.
        _ => constraints::values(constraint)
            .into_iter()
            .take(1)
            .map(|value| (quote!(Constraint(&#value)), constraint.span))
            .collect(),
    }
}

/// Returns the check that `ty` allows one `Requirement`, with the error on the type.
fn check_type(ty: &Type, requirement: TokenStream) -> TokenStream {
    let output = as_output(ty);
    check_requirements(&quote!(#output::SHAPE), &[(requirement, ty.span())])
}

/// Returns code that panics, at the requirement's span, for a `Requirement` that `shape` does not
/// allow.
fn check_requirements(shape: &TokenStream, requirements: &[(TokenStream, Span)]) -> TokenStream {
    let check = |(requirement, span): &(TokenStream, Span)| {
        let fail = quote_spanned!(*span=> ::core::panic!("{}", __fix));
        let fix = quote_spanned!(*span=> __fix);
        quote!(if let __so::Some(#fix) = __so::requirement_error(#shape, &__so::Requirement::#requirement) { #fail })
    };
    requirements.iter().map(check).collect()
}

/// Returns the check that a lower bound is not above its upper bound, if either is a constant.
/// Literal bounds were compared when they were read.
fn check_order(kind: &Kind) -> Option<TokenStream> {
    let (low, high) = match kind {
        Kind::Length(length) => (length.min.as_ref()?, length.max.as_ref()?),
        Kind::Range(bounds) => {
            let find = |sides: [Side; 2]| {
                bounds
                    .iter()
                    .find(|(side, _)| sides.contains(side))
                    .map(|(_, bound)| bound)
            };
            (
                find([Side::Min, Side::Above])?,
                find([Side::Max, Side::Below])?,
            )
        }
        _ => return None,
    };
    let has_constant = low.is_constant() || high.is_constant();
    if !has_constant || low.is_text || high.is_text {
        return None;
    }

    let fail = quote_spanned! {low.expr.span()=>
        ::core::panic!("this lower bound is above the upper bound; swap or change them")
    };
    let min = &low.expr;
    let max = &high.expr;
    Some(quote!(if (#min) as f64 > (#max) as f64 { #fail }))
}
