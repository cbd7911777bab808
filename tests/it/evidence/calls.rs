//! Evidence on a call's outcome, from each kind of source.

use std::sync::{Arc, Mutex};

use serde_json::json;
use structout_runtime::model::{Message, Reply};
use structout_runtime::testing::Scripted;
use structout_runtime::{Defaults, ErrorKind, Media, Outcome, Tool, ToolError, llm_output};

use super::Quoted;
use crate::support::script::{calls, script};

#[llm_output]
#[derive(Debug)]
struct Names {
    #[llm(each(quoted))]
    names: Vec<String>,
}

fn names(names: &[&str]) -> Reply {
    Reply::text(json!({ "names": names }).to_string())
}

fn sources(outcome: &Outcome<Names>) -> Vec<(&str, usize, usize, &str)> {
    outcome
        .quotes
        .iter()
        .map(|one| (&*one.source, one.turns_back, one.chars.start, one.text()))
        .collect()
}

#[tokio::test]
async fn each_value_names_its_source_and_its_range_there() {
    #[llm_output]
    struct Lookup {}

    let model = script([
        calls(&[("1", "Lookup", "{}")]),
        names(&["Ada", "Bo", "C \"D\""]),
        names(&["Bo", "Eve"]),
    ]);
    let lookup =
        Tool::read_only(|_: Lookup, _| async { Ok::<_, ToolError>(json!({"name": "C \"D\""})) });
    let call = model
        .client()
        .extract::<Names>("Où est Bo?")
        .context("a \"list\">\n", "<b>Ada</b>")
        .tool(lookup);
    let first = call.run().await.unwrap();
    assert_eq!(
        sources(&first),
        [
            ("a \"list\">\n", 0, 3, "Ada"),
            ("input", 0, 7, "Bo"),
            ("Lookup", 0, 9, r#"C \"D\""#)
        ]
    );
    assert_eq!(first.evidence("names[1]").unwrap().bytes, 8..10);
    assert!(!format!("{:?}", first.quotes).contains("Ada"));

    let second = model
        .client()
        .extract::<Names>("Eve")
        .history(first.history)
        .run()
        .await
        .unwrap();
    assert_eq!(
        sources(&second),
        [("input", 1, 7, "Bo"), ("input", 0, 0, "Eve")]
    );
}

#[tokio::test]
async fn an_attachment_with_its_text_is_checked_in_later_turns_too() {
    let scan = Media::from_bytes(b"%PDF-1.7 ...").unwrap();
    let model = script([
        names(&["Zed"]),
        names(&["Ada"]),
        names(&["Zed"]),
        names(&["Ada", "Zed"]),
    ]);
    let call = model
        .client()
        .extract::<Names>("Who signed?")
        .attach(scan.clone().with_text("Signed, Ada"));
    let first = call.run().await.unwrap();
    assert_eq!(
        (sources(&first), first.report.attempts.len()),
        (vec![("attachment 1", 0, 8, "Ada")], 2)
    );
    assert!(first.report.notes.is_empty());

    let stored = serde_json::from_str(&serde_json::to_string(&first.history).unwrap()).unwrap();
    let later = model
        .client()
        .extract::<Names>("And?")
        .history(stored)
        .reasks(0)
        .await
        .unwrap_err();
    assert_eq!(later.kind(), ErrorKind::Invalid);

    let unchecked = model
        .client()
        .extract::<Names>("Ada and who?")
        .attach(scan)
        .run()
        .await
        .unwrap();
    assert_eq!(sources(&unchecked), [("input", 0, 0, "Ada")]);
    assert!(unchecked.report.notes[0].contains("Media::with_text"));
}

#[tokio::test]
async fn the_model_is_shown_the_nearest_passage_and_the_audit_record_is_not() {
    let model = script([names(&["Lovelase Ltd"]), names(&["Lovelace Ltd"])]);
    let audits = Arc::new(Mutex::new(String::new()));
    let seen = audits.clone();
    let client = model
        .client()
        .on_audit(move |record| *seen.lock().unwrap() = format!("{:?}", record.violations));
    client
        .extract::<Names>("Sold to Lovelace Ltd today")
        .await
        .unwrap();

    let Some(Message::User(feedback)) = model.requests()[1].messages.last().cloned() else {
        panic!()
    };
    assert!(
        feedback
            .text
            .contains("the nearest passage is \"Lovelace Ltd\""),
        "{}",
        feedback.text
    );
    let audit = audits.lock().unwrap();
    assert!(
        audit.contains("Lovelase") && !audit.contains("Lovelace"),
        "{audit}"
    );
}

#[tokio::test]
async fn a_calls_locale_refuses_the_other_reading() {
    let model = Scripted::texts([r#"{"x": 1.234}"#, r#"{"x": 1234}"#]);
    let client = model.client().defaults(Defaults::new().locale("de-DE"));
    let outcome = client
        .extract::<Quoted<f64>>("Summe: 1.234 €")
        .run()
        .await
        .unwrap();
    assert_eq!(
        (outcome.value.x, outcome.evidence("x").unwrap().ambiguous),
        (1234.0, false)
    );

    let unknown = client
        .extract::<Quoted<f64>>("1")
        .locale("xx")
        .await
        .err()
        .unwrap();
    assert_eq!(
        (unknown.kind(), model.requests().len()),
        (ErrorKind::Config, 2)
    );
}
