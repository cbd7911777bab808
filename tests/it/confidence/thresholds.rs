//! Holding answers below a confidence threshold for review, or passing them to a fallback model.

use std::io;

use serde_json::json;
use structout_runtime::eval::{Case, Cases, Eval, Run};
use structout_runtime::model::{Failure, Profile, Reply};
use structout_runtime::testing::Scripted;
use structout_runtime::{
    Chunks, Client, Decision, ErrorKind, Examples, Extract, LlmOutput, Threshold, Tool,
    ViolationKind, llm_output,
};

use super::{last_input, logprobs_model, reply_from_tokens};
use crate::support::bundles::BundleFiles;
use crate::support::desk::FindOrder;
use crate::support::script::tool_calls;

#[llm_output]
#[derive(Debug)]
pub(super) struct Triage {
    /// A few words.
    summary: String,
    #[llm(range(min = 1, max = 3))]
    urgency: u8,
}

/// Returns a model that answers an input such as `2@0.9` with that urgency and probability. It is
/// never sure of its summary.
fn urgency_model(name: &str) -> Scripted {
    logprobs_model(name, |request| {
        let urgency = last_input(request).split(' ').next().unwrap();
        reply_from_tokens(&format!(
            r#"{{"summary":| "Hm"@0.01|, "urgency":| |{urgency}|}}"#
        ))
    })
}

fn triage(client: &Client, input: &str) -> Extract<Triage> {
    client.extract(input).instructions("Triage.")
}

/// Makes `count` cases for each `(count, input)`. Every case is labelled with an urgency of 1.
pub(super) fn repeated_cases(
    answers: impl IntoIterator<Item = (usize, &'static str)>,
) -> Vec<Case> {
    let inputs = answers
        .into_iter()
        .flat_map(|(count, input)| std::iter::repeat_n(input, count));
    inputs
        .enumerate()
        .map(|(index, input)| Case::new(index.to_string(), input, json!({"urgency": 1})))
        .collect()
}

/// Runs the cases against the model `small`, with confidence.
pub(super) async fn evaluate(cases: Vec<Case>) -> Run {
    let client = urgency_model("small").client();
    let eval = Eval::new("triage", Cases::new(cases).unwrap());
    eval.run(|case| triage(&client, &case.input).with_confidence())
        .await
        .unwrap()
}

/// Returns a threshold of 0.7 on `urgency`, with a guarantee for the model `small`.
async fn threshold_at_0_7() -> Threshold {
    evaluate(repeated_cases([
        (60, "1@0.9"),
        (10, "1@0.7"),
        (30, "2@0.5"),
    ]))
    .await
    .threshold(0.1)
    .unwrap()
}

#[tokio::test]
async fn a_doubtful_answer_is_held_with_its_doubtful_fields() {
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
    call().max_tokens(50).reasks(0).tag("a", "b").vet().unwrap();
    let changed = [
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
        call().review_below(1.5),
        triage(&urgency_model("other").client(), "1@0.9").review_below(&threshold),
    ];

    for call in changed {
        let error = call.await.unwrap_err();
        assert!(
            error.kind() == ErrorKind::Config && error.to_string().contains("threshold"),
            "{error}"
        );
    }
}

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
        "it does not see the doubtful answer"
    );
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
async fn each_model_of_a_chain_gets_a_threshold_from_the_cases_that_reach_it() {
    let first = threshold_at_0_7().await;
    let large = logprobs_model("large", |request| match last_input(request) {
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
    assert_eq!(small.requests().len(), large.requests().len() * 2);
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

    let error = model
        .client()
        .resume::<Triage>(checkpoint)
        .tool(tool())
        .await
        .unwrap_err();

    assert_eq!(error.kind(), ErrorKind::NeedsReview);
}

#[tokio::test]
async fn a_threshold_from_an_untyped_evaluation_applies_to_a_typed_call_with_the_bundle() {
    let client = urgency_model("small").client();
    let files = BundleFiles::of::<Triage>("1").with("examples.jsonl", "");
    let bundle = files.bundle();
    let output = bundle.output().unwrap();
    let eval = Eval::new(
        "triage",
        Cases::new_as(&output, repeated_cases([(40, "1@0.9"), (20, "2@0.5")])).unwrap(),
    );

    let run = eval
        .run(|case| {
            client
                .extract_as(&output, &case.input)
                .bundle(&bundle)
                .with_confidence()
        })
        .await
        .unwrap();

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("threshold.json");
    Run::from_json(&json!(run).to_string())
        .unwrap()
        .threshold(0.1)
        .unwrap()
        .save(&path)
        .unwrap();
    assert_eq!(Threshold::load(&path).unwrap(), run.threshold(0.1).unwrap());

    let saved = std::fs::read_to_string(&path).unwrap();
    let files = files
        .with_manifest_line(r#"thresholds = ["threshold.json"]"#)
        .with("threshold.json", &saved);
    let kind = async |files: &BundleFiles, input| {
        client
            .extract::<Triage>(input)
            .bundle(&files.bundle())
            .await
            .err()
            .map(|error| error.kind())
    };
    assert_eq!(kind(&files, "1@0.9").await, None);
    assert_eq!(kind(&files, "1@0.8").await, Some(ErrorKind::NeedsReview));
    assert_eq!(
        kind(&files.with("instructions.jinja", "Other words."), "1@0.9").await,
        Some(ErrorKind::Config)
    );

    std::fs::write(
        &path,
        saved.replace(r#""version": 1"#, r#""version": 2, "more": 1"#),
    )
    .unwrap();
    assert!(
        Threshold::load(&path)
            .unwrap_err()
            .to_string()
            .contains("format version 2")
    );
}

#[test]
fn a_threshold_file_that_cannot_be_used_gives_an_io_error_that_names_it() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("threshold.json");
    let names_the_file = |error: &io::Error| error.to_string().contains("threshold.json");

    let missing = Threshold::load(&path).unwrap_err();

    assert_eq!(missing.kind(), io::ErrorKind::NotFound);
    assert!(names_the_file(&missing), "{missing}");

    for text in ["{", r#"{"version": 2}"#] {
        std::fs::write(&path, text).unwrap();
        let invalid = Threshold::load(&path).unwrap_err();
        assert_eq!(invalid.kind(), io::ErrorKind::InvalidData, "{text}");
        assert!(names_the_file(&invalid), "{invalid}");
    }

    // A file cannot be the folder of another.
    let unwritable = Threshold::from(0.5).save(path.join("inner")).unwrap_err();
    assert!(names_the_file(&unwritable), "{unwritable}");
}

/// Users' thresholds hold this hash.
#[tokio::test]
async fn the_hash_of_a_prompt_never_changes() {
    assert_eq!(
        threshold_at_0_7().await.guarantee.unwrap().prompt,
        "ec0715fab04331b37291c418101d2fb0d6f3e4c31c1cf4c69c532ceb76f3bb34"
    );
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
async fn a_list_in_place_of_a_covered_fields_object_is_held_to_the_threshold() {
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

    let taken = r#"{"value": {"kind": "Taken", "value":| |1@0.5|, "note": "|a@0.1|"}}"#;

    assert_eq!(
        doubtful_paths::<Reading>("value", taken).await,
        ["value.value"]
    );

    let skipped = r#"{"value": {"kind": "Skipped", "why": "|a@0.1|"}}"#;
    assert!(doubtful_paths::<Reading>("value", skipped).await.is_empty());
}
