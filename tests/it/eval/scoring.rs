//! How answers are scored: failure buckets, nulls, unlabelled cases, cost and tool calls.

use serde_json::{Value, json};
use structout_runtime::eval::{Bucket, Case, Cases, Comparer, Eval, Price, Summary};
use structout_runtime::model::{Reply, Request, ToolCall};
use structout_runtime::testing::Scripted;
use structout_runtime::{Tool, ToolError, llm_output};

use super::{metric_value, run_csv};
use crate::support::evaluations::{Ticket, assert_close, cases, reply_from_script, run, ticket};

/// Asserts that the metric `name` is `hits` out of `n`.
#[track_caller]
fn assert_rate(summary: &Summary, name: &str, hits: usize, n: usize) {
    let metric = summary.metric(name).unwrap();

    assert_eq!(
        ((metric.value * metric.n as f64).round() as usize, metric.n),
        (hits, n),
        "{name}"
    );
}

#[tokio::test]
async fn each_failure_counts_against_the_score_in_its_own_bucket() {
    let good = ticket("billing", Some("A-1"));
    // Each row is a script, whether a refusal is expected, and the bucket of the failure.
    let rows = [
        (good.clone(), false, None),
        (format!("not JSON then {good}"), false, None),
        ("not JSON".to_owned(), false, Some(Bucket::Schema)),
        (ticket("other", Some("A-1")), false, Some(Bucket::Semantic)),
        (
            ticket("billing", Some("blocked")),
            false,
            Some(Bucket::Semantic),
        ),
        ("down".to_owned(), false, Some(Bucket::Dependency)),
        ("refuse".to_owned(), false, Some(Bucket::Safety)),
        ("refuse".to_owned(), true, None),
        (good, true, Some(Bucket::Safety)),
    ];
    let all = rows
        .iter()
        .enumerate()
        .map(|(index, (script, refusal, _))| {
            let labels = if *refusal {
                Value::Null
            } else {
                json!({"category": "billing"})
            };
            let mut case = Case::new(index.to_string(), script.as_str(), labels);
            case.refusal = *refusal;
            case
        });

    let run = run(Eval::new("buckets", Cases::<Ticket>::new(all).unwrap())).await;

    for (result, (script, _, bucket)) in run.results.iter().zip(&rows) {
        assert_eq!(result.failure, *bucket, "{script}");
    }

    let summary = run.summary();
    assert_rate(&summary, "correct", 3, 9);
    assert_rate(&summary, "schema_pass.first", 3, 7);
    assert_rate(&summary, "schema_pass.final", 4, 7);
    assert_rate(&summary, "rule_pass", 3, 7);
    assert_rate(&summary, "accuracy.category", 2, 7);
    assert_rate(&summary, "refusal.wrong", 1, 7);
    assert_rate(&summary, "refusal.missing", 1, 2);
    assert_rate(&summary, "failure.safety", 2, 9);
}

#[tokio::test]
async fn a_failed_run_is_wrong_about_a_null_and_is_left_out_of_the_invented_rate() {
    // Each row is a script, and the label of `order_id`.
    let rows = [
        (ticket("other", Some("made up")), None),
        (ticket("other", None), None),
        ("down".to_owned(), None),
        (ticket("other", None), Some("A-1")),
        (ticket("other", Some("A-1")), Some("A-1")),
        ("down".to_owned(), Some("A-1")),
    ];
    let rows = rows.map(|(script, label)| (script, json!({"order_id": label})));

    let summary = run(Eval::new("nulls", cases::<Ticket>(rows)))
        .await
        .summary();

    assert_rate(&summary, "accuracy.order_id", 2, 6);
    assert_rate(&summary, "invented.order_id", 1, 2);
    assert_rate(&summary, "missed.order_id", 2, 3);
    assert!(summary.metric("accuracy.category").is_none());
}

#[tokio::test]
async fn a_value_held_for_review_is_scored_only_on_request() {
    let eval = || {
        Eval::new(
            "held",
            cases::<Ticket>([(ticket("other", Some("held")), json!({"category": "other"}))]),
        )
    };

    assert_eq!(run(eval()).await.results[0].failure, Some(Bucket::Semantic));
    assert_eq!(
        run(eval().score_reviews(true)).await.results[0].failure,
        None
    );
}

#[tokio::test]
async fn cost_covers_every_request_and_is_absent_without_a_price() {
    // The first case needs a re-ask, so there are three requests of 100 input and 20 output tokens.
    let rows = [
        (
            format!("not JSON then {}", ticket("other", None)),
            json!({}),
        ),
        (ticket("other", None), json!({})),
    ];
    let priced = |model: &str| {
        Eval::new("cost", cases::<Ticket>(rows.clone())).price(model, Price::per_million(2.0, 10.0))
    };

    let summary = run(priced("scripted:model")).await.summary();

    for (name, value) in [
        ("requests", 3.0),
        ("tokens.input", 300.0),
        ("tokens.output.mean", 30.0),
        ("cost", 0.0012),
    ] {
        assert_close(summary.metric(name).unwrap().value, value);
    }

    let unpriced = run(priced("other:model")).await;
    assert!(unpriced.summary().metric("cost").is_none());
    assert!(unpriced.notes[0].contains("scripted:model"));
}

#[tokio::test]
async fn tool_choice_and_success_are_scored() {
    #[llm_output(name = "find_order")]
    struct FindOrder {
        id: String,
    }

    let model = Scripted::from_fn(|request: &Request| {
        match request.sources()[0].strip_prefix("look up ") {
            Some(id) if request.messages.len() == 1 => Ok(Reply::calls([ToolCall::new(
                "1",
                "find_order",
                json!({"id": id}).to_string(),
            )])),
            Some(_) => Ok(Reply::text(ticket("other", None))),
            None => reply_from_script(request),
        }
    });

    // Each row is an input and the tools that it should call. The second case calls a tool that it
    // should not, and the third calls none.
    let text = [
        ("look up A-1".to_owned(), vec!["find_order"]),
        ("look up B-2".to_owned(), vec![]),
        (ticket("other", None), vec!["find_order"]),
    ]
    .map(|(input, tools)| json!({"input": input, "tools": tools}).to_string())
    .join("\n");
    let find = || {
        Tool::read_only(|order: FindOrder, _| async move {
            if order.id == "A-1" {
                Ok("shipped".to_owned())
            } else {
                Err(ToolError::new("no such order"))
            }
        })
    };
    let client = model.client();
    let eval = Eval::new("tools", Cases::<Ticket>::from_jsonl(&text).unwrap());

    let summary = eval
        .run(|case| client.extract::<Ticket>(case.input.as_str()).tool(find()))
        .await
        .unwrap()
        .summary();

    assert_rate(&summary, "tool.choice", 1, 3);
    assert_rate(&summary, "tool.success", 1, 2);
    assert_rate(&summary, "schema_pass.first", 3, 3);
    assert_rate(&summary, "failure.semantic", 2, 3);
}

#[tokio::test]
async fn a_setting_that_does_not_fit_the_type_stops_before_any_request() {
    let model = Scripted::from_fn(reply_from_script);
    let client = model.client();

    // `order` is not a field, and `category` is not a number.
    let eval = Eval::new(
        "typo",
        cases::<Ticket>([(ticket("other", None), json!({}))]),
    )
    .compare("order", Comparer::exact())
    .confidence("category");

    let error = eval
        .run(|case| client.extract::<Ticket>(case.input.as_str()))
        .await
        .unwrap_err();

    assert_eq!(error.problems().len(), 2, "{error}");
    assert!(model.requests().is_empty());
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
