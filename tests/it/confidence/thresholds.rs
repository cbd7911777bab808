//! Holding answers below a confidence threshold for review.

use serde_json::json;
use structout_runtime::model::Reply;
use structout_runtime::{
    Chunks, Decision, ErrorKind, Examples, LlmOutput, Threshold, Tool, ViolationKind, llm_output,
};

use super::triage::{Triage, threshold_at_0_7, triage, urgency_model};
use super::{logprobs_model, reply_from_tokens};
use crate::support::script::tool_calls;
use crate::support::tickets::FindOrder;

#[tokio::test]
async fn an_answer_below_the_threshold_is_held_with_a_violation_for_each_doubtful_field() {
    let threshold = threshold_at_0_7().await;

    assert_eq!(
        (threshold.confidence, &threshold.fields[..]),
        (0.7, &["urgency".to_owned()][..])
    );

    let client = urgency_model("small").client();
    let accepted = triage(&client, "3@0.7").review_below(&threshold).await;

    assert_eq!(accepted.unwrap().urgency, 3);

    let error = triage(&client, "2@0.69")
        .review_below(&threshold)
        .await
        .unwrap_err();

    assert_eq!(
        (error.kind(), error.to_string().as_str()),
        (
            ErrorKind::NeedsReview,
            "the answer needs a person's review: \
             urgency: has a confidence of 0.690, and the threshold is 0.700"
        )
    );
    assert_eq!(
        (
            error.violations()[0].kind(),
            error.rejected::<Triage>().unwrap().urgency
        ),
        (ViolationKind::Doubt, 2)
    );
    assert_eq!(
        error.report().confidence.as_ref().unwrap().get("urgency"),
        Some(0.69)
    );

    // A plain number is a threshold on every field.
    let error = triage(&client, "2@0.4")
        .review_below(0.5)
        .await
        .unwrap_err();

    assert_eq!(
        error
            .violations()
            .iter()
            .map(|doubt| doubt.path())
            .collect::<Vec<_>>(),
        ["summary", "urgency"]
    );
}

#[tokio::test]
async fn a_threshold_is_for_one_model_and_one_prompt() {
    let threshold = threshold_at_0_7().await;
    let client = urgency_model("small").client();
    let call = || triage(&client, "1@0.9").review_below(&threshold);

    // These settings are not part of the prompt, so the threshold still applies.
    call().max_tokens(50).reasks(0).tag("a", "b").vet().unwrap();
    let mismatched = [
        call().instructions("Be brief."),
        call().example(
            "Fire",
            &Triage {
                summary: "Fire".into(),
                urgency: 3,
            },
        ),
        call().examples_from(&Examples::new([("a", "b", 1)]), 1),
        call().temperature(0.5),
        call().votes(3),
        call().chunked(Chunks::chars(1000)),
        // No confidence can be above 1.
        call().review_below(1.5),
        triage(&urgency_model("other").client(), "1@0.9").review_below(&threshold),
    ];

    for call in mismatched {
        let error = call.await.unwrap_err();
        assert!(
            error.kind() == ErrorKind::Config && error.to_string().contains("threshold"),
            "{error}"
        );
    }
}

#[tokio::test]
async fn an_answer_has_to_reach_every_threshold_by_the_same_method() {
    let threshold = threshold_at_0_7().await;
    let mut stricter = Threshold::from(0.95);
    stricter.fields = vec!["urgency".to_owned()];
    let call = triage(&urgency_model("small").client(), "1@0.9")
        .review_below(&threshold)
        .review_below(stricter);

    assert_eq!(call.await.unwrap_err().kind(), ErrorKind::NeedsReview);

    // This model gives no logprobs, so its confidence comes from votes.
    let voting = logprobs_model("small", |_| Reply::text(r#"{"summary": "", "urgency": 1}"#));
    let error = triage(&voting.client(), "text")
        .review_below(&threshold)
        .await
        .unwrap_err();

    assert!(
        error
            .to_string()
            .ends_with("is from 5 votes, and the threshold is for probabilities"),
        "{error}"
    );
}

#[tokio::test]
async fn a_resumed_run_keeps_its_threshold() {
    let model = logprobs_model("small", |request| match request.messages.len() {
        1 => tool_calls(&[("1", "find_order", r#"{"id": 7}"#)]),
        _ => reply_from_tokens(r#"{"summary": "a", "urgency":| |1@0.2|}"#),
    });
    let tool = || {
        Tool::read_only(|order: FindOrder, _| async move { Ok(order.id) }).needs_approval(|_| true)
    };
    let paused = triage(&model.client(), "text")
        .tool(tool())
        .review_below(0.5)
        .await
        .unwrap_err();
    let mut checkpoint: structout_runtime::Checkpoint =
        serde_json::from_value(json!(paused.checkpoint())).unwrap();
    checkpoint.decide("1", Decision::approve("lead")).unwrap();

    let resume = || {
        model
            .client()
            .resume::<Triage>(checkpoint.clone())
            .tool(tool())
    };

    for call in [
        resume(),
        resume().review_below(0.5),
        resume().review_below(0.1),
    ] {
        assert_eq!(call.await.unwrap_err().kind(), ErrorKind::NeedsReview);
    }

    // A resumed call runs with its checkpoint's settings, so a stricter setting is an error instead
    // of being ignored.
    for call in [
        resume().review_below(0.9),
        resume().choices("summary", ["b"]),
    ] {
        assert_eq!(call.await.unwrap_err().kind(), ErrorKind::Config);
    }
}

/// Returns the paths in this reply that are below a threshold of 0.9 on one field.
async fn doubtful_paths<T: LlmOutput + Send>(field: &str, tokens: &'static str) -> Vec<String> {
    let mut threshold = Threshold::from(0.9);
    threshold.fields = vec![field.to_owned()];
    let call = logprobs_model("m", move |_| reply_from_tokens(tokens))
        .client()
        .extract::<T>("text")
        .review_below(threshold);
    let Err(error) = call.await else {
        return Vec::new();
    };

    assert_eq!(error.kind(), ErrorKind::NeedsReview, "{error}");
    error
        .violations()
        .iter()
        .map(|doubt| doubt.path().to_owned())
        .collect()
}

#[tokio::test]
async fn a_threshold_on_a_field_of_one_variant_also_applies_to_a_list_variant() {
    #[llm_output]
    #[serde(untagged)]
    enum Tags {
        One { tag: String },
        Several(Vec<String>),
    }
    #[llm_output]
    struct Tagged {
        tags: Tags,
    }

    assert_eq!(
        doubtful_paths::<Tagged>("tags.tag", r#"{"tags": ["|a@0.1|"]}"#).await,
        ["tags[0]"]
    );
}

#[tokio::test]
async fn a_field_with_the_name_of_the_roots_wrapper_is_not_the_whole_answer() {
    #[llm_output]
    #[serde(tag = "kind")]
    enum Reading {
        Taken { value: u8, note: String },
        Skipped { why: String },
    }

    // The enum is wrapped in a member `value`, and also has a field of that name.
    let taken = r#"{"value": {"kind": "Taken", "value":| |1@0.5|, "note": "|a@0.1|"}}"#;

    assert_eq!(
        doubtful_paths::<Reading>("value", taken).await,
        ["value.value"]
    );

    let skipped = r#"{"value": {"kind": "Skipped", "why": "|a@0.1|"}}"#;
    assert!(doubtful_paths::<Reading>("value", skipped).await.is_empty());
}
