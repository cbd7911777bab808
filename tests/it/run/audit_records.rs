//! Tests the records that a run gives its hooks: one for each attempt, and an audit record at its
//! end.

use std::sync::{Arc, Mutex};

use serde_json::json;
use structout_runtime::model::Reply;
use structout_runtime::testing::Scripted;
use structout_runtime::tool::ToolStatus;
use structout_runtime::{
    Attempt, AttemptOutcome, AuditRecord, Caller, Client, Decision, ErrorKind, PromptVersion,
    Usage, Violation, llm_output,
};

use crate::support::approval_tool::{Ledger, refund_of};
use crate::support::formats::{Turn, Wire};
use crate::support::script::script;
use crate::support::tickets::{
    Counter, INPUT, INVALID_REPLY, Ticket, VALID_REPLY, ask, ask_for, find_order, finish,
};

/// Adds an audit hook to `client`, and returns it with the list that the hook fills.
fn audited(client: Client) -> (Client, Arc<Mutex<Vec<AuditRecord>>>) {
    let records = Arc::new(Mutex::new(Vec::new()));
    let sink = Arc::clone(&records);
    (
        client.on_audit(move |record: &AuditRecord| sink.lock().unwrap().push(record.clone())),
        records,
    )
}

#[tokio::test]
async fn the_attempt_hook_sees_each_attempt_once() {
    let wire = Wire::Chat;
    let (_server, client) = wire
        .serve_responses([
            wire.error(500),
            wire.reply(&Turn::text(INVALID_REPLY)),
            wire.reply(&Turn::text(VALID_REPLY)),
        ])
        .await;
    let seen = Arc::new(Mutex::new(Vec::new()));
    let sink = Arc::clone(&seen);
    let client = client.on_attempt(move |attempt: &Attempt| {
        sink.lock()
            .unwrap()
            .push((attempt.outcome, attempt.violations.len()))
    });

    ask(&client).await.unwrap();

    assert_eq!(
        *seen.lock().unwrap(),
        [
            (AttemptOutcome::Failed(ErrorKind::Unavailable), 0),
            (AttemptOutcome::Invalid, 1),
            (AttemptOutcome::Valid, 0)
        ]
    );
}

#[tokio::test]
async fn a_run_leaves_one_audit_record_with_no_input_in_it() {
    for streamed in [false, true] {
        let turns = [
            Turn::call("c1", "find_order", r#"{"id":7}"#),
            Turn::answer(VALID_REPLY),
        ];
        let (_server, client) = Wire::Chat.serve_turns(turns).await;
        let (client, records) = audited(client);
        let run = ask(&client)
            .tool(find_order(&Counter::default()))
            .tag("team", "roofs");

        let report = finish(
            run.prompt_version(PromptVersion::new("triage", "3", "abc")),
            streamed,
        )
        .await
        .unwrap()
        .report;

        assert_eq!(records.lock().unwrap().len(), 1);
        let text = serde_json::to_string(&records.lock().unwrap()[0]).unwrap();
        let record: AuditRecord = serde_json::from_str(&text).unwrap();
        assert_eq!(json!(record)["version"], 1);
        assert_eq!(record.model, "openai-chat:m");
        assert_eq!(record.schema_name, "Ticket");
        assert_eq!(record.request_ids, ["req_1", "req_1"]);
        assert_eq!(
            (record.schema_fingerprint, record.prompt_fingerprint),
            (report.schema_fingerprint, report.prompt_fingerprint)
        );
        assert_eq!(record.prompt_version.unwrap().id, "triage");
        assert_eq!(
            (record.result, record.error),
            (Some(json!({"title": "Leak", "priority": 2})), None)
        );
        assert_eq!(record.tools, [("find_order".to_owned(), ToolStatus::Ok)]);
        assert_eq!(record.tags["team"], "roofs");
        assert_eq!(record.usage.total(), 30);
        assert_eq!(record.correction, None);
        assert!(
            record.input.is_none() && !text.contains(INPUT) && record.input_digest.len() == 64,
            "{text}"
        );
    }
}

#[tokio::test]
async fn failures_are_audited_and_the_input_and_the_prompt_have_separate_digests() {
    let (client, records) = audited(Scripted::texts([INVALID_REPLY; 3]).client());
    let runs = [
        ask(&client),
        client.extract::<Ticket>("Another input."),
        ask(&client).instructions("Be terse."),
        ask(&client).max_input_bytes(1),
    ];

    for run in runs {
        run.reasks(0).await.unwrap_err();
    }

    let records = records.lock().unwrap();
    let kinds: Vec<_> = records.iter().map(|record| record.error.unwrap()).collect();
    assert_eq!(
        kinds,
        [
            ErrorKind::Invalid,
            ErrorKind::Invalid,
            ErrorKind::Invalid,
            ErrorKind::TooLarge
        ]
    );
    assert_eq!(records[0].violations[0].path(), "priority");

    let same_input_and_prompt = |other: &AuditRecord| {
        (
            other.input_digest == records[0].input_digest,
            other.prompt_fingerprint == records[0].prompt_fingerprint,
        )
    };
    assert_eq!(
        [
            same_input_and_prompt(&records[1]),
            same_input_and_prompt(&records[2])
        ],
        [(false, true), (true, false)]
    );
}

#[tokio::test]
async fn the_records_of_a_resumed_run_share_its_id_and_add_up() {
    let with_usage = |mut reply: Reply, tokens| {
        reply.usage = Usage::new(tokens, 1);
        reply.model = Some("model-2026-11".to_owned());
        reply
    };
    let model = script([
        with_usage(refund_of(5900), 100),
        with_usage(Reply::text("Done."), 30),
    ]);
    let (client, records) = audited(model.client());
    let ledger = Ledger::default();

    let paused = ledger
        .ask(&client)
        .caller(Caller::new("u7").attribute("plan", "gold"))
        .await
        .unwrap_err();
    let mut checkpoint = paused.checkpoint().unwrap().clone();
    checkpoint.decide("1", Decision::approve("lead")).unwrap();
    let report = client
        .resume::<String>(checkpoint)
        .tool(ledger.tool_needing_approval())
        .run()
        .await
        .unwrap()
        .report;

    let records = records.lock().unwrap();
    let key = report.tool_calls[0].idempotency_key.clone().unwrap();
    assert_eq!(report.run_id.len(), 32);
    for record in records.iter() {
        assert_eq!(
            (&record.run_id, record.caller.as_ref()),
            (&report.run_id, Some(&Caller::new("u7")))
        );
        assert_eq!(
            (record.model_version.as_deref(), record.latency_ms.is_some()),
            (Some("model-2026-11"), true)
        );
        assert_eq!(record.idempotency_keys, [(0, key.clone())]);
    }
    let tokens: Vec<_> = records
        .iter()
        .map(|record| record.usage.input_tokens)
        .collect();
    assert_eq!((tokens, report.usage.input_tokens), (vec![100, 30], 130));
    assert_eq!(records[1].decisions[0].1.by, "lead");
}

#[llm_output]
#[derive(Debug)]
struct Payment {
    payer: String,
    #[llm(sensitive, pattern = "^[0-9]{16}$")]
    card: String,
}

#[tokio::test]
async fn a_sensitive_field_reaches_the_caller_and_no_record_or_error() {
    let reply = |card: &str| json!({"payer": "Ada", "card": card}).to_string();
    let good = reply("4111111111111111");
    let bad = reply("4111111111-oops");
    let (client, records) =
        audited(Scripted::texts([good.as_str(), bad.as_str(), good.as_str()]).client());

    assert_eq!(
        ask_for::<Payment>(&client).await.unwrap().card,
        "4111111111111111"
    );

    let pattern_error = ask_for::<Payment>(&client).reasks(0).await.unwrap_err();
    let blocked = |payment: &Payment| Err(Violation::new(format!("{} is blocked", payment.card)));
    let check_error = ask_for::<Payment>(&client)
        .reasks(0)
        .check(blocked)
        .await
        .unwrap_err();
    assert_eq!(
        check_error.rejected::<Payment>().unwrap().card,
        "4111111111111111"
    );

    let records = records.lock().unwrap();
    assert_eq!(
        records[0].result,
        Some(json!({"payer": "Ada", "card": "[redacted]"}))
    );
    let printed = format!(
        "{pattern_error} {pattern_error:?} {check_error} {check_error:?} {}",
        serde_json::to_string(&*records).unwrap()
    );
    assert!(
        printed.contains("is blocked") && !printed.contains("4111111111"),
        "{printed}"
    );
}
