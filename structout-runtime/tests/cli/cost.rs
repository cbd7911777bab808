//! Tests `extract` with prices, limits, a cache and a provider's batches.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::fixture::{CommandOutput, Fixture};
use crate::support::batch_service::{BatchService, CreationFault, ScriptedResult, run_offline};
use crate::support::formats::{Turn, Wire};
use crate::support::server::Server;

const EXTRACT: &str = "extract --schema schema.json --jsonl in.jsonl";
/// At this price, each reply of the mock costs 2.
const PRICE: &str = "--price 0,400000";

/// Plays the model: it lists the input's order, but for A-2 it invents one until it is re-asked. A
/// re-ask starts with "That answer".
fn list_order(body: &str) -> ScriptedResult {
    let (_, rest) = body.split_once("Order A-").unwrap();
    let order = format!("A-{}", rest.split('.').next().unwrap());
    let order = if order == "A-2" && !body.contains("That answer") {
        "B-0"
    } else {
        &order
    };
    ScriptedResult::Answers(Turn::text(
        &json!({"orders": [order], "note": null}).to_string(),
    ))
}

/// Writes `in.jsonl`, with one input for each order number.
fn write_inputs(fixture: &Fixture, orders: impl IntoIterator<Item = usize>) {
    let line = |order| {
        format!(
            "{}\n",
            json!({"id": order, "input": format!("Order A-{order}.")})
        )
    };
    fixture.write("in.jsonl", orders.into_iter().map(line).collect::<String>());
}

/// Creates a fixture with this many inputs, whose server answers direct requests.
async fn direct_fixture(inputs: usize) -> Fixture {
    let mut fixture = Fixture::new().await;
    fixture.server = Server::from_fn(|request| match list_order(&request.body) {
        ScriptedResult::Answers(turn) => Wire::Chat.reply(&turn),
        _ => unreachable!(),
    })
    .await;
    write_inputs(&fixture, 10..10 + inputs);
    fixture
}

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

async fn extract(fixture: &Fixture, options: &str) -> CommandOutput {
    fixture.run(&format!("{EXTRACT} {options}"), "").await
}

/// Returns each line's order, or the kind of its error.
fn outcomes(output: &CommandOutput) -> Vec<String> {
    let outcome = |line: &Value| {
        line["value"]["orders"][0]
            .as_str()
            .or(line["error"]["kind"].as_str())
            .unwrap()
            .to_owned()
    };
    output.lines().iter().map(outcome).collect()
}

#[tokio::test]
async fn each_line_has_its_cost_and_a_cached_one_has_none() {
    let fixture = direct_fixture(2).await;

    let first = extract(
        &fixture,
        &format!("{PRICE} --cache answers.db --max-tokens 50"),
    )
    .await;
    assert_eq!(
        (&first.lines()[0]["cost"], first.stderr.as_str()),
        (&json!(2.0), "cost: 4\n")
    );
    assert_eq!(fixture.server.body(0)["max_tokens"], 50);

    let second = extract(
        &fixture,
        &format!("{PRICE} --cache answers.db --max-tokens 50"),
    )
    .await;
    assert_eq!(
        (&second.lines()[1]["cached"], second.stderr.as_str()),
        (&json!(true), "cost: 0\n")
    );
    assert_eq!(
        (outcomes(&second), fixture.server.count()),
        (outcomes(&first), 2)
    );
}

#[tokio::test]
async fn a_spending_cap_stops_the_run_and_a_higher_one_pays_only_for_the_rest() {
    let fixture = direct_fixture(40).await;

    let capped = extract(&fixture, &format!("{PRICE} --max-cost 5")).await;
    assert_eq!(
        (
            capped.code,
            capped.lines().len(),
            outcomes(&capped)[39].as_str()
        ),
        (1, 40, "skipped")
    );
    assert!(fixture.server.count() <= 10, "{}", fixture.server.count());

    let values = |output: &CommandOutput| {
        outcomes(output)
            .iter()
            .filter(|outcome| outcome.starts_with("A-"))
            .count()
    };
    assert_eq!(
        values(&extract(&fixture, &format!("{PRICE} --max-cost 5")).await),
        values(&capped)
    );

    let rest = extract(&fixture, &format!("{PRICE} --max-cost 500")).await;
    assert_eq!((rest.code, fixture.server.count()), (0, 40));
}

/// While `rejects_key` is set, the fixture's server answers an input that contains "late" with a
/// 401.
#[tokio::test]
async fn stop_on_auth_stops_the_run_and_journaled_replies_skip_the_rate_limiter() {
    let fixture = Fixture::new().await;
    let lines = (0..100).map(|index| {
        format!(
            "{}\n",
            json!({"input": format!("A-{index} {}", if index < 99 { "" } else { "late" })})
        )
    });
    fixture.write("in.jsonl", lines.collect::<String>());

    fixture.rejects_key.store(true, Ordering::Relaxed);
    assert_eq!(extract(&fixture, "--stop-on auth").await.code, 1);

    fixture.rejects_key.store(false, Ordering::Relaxed);
    // At this rate, a second request would wait for a minute.
    let resumed = tokio::time::timeout(
        std::time::Duration::from_secs(50),
        extract(&fixture, "--requests-per-minute 1"),
    );
    assert_eq!(
        (resumed.await.unwrap().code, fixture.server.count()),
        (0, 101)
    );

    fixture.write("in.jsonl", "{\"input\": \"late\"}\n".repeat(100));
    fixture.rejects_key.store(true, Ordering::Relaxed);
    let stopped = extract(&fixture, "--stop-on quota,auth").await;
    assert_eq!(
        (stopped.lines().len(), outcomes(&stopped)[99].as_str()),
        (100, "skipped")
    );
    assert!(
        fixture.server.count() <= 101 + 8,
        "{}",
        fixture.server.count()
    );
}

#[tokio::test]
async fn an_estimate_needs_no_key_and_sends_nothing() {
    let mut fixture = direct_fixture(3).await;
    fixture.variables = vec![("STRUCTOUT_BASE_URL", "")];

    let output = extract(
        &fixture,
        "--model anthropic:m --estimate --price 1000000,0 --json",
    )
    .await;
    let total: Value = serde_json::from_str(&output.stdout).unwrap();
    let tokens = total["input_tokens"].as_f64().unwrap();
    assert_eq!(
        [&total["requests"], &total["cost"], &total["batch_cost"]],
        [&json!(3), &json!(tokens), &json!(tokens / 2.0)]
    );

    assert!(
        extract(&fixture, "--estimate")
            .await
            .stdout
            .contains("cost: unknown")
    );
}

#[tokio::test]
async fn options_that_cannot_work_are_bad_usage() {
    let fixture = direct_fixture(1).await;
    fixture.write("prices.json", "[]");
    let cases = [
        ("--max-cost 1", "--price"),
        ("--price 1,5,2", "two numbers"),
        ("--price 1,1 --max-cost NaN", "0 or more"),
        ("--prices prices.json", "no price for vllm:m"),
        ("--batch b --cache c.db", "cannot be used with"),
        ("--batch b --status", "no batch in this folder"),
        ("--cancel", "--batch"),
        ("--batch b", "no batch service"),
    ];

    for (options, cause) in cases {
        let output = extract(&fixture, options).await;
        assert!(
            output.code == 2 && output.stderr.contains(cause) && output.stdout.is_empty(),
            "{options}: {}",
            output.stderr
        );
    }
    assert_eq!(fixture.server.count(), 0);
}

#[tokio::test]
async fn a_batch_is_submitted_watched_and_collected_by_the_same_command() {
    let (fixture, service) = batch_fixture().await;
    let options = format!("--batch b {PRICE} --prompt-cache long");

    service.lock().unwrap().is_held = true;
    let submitted = extract(&fixture, &format!("{options} --no-wait")).await;
    assert_eq!(
        (submitted.code, outcomes(&submitted)),
        (1, vec!["pending".to_owned(); 3])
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

    service.lock().unwrap().is_held = false;
    write_inputs(&fixture, [3, 2, 1, 1]);
    let collected = extract(&fixture, &format!("{options} --poll-seconds 1")).await;
    assert_eq!(
        (collected.code, outcomes(&collected).join(" ")),
        (0, "A-3 A-2 A-1 A-1".to_owned())
    );
    assert_eq!(collected.lines()[1]["cost"], 2.0);
    assert!(
        collected.stderr.ends_with("the replies cost 5\n"),
        "{}",
        collected.stderr
    );
    assert_eq!(service.lock().unwrap().sizes(), [3, 2]);
}

#[tokio::test]
async fn a_batch_stops_without_credit_and_can_be_cancelled_and_retried() {
    let (fixture, service) = batch_fixture().await;

    service.lock().unwrap().creation_faults = [CreationFault::Refused(402)].into();
    let refused = extract(&fixture, "--batch b").await;
    assert_eq!(
        (refused.code, outcomes(&refused).join(" ")),
        (1, "quota quota quota".to_owned())
    );

    extract(&fixture, "--batch b --no-wait").await;
    assert_eq!(extract(&fixture, "--batch b --cancel").await.code, 0);
    assert_eq!(
        outcomes(&extract(&fixture, "--batch b").await),
        ["A-1", "cancelled", "cancelled"]
    );

    assert_eq!(
        extract(&fixture, "--batch b --retry --poll-seconds 1")
            .await
            .code,
        0
    );
}

#[tokio::test]
async fn an_offline_batch_names_its_files_and_reads_their_results() {
    let fixture = direct_fixture(0).await;
    write_inputs(&fixture, 1..=3);

    let mut output = extract(&fixture, "--batch b --offline").await;
    for file in ["b/requests-1.jsonl", "b/requests-2.jsonl"] {
        assert!(
            output.code == 1 && output.stderr.contains(file),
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
        (0, "A-1 A-2 A-3".to_owned(), 0)
    );
}
