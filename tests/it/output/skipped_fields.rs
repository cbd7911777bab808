//! Tests of `#[llm(skip)]`: the model is not asked, it cannot set the field, and serde is unchanged.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::json;
use structout_runtime::testing::{Scripted, wire_json};
use structout_runtime::{Chunks, LlmOutput, llm_output};
use validator::Validate;

/// A type that the library cannot describe.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct RowId(u64);

fn now() -> DateTime<Utc> {
    DateTime::from_timestamp(1_900_000_000, 0).unwrap()
}

#[llm_output]
#[derive(Debug, PartialEq)]
#[serde(deny_unknown_fields)]
struct Note {
    #[llm(skip)]
    id: RowId,
    title: String,
    #[llm(skip = now)]
    #[serde(with = "chrono::serde::ts_seconds")]
    created_at: DateTime<Utc>,
    #[llm(skip)]
    owner: Option<RowId>,
}

#[test]
fn a_skipped_field_takes_its_default_and_is_stored_as_before() {
    let note = Note::parse(r#"{"title": "Tea"}"#).unwrap();

    let stored = json!({"id": 0, "title": "Tea", "created_at": 1_900_000_000, "owner": null});
    assert_eq!(json!(note), stored);
    assert_eq!(json!(Note::schema())["required"], json!(["title"]));
    assert!(serde_json::from_str::<Note>(r#"{"title": "Tea"}"#).is_err());
}

#[test]
fn a_models_value_for_a_skipped_field_is_never_used() {
    #[llm_output]
    #[derive(Debug)]
    struct Account {
        #[llm(skip)]
        #[serde(default, alias = "admin")]
        is_admin: bool,
        #[serde(flatten)]
        rest: BTreeMap<String, bool>,
    }

    let note = Note::parse(r#"{"id": 7, "title": "Tea", "owner": 8}"#).unwrap();
    assert_eq!((note.id, note.owner), (RowId(0), None));

    let account = Account::parse(r#"{"is_admin": true, "is_new": true}"#).unwrap();
    assert!(!account.is_admin && account.rest.keys().eq(["is_new"]));
    for key in ["is_admin", "admin"] {
        let reply = json!({"rest": [{"key": key, "value": true}]});
        assert!(Account::parse(&reply.to_string()).is_err(), "{key}");
    }
}

#[test]
fn an_example_leaves_its_skipped_fields_out() {
    let mut note = Note::parse(r#"{"title": "Tea"}"#).unwrap();
    note.id = RowId(7);

    assert_eq!(wire_json(&note).unwrap(), r#"{"title":"Tea"}"#);
}

#[test]
fn fields_are_skipped_in_variants_in_flattened_structs_and_in_generic_types() {
    #[derive(Debug, Default, Serialize, Deserialize)]
    struct Audit {
        version: u8,
    }
    #[llm_output]
    #[derive(Debug)]
    struct Row<Id> {
        #[llm(skip)]
        id: Id,
        #[llm(skip)]
        #[serde(flatten)]
        audit: Audit,
        #[serde(flatten)]
        step: Step,
    }
    #[llm_output]
    #[derive(Debug)]
    #[serde(tag = "kind")]
    enum Step {
        Pay {
            #[llm(skip)]
            receipt: RowId,
            amount: u32,
        },
        #[llm(skip)]
        Migrated,
    }

    let row = Row::<RowId>::parse(r#"{"kind": "Pay", "amount": 3}"#).unwrap();

    let stored = json!({"id": 0, "version": 0, "kind": "Pay", "receipt": 0, "amount": 3});
    assert_eq!(json!(row), stored);
    assert!(Row::<RowId>::parse(r#"{"kind": "Migrated"}"#).is_err());
}

#[test]
fn the_model_is_not_asked_to_correct_a_skipped_field() {
    #[llm_output]
    #[derive(Debug, Validate)]
    struct User {
        #[llm(skip)]
        #[validate(length(min = 1))]
        id: String,
        name: String,
    }

    assert_eq!(User::parse(r#"{"name": "Ada"}"#).unwrap().name, "Ada");
}

#[tokio::test]
async fn skipped_fields_work_through_votes_and_chunks() {
    let replies = [r#"{"items": [{"title": "Tea"}]}"#; 2];
    let call = Scripted::texts(replies)
        .client()
        .extract::<Vec<Note>>("Tea");
    assert_eq!(call.votes(2).await.unwrap()[0].created_at, now());

    let replies = [r#"{"title": "Tea"}"#, r#"{"title": null}"#];
    let call = Scripted::texts(replies)
        .client()
        .extract::<Note>("Tea is here.\n\nMore text.");
    let note = call.chunked(Chunks::chars(14).overlap(0)).await.unwrap();
    assert_eq!(note.created_at, now());
}
