//! Does what the machine's phase asks for, in plain, streamed and tool runs alike.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::FutureExt;
use structout_core::decode::{Decoded, Reading};
use structout_core::source::Sources;
use tokio::time::{Instant, sleep, timeout};
use tracing::Instrument;

use super::admission::{Admission, Denial, Lane};
use super::checks::Checks;
use super::cut::dropped_items;
use super::feed::Feed;
use super::machine::{Event, Machine, Phase, Timing};
use super::{AttemptOutcome, AuditRecord, Error, Hooks, Outcome, Recall, trace};
use crate::model::{Delta, ErrorKind, Failure, Model, Reply, Sink};
use crate::tool::turn::Turn;
use crate::tool::{AnyTool, ToolRecord};
use crate::{LlmOutput, Quotes};

/// All that a run needs which is not data.
#[derive(Clone)]
pub(crate) struct Means {
    /// One for each profile of the machine's line-up.
    pub(crate) models: Vec<Arc<dyn Model>>,
    pub(crate) tools: Vec<Arc<dyn AnyTool>>,
    pub(crate) hooks: Hooks,
    pub(crate) feed: Option<Arc<Feed>>,
    pub(crate) admission: Admission,
}

/// What has come back for the request of a run that goes in steps.
#[cfg_attr(not(feature = "provider-batch"), allow(dead_code))]
pub(super) struct Inbox(pub(super) Option<Result<Reply, Failure>>);

pub(crate) struct Driver {
    pub(super) machine: Machine,
    pub(super) means: Means,
    /// Moves forward over waits that do not count against the deadline.
    pub(super) started: Instant,
    /// How many attempts the hooks have seen.
    pub(super) announced: usize,
    /// The calls of the turn whose tools are running.
    pub(super) running: Vec<ToolRecord>,
    /// Whether the last request timed out, or broke off once its reply had begun.
    pub(super) has_lost_reply: bool,
    pub(super) recall: Option<Box<Recall>>,
    /// Set for a run that sends nothing itself.
    pub(super) inbox: Option<Box<Inbox>>,
    #[cfg(feature = "chunks")]
    pub(super) chunked: Option<super::chunks::Chunked>,
    #[cfg(feature = "chunks")]
    pub(super) unfinished: Option<Box<super::Unfinished>>,
}

/// Writes the audit record of a run that is dropped after a write, as when a web client hangs up.
struct AuditOnDrop<'a>(&'a mut Driver, &'a tracing::Span);

impl Drop for AuditOnDrop<'_> {
    fn drop(&mut self) {
        let Self(driver, span) = self;
        driver
            .machine
            .add_unsettled(std::mem::take(&mut driver.running));
        if driver
            .machine
            .report()
            .tool_calls
            .iter()
            .any(|call| call.idempotency_key.is_some())
        {
            driver.finish(span, Some(ErrorKind::Cancelled));
        }
    }
}

/// A panic in the caller's code ends the run like any failure, so that its writes are still reported. The panic's own
/// text is left out, as it may hold a sensitive value.
pub(super) async fn guarded<T>(work: impl Future<Output = T>) -> Result<T, Failure> {
    let panicked = |_| {
        Failure::new(
            ErrorKind::CheckFailed,
            "a rule, check, policy, hook or model of this call panicked",
        )
    };
    AssertUnwindSafe(work)
        .catch_unwind()
        .await
        .map_err(panicked)
}

async fn judge<T: LlmOutput + Send>(
    machine: &Machine,
    sources: &Sources,
    checks: &Checks<T>,
) -> Result<Decoded<T>, Failure> {
    let reading = machine.reading(sources);
    let mut decoded = checks.judge(reading, machine.answer()).await?;
    if decoded.value.is_some() {
        decoded.violations.extend(dropped_items(&reading, machine));
    }
    Ok(decoded)
}

impl Driver {
    pub(crate) fn new(machine: Machine, means: Means) -> Self {
        means.admission.restore(&machine.report().attempts);
        Self {
            announced: machine.report().attempts.len(),
            machine,
            means,
            started: Instant::now(),
            running: Vec::new(),
            has_lost_reply: false,
            recall: None,
            inbox: None,
            #[cfg(feature = "chunks")]
            chunked: None,
            #[cfg(feature = "chunks")]
            unfinished: None,
        }
    }

    pub(crate) fn with_recall(self, recall: Option<Box<Recall>>) -> Self {
        Self { recall, ..self }
    }

    pub(crate) async fn drive<T: LlmOutput + Send>(
        mut self,
        checks: Checks<T>,
    ) -> Result<Outcome<T>, Error> {
        let span = trace::run(&self.machine.contract().name, self.machine.report());
        let guard = AuditOnDrop(&mut self, &span);
        let result = guard.0.conduct(&checks).instrument(span.clone()).await;
        std::mem::forget(guard);
        self.end(&span, result)
    }

    pub(super) fn end<T>(
        mut self,
        span: &tracing::Span,
        result: Result<(T, Quotes), Failure>,
    ) -> Result<Outcome<T>, Error> {
        self.finish(span, result.as_ref().err().map(|failure| failure.kind));
        match result {
            Ok((value, quotes)) => {
                if let Some(feed) = &self.means.feed {
                    feed.accept(&self.machine);
                }
                let mask = self.machine.mask();
                let history = self.machine.take_history();
                let report = self.machine.into_report(&mask);
                Ok(Outcome {
                    value,
                    history,
                    quotes: quotes.masking(mask),
                    report,
                })
            }
            #[cfg(feature = "chunks")]
            Err(failure) => Err(Error::of(failure, self.machine).with_unfinished(self.unfinished)),
            #[cfg(not(feature = "chunks"))]
            Err(failure) => Err(Error::of(failure, self.machine)),
        }
    }

    pub(super) async fn conduct<T: LlmOutput + Send>(
        &mut self,
        checks: &Checks<T>,
    ) -> Result<(T, Quotes), Failure> {
        let flaws = |reading: Reading<'_>, text: &str| reading.decode(text, T::__walk).violations;
        guarded(async { self.machine.vet_examples(&flaws) }).await?;
        match (self.recall.take(), self.machine.phase()) {
            (Some(recall), Phase::Ask) => Box::pin(self.recall(*recall, checks)).await,
            _ => self.answer(checks).await,
        }
    }

    pub(super) async fn answer<T: LlmOutput + Send>(
        &mut self,
        checks: &Checks<T>,
    ) -> Result<(T, Quotes), Failure> {
        #[cfg(feature = "chunks")]
        if let Some(chunked) = self.chunked.take() {
            return Box::pin(self.cycle_in_chunks(chunked, checks)).await;
        }
        self.cycle(checks).await
    }

    /// Only judging needs `T`. All else is in `until_answer`, which is compiled once for all types.
    pub(super) async fn cycle<T: LlmOutput + Send>(
        &mut self,
        checks: &Checks<T>,
    ) -> Result<(T, Quotes), Failure> {
        loop {
            self.until_answer().await?;
            let sources = self.machine.sources();
            let judged = timeout(
                self.time_left(),
                guarded(judge(&self.machine, &sources, checks)),
            )
            .await;
            match judged
                .unwrap_or_else(|_| Err(self.overdue()))
                .and_then(|judged| judged)
            {
                Ok(decoded) => {
                    self.machine
                        .advance(Event::Judged(decoded.violations, decoded.repairs));
                    let Some(mut value) = decoded.value else {
                        continue;
                    };
                    if let Phase::Weigh = self.machine.phase() {
                        value = Box::pin(self.weigh_value(value, &sources, checks)).await;
                    }
                    if let Phase::Done = self.machine.phase() {
                        return Ok((
                            value,
                            Quotes::of(self.machine.contract(), sources, self.machine.answer()),
                        ));
                    }
                }
                Err(failure) => self.machine.advance(Event::Stopped(failure)),
            }
        }
    }

    pub(super) async fn until_answer(&mut self) -> Result<(), Failure> {
        loop {
            // An attempt's outcome is not known until its answer has been judged.
            if !matches!(self.machine.phase(), Phase::Judge) {
                guarded(async { self.announce() }).await?;
            }
            let event = match self.machine.phase() {
                Phase::Ask if self.inbox.is_some() => self.open_inbox()?,
                Phase::Wait(_) if self.inbox.is_some() => Event::Waited,
                Phase::Ask => guarded(self.ask()).await.unwrap_or_else(Event::Stopped),
                Phase::Wait(delay) => self.wait(*delay).await,
                Phase::Tools => guarded(Box::pin(self.run_tools()))
                    .await
                    .unwrap_or_else(Event::Stopped),
                Phase::Judge => {
                    if let Some(feed) = &self.means.feed {
                        feed.answer(self.machine.answer());
                    }
                    return Ok(());
                }
                Phase::Failed(failure) => return Err(failure.clone()),
                Phase::Weigh | Phase::Done => {
                    return Err(Failure::new(ErrorKind::Invalid, "the answer had no value"));
                }
            };
            let earlier = self.machine.report().attempts.len();
            let estimate = std::mem::take(&mut self.has_lost_reply)
                .then(|| self.forecast().cost)
                .flatten();
            self.machine.advance(event);
            if let Some(estimate) = estimate {
                self.machine.estimate_cost(earlier, estimate);
            }
            if let Some(attempt) = self.machine.report().attempts.get(earlier) {
                self.means.admission.charge(attempt);
            }
        }
    }

    pub(super) fn time_left(&self) -> Duration {
        self.machine
            .task()
            .limits
            .deadline
            .saturating_sub(self.started.elapsed())
    }

    pub(super) fn overdue(&self) -> Failure {
        let deadline = self.machine.task().limits.deadline;
        let message =
            format!("the run passed its deadline of {deadline:?}; raise `deadline` or try later");
        Failure::new(ErrorKind::Timeout, message)
    }

    pub(super) fn announce(&mut self) {
        let attempts = &self.machine.report().attempts;
        let mut mask = None;
        for attempt in attempts
            .iter()
            .skip(std::mem::replace(&mut self.announced, attempts.len()))
        {
            for hook in &self.means.hooks.on_attempt {
                let mask = mask.get_or_insert_with(|| self.machine.mask());
                hook(
                    self.machine
                        .redacted(attempt, mask)
                        .as_ref()
                        .unwrap_or(attempt),
                );
            }
        }
    }

    fn lane(&self) -> Lane<'_> {
        Lane {
            profile: self.machine.profile(),
            fallbacks: self.means.models.len() - 1 - self.machine.model_index(),
        }
    }

    /// With nothing in it, the run stays in its phase, and the step ends as `Paused`.
    fn open_inbox(&mut self) -> Result<Event, Failure> {
        if let Some(result) = self.inbox.as_mut().and_then(|inbox| inbox.0.take()) {
            self.means.admission.count_request();
            return Ok(Event::Answered(
                result,
                Timing {
                    latency: Duration::ZERO,
                    time_left: Duration::MAX,
                },
            ));
        }
        match self.means.admission.check_budgets(false) {
            Ok(()) => Err(Failure::new(ErrorKind::Paused, "the run waits for a reply")),
            Err(failure) => Ok(Event::Stopped(failure)),
        }
    }

    async fn ask(&mut self) -> Event {
        let model = &self.means.models[self.machine.model_index()];
        let paused = Instant::now();
        if let Err(failure) = model.prepare().await {
            return Event::Unprepared(failure);
        }
        self.started += paused.elapsed();
        let is_prepaid = model.has_reply(self.machine.request());
        let admitted = self.means.admission.admit(
            self.lane(),
            self.machine.request(),
            is_prepaid,
            self.time_left(),
        );
        let permit = match admitted.await {
            Ok(permit) => permit,
            Err(Denial::OverBudget(failure)) => return Event::Stopped(failure),
            Err(Denial::RateLimited(failure)) => return Event::Unprepared(failure),
        };
        self.started += permit.excused_wait;
        let sent = Instant::now();
        let (time_left, limit) = (self.time_left(), self.machine.task().limits.request_timeout);
        if time_left.is_zero() {
            return Event::Stopped(self.overdue());
        }
        let (request, name) = (self.machine.request(), &self.machine.contract().name);
        let has_begun = &AtomicBool::new(false);
        let sink = self.means.feed.as_ref().map(|feed| {
            feed.begin(&self.machine);
            // Parts are shown once they are in the answer.
            let is_whole = !self.machine.asks_for_parts();
            move |delta: Delta<'_>| {
                has_begun.store(true, Ordering::Relaxed);
                if is_whole {
                    feed.delta(delta, name)
                }
            }
        });
        let span = trace::request(model.profile(), request, sink.is_some());
        let reply = model
            .send(request, sink.as_ref().map(|sink| sink as Sink<'_>))
            .instrument(span.clone());
        let result = match timeout(limit.min(time_left), reply).await {
            Ok(result) => result,
            Err(_) if limit < time_left => {
                let message = format!(
                    "no whole reply came in {limit:?}; raise `request_timeout` or try later"
                );
                Err(Failure::new(ErrorKind::Timeout, message))
            }
            Err(_) => Err(self.overdue()),
        };
        trace::end_request(&span, &result);
        self.means.admission.release(self.lane(), permit, &result);
        self.has_lost_reply = result.as_ref().is_err_and(|failure| {
            failure.kind == ErrorKind::Timeout || has_begun.load(Ordering::Relaxed)
        });
        Event::Answered(
            result,
            Timing {
                latency: sent.elapsed(),
                time_left: self.time_left(),
            },
        )
    }

    async fn wait(&self, delay: Duration) -> Event {
        if let Err(failure) = self.means.admission.check_budgets(true) {
            return Event::Stopped(failure);
        }

        let cause = self
            .machine
            .report()
            .attempts
            .last()
            .map(|attempt| attempt.outcome);
        if cause == Some(AttemptOutcome::Failed(ErrorKind::RateLimited)) {
            self.means.admission.cool_down(self.lane(), delay);
        }
        sleep(delay).await;
        Event::Waited
    }

    pub(super) fn turn<'a>(
        machine: &'a Machine,
        tools: &'a [Arc<dyn AnyTool>],
        sources: &'a Sources,
        time_left: Duration,
    ) -> Turn<'a> {
        let task = machine.task();
        Turn {
            tools,
            tools_without_rules: &task.tools_without_rules,
            caller: &task.caller,
            key_scope: task.key_scope(),
            sources,
            phrases: &task.settings.phrases,
            paused: machine.paused(),
            decisions: machine.decisions(),
            ledger: machine.ledger(),
            exact: task.settings.exact,
            read_only: task.read_only,
            is_dry_run: task.is_dry_run,
            time_left,
        }
    }

    async fn run_tools(&mut self) -> Event {
        let sources = self.machine.sources();
        let turn = Self::turn(&self.machine, &self.means.tools, &sources, self.time_left());
        let settled = turn.run(&self.machine.lookups(), &mut self.running).await;
        if let Some(feed) = &self.means.feed {
            feed.tools(&settled.records);
        }
        Event::Settled(settled)
    }

    fn finish(&mut self, span: &tracing::Span, error: Option<ErrorKind>) {
        // The run's outcome stands whatever these last hooks do, and the audit record still has to be written.
        let _ = catch_unwind(AssertUnwindSafe(|| self.announce()));
        let elapsed = self.started.elapsed();
        self.machine.add_elapsed(elapsed);
        trace::end_run(span, self.machine.report().attempts.len(), error);
        if !self.means.hooks.on_audit.is_empty() {
            let record = AuditRecord::of(&self.machine, error, elapsed);
            for hook in &self.means.hooks.on_audit {
                let _ = catch_unwind(AssertUnwindSafe(|| {
                    hook(&record, &self.machine.report().attempts)
                }));
            }
        }
    }
}
