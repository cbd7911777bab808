//! Compares two saved schemas.

use std::cmp::Ordering;
use std::collections::{BTreeSet, HashSet};
use std::fmt;

use serde::Serialize;
use serde_json::Value;

/// Every difference between two schemas.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Diff {
    /// The differences, by path.
    pub changes: Vec<Change>,
}

/// One difference between two schemas.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// Where it is, such as `items[].price`. Empty for the root.
    pub path: String,
    /// What changed.
    pub what: String,
    /// A program built on the old type may be unable to read new values.
    pub breaks_old_readers: bool,
    /// The new type may be unable to read values that were stored with the old one.
    pub breaks_old_data: bool,
}

/// One of the two texts is not a JSON Schema.
#[derive(Clone, Debug)]
pub struct DiffError(String);

/// Compares two schemas of the same dialect, given as JSON text. A saved tool definition works too.
///
/// # Errors
/// If either is not a JSON object.
pub fn diff(old: &str, new: &str) -> Result<Diff, DiffError> {
    let read = |which, text: &str| match serde_json::from_str::<Value>(
        text.trim_start_matches('\u{feff}'),
    ) {
        Ok(json) if json.is_object() => Ok(json
            .pointer("/function/parameters")
            .cloned()
            .unwrap_or(json)),
        Ok(_) => Err(DiffError(format!(
            "the {which} schema is not a JSON object"
        ))),
        Err(error) => Err(DiffError(format!(
            "the {which} schema is not JSON: {error}"
        ))),
    };
    let (old, new) = (read("old", old)?, read("new", new)?);
    let mut differ = Differ {
        old: &old,
        new: &new,
        seen: HashSet::new(),
        depth: 0,
        diff: Diff::default(),
    };
    differ.compare(&old, &new, "");
    Ok(differ.diff)
}

impl Diff {
    /// Whether any change breaks old readers or old data.
    pub fn is_breaking(&self) -> bool {
        self.changes
            .iter()
            .any(|change| change.breaks_old_readers || change.breaks_old_data)
    }
}

/// Which values a change adds or takes away.
#[derive(Clone, Copy, PartialEq)]
enum Effect {
    Neither,
    Widens,
    Narrows,
    Both,
}

struct Differ<'a> {
    old: &'a Value,
    new: &'a Value,
    seen: HashSet<(*const Value, *const Value)>,
    depth: usize,
    diff: Diff,
}

const MAX_DEPTH: usize = 256;

/// The alternatives of a schema, with references followed.
fn branches<'a>(schema: &'a Value, root: &'a Value) -> Vec<&'a Value> {
    let (mut found, mut pending, mut seen) = (Vec::new(), vec![schema], HashSet::new());
    while let Some(schema) = pending.pop() {
        let target = schema["$ref"]
            .as_str()
            .and_then(|target| root.pointer(target.strip_prefix('#')?));
        match (target, schema["anyOf"].as_array()) {
            _ if !seen.insert(std::ptr::from_ref(schema)) => {}
            (Some(target), _) => pending.push(target),
            (None, Some(parts)) => pending.extend(parts.iter().rev()),
            (None, None) => found.push(schema),
        }
    }
    found
}

/// The lines of a description that state constraints, or the others.
fn sentences(schema: &Value, demands: bool) -> impl Iterator<Item = &str> {
    let lines = schema["description"].as_str().unwrap_or_default().lines();
    lines.filter(move |line| line.starts_with("Must ") == demands)
}

fn names(schema: &Value) -> BTreeSet<&str> {
    schema["properties"]
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, _)| name.as_str())
        .collect()
}

/// What tells a branch from the others of its union: its type, and its tag or its fields.
fn label(schema: &Value) -> String {
    let mut properties = schema["properties"].as_object().into_iter().flatten();
    match properties.find_map(|(name, property)| {
        Some((
            name,
            property["enum"]
                .as_array()
                .filter(|options| options.len() == 1)?,
        ))
    }) {
        Some((name, options)) => format!("{name} = {}", options[0]),
        None if schema["properties"].is_object() => {
            format!("object {{{}}}", Vec::from_iter(names(schema)).join(", "))
        }
        None => schema["type"].as_str().unwrap_or("any value").to_owned(),
    }
}

impl<'a> Differ<'a> {
    fn note(&mut self, path: &str, what: String, effect: Effect) {
        self.diff.changes.push(Change {
            path: path.to_owned(),
            what,
            breaks_old_readers: matches!(effect, Effect::Widens | Effect::Both),
            breaks_old_data: matches!(effect, Effect::Narrows | Effect::Both),
        });
    }

    fn compare(&mut self, old: &'a Value, new: &'a Value, path: &str) {
        self.descriptions(old, new, path);
        self.demands(old, new, path);
        if self.depth == MAX_DEPTH {
            return self.note(
                path,
                format!("nested over {MAX_DEPTH} deep, and not compared"),
                Effect::Both,
            );
        }
        let (mut removed, mut added) = (branches(old, self.old), branches(new, self.new));
        let solid = |branches: &[&Value]| {
            branches
                .iter()
                .filter(|branch| branch["type"] != "null")
                .count()
        };
        let lone = solid(&removed) == 1 && solid(&added) == 1;
        let mut pairs = Vec::new();
        removed.retain(|old| {
            let partner = |new: &&Value| {
                label(old) == label(new) || (lone && old["type"] != "null" && new["type"] != "null")
            };
            added
                .iter()
                .position(partner)
                .map(|at| pairs.push((*old, added.remove(at))))
                .is_none()
        });
        removed.into_iter().for_each(|gone| {
            self.note(
                path,
                format!("no longer allows {}", label(gone)),
                Effect::Narrows,
            )
        });
        added.into_iter().for_each(|fresh| {
            self.note(path, format!("now allows {}", label(fresh)), Effect::Widens)
        });
        self.depth += 1;
        for (was, is) in pairs {
            if !self.seen.insert((was, is)) {
                continue;
            }
            if !std::ptr::eq(was, old) && !std::ptr::eq(is, new) {
                self.descriptions(was, is, path);
            }
            self.branch(was, is, path);
        }
        self.depth -= 1;
    }

    fn descriptions(&mut self, old: &Value, new: &Value, path: &str) {
        if !sentences(old, false).eq(sentences(new, false)) {
            self.note(path, "the description changed".into(), Effect::Neither);
        }
    }

    /// Constraints that the dialect has no keyword for. A changed one shows as one removed and one added.
    fn demands(&mut self, old: &'a Value, new: &'a Value, path: &str) {
        let all = |schema: &'a Value, root: &'a Value| -> BTreeSet<&'a str> {
            branches(schema, root)
                .into_iter()
                .chain([schema])
                .flat_map(|part| sentences(part, true))
                .collect()
        };
        let (was, is) = (all(old, self.old), all(new, self.new));
        was.difference(&is)
            .for_each(|gone| self.note(path, format!("{gone:?} was removed"), Effect::Widens));
        is.difference(&was)
            .for_each(|fresh| self.note(path, format!("{fresh:?} was added"), Effect::Narrows));
    }

    fn branch(&mut self, old: &'a Value, new: &'a Value, path: &str) {
        if old["type"] != new["type"] {
            let effect = match (old["type"].as_str(), new["type"].as_str()) {
                (Some("integer"), Some("number")) | (_, None) => Effect::Widens,
                (Some("number"), Some("integer")) | (None, _) => Effect::Narrows,
                _ => Effect::Both,
            };
            return self.note(
                path,
                format!("the type changed from {} to {}", old["type"], new["type"]),
                effect,
            );
        }
        self.keywords(old, new, path);
        self.properties(old, new, path);
        for (keyword, step) in [
            ("items", "[]"),
            ("additionalProperties", "[]"),
            ("propertyNames", "[key]"),
        ] {
            let open = |schema: &'a Value| {
                if schema[keyword].is_object() {
                    &schema[keyword]
                } else {
                    &Value::Null
                }
            };
            if old[keyword].is_object() || new[keyword].is_object() {
                self.compare(open(old), open(new), &format!("{path}{step}"));
            }
        }
        let members = |schema: &'a Value| schema["prefixItems"].as_array().into_iter().flatten();
        for (at, (old, new)) in members(old).zip(members(new)).enumerate() {
            self.compare(old, new, &format!("{path}[{at}]"));
        }
    }

    fn keywords(&mut self, old: &Value, new: &Value, path: &str) {
        const LOWER: [&str; 5] = [
            "minimum",
            "exclusiveMinimum",
            "minLength",
            "minItems",
            "minProperties",
        ];
        const UPPER: [&str; 5] = [
            "maximum",
            "exclusiveMaximum",
            "maxLength",
            "maxItems",
            "maxProperties",
        ];
        for keyword in LOWER.into_iter().chain(UPPER).chain([
            "pattern",
            "format",
            "uniqueItems",
            "const",
            "enum",
        ]) {
            let (was, is) = (&old[keyword], &new[keyword]);
            match (was, is) {
                _ if was == is => {}
                // A saved schema may spell out a 64-bit integer's own bounds, which strict dialects now leave out.
                (_, Value::Null) if *was == u64::MAX || *was == i64::MAX || *was == i64::MIN => {}
                (Value::Null, _) => {
                    self.note(path, format!("{keyword} {is} was added"), Effect::Narrows)
                }
                (_, Value::Null) => {
                    self.note(path, format!("{keyword} {was} was removed"), Effect::Widens)
                }
                (Value::Array(was), Value::Array(is)) => {
                    for gone in was.iter().filter(|option| !is.contains(option)) {
                        self.note(path, format!("no longer allows {gone}"), Effect::Narrows);
                    }
                    for fresh in is.iter().filter(|option| !was.contains(option)) {
                        self.note(path, format!("now allows {fresh}"), Effect::Widens);
                    }
                }
                _ => {
                    let effect = match was
                        .as_f64()
                        .zip(is.as_f64())
                        .and_then(|(was, is)| is.partial_cmp(&was))
                    {
                        None | Some(Ordering::Equal) => Effect::Both,
                        Some(order) if order.is_gt() == LOWER.contains(&keyword) => Effect::Narrows,
                        Some(_) => Effect::Widens,
                    };
                    self.note(
                        path,
                        format!("{keyword} changed from {was} to {is}"),
                        effect,
                    );
                }
            }
        }
    }

    fn properties(&mut self, old: &'a Value, new: &'a Value, path: &str) {
        let needs = |schema: &Value, root, name: &str| {
            schema["required"]
                .as_array()
                .is_some_and(|required| required.iter().any(|field| field == name))
                && branches(&schema["properties"][name], root)
                    .iter()
                    .all(|branch| branch["type"] != "null")
        };
        // Strict dialects close every object, while serde ignores unknown fields unless it is told not to.
        let denies = |schema: &Value, root: &Value| {
            root["$schema"].is_string() && schema["additionalProperties"] == false
        };
        let effect = |readers, data| match (readers, data) {
            (false, false) => Effect::Neither,
            (true, false) => Effect::Widens,
            (false, true) => Effect::Narrows,
            (true, true) => Effect::Both,
        };
        let required = |schema: &Value, name: &str| {
            schema["required"]
                .as_array()
                .is_some_and(|all| all.iter().any(|field| field == name))
        };
        for name in names(old).union(&names(new)) {
            let path = if path.is_empty() {
                (*name).to_owned()
            } else {
                format!("{path}.{name}")
            };
            match (old["properties"].get(name), new["properties"].get(name)) {
                (Some(was), Some(is)) => {
                    let (before, after) = (needs(old, self.old, name), needs(new, self.new, name));
                    if required(old, name) != required(new, name) && before != after {
                        self.note(
                            &path,
                            format!("is {} required", if after { "now" } else { "no longer" }),
                            effect(before, after),
                        );
                    }
                    self.compare(was, is, &path);
                }
                (None, _) => self.note(
                    &path,
                    "the field was added".into(),
                    effect(denies(old, self.old), needs(new, self.new, name)),
                ),
                (_, None) => self.note(
                    &path,
                    "the field was removed".into(),
                    effect(needs(old, self.old, name), denies(new, self.new)),
                ),
            }
        }
        if denies(old, self.old) != denies(new, self.new) {
            self.note(
                path,
                "`deny_unknown_fields` changed".into(),
                Effect::Neither,
            );
        }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdict = match (self.breaks_old_readers, self.breaks_old_data) {
            (false, false) => "safe",
            (true, false) => "breaks old readers",
            (false, true) => "breaks old data",
            (true, true) => "breaks old readers and old data",
        };
        write!(
            f,
            "{}: {} ({verdict})",
            if self.path.is_empty() {
                "(root)"
            } else {
                &self.path
            },
            self.what
        )
    }
}

impl fmt::Display for Diff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.changes.is_empty() {
            return f.write_str("no changes");
        }
        f.write_str(
            &self
                .changes
                .iter()
                .map(Change::to_string)
                .collect::<Vec<_>>()
                .join("\n"),
        )
    }
}

impl fmt::Display for DiffError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for DiffError {}
