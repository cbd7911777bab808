//! Tests `extract` with prices, spending caps, rate limits and a cache.

use std::time::Duration;

use serde_json::{Value, json};

use crate::command::{BAD_USAGE, CommandOutput, FAILURE, SUCCESS};
use crate::fixture::Fixture;
use crate::orders::{PRICE, direct_fixture, extract, outcomes};

#[tokio::test]
async fn each_line_has_its_cost_and_a_cached_one_has_none() {
    let fixture = direct_fixture(2).await;
    let options = format!("{PRICE} --cache answers.db --max-tokens 50");

    let first = extract(&fixture, &options).await;
    assert_eq!(first.lines()[0]["cost"], json!(2.0));
    assert_eq!(first.stderr, "cost: 4\n");
    assert_eq!(fixture.server.body(0)["max_tokens"], 50);

    let second = extract(&fixture, &options).await;
    assert_eq!(second.lines()[1]["cached"], true);
    assert_eq!(second.stderr, "cost: 0\n");
    assert_eq!(outcomes(&second), outcomes(&first));
    assert_eq!(fixture.server.count(), 2);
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
        (FAILURE, 40, "skipped")
    );
    assert!(fixture.server.count() <= 10, "{}", fixture.server.count());

    // A second run under the same cap gets no more values than the first.
    let count_values = |output: &CommandOutput| {
        outcomes(output)
            .iter()
            .filter(|outcome| outcome.starts_with("A-"))
            .count()
    };
    assert_eq!(
        count_values(&extract(&fixture, &format!("{PRICE} --max-cost 5")).await),
        count_values(&capped)
    );

    let rest = extract(&fixture, &format!("{PRICE} --max-cost 500")).await;
    assert_eq!((rest.code, fixture.server.count()), (SUCCESS, 40));
}

#[tokio::test]
async fn a_run_stops_on_a_rejected_key_and_its_journaled_replies_skip_the_rate_limiter() {
    let fixture = Fixture::new().await;
    // Only the last of the 100 inputs has the word "late", for which the key can be rejected.
    let lines = (0..100).map(|index| {
        format!(
            "{}\n",
            json!({"input": format!("A-{index} {}", if index < 99 { "" } else { "late" })})
        )
    });
    fixture.write("in.jsonl", lines.collect::<String>());

    fixture.set_rejects_key(true);
    assert_eq!(extract(&fixture, "--stop-on auth").await.code, FAILURE);

    fixture.set_rejects_key(false);
    // At this rate, a second request would wait for a minute.
    let resumed = tokio::time::timeout(
        Duration::from_secs(50),
        extract(&fixture, "--requests-per-minute 1"),
    );
    assert_eq!(
        (resumed.await.unwrap().code, fixture.server.count()),
        (0, 101)
    );

    let lines = (0..100).map(|index| format!("{}\n", json!({"input": format!("late {index}")})));
    fixture.write("in.jsonl", lines.collect::<String>());
    fixture.set_rejects_key(true);
    let stopped = extract(&fixture, "--max-tokens 50").await;
    assert_eq!(
        (stopped.lines().len(), outcomes(&stopped)[99].as_str()),
        (100, "skipped")
    );
    // Up to 8 requests may be under way when the first one fails.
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

    // At this price, an input token costs 1.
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

    // Each row has the options, and a part of the error message.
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
            output.code == BAD_USAGE && output.stderr.contains(cause) && output.stdout.is_empty(),
            "{options}: {}",
            output.stderr
        );
    }
    assert_eq!(fixture.server.count(), 0);
}

#[tokio::test]
async fn a_cache_that_fails_gives_one_warning() {
    let fixture = direct_fixture(1).await;
    extract(&fixture, "--cache answers.db").await;
    let other = rusqlite::Connection::open(fixture.folder.path().join("answers.db")).unwrap();
    other.execute_batch("BEGIN EXCLUSIVE").unwrap();
    crate::orders::write_inputs(&fixture, 20..220);

    let output = extract(&fixture, "--cache answers.db").await;

    assert_eq!(
        (output.code, output.stderr.lines().count()),
        (SUCCESS, 1),
        "{}",
        output.stderr
    );
    assert!(
        output.stderr.starts_with("warning: the cache could not be")
            && !output.stdout.contains("notes")
    );
}

#[tokio::test]
async fn a_line_has_the_notes_of_its_report() {
    let fixture = direct_fixture(1).await;
    extract(&fixture, "--cache answers.db").await;
    let cache = rusqlite::Connection::open(fixture.folder.path().join("answers.db")).unwrap();
    cache
        .execute_batch("UPDATE structout_cache SET entry = 'damaged'")
        .unwrap();

    let output = extract(&fixture, "--cache answers.db").await;

    assert_eq!(
        output.lines()[0]["notes"][0],
        "the cache's answer is damaged, so the model was asked"
    );
}
