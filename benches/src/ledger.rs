//! Lets one server play a different script to each call, and counts each call's requests.
//!
//! A script is the fault that the server injects into a call's replies. A call without one gets the
//! valid reply.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::Fallible;
use crate::faults::{Script, render};
use crate::loopback::{Loopback, Received, Response, Turn, Wire};
use crate::stacks::{QUESTION, REPLY};

/// The text before a call's number in its question, by which the server tells calls apart.
const MARKER: &str = "call-number-";

/// One call's script, and the number of requests that it has made.
#[derive(Clone, Copy)]
struct Entry {
    script: Option<Script>,
    streamed: bool,
    requests: u32,
}

/// The calls that are in flight, by their numbers.
#[derive(Default)]
pub struct Ledger {
    calls: Mutex<HashMap<usize, Entry>>,
    faulty_replies: AtomicUsize,
}

/// Returns the right reply to a call. Each call has its own order id, so an answer that reaches the
/// wrong caller is noticed.
pub fn valid_reply(call: usize) -> String {
    REPLY.replace("A-102", &format!("A-{call}"))
}

impl Ledger {
    /// Starts a loopback server that answers from a new ledger.
    pub fn serve() -> Fallible<(Arc<Self>, Loopback)> {
        let ledger = Arc::new(Self::default());
        let shared = Arc::clone(&ledger);
        // A cancelled call's request can arrive after its entry is closed.
        let respond = move |request: &Received| {
            shared
                .respond(request)
                .unwrap_or_else(|| Wire::Chat.error(400))
        };
        Ok((ledger, Loopback::start(respond)?))
    }

    /// Registers a call, and returns the question that it must ask.
    pub fn open(&self, call: usize, script: Option<Script>, streamed: bool) -> String {
        self.calls().insert(
            call,
            Entry {
                script,
                streamed,
                requests: 0,
            },
        );
        format!("{MARKER}{call}: {QUESTION}")
    }

    /// Forgets a call, and returns the number of requests that the server saw of it.
    pub fn close(&self, call: usize) -> u32 {
        self.calls().remove(&call).map_or(0, |entry| entry.requests)
    }

    /// Returns the number of replies so far that had an injected fault.
    pub fn faulty_replies(&self) -> usize {
        self.faulty_replies.load(Relaxed)
    }

    fn calls(&self) -> MutexGuard<'_, HashMap<usize, Entry>> {
        self.calls.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Adds one to an open call's requests, and returns its entry.
    fn count_request(&self, call: usize) -> Option<Entry> {
        let mut calls = self.calls();
        let entry = calls.get_mut(&call)?;
        entry.requests += 1;
        Some(*entry)
    }

    /// Counts and answers a request. Returns `None` if it is of no open call.
    fn respond(&self, request: &Received) -> Option<Response> {
        let (_, after_marker) = request.body.split_once(MARKER)?;
        let (number, _) = after_marker.split_once(':')?;
        let call: usize = number.parse().ok()?;
        let Entry {
            script,
            streamed,
            requests,
        } = self.count_request(call)?;

        let valid = valid_reply(call);
        let faulty =
            script.and_then(|script| script.faulty_response(requests - 1, &valid, streamed));
        self.faulty_replies
            .fetch_add(usize::from(faulty.is_some()), Relaxed);
        Some(faulty.unwrap_or_else(|| render(&Turn::text(&valid), streamed)))
    }
}
