//! Tests `extract` against the mock model of [`Fixture`], which marker words in an input steer.

use serde_json::{Value, json};

use crate::command::{BAD_USAGE, FAILURE, SUCCESS};
use crate::fixture::Fixture;
use crate::support::formats::{Turn, Wire};
use crate::support::server::Server;

#[tokio::test]
async fn standard_input_gives_one_json_line_and_an_evidence_page() {
    let fixture = Fixture::new().await;

    let output = fixture
        .run_with_stdin(
            "extract --schema schema.json --instructions List. --model vllm:other --html a.html",
            "Größe A-1",
        )
        .await;

    let evidence = r#"[{"path":"orders[0]","source":"input","chars":[6,9],"bytes":[8,11]}]"#;
    assert_eq!(
        output.stdout,
        format!("{{\"id\":\"-\",\"value\":{{\"orders\":[\"A-1\"]}},\"evidence\":{evidence}}}\n")
    );
    assert_eq!((output.code, output.stderr.as_str()), (SUCCESS, ""));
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
async fn a_line_cannot_control_the_terminal() {
    let fixture = Fixture::new().await;
    let id = "\u{9b}2J\u{202e}";
    let input = r#"{"id": "\u009b2J\u202e", "input": "A-1"}"#;

    let output = fixture
        .run_with_stdin(
            "extract --schema schema.json --model vllm:other --jsonl -",
            input,
        )
        .await;

    assert!(output.stdout.is_ascii(), "{}", output.stdout);
    assert_eq!(
        serde_json::from_str::<Value>(&output.stdout).unwrap()["id"],
        id
    );
}

#[tokio::test]
async fn each_input_gives_its_line_in_order_even_if_others_fail() {
    let fixture = Fixture::new().await;
    // The inputs are slow, invalid, blank, without `input`, cut off, and valid. A line with no id
    // goes by its number.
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
        .run("extract --schema schema.json --jsonl in.jsonl --html all.html")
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
    assert_eq!(
        (output.code, &output.lines()[4]["id"]),
        (FAILURE, &json!(6))
    );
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
    // This file is "A-1" in UTF-16.
    fixture.write("utf16.txt", b"A\0-\x001\0");

    let output = fixture
        .run("extract --schema schema.json --chunk-chars 400 long.txt utf16.txt")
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
async fn an_unfinished_run_resumes_and_a_finished_one_deletes_its_replies() {
    let fixture = Fixture::new().await;
    fixture.write(
        "in.jsonl",
        ["A-1", "late A-2", "A-3"]
            .map(|input| json!({"input": input}).to_string())
            .join("\n"),
    );
    let command = "extract --schema schema.json --jsonl in.jsonl";

    fixture.set_rejects_key(true);
    assert_eq!(
        fixture.run(command).await.lines()[1]["error"]["kind"],
        "auth"
    );
    fixture.set_rejects_key(false);

    // A command with other instructions does not use the replies, so all three inputs are sent
    // again.
    let other = fixture
        .run(&format!("{command} --instructions Other."))
        .await;
    assert_eq!(fixture.server.count(), 6);

    // A command with another locale does not use the replies either, since the locale can change
    // how a reply is read.
    fixture.run(&format!("{command} --locale de-DE")).await;
    assert_eq!(fixture.server.count(), 9);

    // The original command sends only the input that failed.
    let resumed = fixture.run(command).await;
    assert_eq!(
        (resumed.code, &resumed.stdout, fixture.server.count()),
        (SUCCESS, &other.stdout, 10)
    );
    assert!(
        resumed
            .stderr
            .starts_with("going on from an unfinished run")
    );

    // A finished run keeps no reply, so the same command asks anew.
    fixture.run(command).await;
    assert_eq!(fixture.server.count(), 13);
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

    fixture.set_rejects_key(true);
    assert_eq!(fixture.run(command).await.code, FAILURE);
    let first_run_requests = fixture.server.count();
    fixture.set_rejects_key(false);

    // A different overlap gives different passages, so this command does not resume the first run.
    let other = fixture.run(&format!("{command} --chunk-overlap 50")).await;
    assert_eq!((other.code, other.stderr.as_str()), (SUCCESS, ""));
    let earlier_requests = fixture.server.count();

    let resumed = fixture.run(command).await;
    assert_eq!(
        resumed.lines()[0]["value"],
        json!({"orders": ["A-1", "A-2"]})
    );
    // The rejected key may have stopped the three chunks that were under way beside it.
    assert!(
        first_run_requests > 6 && fixture.server.count() <= earlier_requests + 4,
        "{first_run_requests}, then {}",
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

    // Each row has the arguments, and a part of the error message.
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
        let output = fixture.run(arguments).await;
        assert!(
            output.code == BAD_USAGE && output.stdout.is_empty() && output.stderr.contains(cause),
            "{arguments}: {}",
            output.stderr
        );
    }
    assert_eq!(fixture.server.count(), 0);
}

#[tokio::test]
async fn an_ambiguous_date_is_held_unless_a_locale_is_given() {
    let mut fixture = Fixture::new().await;
    fixture.server =
        Server::from_fn(|_| Wire::Chat.reply(&Turn::text(r#"{"due": "2026-04-03"}"#))).await;
    let due = json!({"type": "string", "format": "date", "x-quoted": true});
    let schema = json!({"properties": {"due": due}, "required": ["due"]});
    fixture.write("due.json", schema.to_string());
    fixture.write("in.txt", "Due 03/04/2026");

    let held = fixture.run("extract --schema due.json in.txt").await;
    assert_eq!(held.code, FAILURE);
    assert_eq!(held.lines()[0]["error"]["kind"], "needs_review");
    assert!(held.stdout.contains("locale"), "{held:?}");
    assert_eq!(held.lines()[0]["evidence"][0]["ambiguous"], true);

    let settled = fixture
        .run("extract --schema due.json --locale en-GB in.txt")
        .await;
    assert_eq!(settled.lines()[0]["value"]["due"], "2026-04-03");

    let unknown = fixture
        .run("extract --schema due.json --locale english in.txt")
        .await;
    assert!(unknown.stderr.contains("is not known"), "{unknown:?}");
    assert_eq!(fixture.server.count(), 2);
}

#[tokio::test]
async fn chunk_overlap_sets_how_much_of_the_next_chunk_is_read() {
    for (overlap, is_read_together) in [(0, false), (40, true)] {
        let fixture = Fixture::new().await;
        fixture.write(
            "in.txt",
            "We want A-1 by the end of May.\n\nThen A-2 in June, if you can.",
        );

        let options = format!("--chunk-chars 35 --chunk-overlap {overlap}");
        let output = fixture
            .run(&format!("extract --schema schema.json {options} in.txt"))
            .await;

        assert_eq!(output.lines()[0]["value"]["orders"], json!(["A-1", "A-2"]));
        let requests = fixture.server.requests();
        let has_both = requests
            .iter()
            .any(|request| request.body.contains("A-1") && request.body.contains("A-2"));
        assert_eq!(has_both, is_read_together);
    }

    let fixture = Fixture::new().await;
    let alone = fixture
        .run("extract --schema schema.json --chunk-overlap 5")
        .await;
    assert_eq!(alone.code, BAD_USAGE);
    assert!(alone.stderr.contains("--chunk-chars"), "{alone:?}");
}
