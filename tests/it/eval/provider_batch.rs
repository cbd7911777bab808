//! An evaluation whose cases go through a provider's batch service.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::stream;
use structout_runtime::eval::{Cases, Eval, EvalError, Gate, Run};
use structout_runtime::{Client, Extract, Price, Prices, ProviderBatch, Tool, ToolError};
use tempfile::TempDir;

use crate::support::batch_service::{BatchService, ScriptedResult};
use crate::support::formats::{Turn, Wire};
use crate::support::server::Server;
use crate::support::tickets::{Counter, FindOrder, Ticket, VALID_REPLY, connect};

/// Four cases, of which the model gets three right, since it always gives a priority of 2.
const CASES_CSV: &str = "id,input,priority\na,One.,2\nb,Two.,2\nc,Three.,2\nd,Four.,5";

/// A batch service, a client of it at a price of 2 for each token, and a folder.
struct Setup {
    service: Arc<Mutex<BatchService>>,
    client: Client,
    batch: ProviderBatch,
    folder: TempDir,
    _server: Server,
}

/// Calls the tool if there is one and it has not been called, and otherwise gives a ticket.
fn mock_reply(body: &str) -> ScriptedResult {
    if body.contains("find_order") && !body.contains("call_1") {
        return ScriptedResult::Answers(Turn::call("call_1", "find_order", r#"{"id": 7}"#));
    }
    ScriptedResult::Answers(Turn::text(VALID_REPLY).usage(90, 10))
}

impl Setup {
    async fn new() -> Self {
        let service = Arc::new(Mutex::new(BatchService::new(Wire::Chat, mock_reply)));
        let shared = service.clone();
        let server = Server::from_fn(move |request| shared.lock().unwrap().respond(request)).await;

        let prices = Prices::new().price("openai-chat:m", Price::per_million(2e6, 2e6));
        let client = connect("openai-chat", &server).prices(prices);
        let folder = TempDir::new().unwrap();
        let batch = ProviderBatch::open(&client, folder.path().join("batch"))
            .await
            .unwrap();
        Self {
            service,
            client,
            batch: batch.poll_interval(Duration::ZERO),
            folder,
            _server: server,
        }
    }

    /// Evaluates on a task of its own, which shows that the evaluation can move between threads.
    async fn evaluate(
        &self,
        change: impl Fn(Extract<Ticket>) -> Extract<Ticket> + Send + 'static,
    ) -> Result<Run, EvalError> {
        let eval = Eval::new("tickets", Cases::<Ticket>::from_csv(CASES_CSV).unwrap());
        let eval = eval
            .provider_batch(self.batch.clone())
            .save(self.folder.path().join("run.json"));
        let client = self.client.clone();
        tokio::spawn(eval.run(move |case| change(client.extract(&case.input))))
            .await
            .unwrap()
    }

    fn batch_sizes(&self) -> Vec<usize> {
        self.service.lock().unwrap().sizes()
    }
}

#[tokio::test]
async fn a_batched_evaluation_costs_half_and_fails_a_gate_on_latency() {
    let setup = Setup::new().await;

    let run = setup.evaluate(|call| call).await.unwrap();

    let summary = run.summary();
    assert_eq!(summary.metric("correct").unwrap().value, 0.75);

    // Four cases of 100 tokens cost 800 at the full price.
    assert_eq!(summary.metric("cost").unwrap().value, 400.0);
    assert_eq!(setup.batch_sizes(), [4]);

    let saved = Run::load(setup.folder.path().join("run.json")).unwrap();
    assert!(saved.summary().metric("latency.p95").is_none());
    assert!(
        !Gate::new()
            .at_most("latency.p95", 1000.0)
            .check(&saved)
            .passed()
    );
}

#[tokio::test]
async fn a_case_that_the_spending_cap_stops_is_not_scored_as_a_failure() {
    // Each row is the votes, the cap, and the requests that are sent in all. With votes, the first
    // answers fit under the cap, and the samples do not.
    for (votes, cap, requests) in [(None, 300.0, 4), (Some(3), 900.0, 12)] {
        let change = move |call: Extract<Ticket>| match votes {
            Some(votes) => call.max_tokens(10).votes(votes).review_below(0.9),
            None => call.max_tokens(10),
        };
        let mut setup = Setup::new().await;
        setup.batch = setup.batch.clone().max_cost(cap);

        let error = setup.evaluate(change).await.unwrap_err();
        assert!(
            error.to_string().contains("of the cases not run"),
            "{error}"
        );

        setup.batch = setup.batch.clone().max_cost(10_000.0);
        let run = setup.evaluate(change).await.unwrap();
        assert_eq!(run.summary().metric("correct").unwrap().value, 0.75);
        assert_eq!(setup.batch_sizes().iter().sum::<usize>(), requests);
    }
}

#[tokio::test]
async fn a_write_is_recorded_and_not_run() {
    let setup = Setup::new().await;
    let runs = Counter::default();
    let counted = runs.clone();
    let write = Tool::write(move |_: FindOrder, _| {
        counted.add();
        async { Ok::<_, ToolError>("done") }
    });

    let run = setup
        .evaluate(move |call| call.tool(write.clone()))
        .await
        .unwrap();

    assert_eq!(run.summary().metric("correct").unwrap().value, 0.75);
    assert_eq!((setup.batch_sizes(), runs.get()), (vec![4, 4], 0));
}

#[tokio::test]
async fn a_cancelled_batch_leaves_the_run_unfinished_until_it_is_retried() {
    let setup = Setup::new().await;
    let cases = Cases::<Ticket>::from_csv(CASES_CSV).unwrap();
    let calls = cases
        .iter()
        .map(|case| (&case.id, setup.client.extract::<Ticket>(&case.input)));
    setup.batch.submit(stream::iter(calls)).await.unwrap();
    setup.batch.cancel().await.unwrap();

    let error = setup.evaluate(|call| call).await.unwrap_err();
    assert!(error.to_string().contains("call `retry`"), "{error}");
    assert!(!setup.folder.path().join("run.json").exists());

    setup.batch.retry().await.unwrap();
    let run = setup.evaluate(|call| call).await.unwrap();

    assert_eq!(run.summary().metric("correct").unwrap().value, 0.75);
    assert_eq!(setup.batch_sizes(), [4, 2]);
}
