//! Validates values against an imported JSON Schema as it was written, and turns the validator's
//! errors into violations.

use std::panic::AssertUnwindSafe;
use std::sync::LazyLock;

use jsonschema::error::ValidationErrorKind as Kind;
use jsonschema::{Draft, ValidationError, Validator};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use regex::{Captures, Regex};
use serde_json::{Map, Value as Plain};

use super::RULES;
use super::conjunction::KINDS;
use super::document::{Document, is_among};
use super::formats::with_later_formats;
use crate::contract::{Original, SchemaError};
use crate::fingerprint::fingerprint;
use crate::tree::{Style, Tree, Value};
use crate::violation::{Violation, ViolationKind};

/// The maximum number of violations that are reported for one value.
const MAX_VIOLATIONS: usize = 100;
/// The most paths through a schema's unions that are followed to explain a failure. The validator
/// tries every branch at every level, so past this limit it is asked only whether a value is valid.
const MAX_EXPLAINED_PATHS: usize = 20_000;
/// The maximum number of a union's branches whose errors one violation lists.
const MAX_LISTED_BRANCHES: usize = 5;

/// The characters that have to be percent-encoded in the fragment of a `$ref`.
const FRAGMENT_ESCAPES: &AsciiSet = &CONTROLS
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

/// The keywords that a structural fingerprint leaves out. Saved bundles and checkpoints store those
/// fingerprints, so this list must not change.
const ANNOTATIONS: &str = "title description default examples deprecated $comment";

/// Compiles a document into its validator and its fingerprints.
pub(super) fn compile(document: &Document<'_>) -> Result<Original, SchemaError> {
    let validator = AssertUnwindSafe(build_validator(document)?);
    let branching = document.branching_factor();

    let mut structure = without_annotations(document, document.root);
    structure.sort_all_objects();

    Ok(Original {
        fingerprint: fingerprint([document.root.to_reply(None).as_str()]),
        structure: fingerprint([structure.to_string().as_str()]),
        check: Box::new(move |tree| violations(&validator, branching, tree)),
    })
}

/// Builds a validator for the draft that the document names, or else for the latest one.
fn build_validator(document: &Document<'_>) -> Result<Validator, SchemaError> {
    let mut schema = normalize(document, document.root);

    // People write a draft's URL in many ways, so it is matched here and not passed to the
    // validator.
    let url = schema
        .as_object_mut()
        .and_then(|keywords| keywords.remove("$schema"));
    let url = url.as_ref().and_then(Plain::as_str).unwrap_or_default();
    let drafts = [
        ("draft-04", Draft::Draft4),
        ("draft-06", Draft::Draft6),
        ("draft-07", Draft::Draft7),
        ("2019-09", Draft::Draft201909),
        ("2020-12", Draft::Draft202012),
    ];

    let build = |draft| {
        let options = match draft {
            Draft::Draft4 | Draft::Draft6 => with_later_formats(jsonschema::options()),
            _ => jsonschema::options(),
        };
        #[cfg(feature = "rules")]
        let options = super::rules::with_keyword(options);
        options
            .offline()
            .with_draft(draft)
            .should_validate_formats(true)
            .build(&schema)
    };
    let validator = match drafts.into_iter().find(|(name, _)| url.contains(name)) {
        Some((_, draft)) => build(draft),
        None => match build(Draft::Draft202012) {
            // Draft 2019-09 still accepts a list for `items`.
            Err(error) if error.instance_path().as_str().ends_with("/items") => {
                build(Draft::Draft201909)
            }
            result => result,
        },
    };
    validator.map_err(|error| invalid_schema(&error))
}

/// Converts the validator's error about the schema itself.
fn invalid_schema(error: &ValidationError<'_>) -> SchemaError {
    let cause = match error.kind() {
        Kind::AnyOf { .. } if error.instance_path().as_str().ends_with("/type") => {
            format!("the types are {}", KINDS.join(", "))
        }
        _ => error.masked_with("it").to_string(),
    };
    let message = format!("this is not valid in a JSON Schema: {cause}");
    SchemaError::new(message).at(format!("#{}", error.instance_path()))
}

/// Corrects the common irregularities that the validator would reject, such as a space in a `$ref`.
fn normalize(document: &Document<'_>, tree: &Tree) -> Plain {
    let mut keywords: Map<_, _> = match &tree.value {
        Value::List(items) => return items.iter().map(|item| normalize(document, item)).collect(),
        Value::Object(members) => members
            .iter()
            .map(|(key, value)| (key.to_string(), normalize(document, value)))
            .collect(),
        _ => return tree.to_plain(Style::Verbatim),
    };
    if !document.is_schema(tree) {
        return keywords.into();
    }

    if let Some(reference) = tree.get("$ref").and_then(Tree::text)
        && let Some((address, fragment)) = reference.split_once('#')
    {
        let fragment = utf8_percent_encode(fragment, FRAGMENT_ESCAPES);
        keywords.insert("$ref".into(), format!("{address}#{fragment}").into());
    }
    if let Some(source) = tree.get("pattern").and_then(Tree::text) {
        keywords.insert("pattern".into(), escape_hyphens(source).into());
    }
    if !document.is_before_2019 {
        convert_exclusive_flags(&mut keywords);
    }
    keywords.into()
}

/// Escapes each hyphen that follows a class shorthand. JavaScript accepts `[\w-.]`, but Rust reads
/// it as an invalid range.
fn escape_hyphens(pattern: &str) -> String {
    static HYPHEN_AFTER_CLASS: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"(\\[wds])-|\\.").ok());
    let Some(hyphens) = HYPHEN_AFTER_CLASS.as_ref() else {
        return pattern.to_owned();
    };

    let escape = |found: &Captures<'_>| match found.get(1) {
        Some(class) => format!(r"{}\x2d", class.as_str()),
        None => found[0].to_owned(),
    };
    hyphens.replace_all(pattern, escape).into_owned()
}

/// Turns a boolean `exclusiveMinimum` or `exclusiveMaximum`, as OpenAPI 3.0 and draft 4 write them,
/// into the bound that later drafts expect.
fn convert_exclusive_flags(keywords: &mut Map<String, Plain>) {
    for (flag, bound) in [
        ("exclusiveMinimum", "minimum"),
        ("exclusiveMaximum", "maximum"),
    ] {
        let Some(is_exclusive) = keywords.get(flag).and_then(Plain::as_bool) else {
            continue;
        };
        keywords.remove(flag);
        if is_exclusive && let Some(bound) = keywords.get(bound).cloned() {
            keywords.insert(flag.to_owned(), bound);
        }
    }
}

/// Returns the schema without the keywords in [`ANNOTATIONS`].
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
        _ => tree.to_plain(Style::Verbatim),
    }
}

/// Returns how deeply a value is nested. A scalar has depth zero.
fn depth(tree: &Tree) -> u32 {
    tree.parts().map(|part| depth(part) + 1).max().unwrap_or(0)
}

/// Validates a value. An invalid one always gives at least one violation. `branching` is the
/// schema's [`Document::branching_factor`].
fn violations(validator: &Validator, branching: usize, tree: &Tree) -> Vec<Violation> {
    let value = tree.to_plain(Style::Verbatim);
    let mut found = Vec::new();
    if validator.is_valid(&value) {
        return found;
    }

    if branching.saturating_pow(depth(tree)) <= MAX_EXPLAINED_PATHS {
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
    found
}

/// Adds the violations for one validation error to `found`. Their messages leave the value out.
fn explain(error: &ValidationError<'_>, tree: &Tree, found: &mut Vec<Violation>) {
    if found.len() == MAX_VIOLATIONS {
        return;
    }

    let message_of = |error: &ValidationError<'_>| error.masked_with("it").to_string();
    let path = || tree.wire_path(error.instance_path().as_str());
    let message = match error.kind() {
        Kind::Custom { keyword, message } if keyword == RULES => {
            // The document itself may break the rule, and then a person has to decide.
            let mut violation = Violation::of(ViolationKind::Rule, &path(), message);
            violation.may_be_meant = true;
            return found.push(violation);
        }
        Kind::AnyOf { context } | Kind::OneOfNotValid { context } => {
            // If only one branch has the value's type and tag, the model meant that branch, so only
            // its errors are reported.
            let is_another_form = |inner: &ValidationError<'_>| match inner.kind() {
                Kind::Type { .. } => inner.instance_path() == error.instance_path(),
                kind => matches!(kind, Kind::Constant { .. } | Kind::Enum { .. }),
            };
            let meant: Vec<_> = context
                .iter()
                .filter(|errors| !errors.iter().any(is_another_form))
                .collect();
            if let [errors] = meant[..] {
                return errors.iter().for_each(|inner| explain(inner, tree, found));
            }

            let reasons: Vec<_> = context
                .iter()
                .filter_map(|errors| errors.first())
                .take(MAX_LISTED_BRANCHES)
                .map(message_of)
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
        _ => message_of(error),
    };
    found.push(Violation::of(ViolationKind::Schema, &path(), message));
}
