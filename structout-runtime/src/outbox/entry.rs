//! The outbox's records as callers see them: an entry, its state, and counts of entries.
//!
//! An entry is a recorded intent, which is a side effect that the application has decided on. A
//! dispatcher is a worker that delivers entries to their destination.

use std::fmt;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// The delivery state of an intent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum State {
    /// The entry waits for its first or next attempt.
    Pending,
    /// A dispatcher has a lease on the entry, which keeps other dispatchers from it for a time.
    Sending,
    /// The destination accepted the entry, and the result will come by callback.
    Accepted,
    /// The entry has its result, which never changes.
    Delivered,
    /// The entry failed permanently or too often. It is a dead letter, and waits for a person.
    Dead,
    /// A person cancelled the entry. It is not sent, and its key stays taken.
    Cancelled,
}

/// Writes the state's serde name, which is also what the outbox's table stores.
impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A recorded intent and what has become of it. Its serialized form includes the arguments and the
/// result.
#[derive(Clone, Serialize)]
#[non_exhaustive]
pub struct Entry {
    /// The entry's position in the order of recording.
    pub id: i64,
    /// The idempotency key, to be passed on to the destination.
    pub key: String,
    /// The name of the action, which selects the dispatcher.
    pub action: String,
    /// The entry's delivery state.
    pub state: State,
    /// The number of times that a dispatcher has claimed the entry since it was recorded or
    /// retried.
    pub attempts: u64,
    /// True if the entry has no result although an attempt may have taken effect.
    pub in_doubt: bool,
    /// The error of the last failed attempt, or the reason that the entry was cancelled.
    pub last_error: Option<String>,
    /// The number of times that the key came with other arguments or another result.
    pub conflicts: u64,
    /// The time at which the intent was recorded, by the database's clock.
    pub created_unix_ms: u64,
    pub(super) arguments: Box<RawValue>,
    pub(super) result: Option<Box<RawValue>>,
    /// The number of leases that the entry has had, from the column `lease`. A worker passes this
    /// number when it releases the entry, so that the release changes nothing if another worker has
    /// taken over.
    #[serde(skip)]
    pub(super) fencing_token: i64,
}

impl Entry {
    /// Deserializes the intent's arguments.
    pub fn arguments<T: DeserializeOwned>(&self) -> Result<T, serde_json::Error> {
        serde_json::from_str(self.arguments.get())
    }

    /// Returns the intent's arguments as JSON text, which is the same in every attempt.
    pub fn arguments_json(&self) -> &str {
        self.arguments.get()
    }

    /// Deserializes the result, or returns `None` until the entry is delivered.
    pub fn result<T: DeserializeOwned>(&self) -> Result<Option<T>, serde_json::Error> {
        self.result_json().map(serde_json::from_str).transpose()
    }

    /// Returns the result as JSON text, or `None` until the entry is delivered.
    pub fn result_json(&self) -> Option<&str> {
        self.result.as_deref().map(RawValue::get)
    }
}

/// Leaves out the arguments, the result and the error, which may hold users' text.
impl fmt::Debug for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Entry")
            .field("key", &self.key)
            .field("action", &self.action)
            .field("state", &self.state)
            .field("attempts", &self.attempts)
            .field("in_doubt", &self.in_doubt)
            .finish_non_exhaustive()
    }
}

/// The outcome of recording an intent or a result.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Recorded {
    /// The entry as it now stands.
    pub entry: Entry,
    /// True if the outbox already had this intent or result. Of concurrent callers, only the one
    /// that stores it gets `false`.
    pub repeated: bool,
}

/// The size of an outbox, by state.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Counts {
    /// The number of entries that are pending, sending or accepted.
    pub backlog: u64,
    /// The age of the oldest entry in the backlog.
    pub oldest: Option<Duration>,
    /// The number of entries with a result.
    pub delivered: u64,
    /// The number of dead letters, which wait for a person.
    pub dead: u64,
    /// The number of entries that a person has cancelled.
    pub cancelled: u64,
    /// The number of times that a key came with other arguments or another result.
    pub conflicts: u64,
}
