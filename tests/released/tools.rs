//! Tools, their policies, and approval.

use std::time::Duration;

use structout_runtime::model::{Message, Reply, ToolCall, ToolResult};
use structout_runtime::testing::Scripted;
use structout_runtime::tool::{Call, ToolRecord, ToolStatus};
use structout_runtime::{AttemptOutcome, Caller, Checkpoint, ErrorKind, Tool, ToolError, llm_output};

use crate::calls::{GOOD, Ticket, ask};

#[llm_output(name = "find_order")]
struct FindOrder {
    id: u32,
}

#[llm_output(name = "refund")]
struct Refund {
    order: String,
    cents: u64,
}

async fn find_order(order: FindOrder) -> Result<String, ToolError> {
    match order.id {
        0 => Err(ToolError::fatal("down")),
        1 => Err(ToolError::new("unknown")),
        2 => Err(ToolError::unapplied("busy")),
        3 => Ok("x".parse::<u8>()?.to_string()),
        4 => std::future::pending().await,
        _ => Ok("shipped".into()),
    }
}

fn lookup() -> Tool<FindOrder> {
    Tool::new(find_order)
        .description("Finds an order.")
        .timeout(Duration::from_millis(20))
        .max_result_bytes(99)
}

fn refund() -> Tool<Refund> {
    let pay = |refund: Refund, call: Call| async move {
        Ok(format!("{} for {} as {}", refund.cents, call.caller().id(), call.idempotency_key()))
    };
    Tool::write(pay)
        .authorize(|caller, _| if caller.has_role("agent") { Ok(()) } else { Err("agents only".into()) })
        .needs_approval(|refund| refund.cents > 100)
        .idempotency_key(|_, refund| format!("refund/{}", refund.order))
}

fn script(calls: &[(&str, &str)]) -> Scripted {
    let calls =
        calls.iter().enumerate().map(|(at, (name, json))| ToolCall::new(format!("c{at}"), *name, *json));
    Scripted::new([Ok(Reply::calls(calls)), Ok(Reply::text(GOOD))])
}

fn statuses(records: &[ToolRecord]) -> Vec<ToolStatus> {
    records.iter().map(|record| record.status).collect()
}

pub async fn run() -> crate::Outcome {
    use ToolStatus as S;
    let agent = Caller::new("u7").scope("shop").role("agent");
    let (small, other) = (r#"{"order":"A","cents":5}"#, r#"{"order":"A","cents":6}"#);
    let model = script(&[
        ("find_order", r#"{"id":7}"#),
        ("find_order", r#"{"id":1}"#),
        ("find_order", r#"{"id":4}"#),
        ("find_order", "{}"),
        ("nonesuch", "{}"),
        ("refund", small),
        ("refund", small),
        ("refund", other),
    ]);
    let call = ask(&model.client()).tool(lookup().clone()).tool(refund()).require_tool("find_order");
    let report = call.caller(agent.clone()).run().await?.report;
    let wanted =
        [S::Ok, S::Failed, S::TimedOut, S::BadArguments, S::Unknown, S::Ok, S::Repeated, S::Conflict];
    assert_eq!(
        (statuses(&report.tool_calls), report.attempts[0].outcome),
        (wanted.into(), AttemptOutcome::ToolCalls)
    );
    let ToolRecord { id, name, arguments, result, idempotency_key, latency, status, .. } =
        &report.tool_calls[5];
    assert_eq!([id, name, arguments, result], ["c5", "refund", small, "5 for u7 as refund/A"]);
    assert!(idempotency_key.as_deref() == Some("refund/A") && latency.as_secs() < 60);
    assert!(status.is_success() && !S::Panicked.is_success());
    let Some(Message::ToolResults(results)) = model.requests()[1].messages.last().cloned() else { panic!() };
    let ToolResult { id, name, content, is_error, .. } = &results[0];
    assert_eq!(
        ([id, name, content].map(String::as_str), *is_error),
        (["c0", "find_order", "shipped"], false)
    );

    let fatal = ask(&script(&[("find_order", r#"{"id":0}"#)]).client()).tool(lookup()).await.unwrap_err();
    assert_eq!(fatal.kind(), ErrorKind::CheckFailed);
    let write = || ask(&script(&[("refund", small)]).client()).tool(refund());
    let denied = write().await.unwrap_err();
    assert_eq!((denied.kind(), statuses(&denied.report().tool_calls)), (ErrorKind::Refused, vec![S::Denied]));
    assert_eq!(
        statuses(&write().caller(agent.clone()).read_only().run().await?.report.tool_calls),
        [S::Skipped]
    );

    let large = [("refund", r#"{"order":"A","cents":500}"#), ("refund", r#"{"order":"B","cents":900}"#)];
    let client = script(&large).client();
    let paused = ask(&client).tool(refund()).caller(agent).await.unwrap_err();
    assert_eq!(paused.kind(), ErrorKind::Paused);
    let mut checkpoint: Checkpoint = serde_json::from_str(&serde_json::to_string(&paused.checkpoint())?)?;
    assert_eq!((checkpoint.pending().len(), checkpoint.report().tool_calls[0].status), (2, S::Pending));
    checkpoint.approve("c0")?;
    checkpoint.reject("c1", "too much")?;
    let outcome = client.resume::<Ticket>(checkpoint).tool(refund()).run().await?;
    assert_eq!(statuses(&outcome.report.tool_calls), [S::Ok, S::Rejected]);
    Ok(())
}
