//! Provider-neutral requests and replies, and the [`Model`] trait that turns one into the other.

mod effort;
mod failure;
mod media;
mod message;
mod neighbours;
mod profile;
mod reply;
mod request;

use std::any::Any;
use std::pin::Pin;

pub use effort::Effort;
pub use failure::{ErrorKind, Failure};
pub use media::{Media, MediaSource};
pub use message::{AssistantTurn, Message, Native, Origin, ToolCall, ToolResult, UserTurn};
pub use profile::{Forcing, Mode, Profile};
pub use reply::{Finish, Reply, Token, Usage};
pub use request::{Format, PromptCache, Request, ToolChoice, estimate_tokens};

/// A boxed future that can move between threads.
pub type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// Receives a streamed reply piece by piece.
pub type Sink<'a> = &'a (dyn Fn(Delta<'_>) + Send + Sync);

/// One piece of a streamed reply. Reasoning is never sent as a delta.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Delta<'a> {
    /// The next part of the reply's text.
    Text(&'a str),
    /// The next part of one tool call's arguments.
    Arguments {
        /// The call's position among the reply's calls.
        index: usize,
        /// The tool being called.
        name: &'a str,
        /// The new part of the arguments' JSON.
        text: &'a str,
    },
}

/// A language model that answers one request at a time, with no retries of its own.
///
/// ```
/// use structout_runtime::Client;
/// use structout_runtime::model::{
///     BoxFuture, Failure, Message, Model, Profile, Reply, Request, Sink,
/// };
///
/// /// Answers with the number of words in the last turn.
/// struct WordCounter(Profile);
///
/// impl Model for WordCounter {
///     fn profile(&self) -> &Profile {
///         &self.0
///     }
///
///     fn send<'a>(
///         &'a self,
///         request: &'a Request,
///         _sink: Option<Sink<'a>>,
///     ) -> BoxFuture<'a, Result<Reply, Failure>> {
///         Box::pin(async move {
///             let words = match request.messages.last() {
///                 Some(Message::User(turn)) => turn.text.split_whitespace().count(),
///                 _ => 0,
///             };
///             Ok(Reply::text(format!(r#"{{"value": {words}}}"#)))
///         })
///     }
/// }
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), structout_runtime::Error> {
/// let client = Client::from_model(WordCounter(Profile::new("mine", "word-counter")));
/// assert_eq!(client.extract::<u32>("one two three").await?, 3);
/// # Ok(())
/// # }
/// ```
#[doc(alias = "CompletionModel", alias = "LLM", alias = "backend")]
pub trait Model: Any + Send + Sync {
    /// Returns the description of what this model can do.
    fn profile(&self) -> &Profile;

    /// Gets ready, such as by loading weights. It is awaited before every request, so it should
    /// return at once when there is nothing left to do. That time does not count toward the run's
    /// deadline.
    fn prepare(&self) -> BoxFuture<'_, Result<(), Failure>> {
        Box::pin(std::future::ready(Ok(())))
    }

    /// Returns true if the model would answer this request from a stored reply, such as a
    /// recording. No rate limit or spending cap then applies to the request.
    fn has_reply(&self, _request: &Request) -> bool {
        false
    }

    /// Returns the model that answers a call which names another `provider:model`, if this one can
    /// stand in for that or reach it. Otherwise such a call is a `Config` error.
    fn sibling(&self, _id: &str) -> Option<Result<std::sync::Arc<dyn Model>, Failure>> {
        None
    }

    /// Sends one request. With a `sink`, the reply is also passed to it as it grows; a model that
    /// cannot stream may ignore it. Dropping the future cancels the request.
    fn send<'a>(
        &'a self,
        request: &'a Request,
        sink: Option<Sink<'a>>,
    ) -> BoxFuture<'a, Result<Reply, Failure>>;
}
