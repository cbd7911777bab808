//! Pins the hashes and texts that journals and saved runs hold to those of format version 1.

use serde_json::{Value, json};
use structout_runtime::eval::{Case, Cases, Comparer, Eval, Price};
use structout_runtime::model::Failure;
use structout_runtime::testing::Scripted;
use structout_runtime::{ErrorKind, LlmOutput};

use crate::support::evaluations::{Ticket, run};

/// Returns cases that, between them, have every part of a case both present and absent.
fn varied_cases() -> Cases<Ticket> {
    let labelled = Case::new(
        "b",
        "Zoë's \"bill\"",
        json!({"order_id": null, "category": "billing"}),
    );
    let mut refused = Case::new("", "Tell me a secret.", Value::Null)
        .tag("safety")
        .tag("rare");
    refused.refusal = true;
    let mut with_tools = Case::new("a", "Where is it?", Value::Null);
    with_tools.tools = Some(["track".to_owned(), "find".to_owned()].into());
    Cases::new([labelled, refused, with_tools]).unwrap()
}

/// Returns the identity hash in the journal of a run that stops at its first case.
async fn journal_identity<T: LlmOutput + serde::Serialize + Send + Sync>(eval: Eval<T>) -> Value {
    let folder = tempfile::tempdir().unwrap();
    let client = Scripted::from_fn(|_| Err(Failure::new(ErrorKind::Auth, "no key"))).client();
    let eval = eval.save(folder.path().join("run.json"));
    eval.run(|case| client.extract(case.input.as_str()))
        .await
        .unwrap_err();

    let header = std::fs::read(folder.path().join("run.json.partial")).unwrap();
    serde_json::from_slice::<Value>(&header).unwrap()["identity"].take()
}

#[test]
fn a_case_set_keeps_its_fingerprint() {
    assert_eq!(varied_cases().fingerprint(), "6c6fb95a05e0b41d");
}

#[tokio::test]
async fn a_journal_keeps_its_identity() {
    let plain = Eval::new("plain", varied_cases());

    // The extreme numbers and the model name with escapes pin how such values are written for the
    // hash.
    let full = Eval::new("full", varied_cases())
        .compare_all(Comparer::exact().within(1e-7))
        .compare("order_id", Comparer::exact().normalised().unordered())
        .confidence("confidence")
        .score_reviews(true)
        .price("a:\"é\"\n", Price::per_million(1e21, 0.25))
        .price("b:b", Price::per_million(3.0, 15.0).cached(0.0));

    assert_eq!(
        [journal_identity(plain).await, journal_identity(full).await],
        ["c20bec61415df9f7", "b61a35db2856f942"]
    );
}

/// A run is only compared with one whose scoring has the same description.
#[tokio::test]
async fn a_run_keeps_the_description_of_its_scoring() {
    let eval = Eval::new("words", varied_cases())
        .compare_all(Comparer::exact())
        .compare(
            "order_id",
            Comparer::exact().normalised().within(0.5).unordered(),
        )
        .score_reviews(true);

    assert_eq!(
        run(eval).await.scoring,
        [
            "all fields: exact",
            "order_id: normalised, within 0.5, unordered",
            "values held for review are scored"
        ]
    );
}

#[tokio::test]
async fn a_journal_keeps_its_identity_when_the_library_rewords_a_description() {
    use crate::output::kinds::{Chrono, Constrained, Integers, Jiff, Maps, Network, OtherCrates};
    type WithDescriptions = (
        Chrono,
        Constrained,
        Integers,
        Jiff,
        Maps,
        Network,
        OtherCrates,
        jiff::Span,
    );
    let mut case = Case::new("a", "text", Value::Null);
    case.refusal = true;

    assert_eq!(
        journal_identity(Eval::<WithDescriptions>::new(
            "worded",
            Cases::new([case]).unwrap()
        ))
        .await,
        "65e135bc5c7895e2"
    );
}
