//! Decides whether a live request matches a recorded one. What the caller chose has to be the same.
//! The library's own wording and the schema keywords that a provider's dialect uses may differ, so
//! that a recording outlives the release that made it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use structout_core::fingerprint::fingerprint;

use super::recording_v1;
use crate::model::{Format, Request};
use crate::schema::Schema;
use crate::tool::{FAILED, INTERNAL_ERROR};

/// The caller's part of the instructions and the schemas, which a request holds mixed with the
/// library's own text. A version 1 recording does not have this part.
#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct Authored {
    instructions: String,
    /// A hash of each type's structure and descriptions, by the type's name.
    types: BTreeMap<String, String>,
}

impl Authored {
    /// Extracts the caller's instructions and types from a request.
    pub(super) fn of(request: &Request) -> Self {
        let entry = |schema: &Schema| {
            let words = schema
                .authored_words()
                .iter()
                .flat_map(|(owner, line)| [owner.as_str(), line]);
            (
                schema.name().to_owned(),
                fingerprint(words.chain([schema.structural_fingerprint()])),
            )
        };
        Self {
            instructions: request.authored_instructions().to_owned(),
            types: schemas(request).map(entry).collect(),
        }
    }
}

/// Returns the schemas of the request's tools, and last that of its answer.
fn schemas(request: &Request) -> impl Iterator<Item = &Schema> {
    request
        .tools
        .iter()
        .map(|tool| tool.parameters())
        .chain([&request.answer])
}

/// Returns a request as a recording stores it. Headers are left out, since they may hold keys.
#[warn(clippy::wildcard_enum_match_arm)]
pub(super) fn describe(request: &Request) -> Value {
    let format = match &request.format {
        Format::Json => json!("json"),
        // The fingerprint keeps the order of the fields, which a `Value` loses.
        Format::Schema(schema) => json!({ "schema": schema, "fingerprint": schema.fingerprint() }),
        Format::Text => json!("text"),
        _ => crate::provider::unknown_variant(),
    };

    let mut described = json!({
        "instructions": request.instructions.split('\n').collect::<Vec<_>>(),
        "messages": request.messages,
        "format": format,
        "tools": request.tools,
        "tool_choice": request.tool_choice,
        "temperature": request.temperature,
        "max_tokens": request.max_tokens,
        "extra_body": request.extra_body,
    });

    if let Some(effort) = request.reasoning {
        described["reasoning"] = json!(effort);
    }
    if let Some(share) = request.top_p {
        described["top_p"] = json!(share);
    }
    if let Some(seed) = request.seed {
        described["seed"] = json!(seed);
    }
    if request.probabilities {
        described["probabilities"] = json!(true);
    }
    described
}

/// A live request, prepared for comparison with recorded ones.
pub(super) struct LiveRequest<'a> {
    request: &'a Request,
    /// The request as a recording would hold it.
    pub(super) described: Value,
    authored: Authored,
    /// The part of `described` that has to match, as [`caller_choices`] gives it.
    caller_choices: Value,
}

impl<'a> LiveRequest<'a> {
    pub(super) fn new(request: &'a Request) -> Self {
        let described = describe(request);
        let caller_choices =
            caller_choices(&described, request.authored_instructions(), &request.answer);
        Self {
            request,
            described,
            authored: Authored::of(request),
            caller_choices,
        }
    }

    /// Lists how a recorded request differs in what the caller chose. Each difference is a path
    /// with both values.
    pub(super) fn differences(&self, recorded: &Value, authored: Option<&Authored>) -> Vec<String> {
        let instructions = match authored {
            Some(authored) => authored.instructions.clone(),
            None => recording_v1::caller_instructions(recorded),
        };
        let recorded_choices = caller_choices(recorded, &instructions, &self.request.answer);

        let mut found = Vec::new();
        compare(
            "request",
            &recorded_choices,
            &self.caller_choices,
            &mut found,
        );
        if found.is_empty() && !self.has_same_types(recorded, authored) {
            found.push("a type's fields, constraints or descriptions changed".to_owned());
            compare("request", recorded, &self.described, &mut found);
        }
        found
    }

    /// Returns true if the answer's type and the tools' argument types are as they were recorded.
    fn has_same_types(&self, recorded: &Value, authored: Option<&Authored>) -> bool {
        if let Some(authored) = authored {
            return authored.types == self.authored.types;
        }

        let answer = &self.request.answer;
        schemas(self.request)
            .filter(|schema| schema.name() != answer.name())
            .chain([answer])
            .all(|schema| recording_v1::matches_schema(recorded, schema, answer))
    }
}

/// Returns an array's items, or none for any other value.
pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Returns a described request without the library's own text and without the types.
fn caller_choices(request: &Value, instructions: &str, answer: &Schema) -> Value {
    let functions = list(&request["tools"]).iter().map(|tool| &tool["function"]);
    let tools: Vec<_> = functions
        .filter(|function| function["name"] != answer.name())
        .map(|function| json!({ "name": function["name"], "description": function["description"] }))
        .collect();

    // A type that strict mode refuses gets another mode, and what it refuses can change between
    // releases. So the mode is compared only for a type that it accepts.
    let mode = answer.problem().is_none().then(|| {
        let format = request["format"].as_str().unwrap_or("schema");
        json!({ "format": format, "tool_choice": request["tool_choice"] })
    });
    let messages: Vec<_> = list(&request["messages"])
        .iter()
        .filter_map(authored_part)
        .collect();

    json!({
        "instructions": instructions.split('\n').collect::<Vec<_>>(),
        "messages": messages,
        "tools": tools,
        "mode": mode,
        "temperature": request["temperature"],
        "top_p": request["top_p"],
        "seed": request["seed"],
        "max_tokens": request["max_tokens"],
        "reasoning": request["reasoning"],
        "probabilities": request["probabilities"],
        "extra_body": request["extra_body"],
    })
}

/// Returns what the caller, the model or a tool said in a message, or `None` for the feedback with
/// which the run re-asks.
fn authored_part(message: &Value) -> Option<Value> {
    if let Some(user) = message.get("user") {
        return (user["origin"] != "feedback")
            .then(|| json!({ "text": caller_texts(user), "media": user["media"] }));
    }

    if let Some(assistant) = message.get("assistant") {
        let calls = list(&assistant["calls"])
            .iter()
            .map(|call| json!([call["name"], call["arguments"]]));
        return Some(json!({ "text": assistant["text"], "calls": calls.collect::<Vec<_>>() }));
    }

    // A result that the library wrote may be reworded, so only its `is_error` is compared.
    let results = list(&message["tool_results"]).iter().map(|result| {
        let content = result["content"].as_str().unwrap_or_default();
        let is_from_tool = result["citable"] == true || content.starts_with(FAILED);
        result[if is_from_tool { "content" } else { "is_error" }].clone()
    });
    Some(results.collect())
}

/// Returns a user turn's labels, documents and input, without the tags between them. The turn's
/// `spans` are the byte ranges that the caller wrote, and without them all of the text counts.
fn caller_texts(user: &Value) -> Vec<&str> {
    let text = user["text"].as_str().unwrap_or_default();
    let spans = Vec::<(usize, usize)>::deserialize(&user["spans"])
        .unwrap_or_else(|_| vec![(0, text.len())]);

    let mut parts = Vec::new();
    let mut previous_end = 0;
    for (start, end) in spans {
        // The library's tags lie between the spans, with a document's label in quotes.
        let tags = text.get(previous_end..start).unwrap_or_default();
        if let Some((_, rest)) = tags.split_once('"')
            && let Some((label, _)) = rest.rsplit_once('"')
        {
            parts.push(label);
        }
        parts.extend(text.get(start..end));
        previous_end = end;
    }
    parts
}

/// Adds an entry to `found` for each place below `path` where the two values differ.
fn compare(path: &str, old: &Value, new: &Value, found: &mut Vec<String>) {
    match (old, new) {
        _ if old == new => {}
        // An earlier release recorded the text of an internal error, which a model no longer gets.
        (Value::String(old), Value::String(new))
            if old.starts_with(FAILED) && new.starts_with(INTERNAL_ERROR) => {}
        (Value::Object(a), Value::Object(b)) => {
            for key in a.keys().chain(b.keys().filter(|key| !a.contains_key(*key))) {
                compare(&format!("{path}.{key}"), &old[key], &new[key], found);
            }
        }
        (Value::Array(a), Value::Array(b)) => {
            for index in 0..a.len().max(b.len()) {
                compare(&format!("{path}[{index}]"), &old[index], &new[index], found);
            }
        }
        _ => found.push(format!(
            "{path}\n- {:.500}\n+ {:.500}",
            old.to_string(),
            new.to_string()
        )),
    }
}
