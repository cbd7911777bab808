//! The parts of a run that are code or shared state, and so cannot go in a checkpoint.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::{FutureExt, TryFutureExt};

use super::admission::Admission;
use super::stream_queue::StreamQueue;
use super::{Hooks, Mailbox, Validator};
use crate::model::{ErrorKind, Failure, Model};
use crate::tool::AnyTool;

/// Everything that the driver, which does a run's I/O, needs beside the run's state machine.
#[derive(Clone)]
pub(crate) struct RunContext {
    /// The models, in the order of the fallback chain.
    pub(crate) models: Vec<Arc<dyn Model>>,
    pub(crate) tools: Vec<Arc<dyn AnyTool>>,
    pub(crate) validator: Arc<dyn Validator>,
    /// The caller's callbacks for each attempt and for the run's end.
    pub(crate) hooks: Hooks,
    /// The budgets and rate limits that decide whether a request may be sent, and when.
    pub(crate) admission: Admission,
    /// The queue that a stream reads, if the call is streamed.
    pub(crate) stream_queue: Option<Arc<StreamQueue>>,
    /// Where requests are left, and their results picked up, if the call is in a provider's batch.
    /// The models are then not asked directly.
    pub(crate) mailbox: Option<Arc<dyn Mailbox>>,
}

/// Runs the caller's code, and turns a panic in it into a failure.
///
/// The run then ends as usual, so that its writes are still reported. The panic's own text is left
/// out, as it may hold a sensitive value.
pub(super) fn catch_panic<T>(
    work: impl Future<Output = T>,
) -> impl Future<Output = Result<T, Failure>> {
    let message = "a rule, check, policy, hook or model of this call panicked";
    let caught = AssertUnwindSafe(work).catch_unwind();
    caught.map_err(move |_| Failure::new(ErrorKind::CheckFailed, message))
}
