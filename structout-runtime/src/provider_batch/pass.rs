//! One pass over the calls. Each run that can take a step does, and its next request goes into the queue.

use std::collections::{HashMap, HashSet};
use std::fmt::Display;

use futures_util::{StreamExt, stream};

use super::ledger::{CallState, Change, NewRequest, StoredCall};
use super::{Ended, ProviderBatch, service};
use crate::model::{ErrorKind, Failure};
use crate::money::Tariff;
use crate::provider::Delivery;
use crate::run::admission::BatchCap;
use crate::run::{Checkpoint, Step, Waiting};
use crate::{Extract, LlmOutput};

/// For checks and lookups that wait.
const STEPS_AT_ONCE: usize = 16;

/// Which of the calls that had ended before the pass are run again from their last reply.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Revisit {
    All,
    /// A raised limit may let them go on.
    Failed,
    None,
}

pub(super) struct Pass {
    batch: ProviderBatch,
    revisit: Revisit,
    is_cancelled: bool,
    cap: Option<BatchCap>,
    /// The folder takes a new cap only once calls have been found fit for it.
    is_cap_new: bool,
    tariffs: HashMap<String, Option<Tariff>>,
    free_number: u64,
    /// How many of its calls have not ended.
    pub(super) unfinished: u64,
}

/// A call that takes a step.
struct Taker<K> {
    key: K,
    /// Its state is the one that it had, until the step is over.
    change: Change,
    turn: u64,
    is_new: bool,
}

/// What a page comes to.
struct Page<K, T> {
    changes: Vec<Change>,
    requests: Vec<NewRequest>,
    ended: Vec<Ended<K, T>>,
}

type Run = (Option<Checkpoint>, Option<Delivery>);

async fn step<T: LlmOutput + Send>(
    call: Extract<T>,
    run: Result<Run, Failure>,
    run_id: String,
    had_ended: bool,
) -> Step<T> {
    match run {
        Ok((checkpoint, delivery)) => call.step(checkpoint, delivery, run_id, had_ended).await,
        Err(failure) => Step::Ended(Box::new(Err(failure.into()))),
    }
}

impl Pass {
    pub(super) async fn begin(batch: &ProviderBatch, revisit: Revisit) -> Result<Self, Failure> {
        let (free_number, reserved) = batch.ledger.begin_pass().await?;
        let head = batch.ledger.head().await?;
        let max_cost = batch.max_cost.or(head.max_cost);
        // An empty folder may be given no call to check the cap against.
        if let Some(amount) = batch.max_cost
            && free_number == 1
            && batch
                .client
                .known_prices()
                .vet_cap(amount, &[batch.client.model()])
                .is_ok()
        {
            batch.ledger.set_max_cost(amount).await?;
        }
        Ok(Self {
            batch: ProviderBatch {
                max_cost,
                ..batch.clone()
            },
            revisit,
            is_cancelled: head.is_cancelled,
            cap: max_cost.map(|max| BatchCap::new(max, head.cost, head.estimate, reserved)),
            is_cap_new: max_cost != head.max_cost,
            tariffs: HashMap::new(),
            free_number,
            unfinished: 0,
        })
    }

    /// Gives the results once they are stored.
    pub(super) async fn take<K: Display, T: LlmOutput + Send>(
        &mut self,
        calls: Vec<(K, Extract<T>)>,
    ) -> Result<Vec<Ended<K, T>>, Failure> {
        let ids: Vec<_> = calls
            .iter()
            .map(|(key, _)| serde_json::Value::from(key.to_string()).to_string())
            .collect();
        if self.is_cap_new
            && let (Some(amount), Some((_, first))) = (self.batch.max_cost, calls.first())
        {
            self.vet(first)?;
            self.batch.ledger.set_max_cost(amount).await?;
            self.is_cap_new = false;
        }
        self.vet_ids(&ids).await?;

        let mut stored = self
            .batch
            .ledger
            .calls(&ids, self.revisit != Revisit::None)
            .await?;
        let mut takers = Vec::new();
        let mut steps = Vec::new();
        for ((key, call), id) in calls.into_iter().zip(ids) {
            let known = stored.remove(&id);
            if known.as_ref().is_some_and(|known| self.skips(known)) {
                continue;
            }
            self.vet(&call)?;
            let (taker, run) = self.prepare(key, id, call.batch_digest(), known);
            let had_ended = matches!(taker.change.state, CallState::Accepted | CallState::Failed);
            let run_id = self
                .batch
                .ledger
                .custom_id(taker.change.number, 0, &taker.change.digest);
            steps.push(Box::pin(step(call, run, run_id, had_ended)));
            takers.push(taker);
        }
        let steps: Vec<_> = stream::iter(steps).buffered(STEPS_AT_ONCE).collect().await;
        let mut page = Page {
            changes: Vec::new(),
            requests: Vec::new(),
            ended: Vec::new(),
        };
        for (taker, step) in takers.into_iter().zip(steps) {
            self.settle(taker, step, &mut page);
        }
        self.batch
            .ledger
            .save(&page.changes, &page.requests)
            .await?;
        Ok(page.ended)
    }

    async fn vet_ids(&self, ids: &[String]) -> Result<(), Failure> {
        let mut new: HashSet<_> = self.batch.ledger.meet(ids).await?.into_iter().collect();
        match ids.iter().find(|id| !new.remove(*id)) {
            Some(id) => Err(Failure::config(format!(
                "two calls have the id {id:.200}; give each its own"
            ))),
            None => Ok(()),
        }
    }

    fn skips(&mut self, known: &StoredCall) -> bool {
        self.unfinished += u64::from(known.part.is_some());
        match known.state {
            CallState::Accepted => self.revisit != Revisit::All,
            CallState::Failed => self.revisit == Revisit::None,
            CallState::Waiting | CallState::Delivered => known.part.is_some(),
        }
    }

    fn vet<T: LlmOutput + Send>(&self, call: &Extract<T>) -> Result<(), Failure> {
        let models = call.vet_for_batch(&self.batch.client)?;
        for model in &models {
            self.batch.service_for_requests(&**model)?;
        }
        let Some(most) = self.batch.max_cost else {
            return Ok(());
        };
        self.batch.client.known_prices().vet_cap(most, &models)?;
        if !call.has_max_tokens() {
            return Err(Failure::config(
                "a provider's batch can keep to `max_cost` only if its calls have `max_tokens`",
            ));
        }
        Ok(())
    }

    fn prepare<K>(
        &mut self,
        key: K,
        id: String,
        digest: String,
        known: Option<StoredCall>,
    ) -> (Taker<K>, Result<Run, Failure>) {
        let mut change = Change {
            number: self.free_number,
            id,
            digest,
            state: CallState::Waiting,
            has_moved: false,
            checkpoint: None,
        };
        let Some(known) = known else {
            self.free_number += 1;
            return (
                Taker {
                    key,
                    change,
                    turn: 0,
                    is_new: true,
                },
                Ok((None, None)),
            );
        };
        change.number = known.number;
        change.state = known.state;
        let mut run = self.stored_run(&known);
        let has_changed = known.digest != change.digest;
        // Until it has had a reply, a call may still be changed.
        let is_new = has_changed
            && (known.turn == 0 || matches!(run, Ok((None, None | Some(Delivery::Failed(_))))));
        if is_new {
            change.has_moved = true;
            run = Ok((None, None));
        } else if has_changed {
            change.digest.clone_from(&known.digest);
            run = Err(Failure::config(
                "another input, prompt, type or model was sent under this id; give the call as it was, or use a new id \
                 or folder",
            ));
        }
        (
            Taker {
                key,
                change,
                turn: known.turn,
                is_new,
            },
            run,
        )
    }

    fn stored_run(&self, known: &StoredCall) -> Result<Run, Failure> {
        let checkpoint = known
            .checkpoint
            .as_deref()
            .map(serde_json::from_str)
            .transpose();
        let delivery = known
            .delivery
            .as_deref()
            .map(serde_json::from_str)
            .transpose();
        checkpoint
            .ok()
            .zip(delivery.ok())
            .ok_or_else(|| self.batch.ledger.damaged())
    }

    fn settle<K, T>(&mut self, taker: Taker<K>, step: Step<T>, page: &mut Page<K, T>) {
        let Taker {
            key,
            mut change,
            turn,
            is_new,
        } = taker;
        let result = match step {
            Step::Ended(result) => *result,
            Step::Asks(waiting) => {
                change.checkpoint = waiting
                    .checkpoint()
                    .and_then(|run| serde_json::to_string(&run).ok());
                change.has_moved |= change.checkpoint.is_some();
                match self.request(&change, turn, &waiting) {
                    Err(failure) => waiting.refuse(failure),
                    Ok(request) => {
                        self.unfinished += 1;
                        page.requests.extend(request);
                        page.changes.push(Change {
                            state: CallState::Waiting,
                            ..change
                        });
                        return;
                    }
                }
            }
        };
        let state = if result.is_ok() {
            CallState::Accepted
        } else {
            CallState::Failed
        };
        if is_new || change.has_moved || state != change.state {
            page.changes.push(Change { state, ..change });
        }
        page.ended.push((key, result));
    }

    /// `None` if it has to wait for room under the cap.
    fn request(
        &mut self,
        call: &Change,
        turn: u64,
        waiting: &Waiting,
    ) -> Result<Option<NewRequest>, Failure> {
        if self.is_cancelled {
            return Err(Failure::new(
                ErrorKind::Cancelled,
                "the batch was cancelled before this request was sent",
            ));
        }
        let profile = waiting.model().profile();
        let service = service(&**waiting.model())?;
        let custom_id = self.batch.ledger.custom_id(call.number, turn, &call.digest);
        let line = service.line(&custom_id, waiting.request());
        if !service.packing().takes(1, line.len() as u64) {
            return Err(Failure::new(
                ErrorKind::TooLarge,
                "the request is larger than a whole batch may be",
            ));
        }
        let prices = self.batch.client.known_prices();
        let tariff = self
            .tariffs
            .entry(profile.id())
            .or_insert_with(|| prices.batch_tariff(profile));
        let estimate = BatchCap::estimate(tariff.as_ref(), profile, waiting.request());
        let has_room = waiting.reserve(self.cap.as_mut(), estimate)?;
        Ok(has_room.then(|| NewRequest {
            number: call.number,
            model: self.batch.model_name(waiting.model()),
            custom_id,
            estimate,
            line,
        }))
    }
}
