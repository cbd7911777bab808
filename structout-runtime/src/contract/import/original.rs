//! The schema as it was written, which every value is held to.

use std::panic::AssertUnwindSafe;

use jsonschema::error::ValidationErrorKind as Kind;
use jsonschema::{Draft, ValidationError, Validator};
use serde_json::Value as Plain;

use super::document::{Document, is_among};
use crate::contract::{Original, SchemaError};
use crate::fingerprint::fingerprint;
use crate::tree::{Style, Tree, Value};
use crate::{Violation, ViolationKind};

const MOST_VIOLATIONS: usize = 100;

/// What a structural fingerprint leaves out. Bundles and checkpoints hold those, so this may not change.
const ANNOTATIONS: &str = "title description default examples deprecated $comment";

pub(super) fn compile(document: &Document<'_>) -> Result<Original, SchemaError> {
    refuse_slips(document, document.root)?;
    let mut schema = document.root.to_plain(Style::Whole);
    // People spell the address of a draft in many ways.
    let named = schema.as_object_mut().and_then(|keywords| keywords.remove("$schema"));
    let named = named.as_ref().and_then(Plain::as_str).unwrap_or_default();
    let drafts = [
        ("draft-04", Draft::Draft4),
        ("draft-06", Draft::Draft6),
        ("draft-07", Draft::Draft7),
        ("2019-09", Draft::Draft201909),
        ("2020-12", Draft::Draft202012),
    ];
    let build = |draft| {
        jsonschema::options().offline().with_draft(draft).should_validate_formats(true).build(&schema)
    };
    let validator = match drafts.into_iter().find(|(name, _)| named.contains(name)) {
        Some((_, draft)) => build(draft),
        // That one still takes a list for `items`.
        None => build(Draft::Draft202012).or_else(|error| build(Draft::Draft201909).map_err(|_| error)),
    };
    let validator = AssertUnwindSafe(validator.map_err(|error| {
        let message = format!("this is not valid in a JSON Schema: {}", error.masked_with("it"));
        SchemaError::new(message).at(format!("#{}", error.instance_path()))
    })?);
    let mut structure = without_annotations(document, document.root);
    structure.sort_all_objects();
    Ok(Original {
        fingerprint: fingerprint([document.root.to_reply(None).as_str()]),
        structure: fingerprint([structure.to_string().as_str()]),
        check: Box::new(move |tree| violations(&validator, tree)),
    })
}

/// Finds what is JSON, and a schema too, but cannot be what its author meant.
fn refuse_slips(document: &Document<'_>, tree: &Tree) -> Result<(), SchemaError> {
    let mut keys = std::collections::HashSet::new();
    for (key, value) in tree.members() {
        if !keys.insert(key) {
            return Err(document.error(value, "this key is given twice"));
        }
        if key == "x-quoted" && document.is_schema(tree) && !matches!(value.value, Value::Bool(_)) {
            return Err(document.error(value, "must be true or false"));
        }
    }
    tree.parts().try_for_each(|part| refuse_slips(document, part))
}

fn without_annotations(document: &Document<'_>, tree: &Tree) -> Plain {
    match &tree.value {
        Value::List(items) => items.iter().map(|item| without_annotations(document, item)).collect(),
        Value::Object(members) => {
            let kept =
                members.iter().filter(|(key, _)| !(document.is_schema(tree) && is_among(ANNOTATIONS, key)));
            kept.map(|(key, value)| (key.to_string(), without_annotations(document, value))).collect()
        }
        _ => tree.to_plain(Style::Whole),
    }
}

fn violations(validator: &Validator, tree: &Tree) -> Vec<Violation> {
    let value = tree.to_plain(Style::Whole);
    let mut found = Vec::new();
    if !validator.is_valid(&value) {
        for error in validator.iter_errors(&value) {
            explain(&error, tree, &mut found);
        }
        // It is the verdict that counts, whatever can be said of it.
        if found.is_empty() {
            found.push(Violation::of(ViolationKind::Schema, "", "does not satisfy its schema"));
        }
    }
    found
}

fn explain(error: &ValidationError<'_>, tree: &Tree, found: &mut Vec<Violation>) {
    if found.len() == MOST_VIOLATIONS {
        return;
    }
    let said = |error: &ValidationError<'_>| error.masked_with("it").to_string();
    let message = match error.kind() {
        Kind::AnyOf { context } | Kind::OneOfNotValid { context } => {
            let is_another_form = |fault: &ValidationError<'_>| match fault.kind() {
                Kind::Type { .. } => fault.instance_path() == error.instance_path(),
                kind => matches!(kind, Kind::Constant { .. } | Kind::Enum { .. }),
            };
            let meant: Vec<_> = context.iter().filter(|faults| !faults.iter().any(is_another_form)).collect();
            if let [faults] = meant[..] {
                return faults.iter().for_each(|fault| explain(fault, tree, found));
            }
            let reasons: Vec<_> =
                context.iter().filter_map(|faults| faults.first()).take(5).map(said).collect();
            format!("must fit one of its alternatives, but: {}", reasons.join("; "))
        }
        Kind::OneOfMultipleValid { .. } => {
            "must fit exactly one of its alternatives, but fits several".to_owned()
        }
        _ => said(error),
    };
    found.push(Violation::of(
        ViolationKind::Schema,
        &tree.wire_path(error.instance_path().as_str()),
        message,
    ));
}
