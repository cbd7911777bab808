//! Policies that wait, and the caller that they and the tools see.

use std::time::Duration;

use structout_runtime::model::{Finish, Reply};
use structout_runtime::{Caller, Error, ErrorKind, Tool, ToolError};

use super::{Refund, Till, refund_of};
use crate::support::script::script;

async fn run(tool: Tool<Refund>, cents: u32) -> Result<String, Error> {
    let client = script([refund_of(cents), Reply::text("Done.")]).client();
    client
        .extract("Refund A-1.")
        .caller(Caller::new("u7").attribute("limit", 100))
        .tool(tool)
        .await
}

fn limit(caller: &Caller) -> u32 {
    caller.get("limit").as_u64().unwrap() as u32
}

#[tokio::test]
async fn async_policies_decide_by_the_callers_attributes() {
    let till = Till::default();
    let tool = till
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

    let denied = run(tool.clone(), 101).await.unwrap_err();
    assert_eq!(denied.kind(), ErrorKind::Refused);
    assert!(denied.denial().unwrap().result.contains("over the limit"));
    let paused = run(tool.clone(), 51).await.unwrap_err();
    assert_eq!(limit(paused.checkpoint().unwrap().caller()), 100);
    run(tool, 50).await.unwrap();
    assert_eq!(till.paid(), [50]);
}

#[tokio::test]
async fn a_policy_that_fails_hangs_or_panics_lets_nothing_run() {
    let till = Till::default();
    for tool in [
        till.tool()
            .authorize_async(async |_, _| Err(ToolError::new("the database is down"))),
        till.tool()
            .authorize_async(|_, _| std::future::pending())
            .timeout(Duration::from_millis(20)),
        till.tool()
            .needs_approval_async(async |_, _| Err(ToolError::new("the database is down"))),
        till.tool()
            .needs_approval_async(async |_, _| panic!("a bug")),
    ] {
        let error = run(tool, 5).await.unwrap_err();
        assert_eq!(
            (error.kind(), error.denial().is_none()),
            (ErrorKind::CheckFailed, true),
            "{error}"
        );
    }
    assert!(till.paid().is_empty());
}

#[tokio::test]
async fn a_models_refusal_is_no_denial() {
    let mut reply = Reply::text("");
    reply.finish = Finish::Refusal("No.".to_owned());
    let error = Till::default()
        .ask(&script([reply]).client())
        .await
        .unwrap_err();
    assert_eq!(
        (error.kind(), error.denial().is_none()),
        (ErrorKind::Refused, true)
    );
}

#[tokio::test]
async fn a_lookup_sees_the_caller() {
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
