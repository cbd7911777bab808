use serde_json::Value;

use super::Entry;

/// The system in which an action takes effect.
///
/// Both methods can be written as `async fn`. One that panics or outlasts the dispatcher's time-out counts as
/// [`DeliveryError::unknown`].
pub trait Destination: Send + Sync {
    /// Does the action. Pass `entry.key` on, so that the other system can drop a repeat.
    fn deliver(
        &self,
        entry: &Entry,
    ) -> impl Future<Output = Result<Delivery, DeliveryError>> + Send;

    /// Finds the result of an earlier delivery whose outcome is not known. `None` lets it be sent again.
    ///
    /// Where the other system has no lookup, give `Ok(None)` if it drops repeats, and otherwise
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
    /// The result will come by callback, to be given to [`Outbox::complete`](super::Outbox::complete).
    Accepted,
}

/// Why a delivery or a lookup gave no answer. Any error converts into an [`unknown`](Self::unknown) one.
#[derive(Clone, Debug)]
pub struct DeliveryError {
    pub(super) fault: Fault,
    pub(super) message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fault {
    NotApplied,
    Unknown,
    Permanent,
}

impl DeliveryError {
    /// It surely had no effect, as when the connection was refused. It is sent again after the backoff.
    pub fn not_applied(message: impl Into<String>) -> Self {
        Self {
            fault: Fault::NotApplied,
            message: message.into(),
        }
    }

    /// It may have taken effect, as when the reply was lost. It is looked up before it is sent again.
    pub fn unknown(message: impl Into<String>) -> Self {
        Self {
            fault: Fault::Unknown,
            message: message.into(),
        }
    }

    /// Trying again cannot help. The entry becomes a dead letter at once.
    pub fn permanent(message: impl Into<String>) -> Self {
        Self {
            fault: Fault::Permanent,
            message: message.into(),
        }
    }
}

impl<E: std::error::Error> From<E> for DeliveryError {
    fn from(error: E) -> Self {
        Self::unknown(error.to_string())
    }
}
