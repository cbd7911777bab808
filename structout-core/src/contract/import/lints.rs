//! Rejects a schema that is valid but cannot be what its author meant, or would take too long to
//! compile.

use std::collections::HashSet;

use regex_syntax::hir::{Class, Hir, HirKind};

use super::RULES;
use super::document::Document;
use crate::contract::SchemaError;
use crate::tree::{Tree, Value};

/// The limit on the size of all patterns together, with their repetitions written out.
/// `\p{L}{1,100}` has 70,000 states.
const MAX_PATTERN_STATES: usize = 500_000;
/// The size that even the smallest pattern counts as, since each has a fixed cost to compile.
const MIN_PATTERN_STATES: usize = 500;

/// Rejects a repeated key, an `x-quoted` that is misspelt or not a boolean, rules that cannot be
/// run, and patterns that are too large.
pub(super) fn check(document: &Document<'_>) -> Result<(), SchemaError> {
    let mut pending = vec![document.root];
    let mut patterns = HashSet::new();
    let mut total_states = 0_usize;
    while let Some(tree) = pending.pop() {
        pending.extend(tree.parts());

        let mut keys = HashSet::new();
        if let Some((_, value)) = tree.members().iter().find(|(key, _)| !keys.insert(key)) {
            return Err(document.error(value, "this key is given twice"));
        }
        if !document.is_schema(tree) {
            continue;
        }

        if let Some(mark) = tree
            .get("x-quoted")
            .filter(|mark| !matches!(mark.value, Value::Bool(_)))
        {
            return Err(document.error(mark, "must be true or false"));
        }

        let mut members = tree.members().iter();
        if let Some((_, value)) = members.find(|(key, value)| is_misspelt_quoted(key, value)) {
            return Err(document.error(value, "this keyword is not known; write `x-quoted`"));
        }

        check_rules(document, tree)?;

        let key_patterns = tree
            .get("patternProperties")
            .map_or(&[][..], Tree::members)
            .iter()
            .map(|(key, _)| &**key);
        for source in key_patterns.chain(tree.get("pattern").and_then(Tree::text)) {
            if patterns.insert(source) {
                total_states = total_states.saturating_add(pattern_states(source));
            }
        }
        if total_states > MAX_PATTERN_STATES {
            return Err(document.error(
                tree,
                "the patterns are too large to compile; use `maxLength` for a long count",
            ));
        }
    }
    Ok(())
}

/// Rejects the rules of a `schema` if they would be ignored, or could never be evaluated.
fn check_rules(document: &Document<'_>, schema: &Tree) -> Result<(), SchemaError> {
    for (key, value) in schema.members() {
        let letters = key.to_lowercase().replace(['-', '_'], "");
        let has_rule = value
            .items()
            .iter()
            .chain([value])
            .any(|item| item.get("rule").is_some());
        if **key != *RULES && has_rule && matches!(&*letters, "xrules" | "xrule" | "rules") {
            return Err(document.error(value, "this keyword is not known; write `x-rules`"));
        }
    }

    match schema.get(RULES) {
        None => Ok(()),
        #[cfg(feature = "rules")]
        Some(rules) => super::rules::check(document, schema, rules),
        #[cfg(not(feature = "rules"))]
        Some(rules) => Err(document.error(rules, "this needs the `rules` feature")),
    }
}

/// Returns true if `key` is a near miss of `x-quoted`. An unknown keyword is ignored, so the value
/// would go unchecked.
fn is_misspelt_quoted(key: &str, value: &Tree) -> bool {
    const LETTERS: &str = "xquoted";

    // Another tool's keyword, such as `x-quota`, may be two edits away, but does not take a
    // boolean. So only a key with a boolean value is allowed two edits.
    let max_edits = match value.value {
        Value::Bool(_) => 2,
        Value::Text(_) | Value::Digits(_) => 1,
        _ => return false,
    };
    let letters = key.to_lowercase().replace(['-', '_', ' '], "");
    key != "x-quoted"
        && letters.len() <= LETTERS.len() + max_edits
        && strsim::osa_distance(&letters, LETTERS) <= max_edits
}

/// Estimates how many states a pattern compiles to.
fn pattern_states(source: &str) -> usize {
    // `\w` and `\d` are ASCII in a schema, so they are cheap. A lookaround, which Rust cannot
    // parse, costs what any other group does.
    let mut plain = source.replace(r"\w", "w").replace(r"\d", "d");
    for opening in ["(?=", "(?!", "(?<=", "(?<!"] {
        plain = plain.replace(opening, "(");
    }
    regex_syntax::parse(&plain)
        .map_or(source.len(), |pattern| states(&pattern))
        .max(MIN_PATTERN_STATES)
}

/// Counts the states of a parsed pattern, with its repetitions written out.
fn states(pattern: &Hir) -> usize {
    match pattern.kind() {
        HirKind::Class(Class::Unicode(class)) => class.ranges().len(),
        HirKind::Literal(literal) => literal.0.len(),
        HirKind::Repetition(repetition) => states(&repetition.sub)
            .saturating_mul(repetition.max.unwrap_or(repetition.min).max(1) as usize),
        kind => kind
            .subs()
            .iter()
            .map(states)
            .fold(1, usize::saturating_add),
    }
}
