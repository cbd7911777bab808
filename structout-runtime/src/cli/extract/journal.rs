//! Reads the journal that an unfinished run of an earlier release has left, whose replies then go to
//! the job in the cache folder.
//!
//! The journal is a file in that folder, named by a hash of the command. Each line is a JSON array of the
//! format's version, a hash of a request, and its reply.

use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};

use structout_runtime::model::{Reply, Request};

use crate::call_builder::CallBuilder;
use crate::files::json_hash;

const VERSION: u32 = 1;

#[derive(Default)]
pub(super) struct Journal(HashMap<String, VecDeque<Reply>>);

/// Returns the path in a `folder` of the journal of the command with these input `files`.
pub(super) fn path<'a>(
    folder: &Path,
    builder: &CallBuilder,
    files: impl Iterator<Item = &'a PathBuf>,
) -> PathBuf {
    let current = std::env::current_dir().unwrap_or_default();
    let files: Vec<_> = files
        .map(|file| current.join(file).to_string_lossy().into_owned())
        .collect();
    folder.join(format!(
        "extract-{}.jsonl",
        json_hash(&(builder.identity(), files))
    ))
}

/// Returns the key of a request. One for logprobs has the suffix `p`.
fn key(request: &Request) -> String {
    let suffix = if request.probabilities { "p" } else { "" };
    json_hash(&(&request.instructions, &request.messages, request.max_tokens)) + suffix
}

impl Journal {
    /// Reads a journal, which is empty if there is no such file.
    pub(super) fn read(path: &Path) -> Self {
        let mut journal = Self::default();
        // A line that an interruption cut short does not parse, and its request is sent again.
        for line in std::fs::read(path)
            .unwrap_or_default()
            .split(|byte| *byte == b'\n')
        {
            if let Ok((VERSION, request, reply)) = serde_json::from_slice(line) {
                journal.0.entry(request).or_default().push_back(reply);
            }
        }
        journal
    }

    /// Returns the replies to a request that have not been taken.
    pub(super) fn replies(&mut self, request: &Request) -> Option<&mut VecDeque<Reply>> {
        if self.0.is_empty() {
            return None;
        }
        self.0
            .get_mut(&key(request))
            .filter(|replies| !replies.is_empty())
    }
}
