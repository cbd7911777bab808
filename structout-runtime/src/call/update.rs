//! Updating a record. The call's answer is a list of changes, and its validator applies them.

use std::sync::Arc;

use serde::Serialize;
use structout_core::decode::{Decoded, Decoder};
use structout_core::update::{Applied, RECORD_LABEL, Updater};

use super::Extract;
use super::job::ReplyMode;
use crate::model::{BoxFuture, Failure};
use crate::run::{AnyValue, Checks, Error, History, Report, Validator, erase_type};
use crate::{Change, LlmOutput};

/// A record after an [update](Extract::update).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Updated<T> {
    /// The record, which has passed every check.
    pub value: T,
    /// What has changed, in the order of the reply. It is empty if the input changes nothing.
    pub changes: Vec<Change>,
    /// The report, with every attempt.
    pub report: Report,
    /// The conversation, for [`Extract::history`] in the next turn.
    pub history: History,
}

/// Applies a reply to the record, and runs the call's checks on the result.
struct UpdateValidator<T> {
    updater: Updater<T>,
    checks: Checks<T>,
}

impl<T: LlmOutput + Serialize + Clone + PartialEq + Send + Sync> Validator for UpdateValidator<T> {
    fn decode(&self, decoder: Decoder<'_>, text: &str) -> Decoded<AnyValue> {
        erase_type(self.updater.decode(decoder, text))
    }

    fn validate<'a>(
        &'a self,
        decoder: Decoder<'a>,
        text: &'a str,
    ) -> BoxFuture<'a, Result<Decoded<AnyValue>, Failure>> {
        Box::pin(async move {
            let mut decoded = self.updater.decode(decoder, text);
            if let Some(applied) = &decoded.value {
                let found = self.checks.run_sync(&applied.value);
                let found = (self.checks).run_async(found, || Some(applied.value.clone()));
                let mut found = found.await.map_err(|reason| {
                    Checks::<T>::failure(self.updater.redact_message(applied, &reason))
                })?;
                self.updater.redact(applied, &mut found);
                decoded.violations.extend(found);
            }
            Ok(erase_type(decoded))
        })
    }
}

impl<T: LlmOutput + Serialize + Clone + PartialEq + Send + Sync> Extract<T> {
    /// Runs, and applies the changes that the input states to a copy of `current`. All else keeps
    /// its value. The type's rules and the call's checks run on the result. See the
    /// [guide](crate::guide::updates).
    ///
    /// # Errors
    /// See [`ErrorKind`](crate::ErrorKind).
    #[doc(alias("patch", "merge", "edit"))]
    pub async fn update(self, current: &T) -> Result<Updated<T>, Error> {
        let Self { mut job, checks } = self;
        let task = &mut job.task;
        let narrowed = task.narrowed_contract()?;
        let updater = Updater::new(current.clone(), task.contract.clone(), &narrowed);
        let updater = updater.map_err(Failure::config)?;

        // The choices are in the reply's contract already, under other paths.
        task.contract = updater.reply.clone();
        task.mask = updater.mask.clone();
        task.settings.choices.clear();
        task.settings.descriptions.clear();
        // "Remove the tea" is an order. It is safe to follow where all that it can do is be a change.
        task.settings.is_chat |= task.tools.is_empty();
        job.is_update = true;
        (job.input.documents).push((RECORD_LABEL.to_owned(), updater.shown.clone()));

        let validator = Arc::new(UpdateValidator { updater, checks });
        let outcome = Box::pin(job.run(validator, ReplyMode::Whole)).await?;
        let outcome = outcome.downcast::<Applied<T>>()?;
        Ok(Updated {
            value: outcome.value.value,
            changes: outcome.value.changes,
            report: outcome.report,
            history: outcome.history,
        })
    }
}
