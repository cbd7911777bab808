//! Tests of merging records and maps, of conflicting values, and of the checks on the merged value.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use structout_runtime::testing::Scripted;
use structout_runtime::{Cited, ErrorKind, Violation, llm_output};

use super::{by_paragraph, input, paragraphs};

#[llm_output(rule = adds_up)]
#[derive(Debug, PartialEq)]
struct Contract {
    buyer: Party,
    #[llm(quoted)]
    total: u32,
    #[llm(length(min = 2), each(quoted))]
    instalments: Vec<u32>,
}

#[llm_output]
#[derive(Debug, PartialEq)]
struct Party {
    #[llm(quoted)]
    name: String,
    city: Option<String>,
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

/// Returns a contract's text and its model. The `last` paragraph may state another total, and
/// `decision` answers the request that resolves the conflict.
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
    let text = text.replace(
        "Nothing of note.",
        &format!("{:<60}\n\n", "Nothing of note.").repeat(20),
    );

    let outcome = model
        .client()
        .extract::<Contract>(&text)
        .chunked(by_paragraph())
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
    assert_eq!(
        outcome
            .report
            .attempts
            .iter()
            .filter(|attempt| attempt.chunk.is_none())
            .count(),
        1
    );
}

#[tokio::test]
async fn unresolved_conflicts_go_to_review() {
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
async fn rules_run_on_the_merged_value() {
    let (text, model) = contract(("Signed.", None), Value::Null);
    let error = model
        .client()
        .extract::<Contract>(text)
        .chunked(by_paragraph())
        .await
        .unwrap_err();

    assert_eq!(
        (error.kind(), model.requests().len()),
        (ErrorKind::Invalid, 5)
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

    let error = model
        .client()
        .extract::<Contract>(text)
        .chunked(by_paragraph())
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
async fn maps_sets_judgements_and_defaults_merge() {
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

    let minutes = model
        .client()
        .extract::<Minutes>(text)
        .chunked(by_paragraph())
        .await
        .unwrap();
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
async fn context_goes_with_each_chunk_and_an_item_from_it_counts_once() {
    #[llm_output]
    struct Names {
        #[llm(each(quoted))]
        names: Vec<String>,
    }

    let each = [
        ("Bo came.", json!({"names": ["Ada", "Bo"]})),
        ("Cy came.", json!({"names": ["Ada", "Cy"]})),
    ];
    let (text, model) = paragraphs(&each, Value::Null);
    let call = model
        .client()
        .extract::<Names>(text)
        .context("host", "Ada")
        .chunked(by_paragraph());

    let outcome = call.run().await.unwrap();
    let places: Vec<_> = outcome
        .quotes
        .iter()
        .map(|quote| (quote.text(), &*quote.source, quote.bytes.start))
        .collect();

    assert_eq!(
        places,
        [("Ada", "host", 0), ("Bo", "input", 0), ("Cy", "input", 62)]
    );
}

#[tokio::test]
async fn one_audit_record_has_the_merged_value_and_nothing_sensitive() {
    #[llm_output]
    #[derive(Debug)]
    struct Login {
        user: String,
        #[llm(sensitive, quoted)]
        password: String,
    }

    let each = [
        (
            "ada has hunter2",
            json!({"user": "ada", "password": "hunter2"}),
        ),
        (
            "It is now tulip9",
            json!({"user": null, "password": "tulip9"}),
        ),
    ];

    for decision in [json!("tulip9"), Value::Null] {
        let (text, model) = paragraphs(&each, json!({ "right_password": decision }));
        let records = Arc::new(Mutex::new(Vec::new()));
        let seen = records.clone();
        let client = model
            .client()
            .on_audit(move |record| seen.lock().unwrap().push(json!(record)));

        let shown = match client
            .extract::<Login>(text)
            .chunked(by_paragraph())
            .run()
            .await
        {
            Ok(outcome) => format!("{:?}", outcome.report),
            Err(error) => format!("{error:?} {:?} {:?}", error.report(), error.unfinished()),
        };
        let [record] = &records.lock().unwrap()[..] else {
            panic!("not one record")
        };

        assert_eq!(record["result"]["user"], "ada");

        let shown = format!("{shown} {record}");
        assert!(shown.contains("right_password"), "{shown}");
        assert!(
            !shown.contains("hunter2") && !shown.contains("tulip9"),
            "{shown}"
        );
    }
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
    let (text, model) = paragraphs(&each, json!({"right_days": 77}));

    let error = model
        .client()
        .extract::<Terms>(text)
        .chunked(by_paragraph())
        .await
        .unwrap_err();

    assert_eq!(
        (error.kind(), error.violations().len()),
        (ErrorKind::NeedsReview, 1)
    );

    let terms = error.rejected::<Terms>().unwrap();
    assert_eq!((terms.fees["late"], terms.notice.value), (3, Some(3)));
}

#[tokio::test]
async fn history_examples_and_choices_apply_to_every_chunk() {
    let answer = |name: &str, city: &str| json!({"name": name, "city": city}).to_string();
    let nothing = json!({"name": null, "city": null}).to_string();
    let replies = [
        answer("Bo", "Rome"),
        answer("Ada", "Paris"),
        answer("Ada", "Oslo"),
        nothing,
    ];
    let model = Scripted::texts(replies);

    let earlier = model
        .client()
        .extract::<Party>("Bo, of Rome.")
        .run()
        .await
        .unwrap();
    let call = model
        .client()
        .extract::<Party>(format!("{:<60}\n\n{:<60}", "Ada buys.", "Signed."));
    let call = call.history(earlier.history).example(
        "Cy",
        &Party {
            name: "Cy".into(),
            city: None,
        },
    );
    let outcome = call
        .choices("city", ["Oslo"])
        .chunked(by_paragraph().concurrency(1))
        .run()
        .await
        .unwrap();

    assert_eq!(
        outcome.value,
        Party {
            name: "Ada".into(),
            city: Some("Oslo".into())
        }
    );
    assert_eq!(model.requests()[3].messages.len(), 5);

    let history = json!(outcome.history).to_string();
    assert!(
        ["Bo, of Rome", "Ada buys", "Signed", "Oslo"]
            .iter()
            .all(|text| history.contains(text)),
        "{history}"
    );
}
