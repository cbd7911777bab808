//! One pass over the calls. Each call that can take a step does: it is started anew, and runs as
//! far as its stored results allow. Its next requests are queued.

use std::collections::{HashMap, HashSet};
use std::fmt::Display;
use std::sync::Arc;

use futures_util::{StreamExt, stream};

use super::ledger::{CallState, CallSummary, Changes, NewRequest, RunRow};
use super::mailbox::{CallMailbox, MailboxState, OWN_RUN, StoredRun};
use super::remote::service;
use super::{Ended, ProviderBatch};
use crate::model::{ErrorKind, Failure};
use crate::money::Rates;
use crate::run::PendingRequest;
use crate::run::admission::BatchCap;
use crate::{Error, Extract, LlmOutput, Outcome};

/// How many calls take their steps at once, which matters if their checks or tools wait.
const CONCURRENT_STEPS: usize = 16;

/// Which of the calls that had ended before the pass are run again from their last replies.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Revisit {
    All,
    /// Only the failed calls run again, since a raised limit may let them go on.
    Failed,
    None,
}

/// The state of a pass, which takes the calls a page at a time.
pub(super) struct Pass {
    batch: ProviderBatch,
    revisit: Revisit,
    is_cancelled: bool,
    /// The spending cap, and how much of it has been spent or reserved.
    cap: Option<BatchCap>,
    /// True if the folder does not have this cap yet. The cap is stored only after a call has been
    /// checked against it, so that the folder does not keep one that cannot be used.
    is_cap_new: bool,
    /// The batch prices of each model that the pass has met, by `provider:model`.
    rates: HashMap<String, Option<Rates>>,
    /// The number for the next run that the folder does not know.
    free_number: u64,
    /// The number of calls so far that have not ended. `run` starts another round if there are any.
    pub(super) unfinished: u64,
}

/// A call that takes a step in this pass.
struct ActiveCall<T> {
    call: Extract<T>,
    /// The caller's id for the call, as a JSON string.
    id: String,
    /// The hash of the call's model, prompt and input, which is stored with its runs.
    digest: String,
    /// The id in the call's report and audit record, which is the same in every step.
    run_id: String,
    mailbox: Arc<CallMailbox>,
    /// True if the call had ended before this pass, so its hooks have already been called.
    had_ended: bool,
    /// Why the call cannot be run from what the folder has.
    problem: Option<Failure>,
}

/// A call's result, or `None` if it has left requests in its mailbox.
type Step<T> = Option<Result<Outcome<T>, Error>>;

impl<T: LlmOutput + Send> ActiveCall<T> {
    fn step(&self) -> impl Future<Output = Step<T>> + use<T> {
        let step =
            self.call
                .clone()
                .step(self.mailbox.clone(), self.run_id.clone(), self.had_ended);
        let problem = self.problem.clone();
        Box::pin(async move {
            match problem {
                Some(failure) => Some(Err(failure.into())),
                None => step.await,
            }
        })
    }
}

impl Pass {
    pub(super) async fn begin(batch: &ProviderBatch, revisit: Revisit) -> Result<Self, Failure> {
        let (free_number, reserved) = batch.ledger.begin_pass().await?;
        let state = batch.ledger.state().await?;
        let max_cost = batch.max_cost.or(state.max_cost);

        // A new cap is usually stored with the first call. An empty folder may be given no call, so
        // its cap is checked against the client's model and stored now.
        let is_folder_empty = free_number == 1;
        let prices = batch.client.known_prices();
        if let Some(amount) = batch.max_cost
            && is_folder_empty
            && prices.validate_cap(amount, &[batch.client.model()]).is_ok()
        {
            batch.ledger.set_max_cost(amount).await?;
        }

        Ok(Self {
            batch: ProviderBatch {
                max_cost,
                ..batch.clone()
            },
            revisit,
            is_cancelled: state.is_cancelled,
            cap: max_cost.map(|max| BatchCap::new(max, state.cost, state.estimate, reserved)),
            is_cap_new: max_cost != state.max_cost,
            rates: HashMap::new(),
            free_number,
            unfinished: 0,
        })
    }

    /// Lets one page of calls take their steps, and stores the changes. Returns the results of the
    /// calls that have ended.
    pub(super) async fn step_page<K: Display, T: LlmOutput + Send>(
        &mut self,
        calls: Vec<(K, Extract<T>)>,
    ) -> Result<Vec<Ended<K, T>>, Failure> {
        if self.is_cap_new
            && let Some(amount) = self.batch.max_cost
            && let Some((_, first)) = calls.first()
        {
            self.check_call(first)?;
            self.batch.ledger.set_max_cost(amount).await?;
            self.is_cap_new = false;
        }

        let active = self.load(calls).await?;
        let steps: Vec<_> = active.iter().map(|(_, call)| call.step()).collect();
        let steps: Vec<_> = stream::iter(steps)
            .buffered(CONCURRENT_STEPS)
            .collect()
            .await;

        let mut changes = Changes::default();
        let mut ended = Vec::new();
        for ((key, call), step) in active.into_iter().zip(steps) {
            match self.finish_step(call, step, &mut changes).await {
                Some(result) => ended.push((key, result)),
                None => self.unfinished += 1,
            }
        }
        self.batch.ledger.save(&changes).await?;
        Ok(ended)
    }

    /// Returns the calls that take a step, each with what the folder has for it.
    async fn load<K: Display, T: LlmOutput + Send>(
        &mut self,
        calls: Vec<(K, Extract<T>)>,
    ) -> Result<Vec<(K, ActiveCall<T>)>, Failure> {
        let as_id = |key: &K| serde_json::Value::from(key.to_string()).to_string();
        let ids: Vec<_> = calls.iter().map(|(key, _)| as_id(key)).collect();
        self.check_ids(&ids).await?;

        let summaries = self.batch.ledger.summaries(&ids).await?;
        self.unfinished += summaries.values().filter(|known| known.is_running).count() as u64;
        let stepping = summaries.values().filter(|known| self.takes_step(known));
        let numbers: Vec<_> = stepping.map(|known| known.number).collect();
        let mut runs = self.batch.ledger.runs(&numbers).await?;

        let mut active = Vec::new();
        for ((key, call), id) in calls.into_iter().zip(ids) {
            let rows = match summaries.get(&id) {
                Some(known) if !self.takes_step(known) => continue,
                Some(known) => runs.remove(&known.number).unwrap_or_default(),
                None => Vec::new(),
            };
            self.check_call(&call)?;
            active.push((key, self.activate(call, id, &rows)));
        }
        Ok(active)
    }

    /// Fails if the pass has met one of the ids before.
    async fn check_ids(&self, ids: &[String]) -> Result<(), Failure> {
        let mut new: HashSet<_> = self
            .batch
            .ledger
            .mark_seen(ids)
            .await?
            .into_iter()
            .collect();
        match ids.iter().find(|id| !new.remove(*id)) {
            Some(id) => Err(Failure::config(format!(
                "two calls have the id {id:.200}; give each its own"
            ))),
            None => Ok(()),
        }
    }

    /// Returns true if the call takes a step in this pass. A call that has not ended does so once
    /// all of its requests have their results.
    fn takes_step(&self, known: &CallSummary) -> bool {
        match known.state {
            CallState::Accepted => self.revisit == Revisit::All,
            CallState::Failed | CallState::Skipped => self.revisit != Revisit::None,
            CallState::Waiting | CallState::Delivered | CallState::Unused => !known.is_running,
        }
    }

    /// Fails if the batch cannot send the call, or cannot keep it within the spending cap.
    fn check_call<T: LlmOutput + Send>(&self, call: &Extract<T>) -> Result<(), Failure> {
        let models = call.check_for_batch(&self.batch.client)?;
        for model in &models {
            self.batch.service_for_requests(&**model)?;
        }

        let Some(max_cost) = self.batch.max_cost else {
            return Ok(());
        };
        self.batch
            .client
            .known_prices()
            .validate_cap(max_cost, &models)?;
        if !call.has_max_tokens() {
            return Err(Failure::config(
                "a provider's batch can keep to `max_cost` only if its calls have `max_tokens`",
            ));
        }
        Ok(())
    }

    /// Fills a call's mailbox from its `rows`, of which a new call has none.
    fn activate<T: LlmOutput + Send>(
        &mut self,
        call: Extract<T>,
        id: String,
        rows: &[RunRow],
    ) -> ActiveCall<T> {
        let (mut contents, is_intact) = MailboxState::read(&id, rows);
        let mut problem = if is_intact {
            None
        } else {
            Some(self.batch.ledger.damaged())
        };
        let mut digest = call.batch_digest();

        // Until a call has had a reply, it may still be changed.
        let stored = rows.iter().find(|row| row.parent.is_none());
        if let Some(stored) = stored
            && stored.digest != digest
        {
            if is_intact && !contents.has_had_reply() {
                contents.restart();
            } else {
                digest.clone_from(&stored.digest);
                problem = Some(Failure::config(
                    "another input, prompt, type or model was sent under this id; give the call as \
                     it was, or use a new id or folder",
                ));
            }
        }

        let number = self.stored_run(&mut contents, OWN_RUN).number;
        ActiveCall {
            call,
            run_id: self.batch.ledger.custom_id(number, 0, &digest),
            id,
            digest,
            mailbox: Arc::new(CallMailbox::new(contents)),
            had_ended: stored
                .is_some_and(|row| matches!(row.state, CallState::Accepted | CallState::Failed)),
            problem,
        }
    }

    /// Returns the run of this name, and gives it a number if the folder does not know it.
    fn stored_run<'a>(&mut self, contents: &'a mut MailboxState, name: &str) -> &'a mut StoredRun {
        contents.runs.entry(name.to_owned()).or_insert_with(|| {
            self.free_number += 1;
            StoredRun::new(self.free_number - 1)
        })
    }

    /// Queues the requests that a step has left, and records the call's new state.
    ///
    /// If the batch refuses them all, as after a cancellation, the call takes another step at once,
    /// in which its runs get those refusals.
    async fn finish_step<T: LlmOutput + Send>(
        &mut self,
        call: ActiveCall<T>,
        mut step: Step<T>,
        changes: &mut Changes,
    ) -> Step<T> {
        while step.is_none() && !self.queue_requests(&call.mailbox, &call.digest, changes) {
            call.mailbox.contents().rewind();
            step = call.step().await;
        }

        let state = match &step {
            None => CallState::Waiting,
            Some(Ok(_)) => CallState::Accepted,
            Some(Err(_)) if call.problem.is_some() && !call.had_ended => CallState::Skipped,
            Some(Err(_)) => CallState::Failed,
        };
        let mut contents = call.mailbox.contents();
        self.stored_run(&mut contents, OWN_RUN).set_state(state);
        if call.problem.is_none() {
            contents.mark_unused_children();
        }
        contents.add_changes(&call.id, &call.digest, changes);
        step
    }

    /// Admits the requests in the mailbox. Returns false if every one of them was refused.
    ///
    /// If any is not refused, the call waits, and a refused request is made again in its next step.
    fn queue_requests(
        &mut self,
        mailbox: &CallMailbox,
        digest: &str,
        changes: &mut Changes,
    ) -> bool {
        let mut contents = mailbox.contents();
        let mut is_waiting = false;
        for mut pending in std::mem::take(&mut contents.posted) {
            let run = self.stored_run(&mut contents, &pending.run);
            run.mark_asked();
            if let Some(checkpoint) = pending.checkpoint.take() {
                run.move_to(Some(checkpoint));
            }

            match self.admit(&pending, run, digest) {
                Ok(request) => {
                    is_waiting = true;
                    changes.requests.extend(request);
                }
                Err(failure) => run.refuse(failure),
            }
        }
        is_waiting
    }

    /// Returns the request for the queue, or `None` if it has to wait for room under a limit.
    fn admit(
        &mut self,
        pending: &PendingRequest,
        run: &StoredRun,
        digest: &str,
    ) -> Result<Option<NewRequest>, Failure> {
        if self.is_cancelled {
            return Err(Failure::new(
                ErrorKind::Cancelled,
                "the batch was cancelled before this request was sent",
            ));
        }

        let PendingRequest {
            model,
            request,
            admission,
            forecast,
            ..
        } = pending;
        let service = service(&**model)?;
        let custom_id = self.batch.ledger.custom_id(run.number, run.turn, digest);
        let line = service.line(&custom_id, request);
        if !service.packing().fits(1, line.len() as u64) {
            return Err(Failure::new(
                ErrorKind::TooLarge,
                "the request is larger than a whole batch may be",
            ));
        }

        let profile = model.profile();
        let prices = self.batch.client.known_prices();
        let rates = self
            .rates
            .entry(profile.id())
            .or_insert_with(|| prices.batch_rates(profile));
        let estimate = BatchCap::estimate(rates.as_ref(), profile, request);
        if !admission.reserve(request, *forecast, self.cap.as_mut(), estimate)? {
            return Ok(None);
        }

        Ok(Some(NewRequest {
            number: run.number,
            model: self.batch.model_name(model),
            custom_id,
            estimate,
            line,
        }))
    }
}
