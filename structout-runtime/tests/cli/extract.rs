//! Tests `extract` and `eval` through the built binary and a mock server on loopback.
//!
//! The mock model lists the order numbers in its input. The word "invent" makes it add one that is
//! not there, "slow" delays its reply, and "late" gets a 401 while `rejects_key` is set.

use std::fs;
use std::sync::atomic::Ordering;

use serde_json::{Value, json};

use crate::fixture::Fixture;

#[tokio::test]
async fn standard_input_gives_one_json_line_and_an_evidence_page() {
    let fixture = Fixture::new().await;

    let output = fixture
        .run(
            "extract --schema schema.json --instructions List. --model vllm:other --html a.html",
            "Größe A-1",
        )
        .await;

    let evidence = r#"[{"path":"orders[0]","source":"input","chars":[6,9],"bytes":[8,11]}]"#;
    assert_eq!(
        output.stdout,
        format!("{{\"id\":\"-\",\"value\":{{\"orders\":[\"A-1\"]}},\"evidence\":{evidence}}}\n")
    );
    assert_eq!((output.code, output.stderr.as_str()), (0, ""));
    assert!(fixture.read("a.html").contains(">A-1</a>"));
    let request = fixture.server.body(0);
    assert!(
        request["model"] == "other"
            && request["messages"][0]["content"]
                .as_str()
                .unwrap()
                .starts_with("List.")
    );
}

#[tokio::test]
async fn each_input_gives_its_line_in_order_even_if_others_fail() {
    let fixture = Fixture::new().await;
    let lines = [
        r#"{"id": "<a>", "input": "slow A-1", "expected": {}}"#,
        r#"{"id": 123456789012345678901234567890, "input": "invent"}"#,
        "",
        r#"{"text": "A-2"}"#,
        r#"{"input": "A-3"#,
        r#"{"input": "A-4"}"#,
    ];
    fixture.write("in.jsonl", format!("\u{feff}{}", lines.join("\r\n")));

    let output = fixture
        .run(
            "extract --schema schema.json --jsonl in.jsonl --html all.html",
            "",
        )
        .await;

    let outcome = |line: &Value| {
        line["error"]["kind"]
            .as_str()
            .or(line["value"]["orders"][0].as_str())
            .unwrap()
            .to_owned()
    };
    assert_eq!(
        output.lines().iter().map(outcome).collect::<Vec<_>>(),
        ["A-1", "invalid", "unreadable", "unreadable", "A-4"]
    );
    assert_eq!((output.code, &output.lines()[4]["id"]), (1, &json!(6)));
    assert!(
        output
            .stdout
            .contains(r#"{"id":123456789012345678901234567890,"error""#)
    );
    assert!(
        fixture
            .read("all.html")
            .contains("<a href=\"all%2Epages/1.html\"><bdi>&lt;a&gt;</bdi>")
    );
    assert!(fixture.read("all.pages/5.html").contains(">A-4</a>"));
}

#[tokio::test]
async fn offsets_match_the_file_on_disk_also_with_chunks() {
    let fixture = Fixture::new().await;
    let long = format!(
        "\u{feff}A-1 first.\r\n{} A-2 last.",
        "Some more words.\r\n".repeat(100)
    );
    fixture.write("long.txt", &long);
    fixture.write("wide.txt", b"A\0-\x001\0");

    let output = fixture
        .run(
            "extract --schema schema.json --chunk-chars 400 long.txt wide.txt",
            "",
        )
        .await;

    let [first, second] = &output.lines()[..] else {
        panic!("{}", output.stderr)
    };
    assert_eq!(
        (&first["id"], &first["value"]),
        (&json!("long.txt"), &json!({"orders": ["A-1", "A-2"]}))
    );
    let start = long.find("A-2").unwrap();
    assert_eq!(first["evidence"][1]["bytes"], json!([start, start + 3]));
    assert_eq!(first["evidence"][0]["chars"], json!([1, 4]));
    assert!(
        fixture.server.count() > 4
            && second["error"]["message"]
                .as_str()
                .unwrap()
                .contains("save it as UTF-8")
    );
}

#[tokio::test]
async fn an_unfinished_run_resumes_and_a_finished_one_deletes_its_journal() {
    let fixture = Fixture::new().await;
    fixture.write(
        "in.jsonl",
        ["A-1", "late A-2", "A-3"]
            .map(|input| json!({"input": input}).to_string())
            .join("\n"),
    );
    let command = "extract --schema schema.json --jsonl in.jsonl";

    fixture.rejects_key.store(true, Ordering::Relaxed);
    assert_eq!(
        fixture.run(command, "").await.lines()[1]["error"]["kind"],
        "auth"
    );
    fixture.rejects_key.store(false, Ordering::Relaxed);

    let other = fixture
        .run(&format!("{command} --instructions Other."), "")
        .await;
    assert_eq!(fixture.server.count(), 6);
    let resumed = fixture.run(command, "").await;
    assert_eq!(
        (resumed.code, &resumed.stdout, fixture.server.count()),
        (0, &other.stdout, 7)
    );
    assert!(
        resumed
            .stderr
            .starts_with("going on from an unfinished run")
    );
    assert_eq!(
        fs::read_dir(fixture.folder.path().join(".cache/structout"))
            .unwrap()
            .count(),
        0
    );
}

#[tokio::test]
async fn one_long_input_resumes_from_the_chunks_that_were_read() {
    let fixture = Fixture::new().await;
    let sentences: String = (0..200)
        .map(|number| format!("Sentence {number}. "))
        .collect();
    fixture.write(
        "long.txt",
        format!("A-1 first. {sentences}And late A-2 last."),
    );
    let command = "extract --schema schema.json --chunk-chars 400 --html long.html long.txt";

    fixture.rejects_key.store(true, Ordering::Relaxed);
    assert_eq!(fixture.run(command, "").await.code, 1);
    let chunks = fixture.server.count();
    fixture.rejects_key.store(false, Ordering::Relaxed);

    let resumed = fixture.run(command, "").await;
    assert_eq!(
        resumed.lines()[0]["value"],
        json!({"orders": ["A-1", "A-2"]})
    );
    // The rejected key may have stopped the three chunks that were under way beside it.
    assert!(
        chunks > 6 && fixture.server.count() <= chunks + 4,
        "{chunks}, then {}",
        fixture.server.count()
    );
    assert!(fixture.read("long.html").contains(">A-1</a>"));
}

#[tokio::test]
async fn bad_usage_is_refused_before_any_request() {
    let fixture = Fixture::new().await;
    fixture.write("a.txt", "A-1");
    fixture.write("remote.json", r#"{"items": {"$ref": "other.json"}}"#);
    fixture.write(
        "cases.jsonl",
        r#"{"input": "A-1", "expected": {"order": []}}"#,
    );
    let cases = [
        ("extract a.txt", "--schema"),
        ("extract --schema schema.json --jsonl -", "no input in it"),
        (
            "extract --schema remote.json a.txt",
            "remote.json: #/items/$ref",
        ),
        ("extract --schema schema.json a.txt gone.txt", "gone.txt"),
        (
            "extract --schema schema.json --jsonl a.txt a.txt",
            "cannot be used with",
        ),
        (
            "extract --schema schema.json --chunk-chars 0 a.txt",
            "--chunk-chars",
        ),
        (
            "extract --schema schema.json --html a.txt a.txt",
            "write to another",
        ),
        // `STRUCTOUT_BASE_URL` is another provider's address, so it is not used.
        (
            "extract --schema schema.json --model anthropic:claude a.txt",
            "needs a key",
        ),
        (
            "eval --schema schema.json --cases cases.jsonl --out run.json",
            "line 1: order: is not a field",
        ),
        (
            "eval --schema schema.json --cases cases.jsonl --out cases.jsonl",
            "write to another",
        ),
    ];

    for (arguments, cause) in cases {
        let output = fixture.run(arguments, "").await;
        assert!(
            output.code == 2 && output.stdout.is_empty() && output.stderr.contains(cause),
            "{arguments}: {}",
            output.stderr
        );
    }
    assert_eq!(fixture.server.count(), 0);
}

#[tokio::test]
async fn a_bundle_starts_from_a_schema_and_is_tried_evaluated_and_gated() {
    let fixture = Fixture::new().await;
    for (init, check) in [
        ("init plain", "check plain"),
        ("init orders --schema schema.json", "check orders"),
    ] {
        assert_eq!(
            (
                fixture.run(init, "").await.code,
                fixture.run(check, "").await.code
            ),
            (0, 0)
        );
    }

    fixture.write(
        "orders/examples.jsonl",
        r#"{"input": "A-9", "output": {"orders": 9, "note": []}}"#,
    );
    assert!(
        fixture
            .run("check orders", "")
            .await
            .stdout
            .contains("case 1, output.note: must be a string")
    );

    fixture.write("orders/examples.jsonl", "");
    assert_eq!(
        fixture.run("extract --bundle orders", "A-1").await.lines()[0]["value"],
        json!({"orders": ["A-1"]})
    );
    assert!(
        fixture.server.requests()[0]
            .body
            .contains("Write in English.")
    );

    fixture.write("cases.csv", "input,orders,note\nA-1,A-1,\nlate A-2,A-3,\n");
    let eval = "--json eval --bundle orders --cases cases.csv --out run.json --html run.html";
    fixture.rejects_key.store(true, Ordering::Relaxed);
    assert_eq!(fixture.run(eval, "").await.code, 2);
    fixture.rejects_key.store(false, Ordering::Relaxed);
    assert_eq!(fixture.run(eval, "").await.code, 0);
    assert!(fixture.read("run.html").contains("late A-2"));

    fixture.write("gate.txt", "correct >= 0.5");
    assert_eq!(fixture.run("publish orders --store s.db", "").await.code, 0);
    assert_eq!(
        fixture
            .run("record-gate run.json gate.txt --store s.db", "")
            .await
            .code,
        0
    );
    assert_eq!(fixture.run("gate run.json correct>=0.6", "").await.code, 1);

    fixture.write("cases.csv", "input,orders\ninvent,[]\n");
    assert_eq!(fixture.run(eval, "").await.code, 1);
}

#[tokio::test]
async fn examples_and_confidence_lead_to_a_threshold_that_extract_applies() {
    let fixture = Fixture::new().await;
    let case = |number| {
        let order = format!("A-{number}");
        json!({"id": number, "input": format!("Order {order}"), "expected": {"orders": [order]}})
    };
    fixture.write(
        "cases.jsonl",
        (1..=30)
            .map(|number| format!("{}\n", case(number)))
            .collect::<String>(),
    );
    let options = "--schema schema.json --examples cases.jsonl --example-count 1 --confidence";

    assert_eq!(
        fixture
            .run(
                &format!("eval {options} --cases cases.jsonl --out run.json"),
                ""
            )
            .await
            .code,
        0
    );

    let refused = fixture
        .run("threshold run.json --error-rate 0.05", "")
        .await;
    assert!(
        refused.code == 1 && refused.stderr.contains("about 29 more"),
        "{}",
        refused.stderr
    );
    assert_eq!(
        fixture
            .run("threshold run.json --error-rate 10", "")
            .await
            .code,
        2
    );
    let found = fixture
        .run(
            "threshold run.json --error-rate 0.1 --out threshold.json",
            "",
        )
        .await;
    assert!(
        found.stdout.contains("accepts 30 of 30 cases"),
        "{}",
        found.stderr
    );

    let line = &fixture
        .run(
            &format!("extract {options} --threshold threshold.json"),
            "Order A-7",
        )
        .await
        .lines()[0];
    assert_eq!(
        line["confidence"],
        json!({"orders": 1.0, "orders[0]": 1.0, "note": 1.0})
    );
    assert_eq!(
        (&line["confidence_from"], &line["examples"]),
        (&json!({"votes": 5}), &json!(["1"]))
    );

    let stale = fixture
        .run(
            "extract --schema schema.json --threshold threshold.json cases.jsonl",
            "",
        )
        .await;
    assert!(
        stale.code == 2 && stale.stderr.contains("other instructions, examples"),
        "{}",
        stale.stderr
    );
}
