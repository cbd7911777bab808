//! Tests the MCP example's tools against the protocol's reference server for time.

#[path = "../../../examples/mcp/server.rs"]
mod server;

use rmcp::ServiceExt;
use rmcp::service::{RoleClient, RunningService};
use rmcp::transport::TokioChildProcess;
use structout_runtime::model::Reply;
use structout_runtime::tool::ToolStatus;
use structout_runtime::{Caller, ErrorKind, Extract};

use crate::support::script::{script, statuses, tool_calls};

/// Valid arguments for the server's `convert_time` tool.
const NOON_TO_TOKYO: &str =
    r#"{"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}"#;

/// Starts the server as a child process, and connects to it.
async fn connect() -> RunningService<RoleClient, ()> {
    let program =
        std::env::var("STRUCTOUT_TEST_MCP_SERVER").expect("STRUCTOUT_TEST_MCP_SERVER is set");
    let transport = TokioChildProcess::new(tokio::process::Command::new(program)).unwrap();
    ().serve(transport).await.unwrap()
}

/// Returns a turn that calls `convert_time`.
fn convert(arguments: &str) -> Reply {
    tool_calls(&[("c", "convert_time", arguments)])
}

#[tokio::test]
#[ignore = "needs STRUCTOUT_TEST_MCP_SERVER"]
async fn mcp_tools_are_validated_and_run() {
    let connection = connect().await;
    let offered = connection.list_all_tools().await.unwrap();
    // The first try breaks the schema, the second fails on the server, and the third succeeds.
    let tries = [
        r#"{"time": "12:00"}"#,
        &NOON_TO_TOKYO.replace("Asia/Tokyo", "Nowhere"),
        NOON_TO_TOKYO,
    ];
    let model = script(
        tries
            .map(convert)
            .into_iter()
            .chain([Reply::text(r#"{"value": "21:00"}"#)]),
    );
    let tools = offered
        .iter()
        .map(|offered| server::tool(connection.peer(), offered).unwrap());
    let call = tools.fold(
        model.client().extract::<String>("Noon UTC in Tokyo?"),
        Extract::tool,
    );

    let report = call.run().await.unwrap().report;

    assert!(
        model.requests()[0]
            .tools
            .iter()
            .all(|tool| tool.strict() && !tool.description().is_empty())
    );
    assert_eq!(
        statuses(&report),
        [ToolStatus::BadArguments, ToolStatus::Failed, ToolStatus::Ok]
    );
    assert!(
        report.tool_calls[0]
            .result
            .contains("source_timezone: is missing")
    );
    assert!(report.tool_calls[2].result.contains("T21:00:00+09:00"));
    connection.cancel().await.unwrap();
}

#[tokio::test]
#[ignore = "needs STRUCTOUT_TEST_MCP_SERVER"]
async fn mcp_tool_with_no_read_only_hint_waits_for_approval() {
    let connection = connect().await;
    let offered = connection.list_all_tools().await.unwrap();
    let mut unmarked = offered
        .into_iter()
        .find(|tool| tool.name == "convert_time")
        .unwrap();
    unmarked.annotations = None;
    let call = script([convert(NOON_TO_TOKYO)])
        .client()
        .extract::<String>("Noon UTC in Tokyo?")
        .caller(Caller::new("user"));

    let error = call
        .tool(server::tool(connection.peer(), &unmarked).unwrap())
        .await
        .unwrap_err();

    assert_eq!(error.kind(), ErrorKind::Paused);
    connection.cancel().await.unwrap();
}
