//! Tests of folders that another release has written.
//!
//! The stored folders were left in the middle of a run. Of six calls, two had a value, two were
//! being re-asked, and two were in a batch whose creation had not been confirmed. `provider.json`
//! has the label and the requests of each batch that the provider had made.

use serde_json::Value;
use structout_runtime::ErrorKind::Storage;
use structout_runtime::ProviderBatch;

use super::{Fixture, error_kinds, valid_ticket};
use crate::stored::{copy_stored_folder, read_json};
use crate::support::formats::Wire;

/// Each provider's folder in `tests/stored`.
const FOLDERS: [(Wire, &str); 3] = [
    (Wire::Responses, "batch-1/openai"),
    (Wire::Anthropic, "batch-1/anthropic"),
    (Wire::Gemini, "batch-1/gemini"),
];

#[tokio::test]
async fn a_version_1_folder_finishes_and_sends_nothing_again() {
    for (wire, name) in FOLDERS {
        let fixture = Fixture::new(wire, valid_ticket).await;
        copy_stored_folder(name, &fixture.folder.path().join("batch"));
        let batches: Vec<(Value, Vec<(String, String)>)> =
            read_json(&format!("{name}/provider.json"));

        for (label, requests) in batches {
            fixture.service().add(label, requests);
        }

        let results = fixture.run(6).await;
        assert_eq!(error_kinds(&results), [None; 6], "{name}");

        let attempts: Vec<_> = results
            .values()
            .flatten()
            .map(|outcome| outcome.report.attempts.len())
            .collect();

        assert_eq!(attempts, [1, 2, 1, 2, 1, 1], "{name}");
        assert_eq!(fixture.service().batches.len(), 3, "{name}");
    }
}

#[tokio::test]
async fn a_folder_from_a_newer_release_is_refused_with_its_version() {
    let fixture = Fixture::new(Wire::Chat, valid_ticket).await;
    fixture.submit(1).await.unwrap();
    let folder = fixture.folder.path().join("batch");
    let database = sqlx::SqlitePool::connect(folder.join("state.db").to_str().unwrap())
        .await
        .unwrap();
    sqlx::query("UPDATE structout_migrations SET version = 99")
        .execute(&database)
        .await
        .unwrap();

    let error = ProviderBatch::open(&fixture.client, folder)
        .await
        .unwrap_err();

    assert!(
        error.kind() == Storage && error.to_string().contains("version 99"),
        "{error}"
    );
}
