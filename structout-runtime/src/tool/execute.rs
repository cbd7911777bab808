//! Runs the bodies of a turn's calls, once all have been vetted.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use tokio::time::{Instant, timeout};
use tracing::Instrument;
use tracing::field::Empty;
use tracing::instrument::WithSubscriber;

use super::{Call, Start, ToolError, ToolSpec};

pub(super) struct Due<'a> {
    pub(super) spec: &'a ToolSpec,
    pub(super) id: &'a str,
    pub(super) call: Call,
    pub(super) start: Start,
}

pub(super) enum End {
    Returned(Result<String, ToolError>),
    Panicked,
    TimedOut,
}

impl End {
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

/// How each call ended, and how long it took.
///
/// A write that has started gets all of its own time, whatever is left of the run's. It runs on a task of its own, so
/// that it also finishes if the run is dropped or is not polled.
pub(super) async fn execute(calls: Vec<Due<'_>>, time_left: Duration) -> Vec<(End, Duration)> {
    let (count, has_write) = (calls.len(), calls.iter().any(|due| due.spec.writes));
    let works = calls.into_iter().map(
        |Due {
             spec,
             id,
             call,
             start,
         }| {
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
                let end = match timeout(limit, work).await {
                    Ok(Ok(result)) => End::Returned(result),
                    Ok(Err(_)) => End::Panicked,
                    Err(_) => End::TimedOut,
                };
                if let Some(kind) = end.error_type() {
                    span.record("otel.status_code", "ERROR");
                    span.record("error.type", kind);
                }
                (end, started.elapsed())
            }
        },
    );
    let all = join_all(works.collect::<Vec<_>>());
    if !has_write {
        return all.await;
    }
    let lost = |_| {
        (0..count)
            .map(|_| (End::Panicked, Duration::ZERO))
            .collect()
    };
    tokio::spawn(all.with_current_subscriber())
        .await
        .unwrap_or_else(lost)
}
