//! The statistics behind a threshold, and a simulation of how often its guarantee holds.

use serde_json::json;
use structout_runtime::eval::{Bucket, Case, Cases, Eval, Run};
use structout_runtime::llm_output;

use super::triage::{evaluate, repeated_cases};
use super::{last_input, logprobs_model, reply_from_tokens};
use crate::support::evaluations::run_with_verdicts;

/// Evaluates the cases, and returns the message that says why they give no threshold.
async fn threshold_error(cases: Vec<Case>, error_rate: f64) -> String {
    evaluate(cases)
        .await
        .threshold(error_rate)
        .unwrap_err()
        .to_string()
}

/// 59 is the least `n` for which 0.95 to the power of `n` is below 0.05.
#[tokio::test]
async fn a_five_percent_error_rate_needs_59_right_answers() {
    let threshold = evaluate(repeated_cases([(59, "1@0.9")]))
        .await
        .threshold(0.05)
        .unwrap();

    assert_eq!(
        threshold.to_string(),
        "a confidence of 0.9000 or more in `urgency` accepts 59 of 59 cases, 0 of them wrong; \
         at 95% confidence, at most 5% of the answers that it accepts are wrong"
    );

    let error = threshold_error(repeated_cases([(58, "1@0.9")]), 0.05).await;
    assert!(error.contains("it takes about 1 more"), "{error}");

    let error = threshold_error(repeated_cases([(10, "1@0.9"), (10, "2@0.5")]), 0.05).await;
    assert!(error.contains("it takes about 9"), "{error}");
}

#[tokio::test]
async fn equal_inputs_count_once() {
    let cases = |make: fn(Case, usize) -> Case| {
        let case = |id: usize| Case::new(id.to_string(), "1@0.9 Fire", json!({"urgency": 1}));
        Vec::from_iter((0..30).map(|id| make(case(id), id)))
    };
    let copies = cases(|case, _| case);
    let respaced = cases(|mut case, id| {
        case.input = format!("1@0.9 {}fire", " ".repeat(id));
        case
    });
    let with_own_history = cases(|mut case, id| {
        case.history = vec![
            json!({"role": "user", "content": format!("I am in room {id}.")}),
            json!({"role": "assistant", "content": "What is wrong?"}),
        ];
        case
    });

    for cases in [copies, respaced] {
        let error = threshold_error(cases, 0.1).await;
        assert!(error.ends_with("which leaves out 29"), "{error}");
    }

    let threshold = evaluate(with_own_history).await.threshold(0.1).unwrap();
    assert_eq!(threshold.guarantee.unwrap().cases, 30);
}

#[tokio::test]
async fn an_input_is_wrong_if_any_of_its_copies_is() {
    let mut cases = repeated_cases([(100, "1@0.9")]);
    cases.push(Case::new("copy", &cases[0].input, json!({"urgency": 2})));

    let threshold = evaluate(cases).await.threshold(0.1).unwrap();

    let guarantee = threshold.guarantee.unwrap();
    assert_eq!((guarantee.accepted, guarantee.wrong), (100, 1));
}

/// SciPy's `binom.cdf(4, 100, 0.1)` is 0.024, and `binom.cdf(5, 100, 0.1)` is 0.058.
#[tokio::test]
async fn a_threshold_is_certified_by_the_exact_binomial_test() {
    assert!(
        evaluate(repeated_cases([(96, "1@0.9"), (4, "2@0.9")]))
            .await
            .threshold(0.1)
            .is_ok()
    );

    let error = threshold_error(repeated_cases([(95, "1@0.9"), (5, "2@0.9")]), 0.1).await;
    assert!(error.contains("too few"), "{error}");
}

#[tokio::test]
async fn a_run_that_can_give_no_threshold_says_why() {
    let error = threshold_error(repeated_cases([(80, "1@0.9"), (20, "2@0.9")]), 0.1).await;

    assert!(
        error.contains("20 of the 100 surest answers are wrong"),
        "{error}"
    );

    for error_rate in [0.0, 1.0, 5.0, f64::NAN] {
        let error = threshold_error(repeated_cases([(1, "1@0.9")]), error_rate).await;
        assert!(error.contains("between 0 and 1"), "{error}");
    }

    // This run measured no confidence.
    let error = run_with_verdicts(&[true; 60])
        .await
        .threshold(0.1)
        .unwrap_err();

    assert!(error.to_string().contains("--confidence"), "{error}");
}

#[tokio::test]
async fn a_field_that_some_cases_leave_unlabelled_is_not_covered() {
    let mut cases = repeated_cases([(60, "1@0.9")]);
    for case in &mut cases[..20] {
        case.expected = json!({"urgency": 1, "summary": "Another"});
    }

    let run = evaluate(cases).await;

    assert_eq!(
        run.notes,
        ["`summary` has no label in 40 of the cases, so no threshold covers it"]
    );

    let threshold = run.threshold(0.1).unwrap();
    assert_eq!(
        (
            threshold.confidence,
            threshold.fields,
            threshold.guarantee.unwrap().accepted
        ),
        (0.9, vec!["urgency".into()], 60)
    );
}

#[tokio::test]
async fn wrong_tool_arguments_count_even_beside_a_wrong_field_that_is_not_covered() {
    let mut cases = repeated_cases([(60, "1@0.9")]);
    for case in &mut cases[..20] {
        case.expected = json!({"urgency": 1, "summary": "Another"});
    }
    let mut saved = serde_json::to_value(evaluate(cases).await).unwrap();
    for result in &mut saved["results"].as_array_mut().unwrap()[..20] {
        result["wrong_arguments"] = json!(["`refund` was not called"]);
    }

    let run = Run::from_json(&saved.to_string()).unwrap();

    assert!(run.threshold(0.1).is_err());
}

#[tokio::test]
async fn a_label_of_one_variant_covers_the_fields_of_the_others() {
    #[llm_output]
    #[serde(tag = "type")]
    enum Pet {
        Cat { name: String },
        Dog { name: String, breed: u8 },
    }
    #[llm_output]
    struct Home {
        pet: Option<Pet>,
    }

    let model = logprobs_model("m", |request| {
        reply_from_tokens(last_input(request).split('#').next().unwrap())
    });
    let threshold = async |breed: u8| {
        // Each row is the tokens of a reply and its label. The dog's label is right only if `breed`
        // is 1.
        let rows = [
            (r#"{"pet":| null@0.9|}"#, json!(null)),
            (
                r#"{"pet": {"type": "Cat", "name":| "A"@0.8|}}"#,
                json!({"type": "Cat", "name": "A"}),
            ),
            (
                r#"{"pet": {"type": "Dog", "name": "B", "breed":| |1@0.95|}}"#,
                json!({"type": "Dog", "name": "B", "breed": breed}),
            ),
        ];
        let cases = (0..90).map(|index| {
            Case::new(
                index.to_string(),
                format!("{}#{index}", rows[index % 3].0),
                json!({"pet": rows[index % 3].1}),
            )
        });
        let eval = Eval::new("pets", Cases::<Home>::new(cases).unwrap());
        eval.run(|case| model.client().extract(&case.input).with_confidence())
            .await
            .unwrap()
            .threshold(0.1)
    };

    let found = threshold(1).await.unwrap();

    assert_eq!(
        (found.confidence, found.fields.join(" ")),
        (0.8, "pet.breed pet.name pet.type".to_owned())
    );
    assert!(
        threshold(2).await.is_err(),
        "the answers with the highest confidence, the dogs, are all wrong"
    );
}

/// Maps a uniform number from 0 to 1 to an answer's confidence and the chance that it is wrong.
type Scenario = fn(f64) -> (f64, f64);

/// The scenarios in which the guarantee is hardest to keep, since their errors lie just above or
/// around the target rate.
const SCENARIOS: [(&str, Scenario); 5] = [
    ("errors fall as confidence rises", |x| (x, 0.4 * (1.0 - x))),
    ("errors begin at one confidence", |x| {
        (x, if x > 0.4 { 0.02 } else { 0.25 })
    }),
    ("confidence says nothing", |x| (x, 0.101)),
    ("the surest are the most wrong", |x| {
        (x, if x > 0.9 { 0.3 } else { 0.08 })
    }),
    ("five votes", |x| {
        if x > 0.5 {
            (1.0, 0.03)
        } else if x > 0.2 {
            (0.8, 0.22)
        } else {
            (0.6, 0.5)
        }
    }),
];

#[tokio::test]
async fn the_guarantee_fails_in_at_most_one_evaluation_of_twenty() {
    const TRIALS: u32 = 1000;
    const ERROR_RATE: f64 = 0.1;

    let mut random = fastrand::Rng::with_seed(19);
    for size in [100, 500] {
        let mut run = evaluate(repeated_cases([(size, "1@0.9")])).await;
        for (name, scenario) in SCENARIOS {
            // An even grid over the scenario gives the true error rate above any threshold.
            let population: Vec<_> = (0..2000)
                .map(|index| scenario((f64::from(index) + 0.5) / 2000.0))
                .collect();

            let mut with_threshold = 0;
            let mut violated = 0;
            for _ in 0..TRIALS {
                for result in &mut run.results {
                    let (confidence, error) = scenario(random.f64());
                    result.measured_confidence = Some(confidence);
                    result.failure = (random.f64() < error).then_some(Bucket::Semantic);
                }

                let Ok(threshold) = run.threshold(ERROR_RATE) else {
                    continue;
                };
                let errors: Vec<f64> = population
                    .iter()
                    .filter(|(confidence, _)| *confidence >= threshold.confidence)
                    .map(|(_, error)| *error)
                    .collect();
                with_threshold += 1;
                violated +=
                    u32::from(errors.iter().sum::<f64>() / errors.len() as f64 > ERROR_RATE);
            }

            println!(
                "{size} cases, {name}: {with_threshold} of {TRIALS} gave a threshold, \
                 and {violated} violated the guarantee"
            );
            assert!(violated <= TRIALS / 20, "{name}: {violated}");
            // Never giving a threshold would keep the guarantee too, so most trials must give one.
            let (_, error_at_median) = population[population.len() / 2];
            let can_be_kept = error_at_median < 0.05;
            assert!(
                !can_be_kept || size < 500 || with_threshold >= TRIALS * 8 / 10,
                "{name}: {with_threshold}"
            );
        }
    }
}
