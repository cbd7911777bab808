//! What a caller gets from a run that has failed or paused.

use std::fmt;
use std::time::Duration;

use structout_core::decode::Decoder;
use structout_core::output::{contract, valid_items};
use structout_core::schema::SharedContract;

use super::machine::Machine;
use super::settings::Choices;
use super::task::narrowed;
use super::{Checkpoint, History, Report, Unfinished};
use crate::model::{ErrorKind, Failure};
use crate::tool::{ToolRecord, ToolStatus};
use crate::{LlmOutput, ValidItems, Violation};

/// Why a run gave no value, with its report. `Debug` and `Display` leave out raw replies.
#[derive(Clone)]
pub struct Error(Box<Inner>);

#[derive(Clone)]
struct Inner {
    failure: Failure,
    report: Report,
    checkpoint: Option<Checkpoint>,
    history: Option<History>,
    /// The rejected answers as they were written, which the report may have redacted.
    rejected: Vec<(String, Vec<Violation>)>,
    /// The last rejected answer was merged from chunks, or had too low a confidence. Its violations
    /// are then only in `rejected`, and in no attempt.
    has_answer_override: bool,
    /// The run was resumed, and failed before it had carried out the turn that it had paused at.
    is_at_paused_turn: bool,
    /// The run's contract, with which the rejected answers are decoded on demand.
    contract: Option<SharedContract>,
    /// The strings that the call allowed in some fields, which restrict that decoding too.
    choices: Choices,
    unfinished: Option<Box<Unfinished>>,
}

/// Returns a paused run's checkpoint. Its approval expiry starts now, unless it has one already.
fn checkpoint_with_expiry(machine: &Machine) -> Option<Checkpoint> {
    let mut checkpoint = machine.checkpoint()?;
    if let Some(expiry) = machine.task().limits.approval_expiry {
        let lifetime = u64::try_from(expiry.as_millis()).unwrap_or(u64::MAX);
        checkpoint
            .expires_unix_ms
            .get_or_insert(crate::clock::unix_ms().saturating_add(lifetime));
    }
    Some(checkpoint)
}

impl Error {
    /// Makes the error of a run that has ended, with its sensitive values redacted.
    pub(super) fn of(
        mut failure: Failure,
        machine: &mut Machine,
        unfinished: Option<Box<Unfinished>>,
    ) -> Self {
        let mut rejected = Vec::new();
        for (answer, violations) in machine.validated_answers() {
            if !violations.is_empty() {
                rejected.push((answer.to_owned(), violations.to_vec()));
            }
        }

        let mask = machine.mask();
        mask.redact(rejected.iter_mut().flat_map(|(_, violations)| violations));
        mask.apply(vec![&mut failure.message]);

        let mut unfinished = unfinished.or_else(|| Unfinished::of_run(machine).map(Box::new));
        if let Some(unfinished) = &mut unfinished {
            let confidence = unfinished.confidence.as_ref();
            let remarks = || super::ending::remarks(machine.mask(), confidence, Some(&failure));
            unfinished.quotes = unfinished.quotes.clone().with_remarks(remarks);
        }

        let checkpoint = match failure.kind {
            ErrorKind::Paused => checkpoint_with_expiry(machine),
            _ => None,
        };
        Self(Box::new(Inner {
            failure,
            checkpoint,
            rejected,
            unfinished,
            choices: machine.task().settings.choices.clone(),
            has_answer_override: machine.override_violations().is_some(),
            is_at_paused_turn: machine.task().is_at_paused_turn,
            contract: Some(machine.contract().clone()),
            history: machine.take_unfinished_history(),
            report: machine.take_redacted_report(&mask),
        }))
    }

    /// Returns the class of the failure.
    pub fn kind(&self) -> ErrorKind {
        self.0.failure.kind
    }

    /// Returns the report, which has every attempt with its raw text and usage. The text of a
    /// refusal or a cut-off reply is there.
    pub fn report(&self) -> &Report {
        &self.0.report
    }

    /// Returns what was wrong with the last answer that was rejected.
    pub fn violations(&self) -> &[Violation] {
        if self.0.has_answer_override
            && let Some((_, violations)) = self.0.rejected.last()
        {
            return violations;
        }

        let last_invalid = self
            .report()
            .attempts
            .iter()
            .rfind(|attempt| !attempt.is_sample && !attempt.violations.is_empty());
        last_invalid.map_or(&[], |attempt| &attempt.violations)
    }

    /// Returns the last rejected answer that has the form of a `T`, as the checks saw it. It has
    /// not passed its checks.
    pub fn rejected<T: LlmOutput>(&self) -> Option<T> {
        // A contract that was imported from a JSON Schema cannot be rebuilt from `T`.
        let contract = match &self.0.contract {
            Some(own) if own.has_imported => own.clone(),
            _ => narrowed(contract::<T>(), &self.0.choices, &Default::default()).ok()?,
        };
        let decoder = Decoder {
            max_bytes: usize::MAX,
            ..Decoder::new(&contract)
        };
        self.0
            .rejected
            .iter()
            .rev()
            .find_map(|(text, _)| decoder.decode(text, T::__walk).value)
    }

    /// Returns the rejected answers unredacted, in which an evaluation finds the values to mask.
    #[cfg(feature = "eval")]
    pub(crate) fn rejected_texts(&self) -> impl Iterator<Item = &str> {
        self.0.rejected.iter().map(|(text, _)| text.as_str())
    }

    /// Returns the valid items of the last rejected answer's list at `path`, with the violations of
    /// the others. `I` is the type of the items, and `path` is empty if the answer is the list. The
    /// call's own checks have seen the items only if every part of that answer had its type.
    pub fn valid_items<I: LlmOutput>(&self, path: &str) -> Option<ValidItems<I>> {
        let contract = self.0.contract.as_ref()?;
        self.0.rejected.iter().rev().find_map(|(text, violations)| {
            valid_items(
                &Decoder::new(contract),
                &Decoder::realigned_tree(contract, text),
                violations.clone(),
                path,
            )
        })
    }

    /// Returns the valid values of the last answer, with their evidence and confidence. A chunked
    /// call has those of all the chunks that were read. It is `None` if there was no answer.
    pub fn unfinished(&self) -> Option<&Unfinished> {
        self.0.unfinished.as_deref()
    }

    /// Returns the HTTP status, if a response ended the run.
    pub fn status(&self) -> Option<u16> {
        self.0.failure.status
    }

    /// Returns how long the provider asked to wait before the next request.
    pub fn retry_after(&self) -> Option<Duration> {
        self.0.failure.retry_after
    }

    /// Returns the conversation as far as it came, with every tool call and its result, for the
    /// next turn of a chat. It is `None` if nothing was sent, and then the history that the call
    /// had is still current.
    pub fn history(&self) -> Option<&History> {
        self.0.history.as_ref()
    }

    /// Returns the call that an authorizer denied, if that is why the run ended as `Refused`.
    /// Otherwise the model or a filter refused.
    pub fn denial(&self) -> Option<&ToolRecord> {
        if self.kind() != ErrorKind::Refused {
            return None;
        }
        let calls = &self.report().tool_calls;
        calls.iter().find(|call| call.status == ToolStatus::Denied)
    }

    /// Returns true if a resumed run came no further than its checkpoint, which can be resumed
    /// again. The router does not count such a run.
    #[cfg(all(feature = "bundle", any(feature = "sqlite", feature = "postgres")))]
    pub(crate) fn is_still_paused(&self) -> bool {
        // A denial is final, unless it is of a person's edit, which they can decide again.
        self.0.is_at_paused_turn && self.denial().is_none_or(ToolRecord::is_edited)
    }

    /// Returns the checkpoint that a `Paused` run is resumed from.
    pub fn checkpoint(&self) -> Option<&Checkpoint> {
        self.0.checkpoint.as_ref()
    }
}

/// A file that is past a limit is `TooLarge`, one that needs a missing tesseract `Config`, and any other
/// `Storage`.
#[cfg(feature = "documents")]
impl From<crate::DocumentError> for Error {
    fn from(error: crate::DocumentError) -> Self {
        let kind = match error.kind() {
            crate::DocumentErrorKind::TooLarge => ErrorKind::TooLarge,
            crate::DocumentErrorKind::Ocr => ErrorKind::Config,
            _ => ErrorKind::Storage,
        };
        Failure::new(kind, error.to_string()).into()
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self(Box::new(Inner {
            failure,
            report: Report::default(),
            checkpoint: None,
            history: None,
            rejected: Vec::new(),
            has_answer_override: false,
            is_at_paused_turn: false,
            contract: None,
            choices: Choices::new(),
            unfinished: None,
        }))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.failure.fmt(f)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Error")
            .field("kind", &self.kind())
            .field("message", &self.to_string())
            .field("attempts", &self.report().attempts.len())
            .finish_non_exhaustive()
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.failure.source()
    }
}
