//! Tests that a stored threshold, a version 2 recording and a router's snapshot still work.

use structout_runtime::bundle::Router;
use structout_runtime::model::{Profile, Reply, Request, Token};
use structout_runtime::testing::{Replay, Scripted};
use structout_runtime::tool::ToolStatus;
use structout_runtime::{Client, Effort, ErrorKind, Extract, Threshold};

use super::shop::{Tracking, track_with_lookup};
use super::{path, read_json};
use crate::support::bundles::{Ticket, fixed_model, node};
use crate::support::script::statuses;

/// Returns a model that answers an input such as `0.9 a` with the urgency 1, at that probability.
fn unsure_model() -> Client {
    let mut profile = Profile::new("scripted", "unsure");
    profile.probabilities = true;
    let answer = |request: &Request| {
        let probability = request.sources()[0]
            .split(' ')
            .next()
            .unwrap()
            .parse()
            .unwrap();
        let mut reply = Reply::text(r#"{"urgency":1}"#);
        reply.tokens = vec![
            Token::new(r#"{"urgency":"#, 1.0),
            Token::new("1", probability),
            Token::new("}", 1.0),
        ];
        Ok(reply)
    };
    Scripted::from_fn(answer).with_profile(profile).client()
}

/// Returns the call that the stored threshold was found for.
fn triage(input: &str) -> Extract<Ticket> {
    unsure_model()
        .extract(input)
        .instructions("Triage.")
        .example("The site is down.", &Ticket { urgency: 3 })
}

#[tokio::test]
async fn a_version_1_threshold_reads_whole_and_fits_its_call() {
    let threshold = Threshold::load(path("threshold-1.json")).unwrap();
    assert_eq!(
        serde_json::to_value(&threshold).unwrap(),
        read_json::<serde_json::Value>("threshold-1.json")
    );

    assert_eq!(
        triage("0.9")
            .review_below(&threshold)
            .await
            .unwrap()
            .urgency,
        1
    );
    assert_eq!(
        triage("0.5")
            .review_below(&threshold)
            .await
            .unwrap_err()
            .kind(),
        ErrorKind::NeedsReview
    );

    let changed = triage("0.9")
        .instructions("Be kind.")
        .review_below(&threshold);
    assert_eq!(changed.await.unwrap_err().kind(), ErrorKind::Config);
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
async fn a_version_1_snapshot_serves_while_the_registry_is_down() {
    let folder = tempfile::tempdir().unwrap();
    super::copy_stored_folder("snapshot-1", folder.path());
    let router = Router::at(folder.path().join("away.db"), &node()).keep_spare_in(folder.path());

    let model = fixed_model();
    let outcome = router
        .run("key", model.client().extract::<Ticket>("Help."))
        .await
        .unwrap();

    let version = outcome.report.prompt_version.unwrap();
    assert_eq!((version.version.as_str(), version.degraded), ("1", true));
    assert!(
        model.requests()[0]
            .instructions
            .starts_with("Prompt v1 for Acme.")
    );
}
