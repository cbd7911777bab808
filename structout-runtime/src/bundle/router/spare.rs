//! The last stable bundle on disk, for a process that starts while the registry is down.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::bundle::digest::digest;
use crate::bundle::{Bundle, Node};
use crate::file;
use crate::format::Version;

// The fields' names are the stored format.
#[derive(Serialize, Deserialize)]
struct Stored {
    version: Version<1>,
    hash: String,
    files: BTreeMap<String, String>,
}

/// The file of one node's release for one structure.
pub(super) struct Spare(PathBuf);

impl Spare {
    pub(super) fn new(folder: &Path, node: &Node, structure: &str) -> Self {
        // A hash, since some file systems do not tell letter case apart.
        Self(folder.join(format!(
            "bundle-{:.24}.json",
            digest([node.to_string().as_str(), structure])
        )))
    }

    pub(super) fn keep(&self, bundle: &Bundle) {
        let stored = Stored {
            version: Version,
            hash: bundle.hash().to_owned(),
            files: bundle.files().clone(),
        };
        if let Err(error) = file::replace(&self.0, &serde_json::to_vec(&stored).unwrap_or_default())
        {
            tracing::warn!(path = %self.0.display(), %error, "could not keep a spare of the stable bundle");
        }
    }

    pub(super) fn discard(&self) {
        let _ = std::fs::remove_file(&self.0);
    }

    pub(super) fn read(&self) -> Option<Bundle> {
        let stored = serde_json::from_slice::<Stored>(&std::fs::read(&self.0).ok()?).ok();
        let bundle = stored.and_then(|stored| {
            Bundle::from_files(stored.files)
                .ok()
                .filter(|bundle| bundle.hash() == stored.hash)
        });
        if bundle.is_none() {
            tracing::warn!(path = %self.0.display(), "the spare of the stable bundle is damaged or of a newer release");
        }
        bundle
    }
}
