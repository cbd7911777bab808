//! A contract's descriptions apart from it, so that a bundle can keep them. Exported files hold the paths.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Contract, Def, Form, Node};

/// By path, without the empty ones. Types of one structure have the same paths.
pub type Descriptions = BTreeMap<String, String>;

const OF_TOOL: &str = "tool";

type Visit<'a> = dyn FnMut(String, &mut String) + 'a;

/// A definition is visited where it is first met, and is `None` from then on.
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
            for (at, inner) in nodes.iter_mut().enumerate() {
                walk(inner, format!("{path}[{at}]"), defs, visit);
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
    fn each_description(&mut self, visit: &mut Visit<'_>) {
        visit(OF_TOOL.to_owned(), self.description.to_mut());
        let mut defs: Vec<_> = Arc::make_mut(&mut self.defs).iter_mut().map(Some).collect();
        walk(&mut self.root, "$".to_owned(), &mut defs, visit);
    }

    pub fn descriptions(&self) -> Descriptions {
        let mut all = Descriptions::new();
        self.clone().each_description(&mut |path, docs| {
            if !docs.is_empty() {
                all.insert(path, docs.clone());
            }
        });
        all
    }

    /// With these in place of all its own. `None` if it has just these.
    pub fn described_as(&self, descriptions: &Descriptions) -> Option<Self> {
        let mut contract = self.clone();
        let mut has_changed = false;
        contract.each_description(&mut |path, docs| {
            let pinned = descriptions.get(&path).map_or("", String::as_str);
            if docs != pinned {
                pinned.clone_into(docs);
                has_changed = true;
            }
        });
        has_changed.then_some(contract)
    }
}
