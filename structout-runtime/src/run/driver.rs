//! Carries out the machine's steps, for plain, streamed and tool runs alike.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};
use tracing::Instrument;

use super::checks::Checks;
use super::error::Inner;
use super::job::Job;
use super::machine::{Machine, Step};
use super::stream::Feed;
use super::{AuditRecord, Error, Outcome, trace};
use crate::LlmOutput;
use crate::decode::Reading;
use crate::model::{Delta, ErrorKind, Failure, Sink, ToolCall};
use crate::tool::turn::{Decisions, Turn};

const LONGEST_HOLD: Duration = Duration::from_secs(60);

pub(super) async fn drive<T: LlmOutput + Send>(
    job: Job,
    checks: Checks<T>,
    feed: Option<Arc<Feed>>,
) -> Result<Outcome<T>, Error> {
    let span = trace::run(&job.contract.wire.name);
    let (mut driver, mut step) = Driver::start(job, feed);
    let cycle = async {
        loop {
            let answer = driver.until_answer(step).await?;
            let (machine, time_left) = (&driver.machine, driver.time_left());
            let sources = if machine.contract.wire.has_quoted { machine.sources() } else { None };
            let (exact, max_bytes) = (machine.job.settings.exact, machine.job.limits.reply_bytes);
            let reading = Reading {
                sources: sources.as_ref(),
                exact,
                max_bytes,
                ..Reading::new(&machine.contract.wire)
            };
            let judged = timeout(time_left, checks.judge(reading, &answer))
                .await
                .unwrap_or_else(|_| Err(driver.overdue()));
            step = match judged {
                Ok(decoded) => match (
                    driver.machine.on_verdict(answer, decoded.violations, decoded.repairs),
                    decoded.value,
                ) {
                    (Step::Done, Some(value)) => return Ok(value),
                    (step, _) => step,
                },
                Err(failure) => driver.machine.on_unjudged(failure),
            };
        }
    };
    let result = cycle.instrument(span.clone()).await;
    driver.finish(&span, result.as_ref().err().map(|failure: &Failure| failure.kind));
    match result {
        Ok(value) => {
            Ok(Outcome { value, history: driver.machine.take_history(), report: driver.machine.report })
        }
        Err(failure) => Err(driver.into_error(failure)),
    }
}

struct Driver {
    machine: Machine,
    feed: Option<Arc<Feed>>,
    /// Moves forward over waits that do not count against the deadline.
    started: Instant,
    decisions: Decisions,
    /// How many attempts the hook has seen.
    announced: usize,
}

impl Driver {
    fn start(mut job: Job, feed: Option<Arc<Feed>>) -> (Self, Step) {
        let decisions = job
            .resume
            .as_mut()
            .map(|checkpoint| std::mem::take(&mut checkpoint.decisions))
            .unwrap_or_default();
        let mut machine = Machine::new(job);
        let step = machine.start(feed.is_some()).unwrap_or_else(Step::Fail);
        (
            Self {
                announced: machine.report.attempts.len(),
                machine,
                feed,
                started: Instant::now(),
                decisions,
            },
            step,
        )
    }

    fn time_left(&self) -> Duration {
        self.machine.job.limits.deadline.saturating_sub(self.started.elapsed())
    }

    fn overdue(&self) -> Failure {
        let deadline = self.machine.job.limits.deadline;
        Failure::new(
            ErrorKind::Timeout,
            format!("the run passed its deadline of {deadline:?}; raise `deadline` or try later"),
        )
    }

    fn announce(&mut self) {
        let attempts = &self.machine.report.attempts;
        attempts
            .iter()
            .skip(self.announced)
            .for_each(|attempt| self.machine.job.client.tell_attempt(attempt));
        self.announced = attempts.len();
    }

    /// Takes steps until there is an answer to judge.
    async fn until_answer(&mut self, mut step: Step) -> Result<String, Failure> {
        loop {
            if !matches!(step, Step::Judge(_)) {
                self.announce();
            }
            step = match step {
                Step::Send => self.send().await,
                Step::Wait { delay, shared } => {
                    if shared && let Some(pace) = &self.machine.job.pace {
                        pace.hold(self.machine.lane(), delay);
                    }
                    sleep(delay).await;
                    Step::Send
                }
                Step::RunTools(calls) => Box::pin(self.run_tools(calls)).await,
                Step::Judge(answer) => {
                    self.feed.iter().for_each(|feed| feed.answer(&answer));
                    return Ok(answer);
                }
                Step::Fail(failure) => return Err(failure),
                Step::Done => return Err(Failure::new(ErrorKind::Invalid, "the answer had no value")),
            };
        }
    }

    async fn send(&mut self) -> Step {
        let (model, paused) = (self.machine.model().clone(), Instant::now());
        if let Err(failure) = model.prepare().await {
            return self.machine.on_unprepared(failure);
        }
        if let Some(pace) = &self.machine.job.pace {
            pace.wait(self.machine.lane()).await;
        }
        let sent = Instant::now();
        self.started += sent - paused;
        let (time_left, limit) = (self.time_left(), self.machine.job.limits.request_timeout);
        if time_left.is_zero() {
            return Step::Fail(self.overdue());
        }
        let (request, name) = (&self.machine.request, &self.machine.contract.wire.name);
        let sink = self.feed.as_ref().map(|feed| {
            feed.begin(&self.machine);
            move |delta: Delta<'_>| feed.delta(delta, name)
        });
        let span = trace::request(model.profile(), request, sink.is_some());
        let reply = model.send(request, sink.as_ref().map(|sink| sink as Sink<'_>)).instrument(span.clone());
        let result = timeout(limit.min(time_left), reply).await.unwrap_or_else(|_| match limit < time_left {
            true => Err(Failure::new(
                ErrorKind::Timeout,
                format!("no whole reply came in {limit:?}; raise `request_timeout` or try later"),
            )),
            false => Err(self.overdue()),
        });
        trace::end_request(&span, &result);
        // Also when this run gives up, the others of its batch must slow down.
        if let (Some(pace), Err(Failure { kind: ErrorKind::RateLimited, retry_after, .. })) =
            (&self.machine.job.pace, &result)
        {
            pace.hold(
                self.machine.lane(),
                retry_after.unwrap_or(self.machine.job.limits.backoff).min(LONGEST_HOLD),
            );
        }
        match result {
            Ok(reply) => self.machine.on_reply(reply, sent.elapsed(), self.time_left()),
            Err(failure) => self.machine.on_failure(failure, sent.elapsed(), self.time_left()),
        }
    }

    async fn run_tools(&mut self, calls: Vec<ToolCall>) -> Step {
        let mut ledger = std::mem::take(&mut self.machine.progress.ledger);
        let (job, sources) = (&self.machine.job, self.machine.sources());
        let turn = Turn {
            tools: &job.tools,
            caller: &job.caller,
            sources: sources.as_ref(),
            decisions: &self.decisions,
            exact: job.settings.exact,
            read_only: job.read_only,
            time_left: self.time_left(),
        };
        let settled = turn.run(&calls, &mut ledger).await;
        if settled.stop.is_none() {
            // A decision is for one call, and a later call may come with the same id.
            self.decisions.clear();
        }
        self.machine.progress.ledger = ledger;
        self.feed.iter().for_each(|feed| feed.tools(&settled.records));
        self.machine.on_tools(settled)
    }

    fn finish(&mut self, span: &tracing::Span, error: Option<ErrorKind>) {
        self.announce();
        self.machine.report.elapsed = self.machine.report.elapsed.saturating_add(self.started.elapsed());
        trace::end_run(span, self.machine.report.attempts.len(), error);
        if self.machine.job.client.audits() {
            self.machine.job.client.tell_audit(&AuditRecord::of(&self.machine, error));
        }
    }

    fn into_error(self, failure: Failure) -> Error {
        let is_paused = failure.kind == ErrorKind::Paused;
        let checkpoint =
            is_paused.then(|| super::Checkpoint { decisions: self.decisions, ..self.machine.checkpoint() });
        Error(Box::new(Inner { failure, report: self.machine.report, checkpoint }))
    }
}
