//! Gates: thresholds on a run's metrics, which it passes or fails.

use serde_json::json;
use structout_runtime::eval::{Case, Cases, Eval, Gate};

use super::run_csv;
use crate::support::evaluations::{Ticket, run, run_with_verdicts, ticket};

#[tokio::test]
async fn a_gate_checks_its_thresholds_overall_and_by_tag() {
    // Four of the five `rare` cases are wrong, and the other 46 cases are right.
    let run = run_with_verdicts(&(0..50).map(|index| index >= 4).collect::<Vec<_>>()).await;
    let passes = |gate: &str| gate.parse::<Gate>().unwrap().check(&run).passed();

    assert!(passes(
        "# the average\ncorrect >= 0.92\n\nfailure.schema <= 0"
    ));
    assert!(passes("correct[common] >= 1"));
    assert!(!passes("corect >= 0"), "a metric that is missing fails");
    assert!(!passes("correct[unknown] >= 0"));
    assert!(
        !passes("failure.semantic <= 5"),
        "8% is not within a limit that was meant as 5%"
    );
    assert!(passes("requests <= 50"));
    assert!(!Gate::new().check(&run).passed(), "an empty gate fails");

    // A confident gate tests the lower end of the interval, which is below 0.9.
    let confident = Gate::new().at_least("correct", 0.9).confident(true);
    assert!(!confident.check(&run).passed());

    let verdict = Gate::new().at_least("correct[*]", 0.9).check(&run);
    assert!(
        verdict
            .to_string()
            .contains("FAIL  correct[rare] >= 0.9: 20.0%"),
        "{verdict}"
    );
    assert!(std::panic::catch_unwind(|| verdict.assert()).is_err());
}

#[test]
fn a_malformed_or_empty_gate_does_not_parse() {
    for text in [
        "correct > 0.9",
        "correct >= high",
        "correct >= NaN",
        "# nothing",
    ] {
        assert!(text.parse::<Gate>().is_err(), "{text}");
    }
}

#[tokio::test]
async fn a_tag_without_answers_fails_a_threshold_on_every_tag() {
    // Each row is a tag, a script and labels. `invented` applies only to the tags with a null
    // label.
    let rows = [
        ("fine", ticket("other", None), json!({"order_id": null})),
        (
            "no-nulls",
            ticket("other", None),
            json!({"category": "other"}),
        ),
        ("broken", "down".to_owned(), json!({"order_id": null})),
    ];
    let all = rows.map(|(tag, script, labels)| Case::new(tag, script, labels).tag(tag));
    let run = run(Eval::new("tags", Cases::<Ticket>::new(all).unwrap())).await;

    let verdict = Gate::new().at_most("invented[*]", 0.1).check(&run);

    let checks: Vec<_> = verdict
        .checks
        .iter()
        .map(|check| (check.threshold.as_str(), check.passed))
        .collect();

    assert_eq!(
        checks,
        [
            ("invented[broken] <= 0.1", false),
            ("invented[fine] <= 0.1", true)
        ]
    );
}

#[tokio::test]
async fn a_misspelt_heading_fails_the_gate_and_other_unread_columns_are_noted() {
    let gate: Gate = "# with the line ends of an old Mac\rcorrect >= 1\r"
        .parse()
        .unwrap();

    let verdict = gate.check(&run_csv("input,Catgory,order_id\na,other,").await);

    assert!(!verdict.passed());
    assert!(
        verdict
            .to_string()
            .contains("FAIL  the column `Catgory` was not read, and none labels `category`"),
        "{verdict}"
    );

    let verdict = gate.check(&run_csv("input,Catgory,category,Agent\na,other,billing,Sam").await);
    assert!(
        verdict.passed() && verdict.to_string().contains("note  the column `Agent`"),
        "{verdict}"
    );
}
