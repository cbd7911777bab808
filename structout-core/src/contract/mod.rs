//! A type as it looks in JSON, with serde's representations, flattening and constraints resolved.
//! Rendering, decoding and sampling all read this one form, which is why they agree.

mod descriptions;
mod error;
mod find;
#[cfg(feature = "json-schema")]
mod import;
mod loosen;
mod lower;
mod narrow;
mod parts;
pub mod plain;
mod probe;
mod prose;
mod sensitive;
mod shadow;

use std::borrow::Cow;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

pub use descriptions::Descriptions;
pub use error::SchemaError;
#[cfg(feature = "json-schema")]
pub(crate) use import::import;
pub use loosen::Merging;
pub use lower::lower;
pub(crate) use lower::name_from;
pub(crate) use sensitive::ShownKeys;

use crate::Violation;
use crate::shape::{Constraint, Convert, Count, Rules, TextForm};
use crate::tree::{Quoting, Tree};

/// Borrowed from a shape, or owned by a contract that is made at run time.
pub type Name = Cow<'static, str>;

#[derive(Clone)]
pub struct Contract {
    pub name: String,
    pub description: Cow<'static, str>,
    pub root: Node,
    /// The field that holds a root which is not an object.
    pub wrapper: Option<&'static str>,
    /// Shared with the contracts that are made from parts of this one.
    pub defs: Arc<Vec<Def>>,
    pub has_rules: bool,
    pub has_quoted: bool,
    pub has_sensitive: bool,
    pub has_trim: bool,
    /// Whether null can stand for a value that is not known.
    pub has_null: bool,
    /// Whether JSON has to escape a character in some field's name.
    pub(crate) has_escaped_names: bool,
    /// Whether a part of it comes from a JSON Schema.
    pub has_imported: bool,
    /// Why this type cannot be a contract, for the mistakes that the macro cannot see.
    pub flaw: Option<String>,
}

#[derive(Clone)]
pub struct Def {
    pub name: String,
    pub node: Node,
    pub recursive: bool,
    /// Written once under `$defs`, rather than in place.
    pub shared: bool,
}

#[derive(Clone)]
pub struct Node {
    pub form: Form,
    pub docs: String,
    pub applied: Vec<Applied>,
    /// The strings that this call allows, each with its description.
    pub choices: Option<Vec<(String, String)>>,
    pub trim: bool,
    pub sensitive: bool,
    /// It is a variant that serde finds by trying each in turn.
    pub(crate) is_untagged: bool,
    /// It comes from a JSON Schema, so that no Rust type decides how it is read.
    pub is_imported: bool,
    /// That schema, on the node that stands for all of it.
    pub(crate) original: Option<Arc<Original>>,
    /// Innermost first.
    pub(crate) converts: Vec<Convert>,
    pub rules: Vec<Rules>,
}

/// A JSON Schema as it was written, which can demand more than a contract holds.
pub(crate) struct Original {
    /// A hash of all of it.
    pub fingerprint: String,
    /// A hash of all but its annotations.
    pub structure: String,
    pub check: Box<Check>,
}

type Check = dyn Fn(&Tree) -> Vec<Violation> + Send + Sync + UnwindSafe + RefUnwindSafe;

/// A constraint on a node, and whether the schema may state it.
#[derive(Clone)]
pub struct Applied {
    pub constraint: Constraint,
    pub sent: bool,
}

#[derive(Clone)]
pub enum Form {
    Null,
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
    Choice(Vec<Choice>),
    Json,
    Nullable(Box<Node>),
    List {
        item: Box<Node>,
        /// For where the items are checked without the list. Otherwise its walk runs their rules.
        item_rules: Option<Rules>,
        count: Option<Count>,
        is_array: bool,
    },
    Tuple(Vec<Node>),
    Map {
        key: Box<Node>,
        value: Box<Node>,
        count: Count,
    },
    Object(Object),
    Union(Vec<Node>),
    Ref(usize),
}

#[derive(Clone)]
pub struct Choice {
    pub name: Name,
    pub(crate) aliases: &'static [&'static str],
    pub docs: Cow<'static, str>,
    /// serde reads every unknown name as this one.
    pub(crate) takes_any: bool,
}

#[derive(Clone, Default)]
pub struct Object {
    pub props: Vec<Prop>,
    pub(crate) deny_unknown: bool,
}

#[derive(Clone)]
pub struct Prop {
    pub name: Name,
    pub(crate) aliases: &'static [&'static str],
    pub node: Node,
    pub role: Role,
    pub(crate) is_flattened: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Field,
    /// Null stands for serde's default, or for an optional property that is left out.
    Defaulted,
    /// Says which variant this is.
    Tag,
    /// The key that names an externally tagged variant.
    Variant,
    /// A flattened map.
    Spliced,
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
    /// Puts `docs` before what the node already says.
    pub fn documented(mut self, docs: &str) -> Self {
        self.docs = join_docs(docs, &self.docs);
        self
    }

    pub fn constraints(&self) -> impl Iterator<Item = &Constraint> {
        self.applied.iter().map(|applied| &applied.constraint)
    }

    /// How to look for its value in a source, if it is a text or a number.
    pub fn quoting(&self) -> Option<Quoting> {
        match self.form {
            Form::Text(form) => Some(form.quoting),
            Form::Int { .. } => Some(Quoting::Exact),
            Form::Float { single } => Some(if single {
                Quoting::Single
            } else {
                Quoting::Double
            }),
            _ => None,
        }
    }

    /// The length of the shortest list of strings that it is held to. It is zero if there is none, or a source decides.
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

    /// The only strings allowed here, if there is such a list.
    pub fn options(&self) -> Option<Vec<&str>> {
        if let Some(choices) = &self.choices {
            return Some(choices.iter().map(|(name, _)| name.as_str()).collect());
        }
        if let Form::Choice(choices) = &self.form {
            return Some(choices.iter().map(|choice| choice.name.as_ref()).collect());
        }
        let lists = self.constraints().filter_map(|constraint| {
            if let Constraint::OneOf(list) = constraint {
                Some(list.to_vec())
            } else {
                None
            }
        });
        lists.reduce(|mut kept, other| {
            kept.retain(|option| other.contains(option));
            kept
        })
    }

    /// The options that have a description, each with it. A call's own replaces the type's.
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

    pub fn children(&self) -> Vec<&Self> {
        match &self.form {
            Form::Nullable(inner) | Form::List { item: inner, .. } => vec![inner],
            Form::Tuple(nodes) | Form::Union(nodes) => nodes.iter().collect(),
            Form::Map { key, value, .. } => vec![key, value],
            Form::Object(object) => object.props.iter().map(|prop| &prop.node).collect(),
            _ => Vec::new(),
        }
    }
}

pub(crate) fn join_docs(first: &str, second: &str) -> String {
    match (first, second) {
        ("", only) | (only, "") => only.to_owned(),
        _ => format!("{first}\n{second}"),
    }
}

impl Prop {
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
    /// The contract for one part: a node of this one, or a new node that refers to its definitions.
    pub fn part(&self, root: Node) -> Self {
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

    /// The node behind any references.
    pub fn resolve<'a>(&'a self, mut node: &'a Node) -> &'a Node {
        for _ in 0..self.defs.len() {
            let Form::Ref(def) = node.form else { break };
            node = &self.defs[def].node;
        }
        node
    }

    /// Whether serde reads the object without this field.
    pub fn is_optional(&self, prop: &Prop) -> bool {
        matches!(prop.role, Role::Defaulted | Role::Spliced)
            || (prop.role != Role::Variant
                && matches!(self.resolve(&prop.node).form, Form::Nullable(_)))
    }

    /// The root as strict modes need it: always an object.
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

    /// Every field's name, option and line of description that a rendering shows, after the name of the field or
    /// option that it belongs to, and sorted.
    pub fn authored_words(&self) -> Vec<(String, String)> {
        let (mut words, mut seen) = (
            std::collections::BTreeSet::new(),
            vec![false; self.defs.len()],
        );
        let mut pending = vec![("", &self.root)];
        while let Some((owner, node)) = pending.pop() {
            let options = node.options().unwrap_or_default();
            words.extend(
                node.docs
                    .lines()
                    .chain(options.iter().copied())
                    .map(|line| (owner, line)),
            );
            for (option, docs) in node.described_options() {
                words.extend(docs.lines().map(|line| (option, line)));
            }
            match &node.form {
                Form::Ref(def) if !std::mem::replace(&mut seen[*def], true) => {
                    pending.push(("", &self.defs[*def].node))
                }
                Form::Object(object) => {
                    words.extend(object.props.iter().map(|prop| (&*prop.name, &*prop.name)));
                    pending.extend(object.props.iter().map(|prop| (&*prop.name, &prop.node)));
                }
                _ => pending.extend(node.children().into_iter().map(|child| (owner, child))),
            }
        }
        words
            .into_iter()
            .map(|(owner, line)| (owner.to_owned(), line.to_owned()))
            .collect()
    }

    /// The definitions that `node` leads to, going only where `follow` allows.
    pub fn reachable(&self, node: &Node, follow: fn(&Node) -> bool) -> Vec<bool> {
        let mut seen = vec![false; self.defs.len()];
        let mut pending = vec![node];
        while let Some(node) = pending.pop() {
            match node.form {
                Form::Ref(def) if !std::mem::replace(&mut seen[def], true) => {
                    pending.push(&self.defs[def].node)
                }
                _ if follow(node) => pending.extend(node.children()),
                _ => {}
            }
        }
        seen
    }
}
