//! Tests `extract --batch`, against a mock of a provider's batch service and offline.

use std::sync::{Arc, Mutex};

use crate::command::{FAILURE, SUCCESS};
use crate::fixture::Fixture;
use crate::orders::{PRICE, direct_fixture, extract, list_order, outcomes, write_inputs};
use crate::support::batch_service::{BatchService, CreationFault, run_offline};
use crate::support::formats::Wire;
use crate::support::server::Server;

/// Creates a fixture with three inputs, whose server is a mock of Anthropic's batch service.
async fn batch_fixture() -> (Fixture, Arc<Mutex<BatchService>>) {
    let mut fixture = Fixture::new().await;
    let service = Arc::new(Mutex::new(BatchService::new(Wire::Anthropic, list_order)));
    let shared = service.clone();
    fixture.server = Server::from_fn(move |request| shared.lock().unwrap().respond(request)).await;
    fixture.variables = vec![
        ("STRUCTOUT_MODEL", "anthropic:m"),
        ("ANTHROPIC_API_KEY", "a-key"),
    ];
    write_inputs(&fixture, 1..=3);
    (fixture, service)
}

#[tokio::test]
async fn a_batch_is_submitted_watched_and_collected_by_the_same_command() {
    let (fixture, service) = batch_fixture().await;
    let options = format!("--batch b {PRICE} --prompt-cache long");

    service.lock().unwrap().keeps_running = true;
    let submitted = extract(&fixture, &format!("{options} --no-wait")).await;
    assert_eq!(
        (submitted.code, outcomes(&submitted)),
        (FAILURE, vec!["pending".to_owned(); 3])
    );
    assert_eq!(
        fixture.server.body(0)["requests"][0]["params"]["system"][0]["cache_control"]["ttl"],
        "1h"
    );

    assert!(
        extract(&fixture, "--batch b --status")
            .await
            .stdout
            .contains("batch_0: in_progress, 0 of 3")
    );

    service.lock().unwrap().keeps_running = false;
    write_inputs(&fixture, [3, 2, 1, 1]);
    let collected = extract(&fixture, &format!("{options} --poll-seconds 1")).await;
    assert_eq!(
        (collected.code, outcomes(&collected).join(" ")),
        (SUCCESS, "A-3 A-2 A-1 A-1".to_owned())
    );
    // A reply in a batch costs half as much, A-2 took two replies, and the second A-1 none.
    assert_eq!(collected.lines()[1]["cost"], 2.0);
    assert!(
        collected.stderr.ends_with("the replies cost 4\n"),
        "{}",
        collected.stderr
    );
    assert_eq!(service.lock().unwrap().sizes(), [3, 1]);
}

#[tokio::test]
async fn a_batch_stops_without_credit_and_can_be_cancelled_and_retried() {
    let (fixture, service) = batch_fixture().await;

    service.lock().unwrap().creation_faults = [CreationFault::Refused(402)].into();
    let refused = extract(&fixture, "--batch b").await;
    assert_eq!(
        (refused.code, outcomes(&refused).join(" ")),
        (FAILURE, "quota quota quota".to_owned())
    );

    extract(&fixture, "--batch b --no-wait").await;
    assert_eq!(extract(&fixture, "--batch b --cancel").await.code, SUCCESS);
    assert_eq!(
        outcomes(&extract(&fixture, "--batch b").await),
        ["A-1", "cancelled", "cancelled"]
    );

    assert_eq!(
        extract(&fixture, "--batch b --retry --poll-seconds 1")
            .await
            .code,
        SUCCESS
    );
}

#[tokio::test]
async fn an_offline_batch_names_its_files_and_reads_their_results() {
    let fixture = direct_fixture(0).await;
    write_inputs(&fixture, 1..=3);

    // The second file has the re-ask for A-2.
    let mut output = extract(&fixture, "--batch b --offline").await;
    for file in ["b/requests-1.jsonl", "b/requests-2.jsonl"] {
        assert!(
            output.code == FAILURE && output.stderr.contains(file),
            "{}",
            output.stderr
        );
        fixture.write(
            "out.jsonl",
            run_offline(&fixture.read(file), list_order).join("\n"),
        );
        output = extract(&fixture, "--batch b --offline --results out.jsonl").await;
    }

    assert_eq!(
        (
            output.code,
            outcomes(&output).join(" "),
            fixture.server.count()
        ),
        (SUCCESS, "A-1 A-2 A-3".to_owned(), 0)
    );
}

#[tokio::test]
async fn lines_are_known_by_their_content_also_in_a_job() {
    let (fixture, service) = batch_fixture().await;
    let write = |orders: &[u8]| {
        let line = |order| format!("{{\"input\": \"Order A-{order}.\"}}\n");
        fixture.write("in.jsonl", orders.iter().map(line).collect::<String>());
    };
    let options = "--job job --batch b --poll-seconds 1";

    write(&[4, 5]);
    extract(&fixture, &format!("{options} --no-wait")).await;
    write(&[3, 4, 5]);
    let collected = extract(&fixture, options).await;
    extract(&fixture, "--job job --batch other").await;

    assert_eq!(outcomes(&collected), ["A-3", "A-4", "A-5"]);
    assert_eq!(service.lock().unwrap().sizes(), [2, 1]);
    assert_eq!(crate::invoices::rows(&fixture).await.len(), 3);
}

#[tokio::test]
async fn a_folder_of_an_earlier_release_goes_on_by_its_ids() {
    let (fixture, service) = batch_fixture().await;
    let client = structout_runtime::Client::builder("anthropic:m").base_url(fixture.server.url());
    let client = client.api_key("a-key").build().unwrap();
    let output = structout_runtime::Output::from_json_schema(&fixture.read("schema.json")).unwrap();
    let call = ("1 0", client.extract_as(&output, "Order A-1."));
    let batch = structout_runtime::ProviderBatch::open(&client, fixture.folder.path().join("b"))
        .await
        .unwrap();
    batch
        .submit(futures_util::stream::iter([call]))
        .await
        .unwrap();
    write_inputs(&fixture, [1]);

    assert_eq!(
        outcomes(&extract(&fixture, "--batch b --poll-seconds 1").await),
        ["A-1"]
    );
    assert_eq!(service.lock().unwrap().sizes(), [1]);
}
