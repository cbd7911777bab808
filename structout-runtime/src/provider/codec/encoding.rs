//! The steps in writing a request that several codecs share.
//!
//! A turn's *native* form is its JSON as the provider sent it. It goes back unchanged in later
//! requests, because it can hold signed reasoning that the provider checks.

use std::collections::HashSet;

use serde_json::value::RawValue;
use structout_core::json::{Json, object};

use crate::model::{AssistantTurn, ToolCall};

/// Pairs each tool with true if it is to be sent as strict, so that the provider enforces its
/// schema. Anthropic limits the strict tools and the unions in a request, and a tool that would
/// exceed a limit is sent as not strict.
#[cfg(any(feature = "anthropic", feature = "openai"))]
pub(super) fn strict_tools<'a>(
    spec: &crate::provider::Provider,
    request: &'a crate::model::Request,
) -> impl Iterator<Item = (&'a crate::schema::ToolDefinition, bool)> + use<'a> {
    const MAX_ANTHROPIC_TOOLS: usize = 20;

    let has_limits = spec.profile.dialect == crate::schema::Dialect::Anthropic;
    let mut unions = if let crate::model::Format::Schema(schema) = &request.format {
        schema.union_count()
    } else {
        0
    };
    let takes_strict_tools = !spec.quirks.refuses_strict_tools;
    let mut strict_count = 0;

    request.tools.iter().map(move |tool| {
        let unions_with_tool = unions.saturating_add(tool.parameters().union_count());
        let fits = strict_count < MAX_ANTHROPIC_TOOLS
            && unions_with_tool <= structout_core::schema::MAX_ANTHROPIC_UNIONS;
        let is_strict = takes_strict_tools && tool.strict() && (fits || !has_limits);
        if is_strict {
            unions = unions_with_tool;
            strict_count += 1;
        }
        (tool, is_strict)
    })
}

/// Returns the turn's JSON as the provider sent it, if that was in this format.
pub(super) fn native<'a>(turn: &'a AssistantTurn, format: &str) -> Option<&'a str> {
    turn.native
        .as_ref()
        .filter(|native| native.format == format)
        .map(|native| native.json.as_str())
}

/// Returns a set that has every call id in a turn's native JSON, to tell the provider's own ids
/// from those that we made up. The JSON is only split at its quotes, so the set has other text too.
pub(super) fn possible_call_ids(native: &str) -> HashSet<&str> {
    native.split('"').collect()
}

/// Returns true if every call of the turn still has the id that it has in the native JSON.
#[cfg(any(feature = "anthropic", feature = "openai"))]
pub(super) fn has_own_ids(native: &str, turn: &AssistantTurn) -> bool {
    if turn.calls.is_empty() {
        return true;
    }
    let ids = possible_call_ids(native);
    turn.calls.iter().all(|call| ids.contains(call.id.as_str()))
}

/// Returns the text as raw JSON if it is one complete object.
pub(super) fn as_json_object(text: &str) -> Option<&RawValue> {
    serde_json::from_str::<&RawValue>(text)
        .ok()
        .filter(|raw| raw.get().starts_with('{'))
}

/// Returns a past call's arguments as an object, with a wrapper around them if they are not one.
/// Many servers parse them, and fail the request on anything else.
pub(super) fn arguments(call: &ToolCall) -> Json<'_> {
    as_json_object(&call.arguments).map_or_else(
        || object! { "malformed_arguments": &call.arguments },
        Json::from,
    )
}

#[cfg(any(feature = "gemini", feature = "openai"))]
pub(super) fn non_empty(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}

/// Joins neighbouring turns of one role, for servers that need the roles to alternate. `key` is the
/// member of a message that holds its parts.
#[cfg(any(feature = "anthropic", feature = "gemini"))]
pub(super) fn alternating<'a>(
    turns: impl Iterator<Item = (&'static str, Vec<Json<'a>>)>,
    key: &'static str,
) -> Vec<Json<'a>> {
    let mut joined: Vec<(&str, Vec<Json<'a>>)> = Vec::new();
    for (role, parts) in turns {
        match joined.last_mut() {
            Some((last, all)) if *last == role => all.extend(parts),
            _ => joined.push((role, parts)),
        }
    }
    joined
        .into_iter()
        .map(|(role, parts)| object! { "role": role, key: parts })
        .collect()
}
