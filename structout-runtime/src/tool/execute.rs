//! Runs the bodies of a turn's tool calls concurrently, once all of them have been checked.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use tokio::time::{Instant, timeout};
use tracing::Instrument;
use tracing::field::Empty;
use tracing::instrument::WithSubscriber;

use super::{Call, Start, ToolError, ToolSpec};

/// A call that has passed every check and is ready to start.
pub(super) struct Execution<'a> {
    pub(super) spec: &'a ToolSpec,
    /// The id of the model's call, for the trace.
    pub(super) id: &'a str,
    pub(super) call: Call,
    /// The closure that runs the tool's body on the decoded arguments.
    pub(super) start: Start,
}

/// How a tool's body ended.
pub(super) enum Exit {
    Returned(Result<String, ToolError>),
    Panicked,
    TimedOut,
}

impl Exit {
    /// Returns the `error.type` of the call's span, if the call failed.
    fn error_type(&self) -> Option<&'static str> {
        match self {
            Self::Returned(Ok(_)) => None,
            Self::Returned(Err(_)) => Some("Failed"),
            Self::Panicked => Some("Panicked"),
            Self::TimedOut => Some("TimedOut"),
        }
    }
}

impl Execution<'_> {
    /// Returns a future that runs the tool in its own span, under its timeout, and catches a panic.
    /// The future gives how the tool ended and how long it took.
    fn run(self, time_left: Duration) -> impl Future<Output = (Exit, Duration)> + use<> {
        let Self {
            spec,
            id,
            call,
            start,
        } = self;
        let span = tracing::info_span!(
            "execute_tool",
            otel.name = format!("execute_tool {}", spec.name()),
            gen_ai.operation.name = "execute_tool",
            gen_ai.tool.name = spec.name(),
            gen_ai.tool.call.id = id,
            otel.status_code = Empty,
            "error.type" = Empty,
        );
        let limit = if spec.writes {
            spec.timeout
        } else {
            spec.timeout.min(time_left)
        };
        let work = AssertUnwindSafe(async move { start(call).await })
            .catch_unwind()
            .instrument(span.clone());

        async move {
            let started = Instant::now();
            let exit = match timeout(limit, work).await {
                Ok(Ok(result)) => Exit::Returned(result),
                Ok(Err(_)) => Exit::Panicked,
                Err(_) => Exit::TimedOut,
            };

            if let Some(kind) = exit.error_type() {
                span.record("otel.status_code", "ERROR");
                span.record("error.type", kind);
            }
            (exit, started.elapsed())
        }
    }
}

/// Runs the calls, and returns how each one ended and how long it took.
///
/// A write, which is a call with side effects, gets its tool's full timeout even if that is more
/// than the run's `time_left`. It runs on a separate task, so that it also finishes if the run is
/// dropped or is not polled.
pub(super) async fn execute(
    calls: Vec<Execution<'_>>,
    time_left: Duration,
) -> Vec<(Exit, Duration)> {
    let count = calls.len();
    let has_write = calls.iter().any(|call| call.spec.writes);
    let runs: Vec<_> = calls.into_iter().map(|call| call.run(time_left)).collect();
    let all = join_all(runs);
    if !has_write {
        return all.await;
    }

    match tokio::spawn(all.with_current_subscriber()).await {
        Ok(exits) => exits,
        // The task was lost, so nothing is known about any of the calls.
        Err(_) => (0..count)
            .map(|_| (Exit::Panicked, Duration::ZERO))
            .collect(),
    }
}
