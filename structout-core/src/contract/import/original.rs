//! The schema as it was written, which every value is held to.

use std::panic::AssertUnwindSafe;
use std::sync::LazyLock;

use jsonschema::error::ValidationErrorKind as Kind;
use jsonschema::{Draft, ValidationError, Validator};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use regex::{Captures, Regex};
use serde_json::{Map, Value as Plain};

use super::conjunction::KINDS;
use super::document::{Document, is_among};
use crate::check::{Violation, ViolationKind};
use crate::contract::{Original, SchemaError};
use crate::fingerprint::fingerprint;
use crate::tree::{Style, Tree, Value};

const MOST_VIOLATIONS: usize = 100;
/// To say what is wrong, the validator follows every branch at every level. Past so many ways it gives its verdict alone.
const MOST_WAYS: usize = 20_000;

const NOT_IN_A_URI: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'<')
    .add(b'>')
    .add(b'[')
    .add(b']')
    .add(b'{')
    .add(b'}')
    .add(b'|')
    .add(b'^')
    .add(b'`')
    .add(b'\\');

/// What a structural fingerprint leaves out. Bundles and checkpoints hold those, so this may not change.
const ANNOTATIONS: &str = "title description default examples deprecated $comment";

pub(super) fn compile(document: &Document<'_>) -> Result<Original, SchemaError> {
    let mut schema = regular(document, document.root);
    // People spell the address of a draft in many ways.
    let named = schema
        .as_object_mut()
        .and_then(|keywords| keywords.remove("$schema"));
    let named = named.as_ref().and_then(Plain::as_str).unwrap_or_default();
    let drafts = [
        ("draft-04", Draft::Draft4),
        ("draft-06", Draft::Draft6),
        ("draft-07", Draft::Draft7),
        ("2019-09", Draft::Draft201909),
        ("2020-12", Draft::Draft202012),
    ];
    let build = |draft| {
        jsonschema::options()
            .offline()
            .with_draft(draft)
            .should_validate_formats(true)
            .build(&schema)
    };
    let validator = match drafts.into_iter().find(|(name, _)| named.contains(name)) {
        Some((_, draft)) => build(draft),
        // That one still takes a list for `items`.
        None => build(Draft::Draft202012).or_else(|error| {
            match error.instance_path().as_str().ends_with("/items") {
                true => build(Draft::Draft201909),
                false => Err(error),
            }
        }),
    };
    let validator = AssertUnwindSafe(validator.map_err(|error| {
        let cause = match error.kind() {
            Kind::AnyOf { .. } if error.instance_path().as_str().ends_with("/type") => {
                format!("the types are {}", KINDS.join(", "))
            }
            _ => error.masked_with("it").to_string(),
        };
        let message = format!("this is not valid in a JSON Schema: {cause}");
        SchemaError::new(message).at(format!("#{}", error.instance_path()))
    })?);
    let mut structure = without_annotations(document, document.root);
    structure.sort_all_objects();
    let branching = document.branching();
    Ok(Original {
        fingerprint: fingerprint([document.root.to_reply(None).as_str()]),
        structure: fingerprint([structure.to_string().as_str()]),
        check: Box::new(move |tree| violations(&validator, branching, tree)),
    })
}

/// The schema with the spellings that people use, and that the validator refuses, made regular.
fn regular(document: &Document<'_>, tree: &Tree) -> Plain {
    static HYPHEN_AFTER_CLASS: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"(\\[wds])-|\\.").ok());
    let mut keywords: Map<_, _> = match &tree.value {
        Value::List(items) => return items.iter().map(|item| regular(document, item)).collect(),
        Value::Object(members) => members
            .iter()
            .map(|(key, value)| (key.to_string(), regular(document, value)))
            .collect(),
        _ => return tree.to_plain(Style::Whole),
    };
    if !document.is_schema(tree) {
        return keywords.into();
    }
    if let Some((address, fragment)) = tree
        .get("$ref")
        .and_then(Tree::text)
        .and_then(|text| text.split_once('#'))
    {
        let fragment = utf8_percent_encode(fragment, NOT_IN_A_URI);
        keywords.insert("$ref".into(), format!("{address}#{fragment}").into());
    }
    // JavaScript takes `[\w-.]`.
    if let Some((source, hyphens)) = tree
        .get("pattern")
        .and_then(Tree::text)
        .zip(HYPHEN_AFTER_CLASS.as_ref())
    {
        let escape = |found: &Captures<'_>| {
            found.get(1).map_or(found[0].to_owned(), |class| {
                format!(r"{}\x2d", class.as_str())
            })
        };
        keywords.insert("pattern".into(), hyphens.replace_all(source, escape).into());
    }
    // OpenAPI 3.0 has these as flags, as draft 4 does.
    for (flag, bound) in [
        ("exclusiveMinimum", "minimum"),
        ("exclusiveMaximum", "maximum"),
    ] {
        if !document.is_before_2019 && keywords.get(flag).is_some_and(Plain::is_boolean) {
            let is_set = keywords.remove(flag) == Some(true.into());
            keywords.extend(
                keywords
                    .get(bound)
                    .cloned()
                    .filter(|_| is_set)
                    .map(|bound| (flag.to_owned(), bound)),
            );
        }
    }
    keywords.into()
}

fn without_annotations(document: &Document<'_>, tree: &Tree) -> Plain {
    match &tree.value {
        Value::List(items) => items
            .iter()
            .map(|item| without_annotations(document, item))
            .collect(),
        Value::Object(members) => {
            let kept = members
                .iter()
                .filter(|(key, _)| !(document.is_schema(tree) && is_among(ANNOTATIONS, key)));
            kept.map(|(key, value)| (key.to_string(), without_annotations(document, value)))
                .collect()
        }
        _ => tree.to_plain(Style::Whole),
    }
}

fn depth(tree: &Tree) -> u32 {
    tree.parts().map(|part| depth(part) + 1).max().unwrap_or(0)
}

fn violations(validator: &Validator, branching: usize, tree: &Tree) -> Vec<Violation> {
    let value = tree.to_plain(Style::Whole);
    let mut found = Vec::new();
    if !validator.is_valid(&value) {
        if branching.saturating_pow(depth(tree)) <= MOST_WAYS {
            for error in validator.iter_errors(&value) {
                explain(&error, tree, &mut found);
            }
        }
        if found.is_empty() {
            found.push(Violation::of(
                ViolationKind::Schema,
                "",
                "breaks a demand in its schema's descriptions",
            ));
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
            let meant: Vec<_> = context
                .iter()
                .filter(|faults| !faults.iter().any(is_another_form))
                .collect();
            if let [faults] = meant[..] {
                return faults.iter().for_each(|fault| explain(fault, tree, found));
            }
            let reasons: Vec<_> = context
                .iter()
                .filter_map(|faults| faults.first())
                .take(5)
                .map(said)
                .collect();
            format!(
                "must fit one of its alternatives, but: {}",
                reasons.join("; ")
            )
        }
        Kind::OneOfMultipleValid { .. } => {
            "must fit exactly one of its alternatives, but fits several".to_owned()
        }
        Kind::Contains => "has too few or too many of the items that it must contain".to_owned(),
        _ => said(error),
    };
    found.push(Violation::of(
        ViolationKind::Schema,
        &tree.wire_path(error.instance_path().as_str()),
        message,
    ));
}
