//! A run that tells what changes as its reply grows.

mod items;
mod partial;
mod partials;

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures_util::Stream;
pub use items::{Item, Items};
pub use partial::Partial;
pub use partials::{Partials, Update};
use serde_json::Value as Plain;
use structout_core::decode::Reading;
use structout_core::decode::reader::{self, Reader};
use structout_core::json::agree;
use structout_core::tree::Tree;

use super::Extract;
use super::job::Transport;
use crate::LlmOutput;
use crate::model::BoxFuture;
use crate::run::feed::{Expectation, Feed, Signal};
use crate::run::{Error, Outcome};
use crate::tool::ToolRecord;

/// What a stream yields. Only `Done` has passed the checks.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(
    clippy::large_enum_variant,
    reason = "boxing the outcome would get in the way of matching"
)]
pub enum Event<T> {
    /// A string has grown.
    Text {
        /// Where, by wire path.
        path: Arc<str>,
        /// What was added.
        text: String,
    },
    /// A value is whole. Read it with [`Streaming::partial`].
    Value {
        /// Where, by wire path. Empty for the whole reply.
        path: Arc<str>,
    },
    /// All so far is void, because of a re-ask, a retry, a false start or a repair. Clear the screen. What comes
    /// between the last one and `Done` is the value.
    Restart,
    /// A tool call has been dealt with.
    Tool(ToolRecord),
    /// The checked value. It is the last event.
    Done(Outcome<T>),
}

/// A streamed run. It ends in [`Event::Done`] or in an error, and dropping it closes the connection.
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
    run: Option<BoxFuture<'static, Result<Outcome<T>, Error>>>,
    result: Option<Result<Outcome<T>, Error>>,
    feed: Arc<Feed>,
    view: View,
}

// The run is boxed, and nothing else is ever pinned.
impl<T> Unpin for Streaming<T> {}

/// The reply so far.
#[derive(Default)]
struct View {
    expectation: Option<Expectation>,
    reader: Reader,
    unread: VecDeque<reader::Event>,
    /// Where the candidate starts that is being shown.
    root: Option<usize>,
    /// The values that have begun and not ended, outermost first: where each starts, and its path.
    open: Vec<(usize, Arc<str>)>,
    /// Something has been yielded since the last restart.
    shown: bool,
    /// A whole answer has been read, so later brackets are prose.
    settled: bool,
}

#[allow(clippy::large_enum_variant, reason = "it only passes an event on")]
enum Change<T> {
    Event(Event<T>),
    Began {
        start: usize,
    },
    Whole {
        start: usize,
        depth: usize,
        path: Arc<str>,
    },
    Accepted(Tree),
}

/// Whether two scalars of the wire form are one value. A `serde_json::Value` is JSON in a string, in any layout.
fn is_same_scalar(a: &Plain, b: &Plain) -> bool {
    let inner = |value: &Plain| {
        serde_json::from_str::<Plain>(value.as_str().filter(|text| text.starts_with(['{', '[']))?)
            .ok()
    };
    a == b
        || (a.is_f64() || b.is_f64()) && a.as_f64() == b.as_f64()
        || inner(a).is_some_and(|a| Some(a) == inner(b))
}

impl View {
    fn reset<T>(&mut self, forced: bool) -> Option<Change<T>> {
        self.root = None;
        self.settled = false;
        self.open.clear();
        (std::mem::take(&mut self.shown) || forced).then_some(Change::Event(Event::Restart))
    }

    fn receive<T>(&mut self, signal: Signal) -> Option<Change<T>> {
        match signal {
            Signal::Text(text) => {
                self.unread.extend(self.reader.feed(&text));
                None
            }
            Signal::Tool(record) => Some(Change::Event(Event::Tool(*record))),
            Signal::Accepted(answer) => Some(Change::Accepted(answer)),
            Signal::Begin { expectation, again } => {
                self.expectation = expectation.or(self.expectation.take());
                self.reader = Reader::streaming();
                self.reset(again)
            }
        }
    }

    /// Starts over with the accepted answer, unless that is what has been shown.
    fn correct<T>(&mut self, answer: &Tree) -> Option<Change<T>> {
        let reply = answer.to_reply(self.expectation.as_ref()?.contract.wrapper);
        let shown = self
            .root
            .and_then(|root| self.reader.value_at(root))
            .filter(|_| self.open.is_empty());
        let accepted = serde_json::from_str(&reply).unwrap_or_default();
        if shown
            .and_then(Tree::to_plain_whole)
            .is_some_and(|shown| agree(&shown, &accepted, is_same_scalar))
        {
            return None;
        }
        self.reader = Reader::streaming();
        self.unread = self.reader.feed(&reply).into();
        self.reset(false)
    }

    fn read<T>(&mut self, event: reader::Event) -> Option<Change<T>> {
        match event {
            reader::Event::Retracted => self.reset(false),
            _ if self.settled => None,
            reader::Event::Candidate(start) => {
                let restart = self.reset(false);
                self.root = Some(start);
                restart
            }
            reader::Event::Began { start, path } => {
                self.open.push((start, path.into()));
                Some(Change::Began { start })
            }
            reader::Event::Grew(text) => {
                self.shown = true;
                Some(Change::Event(Event::Text {
                    path: self.open.last()?.1.clone(),
                    text,
                }))
            }
            reader::Event::Ended { start, depth } => {
                if let Some(expectation) = self.expectation.as_ref().filter(|_| depth == 0) {
                    let reading = Reading::new(&expectation.contract);
                    self.settled = self
                        .reader
                        .value_at(start)
                        .is_some_and(|tree| reading.resembles(tree));
                }
                self.shown = true;
                Some(Change::Whole {
                    start,
                    depth,
                    path: self.open.pop()?.1,
                })
            }
        }
    }
}

impl<T: LlmOutput + Send> Extract<T> {
    /// Runs, and tells what changes as the reply grows.
    pub fn stream(self) -> Streaming<T> {
        let feed = Arc::<Feed>::default();
        Streaming {
            run: Some(Box::pin(self.drive(Transport::Streamed(feed.clone())))),
            result: None,
            feed,
            view: View::default(),
        }
    }
}

impl<T> Streaming<T> {
    /// The next event, or `None` after the last.
    pub async fn next(&mut self) -> Option<Result<Event<T>, Error>> {
        futures_util::StreamExt::next(self).await
    }

    /// The reply so far, borrowed and unchecked. It can be a few events ahead.
    pub fn partial(&self) -> Option<Partial<'_>> {
        Some(Partial::new(
            self.view.reader.value_at(self.view.root?)?,
            &self.view.open,
        ))
    }

    fn poll_change(&mut self, context: &mut Context<'_>) -> Poll<Option<Result<Change<T>, Error>>> {
        loop {
            let change = if let Some(event) = self.view.unread.pop_front() {
                self.view.read(event)
            } else if let Some(signal) = self.feed.take(context.waker()) {
                self.view.receive(signal)
            } else if let Some(run) = &mut self.run {
                match run.as_mut().poll(context) {
                    Poll::Ready(result) => {
                        self.run = None;
                        self.result = Some(result);
                    }
                    Poll::Pending if self.feed.is_empty() => return Poll::Pending,
                    Poll::Pending => {}
                }
                None
            } else {
                return Poll::Ready(
                    self.result
                        .take()
                        .map(|result| Ok(Change::Event(Event::Done(result?)))),
                );
            };
            if let Some(change) = change {
                return Poll::Ready(Some(Ok(change)));
            }
        }
    }
}

impl<T> Stream for Streaming<T> {
    type Item = Result<Event<T>, Error>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let stream = self.get_mut();
        while let Some(change) = ready!(stream.poll_change(context)?) {
            let event = match change {
                Change::Event(event) => event,
                Change::Whole { path, .. } => Event::Value { path },
                Change::Accepted(answer) if stream.view.correct::<T>(&answer).is_some() => {
                    Event::Restart
                }
                Change::Accepted(_) | Change::Began { .. } => continue,
            };
            return Poll::Ready(Some(Ok(event)));
        }
        Poll::Ready(None)
    }
}
