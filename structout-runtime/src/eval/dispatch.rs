//! How an evaluation's calls are sent: as live requests, or through a provider's batch.

use std::fmt;

use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use structout_core::schema::SharedContract;

use crate::{Batch, Error, Extract, LlmOutput, Outcome};

/// What it takes to score a case once its call has ended.
#[derive(Clone)]
pub(super) struct PendingCase {
    /// The case's position among all the cases.
    pub(super) index: usize,
    pub(super) id: String,
    /// The hash of the call's settings. The journal stores it, so that a run cannot be resumed with
    /// other settings.
    pub(super) settings_digest: String,
    /// The hash of the prompt, to which a threshold from this run is tied. It is `None` if the call
    /// measures no confidence.
    pub(super) prompt_digest: Option<String>,
    /// The argument types of the call's tools, by which the arguments are scored.
    pub(super) tools: Vec<SharedContract>,
}

/// Prints the case's id, under which a provider's batch stores the call's replies.
impl fmt::Display for PendingCase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.id)
    }
}

/// A case with the result of its call, or else the error that has stopped all the calls.
type Next<T> = Result<(PendingCase, Result<Outcome<T>, Error>), Error>;

/// The way that the calls are sent: as live requests, or through a provider's batch service.
pub(super) enum Dispatch {
    Live(Batch),
    #[cfg(feature = "provider-batch")]
    ProviderBatch(Box<crate::ProviderBatch>),
}

impl Dispatch {
    /// Runs the calls, and yields each as it ends. An interrupted run has `spent` a part of a live batch's cap.
    pub(super) fn outcomes<T: LlmOutput + Send>(
        &self,
        calls: Vec<(PendingCase, Extract<T>)>,
        spent: f64,
    ) -> BoxStream<'_, Next<T>> {
        match self {
            Self::Live(batch) => batch
                .clone()
                .having_spent(spent)
                .ordered(false)
                .run_keyed(calls)
                .map(Ok)
                .boxed(),
            #[cfg(feature = "provider-batch")]
            Self::ProviderBatch(batch) => batch
                .run(move || futures_util::stream::iter(calls.clone()))
                .boxed(),
        }
    }

    /// Returns the advice for the error of a run in which too many calls got no reply.
    pub(super) fn advice_after_outage(&self) -> &'static str {
        match self {
            Self::Live(_) => "run it again to go on",
            #[cfg(feature = "provider-batch")]
            Self::ProviderBatch(_) => "call `retry` on its batch, and run it again to go on",
        }
    }
}
