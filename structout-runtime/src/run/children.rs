//! Child runs, which a strategy starts, and whose reports join their parent's.
//!
//! A child shares its parent's budgets, rate limits, hooks and mailbox. It has no tools and no
//! stream, and its answer is a tree. The parent validates and accepts what is made of those trees.
//!
//! A provider's batch stores each child's replies under its name. So a name has to be unique
//! within the parent, and the same whenever the call is started again.

use std::sync::{Arc, PoisonError};

use structout_core::tree::Tree;

use super::admission::BatchCapReached;
use super::machine::Event;
use super::validator::ContractOnly;
use super::{Answer, Checkpoint, Driver, Input, Machine, Report, RunContext, Start, Stop, Task};
use crate::model::{ErrorKind, Failure};

/// The report of a child run that has ended, for [`Driver::absorb`].
pub(crate) struct ChildReport {
    report: Report,
    /// The child was a sample for a vote, and its report is not redacted yet.
    is_sample: bool,
}

impl Driver {
    /// Prepares for `count` children from [`Driver::child`], each of which brings `max_requests`.
    pub(crate) fn expect_children(&mut self, count: usize) {
        self.context
            .admission
            .share_among(count, &self.machine.task().limits);
    }

    /// Starts a child run on an input of its own, at the parent's current model.
    ///
    /// Make its task from [`Machine::child_task`]. The child has a deadline of its own.
    pub(crate) async fn child(&self, name: &str, task: Task, mut input: Input) -> Self {
        // The model is in the name, since the next model may be given the same children.
        let model_index = self.machine.model_index();
        let name = format!(
            "{}/{name} of {} at {model_index}",
            self.name,
            self.machine.profile().id()
        );
        let is_known = self
            .context
            .mailbox
            .as_ref()
            .is_some_and(|mailbox| mailbox.knows(&name));

        // A child that a provider's batch knows has picked its examples in an earlier round.
        let start = if let Some(checkpoint) = self.checkpoint_of(&name) {
            Start::Resume(Box::new(checkpoint))
        } else if !is_known && let Err(failure) = input.pick_examples(&task).await {
            Start::Refuse(failure)
        } else {
            Start::Begin(Box::new(input))
        };

        let context = RunContext {
            models: self.context.models[model_index..].to_vec(),
            admission: self.context.admission.for_child(&task.limits),
            ..self.child_context()
        };
        let machine = Machine::new(task, self.machine.remaining_chain(), start, String::new());
        self.named_child(name, Self::new(machine, context))
    }

    /// Starts a child run that asks for the parent's valid answer anew, within the same deadline.
    ///
    /// The child reads the results of the parent's tool calls, and calls no tool itself. The `kind`
    /// is the strategy's own word for its samples, and `number` tells those of one answer apart.
    pub(crate) fn sample(&self, kind: &str, number: usize) -> Self {
        // A re-ask does not change what a sample is asked, but a fallback or a tool's result does.
        let name = format!(
            "{}/{kind} {number} of {} at {} after {} turns",
            self.name,
            self.machine.profile().id(),
            self.machine.model_index(),
            self.machine.tool_turns()
        );
        let machine = self.machine.sample(self.checkpoint_of(&name));
        let sample = Self {
            started: self.started,
            ..Self::new(machine, self.child_context())
        };
        self.named_child(name, sample)
    }

    /// Gives a child its name. The child fails if another child has had that name, since a
    /// provider's batch would mix up the two runs' replies and never finish.
    fn named_child(&self, name: String, mut child: Self) -> Self {
        let mut names = self
            .child_names
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        if !names.insert(name.clone()) {
            let message = format!("two child runs have the name {name}");
            let failure = Failure::new(ErrorKind::Internal, message);
            child.machine.advance(Event::Stopped(failure));
        }
        Self { name, ..child }
    }

    /// Returns true if a child's failure has to end the call, and not be worked around.
    ///
    /// After a cancellation or at a batch's limit, the caller can run the batch again and get the
    /// child's answer. That is too late if the call has gone on without it.
    pub(crate) fn is_interrupted_by(&self, failure: &Failure) -> bool {
        let can_be_lifted = matches!(failure.kind, ErrorKind::Budget | ErrorKind::Cancelled);
        (self.is_batched() && can_be_lifted) || BatchCapReached::is_source_of(failure)
    }

    /// Returns how many more requests as expensive as the last fit under the spending caps.
    pub(crate) fn affordable_requests(&self) -> usize {
        let last_cost = self
            .machine
            .report()
            .attempts
            .last()
            .and_then(|attempt| attempt.cost);
        self.context.admission.room_for(last_cost.unwrap_or(0.0))
    }

    /// Ends a child run, and returns its answer as a tree, with the report for its parent.
    pub(crate) fn end_child(
        mut self,
        result: Result<Answer, Stop>,
    ) -> (Result<Tree, Stop>, ChildReport) {
        let is_sample = self.machine.task().is_sample;
        let report = if is_sample {
            // A sample has its parent's contract, so the parent redacts it with its own attempts.
            self.machine.take_report()
        } else {
            let mask = self.machine.mask();
            self.machine.take_redacted_report(&mask)
        };
        (
            result.map(Answer::into_tree),
            ChildReport { report, is_sample },
        )
    }

    /// Adds a child's attempts and usage to the report. The child has told the hooks of them.
    pub(crate) fn absorb(&mut self, child: ChildReport) {
        if child.is_sample {
            self.machine.absorb_sample(child.report);
        } else {
            self.machine.absorb_child(child.report);
        }
        self.announced = self.machine.report().attempts.len();
    }

    /// Sets whether a truncated reply ends the run at once, so that chunking can split the input.
    /// Otherwise the model is asked for a shorter reply.
    pub(crate) fn allow_split(&mut self, is_allowed: bool) {
        self.machine.allow_split(is_allowed);
    }

    /// Reopens a run that has failed because its input was too long, so that children can read it.
    pub(crate) fn split_input(&mut self) {
        self.machine.advance(Event::InputSplit);
    }

    fn child_context(&self) -> RunContext {
        RunContext {
            validator: Arc::new(ContractOnly),
            stream_queue: None,
            ..self.context.clone()
        }
    }

    fn checkpoint_of(&self, name: &str) -> Option<Checkpoint> {
        self.context.mailbox.as_ref()?.checkpoint(name)
    }
}
