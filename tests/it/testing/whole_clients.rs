//! Tests of test doubles under code that has defaults, fallbacks or a model's name.

use structout_runtime::model::{ErrorKind, Failure, Profile};
use structout_runtime::testing::Scripted;
use structout_runtime::{Client, Defaults};

#[tokio::test]
async fn a_script_that_runs_out_shows_why_its_reply_was_rejected() {
    let client = Scripted::texts([r#"{"value": 300}"#]).client();

    let error = client
        .extract::<u8>("Thirty")
        .await
        .unwrap_err()
        .to_string();

    assert!(
        error.contains("no reply left") && error.contains("at most 255"),
        "{error}"
    );
}

#[tokio::test]
async fn a_script_answers_for_any_model_that_a_call_names() {
    let client = Scripted::texts([r#"{"value": 3}"#]).client();

    let outcome = client
        .extract::<u8>("Three")
        .model("openai:gpt-5")
        .run()
        .await
        .unwrap();

    assert_eq!(outcome.report.attempts[0].model, "openai:gpt-5");
}

#[tokio::test]
async fn a_recorded_client_keeps_its_defaults_its_fallback_and_its_named_models() {
    let client = |first: Scripted, backup: Scripted| {
        let backup = backup.with_profile(Profile::new("backup", "model"));
        let defaults = Defaults::new().instructions("Count.").retries(0);
        first.client().fallback(backup.client()).defaults(defaults)
    };
    let ask = async |client: Client| {
        let call = client.extract::<u8>("How many?");
        [
            call.clone().await.unwrap(),
            call.model("backup:large").await.unwrap(),
        ]
    };
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("recording.json");
    let down = Scripted::new([Err(Failure::new(ErrorKind::Unavailable, "down"))]);
    let backup = Scripted::texts([r#"{"value": 1}"#, r#"{"value": 2}"#]);

    assert_eq!(
        ask(client(down.clone(), backup).record(&path)).await,
        [1, 2]
    );
    assert!(down.requests()[0].instructions.starts_with("Count."));

    let unused = Scripted::new([]);
    let replayed = client(unused.clone(), unused.clone())
        .replay(&path)
        .unwrap();
    assert_eq!(ask(replayed).await, [1, 2]);
    assert!(unused.requests().is_empty());
}
