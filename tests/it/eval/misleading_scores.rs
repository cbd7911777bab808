//! Guards against what could make a run look better or worse than it is, such as a missing
//! baseline, unlabelled cases or an outage.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rust_decimal::Decimal;
use serde_json::{Value, json};
use structout_runtime::eval::{Case, Cases, Comparer, Eval, Gate, Run};
use structout_runtime::llm_output;
use structout_runtime::testing::Scripted;

use crate::support::evaluations::{
    Ticket, assert_close, cases, reply_from_script, run, run_with_verdicts, ticket,
};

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

fn metric_value(run: &Run, name: &str) -> f64 {
    run.summary()
        .metric(name)
        .unwrap_or_else(|| panic!("no {name}"))
        .value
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
async fn each_score_has_its_majority_baseline() {
    let labels = [
        ("billing", None),
        ("billing", None),
        ("billing", Some("A")),
        ("other", Some("B")),
    ];
    let rows = labels.map(|(category, id)| {
        (
            ticket(category, id),
            json!({"category": category, "order_id": id}),
        )
    });

    let run = run(Eval::new("tickets", cases::<Ticket>(rows))).await;

    let summary = run.summary();
    let trivial = |name| summary.metric(name).unwrap().trivial;
    for (name, expected) in [
        ("correct", 0.5),
        ("accuracy", 0.625),
        ("missed", 1.0),
        ("stated.f1", 0.6),
        ("stated.f1.order_id", 0.0),
    ] {
        assert_close(trivial(name).unwrap(), expected);
    }
    assert_eq!(trivial("rule_pass"), None);
    assert!(
        run.to_string()
            .lines()
            .any(|line| line.starts_with("accuracy ") && line.ends_with("62.5%"))
    );
    assert!(run.to_html().contains("trivial 62.5%"));
}

#[tokio::test]
async fn the_baseline_for_whole_cases_does_not_lower_a_fields_baseline() {
    let labels = [
        ("billing", "A"),
        ("billing", "B"),
        ("billing", "C"),
        ("other", "D"),
        ("other", "D"),
    ];
    let rows = labels.map(|(category, id)| {
        (
            ticket(category, None),
            json!({"category": category, "order_id": id}),
        )
    });

    let summary = run(Eval::new("tickets", cases::<Ticket>(rows)))
        .await
        .summary();

    let trivial =
        ["correct", "accuracy.category"].map(|name| summary.metric(name).unwrap().trivial);
    assert_eq!(trivial, [Some(0.4), Some(0.6)]);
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

/// scikit-learn's `roc_auc_score` gives 0.75.
#[tokio::test]
async fn the_report_has_the_auroc_and_the_risk_coverage_curve() {
    let answers = [
        (0.9, true),
        (0.8, true),
        (0.8, false),
        (0.4, true),
        (0.1, false),
    ];
    let rows = answers.map(|(confidence, is_right)| {
        let category = if is_right { "billing" } else { "other" };
        let answer = json!({"category": category, "order_id": null, "confidence": confidence});
        (answer.to_string(), json!({"category": "billing"}))
    });

    let run = run(Eval::new("sure", cases::<Ticket>(rows)).confidence("confidence")).await;

    assert_close(metric_value(&run, "calibration.auroc"), 0.75);
    assert!(run.to_html().contains("at 0.800: 3 accepted, 1 wrong"));
}

/// Evaluates the cases of a CSV table against a model that always answers `billing`.
async fn run_csv(table: &str) -> Run {
    let client = Scripted::from_fn(reply_from_script).client();
    let eval = Eval::new("table", Cases::<Ticket>::from_csv(table).unwrap());
    eval.run(|_| client.extract(ticket("billing", None)))
        .await
        .unwrap()
}

#[tokio::test]
async fn rows_without_a_label_are_left_out_and_counted() {
    let run = run_csv("input,category\na,other\nb,\nc,").await;

    let summary = run.summary();
    let correct = summary.metric("correct").unwrap();
    assert_eq!(
        (
            correct.value,
            correct.n,
            metric_value(&run, "cases.unlabelled")
        ),
        (0.0, 1, 2.0)
    );
    assert!(run.to_string().contains("2 of the cases have no label"));
}

#[tokio::test]
async fn a_misspelt_heading_fails_the_gate_and_other_unread_columns_are_noted() {
    let gate: Gate = "# with the line ends of an old Mac\rcorrect >= 1\r"
        .parse()
        .unwrap();

    let verdict = gate.check(&run_csv("input,Catgory,order_id\na,other,").await);

    assert!(!verdict.passed());
    assert!(
        verdict
            .to_string()
            .contains("FAIL  the column `Catgory` was not read, and none labels `category`"),
        "{verdict}"
    );

    let verdict = gate.check(&run_csv("input,Catgory,category,Agent\na,other,billing,Sam").await);
    assert!(
        verdict.passed() && verdict.to_string().contains("note  the column `Agent`"),
        "{verdict}"
    );
}

#[tokio::test]
async fn a_run_lost_to_an_outage_is_not_saved_and_cannot_be_a_baseline() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.json");
    let is_down = AtomicBool::new(false);
    let model = Scripted::from_fn(reply_from_script);
    let eval = || {
        Eval::new(
            "outage",
            cases::<Ticket>((0..20).map(|_| (ticket("other", None), json!({"category": "other"})))),
        )
    };
    let call = |case: &Case| {
        let is_lost = is_down.load(Relaxed) && case.id.len() > 1;
        model
            .client()
            .extract(if is_lost { "down" } else { &case.input })
            .retries(0)
    };
    let good = eval().save(&path).run(call).await.unwrap();

    is_down.store(true, Relaxed);
    let error = eval().save(&path).run(call).await.unwrap_err();

    assert!(
        error
            .to_string()
            .contains("10 of its 20 cases were lost to an outage"),
        "{error}"
    );
    assert_eq!(Run::load(&path).unwrap().unix_ms, good.unix_ms);

    let error = eval().run(call).await.unwrap().compare(&good).unwrap_err();
    assert!(
        error.to_string().starts_with("the baseline is unfinished"),
        "{error}"
    );

    is_down.store(false, Relaxed);
    let before = model.requests().len();
    let resumed = eval().save(&path).run(call).await.unwrap();
    assert_eq!(metric_value(&resumed, "correct"), 1.0);
    assert_eq!(model.requests().len() - before, 10);
}

#[tokio::test]
async fn a_regression_in_a_small_tag_is_a_warning_and_its_cases_are_listed() {
    let after: Vec<bool> = (0..50).map(|index| index >= 5).collect();
    let baseline = run_with_verdicts(&[true; 50]).await;

    let comparison = baseline.compare(&run_with_verdicts(&after).await).unwrap();

    assert!(!comparison.is_worse());
    assert!(
        comparison
            .to_string()
            .contains("warning: correct[rare] fell from 100.0% to 0.0%"),
        "{comparison}"
    );
    assert_eq!(comparison.warnings().len(), 1);
    assert_eq!(
        ["rare", "common", "*"].map(|tag| comparison.broken_in(tag).unwrap().len()),
        [5, 0, 5]
    );
    assert!(comparison.broken_in("raer").is_err());
}

#[tokio::test]
async fn runs_are_compared_on_the_cases_that_both_have() {
    let baseline = run_with_verdicts(&[true, true]).await;
    let candidate = run_with_verdicts(&[true, false, true]).await;

    let comparison = baseline.compare(&candidate).unwrap();

    assert_eq!(comparison.metric("correct").unwrap().after.n, 2);
    assert_eq!(
        comparison.notes,
        [
            "compared the 2 cases that both runs have",
            "left out 1 only in the candidate: `2`"
        ]
    );

    let error = run_with_verdicts(&[true])
        .await
        .compare(&run_csv("input,category\na,other").await)
        .unwrap_err();
    assert!(error.to_string().contains("no case in common"), "{error}");
}
