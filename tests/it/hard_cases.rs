//! Where two parts of the run meet: fallback with keys and rejected turns, writes with errors, batches with panics.

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::StreamExt;
use serde_json::json;
use structout_runtime::model::{Failure, Finish, Message, Reply};
use structout_runtime::testing::Scripted;
use structout_runtime::tool::ToolStatus as Is;
use structout_runtime::{Batch, Caller, Client, ErrorKind, Mode, Tool, ToolError, llm_output};

use crate::support::desk::{BAD, GOOD, KEY, Runs, ask, connect, customer, find_order, leak};
use crate::support::formats::{Turn, Wire, event};
use crate::support::script::{calls, script, statuses};
use crate::support::server::{Response, Server};

#[tokio::test]
async fn the_next_model_gets_no_rejected_turn() {
    for rejected in [Reply::text(BAD), calls(&[("1", "Ticket", BAD)])] {
        let (first, next) = (script(vec![rejected; 3]), Scripted::texts([GOOD]));
        let client = first
            .client()
            .fallback(next.client())
            .fallback_on([ErrorKind::Invalid]);
        assert_eq!(ask(&client).mode(Mode::Tool).await.unwrap(), leak());
        assert!(matches!(
            next.requests()[0].messages[..],
            [Message::User(_)]
        ));
    }
}

#[tokio::test]
async fn a_call_s_headers_and_body_stay_with_their_provider() {
    let (_down, first) = Wire::Responses.respond([Wire::Responses.error(500)]).await;
    let (server, next) = Wire::Chat.say([Turn::answer(GOOD)]).await;
    let call = ask(&first.fallback(next))
        .retries(0)
        .header("authorization", "Bearer own")
        .extra_body("seed", 1);
    call.await.unwrap();
    assert_eq!(
        server.requests()[0].header("authorization"),
        Some(format!("Bearer {KEY}").as_str())
    );
    assert!(server.body(0).get("seed").is_none());
}

#[tokio::test]
async fn clones_with_different_fallbacks_share_no_connection() {
    let base = Scripted::texts([GOOD]).client();
    for _tenant in 0..2 {
        let (server, own) = Wire::Chat.say([Turn::answer(GOOD)]).await;
        ask(&base.clone().fallback(own))
            .model("openai-chat:other")
            .await
            .unwrap();
        assert_eq!(server.body(0)["model"], "other");
    }
}

#[tokio::test]
async fn a_hung_model_leaves_the_next_one_time() {
    let hung = Server::always(Response::silent()).await;
    let client = connect("openai", &hung).fallback(Scripted::texts([GOOD]).client());
    let call = ask(&client)
        .request_timeout(Duration::from_secs(1))
        .deadline(Duration::from_millis(2900));
    assert_eq!((call.await.unwrap(), hung.count()), (leak(), 1));
}

#[llm_output(name = "tag")]
struct Tag {
    labels: BTreeSet<String>,
    #[serde(default)]
    weight: u8,
    #[llm(sensitive)]
    account: String,
}

const PINNED: &str = "8944f35446af09663b51d1a43164a6cce10e6130e80d8c13e153869ff50c262c";
const TAG: &str = r#"{"labels":["a","b"],"weight":null,"account":"DE-7731"}"#;
const SAME_TAG: &str = r#"{"account":"DE-7731","labels":["b","a"],"weight":0}"#;

fn tagger(runs: &Runs, result: Result<(), ToolError>) -> Tool<Tag> {
    let runs = runs.clone();
    Tool::write(move |_: Tag, _| {
        runs.add();
        std::future::ready(result.clone())
    })
}

#[tokio::test]
async fn a_write_runs_again_only_if_it_surely_had_no_effect() {
    for (result, expected) in [
        (Ok(()), 1),
        (Err(ToolError::new("no reply")), 1),
        (Err(ToolError::unapplied("busy")), 2),
    ] {
        let model = script([
            calls(&[("1", "tag", TAG)]),
            calls(&[("2", "tag", SAME_TAG)]),
            Reply::text(GOOD),
        ]);
        let runs = Runs::default();
        let call = ask(&model.client())
            .caller(Caller::new("u7"))
            .tool(tagger(&runs, result));
        let report = call.run().await.unwrap().report;
        assert_eq!(runs.get(), expected);
        // Keys are stored in outboxes, so their derivation cannot change.
        assert!(
            report
                .tool_calls
                .iter()
                .all(|call| call.idempotency_key.as_deref() == Some(PINNED)),
            "{:?}",
            report.tool_calls[0].idempotency_key
        );
    }
}

#[tokio::test]
async fn sensitive_arguments_stay_out_of_errors() {
    let runs = Runs::default();
    let denied =
        tagger(&runs, Ok(())).authorize(|_, tag| Err(format!("{} is blocked", tag.account)));
    for tool in [
        denied,
        tagger(&runs, Err(ToolError::fatal("DE-7731 is blocked"))),
    ] {
        let error = ask(&script([calls(&[("1", "tag", TAG)])]).client())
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
    let mut botched = Reply::text("");
    botched.finish = Finish::MalformedCall;
    let (model, runs) = (
        script([
            botched,
            calls(&[("1", "find_order", r#"{"id":7}"#)]),
            Reply::text(GOOD),
        ]),
        Runs::default(),
    );
    ask(&model.client()).tool(find_order(&runs)).await.unwrap();
    assert_eq!(runs.get(), 1);
}

#[tokio::test]
async fn an_answer_beside_a_call_that_cannot_run_is_not_accepted() {
    let model = script([
        calls(&[("1", "tag", TAG), ("2", "Ticket", GOOD)]),
        Reply::text(GOOD),
    ]);
    let call = ask(&model.client())
        .caller(customer())
        .tool(tagger(&Runs::default(), Ok(())))
        .max_tool_turns(0);
    let report = call.run().await.unwrap().report;
    assert_eq!(
        (statuses(&report), report.attempts.len()),
        (vec![Is::Skipped], 2)
    );
}

#[tokio::test]
async fn streamed_calls_with_no_ids_stay_apart() {
    let call = |id| json!({"id": "", "function": {"name": "find_order", "arguments": format!(r#"{{"id":{id}}}"#)}});
    let chunk = json!({"choices": [{"delta": {"tool_calls": [call(1), call(2)]}, "finish_reason": "tool_calls"}]});
    let (_server, client) = Wire::Chat
        .respond([
            Response::events(event(&chunk)),
            Wire::Chat.stream(&Turn::text(GOOD)),
        ])
        .await;
    let outcome =
        crate::support::desk::finish(ask(&client).tool(find_order(&Runs::default())), true)
            .await
            .unwrap();
    assert_eq!(statuses(&outcome.report), [Is::Ok, Is::Ok]);
}

#[tokio::test]
async fn the_probe_does_not_blame_the_schema_for_a_missing_model() {
    let body = json!({"error": {"code": "model_not_found", "message": "no such model"}});
    let (_server, client) = Wire::Responses.respond([Response::json(400, &body)]).await;
    assert_eq!(
        client.probe::<u8>().await.unwrap_err().kind(),
        ErrorKind::BadRequest
    );
}

#[tokio::test]
async fn no_part_of_an_echoed_key_is_printed() {
    for padding in 560..640 {
        let body = json!({"error": {"message": format!("{}{KEY}", "x".repeat(padding))}});
        let (_server, client) = Wire::Chat.respond([Response::json(401, &body)]).await;
        assert!(!ask(&client).await.unwrap_err().to_string().contains("sk-t"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_rate_limit_slows_a_batch_even_when_nothing_is_retried() {
    let mut limited = Failure::new(ErrorKind::RateLimited, "slow down");
    limited.retry_after = Some(Duration::from_secs(30));
    let client = Scripted::new([Err(limited), Ok(Reply::text(GOOD))]).client();
    let started = tokio::time::Instant::now();
    let results = Batch::new()
        .concurrency(1)
        .run([ask(&client).retries(0), ask(&client)]);
    assert_eq!(
        results
            .map(|(_, result)| result.is_ok())
            .collect::<Vec<_>>()
            .await,
        [false, true]
    );
    assert_eq!(started.elapsed().as_secs(), 30);
}

#[tokio::test]
async fn a_panic_in_one_call_of_a_batch_loses_no_other() {
    let client: Client = Scripted::texts([GOOD; 2]).client();
    let results = Batch::new().run([
        ask(&client).check(|_| panic!("a bug in a check")),
        ask(&client),
    ]);
    let kinds: Vec<_> = results
        .map(|(_, result)| result.err().map(|error| error.kind()))
        .collect()
        .await;
    assert_eq!(kinds, [Some(ErrorKind::CheckFailed), None]);
}

#[tokio::test]
async fn choices_past_a_provider_s_limit_change_the_mode_or_fail_before_any_request() {
    let many = || {
        (0..1000)
            .map(|number| format!("t{number}"))
            .chain(["Leak".to_owned()])
    };
    let model = Scripted::texts([GOOD]);
    let error = ask(&model.client())
        .choices("title", many())
        .mode(Mode::Native)
        .await
        .unwrap_err();
    assert!(
        error
            .to_string()
            .contains("`Ticket.title` is past the 1000 enum values"),
        "{error}"
    );
    assert!(model.requests().is_empty());
    let report = ask(&model.client())
        .choices("title", many())
        .run()
        .await
        .unwrap()
        .report;
    assert_eq!(
        (report.mode, model.requests()[0].tools[0].strict()),
        (Some(Mode::Tool), false)
    );
}

#[tokio::test]
async fn a_plain_http_connection_is_not_used_again_after_a_stream() {
    let (server, client) = Wire::Chat
        .say([Turn::answer(BAD), Turn::answer(GOOD)])
        .await;
    crate::support::desk::finish(ask(&client), true)
        .await
        .unwrap();
    assert_eq!(server.connections(), 2);
}
