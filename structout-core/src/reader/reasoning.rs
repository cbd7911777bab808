//! Skips reasoning blocks. Each family of models puts its own markers around its reasoning, and
//! some servers leave them in the text.

use super::{Event, JsonReader, State, UNCLOSED};

/// The markers that open a reasoning block, in lower case.
const OPENINGS: [&str; 18] = [
    "<think>",
    "<thinking>",
    "<reasoning>",
    "<thought>",
    "<scratchpad>",
    "[think]",
    "◁think▷",
    "<seed:think>",
    "<mm:think>",
    "<longcat_think>",
    "<|start_thinking|>",
    "<|begin_of_thought|>",
    "<|inner_prefix|>",
    "<|think|>",
    "<|channel|>analysis",
    "<|channel|>commentary",
    "<|channel>thought",
    "<unused94>",
];

/// The markers that close a reasoning block, in lower case. Each also counts without an opening,
/// which a chat template may have written.
const CLOSINGS: [&str; 19] = [
    "</think>",
    "</thinking>",
    "</reasoning>",
    "</thought>",
    "</scratchpad>",
    "[/think]",
    "◁/think▷",
    "</seed:think>",
    "</mm:think>",
    "</longcat_think>",
    "<|end_thinking|>",
    "<|end_of_thought|>",
    "<|inner_suffix|>",
    "<|content|>",
    "<|channel|>final",
    "<|channel|>final<|message|>",
    // This starts a tool call, which is on a channel of its own.
    "<|channel|>commentary to=",
    "<channel|>",
    "<unused95>",
];

/// Plain words that end the reasoning of families which have no opening marker. They do not close a
/// block that a marker has opened. The first is what is left of
/// `<|start|>assistant<|channel|>final` when a server drops special tokens.
const CLOSING_WORDS: [&str; 3] = [
    "assistantfinal",
    "here is my response:",
    "[begin final response]",
];

/// How many recent characters are kept, which is more than any marker has.
const WINDOW: usize = 32;

impl JsonReader {
    /// Looks for a marker that ends with `c`, which has just been read and ends at the byte `end`.
    pub(super) fn watch_for_markers(&mut self, c: char, end: usize) {
        // A marker inside a JSON string is a part of the value.
        if matches!(self.state, State::String(_)) {
            return self.recent.clear();
        }

        // The text is trimmed only now and then, since that moves its bytes.
        if self.recent.len() > WINDOW * 8 {
            let kept = self
                .recent
                .char_indices()
                .rev()
                .nth(WINDOW)
                .map_or(0, |(offset, _)| offset);
            self.recent.drain(..kept);
        }
        // Characters are kept even in an open candidate, since `[think]` begins like a list.
        self.recent.push(c.to_ascii_lowercase());
        if !self.open.is_empty() {
            return;
        }

        let recent = self.recent.as_bytes();
        // The last byte rules out nearly every marker, at little cost for each character of prose.
        let ends = |marker: &&str| {
            marker.as_bytes().last() == recent.last() && recent.ends_with(marker.as_bytes())
        };
        let is_in_block = matches!(self.state, State::Reasoning);
        if CLOSINGS.iter().any(ends) || (!is_in_block && CLOSING_WORDS.iter().any(ends)) {
            self.close_reasoning(end);
        } else if matches!(self.state, State::Prose)
            && let Some(marker) = OPENINGS.into_iter().find(ends)
        {
            self.open_reasoning(marker, end);
        }
    }

    /// Starts a reasoning block at `marker`, which ends at the byte `end`.
    fn open_reasoning(&mut self, marker: &str, end: usize) {
        self.reasoning
            .push(end.saturating_sub(marker.len())..UNCLOSED);
        self.state = State::Reasoning;
    }

    /// Ends the open reasoning block at the byte `end`. With none open, all the text so far becomes
    /// one.
    fn close_reasoning(&mut self, end: usize) {
        if let (State::Reasoning, Some(block)) = (self.state, self.reasoning.last_mut()) {
            block.end = end;
        } else {
            // Everything so far was reasoning, though a stream may still have events for it.
            if self.events.is_none() {
                self.candidates.clear();
            }
            self.reasoning.clear();
            self.reasoning.push(0..end);
            self.emit(|_| Event::Retracted);
        }
        self.state = State::Prose;
    }

    /// Returns a reply's text without its reasoning blocks.
    pub fn without_reasoning(text: &str) -> String {
        let mut kept = String::new();
        let mut offset = 0;
        for block in Self::read(text).reasoning {
            kept += text.get(offset..block.start).unwrap_or_default();
            offset = block.end;
        }
        kept + text.get(offset..).unwrap_or_default()
    }
}
