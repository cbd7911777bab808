//! Tests that what released versions wrote still opens. The files in `tests/stored/` are never
//! edited: a new format version adds files beside them.

mod approvals;
mod bundles;
mod cache;
mod conversations;
mod eval_runs;
mod fingerprints;
mod idempotency_keys;
mod outbox;
mod recordings;
mod registry;
mod shop;
mod tables;
mod thresholds;

use serde::de::DeserializeOwned;

/// Returns the path of a file or folder in `tests/stored/`.
fn path(name: &str) -> String {
    format!("{}/stored/{name}", env!("CARGO_MANIFEST_DIR"))
}

/// Returns the text of a file in `tests/stored/`.
fn text(name: &str) -> String {
    std::fs::read_to_string(path(name)).unwrap()
}

/// Deserializes a JSON file in `tests/stored/`.
pub fn read_json<T: DeserializeOwned>(name: &str) -> T {
    serde_json::from_str(&text(name)).unwrap()
}

/// Copies the files of a folder in `tests/stored/` to `target`, where a test may change them.
pub fn copy_stored_folder(name: &str, target: &std::path::Path) {
    std::fs::create_dir_all(target).unwrap();
    for entry in std::fs::read_dir(path(name)).unwrap() {
        let entry = entry.unwrap();
        std::fs::copy(entry.path(), target.join(entry.file_name())).unwrap();
    }
}
