//! Cases from JSON Lines.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Case, Found};
use crate::eval::EvalError;

#[derive(Deserialize)]
struct Line {
    #[serde(default)]
    id: Value,
    input: String,
    #[serde(default)]
    expected: Value,
    tags: Option<BTreeSet<String>>,
    refusal: Option<bool>,
    tools: Option<BTreeSet<String>>,
    tool_arguments: Option<BTreeMap<String, Value>>,
    /// With `history` and `context`, which files have long had in forms of their own.
    #[serde(flatten)]
    unknown: BTreeMap<String, Value>,
}

pub(super) fn read(text: &str) -> Result<Found, EvalError> {
    if text.trim_start().starts_with('[') {
        return Err(EvalError::new(
            "line 1: this is one JSON array; write one case a line, as `jq -c '.[]'` does",
        ));
    }
    let mut found = Found::default();
    let mut unknown = BTreeSet::new();
    for (index, line) in text
        .lines()
        .enumerate()
        .filter(|(_, line)| !line.trim().is_empty())
    {
        found
            .rows
            .push((format!("line {}", index + 1), case(line, &mut unknown)));
    }
    for key in unknown {
        let why = match key.as_str() {
            "history" => "is not a list of messages with a `role`",
            "context" => "is not an object of texts",
            _ => "is not part of a case",
        };
        found
            .notes
            .push(format!("the key `{key}` {why}, and was not read"));
    }
    Ok(found)
}

/// Takes a member out, if it has the form that a case wants.
fn take<T: DeserializeOwned + Default>(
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
    read.inspect(|_| drop(members.remove(key)))
        .unwrap_or_default()
}

fn case(text: &str, unknown: &mut BTreeSet<String>) -> Result<Case, String> {
    if !text.trim_start().starts_with('{') {
        return Err(
            "this is not a JSON object; JSON Lines has no comments, fences or titles".to_owned(),
        );
    }
    let mut line: Line = serde_json::from_str(text)
        .map_err(|error| error.to_string().replace(" at line 1 ", " at "))?;
    let history: Vec<Value> = take(&mut line.unknown, "history", |messages| {
        messages[0].get("role").is_some()
    });
    let context = take(&mut line.unknown, "context", Value::is_object);
    let expects_tools = line.tools.is_some() || line.tool_arguments.is_some();
    let expects_nothing = line.expected.is_null() && line.refusal != Some(true) && !expects_tools;
    if expects_nothing && let Some(key) = line.unknown.keys().next() {
        return Err(format!(
            "the case has the unknown key `{key}` and no `expected`; put its labels under `expected`"
        ));
    }
    unknown.extend(line.unknown.into_keys());
    let id = match line.id {
        Value::Null => String::new(),
        Value::String(id) => id.trim().to_owned(),
        Value::Number(id) => id.to_string(),
        _ => return Err("the id must be a string or a number".to_owned()),
    };
    Ok(Case {
        id,
        input: line.input.trim().to_owned(),
        expected: line.expected,
        tags: line.tags.unwrap_or_default(),
        refusal: line.refusal.unwrap_or_default(),
        tools: line.tools,
        tool_arguments: line.tool_arguments.unwrap_or_default(),
        history,
        context,
    })
}
