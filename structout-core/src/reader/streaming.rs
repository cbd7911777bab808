//! Reads a reply piece by piece, and lets a stream look at the values read so far.

use super::{Event, JsonReader};
use crate::tree::{Tree, Value};

impl JsonReader {
    /// Creates a reader that reports its progress as events from [`Self::feed`].
    pub fn streaming() -> Self {
        Self {
            events: Some(Vec::new()),
            ..Self::default()
        }
    }

    /// Reads more text, and returns the events that it caused. Between two calls each open value,
    /// which has begun and not ended, is kept inside its parent, so that the reply so far is one
    /// tree.
    pub fn feed(&mut self, text: &str) -> Vec<Event> {
        self.unnest();
        self.push(text);
        self.nest();
        self.events.replace(Vec::new()).unwrap_or_default()
    }

    /// Takes each open value out of its parent again.
    fn unnest(&mut self) {
        for index in 1..self.open.len() {
            let parent = &mut self.open[index - 1];
            let newest = match &mut parent.tree.value {
                Value::List(items) => items.pop(),
                Value::Object(members) => members.pop().map(|(key, value)| {
                    parent.key = Some(key.into_owned());
                    value
                }),
                _ => None,
            };
            self.open[index].tree = newest.unwrap_or_default();
        }
    }

    /// Returns the value, complete or still open, that starts at the byte `start`.
    pub fn value_at(&self, start: usize) -> Option<&Tree> {
        let open = self
            .open
            .first()
            .map(|root| &root.tree)
            .filter(|root| root.span.start <= start);
        let mut tree =
            open.or_else(|| last_from(&self.candidates, |candidate| &candidate.tree, start))?;

        while tree.span.start != start {
            tree = last_from(tree.items(), |item| item, start)
                .or_else(|| last_from(tree.members(), |(_, value)| value, start))?;
        }
        Some(tree)
    }
}

/// Returns the last tree in `all` that starts at the byte `start` or before it.
fn last_from<T>(all: &[T], tree: impl Fn(&T) -> &Tree, start: usize) -> Option<&Tree> {
    all[..all.partition_point(|one| tree(one).span.start <= start)]
        .last()
        .map(tree)
}
