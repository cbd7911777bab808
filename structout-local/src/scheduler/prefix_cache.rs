//! The prefix cache: the KV caches of finished requests, kept for later ones that start alike.

use structout_transformer::KvCache;

const MAX_ENTRIES: usize = 8;
/// The limit on all entries together. The newest entry is kept whatever its size.
const MAX_BYTES: usize = 512 << 20;

pub(super) fn common_prefix_length(a: &[u32], b: &[u32]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}

/// A few KV caches, of which the oldest is evicted first.
pub(super) struct PrefixCache {
    /// The entries, from the oldest to the newest.
    entries: Vec<KvCache>,
    /// The number of tokens that fit in [`MAX_BYTES`].
    max_tokens: usize,
}

impl PrefixCache {
    pub(super) fn new(kv_bytes_per_token: usize) -> Self {
        Self {
            entries: Vec::new(),
            max_tokens: MAX_BYTES / kv_bytes_per_token,
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &KvCache> {
        self.entries.iter()
    }

    /// Adds a KV cache, unless an entry already has all of its tokens.
    pub(super) fn insert(&mut self, kv_cache: KvCache) {
        let tokens = kv_cache.tokens();
        if self.iter().any(|entry| entry.tokens().starts_with(tokens)) {
            return;
        }

        // An entry is dropped if the new one shares at least half of its tokens. Otherwise many
        // requests with the same instructions would push out every other entry.
        self.entries.retain(|entry| {
            common_prefix_length(entry.tokens(), tokens) * 2 < entry.tokens().len()
        });
        self.entries.push(kv_cache);

        while self.entries.len() > MAX_ENTRIES
            || (self.entries.len() > 1 && self.total_tokens() > self.max_tokens)
        {
            self.entries.remove(0);
        }
    }

    fn total_tokens(&self) -> usize {
        self.iter().map(|entry| entry.tokens().len()).sum()
    }
}
