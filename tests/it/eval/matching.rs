//! How an answer is matched with its labels: comparers, list items, judges and custom scorers.

use rust_decimal::Decimal;
use serde_json::{Value, json};
use structout_runtime::eval::{Case, Comparer, Eval};
use structout_runtime::llm_output;
use structout_runtime::testing::Scripted;

use super::metric_value;
use crate::support::evaluations::{Ticket, assert_close, cases, reply_from_script, run, ticket};

#[llm_output]
struct Line {
    name: String,
    price: Decimal,
    note: Option<String>,
}

#[llm_output]
struct Bill {
    total: Option<Decimal>,
    lines: Vec<Line>,
}

fn line(name: &str, price: &str) -> Value {
    json!({"name": name, "price": price, "note": null})
}

#[test]
fn comparers_ignore_only_the_differences_that_they_are_set_to() {
    let exact = Comparer::exact();
    // Each row is a comparer, a label, a value, and whether they match.
    let rows = [
        (exact, json!(3), json!(3.0), true),
        (exact, json!("Oslo"), json!("oslo"), false),
        (exact, json!(u64::MAX), json!(u64::MAX - 1), false),
        (exact, json!([1, 2]), json!([2, 1]), false),
        (
            exact.normalised(),
            json!("Zoë  Ray."),
            json!(" zoe\u{308}\u{a0}ray"),
            true,
        ),
        (exact.normalised(), json!(".5"), json!("5"), false),
        (exact.within(0.01), json!(1.0), json!(1.01), true),
        (exact.within(0.01), json!(1.0), json!(1.02), false),
        (exact.within(0.01), json!("12.50"), json!("12.5"), true),
        (exact.within(0.01), json!("007"), json!("7"), false),
        (
            exact.within(0.01),
            json!("9007199254740993"),
            json!("9007199254740992"),
            false,
        ),
        (
            exact.unordered(),
            json!(["a", "b"]),
            json!(["b", "a"]),
            true,
        ),
        (
            exact.unordered(),
            json!(["a", "a", "b"]),
            json!(["a", "b", "b"]),
            false,
        ),
        (
            exact.unordered().within(1.0),
            json!([2, 0]),
            json!([1, 3]),
            true,
        ),
    ];

    for (comparer, label, value, matches) in rows {
        assert_eq!(
            comparer.matches(&label, &value),
            matches,
            "{comparer:?}: {label} and {value}"
        );
    }
}

#[tokio::test]
async fn nested_fields_take_the_nearest_comparer_and_are_compared_in_canonical_form() {
    #[llm_output]
    struct Place {
        city: String,
        code: String,
    }
    #[llm_output]
    struct Parcel {
        id: uuid::Uuid,
        to: Place,
    }

    let id = "67e55044-10b1-426f-9247-bb680e5fe0c8";
    let reply = json!({"id": id, "to": {"city": "OSLO", "code": "ab"}});
    let labels = json!({"id": id.to_uppercase(), "to": {"city": "Oslo", "code": "AB"}});
    let eval = Eval::new("nested", cases::<Parcel>([(reply.to_string(), labels)]))
        .compare("to", Comparer::exact().normalised())
        .compare("to.code", Comparer::exact());

    let run = run(eval).await;

    let verdicts: Vec<_> = run.results[0]
        .fields
        .iter()
        .map(|field| (field.name.as_str(), field.right))
        .collect();

    assert_eq!(
        verdicts,
        [("id", true), ("to.city", true), ("to.code", false)]
    );
}

#[tokio::test]
async fn a_decimal_is_right_however_many_zeros_it_has() {
    let answer = json!({"total": "19.90", "lines": [line("a", "2.0")]}).to_string();
    let labels = [
        json!({"total": "19.9", "lines": [line("a", "2")]}),
        json!({"total": "19.09"}),
    ];

    let run = run(Eval::new(
        "bills",
        cases::<Bill>(labels.map(|labels| (answer.clone(), labels))),
    ))
    .await;

    assert!(run.results[0].is_correct() && !run.results[1].is_correct());
}

#[tokio::test]
async fn stated_values_and_items_are_matched_one_to_one() {
    let answer = json!({
        "total": "5",
        "lines": [line("b", "9"), line("a", "1"), line("a", "1"), line("z", "7")],
    });
    let labels =
        json!({"total": null, "lines": [line("a", "1.0"), line("b", "2"), line("c", "3")]});

    let run = run(Eval::new(
        "bills",
        cases::<Bill>([(answer.to_string(), labels)]),
    ))
    .await;

    // One of the answer's 4 items equals one of the 3 labelled items. The `stated` metrics count
    // values that are not null: the answer has 9, the labels have 6, and 3 match.
    let expected = [
        ("items.precision", 1.0 / 4.0),
        ("items.recall.lines", 1.0 / 3.0),
        ("items.f1", 2.0 / 7.0),
        ("stated.precision", 3.0 / 9.0),
        ("stated.recall", 3.0 / 6.0),
        ("stated.f1", 6.0 / 15.0),
        ("stated.f1.total", 0.0),
    ];

    for (name, expected) in expected {
        assert_close(metric_value(&run, name), expected);
    }
}

#[test]
fn long_lists_are_matched_in_any_order() {
    let labels: Vec<Value> = (0..20_000)
        .map(|index| json!({"name": format!("Item {}", index % 50), "price": index}))
        .collect();
    let mut items: Vec<Value> = (0..20_000)
        .map(|index| {
            let price = f64::from(index) + 0.25;
            json!({"name": format!("ITEM {}", index % 50), "price": price})
        })
        .collect();
    fastrand::Rng::with_seed(1).shuffle(&mut items);
    let comparer = Comparer::exact().normalised().unordered().within(0.5);

    assert!(comparer.matches(&json!(labels), &json!(items)));

    items[0]["price"] = json!(-1);
    assert!(!comparer.matches(&json!(labels), &json!(items)));
}

#[tokio::test]
async fn a_judge_decides_a_field_and_a_scorer_adds_a_metric() {
    let rows = [
        ticket("billing", Some("A 1")),
        ticket("other", Some("B2")),
        "down".to_owned(),
    ];
    let eval = || {
        let labels = json!({"category": "other", "order_id": "A-1"});
        let rows = rows.clone().map(|row| (row, labels.clone()));
        Eval::new("own", cases::<Ticket>(rows))
    };
    let digits = |id: &Value| {
        id.as_str()
            .map(|id| id.replace(|c: char| !c.is_ascii_digit(), ""))
    };
    let length = |_: &Case, ticket: &Ticket| {
        ticket
            .order_id
            .as_ref()
            .map_or(0.0, |id| id.len() as f64 / 4.0)
    };
    let judged = eval().judge("order_id", move |label, id| digits(label) == digits(id));

    let run = run(judged.scorer("length", length)).await;

    assert_close(metric_value(&run, "accuracy.order_id"), 1.0 / 3.0);

    // The three cases score 3/4, 2/4 and, for the outage, 0.
    assert_close(metric_value(&run, "score.length"), 1.25 / 3.0);
    assert_eq!(
        run.summary().metric("score.length").unwrap().trivial,
        Some(0.75)
    );

    let client = Scripted::from_fn(reply_from_script).client();
    for (eval, cause) in [
        (eval().scorer("bad", |_, _| 2.0), "not from 0 to 1"),
        (eval().judge("oder", |_, _| true), "`oder`"),
    ] {
        let error = eval
            .run(|case| client.extract(&case.input).retries(0))
            .await
            .unwrap_err();

        assert!(error.to_string().contains(cause), "{error}");
    }
}
