//! Request and result files, with no network.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};
use structout_runtime::ErrorKind::{BadRequest, Cancelled, Config, TooLarge};
use structout_runtime::provider_batch::Status;
use structout_runtime::{Client, Error, ProviderBatch};
use tempfile::TempDir;

use super::{Results, calls, gather, is_reask, kinds, number, open, right, ticket};
use crate::support::batch_service::{Fate, run_offline};
use crate::support::desk::connect;
use crate::support::server::Server;

struct Offline {
    server: Server,
    client: Client,
    folder: TempDir,
    batch: ProviderBatch,
}

impl Offline {
    async fn new(provider: &str) -> Self {
        let (server, folder) = (Server::start([]).await, TempDir::new().unwrap());
        let client = connect(provider, &server);
        Self {
            batch: open(&client, &folder).await.offline(),
            server,
            client,
            folder,
        }
    }

    async fn submit(&self, count: usize) -> Status {
        self.batch.submit(calls(&self.client, count)).await.unwrap()
    }

    async fn collect(&self, count: usize) -> Results {
        gather(self.batch.collect(calls(&self.client, count)))
            .await
            .unwrap()
    }

    async fn read(&self, results: impl AsRef<[u8]>) -> Result<u64, Error> {
        let path = self.folder.path().join("results.jsonl");
        fs::write(&path, results).unwrap();
        self.batch.read_results(path).await
    }
}

fn file(status: &Status) -> PathBuf {
    assert_eq!(status.parts.len(), 1);
    status.parts[0].file.clone().unwrap()
}

fn run(status: &Status, model: impl FnMut(&str) -> Fate) -> Vec<String> {
    run_offline(&fs::read_to_string(file(status)).unwrap(), model)
}

#[tokio::test]
async fn files_go_round_until_every_answer_passes() {
    let site = Offline::new("vllm").await;
    let model = |body: &str| {
        ticket(
            number(body),
            if number(body) == 1 && !is_reask(body) {
                9
            } else {
                2
            },
        )
    };
    let first = site.submit(3).await;
    assert_eq!(site.submit(3).await, first);
    let results = run(&first, model).join("\n");
    assert_eq!(site.read(&results).await.unwrap(), 3);
    let second = site.submit(3).await;
    assert_eq!(
        (second.accepted, second.running, file(&first).exists()),
        (2, 1, false)
    );
    // The rejected answer is not taken for the re-ask's.
    assert_eq!(site.read(&results).await.unwrap(), 0);
    site.read(run(&second, model).join("\n")).await.unwrap();
    assert_eq!(
        (kinds(&site.collect(3).await), site.server.count()),
        (vec![None; 3], 0)
    );
}

#[tokio::test]
async fn a_cut_file_is_kept_as_far_as_it_goes_and_the_rest_may_come_late() {
    let site = Offline::new("vllm").await;
    let lines = run(&site.submit(3).await, right);
    let error = site
        .read(format!("{}\n\n{:.40}", lines[0], lines[1]))
        .await
        .unwrap_err()
        .to_string();
    assert!(
        error.contains("line 3 is not a result") && error.contains("1 other"),
        "{error}"
    );
    assert_eq!(run(&site.submit(3).await, right), lines[1..]);
    assert_eq!(
        site.read(format!("\u{feff}{}\r\n", lines.join("\r\n")))
            .await
            .unwrap(),
        2
    );
    assert_eq!(kinds(&site.collect(3).await), [None; 3]);
}

#[tokio::test]
async fn the_wrong_file_is_named_and_changes_nothing() {
    let (site, other) = (Offline::new("vllm").await, Offline::new("vllm").await);
    let status = site.submit(2).await;
    let foreign = site
        .read(run(&other.submit(2).await, right).join("\n"))
        .await
        .unwrap_err();
    assert!(foreign.to_string().contains("another folder"), "{foreign}");
    assert_eq!(
        site.read(fs::read(file(&status)).unwrap())
            .await
            .unwrap_err()
            .kind(),
        Config
    );
    assert_eq!(site.submit(2).await, status);
}

#[tokio::test]
async fn each_form_of_vllms_errors_is_read() {
    let site = Offline::new("vllm").await;
    let message = "This model's maximum context length is 8 tokens";
    let errors = [
        json!({"error": {"message": message}}),
        json!({"message": message}),
        json!("no such model"),
    ];
    let mut lines = Vec::new();
    for (line, error) in run(&site.submit(3).await, right).iter().zip(errors) {
        let id = &serde_json::from_str::<Value>(line).unwrap()["custom_id"];
        lines.push(
            json!({"custom_id": id, "response": {"status_code": 400, "body": null}, "error": error})
                .to_string(),
        );
    }
    site.read(lines.join("\n")).await.unwrap();
    let results = site.collect(3).await;
    assert_eq!(
        kinds(&results),
        [Some(TooLarge), Some(TooLarge), Some(BadRequest)]
    );
    assert!(
        results[&2]
            .as_ref()
            .unwrap_err()
            .to_string()
            .contains("no such model")
    );
}

#[tokio::test]
async fn requests_in_a_file_are_not_also_sent_until_it_is_cancelled() {
    let site = Offline::new("openai-chat").await;
    site.submit(2).await;
    let online = open(&site.client, &site.folder).await;
    assert_eq!(
        gather(online.run(|| calls(&site.client, 2)))
            .await
            .unwrap_err()
            .kind(),
        Config
    );
    site.batch.cancel().await.unwrap();
    assert_eq!(
        (kinds(&site.collect(2).await), site.server.count()),
        (vec![Some(Cancelled); 2], 0)
    );
}

#[tokio::test]
async fn files_need_openais_format_and_cannot_be_waited_for() {
    let site = Offline::new("anthropic").await;
    assert_eq!(
        site.batch
            .submit(calls(&site.client, 1))
            .await
            .unwrap_err()
            .kind(),
        Config
    );
    let site = Offline::new("vllm").await;
    assert_eq!(
        gather(site.batch.run(|| calls(&site.client, 1)))
            .await
            .unwrap_err()
            .kind(),
        Config
    );
}
