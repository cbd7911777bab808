//! Whether a rendered schema is within its provider's limits.

use std::collections::HashMap;

use super::Dialect;
use crate::contract::{Contract, Form, Node};
use crate::json::Json;

/// Anthropic states 16, and has refused schemas with exactly that many as too complex.
pub const ANTHROPIC_UNIONS: usize = 12;

#[derive(Default)]
pub(super) struct Survey {
    pub(super) problem: Option<String>,
    pub(super) unions: usize,
    /// The unions in each of `$defs`, by reference.
    shared_unions: HashMap<String, usize>,
    properties: usize,
    options: usize,
    characters: usize,
}

pub(super) fn survey(contract: &Contract, schema: &Json<'_>, dialect: Dialect) -> Survey {
    let mut survey = Survey {
        problem: contract.flaw.clone().or_else(|| cycle(contract, dialect)),
        ..Survey::default()
    };
    survey.visit(schema, schema, &contract.name, 0, dialect);
    // Anthropic's only limit is on unions, which have been counted where each definition is used.
    if dialect != Dialect::Anthropic
        && let Some(Json::Object(defs)) = schema.get("$defs")
    {
        for (name, def) in defs {
            survey.characters += name.len();
            survey.visit(def, schema, name, 0, dialect);
        }
    }
    survey
}

fn cycle(contract: &Contract, dialect: Dialect) -> Option<String> {
    let (follow, limit): (fn(&Node) -> bool, _) = match dialect {
        Dialect::Anthropic => (|_| true, "Anthropic's strict mode takes no recursion"),
        Dialect::Gemini => (
            |node| {
                !matches!(
                    node.form,
                    Form::Nullable(_) | Form::List { .. } | Form::Map { .. }
                )
            },
            "Gemini takes recursion only through an `Option` or a list",
        ),
        _ => return None,
    };
    contract
        .defs
        .iter()
        .enumerate()
        .filter(|(_, def)| def.recursive)
        .find_map(|(index, def)| {
            let returns = |node: &Node| contract.reachable(node, follow)[index];
            let field = match &def.node.form {
                Form::Object(object) => {
                    format!(
                        ".{}",
                        object.props.iter().find(|prop| returns(&prop.node))?.name
                    )
                }
                _ => returns(&def.node).then(String::new)?,
            };
            Some(format!(
                "`{}{field}` leads back to `{}`, and {limit}",
                def.name, def.name
            ))
        })
}

impl Survey {
    /// Anthropic does not say whether a union of one branch counts, or each use of a definition, so both do.
    fn count_unions(&mut self, schema: &Json<'_>, root: &Json<'_>) {
        self.unions = self
            .unions
            .saturating_add(usize::from(schema.get("anyOf").is_some()));
        let Some(Json::Text(target)) = schema.get("$ref") else {
            return;
        };
        if let Some(known) = self.shared_unions.get(target.as_ref()) {
            self.unions = self.unions.saturating_add(*known);
        } else if let Some(def) = root
            .get("$defs")
            .and_then(|defs| defs.get(target.strip_prefix("#/$defs/")?))
        {
            // The zero ends a cycle.
            self.shared_unions.insert(target.to_string(), 0);
            let before = self.unions;
            self.visit(
                def,
                root,
                target.trim_start_matches("#/$defs/"),
                0,
                Dialect::Anthropic,
            );
            self.shared_unions
                .insert(target.to_string(), self.unions - before);
        }
    }

    fn visit(
        &mut self,
        schema: &Json<'_>,
        root: &Json<'_>,
        path: &str,
        depth: usize,
        dialect: Dialect,
    ) {
        let depth = depth + usize::from(schema.get("properties").is_some());
        let mut one_enum = 0;
        if let Some(Json::List(options)) = schema.get("enum") {
            let characters = options
                .iter()
                .map(|option| {
                    if let Json::Text(text) = option {
                        text.chars().count()
                    } else {
                        0
                    }
                })
                .sum();
            self.options += options.len();
            self.characters += characters;
            one_enum = if options.len() > 250 { characters } else { 0 };
        }
        if dialect == Dialect::Anthropic {
            self.count_unions(schema, root);
        }
        let limits: &[_] = match dialect {
            Dialect::OpenAi | Dialect::OpenAiFineTuned => &[
                (depth, 10, "OpenAI", "levels of nesting"),
                (self.properties, 5000, "OpenAI", "properties"),
                (self.options, 1000, "OpenAI", "enum values"),
                (
                    self.characters,
                    120_000,
                    "OpenAI",
                    "characters in names and enum values",
                ),
                (
                    one_enum,
                    15_000,
                    "OpenAI",
                    "characters in one enum of over 250 values",
                ),
            ],
            Dialect::Anthropic => &[(
                self.unions,
                ANTHROPIC_UNIONS,
                "Anthropic",
                "nullable or union fields",
            )],
            _ => &[],
        };
        if let Some((_, limit, provider, unit)) =
            limits.iter().find(|(count, limit, ..)| count > limit)
        {
            self.problem.get_or_insert_with(|| {
                format!("`{path}` is past the {limit} {unit} that {provider}'s strict mode takes")
            });
        }
        if let Some(Json::Object(properties)) = schema.get("properties") {
            for (name, property) in properties {
                self.properties += 1;
                self.characters += name.chars().count();
                self.visit(property, root, &format!("{path}.{name}"), depth, dialect);
            }
        }
        if let Some(items) = schema.get("items") {
            self.visit(items, root, &format!("{path}[]"), depth, dialect);
        }
        if let Some(Json::List(parts)) = schema.get("anyOf") {
            parts
                .iter()
                .for_each(|part| self.visit(part, root, path, depth, dialect));
        }
    }
}
