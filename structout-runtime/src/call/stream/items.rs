use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_util::Stream;
use structout_core::contract::Form;
use structout_core::decode::Reading;
use structout_core::tree::Tree;

use super::{Change, Event, Streaming, View};
use crate::call::Extract;
use crate::run::{Error, Outcome, Report};
use crate::{LlmOutput, Violations};

/// What an item stream yields.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(
    clippy::large_enum_variant,
    reason = "boxing the report would get in the way of matching"
)]
pub enum Item<T> {
    /// An item that passed its type's checks. The call's own checks see the whole list, at the end.
    Valid {
        /// Its position in the list.
        index: usize,
        /// The item.
        value: T,
    },
    /// An item that did not. The list will be asked for again, if re-asks are left.
    Invalid {
        /// Its position in the list.
        index: usize,
        /// What is wrong with it.
        violations: Violations,
    },
    /// The items so far are void, and the list starts over.
    Restart,
    /// The list is whole, and the items since the last restart are all of it.
    Done(Report),
}

/// A streamed list. It ends in [`Item::Done`] or in an error, and dropping it closes the connection.
#[must_use = "nothing is sent until this is polled"]
pub struct Items<T> {
    stream: Streaming<Vec<T>>,
    /// The items since the last restart.
    yielded: Vec<Tree>,
    /// They are not the start of the answer.
    is_void: bool,
    last: VecDeque<Item<T>>,
}

// Nothing in it is ever pinned.
impl<T> Unpin for Items<T> {}

impl<T: LlmOutput + Send> Extract<Vec<T>> {
    /// Runs, and yields each item as soon as it is whole and checked.
    pub fn items(self) -> Items<T> {
        Items {
            stream: self.stream(),
            yielded: Vec::new(),
            is_void: false,
            last: VecDeque::new(),
        }
    }
}

impl<T: LlmOutput + Send> Items<T> {
    /// The next item, or `None` after the end.
    pub async fn next(&mut self) -> Option<Result<Item<T>, Error>> {
        futures_util::StreamExt::next(self).await
    }

    /// Checks a whole value, if it is the list's next item.
    fn check(&mut self, start: usize, depth: usize, path: &str) -> Option<Item<T>> {
        let (
            index,
            View {
                expectation,
                reader,
                ..
            },
        ) = (self.yielded.len(), &self.stream.view);
        let expectation = expectation.as_ref().filter(|_| depth <= 2)?;
        let contract = &expectation.contract;
        let wire_path = format!("{}[{index}]", contract.wrapper?);
        let Form::List { item, .. } = &contract.resolve(&contract.root).form else {
            return None;
        };
        if path != wire_path && (depth != 1 || !wire_path.ends_with(path) || expectation.exact) {
            return None;
        }
        let reading = Reading {
            sources: expectation.sources.as_ref(),
            exact: expectation.exact,
            ..Reading::new(contract)
        };
        let aligned = reading.align_node(item, reader.value_at(start)?, &wire_path);
        self.yielded.push(aligned.tree.clone());
        let decoded = reading.lift(aligned, T::__walk, &wire_path);
        self.is_void |= !decoded.violations.is_empty();
        Some(match decoded.value {
            Some(value) if decoded.violations.is_empty() => Item::Valid { index, value },
            _ => Item::Invalid {
                index,
                violations: Violations(decoded.violations),
            },
        })
    }

    fn restart(&mut self) {
        self.yielded.clear();
        self.is_void = false;
        self.last.push_back(Item::Restart);
    }

    /// Yields what only the whole reply showed, as when the list came inside a string.
    fn conclude(&mut self, outcome: Outcome<Vec<T>>) {
        if self.is_void {
            self.restart();
        }
        self.last.extend(
            outcome
                .value
                .into_iter()
                .enumerate()
                .skip(self.yielded.len())
                .map(|(index, value)| Item::Valid { index, value }),
        );
        self.last.push_back(Item::Done(outcome.report));
    }
}

impl<T: LlmOutput + Send> Stream for Items<T> {
    type Item = Result<Item<T>, Error>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let items = self.get_mut();
        while items.last.is_empty() {
            match ready!(items.stream.poll_change(context)?) {
                None => return Poll::Ready(None),
                Some(Change::Whole { start, depth, path }) => {
                    // A rule that panics here does so again in the run, which then ends with its report.
                    match catch_unwind(AssertUnwindSafe(|| items.check(start, depth, &path))) {
                        Ok(item) => items.last.extend(item),
                        Err(_) => items.is_void = true,
                    }
                }
                Some(Change::Accepted(answer)) => {
                    items.is_void |= !answer.items().starts_with(&items.yielded)
                }
                Some(Change::Event(Event::Restart)) => items.restart(),
                Some(Change::Event(Event::Done(outcome))) => items.conclude(outcome),
                Some(Change::Event(_) | Change::Began { .. }) => {}
            }
        }
        Poll::Ready(items.last.pop_front().map(Ok))
    }
}
