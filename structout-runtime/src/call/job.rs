//! A call without its output type, and how it becomes a run.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use structout_core::schema::SharedContract;

use crate::client::Client;
use crate::model::{Failure, Model};
use crate::run::admission::{Admission, BatchLimits};
use crate::run::feed::Feed;
use crate::run::{Checkpoint, Driver, Input, Lineup, Machine, Means, Opening, Recall, Task};
use crate::schema::{Dialect, Schema, ToolDefinition};
use crate::tool::{AnyTool, ToolSpec};

pub(super) type Precondition =
    dyn Fn(&Schema, &[ToolDefinition]) -> Result<(), String> + Send + Sync;

#[derive(Clone)]
pub(super) struct Job {
    pub(super) client: Client,
    pub(super) task: Task,
    pub(super) input: Input,
    /// The bodies and policies of the task's tools.
    pub(super) tools: Vec<Arc<dyn AnyTool>>,
    pub(super) preconditions: Vec<Arc<Precondition>>,
    /// The limits of the `Batch` that this call belongs to, if any.
    pub(super) batch: Option<BatchLimits>,
    pub(super) is_uncached: bool,
    /// Its requests go to a provider's batch service.
    pub(super) is_batched: bool,
    #[cfg(feature = "chunks")]
    pub(super) chunks: Option<crate::Chunks>,
    pub(super) resume: Option<Box<Checkpoint>>,
    /// The structure that its bundle is bound to, which a Rust type and its exported schema have in common.
    pub(super) structure: Option<String>,
    /// The first mistake in the builder's calls.
    pub(super) mistake: Option<Failure>,
}

/// The standard library's hashers are keyed from the system's randomness.
fn new_run_id() -> String {
    let random = RandomState::new();
    format!("{:016x}{:016x}", random.hash_one(0), random.hash_one(1))
}

impl Job {
    pub(super) fn new(client: Client, contract: SharedContract, text: String) -> Self {
        Self {
            task: client.task(contract),
            client,
            input: Input {
                text,
                ..Input::default()
            },
            tools: Vec::new(),
            preconditions: Vec::new(),
            batch: None,
            is_uncached: false,
            is_batched: false,
            #[cfg(feature = "chunks")]
            chunks: None,
            resume: None,
            structure: None,
            mistake: None,
        }
    }

    /// A call that cannot work is a run too, which has failed already, so that hooks hear of it.
    pub(super) fn start(mut self, feed: Option<Arc<Feed>>) -> Driver {
        if let Some(checkpoint) = &mut self.resume {
            checkpoint.impose_on(&mut self.task, &self.input);
            self.task.redescribe();
        }
        if self.task.run_id.is_empty() {
            self.task.run_id = new_run_id();
        }
        let recall = self.recall();
        let hooks = self.client.hooks().clone();
        // Only an audit record shows the digest, and a run with tools may be resumed by a client that writes one.
        let needs_digest = !hooks.on_audit.is_empty() || !self.tools.is_empty();
        let input_digest = if needs_digest {
            self.input.digest()
        } else {
            String::new()
        };
        #[cfg(feature = "chunks")]
        let chunked = self.chunks.map(|chunks| chunks.of(&mut self.input));
        let admission = Admission::new(
            &self.task.limits,
            self.client.limiters().clone(),
            self.batch.clone(),
        );
        let (models, opening) = match (self.vetted_models(), self.resume) {
            (Ok(models), Some(checkpoint)) => (models, Opening::Resume(checkpoint)),
            (Ok(models), None) => (models, Opening::Begin(Box::new(self.input))),
            (Err(failure), _) => (vec![self.client.model()], Opening::Refuse(failure)),
        };

        let lineup = Lineup {
            profiles: models.iter().map(|model| model.profile().clone()).collect(),
            falls_back_on: self.client.falls_back_on().to_vec(),
            streamed: feed.is_some(),
            tariffs: self.client.known_prices().tariffs(&models, self.is_batched),
        };
        let machine = Machine::new(self.task, lineup, opening, input_digest);
        let means = Means {
            models,
            tools: self.tools,
            hooks,
            feed,
            admission,
        };
        let driver = Driver::new(machine, means).with_recall(recall);
        #[cfg(feature = "chunks")]
        let driver = driver.in_chunks(chunked);
        driver
    }

    fn recall(&self) -> Option<Box<Recall>> {
        let cache = self.client.answer_cache()?;
        let must_run = !self.task.tools.iter().all(ToolSpec::is_cacheable);
        if must_run || self.is_uncached || self.resume.is_some() {
            return None;
        }
        #[cfg(feature = "chunks")]
        let chunks = self
            .chunks
            .map(|chunks| serde_json::json!([chunks.chars, chunks.overlap, chunks.settles]));
        #[cfg(not(feature = "chunks"))]
        let chunks = None;
        Some(Box::new(Recall {
            cache: cache.clone(),
            chunks,
        }))
    }

    pub(super) fn vetted_models(&self) -> Result<Vec<Arc<dyn Model>>, Failure> {
        if let Some(mistake) = &self.mistake {
            return Err(mistake.clone());
        }
        self.task.vet()?;
        #[cfg(feature = "chunks")]
        self.chunks
            .iter()
            .try_for_each(|chunks| chunks.vet(&self.task, &self.input))?;
        for holds in &self.preconditions {
            let dialect = Dialect::OpenAi;
            holds(
                self.task.contract.schema(dialect),
                &self.task.definitions(dialect),
            )
            .map_err(Failure::config)?;
        }
        if self.resume.is_none() {
            self.task.vet_keys()?;
            self.input.vet(self.task.limits.input_bytes)?;
        }
        self.client.vet_budget(&self.task.limits)?;
        let models = self.client.line_up(&self.task.settings)?;
        self.vet_thresholds(models[0].profile())?;
        self.vet_prices(&models)?;
        Ok(models)
    }

    fn vet_prices(&self, models: &[Arc<dyn Model>]) -> Result<(), Failure> {
        let prices = self.client.known_prices();
        if let Some(problem) = prices.problem() {
            return Err(Failure::config(problem));
        }
        for most in self.task.limits.cost.into_iter().chain(
            self.batch
                .as_ref()
                .and_then(|batch| batch.budget.as_ref()?.max_cost()),
        ) {
            prices.vet_cap(most, models)?;
        }
        Ok(())
    }
}
