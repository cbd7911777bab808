//! A stream of a type's partial form, which is the type with every field optional.
//!
//! The reply is followed through the type's contract, which describes its JSON as a tree with a
//! node for each value.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_util::Stream;
use serde::Serialize;
use structout_core::contract::{Contract, Form};
use structout_core::decode::{Decoder, field_index};
use structout_core::output::partial::{self, Step};
use structout_core::tree::{Tree, Value};

use super::nodes::{Descent, find_variant, grows, innermost_key, node_at, unwrap_node};
use super::{Event, ReplyEvent, ReplyView, Streaming, serialize};
use crate::call::Extract;
use crate::run::{Error, Outcome};
use crate::tool::ToolRecord;
use crate::{LlmOutput, PartialOf};

/// What a stream of partial values yields. Only `Done` has passed all the checks.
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
pub enum Update<T> {
    /// There is more in [`Partials::value`].
    Grew,
    /// The value so far is void, and has been cleared.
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
    /// The checked value. It is the last update.
    #[serde(serialize_with = "serialize::outcome")]
    Done(Outcome<T>),
}

/// A streamed run that keeps a typed partial value. It ends in [`Update::Done`] or in an error, and
/// dropping it closes the connection.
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
    /// A frame for each value of the reply that has begun and not ended.
    open: Vec<Frame>,
    /// The path to the innermost open value that the type has a field or an item for.
    path: Vec<Step>,
    /// The way to that value's node in the contract.
    children: Vec<Descent>,
    /// A number that has ended, and its path. It is held back until more has been read, since it
    /// may be the start of `1,234` or `2 million`.
    number: Option<(Vec<Step>, Tree)>,
}

// No field is ever pinned.
impl<T: LlmOutput> Unpin for Partials<T> {}

/// A value of the reply that has begun and not ended.
struct Frame {
    position: Position,
    /// True if the value is a free text, a list or an object that is shown before it is complete.
    grows: bool,
    /// How many of the value's fields or items have been shown, which is the index of a list's next
    /// item.
    shown_parts: usize,
    /// True if the value is an enum whose variant has been found, and so has a `Descent` for that.
    has_variant: bool,
}

/// Where a value of the reply belongs in the type.
#[derive(Clone, Copy, PartialEq)]
enum Position {
    /// The type has no such field, or the value is shown only once its parent is complete.
    Nowhere,
    /// The value is the object around a root that is not an object.
    Wrapper,
    Root,
    /// The value is a field or an item at any depth below the root.
    Inner,
}

impl<T: LlmOutput + Send> Extract<T> {
    /// Runs, and keeps [`T`'s partial form](PartialOf) up to date as the reply grows, with repairs
    /// applied. Free text grows. Any other value appears when it is complete and has passed its own
    /// constraints, `quoted` among them.
    #[doc(alias("create_partial", "stream_object"))]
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

impl<T: LlmOutput> Partials<T> {
    /// Returns the next update, or `None` after the last.
    pub async fn next(&mut self) -> Option<Result<Update<T>, Error>> {
        futures_util::StreamExt::next(self).await
    }

    /// Returns the value so far, once it has begun. Its rules and the call's checks have not seen
    /// it.
    pub fn value(&self) -> Option<&PartialOf<T>> {
        self.value.as_ref()
    }

    /// Applies an operation at the current path. Returns true if the partial value has grown.
    fn apply(&mut self, operation: partial::PatchOperation<'_>) -> bool {
        partial::Patch {
            path: &self.path,
            operation,
        }
        .apply::<T::__Growth>(&mut self.value)
    }

    /// Shows the number that was held back. Returns true if the partial value has grown.
    fn show_number(&mut self) -> bool {
        let Some((path, number)) = self.number.take() else {
            return false;
        };
        partial::Patch {
            path: &path,
            operation: partial::PatchOperation::Whole(&number),
        }
        .apply::<T::__Growth>(&mut self.value)
    }

    /// Forgets the value so far. Returns a restart if there was one.
    fn clear(&mut self) -> Option<Update<T>> {
        self.open.clear();
        self.path.clear();
        self.children.clear();
        self.number = None;
        self.value.take().map(|_| Update::Restart)
    }

    /// Returns the step from the innermost open value to the one that begins now, and the index of
    /// its node among its parent's children. Returns `None` if the parent does not grow, or if its
    /// type has no such field.
    fn next_step(&self, contract: &Contract) -> Option<(Step, usize)> {
        let parent = self.open.last().filter(|parent| parent.grows)?;
        match &unwrap_node(contract, node_at(contract, &self.children)?).form {
            Form::Object(object) => {
                let index = field_index(object, innermost_key(&self.stream.view.open))?;
                Some((Step::Field(object.props[index].name.clone()), index))
            }
            _ => Some((Step::Item(parent.shown_parts), 0)),
        }
    }

    /// Returns the position of a value that begins now, and is no field or item of the type.
    fn outer_position(&self, contract: &Contract, written: &Tree) -> Position {
        let is_object = matches!(written.value, Value::Object(_));
        let is_wrapped = contract.wrapper == Some(innermost_key(&self.stream.view.open));
        match self.open.last().map(|parent| parent.position) {
            None if contract.wrapper.is_some() && is_object => Position::Wrapper,
            None => Position::Root,
            Some(Position::Wrapper) if is_wrapped => Position::Root,
            Some(_) => Position::Nowhere,
        }
    }

    /// Starts the variant of the enum that is open, if its member `key` names one: as the variant's
    /// own key, or as a tag with this `text`. Returns true if the variant is shown.
    fn begin_variant(&mut self, key: &str, text: Option<&str>) -> Option<bool> {
        let frame = self.open.last().filter(|frame| !frame.grows)?;
        if !matches!(frame.position, Position::Root | Position::Inner) {
            return None;
        }

        let contract = self.stream.view.checks.as_ref()?.contract.clone();
        let (index, name) =
            find_variant(&contract, node_at(&contract, &self.children)?, key, text)?;
        let is_shown = self.apply(partial::PatchOperation::Variant(name));
        if is_shown {
            self.children.push(Descent::Variant(index));
            let frame = self.open.last_mut()?;
            frame.grows = true;
            frame.has_variant = true;
        }
        Some(is_shown)
    }

    /// Opens a frame for the value that begins at `start`, and returns whether that is shown
    /// already. Returns `None` if the value cannot be found.
    fn begin(&mut self, start: usize) -> Option<bool> {
        let ReplyView { checks, reader, .. } = &self.stream.view;
        let contract = &checks.as_ref()?.contract;
        let written = reader.value_at(start)?;

        let position = match self.next_step(contract) {
            Some((step, index)) => {
                self.path.push(step);
                self.children.push(Descent::Child(index));
                Position::Inner
            }
            None => self.outer_position(contract, written),
        };

        let may_grow = matches!(position, Position::Root | Position::Inner)
            && node_at(contract, &self.children)
                .is_some_and(|node| grows(unwrap_node(contract, node), written));
        let grows = may_grow && self.apply(partial::PatchOperation::Begin);
        self.open.push(Frame {
            position,
            grows,
            shown_parts: 0,
            has_variant: false,
        });
        Some(grows)
    }

    /// Returns the value that has just ended, in its type's form, unless something is wrong with
    /// it.
    fn checked(&self, start: usize) -> Option<Tree> {
        let ReplyView { checks, reader, .. } = &self.stream.view;
        let checks = checks.as_ref()?;
        let decoder = Decoder {
            sources: checks.sources.as_ref(),
            ..Decoder::new(&checks.contract)
        };
        let aligned = decoder.align_node(
            node_at(decoder.contract, &self.children)?,
            reader.value_at(start)?,
            "",
        );
        (aligned.fits() && aligned.violations.is_empty()).then_some(aligned.tree)
    }

    /// Closes the frame of the value that began at `start`, and returns whether the partial value
    /// has grown.
    fn end(&mut self, start: usize) -> Option<bool> {
        let Frame {
            position,
            grows,
            has_variant,
            ..
        } = self.open.pop()?;
        if has_variant {
            self.children.pop();
        }

        let written = &self.stream.view.reader.value_at(start)?.value;
        let is_number = matches!(written, Value::Digits(_));
        // An inner list or object that grew has been built from its children. Checking it again at
        // every level would not take linear time.
        // An enum is checked whole, since fields may have come before its tag.
        let is_built = grows
            && !has_variant
            && position == Position::Inner
            && !matches!(written, Value::Text(_));
        let is_in_type = matches!(position, Position::Root | Position::Inner);
        let checked = if is_in_type && !is_built {
            self.checked(start)
        } else {
            None
        };

        let has_grown = match checked {
            Some(number) if is_number => {
                self.number = Some((self.path.clone(), number));
                false
            }
            Some(tree) => self.apply(partial::PatchOperation::Whole(&tree)),
            None => false,
        };

        if position == Position::Inner {
            self.path.pop();
            self.children.pop();
            self.open.last_mut()?.shown_parts +=
                usize::from(grows || has_grown || self.number.is_some());
        }
        Some(has_grown)
    }

    /// Starts the variant that a tag names, if the value that has just ended at `path` is one.
    fn end_tag(&mut self, start: usize, path: &str) -> Option<bool> {
        self.open.last().filter(|parent| !parent.grows)?;
        let text = self.stream.view.reader.value_at(start)?.text()?.to_owned();
        self.begin_variant(path.rsplit('.').next()?, Some(&text))
    }

    /// Applies an event of the reply, and returns the update to yield for it, if any.
    fn follow(&mut self, event: ReplyEvent<T>) -> Option<Update<T>> {
        let has_grown = match event {
            // A value that begins at the top level replaces whatever was shown as the answer.
            ReplyEvent::Began { start } if self.stream.view.open.len() == 1 => {
                let restart = self.clear();
                return self.begin(start)?.then_some(Update::Grew).or(restart);
            }
            ReplyEvent::Began { start } => {
                let key = innermost_key(&self.stream.view.open).to_owned();
                let has_variant = self.begin_variant(&key, None).unwrap_or(false);
                has_variant | self.show_number() | self.begin(start)?
            }
            ReplyEvent::Complete { start, path, .. } => {
                let has_grown = self.show_number() | self.end(start)?;
                has_grown | self.end_tag(start, &path).unwrap_or(false)
            }
            ReplyEvent::Accepted(answer) => {
                self.clear();
                self.apply(partial::PatchOperation::Whole(&answer))
            }
            ReplyEvent::Event(Event::Text { text, .. }) => {
                self.open.last()?.grows && self.apply(partial::PatchOperation::Text(&text))
            }
            ReplyEvent::Event(Event::Restart) => return self.clear(),
            ReplyEvent::Event(Event::ToolStarted { id, name }) => {
                return Some(Update::ToolStarted { id, name });
            }
            ReplyEvent::Event(Event::Tool(record)) => return Some(Update::Tool(record)),
            ReplyEvent::Event(Event::Done(outcome)) => return Some(Update::Done(outcome)),
            ReplyEvent::Event(Event::Value { .. }) => false,
        };
        has_grown.then_some(Update::Grew)
    }
}

impl<T: LlmOutput> Stream for Partials<T> {
    type Item = Result<Update<T>, Error>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let partials = self.get_mut();
        while let Some(event) = ready!(partials.stream.poll_reply_event(context)?) {
            // A conversion that panics here does so again in the run, which then ends with its
            // report.
            let followed = catch_unwind(AssertUnwindSafe(|| partials.follow(event)));
            if let Some(update) = followed.unwrap_or_else(|_| partials.clear()) {
                return Poll::Ready(Some(Ok(update)));
            }
        }
        Poll::Ready(None)
    }
}
