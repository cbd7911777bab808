//! The cache's in-memory backend, which evicts the oldest entries first.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use hashlink::LinkedHashMap;
use tokio::time::Instant;

use super::Retention;

#[derive(Default)]
pub(super) struct Memory(Mutex<Entries>);

#[derive(Default)]
struct Entries {
    /// The entries, oldest first, each with the time when it was stored.
    by_key: LinkedHashMap<String, (Instant, Arc<str>)>,
    /// The size of all keys and entries together.
    bytes: usize,
}

impl Memory {
    fn entries(&self) -> MutexGuard<'_, Entries> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn get(&self, key: &str, retention: Retention) -> Option<Arc<str>> {
        let (created, entry) = self.entries().by_key.get(key)?.clone();
        (created.elapsed() < retention.expiry).then_some(entry)
    }

    /// Stores an entry, and evicts those that have expired or no longer fit.
    pub(super) fn put(&self, key: &str, entry: Arc<str>, retention: Retention) {
        let Entries { by_key, bytes } = &mut *self.entries();
        *bytes += key.len() + entry.len();
        if let Some((_, replaced)) = by_key.insert(key.to_owned(), (Instant::now(), entry)) {
            *bytes -= key.len() + replaced.len();
        }

        while let Some((key, (created, oldest))) = by_key.front()
            && (*bytes > retention.bytes || created.elapsed() >= retention.expiry)
        {
            *bytes -= key.len() + oldest.len();
            by_key.pop_front();
        }
    }

    pub(super) fn clear(&self) {
        *self.entries() = Entries::default();
    }
}
