//! Tests that a resumed run is the run that paused: it has the same checks, policies and model, and
//! it is counted once.

use std::time::Duration;

use structout_runtime::approvals::{Approvals, State};
use structout_runtime::bundle::Router;
use structout_runtime::model::{Failure, Profile, Reply, Usage};
use structout_runtime::testing::Scripted;
use structout_runtime::{
    Caller, CheckError, Checkpoint, Decision, Defaults, ErrorKind, Extract, Price, Prices, Tool,
    ToolError, Violation,
};

use crate::support::bundles::{self, ANSWER, BundleFiles, Ticket, node, registry_with};
use crate::support::databases::Database;
use crate::support::desk::{Counter, find_order};
use crate::support::refunds::{Payments, Refund, complain, refund_for};
use crate::support::script::{script, tool_calls};

/// Returns the refund tool, with every call needing approval.
fn needing_approval(payments: &Payments) -> Tool<Refund> {
    payments.tool().needs_approval(|_| true)
}

/// Runs `call` until it pauses, and approves what it waits for. Returns the checkpoint as it is
/// read back from JSON.
async fn pause_and_approve<T: structout_runtime::LlmOutput + Send>(call: Extract<T>) -> Checkpoint {
    let mut checkpoint = call.await.err().unwrap().checkpoint().unwrap().clone();
    let id = checkpoint.pending()[0].id.clone();
    checkpoint.decide(&id, Decision::approve("lead")).unwrap();
    serde_json::from_value(serde_json::json!(checkpoint)).unwrap()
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

    let resume = || {
        client
            .resume::<String>(checkpoint.clone())
            .tool(needing_approval(&payments))
    };
    for call in [resume(), resume().check_async(is_known)] {
        let error = call.await.unwrap_err();
        assert!(
            error.kind() == ErrorKind::Config && error.to_string().contains("2 checks"),
            "{error}"
        );
    }
    assert_eq!(payments.reasons(), [""; 0]);

    assert_eq!(
        resume()
            .check(is_polite)
            .check_async(is_known)
            .await
            .unwrap(),
        "Sorry."
    );
}

#[tokio::test]
async fn a_run_is_not_resumed_without_its_tools_authorizers() {
    let payments = Payments::default();
    let client = script([refund_for("broken"), Reply::text("Refunded.")]).client();
    let checkpoint = pause_and_approve(
        complain(&client).tool(needing_approval(&payments).authorize(|_, _| Ok(()))),
    )
    .await;

    let error = client
        .resume::<String>(checkpoint)
        .tool(needing_approval(&payments))
        .await
        .unwrap_err();

    assert!(
        error.kind() == ErrorKind::Config && error.to_string().contains("authorizer"),
        "{error}"
    );
    assert_eq!(payments.reasons(), [""; 0]);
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
    let error = other
        .resume::<String>(checkpoint.clone())
        .tool(needing_approval(&payments))
        .await
        .unwrap_err();

    assert!(
        error.kind() == ErrorKind::Config && error.to_string().contains("scripted:model"),
        "{error}"
    );
    assert_eq!(payments.reasons(), [""; 0]);

    // The run's own model may be anywhere in the fallback chain.
    let resumed = other
        .fallback(own)
        .resume::<String>(checkpoint)
        .tool(needing_approval(&payments));
    assert_eq!(resumed.await.unwrap(), "From its own model.");
}

#[tokio::test]
async fn a_panic_in_a_hook_gives_no_checkpoint_and_no_approval() {
    let database = Database::sqlite();
    let approvals = Approvals::open(database.store().await).await.unwrap();
    let payments = Payments::default();
    let client = script([refund_for("broken"), refund_for("again")]).client();
    let id = approvals
        .add(&pause_and_approve(complain(&client).tool(needing_approval(&payments))).await)
        .await
        .unwrap()
        .id;

    let client = client.on_attempt(|_| panic!("a bug in the hook"));
    let resumed = approvals.resume(&id, |paused| {
        client
            .resume::<String>(paused)
            .tool(needing_approval(&payments))
            .run()
    });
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
async fn a_resume_that_fails_before_its_turn_is_not_counted() {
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
    let resume = |checkpoint: &Checkpoint| client.resume::<Ticket>(checkpoint.clone());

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

    let undecided = router.run("key", resume(&checkpoint).tool(refund())).await;
    assert_eq!(undecided.unwrap_err().kind(), ErrorKind::Paused);

    // One resume lacks the tool, and another's authorizer fails, before the third succeeds.
    checkpoint.decide("1", Decision::approve("lead")).unwrap();
    let during_an_outage =
        refund().authorize_async(async |_, _| Err(ToolError::new("the database is down")));
    for call in [
        resume(&checkpoint),
        resume(&checkpoint).tool(during_an_outage),
    ] {
        router.run("key", call).await.unwrap_err();
    }
    router
        .run("key", resume(&checkpoint).tool(refund()))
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
    let client = script([refund_for("broken")]).client();
    let named = needing_approval(&payments).idempotency_key(|_, refund| refund.order.clone());
    let checkpoint = pause_and_approve(complain(&client).tool(named)).await;

    let error = client
        .resume::<String>(checkpoint)
        .tool(needing_approval(&payments))
        .await
        .unwrap_err();

    assert!(
        error.kind() == ErrorKind::Config && error.to_string().contains("idempotency key"),
        "{error}"
    );
    assert_eq!(payments.reasons(), [""; 0]);
}

#[tokio::test]
async fn a_write_is_not_resumed_as_a_read_only_tool() {
    let payments = Payments::default();
    let client = script([refund_for("broken")]).client();
    let checkpoint = pause_and_approve(complain(&client).tool(needing_approval(&payments))).await;
    let read_only = Tool::read_only(async |_: Refund, _| Ok("paid")).needs_approval(|_| true);

    let error = client
        .resume::<String>(checkpoint)
        .tool(read_only)
        .await
        .unwrap_err();

    assert!(
        error.kind() == ErrorKind::Config && error.to_string().contains("was a write"),
        "{error}"
    );
    assert_eq!(payments.reasons(), [""; 0]);
}

#[tokio::test]
async fn a_tools_policies_are_remembered_through_a_resume_that_lacks_the_tool() {
    let payments = Payments::default();
    let client = script(["first", "second"].map(refund_for)).client();
    let other = || find_order(&Counter::default());
    let call = complain(&client)
        .tool(needing_approval(&payments))
        .tool(other().authorize(|_, _| Err("no".into())));
    let checkpoint = pause_and_approve(
        client
            .resume::<String>(pause_and_approve(call).await)
            .tool(needing_approval(&payments)),
    )
    .await;

    let error = client
        .resume::<String>(checkpoint)
        .tool(needing_approval(&payments))
        .tool(other())
        .await
        .unwrap_err();

    assert!(
        error.kind() == ErrorKind::Config && error.to_string().contains("authorizer"),
        "{error}"
    );
}

#[tokio::test]
async fn after_a_rejection_or_an_edit_a_reworded_call_waits_too() {
    let less = serde_json::json!({"order": "A-102", "reason": "less"});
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
async fn a_spending_cap_set_on_resume_counts_replies_lost_before_the_pause() {
    let payments = Payments::default();
    let slow = || Err(Failure::new(ErrorKind::Timeout, "no reply"));
    let refund = |reason| {
        let mut reply = refund_for(reason);
        reply.usage = Usage::new(1, 1);
        Ok(reply)
    };
    let model = Scripted::new([slow(), refund("first"), slow(), refund("second")]);
    // A request that times out may have used all its 100 tokens, which cost 1.0 at this price.
    let prices = Prices::new().price("scripted:model", Price::per_million(0.0, 10_000.0));
    let client = model.client().prices(prices);
    let call = complain(&client)
        .tool(needing_approval(&payments))
        .max_tokens(100)
        .backoff(Duration::ZERO);
    let checkpoint = pause_and_approve(call).await;

    let capped = client.defaults(Defaults::new().max_cost(1.5));
    let error = capped
        .resume::<String>(checkpoint)
        .tool(needing_approval(&payments))
        .await
        .unwrap_err();

    assert_eq!(
        (error.kind(), model.requests().len()),
        (ErrorKind::Budget, 3)
    );
}
