//! The journal from which an interrupted run resumes. It has a JSON header, and then a line for
//! each finished case.

use std::fs::{self, File, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::saved::{VERSION, Versioned};
use super::{CaseResult, EvalError, file};
use crate::file::with_suffix;
use crate::format::Version;

/// The first line of a journal.
#[derive(PartialEq, Serialize, Deserialize)]
struct Header {
    version: Version<VERSION>,
    /// The hash from `journal_identity`. A run resumes only if its own hash is the same.
    identity: String,
}

/// A finished case: a hash of the settings of its extraction, and its result.
type Line = (String, CaseResult);

/// A journal that is open for appending.
pub(super) struct Journal {
    path: PathBuf,
    file: File,
}

impl Journal {
    /// Opens or creates the journal of the run that will be saved at `run`, and returns the results
    /// that it already has.
    pub(super) fn open(run: &Path, identity: String) -> Result<(Self, Vec<Line>), EvalError> {
        let path = with_suffix(run, ".partial");
        let header = Header {
            version: Version,
            identity,
        };

        let (stored_header, lines) = read(&path)?;
        if lines.is_empty() {
            let bytes =
                serde_json::to_vec(&header).map_err(|error| EvalError::file(&path, error))?;
            file::write(&path, &bytes)?;
        } else if stored_header != Some(header) {
            return Err(mismatch_error(
                &path,
                "other cases, settings or another type",
            ));
        }

        let file = OpenOptions::new()
            .append(true)
            .open(&path)
            .map_err(|error| EvalError::file(&path, error))?;
        Ok((Self { path, file }, lines))
    }

    /// Records a finished case. `settings` is the hash of the settings of its extraction.
    pub(super) fn append(&mut self, settings: &str, result: &CaseResult) -> Result<(), EvalError> {
        // The line end goes first, to close any earlier line that an interruption cut short.
        let mut line = vec![b'\n'];
        serde_json::to_writer(&mut line, &(settings, result))
            .map_err(|error| EvalError::file(&self.path, error))?;
        self.file
            .write_all(&line)
            .map_err(|error| EvalError::file(&self.path, error))
    }

    /// Returns the error for a recorded case whose extraction now has other settings.
    pub(super) fn changed_setup_error(&self) -> EvalError {
        mismatch_error(
            &self.path,
            "another model, address, prompt, context or request setting",
        )
    }

    /// Deletes the journal's file.
    pub(super) fn remove(self) -> Result<(), EvalError> {
        // The file is closed first, for systems that cannot remove an open file.
        drop(self.file);
        fs::remove_file(&self.path).map_err(|error| EvalError::file(&self.path, error))
    }
}

/// Reads a journal's header and lines. A journal that does not exist has neither.
fn read(path: &Path) -> Result<(Option<Header>, Vec<Line>), EvalError> {
    if !path.exists() {
        return Ok((None, Vec::new()));
    }
    let bytes = file::read_bytes(path)?;
    let mut lines = bytes.split(|byte| *byte == b'\n');

    // The version is checked first. A newer journal's lines may not parse, and the journal would
    // then be taken for an empty one and replaced.
    let first = lines.next().unwrap_or_default();
    if let Ok(versioned) = serde_json::from_slice::<Versioned>(first) {
        versioned.check().map_err(|error| error.in_file(path))?;
    }
    let header = serde_json::from_slice(first).ok();

    // A line that an interruption cut short does not parse, and its case runs again.
    let lines = lines.filter_map(|line| serde_json::from_slice(line).ok());
    Ok((header, lines.collect()))
}

/// Returns the error for a journal that was written with `what`, and so cannot be resumed.
fn mismatch_error(path: &Path, what: &str) -> EvalError {
    let problem =
        format!("this unfinished run used {what}; delete it to start again, or save elsewhere");
    EvalError::new(problem).in_file(path)
}
