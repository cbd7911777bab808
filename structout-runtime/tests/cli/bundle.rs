//! The bundle and outbox commands, through the built binary.

use std::fs;
use std::process::{Command, Output};

use serde_json::{Value, json};
use structout_runtime::bundle::{Bundle, Registry, Router, export};
use structout_runtime::eval::{Case, Cases, Eval};
use structout_runtime::llm_output;
use structout_runtime::model::Reply;
use structout_runtime::outbox::{Delivery, DeliveryError, Destination, Entry, Intent, Outbox};
use structout_runtime::store::Store;
use structout_runtime::testing::Scripted;
use tempfile::TempDir;

#[llm_output]
struct Ticket {
    #[llm(range(min = 1, max = 3))]
    urgency: u8,
}

/// A temporary working folder whose store is `store.db`.
struct Project(TempDir);

impl Project {
    fn empty() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// Creates a project with version 1 of the bundle `triage` in the folder of that name.
    fn with_bundle() -> Self {
        let project = Self::empty();
        project.run("init triage", 0);
        export::<Ticket>(project.0.path().join("triage/output.json")).unwrap();
        project
    }

    /// Creates a project in which version 1 is stable, and version 2 is published and in the
    /// folder.
    fn with_two_versions() -> Self {
        let project = Self::with_bundle();
        project.run("publish triage", 0);
        project.run("promote prod/triage triage@1", 0);

        let manifest = fs::read_to_string(project.0.path().join("triage/bundle.toml")).unwrap();
        project.write(
            "triage/bundle.toml",
            &manifest.replace("version = \"1\"", "version = \"2\""),
        );
        project.write("triage/instructions.jinja", "Be brief.\n");
        project.run("publish triage", 0);
        project
    }

    /// Saves an evaluation of the folder's bundle as `run.json`. One of its two cases is correct.
    async fn save_half_correct_run(&self) -> Bundle {
        let bundle = Bundle::open(self.0.path().join("triage")).unwrap();
        let client = fixed_model().client();

        let cases = [
            Case::new("a", "Slow.", json!({ "urgency": 2 })),
            Case::new("b", "Down!", json!({ "urgency": 3 })),
        ];
        let eval = Eval::new("triage", Cases::<Ticket>::new(cases).unwrap());
        let run = eval
            .run(|case| {
                client
                    .extract::<Ticket>(case.input.as_str())
                    .bundle(&bundle)
            })
            .await
            .unwrap();

        run.save(self.0.path().join("run.json")).unwrap();
        bundle
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    async fn store(&self) -> Store {
        Store::open(self.0.path().join("store.db")).await.unwrap()
    }

    /// Runs the binary with these space-separated arguments, and asserts its exit code.
    #[track_caller]
    fn run(&self, arguments: &str, code: i32) -> Output {
        let output = Command::new(env!("CARGO_BIN_EXE_structout"))
            .args(arguments.split(' '))
            .current_dir(self.0.path())
            .env("STRUCTOUT_STORE", "store.db")
            .env("STRUCTOUT_ACTOR", "ci")
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(code), "{arguments}: {output:?}");
        output
    }

    /// Like `run`, and returns the standard output followed by the standard error.
    #[track_caller]
    fn text(&self, arguments: &str, code: i32) -> String {
        let output = self.run(arguments, code);
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    }

    /// Like `run`, and asserts that the command printed `expected`.
    #[track_caller]
    fn assert_prints(&self, arguments: &str, code: i32, expected: &str) {
        let text = self.text(arguments, code);
        assert!(text.contains(expected), "{arguments}: {text}");
    }

    /// Like `run` with `--json`, and returns the parsed standard output.
    #[track_caller]
    fn json(&self, arguments: &str, code: i32) -> Value {
        serde_json::from_slice(&self.run(&format!("--json {arguments}"), code).stdout).unwrap()
    }
}

/// Returns a model that always answers with an urgency of 2.
fn fixed_model() -> Scripted {
    Scripted::from_fn(|_| Ok(Reply::text(r#"{"urgency": 2}"#)))
}

#[test]
fn check_exits_with_one_for_a_problem_and_two_for_bad_input() {
    let project = Project::with_bundle();
    let bundle = Bundle::open(project.0.path().join("triage")).unwrap();

    assert_eq!(project.json("check triage", 0)["hash"], bundle.hash());
    project.assert_prints("init triage", 1, "already exists");

    project.write(
        "triage/examples.jsonl",
        r#"{"input": "Down!", "output": {"urgency": 9}}"#,
    );
    project.assert_prints("check triage", 1, "examples.jsonl: case 1, output/urgency");
    assert_eq!(
        project.json("publish triage", 1)["problems"][0]["file"],
        "examples.jsonl"
    );
    assert_eq!(project.json("list", 0)["bundles"], json!([]));

    project.write("triage/examples.jsonl", "not JSON");
    project.assert_prints("check triage", 2, "examples.jsonl");
}

#[test]
fn a_missing_store_file_is_an_error_and_is_not_created() {
    let project = Project::empty();
    for command in [
        "list",
        "history",
        "outbox status",
        "outbox status --store sqlite:store.db",
    ] {
        project.assert_prints(command, 2, "store.db: no such database file");
    }
}

#[tokio::test]
async fn a_bundle_is_tried_as_a_canary_rolled_back_and_retired() {
    let project = Project::with_two_versions();
    project.assert_prints("diff triage@1 triage@2", 0, "+Be brief.");
    assert_eq!(project.json("diff triage@2 triage", 0)["files"], json!([]));
    project.write("triage/instructions.jinja", "Be briefer.\n");
    assert!(
        project.json("publish triage", 1)["refused"]
            .as_str()
            .unwrap()
            .contains("other content")
    );
    project.run("canary prod/triage triage@2", 2);
    project.run("canary prod/triage triage@2 --percent 101", 2);
    project.run("canary prod/triage triage@9 --percent 10", 2);
    let release = project.json("canary prod/triage triage@2 --tenant a --tenant b", 0);
    assert_eq!(
        release["trial"]["traffic"],
        json!({ "tenants": ["a", "b"] })
    );

    let registry = Registry::open(project.store().await).await.unwrap();
    let router = Router::new(&registry, &"prod/triage".parse().unwrap());
    for key in ["a", "b", "c"] {
        assert_eq!(
            router
                .run(key, fixed_model().client().extract::<Ticket>("Help."))
                .await
                .unwrap()
                .value
                .urgency,
            2
        );
    }
    router.flush().await.unwrap();
    project.assert_prints("counts prod/triage", 0, "triage@2  100.0% ok of 2 runs");
    project.run("retire triage@2 deprecate", 0);
    project.assert_prints("retire triage@2 disable", 1, "on trial");
    assert_eq!(
        project.json("rollback prod/triage", 0)["trial"],
        Value::Null
    );
    project.run("rollback prod/triage", 1);
    project.run("retire triage@2 disable", 0);
    project.assert_prints("retire triage@2 delete", 1, "retention");
    assert_eq!(
        project.json("retire triage@2 delete --retention-days 0", 0)["stage"],
        "deleted"
    );
    project.assert_prints(
        "history",
        0,
        "Z  ci  rollback  triage@1  prod/triage, was triage@1 with triage@2",
    );
}

#[tokio::test]
async fn promotion_is_refused_until_the_required_gate_is_passed() {
    let project = Project::with_two_versions();
    let bundle = project.save_half_correct_run().await;
    project.run("require-gate prod", 0);
    project.write("gate.txt", "correct >= 0.9");
    assert_eq!(
        project.json("record-gate run.json gate.txt", 1)["passed"],
        false
    );
    project.assert_prints("promote prod/triage triage@2", 1, "requires a passed gate");

    project.write("gate.txt", "correct >= 0.5");
    project.run("record-gate run.json gate.txt", 0);
    assert_eq!(
        project.json("promote prod/triage triage@2", 0)["stable"]["hash"],
        bundle.hash()
    );
}

/// A destination that rejects every delivery permanently.
struct ClosedAccount;

impl Destination for ClosedAccount {
    async fn deliver(&self, _: &Entry) -> Result<Delivery, DeliveryError> {
        Err(DeliveryError::permanent("the account is closed"))
    }

    async fn look_up(&self, _: &Entry) -> Result<Option<Value>, DeliveryError> {
        Ok(None)
    }
}

#[tokio::test]
async fn a_dead_letter_is_listed_and_retried() {
    let project = Project::empty();
    let outbox = Outbox::open(project.store().await).await.unwrap();
    outbox
        .record(&Intent::new("refund:A-1", "refund", json!({ "cents": 500 })).unwrap())
        .await
        .unwrap();
    outbox
        .dispatcher("refund", ClosedAccount)
        .drain()
        .await
        .unwrap();

    assert_eq!(project.json("outbox status", 1)["dead"], 1);
    project.assert_prints("outbox list", 0, "the account is closed");
    assert_eq!(
        project.json("outbox show refund:A-1", 0)["arguments"]["cents"],
        500
    );
    assert_eq!(
        project.json("outbox retry refund:A-1", 0)["state"],
        "pending"
    );
    project.assert_prints("outbox retry refund:A-1", 1, "only a dead one");
    project.run("outbox retry refund:B-2", 2);
    assert_eq!(project.json("outbox status", 0)["backlog"], 1);
}

#[tokio::test]
async fn an_entry_is_completed_or_cancelled_and_shown_with_controls_escaped() {
    let project = Project::empty();
    let outbox = Outbox::open(project.store().await).await.unwrap();
    for key in ["a", "b"] {
        outbox
            .record(&Intent::new(key, "refund", json!("\u{9b}2J\u{202e}")).unwrap())
            .await
            .unwrap();
    }

    project.assert_prints("outbox show a", 0, r"\u009b2J\u202e");
    assert_eq!(
        project.json("outbox show a", 0)["arguments"],
        "\u{9b}2J\u{202e}"
    );

    assert_eq!(
        project.json("outbox cancel a --reason duplicate --dry-run", 0)["state"],
        "pending"
    );
    assert_eq!(
        project.json("outbox cancel a --reason duplicate", 0)["last_error"],
        "duplicate"
    );
    assert_eq!(
        project.json("outbox complete b --result 17", 0)["state"],
        "delivered"
    );
    project.run("outbox cancel b --reason late", 1);
    project.run("outbox complete b --result 18", 1);

    outbox
        .dispatcher("refund", ClosedAccount)
        .drain()
        .await
        .unwrap();
    let status = project.json("outbox status", 0);
    assert_eq!(
        json!([status["cancelled"], status["delivered"], status["dead"]]),
        json!([1, 1, 0])
    );
    assert_eq!(project.json("outbox retry a", 0)["state"], "pending");
}

#[test]
fn a_read_only_command_changes_nothing() {
    let project = Project::with_two_versions();
    for _ in 0..2 {
        project.assert_prints("outbox status", 2, "there is no outbox");
    }

    project.write("other.db", "");
    project.assert_prints("list --store other.db", 2, "there is no registry");
    assert_eq!(fs::read(project.0.path().join("other.db")).unwrap(), b"");
}

#[test]
fn a_change_can_be_dry_run_given_a_reason_and_undone() {
    let project = Project::with_two_versions();

    let history = project.text("history", 0);
    assert_eq!(
        project.json("promote prod/triage triage@2 --dry-run", 0)["stable"]["version"],
        "2"
    );
    assert_eq!(project.text("history", 0), history);
    assert_eq!(
        project.json("show prod/triage", 0)[0]["bundle"]["version"],
        "1"
    );
    project.assert_prints("show triage@2", 0, "Be brief.");
    project.run("init chat", 0);
    project.run("publish chat", 0);
    project.assert_prints(
        "promote prod/triage chat@1",
        0,
        "has served triage until now",
    );
    project.run("undo prod/triage --reason slip", 0);
    project.assert_prints("history", 0, "reason: slip");
    project.run("withdraw prod/triage triage@1", 0);
    assert_eq!(
        project.json("undo prod/triage", 0)["stable"]["version"],
        "1"
    );
    assert_eq!(
        project.json("list", 0)["releases"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
    project.run("retire triage@2 deprecate", 0);
    project.run("promote prod/triage triage@2", 1);
    project.run("reinstate triage@2", 0);
    project.run("promote prod/triage triage@2", 0);
}

#[test]
fn a_misspelt_environment_gets_a_warning_that_names_the_similar_one() {
    let project = Project::with_two_versions();
    project.run("promote production/triage triage@1", 0);
    project.run("require-gate production", 0);

    project.assert_prints("require-gate prodution", 0, "did you mean production");
    project.assert_prints(
        "promote Production/triage triage@2",
        0,
        "did you mean production",
    );
    assert!(
        !project
            .text("promote staging/triage triage@2", 0)
            .contains("warning")
    );
}

#[tokio::test]
async fn an_environment_can_refuse_canaries_whose_gate_had_weaker_thresholds() {
    let project = Project::with_two_versions();
    project.save_half_correct_run().await;
    project.write("strict.txt", "correct >= 0.9");
    project.write("fair.txt", "correct >= 0.5");
    project.write("empty.txt", "correct >= 0");
    let canary = "canary prod/triage triage@2 --percent 100";
    project.run("require-gate prod", 0);
    project.run("record-gate run.json strict.txt", 1);
    project.assert_prints(canary, 0, "warning: prod requires a passed gate");
    project.run("require-gate prod --canaries --thresholds fair.txt", 0);
    project.run("record-gate run.json empty.txt", 0);
    project.assert_prints(canary, 1, "without `correct >= 0.5`");
    project.run("canary prod/triage triage@2 --shadow 100", 0);
    project.run("record-gate run.json fair.txt", 0);
    assert!(!project.text(canary, 0).contains("warning"));
}

#[tokio::test]
async fn a_shadow_that_never_agrees_shows_zero_agreement() {
    let project = Project::with_two_versions();
    project.run("canary prod/triage triage@2 --shadow 100", 0);

    let registry = Registry::open(project.store().await).await.unwrap();
    let router = Router::new(&registry, &"prod/triage".parse().unwrap()).redact(str::to_owned);
    let client = Scripted::texts([r#"{"urgency": 2}"#, r#"{"urgency": 3}"#]).client();
    router
        .run("a", client.extract::<Ticket>("Help."))
        .await
        .unwrap();
    router.flush().await.unwrap();

    project.assert_prints(
        "counts prod/triage --since 1h",
        0,
        "agrees in 0.0% of 1 runs (urgency 0.0%)",
    );
    project.run("counts prod/triage --since yesterday", 2);
}
