//! The results of an unfinished run: a heading, then a line for each finished case.

use std::fs::{self, File, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::saved::{VERSION, Versioned};
use super::{CaseResult, EvalError, file};
use crate::file::beside;
use crate::format::Version;

#[derive(PartialEq, Serialize, Deserialize)]
struct Heading {
    version: Version<VERSION>,
    /// A hash of everything that must stay the same for the results to be kept.
    identity: String,
}

/// A hash of the settings of a case's extraction, and its result.
type Line = (String, CaseResult);

pub(super) struct Journal {
    path: PathBuf,
    file: File,
}

impl Journal {
    /// Opens the journal of the run that will be saved at `run`, with the results that it already has.
    pub(super) fn open(run: &Path, identity: String) -> Result<(Self, Vec<Line>), EvalError> {
        let path = beside(run, ".partial");
        let heading = Heading {
            version: Version,
            identity,
        };
        let bytes = if path.exists() {
            file::read_bytes(&path)?
        } else {
            Vec::new()
        };
        let mut lines = bytes.split(|byte| *byte == b'\n');
        let first = lines.next().unwrap_or_default();
        // A newer journal's lines may not parse, and it would then be taken for an empty one and replaced.
        if let Ok(versioned) = serde_json::from_slice::<Versioned>(first) {
            versioned.check().map_err(|error| error.within(&path))?;
        }
        let found = serde_json::from_slice::<Heading>(first).ok();
        // A line that an interruption cut short does not parse, and its case runs again.
        let kept: Vec<Line> = lines
            .filter_map(|line| serde_json::from_slice(line).ok())
            .collect();
        if kept.is_empty() {
            file::write(
                &path,
                &serde_json::to_vec(&heading).map_err(|error| EvalError::file(&path, error))?,
            )?;
        } else if found != Some(heading) {
            return Err(stale(&path, "other cases, settings or another type"));
        }
        let file = OpenOptions::new()
            .append(true)
            .open(&path)
            .map_err(|error| EvalError::file(&path, error))?;
        Ok((Self { path, file }, kept))
    }

    pub(super) fn append(&mut self, settings: &str, result: &CaseResult) -> Result<(), EvalError> {
        // The line end goes first, to close a line that was cut short.
        let mut line = vec![b'\n'];
        serde_json::to_writer(&mut line, &(settings, result))
            .map_err(|error| EvalError::file(&self.path, error))?;
        self.file
            .write_all(&line)
            .map_err(|error| EvalError::file(&self.path, error))
    }

    pub(super) fn changed_setup(&self) -> EvalError {
        stale(&self.path, "another model, prompt or request setting")
    }

    pub(super) fn remove(self) -> Result<(), EvalError> {
        // Closed first, for systems that cannot remove an open file.
        drop(self.file);
        fs::remove_file(&self.path).map_err(|error| EvalError::file(&self.path, error))
    }
}

fn stale(path: &Path, what: &str) -> EvalError {
    let problem =
        format!("this unfinished run used {what}; delete it to start again, or save elsewhere");
    EvalError::new(problem).within(path)
}
