//! The MCP example's tools, against the protocol's reference server for time.

#[path = "../../examples/mcp/server.rs"]
mod server;

use rmcp::ServiceExt;
use rmcp::transport::TokioChildProcess;
use structout_runtime::model::Reply;
use structout_runtime::tool::ToolStatus;
use structout_runtime::{Caller, ErrorKind, Extract};

use crate::support::script::{calls, script, statuses};

#[tokio::test]
#[ignore = "needs STRUCTOUT_TEST_MCP_SERVER"]
async fn mcp_tools_are_checked_run_and_held_for_approval() {
    let program =
        std::env::var("STRUCTOUT_TEST_MCP_SERVER").expect("STRUCTOUT_TEST_MCP_SERVER is set");
    let connection =
        ().serve(TokioChildProcess::new(tokio::process::Command::new(program)).unwrap())
            .await
            .unwrap();
    let mut offered = connection.list_all_tools().await.unwrap();
    let noon = r#"{"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}"#;
    let convert = |arguments: &str| calls(&[("c", "convert_time", arguments)]);

    let tries = [
        r#"{"time": "12:00"}"#,
        &noon.replace("Asia/Tokyo", "Nowhere"),
        noon,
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

    let mut unmarked = offered.swap_remove(
        offered
            .iter()
            .position(|tool| tool.name == "convert_time")
            .unwrap(),
    );
    unmarked.annotations = None;
    let call = script([convert(noon)])
        .client()
        .extract::<String>("Noon UTC in Tokyo?")
        .caller(Caller::new("user"));
    let held = call
        .tool(server::tool(connection.peer(), &unmarked).unwrap())
        .await
        .unwrap_err();
    assert_eq!(held.kind(), ErrorKind::Paused);
    connection.cancel().await.unwrap();
}
