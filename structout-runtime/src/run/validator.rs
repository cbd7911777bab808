//! Validation of an answer, behind a trait that hides its Rust type from the run.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use structout_core::decode::{Decoded, Decoder};
use structout_core::reader::Repair;

use crate::model::{BoxFuture, ErrorKind, Failure};
use crate::{LlmOutput, Violation};

/// A decoded answer: the caller's `T` in a call's own run, and a `Tree` in a child run.
pub(crate) type AnyValue = Box<dyn Any + Send>;

/// Decodes answers, and finds what is wrong with them.
pub(crate) trait Validator: Send + Sync {
    /// Decodes `text`, and applies the type's constraints and rules.
    fn decode(&self, decoder: Decoder<'_>, text: &str) -> Decoded<AnyValue>;

    /// Decodes `text` as [`Validator::decode`] does, and then runs the call's own checks. It fails
    /// if one of them cannot run.
    fn validate<'a>(
        &'a self,
        decoder: Decoder<'a>,
        text: &'a str,
    ) -> BoxFuture<'a, Result<Decoded<AnyValue>, Failure>> {
        Box::pin(async move { Ok(self.decode(decoder, text)) })
    }

    /// Marks `violation` for a person's review. A child run returns `None`, since a person reviews
    /// only the combined answer.
    fn leave_for_review(&self, violation: Violation) -> Option<Violation> {
        Some(violation.needs_review())
    }
}

/// An async check's violations, or why it could not run. A [`Violation`] converts into a list of
/// violations, which goes to the model. Any other error means that the check could not run, and
/// ends the run as `CheckFailed`.
#[derive(Clone, Debug)]
pub struct CheckError(Result<Vec<Violation>, String>);

impl CheckError {
    /// Returns several violations at once.
    pub fn violations(all: impl IntoIterator<Item = Violation>) -> Self {
        Self(Ok(all.into_iter().collect()))
    }

    /// Says that the check could not run, for this reason.
    pub fn failed(reason: impl fmt::Display) -> Self {
        Self(Err(reason.to_string()))
    }
}

impl<E: std::error::Error + 'static> From<E> for CheckError {
    fn from(error: E) -> Self {
        let error: &dyn std::error::Error = &error;
        Self(
            error
                .downcast_ref()
                .cloned()
                .map(|one| vec![one])
                .ok_or_else(|| error.to_string()),
        )
    }
}

type SyncCheck<T> = dyn Fn(&T) -> Vec<Violation> + Send + Sync;
type AsyncCheck<T> = dyn Fn(T) -> BoxFuture<'static, Result<(), CheckError>> + Send + Sync;

/// The validator of a call's own run: it decodes a `T`, and has the checks that the call adds.
pub(crate) struct Checks<T> {
    pub(crate) sync_checks: Vec<Arc<SyncCheck<T>>>,
    pub(crate) async_checks: Vec<Arc<AsyncCheck<T>>>,
}

impl<T> Checks<T> {
    pub(crate) fn new() -> Self {
        Self {
            sync_checks: Vec::new(),
            async_checks: Vec::new(),
        }
    }

    pub(crate) fn count(&self) -> usize {
        self.sync_checks.len() + self.async_checks.len()
    }

    pub(crate) fn run_sync(&self, value: &T) -> Vec<Violation> {
        let checks = self.sync_checks.iter();
        checks.flat_map(|check| check(value)).collect()
    }

    /// Runs each async check on a `copy` of the value, and adds its violations to those `found`. The
    /// error is why a check could not run.
    pub(crate) async fn run_async(
        &self,
        mut found: Vec<Violation>,
        copy: impl Fn() -> Option<T>,
    ) -> Result<Vec<Violation>, String> {
        for check in &self.async_checks {
            if let Some(value) = copy()
                && let Err(CheckError(result)) = check(value).await
            {
                found.extend(result?);
            }
        }
        Ok(found)
    }

    /// Returns the failure of a check that could not run.
    pub(crate) fn failure(reason: String) -> Failure {
        let message = format!("a check could not run: {reason}");
        Failure::new(ErrorKind::CheckFailed, message)
    }
}

impl<T> Clone for Checks<T> {
    fn clone(&self) -> Self {
        Self {
            sync_checks: self.sync_checks.clone(),
            async_checks: self.async_checks.clone(),
        }
    }
}

impl<T: LlmOutput + Send> Validator for Checks<T> {
    fn decode(&self, decoder: Decoder<'_>, text: &str) -> Decoded<AnyValue> {
        erase_type(decoder.decode(text, T::__walk))
    }

    /// Every check runs, so that one re-ask can name all the violations. Checks and rules need a
    /// `T`, so they wait for an answer in which every part has the right type.
    fn validate<'a>(
        &'a self,
        decoder: Decoder<'a>,
        text: &'a str,
    ) -> BoxFuture<'a, Result<Decoded<AnyValue>, Failure>> {
        Box::pin(async move {
            let mut decoded = decoder.decode(text, T::__walk);
            let Some(value) = &decoded.value else {
                return Ok(erase_type(decoded));
            };

            // The text is decoded again, since an async check owns its value and `T` need not be
            // `Clone`.
            let copy = || decoder.decode(text, T::__walk).value;
            let found = self.run_sync(value);
            let found = self.run_async(found, copy).await;
            let mut found =
                found.map_err(|reason| Self::failure(decoder.redact_message(text, reason)))?;

            decoder.redact_violations(text, &mut found);
            let wrapper = decoder.contract.wrapper.unwrap_or_default();
            decoded
                .violations
                .extend(found.into_iter().map(|violation| violation.under(wrapper)));
            Ok(erase_type(decoded))
        })
    }
}

pub(crate) fn erase_type<T: Send + 'static>(decoded: Decoded<T>) -> Decoded<AnyValue> {
    Decoded {
        value: decoded.value.map(|value| Box::new(value) as AnyValue),
        violations: decoded.violations,
        repairs: decoded.repairs,
    }
}

/// The validator of a child run, which has a contract and no Rust type. Its value is a `Tree`.
pub(super) struct ContractOnly;

impl Validator for ContractOnly {
    fn leave_for_review(&self, _: Violation) -> Option<Violation> {
        None
    }

    fn decode(&self, decoder: Decoder<'_>, text: &str) -> Decoded<AnyValue> {
        let mut aligned = decoder.align(text);
        // With `exact`, repairs are off, so that each one is a violation.
        if decoder.exact {
            aligned
                .violations
                .extend(aligned.repairs.drain(..).map(Repair::into_violation));
        }
        // A person reviews only the combined answer, on which the rules run again.
        aligned
            .violations
            .retain(|violation| !violation.is_for_review());

        Decoded {
            value: aligned.fits().then(|| Box::new(aligned.tree) as AnyValue),
            violations: aligned.violations,
            repairs: aligned.repairs,
        }
    }
}
