//! Tests the commands on saved runs and saved schemas: `report`, `gate`, `compare` and
//! `schema-diff`.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use structout_runtime::eval::{Case, Cases, Eval};
use structout_runtime::testing::Scripted;
use structout_runtime::{LlmOutput, llm_output};

#[llm_output]
struct Answer {
    urgent: bool,
}

/// Runs the binary, and returns its exit code, standard output and standard error.
fn structout(folder: &Path, arguments: &[&str]) -> (i32, String, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_structout"))
        .current_dir(folder)
        .args(arguments)
        .output()
        .unwrap();
    let text = |bytes: Vec<u8>| String::from_utf8(bytes).unwrap();
    (
        output.status.code().unwrap(),
        text(output.stdout),
        text(output.stderr),
    )
}

/// Creates a folder with two saved runs: `good.json`, in which all ten cases are correct, and
/// `bad.json`, in which the seven `hard` ones fail.
async fn saved_runs() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, wrong) in [("good", 0), ("bad", 7)] {
        let case = |index: usize| {
            let tag = if index < 7 { "hard" } else { "easy" };
            Case::new(index.to_string(), "text", json!({"urgent": true})).tag(tag)
        };
        let eval = Eval::new(name, Cases::<Answer>::new((0..10).map(case)).unwrap());
        let extract = |case: &Case| {
            let reply = json!({"urgent": case.id.parse::<usize>().unwrap() >= wrong}).to_string();
            Scripted::texts([reply.as_str()])
                .client()
                .extract::<Answer>(case.input.as_str())
        };
        eval.save(folder.path().join(format!("{name}.json")))
            .run(extract)
            .await
            .unwrap();
    }
    folder
}

#[tokio::test]
async fn report_prints_metrics_and_writes_the_page_and_the_failed_cases() {
    let folder = saved_runs().await;
    let path = folder.path();

    let (code, out, _) = structout(
        path,
        &[
            "report",
            "bad.json",
            "--html",
            "page.html",
            "--failed",
            "failed.jsonl",
        ],
    );

    assert_eq!(code, 0);
    assert!(
        out.lines()
            .any(|line| line.starts_with("accuracy.urgent") && line.contains("30.0%")),
        "{out}"
    );
    assert!(
        fs::read_to_string(path.join("page.html"))
            .unwrap()
            .contains("Failed cases: 7 of 10")
    );
    assert_eq!(
        Cases::<Answer>::read(path.join("failed.jsonl"))
            .unwrap()
            .iter()
            .len(),
        7
    );

    let summary: Value =
        serde_json::from_str(&structout(path, &["report", "bad.json", "--json"]).1).unwrap();
    assert_eq!(summary["overall"]["metrics"][0]["value"], 0.3);
}

#[tokio::test]
async fn gate_exits_with_one_when_a_slice_misses_its_threshold() {
    let folder = saved_runs().await;
    let path = folder.path();
    fs::write(
        path.join("gate.txt"),
        "# every slice\r\ncorrect[*] >= 0.9\r\n",
    )
    .unwrap();

    assert_eq!(
        structout(path, &["gate", "good.json", "--file", "gate.txt"]).0,
        0
    );
    assert_eq!(
        structout(
            path,
            &["gate", "good.json", "--file", "gate.txt", "--confident"]
        )
        .0,
        1
    );

    let (code, out, _) = structout(
        path,
        &[
            "--json",
            "gate",
            "bad.json",
            "correct[easy] >= 1",
            "correct[hard] >= 0.5",
        ],
    );
    let verdict: Value = serde_json::from_str(&out).unwrap();
    assert_eq!(
        (code, &verdict["passed"], &verdict["checks"][0]["passed"]),
        (1, &json!(false), &json!(true))
    );
}

#[tokio::test]
async fn compare_fails_only_when_asked_and_worse() {
    let folder = saved_runs().await;

    let (code, out, _) = structout(folder.path(), &["compare", "good.json", "bad.json"]);
    assert!(code == 0 && out.contains("0.0156  worse"), "{out}");

    assert_eq!(
        structout(
            folder.path(),
            &["compare", "good.json", "bad.json", "--fail-if-worse"]
        )
        .0,
        1
    );
    assert_eq!(
        structout(
            folder.path(),
            &["compare", "bad.json", "good.json", "--fail-if-worse"]
        )
        .0,
        0
    );

    for (tag, code) in [("hard", 1), ("easy", 0), ("esay", 2)] {
        assert_eq!(
            structout(
                folder.path(),
                &["compare", "good.json", "bad.json", "--no-regression", tag]
            )
            .0,
            code
        );
    }
}

#[test]
fn schema_diff_exits_with_one_on_a_breaking_change() {
    #[llm_output]
    struct Longer {
        urgent: bool,
        reason: String,
    }

    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("old.json"), Answer::schema().as_json()).unwrap();
    fs::write(folder.path().join("new.json"), Longer::schema().as_json()).unwrap();

    assert_eq!(
        structout(folder.path(), &["schema-diff", "old.json", "old.json"]).0,
        0
    );

    let (code, out, _) = structout(folder.path(), &["schema-diff", "old.json", "new.json"]);
    assert!(
        code == 1 && out.contains("reason: the field was added"),
        "{out}"
    );

    fs::write(
        folder.path().join("new.json"),
        Longer::schema().as_json().replace("reason", "a\\u001b[2J"),
    )
    .unwrap();
    let (_, out, _) = structout(folder.path(), &["schema-diff", "old.json", "new.json"]);
    assert!(out.contains(r"a\u001b[2J: the field was added"), "{out:?}");
}

#[tokio::test]
async fn bad_input_exits_with_two_and_names_the_cause() {
    let folder = saved_runs().await;
    fs::write(folder.path().join("notes.txt"), "not JSON").unwrap();
    let refused: [(&[&str], &str); 7] = [
        (&["report", "absent.json"], "absent.json"),
        (&["report", "notes.txt"], "not a saved run"),
        (
            &["report", "bad.json", "--html", "out", "--failed", "out"],
            "write to another",
        ),
        (
            &["report", "good.json", "--html", "good.json"],
            "this is the saved run",
        ),
        (&["gate", "good.json", "correct = 1"], "is not a threshold"),
        (&["gate", "good.json"], "required"),
        (
            &["schema-diff", "notes.txt", "notes.txt"],
            "the old schema is not JSON",
        ),
    ];

    for (arguments, cause) in refused {
        let (code, out, error) = structout(folder.path(), arguments);
        assert!(
            code == 2 && out.is_empty() && error.contains(cause),
            "{arguments:?}: {error}"
        );
    }
}
