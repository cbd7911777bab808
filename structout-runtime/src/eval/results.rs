//! The results of an evaluation that is under way, which go to its journal as they come.

use std::collections::BTreeMap;

use super::journal::Journal;
use super::{Bucket, CaseResult, EvalError};

/// What `Eval::run` has gathered so far, from the journal and from new calls.
#[derive(Default)]
pub(super) struct Results {
    /// The results of the finished cases, by the case's id.
    pub(super) by_id: BTreeMap<String, CaseResult>,
    /// How many finished cases are not correct, for `Progress`.
    pub(super) failed: usize,
    /// How many cases are also among their call's fixed examples, for a note in the report.
    pub(super) among_examples: usize,
    /// The journal, if the run is to be saved.
    pub(super) journal: Option<Journal>,
    /// What an interrupted run has left in the journal: each result with the hash of its settings.
    pub(super) journaled: BTreeMap<String, (String, CaseResult)>,
}

impl Results {
    /// Takes a case's result from the journal. Returns false if the journal does not have it, and
    /// fails if the case was run with other settings.
    pub(super) fn restore(&mut self, id: &str, settings_digest: &str) -> Result<bool, EvalError> {
        let Some(journal) = &self.journal else {
            return Ok(false);
        };
        let Some((earlier_digest, result)) = self.journaled.remove(id) else {
            return Ok(false);
        };
        // A journal of an earlier release has only the first of the digest's two parts.
        let settings_alone = settings_digest.split(' ').next();
        if earlier_digest != settings_digest && Some(&*earlier_digest) != settings_alone {
            return Err(journal.changed_setup_error());
        }

        self.insert(result);
        Ok(true)
    }

    /// Adds the result of a call that has just ended.
    pub(super) fn add(
        &mut self,
        settings_digest: &str,
        result: CaseResult,
    ) -> Result<(), EvalError> {
        // A failure of a provider, a tool, a check or a limit is not journaled, so that a resumed
        // run tries the case again.
        if let Some(journal) = &mut self.journal
            && result.failure != Some(Bucket::Dependency)
        {
            journal.append(settings_digest, &result)?;
        }

        self.insert(result);
        Ok(())
    }

    fn insert(&mut self, result: CaseResult) {
        self.failed += usize::from(!result.is_correct());
        self.by_id.insert(result.case.id.clone(), result);
    }
}
