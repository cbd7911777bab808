//! Tests the commands on saved runs and saved schemas: `report`, `gate`, `compare` and
//! `schema-diff`.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use structout_runtime::eval::{Case, Cases, Eval};
use structout_runtime::testing::Scripted;
use structout_runtime::{LlmOutput, llm_output};

use crate::command::{BAD_USAGE, CommandOutput, FAILURE, SUCCESS, structout};

#[llm_output]
struct Answer {
    urgent: bool,
}

/// Runs the binary in `folder`.
fn run(folder: &Path, arguments: &[&str]) -> CommandOutput {
    CommandOutput::of(structout().current_dir(folder).args(arguments), "")
}

/// Creates a folder with two saved runs: `good.json`, in which all ten cases are correct, and
/// `bad.json`, in which the seven `hard` ones fail.
async fn saved_runs() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, wrong_cases) in [("good", 0), ("bad", 7)] {
        let case = |index: usize| {
            let tag = if index < 7 { "hard" } else { "easy" };
            Case::new(index.to_string(), "text", json!({"urgent": true})).tag(tag)
        };
        let eval = Eval::new(name, Cases::<Answer>::new((0..10).map(case)).unwrap());
        let extract = |case: &Case| {
            let reply =
                json!({"urgent": case.id.parse::<usize>().unwrap() >= wrong_cases}).to_string();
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

    let output = run(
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

    assert_eq!(output.code, SUCCESS);
    assert!(
        output
            .stdout
            .lines()
            .any(|line| line.starts_with("accuracy.urgent") && line.contains("30.0%")),
        "{output:?}"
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
        serde_json::from_str(&run(path, &["report", "bad.json", "--json"]).stdout).unwrap();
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
        run(path, &["gate", "good.json", "--file", "gate.txt"]).code,
        SUCCESS
    );
    // Ten cases are too few to show an accuracy of 90% with confidence.
    assert_eq!(
        run(
            path,
            &["gate", "good.json", "--file", "gate.txt", "--confident"]
        )
        .code,
        FAILURE
    );

    let output = run(
        path,
        &[
            "--json",
            "gate",
            "bad.json",
            "correct[easy] >= 1",
            "correct[hard] >= 0.5",
        ],
    );
    let verdict: Value = serde_json::from_str(&output.stdout).unwrap();
    assert_eq!(
        (
            output.code,
            &verdict["passed"],
            &verdict["checks"][0]["passed"]
        ),
        (FAILURE, &json!(false), &json!(true))
    );
}

#[tokio::test]
async fn compare_fails_only_when_asked_and_worse() {
    let folder = saved_runs().await;

    let output = run(folder.path(), &["compare", "good.json", "bad.json"]);
    // The p-value for seven cases that all got worse is 2 / 2^7.
    assert!(
        output.code == SUCCESS && output.stdout.contains("0.0156  worse"),
        "{output:?}"
    );

    assert_eq!(
        run(
            folder.path(),
            &["compare", "good.json", "bad.json", "--fail-if-worse"]
        )
        .code,
        FAILURE
    );
    assert_eq!(
        run(
            folder.path(),
            &["compare", "bad.json", "good.json", "--fail-if-worse"]
        )
        .code,
        SUCCESS
    );

    // The tag "esay" is a typo, which must not pass as a slice with no regression.
    for (tag, code) in [("hard", FAILURE), ("easy", SUCCESS), ("esay", BAD_USAGE)] {
        assert_eq!(
            run(
                folder.path(),
                &["compare", "good.json", "bad.json", "--no-regression", tag]
            )
            .code,
            code
        );
    }
}

#[test]
fn schema_diff_exits_with_one_on_a_breaking_change() {
    #[llm_output]
    struct AnswerWithReason {
        urgent: bool,
        reason: String,
    }

    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("old.json"), Answer::schema().as_json()).unwrap();
    fs::write(
        folder.path().join("new.json"),
        AnswerWithReason::schema().as_json(),
    )
    .unwrap();

    assert_eq!(
        run(folder.path(), &["schema-diff", "old.json", "old.json"]).code,
        SUCCESS
    );

    let output = run(folder.path(), &["schema-diff", "old.json", "new.json"]);
    assert!(
        output.code == FAILURE && output.stdout.contains("reason: the field was added"),
        "{output:?}"
    );

    // A terminal's escape sequence in a field's name is printed as text.
    fs::write(
        folder.path().join("new.json"),
        AnswerWithReason::schema()
            .as_json()
            .replace("reason", "a\\u001b[2J"),
    )
    .unwrap();
    let output = run(folder.path(), &["schema-diff", "old.json", "new.json"]);
    assert!(
        output.stdout.contains(r"a\u001b[2J: the field was added"),
        "{output:?}"
    );
}

#[tokio::test]
async fn bad_input_exits_with_two_and_names_the_cause() {
    let folder = saved_runs().await;
    fs::write(folder.path().join("notes.txt"), "not JSON").unwrap();

    // Each row has the arguments, and a part of the error message.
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
        let output = run(folder.path(), arguments);
        assert!(
            output.code == BAD_USAGE && output.stdout.is_empty() && output.stderr.contains(cause),
            "{arguments:?}: {output:?}"
        );
    }
}
