//! The loop from a job's confirmed records to a pool, a threshold, and records that need no request.

use serde_json::{Value, json};

use crate::command::SUCCESS;
use crate::fixture::{Fixture, input_of};
use crate::invoices::{Review, statuses};
use crate::support::formats::{Turn, Wire};
use crate::support::purchase_orders::{labels, text};
use crate::support::server::Server;

const SCHEMA: &str = r#"{"required": ["number", "buyer", "date", "total"], "properties": {
    "number": {"type": "string", "x-quoted": true},
    "buyer": {"type": "string", "x-quoted": true},
    "date": {"type": "string", "format": "date", "x-quoted": true},
    "total": {"type": "number", "x-quoted": true}
}}"#;
const EXTRACT: &str = "extract --schema schema.json --job job";

/// Creates a fixture with `count` orders in the folder `in`, and a model that is right about each.
async fn fixture(count: usize) -> Fixture {
    let mut fixture = Fixture::new().await;
    fixture.server = Server::from_fn(|request| {
        let body = request.json();
        let is_own = |own: &Value| input_of(&body).contains(own["number"].as_str().unwrap());
        let answer = (0..200).map(labels).find(is_own).unwrap();
        Wire::Chat.reply(&Turn::text(&answer.to_string()))
    })
    .await;
    fixture.write("schema.json", SCHEMA);
    for index in 0..count {
        fixture.write(&format!("in/{index}.txt"), text(index));
    }
    fixture
}

/// Takes an action on the first `count` records of a queue.
async fn decide(review: &Review, filter: &str, count: usize, action: &str) {
    let entries = review.queue(filter).await["entries"].take();
    for entry in entries.as_array().unwrap().iter().take(count) {
        let record = review.get(&format!("records/{}", entry["id"])).await;
        let mut decision = json!({ "action": action });
        if action == "confirm" {
            decision["draft"] = record["draft"].clone();
        }
        assert_eq!(review.decide(&record, decision).await.0, 200);
    }
}

/// Exports the cases, and returns them with what the command has warned of.
async fn export(fixture: &Fixture) -> (Vec<Value>, String) {
    let output = fixture.run("export job --cases cases.jsonl").await;
    let text = fixture.read("cases.jsonl");
    let cases = text.lines().map(|line| serde_json::from_str(line).unwrap());
    (cases.collect(), output.stderr)
}

fn count_tagged(cases: &[Value], tag: &str) -> usize {
    let has_tag = |case: &&Value| case["tags"].as_array().unwrap().contains(&json!(tag));
    cases.iter().filter(has_tag).count()
}

#[tokio::test]
async fn confirmed_records_give_a_threshold_under_which_new_ones_need_no_request() {
    const EVAL: &str = "eval --schema schema.json --examples cases.jsonl --cases cases.jsonl \
        --votes 2 --cache cache.db --cache-days 30 --out run.json";
    let fixture = fixture(34).await;
    fixture.run(&format!("{EXTRACT} in")).await;
    let review = Review::start(&fixture);
    review.post("sample", json!(34)).await;
    decide(&review, "sample", 33, "confirm").await;
    export(&fixture).await;
    fixture.run(EVAL).await;

    decide(&review, "sample", 1, "confirm").await;
    let (cases, _) = export(&fixture).await;
    let paid = fixture.server.count();
    fixture.run(EVAL).await;
    let refreshed = fixture.server.count();
    let found = fixture
        .run("threshold run.json --error-rate 0.1 --out threshold.json")
        .await;
    fixture.write("new/a.txt", text(100));
    let options = "--examples cases.jsonl --votes 2 --threshold threshold.json";
    let extracted = fixture.run(&format!("{EXTRACT} {options} new")).await;

    assert_eq!((count_tagged(&cases, "sampled"), found.code), (34, SUCCESS));
    assert!(refreshed - paid < 34, "{} of 68 requests", refreshed - paid);
    let line = &extracted.lines()[0];
    assert_eq!(
        (&line["value"], &line["confidence_from"]),
        (&labels(100), &json!("ranker"))
    );
    assert_eq!(fixture.server.count(), refreshed);

    // Under a stricter threshold, that record goes to the model and not to a person.
    let stricter = options.replace("threshold.json", "0.99");
    let asked = fixture.run(&format!("{EXTRACT} {stricter} new")).await;

    assert_eq!(statuses(&asked), ["accepted"]);
    assert_eq!(fixture.server.count(), refreshed + 2);
}

#[tokio::test]
async fn only_a_finished_random_sample_counts() {
    let fixture = fixture(12).await;
    fixture.run(&format!("{EXTRACT} in")).await;
    let review = Review::start(&fixture);

    decide(&review, "accepted", 3, "confirm").await;
    let (chosen, _) = export(&fixture).await;
    review.post("sample", json!(12)).await;
    let (_, warning) = export(&fixture).await;
    decide(&review, "sample", 1, "reject").await;
    decide(&review, "sample", 8, "confirm").await;
    let (all, _) = export(&fixture).await;

    assert_eq!((chosen.len(), count_tagged(&chosen, "not-random")), (3, 3));
    assert!(warning.contains("9 held or accepted records"), "{warning}");
    assert_eq!(count_tagged(&all, "sampled"), 12);
    assert_eq!(all.iter().filter(|case| case["refusal"] == true).count(), 1);
}

#[tokio::test]
async fn a_line_says_what_was_left_out_and_redo_asks_again_with_another_pool() {
    let fixture = fixture(1).await;
    let write_pool = |count: usize| {
        let case = |index| json!({"input": text(index), "expected": labels(index)}).to_string();
        fixture.write(
            "pool.jsonl",
            Vec::from_iter((1..=count).map(case)).join("\n"),
        );
    };
    let command = format!("{EXTRACT} --examples pool.jsonl --redo in");

    write_pool(3);
    let whole = fixture.run(&command).await;
    write_pool(30);
    let cut = fixture.run(&command).await;
    fixture.run(&command).await;

    assert_eq!(
        (statuses(&cut), fixture.server.count()),
        (vec!["accepted".to_owned()], 2)
    );
    assert_eq!(whole.lines()[0].get("left_out"), None);
    let last = cut.lines()[0]["left_out"]
        .as_array()
        .unwrap()
        .last()
        .unwrap()
        .clone();
    assert_eq!(last[1], text(0).len());
}
