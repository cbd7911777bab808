//! A stream of a type's partial form.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_util::Stream;
use structout_core::contract::{Contract, Form, Node};
use structout_core::decode::{Reading, field_named};
use structout_core::output::growth::{self, Step};
use structout_core::shape::Constraint;
use structout_core::tree::{Tree, Value};

use super::{Change, Event, Streaming, View};
use crate::call::Extract;
use crate::run::{Error, Outcome};
use crate::tool::ToolRecord;
use crate::{LlmOutput, PartialOf};

/// What a stream of partial values yields. Only `Done` has passed all the checks.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(
    clippy::large_enum_variant,
    reason = "boxing the outcome would get in the way of matching"
)]
pub enum Update<T> {
    /// There is more in [`Partials::value`].
    Grew,
    /// The value so far is void, and has been cleared.
    Restart,
    /// A tool call has been dealt with.
    Tool(ToolRecord),
    /// The checked value. It is the last update.
    Done(Outcome<T>),
}

/// A streamed run that keeps a typed partial value. It ends in [`Update::Done`] or in an error, and dropping it
/// closes the connection.
///
/// ```
/// use structout_runtime::{llm_output, testing::Scripted};
///
/// #[llm_output(partial)]
/// struct Offer {
///     price: f64,
///     pitch: String,
/// }
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), structout_runtime::Error> {
/// let client = Scripted::texts([r#"{"price": 1234.50, "pitch": "Solid oak."}"#]).client();
/// let mut stream = client.extract::<Offer>("Sell my desk.").partials();
/// while let Some(update) = stream.next().await {
///     update?;
///     if let Some(PartialOffer { price, pitch: Some(pitch) }) = stream.value() {
///         assert_eq!(*price, Some(1234.5));
///         assert!("Solid oak.".starts_with(pitch));
///     }
/// }
/// # Ok(())
/// # }
/// ```
#[must_use = "nothing is sent until this is polled"]
pub struct Partials<T: LlmOutput> {
    stream: Streaming<T>,
    value: Option<PartialOf<T>>,
    /// One for each value of the reply that has begun and not ended.
    open: Vec<Frame>,
    /// The way to the innermost of them that has a place, and each step's position among its node's children.
    path: Vec<Step>,
    children: Vec<usize>,
    /// A number that has ended, and its path. It may be the start of `1,234` or `2 million`, until more has been read.
    number: Option<(Vec<Step>, Tree)>,
}

// Nothing in it is ever pinned.
impl<T: LlmOutput> Unpin for Partials<T> {}

struct Frame {
    place: Place,
    /// It is a free text, a list or an object that is shown before it is whole.
    grows: bool,
    shown_parts: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    /// The type has no such part, or shows it only with the whole that it is in.
    Nowhere,
    /// The object round a root that is not one.
    Wrapper,
    Root,
    Inner,
}

impl<T: LlmOutput + Send> Extract<T> {
    /// Runs, and keeps [`T`'s partial form](PartialOf) up to date as the reply grows, with repairs applied. Free text
    /// grows. Any other value appears when it is whole and has passed its own constraints, `quoted` among them.
    pub fn partials(self) -> Partials<T> {
        Partials {
            stream: self.stream(),
            value: None,
            open: Vec::new(),
            path: Vec::new(),
            children: Vec::new(),
            number: None,
        }
    }
}

/// The node that says how a value grows: behind references and options.
fn opened<'c>(contract: &'c Contract, node: &'c Node) -> &'c Node {
    let mut alternatives = contract.alternatives(node);
    alternatives.retain(|node| !matches!(node.form, Form::Nullable(_)));
    if let [only] = alternatives[..] {
        only
    } else {
        node
    }
}

fn node_at<'c>(contract: &'c Contract, children: &[usize]) -> Option<&'c Node> {
    children.iter().try_fold(&contract.root, |node, at| {
        opened(contract, node).children().get(*at).copied()
    })
}

fn grows(node: &Node, written: &Tree) -> bool {
    let is_length =
        |limit: &Constraint| matches!(limit, Constraint::MinLength(_) | Constraint::MaxLength(_));
    match (&node.form, &written.value) {
        (Form::Text(_), Value::Text(_)) => {
            node.options().is_none() && node.constraints().all(is_length)
        }
        (Form::List { .. }, Value::List(_)) | (Form::Object(_), Value::Object(_)) => true,
        _ => false,
    }
}

impl<T: LlmOutput> Partials<T> {
    /// The next update, or `None` after the last.
    pub async fn next(&mut self) -> Option<Result<Update<T>, Error>> {
        futures_util::StreamExt::next(self).await
    }

    /// The value so far, once it has begun. Its rules and the call's checks have not seen it.
    pub fn value(&self) -> Option<&PartialOf<T>> {
        self.value.as_ref()
    }

    fn apply(&mut self, change: growth::Change<'_>) -> bool {
        growth::Update {
            path: &self.path,
            change,
        }
        .apply::<T::__Growth>(&mut self.value)
    }

    fn show_number(&mut self) -> bool {
        let Some((path, number)) = self.number.take() else {
            return false;
        };
        growth::Update {
            path: &path,
            change: growth::Change::Whole(&number),
        }
        .apply::<T::__Growth>(&mut self.value)
    }

    fn clear(&mut self) -> Option<Update<T>> {
        self.open.clear();
        self.path.clear();
        self.children.clear();
        self.number = None;
        self.value.take().map(|_| Update::Restart)
    }

    fn begin(&mut self, start: usize) -> Option<bool> {
        let View {
            expectation,
            reader,
            open,
            ..
        } = &self.stream.view;
        let contract = &expectation.as_ref()?.contract;
        let written = reader.value_at(start)?;
        let key = match &open[..] {
            [.., (_, outer), (_, own)] => own.strip_prefix(&**outer).unwrap_or_default(),
            _ => "",
        };
        let key = if open.len() > 2 {
            key.strip_prefix('.').unwrap_or(key)
        } else {
            key
        };
        let place = match self.open.last() {
            None if contract.wrapper.is_some() && matches!(written.value, Value::Object(_)) => {
                Place::Wrapper
            }
            None => Place::Root,
            Some(outer) if outer.place == Place::Wrapper && contract.wrapper == Some(key) => {
                Place::Root
            }
            Some(outer) if outer.grows => {
                let step = match &opened(contract, node_at(contract, &self.children)?).form {
                    Form::Object(object) => field_named(object, key)
                        .map(|at| (Step::Field(object.props[at].name.clone()), at)),
                    _ => Some((Step::Item(outer.shown_parts), 0)),
                };
                step.map_or(Place::Nowhere, |(step, at)| {
                    self.path.push(step);
                    self.children.push(at);
                    Place::Inner
                })
            }
            Some(_) => Place::Nowhere,
        };
        let node = node_at(contract, &self.children)
            .filter(|_| matches!(place, Place::Root | Place::Inner));
        let may_grow = node.is_some_and(|node| grows(opened(contract, node), written));
        let grows = may_grow && self.apply(growth::Change::Begin);
        self.open.push(Frame {
            place,
            grows,
            shown_parts: 0,
        });
        Some(grows)
    }

    /// The value that has just ended, in its type's form, unless something is wrong with it.
    fn checked(&self, start: usize) -> Option<Tree> {
        let View {
            expectation,
            reader,
            ..
        } = &self.stream.view;
        let expectation = expectation.as_ref()?;
        let reading = Reading {
            sources: expectation.sources.as_ref(),
            ..Reading::new(&expectation.contract)
        };
        let aligned = reading.align_node(
            node_at(reading.contract, &self.children)?,
            reader.value_at(start)?,
            "",
        );
        (aligned.fits() && aligned.violations.is_empty()).then_some(aligned.tree)
    }

    fn end(&mut self, start: usize) -> Option<bool> {
        let Frame { place, grows, .. } = self.open.pop()?;
        let written = &self.stream.view.reader.value_at(start)?.value;
        let is_number = matches!(written, Value::Digits(_));
        // Its parts have been shown, and reading it again at every level would not take linear time.
        let is_built = grows && place == Place::Inner && !matches!(written, Value::Text(_));
        let has_place = matches!(place, Place::Root | Place::Inner);
        let has_grown = match (has_place && !is_built)
            .then(|| self.checked(start))
            .flatten()
        {
            Some(number) if is_number => {
                self.number = Some((self.path.clone(), number));
                false
            }
            Some(tree) => self.apply(growth::Change::Whole(&tree)),
            None => false,
        };
        if place == Place::Inner {
            self.path.pop();
            self.children.pop();
            self.open.last_mut()?.shown_parts +=
                usize::from(grows || has_grown || self.number.is_some());
        }
        Some(has_grown)
    }

    fn follow(&mut self, change: Change<T>) -> Option<Update<T>> {
        let has_grown = match change {
            Change::Began { start } if self.stream.view.open.len() == 1 => {
                let restart = self.clear();
                return self.begin(start)?.then_some(Update::Grew).or(restart);
            }
            Change::Began { start } => self.show_number() | self.begin(start)?,
            Change::Whole { start, .. } => self.show_number() | self.end(start)?,
            Change::Accepted(answer) => {
                self.clear();
                self.apply(growth::Change::Whole(&answer))
            }
            Change::Event(Event::Text { text, .. }) => {
                self.open.last()?.grows && self.apply(growth::Change::Text(&text))
            }
            Change::Event(Event::Restart) => return self.clear(),
            Change::Event(Event::Tool(record)) => return Some(Update::Tool(record)),
            Change::Event(Event::Done(outcome)) => return Some(Update::Done(outcome)),
            Change::Event(Event::Value { .. }) => false,
        };
        has_grown.then_some(Update::Grew)
    }
}

impl<T: LlmOutput> Stream for Partials<T> {
    type Item = Result<Update<T>, Error>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let partials = self.get_mut();
        while let Some(change) = ready!(partials.stream.poll_change(context)?) {
            // A conversion that panics here does so again in the run, which then ends with its report.
            let followed = catch_unwind(AssertUnwindSafe(|| partials.follow(change)));
            if let Some(update) = followed.unwrap_or_else(|_| partials.clear()) {
                return Poll::Ready(Some(Ok(update)));
            }
        }
        Poll::Ready(None)
    }
}
