//! How the ranker's and the model's opinions become one answer and one confidence.

use serde_json::json;
use structout_runtime::testing::Scripted;
use structout_runtime::{Cache, Examples, Violation, llm_output};

use super::{NEW, Order, POOL, answering, call, labels_with, order};
use crate::support::purchase_orders::{labels, text};
use crate::support::tickets::finish;

#[tokio::test]
async fn a_sure_ranker_replaces_the_models_value_and_the_report_says_so() {
    for is_streamed in [false, true] {
        let model = answering(&labels_with("date", "2027-01-31"));

        let outcome = finish(call(&model, text(NEW)), is_streamed).await.unwrap();

        assert_eq!(outcome.value, order(NEW));
        assert_eq!(outcome.evidence("date").unwrap().text(), "2026-05-23");
        assert_eq!(
            outcome.report.notes,
            ["the ranker's value replaced the model's in `date`"]
        );
        assert!(
            !json!(outcome.history)
                .to_string()
                .contains(r#"date\":\"2027"#)
        );
    }
}

#[tokio::test]
async fn agreement_is_surer_than_disagreement() {
    let confidence = async |answer: serde_json::Value| {
        let model = Scripted::texts(vec![answer.to_string(); 3]);
        let outcome = call(&model, text(NEW)).votes(3).run().await.unwrap();
        ["total", ""].map(|path| outcome.confidence(path).unwrap())
    };

    let agreed = confidence(labels(NEW)).await;
    let [disputed, whole] = confidence(labels_with("total", 20.0)).await;

    assert!(agreed[0] > 0.99 && disputed < 0.9, "{agreed:?} {disputed}");
    assert_eq!(whole, disputed);
}

#[tokio::test]
async fn the_models_value_stays_if_the_rankers_fails_a_check() {
    let model = answering(&labels_with("total", 20.0));
    let is_small = |order: &Order| match order.total {
        ..=100.0 => Ok(()),
        _ => Err(Violation::new("is over the limit")),
    };

    let value = call(&model, text(NEW)).check(is_small).await.unwrap();

    assert_eq!(value.total, 20.0);
}

#[tokio::test]
async fn a_cached_answer_is_the_same_combination() {
    let model = answering(&labels_with("total", 20.0));
    let client = model.client().cache(Cache::in_memory());
    let run = |input: String| client.extract::<Order>(input).examples_from(&POOL, 2).run();

    let first = run(text(NEW)).await.unwrap();
    let second = run(text(NEW)).await.unwrap();

    assert!(second.report.is_cached);
    assert_eq!(
        (&second.value, &second.quotes),
        (&order(NEW), &first.quotes)
    );
    assert_eq!(second.report.notes, first.report.notes);
    assert_eq!(json!(second.history), json!(first.history));
    // Another input with the same excerpt is another call.
    assert!(run(text(NEW) + " Again.").await.is_err());
}

#[tokio::test]
async fn a_nested_optional_field_is_learned_and_its_null_is_the_models_to_give() {
    #[llm_output]
    struct Shipment {
        parcel: Parcel,
    }
    #[llm_output]
    struct Parcel {
        #[llm(quoted)]
        weight: Option<u32>,
    }
    let cases = (0..40_u32).map(|index| {
        let weight = index.is_multiple_of(2).then_some(index + 3);
        let line = weight.map_or_else(String::new, |weight| format!("Weight: {weight}"));
        let input = format!("Dock {}\n{line}", index + 50);
        (
            index.to_string(),
            input,
            json!({"parcel": {"weight": weight}}),
        )
    });
    let pool = Examples::new(cases);
    let weight = async |input: &str, of_model: Option<u32>| {
        let client = answering(&json!({"parcel": {"weight": of_model}})).client();
        let call = client.extract::<Shipment>(input).examples_from(&pool, 2);
        call.await.unwrap().parcel.weight
    };

    assert_eq!(weight("Dock 91\nWeight: 17", Some(91)).await, Some(17));
    assert_eq!(weight("Dock 91\nWeight: 17", None).await, None);
    assert_eq!(weight("Dock 91\n", None).await, None);
    assert_eq!(weight("Dock 91, about 17 kilos", Some(17)).await, Some(17));
}

#[tokio::test]
async fn a_field_whose_labels_follow_no_pattern_is_left_to_the_model() {
    #[llm_output]
    struct Draw {
        #[llm(quoted)]
        winner: u32,
    }
    let mut random = fastrand::Rng::with_seed(3);
    let cases = (0..60).map(|index| {
        let input = format!("Draw {index}: 101 or 102 or 103 or 104");
        (
            index.to_string(),
            input,
            json!({"winner": random.u32(101..=104)}),
        )
    });
    let pool = Examples::new(cases.collect::<Vec<_>>());
    let model = Scripted::texts([r#"{"winner": 103}"#; 5]);

    let call = model
        .client()
        .extract::<Draw>("Draw 77: 101 or 102 or 103 or 104");
    let outcome = call
        .examples_from(&pool, 2)
        .review_below(0.0)
        .run()
        .await
        .unwrap();

    assert_eq!(
        (outcome.value.winner, outcome.confidence("winner")),
        (103, Some(1.0))
    );
}
