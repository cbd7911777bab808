//! One line of `audit.jsonl` for each request: what was asked, what was decided, and each run of the model.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use serde_json::{Value, json};
use structout_runtime::{AuditRecord, Client};

use super::{Decision, Failure};

pub struct Audit {
    log: File,
    runs: Arc<Mutex<Vec<AuditRecord>>>,
}

impl Audit {
    /// Also gives the client whose runs it collects. Nothing is done if the log cannot be opened.
    pub fn begin(folder: &Path, client: &Client) -> Result<(Self, Client), Failure> {
        let path = folder.join("audit.jsonl");
        let log = File::options().create(true).append(true).open(&path);
        let log = log.map_err(|error| format!("{}: {error}", path.display()))?;
        let audit = Self { log, runs: Arc::default() };
        let runs = Arc::clone(&audit.runs);
        let client = client.clone().on_audit(move |record: &AuditRecord| {
            runs.lock().unwrap_or_else(PoisonError::into_inner).push(record.clone());
        });
        Ok((audit, client))
    }

    /// Writes the line, for a failure too, and passes the decision on.
    pub fn end(mut self, request: Value, decision: Result<Decision, Failure>) -> Result<Decision, Failure> {
        let runs = std::mem::take(&mut *self.runs.lock().unwrap_or_else(PoisonError::into_inner));
        let outcome = match &decision {
            Ok(decision) => json!(decision),
            Err(error) => json!({ "kind": "failed", "reason": error.to_string() }),
        };
        let line = json!({ "version": 1, "request": request, "decision": outcome, "runs": runs });
        self.log.write_all(format!("{line}\n").as_bytes())?;
        self.log.sync_data()?;
        decision
    }
}
