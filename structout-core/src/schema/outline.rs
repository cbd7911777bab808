//! A contract in a compact notation for prompts. It is shorter than JSON Schema, and looks like the
//! answer, so small models do not copy it back.

use std::fmt::Write;

use super::describe::{self, WORDING};
use crate::contract::{Contract, Form, Node, Role};
use crate::path::tuple_key;

pub(super) fn render(contract: &Contract) -> String {
    let mut outliner = Outliner {
        contract,
        used: Vec::new(),
    };
    let mut text = outliner.block(&contract.wrapped_root());
    let mut written = 0;
    while let Some(&def) = outliner.used.get(written) {
        let _ = write!(
            text,
            "\nwhere {} is\n{}",
            contract.defs[def].name,
            outliner.block(&contract.defs[def].node)
        );
        written += 1;
    }
    text
}

struct Outliner<'a> {
    contract: &'a Contract,
    used: Vec<usize>,
}

/// What is said of a node in words.
#[derive(Default)]
struct Notes {
    own: Vec<String>,
    /// One for each described option.
    options: Vec<String>,
}

impl Notes {
    /// One line for the node's own words, and one for each option.
    fn lines(&self) -> Vec<String> {
        let one_line = |text: &String| text.split_whitespace().collect::<Vec<_>>().join(" ");
        let all =
            std::iter::once(one_line(&self.own.join(" "))).chain(self.options.iter().map(one_line));
        all.filter(|line| !line.is_empty()).collect()
    }
}

impl Outliner<'_> {
    fn block(&mut self, node: &Node) -> String {
        let mut notes = Notes::default();
        let text = self.node(node, 0, &mut notes);
        notes
            .lines()
            .iter()
            .map(|line| format!("// {line}\n"))
            .chain([text])
            .collect()
    }

    /// The node's type. What it says in words goes to `notes`.
    fn node(&mut self, node: &Node, depth: usize, notes: &mut Notes) -> String {
        notes
            .own
            .extend((!node.docs.is_empty()).then(|| node.docs.clone()));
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
            Form::Nullable(inner) => self.node(inner, depth, notes) + " | null",
            Form::Union(parts) => parts
                .iter()
                .map(|part| self.part(part, depth))
                .collect::<Vec<_>>()
                .join(" | "),
            Form::List { item, .. } => format!("[{}, ...]", self.part(item, depth)),
            Form::Tuple(items) => self.object(
                items
                    .iter()
                    .enumerate()
                    .map(|(at, item)| (tuple_key(at), item, false)),
                depth,
            ),
            Form::Map { key, value, .. } => {
                format!(
                    "[{}, ...]",
                    self.object(
                        [
                            ("key".into(), &**key, false),
                            ("value".into(), value, false)
                        ]
                        .into_iter(),
                        depth
                    )
                )
            }
            Form::Object(object) => self.object(
                object.props.iter().map(|prop| {
                    (
                        prop.name.to_string(),
                        &prop.node,
                        prop.role == Role::Defaulted,
                    )
                }),
                depth,
            ),
            Form::Ref(def) if self.contract.defs[*def].shared => {
                if !self.used.contains(def) {
                    self.used.push(*def);
                }
                self.contract.defs[*def].name.clone()
            }
            Form::Ref(def) => self.node(&self.contract.defs[*def].node, depth, notes),
        }
    }

    /// A list's item or a union's branch, with its own notes beside it.
    fn part(&mut self, node: &Node, depth: usize) -> String {
        let mut notes = Notes::default();
        let text = self.node(node, depth, &mut notes);
        let lines = notes.lines().join(&format!("\n{}", "  ".repeat(depth + 1)));
        if lines.is_empty() {
            text
        } else {
            format!("/* {lines} */ {text}")
        }
    }

    fn object<'n>(
        &mut self,
        props: impl Iterator<Item = (String, &'n Node, bool)>,
        depth: usize,
    ) -> String {
        let indent = "  ".repeat(depth);
        let mut text = "{\n".to_owned();
        for (name, node, defaulted) in props {
            let mut notes = Notes::default();
            let mut kind = self.node(node, depth + 1, &mut notes);
            if defaulted && !kind.ends_with(" | null") {
                kind += " | null";
                notes.own.push(WORDING.of_null(node).into());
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
