//! Keeps a `unique` list of texts free of repeats, which no grammar can.
//!
//! A repeat is left out of the reply, and the model goes on as if it stood there. A small model that has started to
//! repeat itself seldom stops, so after a few repeats the list has to end.

use std::collections::HashSet;

const MOST_REPEATS: usize = 3;

#[derive(Clone)]
pub(super) struct Distinct {
    /// Each `"key": [` that opens such a list.
    openings: Vec<String>,
    list: Option<List>,
}

#[derive(Clone, Default)]
struct List {
    seen: HashSet<Vec<u8>>,
    repeats: usize,
    /// The item that is being written, with the comma before it.
    held: Vec<u8>,
    /// Where its text starts in that.
    text: Option<usize>,
    is_escaped: bool,
}

impl List {
    /// Takes one byte, and says whether the list goes on.
    fn push(&mut self, byte: u8, reply: &mut Vec<u8>) -> bool {
        self.held.push(byte);
        match (self.text, byte) {
            (None, b']') => {
                reply.append(&mut self.held);
                return false;
            }
            (None, b'"') => self.text = Some(self.held.len()),
            (Some(start), b'"') if !self.is_escaped => {
                if self.seen.insert(self.held[start..].to_vec()) {
                    reply.extend(&self.held);
                } else {
                    self.repeats += 1;
                }
                self.held.clear();
                self.text = None;
            }
            _ => self.is_escaped = byte == b'\\' && !self.is_escaped,
        }
        true
    }
}

impl Distinct {
    pub(super) fn new(keys: &[String]) -> Self {
        let opening = |key: &String| format!("{}: [", serde_json::Value::from(key.as_str()));
        Self {
            openings: keys.iter().map(opening).collect(),
            list: None,
        }
    }

    pub(super) fn write(&mut self, token: &[u8], reply: &mut Vec<u8>) {
        for &byte in token {
            if let Some(list) = &mut self.list {
                if !list.push(byte, reply) {
                    self.list = None;
                }
                continue;
            }
            reply.push(byte);
            if byte == b'['
                && self
                    .openings
                    .iter()
                    .any(|opening| reply.ends_with(opening.as_bytes()))
            {
                self.list = Some(List::default());
            }
        }
    }

    /// What it has been given and has not yet put in the reply.
    pub(super) fn held(&self) -> &[u8] {
        self.list.as_ref().map_or(&[], |list| &list.held)
    }

    /// Whether the token would start another item in a list that has to end.
    pub(super) fn refuses(&self, token: &[u8]) -> bool {
        let Some(mut list) = self
            .list
            .as_ref()
            .filter(|list| list.repeats + 1 >= MOST_REPEATS)
            .cloned()
        else {
            return false;
        };
        for &byte in token {
            if byte == b',' && list.text.is_none() {
                return list.repeats >= MOST_REPEATS;
            }
            if !list.push(byte, &mut Vec::new()) {
                break;
            }
        }
        false
    }
}
