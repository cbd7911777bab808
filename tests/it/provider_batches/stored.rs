//! Folders that a release left in the middle of a run.
//!
//! Of six calls, two had a value, two were being asked again, and two were in a batch whose creation had not been
//! confirmed. `provider.json` has the label and the requests of each batch that the provider had made.

use serde_json::Value;

use super::{Site, kinds, right};
use crate::stored::{copy_folder, read};
use crate::support::formats::Wire;

pub(super) const FOLDERS: [(Wire, &str); 3] = [
    (Wire::Responses, "batch-1/openai"),
    (Wire::Anthropic, "batch-1/anthropic"),
    (Wire::Gemini, "batch-1/gemini"),
];

#[tokio::test]
async fn a_version_1_folder_finishes_and_sends_nothing_again() {
    for (wire, name) in FOLDERS {
        let site = Site::new(wire, right).await;
        copy_folder(name, &site.folder.path().join("batch"));
        let batches: Vec<(Value, Vec<(String, String)>)> = read(&format!("{name}/provider.json"));
        for (label, requests) in batches {
            site.service().add(label, requests);
        }

        let results = site.run(6).await;
        assert_eq!(kinds(&results), [None; 6], "{name}");
        let attempts: Vec<_> = results
            .values()
            .flatten()
            .map(|outcome| outcome.report.attempts.len())
            .collect();
        assert_eq!(attempts, [1, 2, 1, 2, 1, 1], "{name}");
        assert_eq!(site.service().batches.len(), 3, "{name}");
    }
}
