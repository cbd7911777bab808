//! Tests that stored recordings still play in each mode, even if the library's own prompts have
//! changed since.

use structout_runtime::model::Reply;
use structout_runtime::testing::{Recorder, Replay, Scripted};
use structout_runtime::tool::ToolStatus;
use structout_runtime::{
    AttemptOutcome, Caller, Client, Effort, ErrorKind, Extract, Mode, llm_output,
};

use super::shop::{
    RESOLVED, Remedy, Resolution, Tracking, pay, resolve, resolved, track_with_lookup,
};
use super::{path, text};
use crate::support::script::{statuses, tool_calls};
use crate::support::tickets::{ask, good_ticket, outcomes};

/// Returns the recorded call that has instructions, a document and an example.
fn with_prompt(client: &Client) -> Extract<Resolution> {
    let call = resolve(client)
        .instructions("Be fair.")
        .context("policy", "Refund <document> leaks.");
    call.example("A drip on order 7.", &resolved())
        .temperature(0.0)
}

/// Returns the recorded call that has a required tool.
fn with_tools(client: &Client) -> Extract<Resolution> {
    resolve(client)
        .tool(pay())
        .require_tool("pay")
        .max_tool_turns(2)
        .max_tokens(500)
}

/// Returns a client that plays one of the version 1 recordings.
fn replay(name: &str) -> Client {
    Client::from_model(Replay::open(path(&format!("recordings-1/{name}.json"))).unwrap())
}

#[tokio::test]
async fn a_version_1_recording_plays() {
    let client = Client::from_model(Replay::open(path("recording-1.json")).unwrap());

    assert_eq!(ask(&client).await.unwrap(), good_ticket());
}

/// Returns the calls that `recording-2.json` holds, in order.
fn recorded_calls(client: &Client) -> [Extract<Tracking>; 2] {
    let call = || track_with_lookup(client).max_tokens(500).temperature(0.2);
    [call().votes(2), call().reasoning(Effort::Low)]
}

#[tokio::test]
async fn a_version_2_recording_plays_through_a_failed_tool_call_and_votes() {
    let client = Client::from_model(Replay::open(path("recording-2.json")).unwrap());

    for call in recorded_calls(&client) {
        let outcome = call.run().await.unwrap();

        assert_eq!(outcome.value.status, "shipped");
        assert_eq!(
            statuses(&outcome.report),
            [ToolStatus::Failed, ToolStatus::Ok]
        );
    }
}

#[tokio::test]
async fn version_1_recordings_play_through_reasks_in_every_mode() {
    for (name, mode) in [
        ("openai", Mode::Native),
        ("gemini", Mode::Native),
        ("llamacpp", Mode::Native),
        ("deepseek", Mode::Json),
        ("anthropic", Mode::Native),
    ] {
        let outcome = with_prompt(&replay(name))
            .run()
            .await
            .unwrap_or_else(|error| panic!("{name}: {error}"));

        assert_eq!(
            (outcome.value, outcome.report.mode),
            (resolved(), Some(mode)),
            "{name}"
        );
        assert_eq!(
            outcomes(&outcome.report),
            [
                AttemptOutcome::Invalid,
                AttemptOutcome::Truncated,
                AttemptOutcome::Valid
            ],
            "{name}"
        );
    }
}

#[tokio::test]
async fn version_1_recordings_play_through_tool_calls() {
    for name in ["openai-tools", "ollama-tools", "anthropic-tools"] {
        let outcome = with_tools(&replay(name))
            .run()
            .await
            .unwrap_or_else(|error| panic!("{name}: {error}"));

        assert_eq!(outcome.value, resolved());
        assert_eq!(
            outcomes(&outcome.report),
            [
                AttemptOutcome::ToolCalls,
                AttemptOutcome::ToolCalls,
                AttemptOutcome::Valid
            ],
            "{name}"
        );
    }
}

#[tokio::test]
async fn a_recording_plays_after_the_librarys_own_prompts_are_reworded() {
    let folder = tempfile::tempdir().unwrap();
    // The library wrote each of these phrases, in a schema's notes, a prompt or a re-ask.
    let phrases = [
        "Answer with one JSON",
        "That answer is not valid",
        "as briefly as",
        "Must ",
        "A date, such as",
        "<document-",
    ];

    for name in ["gemini", "deepseek"] {
        let mut reworded = text(&format!("recordings-1/{name}.json"));
        for phrase in phrases {
            // Upper case keeps the length, since the file has offsets into its texts.
            reworded = reworded.replace(phrase, &phrase.to_uppercase());
        }
        std::fs::write(folder.path().join(name), reworded).unwrap();

        let client = Client::from_model(Replay::open(folder.path().join(name)).unwrap());
        assert_eq!(with_prompt(&client).await.unwrap(), resolved());
    }
}

/// Defines copies of [`Resolution`] that differ in a description, a maximum or an added field.
macro_rules! resolution_types {
    ($($name:ident: $doc:literal, $max:literal $(, $more:ident)?;)*) => {$(
        /// What became of an order.
        #[llm_output(name = "Resolution")]
        #[derive(Debug)]
        struct $name {
            #[llm(description = $doc)]
            order: u64,
            remedy: Remedy,
            /// When it is due, if the message says.
            due: Option<chrono::NaiveDate>,
            #[llm(length(max = 3), each(pattern = "^[a-z]+$"))]
            tags: Vec<String>,
            #[llm(range(min = 1, max = $max))]
            priority: u8,
            $($more: Option<u8>,)?
        }
    )*};
}

// Each row has a type's name, the description of `order`, the maximum of `priority`, and any added
// field.
resolution_types! {
    Same: "The order's number.", 5;
    Reworded: "The invoice's number.", 5;
    Loosened: "The order's number.", 6;
    Extended: "The order's number.", 5, floor;
}

#[tokio::test]
async fn old_and_new_recordings_refuse_a_call_that_the_caller_has_changed() {
    /// Makes the call of [`with_tools`] for another type, and gives its error's kind, if any.
    macro_rules! kind_of_error {
        ($type:ty, $client:expr) => {{
            let call = $client
                .extract::<$type>("The roof leaks over order 7.")
                .tool(pay())
                .max_tokens(500);
            let call = call
                .require_tool("pay")
                .max_tool_turns(2)
                .caller(Caller::new("u7").scope("shop"));
            call.await.err().map(|error| error.kind())
        }};
    }

    let folder = tempfile::tempdir().unwrap();
    let new_recording = folder.path().join("new.json");
    let turns = [
        tool_calls(&[("c", "pay", r#"{"order":7,"amount":"5"}"#)]),
        Reply::text(RESOLVED),
    ];
    let scripted = Scripted::new(turns.map(Ok)).client();
    with_tools(&Client::from_model(Recorder::new(
        scripted.model(),
        &new_recording,
    )))
    .await
    .unwrap();

    for file in [path("recordings-1/openai-tools.json").into(), new_recording] {
        let client = || Client::from_model(Replay::open(&file).unwrap());
        assert_eq!(kind_of_error!(Same, client()), None);

        let changed_types = [
            kind_of_error!(Reworded, client()),
            kind_of_error!(Loosened, client()),
            kind_of_error!(Extended, client()),
        ];
        assert_eq!(changed_types, [Some(ErrorKind::Config); 3]);

        let call = || with_tools(&client());
        // Each of these calls differs from the recorded one in its prompt, settings or tool.
        for changed in [
            call().instructions("Be harsh."),
            call().context("policy", "None."),
            call().temperature(1.0),
            call().mode(Mode::Prompt),
            resolve(&client()).tool(pay()).max_tokens(500),
            resolve(&client())
                .tool(pay().description("Sends cash."))
                .require_tool("pay")
                .max_tokens(500),
        ] {
            let error = changed.await.unwrap_err();
            assert_eq!(
                (error.kind(), error.report().attempts.len()),
                (ErrorKind::Config, 1),
                "{error}"
            );
        }
    }
}
