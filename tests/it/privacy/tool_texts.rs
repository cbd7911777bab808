//! Tests that a model reads only those texts of a tool that are meant for it.

use std::time::Duration;

use structout_runtime::bundle::{Router, Traffic};
use structout_runtime::model::{Message, Reply, Request};
use structout_runtime::testing::Scripted;
use structout_runtime::{Tool, ToolError};

use crate::support::bundles::{ANSWER, BundleFiles, Refund, Ticket, node, registry_with};
use crate::support::databases::Database;
use crate::support::script::{script, tool_calls, tool_results};
use crate::support::tickets::{FindOrder, VALID_REPLY, ask};

/// An error's text with a secret in it, as an HTTP client might give.
const CAUSE: &str = "error sending request for url (https://shop.example/orders?api_key=hunter2)";

#[tokio::test]
async fn a_tool_errors_cause_is_in_the_report_and_is_not_sent_to_the_model() {
    let tool = Tool::read_only(async |order: FindOrder, _| match order.id {
        1 => Err::<(), _>(std::io::Error::other(CAUSE).into()),
        _ => Err(ToolError::new("There is no such order.")),
    });
    let turn = tool_calls(&[
        ("1", "find_order", r#"{"id": 1}"#),
        ("2", "find_order", r#"{"id": 2}"#),
    ]);
    let model = script([turn, Reply::text(VALID_REPLY)]);

    let outcome = ask(&model.client()).tool(tool).run().await.unwrap();

    let sent = tool_results(&model.requests()[1]);
    assert!(
        sent[0].is_error && !sent[0].content.contains("hunter2"),
        "{sent:?}"
    );
    assert!(
        sent[1].content.ends_with("There is no such order."),
        "{sent:?}"
    );
    assert!(
        !serde_json::to_string(&outcome.history)
            .unwrap()
            .contains("hunter2")
    );
    assert!(
        serde_json::to_string(&outcome.report.tool_calls[0])
            .unwrap()
            .contains(CAUSE)
    );
}

#[tokio::test]
async fn a_fatal_errors_text_stays_out_of_the_history() {
    let tool = Tool::read_only(async |_: FindOrder, _| Err::<(), _>(ToolError::fatal(CAUSE)));
    let client = script([tool_calls(&[("1", "find_order", r#"{"id": 1}"#)])]).client();

    let error = ask(&client).tool(tool).await.unwrap_err();

    assert!(error.to_string().contains(CAUSE), "{error}");
    assert!(
        !serde_json::to_string(error.history().unwrap())
            .unwrap()
            .contains("hunter2")
    );
}

#[tokio::test]
async fn a_shadow_run_gets_its_tool_results_redacted() {
    let database = Database::sqlite();
    let bundles = ["1", "2"].map(|version| BundleFiles::of::<Ticket>(version).with_refund_tool());
    let registry = registry_with(&database, &bundles).await;
    registry
        .canary(&node(), "triage", "2", Traffic::Shadow(100))
        .await
        .unwrap();
    let router = Router::new(&registry, &node()).registry_timeout(Duration::from_secs(60));
    let router = router.redact(|text| text.replace("Ada", "NAME"));

    let model = Scripted::from_fn(|request: &Request| match request.messages.last() {
        Some(Message::ToolResults(_)) => Ok(Reply::text(ANSWER)),
        _ => Ok(tool_calls(&[("1", "refund", r#"{"order": "A-1"}"#)])),
    });
    let tool = Tool::read_only(async |_: Refund, _| Ok("Ada was refunded."));

    router
        .run("key", model.client().extract::<Ticket>("Help.").tool(tool))
        .await
        .unwrap();
    router.flush().await.unwrap();

    let sent: Vec<_> = model
        .requests()
        .iter()
        .flat_map(tool_results)
        .map(|result| result.content)
        .collect();

    // The first result went to the caller's run, and the second to the shadow run.
    assert_eq!(sent, ["Ada was refunded.", "NAME was refunded."]);
}
