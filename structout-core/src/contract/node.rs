//! The nodes of a contract. Each describes one position in the JSON that the model writes.
//!
//! A wire name is a name in that JSON, and a rule is a user's validation function.

use std::borrow::Cow;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use super::{Def, Name};
use crate::shape::{Constraint, Convert, Count, Field, Rules, TextForm, Wire};
use crate::tree::{Quoting, Tree};
use crate::violation::Violation;

/// The index of a map's key among its [`Node::children`].
pub(super) const MAP_KEY: usize = 0;
/// The index of a map's value among its [`Node::children`].
pub(super) const MAP_VALUE: usize = 1;

/// One position in a contract: the form of its value, and all that is required of that value.
#[derive(Clone)]
pub struct Node {
    /// The kind of value, with the nodes inside it.
    pub form: Form,
    /// The description that the model is shown.
    pub docs: String,
    /// The constraints on the value, from its field and from any newtypes around it.
    pub applied: Vec<Applied>,
    /// The strings that a call has narrowed the value to, each with its description.
    pub choices: Option<Vec<(String, String)>>,
    /// True if whitespace around the string is removed before it is checked.
    pub(crate) trim: bool,
    /// True if the value must be redacted.
    pub sensitive: bool,
    /// True if the node is an untagged variant. serde tries those in turn, so decoding has to keep
    /// an earlier one from taking this one's value.
    pub(crate) is_untagged: bool,
    /// True if the node comes from a JSON Schema, so that no Rust type decides how it is read.
    pub is_imported: bool,
    /// The JSON Schema that the node was imported from. Only that schema's root node has it.
    pub(crate) original: Option<Arc<Original>>,
    /// The conversions that can reject the value, innermost first.
    pub(crate) converts: Vec<Convert>,
    /// The rules that decoding runs at this node. Other rules run on the decoded answer, but there
    /// a set's item has lost its position, and a wire value has been converted.
    pub(crate) rules: Vec<Rules>,
    /// The field's conversion, if it is a `deserialize_with` function, which may read other forms too.
    pub(crate) own_reader: Option<&'static Wire>,
    /// The JSON of the field's default, if the model is told it.
    pub(crate) default: Option<String>,
    /// The JSON of each `example`.
    pub examples: &'static [&'static str],
}

/// A JSON Schema as it was written, which can require more than a contract can express.
pub(crate) struct Original {
    /// A hash of the whole schema, which stands for it in a journal's fingerprint.
    pub(crate) fingerprint: String,
    /// A hash of the schema without its annotations, for the structural fingerprint.
    pub(crate) structure: String,
    /// Validates a value against the schema.
    pub(crate) check: Box<Check>,
}

/// A validator for a whole value.
type Check = dyn Fn(&Tree) -> Vec<Violation> + Send + Sync + UnwindSafe + RefUnwindSafe;

/// A constraint on a node.
#[derive(Clone)]
pub struct Applied {
    /// The constraint, which is never `Each`, `Unsent`, `Trim` or `Sensitive`.
    pub constraint: Constraint,
    /// True if a schema may state the constraint as a keyword, and false under `unsent`.
    pub sent: bool,
}

/// The kind of value that a [`Node`] accepts.
#[derive(Clone)]
pub enum Form {
    /// Only null.
    Null,
    /// A boolean.
    Bool,
    /// An integer.
    Int {
        /// The minimum of the integer's type, before any constraint.
        min: i128,
        /// The maximum of the integer's type, before any constraint.
        max: i128,
        /// True if the type excludes zero.
        nonzero: bool,
    },
    /// A floating-point number.
    Float {
        /// True for `f32`, and false for `f64`.
        single: bool,
    },
    /// A string with this syntax.
    Text(&'static TextForm),
    /// One of a fixed set of strings, such as an enum's unit variants.
    Choice(Vec<Choice>),
    /// Any JSON value. Strict dialects carry it in a string.
    Json,
    /// The inner node's value, or null.
    Nullable(Box<Node>),
    /// A list or a set.
    List {
        /// The node for each item.
        item: Box<Node>,
        /// The items' rules, for a chunk's answer, whose items are checked before the list is
        /// complete. Otherwise the walk over the decoded list runs them.
        item_rules: Option<Rules>,
        /// Counts a set's distinct items, to reveal duplicates. It is `None` for a list.
        count: Option<Count>,
        /// True for a Rust array, which serde reads only at its exact length.
        is_array: bool,
    },
    /// A tuple. Strict dialects carry it as an object with fields `item1`, `item2` and so on.
    Tuple(Vec<Node>),
    /// A map. Strict dialects carry it as a list of objects with a `key` and a `value`.
    Map {
        /// The node for each key.
        key: Box<Node>,
        /// The node for each value.
        value: Box<Node>,
        /// Counts the distinct keys, to reveal duplicates.
        count: Count,
    },
    /// An object with known properties.
    Object(Object),
    /// A value of any of these nodes.
    Union(Vec<Node>),
    /// The definition at this index of [`Contract::defs`](super::Contract::defs).
    Ref(usize),
}

/// One option of a [`Form::Choice`].
#[derive(Clone)]
pub struct Choice {
    /// The string that the model writes.
    pub name: Name,
    /// The other strings that serde reads as this option.
    pub(crate) aliases: &'static [&'static str],
    /// The description that the model is shown.
    pub(crate) docs: Cow<'static, str>,
    /// True if serde reads every unknown string as this option.
    pub(crate) is_catch_all: bool,
}

/// The properties of a [`Form::Object`].
#[derive(Clone, Default)]
pub struct Object {
    /// The properties, in the order in which the model writes them.
    pub props: Vec<Prop>,
    /// True if any other property is an error, rather than ignored.
    pub(crate) deny_unknown: bool,
    /// The fields that serde reads and the model does not write.
    pub(crate) skipped: Vec<&'static Field>,
    /// What serde is given in place of the object, if that only says to clear a value.
    pub(crate) clearing: Option<Clearing>,
}

/// How serde reads the `Some(None)` of an `Option<Option<T>>`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Clearing {
    /// The type's own `Deserialize` is given both options.
    SomeNone,
    /// The field's function is given a null, and puts that in a `Some`.
    Null,
}

/// One property of an [`Object`].
#[derive(Clone)]
pub struct Prop {
    /// The property's wire name.
    pub name: Name,
    /// The other names that serde accepts.
    pub(crate) aliases: &'static [&'static str],
    /// The node for the property's value.
    pub node: Node,
    /// What the property is for.
    pub role: Role,
    /// True if the property is [`Role::Defaulted`], and its default is known to be null.
    pub(crate) defaults_to_null: bool,
    /// True if the property comes from a `#[serde(flatten)]` field. serde reads those last, which
    /// matters when decoding predicts the untagged variant that serde will pick.
    pub(crate) is_flattened: bool,
    /// Where the property is within a flattened enum or `Option`, if it comes from one.
    pub(crate) alternative: Option<Alternative>,
}

/// One of the objects that a flattened enum or `Option` can be. Of nested ones, it is the outermost's.
#[derive(Clone, Copy)]
pub(crate) struct Alternative {
    pub(crate) field: &'static Field,
    pub(crate) index: usize,
    /// True if the field is an `Option`.
    pub(crate) is_option: bool,
    /// True if the property comes from a further flattened `Option` within the field.
    pub(crate) has_inner_option: bool,
}

/// What a property is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// An ordinary field.
    Field,
    /// A field in which null stands for serde's default, or for leaving out an optional property.
    Defaulted,
    /// The tag that names an internally or adjacently tagged variant.
    Tag,
    /// The key that names an externally tagged variant.
    Variant,
    /// A flattened map, whose entries serde sees as members of the surrounding object.
    FlattenedMap,
}

impl From<Form> for Node {
    fn from(form: Form) -> Self {
        Self {
            form,
            docs: String::new(),
            applied: Vec::new(),
            choices: None,
            trim: false,
            sensitive: false,
            is_untagged: false,
            is_imported: false,
            original: None,
            converts: Vec::new(),
            rules: Vec::new(),
            own_reader: None,
            default: None,
            examples: &[],
        }
    }
}

impl Prop {
    /// Returns true for an `Option<Option<T>>` whose function takes null for "clear". A model
    /// writes null for "not mentioned" too, so it has to say which it means.
    pub fn refuses_null(&self) -> bool {
        let Form::Union(parts) = &self.node.form else {
            return false;
        };
        matches!(parts.first().map(|part| &part.form), Some(Form::Object(object))
            if object.clearing == Some(Clearing::Null))
    }
}

impl Node {
    /// Returns true for the object that stands for the `Some(None)` of an `Option<Option<T>>`.
    pub(crate) fn is_clearing(&self) -> bool {
        matches!(&self.form, Form::Object(object) if object.clearing.is_some())
    }

    /// Returns a copy of this node, with all that the `outer` one adds to it.
    pub(crate) fn in_place_of(&self, outer: &Self) -> Self {
        let mut copy = self.clone().with_docs(&outer.docs);
        copy.sensitive |= outer.sensitive;
        copy.is_untagged = outer.is_untagged;
        copy.converts.extend(&outer.converts);
        copy.rules.extend(&outer.rules);
        copy.own_reader = outer.own_reader.or(copy.own_reader);
        copy.default.clone_from(&outer.default);
        copy
    }

    /// Prepends `docs` to the node's description.
    pub fn with_docs(mut self, docs: &str) -> Self {
        self.docs = join_docs(docs, &self.docs);
        self
    }

    /// Replaces a reference with a copy of its definition, keeping the descriptions of both. A root
    /// is written in place like this, even if its definition is shared.
    pub(crate) fn expanded(mut self, defs: &[Def]) -> Self {
        // The loop is bounded, so that a cycle of references cannot hang it.
        for _ in 0..defs.len() {
            let Form::Ref(def) = self.form else { break };
            self = defs[def].node.clone().with_docs(&self.docs);
        }
        self
    }

    /// Iterates over the node's constraints, whether or not they are sent.
    pub fn constraints(&self) -> impl Iterator<Item = &Constraint> {
        self.applied.iter().map(|applied| &applied.constraint)
    }

    /// Returns how to search a source for the node's value, if that is a string or a number.
    pub fn quoting(&self) -> Option<Quoting> {
        match self.form {
            Form::Text(form) => Some(form.quoting),
            Form::Int { .. } => Some(Quoting::Exact),
            Form::Float { single: true } => Some(Quoting::Single),
            Form::Float { single: false } => Some(Quoting::Double),
            _ => None,
        }
    }

    /// Returns the nodes directly inside this one. References are not followed.
    pub fn children(&self) -> Vec<&Self> {
        match &self.form {
            Form::Nullable(inner) | Form::List { item: inner, .. } => vec![inner],
            Form::Tuple(nodes) | Form::Union(nodes) => nodes.iter().collect(),
            Form::Map { key, value, .. } => vec![key, value],
            Form::Object(object) => object.props.iter().map(|prop| &prop.node).collect(),
            _ => Vec::new(),
        }
    }

    /// Returns the [`Self::children`] mutably, in the same order.
    pub(super) fn children_mut(&mut self) -> Vec<&mut Self> {
        match &mut self.form {
            Form::Nullable(inner) | Form::List { item: inner, .. } => vec![inner],
            Form::Tuple(nodes) | Form::Union(nodes) => nodes.iter_mut().collect(),
            Form::Map { key, value, .. } => vec![key, value],
            Form::Object(object) => object.props.iter_mut().map(|prop| &mut prop.node).collect(),
            _ => Vec::new(),
        }
    }

    /// Returns the node's properties if it is an object, and otherwise none.
    pub(crate) fn props(&self) -> &[Prop] {
        match &self.form {
            Form::Object(object) => &object.props,
            _ => &[],
        }
    }
}

/// Joins two descriptions with a line break, unless one of them is empty.
pub(crate) fn join_docs(first: &str, second: &str) -> String {
    match (first, second) {
        ("", only) | (only, "") => only.to_owned(),
        _ => format!("{first}\n{second}"),
    }
}

impl Object {
    /// Returns each name that serde reads into a field, and so not into a flattened map.
    pub(crate) fn member_names(&self) -> Vec<String> {
        let props = self
            .props
            .iter()
            .filter(|prop| prop.role != Role::FlattenedMap);
        let written = props.map(|prop| (&*prop.name, prop.aliases));
        let skipped = (self.skipped.iter()).map(|field| (field.name, field.options.aliases));

        let mut names = Vec::new();
        for (name, aliases) in written.chain(skipped) {
            names.push(name.to_owned());
            names.extend(aliases.iter().map(|alias| (*alias).to_owned()));
        }
        names
    }
}

impl Choice {
    /// Returns an option with no aliases.
    pub(crate) fn new(name: impl Into<Name>, docs: &'static str) -> Self {
        Self {
            name: name.into(),
            aliases: &[],
            docs: docs.into(),
            is_catch_all: false,
        }
    }
}

impl Prop {
    /// Returns the property `name` that tags an object as this `variant`.
    pub(crate) fn tag(name: &'static str, variant: Choice) -> Self {
        Self {
            role: Role::Tag,
            ..Self::new(name, Form::Choice(vec![variant]).into())
        }
    }

    /// Returns an ordinary field with no aliases.
    pub fn new(name: impl Into<Name>, node: Node) -> Self {
        Self {
            name: name.into(),
            aliases: &[],
            node,
            role: Role::Field,
            defaults_to_null: false,
            is_flattened: false,
            alternative: None,
        }
    }
}
