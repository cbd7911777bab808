//! Cases with a history, documents and expected tool arguments.

use serde_json::{Value, json};
use structout_runtime::eval::{Cases, Eval, EvalError, Run};
use structout_runtime::model::{Reply, Request};
use structout_runtime::testing::Scripted;

use super::{Till, refund_of};
use crate::support::script::{calls, results};

fn case(arguments: Value) -> Value {
    json!({
        "id": "<blink>",
        "history": [{"role": "user", "content": "It is A-1."}, {"role": "assistant", "content": "How much?"}],
        "context": {"policy": "Refunds are in cents."},
        "input": "5 cents",
        "tool_arguments": {"refund": arguments},
    })
}

async fn score(case: &Value, reply: Reply) -> Result<Run, EvalError> {
    let model = Scripted::from_fn(move |request: &Request| {
        assert!(request.sources().concat().contains("Refunds are in cents."));
        Ok(if results(request).is_empty() {
            reply.clone()
        } else {
            Reply::text("Done.")
        })
    });
    let eval = Eval::new("refunds", Cases::<String>::from_jsonl(&case.to_string())?);
    eval.run(|case| {
        model
            .client()
            .extract(&case.input)
            .tool(Till::default().guarded_tool())
    })
    .await
}

#[tokio::test]
async fn a_refund_of_5900_for_5_cents_is_wrong() {
    let also_too_much = calls(&[
        ("1", "refund", r#"{"order":"A-1","cents":5}"#),
        ("2", "refund", r#"{"order":"A-1","cents":59}"#),
    ]);
    let also_twice = json!([{"cents": 5}, {"cents": 59}]);
    for (label, reply, is_right) in [
        (json!({"cents": 5}), refund_of(5), true),
        (json!({"cents": 5}), refund_of(5900), false),
        (json!({"cents": 5}), Reply::text("Done."), false),
        (json!({"cents": 5}), also_too_much.clone(), false),
        (json!({"order": "A-1"}), also_too_much.clone(), false),
        (
            json!([{"order": "A-1"}, {"cents": 5}]),
            also_too_much.clone(),
            true,
        ),
        (json!([{"cents": 5}, {"cents": 5}]), refund_of(5), false),
        (also_twice.clone(), also_too_much, true),
        (also_twice, refund_of(5), false),
        (json!([]), refund_of(5), false),
    ] {
        let run = score(&case(label.clone()), reply).await.unwrap();
        let run = Run::from_json(&serde_json::to_string(&run).unwrap()).unwrap();
        assert_eq!(run.results[0].is_correct(), is_right, "{label}: {run}");
        assert_eq!(
            run.summary().metric("tool.arguments").unwrap().value,
            f64::from(is_right)
        );
    }
}

#[tokio::test]
async fn a_label_that_could_never_match_is_refused() {
    let mut broken_history = case(json!({}));
    broken_history["history"][0]["role"] = json!("system");
    for (case, why) in [
        (
            case(json!({"amount": 5})),
            "`amount` is not an argument of `refund`",
        ),
        (case(json!({"cents": "five"})), "cannot be right"),
        (case(json!(5)), "have to be an object"),
        (broken_history, "history: "),
    ] {
        let error = score(&case, refund_of(5)).await.unwrap_err().to_string();
        assert!(error.contains(why), "{error}");
    }
}

#[tokio::test]
async fn two_runs_compare_in_a_page_in_which_text_stays_text() {
    let case = case(json!({"cents": 5}));
    let (right, wrong) = (
        score(&case, refund_of(5)).await.unwrap(),
        score(&case, refund_of(5900)).await.unwrap(),
    );
    let page = right.compare(&wrong).unwrap().to_html();
    assert!(
        page.contains("&lt;blink&gt;") && page.contains("5900") && page.contains("tool.arguments"),
        "{page}"
    );
    assert!(!page.contains("<blink>"));
}
