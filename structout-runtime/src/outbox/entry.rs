//! What the outbox tells its callers.

use std::fmt;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

/// Where an intent stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum State {
    /// It waits for its first or next attempt.
    Pending,
    /// A dispatcher has taken a lease on it.
    Sending,
    /// The destination took it, and its result is to come by callback.
    Accepted,
    /// It has its result, which never changes.
    Delivered,
    /// It failed for good or too often, and waits for a person.
    Dead,
    /// A person has called it off. It is not sent, and its key stays taken.
    Cancelled,
}

impl State {
    pub(super) const ALL: [Self; 6] = [
        Self::Pending,
        Self::Sending,
        Self::Accepted,
        Self::Delivered,
        Self::Dead,
        Self::Cancelled,
    ];

    /// The name that the table stores.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Sending => "sending",
            Self::Accepted => "accepted",
            Self::Delivered => "delivered",
            Self::Dead => "dead",
            Self::Cancelled => "cancelled",
        }
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A recorded intent and what has become of it. Its serialized form includes the arguments and the result.
#[derive(Clone, Serialize)]
#[non_exhaustive]
pub struct Entry {
    /// Its place in the order of recording.
    pub id: i64,
    /// The idempotency key, to be passed on to the destination.
    pub key: String,
    /// What is to be done.
    pub action: String,
    /// Where it stands.
    pub state: State,
    /// How often a dispatcher has taken it since it was recorded or retried.
    pub attempts: u64,
    /// Whether it has no result although an attempt may have taken effect.
    pub in_doubt: bool,
    /// Why the last failed attempt failed, or why it was cancelled.
    pub last_error: Option<String>,
    /// How often its key came with other arguments or another result.
    pub conflicts: u64,
    /// When it was recorded, by the database's clock.
    pub created_unix_ms: u64,
    pub(super) arguments: Box<RawValue>,
    pub(super) result: Option<Box<RawValue>>,
    /// Counts every lease, so a worker that has lost its own cannot change the entry.
    #[serde(skip)]
    pub(super) lease: i64,
}

impl Entry {
    /// The intent's arguments.
    pub fn arguments<T: DeserializeOwned>(&self) -> Result<T, serde_json::Error> {
        serde_json::from_str(self.arguments.get())
    }

    /// The intent's arguments as JSON text, the same in every attempt.
    pub fn arguments_json(&self) -> &str {
        self.arguments.get()
    }

    /// The result, once the entry is delivered.
    pub fn result<T: DeserializeOwned>(&self) -> Result<Option<T>, serde_json::Error> {
        self.result_json().map(serde_json::from_str).transpose()
    }

    /// The result as JSON text, once the entry is delivered.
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

/// The answer to recording an intent or a result.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Recorded {
    /// The entry as it now stands.
    pub entry: Entry,
    /// Whether the outbox had it already. Of any number of concurrent callers, one gets `false`.
    pub repeated: bool,
}

/// The size of an outbox, by state.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Counts {
    /// Entries that are pending, sending or accepted.
    pub backlog: u64,
    /// The age of the oldest entry in the backlog.
    pub oldest: Option<Duration>,
    /// Entries with a result.
    pub delivered: u64,
    /// Entries that wait for a person.
    pub dead: u64,
    /// Entries that a person has called off.
    pub cancelled: u64,
    /// How often a key came with other arguments or another result.
    pub conflicts: u64,
}
