//! A stream of a list's items, each of which is checked as soon as it is complete.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_util::Stream;
use serde::Serialize;
use structout_core::contract::{Contract, Form, Node};
use structout_core::decode::{Aligned, Decoder};
use structout_core::tree::Tree;

use super::{Event, ReplyEvent, Streaming, serialize};
use crate::call::Extract;
use crate::model::Failure;
use crate::run::{Error, Outcome, Report};
use crate::{LlmOutput, Violations};

/// What an item stream yields.
///
/// It serializes as an object with a `type`, for a browser: see the
/// [guide](crate::guide::streaming#to-a-browser).
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "type", rename_all = "snake_case", bound = "T: Serialize")]
#[non_exhaustive]
#[allow(
    clippy::large_enum_variant,
    reason = "boxing the report would get in the way of matching"
)]
pub enum Item<T> {
    /// An item that passed its type's checks. The call's own checks see the whole list, at the end.
    Valid {
        /// The item's position in the list.
        index: usize,
        /// The item.
        value: T,
    },
    /// An item that failed its type's checks. It will be asked for again, if re-asks are left, and
    /// the items after it wait for that.
    Invalid {
        /// The item's position in the list.
        index: usize,
        /// What is wrong with the item.
        #[serde(serialize_with = "serialize::violations")]
        violations: Violations,
    },
    /// A later reply has changed an item that was yielded, so the list starts over.
    Restart,
    /// The list is complete, and the items since the last restart are all of it.
    #[serde(serialize_with = "serialize::nothing")]
    Done(Report),
}

/// A streamed list of `T`, which is in an answer of type `Whole`. It ends in [`Item::Done`] or in an
/// error, and dropping it closes the connection.
#[must_use = "nothing is sent until this is polled"]
pub struct Items<T, Whole = Vec<T>> {
    stream: Streaming<Whole>,
    /// The list's path in the JSON that the model writes.
    path: String,
    /// The valid items since the last restart. A later reply that repeats them yields nothing.
    yielded: Vec<Tree>,
    /// How many items of the current reply have been read.
    position: usize,
    /// The items that follow an invalid one, if the reply has one. They wait, so that the
    /// items come in their order.
    waiting: Option<Vec<Item<T>>>,
    /// What the stream has to yield before it reads on.
    ready: VecDeque<Result<Item<T>, Error>>,
    outcome: Option<Outcome<Whole>>,
}

// No field is ever pinned.
impl<T, Whole> Unpin for Items<T, Whole> {}

impl<T: LlmOutput + Send> Extract<Vec<T>> {
    /// Runs, and yields each item as soon as it is complete and checked.
    #[doc(alias = "create_iterable")]
    pub fn items(self) -> Items<T> {
        let path = self.job.task.contract.wrapper.unwrap_or_default();
        self.items_at(path)
    }
}

impl<Whole: LlmOutput + Send> Extract<Whole> {
    /// Like [`Extract::items`], for the list of `T` at a path such as `order.lines`.
    pub fn items_at<T: LlmOutput>(mut self, path: &str) -> Items<T, Whole> {
        if item_node(&self.job.task.contract, path).is_none() || path.contains('[') {
            self.job.setup_error.get_or_insert(Failure::config(format!(
                "`{path}` is not one list of `{}`; give its wire name, with dots for nesting",
                self.job.task.contract.name
            )));
        }
        Items {
            stream: self.stream(),
            path: path.to_owned(),
            yielded: Vec::new(),
            position: 0,
            waiting: None,
            ready: VecDeque::new(),
            outcome: None,
        }
    }
}

/// Returns the node for the items of the list at `path`.
fn item_node<'c>(contract: &'c Contract, path: &str) -> Option<&'c Node> {
    let [list] = contract.find(path)[..] else {
        return None;
    };
    let mut forms = contract.alternatives(list).into_iter();
    forms.find_map(|node| match &node.form {
        Form::List { item, .. } => Some(&**item),
        _ => None,
    })
}

impl<T: LlmOutput, Whole> Items<T, Whole> {
    /// Returns the next item, or `None` after the end.
    pub async fn next(&mut self) -> Option<Result<Item<T>, Error>> {
        futures_util::StreamExt::next(self).await
    }

    /// Returns the whole answer, once [`Item::Done`] has come.
    pub fn into_outcome(self) -> Option<Outcome<Whole>> {
        self.outcome
    }

    fn item_path(&self, index: usize) -> String {
        format!("{}[{index}]", self.path)
    }

    /// Aligns the value that has just ended, and began at the offset `start`. Returns `None` unless
    /// it is the list's next item.
    fn align_next_item(&self, start: usize, depth: usize, path: &str) -> Option<Aligned> {
        let view = &self.stream.view;
        let checks = view.checks.as_ref().filter(|_| path.ends_with(']'))?;
        let contract = &checks.contract;

        // A model may leave out the wrapper object, so that `items[2]` has the path `[2]`. That is
        // a repair, which `exact` turns off.
        let wire_path = self.item_path(self.position);
        let may_be_bare = depth == 1 && contract.wrapper == Some(&self.path) && !checks.exact;
        if path != wire_path && !(may_be_bare && wire_path.ends_with(path)) {
            return None;
        }

        let decoder = Decoder {
            sources: checks.sources.as_ref(),
            ..Decoder::new(contract)
        };
        let node = item_node(contract, &self.path)?;
        Some(decoder.align_node(node, view.reader.value_at(start)?, &wire_path))
    }

    /// Gives an aligned item its type, and runs its rules.
    fn check(&self, aligned: Aligned, index: usize) -> Option<Item<T>> {
        let checks = self.stream.view.checks.as_ref()?;
        let decoder = Decoder {
            exact: checks.exact,
            ..Decoder::new(&checks.contract)
        };
        let decoded = decoder.lift(aligned, T::__walk, &self.item_path(index));
        Some(match decoded.into_result() {
            Ok((value, _)) => Item::Valid { index, value },
            Err(violations) => Item::Invalid { index, violations },
        })
    }

    /// Takes the reply's next item.
    fn push(&mut self, aligned: Aligned) {
        let index = self.position;
        self.position += 1;
        if index == 0 {
            self.waiting = None;
        }
        if self.yielded.get(index) == Some(&aligned.tree) {
            return;
        }

        let tree = aligned.tree.clone();
        match (self.check(aligned, index), &mut self.waiting) {
            (item, Some(waiting)) => waiting.extend(item),
            (Some(item @ Item::Valid { .. }), None) => {
                self.keep_only(index);
                self.yielded.push(tree);
                self.ready.push_back(Ok(item));
            }
            (invalid, waiting) => {
                *waiting = Some(Vec::new());
                self.ready.extend(invalid.map(Ok));
            }
        }
    }

    /// Takes back the items from the index `count` on, by yielding those before it anew.
    fn keep_only(&mut self, count: usize) {
        if self.yielded.len() <= count {
            return;
        }

        self.yielded.truncate(count);
        self.ready.push_back(Ok(Item::Restart));
        for (index, tree) in self.yielded.iter().enumerate() {
            let item = self.check(accepted(tree), index);
            self.ready.extend(item.map(Ok));
        }
    }

    /// Reads the list of an accepted answer that may differ from what was streamed.
    fn push_accepted(&mut self, answer: &Tree) {
        let Some(checks) = &self.stream.view.checks else {
            return;
        };
        let list = answer.find(&checks.contract.steps(&self.path));
        self.position = 0;
        for item in list.map_or(&[][..], Tree::items) {
            self.push(accepted(item));
        }
    }

    fn follow(&mut self, event: ReplyEvent<Whole>) {
        match event {
            ReplyEvent::Complete { start, depth, path } => {
                if let Some(aligned) = self.align_next_item(start, depth, &path) {
                    self.push(aligned);
                }
            }
            ReplyEvent::Accepted(answer) => self.push_accepted(&answer),
            ReplyEvent::Event(Event::Restart) => self.position = 0,
            ReplyEvent::Event(Event::Done(outcome)) => {
                self.keep_only(self.position);
                self.ready.push_back(Ok(Item::Done(outcome.report.clone())));
                self.outcome = Some(outcome);
            }
            ReplyEvent::Event(_) | ReplyEvent::Began { .. } => {}
        }
    }

    /// Yields the items that were waiting, since no correction will come, and then the error.
    fn fail(&mut self, error: Error) {
        let mut waiting = self.waiting.take().unwrap_or_default();
        let yielded = self.yielded.len();
        waiting.retain(|item| !matches!(item, Item::Valid { index, .. } if *index < yielded));
        self.ready.extend(waiting.into_iter().map(Ok));
        self.ready.push_back(Err(error));
    }
}

/// Returns a part of an answer that has passed its checks, as if it had just been aligned.
fn accepted(tree: &Tree) -> Aligned {
    Aligned {
        tree: tree.clone(),
        violations: Vec::new(),
        repairs: Vec::new(),
    }
}

impl<T: LlmOutput, Whole> Stream for Items<T, Whole> {
    type Item = Result<Item<T>, Error>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let items = self.get_mut();
        while items.ready.is_empty() {
            match ready!(items.stream.poll_reply_event(context)) {
                None => return Poll::Ready(None),
                Some(Err(error)) => items.fail(error),
                // A rule that panics here does so again in the run, which then ends with its report.
                Some(Ok(event)) => {
                    if catch_unwind(AssertUnwindSafe(|| items.follow(event))).is_err() {
                        items.waiting.get_or_insert_default();
                    }
                }
            }
        }
        Poll::Ready(items.ready.pop_front())
    }
}
