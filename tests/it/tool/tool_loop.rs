//! Tests that the tool loop ends in a valid value, whatever the tools and the model do on the way.

use std::sync::Arc;
use std::time::Duration;

use structout_runtime::model::{Format, Reply, Request, ToolCall, ToolChoice};
use structout_runtime::testing::Scripted;
use structout_runtime::tool::ToolStatus;
use structout_runtime::{ErrorKind, Mode, Tool, ToolError, ViolationKind, llm_output};
use tokio::sync::Barrier;

use super::fixtures::{Refund, ask_as_customer, counting_write, refund_call, valid_answer};
use crate::support::script::{script, statuses, tool_calls, tool_results};
use crate::support::tickets::{
    Counter, FindOrder, VALID_REPLY, ask, ask_for, find_order, good_ticket,
};

/// Returns a turn that calls `find_order` for order 7, with this call id.
fn find_order_call(id: &str) -> Reply {
    tool_calls(&[(id, "find_order", r#"{"id":7}"#)])
}

/// Returns true if `request` leaves the model no choice but to answer.
fn forces_the_answer(request: &Request) -> bool {
    match &request.tool_choice {
        ToolChoice::Named(name) => name == "Ticket",
        ToolChoice::Required => request.tools.iter().all(|tool| tool.name() == "Ticket"),
        ToolChoice::None => matches!(request.format, Format::Schema(_)),
        _ => request.tools.is_empty(),
    }
}

/// Runs as a tool that succeeds for order 1, and misbehaves in its own way for each of 2 to 6.
async fn misbehaving_tool(order: FindOrder) -> Result<String, ToolError> {
    match order.id {
        2 => Err(ToolError::new("no such order")),
        3 => std::future::pending().await,
        4 => panic!("the tool has a bug"),
        5 => Err(ToolError::fatal("the database is gone")),
        6 => Ok("雪".repeat(1000)),
        _ => Ok("A-1 has shipped".to_owned()),
    }
}

#[tokio::test(start_paused = true)]
async fn each_failed_tool_call_gets_its_error_as_its_result() {
    // Each row has a call, its status, and words that its result has to contain.
    let turn = [
        (
            ("a", "find_order", r#"{"id":1}"#),
            ToolStatus::Ok,
            "shipped",
        ),
        (
            ("b", "find_order", r#"{"id":0}"#),
            ToolStatus::BadArguments,
            "id",
        ),
        (
            ("c", "find_order", r#"{"id":"#),
            ToolStatus::BadArguments,
            "",
        ),
        (
            ("d", "drop_tables", "{}"),
            ToolStatus::Unknown,
            "find_order",
        ),
        (
            ("e", "find_order", r#"{"id":2}"#),
            ToolStatus::Failed,
            "no such order",
        ),
        (("f", "find_order", r#"{"id":3}"#), ToolStatus::TimedOut, ""),
        (("g", "find_order", r#"{"id":4}"#), ToolStatus::Panicked, ""),
    ];
    let model = script([
        tool_calls(&turn.map(|(call, ..)| call)),
        Reply::text(VALID_REPLY),
    ]);

    let outcome = ask(&model.client())
        .reasks(0)
        .tool(Tool::read_only(|order, _| misbehaving_tool(order)).timeout(Duration::from_secs(1)))
        .run()
        .await
        .unwrap();

    assert_eq!(
        (outcome.value, statuses(&outcome.report)),
        (good_ticket(), turn.map(|(_, status, _)| status).to_vec())
    );
    let results = tool_results(&model.requests()[1]);
    assert_eq!(results.len(), turn.len());
    for (result, ((id, ..), status, words)) in results.iter().zip(turn) {
        assert_eq!(
            (result.id.as_str(), result.is_error),
            (id, status != ToolStatus::Ok)
        );
        assert!(
            !result.content.is_empty() && result.content.contains(words),
            "{result:?}"
        );
    }
}

#[tokio::test]
async fn a_tool_that_panics_before_it_returns_its_future_is_caught() {
    let tool = Tool::read_only(|order: FindOrder, _| {
        assert_ne!(order.id, 7, "the tool has a bug");
        async { Ok::<_, ToolError>("fine") }
    });

    let report = ask(&script([find_order_call("a"), Reply::text(VALID_REPLY)]).client())
        .tool(tool)
        .run()
        .await
        .unwrap()
        .report;

    assert_eq!(statuses(&report), [ToolStatus::Panicked]);
}

#[tokio::test]
async fn a_fatal_error_ends_the_run() {
    let model = script([
        tool_calls(&[("a", "find_order", r#"{"id":5}"#)]),
        Reply::text(VALID_REPLY),
    ]);

    let error = ask(&model.client())
        .tool(Tool::read_only(|order, _| misbehaving_tool(order)))
        .await
        .unwrap_err();

    assert_eq!(
        (error.kind(), model.requests().len()),
        (ErrorKind::CheckFailed, 1)
    );
    assert_eq!(statuses(error.report()), [ToolStatus::Failed]);
    assert!(
        error.to_string().contains("the database is gone"),
        "{error}"
    );
}

#[tokio::test]
async fn a_long_result_is_cut_between_characters_and_marked() {
    let model = script([
        tool_calls(&[("a", "find_order", r#"{"id":6}"#)]),
        Reply::text(VALID_REPLY),
    ]);

    ask(&model.client())
        .tool(Tool::read_only(|order, _| misbehaving_tool(order)).max_result_bytes(200))
        .await
        .unwrap();

    let content = tool_results(&model.requests()[1]).remove(0).content;
    let mark = content.trim_start_matches('雪');
    assert!(
        content.starts_with('雪') && content.len() - mark.len() <= 200,
        "{content}"
    );
    assert!(
        !mark.is_empty() && mark.len() < 200 && !mark.contains('\u{fffd}'),
        "{content}"
    );
}

#[tokio::test(start_paused = true)]
async fn parallel_calls_run_at_once_and_are_answered_in_order() {
    let barrier = Arc::new(Barrier::new(3));
    // The barrier opens only if all three calls run at once, and the last call finishes first.
    let tool = Tool::read_only(move |order: FindOrder, _| {
        let barrier = Arc::clone(&barrier);
        async move {
            barrier.wait().await;
            tokio::time::sleep(Duration::from_millis(100 / u64::from(order.id))).await;
            Ok::<_, ToolError>([order.id])
        }
    });
    let turn = tool_calls(&[
        ("a", "find_order", r#"{"id":1}"#),
        ("b", "find_order", r#"{"id":2}"#),
        ("c", "find_order", r#"{"id":3}"#),
    ]);
    let model = script([turn, Reply::text(VALID_REPLY)]);

    ask(&model.client()).tool(tool).await.unwrap();

    let results: Vec<_> = tool_results(&model.requests()[1])
        .into_iter()
        .map(|result| result.id + &result.content)
        .collect();
    assert_eq!(results, ["a[1]", "b[2]", "c[3]"]);
}

#[tokio::test]
async fn the_definition_comes_from_the_type_unless_a_description_is_given() {
    let model = script([Reply::text(VALID_REPLY), Reply::text(VALID_REPLY)]);
    let tool = || find_order(&Counter::default());

    ask(&model.client()).tool(tool()).await.unwrap();
    ask(&model.client())
        .tool(tool().description("Finds one order."))
        .await
        .unwrap();

    for (request, description) in model
        .requests()
        .iter()
        .zip(["Looks an order up.", "Finds one order."])
    {
        let sent = &request.tools[0];
        assert_eq!(
            (sent.name(), sent.description(), sent.strict()),
            ("find_order", description, true)
        );
        assert_eq!(request.tool_choice, ToolChoice::Auto);
    }
}

#[tokio::test]
async fn two_tools_with_one_name_are_a_config_error() {
    let model = script([Reply::text(VALID_REPLY)]);
    let tool = || find_order(&Counter::default());

    let error = ask(&model.client())
        .tool(tool())
        .tool(tool())
        .await
        .unwrap_err();

    assert_eq!(
        (error.kind(), model.requests().len()),
        (ErrorKind::Config, 0)
    );
}

#[tokio::test]
async fn the_answer_is_forced_after_prose() {
    let model = script([
        find_order_call("a"),
        Reply::text("It has shipped, I think."),
        tool_calls(&[("b", "Ticket", VALID_REPLY)]),
    ]);

    let ticket = ask(&model.client())
        .mode(Mode::Tool)
        .tool(find_order(&Counter::default()))
        .await
        .unwrap();

    assert_eq!(ticket, good_ticket());
    assert_eq!(
        model
            .requests()
            .iter()
            .map(forces_the_answer)
            .collect::<Vec<_>>(),
        [false, false, true]
    );
}

#[tokio::test]
async fn the_answer_is_forced_at_the_turn_limit() {
    for mode in [Mode::Native, Mode::Tool] {
        let model = Scripted::from_fn(move |request: &Request| {
            let id = format!("c{}", request.messages.len());
            Ok(match (forces_the_answer(request), mode) {
                (false, _) => find_order_call(&id),
                (true, Mode::Tool) => Reply::calls([ToolCall::new(id, "Ticket", VALID_REPLY)]),
                (true, _) => Reply::text(VALID_REPLY),
            })
        });
        let runs = Counter::default();

        let ticket = ask(&model.client())
            .mode(mode)
            .tool(find_order(&runs))
            .max_tool_turns(3)
            .await
            .unwrap();

        assert_eq!(ticket, good_ticket());
        assert_eq!((runs.get(), model.requests().len()), (3, 4), "{mode:?}");
    }
}

#[tokio::test]
async fn a_model_that_keeps_calling_tools_past_the_turn_limit_ends_the_run() {
    let model = Scripted::from_fn(|request: &Request| {
        Ok(find_order_call(&format!("c{}", request.messages.len())))
    });
    let runs = Counter::default();

    let error = ask(&model.client())
        .tool(find_order(&runs))
        .max_tool_turns(2)
        .await
        .unwrap_err();

    assert!(
        matches!(error.kind(), ErrorKind::Invalid | ErrorKind::Budget),
        "{error}"
    );
    assert!(runs.get() == 2 && model.requests().len() <= 6);
}

#[tokio::test]
async fn no_answer_is_taken_before_a_required_tool_succeeds() {
    let guess = || Reply::text(r#"{"title":"guess","priority":1}"#);
    let model = script([
        guess(),
        tool_calls(&[("a", "find_order", r#"{"id":0}"#)]),
        guess(),
        find_order_call("b"),
        Reply::text(VALID_REPLY),
    ]);
    let runs = Counter::default();

    let ticket = ask(&model.client())
        .tool(find_order(&runs))
        .require_tool("find_order")
        .await
        .unwrap();

    assert_eq!((ticket, runs.get()), (good_ticket(), 1));
    let forced = ToolChoice::Named("find_order".to_owned());
    let was_forced: Vec<_> = model
        .requests()
        .iter()
        .map(|request| request.tool_choice == forced)
        .collect();
    assert_eq!(was_forced, [true, true, true, true, false]);
}

#[tokio::test]
async fn a_skipped_call_does_not_satisfy_require_tool() {
    let runs = Counter::default();
    let replies = || {
        [
            refund_call("a", "5"),
            valid_answer(),
            valid_answer(),
            valid_answer(),
        ]
    };
    let read_only_call = |tool| {
        ask_as_customer(&script(replies()).client())
            .tool(tool)
            .require_tool("refund")
            .read_only()
    };

    // A read-only call skips every write, so it cannot require one.
    let error = read_only_call(counting_write::<Refund>(&runs))
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Config);

    // A read-only call also skips a tool call that needs approval.
    let needs_approval = Tool::read_only(|_: Refund, _| async { Ok(()) }).needs_approval(|_| true);
    let error = read_only_call(needs_approval).await.unwrap_err();
    assert!(
        error
            .to_string()
            .contains("call `refund` before you answer"),
        "{error}"
    );
}

#[tokio::test]
async fn an_answer_beside_a_tool_call_leaves_no_call_unanswered() {
    let both = tool_calls(&[
        ("a", "find_order", r#"{"id":7}"#),
        ("b", "Ticket", r#"{"title":"guess","priority":1}"#),
    ]);
    let model = script([both, tool_calls(&[("c", "Ticket", VALID_REPLY)])]);

    let ticket = ask(&model.client())
        .mode(Mode::Tool)
        .tool(find_order(&Counter::default()))
        .await
        .unwrap();

    assert_eq!(
        ticket,
        good_ticket(),
        "an answer written before the tool's result is a guess"
    );
    assert_eq!(
        tool_results(&model.requests()[1])
            .iter()
            .map(|result| result.id.as_str())
            .collect::<Vec<_>>(),
        ["a", "b"]
    );
}

#[llm_output]
#[derive(Debug)]
struct Cited {
    #[llm(quoted)]
    text: String,
}

#[tokio::test]
async fn quoted_text_may_come_from_a_successful_result_only() {
    let turn = tool_calls(&[
        ("a", "find_order", r#"{"id":1}"#),
        ("b", "find_order", r#"{"id":2}"#),
    ]);
    let model = script([
        turn,
        Reply::text(r#"{"text":"no such order"}"#),
        Reply::text(r#"{"text":"A-1"}"#),
    ]);

    let outcome = ask_for::<Cited>(&model.client())
        .tool(Tool::read_only(|order, _| misbehaving_tool(order)))
        .run()
        .await
        .unwrap();

    assert_eq!(outcome.value.text, "A-1");
    assert_eq!(
        outcome.report.attempts[1].violations[0].kind(),
        ViolationKind::Quote
    );
}
