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
mod node;
mod options;
mod parts;
pub mod plain;
mod prose;
mod sensitive;

use std::borrow::Cow;

use std::sync::Arc;

pub use descriptions::Descriptions;
pub use error::SchemaError;
#[cfg(feature = "json-schema")]
pub(crate) use import::import;
pub use loosen::MergeStrategy;
pub(crate) use lower::lower;
pub(crate) use names::name_from;
pub(crate) use node::{Alternative, Clearing, Original, join_docs};
pub use node::{Applied, Choice, Form, Node, Object, Prop, Role};

/// The wrapper of a root that is a list or a map.
pub(crate) const LIST_WRAPPER: &str = "items";
/// The wrapper of any other root that is not an object.
pub(crate) const VALUE_WRAPPER: &str = "value";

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
    /// True if some type or field has a `rule`, or uses `validator`. If not, decoding skips the
    /// walk that runs rules.
    pub has_rules: bool,
    /// True if some value is marked `quoted`.
    pub has_quoted: bool,
    /// True if some value is marked `sensitive`.
    pub has_sensitive: bool,
    /// True if some string is marked `trim`, so that a streamed text can differ from the final one.
    pub has_trim: bool,
    /// True if null can stand somewhere for a value that is not known. The prompt mentions null
    /// only then.
    pub has_null: bool,
    /// True if JSON has to escape a character in some field's name. That rules out the fast
    /// decoder, `decode/fast`.
    pub(crate) has_escaped_names: bool,
    /// True if a part of the contract comes from a JSON Schema, whose validator needs a tree. That
    /// rules out the fast decoder, which builds none.
    pub has_imported: bool,
    /// The reason why the type is unusable, if it has an error that the macro cannot see.
    pub config_error: Option<String>,
    /// A field whose value would be lost if a value were written as JSON and read back, with its type.
    pub unstored_field: Option<String>,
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

impl Contract {
    /// Returns a copy of the contract with another root, wrapped if it is not an object. The root
    /// may refer to this contract's definitions.
    pub(crate) fn with_root(&self, root: Node) -> Self {
        let wrapper = match self.resolve(&root).form {
            Form::Object(_) => None,
            Form::List { .. } | Form::Map { .. } => Some(LIST_WRAPPER),
            _ => Some(VALUE_WRAPPER),
        };
        Self {
            root,
            wrapper,
            ..self.clone()
        }
    }

    /// Follows references from `node` until it reaches a node that is not one.
    pub fn resolve<'a>(&'a self, mut node: &'a Node) -> &'a Node {
        // The loop is bounded, so that a cycle of references cannot hang it.
        for _ in 0..self.defs.len() {
            let Form::Ref(def) = node.form else { break };
            node = &self.defs[def].node;
        }
        node
    }

    /// Returns a copy of the definition `def`, to stand in place of the `node` that refers to it.
    pub(crate) fn inlined(&self, node: &Node, def: usize) -> Node {
        self.defs[def].node.in_place_of(node)
    }

    /// Iterates over every node of the root and of the definitions, once each.
    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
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

    /// Returns a node that accepts the value of `node`, or null.
    pub fn nullable(&self, mut node: Node) -> Node {
        if matches!(self.resolve(&node).form, Form::Nullable(_) | Form::Null) {
            return node;
        }
        let docs = std::mem::take(&mut node.docs);
        Node::from(Form::Nullable(Box::new(node))).with_docs(&docs)
    }

    /// Returns true if serde reads some field under this name too, beside its own.
    pub fn has_alias(&self, name: &str) -> bool {
        let mut props = self.nodes().flat_map(Node::props);
        props.any(|prop| prop.aliases.contains(&name))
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
                ..Object::default()
            })
            .into(),
            None => self.root.clone(),
        }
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
