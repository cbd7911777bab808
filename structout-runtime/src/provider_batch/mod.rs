//! Many calls through a provider's batch service, at half the price. See the
//! [guide](crate::guide::batches).

// A part is a sub-batch: one batch at the provider or, offline, one file of requests. In a step, a
// call is started anew and runs as far as its stored results allow. A pass gives each call its
// step. A round fetches the results, makes a pass, and sends the new requests.
//
// Each of these files uses only those before it, and the `ProviderBatch` of this one:
//
// 1. `ledger` keeps the state on disk, `lock` guards it, and `remote` reaches the provider.
// 2. `mailbox` and `pass` let each call take a step, and queue its next requests.
// 3. `cleanup` deletes data at the provider, and `send` turns the queue into parts.
// 4. `results` stores results, `search` finds an unconfirmed part, and `poll` follows the parts.
// 5. `rounds` repeats those steps, and `cancel` and `status` add the other public methods.
mod cancel;
mod cleanup;
mod ledger;
mod lock;
mod mailbox;
mod pass;
mod poll;
mod remote;
mod results;
mod rounds;
mod search;
mod send;
mod status;

use std::fmt::{self, Display};
use std::fs::DirBuilder;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{Stream, TryStreamExt};
pub use status::{Part, Status};

use self::ledger::Ledger;
use self::pass::Revisit;
use self::remote::service;
use self::rounds::Rounds;
use crate::file::file_failure;
use crate::model::{Failure, Model};
use crate::provider::{Api, BatchService};
use crate::{Client, Error, Extract, LlmOutput, Outcome};

/// A call's id, and its result.
pub type Ended<K, T> = (K, Result<Outcome<T>, Error>);

/// Calls that go to OpenAI's, Anthropic's or Gemini's batch service, and the folder that holds
/// their state.
///
/// A call's checks are code, so the folder cannot hold the calls themselves. Give them again, with
/// the same ids, each time. The folder knows what has been sent, and giving a call again does not
/// send it again.
///
/// ```no_run
/// use futures_util::{StreamExt, TryStreamExt, stream};
/// use structout_runtime::{Client, ProviderBatch};
///
/// # async fn example(messages: Vec<(u64, String)>) -> Result<(), structout_runtime::Error> {
/// let client = Client::new("anthropic:MODEL")?;
/// let calls = || stream::iter(&messages).map(|(id, text)| (id, client.extract::<bool>(text)));
/// let batch = ProviderBatch::open(&client, "spam").await?;
/// let mut results = batch.run(calls);
/// while let Some((id, result)) = results.try_next().await? {
///     println!("{id}: {:?}", result.map(|outcome| outcome.value));
/// }
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
#[must_use]
#[doc(alias("BatchApi", "MessageBatch", "BatchJob", "BatchProcessor"))]
pub struct ProviderBatch {
    client: Client,
    folder: PathBuf,
    /// The database in the folder.
    ledger: Ledger,
    is_offline: bool,
    max_cost: Option<f64>,
    /// The most requests in one sub-batch.
    part_size: u64,
    poll_interval: Duration,
    /// How long an unconfirmed part is searched for, before its requests are sent again.
    grace: Duration,
}

impl ProviderBatch {
    /// Opens the folder, or creates it so that only its owner can read it. Nothing is sent.
    ///
    /// # Errors
    /// `Storage` if the folder cannot be used, or a newer release has written it.
    pub async fn open(client: &Client, folder: impl AsRef<Path>) -> Result<Self, Error> {
        let folder = folder.as_ref().to_owned();
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder
            .recursive(true)
            .create(&folder)
            .map_err(file_failure(&folder))?;
        let folder = std::path::absolute(&folder).map_err(file_failure(&folder))?;

        Ok(Self {
            client: client.clone(),
            ledger: Ledger::open(&folder.join("state.db")).await?,
            folder,
            is_offline: false,
            max_cost: None,
            part_size: u64::MAX,
            poll_interval: Duration::from_secs(60),
            grace: Duration::from_secs(120),
        })
    }

    /// Makes the batch use no network. Requests go to [files](Part::file) in OpenAI's line format,
    /// and their results come through [`ProviderBatch::read_results`].
    pub fn offline(mut self) -> Self {
        self.is_offline = true;
        self
    }

    /// Sends only what keeps the batch within this amount, at the client's
    /// [prices](Client::prices), even if every reply is as long as the call's `max_tokens`. Calls
    /// that do not fit wait for a later round, or end as `Budget`.
    ///
    /// The folder keeps the amount, until it is given another.
    pub fn max_cost(mut self, amount: f64) -> Self {
        self.max_cost = Some(amount);
        self
    }

    /// Puts at most this many requests in one of the provider's batches. The default is the
    /// provider's limit.
    pub fn part_size(mut self, requests: u64) -> Self {
        self.part_size = requests.max(1);
        self
    }

    /// Sets how often [`ProviderBatch::run`] polls the provider. The default is once a minute.
    pub fn poll_interval(mut self, time: Duration) -> Self {
        self.poll_interval = time;
        self
    }

    /// Sets how long a batch whose creation was not confirmed has to appear in the provider's list,
    /// before its requests are sent again. The default is 2 minutes. With too short a time, the
    /// requests can be paid for twice.
    pub fn grace(mut self, time: Duration) -> Self {
        self.grace = time;
        self
    }

    /// Yields each call's result once, and waits for the provider until all have one. `calls` is
    /// called again for each round of requests. The results of a round come in the calls' order.
    ///
    /// After an error or a crash, run it again. It then yields all results from the start.
    pub fn run<K, T, S>(
        &self,
        calls: impl FnMut() -> S,
    ) -> impl Stream<Item = Result<Ended<K, T>, Error>> + Unpin
    where
        K: Display,
        T: LlmOutput + Send,
        S: Stream<Item = (K, Extract<T>)>,
    {
        Rounds::until_done(self.clone(), calls).results()
    }

    /// Runs one round, and does not wait for the provider. The round fetches the
    /// [sub-batches](Part) that have ended, yields every result that there is, and then sends the
    /// new calls and the re-asks.
    pub fn collect<K, T, S>(
        &self,
        calls: S,
    ) -> impl Stream<Item = Result<Ended<K, T>, Error>> + Unpin
    where
        K: Display,
        T: LlmOutput + Send,
        S: Stream<Item = (K, Extract<T>)>,
    {
        Rounds::once(self.clone(), calls, Revisit::All).results()
    }

    /// Runs one round as [`ProviderBatch::collect`] does, but yields no results. It suits a process
    /// that then exits.
    ///
    /// # Errors
    /// `Config` before anything is sent if a batch cannot run one of the calls, or two have one id.
    /// Or the provider's error, after which it is safe to call this again.
    pub async fn submit<K, T, S>(&self, calls: S) -> Result<Status, Error>
    where
        K: Display,
        T: LlmOutput + Send,
        S: Stream<Item = (K, Extract<T>)>,
    {
        let mut results = pin!(Rounds::once(self.clone(), calls, Revisit::Failed).results());
        while results.try_next().await?.is_some() {}
        Ok(self.known_status().await?)
    }

    /// Returns the name that the ledger knows a model by: its id, with `#2` for the client's second
    /// model of that id, and so on.
    fn model_name(&self, model: &Arc<dyn Model>) -> String {
        let id = model.profile().id();
        let occurrence = self
            .client
            .models_with_id(&id)
            .position(|own| Arc::ptr_eq(own, model));
        match occurrence {
            None | Some(0) => id,
            Some(earlier) => format!("{id}#{}", earlier + 1),
        }
    }

    /// Returns the model of a [`model_name`](Self::model_name).
    fn model(&self, name: &str) -> Result<Arc<dyn Model>, Failure> {
        let numbered = name.rsplit_once('#').and_then(|(id, number)| {
            self.client
                .models_with_id(id)
                .nth(number.parse::<usize>().ok()?.checked_sub(1)?)
                .cloned()
        });
        numbered.map_or_else(|| self.client.model_by_id(name), Ok)
    }

    /// Returns a hash of the service's address and key. A part keeps it, because a key of another
    /// account cannot see the part's batch, which would then seem to be lost.
    async fn account(&self, service: BatchService<'_>) -> Result<String, Failure> {
        Ok(self.ledger.account(&service.credentials().await?))
    }

    /// Returns the model's service, or fails if this batch cannot send the model new requests.
    fn service_for_requests<'a>(&self, model: &'a dyn Model) -> Result<BatchService<'a>, Failure> {
        let service = service(model)?;
        let problem = match (self.is_offline, service.api()) {
            (true, Api::Responses | Api::Chat) => return Ok(service),
            (true, _) => "does not use OpenAI's format, so its requests cannot go to a file",
            (false, _) if model.profile().has_batches => return Ok(service),
            (false, _) => {
                "has no batch service here; use openai, anthropic or gemini, or work offline with \
                 files"
            }
        };
        Err(Failure::config(format!(
            "{} {problem}",
            model.profile().id()
        )))
    }
}

impl fmt::Debug for ProviderBatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ProviderBatch")
            .field("folder", &self.folder)
            .finish_non_exhaustive()
    }
}
