//! Thresholds on a client that has fallback models.

use structout_runtime::eval::{Cases, Eval};
use structout_runtime::model::{Failure, Profile, Reply};
use structout_runtime::testing::Scripted;
use structout_runtime::{Checkpoint, Chunks, Client, Decision, ErrorKind, Tool};

use super::triage::{Triage, repeated_cases, threshold_at_0_7, triage, urgency_model};
use super::{last_input, logprobs_model, reply_from_tokens};
use crate::support::script::tool_calls;
use crate::support::tickets::FindOrder;

#[tokio::test]
async fn a_doubtful_answer_goes_to_the_next_model_only_if_the_client_says_so() {
    let threshold = threshold_at_0_7().await;
    let large = Scripted::from_fn(|_| Ok(Reply::text(r#"{"summary": "Sure", "urgency": 3}"#)));
    let large = large.with_profile(Profile::new("scripted", "large"));
    let with_fallback = urgency_model("small").client().fallback(large.client());

    let held = triage(&with_fallback, "2@0.5")
        .review_below(&threshold)
        .await;

    assert_eq!(held.unwrap_err().kind(), ErrorKind::NeedsReview);

    let client = with_fallback.fallback_on([ErrorKind::NeedsReview]);
    let accepted = triage(&client, "1@0.9").review_below(&threshold).await;

    assert_eq!(accepted.unwrap().urgency, 1);
    assert!(large.requests().is_empty());

    let outcome = triage(&client, "2@0.5")
        .review_below(&threshold)
        .run()
        .await
        .unwrap();

    assert_eq!(
        (outcome.value.urgency, outcome.report.model.as_str()),
        (3, "scripted:large")
    );
    assert_eq!(
        outcome.report.notes[1],
        "scripted:large has no threshold, so no guarantee covers its answer"
    );
    assert_eq!(
        large.requests()[0].messages.len(),
        1,
        "the fallback does not see the doubtful answer"
    );
}

#[tokio::test]
async fn the_answer_of_a_fallback_without_a_threshold_is_held() {
    let down = Scripted::from_fn(|_| Err(Failure::new(ErrorKind::Unavailable, "down")));
    let client = down
        .with_profile(Profile::new("scripted", "small"))
        .client()
        .fallback(urgency_model("spare").client());

    let error = triage(&client, "1@0.99")
        .retries(0)
        .review_below(threshold_at_0_7().await)
        .await
        .unwrap_err();

    assert!(
        error
            .to_string()
            .ends_with("it is from scripted:spare, which has no threshold"),
        "{error}"
    );
}

#[tokio::test]
async fn only_a_doubtful_answer_is_an_escalation() {
    let threshold = threshold_at_0_7().await;
    let down = |name| {
        let model = Scripted::from_fn(|_| Err(Failure::new(ErrorKind::Unavailable, "down")));
        model.with_profile(Profile::new("scripted", name)).client()
    };
    let up = |name| urgency_model(name).client();

    for chain in [
        down("small").fallback(up("spare")),
        down("small").fallback(up("spare")).fallback(up("last")),
        up("small").fallback(down("large")).fallback(up("spare")),
    ] {
        let client = chain.fallback_on([ErrorKind::NeedsReview, ErrorKind::Unavailable]);
        let call = triage(&client, "2@0.2").retries(0).review_below(&threshold);

        let held = call.await.unwrap_err();

        assert_eq!(held.kind(), ErrorKind::NeedsReview);
        assert_eq!(held.rejected::<Triage>().unwrap().urgency, 2);
    }
}

#[tokio::test]
async fn an_escalation_outlasts_a_pause() {
    let large = logprobs_model("large", |request| match request.messages.len() {
        1 => tool_calls(&[("1", "find_order", r#"{"id": 7}"#)]),
        _ => reply_from_tokens(r#"{"summary": "", "urgency": 3}"#),
    });
    let small = urgency_model("small").client();
    let client = small
        .clone()
        .fallback(large.client())
        .fallback_on([ErrorKind::NeedsReview]);
    let tool = || {
        Tool::read_only(|order: FindOrder, _| async move { Ok(order.id) }).needs_approval(|_| true)
    };
    let cases = Cases::new(repeated_cases([(30, "1@0.9")])).unwrap();
    let run = Eval::new("tools", cases)
        .run(|case| triage(&small, &case.input).tool(tool()).with_confidence())
        .await
        .unwrap();

    let call = triage(&client, "2@0.5").tool(tool());
    let paused = call.review_below(run.threshold(0.1).unwrap()).await;
    let stored = serde_json::to_value(paused.unwrap_err().checkpoint()).unwrap();
    let mut checkpoint: Checkpoint = serde_json::from_value(stored).unwrap();
    checkpoint.decide("1", Decision::approve("lead")).unwrap();

    let resumed = client.resume::<Triage>(checkpoint).tool(tool()).await;
    assert_eq!(resumed.unwrap().urgency, 3);
}

#[tokio::test]
async fn each_model_of_a_chain_gets_a_threshold_from_the_cases_that_reach_it() {
    let first = threshold_at_0_7().await;
    let large = logprobs_model("large", |request| match &last_input(request)[..5] {
        "2@0.5" => reply_from_tokens(r#"{"summary": "", "urgency":| |1@0.95|}"#),
        _ => reply_from_tokens(r#"{"summary": "", "urgency":| |3@0.8|}"#),
    });
    let client = urgency_model("small")
        .client()
        .fallback(large.client())
        .fallback_on([ErrorKind::NeedsReview]);
    let eval = Eval::new(
        "chain",
        Cases::new(repeated_cases([
            (20, "1@0.9"),
            (40, "2@0.5"),
            (20, "2@0.4"),
        ]))
        .unwrap(),
    );

    let run = eval
        .run(|case| triage(&client, &case.input).review_below(&first))
        .await
        .unwrap();

    assert!(
        run.threshold(0.1)
            .unwrap_err()
            .to_string()
            .contains("a threshold is for one model")
    );

    let second = run.of_model("scripted:large").threshold(0.1).unwrap();
    let call = |input| {
        triage(&client, input)
            .review_below(&first)
            .review_below(&second)
    };

    assert_eq!(call("2@0.5").await.unwrap().urgency, 1);

    let held = call("2@0.4").await.unwrap_err();
    assert_eq!(held.rejected::<Triage>().unwrap().urgency, 3);
}

#[tokio::test]
async fn a_chunked_answer_is_held_and_passed_on_as_a_whole() {
    let answering =
        |name, tokens: &'static str| logprobs_model(name, move |_| reply_from_tokens(tokens));
    let small = answering("small", r#"{"summary": "a", "urgency":| |1@0.2|}"#);
    let large = answering("large", r#"{"summary": "b", "urgency":| |2@0.9|}"#);
    let call = |client: &Client| {
        triage(client, &"Words. ".repeat(100))
            .chunked(Chunks::chars(300))
            .review_below(0.5)
    };

    assert_eq!(
        call(&small.client()).await.unwrap_err().violations()[0].path(),
        "urgency"
    );

    let client = small
        .client()
        .fallback(large.client())
        .fallback_on([ErrorKind::NeedsReview]);
    let outcome = call(&client).run().await.unwrap();

    assert_eq!(
        (outcome.value.urgency, outcome.confidence("urgency")),
        (2, Some(0.9))
    );

    // The small model has read the chunks of both calls, and the large one those of the second.
    assert_eq!(small.requests().len(), large.requests().len() * 2);
}
