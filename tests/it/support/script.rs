//! Short ways to script tool calls and to read what became of them.

use structout_runtime::Report;
use structout_runtime::model::{Message, Reply, Request, ToolCall, ToolResult};
use structout_runtime::testing::Scripted;
use structout_runtime::tool::ToolStatus;

pub fn script(replies: impl IntoIterator<Item = Reply>) -> Scripted {
    Scripted::new(replies.into_iter().map(Ok).collect::<Vec<_>>())
}

/// One turn of calls, each as its id, its tool and its arguments.
pub fn calls(calls: &[(&str, &str, &str)]) -> Reply {
    Reply::calls(
        calls
            .iter()
            .map(|&(id, name, arguments)| ToolCall::new(id, name, arguments)),
    )
}

/// Every tool result in a request, in order.
pub fn results(request: &Request) -> Vec<ToolResult> {
    let of = |message: &Message| {
        if let Message::ToolResults(results) = message {
            results.clone()
        } else {
            Vec::new()
        }
    };
    request.messages.iter().flat_map(of).collect()
}

pub fn statuses(report: &Report) -> Vec<ToolStatus> {
    report.tool_calls.iter().map(|call| call.status).collect()
}
