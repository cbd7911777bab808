//! What a type is, as `const` data that mirrors its Rust definition.
//!
//! "Wire" refers to the JSON that the model writes. A rule is a user's validation function.
//! Everything here but [`Shape`] is public only so that generated code can build it.

pub(crate) mod calendar;
mod constraint;
mod docs;
mod expected_kind;
mod fit;
mod pattern;
mod text_form;

use std::any::TypeId;

pub use constraint::{Constraint, Side};
pub use docs::{Docs, docs_capacity};
pub use expected_kind::{ExpectedKind, detect, expected_kind};
pub use fit::{Requirement, requirement_error};
pub use pattern::{Pattern, PatternRef};
pub use text_form::TextForm;

pub use crate::number::Num;
use crate::tree::{DecodeError, Tree};
use crate::violation::Violation;

/// A type's description, built at compile time. Schemas, checks and decoding all derive from it.
#[derive(Debug)]
pub struct Shape(#[doc(hidden)] pub Kind);

/// A lazy reference to a shape. A direct one would make a recursive type a const cycle.
pub type Edge = fn() -> &'static Shape;

/// A function that runs a conversion which can reject a well-formed value, such as `try_from`.
pub type Convert = fn(&Tree) -> Result<(), DecodeError>;

/// A function that decodes one value inside a reply and runs its rules. It is used where the
/// container is not decoded, or would lose that value's position as a set does.
pub type Rules = fn(&Tree) -> Vec<Violation>;

/// A function that decodes a set or a map and counts its members. A count below the number written
/// reveals a duplicate in another spelling, such as the decimals `1.0` and `1.00`.
pub type Count = fn(&Tree) -> Option<usize>;

/// The kind of type that a [`Shape`] describes.
#[derive(Debug)]
pub enum Kind {
    /// `()`, which is null in JSON.
    Unit,
    /// `bool`.
    Bool,
    /// An integer type.
    Int {
        /// The minimum value that the type can have on the wire.
        min: i128,
        /// The maximum value that the type can have on the wire.
        max: i128,
        /// True for the `NonZero` types.
        nonzero: bool,
    },
    /// A floating-point type.
    Float {
        /// True for `f32`, and false for `f64`.
        single: bool,
    },
    /// A type that is a string in JSON.
    Text(&'static TextForm),
    /// `serde_json::Value`, which can hold any JSON.
    Json,
    /// An `Option` of this shape.
    Option(&'static Shape),
    /// An ordered collection, such as a `Vec` or an array.
    List {
        /// The items' shape.
        item: Edge,
        /// Runs the rules of one item where the whole list is not decoded, as in a chunk.
        rules: Rules,
        /// The constraints that fix an array's length. Other lists have none.
        length: &'static [Constraint],
    },
    /// A collection that drops repeated items.
    Set {
        /// The items' shape.
        item: Edge,
        /// Runs the rules of one item during decoding, while its position is still known.
        rules: Rules,
        /// Counts the distinct items.
        count: Count,
    },
    /// A tuple with members of these shapes.
    Tuple(&'static [Edge]),
    /// A map.
    Map {
        /// The keys' shape.
        key: Edge,
        /// The values' shape.
        value: Edge,
        /// Runs the rules of one key.
        key_rules: Rules,
        /// Runs the rules of one value.
        value_rules: Rules,
        /// Counts the distinct keys.
        count: Count,
    },
    /// A struct or an enum that derives `LlmOutput`.
    Named(Named),
    /// A type that is described by its own JSON Schema, from `schemars`.
    #[cfg(feature = "schemars")]
    Imported {
        /// Returns the type's name.
        name: fn() -> String,
        /// Returns the type's JSON Schema as text.
        schema: fn() -> String,
        /// Checks that serde accepts a value.
        convert: Convert,
    },
}

/// The description of a struct or an enum, as the derive macro writes it.
#[derive(Debug)]
pub struct Named {
    /// The type's serde name, without generic parameters.
    pub name: &'static str,
    /// Returns the type's identity, by which recursion and reuse are detected.
    pub id: fn() -> TypeId,
    /// Returns the kind of JSON that the type's `Deserialize` asks for. It reveals a hand-written
    /// impl that does not read what `body` describes.
    pub expected_kind: fn() -> ExpectedKind,
    /// The description that the model is shown.
    pub docs: &'static str,
    /// The type's fields or variants.
    pub body: Body,
    /// The rarely used settings.
    pub options: &'static Options,
}

/// The settings of a named type that most types leave at [`Options::NONE`]. Keeping them apart
/// keeps generated code short.
#[derive(Debug)]
pub struct Options {
    /// The shapes of the type parameters that the model is shown. They go into the schema's name.
    pub type_params: &'static [Edge],
    /// The values of the const parameters, which go into the schema's name too.
    pub const_params: &'static [i128],
    /// The name from `#[llm(name = ..)]`, which providers are given in place of the type's.
    pub tool_name: Option<&'static str>,
    /// The text from `#[llm(description = ..)]`, which describes the type as a tool. Unlike
    /// [`Named::docs`], it lacks the rules' descriptions.
    pub tool_description: Option<&'static str>,
    /// True if the type has `#[serde(deny_unknown_fields)]`.
    pub deny_unknown_fields: bool,
    /// True if the type or one of its own fields has a `rule`, or uses `validator`.
    pub has_rules: bool,
    /// The JSON of each `example`.
    pub examples: &'static [&'static str],
    /// For an enum, reads a value and returns a number that tells its variant from the others.
    pub read_variant: Option<fn(&Tree) -> Option<u64>>,
    /// The name of a field that serde does not read.
    pub unread_field: Option<&'static str>,
    /// The name of a field that serde reads, but does not write under the same name.
    pub unwritten_field: Option<&'static str>,
}

/// The definition of a named type.
#[derive(Debug)]
pub enum Body {
    /// A struct that is not a newtype.
    Struct(Payload),
    /// An enum, with the variants that serde can deserialize.
    Enum(&'static [Variant]),
    /// A newtype or a `transparent` struct.
    Newtype {
        /// The field's shape. The reference is direct so that constraints can be checked against it
        /// at compile time.
        inner: &'static Shape,
        /// The only field.
        field: &'static Field,
    },
    /// A type with `wire`, or with serde's `from` or `try_from`.
    Converted {
        /// The constraints from the type's own attributes.
        constraints: &'static [Constraint],
        /// The shape of the type that the model writes.
        wire: &'static Shape,
        /// Runs the rules of the wire type, whose value is gone after the conversion.
        rules: Rules,
        /// Runs the conversion from the wire type.
        convert: Convert,
    },
}

/// The fields of a struct or a variant.
#[derive(Clone, Copy, Debug)]
pub enum Payload {
    /// No fields.
    Unit,
    /// One unnamed field.
    Newtype(&'static Field),
    /// Several unnamed fields.
    Tuple(&'static [Field]),
    /// Named fields. Those with `#[llm(skip)]` come last.
    Fields(&'static [Field]),
}

/// One variant of an enum.
#[derive(Debug)]
pub struct Variant {
    /// The variant's wire name.
    pub name: &'static str,
    /// The other names that serde accepts.
    pub aliases: &'static [&'static str],
    /// The description that the model is shown.
    pub docs: &'static str,
    /// How the variant is told from the others in JSON.
    pub tagging: Tagging,
    /// True if the variant has `#[serde(other)]`, and so stands for every unknown name.
    pub is_catch_all: bool,
    /// The variant's fields.
    pub payload: Payload,
}

/// serde's representations of an enum.
#[derive(Clone, Copy, Debug)]
pub enum Tagging {
    /// The variant's name is the key of its content: `{"Name": {..}}`.
    External,
    /// The variant's name is in a field beside its own fields.
    Internal {
        /// The field that holds the variant's name.
        tag: &'static str,
    },
    /// The variant's name and its content are two fields of one object.
    Adjacent {
        /// The field that holds the variant's name.
        tag: &'static str,
        /// The field that holds the variant's content.
        content: &'static str,
    },
    /// The variant's name is not written, and serde tries each variant in turn.
    Untagged,
}

/// One field of a struct or a variant.
#[derive(Debug)]
pub struct Field {
    /// The field's wire name.
    pub name: &'static str,
    /// The shape of the type that the model writes.
    pub shape: Edge,
    /// The description that the model is shown.
    pub docs: &'static str,
    /// The constraints from the field's attributes.
    pub constraints: &'static [Constraint],
    /// The rarely used settings.
    pub options: &'static FieldOptions,
}

/// The settings of a field that most fields leave at [`FieldOptions::NONE`].
#[derive(Debug)]
pub struct FieldOptions {
    /// The Rust identifier, which `validator` reports, if it differs from the wire name.
    pub rust_name: Option<&'static str>,
    /// The error codes, such as "range", of the `#[validate(..)]` items that are also among the
    /// field's constraints. `check/validator.rs` skips those errors, to avoid duplicates.
    pub validator_codes: &'static [&'static str],
    /// The other names that serde accepts.
    pub aliases: &'static [&'static str],
    /// True if serde has a default for the field.
    pub default: bool,
    /// True if the field's serde default is known to be `None`.
    pub defaults_to_null: bool,
    /// True if the field has `#[serde(flatten)]`.
    pub flatten: bool,
    /// What ties the field's type to that of `#[llm(wire = ..)]`.
    pub wire: Option<Wire>,
    /// The JSON of each `example`.
    pub examples: &'static [&'static str],
    /// True if the model has to give a value, even for an `Option` or a field with a default.
    pub required: bool,
    /// True if the field has `#[llm(skip)]`.
    pub skip: bool,
    /// Returns the field's default as serde writes it. A skipped field has this only if serde has to
    /// be given that value, and with the argument true gives none that serde would not read back.
    pub default_json: Option<fn(bool) -> Option<serde_json::Value>>,
}

/// How a field is read from its wire type. Decoding runs the rules and the conversion, because the
/// decoded field no longer holds the wire value.
#[derive(Clone, Copy, Debug)]
pub struct Wire {
    /// The wire type's rules.
    pub rules: Rules,
    /// The conversion to the field's own type.
    pub convert: Convert,
    /// Returns the kind of JSON that the conversion asks for.
    pub expected_kind: fn() -> ExpectedKind,
    /// True if the conversion is a `deserialize_with` function.
    pub has_function: bool,
    /// True if the field holds the wire type itself, so that `check()` tests its constraints.
    pub is_rechecked: bool,
}

impl Options {
    /// The options of a type that sets none.
    pub const NONE: &'static Self = &Self {
        type_params: &[],
        const_params: &[],
        tool_name: None,
        tool_description: None,
        deny_unknown_fields: false,
        has_rules: false,
        examples: &[],
        read_variant: None,
        unread_field: None,
        unwritten_field: None,
    };
}

impl FieldOptions {
    /// The options of a field that sets none.
    pub const NONE: &'static Self = &Self {
        rust_name: None,
        validator_codes: &[],
        aliases: &[],
        default: false,
        defaults_to_null: false,
        flatten: false,
        wire: None,
        examples: &[],
        required: false,
        skip: false,
        default_json: None,
    };
}

impl Payload {
    /// Returns the fields, whether or not they have names.
    pub(crate) fn fields(self) -> &'static [Field] {
        match self {
            Self::Unit => &[],
            Self::Newtype(field) => std::slice::from_ref(field),
            Self::Tuple(fields) | Self::Fields(fields) => fields,
        }
    }
}

impl Shape {
    /// Returns the name of a struct or enum, without its type parameters.
    pub const fn name(&self) -> Option<&'static str> {
        match &self.0 {
            Kind::Named(named) => Some(named.name),
            _ => None,
        }
    }

    /// Returns true for a struct or an enum with a field that serde does not read.
    pub(crate) fn has_unread_field(&self) -> bool {
        matches!(&self.0, Kind::Named(named) if named.options.unread_field.is_some())
    }

    /// Returns a name that tells the instances of a generic type apart, such as `Page_List_Ticket`.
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
