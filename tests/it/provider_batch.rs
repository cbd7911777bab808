//! Tests of `ProviderBatch`, against a fake batch service on loopback. This file has their
//! fixtures.

mod accounts;
mod chunk_fixtures;
mod deletion;
mod failures;
mod interruptions;
mod killed_processes;
mod offline;
mod recorded;
mod recovery;
mod rejected_calls;
mod results;
mod spending_caps;
mod stored;
mod strategies;
mod submitting;

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use serde_json::json;
use structout_runtime::provider_batch::{Ended, Status};
use structout_runtime::{
    Client, Defaults, Error, ErrorKind, Extract, LlmOutput, Outcome, ProviderBatch,
};
use tempfile::TempDir;

use crate::support::batch_service::{BatchService, ScriptedResult};
use crate::support::formats::{Turn, Wire};
use crate::support::server::{Received, Response, Server};
use crate::support::tickets::{Ticket, connect, connect_to};

/// The result of each call, by its id.
type Results = BTreeMap<usize, Result<Outcome<Ticket>, Error>>;

/// A fake batch service, a client of it, and a folder for the batch's state.
struct Fixture {
    service: Arc<Mutex<BatchService>>,
    server: Server,
    client: Client,
    folder: TempDir,
}

/// Returns the number of the [`call`] that a request's body belongs to.
fn call_number(body: &str) -> usize {
    body.split_once("Fault no. ")
        .unwrap()
        .1
        .split('.')
        .next()
        .unwrap()
        .parse()
        .unwrap()
}

/// Returns true if a request's body has the feedback on a rejected answer.
fn is_reask(body: &str) -> bool {
    body.contains("That answer")
}

/// Answers with a ticket whose title is `number`. A priority above 5 makes it invalid.
fn ticket(number: usize, priority: u8) -> ScriptedResult {
    ScriptedResult::Answers(Turn::text(
        &json!({"title": number.to_string(), "priority": priority}).to_string(),
    ))
}

/// A model that gives each request a valid ticket.
fn valid_ticket(body: &str) -> ScriptedResult {
    ticket(call_number(body), 2)
}

/// Returns a model whose first answer is invalid for the calls that `is_chosen` picks by number.
fn invalid_at_first(
    is_chosen: fn(usize) -> bool,
) -> impl Fn(&str) -> ScriptedResult + Send + 'static {
    move |body| {
        let number = call_number(body);
        let is_invalid = is_chosen(number) && !is_reask(body);
        ticket(number, if is_invalid { 9 } else { 2 })
    }
}

/// A model whose first answer to every third call is invalid.
fn every_third_invalid_at_first(body: &str) -> ScriptedResult {
    invalid_at_first(|number| number.is_multiple_of(3))(body)
}

/// Returns a call whose input has `number`, so that a model can tell it from the others. The stored
/// folders have inputs with this wording.
fn call(client: &Client, number: usize) -> Extract<Ticket> {
    client.extract(format!("Fault no. {number}."))
}

/// Returns `count` calls, with their numbers from 0 as ids.
fn calls(client: &Client, count: usize) -> impl Stream<Item = (usize, Extract<Ticket>)> + use<> {
    calls_with(client, count, |call| call)
}

/// Returns the [`calls`], each with `change` applied.
fn calls_with<F: Fn(Extract<Ticket>) -> Extract<Ticket>>(
    client: &Client,
    count: usize,
    change: F,
) -> impl Stream<Item = (usize, Extract<Ticket>)> + use<F> {
    let client = client.clone();
    stream::iter(0..count).map(move |number| (number, change(call(&client, number))))
}

/// Collects a batch's results. Panics if a call ends twice, or has another call's value.
async fn collect_results(
    results: impl Stream<Item = Result<Ended<usize, Ticket>, Error>>,
) -> Result<Results, Error> {
    let mut all = Results::new();
    let mut results = pin!(results);
    let timeout = Duration::from_secs(60);

    while let Some((id, result)) = tokio::time::timeout(timeout, results.try_next())
        .await
        .unwrap()?
    {
        if let Ok(outcome) = &result {
            assert_eq!(outcome.value.title, id.to_string());
        }
        assert!(all.insert(id, result).is_none(), "{id} ended twice");
    }
    Ok(all)
}

/// Runs `count` of the client's [`calls`] through `batch`, until all have ended or the run fails.
async fn try_run(batch: &ProviderBatch, client: &Client, count: usize) -> Result<Results, Error> {
    collect_results(batch.run(|| calls(client, count))).await
}

/// Runs one call through the batch to its end.
async fn run_one<T>(batch: &ProviderBatch, call: Extract<T>) -> Result<Outcome<T>, Error>
where
    T: LlmOutput + Send,
{
    let results = batch.run(|| stream::iter([("only", call.clone())]));
    let mut results: Vec<_> = results.try_collect().await.unwrap();
    assert_eq!(results.len(), 1);
    results.remove(0).1
}

/// Returns each call's kind of error in the order of the ids, with `None` for a success.
fn error_kinds(results: &Results) -> Vec<Option<ErrorKind>> {
    results
        .values()
        .map(|result| result.as_ref().err().map(Error::kind))
        .collect()
}

/// Returns the error message of the call `id`, which must have failed.
fn error_message(results: &Results, id: usize) -> String {
    results[&id].as_ref().unwrap_err().to_string()
}

/// Opens the batch in `folder`, with no waiting between polls and no grace period.
async fn open(client: &Client, folder: &TempDir) -> ProviderBatch {
    let batch = ProviderBatch::open(client, folder.path().join("batch"))
        .await
        .unwrap();
    batch
        .poll_interval(Duration::from_millis(1))
        .grace(Duration::ZERO)
}

impl Fixture {
    /// Starts a service in the format `wire`, whose `model` gets each request's body.
    async fn new(wire: Wire, model: impl FnMut(&str) -> ScriptedResult + Send + 'static) -> Self {
        let service = Arc::new(Mutex::new(BatchService::new(wire, model)));
        let shared = service.clone();
        let server = Server::from_fn(move |request| shared.lock().unwrap().respond(request)).await;
        Self {
            service,
            client: connect(wire.provider(), &server),
            server,
            folder: TempDir::new().unwrap(),
        }
    }

    /// Returns a fixture whose model reasons only when it is asked to.
    async fn non_reasoning(
        wire: Wire,
        model: impl FnMut(&str) -> ScriptedResult + Send + 'static,
    ) -> Self {
        let fixture = Self::new(wire, model).await;
        Self {
            client: connect_to(wire.non_reasoning_model(), &fixture.server),
            ..fixture
        }
    }

    fn set_defaults(&mut self, defaults: Defaults) {
        self.client = self.client.clone().defaults(defaults);
    }

    fn service(&self) -> MutexGuard<'_, BatchService> {
        self.service.lock().unwrap()
    }

    /// Opens the batch anew, as another process would.
    async fn open(&self) -> ProviderBatch {
        open(&self.client, &self.folder).await
    }

    /// Runs `count` calls to their end.
    async fn run(&self, count: usize) -> Results {
        self.run_with(count, |call| call).await
    }

    /// Runs `count` calls to their end, each with `change` applied.
    async fn run_with(
        &self,
        count: usize,
        change: impl Fn(Extract<Ticket>) -> Extract<Ticket>,
    ) -> Results {
        let batch = self.open().await;
        let results = batch.run(|| calls_with(&self.client, count, &change));
        collect_results(results).await.unwrap()
    }

    /// Runs one round of `count` calls.
    async fn submit(&self, count: usize) -> Result<Status, Error> {
        self.open().await.submit(calls(&self.client, count)).await
    }
}

/// Puts `rewrite` between the fixture's client and its service. `rewrite` gets each request with
/// the service's response, and returns the response to send.
async fn intercept(
    fixture: &mut Fixture,
    rewrite: impl Fn(&Received, Response) -> Response + Send + Sync + 'static,
) {
    let service: Arc<Mutex<BatchService>> = fixture.service.clone();
    fixture.server =
        Server::from_fn(move |request| rewrite(request, service.lock().unwrap().respond(request)))
            .await;
    fixture.client = connect(&fixture.client.model().profile().provider, &fixture.server);
}
