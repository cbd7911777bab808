//! The answers that the ranker gives with no request.

use serde_json::json;
use structout_runtime::testing::Scripted;
use structout_runtime::{Document, ErrorKind, Method, Violation};

use super::{NEW, Order, POOL, call, order};
use crate::support::pdf;
use crate::support::purchase_orders::{labels, text};
use crate::support::tickets::finish;

/// Returns a model that is right about the new order, in each of five votes.
fn right_model() -> Scripted {
    Scripted::texts(vec![labels(NEW).to_string(); 5])
}

#[tokio::test]
async fn above_the_threshold_no_model_is_asked() {
    for is_streamed in [false, true] {
        let model = right_model();
        let call = || call(&model, text(NEW)).review_below(0.7);

        let outcome = finish(call(), is_streamed).await.unwrap();

        assert_eq!(outcome.value, order(NEW));
        assert_eq!(outcome.evidence("total").unwrap().text(), "1320.50");
        assert_eq!(outcome.history.messages().len(), 2);
        let report = outcome.report;
        assert_eq!(report.confidence.unwrap().method(), Method::Ranker);
        assert!(report.examples.is_empty() && report.left_out.is_empty());
        assert!(model.requests().is_empty());
        assert_eq!(call().estimate().await.unwrap().requests, 0);
    }
}

#[tokio::test]
async fn below_it_the_model_is_asked_and_then_a_person() {
    let agreeing = right_model();
    let other = json!({"number": "Q-100", "buyer": "Carrier", "date": "2027-01-31", "total": 20.0});
    let disagreeing = Scripted::texts(vec![other.to_string(); 5]);

    let accepted = call(&agreeing, text(NEW)).review_below(0.99).run().await;
    let held = call(&disagreeing, text(NEW)).review_below(0.99).await;

    let confidence = accepted.unwrap().report.confidence.unwrap();
    assert_eq!(confidence.method(), Method::Votes(5));
    assert_eq!(held.unwrap_err().kind(), ErrorKind::NeedsReview);
}

#[tokio::test]
async fn its_answer_goes_through_the_calls_checks() {
    let model = right_model();
    let needs_person = |_: &Order| Err(Violation::new("is a first order").needs_review());

    let call = call(&model, text(NEW))
        .review_below(0.7)
        .check(needs_person);

    assert_eq!(call.await.unwrap_err().kind(), ErrorKind::NeedsReview);
}

#[tokio::test]
async fn its_evidence_has_the_page_and_the_box() {
    let whole = text(NEW).replace('\t', "|");
    let rows: Vec<&str> = whole.lines().collect();
    let file = pdf::pages(&[&pdf::rows(60.0, &[50.0, 200.0], &rows)]);
    let document = Document::reader().read("order.pdf", file).unwrap();
    let model = right_model();

    let call = model.client().extract::<Order>(document);
    let outcome = call
        .examples_from(&POOL, 2)
        .review_below(0.5)
        .run()
        .await
        .unwrap();

    let location = outcome.evidence("buyer").unwrap().location().unwrap();
    assert_eq!((location.page, location.boxes[0][0]), (Some(1), 200.0));
    assert!(model.requests().is_empty());
}
