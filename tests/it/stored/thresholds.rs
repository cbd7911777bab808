//! Tests that a stored confidence threshold still reads and applies.

use serde_json::Value;
use structout_runtime::model::{Profile, Reply, Request, Token};
use structout_runtime::testing::Scripted;
use structout_runtime::{Client, ErrorKind, Extract, Threshold};

use super::{path, read_json};
use crate::support::bundles::Ticket;

/// Returns a model that answers an input such as `0.9` with the urgency 1, at that probability.
fn model_with_logprobs() -> Client {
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
    model_with_logprobs()
        .extract(input)
        .instructions("Triage.")
        .example("The site is down.", &Ticket { urgency: 3 })
}

#[test]
fn a_version_1_threshold_loses_nothing_when_read() {
    let threshold = Threshold::load(path("threshold-1.json")).unwrap();

    assert_eq!(
        serde_json::to_value(&threshold).unwrap(),
        read_json::<Value>("threshold-1.json")
    );
}

#[tokio::test]
async fn a_version_1_threshold_applies_only_to_the_call_that_it_was_found_for() {
    let threshold = Threshold::load(path("threshold-1.json")).unwrap();

    let confident = triage("0.9").review_below(&threshold).await;
    let unsure = triage("0.5").review_below(&threshold).await;
    let changed = triage("0.9")
        .instructions("Be kind.")
        .review_below(&threshold)
        .await;

    assert_eq!(confident.unwrap().urgency, 1);
    assert_eq!(unsure.unwrap_err().kind(), ErrorKind::NeedsReview);
    assert_eq!(changed.unwrap_err().kind(), ErrorKind::Config);
}
