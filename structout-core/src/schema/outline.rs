//! Renders a contract as an outline, which is a compact notation for prompts. An outline is shorter
//! than JSON Schema and looks like the answer, so small models do not copy it back.
//!
//! A contract describes a type as it looks in JSON, and a node is one position in it. A shared
//! definition is a named type that is written once and referred to by its name.

use std::fmt::Write;

use super::describe::{self, WORDING};
use crate::contract::{Contract, Form, Node, Role};
use crate::path::tuple_key;

/// Returns the outline of the root, followed by that of each shared definition that it uses.
pub(super) fn render(contract: &Contract) -> String {
    let mut outliner = Outliner {
        contract,
        used: Vec::new(),
    };
    let mut text = outliner.render_block(&contract.wrapped_root());

    // Writing a definition can add further ones to `used`.
    let mut written = 0;
    while let Some(&def) = outliner.used.get(written) {
        let _ = write!(
            text,
            "\nwhere {} is\n{}",
            contract.defs[def].name,
            outliner.render_block(&contract.defs[def].node)
        );
        written += 1;
    }
    text
}

/// The state of rendering one outline.
struct Outliner<'a> {
    contract: &'a Contract,
    /// The shared definitions referred to so far.
    used: Vec<usize>,
}

/// The comments on a node.
#[derive(Default)]
struct Notes {
    /// The node's description, and the sentences for its constraints.
    own: Vec<String>,
    /// One line for each option that has a description.
    options: Vec<String>,
}

impl Notes {
    /// Returns one line for the node's own comments, and one for each option.
    fn lines(&self) -> Vec<String> {
        let one_line = |text: &String| text.split_whitespace().collect::<Vec<_>>().join(" ");
        let all =
            std::iter::once(one_line(&self.own.join(" "))).chain(self.options.iter().map(one_line));
        all.filter(|line| !line.is_empty()).collect()
    }
}

impl Outliner<'_> {
    /// Renders the root or a definition, with its comments above it.
    fn render_block(&mut self, node: &Node) -> String {
        let mut notes = Notes::default();
        let text = self.render_node(node, 0, &mut notes);
        notes
            .lines()
            .iter()
            .map(|line| format!("// {line}\n"))
            .chain([text])
            .collect()
    }

    /// Renders a node's type at an indentation of `depth`, and adds its comments to `notes`.
    fn render_node(&mut self, node: &Node, depth: usize, notes: &mut Notes) -> String {
        if !node.docs.is_empty() {
            notes.own.push(node.docs.clone());
        }
        notes
            .own
            .extend(describe::constraints(node, None, None, &WORDING).notes);
        notes.options.extend(describe::option_docs(node));

        if let Some(options) = node.options() {
            return options
                .into_iter()
                .map(|option| serde_json::Value::from(option).to_string())
                .collect::<Vec<_>>()
                .join(" | ");
        }

        match &node.form {
            Form::Null => "null".into(),
            Form::Bool => "boolean".into(),
            Form::Int { .. } => "integer".into(),
            Form::Float { .. } => "number".into(),
            Form::Text(_) | Form::Choice(_) | Form::Json => "string".into(),
            Form::Nullable(inner) => self.render_node(inner, depth, notes) + " | null",
            Form::Union(parts) => parts
                .iter()
                .map(|part| self.render_inline(part, depth))
                .collect::<Vec<_>>()
                .join(" | "),
            Form::List { item, .. } => format!("[{}, ...]", self.render_inline(item, depth)),
            Form::Tuple(items) => {
                let members = items.iter().enumerate();
                let props = members.map(|(index, item)| (tuple_key(index), item, false));
                self.render_object(props, depth)
            }
            Form::Map { key, value, .. } => {
                let entry = [
                    ("key".into(), &**key, false),
                    ("value".into(), value, false),
                ];
                format!("[{}, ...]", self.render_object(entry.into_iter(), depth))
            }
            Form::Object(object) => {
                let props = object.props.iter().map(|prop| {
                    let is_defaulted = prop.role == Role::Defaulted;
                    (prop.name.to_string(), &prop.node, is_defaulted)
                });
                self.render_object(props, depth)
            }
            Form::Ref(def) if self.contract.defs[*def].shared => {
                if !self.used.contains(def) {
                    self.used.push(*def);
                }
                self.contract.defs[*def].name.clone()
            }
            Form::Ref(def) => self.render_node(&self.contract.defs[*def].node, depth, notes),
        }
    }

    /// Renders a list's item or a union's branch, with its comments in front of it.
    fn render_inline(&mut self, node: &Node, depth: usize) -> String {
        let mut notes = Notes::default();
        let text = self.render_node(node, depth, &mut notes);
        let lines = notes.lines().join(&format!("\n{}", "  ".repeat(depth + 1)));
        if lines.is_empty() {
            text
        } else {
            format!("/* {lines} */ {text}")
        }
    }

    /// Renders an object with one property on each line. A property comes as its name, its node,
    /// and whether null stands for its default.
    fn render_object<'n>(
        &mut self,
        props: impl Iterator<Item = (String, &'n Node, bool)>,
        depth: usize,
    ) -> String {
        let indent = "  ".repeat(depth);
        let mut text = "{\n".to_owned();
        for (name, node, defaulted) in props {
            let mut notes = Notes::default();
            let mut kind = self.render_node(node, depth + 1, &mut notes);
            if defaulted && !kind.ends_with(" | null") {
                kind += " | null";
                notes.own.push(WORDING.null_note(node));
            }

            let lines: Vec<_> = notes
                .lines()
                .iter()
                .map(|line| format!(" // {line}"))
                .collect();
            let comment = lines.join(&format!("\n{indent}   "));
            let _ = writeln!(
                text,
                "{indent}  {}: {kind},{comment}",
                serde_json::Value::from(name)
            );
        }
        text + &indent + "}"
    }
}
