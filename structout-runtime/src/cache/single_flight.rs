//! Single-flight: of equal calls that are under way, the first asks the model, and the others wait
//! for its answer.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::watch;

/// The leader's cache entry, once it has one.
type Entry = Option<Arc<str>>;

/// For each cache key that a call is getting an answer for, the channel on which that will come.
#[derive(Default)]
pub(super) struct SingleFlight(Mutex<HashMap<String, watch::Receiver<Entry>>>);

/// A call's role among the equal calls that are under way.
pub(crate) enum Flight<'a> {
    Leader(Leader<'a>),
    Follower(watch::Receiver<Entry>),
}

/// The call that gets the answer for the others. Dropping it ends the flight, with or without an
/// answer.
pub(crate) struct Leader<'a> {
    flights: &'a SingleFlight,
    key: &'a str,
    sender: watch::Sender<Entry>,
}

impl SingleFlight {
    fn all(&self) -> MutexGuard<'_, HashMap<String, watch::Receiver<Entry>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Joins the flight for `key`, or starts one as its leader.
    pub(super) fn join<'a>(&'a self, key: &'a str) -> Flight<'a> {
        let mut all = self.all();
        if let Some(receiver) = all.get(key) {
            return Flight::Follower(receiver.clone());
        }

        let (sender, receiver) = watch::channel(None);
        all.insert(key.to_owned(), receiver);
        Flight::Leader(Leader {
            flights: self,
            key,
            sender,
        })
    }
}

impl Flight<'_> {
    /// Waits for the leader's entry. Returns `None` to the leader itself, and if the leader ends
    /// without one.
    pub(crate) async fn wait(&mut self) -> Entry {
        let Self::Follower(receiver) = self else {
            return None;
        };
        receiver.wait_for(Option::is_some).await.ok()?.clone()
    }

    /// Gives the entry to the followers, if this call is the leader.
    pub(crate) fn share(&self, entry: &Arc<str>) {
        if let Self::Leader(leader) = self {
            leader.sender.send_replace(Some(entry.clone()));
        }
    }
}

impl Drop for Leader<'_> {
    fn drop(&mut self) {
        self.flights.all().remove(self.key);
    }
}
