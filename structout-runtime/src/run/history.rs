use serde::{Deserialize, Serialize};

use crate::format::Version;
use crate::model::Message;

/// A conversation so far, to pass to the next call or to store. Rejected answers and examples are not in it.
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
    pub(super) fn new(preamble: String, messages: Vec<Message>) -> Self {
        Self { version: Version, preamble, messages }
    }

    /// The messages, oldest first.
    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// The number of turns. A turn is one input, with its tool calls and its answer.
    pub fn turns(&self) -> usize {
        self.messages.iter().filter(|message| message.starts_turn()).count()
    }

    /// The last `turns` turns, fit to follow `preamble`.
    pub(super) fn window(mut self, turns: usize, preamble: &str) -> Vec<Message> {
        let starts = self.messages.iter().enumerate().filter(|(_, message)| message.starts_turn());
        let first = starts.rev().take(turns).last().map_or(self.messages.len(), |(at, _)| at);
        self.messages.drain(..first);
        if first > 0 || self.preamble != preamble {
            drop_reasoning(&mut self.messages);
        }
        self.messages
    }
}
