//! Knows what the usual `deserialize_with` functions read, so that their fields need no `wire`.

use syn::{ExprPath, GenericArgument, PathArguments, PathSegment, Type, parse_quote};

const UNIX_SECONDS: &str = "A time, as seconds since 1970-01-01T00:00:00Z.";
const UNIX_MILLISECONDS: &str = "A time, as milliseconds since 1970-01-01T00:00:00Z.";

/// The type that a function reads.
pub(super) struct KnownWire {
    pub(super) ty: Type,
    /// A sentence that tells the model what the type alone does not, such as a number's unit.
    pub(super) note: &'static str,
}

impl KnownWire {
    fn new(ty: Type, note: &'static str) -> Self {
        Self { ty, note }
    }

    fn map(self, wrap: impl FnOnce(Type) -> Type) -> Self {
        Self::new(wrap(self.ty), self.note)
    }
}

/// Returns what `function` reads for a field of type `own`, if that is known.
pub(super) fn of(function: &ExprPath, own: &Type) -> Option<KnownWire> {
    // Only a function can tell a null from a missing field, so this type has one for that.
    if option_of(own).and_then(option_of).is_some() {
        return Some(KnownWire::new(own.clone(), ""));
    }

    let segments = &function.path.segments;
    if let Some(adapter) = segments.iter().find(|segment| segment.ident == "As") {
        return of_adapter(type_arguments(adapter).first()?, own);
    }

    let names: Vec<_> = segments.iter().map(|part| part.ident.to_string()).collect();
    let path = names.join("::");
    let module = path.strip_suffix("::deserialize")?;
    let module = module.strip_suffix("::option").unwrap_or(module);
    let wire = of_module(module.strip_suffix("_option").unwrap_or(module))?;
    Some(match option_of(own) {
        Some(_) => wire.map(|ty| parse_quote!(__so::Option<#ty>)),
        None => wire,
    })
}

/// Returns what a module of chrono, time or rust_decimal reads.
fn of_module(module: &str) -> Option<KnownWire> {
    let is = |name: &str| module == name || module.ends_with(&format!("::{name}"));
    let (ty, note) = if is("rfc3339") || is("iso8601") {
        (parse_quote!(__so::Rfc3339), "")
    } else if is("ts_seconds") || is("serde::timestamp") {
        (parse_quote!(i64), UNIX_SECONDS)
    } else if is("ts_milliseconds") || is("timestamp::milliseconds") {
        (parse_quote!(i64), UNIX_MILLISECONDS)
    } else if is("rust_decimal::serde::float") {
        (parse_quote!(f64), "")
    } else if is("rust_decimal::serde::str") {
        (parse_quote!(::rust_decimal::Decimal), "")
    } else {
        return None;
    };
    Some(KnownWire::new(ty, note))
}

/// Returns what an adapter of serde_with, such as `Vec<DisplayFromStr>`, reads for the type `own`.
fn of_adapter(adapter: &Type, own: &Type) -> Option<KnownWire> {
    let same = || Some(KnownWire::new(own.clone(), ""));
    let Some(last) = last_segment(adapter) else {
        return matches!(adapter, Type::Infer(_)).then(same)?;
    };
    let arguments = type_arguments(last);
    let own_arguments = last_segment(own).map(type_arguments).unwrap_or_default();

    let inner = |index: usize| of_adapter(arguments.get(index)?, own_arguments.get(index)?);
    let first_or = |default: Type, note| {
        let ty = arguments.first().map_or(default, |first| (*first).clone());
        Some(KnownWire::new(ty, note))
    };
    let text = |note| Some(KnownWire::new(parse_quote!(::std::string::String), note));

    match last.ident.to_string().as_str() {
        "Same" => same(),
        "DisplayFromStr" => text(""),
        "NoneAsEmptyString" => text("Empty if there is none."),
        "Base64" => text("Bytes in Base64."),
        "Hex" => text("Bytes in hexadecimal."),
        "Rfc3339" | "Iso8601" => Some(KnownWire::new(parse_quote!(__so::Rfc3339), "")),
        "BoolFromInt" => Some(KnownWire::new(parse_quote!(u8), "1 for true, 0 for false.")),
        "DurationSeconds" => first_or(parse_quote!(u64), "In seconds."),
        "DurationSecondsWithFrac" => first_or(parse_quote!(f64), "In seconds."),
        "DurationMilliSeconds" => first_or(parse_quote!(u64), "In milliseconds."),
        "TimestampSeconds" => first_or(parse_quote!(i64), UNIX_SECONDS),
        "TimestampMilliSeconds" => first_or(parse_quote!(i64), UNIX_MILLISECONDS),
        "FromInto" | "TryFromInto" => Some(KnownWire::new((*arguments.first()?).clone(), "")),
        "DefaultOnNull" | "DefaultOnError" => match arguments.first() {
            Some(first) => of_adapter(first, own),
            None => same(),
        },
        "PickFirst" => match arguments.first()? {
            Type::Tuple(choices) => of_adapter(choices.elems.first()?, own),
            _ => None,
        },
        "Box" => inner(0),
        "Option" => Some(inner(0)?.map(|ty| parse_quote!(__so::Option<#ty>))),
        "Vec" | "OneOrMany" | "VecSkipError" => {
            Some(inner(0)?.map(|ty| parse_quote!(::std::vec::Vec<#ty>)))
        }
        "HashMap" | "BTreeMap" => {
            let (map, key) = (&last.ident, inner(0)?.ty);
            Some(inner(1)?.map(|ty| parse_quote!(::std::collections::#map<#key, #ty>)))
        }
        _ => None,
    }
}

/// Returns `T` if the type is written as `Option<T>`.
pub fn option_of(ty: &Type) -> Option<&Type> {
    let last = last_segment(ty).filter(|last| last.ident == "Option")?;
    type_arguments(last).first().copied()
}

fn last_segment(ty: &Type) -> Option<&PathSegment> {
    match ty {
        Type::Group(group) => last_segment(&group.elem),
        Type::Path(path) => path.path.segments.last(),
        _ => None,
    }
}

fn type_arguments(segment: &PathSegment) -> Vec<&Type> {
    let PathArguments::AngleBracketed(arguments) = &segment.arguments else {
        return Vec::new();
    };
    let types = arguments.args.iter().filter_map(|argument| match argument {
        GenericArgument::Type(ty) => Some(ty),
        _ => None,
    });
    types.collect()
}
