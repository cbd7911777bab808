//! The embedded model: a quantized transformer on the CPU, whose every token is held to a grammar.

mod bare;
mod cache;
mod calls;
mod cancel;
mod chances;
mod checkpoint;
mod checksum;
mod convert;
mod distinct;
mod engine;
mod explain;
mod fork;
mod grammar;
mod guess;
mod hub;
mod lark;
mod neighbours;
mod options;
mod prefixes;
mod quote;
mod respell;
mod sample;
mod scheduler;
mod source;
mod template;
mod thought;
mod turns;
mod vocabulary;
mod writer;

use std::sync::Arc;
use std::sync::mpsc::Sender;

use structout_core::model::{
    BoxFuture, Delta, Failure, Forcing, Model, Profile, Reply, Request, Sink,
};
use structout_core::schema::Dialect;
use tokio::sync::{Mutex, OnceCell, mpsc, oneshot};
use tokio::task::{JoinError, spawn_blocking};

use self::cancel::unless_dropped;
use self::engine::Engine;
use self::scheduler::{Event, Job};
use self::source::Source;
use self::writer::Writer;

const CRASHED: &str = "the local model stopped unexpectedly";

/// A model that runs in this process.
pub struct Local {
    profile: Profile,
    source: Source,
    running: OnceCell<Running>,
}

struct Running {
    engine: Arc<Engine>,
    jobs: Sender<Job>,
    /// Requests are tokenized one at a time, so that they keep their order and leave the cores to the model.
    entrance: Mutex<()>,
}

impl Local {
    /// `source` is `OWNER/REPO`, a folder or a GGUF file. Nothing is read or downloaded yet.
    pub fn new(source: &str) -> Result<Self, Failure> {
        let mut profile = Profile::new("local", source);
        profile.dialect = Dialect::Local;
        profile.shows_schema = false;
        profile.schema_with_tools = false;
        profile.forcing = Forcing::Named;
        profile.probabilities = true;
        Ok(Self {
            profile,
            source: Source::parse(source)?,
            running: OnceCell::new(),
        })
    }

    async fn running(&self) -> Result<&Running, Failure> {
        let load = || async {
            let source = self.source.clone();
            // Nothing is sent: the channel closes when this future is dropped.
            let (waiting, _waiter) = oneshot::channel::<()>();
            let task = spawn_blocking(move || source.load(&|| unless_dropped(waiting.is_closed())));
            let engine = Arc::new(task.await.map_err(crashed)??);
            Ok(Running {
                jobs: scheduler::start(Arc::clone(&engine))?,
                engine,
                entrance: Mutex::new(()),
            })
        };
        self.running.get_or_try_init(load).await
    }

    async fn answer(&self, request: &Request, sink: Option<Sink<'_>>) -> Result<Reply, Failure> {
        let running = self.running().await?;
        let entrance = running.entrance.lock().await;
        let engine = Arc::clone(&running.engine);
        let request = request.clone();
        let writer = spawn_blocking(move || Writer::new(&engine, &request))
            .await
            .map_err(crashed)??;
        // The cap on output tokens bounds what this can hold.
        let (sender, mut events) = mpsc::unbounded_channel();
        // A job that cannot be sent is dropped, which ends its events.
        let _ = running.jobs.send(Job::new(writer, sender));
        drop(entrance);

        while let Some(event) = events.recv().await {
            match (event, sink) {
                (Event::End(end), _) => {
                    let mut reply = (*end)?;
                    reply.model = Some(self.profile.model.clone());
                    return Ok(reply);
                }
                (Event::Piece(piece), Some(sink)) => sink(match &piece.tool {
                    Some(name) => Delta::Arguments {
                        index: 0,
                        name,
                        text: &piece.text,
                    },
                    None => Delta::Text(&piece.text),
                }),
                (Event::Piece(_), None) => {}
            }
        }
        Err(Failure::config(CRASHED))
    }
}

impl Model for Local {
    fn profile(&self) -> &Profile {
        &self.profile
    }

    fn prepare(&self) -> BoxFuture<'_, Result<(), Failure>> {
        Box::pin(async move { self.running().await.map(|_| ()) })
    }

    fn send<'a>(
        &'a self,
        request: &'a Request,
        sink: Option<Sink<'a>>,
    ) -> BoxFuture<'a, Result<Reply, Failure>> {
        Box::pin(self.answer(request, sink))
    }
}

fn crashed(error: JoinError) -> Failure {
    Failure::config(format!("{CRASHED}: {error}")).caused_by(error)
}
