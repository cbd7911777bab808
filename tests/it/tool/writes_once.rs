//! Tests that a write runs once and to its end, as it was approved, and is always on record.

use std::collections::{BTreeSet, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::StreamExt;
use rust_decimal::Decimal;
use serde_json::json;
use structout_runtime::model::Reply;
use structout_runtime::testing::{Scripted, samples, wire_json};
use structout_runtime::tool::ToolStatus::{self, Pending, Rejected, Repeated, Skipped};
use structout_runtime::{
    Batch, Checkpoint, Client, Decision, ErrorKind, Extract, LlmOutput, Report, Tool, Violation,
    llm_output,
};
use tokio::time::sleep;

use crate::output::kinds::{Kind, assert_holds_for_every_kind, every_kind};
use crate::support::desk::{Counter, GOOD, Ticket, ask_for, customer};
use crate::support::script::{script, statuses, tool_calls};

#[llm_output(name = "refund")]
#[derive(Debug)]
struct Refund {
    amount: Decimal,
}

/// Returns a write that counts its runs, and whose result is its idempotency key.
fn write<A: LlmOutput + Send>(runs: &Counter) -> Tool<A> {
    let runs = runs.clone();
    Tool::write(move |_: A, call| {
        runs.add();
        async move { Ok(call.idempotency_key().to_owned()) }
    })
}

fn ask(client: &Client) -> Extract<Ticket> {
    ask_for(client).caller(customer())
}

/// Returns a turn with one call that refunds `amount`.
fn refund(id: &str, amount: &str) -> Reply {
    tool_calls(&[(id, "refund", &json!({ "amount": amount }).to_string())])
}

/// Returns a valid answer, which ends the run.
fn done() -> Reply {
    Reply::text(GOOD)
}

/// Returns a call that resumes `checkpoint` with a model that gives `replies`.
fn resume(replies: impl IntoIterator<Item = Reply>, checkpoint: &Checkpoint) -> Extract<Ticket> {
    script(replies).client().resume(checkpoint.clone())
}

/// Returns the checkpoint of a run in which `reply` calls `tool`, which is made to need approval.
async fn paused<A: LlmOutput + Send>(reply: Reply, tool: Tool<A>) -> Checkpoint {
    let error = ask(&script([reply]).client())
        .tool(tool.needs_approval(|_| true))
        .await
        .unwrap_err();
    error.checkpoint().unwrap().clone()
}

/// Returns the default idempotency key for each of these arguments, each from a run of its own.
fn default_keys<A: LlmOutput + Send>(all_arguments: &[String]) -> Vec<String> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()
        .unwrap();
    let key = |arguments: &String| {
        let model = script([tool_calls(&[("c", A::tool().name(), arguments)]), done()]);
        let mut report = runtime
            .block_on(
                ask(&model.client())
                    .tool(write::<A>(&Counter::default()))
                    .run(),
            )
            .unwrap()
            .report;
        report
            .tool_calls
            .remove(0)
            .idempotency_key
            .unwrap_or_else(|| panic!("{arguments} is not valid"))
    };
    all_arguments.iter().map(key).collect()
}

/// Returns `reply`, and copies of it with other forms of its decimals, instants, ids and durations,
/// and with its lists reversed.
fn other_forms(reply: &str) -> Vec<String> {
    let swaps = [
        (r#""1200""#, r#""1200.00""#),
        (r#""19.99""#, r#""19.990""#),
        ("2031-04-09T14:30:00Z", "2031-04-09T16:30:00+02:00"),
        ("T14:30:00+00:00[UTC]", "T16:30:00+02:00[+02:00]"),
        ("6f1c2b9e", "6F1C2B9E"),
        ("PT2H30M", "PT150M"),
        ("2001:db8::1", "2001:DB8:0::1"),
    ];

    fn reverse(value: &mut serde_json::Value) {
        match value {
            serde_json::Value::Array(items) => items.reverse(),
            serde_json::Value::Object(members) => members.values_mut().for_each(reverse),
            _ => {}
        }
    }

    let mut reversed = serde_json::from_str(reply).unwrap();
    reverse(&mut reversed);
    let swapped = swaps
        .iter()
        .filter(|(from, _)| reply.contains(from))
        .map(|(from, to)| reply.replace(from, to));
    swapped
        .chain([reversed.to_string(), reply.to_owned()])
        .collect()
}

#[test]
fn equal_values_have_equal_keys_and_different_values_different_ones() {
    /// A field of a foreign type makes the key come from the arguments as they were written.
    #[llm_output]
    #[derive(Debug, PartialEq)]
    struct BesideForeign<T> {
        own: T,
        #[llm(wire = u8, range(max = 0))]
        foreign: std::num::Wrapping<u8>,
    }

    fn holds<T: Kind>() {
        let replies = samples::<T>(3)
            .take(6)
            .map(|sample| wire_json(&sample.value).unwrap());
        let replies: Vec<_> = replies.flat_map(|reply| other_forms(&reply)).collect();
        let values: Vec<_> = replies
            .iter()
            .map(|reply| T::parse(reply).unwrap())
            .collect();

        let keys = default_keys::<T>(&replies);

        for (a, b) in (0..replies.len()).flat_map(|a| (0..a).map(move |b| (a, b))) {
            assert_eq!(
                keys[a] == keys[b],
                values[a] == values[b],
                "{} and {}",
                replies[a],
                replies[b]
            );
        }
    }

    fn property<T: Kind>() {
        holds::<T>();
        holds::<BesideForeign<T>>();
    }

    assert_holds_for_every_kind(&every_kind!(property));
}

#[tokio::test]
async fn one_amount_in_two_forms_is_paid_once() {
    let runs = Counter::default();
    let model = script([
        refund("a", "59.00"),
        refund("b", "59"),
        refund("c", "59.01"),
        done(),
    ]);

    let report = ask(&model.client())
        .tool(write::<Refund>(&runs))
        .run()
        .await
        .unwrap()
        .report;

    assert_eq!(
        (statuses(&report), runs.get()),
        (vec![ToolStatus::Ok, Repeated, ToolStatus::Ok], 2)
    );
}

#[tokio::test]
async fn a_write_that_a_checkpoint_holds_under_an_earlier_key_is_not_made_again() {
    let runs = Counter::default();
    let tool = || write::<Refund>(&runs).needs_approval(|refund| refund.amount > 100.into());
    let model = script([refund("a", "59.00"), refund("b", "590.00")]);
    let error = ask(&model.client()).tool(tool()).await.unwrap_err();

    // The checkpoint is rewritten as an earlier release stored it: with other keys, and with the
    // amount as the model wrote it.
    let mut stored = serde_json::to_string(error.checkpoint().unwrap())
        .unwrap()
        .replace(r#"\"59\","#, r#"\"59.00\","#);
    for (call, old) in error.report().tool_calls.iter().zip(["old-59", "old-590"]) {
        stored = stored.replace(call.idempotency_key.as_ref().unwrap(), old);
    }
    let mut checkpoint: Checkpoint = serde_json::from_str(&stored).unwrap();
    checkpoint.decide("b", Decision::approve("lead")).unwrap();

    let resumed = resume([refund("c", "59"), refund("d", "590"), done()], &checkpoint).tool(tool());
    let calls = resumed.run().await.unwrap().report.tool_calls;

    let keys: Vec<_> = calls
        .iter()
        .map(|call| call.idempotency_key.as_deref().unwrap())
        .collect();
    assert_eq!(
        (keys, runs.get()),
        (vec!["old-59", "old-590", "old-59", "old-590"], 2)
    );
}

#[tokio::test]
async fn every_authorizer_and_approval_rule_counts() {
    let runs = Counter::default();
    let tool = || write::<Refund>(&runs);
    for (tool, kind) in [
        (
            tool()
                .authorize(|_, _| Err("no".into()))
                .authorize(|_, _| Ok(())),
            ErrorKind::Refused,
        ),
        (
            tool().needs_approval(|_| true).needs_approval(|_| false),
            ErrorKind::Paused,
        ),
    ] {
        assert_eq!(
            ask(&script([refund("a", "5"), done()]).client())
                .tool(tool)
                .await
                .unwrap_err()
                .kind(),
            kind
        );
    }
    assert_eq!(runs.get(), 0);
}

/// Returns a write that counts once as it starts and once as it ends, `seconds` later.
fn slow_write(steps: &Counter, seconds: u64) -> Tool<Refund> {
    let steps = steps.clone();
    Tool::write(move |_: Refund, _| {
        let steps = steps.clone();
        async move {
            steps.add();
            for _ in 0..seconds {
                sleep(Duration::from_secs(1)).await;
            }
            Ok(steps.add())
        }
    })
}

#[tokio::test(start_paused = true)]
async fn a_write_that_has_started_finishes_past_the_deadline_or_a_dropped_run() {
    let steps = Counter::default();
    let call = || ask(&script([refund("a", "5"), done()]).client());

    let error = call()
        .tool(slow_write(&steps, 5))
        .deadline(Duration::from_secs(2))
        .await
        .unwrap_err();
    assert_eq!(
        (error.kind(), statuses(error.report()), steps.get()),
        (ErrorKind::Timeout, vec![ToolStatus::Ok], 2)
    );

    tokio::time::timeout(
        Duration::from_secs(2),
        call().tool(slow_write(&steps, 5)).run(),
    )
    .await
    .unwrap_err();
    sleep(Duration::from_secs(10)).await;
    assert_eq!(steps.get(), 4);
}

#[tokio::test]
async fn a_write_that_is_due_after_the_deadline_does_not_start() {
    let steps = Counter::default();
    let slow_to_authorize = slow_write(&steps, 1).authorize(|_, _| {
        std::thread::sleep(Duration::from_millis(600));
        Ok(())
    });
    let call = ask(&script([refund("a", "5")]).client()).deadline(Duration::from_millis(500));

    let error = call.tool(slow_to_authorize).await.unwrap_err();

    assert_eq!((error.kind(), steps.get()), (ErrorKind::Timeout, 0));
}

#[tokio::test(start_paused = true)]
async fn a_write_finishes_while_a_batchs_consumer_pauses() {
    let steps = Counter::default();
    let call = |seconds| {
        ask(&script([refund("a", "5"), done()]).client()).tool(slow_write(&steps, seconds))
    };
    let mut results =
        Batch::new().run([1, 5].map(|seconds| call(seconds).deadline(Duration::from_secs(600))));

    results.next().await.unwrap().1.unwrap();
    sleep(Duration::from_secs(100)).await;
    let report = results.next().await.unwrap().1.unwrap().report;

    assert_eq!((statuses(&report), steps.get()), (vec![ToolStatus::Ok], 4));
}

#[tokio::test]
async fn a_panic_after_a_write_leaves_it_in_the_report_and_the_audit_record() {
    #[llm_output(name = "tag")]
    #[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
    struct Tag(#[llm(rule = panics)] u8);
    fn panics(_: &u8) -> Result<(), Violation> {
        panic!("a bug")
    }

    // Each culprit is a piece of the caller's code that panics after the first write.
    for culprit in ["authorizer", "check", "rule in a set", "hook"] {
        let records = Arc::new(Mutex::new(Vec::new()));
        let runs = Counter::default();
        let answer = if culprit == "rule in a set" {
            "[1]"
        } else {
            "[]"
        };
        let audit = records.clone();
        let seen = runs.clone();
        let client = script([refund("a", "5"), refund("b", "6"), Reply::text(answer)])
            .client()
            .on_audit(move |record| audit.lock().unwrap().push(record.tools.clone()))
            .on_attempt(move |_| assert!(culprit != "hook" || seen.get() == 0));
        let tool = write::<Refund>(&runs).authorize(move |_, refund| {
            assert!(culprit != "authorizer" || refund.amount == 5.into());
            Ok(())
        });

        let error = ask_for::<BTreeSet<Tag>>(&client)
            .caller(customer())
            .tool(tool)
            .check(|_| panic!("a bug"))
            .await
            .unwrap_err();

        assert_eq!(
            (error.kind(), statuses(error.report())[0]),
            (ErrorKind::CheckFailed, ToolStatus::Ok),
            "{culprit}"
        );
        assert_eq!(
            records.lock().unwrap()[0][0],
            ("refund".to_owned(), ToolStatus::Ok),
            "{culprit}"
        );
    }
}

#[tokio::test]
async fn one_approval_runs_one_write_whatever_ids_the_model_gives() {
    let runs = Counter::default();
    let five = r#"{"amount":"5"}"#;
    let six = r#"{"amount":"6"}"#;

    // One call has no id, and the other has the id that the library would generate for it.
    let generated = paused(refund("", "5"), write::<Refund>(&runs))
        .await
        .pending()[0]
        .id
        .clone();
    let checkpoint = paused(
        tool_calls(&[("", "refund", five), (&generated, "refund", six)]),
        write::<Refund>(&runs),
    )
    .await;
    let ids: HashSet<_> = checkpoint
        .pending()
        .iter()
        .map(|call| call.id.clone())
        .collect();
    assert_eq!(ids.len(), 2);

    // Even if a stored checkpoint has one id twice, one approval does not run both calls.
    let other = ids.iter().find(|id| **id != generated).unwrap();
    let mut clashing: Checkpoint = serde_json::from_str(
        &serde_json::to_string(&checkpoint)
            .unwrap()
            .replace(other, &generated),
    )
    .unwrap();
    clashing
        .decide(&generated, Decision::approve("lead"))
        .unwrap();

    let error = resume([done()], &clashing)
        .tool(write::<Refund>(&runs).needs_approval(|_| true))
        .await
        .unwrap_err();
    assert_eq!(
        (statuses(error.report()), runs.get()),
        (vec![Skipped, Pending], 0)
    );
}

#[tokio::test]
async fn a_skipped_call_does_not_meet_a_required_tool() {
    let runs = Counter::default();
    let replies = || [refund("a", "5"), done(), done(), done()];
    let required = |tool| {
        ask(&script(replies()).client())
            .tool(tool)
            .require_tool("refund")
            .read_only()
    };

    assert_eq!(
        required(write::<Refund>(&runs)).await.unwrap_err().kind(),
        ErrorKind::Config
    );

    let error = required(Tool::read_only(|_: Refund, _| async { Ok(()) }).needs_approval(|_| true))
        .await
        .unwrap_err();
    assert!(
        error
            .to_string()
            .contains("call `refund` before you answer"),
        "{error}"
    );
}

#[tokio::test]
async fn after_a_rejection_other_arguments_under_the_same_key_pause_again() {
    let runs = Counter::default();
    let tool = || write::<Refund>(&runs).idempotency_key(|_, _| "refund/7".into());
    let mut checkpoint = paused(refund("a", "5900"), tool()).await;
    checkpoint
        .decide("a", Decision::reject("lead", "too much"))
        .unwrap();

    let error = resume([refund("b", "5900"), refund("c", "2000")], &checkpoint)
        .tool(tool())
        .await
        .unwrap_err();
    assert_eq!(statuses(error.report()), [Rejected, Rejected, Pending]);

    let mut checkpoint = error.checkpoint().unwrap().clone();
    checkpoint.decide("c", Decision::approve("lead")).unwrap();
    let report = resume([refund("d", "900"), done()], &checkpoint)
        .tool(tool())
        .run()
        .await
        .unwrap()
        .report;
    assert_eq!(
        (&statuses(&report)[2..], runs.get()),
        (&[ToolStatus::Ok, ToolStatus::Conflict][..], 1)
    );
}

#[tokio::test]
async fn an_approved_write_runs_as_approved_under_its_first_key_or_not_at_all() {
    #[llm_output(name = "refund")]
    struct Optional {
        amount: Decimal,
        reason: Option<String>,
    }
    #[llm_output(name = "refund")]
    struct Required {
        amount: Decimal,
        reason: String,
    }
    #[llm_output(name = "refund")]
    struct Renamed {
        #[serde(alias = "amount")]
        cents: u32,
    }

    let runs = Counter::default();
    let mut checkpoint = paused(refund("a", "59"), write::<Refund>(&runs)).await;
    checkpoint.decide("a", Decision::approve("lead")).unwrap();
    let resumed = || resume([done()], &checkpoint);

    for outdated in [
        resumed().tool(write::<Required>(&runs)),
        resumed().tool(write::<Renamed>(&runs)),
    ] {
        let error = outdated.await.unwrap_err();
        assert!(
            error.kind() == ErrorKind::Config && error.to_string().contains("as it was approved"),
            "{error}"
        );
    }

    let report = resumed()
        .tool(write::<Optional>(&runs))
        .run()
        .await
        .unwrap()
        .report;
    assert_eq!(
        (Some(&report.tool_calls[0].result), runs.get()),
        (checkpoint.pending()[0].idempotency_key.as_ref(), 1)
    );
}

#[tokio::test]
async fn a_resumed_run_notes_the_settings_that_it_ignores() {
    let tool = || write::<Refund>(&Counter::default());
    let mut checkpoint = paused(refund("a", "59"), tool()).await;
    checkpoint.decide("a", Decision::approve("lead")).unwrap();
    let notes = |report: Report| report.notes.join("; ");

    assert_eq!(
        notes(
            resume([done()], &checkpoint)
                .tool(tool())
                .run()
                .await
                .unwrap()
                .report
        ),
        ""
    );

    let resumed = resume([done()], &checkpoint)
        .tool(tool())
        .temperature(0.5)
        .context("policy", "None.");
    let notes = notes(resumed.run().await.unwrap().report);
    for note in ["`temperature` was ignored", "`context` was ignored"] {
        assert!(notes.contains(note), "{notes}");
    }
}

#[tokio::test]
async fn a_converted_value_in_two_forms_is_paid_once() {
    #[llm_output]
    #[serde(try_from = "String")]
    struct Money(Decimal);
    impl TryFrom<String> for Money {
        type Error = rust_decimal::Error;

        fn try_from(text: String) -> Result<Self, Self::Error> {
            text.parse().map(Self)
        }
    }
    #[derive(LlmOutput, serde::Deserialize)]
    #[llm(name = "refund")]
    struct Converted {
        amount: Money,
    }
    #[llm_output(name = "refund")]
    struct Wired {
        #[llm(wire = String)]
        amount: Decimal,
    }

    /// Refunds 59.00, 59 and 59.01. Returns the statuses, and whether the first two share a key.
    async fn paid<A: LlmOutput + Send>() -> (Vec<ToolStatus>, bool) {
        let model = script([
            refund("a", "59.00"),
            refund("b", "59"),
            refund("c", "59.01"),
            done(),
        ]);
        let report = ask(&model.client())
            .tool(write::<A>(&Counter::default()))
            .run()
            .await
            .unwrap()
            .report;
        (
            statuses(&report),
            report.tool_calls[0].idempotency_key == report.tool_calls[1].idempotency_key,
        )
    }

    let once = (vec![ToolStatus::Ok, Repeated, ToolStatus::Ok], true);
    assert_eq!(
        (paid::<Converted>().await, paid::<Wired>().await),
        (once.clone(), once)
    );
}

#[tokio::test]
async fn a_write_is_on_record_though_the_model_and_another_hook_panic() {
    let model = Scripted::from_fn(|request| match request.messages.len() {
        1 => Ok(refund("a", "59")),
        _ => panic!("a bug in a model"),
    });
    let audited = Arc::new(Mutex::new(Vec::new()));
    let sink = audited.clone();
    let client = model.client().on_audit(|_| panic!("a bug in a hook"));
    let client = client.on_audit(move |record| sink.lock().unwrap().clone_from(&record.tools));

    let error = ask(&client)
        .tool(write::<Refund>(&Counter::default()))
        .await
        .unwrap_err();

    assert_eq!(
        (error.kind(), statuses(error.report())),
        (ErrorKind::CheckFailed, vec![ToolStatus::Ok])
    );
    assert_eq!(
        *audited.lock().unwrap(),
        [("refund".to_owned(), ToolStatus::Ok)]
    );
}
