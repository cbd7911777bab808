//! A server that answers 400 to what its provider is known to refuse. The rules are written from
//! the providers' documentation and from reports of their errors, not from our provider specs.

use std::collections::{HashSet, VecDeque};
use std::sync::Mutex;

use serde_json::{Value, json};
use structout_runtime::Client;
use structout_runtime::schema::Dialect;

use super::formats::{Turn, Wire};
use super::schema_subset::{self, children, forbid};
use super::server::{Response, SCRIPT_EXHAUSTED, Server};
use super::tickets::connect_to;

/// The most unions that this server accepts for Anthropic, over all enforced schemas of a request.
/// Anthropic states 16, but has refused schemas with that many.
const MAX_ANTHROPIC_UNIONS: usize = 15;
/// The most schemas that Anthropic enforces in one request: the output's, and 20 strict tools'.
const MAX_ANTHROPIC_SCHEMAS: usize = 21;
/// A longer chain of `$ref`s than this is taken to be recursion.
const MAX_REFERENCE_DEPTH: usize = 8;

/// A model of every provider spec, and of every model override that changes the spec's rules.
pub const MODELS: [&str; 25] = [
    "openai:gpt-5.6",
    "openai:ft:gpt-4.1:shop",
    "openai-chat:gpt-4.1",
    "azure:desk",
    "azure-entra:desk",
    "anthropic:claude-opus-5-5",
    "anthropic:claude-haiku-4-5",
    "gemini:gemini-3.5-flash",
    "vertex:gemini-3.5-flash",
    "vertex-anthropic:claude-sonnet-5-5",
    "bedrock:openai.gpt-oss-120b",
    "bedrock:openai.gpt-5.6",
    "deepseek:deepseek-flash",
    "qwen:qwen3.5-plus",
    "qwen:qwen3-235b-a22b-thinking-2507",
    "groq:openai/gpt-oss-120b",
    "mistral:mistral-small-latest",
    "openrouter:openai/gpt-4.1",
    "openrouter:anthropic/claude-opus-5.5",
    "openrouter:google/gemini-3.5-flash",
    "openrouter:mistralai/mistral-small",
    "ollama:qwen3:8b",
    "vllm:Qwen/Qwen3-8B",
    "llamacpp:small",
    "compatible:any",
];

/// Returns a server that replies with these turns to the requests that `model`'s provider would
/// accept, and a client for it.
pub async fn serve_strictly(
    model: &'static str,
    turns: impl IntoIterator<Item = Turn>,
) -> (Server, Client) {
    let wire = Wire::of(model);
    let turns = Mutex::new(VecDeque::from_iter(turns));
    let server = Server::from_fn(move |request| {
        let body = request.json();
        if let Err(fault) = check(model, wire, &body) {
            return Response::json(
                400,
                &json!({"error": {"message": format!("{model} refuses {fault}")}}),
            );
        }

        let Some(turn) = turns.lock().unwrap().pop_front() else {
            return wire.error(SCRIPT_EXHAUSTED);
        };
        let streamed = body["stream"] == true || request.path.contains(":stream");
        if streamed {
            wire.stream(&turn)
        } else {
            wire.reply(&turn)
        }
    })
    .await;
    let client = connect_to(model, &server);
    (server, client)
}

/// Returns the dialect of JSON Schema that the model's provider enforces.
fn dialect(model: &str) -> Dialect {
    match model {
        _ if model.contains("claude") => Dialect::Anthropic,
        _ if model.contains("gemini") => Dialect::Gemini,
        _ if model.contains(":ft:") => Dialect::OpenAiFineTuned,
        _ if model.starts_with("ollama") || model.starts_with("llamacpp") => Dialect::LlamaCpp,
        _ => Dialect::OpenAi,
    }
}

/// Returns what the provider would refuse in a request's body, as an error.
fn check(model: &str, wire: Wire, body: &Value) -> Result<(), String> {
    check_schemas(model, wire, body)?;
    check_conversation(model, wire, body)?;

    let thinks = model.starts_with("qwen") && body["enable_thinking"] != false;
    forbid(
        thinks && (body["stream"] != true || body.get("response_format").is_some()),
        "a format, or a reply that is not streamed, while it thinks",
    )?;
    forbid(
        model.contains("-thinking") && body["enable_thinking"] == false,
        "to stop thinking",
    )?;

    let cannot_force_calls = model.contains("claude") || model.starts_with("deepseek") || thinks;
    forbid(
        cannot_force_calls && wire.forces_a_call(body),
        "a forced call",
    )?;

    let has_schema = wire.schema(body).is_object();
    forbid(model.starts_with("deepseek") && has_schema, "a schema")?;

    let has_tools_or_streams = body["stream"] == true || body.get("tools").is_some();
    forbid(
        model.starts_with("groq") && has_schema && has_tools_or_streams,
        "a schema with tools or in a stream",
    )?;

    forbid(
        model.starts_with("vertex-")
            && (body.get("model").is_some() || body["anthropic_version"].is_null()),
        "a body with `model`, or without `anthropic_version`",
    )
}

/// Checks the output's schema and each tool's name and schema.
fn check_schemas(model: &str, wire: Wire, body: &Value) -> Result<(), String> {
    let tools = if wire == Wire::Gemini {
        &body["tools"][0]["functionDeclarations"]
    } else {
        &body["tools"]
    };

    let mut enforced = Vec::new();
    if wire.schema(body).is_object() {
        enforced.push(wire.schema(body));
    }
    for tool in tools
        .as_array()
        .into_iter()
        .flatten()
        .map(|tool| tool.get("function").unwrap_or(tool))
    {
        schema_subset::check_name(tool["name"].as_str().unwrap())?;
        let schema = ["parameters", "input_schema", "parametersJsonSchema"]
            .iter()
            .find_map(|key| tool.get(key))
            .ok_or("a tool with no schema")?;
        schema_subset::check_schema(schema, dialect(model))?;
        if tool["strict"] == true {
            enforced.push(schema);
        }
    }
    enforced
        .iter()
        .try_for_each(|schema| schema_subset::check_schema(schema, dialect(model)))?;

    if dialect(model) != Dialect::Anthropic {
        return Ok(());
    }
    let unions = enforced
        .iter()
        .map(|schema| count_unions(schema, schema, 0))
        .sum::<Result<usize, _>>()?;
    forbid(
        unions > MAX_ANTHROPIC_UNIONS || enforced.len() > MAX_ANTHROPIC_SCHEMAS,
        "so many unions or strict tools",
    )
}

/// Counts every `anyOf`, once for each place where it is used. `references` is how many `$ref`s led
/// here.
fn count_unions(part: &Value, root: &Value, references: usize) -> Result<usize, String> {
    forbid(references > MAX_REFERENCE_DEPTH, "recursion")?;
    if let Some(target) = part["$ref"].as_str() {
        return count_unions(root.pointer(&target[1..]).unwrap(), root, references + 1);
    }
    let within = children(part)
        .into_iter()
        .map(|child| count_unions(child, root, references))
        .sum::<Result<usize, _>>()?;
    Ok(within + usize::from(part.get("anyOf").is_some()))
}

/// Checks the ids of tool calls, and the order of the turns.
fn check_conversation(model: &str, wire: Wire, body: &Value) -> Result<(), String> {
    let ids = wire.call_ids(body);
    forbid(
        wire != Wire::Gemini && ids != wire.answered_ids(body),
        "results that do not match the calls",
    )?;
    forbid(
        ids.iter().collect::<HashSet<_>>().len() != ids.len(),
        "an id that is used twice",
    )?;

    let is_mistral = model.contains("mistral");
    for id in &ids {
        let is_plain = id
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
        forbid(model.contains("claude") && !is_plain, id)?;

        let is_nine_alphanumerics = id.len() == 9 && id.chars().all(|c| c.is_ascii_alphanumeric());
        forbid(is_mistral && !is_nine_alphanumerics, id)?;

        let max_openai_length = if wire == Wire::Chat { 40 } else { 64 };
        forbid(model.contains("gpt-4") && id.len() > max_openai_length, id)?;
    }

    let turns = wire.conversation(body);
    if is_mistral {
        check_mistral_turns(&turns)?;
    }
    forbid(
        turns
            .last()
            .is_none_or(|last| last["role"] == "assistant" || last["role"] == "model"),
        "a conversation that is empty or ends with the model's turn",
    )
}

/// Checks the rules that only Mistral has for neighbouring turns.
fn check_mistral_turns(turns: &[Value]) -> Result<(), String> {
    for pair in turns.windows(2) {
        forbid(
            pair[0]["role"] == "tool" && pair[1]["role"] == "user",
            "`user` after `tool`",
        )?;

        let is_empty = pair[0]["role"] == "assistant" && pair[0]["content"] == "";
        forbid(
            is_empty && pair[0].get("tool_calls").is_none(),
            "an empty turn",
        )?;
    }
    Ok(())
}
