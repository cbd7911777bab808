//! A mock model that answers from a script, for tests that need no network.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use crate::Client;
use crate::model::{
    BoxFuture, Delta, Failure, Message, Model, Origin, Profile, Reply, Request, Sink,
};
use crate::provider::split;

/// The function that gives the reply or the failure for each request.
type Script = dyn Fn(&Request) -> Result<Reply, Failure> + Send + Sync;

/// A model that answers from a script and keeps the requests. Clones share the script and the
/// requests. It answers for any model that a call or a bundle names.
///
/// ```
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// use structout_runtime::testing::Scripted;
///
/// let model = Scripted::texts([r#"{"value": 300}"#, r#"{"value": 30}"#]);
/// assert_eq!(model.client().extract::<u8>("thirty").await.unwrap(), 30);
/// assert_eq!(model.requests().len(), 2);
/// # }
/// ```
#[derive(Clone)]
#[must_use]
#[doc(alias = "mock", alias = "FunctionModel", alias = "TestModel")]
pub struct Scripted {
    profile: Profile,
    script: Arc<Script>,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Scripted {
    /// Gives these replies and failures in order. A request past the end is a `Config` error.
    pub fn new(script: impl IntoIterator<Item = Result<Reply, Failure>>) -> Self {
        let script = Mutex::new(VecDeque::from_iter(script));
        Self::from_fn(move |request| {
            let next = script
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .pop_front();
            next.unwrap_or_else(|| Err(out_of_replies(request)))
        })
    }

    /// Gives these texts in order.
    pub fn texts(texts: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::new(texts.into_iter().map(|text| Ok(Reply::text(text))))
    }

    /// Answers each request with a function of it.
    pub fn from_fn(
        script: impl Fn(&Request) -> Result<Reply, Failure> + Send + Sync + 'static,
    ) -> Self {
        let mut profile = Profile::new("scripted", "model");
        profile.images = true;
        profile.pdfs = true;
        Self {
            profile,
            script: Arc::new(script),
            requests: Arc::default(),
        }
    }

    /// Claims another name or other abilities. By default it is `scripted:model`, and can do
    /// everything but give logprobs and run batches.
    pub fn with_profile(self, profile: Profile) -> Self {
        Self { profile, ..self }
    }

    /// Returns a client for this model.
    pub fn client(&self) -> Client {
        Client::from_model(self.clone())
    }

    /// Returns the requests that the model has received so far.
    pub fn requests(&self) -> Vec<Request> {
        self.requests
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }
}

/// Returns the failure for a request past the script's end, with what the model was told of its last
/// reply, since that is most often why there is one more request.
fn out_of_replies(request: &Request) -> Failure {
    let feedback = match request.messages.last() {
        Some(Message::User(turn)) if turn.origin == Origin::Feedback => turn.text.clone(),
        Some(Message::ToolResults(results)) => {
            let errors = results.iter().filter(|result| result.is_error);
            errors.map(|result| &*result.content).collect()
        }
        _ => String::new(),
    };

    let mut message = "the script has no reply left for this request; add one".to_owned();
    if !feedback.is_empty() {
        message += &format!(", or correct the last, which got this feedback: {feedback}");
    }
    Failure::config(message)
}

/// Passes a reply to a sink four characters at a time.
pub(super) fn simulate_stream(reply: &Reply, sink: Sink<'_>) {
    fn pieces(mut text: &str) -> impl Iterator<Item = &str> {
        std::iter::from_fn(move || {
            let fifth = text.char_indices().nth(4);
            let (piece, rest) = text.split_at(fifth.map_or(text.len(), |(index, _)| index));
            text = rest;
            Some(piece).filter(|piece| !piece.is_empty())
        })
    }

    for text in pieces(&reply.turn.text) {
        sink(Delta::Text(text));
    }
    for (index, call) in reply.turn.calls.iter().enumerate() {
        let name = &call.name;
        for text in pieces(&call.arguments) {
            sink(Delta::Arguments { index, name, text });
        }
    }
}

impl Model for Scripted {
    fn profile(&self) -> &Profile {
        &self.profile
    }

    fn sibling(&self, id: &str) -> Option<Result<Arc<dyn Model>, Failure>> {
        Some(split(id).map(|(provider, model)| {
            let mut named = self.clone();
            named.profile.provider = provider.to_owned();
            named.profile.model = model.to_owned();
            Arc::new(named) as _
        }))
    }

    fn send<'a>(
        &'a self,
        request: &'a Request,
        sink: Option<Sink<'a>>,
    ) -> BoxFuture<'a, Result<Reply, Failure>> {
        Box::pin(async move {
            self.requests
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .push(request.clone());

            let reply = (self.script)(request)?;
            if let Some(sink) = sink {
                simulate_stream(&reply, sink);
            }
            Ok(reply)
        })
    }
}

impl std::fmt::Debug for Scripted {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Scripted")
            .field("profile", &self.profile)
            .finish_non_exhaustive()
    }
}
