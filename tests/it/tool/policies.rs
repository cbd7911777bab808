//! Tests a tool's authorizers and approval rules, and the caller that they and the tool see.

use std::time::Duration;

use structout_runtime::model::{Finish, Reply};
use structout_runtime::{Caller, Error, ErrorKind, Tool, ToolError};

use crate::support::approval_tool::{Ledger, Refund, refund_of};
use crate::support::script::script;

/// Runs a call in which the model asks `tool` for `cents`, for a caller whose limit is 100.
async fn request_refund(tool: Tool<Refund>, cents: u32) -> Result<String, Error> {
    let client = script([refund_of(cents), Reply::text("Done.")]).client();
    client
        .extract("Refund A-1.")
        .caller(Caller::new("u7").attribute("limit", 100))
        .tool(tool)
        .await
}

/// Returns the caller's `limit` attribute.
fn limit(caller: &Caller) -> u32 {
    caller.get("limit").as_u64().unwrap() as u32
}

#[tokio::test]
async fn async_policies_decide_by_the_callers_attributes() {
    let ledger = Ledger::default();
    let tool = ledger
        .tool()
        .authorize_async(async |caller: Caller, refund: Refund| {
            tokio::task::yield_now().await;
            if refund.cents > limit(&caller) {
                Err(ToolError::denied("over the limit"))
            } else {
                Ok(())
            }
        })
        .needs_approval_async(async |caller: Caller, refund: Refund| {
            Ok(refund.cents > limit(&caller) / 2)
        });

    let denied = request_refund(tool.clone(), 101).await.unwrap_err();
    assert_eq!(denied.kind(), ErrorKind::Refused);
    assert!(denied.denial().unwrap().result.contains("over the limit"));

    let paused = request_refund(tool.clone(), 51).await.unwrap_err();
    assert_eq!(limit(paused.checkpoint().unwrap().caller()), 100);

    request_refund(tool, 50).await.unwrap();
    assert_eq!(ledger.paid(), [50]);
}

#[tokio::test]
async fn a_policy_that_fails_hangs_or_panics_lets_nothing_run() {
    let ledger = Ledger::default();
    for tool in [
        ledger
            .tool()
            .authorize_async(async |_, _| Err(ToolError::new("the database is down"))),
        ledger
            .tool()
            .authorize_async(|_, _| std::future::pending())
            .timeout(Duration::from_millis(20)),
        ledger
            .tool()
            .needs_approval_async(async |_, _| Err(ToolError::new("the database is down"))),
        ledger
            .tool()
            .needs_approval_async(async |_, _| panic!("a bug")),
    ] {
        let error = request_refund(tool, 5).await.unwrap_err();
        assert_eq!(
            (error.kind(), error.denial().is_none()),
            (ErrorKind::CheckFailed, true),
            "{error}"
        );
    }
    assert!(ledger.paid().is_empty());
}

#[tokio::test]
async fn a_models_refusal_is_not_reported_as_an_authorizers_denial() {
    let mut reply = Reply::text("");
    reply.finish = Finish::Refusal("No.".to_owned());

    let error = Ledger::default()
        .ask(&script([reply]).client())
        .await
        .unwrap_err();

    assert_eq!(
        (error.kind(), error.denial().is_none()),
        (ErrorKind::Refused, true)
    );
}

#[tokio::test]
async fn a_read_only_tool_sees_the_caller() {
    let tool = Tool::read_only(|_: Refund, call| async move { Ok(limit(call.caller())) });
    let client = script([refund_of(5), Reply::text("Done.")]).client();
    let call = client
        .extract::<String>("A-1")
        .caller(Caller::new("u7").attribute("limit", 100))
        .tool(tool);

    assert_eq!(
        call.read_only().run().await.unwrap().report.tool_calls[0].result,
        "100"
    );
}

#[tokio::test]
async fn a_later_authorizer_or_approval_rule_does_not_replace_an_earlier_one() {
    let ledger = Ledger::default();
    let denied = ledger
        .tool()
        .authorize(|_, _| Err("no".into()))
        .authorize(|_, _| Ok(()));
    let needs_approval = ledger
        .tool()
        .needs_approval(|_| true)
        .needs_approval(|_| false);

    for (tool, kind) in [
        (denied, ErrorKind::Refused),
        (needs_approval, ErrorKind::Paused),
    ] {
        assert_eq!(request_refund(tool, 5).await.unwrap_err().kind(), kind);
    }
    assert!(ledger.paid().is_empty());
}
