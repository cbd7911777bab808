//! Equal calls that are under way. The first asks the model, and the others wait for its answer.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::watch;

type Entry = Option<Arc<str>>;

#[derive(Default)]
pub(super) struct Flights(Mutex<HashMap<String, watch::Receiver<Entry>>>);

pub(crate) enum Flight<'a> {
    First(First<'a>),
    Later(watch::Receiver<Entry>),
}

/// Dropping it ends the flight, with or without an answer.
pub(crate) struct First<'a> {
    flights: &'a Flights,
    key: &'a str,
    sender: watch::Sender<Entry>,
}

impl Flights {
    fn all(&self) -> MutexGuard<'_, HashMap<String, watch::Receiver<Entry>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn join<'a>(&'a self, key: &'a str) -> Flight<'a> {
        let mut all = self.all();
        if let Some(receiver) = all.get(key) {
            return Flight::Later(receiver.clone());
        }
        let (sender, receiver) = watch::channel(None);
        all.insert(key.to_owned(), receiver);
        Flight::First(First {
            flights: self,
            key,
            sender,
        })
    }
}

impl Flight<'_> {
    /// The first call's answer. `None` for that call itself, and if it ended without one.
    pub(crate) async fn wait(&mut self) -> Entry {
        let Self::Later(receiver) = self else {
            return None;
        };
        receiver.wait_for(Option::is_some).await.ok()?.clone()
    }

    pub(crate) fn share(&self, entry: &Arc<str>) {
        if let Self::First(first) = self {
            first.sender.send_replace(Some(entry.clone()));
        }
    }
}

impl Drop for First<'_> {
    fn drop(&mut self) {
        self.flights.all().remove(self.key);
    }
}
