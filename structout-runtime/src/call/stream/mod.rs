//! A run that tells what changes as its reply grows.

mod items;
mod partial;

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::Stream;
pub use items::{Item, Items};
pub use partial::Partial;

use super::Extract;
use crate::LlmOutput;
use crate::decode::Reading;
use crate::decode::reader::{self, Reader};
use crate::model::BoxFuture;
use crate::run::feed::{Expectation, Feed, Signal};
use crate::run::{Error, Outcome};
use crate::tool::ToolRecord;

/// What a stream yields. Only `Done` has passed the checks.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(clippy::large_enum_variant, reason = "boxing the outcome would get in the way of matching")]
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
    /// All so far is void, because of a re-ask, a retry or a false start. Clear the screen.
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
    Whole { start: usize, depth: usize, path: Arc<str> },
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
            Signal::Tool(record) => Some(Change::Event(Event::Tool(record))),
            Signal::Begin { expectation, again } => {
                self.expectation = expectation.or(self.expectation.take());
                self.reader = Reader::streaming();
                self.reset(again)
            }
        }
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
                None
            }
            reader::Event::Grew(text) => {
                self.shown = true;
                Some(Change::Event(Event::Text { path: self.open.last()?.1.clone(), text }))
            }
            reader::Event::Ended { start, depth } => {
                if let Some(expectation) = self.expectation.as_ref().filter(|_| depth == 0) {
                    let reading = Reading::new(&expectation.contract);
                    self.settled = self.reader.value_at(start).is_some_and(|tree| reading.resembles(tree));
                }
                self.shown = true;
                Some(Change::Whole { start, depth, path: self.open.pop()?.1 })
            }
        }
    }
}

impl<T: LlmOutput + Send> Extract<T> {
    /// Runs, and tells what changes as the reply grows.
    pub fn stream(self) -> Streaming<T> {
        let feed = Arc::<Feed>::default();
        Streaming {
            run: Some(Box::pin(self.drive(Some(feed.clone())))),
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
        Some(Partial::new(self.view.reader.value_at(self.view.root?)?, &self.view.open))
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
                return Poll::Ready(self.result.take().map(|result| Ok(Change::Event(Event::Done(result?)))));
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
        self.get_mut().poll_change(context).map_ok(|change| match change {
            Change::Event(event) => event,
            Change::Whole { path, .. } => Event::Value { path },
        })
    }
}
