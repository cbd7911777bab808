//! Calls through a provider's batch service, on loopback.

mod caps;
mod deletion;
mod faults;
mod files;
mod kills;
mod recorded;
mod recovery;
mod refusals;
mod reopening;
mod results;
mod stored;
mod strategies;

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use serde_json::json;
use structout_runtime::provider_batch::Ended;
use structout_runtime::{Client, Error, ErrorKind, Extract, Outcome, ProviderBatch};
use tempfile::TempDir;

use crate::support::batch_service::{BatchService, Fate};
use crate::support::desk::{Ticket, connect, connect_to};
use crate::support::formats::{Turn, Wire};
use crate::support::server::Server;

type Results = BTreeMap<usize, Result<Outcome<Ticket>, Error>>;

/// A service, a client of it, and a folder.
struct Site {
    service: Arc<Mutex<BatchService>>,
    server: Server,
    client: Client,
    folder: TempDir,
}

/// The number in the input of a request's body.
fn number(body: &str) -> usize {
    body.split_once("Fault no. ")
        .unwrap()
        .1
        .split('.')
        .next()
        .unwrap()
        .parse()
        .unwrap()
}

fn is_reask(body: &str) -> bool {
    body.contains("That answer")
}

fn ticket(number: usize, priority: u8) -> Fate {
    Fate::Says(Turn::text(
        &json!({"title": number.to_string(), "priority": priority}).to_string(),
    ))
}

fn right(body: &str) -> Fate {
    ticket(number(body), 2)
}

fn call(client: &Client, number: usize) -> Extract<Ticket> {
    client.extract(format!("Fault no. {number}."))
}

fn calls(client: &Client, count: usize) -> impl Stream<Item = (usize, Extract<Ticket>)> + use<> {
    calls_with(client, count, |call| call)
}

fn calls_with<F: Fn(Extract<Ticket>) -> Extract<Ticket>>(
    client: &Client,
    count: usize,
    change: F,
) -> impl Stream<Item = (usize, Extract<Ticket>)> + use<F> {
    let client = client.clone();
    stream::iter(0..count).map(move |number| (number, change(call(&client, number))))
}

/// It fails if a call ends twice, or has another's value.
async fn gather(
    results: impl Stream<Item = Result<Ended<usize, Ticket>, Error>>,
) -> Result<Results, Error> {
    let mut all = Results::new();
    let mut results = pin!(results);
    let patience = Duration::from_secs(60);
    while let Some((id, result)) = tokio::time::timeout(patience, results.try_next())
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

fn kinds(results: &Results) -> Vec<Option<ErrorKind>> {
    results
        .values()
        .map(|result| result.as_ref().err().map(Error::kind))
        .collect()
}

async fn open(client: &Client, folder: &TempDir) -> ProviderBatch {
    let batch = ProviderBatch::open(client, folder.path().join("batch"))
        .await
        .unwrap();
    batch
        .poll_interval(Duration::from_millis(1))
        .grace(Duration::ZERO)
}

impl Site {
    async fn new(wire: Wire, model: impl FnMut(&str) -> Fate + Send + 'static) -> Self {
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

    /// A site whose model reasons only when it is asked to.
    async fn plain(wire: Wire, model: impl FnMut(&str) -> Fate + Send + 'static) -> Self {
        let site = Self::new(wire, model).await;
        Self {
            client: connect_to(wire.plain_model(), &site.server),
            ..site
        }
    }

    fn service(&self) -> MutexGuard<'_, BatchService> {
        self.service.lock().unwrap()
    }

    /// As a new process would.
    async fn open(&self) -> ProviderBatch {
        open(&self.client, &self.folder).await
    }

    async fn run(&self, count: usize) -> Results {
        gather(self.open().await.run(|| calls(&self.client, count)))
            .await
            .unwrap()
    }

    async fn submit(
        &self,
        count: usize,
    ) -> Result<structout_runtime::provider_batch::Status, Error> {
        self.open().await.submit(calls(&self.client, count)).await
    }
}
