//! The states outside of JSON: prose, reasoning blocks and the remains of broken candidates.

use super::token::narrow;
use super::{Event, Expect, Reader, State};

const REASONING_TAGS: [&str; 4] = ["think", "thinking", "reasoning", "thought"];
const LONGEST_TAG: usize = "</reasoning>".len();

enum Tag {
    Opening,
    Closing,
}

impl Reader {
    pub(super) fn prose(&mut self, c: char) {
        if matches!(narrow(c), '{' | '[') {
            self.buffer.clear();
            self.committed = false;
            return self.token(c, Expect::Value { after_comma: false });
        }
        // An unescaped quote in a string can close the JSON early, and leave the rest looking like prose.
        self.quote_since |= c == '"';
        if c == '}' && self.quote_since {
            self.closed_early();
        }
        self.prose.push(c);
        match self.tag(c) {
            Some(Tag::Opening) => {
                self.prose.truncate(self.prose.rfind('<').unwrap_or_default());
                self.had_reasoning = true;
                self.state = State::Reasoning;
            }
            Some(Tag::Closing) => self.retract(),
            None => {}
        }
    }

    pub(super) fn reasoning(&mut self, c: char) {
        if let Some(Tag::Closing) = self.tag(c) {
            self.state = State::Prose;
        }
    }

    pub(super) fn closed(&mut self, c: char, comma: bool) {
        match (narrow(c), comma) {
            (c, _) if c.is_whitespace() => self.prose.push(c),
            (',', false) => {
                self.prose.push(c);
                self.state = State::Closed { comma: true };
            }
            ('"', true) => {
                self.closed_early();
                self.state = State::Skip { depth: 1, quoted: true, escaped: false };
            }
            _ => {
                self.state = State::Prose;
                self.prose(c);
            }
        }
    }

    fn closed_early(&mut self) {
        if let Some(candidate) = self.candidates.last_mut() {
            candidate
                .fault
                .get_or_insert_with(|| "the JSON is malformed: it goes on after its closing bracket".into());
        }
    }

    pub(super) fn skip(&mut self, c: char, depth: usize, quoted: bool, escaped: bool) {
        if let Some(Tag::Closing) = self.tag(c) {
            return self.retract();
        }
        let depth = match narrow(c) {
            '{' | '[' if !quoted => depth + 1,
            '}' | ']' if !quoted => depth.saturating_sub(1),
            _ => depth,
        };
        self.state = match depth {
            0 => State::Prose,
            _ => State::Skip {
                depth,
                quoted: quoted != (c == '"' && !escaped),
                escaped: quoted && c == '\\' && !escaped,
            },
        };
    }

    /// A closing tag with no opening one: the chat template had opened the block.
    fn retract(&mut self) {
        self.candidates.clear();
        self.prose.clear();
        (self.had_reasoning, self.had_strays) = (true, false);
        self.state = State::Prose;
        self.emit(|_| Event::Retracted);
    }

    /// The reasoning tag that `c` completes.
    fn tag(&mut self, c: char) -> Option<Tag> {
        if c == '<' || self.buffer.len() > LONGEST_TAG {
            self.buffer.clear();
        }
        if c != '>' {
            self.buffer.push(c.to_ascii_lowercase());
            return None;
        }
        let text = std::mem::take(&mut self.buffer);
        let name = text.strip_prefix('<')?;
        let (tag, name) = name.strip_prefix('/').map_or((Tag::Opening, name), |name| (Tag::Closing, name));
        REASONING_TAGS.contains(&name).then_some(tag)
    }
}
