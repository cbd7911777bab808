//! The contract for one chunk of a document, which may leave anything unanswered.

use super::{Contract, Form, Node, Role};
use crate::shape::Constraint;
use crate::tree::PASSAGE;

/// How the chunks' answers at one node become one.
#[derive(Clone, Copy, PartialEq)]
pub enum Merging {
    /// Field by field.
    Record,
    /// Item by item, or entry by entry.
    Collection,
    Whole,
}

impl Node {
    /// Whether it is a value with its passage.
    pub fn is_cited(&self) -> bool {
        let Form::Object(object) = &self.form else {
            return false;
        };
        let is_quoted = |node: &Node| {
            node.constraints()
                .any(|constraint| matches!(constraint, Constraint::Quoted))
        };
        matches!(&object.props[..], [passage, value] if passage.name == PASSAGE && is_quoted(&passage.node) && value.name == "value")
    }
}

impl Contract {
    /// A copy of the node with its references replaced by what they refer to, and how it is merged. Below the root, a
    /// record that holds itself is one value.
    pub fn opened(&self, node: &Node, is_root: bool) -> (Node, Merging) {
        let (mut opened, mut is_recursive) = (node.clone(), false);
        for _ in 0..self.defs.len() {
            let Form::Ref(def) = opened.form else { break };
            is_recursive |= self.defs[def].recursive && !is_root;
            opened = self.inlined(&opened, def);
        }
        let is_variant = |role| matches!(role, Role::Tag | Role::Variant);
        let merging = match &opened.form {
            Form::Object(object)
                if is_recursive || object.props.iter().any(|prop| is_variant(prop.role)) =>
            {
                Merging::Whole
            }
            Form::Object(_) if !opened.is_cited() => Merging::Record,
            Form::List {
                is_array: false, ..
            }
            | Form::Map { .. } => Merging::Collection,
            _ => Merging::Whole,
        };
        (opened, merging)
    }

    pub fn loosened(&self) -> Self {
        // The root keeps its wrapper, or its lack of one, so that the call's examples still fit.
        let root = match (self.opened(&self.root, true), self.wrapper) {
            ((record, _), None) => self.loose_record(record),
            ((collection, Merging::Collection), _) => self.loose_collection(collection),
            _ => self.loose(&self.root),
        };
        Self {
            root,
            has_null: true,
            ..self.clone()
        }
    }

    fn loose(&self, node: &Node) -> Node {
        self.nullable(match self.opened(node, false) {
            (record, Merging::Record) => self.loose_record(record),
            (collection, Merging::Collection) => self.loose_collection(collection),
            (
                Node {
                    form: Form::Nullable(inner),
                    docs,
                    sensitive,
                    ..
                },
                _,
            ) => {
                let inner = self.loose(&inner).documented(&docs);
                Node {
                    sensitive: sensitive || inner.sensitive,
                    ..inner
                }
            }
            _ => node.clone(),
        })
    }

    /// Its conversions and rules need all of it, and wait for the merged value.
    fn loose_record(&self, mut record: Node) -> Node {
        if let Form::Object(object) = &mut record.form {
            for prop in &mut object.props {
                prop.node = match prop.role {
                    Role::Spliced => self.loose_collection(prop.node.clone()),
                    _ => self.loose(&prop.node),
                };
            }
        }
        Node {
            converts: Vec::new(),
            rules: Vec::new(),
            original: None,
            ..record
        }
    }

    /// An item is whole, so its rules can run while its chunk can still be asked again.
    fn loose_collection(&self, mut collection: Node) -> Node {
        collection
            .applied
            .retain(|applied| !matches!(applied.constraint, Constraint::MinLength(_)));
        match &mut collection.form {
            Form::List {
                item,
                item_rules: Some(rules),
                ..
            } => item.rules = vec![*rules],
            // A map may hold itself, which would never end.
            Form::Map { value, .. } if !self.defs.iter().any(|def| def.recursive) => {
                **value = self.loose(value)
            }
            _ => {}
        }
        Node {
            converts: Vec::new(),
            rules: Vec::new(),
            original: None,
            ..collection
        }
    }
}
