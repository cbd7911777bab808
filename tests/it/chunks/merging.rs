//! Tests of merging records and maps, of conflicting values, and of the checks on the merged value.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use structout_runtime::testing::Scripted;
use structout_runtime::{Cited, ErrorKind, Violation, llm_output};

use super::{Party, by_paragraph, call_by_paragraph, input, paragraphs};

#[llm_output(rule = adds_up)]
#[derive(Debug, PartialEq)]
struct Contract {
    buyer: Party,
    #[llm(quoted)]
    total: u32,
    #[llm(length(min = 2), each(quoted))]
    instalments: Vec<u32>,
}

fn adds_up(contract: &Contract) -> Result<(), Violation> {
    if contract.instalments.iter().sum::<u32>() == contract.total {
        return Ok(());
    }
    Err(Violation::new("must be the sum of the instalments").at("total"))
}

/// Returns what one chunk says of a [`Contract`].
fn chunk_answer(
    name: Option<&str>,
    city: Option<&str>,
    total: Option<u32>,
    instalments: &[u32],
) -> Value {
    json!({"buyer": {"name": name, "city": city}, "total": total, "instalments": instalments})
}

/// Returns a contract's text and its model. `last` is the last paragraph and the total that it
/// states, if any. `decision` answers the request that resolves the conflict.
fn contract(last: (&str, Option<u32>), decision: Value) -> (String, Scripted) {
    let each = [
        (
            "Ada buys it for 900.",
            chunk_answer(Some("Ada"), None, Some(900), &[]),
        ),
        (
            "Nothing of note.",
            json!({"buyer": null, "total": null, "instalments": null}),
        ),
        (
            "Ada, of Oslo, pays 400 in May.",
            chunk_answer(Some("Ada"), Some("Oslo"), None, &[400]),
        ),
        (
            "She pays 300 in June.",
            chunk_answer(None, None, None, &[300]),
        ),
        (last.0, chunk_answer(None, None, last.1, &[])),
    ];
    paragraphs(&each, decision)
}

/// A last paragraph whose total conflicts with the first one's.
const AMENDED: (&str, Option<u32>) = ("The price is amended to 700.", Some(700));

#[tokio::test]
async fn records_merge_and_conflicts_go_to_one_request_that_sees_only_their_passages() {
    let (text, model) = contract(AMENDED, json!({"right_total": 700}));
    // The filler puts the two totals far apart, so that a request with the whole text would show.
    let text = text.replace(
        "Nothing of note.",
        &format!("{:<60}\n\n", "Nothing of note.").repeat(20),
    );

    let outcome = call_by_paragraph::<Contract>(&model, &text)
        .run()
        .await
        .unwrap();
    let buyer = Party {
        name: "Ada".into(),
        city: Some("Oslo".into()),
    };

    assert_eq!(
        outcome.value,
        Contract {
            buyer,
            total: 700,
            instalments: vec![400, 300]
        }
    );
    assert_eq!(
        outcome.evidence("total").unwrap().bytes.start,
        text.find("700").unwrap()
    );
    assert_eq!(
        outcome.report.notes,
        ["chunks disagreed on total, and the model decided"]
    );

    let requests = model.requests();
    let shown = input(requests.last().unwrap());

    assert!(
        shown.contains("buys it for 900") && shown.contains("amended to 700"),
        "{shown}"
    );
    assert!(shown.matches("Nothing of note").count() < 6, "{shown}");

    let attempts = outcome.report.attempts.iter();
    let conflict_requests = attempts.filter(|attempt| attempt.chunk.is_none());

    assert_eq!(conflict_requests.count(), 1);
}

#[tokio::test]
async fn unresolved_conflicts_go_to_review() {
    // There are five chunks. A sixth request asks the model to decide, unless conflicts go straight
    // to review.
    for (chunks, requests) in [(by_paragraph(), 6), (by_paragraph().review_rivals(), 5)] {
        let (text, model) = contract(AMENDED, json!({"right_total": null}));
        let error = model
            .client()
            .extract::<Contract>(text)
            .chunked(chunks)
            .await
            .unwrap_err();

        assert_eq!(
            (error.kind(), model.requests().len()),
            (ErrorKind::NeedsReview, requests)
        );
        assert_eq!(
            error.violations()[0].to_string(),
            "total: has 2 values in different chunks: 900, 700"
        );
        assert_eq!(error.rejected::<Contract>().unwrap().total, 900);
    }
}

#[tokio::test]
async fn a_merged_value_that_breaks_a_rule_is_held() {
    // The instalments add up to 700, and the only total is 900.
    let (text, model) = contract(("Signed.", None), Value::Null);
    let error = call_by_paragraph::<Contract>(&model, &text)
        .await
        .unwrap_err();

    assert_eq!(
        (error.kind(), model.requests().len()),
        (ErrorKind::NeedsReview, 5)
    );
    assert_eq!(
        error.violations()[0].to_string(),
        "total: must be the sum of the instalments"
    );
    assert_eq!(
        error.unfinished().unwrap().value["instalments"],
        json!([400, 300])
    );
}

#[tokio::test]
async fn a_required_value_that_no_chunk_gives_is_a_violation() {
    let nothing = chunk_answer(None, None, None, &[]);
    let (text, model) = paragraphs(&[("One.", nothing.clone()), ("Two.", nothing)], Value::Null);

    let error = call_by_paragraph::<Contract>(&model, &text)
        .await
        .unwrap_err();
    let paths: Vec<_> = error.violations().iter().map(Violation::path).collect();

    assert_eq!(
        (error.kind(), paths),
        (
            ErrorKind::Invalid,
            vec!["buyer.name", "total", "instalments"]
        )
    );
}

#[tokio::test]
async fn maps_sets_cited_values_and_defaults_merge() {
    #[llm_output]
    #[derive(Debug)]
    struct Minutes {
        votes: BTreeMap<String, Vec<u8>>,
        #[llm(unique)]
        present: Vec<String>,
        passed: Cited<bool>,
        #[serde(default)]
        rounds: u8,
        chair: Option<Party>,
    }

    let answer = |votes: Value, present: Value, passage: &str| {
        json!({
            "votes": votes,
            "present": present,
            "passed": {"passage": passage, "value": true},
            "rounds": null,
            "chair": {"name": null, "city": null},
        })
    };
    let first = answer(
        json!([{"key": "Ada", "value": [1]}]),
        json!(["Ada"]),
        "It passed",
    );
    let votes = json!([{"key": "Bo", "value": [2]}, {"key": "Ada", "value": [3]}]);
    let each = [
        ("Ada gave 1. It passed.", first),
        (
            "Bo gave 2, Ada 3. Agreed.",
            answer(votes, json!(["Bo", "Ada"]), "Agreed"),
        ),
    ];
    let (text, model) = paragraphs(&each, Value::Null);

    let minutes = call_by_paragraph::<Minutes>(&model, &text).await.unwrap();
    let expected = json!({
        "votes": {"Ada": [1, 3], "Bo": [2]},
        "present": ["Ada", "Bo"],
        "passed": {"passage": "It passed", "value": true},
        "rounds": 0,
        "chair": null,
    });

    assert_eq!((json!(minutes), model.requests().len()), (expected, 2));
}

#[tokio::test]
async fn a_conflict_shows_no_copy_of_a_sensitive_value() {
    #[llm_output]
    #[derive(Debug)]
    struct Charge {
        #[llm(sensitive)]
        card: String,
        memo: String,
    }

    let charge = |card: &str| json!({"card": card, "memo": format!("to {card}")});
    let each = [("One.", charge("SECRET-1")), ("Two.", charge("SECRET-2"))];
    let (text, model) = paragraphs(&each, Value::Null);

    let call = call_by_paragraph::<Charge>(&model, &text);
    let error = call
        .chunked(by_paragraph().review_rivals())
        .await
        .unwrap_err();

    assert_eq!(error.violations().len(), 2);
    assert!(!format!("{error:?}").contains("SECRET"), "{error}");
}

#[tokio::test]
async fn a_field_that_no_chunk_states_gets_its_default() {
    #[llm_output]
    struct Price {
        amount: u32,
        #[serde(default = "euro")]
        currency: Option<String>,
    }

    fn euro() -> Option<String> {
        Some("EUR".to_owned())
    }

    let each = [("It is 5.", json!({"amount": 5})), ("Thanks.", json!({}))];
    let (text, model) = paragraphs(&each, Value::Null);

    let price = call_by_paragraph::<Price>(&model, &text).await.unwrap();

    assert_eq!((price.amount, price.currency), (5, euro()));
}

#[tokio::test]
async fn null_does_not_conflict_and_a_number_that_no_chunk_gave_resolves_nothing() {
    #[llm_output]
    #[derive(Debug)]
    struct Terms {
        fees: BTreeMap<String, u8>,
        notice: Cited<Option<u8>>,
        days: u8,
    }

    let answer = |fee: Option<u8>, passage: &str, days: u8| {
        json!({
            "fees": [{"key": "late", "value": fee}],
            "notice": {"passage": passage, "value": fee},
            "days": days,
        })
    };
    let each = [
        ("See below.", answer(None, "See below", 4)),
        ("Three, then.", answer(Some(3), "Three", 5)),
    ];

    // The chunks give 4 and 5 days, and the model decides on neither.
    let (text, model) = paragraphs(&each, json!({"right_days": 77}));

    let error = call_by_paragraph::<Terms>(&model, &text).await.unwrap_err();

    assert_eq!(
        (error.kind(), error.violations().len()),
        (ErrorKind::NeedsReview, 1)
    );

    let terms = error.rejected::<Terms>().unwrap();
    assert_eq!((terms.fees["late"], terms.notice.value), (3, Some(3)));
}
