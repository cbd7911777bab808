//! A stream of a list's items, each of which is checked as soon as it is complete.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_util::Stream;
use structout_core::contract::Form;
use structout_core::decode::Decoder;
use structout_core::tree::Tree;

use super::{Event, ReplyEvent, ReplyView, Streaming};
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
        /// The item's position in the list.
        index: usize,
        /// The item.
        value: T,
    },
    /// An item that failed its type's checks. The list will be asked for again, if re-asks are
    /// left.
    Invalid {
        /// The item's position in the list.
        index: usize,
        /// What is wrong with the item.
        violations: Violations,
    },
    /// The items so far are void, and the list starts over.
    Restart,
    /// The list is complete, and the items since the last restart are all of it.
    Done(Report),
}

/// A streamed list. It ends in [`Item::Done`] or in an error, and dropping it closes the
/// connection.
#[must_use = "nothing is sent until this is polled"]
pub struct Items<T> {
    stream: Streaming<Vec<T>>,
    /// The items since the last restart.
    yielded: Vec<Tree>,
    /// An item that was yielded is invalid, or differs from the accepted answer's. The list then
    /// starts over before it ends.
    needs_restart: bool,
    /// What the stream has to yield before it reads on.
    ready: VecDeque<Item<T>>,
}

// No field is ever pinned.
impl<T> Unpin for Items<T> {}

impl<T: LlmOutput + Send> Extract<Vec<T>> {
    /// Runs, and yields each item as soon as it is complete and checked.
    #[doc(alias = "create_iterable")]
    pub fn items(self) -> Items<T> {
        Items {
            stream: self.stream(),
            yielded: Vec::new(),
            needs_restart: false,
            ready: VecDeque::new(),
        }
    }
}

impl<T: LlmOutput + Send> Items<T> {
    /// Returns the next item, or `None` after the end.
    pub async fn next(&mut self) -> Option<Result<Item<T>, Error>> {
        futures_util::StreamExt::next(self).await
    }

    /// Checks the value that has just ended, and began at the offset `start`. Returns `None` unless
    /// it is the list's next item.
    fn check_next_item(&mut self, start: usize, depth: usize, path: &str) -> Option<Item<T>> {
        // An item is at most two levels deep: in the list, which is in the wrapper object.
        if depth > 2 {
            return None;
        }
        let ReplyView { checks, reader, .. } = &self.stream.view;
        let checks = checks.as_ref()?;
        let index = self.yielded.len();

        let contract = &checks.contract;
        let wire_path = format!("{}[{index}]", contract.wrapper?);
        let Form::List { item, .. } = &contract.resolve(&contract.root).form else {
            return None;
        };
        // A model may leave out the wrapper object, so that `items[2]` has the path `[2]`. That is
        // a repair, which `exact` turns off.
        let is_in_bare_list = depth == 1 && wire_path.ends_with(path) && !checks.exact;
        if path != wire_path && !is_in_bare_list {
            return None;
        }

        let decoder = Decoder {
            sources: checks.sources.as_ref(),
            exact: checks.exact,
            ..Decoder::new(contract)
        };
        let aligned = decoder.align_node(item, reader.value_at(start)?, &wire_path);
        self.yielded.push(aligned.tree.clone());
        let decoded = decoder.lift(aligned, T::__walk, &wire_path);

        self.needs_restart |= !decoded.violations.is_empty();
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
        self.needs_restart = false;
        self.ready.push_back(Item::Restart);
    }

    /// Queues the items that only the complete reply showed, as when the list came inside a string,
    /// and then the end.
    fn finish(&mut self, outcome: Outcome<Vec<T>>) {
        if self.needs_restart {
            self.restart();
        }
        self.ready.extend(
            outcome
                .value
                .into_iter()
                .enumerate()
                .skip(self.yielded.len())
                .map(|(index, value)| Item::Valid { index, value }),
        );
        self.ready.push_back(Item::Done(outcome.report));
    }
}

impl<T: LlmOutput + Send> Stream for Items<T> {
    type Item = Result<Item<T>, Error>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let items = self.get_mut();
        while items.ready.is_empty() {
            match ready!(items.stream.poll_reply_event(context)?) {
                None => return Poll::Ready(None),
                Some(ReplyEvent::Complete { start, depth, path }) => {
                    // A rule that panics here does so again in the run, which then ends with its
                    // report.
                    match catch_unwind(AssertUnwindSafe(|| {
                        items.check_next_item(start, depth, &path)
                    })) {
                        Ok(item) => items.ready.extend(item),
                        Err(_) => items.needs_restart = true,
                    }
                }
                Some(ReplyEvent::Accepted(answer)) => {
                    items.needs_restart |= !answer.items().starts_with(&items.yielded)
                }
                Some(ReplyEvent::Event(Event::Restart)) => items.restart(),
                Some(ReplyEvent::Event(Event::Done(outcome))) => items.finish(outcome),
                Some(ReplyEvent::Event(_) | ReplyEvent::Began { .. }) => {}
            }
        }
        Poll::Ready(items.ready.pop_front().map(Ok))
    }
}
