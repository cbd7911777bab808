//! Evidence on a call's outcome, from each kind of source.

use std::sync::{Arc, Mutex};

use serde_json::json;
use structout_runtime::model::{Message, Reply};
use structout_runtime::testing::Scripted;
use structout_runtime::{Defaults, ErrorKind, Media, Outcome, Tool, ToolError, llm_output};

use super::Quoted;
use crate::support::script::{script, tool_calls};

#[llm_output]
#[derive(Debug)]
struct Names {
    #[llm(each(quoted))]
    names: Vec<String>,
}

/// Returns a reply that decodes to `Names`.
fn names_reply(names: &[&str]) -> Reply {
    Reply::text(json!({ "names": names }).to_string())
}

/// Returns each quote's source name, age in turns, start in characters, and text.
fn quote_locations(outcome: &Outcome<Names>) -> Vec<(&str, usize, usize, &str)> {
    outcome
        .quotes
        .iter()
        .map(|quote| {
            (
                &*quote.source,
                quote.turns_back,
                quote.chars.start,
                quote.text(),
            )
        })
        .collect()
}

#[tokio::test]
async fn each_value_names_its_source_and_its_range_there() {
    #[llm_output]
    struct Lookup {}

    let model = script([
        tool_calls(&[("1", "Lookup", "{}")]),
        names_reply(&["Ada", "Bo", "C \"D\""]),
        names_reply(&["Bo", "Eve"]),
    ]);
    let lookup =
        Tool::read_only(|_: Lookup, _| async { Ok::<_, ToolError>(json!({"name": "C \"D\""})) });

    // The context's name and text look like markup. The "ù" in the
    // input makes its byte offsets differ from its character offsets.
    let call = model
        .client()
        .extract::<Names>("Où est Bo?")
        .context("a \"list\">\n", "<b>Ada</b>")
        .tool(lookup);

    let first = call.run().await.unwrap();

    assert_eq!(
        quote_locations(&first),
        [
            ("a \"list\">\n", 0, 3, "Ada"),
            ("input", 0, 7, "Bo"),
            ("Lookup", 0, 9, r#"C \"D\""#)
        ]
    );
    assert_eq!(first.evidence("names[1]").unwrap().bytes, 8..10);

    // `Debug` output leaves out the user's text.
    assert!(!format!("{:?}", first.quotes).contains("Ada"));

    // A later turn can quote the input of an earlier one.
    let second = model
        .client()
        .extract::<Names>("Eve")
        .history(first.history)
        .run()
        .await
        .unwrap();

    assert_eq!(
        quote_locations(&second),
        [("input", 1, 7, "Bo"), ("input", 0, 0, "Eve")]
    );
}

#[tokio::test]
async fn an_attachments_text_is_a_source_in_this_turn_and_later_ones() {
    // The attachment has "Ada" and not "Zed", so the first reply is re-asked.
    let scan = Media::from_bytes(b"%PDF-1.7 ...").unwrap();
    let model = script([
        names_reply(&["Zed"]),
        names_reply(&["Ada"]),
        names_reply(&["Zed"]),
    ]);
    let call = model
        .client()
        .extract::<Names>("Who signed?")
        .attach(scan.with_text("Signed, Ada"));

    let first = call.run().await.unwrap();

    assert_eq!(
        (quote_locations(&first), first.report.attempts.len()),
        (vec![("attachment 1", 0, 8, "Ada")], 2)
    );
    assert!(first.report.notes.is_empty());

    // The text survives in a stored history, so "Zed" is still rejected.
    let stored = serde_json::from_str(&serde_json::to_string(&first.history).unwrap()).unwrap();

    let later = model
        .client()
        .extract::<Names>("And?")
        .history(stored)
        .reasks(0)
        .await
        .unwrap_err();

    assert_eq!(later.kind(), ErrorKind::Invalid);
}

#[tokio::test]
async fn the_nearest_passage_goes_to_the_model_but_not_into_the_audit_record() {
    let model = script([
        names_reply(&["Lovelase Ltd"]),
        names_reply(&["Lovelace Ltd"]),
    ]);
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
        panic!("the re-ask does not end in a user turn")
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
async fn a_calls_locale_decides_an_ambiguous_number() {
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

    // An unknown locale fails before any further request.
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
