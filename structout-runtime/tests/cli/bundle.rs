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

/// A working folder whose store is `store.db`.
struct Project(TempDir);

impl Project {
    fn empty() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// Version 1 of the bundle `triage` is in the folder of that name.
    fn with_bundle() -> Self {
        let project = Self::empty();
        project.text("init triage", 0);
        export::<Ticket>(project.0.path().join("triage/output.json")).unwrap();
        project
    }

    /// Version 1 is stable, and version 2 is published and in the folder.
    fn with_two_versions() -> Self {
        let project = Self::with_bundle();
        project.text("publish triage", 0);
        project.text("promote prod/triage triage@1", 0);
        let manifest = fs::read_to_string(project.0.path().join("triage/bundle.toml")).unwrap();
        project.write(
            "triage/bundle.toml",
            &manifest.replace("version = \"1\"", "version = \"2\""),
        );
        project.write("triage/instructions.jinja", "Be brief.\n");
        project.text("publish triage", 0);
        project
    }

    /// Saves an evaluation of the folder as `run.json`.
    async fn score_half_right(&self) -> Bundle {
        let (bundle, client) = (
            Bundle::open(self.0.path().join("triage")).unwrap(),
            answering().client(),
        );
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

    #[track_caller]
    fn text(&self, arguments: &str, code: i32) -> String {
        let output = self.run(arguments, code);
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    }

    #[track_caller]
    fn json(&self, arguments: &str, code: i32) -> Value {
        serde_json::from_slice(&self.run(&format!("--json {arguments}"), code).stdout).unwrap()
    }
}

fn answering() -> Scripted {
    Scripted::from_fn(|_| Ok(Reply::text(r#"{"urgency": 2}"#)))
}

#[test]
fn check_tells_a_failed_check_from_bad_input() {
    let project = Project::with_bundle();
    let bundle = Bundle::open(project.0.path().join("triage")).unwrap();
    assert_eq!(project.json("check triage", 0)["hash"], bundle.hash());
    assert!(project.text("init triage", 1).contains("already exists"));

    project.write(
        "triage/examples.jsonl",
        r#"{"input": "Down!", "output": {"urgency": 9}}"#,
    );
    assert!(
        project
            .text("check triage", 1)
            .contains("examples.jsonl: case 1, output/urgency")
    );
    assert_eq!(
        project.json("publish triage", 1)["problems"][0]["file"],
        "examples.jsonl"
    );
    assert_eq!(project.json("list", 0)["bundles"], json!([]));

    project.write("triage/examples.jsonl", "not JSON");
    assert!(project.text("check triage", 2).contains("examples.jsonl"));
}

#[test]
fn a_mistyped_store_is_not_an_empty_one() {
    let project = Project::empty();
    for command in [
        "list",
        "history",
        "outbox status",
        "outbox status --store sqlite:store.db",
    ] {
        assert!(
            project
                .text(command, 2)
                .contains("store.db: no such database file")
        );
    }
}

#[tokio::test]
async fn a_bundle_is_tried_rolled_back_and_retired() {
    let project = Project::with_two_versions();
    assert!(
        project
            .text("diff triage@1 triage@2", 0)
            .contains("+Be brief.")
    );
    assert_eq!(project.json("diff triage@2 triage", 0)["files"], json!([]));
    project.write("triage/instructions.jinja", "Be briefer.\n");
    assert!(
        project.json("publish triage", 1)["refused"]
            .as_str()
            .unwrap()
            .contains("other content")
    );

    project.text("canary prod/triage triage@2", 2);
    project.text("canary prod/triage triage@2 --percent 101", 2);
    project.text("canary prod/triage triage@9 --percent 10", 2);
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
                .run(key, answering().client().extract::<Ticket>("Help."))
                .await
                .unwrap()
                .value
                .urgency,
            2
        );
    }
    router.flush().await.unwrap();
    assert!(
        project
            .text("counts prod/triage", 0)
            .contains("triage@2  100.0% ok of 2 runs")
    );

    project.text("retire triage@2 deprecate", 0);
    assert!(
        project
            .text("retire triage@2 disable", 1)
            .contains("on trial")
    );
    assert_eq!(
        project.json("rollback prod/triage", 0)["trial"],
        Value::Null
    );
    project.text("rollback prod/triage", 1);
    project.text("retire triage@2 disable", 0);
    assert!(
        project
            .text("retire triage@2 delete", 1)
            .contains("retention")
    );
    assert_eq!(
        project.json("retire triage@2 delete --retention-days 0", 0)["stage"],
        "deleted"
    );
    assert!(
        project
            .text("history", 0)
            .contains("Z  ci  rollback  triage@1  prod/triage, was triage@1 with triage@2")
    );
}

#[tokio::test]
async fn promotion_can_wait_for_a_gate() {
    let project = Project::with_two_versions();
    let bundle = project.score_half_right().await;

    project.text("require-gate prod", 0);
    project.write("gate.txt", "correct >= 0.9");
    assert_eq!(
        project.json("record-gate run.json gate.txt", 1)["passed"],
        false
    );
    assert!(
        project
            .text("promote prod/triage triage@2", 1)
            .contains("requires a passed gate")
    );
    project.write("gate.txt", "correct >= 0.5");
    project.text("record-gate run.json gate.txt", 0);
    assert_eq!(
        project.json("promote prod/triage triage@2", 0)["stable"]["hash"],
        bundle.hash()
    );
}

struct Closed;

impl Destination for Closed {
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
    outbox.dispatcher("refund", Closed).drain().await.unwrap();

    assert_eq!(project.json("outbox status", 1)["dead"], 1);
    assert!(
        project
            .text("outbox list", 0)
            .contains("the account is closed")
    );
    assert_eq!(
        project.json("outbox show refund:A-1", 0)["arguments"]["cents"],
        500
    );
    assert_eq!(
        project.json("outbox retry refund:A-1", 0)["state"],
        "pending"
    );
    assert!(
        project
            .text("outbox retry refund:A-1", 1)
            .contains("only a dead one")
    );
    project.text("outbox retry refund:B-2", 2);
    assert_eq!(project.json("outbox status", 0)["backlog"], 1);
}

#[tokio::test]
async fn an_entry_is_completed_or_cancelled_and_shown_as_inert_text() {
    let project = Project::empty();
    let outbox = Outbox::open(project.store().await).await.unwrap();
    for key in ["a", "b"] {
        outbox
            .record(&Intent::new(key, "refund", json!("\u{9b}2J\u{202e}")).unwrap())
            .await
            .unwrap();
    }
    assert!(project.text("outbox show a", 0).contains(r"\u009b2J\u202e"));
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
    project.text("outbox cancel b --reason late", 1);
    project.text("outbox complete b --result 18", 1);
    outbox.dispatcher("refund", Closed).drain().await.unwrap();
    let status = project.json("outbox status", 0);
    assert_eq!(
        json!([status["cancelled"], status["delivered"], status["dead"]]),
        json!([1, 1, 0])
    );
    assert_eq!(project.json("outbox retry a", 0)["state"], "pending");
}

#[test]
fn a_command_that_reads_changes_nothing() {
    let project = Project::with_two_versions();
    for _ in 0..2 {
        assert!(
            project
                .text("outbox status", 2)
                .contains("there is no outbox")
        );
    }
    project.write("other.db", "");
    assert!(
        project
            .text("list --store other.db", 2)
            .contains("there is no registry")
    );
    assert_eq!(fs::read(project.0.path().join("other.db")).unwrap(), b"");
}

#[test]
fn a_change_can_be_rehearsed_explained_and_undone() {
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
    assert!(project.text("show triage@2", 0).contains("Be brief."));

    project.text("init chat", 0);
    project.text("publish chat", 0);
    assert!(
        project
            .text("promote prod/triage chat@1", 0)
            .contains("has served triage until now")
    );
    project.text("undo prod/triage --reason slip", 0);
    assert!(project.text("history", 0).contains("reason: slip"));
    project.text("withdraw prod/triage triage@1", 0);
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

    project.text("retire triage@2 deprecate", 0);
    project.text("promote prod/triage triage@2", 1);
    project.text("reinstate triage@2", 0);
    project.text("promote prod/triage triage@2", 0);
}

#[test]
fn a_misspelt_environment_gets_a_warning_that_names_the_near_one() {
    let project = Project::with_two_versions();
    project.text("promote production/triage triage@1", 0);
    project.text("require-gate production", 0);
    assert!(
        project
            .text("require-gate prodution", 0)
            .contains("did you mean production")
    );
    assert!(
        project
            .text("promote Production/triage triage@2", 0)
            .contains("did you mean production")
    );
    assert!(
        !project
            .text("promote staging/triage triage@2", 0)
            .contains("warning")
    );
}

#[tokio::test]
async fn an_environment_can_demand_a_real_gate_of_canaries() {
    let project = Project::with_two_versions();
    project.score_half_right().await;
    project.write("strict.txt", "correct >= 0.9");
    project.write("fair.txt", "correct >= 0.5");
    project.write("empty.txt", "correct >= 0");
    let canary = "canary prod/triage triage@2 --percent 100";

    project.text("require-gate prod", 0);
    project.text("record-gate run.json strict.txt", 1);
    assert!(
        project
            .text(canary, 0)
            .contains("warning: prod requires a passed gate")
    );
    project.text("require-gate prod --canaries --thresholds fair.txt", 0);
    project.text("record-gate run.json empty.txt", 0);
    assert!(project.text(canary, 1).contains("without `correct >= 0.5`"));
    project.text("canary prod/triage triage@2 --shadow 100", 0);
    project.text("record-gate run.json fair.txt", 0);
    assert!(!project.text(canary, 0).contains("warning"));
}

#[tokio::test]
async fn a_shadow_that_never_agrees_does_not_look_fine() {
    let project = Project::with_two_versions();
    project.text("canary prod/triage triage@2 --shadow 100", 0);
    let registry = Registry::open(project.store().await).await.unwrap();
    let router = Router::new(&registry, &"prod/triage".parse().unwrap()).redact(str::to_owned);
    let client = Scripted::texts([r#"{"urgency": 2}"#, r#"{"urgency": 3}"#]).client();
    router
        .run("a", client.extract::<Ticket>("Help."))
        .await
        .unwrap();
    router.flush().await.unwrap();
    assert!(
        project
            .text("counts prod/triage --since 1h", 0)
            .contains("agrees in 0.0% of 1 runs (urgency 0.0%)")
    );
    project.text("counts prod/triage --since yesterday", 2);
}
