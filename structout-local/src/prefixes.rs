//! What the model has read for finished requests, kept for later ones that start the same way.

use structout_transformer::Memory;

const MOST_PREFIXES: usize = 8;
/// The latest is kept whatever its size.
const MOST_BYTES: usize = 512 << 20;

pub(super) fn shared_length(a: &[u32], b: &[u32]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}

pub(super) struct Prefixes {
    /// The latest is last.
    memories: Vec<Memory>,
    most_tokens: usize,
}

impl Prefixes {
    pub(super) fn new(bytes_per_token: usize) -> Self {
        Self {
            memories: Vec::new(),
            most_tokens: MOST_BYTES / bytes_per_token,
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Memory> {
        self.memories.iter()
    }

    pub(super) fn keep(&mut self, memory: Memory) {
        if self
            .iter()
            .any(|kept| kept.tokens().starts_with(memory.tokens()))
        {
            return;
        }
        // One that is mostly the same gives way, so that a batch with one prompt takes one place.
        self.memories
            .retain(|kept| shared_length(kept.tokens(), memory.tokens()) * 2 < kept.tokens().len());
        self.memories.push(memory);
        while self.memories.len() > MOST_PREFIXES
            || (self.memories.len() > 1 && self.tokens() > self.most_tokens)
        {
            self.memories.remove(0);
        }
    }

    fn tokens(&self) -> usize {
        self.memories
            .iter()
            .map(|memory| memory.tokens().len())
            .sum()
    }
}
