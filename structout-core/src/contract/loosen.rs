//! Loosens a contract for one chunk of a document, which may leave any field unanswered.
//!
//! A contract describes a type as it looks in JSON, and a node is one position in it.

use super::{Contract, Form, Node, Role};
use crate::shape::Constraint;
use crate::tree::PASSAGE;

/// How the chunks' answers for one node are merged into one.
#[derive(Clone, Copy, PartialEq)]
pub enum MergeStrategy {
    /// The answers are objects, and are merged field by field.
    Record,
    /// The answers are lists or maps, and their items or entries are combined.
    Collection,
    /// The value is indivisible, so one chunk's answer is chosen.
    Whole,
}

impl Node {
    /// Returns true if the node is a `Cited` value: a quoted passage followed by a `value`.
    pub fn is_cited(&self) -> bool {
        let [passage, value] = self.props() else {
            return false;
        };
        let is_quoted = |constraint: &Constraint| matches!(constraint, Constraint::Quoted);
        passage.name == PASSAGE
            && passage.node.constraints().any(is_quoted)
            && value.name == "value"
    }
}

impl Contract {
    /// Returns a copy of the node with its references inlined, and how its answers are merged.
    /// Below the root, a recursive struct is merged as one value, since loosening it would never
    /// end.
    pub fn inline_for_merge(&self, node: &Node, is_root: bool) -> (Node, MergeStrategy) {
        let mut inlined = node.clone();
        let mut is_recursive = false;
        for _ in 0..self.defs.len() {
            let Form::Ref(def) = inlined.form else { break };
            is_recursive |= self.defs[def].recursive && !is_root;
            inlined = self.inlined(&inlined, def);
        }

        let is_variant = |role| matches!(role, Role::Tag | Role::Variant);
        let merging = match &inlined.form {
            Form::Object(object)
                if is_recursive || object.props.iter().any(|prop| is_variant(prop.role)) =>
            {
                MergeStrategy::Whole
            }
            Form::Object(_) if !inlined.is_cited() => MergeStrategy::Record,
            Form::List {
                is_array: false, ..
            }
            | Form::Map { .. } => MergeStrategy::Collection,
            _ => MergeStrategy::Whole,
        };
        (inlined, merging)
    }

    /// Returns the contract for one chunk, in which any field may be null and any list may be
    /// short.
    pub fn loosened(&self) -> Self {
        // The root keeps its wrapper, or its lack of one, so that the call's examples still fit.
        let root = match (self.inline_for_merge(&self.root, true), self.wrapper) {
            ((object, _), None) => self.loosen_object(object),
            ((collection, MergeStrategy::Collection), _) => self.loosen_collection(collection),
            _ => self.loosen(&self.root),
        };
        Self {
            root,
            has_null: true,
            ..self.clone()
        }
    }

    /// Loosens a node and what is inside it, and makes it nullable.
    fn loosen(&self, node: &Node) -> Node {
        let (inlined, merging) = self.inline_for_merge(node, false);
        let loosened = match (merging, &inlined.form) {
            (MergeStrategy::Record, _) => self.loosen_object(inlined),
            (MergeStrategy::Collection, _) => self.loosen_collection(inlined),
            (MergeStrategy::Whole, Form::Nullable(inner)) => {
                let mut inner = self.loosen(inner).with_docs(&inlined.docs);
                inner.sensitive |= inlined.sensitive;
                inner
            }
            (MergeStrategy::Whole, _) => node.clone(),
        };
        self.nullable(loosened)
    }

    /// Loosens each field of an object, and drops the checks that need all of them.
    fn loosen_object(&self, mut node: Node) -> Node {
        if let Form::Object(object) = &mut node.form {
            for prop in &mut object.props {
                prop.node = match prop.role {
                    Role::FlattenedMap => self.loosen_collection(prop.node.clone()),
                    _ => self.loosen(&prop.node),
                };
            }
        }
        without_whole_value_checks(node)
    }

    /// Loosens a list or a map by dropping its bounds on length, its conversions and its own rules.
    /// A map's values are loosened too.
    fn loosen_collection(&self, mut collection: Node) -> Node {
        collection.applied.retain(|applied| {
            !matches!(
                applied.constraint,
                Constraint::MinLength(_) | Constraint::MaxLength(_)
            )
        });
        match &mut collection.form {
            // Each item comes complete from one chunk. Running its rules now lets that chunk be
            // re-asked.
            Form::List {
                item,
                item_rules: Some(rules),
                ..
            } => item.rules = vec![*rules],
            // A map may contain itself, and loosening that would never end.
            Form::Map { value, .. } if !self.defs.iter().any(|def| def.recursive) => {
                **value = self.loosen(value)
            }
            _ => {}
        }
        without_whole_value_checks(collection)
    }
}

/// Drops a node's conversions, rules and imported schema. They need the complete value, so they run
/// on the merged answer instead.
fn without_whole_value_checks(node: Node) -> Node {
    Node {
        converts: Vec::new(),
        rules: Vec::new(),
        original: None,
        ..node
    }
}
