//! Tests how `extract` reads its inputs, and what its lines and pages have.

use serde_json::json;

use crate::command::BAD_USAGE;
use crate::fixture::Fixture;
use crate::orders::{extract, outcomes};

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect()
}

#[tokio::test]
async fn a_lines_context_and_history_are_sent() {
    let fixture = Fixture::new().await;
    let history =
        json!([{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Welcome"}]);
    fixture.write(
        "in.jsonl",
        json!({"input": "A-1", "context": {"policy": "No refunds"}, "history": history})
            .to_string(),
    );

    extract(&fixture, "--max-tokens 50").await;

    let request = &fixture.server.requests()[0].body;
    assert!(
        request.contains("No refunds") && request.contains("Welcome"),
        "{request}"
    );
}

#[tokio::test]
async fn a_bad_line_fails_alone_with_its_own_id() {
    let fixture = Fixture::new().await;
    let lines: [&[u8]; 4] = [
        br#"{"id": 2, "input": "A-1"}"#,
        br#"{"id": 7, "input": "A-2"#,
        b"{\"id\": 8, \"input\": \"Gr\xf6\xdfe\"}",
        br#"{"input": "A-4"}"#,
    ];
    fixture.write("in.jsonl", lines.join(&b'\r'));

    let output = extract(&fixture, "--max-tokens 50").await;

    assert_eq!(
        outcomes(&output),
        ["A-1", "unreadable", "unreadable", "A-4"]
    );
    assert_eq!(
        output
            .lines()
            .iter()
            .map(|line| line["id"].as_u64().unwrap())
            .collect::<Vec<_>>(),
        [2, 7, 8, 4]
    );
    assert!(output.stdout.contains("line 3: this is not UTF-8"));
}

#[tokio::test]
async fn a_schema_and_cases_may_be_in_utf_16() {
    let fixture = Fixture::new().await;
    fixture.write("schema.json", utf16(&fixture.read("schema.json")));
    fixture.write(
        "in.jsonl",
        utf16(r#"{"input": "Größe A-1", "expected": {"orders": ["A-1"]}}"#),
    );

    assert_eq!(
        outcomes(&extract(&fixture, "--examples in.jsonl").await),
        ["A-1"]
    );
}

#[tokio::test]
async fn a_line_says_that_a_value_has_other_places() {
    let fixture = Fixture::new().await;
    fixture.write("in.jsonl", r#"{"input": "A-1 is also (A-1)"}"#);

    assert_eq!(
        extract(&fixture, "--max-tokens 50").await.lines()[0]["evidence"][0]["others"],
        1
    );
}

#[tokio::test]
async fn pages_replace_earlier_pages_and_nothing_else() {
    let fixture = Fixture::new().await;
    for name in ["a.txt", "b.txt", "c.html"] {
        fixture.write(&format!("in/{name}"), format!("A-{name}"));
    }
    let run = async |options: &str| {
        fixture
            .run(&format!("extract --schema schema.json {options}"))
            .await
    };

    run("--html all.html in").await;
    run("--html all.html in/a.txt in/b.txt").await;
    assert_eq!(
        fixture
            .folder
            .path()
            .join("all.pages")
            .read_dir()
            .unwrap()
            .count(),
        2
    );

    fixture.write("own.pages/1.html", "<p>A-9");
    for options in [
        "--html in/c.html in",
        "--html c.db --cache c.db in",
        "--html own.html own.pages/1.html in",
        "--html own.html in",
    ] {
        let output = run(options).await;
        assert!(
            output.code == BAD_USAGE && output.stderr.contains("write to another"),
            "{options}: {output:?}"
        );
    }
}
