//! A path that is copied from a violation works wherever one is asked for.

use std::collections::BTreeMap;

use serde_json::json;
use structout_runtime::eval::{Comparer, Eval};
use structout_runtime::stream::Event;
use structout_runtime::testing::Scripted;
use structout_runtime::{ErrorKind, LlmOutput, llm_output};

use crate::eval_support::{cases, run};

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

const INVOICE: &str = r#"{"lines": [[{"sku": "A"}]], "notes": [{"key": "B", "value": "C"}],
    "pair": {"item1": 1, "item2": "D"}, "payment": {"Card": {"brand": "E"}}, "ship.to[0]": "F"}"#;

/// Breaks the string `text` in the answer, and uses the path of the violation.
async fn use_the_path_of<T: LlmOutput + Send + std::fmt::Debug>(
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
    let refused = call().choices(path, ["other"]).await.unwrap_err();
    assert_eq!(
        (refused.kind(), refused.violations()[0].path()),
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
async fn a_violations_path_names_a_field_to_parse_to_narrow_and_to_follow() {
    for (text, path) in [
        ("A", "lines[0][0].sku"),
        ("B", "notes[0].key"),
        ("C", "notes[0].value"),
        ("D", "pair.item2"),
        ("E", "payment.Card.brand"),
        ("F", "ship.to[0]"),
    ] {
        assert_eq!(use_the_path_of::<Invoice>(INVOICE, text).await, path);
    }
    assert_eq!(
        use_the_path_of::<Vec<Line>>(r#"{"items": [{"sku": "A"}]}"#, "A").await,
        "items[0].sku"
    );
    assert_eq!(
        use_the_path_of::<String>(r#"{"value": "A"}"#, "A").await,
        "value"
    );
}

#[tokio::test]
async fn choices_need_no_index_or_wrapper_and_refuse_a_path_to_nothing() {
    let call = || {
        Scripted::texts([INVOICE])
            .client()
            .extract::<Invoice>("text")
            .reasks(0)
    };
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
async fn a_path_is_not_taken_for_that_of_a_field_with_a_like_name() {
    #[llm_output]
    #[derive(Debug)]
    struct Order {
        #[serde(rename = "sku[]")]
        bracketed: String,
        sku: String,
        items: Vec<Line>,
    }
    let answer = r#"{"items": [{"sku[]": "A", "sku": "B", "items": [{"sku": "C"}]}]}"#;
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
        use_the_path_of::<Vec<Order>>(answer, "B").await,
        "items[0].sku"
    );
}

#[test]
fn a_field_that_two_variants_have_is_read_as_the_first_release_read_it() {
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
async fn an_evaluation_takes_a_violations_path_for_a_comparer_and_for_the_confidence() {
    let loose = Comparer::exact().normalised();
    let label = |sku, note, second| json!({"lines": [[{"sku": sku}]], "notes": {"B": note}, "pair": [1, second]});
    for (path, forgiven) in [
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
        let run = run(Eval::new("paths", cases).compare(path, loose)).await;
        let right: Vec<_> = run
            .results
            .iter()
            .map(|result| result.is_correct())
            .collect();
        assert_eq!(right, [0, 1, 2].map(|at| at == forgiven), "{path}");
    }

    let scores = || {
        cases::<Vec<(String, f64)>>([(
            r#"[["A", 0.25], ["B", 0.5]]"#.into(),
            json!([["a", 0.25], ["b", 0.5]]),
        )])
    };
    let run = run(Eval::new("paths", scores())
        .compare("items[0].item1", loose)
        .confidence("items[1].item2"))
    .await;
    assert_eq!(
        (run.results[0].is_correct(), run.results[0].confidence),
        (true, Some(0.5))
    );
}

#[tokio::test]
async fn a_path_that_can_mean_several_places_means_each_of_them() {
    #[llm_output]
    #[serde(tag = "type", content = "value")]
    enum Amount {
        Money { value: f64 },
        Plain(f64),
    }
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
    let client = Scripted::texts([r#"[1 or so] {"sku":"A"}</think>{"sku":"B"}"#]).client();
    let (mut stream, mut seen) = (client.extract::<Line>("text").stream(), Vec::new());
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
