//! Checks a rendered schema against the size and recursion limits of its provider's strict mode.

use std::collections::HashMap;

use super::Dialect;
use crate::contract::{Contract, Form, Node};
use crate::json::Json;

/// The maximum number of unions in a request's strict schemas for Anthropic. Anthropic states 16,
/// but has rejected schemas with exactly that many as too complex.
pub const MAX_ANTHROPIC_UNIONS: usize = 12;

/// The number of values above which OpenAI limits the characters in a single `enum`.
const LARGE_ENUM: usize = 250;

/// A schema's counts of the things that providers limit, and the first limit that it exceeds.
#[derive(Default)]
pub(super) struct Measurements {
    /// Why the strict mode cannot accept the schema, or `None` if it can.
    pub(super) problem: Option<String>,
    /// The number of `anyOf` lists. They are counted only for Anthropic.
    pub(super) unions: usize,
    /// The number of unions in each of `$defs`, by the reference to it.
    shared_unions: HashMap<String, usize>,
    /// The number of properties, at any depth.
    properties: usize,
    /// The number of `enum` values.
    options: usize,
    /// The number of characters in the names of properties and definitions, and in `enum` values.
    characters: usize,
}

/// Measures `schema`, which is the rendering of `contract` in `dialect`.
pub(super) fn measure(contract: &Contract, schema: &Json<'_>, dialect: Dialect) -> Measurements {
    let mut measurements = Measurements {
        problem: contract
            .config_error
            .clone()
            .or_else(|| unsupported_recursion(contract, dialect)),
        ..Measurements::default()
    };
    measurements.visit(schema, schema, &contract.name, 0, dialect);

    // Anthropic's only limit is on unions, which have been counted where each definition is used.
    if dialect != Dialect::Anthropic
        && let Some(Json::Object(defs)) = schema.get("$defs")
    {
        for (name, def) in defs {
            measurements.characters += name.len();
            measurements.visit(def, schema, name, 0, dialect);
        }
    }
    measurements
}

/// Returns an error message if the contract has recursion that the dialect rejects.
fn unsupported_recursion(contract: &Contract, dialect: Dialect) -> Option<String> {
    // A cycle is rejected if `follow` is true for every node on it.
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

    for (index, def) in contract.defs.iter().enumerate() {
        let leads_back = |node: &Node| contract.reachable(node, follow)[index];
        let field = match &def.node.form {
            _ if !def.recursive => continue,
            Form::Object(object) => match object.props.iter().find(|prop| leads_back(&prop.node)) {
                Some(prop) => format!(".{}", prop.name),
                None => continue,
            },
            _ if leads_back(&def.node) => String::new(),
            _ => continue,
        };
        let name = &def.name;
        return Some(format!(
            "`{name}{field}` leads back to `{name}`, and {limit}"
        ));
    }
    None
}

impl Measurements {
    /// Counts the union at `schema`, and those in the definition that it refers to. Anthropic does
    /// not say how it counts, so this errs high: a union of one branch counts, and so does each
    /// use of a definition.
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
            // The provisional zero ends a cycle, and is replaced with the real count below.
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

    /// Adds `schema` and the schemas inside it to the counts. `depth` is the number of surrounding
    /// objects.
    fn visit(
        &mut self,
        schema: &Json<'_>,
        root: &Json<'_>,
        path: &str,
        depth: usize,
        dialect: Dialect,
    ) {
        let depth = depth + usize::from(schema.get("properties").is_some());
        let large_enum_characters = self.count_enum(schema);
        if dialect == Dialect::Anthropic {
            self.count_unions(schema, root);
        }
        self.check_limits(path, depth, large_enum_characters, dialect);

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
            for part in parts {
                self.visit(part, root, path, depth, dialect);
            }
        }
    }

    /// Counts the values of the schema's `enum`. Returns their number of characters if there are
    /// more than [`LARGE_ENUM`], and otherwise zero.
    fn count_enum(&mut self, schema: &Json<'_>) -> usize {
        let options = schema.list("enum");
        let mut characters = 0;
        for option in options {
            if let Json::Text(text) = option {
                characters += text.chars().count();
            }
        }

        self.options += options.len();
        self.characters += characters;
        if options.len() > LARGE_ENUM {
            characters
        } else {
            0
        }
    }

    /// Records a problem at `path` if a count is now past the dialect's limit.
    fn check_limits(
        &mut self,
        path: &str,
        depth: usize,
        large_enum_characters: usize,
        dialect: Dialect,
    ) {
        // Each limit is a count, its maximum, and what it counts.
        let (provider, limits): (_, &[_]) = match dialect {
            Dialect::OpenAi | Dialect::OpenAiFineTuned => (
                "OpenAI",
                &[
                    (depth, 10, "levels of nesting"),
                    (self.properties, 5000, "properties"),
                    (self.options, 1000, "enum values"),
                    (
                        self.characters,
                        120_000,
                        "characters in names and enum values",
                    ),
                    (
                        large_enum_characters,
                        15_000,
                        "characters in one enum of over 250 values",
                    ),
                ],
            ),
            Dialect::Anthropic => (
                "Anthropic",
                &[(
                    self.unions,
                    MAX_ANTHROPIC_UNIONS,
                    "nullable or union fields",
                )],
            ),
            _ => return,
        };

        if let Some((_, limit, unit)) = limits.iter().find(|(count, limit, _)| count > limit) {
            self.problem.get_or_insert_with(|| {
                format!("`{path}` is past the {limit} {unit} that {provider}'s strict mode takes")
            });
        }
    }
}
