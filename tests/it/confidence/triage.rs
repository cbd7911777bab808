//! Fixtures for the tests of thresholds: a triage call, a model whose confidence each input sets,
//! and evaluations of the two.

use serde_json::json;
use structout_runtime::eval::{Case, Cases, Eval, Run};
use structout_runtime::testing::Scripted;
use structout_runtime::{Client, Extract, Threshold, llm_output};

use super::{last_input, logprobs_model, reply_from_tokens};

#[llm_output]
#[derive(Debug)]
pub struct Triage {
    /// A few words.
    pub summary: String,
    #[llm(range(min = 1, max = 3))]
    pub urgency: u8,
}

/// Returns a model that answers an input such as `2@0.9` with that urgency and probability. It is
/// never sure of its summary.
pub fn urgency_model(name: &str) -> Scripted {
    logprobs_model(name, |request| {
        let urgency = last_input(request).split(' ').next().unwrap();
        reply_from_tokens(&format!(
            r#"{{"summary":| "Hm"@0.01|, "urgency":| |{urgency}|}}"#
        ))
    })
}

/// Returns the call that [`evaluate`] measures, and that its thresholds are therefore for.
pub fn triage(client: &Client, input: &str) -> Extract<Triage> {
    client.extract(input).instructions("Triage.")
}

/// Makes `count` cases for each `(count, input)`. Each has its number after the input, so that it is
/// no copy, and is labelled with an urgency of 1.
pub fn repeated_cases(answers: impl IntoIterator<Item = (usize, &'static str)>) -> Vec<Case> {
    let inputs = answers
        .into_iter()
        .flat_map(|(count, input)| std::iter::repeat_n(input, count));
    inputs
        .enumerate()
        .map(|(id, input)| {
            Case::new(
                id.to_string(),
                format!("{input} #{id}"),
                json!({"urgency": 1}),
            )
        })
        .collect()
}

/// Runs the cases against the model `small`, with confidence.
pub async fn evaluate(cases: Vec<Case>) -> Run {
    let client = urgency_model("small").client();
    let eval = Eval::new("triage", Cases::new(cases).unwrap());
    eval.run(|case| triage(&client, &case.input).with_confidence())
        .await
        .unwrap()
}

/// Returns a threshold of 0.7 on `urgency`, with a guarantee for the model `small`.
pub async fn threshold_at_0_7() -> Threshold {
    evaluate(repeated_cases([
        (60, "1@0.9"),
        (10, "1@0.7"),
        (30, "2@0.5"),
    ]))
    .await
    .threshold(0.1)
    .unwrap()
}
