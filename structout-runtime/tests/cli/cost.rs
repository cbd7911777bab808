//! `extract` with prices, limits, a cache and a provider's batches.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::extract::{Desk, Ran};
use crate::support::batch_service::{BatchService, Fate, Mishap, run_offline};
use crate::support::formats::{Turn, Wire};
use crate::support::server::Server;

const EXTRACT: &str = "extract --schema schema.json --jsonl in.jsonl";
/// A reply then costs 2.
const PRICE: &str = "--price 0,400000";

/// Lists the input's order, but invents one the first time for A-2.
fn model(body: &str) -> Fate {
    let order = format!(
        "A-{}",
        body.split_once("Order A-")
            .unwrap()
            .1
            .split('.')
            .next()
            .unwrap()
    );
    let order = if order == "A-2" && !body.contains("That answer") {
        "B-0"
    } else {
        &order
    };
    Fate::Says(Turn::text(
        &json!({"orders": [order], "note": null}).to_string(),
    ))
}

fn write_inputs(desk: &Desk, orders: impl IntoIterator<Item = usize>) {
    let line = |order| {
        format!(
            "{}\n",
            json!({"id": order, "input": format!("Order A-{order}.")})
        )
    };
    desk.write("in.jsonl", orders.into_iter().map(line).collect::<String>());
}

async fn plain_desk(inputs: usize) -> Desk {
    let mut desk = Desk::new().await;
    desk.server = Server::from_fn(|request| match model(&request.body) {
        Fate::Says(turn) => Wire::Chat.reply(&turn),
        _ => unreachable!(),
    })
    .await;
    write_inputs(&desk, 10..10 + inputs);
    desk
}

async fn batch_desk() -> (Desk, Arc<Mutex<BatchService>>) {
    let mut desk = Desk::new().await;
    let service = Arc::new(Mutex::new(BatchService::new(Wire::Anthropic, model)));
    let shared = service.clone();
    desk.server = Server::from_fn(move |request| shared.lock().unwrap().respond(request)).await;
    desk.variables = vec![
        ("STRUCTOUT_MODEL", "anthropic:m"),
        ("ANTHROPIC_API_KEY", "a-key"),
    ];
    write_inputs(&desk, 1..=3);
    (desk, service)
}

async fn extract(desk: &Desk, options: &str) -> Ran {
    desk.run(&format!("{EXTRACT} {options}"), "").await
}

/// Each line's order, or the kind of its error.
fn endings(ran: &Ran) -> Vec<String> {
    let ending = |line: &Value| {
        line["value"]["orders"][0]
            .as_str()
            .or(line["error"]["kind"].as_str())
            .unwrap()
            .to_owned()
    };
    ran.lines().iter().map(ending).collect()
}

#[tokio::test]
async fn each_line_has_its_cost_and_a_cached_one_has_none() {
    let desk = plain_desk(2).await;
    let first = extract(
        &desk,
        &format!("{PRICE} --cache answers.db --max-tokens 50"),
    )
    .await;
    assert_eq!(
        (&first.lines()[0]["cost"], first.stderr.as_str()),
        (&json!(2.0), "cost: 4\n")
    );
    assert_eq!(desk.server.body(0)["max_tokens"], 50);
    let second = extract(
        &desk,
        &format!("{PRICE} --cache answers.db --max-tokens 50"),
    )
    .await;
    assert_eq!(
        (&second.lines()[1]["cached"], second.stderr.as_str()),
        (&json!(true), "cost: 0\n")
    );
    assert_eq!(
        (endings(&second), desk.server.count()),
        (endings(&first), 2)
    );
}

#[tokio::test]
async fn a_cap_stops_the_run_and_a_higher_one_pays_only_for_the_rest() {
    let desk = plain_desk(40).await;
    let capped = extract(&desk, &format!("{PRICE} --max-cost 5")).await;
    assert_eq!(
        (
            capped.code,
            capped.lines().len(),
            endings(&capped)[39].as_str()
        ),
        (1, 40, "skipped")
    );
    assert!(desk.server.count() <= 10, "{}", desk.server.count());
    let values = |ran: &Ran| {
        endings(ran)
            .iter()
            .filter(|ending| ending.starts_with("A-"))
            .count()
    };
    assert_eq!(
        values(&extract(&desk, &format!("{PRICE} --max-cost 5")).await),
        values(&capped)
    );
    let rest = extract(&desk, &format!("{PRICE} --max-cost 500")).await;
    assert_eq!((rest.code, desk.server.count()), (0, 40));
}

#[tokio::test]
async fn a_refused_key_stops_the_run_when_asked_and_old_replies_wait_for_no_limit() {
    let desk = Desk::new().await;
    let lines = (0..100).map(|at| {
        format!(
            "{}\n",
            json!({"input": format!("A-{at} {}", if at < 99 { "" } else { "late" })})
        )
    });
    desk.write("in.jsonl", lines.collect::<String>());
    desk.is_down.store(true, Ordering::Relaxed);
    assert_eq!(extract(&desk, "--stop-on auth").await.code, 1);
    desk.is_down.store(false, Ordering::Relaxed);
    // At this rate, a second request would wait for a minute.
    let resumed = tokio::time::timeout(
        std::time::Duration::from_secs(50),
        extract(&desk, "--requests-per-minute 1"),
    );
    assert_eq!((resumed.await.unwrap().code, desk.server.count()), (0, 101));

    desk.write("in.jsonl", "{\"input\": \"late\"}\n".repeat(100));
    desk.is_down.store(true, Ordering::Relaxed);
    let stopped = extract(&desk, "--stop-on quota,auth").await;
    assert_eq!(
        (stopped.lines().len(), endings(&stopped)[99].as_str()),
        (100, "skipped")
    );
    assert!(desk.server.count() <= 101 + 8, "{}", desk.server.count());
}

#[tokio::test]
async fn an_estimate_needs_no_key_and_sends_nothing() {
    let mut desk = plain_desk(3).await;
    desk.variables = vec![("STRUCTOUT_BASE_URL", "")];
    let ran = extract(
        &desk,
        "--model anthropic:m --estimate --price 1000000,0 --json",
    )
    .await;
    let total: Value = serde_json::from_str(&ran.stdout).unwrap();
    let tokens = total["input_tokens"].as_f64().unwrap();
    assert_eq!(
        [&total["requests"], &total["cost"], &total["batch_cost"]],
        [&json!(3), &json!(tokens), &json!(tokens / 2.0)]
    );
    assert!(
        extract(&desk, "--estimate")
            .await
            .stdout
            .contains("cost: unknown")
    );
}

#[tokio::test]
async fn options_that_cannot_work_are_bad_usage() {
    let desk = plain_desk(1).await;
    desk.write("prices.json", "[]");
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
    for (options, words) in cases {
        let ran = extract(&desk, options).await;
        assert!(
            ran.code == 2 && ran.stderr.contains(words) && ran.stdout.is_empty(),
            "{options}: {}",
            ran.stderr
        );
    }
    assert_eq!(desk.server.count(), 0);
}

#[tokio::test]
async fn a_batch_is_submitted_watched_and_collected_by_the_same_command() {
    let (desk, service) = batch_desk().await;
    let options = format!("--batch b {PRICE} --prompt-cache long");
    service.lock().unwrap().is_held = true;
    let submitted = extract(&desk, &format!("{options} --no-wait")).await;
    assert_eq!(
        (submitted.code, endings(&submitted)),
        (1, vec!["pending".to_owned(); 3])
    );
    assert_eq!(
        desk.server.body(0)["requests"][0]["params"]["system"][0]["cache_control"]["ttl"],
        "1h"
    );
    assert!(
        extract(&desk, "--batch b --status")
            .await
            .stdout
            .contains("batch_0: in_progress, 0 of 3")
    );
    service.lock().unwrap().is_held = false;
    write_inputs(&desk, [3, 2, 1, 1]);
    let collected = extract(&desk, &format!("{options} --poll-seconds 1")).await;
    assert_eq!(
        (collected.code, endings(&collected).join(" ")),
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
    let (desk, service) = batch_desk().await;
    service.lock().unwrap().mishaps = [Mishap::Refused(402)].into();
    let refused = extract(&desk, "--batch b").await;
    assert_eq!(
        (refused.code, endings(&refused).join(" ")),
        (1, "quota quota quota".to_owned())
    );
    extract(&desk, "--batch b --no-wait").await;
    assert_eq!(extract(&desk, "--batch b --cancel").await.code, 0);
    assert_eq!(
        endings(&extract(&desk, "--batch b").await),
        ["A-1", "cancelled", "cancelled"]
    );
    assert_eq!(
        extract(&desk, "--batch b --retry --poll-seconds 1")
            .await
            .code,
        0
    );
}

#[tokio::test]
async fn an_offline_batch_names_its_files_and_reads_their_results() {
    let desk = plain_desk(0).await;
    write_inputs(&desk, 1..=3);
    let mut ran = extract(&desk, "--batch b --offline").await;
    for file in ["b/requests-1.jsonl", "b/requests-2.jsonl"] {
        assert!(ran.code == 1 && ran.stderr.contains(file), "{}", ran.stderr);
        desk.write("out.jsonl", run_offline(&desk.read(file), model).join("\n"));
        ran = extract(&desk, "--batch b --offline --results out.jsonl").await;
    }
    assert_eq!(
        (ran.code, endings(&ran).join(" "), desk.server.count()),
        (0, "A-1 A-2 A-3".to_owned(), 0)
    );
}
