//! A fake ticket system for the outbox, with scripted faults.
//!
//! The helpdesk keeps its tickets in a file, so that processes can share them. Duplicates are not
//! dropped, so that a needless delivery shows as a second ticket.

use std::collections::VecDeque;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use structout_runtime::outbox::{Delivery, DeliveryError, Destination, Entry};

/// What goes wrong with one delivery.
#[derive(Clone, Copy, Debug)]
pub enum Fault {
    HangBeforeWrite,
    HangAfterWrite,
    /// The ticket is created, and then the connection is reset.
    LoseReply,
    PanicAfterWrite,
    /// The delivery fails in a way that shows that no ticket was created.
    Unreachable,
    /// The delivery fails permanently, with a NUL in its message, which PostgreSQL cannot store.
    Reject,
    /// The delivery is only accepted, and its result is to come later.
    AnswerByCallback,
    /// The ticket is created, and the result is larger than the outbox keeps.
    HugeResult,
}

/// An outbox destination that creates a ticket for each delivery.
#[derive(Clone)]
pub struct Helpdesk {
    file: PathBuf,
    script: Arc<Mutex<Script>>,
}

/// The faults that are still to come, and a log of the calls so far.
#[derive(Default)]
struct Script {
    faults: VecDeque<Fault>,
    failing_lookups: usize,
    calls: Vec<&'static str>,
}

impl Helpdesk {
    /// Opens the helpdesk in `folder`. Each delivery meets the next of the `faults`, and those
    /// after the last succeed.
    pub fn new(folder: &Path, faults: &[Fault]) -> Self {
        let file = folder.join("tickets.txt");
        std::fs::File::options()
            .create(true)
            .append(true)
            .open(&file)
            .unwrap();
        let script = Script {
            faults: faults.iter().copied().collect(),
            ..Script::default()
        };
        Self {
            file,
            script: Arc::new(Mutex::new(script)),
        }
    }

    /// Makes the next `count` calls of `look_up` fail.
    pub fn failing_lookups(self, count: usize) -> Self {
        self.script.lock().unwrap().failing_lookups = count;
        self
    }

    /// Returns the idempotency key of each ticket, in order.
    pub fn tickets(&self) -> Vec<String> {
        std::fs::read_to_string(&self.file)
            .unwrap()
            .lines()
            .map(str::to_owned)
            .collect()
    }

    /// Returns "deliver" or "look up" for each call that the outbox has made.
    pub fn calls(&self) -> Vec<&'static str> {
        self.script.lock().unwrap().calls.clone()
    }

    /// Creates a ticket, and returns its number as a delivery's result.
    pub fn create(&self, key: &str) -> Value {
        let mut file = std::fs::File::options()
            .append(true)
            .open(&self.file)
            .unwrap();
        file.write_all(format!("{key}\n").as_bytes()).unwrap();
        self.find(key).unwrap()
    }

    /// Returns the result for the latest ticket with this key.
    fn find(&self, key: &str) -> Option<Value> {
        self.tickets()
            .iter()
            .rposition(|ticket| ticket == key)
            .map(|index| json!({ "ticket": index + 1 }))
    }
}

impl Destination for Helpdesk {
    async fn deliver(&self, entry: &Entry) -> Result<Delivery, DeliveryError> {
        let fault = {
            let mut script = self.script.lock().unwrap();
            script.calls.push("deliver");
            script.faults.pop_front()
        };

        match fault {
            Some(Fault::HangBeforeWrite) => return std::future::pending().await,
            Some(Fault::Unreachable) => {
                return Err(DeliveryError::not_applied("connection refused"));
            }
            Some(Fault::Reject) => return Err(DeliveryError::permanent("no such queue\0")),
            _ => {}
        }

        let ticket = self.create(&entry.key);
        match fault {
            Some(Fault::HangAfterWrite) => std::future::pending().await,
            Some(Fault::LoseReply) => {
                Err(std::io::Error::from(std::io::ErrorKind::ConnectionReset).into())
            }
            Some(Fault::PanicAfterWrite) => panic!("the helpdesk's client has a bug"),
            Some(Fault::AnswerByCallback) => Ok(Delivery::Accepted),
            Some(Fault::HugeResult) => Ok(Delivery::Done("x".repeat(1 << 20).into())),
            _ => Ok(Delivery::Done(ticket)),
        }
    }

    async fn look_up(&self, entry: &Entry) -> Result<Option<Value>, DeliveryError> {
        let mut script = self.script.lock().unwrap();
        script.calls.push("look up");

        if script.failing_lookups > 0 {
            script.failing_lookups -= 1;
            return Err(DeliveryError::not_applied("the search is down"));
        }
        Ok(self.find(&entry.key))
    }
}
