//! Checks the statistics against reference values from scikit-learn 1.9.1, statsmodels 0.15.0 and
//! NumPy 2.4.6.

use serde_json::json;
use structout_runtime::eval::Eval;

use crate::support::evaluations::{Ticket, assert_close, cases, run, run_with_verdicts, ticket};

/// The references are from `proportion_confint(hits, n, method="wilson")`.
#[tokio::test]
async fn intervals_agree_with_statsmodels() {
    // Each row is the correct cases, all cases, and the interval's two ends.
    let references = [
        (0, 10, 0.0, 0.277_532_799_863),
        (1, 1, 0.206_549_314_377, 1.0),
        (7, 20, 0.181_191_824_101, 0.567_145_723_315),
        (40, 50, 0.669_628_940_678, 0.887_562_499_842),
        (50, 50, 0.928_652_400_867, 1.0),
    ];

    for (hits, n, low, high) in references {
        let summary = run_with_verdicts(&(0..n).map(|index| index < hits).collect::<Vec<_>>())
            .await
            .summary();
        for name in ["correct", "accuracy", "accuracy.category"] {
            let metric = summary.metric(name).unwrap();
            assert_eq!(metric.n, n);
            assert_close(metric.value, hits as f64 / n as f64);
            assert_close(metric.interval.unwrap().0, low);
            assert_close(metric.interval.unwrap().1, high);
        }
    }
}

/// `OLS(y, 1).fit(cov_type="cluster", cov_kwds={"groups": case, "use_correction": False})` gives
/// the standard error. That is an effective sample size of 11.23, which goes to
/// `proportion_confint`.
#[tokio::test]
async fn labels_of_one_case_do_not_count_as_independent() {
    // Each row is a number of cases, and the category and order that the model gives for them.
    let answers = [(6, "billing", "A"), (3, "other", "B"), (1, "billing", "B")];
    let rows = answers.into_iter().flat_map(|(times, category, order)| {
        vec![
            (
                ticket(category, Some(order)),
                json!({"category": "billing", "order_id": "A"})
            );
            times
        ]
    });

    let summary = run(Eval::new("pooled", cases::<Ticket>(rows)))
        .await
        .summary();

    let accuracy = summary.metric("accuracy").unwrap();
    assert_eq!(accuracy.n, 20);
    assert_close(accuracy.interval.unwrap().0, 0.367_998_183_938);
    assert_close(accuracy.interval.unwrap().1, 0.855_560_080_619);
}

/// The references are from `confusion_matrix`, `precision_recall_fscore_support` and
/// `f1_score(average="macro")`, with the three classes as `labels`. The `-` among the answers below
/// is a case that got no valid answer.
#[tokio::test]
async fn class_scores_agree_with_scikit_learn() {
    let name = |letter: char| match letter {
        'b' => "billing",
        't' => "technical",
        'o' => "other",
        _ => "no such category",
    };

    // The first text has the labels, and the second the answers.
    let pairs = "bbbbbbbbtttttttooooo"
        .chars()
        .zip("bbbbbbtottttbb-oobbt".chars());
    let rows =
        pairs.map(|(label, answer)| (ticket(name(answer), None), json!({"category": name(label)})));

    let summary = run(Eval::new("classes", cases::<Ticket>(rows)))
        .await
        .summary();

    let confusion = &summary.overall.confusions[0];
    assert_eq!(confusion.classes, ["billing", "other", "technical"]);
    assert_eq!(confusion.counts, [[6, 1, 1, 0], [2, 2, 1, 0], [2, 0, 4, 1]]);

    let references = [
        ("precision.category.billing", 0.6),
        ("precision.category.other", 0.666_666_666_667),
        ("precision.category.technical", 0.666_666_666_667),
        ("recall.category.billing", 0.75),
        ("recall.category.other", 0.4),
        ("recall.category.technical", 0.571_428_571_429),
        ("f1.category.billing", 0.666_666_666_667),
        ("f1.category.other", 0.5),
        ("f1.category.technical", 0.615_384_615_385),
        ("f1.category", 0.594_017_094_017),
    ];

    for (name, reference) in references {
        let metric = summary.metric(name).unwrap();
        assert_close(metric.value, reference);

        let (low, high) = metric.interval.unwrap();
        assert!(
            0.0 < low && low < reference && reference < high && high < 1.0,
            "{name}: {metric}"
        );
    }
}

/// The references are from `brier_score_loss` and `calibration_curve(n_bins=10)`. The calibration
/// error is the curve's weighted mean gap.
#[tokio::test]
async fn calibration_agrees_with_scikit_learn() {
    // The last confidence is off the scale, and is not given to scikit-learn.
    let confidences = [
        0.05, 0.15, 0.3, 0.35, 0.5, 0.55, 0.6, 0.8, 0.8, 0.85, 0.9, 0.95, 0.95, 1.0, 95.0,
    ];
    // A 1 marks each answer that is right.
    let rows = confidences
        .into_iter()
        .zip("001001110111011".chars())
        .map(|(confidence, right)| {
            let category = if right == '1' { "billing" } else { "other" };
            let reply = json!({"category": category, "order_id": null, "confidence": confidence});
            (reply.to_string(), json!({"category": "billing"}))
        });

    let summary = run(Eval::new("calibration", cases::<Ticket>(rows)).confidence("confidence"))
        .await
        .summary();

    assert_close(
        summary.metric("calibration.brier").unwrap().value,
        0.204_821_428_571,
    );
    assert_close(
        summary.metric("calibration.ece").unwrap().value,
        0.310_714_285_714,
    );
    assert_close(
        summary.metric("calibration.coverage").unwrap().value,
        14.0 / 15.0,
    );

    let mean_confidences = [
        0.05,
        0.15,
        0.3,
        0.35,
        0.5,
        0.575,
        0.8,
        0.875,
        0.966_666_666_667,
    ];
    let shares_correct = [0.0, 0.0, 1.0, 0.0, 0.0, 1.0, 0.5, 1.0, 0.666_666_666_667];

    assert_eq!(summary.overall.calibration.len(), mean_confidences.len());

    for (index, bin) in summary.overall.calibration.iter().enumerate() {
        assert_close(bin.confidence, mean_confidences[index]);
        assert_close(bin.correct.value, shares_correct[index]);
    }
}

/// The references are from `mcnemar(table, exact=True)`.
#[tokio::test]
async fn paired_p_values_agree_with_statsmodels() {
    // Each row is the cases that became right, those that became wrong, and the p-value.
    let references = [
        (0, 0, 1.0),
        (1, 9, 0.021_484_375),
        (3, 5, 0.726_562_5),
        (4, 4, 1.0),
        (520, 600, 0.018_207_019_279),
    ];

    for (fixed, broken, p_value) in references {
        let before = [vec![false; fixed], vec![true; broken], vec![true, false]].concat();
        let after = [vec![true; fixed], vec![false; broken], vec![true, false]].concat();
        let comparison = run_with_verdicts(&before)
            .await
            .compare(&run_with_verdicts(&after).await)
            .unwrap();
        let correct = comparison.metric("correct").unwrap();
        assert_eq!(
            (correct.fixed, correct.broken, comparison.flips.len()),
            (fixed, broken, fixed + broken)
        );
        assert_close(correct.p_value, p_value);
        assert_eq!(correct.is_worse(), p_value < 0.05);
    }
}

/// The references are from `numpy.percentile(latencies, [50, 95])`.
#[tokio::test]
async fn latency_percentiles_agree_with_numpy() {
    let mut run = run_with_verdicts(&[true; 7]).await;

    let latencies = [120.0, 80.0, 950.0, 300.0, 45.0, 610.0, 200.0];
    for (result, latency) in run.results.iter_mut().zip(latencies) {
        result.latency_ms = latency;
    }

    assert_close(run.summary().metric("latency.p50").unwrap().value, 200.0);
    assert_close(run.summary().metric("latency.p95").unwrap().value, 848.0);
}
