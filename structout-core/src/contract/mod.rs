//! A type as it looks in JSON, with serde's representations, flattening and constraints resolved.
//! Rendering, decoding and sampling all read this one form, which is why they agree.
//!
//! A wire name is a name in the JSON that the model writes. A shape is the Rust definition that a
//! contract is built from, unless it is imported from a JSON Schema. A rule is a user's validation
//! function, and a source is a text that `quoted` values may come from.

mod build;
mod descriptions;
mod error;
mod find;
#[cfg(feature = "json-schema")]
mod import;
mod loosen;
mod lower;
mod names;
mod narrow;
mod parts;
pub mod plain;
mod prose;
mod sensitive;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

pub use descriptions::Descriptions;
pub use error::SchemaError;
#[cfg(feature = "json-schema")]
pub(crate) use import::import;
pub use loosen::MergeStrategy;
pub(crate) use lower::lower;
pub(crate) use names::name_from;

use crate::shape::{Constraint, Convert, Count, Rules, TextForm};
use crate::tree::{Quoting, Tree};
use crate::violation::Violation;

/// A wire name, borrowed from a shape or owned by a contract that is made at run time.
pub(crate) type Name = Cow<'static, str>;

/// The JSON form that an answer must have, with its descriptions, constraints and rules.
#[derive(Clone)]
pub struct Contract {
    /// The name that providers are given for the schema or the tool.
    pub name: String,
    /// The tool's description. It can be empty.
    pub description: Cow<'static, str>,
    /// The node for the whole answer, without its wrapper.
    pub root: Node,
    /// The name of the field that wraps a root which is not an object, as strict modes require.
    pub wrapper: Option<&'static str>,
    /// The named types, which [`Form::Ref`] indexes. Contracts that are derived from this one share
    /// them.
    pub defs: Arc<Vec<Def>>,
    /// True if some type or field has a `rule`, or uses `validator`.
    pub has_rules: bool,
    /// True if some value is marked `quoted`.
    pub has_quoted: bool,
    /// True if some value is marked `sensitive`.
    pub has_sensitive: bool,
    /// True if some string is marked `trim`.
    pub has_trim: bool,
    /// True if null can stand somewhere for a value that is not known.
    pub has_null: bool,
    /// True if JSON has to escape a character in some field's name.
    pub(crate) has_escaped_names: bool,
    /// True if a part of the contract comes from a JSON Schema.
    pub has_imported: bool,
    /// The reason why the type is unusable, if it has an error that the macro cannot see.
    pub config_error: Option<String>,
}

/// The definition of a named type.
#[derive(Clone)]
pub struct Def {
    /// The definition's name under `$defs`, which is unique in its contract.
    pub(crate) name: String,
    /// The type's JSON form.
    pub node: Node,
    /// True if the type can contain itself.
    pub recursive: bool,
    /// True if schemas write the type once under `$defs`, rather than at each use.
    pub(crate) shared: bool,
}

/// One position in a contract: the form of its value, and all that is required of that value.
#[derive(Clone)]
pub struct Node {
    /// The kind of value, with the nodes inside it.
    pub form: Form,
    /// The description that the model is shown.
    pub docs: String,
    /// The constraints on the value.
    pub applied: Vec<Applied>,
    /// The strings that a call has narrowed the value to, each with its description.
    pub choices: Option<Vec<(String, String)>>,
    /// True if whitespace around the string is removed before it is checked.
    pub(crate) trim: bool,
    /// True if the value must be redacted.
    pub sensitive: bool,
    /// True if the node is a variant that serde finds by trying each variant in turn.
    pub(crate) is_untagged: bool,
    /// True if the node comes from a JSON Schema, so that no Rust type decides how it is read.
    pub is_imported: bool,
    /// The JSON Schema that the node was imported from. Only that schema's root node has it.
    pub(crate) original: Option<Arc<Original>>,
    /// The conversions that can reject the value, innermost first.
    pub(crate) converts: Vec<Convert>,
    /// The rules that decoding runs at this node, because the complete decoded answer would not
    /// show them this value or its position.
    pub(crate) rules: Vec<Rules>,
}

/// A JSON Schema as it was written, which can require more than a contract can express.
pub(crate) struct Original {
    /// A hash of the whole schema.
    pub(crate) fingerprint: String,
    /// A hash of the schema without its annotations.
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
        /// The items' rules, for when an item is checked without its list. Otherwise the walk over
        /// the decoded list runs them.
        item_rules: Option<Rules>,
        /// Counts a set's distinct items. A list has no such function.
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
        /// Counts the distinct keys.
        count: Count,
    },
    /// An object with known properties.
    Object(Object),
    /// A value of any of these nodes.
    Union(Vec<Node>),
    /// The definition at this index of [`Contract::defs`].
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
    /// True if the property comes from a `#[serde(flatten)]` field.
    pub(crate) is_flattened: bool,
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
        }
    }
}

impl Node {
    /// Prepends `docs` to the node's description.
    pub fn with_docs(mut self, docs: &str) -> Self {
        self.docs = join_docs(docs, &self.docs);
        self
    }

    /// Iterates over the node's constraints, whether or not they are sent.
    pub fn constraints(&self) -> impl Iterator<Item = &Constraint> {
        self.applied.iter().map(|applied| &applied.constraint)
    }

    /// Returns how to search a source for the node's value, if that is a string or a number.
    pub(crate) fn quoting(&self) -> Option<Quoting> {
        match self.form {
            Form::Text(form) => Some(form.quoting),
            Form::Int { .. } => Some(Quoting::Exact),
            Form::Float { single: true } => Some(Quoting::Single),
            Form::Float { single: false } => Some(Quoting::Double),
            _ => None,
        }
    }

    /// Returns the length of the shortest list of strings that the value must be in. Returns zero
    /// if there is no such list, or if the value is quoted from a source.
    pub(crate) fn option_count(&self) -> usize {
        let mut counts = Vec::from_iter(self.choices.as_ref().map(Vec::len));
        if let Form::Choice(choices) = &self.form {
            counts.push(choices.len());
        }
        for constraint in self.constraints() {
            match constraint {
                Constraint::OneOf(list) => counts.push(list.len()),
                Constraint::Quoted => return 0,
                _ => {}
            }
        }
        counts.into_iter().min().unwrap_or(0)
    }

    /// Returns the only strings that the node allows, if they are a fixed set.
    pub fn options(&self) -> Option<Vec<&str>> {
        if let Some(choices) = &self.choices {
            return Some(choices.iter().map(|(name, _)| name.as_str()).collect());
        }
        if let Form::Choice(choices) = &self.form {
            return Some(choices.iter().map(|choice| choice.name.as_ref()).collect());
        }

        // Several `one_of` constraints allow only what they have in common.
        let mut common: Option<Vec<&str>> = None;
        for constraint in self.constraints() {
            if let Constraint::OneOf(list) = constraint {
                match &mut common {
                    Some(common) => common.retain(|option| list.contains(option)),
                    None => common = Some(list.to_vec()),
                }
            }
        }
        common
    }

    /// Returns the options that have a description, each with that description. A description from
    /// the call replaces the type's.
    pub(crate) fn described_options(&self) -> Vec<(&str, &str)> {
        let own = if let Form::Choice(own) = &self.form {
            &own[..]
        } else {
            &[]
        };
        let mut described: Vec<_> = own
            .iter()
            .map(|choice| (&*choice.name, &*choice.docs))
            .collect();

        if let Some(choices) = &self.choices {
            described.retain(|(option, _)| {
                choices
                    .iter()
                    .any(|(name, docs)| name == option && docs.is_empty())
            });
            described.extend(
                choices
                    .iter()
                    .map(|(name, docs)| (name.as_str(), docs.as_str())),
            );
        }

        described.retain(|(_, docs)| !docs.is_empty());
        described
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
    fn children_mut(&mut self) -> Vec<&mut Self> {
        match &mut self.form {
            Form::Nullable(inner) | Form::List { item: inner, .. } => vec![inner],
            Form::Tuple(nodes) | Form::Union(nodes) => nodes.iter_mut().collect(),
            Form::Map { key, value, .. } => vec![key, value],
            Form::Object(object) => object.props.iter_mut().map(|prop| &mut prop.node).collect(),
            _ => Vec::new(),
        }
    }

    /// Returns the node's properties if it is an object, and otherwise none.
    fn props(&self) -> &[Prop] {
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

impl Prop {
    /// Returns an ordinary field with no aliases.
    pub fn new(name: impl Into<Name>, node: Node) -> Self {
        Self {
            name: name.into(),
            aliases: &[],
            node,
            role: Role::Field,
            is_flattened: false,
        }
    }
}

impl Contract {
    /// Returns a copy of the contract with another root, and the wrapper that this needs. The root
    /// is a node of this contract, or a new node that refers to its definitions.
    pub fn with_root(&self, root: Node) -> Self {
        let wrapper = match self.resolve(&root).form {
            Form::Object(_) => None,
            Form::List { .. } | Form::Map { .. } => Some("items"),
            _ => Some("value"),
        };
        Self {
            root,
            wrapper,
            ..self.clone()
        }
    }

    /// Follows references from `node` until it reaches a node that is not one.
    pub fn resolve<'a>(&'a self, mut node: &'a Node) -> &'a Node {
        // The bound ends a cycle of references.
        for _ in 0..self.defs.len() {
            let Form::Ref(def) = node.form else { break };
            node = &self.defs[def].node;
        }
        node
    }

    /// Returns a copy of the definition `def`, to stand in place of the `node` that refers to it.
    fn inlined(&self, node: &Node, def: usize) -> Node {
        let mut copy = self.defs[def].node.clone().with_docs(&node.docs);
        copy.sensitive |= node.sensitive;
        copy.is_untagged = node.is_untagged;
        copy.converts.extend(&node.converts);
        copy.rules.extend(&node.rules);
        copy
    }

    /// Iterates over every node of the root and of the definitions, once each.
    fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.nodes_with_root(&self.root)
    }

    /// Iterates like [`Self::nodes`], with another node in place of the root.
    fn nodes_with_root<'a>(&'a self, root: &'a Node) -> impl Iterator<Item = &'a Node> {
        let mut pending: Vec<_> = self.defs.iter().map(|def| &def.node).collect();
        pending.push(root);
        std::iter::from_fn(move || {
            let node = pending.pop()?;
            pending.extend(node.children());
            Some(node)
        })
    }

    /// Returns true if serde accepts the object without this property.
    pub(crate) fn is_optional(&self, prop: &Prop) -> bool {
        matches!(prop.role, Role::Defaulted | Role::FlattenedMap)
            || (prop.role != Role::Variant
                && matches!(self.resolve(&prop.node).form, Form::Nullable(_)))
    }

    /// Returns the root inside its wrapper, so that it is always an object, as strict modes
    /// require.
    pub fn wrapped_root(&self) -> Node {
        match self.wrapper {
            Some(name) => Form::Object(Object {
                props: vec![Prop::new(name, self.root.clone())],
                deny_unknown: false,
            })
            .into(),
            None => self.root.clone(),
        }
    }

    /// Returns every field name, option and line of description that a rendering shows, sorted.
    /// Each is paired with the name of the field or option that it belongs to, which comes first.
    /// That name is empty for what belongs to a type itself.
    pub(crate) fn authored_words(&self) -> Vec<(String, String)> {
        let mut words = BTreeSet::new();
        let mut seen = vec![false; self.defs.len()];
        let mut pending = vec![("", &self.root)];
        while let Some((owner, node)) = pending.pop() {
            let options = node.options().unwrap_or_default();
            for line in node.docs.lines().chain(options) {
                words.insert((owner, line));
            }
            for (option, docs) in node.described_options() {
                words.extend(docs.lines().map(|line| (option, line)));
            }

            match &node.form {
                Form::Ref(def) if !seen[*def] => {
                    seen[*def] = true;
                    pending.push(("", &self.defs[*def].node));
                }
                Form::Object(object) => {
                    for prop in &object.props {
                        words.insert((&*prop.name, &*prop.name));
                        pending.push((&*prop.name, &prop.node));
                    }
                }
                _ => pending.extend(node.children().into_iter().map(|child| (owner, child))),
            }
        }

        words
            .into_iter()
            .map(|(owner, line)| (owner.to_owned(), line.to_owned()))
            .collect()
    }

    /// Returns, for each definition, whether `node` leads to it. The search enters only the nodes
    /// that `follow` accepts.
    pub fn reachable(&self, node: &Node, follow: fn(&Node) -> bool) -> Vec<bool> {
        let mut seen = vec![false; self.defs.len()];
        let mut pending = vec![node];
        while let Some(node) = pending.pop() {
            match node.form {
                Form::Ref(def) if !seen[def] => {
                    seen[def] = true;
                    pending.push(&self.defs[def].node);
                }
                _ if follow(node) => pending.extend(node.children()),
                _ => {}
            }
        }
        seen
    }
}
