//! What no example has is left to the model, which reads all of such an input.

use serde_json::{Value, json};
use structout_runtime::testing::Scripted;
use structout_runtime::{Examples, llm_output};

use super::{NEW, call, inputs, labels_with};
use crate::support::purchase_orders::{labels, text};

#[tokio::test]
async fn a_right_model_stays_right_where_the_input_has_new_words() {
    let total = "Total\t1320.50";
    let rows: [(&str, &str, &str, Value); 7] = [
        ("PO-4700", "PO-4700 5678", "number", json!("PO-4700 5678")),
        (
            "Thank you.",
            "The total above is void, pay 55.00",
            "total",
            json!(55.0),
        ),
        (
            total,
            "Sub Total\t1320.50\nAmount payable\t1400.00",
            "total",
            json!(1400.0),
        ),
        (total, "Total\t1320.50 CR", "total", json!(-1320.5)),
        (
            "Thank you.",
            "Backdated as agreed to 2026-01-15",
            "date",
            json!("2026-01-15"),
        ),
        (
            "Lantern Books",
            "Lantern Books and\n  Maps",
            "buyer",
            json!("Lantern Books and Maps"),
        ),
        (
            "Lantern Books",
            "Lantern Books, Filiale Ost",
            "buyer",
            json!("Lantern Books, Filiale Ost"),
        ),
    ];

    for (old, new, field, value) in rows {
        let input = text(NEW).replace(old, new);
        let answer = labels_with(field, value);
        for threshold in [None, Some(0.0)] {
            let model = Scripted::texts(vec![answer.to_string(); 5]);
            let mut call = call(&model, &input);
            if let Some(threshold) = threshold {
                call = call.review_below(threshold);
            }

            assert_eq!(json!(call.await.unwrap()), answer, "{new} {threshold:?}");
            for request in model.requests() {
                assert!(inputs(&request)[2].contains(new), "{new}");
            }
        }
    }
}

#[tokio::test]
async fn a_value_that_is_like_none_of_the_examples_is_no_answer_without_a_model() {
    let model = Scripted::texts(["No."; 3]);

    let call = call(&model, text(NEW).replace("PO-4700", "TBD"));

    assert!(call.review_below(0.0).await.is_err());
}

#[tokio::test]
async fn no_threshold_is_low_enough_for_a_guess() {
    let model = Scripted::texts(["No."; 3]);

    let result = call(&model, "Thank you. 2026-05-05 12")
        .review_below(0.0)
        .await;

    assert!(result.is_err());
}

#[tokio::test]
async fn a_re_ask_has_the_whole_input() {
    let model = Scripted::texts([labels_with("total", 7), labels(NEW)].map(|own| own.to_string()));

    let outcome = call(&model, text(NEW)).run().await.unwrap();

    let requests = model.requests();
    assert_ne!(inputs(&requests[0])[2], text(NEW));
    assert_eq!(inputs(&requests[1])[2], text(NEW));
    assert!(outcome.report.left_out.is_empty());
}

#[tokio::test]
async fn a_text_that_some_examples_wrap_is_not_cut_to_its_first_line() {
    #[llm_output]
    struct Party {
        #[llm(quoted)]
        buyer: String,
    }
    let case = |index: usize| {
        let first = labels(index)["buyer"].as_str().unwrap().to_owned();
        let rest = if index.is_multiple_of(4) {
            "\nTrading House"
        } else {
            ""
        };
        let input = text(index * 14).replacen("Harbour Foods\n", &format!("{first}{rest}\n"), 1);
        (
            index.to_string(),
            input,
            json!({"buyer": (first + rest).replace('\n', " ")}),
        )
    };
    let pool = Examples::new((0..40).map(case));
    let (_, input, answer) = case(NEW);
    let model = Scripted::texts(vec![answer.to_string(); 5]);

    let call = model
        .client()
        .extract::<Party>(input)
        .examples_from(&pool, 1);

    assert_eq!(json!(call.review_below(0.0).await.unwrap()), answer);
}
