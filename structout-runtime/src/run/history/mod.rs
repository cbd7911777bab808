mod transcript;

use serde::{Deserialize, Serialize};

use crate::format::Version;
use crate::model::Message;

/// A conversation so far, to pass to the next call or to store. Rejected answers and examples are not in it.
///
/// ```
/// use structout_runtime::History;
///
/// let history = History::new().user("Where is my order?").assistant("Which one?");
/// assert_eq!(history.turns(), 1);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    version: Version<1>,
    /// A hash of what came before the messages. Reasoning blocks are only valid after the same.
    preamble: String,
    messages: Vec<Message>,
}

pub(super) fn drop_reasoning(messages: &mut [Message]) {
    for message in messages {
        if let Message::Assistant(turn) = message {
            turn.native = None;
        }
    }
}

impl History {
    /// A conversation that has not begun.
    pub fn new() -> Self {
        Self::default()
    }

    pub(super) fn of(preamble: String, messages: Vec<Message>) -> Self {
        Self {
            version: Version,
            preamble,
            messages,
        }
    }

    /// The messages, oldest first.
    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// The number of turns. A turn is one input, with its tool calls and its answer.
    pub fn turns(&self) -> usize {
        self.messages
            .iter()
            .filter(|message| message.starts_turn())
            .count()
    }

    /// The last `turns` turns, fit to follow `preamble`.
    pub(super) fn window(mut self, turns: usize, preamble: &str) -> Vec<Message> {
        let starts = self
            .messages
            .iter()
            .enumerate()
            .filter(|(_, message)| message.starts_turn());
        let first = starts
            .rev()
            .take(turns)
            .last()
            .map_or(self.messages.len(), |(at, _)| at);
        self.messages.drain(..first);
        if first > 0 || self.preamble != preamble {
            drop_reasoning(&mut self.messages);
        }
        self.messages
    }
}
