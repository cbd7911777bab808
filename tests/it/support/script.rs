//! Helpers to script a model's tool calls, and to read their results.

use structout_runtime::Report;
use structout_runtime::model::{Message, Reply, Request, ToolCall, ToolResult};
use structout_runtime::testing::Scripted;
use structout_runtime::tool::ToolStatus;

/// Returns a model that gives these replies in order.
pub fn script(replies: impl IntoIterator<Item = Reply>) -> Scripted {
    Scripted::new(replies.into_iter().map(Ok).collect::<Vec<_>>())
}

/// Returns a reply of tool calls, each given as its id, its tool's name and its arguments.
pub fn tool_calls(calls: &[(&str, &str, &str)]) -> Reply {
    Reply::calls(
        calls
            .iter()
            .map(|&(id, name, arguments)| ToolCall::new(id, name, arguments)),
    )
}

/// Returns every tool result in a request, in order.
pub fn tool_results(request: &Request) -> Vec<ToolResult> {
    let mut all = Vec::new();
    for message in &request.messages {
        if let Message::ToolResults(results) = message {
            all.extend_from_slice(results);
        }
    }
    all
}

/// Returns the status of each tool call in a report.
pub fn statuses(report: &Report) -> Vec<ToolStatus> {
    report.tool_calls.iter().map(|call| call.status).collect()
}
