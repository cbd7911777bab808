//! What a run reports: its table, its HTML page, and the model and prompt version that it used.

use serde_json::json;
use structout_runtime::eval::{Case, Cases, Eval};
use structout_runtime::model::{Failure, Profile};
use structout_runtime::testing::Scripted;
use structout_runtime::{ErrorKind, PromptVersion};

use super::metric_value;
use crate::support::evaluations::{Ticket, assert_close, cases, reply_from_script, run, ticket};

#[tokio::test]
async fn inputs_and_replies_are_escaped_in_both_reports() {
    let markup = "</pre><img src=x onerror=\"go()\">\u{1b}[2J";
    let case = Case::new(
        markup,
        ticket("other", Some(markup)),
        json!({"order_id": "A-1", "category": "billing"}),
    );

    let run = run(Eval::new(
        markup,
        Cases::<Ticket>::new([case.tag(markup)]).unwrap(),
    ))
    .await;

    let page = run.to_html();
    assert!(page.contains("&lt;/pre&gt;&lt;img src=x") && page.contains("Confusion: category"));
    assert!(!page.contains("<img") && !page.contains('\u{1b}'));

    let table = run.to_string();
    assert!(
        table.contains("accuracy.order_id") && !table.contains('\u{1b}'),
        "{table}"
    );
}

/// The reference value, 0.75, is from scikit-learn's `roc_auc_score`.
#[tokio::test]
async fn the_report_has_the_auroc_and_the_risk_coverage_curve() {
    let answers = [
        (0.9, true),
        (0.8, true),
        (0.8, false),
        (0.4, true),
        (0.1, false),
    ];
    let rows = answers.map(|(confidence, is_right)| {
        let category = if is_right { "billing" } else { "other" };
        let answer = json!({"category": category, "order_id": null, "confidence": confidence});
        (answer.to_string(), json!({"category": "billing"}))
    });

    let run = run(Eval::new("sure", cases::<Ticket>(rows)).confidence("confidence")).await;

    assert_close(metric_value(&run, "calibration.auroc"), 0.75);
    assert!(run.to_html().contains("at 0.800: 3 accepted, 1 wrong"));
}

#[tokio::test]
async fn an_answer_from_a_fallback_is_recorded_under_its_name() {
    let first = Scripted::new([Err(Failure::new(
        ErrorKind::Unavailable,
        "the provider is down",
    ))]);
    let profile = Profile::new("spare", "model");
    let client = first.client().fallback(
        Scripted::from_fn(reply_from_script)
            .with_profile(profile)
            .client(),
    );
    let eval = Eval::new(
        "fallback",
        cases::<Ticket>([(ticket("other", None), json!({}))]),
    );

    let run = eval
        .run(|case| client.extract::<Ticket>(case.input.as_str()).retries(0))
        .await
        .unwrap();

    assert_eq!(run.results[0].setup.model, "spare:model");
}

#[tokio::test]
async fn a_run_has_a_prompt_version_only_if_every_case_used_it() {
    let client = Scripted::from_fn(reply_from_script).client();

    // The first case uses the hash `aaa`. Each row is the second case's hash, and the run's.
    for (second, shared) in [("aaa", Some("aaa")), ("bbb", None)] {
        let eval = Eval::new(
            "pinned",
            cases::<Ticket>(vec![(ticket("other", None), json!({})); 2]),
        );
        let pinned = |case: &Case| {
            let version =
                PromptVersion::new("triage", "1", if case.id == "0" { "aaa" } else { second });
            client
                .extract::<Ticket>(case.input.as_str())
                .prompt_version(version)
        };

        let extracts: Vec<_> = ["0", "1"]
            .map(|id| pinned(&Case::new(id, ticket("other", None), json!({}))))
            .into();

        // Spawning shows that the future is `Send`.
        let task = eval.run(move |case| extracts[usize::from(case.id == "1")].clone());
        let run = tokio::spawn(task).await.unwrap().unwrap();
        assert_eq!(
            run.prompt_version().map(|version| version.hash.as_str()),
            shared
        );
    }
}
