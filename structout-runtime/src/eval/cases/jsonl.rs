//! Reads cases from JSON Lines.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Case, UncheckedCases};
use crate::eval::EvalError;

/// One line of a file, which is read more leniently than a [`Case`].
#[derive(Deserialize)]
struct Line {
    #[serde(default)]
    id: Value,
    input: Option<String>,
    #[serde(default)]
    expected: Value,
    tags: Option<BTreeSet<String>>,
    refusal: Option<bool>,
    tools: Option<BTreeSet<String>>,
    tool_arguments: Option<BTreeMap<String, Value>>,
    /// All other keys. `history` and `context` are among them, because a file may use those keys
    /// for data of its own, in another form.
    #[serde(flatten)]
    other: BTreeMap<String, Value>,
}

/// Reads a case from each line that is not blank, and notes the keys that were ignored.
pub(super) fn read(text: &str) -> Result<UncheckedCases, EvalError> {
    if text.trim_start().starts_with('[') {
        return Err(EvalError::new(
            "line 1: this is one JSON array; write one case a line, as `jq -c '.[]'` does",
        ));
    }

    let mut cases = UncheckedCases::default();
    let mut unknown = BTreeSet::new();
    for (index, line) in text.lines().enumerate() {
        if !line.trim().is_empty() {
            let location = format!("line {}", index + 1);
            let mut file = None;
            let case = parse_case(line, &mut file, &mut unknown);
            cases
                .files
                .extend(file.map(|file| (cases.rows.len(), file)));
            cases.rows.push((location, case));
        }
    }

    for key in unknown {
        let why = match key.as_str() {
            "history" => "is not a list of messages with a `role`",
            "context" => "is not an object of texts",
            _ => "is not part of a case",
        };
        let note = format!("the key `{key}` {why}, and was not read");
        cases.notes.push(note);
    }
    Ok(cases)
}

/// Removes and returns a member if it is empty, or `fits` and is a `T`. Otherwise it leaves the
/// member there and returns the default.
fn take_if_fits<T: DeserializeOwned + Default>(
    members: &mut BTreeMap<String, Value>,
    key: &str,
    fits: fn(&Value) -> bool,
) -> T {
    let is_empty = |value: &Value| value.is_null() || value.as_array().is_some_and(Vec::is_empty);
    let read = match members.get(key) {
        Some(value) if is_empty(value) => Some(T::default()),
        Some(value) if fits(value) => T::deserialize(value).ok(),
        _ => None,
    };

    if read.is_some() {
        members.remove(key);
    }
    read.unwrap_or_default()
}

/// Parses one line, and adds the keys that it does not read to `unknown`. It sets `file` if the line
/// names one in place of an input.
fn parse_case(
    text: &str,
    file: &mut Option<String>,
    unknown: &mut BTreeSet<String>,
) -> Result<Case, String> {
    if !text.trim_start().starts_with('{') {
        return Err(
            "this is not a JSON object; JSON Lines has no comments, fences or titles".to_owned(),
        );
    }

    // Each line is parsed alone, so serde's line number is always 1, and is removed.
    let mut line: Line = serde_json::from_str(text)
        .map_err(|error| error.to_string().replace(" at line 1 ", " at "))?;
    if line.input.is_none() {
        let Some(Value::String(path)) = line.other.remove("file") else {
            return Err("missing field `input`, or `file` in its place".to_owned());
        };
        *file = Some(path);
    }
    let history: Vec<Value> = take_if_fits(&mut line.other, "history", |messages| {
        messages[0].get("role").is_some()
    });
    let context = take_if_fits(&mut line.other, "context", Value::is_object);

    // In a case that expects nothing, an unknown key is probably a misplaced label, so it is an
    // error and not only a note.
    let expects_tools = line.tools.is_some() || line.tool_arguments.is_some();
    let expects_nothing = line.expected.is_null() && line.refusal != Some(true) && !expects_tools;
    if expects_nothing && let Some(key) = line.other.keys().next() {
        return Err(format!(
            "the case has the unknown key `{key}` and no `expected`; \
             put its labels under `expected`"
        ));
    }
    unknown.extend(line.other.into_keys());

    let id = match line.id {
        Value::Null => String::new(),
        Value::String(id) => id.trim().to_owned(),
        Value::Number(id) => id.to_string(),
        _ => return Err("the id must be a string or a number".to_owned()),
    };
    Ok(Case {
        id,
        input: line.input.unwrap_or_default().trim().to_owned(),
        expected: line.expected,
        tags: line.tags.unwrap_or_default(),
        refusal: line.refusal.unwrap_or_default(),
        tools: line.tools,
        tool_arguments: line.tool_arguments.unwrap_or_default(),
        history,
        context,
    })
}
