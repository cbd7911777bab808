//! `extract` and `eval`, through the built binary and a server on loopback.

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::server::{Response, Server};

const SCHEMA: &str = r#"{"type": "object", "required": ["orders"], "properties": {
    "orders": {"type": "array", "items": {"type": "string", "x-quoted": true}},
    "note": {"type": "string"}
}}"#;

/// A folder with a schema, and a model that lists the order numbers in its input.
pub struct Desk {
    pub folder: TempDir,
    pub server: Server,
    /// In place of the usual ones.
    pub variables: Vec<(&'static str, &'static str)>,
    /// While it is set, an input with "late" in it finds the key refused.
    pub is_down: Arc<AtomicBool>,
}

pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn lines(&self) -> Vec<Value> {
        self.stdout
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }
}

impl Desk {
    pub async fn new() -> Self {
        let is_down = Arc::new(AtomicBool::new(false));
        let down = is_down.clone();
        let server = Server::from_fn(move |request| {
            let input = request.json()["messages"]
                .as_array()
                .unwrap()
                .iter()
                .rev()
                .find_map(|message| {
                    let text = message["content"]
                        .as_str()
                        .filter(|_| message["role"] == "user")?;
                    (!text.starts_with("That answer")).then(|| text.to_owned())
                });
            let input = input.unwrap();
            if input.contains("late") && down.load(Ordering::Relaxed) {
                return Response::json(401, &json!({"error": {"message": "no"}}));
            }
            let mut orders: Vec<_> = input
                .split_whitespace()
                .filter(|word| word.starts_with("A-"))
                .collect();
            if input.contains("invent") {
                orders.push("A-0");
            }
            let message = json!({"content": json!({"orders": orders, "note": null}).to_string()});
            let reply = Response::json(
                200,
                &json!({"choices": [{"message": message, "finish_reason": "stop"}]}),
            );
            reply.delay(std::time::Duration::from_millis(
                if input.contains("slow") { 200 } else { 0 },
            ))
        })
        .await;
        let desk = Self {
            folder: TempDir::new().unwrap(),
            server,
            variables: Vec::new(),
            is_down,
        };
        desk.write("schema.json", SCHEMA);
        desk
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        fs::write(self.folder.path().join(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.folder.path().join(name)).unwrap()
    }

    pub async fn run(&self, arguments: &str, stdin: &'static str) -> Ran {
        let mut command = Command::new(env!("CARGO_BIN_EXE_structout"));
        command
            .env_clear()
            .env("HOME", self.folder.path())
            .current_dir(self.folder.path());
        command
            .env("STRUCTOUT_MODEL", "vllm:m")
            .env("STRUCTOUT_BASE_URL", self.server.url());
        command
            .envs(self.variables.iter().copied())
            .args(arguments.split(' '))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let output = tokio::task::spawn_blocking(move || {
            let mut child = command.spawn().unwrap();
            child
                .stdin
                .take()
                .unwrap()
                .write_all(stdin.as_bytes())
                .unwrap();
            child.wait_with_output().unwrap()
        });
        let output = output.await.unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ran {
            code: output.status.code().unwrap(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

#[tokio::test]
async fn standard_input_gives_one_line_and_a_page() {
    let desk = Desk::new().await;
    let ran = desk
        .run(
            "extract --schema schema.json --instructions List. --model vllm:other --html a.html",
            "Größe A-1",
        )
        .await;
    let evidence = r#"[{"path":"orders[0]","source":"input","chars":[6,9],"bytes":[8,11]}]"#;
    assert_eq!(
        ran.stdout,
        format!("{{\"id\":\"-\",\"value\":{{\"orders\":[\"A-1\"]}},\"evidence\":{evidence}}}\n")
    );
    assert_eq!((ran.code, ran.stderr.as_str()), (0, ""));
    assert!(desk.read("a.html").contains(">A-1</a>"));
    let request = desk.server.body(0);
    assert!(
        request["model"] == "other"
            && request["messages"][0]["content"]
                .as_str()
                .unwrap()
                .starts_with("List.")
    );
}

#[tokio::test]
async fn each_input_gives_its_line_in_order_whatever_becomes_of_the_others() {
    let desk = Desk::new().await;
    let lines = [
        r#"{"id": "<a>", "input": "slow A-1", "expected": {}}"#,
        r#"{"id": 123456789012345678901234567890, "input": "invent"}"#,
        "",
        r#"{"text": "A-2"}"#,
        r#"{"input": "A-3"#,
        r#"{"input": "A-4"}"#,
    ];
    desk.write("in.jsonl", format!("\u{feff}{}", lines.join("\r\n")));
    let ran = desk
        .run(
            "extract --schema schema.json --jsonl in.jsonl --html all.html",
            "",
        )
        .await;
    let said = |line: &Value| {
        line["error"]["kind"]
            .as_str()
            .or(line["value"]["orders"][0].as_str())
            .unwrap()
            .to_owned()
    };
    assert_eq!(
        ran.lines().iter().map(said).collect::<Vec<_>>(),
        ["A-1", "invalid", "unreadable", "unreadable", "A-4"]
    );
    assert_eq!((ran.code, &ran.lines()[4]["id"]), (1, &json!(6)));
    assert!(
        ran.stdout
            .contains(r#"{"id":123456789012345678901234567890,"error""#)
    );
    assert!(
        desk.read("all.html")
            .contains("<a href=\"all%2Epages/1.html\"><bdi>&lt;a&gt;</bdi>")
    );
    assert!(desk.read("all.pages/5.html").contains(">A-4</a>"));
}

#[tokio::test]
async fn offsets_fit_the_file_as_it_was_saved_also_in_chunks() {
    let desk = Desk::new().await;
    let long = format!(
        "\u{feff}A-1 first.\r\n{} A-2 last.",
        "Some more words.\r\n".repeat(100)
    );
    desk.write("long.txt", &long);
    desk.write("wide.txt", b"A\0-\x001\0");
    let ran = desk
        .run(
            "extract --schema schema.json --chunk-chars 400 long.txt wide.txt",
            "",
        )
        .await;
    let [first, second] = &ran.lines()[..] else {
        panic!("{}", ran.stderr)
    };
    assert_eq!(
        (&first["id"], &first["value"]),
        (&json!("long.txt"), &json!({"orders": ["A-1", "A-2"]}))
    );
    let start = long.find("A-2").unwrap();
    assert_eq!(first["evidence"][1]["bytes"], json!([start, start + 3]));
    assert_eq!(first["evidence"][0]["chars"], json!([1, 4]));
    assert!(
        desk.server.count() > 4
            && second["error"]["message"]
                .as_str()
                .unwrap()
                .contains("save it as UTF-8")
    );
}

#[tokio::test]
async fn an_unfinished_run_goes_on_and_a_finished_one_starts_anew() {
    let desk = Desk::new().await;
    desk.write(
        "in.jsonl",
        ["A-1", "late A-2", "A-3"]
            .map(|input| json!({"input": input}).to_string())
            .join("\n"),
    );
    let command = "extract --schema schema.json --jsonl in.jsonl";
    desk.is_down.store(true, Ordering::Relaxed);
    assert_eq!(
        desk.run(command, "").await.lines()[1]["error"]["kind"],
        "auth"
    );
    desk.is_down.store(false, Ordering::Relaxed);

    let other = desk
        .run(&format!("{command} --instructions Other."), "")
        .await;
    assert_eq!(desk.server.count(), 6);
    let resumed = desk.run(command, "").await;
    assert_eq!(
        (resumed.code, &resumed.stdout, desk.server.count()),
        (0, &other.stdout, 7)
    );
    assert!(
        resumed
            .stderr
            .starts_with("going on from an unfinished run")
    );
    assert_eq!(
        fs::read_dir(desk.folder.path().join(".cache/structout"))
            .unwrap()
            .count(),
        0
    );
}

#[tokio::test]
async fn one_long_input_goes_on_from_the_chunks_that_were_read() {
    let desk = Desk::new().await;
    let sentences: String = (0..200)
        .map(|number| format!("Sentence {number}. "))
        .collect();
    desk.write(
        "long.txt",
        format!("A-1 first. {sentences}And late A-2 last."),
    );
    let command = "extract --schema schema.json --chunk-chars 400 --html long.html long.txt";
    desk.is_down.store(true, Ordering::Relaxed);
    assert_eq!(desk.run(command, "").await.code, 1);
    let chunks = desk.server.count();
    desk.is_down.store(false, Ordering::Relaxed);

    let resumed = desk.run(command, "").await;
    assert_eq!(
        resumed.lines()[0]["value"],
        json!({"orders": ["A-1", "A-2"]})
    );
    // The refusal may have stopped the three chunks that were under way beside it.
    assert!(
        chunks > 6 && desk.server.count() <= chunks + 4,
        "{chunks}, then {}",
        desk.server.count()
    );
    assert!(desk.read("long.html").contains(">A-1</a>"));
}

#[tokio::test]
async fn bad_usage_is_refused_before_any_request() {
    let desk = Desk::new().await;
    desk.write("a.txt", "A-1");
    desk.write("remote.json", r#"{"items": {"$ref": "other.json"}}"#);
    desk.write(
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
        // The variable's address is another provider's, so it is not used.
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
        let ran = desk.run(arguments, "").await;
        assert!(
            ran.code == 2 && ran.stdout.is_empty() && ran.stderr.contains(cause),
            "{arguments}: {}",
            ran.stderr
        );
    }
    assert_eq!(desk.server.count(), 0);
}

#[tokio::test]
async fn a_bundle_starts_from_a_schema_and_is_tried_evaluated_and_gated() {
    let desk = Desk::new().await;
    for (init, check) in [
        ("init plain", "check plain"),
        ("init orders --schema schema.json", "check orders"),
    ] {
        assert_eq!(
            (
                desk.run(init, "").await.code,
                desk.run(check, "").await.code
            ),
            (0, 0)
        );
    }
    desk.write(
        "orders/examples.jsonl",
        r#"{"input": "A-9", "output": {"orders": 9, "note": []}}"#,
    );
    assert!(
        desk.run("check orders", "")
            .await
            .stdout
            .contains("case 1, output.note: must be a string")
    );
    desk.write("orders/examples.jsonl", "");
    assert_eq!(
        desk.run("extract --bundle orders", "A-1").await.lines()[0]["value"],
        json!({"orders": ["A-1"]})
    );
    assert!(desk.server.requests()[0].body.contains("Write in English."));

    desk.write("cases.csv", "input,orders,note\nA-1,A-1,\nlate A-2,A-3,\n");
    let eval = "--json eval --bundle orders --cases cases.csv --out run.json --html run.html";
    desk.is_down.store(true, Ordering::Relaxed);
    assert_eq!(desk.run(eval, "").await.code, 2);
    desk.is_down.store(false, Ordering::Relaxed);
    assert_eq!(desk.run(eval, "").await.code, 0);
    assert!(desk.read("run.html").contains("late A-2"));
    desk.write("gate.txt", "correct >= 0.5");
    assert_eq!(desk.run("publish orders --store s.db", "").await.code, 0);
    assert_eq!(
        desk.run("record-gate run.json gate.txt --store s.db", "")
            .await
            .code,
        0
    );
    assert_eq!(desk.run("gate run.json correct>=0.6", "").await.code, 1);

    desk.write("cases.csv", "input,orders\ninvent,[]\n");
    assert_eq!(desk.run(eval, "").await.code, 1);
}

#[tokio::test]
async fn examples_and_confidence_lead_to_a_threshold_that_extract_applies() {
    let desk = Desk::new().await;
    let case = |at| json!({"id": at, "input": format!("Order A-{at}"), "expected": {"orders": [format!("A-{at}")]}});
    desk.write(
        "cases.jsonl",
        (1..=30)
            .map(|at| format!("{}\n", case(at)))
            .collect::<String>(),
    );
    let options = "--schema schema.json --examples cases.jsonl --example-count 1 --confidence";
    assert_eq!(
        desk.run(
            &format!("eval {options} --cases cases.jsonl --out run.json"),
            ""
        )
        .await
        .code,
        0
    );

    let refused = desk.run("threshold run.json --error-rate 0.05", "").await;
    assert!(
        refused.code == 1 && refused.stderr.contains("about 29 more"),
        "{}",
        refused.stderr
    );
    assert_eq!(
        desk.run("threshold run.json --error-rate 10", "")
            .await
            .code,
        2
    );
    let found = desk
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

    let line = &desk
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
    let stale = desk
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
