//! Streamed calls, which report what changes as the reply grows.

mod items;
mod nodes;
mod partial;
mod partials;
mod serialize;

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures_util::Stream;
pub use items::{Item, Items};
pub use partial::Partial;
pub use partials::{Partials, Update};
use serde::Serialize;
use serde_json::Value as Json;
use structout_core::decode::Decoder;
use structout_core::json::equal_with;
use structout_core::reader::{self, JsonReader};
use structout_core::tree::{Style, Tree};

use super::Extract;
use super::job::ReplyMode;
use crate::LlmOutput;
use crate::model::BoxFuture;
use crate::run::stream_queue::{ReplyChecks, Signal, StreamQueue};
use crate::run::{Error, Outcome};
use crate::tool::ToolRecord;

/// What a stream yields. Only `Done` has passed the checks.
///
/// It serializes as an object with a `type`, for a browser: see the
/// [guide](crate::guide::streaming#to-a-browser).
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "type", rename_all = "snake_case", bound = "T: Serialize")]
#[non_exhaustive]
#[allow(
    clippy::large_enum_variant,
    reason = "boxing the outcome would get in the way of matching"
)]
pub enum Event<T> {
    /// A string has grown.
    Text {
        /// The string's path in the JSON that the model writes, such as `items[1].title`.
        path: Arc<str>,
        /// The text that was added.
        text: String,
    },
    /// A value is complete. Read it with [`Streaming::partial`].
    Value {
        /// The value's path in the JSON that the model writes. It is empty for the whole reply.
        path: Arc<str>,
    },
    /// All so far is void, because of a re-ask, a retry, a false start or a repair. Clear the
    /// screen. What comes between the last restart and `Done` is the value.
    Restart,
    /// A tool has been allowed to run, and has started.
    ToolStarted {
        /// The call's id, which its record has too.
        id: String,
        /// The tool's name.
        name: String,
    },
    /// A tool call has been dealt with.
    #[serde(serialize_with = "serialize::tool")]
    Tool(ToolRecord),
    /// The checked value. It is the last event.
    #[serde(serialize_with = "serialize::outcome")]
    Done(Outcome<T>),
}

/// A streamed run. It ends in [`Event::Done`] or in an error, and dropping it closes the
/// connection.
///
/// ```
/// use structout_runtime::{stream::Event, testing::Scripted};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), structout_runtime::Error> {
/// let client = Scripted::texts([r#"{"value": "It has shipped."}"#]).client();
/// let mut stream = client.extract::<String>("Where is my order?").stream();
/// let mut screen = String::new();
/// while let Some(event) = stream.next().await {
///     match event? {
///         Event::Text { text, .. } => screen += &text,
///         Event::Restart => screen.clear(),
///         _ => {}
///     }
/// }
/// assert_eq!(screen, "It has shipped.");
/// # Ok(())
/// # }
/// ```
#[must_use = "nothing is sent until this is polled"]
pub struct Streaming<T> {
    /// The call's future, until it has ended.
    run: Option<BoxFuture<'static, Result<Outcome<T>, Error>>>,
    /// The call's result, which is held back until the queue has been emptied.
    result: Option<Result<Outcome<T>, Error>>,
    stream_queue: Arc<StreamQueue>,
    view: ReplyView,
}

// The run is boxed, and nothing else is ever pinned.
impl<T> Unpin for Streaming<T> {}

/// The reply so far, and how much of it the stream has yielded.
#[derive(Default)]
struct ReplyView {
    /// What is needed to check values of the reply. It is `None` until the first reply begins.
    checks: Option<ReplyChecks>,
    reader: JsonReader,
    /// The reader's events that have not been turned into `ReplyEvent`s yet.
    unread: VecDeque<reader::Event>,
    /// The offset of the JSON value that is being shown as the answer. A reply may have several.
    root: Option<usize>,
    /// The values that have begun and not ended, outermost first: where each starts, and its path.
    open: Vec<(usize, Arc<str>)>,
    /// True if anything has been yielded since the last restart.
    has_yielded: bool,
    /// True if a complete answer has been read, so that later brackets are prose.
    has_complete_answer: bool,
}

/// A step of the reply, which each kind of stream turns into its own items.
#[allow(clippy::large_enum_variant, reason = "it only passes an event on")]
enum ReplyEvent<T> {
    /// This event is passed on as it is.
    Event(Event<T>),
    /// A value has begun at this offset.
    Began { start: usize },
    /// The value that began at `start` has ended.
    Complete {
        start: usize,
        depth: usize,
        path: Arc<str>,
    },
    /// The run has accepted this answer, which may differ from what was streamed.
    Accepted(Tree),
}

/// Returns true if two scalars in wire form are one value, as `2` and `2.0` are. A
/// `serde_json::Value` is written as JSON inside a string, so such strings are compared as JSON.
fn is_same_scalar(a: &Json, b: &Json) -> bool {
    let inner = |value: &Json| {
        serde_json::from_str::<Json>(value.as_str().filter(|text| text.starts_with(['{', '[']))?)
            .ok()
    };
    a == b
        || (a.is_f64() || b.is_f64()) && a.as_f64() == b.as_f64()
        || inner(a).is_some_and(|a| Some(a) == inner(b))
}

impl ReplyView {
    /// Forgets the value that is being shown. Returns a restart if any of it was yielded, or if
    /// `forced`.
    fn reset<T>(&mut self, forced: bool) -> Option<ReplyEvent<T>> {
        self.root = None;
        self.has_complete_answer = false;
        self.open.clear();
        (std::mem::take(&mut self.has_yielded) || forced)
            .then_some(ReplyEvent::Event(Event::Restart))
    }

    /// Applies a signal from the run.
    fn apply_signal<T>(&mut self, signal: Signal) -> Option<ReplyEvent<T>> {
        match signal {
            Signal::Text(text) => {
                self.unread.extend(self.reader.feed(&text));
                None
            }
            Signal::ToolStarted { id, name } => {
                Some(ReplyEvent::Event(Event::ToolStarted { id, name }))
            }
            Signal::Tool(record) => Some(ReplyEvent::Event(Event::Tool(*record))),
            Signal::Accepted(answer) => Some(ReplyEvent::Accepted(answer)),
            Signal::Begin { checks, is_retry } => {
                self.checks = checks.or(self.checks.take());
                self.reader = JsonReader::streaming();
                self.reset(is_retry)
            }
        }
    }

    /// Starts over with the accepted answer, unless that is what has been shown. Returns a restart
    /// if anything else was yielded.
    fn restart_if_different<T>(&mut self, answer: &Tree) -> Option<ReplyEvent<T>> {
        let reply = answer.to_reply(self.checks.as_ref()?.contract.wrapper);
        let accepted = serde_json::from_str(&reply).unwrap_or_default();
        if self.open.is_empty()
            && let Some(root) = self.root
            && let Some(shown) = self.reader.value_at(root)
            && !shown.repeats_key()
            && equal_with(&shown.to_plain(Style::Verbatim), &accepted, is_same_scalar)
        {
            return None;
        }

        self.reader = JsonReader::streaming();
        self.unread = self.reader.feed(&reply).into();
        self.reset(false)
    }

    /// Applies an event of the JSON reader.
    fn apply_event<T>(&mut self, event: reader::Event) -> Option<ReplyEvent<T>> {
        match event {
            reader::Event::Retracted => self.reset(false),
            _ if self.has_complete_answer => None,
            reader::Event::Candidate(start) => {
                let restart = self.reset(false);
                self.root = Some(start);
                restart
            }
            reader::Event::Began { start, path } => {
                self.open.push((start, path.into()));
                Some(ReplyEvent::Began { start })
            }
            reader::Event::Grew(text) => {
                self.has_yielded = true;
                Some(ReplyEvent::Event(Event::Text {
                    path: self.open.last()?.1.clone(),
                    text,
                }))
            }
            reader::Event::Ended { start, depth } => {
                if depth == 0
                    && let Some(checks) = &self.checks
                {
                    let decoder = Decoder::new(&checks.contract);
                    self.has_complete_answer = self
                        .reader
                        .value_at(start)
                        .is_some_and(|tree| decoder.looks_like_answer(tree));
                }
                self.has_yielded = true;
                Some(ReplyEvent::Complete {
                    start,
                    depth,
                    path: self.open.pop()?.1,
                })
            }
        }
    }
}

impl<T: LlmOutput + Send> Extract<T> {
    /// Runs, and reports what changes as the reply grows.
    pub fn stream(self) -> Streaming<T> {
        let stream_queue = Arc::<StreamQueue>::default();
        Streaming {
            run: Some(Box::pin(
                self.drive(ReplyMode::Streamed(stream_queue.clone())),
            )),
            result: None,
            stream_queue,
            view: ReplyView::default(),
        }
    }
}

impl<T> Streaming<T> {
    /// Returns the next event, or `None` after the last.
    pub async fn next(&mut self) -> Option<Result<Event<T>, Error>> {
        futures_util::StreamExt::next(self).await
    }

    /// Returns the reply so far, borrowed and unchecked. It can be a few events ahead.
    pub fn partial(&self) -> Option<Partial<'_>> {
        Some(Partial::new(
            self.view.reader.value_at(self.view.root?)?,
            &self.view.open,
        ))
    }

    /// Polls for the next event. The run is polled only when all that it has sent has been read.
    fn poll_reply_event(
        &mut self,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<ReplyEvent<T>, Error>>> {
        loop {
            let event = if let Some(event) = self.view.unread.pop_front() {
                self.view.apply_event(event)
            } else if let Some(signal) = self.stream_queue.take(context.waker()) {
                self.view.apply_signal(signal)
            } else if let Some(run) = &mut self.run {
                match run.as_mut().poll(context) {
                    Poll::Ready(result) => {
                        self.run = None;
                        self.result = Some(result);
                    }
                    Poll::Pending if self.stream_queue.is_empty() => return Poll::Pending,
                    Poll::Pending => {}
                }
                None
            } else {
                return Poll::Ready(
                    self.result
                        .take()
                        .map(|result| Ok(ReplyEvent::Event(Event::Done(result?)))),
                );
            };
            if let Some(event) = event {
                return Poll::Ready(Some(Ok(event)));
            }
        }
    }
}

impl<T> Stream for Streaming<T> {
    type Item = Result<Event<T>, Error>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let stream = self.get_mut();
        while let Some(event) = ready!(stream.poll_reply_event(context)?) {
            let event = match event {
                ReplyEvent::Event(event) => event,
                ReplyEvent::Complete { path, .. } => Event::Value { path },
                ReplyEvent::Accepted(answer)
                    if stream.view.restart_if_different::<T>(&answer).is_some() =>
                {
                    Event::Restart
                }
                ReplyEvent::Accepted(_) | ReplyEvent::Began { .. } => continue,
            };
            return Poll::Ready(Some(Ok(event)));
        }
        Poll::Ready(None)
    }
}
