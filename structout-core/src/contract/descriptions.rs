//! Takes the descriptions out of a contract and puts them back, so that a bundle (a saved release
//! of a call) can pin them. A contract describes a type as it looks in JSON, as a tree of nodes.
//! Exported files hold the paths used here, so their syntax must not change.
//!
//! A path starts at `$`. Then `.name` is a field, `:` a named type, `?` the inside of an option,
//! `[]` an item or a map's value, `[key]` a map's key, `[0]` a tuple's member or a union's branch,
//! and `=name` one of a choice of strings.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Contract, Def, Form, Node};

/// A contract's non-empty descriptions, by path. Types with the same structure have the same paths.
pub type Descriptions = BTreeMap<String, String>;

/// The path of the tool's own description.
const TOOL_PATH: &str = "tool";

/// A callback that gets a description's path, and may change its text.
type Visit<'a> = dyn FnMut(String, &mut String) + 'a;

/// Visits the descriptions in `node`. A definition is visited where it is first met, and its entry
/// in `defs` is `None` from then on.
fn walk(node: &mut Node, path: String, defs: &mut [Option<&mut Def>], visit: &mut Visit<'_>) {
    match &mut node.form {
        Form::Ref(def) => {
            if let Some(def) = defs[*def].take() {
                walk(&mut def.node, format!("{path}:"), defs, visit);
            }
        }
        Form::Nullable(inner) => walk(inner, format!("{path}?"), defs, visit),
        Form::List { item, .. } => walk(item, format!("{path}[]"), defs, visit),
        Form::Map { key, value, .. } => {
            walk(key, format!("{path}[key]"), defs, visit);
            walk(value, format!("{path}[]"), defs, visit);
        }
        Form::Tuple(nodes) | Form::Union(nodes) => {
            for (index, inner) in nodes.iter_mut().enumerate() {
                walk(inner, format!("{path}[{index}]"), defs, visit);
            }
        }
        Form::Object(object) => {
            for prop in &mut object.props {
                walk(&mut prop.node, format!("{path}.{}", prop.name), defs, visit);
            }
        }
        Form::Choice(choices) => {
            for choice in choices {
                visit(format!("{path}={}", choice.name), choice.docs.to_mut());
            }
        }
        _ => {}
    }
    visit(path, &mut node.docs);
}

impl Contract {
    /// Visits the tool's description, and then all those under the root.
    fn visit_descriptions(&mut self, visit: &mut Visit<'_>) {
        visit(TOOL_PATH.to_owned(), self.description.to_mut());
        let mut defs: Vec<_> = Arc::make_mut(&mut self.defs).iter_mut().map(Some).collect();
        walk(&mut self.root, "$".to_owned(), &mut defs, visit);
    }

    /// Returns a copy of all the contract's descriptions.
    pub fn descriptions(&self) -> Descriptions {
        let mut all = Descriptions::new();
        self.clone().visit_descriptions(&mut |path, docs| {
            if !docs.is_empty() {
                all.insert(path, docs.clone());
            }
        });
        all
    }

    /// Returns the contract with `descriptions` in place of all its own, or `None` if that would
    /// change nothing.
    pub fn with_descriptions(&self, descriptions: &Descriptions) -> Option<Self> {
        let mut contract = self.clone();
        let mut has_changed = false;
        contract.visit_descriptions(&mut |path, docs| {
            let pinned = descriptions.get(&path).map_or("", String::as_str);
            if docs != pinned {
                pinned.clone_into(docs);
                has_changed = true;
            }
        });
        has_changed.then_some(contract)
    }

    /// Computes [`Schema::authored_words`](crate::schema::Schema::authored_words), sorted.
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
}
