//! Tests that the desk pays a refund once, and only with the approval that it needs.

use serde_json::json;
use structout_runtime::model::{Failure, Reply};
use structout_runtime::testing::Scripted;
use structout_runtime::{Decision, ErrorKind};

use super::desk::{Message, Step};
use super::fixture::{Fixture, PRICE_CENTS, REFUND_MESSAGE, refund_calls, refund_claim, ticket};
use crate::support::script::{script, tool_results};

/// Returns the step with which the desk reports a refund.
fn refunded(order_id: &str, cents: u32) -> Step {
    Step::Refunded {
        order_id: order_id.into(),
        cents,
    }
}

/// Returns what [`Fixture::effects`] gives after one refund on A-102.
fn payment(cents: u32) -> [(String, String); 1] {
    [(
        "pay_refund".to_owned(),
        format!(r#"{{"cents":{cents},"order_id":"A-102"}}"#),
    )]
}

#[tokio::test]
async fn a_refund_waits_for_approval_and_is_paid_once() {
    let fixture = Fixture::new();
    fixture.propose_a_refund().await;

    // While one refund waits, a second request for the same order goes to a person.
    let later = fixture
        .handle(
            REFUND_MESSAGE,
            vec![
                ticket("refund", Some("A-102")),
                refund_calls(&[("A-102", 1)]),
            ],
        )
        .await;
    assert!(matches!(later, Step::ForAPerson(_)), "{later:?}");
    assert!(fixture.effects().await.is_empty());

    assert_eq!(
        fixture
            .decide_and_resume(Decision::approve("lead"), vec![refund_claim()])
            .await
            .unwrap(),
        refunded("A-102", PRICE_CENTS)
    );

    // Neither a second decision nor a second request pays again.
    let error = fixture
        .decide_and_resume(Decision::reject("other", "no"), vec![refund_claim()])
        .await
        .unwrap_err();
    assert_eq!(error.to_string(), r#"no refund waits on "A-102""#);
    assert!(matches!(
        fixture
            .handle(REFUND_MESSAGE, vec![ticket("refund", Some("A-102"))])
            .await,
        Step::ForAPerson(_)
    ));

    assert_eq!(fixture.effects().await, payment(PRICE_CENTS));
    assert_eq!(
        fixture.run_errors(),
        json!([null, "paused", null, null, null])
    );
}

#[tokio::test]
async fn an_approver_can_lower_a_refund_and_cannot_raise_it_over_the_price() {
    let fixture = Fixture::new();
    fixture.propose_a_refund().await;
    let edit =
        |cents: u32| Decision::approve_with("lead", json!({"order_id": "A-102", "cents": cents}));

    assert!(matches!(
        fixture
            .decide_and_resume(edit(PRICE_CENTS + 1), vec![refund_claim()])
            .await
            .unwrap(),
        Step::ForAPerson(_)
    ));
    assert_eq!(
        fixture
            .decide_and_resume(edit(2000), vec![refund_claim()])
            .await
            .unwrap(),
        refunded("A-102", 2000)
    );

    assert_eq!(fixture.effects().await, payment(2000));
}

#[tokio::test]
async fn a_rejected_refund_is_not_paid_whatever_the_model_does_next() {
    for replies in [
        vec![refund_claim()],
        vec![refund_calls(&[("A-102", PRICE_CENTS)]), refund_claim()],
    ] {
        let fixture = Fixture::new();
        fixture.propose_a_refund().await;

        let step = fixture
            .decide_and_resume(Decision::reject("lead", "It was dropped."), replies)
            .await
            .unwrap();

        assert_eq!(
            step,
            Step::Declined {
                order_id: "A-102".into()
            }
        );
        assert!(fixture.effects().await.is_empty());
        // The third run is the resumed one. A decision is logged beside its call's id.
        assert_eq!(
            fixture.audit()[2]["decisions"][0][1]["reason"],
            "It was dropped."
        );
    }
}

#[tokio::test]
async fn a_small_refund_is_made_at_once_and_is_remembered_after_a_failure() {
    let fixture = Fixture::new();
    let out_of_credit = Err(Failure::new(ErrorKind::Quota, "no credit left"));
    let model = Scripted::new([
        Ok(ticket("refund", Some("B-201"))),
        Ok(refund_calls(&[("B-201", 1000)])),
        out_of_credit,
    ]);

    assert_eq!(
        fixture
            .handle_from("c-2", "Give me 10 euros back on B-201.", &model)
            .await,
        refunded("B-201", 1000)
    );

    let model = script([Reply::text("It is on its way. Anything else?")]);
    fixture.handle_from("c-2", "Well?", &model).await;
    assert_eq!(
        tool_results(&model.requests()[0])[0].content,
        "The refund is booked."
    );
}

#[tokio::test]
async fn one_customers_messages_run_in_order_and_open_one_approval() {
    let fixture = Fixture::new();
    let model = Scripted::from_fn(|request| {
        if request.tools.iter().any(|tool| tool.name() == "refund") {
            Ok(refund_calls(&[("A-102", PRICE_CENTS)]))
        } else {
            Ok(ticket("refund", Some("A-102")))
        }
    });
    let desk = fixture.desk(&model).await;
    let other_process = fixture.desk(&model).await;
    let message = |text| Message {
        id: text,
        customer: "c-1",
        text,
    };

    let (first, second, third) = tokio::join!(
        desk.handle(message("Refund A-102, first.")),
        desk.handle(message("Refund A-102, second.")),
        other_process.handle(message("Refund A-102, third.")),
    );

    let steps = [first.unwrap(), second.unwrap(), third.unwrap()];
    assert_eq!(
        steps
            .iter()
            .filter(|step| matches!(step, Step::AwaitingApproval { .. }))
            .count(),
        1
    );

    // A refund that is decided, but not yet carried out, still blocks another for its order.
    desk.decide("A-102", Decision::reject("lead", "too late"))
        .await
        .unwrap();
    assert!(matches!(
        desk.handle(message("Refund A-102, fourth.")).await.unwrap(),
        Step::ForAPerson(_)
    ));
    assert!(
        desk.decide("A-102", Decision::approve("lead"))
            .await
            .is_err()
    );

    // The conversation has every message, and those to one process are in their order.
    let last_request = model.requests().pop().unwrap().sources().concat();
    let offsets = ["first", "second", "third"].map(|word| last_request.find(word));
    assert!(
        offsets.iter().all(Option::is_some) && offsets[0] < offsets[1],
        "{last_request}"
    );
    assert_eq!(fixture.effects().await, []);
}
