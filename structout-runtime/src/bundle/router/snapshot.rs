//! The last-known-good snapshot of a stable bundle on disk, for a process that starts while the
//! registry is down. `Router::keep_spare_in` and the log call it a spare.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::bundle::contents::Bundle;
use crate::bundle::digest::digest;
use crate::bundle::registry::Node;
use crate::file;
use crate::format::Version;

/// The contents of a snapshot's file. The fields' names are the stored format.
#[derive(Serialize, Deserialize)]
struct Stored {
    version: Version<1>,
    hash: String,
    files: BTreeMap<String, String>,
}

/// The path of the snapshot for one node (a step of the application) and one structure (the
/// fingerprint of an output type and its tools).
pub(super) struct Snapshot(PathBuf);

impl Snapshot {
    pub(super) fn new(folder: &Path, node: &Node, structure: &str) -> Self {
        // The name is a hash, since some file systems do not tell letter case apart.
        let hash = digest([node.to_string().as_str(), structure]);
        Self(folder.join(format!("bundle-{hash:.24}.json")))
    }

    /// Replaces the snapshot with this bundle. A failure is only logged.
    pub(super) fn save(&self, bundle: &Bundle) {
        let stored = Stored {
            version: Version,
            hash: bundle.hash().to_owned(),
            files: bundle.files().clone(),
        };
        let bytes = serde_json::to_vec(&stored).unwrap_or_default();
        if let Err(error) = file::replace(&self.0, &bytes) {
            tracing::warn!(
                path = %self.0.display(), %error,
                "could not keep a spare of the stable bundle"
            );
        }
    }

    /// Deletes the snapshot, if there is one.
    pub(super) fn discard(&self) {
        let _ = std::fs::remove_file(&self.0);
    }

    /// Returns the snapshot's bundle, or `None` if the file is missing or cannot be used.
    pub(super) fn read(&self) -> Option<Bundle> {
        let bundle = parse(&std::fs::read(&self.0).ok()?);
        if bundle.is_none() {
            tracing::warn!(
                path = %self.0.display(),
                "the spare of the stable bundle is damaged or of a newer release"
            );
        }
        bundle
    }
}

/// Parses a snapshot, and verifies its hash.
fn parse(bytes: &[u8]) -> Option<Bundle> {
    let stored: Stored = serde_json::from_slice(bytes).ok()?;
    let bundle = Bundle::from_files(stored.files).ok()?;
    (bundle.hash() == stored.hash).then_some(bundle)
}
