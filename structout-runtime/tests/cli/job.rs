//! Tests `extract --job`: what is held, and what a rerun pays for and keeps.

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use crate::command::{BAD_USAGE, FAILURE, SUCCESS};
use crate::fixture::Fixture;
use crate::invoices::{EXTRACT, Review, SCHEMA, fixture, invoice, rows, statuses};
use crate::orders::{PRICE, direct_fixture, extract, outcomes, write_inputs};
use crate::support::formats::{Turn, Wire};
use crate::support::server::Server;

#[tokio::test]
async fn a_broken_rule_and_a_failed_field_are_held_with_the_rest_of_their_records() {
    let fixture = fixture().await;
    fixture.write("in/d.pdf", "%PDF-1.7");

    let output = fixture.run(EXTRACT).await;

    assert_eq!(
        statuses(&output),
        ["accepted", "needs_review", "needs_review", "failed"]
    );
    let [_, unbalanced, smudged, _] = &output.lines()[..] else {
        unreachable!()
    };
    assert_eq!(
        unbalanced["error"]["reasons"][0]["message"],
        "The lines must add up to the total."
    );
    let held = &smudged["error"]["held"];
    assert_eq!(
        [&held["number"], &held["total"]],
        [&json!("C"), &json!(null)]
    );
    assert_eq!(smudged["evidence"][0]["path"], "number");
    assert!(
        output.stderr.contains("structout review job") && output.code == FAILURE,
        "{output:?}"
    );
}

#[tokio::test]
async fn a_rerun_pays_only_for_new_content_and_keeps_one_row_for_each_input() {
    let fixture = fixture().await;
    let first = fixture.run(EXTRACT).await;
    let paid = fixture.server.count();
    assert_eq!(fixture.run(EXTRACT).await.stdout, first.stdout);

    let path = |name| fixture.folder.path().join(name);
    fs::rename(path("in/a.txt"), path("in/moved.txt")).unwrap();
    fs::copy(path("in/c.txt"), path("in/copy.txt")).unwrap();
    fixture.write("in/b.txt", invoice("B", "10.30"));
    let estimate = fixture.run(&format!("{EXTRACT} --estimate")).await;
    fixture
        .run("extract --schema schema.json --job ./job ./in/../in")
        .await;
    fixture.write("later/e.txt", invoice("E", "10.30"));
    fixture
        .run("extract --schema schema.json --job job later")
        .await;

    assert_eq!(fixture.server.count(), paid + 2);
    assert!(estimate.stdout.contains("requests: 1\n"), "{estimate:?}");
    let row = |row: &serde_json::Value| {
        format!(
            "{} {}",
            row["file"].as_str().unwrap().rsplit('/').next().unwrap(),
            row["status"].as_str().unwrap()
        )
    };
    assert_eq!(
        rows(&fixture).await.iter().map(row).collect::<Vec<_>>(),
        [
            "b.txt accepted",
            "c.txt needs_review",
            "copy.txt needs_review",
            "moved.txt accepted",
            "e.txt accepted"
        ]
    );
}

#[tokio::test]
async fn no_rerun_overwrites_a_decision() {
    let fixture = fixture().await;
    fixture.run(EXTRACT).await;
    let review = Review::start(&fixture);
    review.confirm(&review.record("c.txt").await, "10.30").await;
    review
        .decide(&review.record("b.txt").await, json!({"action": "reject"}))
        .await;
    let paid = fixture.server.count();

    let kept = fixture
        .run(&format!("{EXTRACT} --instructions Other."))
        .await;
    assert!(
        kept.stderr.contains("--redo") && fixture.server.count() == paid,
        "{kept:?}"
    );
    let redone = fixture
        .run(&format!("{EXTRACT} --instructions Other. --redo"))
        .await;
    assert_eq!(statuses(&redone), ["accepted", "rejected", "confirmed"]);
    assert_eq!(
        (fixture.server.count(), &redone.lines()[2]["value"]["total"]),
        (paid + 1, &json!(10.3))
    );

    // A decision is on a content, so a file that changes needs another, and has its first when it changes back.
    fixture.write("in/c.txt", invoice("C2", "10.30"));
    let changed = fixture.run(EXTRACT).await;
    assert!(changed.stderr.contains("1 had a decision"), "{changed:?}");
    assert!(
        changed.lines()[2]["error"]["message"]
            .as_str()
            .unwrap()
            .contains("has changed")
    );
    fixture.write("in/c.txt", invoice("C", "10.30") + "Smudge");
    assert_eq!(statuses(&fixture.run(EXTRACT).await)[2], "confirmed");
}

#[tokio::test]
async fn new_checks_hold_earlier_answers_with_no_request_and_other_fields_are_refused() {
    let fixture = fixture().await;
    fixture.run(&format!("{EXTRACT} --votes 3")).await;
    let paid = fixture.server.count();

    fixture.write(
        "schema.json",
        SCHEMA.replace("== total", "== total && total > 100"),
    );
    assert_eq!(statuses(&fixture.run(EXTRACT).await)[0], "needs_review");
    fixture.write("schema.json", SCHEMA);
    assert_eq!(
        statuses(&fixture.run(&format!("{EXTRACT} --threshold 0.5")).await)[0],
        "accepted"
    );
    assert_eq!(fixture.server.count(), paid);

    fixture.write("schema.json", SCHEMA.replace("note", "remark"));
    let refused = fixture.run(EXTRACT).await;
    assert!(
        refused.code == BAD_USAGE && refused.stderr.contains("start a new job"),
        "{refused:?}"
    );
}

#[tokio::test]
async fn a_field_that_becomes_quoted_is_checked_in_earlier_answers() {
    let fixture = fixture().await;
    let unchecked = SCHEMA
        .replace(r#", "x-quoted": true"#, "")
        .replace("== total", "> 0");
    fixture.write("schema.json", unchecked);
    assert_eq!(statuses(&fixture.run(EXTRACT).await), ["accepted"; 3]);

    fixture.write("schema.json", SCHEMA.replace("== total", "> 0"));
    let output = fixture.run(EXTRACT).await;

    assert_eq!(statuses(&output), ["accepted", "accepted", "needs_review"]);
    assert_eq!(fixture.server.count(), 3);
}

#[tokio::test]
async fn a_job_that_is_copied_with_its_inputs_has_no_more_rows() {
    let fixture = fixture().await;
    fixture.run(EXTRACT).await;
    for name in ["in/a.txt", "job/job.db"] {
        let content = fs::read(fixture.folder.path().join(name)).unwrap();
        fixture.write(&format!("copy/{name}"), content);
    }

    fixture
        .run("extract --schema schema.json --job copy/job copy/in")
        .await;
    fixture.run("export copy/job --out out.jsonl").await;

    assert_eq!(fixture.read("out.jsonl").lines().count(), 3);
}

#[tokio::test]
async fn a_threshold_may_be_a_number() {
    let mut fixture = Fixture::new().await;
    let count = AtomicUsize::new(0);
    // Two of every five votes are for another note.
    fixture.server = Server::from_fn(move |_| {
        let note = count.fetch_add(1, Ordering::Relaxed) % 5 > 2;
        let answer = json!({"orders": [], "note": note.to_string()}).to_string();
        Wire::Chat.reply(&Turn::text(&answer))
    })
    .await;
    let run = |threshold| {
        format!("extract --schema schema.json --job job --votes 5 --threshold {threshold}")
    };

    for (threshold, input, status) in [
        (0.9, "One", "needs_review"),
        (0.5, "Two", "accepted"),
        (0.9, "Two", "needs_review"),
        (0.5, "One", "accepted"),
        (0.9, "One", "needs_review"),
    ] {
        let output = fixture.run_with_stdin(&run(threshold), input).await;
        assert_eq!(statuses(&output), [status], "{output:?}");
    }
    let left_out = "extract --schema schema.json --job job";
    assert_eq!(
        statuses(&fixture.run_with_stdin(left_out, "One").await),
        ["needs_review"]
    );
    assert_eq!(fixture.server.count(), 10);
    assert!(fixture.run(&run(1.5)).await.stderr.contains("from 0 to 1"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_job_survives_a_kill_can_be_reviewed_meanwhile_and_runs_once_at_a_time() {
    let fixture = fixture().await;
    fixture.write("in/d.txt", invoice("D", "10.30") + "Hang");
    let mut running = fixture.start(EXTRACT);
    fixture.wait_for_requests(7).await;
    tokio::task::block_in_place(|| running.line_with("c.txt"));

    let review = Review::start(&fixture);
    assert_eq!(
        review
            .confirm(&review.record("c.txt").await, "10.30")
            .await
            .0,
        200
    );
    assert!(
        fixture
            .run(EXTRACT)
            .await
            .stderr
            .contains("another `extract`")
    );
    drop((running, review));

    assert_eq!(rows(&fixture).await[3]["status"], "failed");
    fixture.write("in/d.txt", invoice("D", "10.30"));
    let output = fixture.run(EXTRACT).await;
    assert_eq!(
        statuses(&output),
        ["accepted", "needs_review", "confirmed", "accepted"]
    );
    assert_eq!(fixture.server.count(), 8);
}

#[tokio::test]
async fn a_spending_cap_covers_a_run_until_it_has_ended() {
    let fixture = direct_fixture(40).await;
    let capped = format!("--job job {PRICE} --max-cost 20");

    extract(&fixture, &capped).await;
    let paid = fixture.server.count();
    assert_eq!(outcomes(&extract(&fixture, &capped).await)[39], "skipped");
    assert_eq!(fixture.server.count(), paid);

    assert_eq!(extract(&fixture, &format!("{capped}0")).await.code, SUCCESS);
    write_inputs(&fixture, 10..55);
    assert_eq!(
        (
            extract(&fixture, &capped).await.code,
            fixture.server.count()
        ),
        (SUCCESS, 45)
    );
}

#[tokio::test]
async fn a_job_is_private_and_one_of_a_later_version_is_refused() {
    let fixture = fixture().await;
    fixture.run(EXTRACT).await;
    let database = fixture.folder.path().join("job/job.db");

    #[cfg(unix)]
    assert_eq!(
        std::os::unix::fs::PermissionsExt::mode(&database.metadata().unwrap().permissions())
            & 0o077,
        0
    );

    rusqlite::Connection::open(database)
        .unwrap()
        .pragma_update(None, "user_version", 2)
        .unwrap();
    assert!(
        fixture
            .run("export job --out out.csv")
            .await
            .stderr
            .contains("upgrade")
    );
    assert!(
        fixture
            .run("review in")
            .await
            .stderr
            .contains("there is no job")
    );
}
