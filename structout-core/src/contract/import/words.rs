//! What a model is told of a schema in words: its annotations, and the demands that no contract holds.

use super::conjunction::{Conjunction, kind_of};
use super::document::{holds_schemas, id, is_among};
use crate::contract::join_docs;
use crate::tree::{Tree, Value};

/// A longer piece of a schema is checked, but is not shown.
const LONGEST_SHOWN: usize = 600;

/// How an exported type says `quoted`. Bundles hold these words.
const EXPORTED_AS_QUOTED: [&str; 2] = [
    "Must be copied exactly from the input.",
    "Must be stated in the input.",
];

fn description(schema: &Tree) -> &str {
    schema
        .get("description")
        .and_then(Tree::text)
        .unwrap_or_default()
}

pub(super) fn is_quoted(schema: &Tree) -> bool {
    let is_exported = || {
        let is_scalar = |kind: &str| matches!(kind, "string" | "integer" | "number");
        let kinds = schema
            .get("anyOf")
            .map_or(&[][..], Tree::items)
            .iter()
            .chain([schema]);
        kinds
            .filter_map(|one| one.get("type")?.text())
            .any(is_scalar)
            && description(schema)
                .lines()
                .any(|line| EXPORTED_AS_QUOTED.contains(&line))
    };
    schema
        .get("x-quoted")
        .map_or_else(is_exported, |mark| mark.value == Value::Bool(true))
}

/// Roughly, the bytes that a schema adds to a contract by itself.
pub(super) fn weight(schema: &Tree) -> usize {
    let own = |(keyword, value): &(std::borrow::Cow<'_, str>, Tree)| {
        if holds_schemas(keyword) {
            value.span.len().min(LONGEST_SHOWN)
        } else {
            value.span.len()
        }
    };
    200 + schema.members().iter().map(own).sum::<usize>()
}

pub(super) fn annotations(schemas: &[&Tree]) -> String {
    let mut lines = Vec::new();
    for schema in schemas {
        let is_quoted = is_quoted(schema);
        let own = description(schema).trim().lines();
        lines.extend(
            own.filter(|line| !(is_quoted && EXPORTED_AS_QUOTED.contains(line)))
                .map(str::to_owned),
        );
        // Elsewhere a title mostly repeats the property's name.
        if description(schema).is_empty() && schema.get("const").is_some() {
            lines.extend(schema.get("title").and_then(Tree::text).map(str::to_owned));
        }
        if let Some(default) = schema
            .get("default")
            .filter(|default| default.value != Value::Null)
        {
            lines.push(format!("Default: {}", default.to_reply(None)));
        }
        if let Some(examples) = schema
            .get("examples")
            .map(Tree::items)
            .filter(|all| !all.is_empty())
        {
            lines.push(format!("Example: {}", listed(examples.iter())));
        }
    }
    lines.join("\n")
}

fn listed<'d>(values: impl Iterator<Item = &'d Tree>) -> String {
    values
        .map(|value| value.to_reply(None))
        .collect::<Vec<_>>()
        .join(", ")
}

/// What is demanded of a value of this kind, and is checked only against the original schema.
pub(super) fn demands(all: &Conjunction<'_>, kind: &str) -> String {
    let local = match kind {
        "null" => return String::new(),
        "object" => {
            "not if then else dependentRequired dependentSchemas dependencies minProperties maxProperties \
            patternProperties"
        }
        "array" => "not if then else contains minContains maxContains",
        _ => "not if then else",
    };
    let mut words = String::new();
    let undecided: Vec<_> = all.undecided().map(id).collect();
    for part in all.parts() {
        let is_local = |(keyword, value): &&(std::borrow::Cow<'_, str>, Tree)| {
            is_among(local, keyword) || undecided.contains(&id(value))
        };
        words = join_docs(
            &words,
            &satisfy(part.members().iter().filter(is_local).collect()),
        );
    }
    if matches!(kind, "integer" | "number") {
        for factor in all.numbers("multipleOf") {
            words = join_docs(&words, &format!("Must be a multiple of {factor}."));
        }
    }
    // The contract lists strings and integers itself.
    if let Some(mut values) = all
        .values()
        .filter(|_| !matches!(kind, "string" | "integer"))
    {
        values.retain(|value| {
            kind_of(value) == kind || (kind, kind_of(value)) == ("number", "integer")
        });
        let one_of = if values.len() > 1 { "one of " } else { "" };
        words = join_docs(
            &words,
            &format!("Must be {one_of}{}.", listed(values.into_iter())),
        );
    }
    words
}

/// A demand that shows these members of a schema.
pub(super) fn satisfy(members: Vec<&crate::tree::Member>) -> String {
    // The source may be indented, so it can be much longer than what is shown.
    if members.is_empty()
        || members
            .iter()
            .any(|(_, value)| value.span.len() > 10 * LONGEST_SHOWN)
    {
        return String::new();
    }
    let schema = Tree::from(Value::Object(members.into_iter().cloned().collect())).to_reply(None);
    if schema.len() > LONGEST_SHOWN {
        String::new()
    } else {
        format!("Must satisfy the JSON Schema {schema}.")
    }
}
