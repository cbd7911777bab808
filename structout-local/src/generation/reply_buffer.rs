//! The text of a reply as it grows, parsed into an answer or a tool call and streamed as deltas.

use structout_core::model::{AssistantTurn, Delta, ToolCall};

use crate::grammar::AllowedReplies;

/// More of an answer's text, or more of the arguments of a call to `tool`.
pub(crate) struct ReplyDelta {
    tool: Option<String>,
    text: String,
}

impl ReplyDelta {
    pub(crate) fn as_delta(&self) -> Delta<'_> {
        match &self.tool {
            // A reply has at most one call.
            Some(name) => Delta::Arguments {
                index: 0,
                name,
                text: &self.text,
            },
            None => Delta::Text(&self.text),
        }
    }
}

/// The bytes of a reply, and how much of them the caller has been sent.
pub(super) struct ReplyBuffer {
    allowed: AllowedReplies,
    pub(super) bytes: Vec<u8>,
    /// How many bytes of the answer or the arguments have been streamed.
    streamed: usize,
}

/// The part of a reply that is safe to stream, because later tokens only add to it.
struct Stable<'a> {
    /// The tool that the reply calls, or `None` for an answer.
    tool: Option<&'a str>,
    /// The call's arguments, or the answer.
    text: &'a str,
}

impl ReplyBuffer {
    pub(super) fn new(allowed: AllowedReplies) -> Self {
        Self {
            allowed,
            bytes: Vec::new(),
            streamed: 0,
        }
    }

    /// Returns the text that has become stable since the last delta, if there is any.
    pub(super) fn take_delta(&mut self, is_finished: bool) -> Option<ReplyDelta> {
        let stable = self.stable(is_finished);
        let new_text = stable.text.get(self.streamed..)?;
        if new_text.is_empty() {
            return None;
        }

        let delta = ReplyDelta {
            tool: stable.tool.map(str::to_owned),
            text: new_text.to_owned(),
        };
        self.streamed += delta.text.len();
        Some(delta)
    }

    /// Returns the finished reply. A tool call has an empty id, which the run fills in.
    pub(super) fn to_turn(&self) -> AssistantTurn {
        let Stable { tool, text } = self.stable(true);
        match tool {
            Some(name) => AssistantTurn::new("", vec![ToolCall::new("", name, text)]),
            None => AssistantTurn::new(text.to_owned(), Vec::new()),
        }
    }

    /// Returns the part of the answer or of a call's arguments that is safe to stream. Its text is
    /// empty while the reply may still become a call.
    fn stable(&self, is_finished: bool) -> Stable<'_> {
        // A token can end in the middle of a character.
        let first_chunk = self.bytes.utf8_chunks().next();
        let reply = first_chunk.map_or("", |chunk| chunk.valid());
        let syntax = &self.allowed.call_syntax;

        if let Some((name, rest)) = self.split_call(reply) {
            // The last bytes are held back for as long as they may be the call's closing text.
            let mut end = rest.len();
            if !is_finished || rest.ends_with(&syntax.close) {
                end = end.saturating_sub(syntax.close.len());
            }
            while !rest.is_char_boundary(end) {
                end -= 1;
            }
            return Stable {
                tool: Some(name),
                text: &rest[..end],
            };
        }

        let starts_like_call = reply.starts_with(&syntax.open) || syntax.open.starts_with(reply);
        let may_become_call = starts_like_call && !is_finished && !self.allowed.tools.is_empty();
        Stable {
            tool: None,
            text: if may_become_call { "" } else { reply },
        }
    }

    /// If `reply` is a call that has got as far as its arguments, returns the tool's name and all
    /// the text from the arguments on.
    fn split_call<'r>(&self, reply: &'r str) -> Option<(&str, &'r str)> {
        let syntax = &self.allowed.call_syntax;
        let after_open = reply.strip_prefix(&syntax.open)?;
        self.allowed.tools.iter().find_map(|tool| {
            let after_name = after_open.strip_prefix(tool.name())?;
            Some((tool.name(), after_name.strip_prefix(&syntax.middle)?))
        })
    }
}
