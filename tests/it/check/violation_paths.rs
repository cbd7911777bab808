//! A path that is copied from a violation or a stream event works in every API that takes a path.

use std::collections::BTreeMap;

use serde_json::json;
use structout_runtime::eval::{Comparer, Eval};
use structout_runtime::stream::Event;
use structout_runtime::testing::Scripted;
use structout_runtime::{ErrorKind, LlmOutput, llm_output};

use crate::support::evaluations::{cases, run};

#[llm_output]
#[derive(Debug)]
struct Line {
    sku: String,
}

#[llm_output]
#[derive(Debug)]
enum Payment {
    Cash,
    Card { brand: String },
}

// `Invoice` has a string under each kind of path step, and a name that looks like a path.
#[llm_output]
#[derive(Debug)]
struct Invoice {
    lines: Vec<Vec<Line>>,
    notes: BTreeMap<String, Option<String>>,
    pair: (u8, String),
    payment: Payment,
    #[serde(rename = "ship.to[0]")]
    ship_to: String,
}

/// A valid `Invoice`, in which each string is a different letter.
const INVOICE: &str = r#"{"lines": [[{"sku": "A"}]], "notes": [{"key": "B", "value": "C"}],
    "pair": {"item1": 1, "item2": "D"}, "payment": {"Card": {"brand": "E"}}, "ship.to[0]": "F"}"#;

/// Replaces the string `text` in the answer with a value of the wrong type. Asserts that the
/// violation's path works for `parse_field`, for `choices` and on a partial value, and returns it.
async fn assert_violation_path_is_usable<T: LlmOutput + Send + std::fmt::Debug>(
    answer: &str,
    text: &str,
) -> String {
    let violations = T::parse(&answer.replace(&format!("\"{text}\""), "[[], []]")).unwrap_err();
    let path = violations[0].path();

    assert_eq!(
        T::parser().parse_field(path, &json!("x")),
        Ok(json!("x")),
        "{path}"
    );
    assert_eq!(
        T::parser().parse_field(path, &json!([[], []])).unwrap_err()[0].path(),
        path
    );

    let call = || {
        Scripted::texts([answer])
            .client()
            .extract::<T>("text")
            .reasks(0)
    };
    call().choices(path, [text]).await.unwrap();
    let error = call().choices(path, ["other"]).await.unwrap_err();

    assert_eq!(
        (error.kind(), error.violations()[0].path()),
        (ErrorKind::Invalid, path)
    );

    let mut stream = call().stream();
    while !matches!(stream.next().await.unwrap().unwrap(), Event::Done(_)) {}

    assert_eq!(
        stream
            .partial()
            .unwrap()
            .get(path)
            .and_then(|part| part.as_str()),
        Some(text),
        "{path}"
    );

    path.to_owned()
}

#[tokio::test]
async fn a_violations_path_works_for_parse_field_choices_and_partials() {
    // Each case is a string in `INVOICE`, and its path.
    for (text, path) in [
        ("A", "lines[0][0].sku"),
        ("B", "notes[0].key"),
        ("C", "notes[0].value"),
        ("D", "pair.item2"),
        ("E", "payment.Card.brand"),
        ("F", "ship.to[0]"),
    ] {
        assert_eq!(
            assert_violation_path_is_usable::<Invoice>(INVOICE, text).await,
            path
        );
    }

    assert_eq!(
        assert_violation_path_is_usable::<Vec<Line>>(r#"{"items": [{"sku": "A"}]}"#, "A").await,
        "items[0].sku"
    );
    assert_eq!(
        assert_violation_path_is_usable::<String>(r#"{"value": "A"}"#, "A").await,
        "value"
    );
}

#[tokio::test]
async fn a_choices_path_may_omit_indexes_but_must_lead_to_a_field() {
    let call = || {
        Scripted::texts([INVOICE])
            .client()
            .extract::<Invoice>("text")
            .reasks(0)
    };

    // These paths resolve, so the reply is invalid for not being among the choices.
    for path in [
        "lines.sku",
        "lines[].sku",
        "lines[][].sku",
        "notes",
        ".payment.Card.brand",
    ] {
        assert_eq!(
            call().choices(path, ["other"]).await.unwrap_err().kind(),
            ErrorKind::Invalid,
            "{path}"
        );
    }

    // These paths lead to no string, which is the caller's mistake.
    for path in [
        "lines[x].sku",
        "pair[0]",
        "pair.item3",
        "notes[0]",
        "value.lines.sku",
        "ship",
        "[0]",
        "[",
    ] {
        assert_eq!(
            call().choices(path, ["other"]).await.unwrap_err().kind(),
            ErrorKind::Config,
            "{path}"
        );
        assert!(
            Invoice::parser().parse_field(path, &json!("x")).is_err(),
            "{path}"
        );
    }
}

#[tokio::test]
async fn a_path_is_not_confused_with_that_of_a_similarly_named_field() {
    #[llm_output]
    #[derive(Debug)]
    struct Order {
        #[serde(rename = "sku[]")]
        bracketed: String,
        sku: String,
        items: Vec<Line>,
    }

    let answer = r#"{"items": [{"sku[]": "A", "sku": "B", "items": [{"sku": "C"}]}]}"#;

    // Each case is a string in the answer, and its path.
    for (text, path) in [
        ("A", "items[0].sku[]"),
        ("B", "items[0].sku"),
        ("C", "items[0].items[0].sku"),
    ] {
        let call = Scripted::texts([answer])
            .client()
            .extract::<Vec<Order>>("text")
            .reasks(0);

        assert_eq!(
            call.choices(path, ["other"])
                .await
                .unwrap_err()
                .violations()[0]
                .path(),
            path,
            "{text}"
        );
    }

    assert_eq!(
        assert_violation_path_is_usable::<Vec<Order>>(answer, "B").await,
        "items[0].sku"
    );
}

#[test]
fn parse_field_uses_the_first_variant_that_has_the_field() {
    #[llm_output]
    struct Counted {
        sku: u32,
    }

    #[llm_output]
    #[serde(tag = "kind")]
    enum Either {
        Named { line: Line },
        Counted { line: Counted },
    }

    assert_eq!(
        Either::parser().parse_field("line.sku", &json!("5")),
        Ok(json!("5"))
    );
}

#[tokio::test]
async fn an_evaluation_takes_a_violations_path_for_a_comparer() {
    let ignore_case = Comparer::exact().normalised();
    let label = |sku, note, second| {
        json!({
            "lines": [[{"sku": sku}]],
            "notes": {"B": note},
            "pair": [1, second],
        })
    };

    // Each label differs from the answer in the letter case of one field. Each case is the
    // comparer's path, and the index of the one label that then counts as correct.
    for (path, correct_index) in [
        ("lines[7][0].sku", 0),
        ("notes[0].value", 1),
        ("pair.item2", 2),
    ] {
        let labels = [
            label("a", "C", "D"),
            label("A", "c", "D"),
            label("A", "C", "d"),
        ];
        let cases = cases::<Invoice>(labels.map(|label| (INVOICE.to_owned(), label)));
        let run = run(Eval::new("paths", cases).compare(path, ignore_case)).await;
        let is_correct: Vec<_> = run
            .results
            .iter()
            .map(|result| result.is_correct())
            .collect();

        assert_eq!(
            is_correct,
            [0, 1, 2].map(|index| index == correct_index),
            "{path}"
        );
    }
}

#[tokio::test]
async fn an_evaluation_takes_a_violations_path_for_the_confidence() {
    let ignore_case = Comparer::exact().normalised();
    let cases = cases::<Vec<(String, f64)>>([(
        r#"[["A", 0.25], ["B", 0.5]]"#.into(),
        json!([["a", 0.25], ["b", 0.5]]),
    )]);

    let run = run(Eval::new("paths", cases)
        .compare("items[0].item1", ignore_case)
        .confidence("items[1].item2"))
    .await;

    assert_eq!(
        (run.results[0].is_correct(), run.results[0].confidence),
        (true, Some(0.5))
    );
}

#[tokio::test]
async fn an_ambiguous_path_applies_to_every_field_that_it_can_mean() {
    #[llm_output]
    #[serde(tag = "type", content = "value")]
    enum Amount {
        Money { value: f64 },
        Plain(f64),
    }

    // `value.value` can be the root wrapper and the content, or the content and its field.
    for label in [
        json!({"type": "Plain", "value": 0.5}),
        json!({"type": "Money", "value": {"value": 0.5}}),
    ] {
        let reply = json!({ "value": label }).to_string().replace("0.5", "0.51");
        let eval = Eval::new("paths", cases::<Amount>([(reply, label)]));

        let run = run(eval.compare("value.value", Comparer::exact().within(0.1))).await;

        assert!(run.results[0].is_correct(), "{:?}", run.results[0].fields);
    }

    assert_eq!(
        Amount::parser().parse_field("value.value", &json!({"value": 1.0})),
        Ok(json!({"value": 1.0}))
    );
}

#[tokio::test]
async fn two_comparers_for_different_indexes_of_one_list_are_an_error() {
    let eval = Eval::new("paths", cases::<Vec<f64>>([("[1]".to_owned(), json!([1]))]));
    let eval = eval
        .compare("items[0]", Comparer::exact())
        .compare("items[1]", Comparer::exact().within(1.0));

    let error = eval
        .run(|_| Scripted::texts(["[1]"]).client().extract("text"))
        .await
        .unwrap_err();

    assert!(
        error.to_string().contains("an index stands for every item"),
        "{error}"
    );
}

#[tokio::test]
async fn every_streamed_value_can_be_looked_up_even_if_it_turns_out_to_be_a_draft() {
    // The closing tag shows that all the text before it was reasoning, and not the answer.
    let client = Scripted::texts([r#"[1 or so] {"sku":"A"}</think>{"sku":"B"}"#]).client();
    let mut stream = client.extract::<Line>("text").stream();

    let mut seen = Vec::new();
    while let Some(event) = stream.next().await {
        if let Event::Value { path } = event.unwrap() {
            seen.push(stream.partial().unwrap().get(&path).unwrap().to_string());
        }
    }

    assert_eq!(
        seen,
        ["1", r#""A""#, r#"{"sku":"A"}"#, r#""B""#, r#"{"sku":"B"}"#]
    );
}
