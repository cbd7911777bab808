//! Adapts an MCP server's tools into tools that a call can use.

use rmcp::model::{CallToolRequestParams, Tool as McpTool};
use rmcp::service::{Peer, RoleClient};
use serde_json::Value;
use structout_runtime::{Output, SchemaError, Tool, ToolError};

/// Returns a tool that forwards its calls to the tool `offered` of `server`.
///
/// The server's own hint says which tools are read-only. Any other is a write, and waits for a
/// person's approval.
pub fn tool(server: &Peer<RoleClient>, offered: &McpTool) -> Result<Tool<Value>, SchemaError> {
    let schema = Value::Object(offered.input_schema.as_ref().clone());
    let arguments = Output::from_json_schema(&schema.to_string())?.name(&offered.name);

    let server = server.clone();
    let name = offered.name.to_string();
    let body = move |arguments, _| call(server.clone(), name.clone(), arguments);

    let is_read_only = offered
        .annotations
        .as_ref()
        .and_then(|hints| hints.read_only_hint)
        == Some(true);
    let tool = if is_read_only {
        Tool::read_only(body)
    } else {
        Tool::write(body).needs_approval(|_| true)
    };
    Ok(tool
        .arguments(&arguments)
        .description(offered.description.as_deref().unwrap_or_default()))
}

/// Calls a tool on the server. Returns the result's text, or its structured content if it has no
/// text.
async fn call(
    server: Peer<RoleClient>,
    name: String,
    arguments: Value,
) -> Result<String, ToolError> {
    let request =
        CallToolRequestParams::new(name).with_arguments(serde_json::from_value(arguments)?);
    let result = server.call_tool(request).await?;

    let texts: Vec<_> = result
        .content
        .iter()
        .filter_map(|block| Some(block.as_text()?.text.as_str()))
        .collect();
    let text = match result.structured_content {
        Some(structured) if texts.is_empty() => structured.to_string(),
        _ => texts.join("\n"),
    };

    if result.is_error == Some(true) {
        Err(ToolError::new(text))
    } else {
        Ok(text)
    }
}
