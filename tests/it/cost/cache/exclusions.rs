//! Tests of the calls and answers that are not cached.

use serde_json::json;
use structout_runtime::eval::{Case, Cases, Eval};
use structout_runtime::model::Reply;
use structout_runtime::{ErrorKind, Tool, ToolError, Violation};

use super::{caching_client, is_cached, valid_model};
use crate::cost::{paid_reply, prices};
use crate::support::script::{script, tool_calls};
use crate::support::tickets::{
    Counter, FindOrder, INPUT, INVALID_REPLY, Ticket, VALID_REPLY, ask, customer, find_order,
};

#[tokio::test]
async fn an_answer_that_was_not_accepted_is_not_cached() {
    let client = caching_client(&script(
        [INVALID_REPLY, VALID_REPLY, VALID_REPLY].map(Reply::text),
    ));
    ask(&client).reasks(0).await.unwrap_err();
    let held = ask(&client)
        .check(|_| Err(Violation::new("odd").needs_review()))
        .await
        .unwrap_err();

    assert_eq!(held.kind(), ErrorKind::NeedsReview);
    assert!(!is_cached(ask(&client)).await);
}

#[tokio::test]
async fn an_answer_after_a_failed_tool_call_is_not_cached() {
    let tool_call = || tool_calls(&[("c1", "find_order", r#"{"id": 7}"#)]);
    let client = caching_client(&script([
        tool_call(),
        paid_reply(VALID_REPLY),
        tool_call(),
        paid_reply(VALID_REPLY),
    ]));
    let call = ask(&client).tool(
        Tool::read_only(async |_: FindOrder, _| Err::<u8, _>(ToolError::new("down"))).cacheable(),
    );

    assert!(!is_cached(call.clone()).await && !is_cached(call).await);
}

#[tokio::test]
async fn an_answer_whose_votes_ran_out_of_budget_is_not_cached() {
    let call = ask(&caching_client(&valid_model()).prices(prices())).votes(3);

    let capped = call.clone().max_cost(1.0).await.unwrap_err();
    let uncapped = call.run().await.unwrap();

    assert_eq!(capped.kind(), structout_runtime::ErrorKind::Budget);
    assert_eq!(uncapped.confidence(""), Some(1.0));
}

#[tokio::test]
async fn a_call_that_has_a_write_tool_or_a_rule_for_approval_is_never_cached() {
    let model = valid_model();
    let write = Tool::write(async |_: FindOrder, _| Ok::<_, ToolError>("done"));

    for tool in [
        write,
        find_order(&Counter::default()).needs_approval(|_| true),
    ] {
        let call = ask(&caching_client(&model))
            .caller(customer())
            .tool(tool.cacheable());

        assert!(!is_cached(call.clone()).await && !is_cached(call).await);
    }
}

#[tokio::test]
async fn an_evaluation_bypasses_the_cache() {
    let model = valid_model();
    let client = caching_client(&model);

    ask(&client).await.unwrap();
    let cases = Cases::<Ticket>::new([Case::new("a", INPUT, json!({"priority": 2}))]).unwrap();
    Eval::new("fresh", cases)
        .run(|_| ask(&client))
        .await
        .unwrap();

    assert_eq!(model.requests().len(), 2);
}
