//! Compares two saved schemas, and says which changes break compatibility.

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
    /// The path of the changed field or item, such as `items[].price`. It is empty for the root.
    pub path: String,
    /// A description of the change.
    pub what: String,
    /// True if a program built on the old type may be unable to read new values.
    pub breaks_old_readers: bool,
    /// True if the new type may be unable to read values that were stored with the old one.
    pub breaks_old_data: bool,
}

/// The error from [`diff`] when one of the two texts is not a JSON Schema.
#[derive(Clone, Debug)]
pub struct DiffError(String);

/// Compares two schemas of the same dialect, given as JSON text. A saved tool definition works too.
///
/// # Errors
/// Fails if either text is not a JSON object.
pub fn diff(old: &str, new: &str) -> Result<Diff, DiffError> {
    let old = parse_schema("old", old)?;
    let new = parse_schema("new", new)?;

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

/// Parses a schema, or takes it out of a tool definition. `which` names the text in an error.
fn parse_schema(which: &str, text: &str) -> Result<Value, DiffError> {
    let json: Value = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| DiffError(format!("the {which} schema is not JSON: {error}")))?;
    if !json.is_object() {
        return Err(DiffError(format!(
            "the {which} schema is not a JSON object"
        )));
    }
    Ok(json
        .pointer("/function/parameters")
        .cloned()
        .unwrap_or(json))
}

impl Diff {
    /// Returns true if any change breaks old readers or old data.
    pub fn is_breaking(&self) -> bool {
        self.changes
            .iter()
            .any(|change| change.breaks_old_readers || change.breaks_old_data)
    }
}

/// How a change alters the set of allowed values.
#[derive(Clone, Copy, PartialEq)]
enum Effect {
    /// The same values are allowed.
    Neither,
    /// More values are allowed, which breaks old readers.
    Widens,
    /// Fewer values are allowed, which breaks old data.
    Narrows,
    /// Some values are newly allowed, and others no longer are.
    Both,
}

impl Effect {
    fn new(widens: bool, narrows: bool) -> Self {
        match (widens, narrows) {
            (false, false) => Self::Neither,
            (true, false) => Self::Widens,
            (false, true) => Self::Narrows,
            (true, true) => Self::Both,
        }
    }
}

/// Walks two schemas side by side and collects their differences.
struct Differ<'a> {
    /// The root of the old schema, in which its references are resolved.
    old: &'a Value,
    /// The root of the new schema.
    new: &'a Value,
    /// The pairs of branches that have been compared, so that recursive schemas end.
    seen: HashSet<(*const Value, *const Value)>,
    /// The current nesting, which counts toward [`MAX_DEPTH`].
    depth: usize,
    diff: Diff,
}

/// The depth past which schemas are not compared, and are reported as changed.
const MAX_DEPTH: usize = 256;

const LOWER_BOUNDS: [&str; 5] = [
    "minimum",
    "exclusiveMinimum",
    "minLength",
    "minItems",
    "minProperties",
];
const UPPER_BOUNDS: [&str; 5] = [
    "maximum",
    "exclusiveMaximum",
    "maxLength",
    "maxItems",
    "maxProperties",
];
/// The compared keywords that are not bounds.
const OTHER_CONSTRAINTS: [&str; 5] = ["pattern", "format", "uniqueItems", "const", "enum"];

/// Returns the alternatives of a schema, with references followed and `anyOf` expanded.
fn branches<'a>(schema: &'a Value, root: &'a Value) -> Vec<&'a Value> {
    let mut found = Vec::new();
    let mut pending = vec![schema];
    let mut seen = HashSet::new();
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

/// Pairs each old branch with the new one that has the same label, and leaves the unpaired
/// branches in the two lists. If each side has one branch besides null, those two always pair.
fn take_pairs<'a>(
    old: &mut Vec<&'a Value>,
    new: &mut Vec<&'a Value>,
) -> Vec<(&'a Value, &'a Value)> {
    let is_not_null = |branch: &Value| branch["type"] != "null";
    let has_one = |branches: &[&Value]| branches.iter().filter(|one| is_not_null(one)).count() == 1;
    let is_one_to_one = has_one(old) && has_one(new);

    let mut pairs = Vec::new();
    for was in std::mem::take(old) {
        let is_partner = |is: &&Value| {
            label(was) == label(is) || (is_one_to_one && is_not_null(was) && is_not_null(is))
        };
        match new.iter().position(is_partner) {
            Some(index) => pairs.push((was, new.remove(index))),
            None => old.push(was),
        }
    }
    pairs
}

/// Iterates over the lines of a schema's description.
fn description_lines(schema: &Value) -> impl Iterator<Item = &str> {
    schema["description"].as_str().unwrap_or_default().lines()
}

/// Returns true if a description's line states a constraint, as `describe.rs` writes them.
fn is_requirement(line: &str) -> bool {
    line.starts_with("Must ")
}

fn property_names(schema: &Value) -> BTreeSet<&str> {
    schema["properties"]
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, _)| name.as_str())
        .collect()
}

/// Returns what tells a branch from the others of its union: its tag, or else its fields' names,
/// or else its type.
fn label(schema: &Value) -> String {
    let Some(properties) = schema["properties"].as_object() else {
        return schema["type"].as_str().unwrap_or("any value").to_owned();
    };
    for (name, property) in properties {
        if let Some([tag]) = property["enum"].as_array().map(Vec::as_slice) {
            return format!("{name} = {tag}");
        }
    }
    format!(
        "object {{{}}}",
        Vec::from_iter(property_names(schema)).join(", ")
    )
}

/// Returns true if `required` lists the property.
fn is_required(schema: &Value, name: &str) -> bool {
    schema["required"]
        .as_array()
        .is_some_and(|required| required.iter().any(|field| field == name))
}

/// Returns true if the property is required and cannot be null, so that serde needs a value.
fn needs_value(schema: &Value, root: &Value, name: &str) -> bool {
    is_required(schema, name)
        && branches(&schema["properties"][name], root)
            .iter()
            .all(|branch| branch["type"] != "null")
}

/// Returns true if the type has `deny_unknown_fields`. Only the standard dialect shows this, and it
/// is known by its `$schema`. Strict dialects forbid other properties whatever serde does.
fn denies_unknown(schema: &Value, root: &Value) -> bool {
    root["$schema"].is_string() && schema["additionalProperties"] == false
}

/// Returns the effect of changing a keyword's value. A change of anything but a bound's size can
/// both allow and forbid values.
fn effect_of_change(keyword: &str, was: &Value, is: &Value) -> Effect {
    let (Some(was), Some(is)) = (was.as_f64(), is.as_f64()) else {
        return Effect::Both;
    };
    match is.partial_cmp(&was) {
        _ if OTHER_CONSTRAINTS.contains(&keyword) => Effect::Both,
        None | Some(Ordering::Equal) => Effect::Both,
        Some(order) if order.is_gt() == LOWER_BOUNDS.contains(&keyword) => Effect::Narrows,
        Some(_) => Effect::Widens,
    }
}

impl<'a> Differ<'a> {
    /// Adds a change to the diff.
    fn record(&mut self, path: &str, what: String, effect: Effect) {
        self.diff.changes.push(Change {
            path: path.to_owned(),
            what,
            breaks_old_readers: matches!(effect, Effect::Widens | Effect::Both),
            breaks_old_data: matches!(effect, Effect::Narrows | Effect::Both),
        });
    }

    /// Compares two schemas at `path`, each of which may be a union or a reference.
    fn compare(&mut self, old: &'a Value, new: &'a Value, path: &str) {
        self.compare_descriptions(old, new, path);
        self.compare_requirements(old, new, path);
        if self.depth == MAX_DEPTH {
            return self.record(
                path,
                format!("nested over {MAX_DEPTH} deep, and not compared"),
                Effect::Both,
            );
        }

        // Once the pairs are taken out, the two lists hold only the removed and the added branches.
        let mut removed = branches(old, self.old);
        let mut added = branches(new, self.new);
        let pairs = take_pairs(&mut removed, &mut added);
        for branch in removed {
            let what = format!("no longer allows {}", label(branch));
            self.record(path, what, Effect::Narrows);
        }
        for branch in added {
            self.record(
                path,
                format!("now allows {}", label(branch)),
                Effect::Widens,
            );
        }

        self.depth += 1;
        for (was, is) in pairs {
            if !self.seen.insert((was, is)) {
                continue;
            }
            // A branch that is the schema itself has had its description compared above.
            if !std::ptr::eq(was, old) && !std::ptr::eq(is, new) {
                self.compare_descriptions(was, is, path);
            }
            self.compare_branch(was, is, path);
        }
        self.depth -= 1;
    }

    /// Compares two descriptions, apart from the lines that state constraints.
    fn compare_descriptions(&mut self, old: &Value, new: &Value, path: &str) {
        let prose = |schema| description_lines(schema).filter(|line| !is_requirement(line));
        if prose(old).ne(prose(new)) {
            self.record(path, "the description changed".into(), Effect::Neither);
        }
    }

    /// Compares the constraints that descriptions state because the dialect has no keyword for
    /// them. A changed one shows as one removed and one added.
    fn compare_requirements(&mut self, old: &'a Value, new: &'a Value, path: &str) {
        let all = |schema: &'a Value, root: &'a Value| -> BTreeSet<&'a str> {
            branches(schema, root)
                .into_iter()
                .chain([schema])
                .flat_map(description_lines)
                .filter(|line| is_requirement(line))
                .collect()
        };
        let was = all(old, self.old);
        let is = all(new, self.new);

        for removed in was.difference(&is) {
            self.record(path, format!("{removed:?} was removed"), Effect::Widens);
        }
        for added in is.difference(&was) {
            self.record(path, format!("{added:?} was added"), Effect::Narrows);
        }
    }

    /// Compares two paired branches, and the schemas inside them.
    fn compare_branch(&mut self, old: &'a Value, new: &'a Value, path: &str) {
        if old["type"] != new["type"] {
            let effect = match (old["type"].as_str(), new["type"].as_str()) {
                (Some("integer"), Some("number")) | (_, None) => Effect::Widens,
                (Some("number"), Some("integer")) | (None, _) => Effect::Narrows,
                _ => Effect::Both,
            };
            return self.record(
                path,
                format!("the type changed from {} to {}", old["type"], new["type"]),
                effect,
            );
        }

        self.compare_keywords(old, new, path);
        self.compare_properties(old, new, path);

        for (keyword, step) in [
            ("items", "[]"),
            ("additionalProperties", "[]"),
            ("propertyNames", "[key]"),
        ] {
            let subschema = |schema: &'a Value| {
                if schema[keyword].is_object() {
                    &schema[keyword]
                } else {
                    &Value::Null
                }
            };
            if old[keyword].is_object() || new[keyword].is_object() {
                self.compare(subschema(old), subschema(new), &format!("{path}{step}"));
            }
        }

        let members = |schema: &'a Value| schema["prefixItems"].as_array().into_iter().flatten();
        for (index, (old, new)) in members(old).zip(members(new)).enumerate() {
            self.compare(old, new, &format!("{path}[{index}]"));
        }
    }

    /// Compares the constraints that are stated as keywords.
    fn compare_keywords(&mut self, old: &Value, new: &Value, path: &str) {
        for keyword in [LOWER_BOUNDS, UPPER_BOUNDS, OTHER_CONSTRAINTS]
            .into_iter()
            .flatten()
        {
            let was = &old[keyword];
            let is = &new[keyword];
            match (was, is) {
                _ if was == is => {}
                // A schema saved by an earlier release may state a 64-bit integer's own bounds,
                // which strict dialects leave out.
                (_, Value::Null) if *was == u64::MAX || *was == i64::MAX || *was == i64::MIN => {}
                (Value::Null, _) => {
                    self.record(path, format!("{keyword} {is} was added"), Effect::Narrows)
                }
                (_, Value::Null) => {
                    self.record(path, format!("{keyword} {was} was removed"), Effect::Widens)
                }
                (Value::Array(was), Value::Array(is)) => {
                    for removed in was.iter().filter(|option| !is.contains(option)) {
                        self.record(path, format!("no longer allows {removed}"), Effect::Narrows);
                    }
                    for added in is.iter().filter(|option| !was.contains(option)) {
                        self.record(path, format!("now allows {added}"), Effect::Widens);
                    }
                }
                _ => {
                    let effect = effect_of_change(keyword, was, is);
                    self.record(
                        path,
                        format!("{keyword} changed from {was} to {is}"),
                        effect,
                    );
                }
            }
        }
    }

    /// Compares the properties of two objects.
    fn compare_properties(&mut self, old: &'a Value, new: &'a Value, path: &str) {
        let old_denies = denies_unknown(old, self.old);
        let new_denies = denies_unknown(new, self.new);

        // serde reads an optional field that was renamed as missing, and reports nothing.
        let old_names = property_names(old);
        let new_names = property_names(new);
        let gained: Vec<_> = new_names.difference(&old_names).collect();

        for name in old_names.union(&new_names) {
            let path = if path.is_empty() {
                (*name).to_owned()
            } else {
                format!("{path}.{name}")
            };
            let old_needs = needs_value(old, self.old, name);
            let new_needs = needs_value(new, self.new, name);

            match (old["properties"].get(name), new["properties"].get(name)) {
                (Some(was), Some(is)) => {
                    if is_required(old, name) != is_required(new, name) && old_needs != new_needs {
                        let when = if new_needs { "now" } else { "no longer" };
                        let effect = Effect::new(old_needs, new_needs);
                        self.record(&path, format!("is {when} required"), effect);
                    }
                    self.compare(was, is, &path);
                }
                (None, _) => {
                    let effect = Effect::new(old_denies, new_needs);
                    self.record(&path, "the field was added".into(), effect);
                }
                (_, None) => {
                    let (what, loses_values) = match gained.first() {
                        Some(other) if !old_needs => (
                            format!(
                                "the field was removed; if it is now `{other}`, its stored values are lost"
                            ),
                            true,
                        ),
                        _ => ("the field was removed".to_owned(), new_denies),
                    };
                    self.record(&path, what, Effect::new(old_needs, loses_values));
                }
            }
        }

        if old_denies != new_denies {
            self.record(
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
        let path = if self.path.is_empty() {
            "(root)"
        } else {
            &self.path
        };
        write!(f, "{path}: {} ({verdict})", self.what)
    }
}

impl fmt::Display for Diff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.changes.is_empty() {
            return f.write_str("no changes");
        }
        let lines: Vec<_> = self.changes.iter().map(Change::to_string).collect();
        f.write_str(&lines.join("\n"))
    }
}

impl fmt::Display for DiffError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for DiffError {}
