//! The embedded model: a quantized transformer on the CPU, with constrained decoding.
//!
//! [`Local`] is the entry point. A request goes through these modules in order:
//!
//! 1. `loading` downloads and converts the model at the first request, and `engine` holds it.
//! 2. `prompt` renders the chat template and tokenizes the result.
//! 3. `grammar` compiles the schema and the tools into the grammar that the reply must match.
//! 4. `scheduler` runs forward passes for all requests, with continuous batching and a prefix
//!    cache. The forward pass itself and the KV cache are in `structout-transformer`.
//! 5. `generation` turns each request's logits into tokens, and drafts tokens for speculative
//!    decoding.

mod cancel;
mod engine;
mod error;
mod generation;
mod grammar;
mod loading;
mod prompt;
mod scheduler;

use std::sync::Arc;
use std::sync::mpsc::Sender;

use structout_core::model::{
    BoxFuture, ErrorKind, Failure, Forcing, Model, Profile, Reply, Request, Sink,
};
use structout_core::schema::Dialect;
use tokio::sync::{Mutex, OnceCell, mpsc, oneshot};
use tokio::task::{JoinError, spawn_blocking};

use self::cancel::Cancellation;
use self::engine::Engine;
use self::generation::Generator;
use self::loading::ModelSource;
use self::scheduler::{Event, Job};

const CRASHED: &str = "the local model stopped unexpectedly";

/// A model that runs in this process.
pub struct Local {
    profile: Profile,
    source: ModelSource,
    loaded: OnceCell<Loaded>,
}

/// A model that is in memory, with its scheduler thread running.
struct Loaded {
    engine: Arc<Engine>,
    jobs: Sender<Job>,
    /// The lock that lets only one request be tokenized at a time, so that requests keep their
    /// order and leave the cores to the model.
    submit_lock: Mutex<()>,
}

impl Local {
    /// Names a model by `OWNER/REPO`, a folder or a GGUF file. Nothing is read or downloaded yet.
    pub fn new(source: &str) -> Result<Self, Failure> {
        let mut profile = Profile::new("local", source);
        profile.dialect = Dialect::Local;
        // The grammar only constrains the reply, so the prompt has to show the schema. A schema's
        // grammar also leaves no room for a tool call.
        profile.shows_schema = false;
        profile.schema_with_tools = false;
        profile.forcing = Forcing::Named;
        profile.probabilities = true;

        Ok(Self {
            profile,
            source: ModelSource::parse(source)?,
            loaded: OnceCell::new(),
        })
    }

    /// Returns the loaded model, and loads it first if no earlier call has.
    async fn loaded(&self) -> Result<&Loaded, Failure> {
        self.loaded
            .get_or_try_init(|| Loaded::load(self.source.clone()))
            .await
    }

    /// Generates the reply to `request`, and streams it to `sink` if there is one.
    async fn generate(&self, request: &Request, sink: Option<Sink<'_>>) -> Result<Reply, Failure> {
        let mut events = self.loaded().await?.submit(request).await?;

        while let Some(event) = events.recv().await {
            match event {
                Event::Delta(delta) => {
                    if let Some(sink) = sink {
                        sink(delta.as_delta());
                    }
                }
                Event::End(result) => {
                    let mut reply = (*result)?;
                    reply.model = Some(self.profile.model.clone());
                    return Ok(reply);
                }
            }
        }
        // The scheduler dropped the job without ending it, which only a panic does.
        Err(Failure::new(ErrorKind::Internal, CRASHED))
    }
}

impl Loaded {
    /// Loads the model on a blocking thread, which stops early if this future is dropped.
    async fn load(source: ModelSource) -> Result<Self, Failure> {
        let (sender, _cancel_on_drop) = oneshot::channel();
        let cancellation = Cancellation::when_closed(sender);
        let task = spawn_blocking(move || source.load(&cancellation));
        let engine = Arc::new(task.await.map_err(crashed)??);

        Ok(Self {
            jobs: scheduler::start(Arc::clone(&engine))?,
            engine,
            submit_lock: Mutex::new(()),
        })
    }

    /// Queues a request for the scheduler, and returns its events. Dropping them cancels it.
    async fn submit(&self, request: &Request) -> Result<mpsc::UnboundedReceiver<Event>, Failure> {
        let _guard = self.submit_lock.lock().await;
        let engine = Arc::clone(&self.engine);
        let request = request.clone();
        let task = spawn_blocking(move || Generator::new(&engine, &request));
        let generator = task.await.map_err(crashed)??;

        // The cap on output tokens bounds what this channel can hold.
        let (sender, events) = mpsc::unbounded_channel();
        // A job that cannot be sent is dropped, which closes its channel.
        let _ = self.jobs.send(Job::new(generator, sender));
        Ok(events)
    }
}

impl Model for Local {
    fn profile(&self) -> &Profile {
        &self.profile
    }

    fn prepare(&self) -> BoxFuture<'_, Result<(), Failure>> {
        Box::pin(async move { self.loaded().await.map(|_| ()) })
    }

    fn send<'a>(
        &'a self,
        request: &'a Request,
        sink: Option<Sink<'a>>,
    ) -> BoxFuture<'a, Result<Reply, Failure>> {
        Box::pin(self.generate(request, sink))
    }
}

/// Returns the failure for a blocking task that panicked or was cancelled.
fn crashed(error: JoinError) -> Failure {
    Failure::new(ErrorKind::Internal, format!("{CRASHED}: {error}")).caused_by(error)
}
