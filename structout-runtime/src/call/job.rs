//! A call without its Rust output type, and how it becomes a run with its strategies, such as
//! caching and chunking.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use structout_core::document::IntoText;
use structout_core::schema::SharedContract;

use super::{compatibility, identity};
use crate::cache::Cache;
use crate::client::Client;
use crate::model::{ErrorKind, Failure, Model};
use crate::ranker::Ranking;
use crate::run::admission::{Admission, BatchLimits};
use crate::run::stream_queue::StreamQueue;
use crate::run::{
    AnyValue, Checkpoint, Driver, Error, FallbackChain, Input, MAIN_RUN, Machine, Mailbox, Outcome,
    Plan, RunContext, Start, Task, Validator,
};
use crate::schema::{Dialect, Schema, ToolDefinition};
use crate::strategy::{Caching, Strategies};
use crate::tool::AnyTool;

/// A bundle's test of the answer's schema and of the tools. Its error says what does not fit.
pub(super) type Precondition =
    dyn Fn(&Schema, &[ToolDefinition]) -> Result<(), String> + Send + Sync;

/// Everything that an `Extract` has been told, except for its typed checks.
#[derive(Clone)]
pub(super) struct Job {
    pub(super) client: Client,
    /// The answer's type, the tools' definitions, the settings and the limits.
    pub(super) task: Task,
    pub(super) input: Input,
    /// The ranker's opinion on the input, once a call that has a ranker is about to start.
    pub(super) ranking: Option<Ranking>,
    /// The bodies and policies of the task's tools.
    pub(super) tools: Vec<Arc<dyn AnyTool>>,
    pub(super) preconditions: Vec<Arc<Precondition>>,
    /// The limits of the `Batch` that this call belongs to, if any.
    pub(super) batch_limits: Option<BatchLimits>,
    pub(super) is_uncached: bool,
    /// True if the answer is a list of changes to a record.
    pub(super) is_update: bool,
    #[cfg(feature = "chunks")]
    pub(super) chunks: Option<crate::Chunks>,
    /// The checkpoint that the call resumes from, if it is a resumed one.
    pub(super) resume: Option<Box<Checkpoint>>,
    /// The structural fingerprint that the call's bundle is bound to. `identity::prompt_digest`
    /// uses it in place of the type's own, so one threshold fits a Rust type and its exported
    /// schema.
    pub(super) structure: Option<String>,
    /// The first error in setting the call up. Running the call gives it.
    pub(super) setup_error: Option<Failure>,
}

/// How a call's replies come.
pub(super) enum ReplyMode {
    /// Each reply comes in one piece.
    Whole,
    /// Each reply's text goes to this queue as it arrives.
    Streamed(Arc<StreamQueue>),
    /// The call is in a provider's batch. It leaves its requests in this mailbox, and later finds
    /// the replies there.
    #[cfg_attr(not(feature = "provider-batch"), expect(dead_code))]
    Batched(Arc<dyn Mailbox>),
}

/// Returns a random id. The standard library's hashers are keyed from the system's randomness.
fn new_run_id() -> String {
    let random = RandomState::new();
    format!("{:016x}{:016x}", random.hash_one(0), random.hash_one(1))
}

impl Job {
    pub(super) fn new(client: Client, contract: SharedContract, text: impl IntoText) -> Self {
        let mut job = Self {
            task: client.task(contract),
            client,
            input: Input::default(),
            ranking: None,
            tools: Vec::new(),
            preconditions: Vec::new(),
            batch_limits: None,
            is_uncached: false,
            is_update: false,
            #[cfg(feature = "chunks")]
            chunks: None,
            resume: None,
            structure: None,
            setup_error: None,
        };
        job.input.text = job.take_text(text);
        job
    }

    /// Runs a live call to its end.
    pub(super) async fn run(
        mut self: Box<Self>,
        validator: Arc<dyn Validator>,
        delivery: ReplyMode,
    ) -> Result<Outcome<AnyValue>, Error> {
        if self.input.picker.is_some() {
            Box::pin(self.use_pool(true)).await;
        }

        let (driver, strategies) = self.start(validator, delivery);
        // Only a call in a provider's batch can stop without a result, to wait for replies.
        strategies.run(driver).await.unwrap_or_else(|| {
            let message = "a call with no mailbox waits for a reply";
            Err(Failure::new(ErrorKind::Internal, message).into())
        })
    }

    /// Returns the driver, which does the I/O of the call's main run, and the call's strategies.
    ///
    /// A call that cannot work becomes a run that has failed already, so that the hooks are
    /// notified of it.
    pub(super) fn start(
        mut self: Box<Self>,
        validator: Arc<dyn Validator>,
        delivery: ReplyMode,
    ) -> (Box<Driver>, Strategies) {
        let (stream_queue, mailbox) = match delivery {
            ReplyMode::Whole => (None, None),
            ReplyMode::Streamed(stream_queue) => (Some(stream_queue), None),
            ReplyMode::Batched(mailbox) => (None, Some(mailbox)),
        };
        let is_batched = mailbox.is_some();
        let cache = self.cache(is_batched);
        let chunk_settings = self.chunk_settings();
        #[cfg(feature = "chunks")]
        let chunking = self
            .chunks
            .map(|chunks| crate::strategy::Chunking::new(chunks, &mut self.input));

        let input_digest = self.input_digest();
        let pool_identity = cache.as_ref().map(|_| identity::PoolIdentity::of(&self));
        let second_opinion = self.take_second_opinion();
        if let Some(mailbox) = &mailbox {
            self.resume_from(mailbox.as_ref());
        }
        self.complete_task();

        let (models, start) = self.take_start();
        let chain = self.describe_chain(&models, stream_queue.is_some(), is_batched);
        let context = RunContext {
            models,
            tools: self.tools,
            validator,
            hooks: self.client.hooks().clone(),
            admission: Admission::new(
                &self.task.limits,
                self.client.limiters().clone(),
                self.batch_limits,
            ),
            stream_queue,
            mailbox,
        };
        let machine = Machine::new(self.task, chain, start, input_digest);
        let strategies = Strategies {
            caching: cache
                .zip(pool_identity)
                .map(|(cache, pool_identity)| Caching {
                    cache,
                    key: identity::cache_key(&machine, chunk_settings, pool_identity),
                }),
            second_opinion,
            #[cfg(feature = "chunks")]
            chunking,
        };
        // The driver is large, and would otherwise be copied from one future into the next.
        (Box::new(Driver::new(machine, context)), strategies)
    }

    /// Goes on from the checkpoint that an earlier round of a provider's batch has left, if any.
    fn resume_from(&mut self, mailbox: &dyn Mailbox) {
        if let Some(checkpoint) = mailbox.checkpoint(MAIN_RUN) {
            // The checkpoint has the input in its conversation already.
            self.input = Input::default();
            self.resume = Some(Box::new(checkpoint));
        }
    }

    /// Returns the run's models, and what it starts from: its checkpoint, its input, or the error
    /// in its setup. The checkpoint or the input is taken out of the job.
    fn take_start(&mut self) -> (Vec<Arc<dyn Model>>, Start) {
        let models = match self.checked_models() {
            Ok(models) => models,
            Err(failure) => return (vec![self.client.model()], Start::Refuse(failure)),
        };
        let start = match self.resume.take() {
            Some(checkpoint) => Start::Resume(checkpoint),
            None => Start::Begin(Box::new(std::mem::take(&mut self.input))),
        };
        (models, start)
    }

    /// Returns the models as data, which is all that the machine gets of them.
    fn describe_chain(
        &self,
        models: &[Arc<dyn Model>],
        streamed: bool,
        is_batched: bool,
    ) -> FallbackChain {
        FallbackChain {
            profiles: models.iter().map(|model| model.profile().clone()).collect(),
            falls_back_on: self.client.falls_back_on().to_vec(),
            streamed,
            rates: self
                .client
                .known_prices()
                .rates_by_model(models, is_batched),
        }
    }

    /// Gives the task its run id and, if it is resumed, the settings of its checkpoint.
    fn complete_task(&mut self) {
        if let Some(checkpoint) = &mut self.resume {
            if let Err(failure) = checkpoint.check_is_as_strict_as(&self.task.settings) {
                self.setup_error.get_or_insert(failure);
            }
            checkpoint.restore_settings(&mut self.task, &self.input);
            self.task.apply_pinned_descriptions();
        }
        if self.task.run_id.is_empty() {
            self.task.run_id = new_run_id();
        }
    }

    /// Returns the client's cache, if it has one and this call may use it.
    fn cache(&self, is_batched: bool) -> Option<Cache> {
        let cache = self.client.answer_cache()?;
        // An answer from a part of a document must be held, whatever an equal text has given.
        let is_allowed = !self.is_uncached
            && self.task.unread.is_empty()
            && compatibility::allows_cache(self, is_batched);
        is_allowed.then(|| cache.clone())
    }

    /// Returns the hash of the input for an audit record. To save the hashing, it returns an empty
    /// string if the run will have no such record.
    fn input_digest(&self) -> String {
        // A run with tools may be resumed by a client that does write audit records.
        let is_needed = !self.client.hooks().on_audit.is_empty() || !self.tools.is_empty();
        if is_needed {
            self.input.digest()
        } else {
            String::new()
        }
    }

    /// Returns the chunks' size, their overlap and whether conflicts are resolved, as the stored
    /// hashes have them. Returns `None` if the call is not chunked.
    pub(super) fn chunk_settings(&self) -> Option<[serde_json::Value; 3]> {
        #[cfg(feature = "chunks")]
        if let Some(chunks) = self.chunks {
            return Some([
                chunks.chars.into(),
                chunks.overlap.into(),
                chunks.resolves_conflicts.into(),
            ]);
        }
        None
    }

    /// Returns the `provider:model` that the call asks first.
    #[cfg(any(feature = "eval", feature = "provider-batch"))]
    pub(super) fn first_model_id(&self) -> String {
        let named = self.task.settings.model.clone();
        named.unwrap_or_else(|| self.client.model().profile().id())
    }

    /// Validates the call's setup, and returns its models in the order in which they are tried.
    pub(super) fn checked_models(&self) -> Result<Vec<Arc<dyn Model>>, Failure> {
        if let Some(failure) = &self.setup_error {
            return Err(failure.clone());
        }
        self.task.validate()?;
        compatibility::check(self, false)?;
        #[cfg(feature = "chunks")]
        if let Some(problem) = self.chunks.and_then(|chunks| chunks.config_error()) {
            return Err(Failure::config(problem));
        }

        for precondition in &self.preconditions {
            let schema = self.task.contract.schema(Dialect::OpenAi);
            precondition(schema, &self.task.definitions(Dialect::OpenAi))
                .map_err(Failure::config)?;
        }
        if self.resume.is_none() {
            self.task.check_idempotency_keys()?;
            self.input.validate(self.task.limits.input_bytes)?;
        }
        self.client.check_fallback_budgets(&self.task.limits)?;

        let models = self.client.fallback_chain(&self.task.settings)?;
        self.check_thresholds(models[0].profile())?;
        self.check_prices(&models)?;
        Ok(models)
    }

    /// Validates the call's setup, and also what the machine would refuse at its start: a wrong
    /// path of `choices`, or a mode that a model lacks.
    pub(super) fn vet(&self) -> Result<(), Failure> {
        let models = self.checked_models()?;
        // A resumed call gets its choices and its mode from the checkpoint.
        if self.resume.is_some() {
            return Ok(());
        }

        let contract = self.task.narrowed_contract()?;
        for model in &models {
            Plan::choose(model.profile(), &contract, &self.task.settings, false)?;
        }
        Ok(())
    }

    /// Fails if a price is not valid, or if the call has a spending cap and a model has no price.
    fn check_prices(&self, models: &[Arc<dyn Model>]) -> Result<(), Failure> {
        let prices = self.client.known_prices();
        if let Some(problem) = prices.problem() {
            return Err(Failure::config(problem));
        }

        let batch_cap = self.batch_limits.as_ref().and_then(BatchLimits::max_cost);
        for max_cost in self.task.limits.cost.into_iter().chain(batch_cap) {
            prices.validate_cap(max_cost, models)?;
        }
        Ok(())
    }
}
