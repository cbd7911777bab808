//! The trait that an application implements to carry out an action, and its results.

use serde_json::Value;

use super::entry::Entry;

/// The system in which an action takes effect.
///
/// Both methods can be written as `async fn`. A call that panics or outlasts the dispatcher's
/// timeout counts as [`DeliveryError::unknown`].
pub trait Destination: Send + Sync {
    /// Carries out the action. Pass `entry.key` on, so that the other system can drop a repeat.
    fn deliver(
        &self,
        entry: &Entry,
    ) -> impl Future<Output = Result<Delivery, DeliveryError>> + Send;

    /// Finds the result of an earlier delivery whose outcome is not known. Returning `None` lets
    /// the entry be sent again.
    ///
    /// If the other system has no lookup, return `Ok(None)` if it drops repeats, and otherwise
    /// [`DeliveryError::permanent`], which leaves the entry to a person.
    fn look_up(
        &self,
        entry: &Entry,
    ) -> impl Future<Output = Result<Option<Value>, DeliveryError>> + Send;
}

/// A destination's answer to a delivery.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Delivery {
    /// The action is done, with this result.
    Done(Value),
    /// The result will come by callback, to be given to
    /// [`Outbox::complete`](super::Outbox::complete).
    Accepted,
}

/// The reason that a delivery or a lookup gave no answer.
///
/// With `?`, a type that implements `std::error::Error` becomes an [`unknown`](Self::unknown)
/// error. For a `Box<dyn Error>`, give its text to `unknown`.
#[derive(Clone, Debug)]
pub struct DeliveryError {
    pub(super) kind: DeliveryErrorKind,
    pub(super) message: String,
}

/// What a failed delivery says about its effect. Each variant has a constructor on `DeliveryError`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum DeliveryErrorKind {
    NotApplied,
    Unknown,
    Permanent,
}

impl DeliveryError {
    /// Reports a delivery that certainly had no effect, as when the connection was refused. The
    /// entry is sent again after the backoff.
    pub fn not_applied(message: impl Into<String>) -> Self {
        Self {
            kind: DeliveryErrorKind::NotApplied,
            message: message.into(),
        }
    }

    /// Reports a delivery that may have taken effect, as when the reply was lost. The entry is
    /// looked up before it is sent again.
    pub fn unknown(message: impl Into<String>) -> Self {
        Self {
            kind: DeliveryErrorKind::Unknown,
            message: message.into(),
        }
    }

    /// Reports a failure that no retry can fix. The entry becomes a dead letter at once.
    pub fn permanent(message: impl Into<String>) -> Self {
        Self {
            kind: DeliveryErrorKind::Permanent,
            message: message.into(),
        }
    }
}

impl<E: std::error::Error> From<E> for DeliveryError {
    fn from(error: E) -> Self {
        Self::unknown(error.to_string())
    }
}
