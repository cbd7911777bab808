//! The embedded model: a quantized Llama on the CPU, whose every token is held to a grammar.

mod cache;
mod calls;
mod cancel;
mod checkpoint;
mod convert;
mod distinct;
mod engine;
mod explain;
mod fork;
mod grammar;
mod hub;
mod lark;
mod linear;
mod llama;
mod quote;
mod sample;
mod source;
mod template;
mod vocabulary;

use std::sync::Arc;

use tokio::sync::{Mutex, OnceCell, mpsc, oneshot};
use tokio::task::{JoinError, spawn_blocking};

use self::calls::Piece;
use self::cancel::unless_dropped;
use self::engine::Engine;
use self::source::Source;
use crate::model::{BoxFuture, Delta, Effort, Failure, Forcing, Model, Profile, Reply, Request, Sink};
use crate::schema::Dialect;

pub(crate) struct Local {
    profile: Profile,
    source: Source,
    engine: OnceCell<Arc<Mutex<Engine>>>,
}

impl Local {
    /// `source` is `OWNER/REPO`, a folder or a GGUF file. Nothing is read or downloaded yet.
    pub(crate) fn new(source: &str) -> Result<Self, Failure> {
        let mut profile = Profile::new("local", source);
        profile.dialect = Dialect::Local;
        profile.shows_schema = false;
        profile.schema_with_tools = false;
        profile.forcing = Forcing::Named;
        profile.efforts = vec![Effort::Off];
        Ok(Self { profile, source: Source::parse(source)?, engine: OnceCell::new() })
    }

    async fn engine(&self) -> Result<&Arc<Mutex<Engine>>, Failure> {
        let load = || async {
            let source = self.source.clone();
            // Nothing is sent: the channel closes when this future is dropped.
            let (waiting, _waiter) = oneshot::channel::<()>();
            let task = spawn_blocking(move || source.load(&|| unless_dropped(waiting.is_closed())));
            Ok::<_, Failure>(Arc::new(Mutex::new(task.await.map_err(crashed)??)))
        };
        self.engine.get_or_try_init(load).await
    }

    async fn answer(&self, request: &Request, sink: Option<Sink<'_>>) -> Result<Reply, Failure> {
        // Requests queue here, where waiting takes no thread.
        let mut engine = Arc::clone(self.engine().await?).lock_owned().await;
        let request = request.clone();
        // The cap on output tokens bounds what this can hold.
        let (sender, mut pieces) = mpsc::unbounded_channel();
        let task = spawn_blocking(move || {
            let emit = |piece: Piece| unless_dropped(sender.send(piece).is_err());
            engine.answer(&request, &emit, &|| unless_dropped(sender.is_closed()))
        });
        while let Some(piece) = pieces.recv().await {
            let Some(sink) = sink else { continue };
            match &piece.tool {
                Some(name) => sink(Delta::Arguments { index: 0, name, text: &piece.text }),
                None => sink(Delta::Text(&piece.text)),
            }
        }
        let mut reply = task.await.map_err(crashed)??;
        reply.model = Some(self.profile.model.clone());
        Ok(reply)
    }
}

impl Model for Local {
    fn profile(&self) -> &Profile {
        &self.profile
    }

    fn prepare(&self) -> BoxFuture<'_, Result<(), Failure>> {
        Box::pin(async move { self.engine().await.map(|_| ()) })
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
    Failure::config(format!("the local model stopped unexpectedly: {error}")).caused_by(error)
}
