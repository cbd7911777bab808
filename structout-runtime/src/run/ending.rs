//! The end of a call's top-level run: its tracing span, its audit record, and its outcome or error.

use std::panic::{AssertUnwindSafe, catch_unwind};

use structout_core::check::mask::Mask;
use structout_core::evidence::Remarks;
use tracing::Span;

use super::machine::Event;
use super::{Answer, AnyValue, AuditRecord, Driver, Error, Outcome, trace};
use crate::Confidence;
use crate::model::{ErrorKind, Failure};

/// Writes the audit record of a run that is dropped after a tool call with side effects, as when a
/// web client hangs up.
pub(crate) struct AuditOnDrop<'a> {
    pub(crate) driver: &'a mut Driver,
    pub(crate) span: &'a Span,
}

impl AuditOnDrop<'_> {
    /// Discards the guard without writing a record, because the run has stopped by itself.
    pub(crate) fn disarm(self) {
        std::mem::forget(self);
    }
}

impl Drop for AuditOnDrop<'_> {
    fn drop(&mut self) {
        let driver = &mut *self.driver;
        driver
            .machine
            .add_unfinished_calls(std::mem::take(&mut driver.running_calls));

        // Only a call with side effects has an idempotency key.
        let calls = &driver.machine.report().tool_calls;
        if calls.iter().any(|call| call.idempotency_key.is_some()) {
            driver.record_end(self.span, Some(ErrorKind::Cancelled));
        }
    }
}

/// Returns what the evidence page is to show or hide besides the answer.
pub(super) fn remarks(
    mask: Mask,
    confidence: Option<&Confidence>,
    failure: Option<&Failure>,
) -> Remarks {
    let values = confidence.into_iter().flat_map(Confidence::iter);
    Remarks {
        mask,
        confidence: values
            .map(|(path, value)| (path.to_owned(), value))
            .collect(),
        failure: failure.map(|failure| failure.message.clone()),
    }
}

impl Driver {
    /// Opens the span that covers the whole call.
    pub(crate) fn open_span(&self) -> Span {
        trace::run(&self.machine.contract().name, self.machine.report())
    }

    /// Turns the accepted answer, or the failure, into what the caller gets.
    pub(crate) fn end(
        &mut self,
        span: &Span,
        result: Result<Answer, Failure>,
    ) -> Result<Outcome<AnyValue>, Error> {
        let answer = match result {
            Ok(answer) => answer,
            Err(failure) => {
                self.machine.advance(Event::Stopped(failure.clone()));
                self.record_end(span, Some(failure.kind));
                return Err(Error::of(
                    failure,
                    &mut self.machine,
                    self.unfinished.take(),
                ));
            }
        };
        self.record_end(span, None);

        let mask = self.machine.mask();
        let history = self.machine.take_history();
        let report = self.machine.take_redacted_report(&mask);
        Ok(Outcome {
            value: answer.value,
            history,
            quotes: answer
                .quotes
                .with_remarks(|| remarks(mask, report.confidence.as_ref(), None)),
            report,
        })
    }

    /// Notifies the span and the hooks that the run has ended. Its result stands even if they
    /// panic.
    fn record_end(&mut self, span: &Span, error: Option<ErrorKind>) {
        let _ = catch_unwind(AssertUnwindSafe(|| self.announce_attempts()));

        let elapsed = self.started.elapsed();
        self.machine.add_elapsed(elapsed);
        let attempts = &self.machine.report().attempts;
        trace::end_run(span, attempts.len(), error);

        let hooks = &self.context.hooks.on_audit;
        if !hooks.is_empty() {
            let record = AuditRecord::of(&self.machine, error, elapsed);
            for hook in hooks {
                let _ = catch_unwind(AssertUnwindSafe(|| hook(&record, attempts)));
            }
        }
    }
}
