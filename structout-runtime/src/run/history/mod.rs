//! The history of a conversation, which one call hands to the next.

mod transcript;

use serde::{Deserialize, Serialize};

use crate::format::Version;
use crate::model::Message;

/// A conversation so far, to pass to the next call or to store. Rejected answers and examples are
/// not in it.
///
/// ```
/// use structout_runtime::History;
///
/// let history = History::new().user("Where is my order?").assistant("Which one?");
/// assert_eq!(history.turns(), 1);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[doc(alias("message_history", "chat_history", "memory"))]
pub struct History {
    version: Version<1>,
    /// A hash of the instructions, tools and examples that came before the messages. A provider
    /// accepts their reasoning blocks only after the same prefix.
    #[serde(rename = "preamble")]
    prefix_fingerprint: String,
    messages: Vec<Message>,
}

/// Removes the provider's own form of each model turn, which holds its reasoning blocks. Those are
/// valid only after exactly the messages that they followed.
pub(super) fn drop_reasoning(messages: &mut [Message]) {
    for message in messages {
        if let Message::Assistant(turn) = message {
            turn.native = None;
        }
    }
}

impl History {
    /// Returns a conversation that has not begun.
    pub fn new() -> Self {
        Self::default()
    }

    pub(super) fn of(prefix_fingerprint: String, messages: Vec<Message>) -> Self {
        Self {
            version: Version,
            prefix_fingerprint,
            messages,
        }
    }

    /// Returns the messages, oldest first.
    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// Returns the number of turns. A turn is one input, with its tool calls and its answer.
    pub fn turns(&self) -> usize {
        self.messages
            .iter()
            .filter(|message| message.starts_turn())
            .count()
    }

    /// Returns the last `turns` turns. They keep their reasoning blocks only if no turn is dropped
    /// and the prefix is unchanged.
    pub(super) fn window(mut self, turns: usize, prefix_fingerprint: &str) -> Vec<Message> {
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

        if first > 0 || self.prefix_fingerprint != prefix_fingerprint {
            drop_reasoning(&mut self.messages);
        }
        self.messages
    }
}
