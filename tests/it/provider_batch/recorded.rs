//! Tests against recorded exchanges with each provider's batch service. The recorded custom ids `0`
//! and `1` are replaced by those that were sent.

use std::sync::Mutex;

use futures_util::{StreamExt, stream};
use regex::Regex;
use serde_json::Value;
use structout_runtime::{Client, Defaults, Error, ErrorKind, Extract, Mode, ProviderBatch, Report};
use tempfile::TempDir;

use super::open;
use crate::provider::recorded_edge_cases::traffic_exchanges;
use crate::support::server::{Response, Server};
use crate::support::tickets::{KEY, tokens};

/// A batch whose server replays one recording.
struct Replay {
    exchanges: Vec<Value>,
    server: Server,
    client: Client,
    batch: ProviderBatch,
    _folder: TempDir,
}

impl Replay {
    /// Loads the recording `name`. `version` is the API's version in the base URL, such as `/v1`.
    async fn new(name: &str, model: &str, version: &str) -> Self {
        let exchanges = traffic_exchanges(name);
        let script = Mutex::new((exchanges.clone().into_iter(), Vec::new()));
        let sent_id = Regex::new(r#""custom_id":"([^"]+)""#).unwrap();
        let recorded_id = Regex::new(r#""custom_id": ?"(\d)""#).unwrap();

        let server = Server::from_fn(move |request| {
            let (script, ids) = &mut *script.lock().unwrap();
            ids.extend(
                sent_id
                    .captures_iter(&request.body)
                    .map(|found| found[0].to_owned()),
            );
            if request.method == "DELETE" {
                return Response::json(200, &serde_json::json!({ "deleted": true }));
            }

            let exchange = script.next().unwrap();
            let to_sent_id =
                |found: &regex::Captures<'_>| ids[found[1].parse::<usize>().unwrap()].clone();
            let body = recorded_id.replace_all(exchange["body"].as_str().unwrap(), to_sent_id);
            Response::new(200, "application/json", body.as_bytes()).chunks([61])
        })
        .await;

        let url = server.url().replace("/v1", version);
        let client = Client::builder(model)
            .base_url(url)
            .api_key(KEY)
            .build()
            .unwrap();
        // The recorded models were asked for bare words, and are not asked again.
        let client = client.defaults(Defaults::new().mode(Mode::Prompt).reasks(0));

        let folder = TempDir::new().unwrap();
        Self {
            exchanges,
            server,
            batch: open(&client, &folder).await,
            client,
            _folder: folder,
        }
    }

    fn calls(&self) -> [(&'static str, Extract<u8>); 2] {
        [
            ("sum", self.client.extract("What is 2 + 2?")),
            ("planet", self.client.extract("Name the largest planet.")),
        ]
    }

    /// Asserts that the requests had the recorded methods and paths, apart from the deletions.
    fn assert_paths(&self) {
        let sent: Vec<_> = self
            .server
            .requests()
            .iter()
            .filter(|request| request.method != "DELETE")
            .map(|request| format!("{} {}", request.method, request.path))
            .collect();
        assert_eq!(
            sent,
            self.exchanges
                .iter()
                .map(|exchange| exchange["path"].as_str().unwrap())
                .collect::<Vec<_>>()
        );
    }

    /// Returns the paths of the deletions, without their ids. The recordings have no deletions.
    fn deletions(&self) -> Vec<String> {
        let requests = self.server.requests();
        let deletions = requests.iter().filter(|request| request.method == "DELETE");
        deletions
            .map(|request| request.path.rsplit_once('/').unwrap().0.to_owned())
            .collect()
    }

    /// Runs both calls, and returns their reports. The sum has a value, and the planet's answer is
    /// invalid because it is not a number.
    async fn run(&self) -> [Report; 2] {
        let results: Vec<_> = self
            .batch
            .run(|| stream::iter(self.calls()))
            .map(Result::unwrap)
            .collect()
            .await;

        self.assert_paths();
        let [("sum", Ok(sum)), ("planet", Err(planet))] = &results[..] else {
            panic!("{results:?}")
        };
        assert_eq!((sum.value, Error::kind(planet)), (4, ErrorKind::Invalid));
        assert_eq!(planet.report().attempts[0].raw.as_deref(), Some("Jupiter"));
        [sum.report.clone(), planet.report().clone()]
    }

    /// Returns the keys of the object at `pointer` in the request `index`, as sent and as recorded.
    fn member_names(&self, index: usize, pointer: &str) -> [Vec<String>; 2] {
        let recorded: Value =
            serde_json::from_str(self.exchanges[index]["request"].as_str().unwrap()).unwrap();
        [self.server.body(index), recorded].map(|body| {
            let mut names: Vec<_> = body
                .pointer(pointer)
                .unwrap()
                .as_object()
                .unwrap()
                .keys()
                .cloned()
                .collect();
            names.sort();
            names
        })
    }
}

#[tokio::test]
#[ignore = "needs STRUCTOUT_SHARED"]
async fn shared_openai_batch_matches_the_recording() {
    let replay = Replay::new("batch--openai", "openai:gpt-5-nano", "/v1").await;
    let [sum, planet] = replay.run().await;
    assert_eq!(replay.deletions(), ["/v1/files"; 2]);

    let mut usage = sum.usage;
    usage += planet.usage;
    assert_eq!(
        (
            usage.input_tokens,
            usage.output_tokens,
            usage.reasoning_tokens
        ),
        (36, 224, 128)
    );
    assert_eq!(
        sum.attempts[0].request_id.as_deref(),
        Some("792c1a99-eabf-4ce2-82bf-f0256f7de7f1")
    );

    // The request that creates the batch is the recorded one, apart from the label in `metadata`.
    let mut created = replay.server.body(1);
    created.as_object_mut().unwrap().remove("metadata");
    assert_eq!(
        created,
        serde_json::from_str::<Value>(replay.exchanges[1]["request"].as_str().unwrap()).unwrap()
    );
}

#[tokio::test]
#[ignore = "needs STRUCTOUT_SHARED"]
async fn shared_anthropic_batch_matches_the_recording() {
    let replay = Replay::new("batch--anthropic", "anthropic:claude-haiku-4-5", "/v1").await;
    assert_eq!(
        replay.run().await.each_ref().map(tokens),
        [(20, 5), (19, 4)]
    );
    assert_eq!(replay.deletions(), ["/v1/messages/batches"]);

    for pointer in ["", "/requests/1"] {
        let [sent, recorded] = replay.member_names(0, pointer);
        assert_eq!(sent, recorded);
    }
}

#[tokio::test]
#[ignore = "needs STRUCTOUT_SHARED"]
async fn shared_gemini_batch_matches_the_recording() {
    let replay = Replay::new("batch--gemini", "gemini:gemini-2.5-flash", "/v1beta").await;
    assert_eq!(
        replay.run().await.each_ref().map(tokens),
        [(13, 44), (13, 54)]
    );
    assert_eq!(replay.deletions(), ["/v1beta/batches"]);

    for pointer in ["/batch", "/batch/inputConfig/requests/requests/1"] {
        let [sent, recorded] = replay.member_names(0, pointer);
        assert_eq!(sent, recorded);
    }
}

#[tokio::test]
#[ignore = "needs STRUCTOUT_SHARED"]
async fn shared_anthropic_cancellation_matches_the_recording() {
    let replay = Replay::new(
        "batch--anthropic-cancel",
        "anthropic:claude-haiku-4-5",
        "/v1",
    )
    .await;

    let status = replay
        .batch
        .submit(stream::iter(replay.calls()).take(1))
        .await
        .unwrap();

    assert_eq!(
        status.parts[0].id.as_deref(),
        Some("msgbatch_016z7nD8oj5sT4pMEcEnvJQQ")
    );

    replay.batch.cancel().await.unwrap();
    replay.assert_paths();
}
