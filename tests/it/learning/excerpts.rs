//! What the model is shown of an input and of its examples.

use serde_json::json;
use structout_runtime::model::Message;
use structout_runtime::{Examples, llm_output};

use super::{NEW, Order, POOL, answering, call, inputs, labels_with, order, pool};
use crate::support::purchase_orders::{labels, text};

#[tokio::test]
async fn the_model_reads_the_lines_that_matter_and_the_report_has_the_rest() {
    for index in [NEW, NEW + 1] {
        let (model, whole) = (answering(&labels(index)), text(index));

        let outcome = call(&model, &whole).run().await.unwrap();

        assert_eq!(outcome.value, order(index));
        let request = &model.requests()[0];
        let shown = inputs(request);
        assert!(shown.iter().all(|text| text.len() < 400), "{shown:#?}");

        let mut kept = whole.clone();
        for bytes in outcome.report.left_out.iter().rev() {
            kept.replace_range(bytes.clone(), " ");
        }
        let words = |text: &str| {
            text.replace("...", "")
                .split_whitespace()
                .collect::<String>()
        };
        assert_eq!(words(&kept), words(shown[2]));
    }
}

#[tokio::test]
async fn a_value_under_a_heading_is_shown_with_it() {
    let model = answering(&labels(NEW + 1));

    call(&model, text(NEW + 1)).await.unwrap();

    assert!(inputs(&model.requests()[0])[2].contains("Placed\tOur order\n"));
}

#[tokio::test]
async fn evidence_and_the_history_are_of_the_whole_input() {
    // The total's amount comes first as a quote's number.
    let whole = text(NEW).replace("Q-100", "1320.50");

    let outcome = call(&answering(&labels(NEW)), &whole).run().await.unwrap();

    let start = outcome.evidence("total").unwrap().bytes.start;
    assert!(whole[..start].ends_with("Total\t"), "{}", &whole[..start]);
    assert!(!outcome.report.left_out.is_empty());
    assert!(matches!(&outcome.history.messages()[0], Message::User(turn) if turn.text == whole));
}

#[tokio::test]
async fn with_few_examples_only_those_are_cut() {
    let model = answering(&labels_with("total", 20.0));
    let call = model.client().extract::<Order>(text(NEW));

    let outcome = call.examples_from(&pool(5), 2).run().await.unwrap();

    assert_eq!(outcome.value.total, 20.0);
    let request = &model.requests()[0];
    let [first, second, input] = inputs(request)[..] else {
        panic!("two examples and an input");
    };
    assert!(first.len() < 400 && second.len() < 400);
    assert_eq!(input, text(NEW));
}

#[tokio::test]
async fn an_input_that_is_like_no_example_is_read_whole_and_the_model_decides() {
    let filler = "Wir danken für Ihren Einkauf und wünschen einen guten Tag.\n".repeat(20);
    let whole =
        format!("{filler}Am 2026-03-04 kaufte Moser Holz für 77 Euro (Beleg 55/K).\n{filler}");
    let answer =
        json!({"number": "55/K", "buyer": "Moser Holz", "date": "2026-03-04", "total": 77.0});
    let model = answering(&answer);

    let value = call(&model, &whole).await.unwrap();

    assert_eq!(json!(value), answer);
    assert_eq!(inputs(&model.requests()[0])[2], whole);
}

#[tokio::test]
async fn a_list_or_a_judgement_gets_the_whole_input() {
    #[llm_output]
    struct Reviewed {
        #[llm(quoted)]
        total: f64,
        is_fair: bool,
    }
    let cases = (0..20).map(|index| {
        let labels = json!({"total": labels(index)["total"], "is_fair": true});
        (
            index.to_string(),
            text(index) + &"\nSigned.".repeat(200),
            labels,
        )
    });
    let model = answering(&json!({"total": 20.0, "is_fair": false}));

    let call = model.client().extract::<Reviewed>(text(NEW));
    let value = call.examples_from(&Examples::new(cases), 1).await.unwrap();

    assert_eq!((value.total, value.is_fair), (order(NEW).total, false));
    let request = &model.requests()[0];
    let shown = inputs(request);
    assert!(shown[0].contains("Goods stay") && !shown[0].contains("Signed."));
    assert_eq!(shown[1], text(NEW));
}

#[tokio::test]
async fn the_ranker_stands_aside_for_a_context_that_it_has_not_learned_from() {
    let model = answering(&labels_with("total", 99.0));

    let call = call(&model, text(NEW)).context("correction", "The total is 99.");

    assert_eq!(call.await.unwrap().total, 99.0);
    assert!(inputs(&model.requests()[0])[2].ends_with(&text(NEW)));
}

#[tokio::test]
async fn a_pool_without_a_ranker_shows_everything_whole() {
    let model = answering(&labels_with("total", 20.0));
    let call = model.client().extract::<Order>(text(NEW));

    let value = call.examples_from(&POOL.without_ranker(), 2).await.unwrap();

    assert_eq!(value.total, 20.0);
    assert!((inputs(&model.requests()[0]).iter()).all(|text| text.ends_with("Thank you.")));
}

#[tokio::test]
async fn no_text_makes_the_ranker_panic() {
    const PIECES: [&str; 20] = [
        "Total",
        "\t",
        "\n",
        "\r\n",
        "\u{c}",
        " ",
        "  ",
        "12.50",
        "-",
        "é",
        "e\u{301}",
        "ﬁ",
        "合计",
        "\u{feff}",
        "\u{ad}\n",
        "½",
        "2026-03-04",
        "> ",
        "in-\nvoice",
        "\u{a0}",
    ];
    let mut random = fastrand::Rng::with_seed(37);
    let mut noise = |count| -> String { (0..count).map(|_| PIECES[random.usize(..20)]).collect() };
    let cases = (0..15).map(|index| {
        (
            index.to_string(),
            noise(40) + "\n" + &text(index),
            labels(index),
        )
    });
    let pool = Examples::new(cases.collect::<Vec<_>>());

    for count in 0..60 {
        let input = noise(count * 8) + "\n" + &text(NEW) + "\n" + &noise(count);
        let call = answering(&labels(NEW)).client().extract::<Order>(input);

        let value = call.examples_from(&pool, 1).await.unwrap();

        assert_eq!(value.number, order(NEW).number);
    }
}
