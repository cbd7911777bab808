//! Tests the commands that check, publish, release and retire bundles.

use std::fs;

use serde_json::{Value, json};
use structout_runtime::bundle::{Bundle, Registry, Router};
use structout_runtime::testing::Scripted;

use crate::command::{BAD_USAGE, FAILURE, SUCCESS};
use crate::project::{Project, Ticket, fixed_model};

#[test]
fn check_exits_with_one_for_a_problem_and_two_for_bad_input() {
    let project = Project::with_bundle();
    let bundle = Bundle::open(project.folder().join("triage")).unwrap();

    assert_eq!(project.json("check triage", SUCCESS)["hash"], bundle.hash());
    project.assert_prints("init triage", FAILURE, "already exists");

    project.write(
        "triage/examples.jsonl",
        r#"{"input": "Down!", "output": {"urgency": 9}}"#,
    );
    project.assert_prints(
        "check triage",
        FAILURE,
        "examples.jsonl: case 1, output/urgency",
    );
    assert_eq!(
        project.json("publish triage", FAILURE)["problems"][0]["file"],
        "examples.jsonl"
    );
    assert_eq!(project.json("list", SUCCESS)["bundles"], json!([]));

    project.write("triage/examples.jsonl", "not JSON");
    project.assert_prints("check triage", BAD_USAGE, "examples.jsonl");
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
        project.assert_prints(command, BAD_USAGE, "store.db: no such database file");
    }
}

#[test]
fn diff_compares_published_versions_and_folders() {
    let project = Project::with_two_versions();

    project.assert_prints("diff triage@1 triage@2", SUCCESS, "+Be brief.");
    assert_eq!(
        project.json("diff triage@2 triage", SUCCESS)["files"],
        json!([])
    );
}

#[test]
fn a_published_version_cannot_be_given_other_content() {
    let project = Project::with_two_versions();

    project.write("triage/instructions.jinja", "Be briefer.\n");

    assert!(
        project.json("publish triage", FAILURE)["refused"]
            .as_str()
            .unwrap()
            .contains("other content")
    );
}

#[test]
fn a_canary_needs_valid_traffic_and_a_published_version() {
    let project = Project::with_two_versions();

    project.run("canary prod/triage triage@2", BAD_USAGE);
    project.run("canary prod/triage triage@2 --percent 101", BAD_USAGE);
    project.run("canary prod/triage triage@9 --percent 10", BAD_USAGE);
}

#[tokio::test]
async fn a_bundle_is_tried_as_a_canary_rolled_back_and_retired() {
    let project = Project::with_two_versions();

    let release = project.json("canary prod/triage triage@2 --tenant a --tenant b", SUCCESS);
    assert_eq!(
        release["trial"]["traffic"],
        json!({ "tenants": ["a", "b"] })
    );

    let registry = Registry::open(project.store().await).await.unwrap();
    let router = Router::new(&registry, &"prod/triage".parse().unwrap());
    for key in ["a", "b", "c"] {
        let call = fixed_model().client().extract::<Ticket>("Help.");
        assert_eq!(router.run(key, call).await.unwrap().value.urgency, 2);
    }
    router.flush().await.unwrap();
    project.assert_prints(
        "counts prod/triage",
        SUCCESS,
        "triage@2  100.0% ok of 2 runs",
    );

    project.run("retire triage@2 deprecate", SUCCESS);
    project.assert_prints("retire triage@2 disable", FAILURE, "on trial");
    assert_eq!(
        project.json("rollback prod/triage", SUCCESS)["trial"],
        Value::Null
    );
    project.run("rollback prod/triage", FAILURE);

    project.run("retire triage@2 disable", SUCCESS);
    project.assert_prints("retire triage@2 delete", FAILURE, "retention");
    assert_eq!(
        project.json("retire triage@2 delete --retention-days 0", SUCCESS)["stage"],
        "deleted"
    );

    project.assert_prints(
        "history",
        SUCCESS,
        "Z  ci  rollback  triage@1  prod/triage, was triage@1 with triage@2",
    );
}

#[test]
fn a_read_only_command_changes_nothing() {
    let project = Project::with_two_versions();
    for _ in 0..2 {
        project.assert_prints("outbox status", BAD_USAGE, "there is no outbox");
    }

    project.write("other.db", "");
    project.assert_prints("list --store other.db", BAD_USAGE, "there is no registry");
    assert_eq!(fs::read(project.folder().join("other.db")).unwrap(), b"");
}

#[test]
fn a_dry_run_shows_a_promotion_without_making_it() {
    let project = Project::with_two_versions();

    let history = project.text("history", SUCCESS);
    assert_eq!(
        project.json("promote prod/triage triage@2 --dry-run", SUCCESS)["stable"]["version"],
        "2"
    );
    assert_eq!(project.text("history", SUCCESS), history);
    assert_eq!(
        project.json("show prod/triage", SUCCESS)[0]["bundle"]["version"],
        "1"
    );
    project.assert_prints("show triage@2", SUCCESS, "Be brief.");
}

#[test]
fn a_change_is_undone_and_its_reason_is_logged() {
    let project = Project::with_two_versions();

    project.run("init chat", SUCCESS);
    project.run("publish chat", SUCCESS);
    project.assert_prints(
        "promote prod/triage chat@1",
        SUCCESS,
        "has served triage until now",
    );
    project.run("undo prod/triage --reason slip", SUCCESS);
    project.assert_prints("history", SUCCESS, "reason: slip");

    project.run("withdraw prod/triage triage@1", SUCCESS);
    assert_eq!(
        project.json("undo prod/triage", SUCCESS)["stable"]["version"],
        "1"
    );
    assert_eq!(
        project.json("list", SUCCESS)["releases"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
}

#[test]
fn a_deprecated_version_is_promoted_only_after_it_is_reinstated() {
    let project = Project::with_two_versions();

    project.run("retire triage@2 deprecate", SUCCESS);
    project.run("promote prod/triage triage@2", FAILURE);

    project.run("reinstate triage@2", SUCCESS);
    project.run("promote prod/triage triage@2", SUCCESS);
}

#[tokio::test]
async fn a_shadow_that_never_agrees_shows_zero_agreement() {
    let project = Project::with_two_versions();
    project.run("canary prod/triage triage@2 --shadow 100", SUCCESS);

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
        SUCCESS,
        "agrees in 0.0% of 1 runs (urgency 0.0%)",
    );
    project.run("counts prod/triage --since yesterday", BAD_USAGE);
}
