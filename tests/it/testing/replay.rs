//! Tests that a recorded run replays offline, and that a replay fails clearly when the request has
//! changed.

use std::path::{Path, PathBuf};

use structout_runtime::testing::{Recorder, Replay, Scripted};
use structout_runtime::{Client, ErrorKind, Tool, ToolError, llm_output};

use crate::support::formats::{Turn, WIRES, Wire};
use crate::support::tickets::{
    Counter, INPUT, INVALID_REPLY, KEY, VALID_REPLY, ask, ask_for, find_order, finish, good_ticket,
    outcomes, tokens,
};

#[tokio::test]
async fn a_recorded_run_replays_offline_and_holds_no_key() {
    for wire in WIRES {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("run.json");
        let run = |client: &Client| {
            ask(client)
                .header("x-token", "header-secret")
                .tool(find_order(&Counter::default()))
        };
        let call = Turn::call("c1", "find_order", r#"{"id":7}"#).signed("signature");
        let (server, client) = wire
            .serve_turns([call, Turn::answer(INVALID_REPLY), Turn::answer(VALID_REPLY)])
            .await;

        let live = run(&Client::from_model(Recorder::new(client.model(), &path)))
            .run()
            .await
            .unwrap()
            .report;
        drop(server);

        let text = std::fs::read_to_string(&path).unwrap();
        // The recording has the request and a format version, and is pretty-printed.
        assert!(
            text.contains(INPUT) && text.contains("\"version\"") && text.lines().count() > 10,
            "{text}"
        );
        assert!(
            !text.contains(KEY) && !text.contains("header-secret"),
            "{text}"
        );

        let replayed = run(&Client::from_model(Replay::open(&path).unwrap()))
            .run()
            .await
            .unwrap();

        assert_eq!(replayed.value, good_ticket());
        assert_eq!(
            (outcomes(&replayed.report), tokens(&replayed.report)),
            (outcomes(&live), tokens(&live))
        );
        assert_eq!(
            (replayed.report.model, replayed.report.mode),
            (live.model, live.mode)
        );
    }
}

#[tokio::test]
async fn a_replay_fails_if_a_description_or_a_tools_error_has_changed() {
    #[llm_output(name = "pay")]
    struct Pay {
        /// Who pays.
        a: u8,
        /// Who is paid.
        b: u8,
    }
    #[llm_output(name = "pay")]
    struct Swapped {
        /// Who is paid.
        a: u8,
        /// Who pays.
        b: u8,
    }
    #[llm_output(name = "look")]
    struct Look {}
    let failing_tool = |error: &'static str| {
        Tool::read_only(move |_: Look, _| async move { Err::<u8, _>(ToolError::new(error)) })
    };

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.json");
    let (_server, client) = Wire::Chat
        .serve_turns([
            Turn::call("c1", "look", "{}"),
            Turn::text(r#"{"a":1,"b":2}"#),
        ])
        .await;
    let recorded = Client::from_model(Recorder::new(client.model(), &path));
    ask_for::<Pay>(&recorded)
        .tool(failing_tool("no such order"))
        .await
        .unwrap();
    let replay = || Client::from_model(Replay::open(&path).unwrap());

    let unchanged = ask_for::<Pay>(&replay()).tool(failing_tool("no such order"));
    let other_description = ask_for::<Swapped>(&replay()).tool(failing_tool("no such order"));
    let other_tool_error = ask_for::<Pay>(&replay()).tool(failing_tool("it was cancelled"));

    assert!(unchanged.await.is_ok());
    assert!(other_description.await.is_err());
    assert!(other_tool_error.await.is_err());
}

/// Records a run with the instructions "Be terse." in `folder`, and returns the recording's path.
async fn record_terse_run(folder: &Path) -> PathBuf {
    let path = folder.join("run.json");
    let recorder = Recorder::new(Scripted::texts([VALID_REPLY]).client().model(), &path);
    ask(&Client::from_model(recorder))
        .instructions("Be terse.")
        .await
        .unwrap();
    path
}

#[tokio::test]
async fn a_replay_of_a_changed_request_fails_with_a_diff() {
    let folder = tempfile::tempdir().unwrap();
    let path = record_terse_run(folder.path()).await;
    let client = Client::from_model(Replay::open(&path).unwrap());

    let error = ask(&client).instructions("Be chatty.").await.unwrap_err();

    let message = error.to_string();
    assert!(
        error.kind() == ErrorKind::Config
            && message.contains("terse")
            && message.contains("chatty"),
        "{message}"
    );
}

#[tokio::test]
async fn a_replay_fails_once_its_replies_are_used_up() {
    let folder = tempfile::tempdir().unwrap();
    let path = record_terse_run(folder.path()).await;
    let client = Client::from_model(Replay::open(&path).unwrap());
    let call = || ask(&client).instructions("Be terse.");

    let streamed = finish(call(), true).await.unwrap();
    let error = call().await.unwrap_err();

    assert_eq!(streamed.value, good_ticket());
    assert_eq!(error.kind(), ErrorKind::Config);
}

#[test]
fn an_unreadable_or_missing_recording_is_an_error_that_names_the_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.json");
    std::fs::write(&path, "not a recording").unwrap();

    for path in [path.clone(), folder.path().join("missing.json")] {
        let message = Replay::open(&path).err().unwrap().to_string();

        let file_name = path.file_name().unwrap().to_str().unwrap();
        assert!(message.contains(file_name), "{message}");
    }
}
