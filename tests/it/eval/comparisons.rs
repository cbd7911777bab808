//! Comparing a run with a baseline run.

use serde_json::json;
use structout_runtime::eval::{Case, Cases, Eval};
use structout_runtime::llm_output;
use structout_runtime::testing::Scripted;

use super::run_csv;
use crate::support::evaluations::run_with_verdicts;

#[tokio::test]
async fn a_comparison_lists_the_cases_whose_verdict_changed() {
    let baseline = run_with_verdicts(&[true, true, false]).await;

    let comparison = baseline
        .compare(&run_with_verdicts(&[true, false, false]).await)
        .unwrap();

    assert_eq!(comparison.flips.len(), 1);
    assert!(
        comparison
            .to_string()
            .contains("1\n  was  correct\n  now  semantic: category is \"other\""),
        "{comparison}"
    );
}

#[tokio::test]
async fn a_regression_in_a_small_tag_is_a_warning_and_its_cases_are_listed() {
    // Only the five `rare` cases are wrong in the candidate.
    let after: Vec<bool> = (0..50).map(|index| index >= 5).collect();
    let baseline = run_with_verdicts(&[true; 50]).await;

    let comparison = baseline.compare(&run_with_verdicts(&after).await).unwrap();

    assert!(!comparison.is_worse());
    assert!(
        comparison
            .to_string()
            .contains("warning: correct[rare] fell from 100.0% to 0.0%"),
        "{comparison}"
    );
    assert_eq!(comparison.warnings().len(), 1);
    assert_eq!(
        ["rare", "common", "*"].map(|tag| comparison.broken_in(tag).unwrap().len()),
        [5, 0, 5]
    );
    assert!(comparison.broken_in("raer").is_err());
}

#[tokio::test]
async fn runs_are_compared_on_the_cases_that_both_have() {
    let baseline = run_with_verdicts(&[true, true]).await;
    let candidate = run_with_verdicts(&[true, false, true]).await;

    let comparison = baseline.compare(&candidate).unwrap();

    assert_eq!(comparison.metric("correct").unwrap().after.n, 2);
    assert_eq!(
        comparison.notes,
        [
            "compared the 2 cases that both runs have",
            "left out 1 only in the candidate: `2`"
        ]
    );

    let error = run_with_verdicts(&[true])
        .await
        .compare(&run_csv("input,category\na,other").await)
        .unwrap_err();

    assert!(error.to_string().contains("no case in common"), "{error}");
}

#[tokio::test]
async fn a_comparison_masks_a_value_that_only_the_other_run_gives_as_sensitive() {
    #[llm_output]
    struct Payee {
        name: String,
        #[llm(sensitive)]
        iban: Option<String>,
    }

    const IBAN: &str = "DE89370400440532013000";
    let evaluate = async |reply: serde_json::Value| {
        let case = Case::new("a", format!("Pay Ada at {IBAN}"), json!({"name": "Ada"}));
        let client = Scripted::texts([reply.to_string()]).client();
        let eval = Eval::new("payees", Cases::<Payee>::new([case]).unwrap());
        eval.run(|case| client.extract(&case.input)).await.unwrap()
    };
    let misplaced = evaluate(json!({"name": IBAN, "iban": null})).await;
    let right = evaluate(json!({"name": "Ada", "iban": IBAN})).await;

    for comparison in [misplaced.compare(&right), right.compare(&misplaced)] {
        let comparison = comparison.unwrap();
        for report in [comparison.to_string(), comparison.to_html()] {
            assert!(report.contains("[redacted]"), "{report}");
            assert!(!report.contains(IBAN), "{report}");
        }
    }
}
