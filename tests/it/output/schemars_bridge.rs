//! The `Schemars` wrapper, for types that derive `schemars::JsonSchema` and none of the library's
//! traits.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use structout_runtime::model::Reply;
use structout_runtime::schema::Dialect;
use structout_runtime::stream::Item;
use structout_runtime::testing::Scripted;
use structout_runtime::{LlmOutput, Output, Schemars, Tool, llm_output};

use crate::support::schema_subset;
use crate::support::script::{script, tool_calls};

/// Judges a review.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Review {
    reasoning: String,
    #[schemars(extend("x-quoted" = true))]
    order_id: Option<String>,
    #[schemars(range(min = 1, max = 5))]
    a_rating: u8,
    action: Action,
    mood: Mood,
    #[serde(default)]
    votes: BTreeMap<u32, (bool, f32)>,
    replies: Vec<Review>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind")]
enum Action {
    Thank,
    Refund { cents: i32 },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
enum Mood {
    /// Would buy again.
    Glad,
    Other(String),
}

/// Returns a review that uses every field, with a second review nested in it.
fn review() -> Review {
    let nested = Review {
        reasoning: "None.".into(),
        order_id: None,
        a_rating: 1,
        action: Action::Thank,
        mood: Mood::Other("flat".into()),
        votes: BTreeMap::new(),
        replies: Vec::new(),
    };
    Review {
        order_id: Some("A-1".into()),
        action: Action::Refund { cents: -5 },
        mood: Mood::Glad,
        votes: [(7, (true, 0.1))].into(),
        replies: vec![nested.clone()],
        ..nested
    }
}

/// Returns `review()` as a model would write it.
fn reply() -> String {
    Output::<Schemars<Review>>::new()
        .reply_for(&serde_json::to_value(review()).unwrap())
        .unwrap()
}

#[test]
fn the_schema_is_strict_and_in_field_order() {
    let schema = Schemars::<Review>::schema();
    let sent: Value = serde_json::from_str(schema.as_json()).unwrap();
    schema_subset::check_schema(&sent, Dialect::OpenAi).unwrap();

    assert!(jsonschema::is_valid(
        &sent,
        &serde_json::from_str(&reply()).unwrap()
    ));
    assert_eq!(
        sent["required"],
        json!([
            "reasoning",
            "orderId",
            "aRating",
            "action",
            "mood",
            "votes",
            "replies"
        ])
    );
    assert_eq!(
        (schema.name(), Schemars::<Review>::tool().description()),
        ("Review", "Judges a review.")
    );
}

#[tokio::test]
async fn an_invalid_reply_is_re_asked_and_quoted_fields_have_evidence() {
    // The first reply has an order id that is not in the input, and a rating that is too high.
    let wrong = reply()
        .replace("A-1", "A-2")
        .replacen(r#""aRating":1"#, r#""aRating":6"#, 1);
    let client = Scripted::texts([wrong, reply()]).client();

    let outcome = client
        .extract::<Schemars<Review>>("Order A-1")
        .run()
        .await
        .unwrap();
    let paths: Vec<_> = outcome.report.attempts[0]
        .violations
        .iter()
        .map(|violation| violation.path())
        .collect();

    assert_eq!(paths, ["orderId", "aRating"]);
    assert_eq!(outcome.evidence("orderId").unwrap().bytes, 6..9);
    assert_eq!(outcome.value.0, review());
}

#[tokio::test]
async fn a_schemars_type_can_be_a_tools_arguments() {
    let count_votes =
        Tool::read_only(
            |Schemars(review): Schemars<Review>, _| async move { Ok(review.votes.len()) },
        );
    let model = script([
        tool_calls(&[("c", "Review", &reply())]),
        Reply::text(r#"{"value": true}"#),
    ]);

    let outcome = model
        .client()
        .extract::<bool>("Order A-1")
        .tool(count_votes)
        .run()
        .await
        .unwrap();

    assert_eq!(outcome.report.tool_calls[0].result, "1");
}

#[tokio::test]
async fn a_schemars_type_can_be_a_streamed_list_item() {
    let client = Scripted::texts([format!(r#"{{"items": [{}]}}"#, reply())]).client();

    let first = client
        .extract::<Vec<Schemars<Review>>>("Order A-1")
        .items()
        .next()
        .await;

    assert!(matches!(first, Some(Ok(Item::Valid { value, .. })) if *value == review()));
}

#[test]
fn a_schemars_type_can_be_a_field_of_an_output_type() {
    #[llm_output]
    #[derive(Debug)]
    struct Case {
        next: Option<Schemars<Action>>,
    }

    let too_large =
        Case::parse(r#"{"next": {"kind": "Refund", "cents": 3000000000}}"#).unwrap_err();

    assert_eq!(
        too_large.to_string(),
        "next.cents: must be at most 2147483647, but is 3000000000"
    );
}

#[test]
fn the_items_of_a_list_can_be_sensitive() {
    #[derive(Debug, Serialize, Deserialize, JsonSchema)]
    struct Card {
        pin: u8,
    }

    #[llm_output]
    #[derive(Debug)]
    struct Wallet {
        #[llm(each(sensitive))]
        cards: Vec<Schemars<Card>>,
    }

    let violations = Wallet::parse(r#"{"cards": [{"pin": "hunter2secret"}]}"#).unwrap_err();

    assert!(violations[0].path().ends_with("pin"), "{violations}");
    assert!(
        !violations.to_string().contains("hunter2secret"),
        "{violations}"
    );
}
