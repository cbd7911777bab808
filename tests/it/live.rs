//! Tests the library's guarantees against a real model behind llama.cpp. A small model is often
//! wrong, so nothing here tests its accuracy.

use structout_runtime::stream::Event;
use structout_runtime::{
    AttemptOutcome, Client, ErrorKind, Extract, LlmOutput, Method, Mode, Violation, llm_output,
};

use crate::support::tickets::{Counter, finish, outcomes};

#[llm_output]
#[derive(Debug)]
#[serde(rename_all = "snake_case")]
enum Category {
    Billing,
    Technical,
    Other,
}

/// Every field is bounded, so that an enforced reply always fits the token cap.
#[llm_output]
#[derive(Debug)]
struct Triage {
    #[llm(length(min = 1, max = 30))]
    summary: String,
    category: Category,
    #[llm(range(min = 1, max = 5))]
    priority: u8,
}

/// Returns a client that speaks `provider`'s format to the llama.cpp server.
fn client(provider: &str) -> Client {
    let url =
        std::env::var("STRUCTOUT_TEST_LLAMACPP").expect("STRUCTOUT_TEST_LLAMACPP is a base URL");
    Client::builder(format!("{provider}:smollm2"))
        .base_url(url)
        .api_key("unused")
        .build()
        .unwrap()
}

/// Returns a call that triages a fixed message.
fn triage(provider: &str) -> Extract<Triage> {
    let message = "Order A-102 still shows as unpaid after I renewed.";
    client(provider)
        .extract::<Triage>(message)
        .temperature(0.0)
        .max_tokens(96)
}

#[tokio::test]
#[ignore = "needs STRUCTOUT_TEST_LLAMACPP"]
async fn live_reply_is_valid_and_reports_its_usage() {
    let outcome = triage("llamacpp").run().await.unwrap();

    outcome.value.check().unwrap();
    assert_eq!(
        (outcome.report.mode, outcomes(&outcome.report)),
        (Some(Mode::Native), vec![AttemptOutcome::Valid])
    );
    assert!(outcome.report.usage.input_tokens > 0 && outcome.report.usage.output_tokens > 0);
}

#[tokio::test]
#[ignore = "needs STRUCTOUT_TEST_LLAMACPP"]
async fn live_rejected_reply_is_reasked() {
    let runs = Counter::default();
    let reject_first_answer = move |_: &Triage| match runs.add() {
        1 => Err(Violation::new("say it in other words").at("summary")),
        _ => Ok(()),
    };

    let report = triage("llamacpp")
        .check(reject_first_answer)
        .run()
        .await
        .unwrap()
        .report;

    assert_eq!(
        outcomes(&report),
        [AttemptOutcome::Invalid, AttemptOutcome::Valid]
    );

    let first = &report.attempts[0];
    let second = &report.attempts[1];
    assert_eq!(first.violations[0].path(), "summary");
    assert!(
        second.usage.input_tokens > first.usage.total(),
        "the model read its reply and the feedback"
    );
}

#[llm_output]
#[derive(Debug)]
struct Order {
    #[llm(quoted, pattern = "^[A-Z]-[0-9]{3}$")]
    id: String,
}

#[tokio::test]
#[ignore = "needs STRUCTOUT_TEST_LLAMACPP"]
async fn live_invented_order_number_is_never_accepted() {
    // The grammar forces an id, and the message has none.
    let call = client("llamacpp")
        .extract::<Order>("My parcel is late.")
        .temperature(0.0)
        .max_tokens(48);

    let error = call.reasks(1).await.unwrap_err();

    assert_eq!(
        (error.kind(), outcomes(error.report())),
        (ErrorKind::Invalid, vec![AttemptOutcome::Invalid; 2])
    );
    assert_eq!(error.violations()[0].path(), "id");

    // The rejected id has the five characters that the pattern asks for.
    assert_eq!(error.rejected::<Order>().unwrap().id.len(), 5);
}

#[tokio::test]
#[ignore = "needs STRUCTOUT_TEST_LLAMACPP"]
async fn live_streamed_text_equals_the_final_value() {
    let mut stream = triage("llamacpp").stream();
    let mut summary = String::new();

    let outcome = loop {
        match stream.next().await.unwrap().unwrap() {
            Event::Text { path, text, .. } if &*path == "summary" => summary.push_str(&text),
            Event::Restart => summary.clear(),
            Event::Done(outcome) => break outcome,
            _ => {}
        }
    };

    assert_eq!(summary, outcome.value.summary);
    assert!(outcome.report.usage.output_tokens > 0);
}

#[tokio::test]
#[ignore = "needs STRUCTOUT_TEST_LLAMACPP"]
async fn live_reply_that_reaches_the_token_cap_is_a_truncation_error() {
    for (provider, streamed) in [
        ("llamacpp", false),
        ("llamacpp", true),
        ("anthropic", false),
        ("anthropic", true),
    ] {
        let error = finish(triage(provider).max_tokens(2).reask_max_tokens(2), streamed)
            .await
            .unwrap_err();

        assert_eq!(
            (error.kind(), error.report().attempts.len()),
            (ErrorKind::Truncated, 2),
            "{provider}: {error}"
        );
    }
}

#[tokio::test]
#[ignore = "needs STRUCTOUT_TEST_LLAMACPP"]
async fn live_anthropic_format_gives_a_valid_value_or_an_invalid_or_truncated_error() {
    // This endpoint enforces no schema, so a small model may give no valid answer. The server must
    // still accept every request.
    let example = Triage {
        summary: "App crashes".to_owned(),
        category: Category::Technical,
        priority: 3,
    };
    for streamed in [false, true] {
        let call = triage("anthropic")
            .mode(Mode::Prompt)
            .example("The app crashes.", &example)
            .max_tokens(64)
            .reasks(1);

        let report = match finish(call, streamed).await {
            Ok(outcome) => {
                outcome.value.check().unwrap();
                outcome.report
            }
            Err(error) => {
                assert!(
                    matches!(error.kind(), ErrorKind::Invalid | ErrorKind::Truncated),
                    "{error}"
                );
                assert!(
                    error.report().attempts.len() >= 2,
                    "the server accepted the re-ask"
                );
                error.report().clone()
            }
        };

        for attempt in report.attempts {
            assert!(attempt.raw.is_some_and(|raw| !raw.is_empty()));
            assert!(attempt.usage.input_tokens > 0 && attempt.usage.output_tokens > 0);
        }
    }
}

#[tokio::test]
#[ignore = "needs STRUCTOUT_TEST_LLAMACPP"]
async fn live_probe_finds_the_schema_enforced_by_chat_and_not_by_responses() {
    let chat = client("llamacpp").probe::<Triage>().await.unwrap();
    assert_eq!(
        (chat.accepted, chat.enforced, chat.mode),
        (true, true, Mode::Native),
        "{}",
        chat.detail
    );

    let responses = client("openai").probe::<Triage>().await.unwrap();
    assert_eq!(
        (responses.accepted, responses.enforced),
        (true, false),
        "{}",
        responses.detail
    );
    assert_ne!(responses.mode, Mode::Native);
}

#[llm_output]
#[derive(Debug)]
struct Trip {
    city: String,
}

/// Returns a call that has to name Paris or Rome, whatever city `input` names.
fn trip(input: &str) -> Extract<Trip> {
    let call = client("llamacpp")
        .extract::<Trip>(input)
        .instructions("Name the city.")
        .temperature(0.0);
    call.choices("city", ["Paris", "Rome"]).example(
        "I went to Rome.",
        &Trip {
            city: "Rome".into(),
        },
    )
}

#[tokio::test]
#[ignore = "needs STRUCTOUT_TEST_LLAMACPP"]
async fn live_logprobs_give_low_confidence_to_a_value_that_the_grammar_forced() {
    // Paris is among the choices and Tokyo is not, so the grammar forces the second answer.
    let mut confidences = Vec::new();
    for (input, streamed) in [("I flew to Paris.", false), ("I flew to Tokyo.", true)] {
        let report = finish(trip(input).with_confidence(), streamed)
            .await
            .unwrap()
            .report;

        let confidence = report.confidence.unwrap();
        assert_eq!(
            (confidence.method(), report.attempts.len()),
            (Method::Probabilities, 1)
        );
        confidences.push(confidence.get("city").unwrap());
    }

    assert!(confidences[1] < confidences[0] / 2.0, "{confidences:?}");
}

#[tokio::test]
#[ignore = "needs STRUCTOUT_TEST_LLAMACPP"]
async fn live_votes_count_the_samples_that_agree() {
    let outcome = trip("I flew to Tokyo.").votes(3).run().await.unwrap();

    let agrees = |raw: &Option<String>| raw.as_ref().unwrap().contains(&outcome.value.city);
    let agreeing = outcome
        .report
        .attempts
        .iter()
        .filter(|attempt| agrees(&attempt.raw))
        .count();

    assert!(agreeing >= 2 && outcome.report.attempts.len() == 3);
    assert_eq!(outcome.confidence("city"), Some(agreeing as f64 / 3.0));
}
