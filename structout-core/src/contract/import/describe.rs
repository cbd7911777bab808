//! Writes the descriptions that a model is shown for an imported JSON Schema: its annotations, and
//! the requirements that a contract (the imported form of the schema) cannot express.

use super::NODE_SIZE;
use super::conjunction::{Conjunction, kind_of};
use super::document::{holds_schemas, id, is_among};
use crate::contract::join_docs;
use crate::tree::{Member, Tree, Value};

/// The maximum length of a piece of a schema that a description shows. A longer piece is still
/// checked.
const MAX_SHOWN_BYTES: usize = 600;

/// The sentences that stand for `quoted` in a schema that this library exported. Bundles, which are
/// saved releases of a call, store these words, so they must not change.
const EXPORTED_AS_QUOTED: [&str; 2] = [
    "Must be copied exactly from the input.",
    "Must be stated in the input.",
];

/// Returns a schema's `description`, or an empty string if it has none.
fn description(schema: &Tree) -> &str {
    schema
        .get("description")
        .and_then(Tree::text)
        .unwrap_or_default()
}

/// Returns true if a schema's value must be quoted from the input. `x-quoted` decides. Without it,
/// a string or a number is quoted if its description has a line of [`EXPORTED_AS_QUOTED`].
pub(super) fn is_quoted(schema: &Tree) -> bool {
    if let Some(mark) = schema.get("x-quoted") {
        return mark.value == Value::Bool(true);
    }

    let branches = schema.get("anyOf").map_or(&[][..], Tree::items);
    let is_scalar = branches
        .iter()
        .chain([schema])
        .filter_map(|branch| branch.get("type")?.text())
        .any(|kind| matches!(kind, "string" | "integer" | "number"));
    let mut lines = description(schema).lines();
    is_scalar && lines.any(|line| EXPORTED_AS_QUOTED.contains(&line))
}

/// Estimates the bytes that a schema adds to a contract, not counting its subschemas' nodes.
pub(super) fn estimated_size(schema: &Tree) -> usize {
    let own = |(keyword, value): &Member| {
        if holds_schemas(keyword) {
            value.span.len().min(MAX_SHOWN_BYTES)
        } else {
            value.span.len()
        }
    };
    NODE_SIZE + schema.members().iter().map(own).sum::<usize>()
}

/// Returns the schemas' descriptions, defaults and examples as one description.
pub(super) fn annotations(schemas: &[&Tree]) -> String {
    let mut lines = Vec::new();
    for schema in schemas {
        let is_quoted = is_quoted(schema);
        let own = description(schema).trim().lines();
        lines.extend(
            own.filter(|line| !(is_quoted && EXPORTED_AS_QUOTED.contains(line)))
                .map(str::to_owned),
        );

        // A title is used only to describe a constant. Elsewhere it mostly repeats the property's
        // name.
        if description(schema).is_empty() && schema.get("const").is_some() {
            lines.extend(schema.get("title").and_then(Tree::text).map(str::to_owned));
        }
        if let Some(default) = schema.get("default")
            && default.value != Value::Null
        {
            lines.push(format!("Default: {}", default.to_reply(None)));
        }
        let examples = schema.get("examples").map_or(&[][..], Tree::items);
        if !examples.is_empty() {
            lines.push(format!("Example: {}", listed(examples.iter())));
        }
    }
    lines.join("\n")
}

/// Writes values as JSON, separated by commas.
fn listed<'d>(values: impl Iterator<Item = &'d Tree>) -> String {
    values
        .map(|value| value.to_reply(None))
        .collect::<Vec<_>>()
        .join(", ")
}

/// Describes the requirements that the contract cannot express for a value of this `type`. Only the
/// original schema's validator checks them.
pub(super) fn requirements(all: &Conjunction<'_>, kind: &str) -> String {
    let unexpressed = match kind {
        "null" => return String::new(),
        "object" => {
            "not if then else dependentRequired dependentSchemas dependencies minProperties \
            maxProperties patternProperties"
        }
        "array" => "not if then else contains minContains maxContains",
        _ => "not if then else",
    };

    let mut text = String::new();
    let undecided: Vec<_> = all.undecided().map(id).collect();
    for part in all.parts() {
        let is_unexpressed = |(keyword, value): &&Member| {
            is_among(unexpressed, keyword) || undecided.contains(&id(value))
        };
        text = join_docs(
            &text,
            &must_satisfy(part.members().iter().filter(is_unexpressed).collect()),
        );
    }

    if matches!(kind, "integer" | "number") {
        for factor in all.numbers("multipleOf") {
            text = join_docs(&text, &format!("Must be a multiple of {factor}."));
        }
    }

    // The contract itself lists the allowed strings and integers.
    if !matches!(kind, "string" | "integer")
        && let Some(mut values) = all.allowed_values()
    {
        values.retain(|value| {
            kind_of(value) == kind || (kind, kind_of(value)) == ("number", "integer")
        });
        let one_of = if values.len() > 1 { "one of " } else { "" };
        text = join_docs(
            &text,
            &format!("Must be {one_of}{}.", listed(values.into_iter())),
        );
    }
    text
}

/// Returns a sentence that shows these keywords as a schema to satisfy. The result is empty if
/// there are none, or if they are too long to show.
pub(super) fn must_satisfy(members: Vec<&Member>) -> String {
    // A value that is far too long to show is ruled out before it is copied. The factor of 10
    // allows for indentation, which its span includes and the shown text lacks.
    if members.is_empty()
        || members
            .iter()
            .any(|(_, value)| value.span.len() > 10 * MAX_SHOWN_BYTES)
    {
        return String::new();
    }
    let schema = Tree::from(Value::Object(members.into_iter().cloned().collect())).to_reply(None);
    if schema.len() > MAX_SHOWN_BYTES {
        String::new()
    } else {
        format!("Must satisfy the JSON Schema {schema}.")
    }
}
