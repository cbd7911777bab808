//! Tests that a resumed run is the run that paused: it has the same checks, policies and model, and
//! it is counted once.

use std::time::Duration;

use structout_runtime::approvals::{Approvals, State};
use structout_runtime::bundle::Router;
use structout_runtime::model::{Failure, Profile, Reply, Usage};
use structout_runtime::testing::Scripted;
use structout_runtime::{
    Caller, CheckError, Checkpoint, Client, Decision, Defaults, Error, ErrorKind, Extract,
    LlmOutput, Price, Prices, Tool, ToolError, Violation,
};

use crate::support::bundles::{self, ANSWER, BundleFiles, Ticket, node, registry_with};
use crate::support::databases::Database;
use crate::support::failing_tool::{Payments, Refund, complain, refund_for};
use crate::support::script::{script, tool_calls};
use crate::support::tickets::{Counter, find_order};

/// Returns the refund tool, with every call needing approval.
fn needing_approval(payments: &Payments) -> Tool<Refund> {
    payments.tool().needs_approval(|_| true)
}

/// Returns a call that resumes `checkpoint` with the tool of [`needing_approval`].
fn resume(client: &Client, checkpoint: Checkpoint, payments: &Payments) -> Extract<String> {
    client.resume(checkpoint).tool(needing_approval(payments))
}

/// Runs `call` until it pauses, and approves what it waits for. Returns the checkpoint as it is
/// read back from JSON.
async fn pause_and_approve<T: LlmOutput + Send>(call: Extract<T>) -> Checkpoint {
    let mut checkpoint = call.await.err().unwrap().checkpoint().unwrap().clone();
    let id = checkpoint.pending()[0].id.clone();
    checkpoint.decide(&id, Decision::approve("lead")).unwrap();
    serde_json::from_value(serde_json::json!(checkpoint)).unwrap()
}

/// Pauses a run at its one call of `tool`, approves that, and resumes it with `resumed_tool`.
/// Returns the error of the resumed run.
async fn resume_with_another_tool(tool: Tool<Refund>, resumed_tool: Tool<Refund>) -> Error {
    let client = script([refund_for("broken"), Reply::text("Refunded.")]).client();
    let checkpoint = pause_and_approve(complain(&client).tool(tool)).await;

    client
        .resume::<String>(checkpoint)
        .tool(resumed_tool)
        .await
        .unwrap_err()
}

/// Asserts that `error` is a configuration error whose message contains `words`.
#[track_caller]
fn assert_config_error(error: &Error, words: &str) {
    assert_eq!(error.kind(), ErrorKind::Config, "{error}");
    assert!(error.to_string().contains(words), "{error}");
}

#[tokio::test]
async fn a_run_is_not_resumed_without_its_checks() {
    let payments = Payments::default();
    let client = script([
        refund_for("broken"),
        Reply::text("Fool."),
        Reply::text("Sorry."),
    ])
    .client();
    let is_polite = |text: &String| {
        if text == "Fool." {
            Err(Violation::new("is rude"))
        } else {
            Ok(())
        }
    };
    let is_known = async |_| Ok::<_, CheckError>(());

    let checkpoint = pause_and_approve(
        complain(&client)
            .tool(needing_approval(&payments))
            .check(is_polite)
            .check_async(is_known),
    )
    .await;

    let unchecked = || resume(&client, checkpoint.clone(), &payments);
    for call in [unchecked(), unchecked().check_async(is_known)] {
        let error = call.await.unwrap_err();
        assert_config_error(&error, "2 checks");
    }
    assert!(payments.reasons().is_empty());

    let checked = unchecked().check(is_polite).check_async(is_known);
    assert_eq!(checked.await.unwrap(), "Sorry.");
}

#[tokio::test]
async fn a_run_is_not_resumed_without_its_tools_authorizers() {
    let payments = Payments::default();
    let with_authorizer = needing_approval(&payments).authorize(|_, _| Ok(()));

    let error = resume_with_another_tool(with_authorizer, needing_approval(&payments)).await;

    assert_config_error(&error, "authorizer");
    assert!(payments.reasons().is_empty());
}

#[tokio::test]
async fn a_tool_that_is_resumed_without_its_approval_rule_still_waits_for_a_person() {
    let payments = Payments::default();
    let client = script(["first", "second", "third"].map(refund_for)).client();
    let mut checkpoint =
        pause_and_approve(complain(&client).tool(needing_approval(&payments))).await;

    for paid in [&["first"][..], &["first", "second"]] {
        checkpoint =
            pause_and_approve(client.resume::<String>(checkpoint).tool(payments.tool())).await;
        assert_eq!(payments.reasons(), paid);
    }
}

#[tokio::test]
async fn a_run_is_not_resumed_on_another_model() {
    let payments = Payments::default();
    let own = script([refund_for("broken"), Reply::text("From its own model.")]).client();
    let checkpoint = pause_and_approve(complain(&own).tool(needing_approval(&payments))).await;

    let other = script([Reply::text("From another.")])
        .with_profile(Profile::new("other", "model"))
        .client();
    let error = resume(&other, checkpoint.clone(), &payments)
        .await
        .unwrap_err();

    assert_config_error(&error, "scripted:model");
    assert!(payments.reasons().is_empty());

    // The run's own model may be anywhere in the fallback chain.
    let resumed = resume(&other.fallback(own), checkpoint, &payments);
    assert_eq!(resumed.await.unwrap(), "From its own model.");
}

#[tokio::test]
async fn a_resumed_run_whose_hook_panics_does_not_pause_again() {
    let database = Database::sqlite();
    let approvals = Approvals::open(database.store().await).await.unwrap();
    let payments = Payments::default();
    let client = script([refund_for("broken"), refund_for("again")]).client();
    let checkpoint = pause_and_approve(complain(&client).tool(needing_approval(&payments))).await;
    let id = approvals.add(&checkpoint).await.unwrap().id;

    let client = client.on_attempt(|_| panic!("a bug in the hook"));
    let resumed = approvals.resume(&id, |paused| resume(&client, paused, &payments).run());
    let error = resumed.await.unwrap().unwrap_err();

    assert_eq!(
        (error.kind(), error.checkpoint().is_none()),
        (ErrorKind::CheckFailed, true)
    );
    for (state, count) in [(State::Waiting, 0), (State::Decided, 0), (State::Done, 1)] {
        assert_eq!(
            approvals.list(state, None, 10).await.unwrap().len(),
            count,
            "{state:?}"
        );
    }
}

#[tokio::test]
async fn the_router_does_not_count_a_resume_that_fails_before_its_tool_runs() {
    let database = Database::sqlite();
    let registry = registry_with(
        &database,
        &[BundleFiles::of::<Ticket>("1").with_refund_tool()],
    )
    .await;
    let router = Router::new(&registry, &node()).registry_timeout(Duration::from_secs(60));
    let client = script([
        tool_calls(&[("1", "refund", r#"{"order": "A-1"}"#)]),
        Reply::text(ANSWER),
    ])
    .client();
    let refund = || Tool::write(async |_: bundles::Refund, _| Ok("paid")).needs_approval(|_| true);
    let resumed = |checkpoint: &Checkpoint| client.resume::<Ticket>(checkpoint.clone());

    let call = client
        .extract::<Ticket>("Help.")
        .caller(Caller::new("u7"))
        .tool(refund());
    let mut checkpoint = router
        .run("key", call)
        .await
        .unwrap_err()
        .checkpoint()
        .unwrap()
        .clone();

    let undecided = router.run("key", resumed(&checkpoint).tool(refund())).await;
    assert_eq!(undecided.unwrap_err().kind(), ErrorKind::Paused);

    // One resume lacks the tool, and another's authorizer fails, before the third succeeds.
    checkpoint.decide("1", Decision::approve("lead")).unwrap();
    let during_an_outage =
        refund().authorize_async(async |_, _| Err(ToolError::new("the database is down")));
    for call in [
        resumed(&checkpoint),
        resumed(&checkpoint).tool(during_an_outage),
    ] {
        router.run("key", call).await.unwrap_err();
    }
    router
        .run("key", resumed(&checkpoint).tool(refund()))
        .await
        .unwrap();
    router.flush().await.unwrap();

    let counts = registry.counts(&node()).await.unwrap().remove(0);
    assert_eq!(
        (counts.runs(), counts.ok(), counts.requests),
        (1, 1, 2),
        "{counts:?}"
    );
    assert_eq!(counts.outcomes["paused"], 1);
}

#[tokio::test]
async fn a_write_is_not_resumed_without_its_custom_idempotency_key() {
    let payments = Payments::default();
    let with_key = needing_approval(&payments).idempotency_key(|_, refund| refund.order.clone());

    let error = resume_with_another_tool(with_key, needing_approval(&payments)).await;

    assert_config_error(&error, "idempotency key");
    assert!(payments.reasons().is_empty());
}

#[tokio::test]
async fn a_write_is_not_resumed_as_a_read_only_tool() {
    let payments = Payments::default();
    let runs = Counter::default();
    let counter = runs.clone();
    let read_only = Tool::read_only(move |_: Refund, _| std::future::ready(Ok(counter.add())))
        .needs_approval(|_| true);

    let error = resume_with_another_tool(needing_approval(&payments), read_only).await;

    assert_config_error(&error, "was a write");
    assert!(payments.reasons().is_empty());
    assert_eq!(runs.get(), 0);
}

#[tokio::test]
async fn a_tools_policies_are_remembered_through_a_resume_that_lacks_the_tool() {
    let payments = Payments::default();
    let client = script(["first", "second"].map(refund_for)).client();
    let other_tool = || find_order(&Counter::default());
    let call = complain(&client)
        .tool(needing_approval(&payments))
        .tool(other_tool().authorize(|_, _| Err("no".into())));
    let first_pause = pause_and_approve(call).await;
    let second_pause = pause_and_approve(resume(&client, first_pause, &payments)).await;

    let error = resume(&client, second_pause, &payments)
        .tool(other_tool())
        .await
        .unwrap_err();

    assert_config_error(&error, "authorizer");
}

#[tokio::test]
async fn after_a_rejection_or_an_edit_a_reworded_call_waits_too() {
    let less = serde_json::json!({"order": "A-102", "reason": "less"});
    // Each case has the decision on the large refund, and the reasons of the refunds that are paid.
    // The small refund would need no approval by itself.
    for (decision, paid) in [
        (Decision::reject("lead", "no"), &[][..]),
        (Decision::approve_with("lead", less), &["less"]),
    ] {
        let payments = Payments::default();
        let tool = || {
            payments
                .tool()
                .needs_approval(|refund| refund.reason == "large")
        };
        let client = script(["large", "small"].map(refund_for)).client();
        let mut checkpoint = complain(&client)
            .tool(tool())
            .await
            .unwrap_err()
            .checkpoint()
            .unwrap()
            .clone();
        checkpoint.decide("large", decision).unwrap();

        let error = client
            .resume::<String>(checkpoint)
            .tool(tool())
            .await
            .unwrap_err();

        assert_eq!(error.kind(), ErrorKind::Paused);
        assert_eq!(payments.reasons(), paid);
    }
}

#[tokio::test]
async fn a_spending_cap_set_on_resume_counts_requests_that_timed_out_before_the_pause() {
    let payments = Payments::default();
    let timeout = || Err(Failure::new(ErrorKind::Timeout, "no reply"));
    let refund = |reason| {
        let mut reply = refund_for(reason);
        reply.usage = Usage::new(1, 1);
        Ok(reply)
    };
    let model = Scripted::new([timeout(), refund("first"), timeout(), refund("second")]);
    // A request that times out may have used all its 100 tokens, which cost 1.0 at this price.
    let prices = Prices::new().price("scripted:model", Price::per_million(0.0, 10_000.0));
    let client = model.client().prices(prices);
    let call = complain(&client)
        .tool(needing_approval(&payments))
        .max_tokens(100)
        .backoff(Duration::ZERO);
    let checkpoint = pause_and_approve(call).await;

    let capped = client.defaults(Defaults::new().max_cost(1.5));
    let error = resume(&capped, checkpoint, &payments).await.unwrap_err();

    assert_eq!(
        (error.kind(), model.requests().len()),
        (ErrorKind::Budget, 3)
    );
}

#[tokio::test]
async fn a_resumed_run_notes_the_settings_that_it_ignores() {
    let payments = Payments::default();
    // The answer is JSON, since one in prose would add a note of its own.
    let answer = || Reply::text(r#"{"value":"Done."}"#);
    let client = script([refund_for("broken"), answer(), answer()]).client();
    let checkpoint = pause_and_approve(complain(&client).tool(needing_approval(&payments))).await;
    let plain = resume(&client, checkpoint.clone(), &payments);
    let with_settings = resume(&client, checkpoint, &payments)
        .temperature(0.5)
        .context("policy", "None.");

    let plain_notes = plain.run().await.unwrap().report.notes;
    let notes = with_settings.run().await.unwrap().report.notes.join("; ");

    assert!(plain_notes.is_empty(), "{plain_notes:?}");
    for note in ["`temperature` was ignored", "`context` was ignored"] {
        assert!(notes.contains(note), "{notes}");
    }
}
