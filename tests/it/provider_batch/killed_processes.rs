//! Tests that a process that is killed at any of its requests to the batch service finishes when it
//! is started again, and pays for nothing twice. That process, the worker, is this test binary
//! running only one test.

use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::{TryStreamExt, stream};
use structout_runtime::eval::{Cases, Eval};
use structout_runtime::{Client, ProviderBatch};
use tempfile::TempDir;

use super::chunk_fixtures::{chunked_call, list_numbers};
use super::{call, valid_ticket};
use crate::support::batch_service::{BatchService, ScriptedResult};
use crate::support::formats::Wire;
use crate::support::server::Server;
use crate::support::tickets::{KEY, Ticket};

/// In the worker process, this variable has the provider, the base URL and the folder, on a line
/// each.
const WORKER_VARIABLE: &str = "STRUCTOUT_TEST_BATCH_WORKER";

/// The work that is killed, and what it should cost.
struct Scenario {
    /// The name of the test that does the work when it runs as the worker.
    test: &'static str,
    model: fn(&str) -> ScriptedResult,
    /// How many requests the work needs, if none is sent twice.
    requests: usize,
}

/// Returns the worker's client, batch and folder, or `None` if this process is not a worker.
async fn as_worker() -> Option<(Client, ProviderBatch, String)> {
    let setup = std::env::var(WORKER_VARIABLE).ok()?;
    let [provider, url, folder] = setup.lines().collect::<Vec<_>>()[..] else {
        panic!("{setup}")
    };

    let client = Client::builder(format!("{provider}:m"))
        .base_url(url)
        .api_key(KEY)
        .build()
        .unwrap();
    let batch = ProviderBatch::open(&client, Path::new(folder).join("batch"))
        .await
        .unwrap();
    let batch = batch
        .poll_interval(Duration::from_millis(1))
        .grace(Duration::ZERO);
    Some((client, batch, folder.to_owned()))
}

/// The current worker, and after how many more requests the server kills it.
#[derive(Default)]
struct Worker {
    process: Option<Child>,
    requests_left: Option<usize>,
}

impl Scenario {
    /// Kills one worker at its first request, another at its second, and so on until one finishes.
    async fn assert_recovers_from_every_kill(&self) {
        for wire in [Wire::Responses, Wire::Anthropic] {
            let mut kill_at = 1;
            while self.kill_and_restart(wire, kill_at).await {
                kill_at += 1;
            }

            assert!(kill_at > 3, "{wire:?}: only {kill_at} workers were started");
        }
    }

    /// Kills a worker at its HTTP request number `kill_at`, restarts it, and asserts that nothing
    /// was sent twice. Returns false if the worker finished before that request.
    async fn kill_and_restart(&self, wire: Wire, kill_at: usize) -> bool {
        let service = Arc::new(Mutex::new(BatchService::new(wire, self.model)));
        let worker = Arc::new(Mutex::new(Worker {
            process: None,
            requests_left: Some(kill_at),
        }));
        let server = killing_server(service.clone(), worker.clone()).await;
        let folder = TempDir::new().unwrap();
        let setup = format!(
            "{}\n{}\n{}",
            wire.provider(),
            server.url(),
            folder.path().display()
        );

        let has_finished = self.run_worker(&setup, &worker).await;
        let was_killed = worker.lock().unwrap().requests_left.take().is_none();
        assert_eq!(has_finished, !was_killed, "{wire:?}, request {kill_at}");
        if was_killed {
            assert!(
                self.run_worker(&setup, &worker).await,
                "{wire:?}, after a kill at request {kill_at}"
            );
        }

        let service = service.lock().unwrap();
        let sent: usize = service.sizes().iter().sum();
        assert_eq!(
            (sent, service.repeats),
            (self.requests, 0),
            "{wire:?}, request {kill_at}"
        );
        was_killed
    }

    /// Runs a worker until it exits, and returns whether its assertions held.
    async fn run_worker(&self, setup: &str, worker: &Mutex<Worker>) -> bool {
        let (_crate_name, module) = module_path!().split_once("::").unwrap();
        let mut command = Command::new(std::env::current_exe().unwrap());
        command
            .args(["--exact", &format!("{module}::{}", self.test)])
            .env(WORKER_VARIABLE, setup)
            .stdout(Stdio::null());
        worker.lock().unwrap().process = Some(command.spawn().unwrap());

        loop {
            let status = worker
                .lock()
                .unwrap()
                .process
                .as_mut()
                .unwrap()
                .try_wait()
                .unwrap();
            if let Some(status) = status {
                return status.success();
            }
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    }
}

/// Starts a server that kills the worker once the service has acted on a request, before it
/// replies.
async fn killing_server(service: Arc<Mutex<BatchService>>, worker: Arc<Mutex<Worker>>) -> Server {
    Server::from_fn(move |request| {
        let response = service.lock().unwrap().respond(request);

        let mut worker = worker.lock().unwrap();
        if worker.requests_left == Some(1) {
            worker.process.as_mut().unwrap().kill().unwrap();
        }
        worker.requests_left = match worker.requests_left {
            Some(1) | None => None,
            Some(left) => Some(left - 1),
        };
        response
    })
    .await
}

#[tokio::test]
async fn a_chunked_call_finishes_after_a_kill_at_any_request() {
    let Some((client, batch, _)) = as_worker().await else {
        let scenario = Scenario {
            test: "a_chunked_call_finishes_after_a_kill_at_any_request",
            model: list_numbers,
            requests: 5,
        };
        return scenario.assert_recovers_from_every_kill().await;
    };

    let mut results = batch.run(|| stream::iter([("only", chunked_call(&client, 5))]));
    let (_, result) = results.try_next().await.unwrap().unwrap();
    assert_eq!(result.unwrap().value, [0, 1, 2, 3, 4]);
}

#[tokio::test]
async fn a_voted_call_finishes_after_a_kill_at_any_request() {
    let Some((client, batch, _)) = as_worker().await else {
        let scenario = Scenario {
            test: "a_voted_call_finishes_after_a_kill_at_any_request",
            model: valid_ticket,
            requests: 3,
        };
        return scenario.assert_recovers_from_every_kill().await;
    };

    let mut results = batch.run(|| stream::iter([("only", call(&client, 7).votes(3))]));
    let outcome = results.try_next().await.unwrap().unwrap().1.unwrap();
    assert_eq!(
        (outcome.value.title.as_str(), outcome.confidence("title")),
        ("7", Some(1.0))
    );
}

#[tokio::test]
async fn an_evaluation_finishes_after_a_kill_at_any_request() {
    let Some((client, batch, folder)) = as_worker().await else {
        let scenario = Scenario {
            test: "an_evaluation_finishes_after_a_kill_at_any_request",
            model: valid_ticket,
            requests: 8,
        };
        return scenario.assert_recovers_from_every_kill().await;
    };

    let csv = "input,priority\nFault no. 1.,2\nFault no. 2.,2\nFault no. 3.,2\nFault no. 4.,5";
    let eval = Eval::new("faults", Cases::<Ticket>::from_csv(csv).unwrap());
    let eval = eval
        .provider_batch(batch)
        .save(Path::new(&folder).join("run.json"));
    let run = eval
        .run(|case| client.extract(&case.input).votes(2))
        .await
        .unwrap();

    // The model always answers 2, which is right for three of the four cases.
    assert_eq!(run.summary().metric("correct").unwrap().value, 0.75);
}
