//! What a type is, as `const` data that mirrors its Rust definition.
//!
//! Everything here but [`Shape`] is public only so that generated code can build it.

#[cfg(any(feature = "chrono", feature = "jiff", feature = "json-schema"))]
pub(crate) mod calendar;
mod constraint;
mod fit;
mod pattern;
mod text_form;
mod wanted;

use std::any::TypeId;

pub use constraint::{Constraint, Side};
pub use fit::{Usage, misfit};
pub use pattern::{Pattern, PatternRef};
pub use text_form::TextForm;
pub use wanted::{Wanted, wanted};

use crate::Violation;
pub use crate::number::Num;
use crate::tree::{DecodeError, Tree};

/// A type's description, built at compile time. Schemas, checks and decoding all derive from it.
#[derive(Debug)]
pub struct Shape(#[doc(hidden)] pub Kind);

/// A lazy reference to a shape. A direct one would make a recursive type a const cycle.
pub type Edge = fn() -> &'static Shape;

/// Runs a conversion that can refuse a well-formed value, such as `try_from`.
pub type Convert = fn(&Tree) -> Result<(), DecodeError>;

/// Decodes one part of a reply and runs its rules, where the decoded whole would lose that part's position.
pub type Rules = fn(&Tree) -> Vec<Violation>;

/// Decodes a set or map and counts its members, which shows spellings that the type takes as equal.
pub type Count = fn(&Tree) -> Option<usize>;

#[derive(Debug)]
pub enum Kind {
    Unit,
    Bool,
    Int {
        min: i128,
        max: i128,
        nonzero: bool,
    },
    Float {
        single: bool,
    },
    Text(&'static TextForm),
    Json,
    Option(&'static Shape),
    List {
        item: Edge,
        rules: Rules,
        length: &'static [Constraint],
    },
    Set {
        item: Edge,
        rules: Rules,
        count: Count,
    },
    Tuple(&'static [Edge]),
    Map {
        key: Edge,
        value: Edge,
        key_rules: Rules,
        value_rules: Rules,
        count: Count,
    },
    Named(Named),
    /// A type that gives its name and its own JSON Schema.
    #[cfg(feature = "schemars")]
    Imported {
        name: fn() -> String,
        schema: fn() -> String,
        convert: Convert,
    },
}

#[derive(Debug)]
pub struct Named {
    pub name: &'static str,
    pub id: fn() -> TypeId,
    pub wanted: fn() -> Wanted,
    pub docs: &'static str,
    pub body: Body,
    pub options: &'static Options,
}

/// The parts of a named type that most types leave alone.
#[derive(Debug)]
pub struct Options {
    pub type_params: &'static [Edge],
    pub const_params: &'static [i128],
    pub tool_name: Option<&'static str>,
    pub tool_description: Option<&'static str>,
    pub deny_unknown_fields: bool,
    pub has_rules: bool,
}

#[derive(Debug)]
pub enum Body {
    Struct(Payload),
    Enum(&'static [Variant]),
    /// A newtype or a `transparent` struct. `inner` is direct so that constraints can be checked against it.
    Newtype {
        inner: &'static Shape,
        field: &'static Field,
    },
    /// serde's `from` or `try_from`.
    Converted {
        wire: &'static Shape,
        rules: Rules,
        convert: Convert,
    },
}

#[derive(Clone, Copy, Debug)]
pub enum Payload {
    Unit,
    Newtype(&'static Field),
    Tuple(&'static [Field]),
    Fields(&'static [Field]),
}

#[derive(Debug)]
pub struct Variant {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    pub docs: &'static str,
    pub tagging: Tagging,
    /// serde's `other`.
    pub takes_any: bool,
    pub payload: Payload,
}

#[derive(Clone, Copy, Debug)]
pub enum Tagging {
    External,
    Internal {
        tag: &'static str,
    },
    Adjacent {
        tag: &'static str,
        content: &'static str,
    },
    Untagged,
}

#[derive(Debug)]
pub struct Field {
    pub name: &'static str,
    pub shape: Edge,
    pub docs: &'static str,
    pub constraints: &'static [Constraint],
    pub options: &'static FieldOptions,
}

/// The parts of a field that most fields leave alone.
#[derive(Debug)]
pub struct FieldOptions {
    /// The Rust identifier, which `validator` reports, where it is not the wire name.
    pub rust_name: Option<&'static str>,
    /// The `validator` rules that `limits` repeats, by error code.
    pub mirrored: &'static [&'static str],
    pub aliases: &'static [&'static str],
    pub default: bool,
    pub flatten: bool,
    /// Set by `wire = ..`: the wire type's rules, and the way from it to the field's own type.
    pub via: Option<(Rules, Convert)>,
}

impl Options {
    pub const NONE: Self = Self {
        type_params: &[],
        const_params: &[],
        tool_name: None,
        tool_description: None,
        deny_unknown_fields: false,
        has_rules: false,
    };
}

impl FieldOptions {
    pub const NONE: Self = Self {
        rust_name: None,
        mirrored: &[],
        aliases: &[],
        default: false,
        flatten: false,
        via: None,
    };
}

impl Payload {
    pub fn fields(self) -> &'static [Field] {
        match self {
            Self::Unit => &[],
            Self::Newtype(field) => std::slice::from_ref(field),
            Self::Tuple(fields) | Self::Fields(fields) => fields,
        }
    }
}

impl Shape {
    /// The name of a struct or enum, without its type parameters.
    pub const fn name(&self) -> Option<&'static str> {
        match &self.0 {
            Kind::Named(named) => Some(named.name),
            _ => None,
        }
    }

    /// A name that tells the instances of a generic type apart, such as `Page_List_Ticket`.
    pub(crate) fn full_name(&self) -> String {
        let join = |head: &str, params: &[Edge]| {
            params.iter().fold(head.to_owned(), |name, param| {
                format!("{name}_{}", param().full_name())
            })
        };
        match &self.0 {
            Kind::Unit => "Null".into(),
            Kind::Bool => "Bool".into(),
            Kind::Int { min, max, nonzero } => {
                let (sign, bits) = if *min < 0 {
                    ('I', max.count_ones() + 1)
                } else {
                    ('U', max.count_ones())
                };
                format!("{}{sign}{bits}", if *nonzero { "NonZero" } else { "" })
            }
            Kind::Float { single } => if *single { "F32" } else { "F64" }.into(),
            Kind::Text(form) => form.name.into(),
            Kind::Json => "Json".into(),
            #[cfg(feature = "schemars")]
            Kind::Imported { name, .. } => name(),
            Kind::Option(inner) => format!("Option_{}", inner.full_name()),
            Kind::List {
                item,
                length: [Constraint::MinLength(length), ..],
                ..
            } => join(&format!("Array{length}"), &[*item]),
            Kind::List { item, .. } => join("List", &[*item]),
            Kind::Set { item, .. } => join("Set", &[*item]),
            Kind::Tuple(items) => join(&format!("Tuple{}", items.len()), items),
            Kind::Map { key, value, .. } => join("Map", &[*key, *value]),
            Kind::Named(named) => {
                let name = join(named.name, named.options.type_params);
                named
                    .options
                    .const_params
                    .iter()
                    .fold(name, |name, param| format!("{name}_{param}"))
            }
        }
    }
}
