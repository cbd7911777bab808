//! The subset of JSON Schema that each provider's strict mode accepts. The subsets are written from
//! the providers' rules, and not from our renderer.

use std::collections::BTreeSet;

use serde_json::Value;
use structout_runtime::schema::Dialect;

/// The keywords that every dialect accepts.
const COMMON_KEYWORDS: &str =
    "type description properties required additionalProperties items enum anyOf $ref $defs";

/// Returns the constraint keywords and the formats that a dialect accepts, separated by spaces.
fn vocabulary(dialect: Dialect) -> (&'static str, &'static str) {
    match dialect {
        Dialect::OpenAi => (
            "minimum maximum exclusiveMinimum exclusiveMaximum minLength maxLength pattern format \
             minItems maxItems",
            "date-time time date duration email hostname ipv4 ipv6 uuid",
        ),
        Dialect::Anthropic => (
            "pattern format minItems",
            "date-time time date duration email hostname ipv4 ipv6 uuid uri",
        ),
        Dialect::Gemini => (
            "minimum maximum format minItems maxItems",
            "date-time time date",
        ),
        Dialect::LlamaCpp => (
            "minimum maximum minLength maxLength pattern format minItems maxItems",
            "date-time time date uuid",
        ),
        _ => ("", ""),
    }
}

/// Fails with the description `fault` if the forbidden thing was `found`.
pub fn forbid(found: bool, fault: &str) -> Result<(), String> {
    if found { Err(fault.to_owned()) } else { Ok(()) }
}

/// Checks that a name is one that providers accept for a tool or a schema.
pub fn check_name(name: &str) -> Result<(), String> {
    let valid = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    forbid(
        !(1..=64).contains(&name.len()) || !name.chars().all(valid),
        name,
    )
}

/// Returns a schema's direct subschemas, without following references.
pub fn children(part: &Value) -> Vec<&Value> {
    let properties = part["properties"]
        .as_object()
        .into_iter()
        .flat_map(|members| members.values());
    properties
        .chain(part.get("items"))
        .chain(part["anyOf"].as_array().into_iter().flatten())
        .collect()
}

/// Checks that a whole schema is in the dialect's subset.
pub fn check_schema(root: &Value, dialect: Dialect) -> Result<(), String> {
    forbid(
        root["type"] != "object" || root.get("anyOf").is_some(),
        "a root that is not one object",
    )?;

    let mut pending: Vec<_> = root["$defs"]
        .as_object()
        .into_iter()
        .flat_map(|defs| defs.values())
        .collect();
    pending.push(root);
    let mut total_max_items = 0.0;
    while let Some(part) = pending.pop() {
        check_subschema(part, root, dialect).map_err(|fault| format!("{fault} in {part}"))?;
        total_max_items += part["maxItems"].as_f64().unwrap_or_default();
        pending.extend(children(part));
    }

    forbid(
        dialect == Dialect::Gemini && total_max_items > 960.0,
        "over 960 items in all",
    )
}

/// Checks that an object is closed, and requires all its properties where the dialect demands it.
fn check_object(object: &Value, dialect: Dialect) -> Result<(), String> {
    let properties = object["properties"].as_object().ok_or("no properties")?;
    let names: BTreeSet<_> = properties.keys().map(String::as_str).collect();
    let required = object["required"].as_array().ok_or("no required")?;
    let required: BTreeSet<_> = required.iter().filter_map(Value::as_str).collect();

    forbid(object["additionalProperties"] != false, "an open object")?;
    forbid(!required.is_subset(&names), "an unknown required property")?;
    forbid(
        dialect != Dialect::Gemini && required != names,
        "an optional property",
    )
}

/// Checks one subschema of `root`, without its children.
fn check_subschema(part: &Value, root: &Value, dialect: Dialect) -> Result<(), String> {
    let listed = |list: &str, word: &str| list.split(' ').any(|known| known == word);
    let (keywords, formats) = vocabulary(dialect);
    let members = part.as_object().ok_or("a boolean schema")?;
    let has = |keyword: &str| members.contains_key(keyword);

    for keyword in members.keys() {
        forbid(
            !listed(COMMON_KEYWORDS, keyword) && !listed(keywords, keyword),
            keyword,
        )?;
    }

    // A number has to fit an `i64` for llama.cpp, and be exact as an `f64` for the others.
    let number_limit = if dialect == Dialect::LlamaCpp {
        2_f64.powi(63)
    } else {
        2_f64.powi(53)
    };
    let mut numbers = members
        .values()
        .chain(part["enum"].as_array().into_iter().flatten())
        .filter_map(Value::as_f64);
    forbid(
        numbers.any(|number| number.abs() >= number_limit),
        "so large a number",
    )?;

    let forms = [part["type"].is_string(), has("anyOf"), has("$ref")];
    forbid(
        forms.into_iter().filter(|present| *present).count() != 1,
        "anything but one type, union or reference",
    )?;
    forbid(
        part["format"]
            .as_str()
            .is_some_and(|format| !listed(formats, format)),
        "this format",
    )?;
    forbid(
        part["type"] == "array" && !has("items"),
        "an array without items",
    )?;

    if let Some(target) = part["$ref"].as_str() {
        forbid(members.len() > 1, "a sibling of $ref")?;
        forbid(
            !target.starts_with("#/$defs/") || root.pointer(&target[1..]).is_none(),
            "this reference",
        )?;
    }
    if part["type"] == "object" {
        check_object(part, dialect)?;
    }

    match dialect {
        Dialect::Anthropic => forbid(
            part["minItems"].as_u64().is_some_and(|min| min > 1),
            "minItems above 1",
        ),
        Dialect::LlamaCpp => {
            forbid(
                part["type"] == "number" && (has("minimum") || has("maximum")),
                "bounds on a float",
            )?;
            let unanchored = |pattern: &str| !pattern.starts_with('^') || !pattern.ends_with('$');
            forbid(
                part["pattern"].as_str().is_some_and(unanchored),
                "an unanchored pattern",
            )
        }
        _ => Ok(()),
    }
}
