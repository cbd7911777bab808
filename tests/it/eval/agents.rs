//! Tests the evaluation of an agent: cases with a history, documents and expected tool arguments.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use structout_runtime::eval::{Cases, Eval, EvalError, Run};
use structout_runtime::model::{Reply, Request};
use structout_runtime::testing::Scripted;
use structout_runtime::{Tool, llm_output};

use crate::support::approval_tool::{Ledger, refund_of};
use crate::support::script::{tool_calls, tool_results};

/// Returns a case that expects the refund tool to be called with `arguments`. Its id is markup,
/// which a page has to escape.
fn case(arguments: Value) -> Value {
    json!({
        "id": "<blink>",
        "history": [
            {"role": "user", "content": "It is A-1."},
            {"role": "assistant", "content": "How much?"},
        ],
        "context": {"policy": "Refunds are in cents."},
        "input": "5 cents",
        "tool_arguments": {"refund": arguments},
    })
}

/// Evaluates `case` with a model whose first turn is `reply`.
async fn score(case: &Value, reply: Reply) -> Result<Run, EvalError> {
    let model = Scripted::from_fn(move |request: &Request| {
        assert!(request.sources().concat().contains("Refunds are in cents."));

        Ok(if tool_results(request).is_empty() {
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
            .tool(Ledger::default().tool_needing_approval())
    })
    .await
}

#[tokio::test]
async fn a_case_is_correct_only_if_the_tool_calls_match_its_labels_one_for_one() {
    let two_calls = tool_calls(&[
        ("1", "refund", r#"{"order":"A-1","cents":5}"#),
        ("2", "refund", r#"{"order":"A-1","cents":59}"#),
    ]);
    let two_labels = json!([{"cents": 5}, {"cents": 59}]);

    // Each row is the expected arguments, the model's first turn, and whether the case is correct.
    for (label, reply, is_right) in [
        (json!({"cents": 5}), refund_of(5), true),
        (json!({"cents": 5}), refund_of(5900), false),
        (json!({"cents": 5}), Reply::text("Done."), false),
        (json!({"cents": 5}), two_calls.clone(), false),
        (json!({"order": "A-1"}), two_calls.clone(), false),
        (
            json!([{"order": "A-1"}, {"cents": 5}]),
            two_calls.clone(),
            true,
        ),
        (json!([{"cents": 5}, {"cents": 5}]), refund_of(5), false),
        (two_labels.clone(), two_calls, true),
        (two_labels, refund_of(5), false),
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

    for (case, cause) in [
        (
            case(json!({"amount": 5})),
            "`amount` is not an argument of `refund`",
        ),
        (case(json!({"cents": "five"})), "cannot be right"),
        (case(json!(5)), "have to be an object"),
        (broken_history, "history: "),
    ] {
        let error = score(&case, refund_of(5)).await.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[tokio::test]
async fn the_comparison_page_shows_tool_arguments_and_escapes_html() {
    let case = case(json!({"cents": 5}));
    let right = score(&case, refund_of(5)).await.unwrap();
    let wrong = score(&case, refund_of(5900)).await.unwrap();

    let page = right.compare(&wrong).unwrap().to_html();

    assert!(
        page.contains("&lt;blink&gt;") && page.contains("5900") && page.contains("tool.arguments"),
        "{page}"
    );
    assert!(!page.contains("<blink>"));
}

#[tokio::test]
async fn a_label_for_a_sensitive_argument_is_refused_inside_a_list_a_map_or_a_tuple() {
    #[llm_output]
    struct Payee {
        #[llm(sensitive)]
        iban: String,
    }
    #[llm_output(name = "pay")]
    struct Pay {
        list: Vec<Payee>,
        map: BTreeMap<String, Payee>,
        pair: (u8, Payee),
    }

    let payee = json!({"iban": "DE89370400440532013000"});
    for (label, is_refused) in [
        (json!({"list": [payee]}), true),
        (json!({"map": {"ada": payee}}), true),
        (json!({"pair": [1, payee]}), true),
        (json!({"list": [], "map": {}}), false),
    ] {
        let case = json!({"input": "Pay Ada", "tool_arguments": {"pay": label}});
        let cases = Cases::<String>::from_jsonl(&case.to_string()).unwrap();
        let client = Scripted::texts(["Done."]).client();
        let tool = || Tool::read_only(async |_: Pay, _| Ok("Sent."));

        let result = Eval::new("payments", cases)
            .run(|case| client.extract(&case.input).tool(tool()))
            .await;

        let text = result.map_or_else(|error| error.to_string(), |run| run.to_string());
        assert_eq!(text.contains("is sensitive"), is_refused, "{text}");
        assert!(!text.contains("DE89"), "{text}");
    }
}
