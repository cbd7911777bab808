use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use hashlink::LinkedHashMap;
use tokio::time::Instant;

use super::Bounds;

#[derive(Default)]
pub(super) struct Memory(Mutex<Entries>);

#[derive(Default)]
struct Entries {
    /// The oldest first, each with when it was put.
    by_key: LinkedHashMap<String, (Instant, Arc<str>)>,
    bytes: usize,
}

impl Memory {
    fn entries(&self) -> MutexGuard<'_, Entries> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn get(&self, key: &str, bounds: Bounds) -> Option<Arc<str>> {
        let (created, entry) = self.entries().by_key.get(key)?.clone();
        (created.elapsed() < bounds.expiry).then_some(entry)
    }

    pub(super) fn put(&self, key: &str, entry: Arc<str>, bounds: Bounds) {
        let Entries { by_key, bytes } = &mut *self.entries();
        *bytes += key.len() + entry.len();
        if let Some((_, replaced)) = by_key.insert(key.to_owned(), (Instant::now(), entry)) {
            *bytes -= key.len() + replaced.len();
        }
        while let Some((key, (created, oldest))) = by_key.front()
            && (*bytes > bounds.bytes || created.elapsed() >= bounds.expiry)
        {
            *bytes -= key.len() + oldest.len();
            by_key.pop_front();
        }
    }

    pub(super) fn clear(&self) {
        *self.entries() = Entries::default();
    }
}
