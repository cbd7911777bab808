//! Cancellation of blocking work, which dropping a future does not stop by itself.

use structout_core::model::{ErrorKind, Failure};
use tokio::sync::oneshot;

/// Tells blocking work whether the future that waits for its result has been dropped.
pub(crate) struct Cancellation(oneshot::Sender<()>);

impl Cancellation {
    /// Takes a channel on which nothing is sent, and whose receiver the waiting future holds.
    pub(crate) fn when_closed(sender: oneshot::Sender<()>) -> Self {
        Self(sender)
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        self.0.is_closed()
    }

    /// Fails if the work has been cancelled. Blocking work calls this between its steps.
    pub(crate) fn check(&self) -> Result<(), Failure> {
        if self.is_cancelled() {
            return Err(Failure::new(
                ErrorKind::Timeout,
                "the caller stopped waiting",
            ));
        }
        Ok(())
    }
}
