//! Tests unusual tool calls: one that is repeated after a failure, has sensitive arguments, is
//! malformed, or comes beside the answer.

use std::collections::BTreeSet;

use structout_runtime::model::{Finish, Reply};
use structout_runtime::tool::ToolStatus;
use structout_runtime::{Caller, Tool, ToolError, llm_output};

use crate::support::script::{script, statuses, tool_calls};
use crate::support::tickets::{Counter, VALID_REPLY, ask, customer, find_order};

#[llm_output(name = "tag")]
struct Tag {
    labels: BTreeSet<String>,
    #[serde(default)]
    weight: u8,
    #[llm(sensitive)]
    account: String,
}

/// The default idempotency key of [`TAG`] for the caller `u7`.
const PINNED_KEY: &str = "8944f35446af09663b51d1a43164a6cce10e6130e80d8c13e153869ff50c262c";
/// The arguments of a call of the `tag` tool.
const TAG: &str = r#"{"labels":["a","b"],"weight":null,"account":"DE-7731"}"#;
/// The arguments of [`TAG`] in another form: in another order, and with the default written out.
const SAME_TAG: &str = r#"{"account":"DE-7731","labels":["b","a"],"weight":0}"#;

/// Returns a write that counts its runs and always ends with `result`.
fn tag_tool(runs: &Counter, result: Result<(), ToolError>) -> Tool<Tag> {
    let runs = runs.clone();
    Tool::write(move |_: Tag, _| {
        runs.add();
        std::future::ready(result.clone())
    })
}

#[tokio::test]
async fn a_write_runs_again_only_if_it_surely_had_no_effect() {
    for (result, expected_runs) in [
        (Ok(()), 1),
        (Err(ToolError::new("no reply")), 1),
        (Err(ToolError::unapplied("busy")), 2),
    ] {
        let model = script([
            tool_calls(&[("1", "tag", TAG)]),
            tool_calls(&[("2", "tag", SAME_TAG)]),
            Reply::text(VALID_REPLY),
        ]);
        let runs = Counter::default();
        let call = ask(&model.client())
            .caller(Caller::new("u7"))
            .tool(tag_tool(&runs, result));

        let report = call.run().await.unwrap().report;

        assert_eq!(runs.get(), expected_runs);
        // Keys are stored in outboxes, so their derivation cannot change.
        assert!(
            report
                .tool_calls
                .iter()
                .all(|call| call.idempotency_key.as_deref() == Some(PINNED_KEY)),
            "{:?}",
            report.tool_calls[0].idempotency_key
        );
    }
}

#[tokio::test]
async fn sensitive_arguments_stay_out_of_errors() {
    let runs = Counter::default();
    let denied =
        tag_tool(&runs, Ok(())).authorize(|_, tag| Err(format!("{} is blocked", tag.account)));
    for tool in [
        denied,
        tag_tool(&runs, Err(ToolError::fatal("DE-7731 is blocked"))),
    ] {
        let error = ask(&script([tool_calls(&[("1", "tag", TAG)])]).client())
            .caller(customer())
            .tool(tool)
            .await
            .unwrap_err();
        assert!(
            error.to_string().ends_with("[redacted] is blocked"),
            "{error}"
        );
    }
}

#[tokio::test]
async fn a_malformed_call_leaves_the_tools_on_offer() {
    let mut malformed = Reply::text("");
    malformed.finish = Finish::MalformedCall;
    let model = script([
        malformed,
        tool_calls(&[("1", "find_order", r#"{"id":7}"#)]),
        Reply::text(VALID_REPLY),
    ]);
    let runs = Counter::default();

    ask(&model.client()).tool(find_order(&runs)).await.unwrap();

    assert_eq!(runs.get(), 1);
}

#[tokio::test]
async fn an_answer_beside_a_call_that_cannot_run_is_not_accepted() {
    let model = script([
        tool_calls(&[("1", "tag", TAG), ("2", "Ticket", VALID_REPLY)]),
        Reply::text(VALID_REPLY),
    ]);
    let call = ask(&model.client())
        .caller(customer())
        .tool(tag_tool(&Counter::default(), Ok(())))
        .max_tool_turns(0);

    let report = call.run().await.unwrap().report;

    assert_eq!(
        (statuses(&report), report.attempts.len()),
        (vec![ToolStatus::Skipped], 2)
    );
}
