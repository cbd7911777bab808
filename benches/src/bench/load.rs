//! A load test: many calls at once against a server that fails in every known way, with some
//! callers cancelling.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;
use structout_runtime::stream::Event;
use structout_runtime::{Client, Error, Extract};
use tokio::runtime::Handle;
use tokio::task::JoinSet;

use crate::Fallible;
use crate::faults::{self, Class, Fault, MAX_REPLY_BYTES, Script};
use crate::ledger::{Ledger, valid_reply};
use crate::loopback::Server;
use crate::measure::{ensure, resident_mib, row, runtime};
use crate::stacks::structout::{self, Ticket};

/// The number of calls in the first phase. The whole test makes ten times as many.
const CALLS: usize = 10_000;
const CONCURRENCY: usize = 500;
/// One call in this many gets a fault. Some faults recur on every retry, so about a third of the
/// replies are faulty.
const FAULTY_ONE_IN: usize = 4;
/// One call in this many is cancelled. The number is prime, so that cancelling meets every fault.
const CANCELLING_ONE_IN: usize = 13;
const DEADLINE: Duration = Duration::from_secs(20);
/// The timeout of calls that are meant to stall. Other calls do not get it, because a healthy call
/// on a busy machine could miss it.
const STALL_TIMEOUT: Duration = Duration::from_millis(50);
/// How long tasks and connections get to close after the client is dropped.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(5);

/// The ways in which a call can end as it should.
enum Ending {
    Value,
    Error,
    Cancelled,
}

/// The counts of how calls ended.
#[derive(Default)]
struct Tally {
    values: usize,
    errors: usize,
    cancelled: usize,
    /// How many calls ended wrongly, by description.
    wrong: BTreeMap<String, usize>,
}

pub fn run() -> Fallible {
    // The limit on open files is raised, because both ends of every connection are in this process.
    rlimit::increase_nofile_limit(16 * CONCURRENCY as u64)?;
    let (ledger, loopback) = Ledger::serve()?;
    runtime()?.block_on(exercise(&ledger, &loopback.server))
}

/// Makes all the calls, prints the rows, and fails if a call ended wrongly or anything leaked.
async fn exercise(ledger: &Arc<Ledger>, server: &Server) -> Fallible {
    let client = structout::client(&server.url())?;
    let mut tally = Tally::default();

    let start = Instant::now();
    drive(0..CALLS, &client, ledger, &mut tally).await?;
    let elapsed = start.elapsed();
    let early = resident_mib()?;
    drive(CALLS..10 * CALLS, &client, ledger, &mut tally).await?;
    let late = resident_mib()?;
    drop(client);
    let (tasks, connections) = leftovers(server).await;

    let Tally {
        values,
        errors,
        cancelled,
        wrong,
    } = tally;
    let wrong_count: usize = wrong.values().sum();
    let faulty = 100.0 * ledger.faulty_replies() as f64 / server.count() as f64;
    let endings = format!(
        "{values} values, {errors} right errors, {cancelled} cancelled, {wrong_count} wrong"
    );

    row(
        &format!(
            "Load: {} calls, {CONCURRENCY} at a time, {faulty:.0}% of replies faulty",
            10 * CALLS
        ),
        &[endings],
    );
    row(
        "Load: time for the first 10,000",
        &[format!("{elapsed:.1?}")],
    );
    row(
        "Load: left behind",
        &[format!("{tasks} tasks, {connections} connections")],
    );
    let memory = format!("{:.2}x ({early:.1} to {late:.1} MiB)", late / early);
    row("Load: memory at 100,000 calls, against 10,000", &[memory]);

    for (description, count) in &wrong {
        eprintln!("{count} calls with {description}");
    }
    ensure(wrong.is_empty(), "some calls ended wrongly")?;
    ensure(
        tasks == 0 && connections == 0,
        "a task or a connection outlived the client",
    )
}

/// Makes the calls with these numbers, [`CONCURRENCY`] at a time, and adds them to `tally`.
async fn drive(
    mut calls: Range<usize>,
    client: &Client,
    ledger: &Arc<Ledger>,
    tally: &mut Tally,
) -> Fallible {
    let faults = [faults::common(), faults::of_streams_and_limits()].concat();
    let mut running = JoinSet::new();

    loop {
        for call in calls.by_ref().take(CONCURRENCY - running.len()) {
            running.spawn(Plan::new(call, &faults).play(client.clone(), Arc::clone(ledger)));
        }
        let Some(ending) = running.join_next().await else {
            return Ok(());
        };
        match ending? {
            Ok(Ending::Value) => tally.values += 1,
            Ok(Ending::Error) => tally.errors += 1,
            Ok(Ending::Cancelled) => tally.cancelled += 1,
            Err(description) => *tally.wrong.entry(description).or_default() += 1,
        }
    }
}

/// Returns the numbers of the clients' tasks and of the server's connections, once closing has had
/// time to finish.
async fn leftovers(server: &Server) -> (usize, usize) {
    let start = Instant::now();
    loop {
        let left = (
            Handle::current().metrics().num_alive_tasks(),
            server.open_connections(),
        );
        if left == (0, 0) || start.elapsed() > SHUTDOWN_TIMEOUT {
            return left;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

/// What happens to one call. It follows from the call's number, so every run is the same mix.
struct Plan {
    call: usize,
    /// The fault that the server injects into this call, if any.
    script: Option<Script>,
    streamed: bool,
    cancel_after: Option<Duration>,
}

impl Plan {
    fn new(call: usize, faults: &[Fault]) -> Self {
        let group = call / FAULTY_ONE_IN;
        // Each lap goes through all faults once. Laps differ in whether a fault lasts and whether
        // calls are streamed.
        let fault = faults[group % faults.len()];
        let lap = group / faults.len();
        let script = call
            .is_multiple_of(FAULTY_ONE_IN)
            .then(|| Script::new(fault, lap % 2 == 1));
        // Two laps in six are streamed: one with lasting faults, and one without.
        let streamed = script
            .and_then(|script| script.needs_stream())
            .unwrap_or(lap % 6 < 2);
        let cancel_after = call
            .is_multiple_of(CANCELLING_ONE_IN)
            .then(|| Duration::from_millis(call as u64 % 97));
        Self {
            call,
            script,
            streamed,
            cancel_after,
        }
    }

    /// Makes the call. The error describes how it ended wrongly.
    async fn play(self, client: Client, ledger: Arc<Ledger>) -> Result<Ending, String> {
        let question = ledger.open(self.call, self.script, self.streamed);
        let mut extract = structout::extract(&client, &question)
            .backoff(Duration::from_millis(1))
            .deadline(DEADLINE)
            .max_reply_bytes(MAX_REPLY_BYTES);
        if self
            .script
            .is_some_and(|script| script.fault.class == Class::Stalled)
        {
            extract = if self.streamed {
                extract.stall_timeout(STALL_TIMEOUT)
            } else {
                extract.request_timeout(STALL_TIMEOUT)
            };
        }

        let timeout = self
            .cancel_after
            .unwrap_or(DEADLINE + Duration::from_secs(1));
        let result = tokio::time::timeout(timeout, finish(extract, self.streamed))
            .await
            .ok();
        let requests = ledger.close(self.call);

        self.validate(result, requests).map_err(|problem| {
            let fault = self.script.map_or("no fault", |script| script.fault.name);
            format!("{fault} (streamed: {}): {problem}", self.streamed)
        })
    }

    /// Checks that the call ended as its script demands. `result` is `None` if the caller stopped
    /// waiting.
    fn validate(
        &self,
        result: Option<Result<Option<Ticket>, Error>>,
        requests: u32,
    ) -> Result<Ending, String> {
        let (expected_error, budget) = self.script.map_or((None, 1), |script| script.expected());
        if requests > budget {
            return Err(format!("{requests} requests, and the budget is {budget}"));
        }
        match result {
            None if self.cancel_after.is_some() => Ok(Ending::Cancelled),
            None => Err("the call outlived its deadline".to_owned()),
            Some(Err(error)) if Some(error.kind()) == expected_error => Ok(Ending::Error),
            Some(Err(error)) => Err(format!("{:?} in place of {expected_error:?}", error.kind())),
            Some(Ok(Some(ticket))) if expected_error.is_none() && self.is_right(&ticket) => {
                Ok(Ending::Value)
            }
            Some(Ok(Some(_))) => Err("a wrong value".to_owned()),
            Some(Ok(None)) => Err("the stream ended with no value and no error".to_owned()),
        }
    }

    fn is_right(&self, ticket: &Ticket) -> bool {
        serde_json::to_value(ticket).ok()
            == serde_json::from_str::<Value>(&valid_reply(self.call)).ok()
    }
}

/// Runs `extract` to its end. Returns `None` if a stream ends with neither a value nor an error.
async fn finish(extract: Extract<Ticket>, streamed: bool) -> Result<Option<Ticket>, Error> {
    if !streamed {
        return extract.await.map(Some);
    }
    let mut stream = extract.stream();
    while let Some(event) = stream.next().await {
        if let Event::Done(outcome) = event? {
            return Ok(Some(outcome.value));
        }
    }
    Ok(None)
}
