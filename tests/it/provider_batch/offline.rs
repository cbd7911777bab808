//! Tests of offline batches, whose requests and results are files.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};
use structout_runtime::ErrorKind::{BadRequest, Cancelled, Config, TooLarge};
use structout_runtime::provider_batch::Status;
use structout_runtime::{Client, Error, ProviderBatch};
use tempfile::TempDir;

use super::{
    Results, calls, collect_results, error_kinds, error_message, invalid_at_first, open, try_run,
    valid_ticket,
};
use crate::support::batch_service::{ScriptedResult, run_offline};
use crate::support::server::Server;
use crate::support::tickets::connect;

/// An offline batch, with a server that shows whether any request reaches the network.
struct OfflineFixture {
    server: Server,
    client: Client,
    folder: TempDir,
    batch: ProviderBatch,
}

impl OfflineFixture {
    async fn new(provider: &str) -> Self {
        let server = Server::start([]).await;
        let folder = TempDir::new().unwrap();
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
        collect_results(self.batch.collect(calls(&self.client, count)))
            .await
            .unwrap()
    }

    /// Gives the batch a file with these results, and returns how many of them were new.
    async fn read_results(&self, results: impl AsRef<[u8]>) -> Result<u64, Error> {
        let path = self.folder.path().join("results.jsonl");
        fs::write(&path, results).unwrap();
        self.batch.read_results(path).await
    }
}

/// Returns the request file of the status's only part.
fn request_file(status: &Status) -> PathBuf {
    assert_eq!(status.parts.len(), 1);

    status.parts[0].file.clone().unwrap()
}

/// Returns the lines of results that `model` gives for the status's request file.
fn answer_file(status: &Status, model: impl FnMut(&str) -> ScriptedResult) -> Vec<String> {
    run_offline(&fs::read_to_string(request_file(status)).unwrap(), model)
}

#[tokio::test]
async fn request_files_are_written_until_every_answer_is_valid() {
    let fixture = OfflineFixture::new("vllm").await;
    let model = invalid_at_first(|number| number == 1);

    let first = fixture.submit(3).await;
    assert_eq!(fixture.submit(3).await, first);

    let results = answer_file(&first, &model).join("\n");
    assert_eq!(fixture.read_results(&results).await.unwrap(), 3);

    let second = fixture.submit(3).await;
    assert_eq!(
        (
            second.accepted,
            second.running,
            request_file(&first).exists()
        ),
        (2, 1, false)
    );

    // Reading the first results again does not take the rejected answer for a reply to the re-ask.
    assert_eq!(fixture.read_results(&results).await.unwrap(), 0);

    fixture
        .read_results(answer_file(&second, &model).join("\n"))
        .await
        .unwrap();

    assert_eq!(
        (
            error_kinds(&fixture.collect(3).await),
            fixture.server.count()
        ),
        (vec![None; 3], 0)
    );
}

#[tokio::test]
async fn a_truncated_result_file_is_kept_up_to_the_cut_and_the_rest_may_come_later() {
    let fixture = OfflineFixture::new("vllm").await;
    let lines = answer_file(&fixture.submit(3).await, valid_ticket);

    // The file has one whole result, a blank line, and the first 40 characters of another.
    let error = fixture
        .read_results(format!("{}\n\n{:.40}", lines[0], lines[1]))
        .await
        .unwrap_err()
        .to_string();

    assert!(
        error.contains("line 3 is not a result") && error.contains("1 other"),
        "{error}"
    );
    assert_eq!(
        answer_file(&fixture.submit(3).await, valid_ticket),
        lines[1..]
    );

    // The whole file comes later, with a byte order mark and Windows line endings.
    assert_eq!(
        fixture
            .read_results(format!("\u{feff}{}\r\n", lines.join("\r\n")))
            .await
            .unwrap(),
        2
    );
    assert_eq!(error_kinds(&fixture.collect(3).await), [None; 3]);
}

#[tokio::test]
async fn a_file_that_has_no_results_for_this_folder_is_an_error_and_changes_nothing() {
    let fixture = OfflineFixture::new("vllm").await;
    let other = OfflineFixture::new("vllm").await;
    let status = fixture.submit(2).await;
    let foreign = fixture
        .read_results(answer_file(&other.submit(2).await, valid_ticket).join("\n"))
        .await
        .unwrap_err();

    assert!(foreign.to_string().contains("another folder"), "{foreign}");

    // The request file is rejected too, since it holds no results.
    assert_eq!(
        fixture
            .read_results(fs::read(request_file(&status)).unwrap())
            .await
            .unwrap_err()
            .kind(),
        Config
    );
    assert_eq!(fixture.submit(2).await, status);
}

#[tokio::test]
async fn each_form_of_vllms_errors_is_read() {
    let fixture = OfflineFixture::new("vllm").await;
    let message = "This model's maximum context length is 8 tokens";
    let errors = [
        json!({"error": {"message": message}}),
        json!({"message": message}),
        json!("no such model"),
    ];
    let mut lines = Vec::new();
    for (line, error) in answer_file(&fixture.submit(3).await, valid_ticket)
        .iter()
        .zip(errors)
    {
        let id = &serde_json::from_str::<Value>(line).unwrap()["custom_id"];
        lines.push(
            json!({"custom_id": id, "response": {"status_code": 400, "body": null}, "error": error})
                .to_string(),
        );
    }

    fixture.read_results(lines.join("\n")).await.unwrap();
    let results = fixture.collect(3).await;
    assert_eq!(
        error_kinds(&results),
        [Some(TooLarge), Some(TooLarge), Some(BadRequest)]
    );
    assert!(error_message(&results, 2).contains("no such model"));
}

#[tokio::test]
async fn requests_in_a_file_are_not_also_sent_online_and_can_be_cancelled() {
    let fixture = OfflineFixture::new("openai-chat").await;
    fixture.submit(2).await;
    let online = open(&fixture.client, &fixture.folder).await;
    assert_eq!(
        try_run(&online, &fixture.client, 2)
            .await
            .unwrap_err()
            .kind(),
        Config
    );

    fixture.batch.cancel().await.unwrap();
    assert_eq!(
        (
            error_kinds(&fixture.collect(2).await),
            fixture.server.count()
        ),
        (vec![Some(Cancelled); 2], 0)
    );
}

#[tokio::test]
async fn an_offline_batch_needs_openais_format() {
    let fixture = OfflineFixture::new("anthropic").await;
    assert_eq!(
        fixture
            .batch
            .submit(calls(&fixture.client, 1))
            .await
            .unwrap_err()
            .kind(),
        Config
    );
}

#[tokio::test]
async fn an_offline_batch_cannot_be_run_to_its_end() {
    let fixture = OfflineFixture::new("vllm").await;
    assert_eq!(
        try_run(&fixture.batch, &fixture.client, 1)
            .await
            .unwrap_err()
            .kind(),
        Config
    );
}

#[tokio::test]
async fn the_folder_is_not_busy_because_the_application_starts_other_programs() {
    let folder = TempDir::new().unwrap();
    let server = Server::start([]).await;
    let batch = open(&connect("anthropic", &server), &folder).await;

    // A child process shares its parent's open files, including the folder's lock file, until it
    // has loaded its program.
    let spawner = std::thread::spawn(|| {
        for _ in 0..50 {
            let mut program = std::process::Command::new(std::env::current_exe().unwrap());
            program.args(["--list", "no such test"]).output().unwrap();
        }
    });

    while !spawner.is_finished() {
        batch.retry().await.unwrap();
    }
    spawner.join().unwrap();
}
