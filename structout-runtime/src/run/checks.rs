//! The checks that one call adds to its type's own.

use std::fmt;
use std::sync::Arc;

use structout_core::decode::{Decoded, Reading};

use crate::model::{BoxFuture, ErrorKind, Failure};
use crate::{LlmOutput, Violation};

/// An async check's objection, or why it could not run. A [`Violation`] converts into the first and goes to the
/// model. Any other error converts into the second, and ends the run as `CheckFailed`.
#[derive(Clone, Debug)]
pub struct CheckError(Result<Vec<Violation>, String>);

impl CheckError {
    /// Several objections at once.
    pub fn violations(all: impl IntoIterator<Item = Violation>) -> Self {
        Self(Ok(all.into_iter().collect()))
    }

    /// The check could not run, for this reason.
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

type Borrowing<T> = dyn Fn(&T) -> Vec<Violation> + Send + Sync;
type Owning<T> = dyn Fn(T) -> BoxFuture<'static, Result<(), CheckError>> + Send + Sync;

pub(crate) struct Checks<T> {
    pub(crate) plain: Vec<Arc<Borrowing<T>>>,
    pub(crate) awaited: Vec<Arc<Owning<T>>>,
}

impl<T> Clone for Checks<T> {
    fn clone(&self) -> Self {
        Self {
            plain: self.plain.clone(),
            awaited: self.awaited.clone(),
        }
    }
}

impl<T: LlmOutput + Send> Checks<T> {
    /// Decodes an answer and runs every check on it, so that one re-ask can name them all. Checks and rules need a
    /// `T`, so they wait for an answer in which every part has the right type.
    pub(super) async fn judge(
        &self,
        reading: Reading<'_>,
        text: &str,
    ) -> Result<Decoded<T>, Failure> {
        let mut decoded = reading.decode(text, T::__walk);
        let Some(value) = &decoded.value else {
            return Ok(decoded);
        };
        let mut added: Vec<_> = self.plain.iter().flat_map(|check| check(value)).collect();
        for check in &self.awaited {
            // The check owns its value, and `T` need not be `Clone`.
            let Some(copy) = reading.decode(text, T::__walk).value else {
                continue;
            };
            if let Err(CheckError(objection)) = check(copy).await {
                added.extend(objection.map_err(|reason| {
                    Failure::new(
                        ErrorKind::CheckFailed,
                        format!("a check could not run: {}", reading.redacted(text, reason)),
                    )
                })?);
            }
        }
        reading.redact(text, &mut added);
        let wrapper = reading.contract.wrapper.unwrap_or_default();
        decoded
            .violations
            .extend(added.into_iter().map(|violation| violation.under(wrapper)));
        Ok(decoded)
    }
}
