//! The driver's loop: it does what the machine's phase asks for, and reports back with an event.

use std::collections::BTreeSet;
use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use structout_core::decode::{Decoded, Decoder};
use structout_core::source::Sources;
use tokio::time::{Instant, timeout};

use super::context::catch_panic;
use super::dropped_items::dropped_items;
use super::machine::{Event, Machine, Phase};
use super::{Answer, AnyValue, Hooks, MAIN_RUN, RunContext, Stop, Unfinished};
use crate::confidence::BothOpinions;
use crate::model::{ErrorKind, Failure, ToolCall};
use crate::tool::turn::Turn;
use crate::tool::{AnyTool, ToolRecord};
use crate::{Quotes, Violation, ViolationKind};

/// Does the I/O of one run: requests, waits, validation and tool calls.
pub(crate) struct Driver {
    pub(super) machine: Machine,
    pub(super) context: RunContext,
    /// The name under which a provider's batch stores the run's replies.
    pub(super) name: String,
    /// The time from which the deadline counts. It is moved forward by each wait that does not
    /// count.
    pub(super) started: Instant,
    /// How many attempts the `on_attempt` hooks have been called for.
    pub(super) announced: usize,
    /// The records of the tool calls that are running, for the audit record of a dropped run.
    pub(super) running_calls: Vec<ToolRecord>,
    /// What a strategy had read when it failed, for the caller's error.
    pub(super) unfinished: Option<Box<Unfinished>>,
    /// The names of the children that the run has started.
    pub(super) child_names: Mutex<BTreeSet<String>>,
}

impl Driver {
    pub(crate) fn new(machine: Machine, context: RunContext) -> Self {
        let earlier_attempts = &machine.report().attempts;
        context.admission.restore(earlier_attempts);

        Self {
            announced: earlier_attempts.len(),
            machine,
            context,
            name: MAIN_RUN.to_owned(),
            started: Instant::now(),
            running_calls: Vec::new(),
            unfinished: None,
            child_names: Mutex::default(),
        }
    }

    pub(crate) fn machine(&self) -> &Machine {
        &self.machine
    }

    /// Adds a note to the report, unless it has that note already.
    pub(crate) fn note(&mut self, note: &str) {
        self.machine.note(note);
    }

    /// Returns the part of the report from which an evaluation scores the ranker and the model apart.
    pub(crate) fn opinions(&mut self) -> &mut BothOpinions {
        self.machine.opinions()
    }

    /// Turns the hooks off. A provider's batch does so when it runs a call again that has ended
    /// before.
    pub(crate) fn mute(&mut self) {
        self.context.hooks = Hooks::default();
    }

    pub(crate) fn is_streamed(&self) -> bool {
        self.context.stream_queue.is_some()
    }

    /// Returns true if the run's requests go to a provider's batch.
    pub(crate) fn is_batched(&self) -> bool {
        self.context.mailbox.is_some()
    }

    /// Fails if the call cannot work, and notes each fixed example that would be a wrong answer.
    pub(crate) async fn check_setup(&mut self) -> Result<(), Failure> {
        let validator = &self.context.validator;
        let violations =
            |decoder: Decoder<'_>, text: &str| validator.decode(decoder, text).violations;
        catch_panic(async { self.machine.check_examples(&violations) }).await?;

        match self.machine.phase() {
            Phase::Failed(failure) => Err(failure.clone()),
            _ => Ok(()),
        }
    }

    /// Talks to the models until one gives a valid answer, with re-asks, retries and tool calls.
    pub(crate) async fn converse(&mut self) -> Result<Answer, Stop> {
        loop {
            // An attempt's outcome is not known until its answer has been validated.
            if !matches!(self.machine.phase(), Phase::Validate) {
                catch_panic(async { self.announce_attempts() }).await?;
            }

            let event = match self.machine.phase() {
                Phase::Ask => self.ask().await?,
                Phase::Wait(delay) => self.wait(*delay).await,
                Phase::Tools => catch_panic(Box::pin(self.run_tools()))
                    .await
                    .unwrap_or_else(Event::Stopped),
                Phase::Validate => match self.validate_reply().await {
                    Some(answer) => return Ok(answer),
                    None => continue,
                },
                Phase::Failed(failure) => return Err(failure.clone().into()),
                // `validate_reply` has found no violations, and yet has not returned a value.
                Phase::Accept | Phase::Done => {
                    return Err(Failure::new(ErrorKind::Invalid, "the answer had no value").into());
                }
            };
            self.advance_and_charge(event);
        }
    }

    /// Advances the machine, and charges the budgets for any attempt that the event has added.
    fn advance_and_charge(&mut self, event: Event) {
        let index = self.machine.report().attempts.len();
        self.machine.advance(event);
        if let Some(attempt) = self.machine.report().attempts.get(index) {
            self.context.admission.charge(attempt);
        }
    }

    /// Validates the last reply and tells the machine the result. Returns the answer if it is
    /// valid.
    async fn validate_reply(&mut self) -> Option<Answer> {
        if let Some(stream_queue) = &self.context.stream_queue {
            stream_queue.push_if_unstreamed(self.machine.answer());
        }

        let sources = self.machine.sources();
        let validation = timeout(self.time_left(), catch_panic(self.decode_reply(&sources))).await;
        let decoded = match validation
            .unwrap_or_else(|_| Err(self.deadline_failure()))
            .flatten()
        {
            Ok(decoded) => decoded,
            Err(failure) => {
                self.machine.advance(Event::Stopped(failure));
                return None;
            }
        };

        self.machine
            .advance(Event::Validated(decoded.violations, decoded.repairs));
        if !matches!(self.machine.phase(), Phase::Accept) {
            return None;
        }

        // A valid answer stands, even if a hook panics on hearing of it.
        let _ = catch_unwind(AssertUnwindSafe(|| self.announce_attempts()));
        let quotes = Quotes::of(self.machine.contract(), sources, self.machine.answer());
        Some(Answer::of_reply(
            decoded.value?,
            self.machine.answer(),
            quotes,
        ))
    }

    /// Validates the last reply, and checks that it keeps the items of an earlier truncated one.
    async fn decode_reply(&self, sources: &Sources) -> Result<Decoded<AnyValue>, Failure> {
        let decoder = self.machine.decoder(sources);
        let mut decoded = self
            .context
            .validator
            .validate(decoder, self.machine.answer())
            .await?;
        if decoded.value.is_some() {
            decoded
                .violations
                .extend(dropped_items(&decoder, &self.machine));
        }
        self.leave_kept_answers_for_review(&mut decoded.violations);
        Ok(decoded)
    }

    /// Sends a value to review if it may be right despite its violation, and the model has kept it
    /// after a re-ask. Asking again would press the model to give up a true answer.
    fn leave_kept_answers_for_review(&self, violations: &mut Vec<Violation>) {
        if !violations.iter().any(|violation| violation.may_be_meant) {
            return;
        }

        let attempts = self.machine.report().attempts.iter();
        let earlier = attempts.flat_map(|attempt| &attempt.violations);
        let asked: HashSet<_> = earlier
            .clone()
            .map(|violation| (violation.path(), violation.message()))
            .collect();
        // A schema's rules get one re-ask together, since the fix for one may break another.
        let is_schema_rule = |violation: &Violation| {
            violation.may_be_meant && violation.kind() == ViolationKind::Rule
        };
        let were_rules_asked = earlier.clone().any(is_schema_rule);

        for violation in std::mem::take(violations) {
            let is_kept =
                violation.may_be_meant && asked.contains(&(violation.path(), violation.message()));
            if is_kept || (were_rules_asked && is_schema_rule(&violation)) {
                violations.extend(self.context.validator.leave_for_review(violation));
            } else {
                violations.push(violation);
            }
        }
    }

    /// Returns the time until the run's deadline.
    pub(crate) fn time_left(&self) -> Duration {
        self.machine
            .task()
            .limits
            .deadline
            .saturating_sub(self.started.elapsed())
    }

    pub(super) fn deadline_failure(&self) -> Failure {
        let deadline = self.machine.task().limits.deadline;
        let message =
            format!("the run passed its deadline of {deadline:?}; raise `deadline` or try later");
        Failure::new(ErrorKind::Timeout, message)
    }

    /// Calls the `on_attempt` hooks for each attempt that they have not been told of.
    pub(super) fn announce_attempts(&mut self) {
        let attempts = &self.machine.report().attempts;
        let first_new = self.announced;
        self.announced = first_new.max(attempts.len());

        let mut mask = None;
        for attempt in attempts.iter().skip(first_new) {
            for hook in &self.context.hooks.on_attempt {
                let mask = mask.get_or_insert_with(|| self.machine.mask());
                hook(
                    self.machine
                        .redacted_attempt(attempt, mask)
                        .as_ref()
                        .unwrap_or(attempt),
                );
            }
        }
    }

    async fn run_tools(&mut self) -> Event {
        let sources = self.machine.sources();
        let turn = tool_turn(
            &self.machine,
            &self.context.tools,
            &sources,
            self.time_left(),
        );
        let on_start = |records: &[_]| {
            if let Some(stream_queue) = &self.context.stream_queue {
                stream_queue.push_started_tools(records);
            }
        };
        let outcome = turn
            .run(
                &self.machine.tool_calls(),
                &mut self.running_calls,
                on_start,
            )
            .await;

        if let Some(stream_queue) = &self.context.stream_queue {
            stream_queue.push_tool_records(&outcome.records);
        }
        Event::ToolsRan(outcome)
    }

    /// Returns true if the tools' authorizers allow all of these calls now, without running a tool.
    /// The cache asks this before it uses an answer that rests on those calls.
    pub(crate) async fn authorizes(&self, calls: &[ToolCall], sources: &Sources) -> bool {
        let turn = tool_turn(
            &self.machine,
            &self.context.tools,
            sources,
            self.time_left(),
        );
        catch_panic(turn.authorizes(calls)).await.unwrap_or(false)
    }
}

/// Gathers what one turn of tool calls needs to know of the run.
fn tool_turn<'a>(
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
        paused: machine.paused_calls(),
        decisions: machine.decisions(),
        ledger: machine.completed_writes(),
        exact: task.settings.exact,
        read_only: task.read_only,
        is_dry_run: task.is_dry_run,
        time_left,
    }
}
