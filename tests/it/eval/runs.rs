//! Saving and resuming runs, gates, comparisons, and making new cases from failures and
//! corrections.

use std::error::Error as _;
use std::io::Write;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::json;
use structout_runtime::eval::{Case, Cases, Corrections, Eval, Gate, Run};
use structout_runtime::model::{Failure, Profile, Request};
use structout_runtime::testing::Scripted;
use structout_runtime::{AuditRecord, Batch, ErrorKind, Extract, PromptVersion};

use crate::support::evaluations::{
    Ticket, assert_close, cases, reply_from_script, run, run_with_verdicts, ticket,
};

/// Returns an evaluation that runs six cases one at a time, and is saved at `path`.
fn eval_of_six_cases(path: &Path) -> Eval<Ticket> {
    let rows = vec![(ticket("billing", None), json!({"category": "billing"})); 6];
    Eval::new("six", cases::<Ticket>(rows))
        .batch(Batch::new().concurrency(1))
        .save(path)
}

/// Leaves the journal of a run with four of its six cases finished.
async fn start_and_interrupt(path: &Path) {
    let sent = AtomicUsize::new(0);
    let model = Scripted::from_fn(move |request: &Request| {
        if sent.fetch_add(1, Ordering::SeqCst) < 4 {
            reply_from_script(request)
        } else {
            Err(Failure::new(ErrorKind::Quota, "out of credit"))
        }
    });
    let client = model.client();
    let error = eval_of_six_cases(path)
        .run(|case| client.extract::<Ticket>(case.input.as_str()))
        .await
        .unwrap_err();
    assert!(error.to_string().contains("out of credit"), "{error}");
    assert!(!path.exists());
}

#[tokio::test]
async fn an_interrupted_run_resumes_past_a_torn_line() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("new/run.json");
    let journal = folder.path().join("new/run.json.partial");
    start_and_interrupt(&path).await;
    std::fs::OpenOptions::new()
        .append(true)
        .open(&journal)
        .unwrap()
        .write_all(b"\n{\"case\": \"\xc3")
        .unwrap();

    let model = Scripted::from_fn(reply_from_script);
    let client = model.client();
    let progress_lines = Arc::new(Mutex::new(Vec::new()));
    let log = progress_lines.clone();
    let eval = eval_of_six_cases(&path)
        .on_progress(move |progress| log.lock().unwrap().push(progress.to_string()));

    let run = eval
        .run(|case| client.extract::<Ticket>(case.input.as_str()))
        .await
        .unwrap();

    assert_eq!(model.requests().len(), 2, "no finished case is sent again");
    assert_eq!(
        *progress_lines.lock().unwrap(),
        ["5 of 6 cases, 0 failed", "6 of 6 cases, 0 failed"]
    );

    let saved = Run::load(&path).unwrap();
    let ids: String = saved
        .results
        .iter()
        .map(|result| result.case.id.as_str())
        .collect();
    assert_eq!(
        (ids.as_str(), saved.results[0].setup.model.as_str()),
        ("012345", "scripted:model")
    );
    assert_eq!(saved.cases_fingerprint, run.cases_fingerprint);
    assert!(!journal.exists());
}

#[tokio::test]
async fn a_run_does_not_resume_with_another_prompt_or_other_settings() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.json");
    start_and_interrupt(&path).await;
    let client = Scripted::from_fn(reply_from_script).client();
    let plain = |case: &Case| client.extract::<Ticket>(case.input.as_str());

    type Change = fn(Extract<Ticket>) -> Extract<Ticket>;
    let changes: [Change; 4] = [
        |call| call.instructions("Be brief."),
        |call| call.temperature(0.5),
        |call| call.reasks(0),
        |call| call.exact(true),
    ];

    for change in changes {
        // Only the last finished case changes.
        let extract = |case: &Case| {
            if case.id == "3" {
                change(plain(case))
            } else {
                plain(case)
            }
        };
        let error = eval_of_six_cases(&path).run(extract).await.unwrap_err();
        assert!(
            error
                .to_string()
                .contains("another model, prompt or request setting"),
            "{error}"
        );
    }

    let error = eval_of_six_cases(&path)
        .score_reviews(true)
        .run(plain)
        .await
        .unwrap_err();
    assert!(
        error.to_string().contains("other cases, settings"),
        "{error}"
    );

    // The number of retries is a setting that may change.
    let resumed = eval_of_six_cases(&path)
        .run(|case| plain(case).retries(9))
        .await;
    assert_eq!(resumed.unwrap().results.len(), 6);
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
async fn a_tag_without_answers_fails_a_threshold_on_every_tag() {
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
async fn a_run_has_a_prompt_version_only_if_every_case_used_it() {
    let client = Scripted::from_fn(reply_from_script).client();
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
        // Spawning shows that the future is `Send`.
        let extracts: Vec<_> = ["0", "1"]
            .map(|id| pinned(&Case::new(id, ticket("other", None), json!({}))))
            .into();
        let task = eval.run(move |case| extracts[usize::from(case.id == "1")].clone());
        let run = tokio::spawn(task).await.unwrap().unwrap();
        assert_eq!(
            run.prompt_version().map(|version| version.hash.as_str()),
            shared
        );
    }
}

#[test]
fn a_file_that_is_not_a_run_of_this_version_is_rejected() {
    let newer = Run::from_json(r#"{"version": 2}"#).unwrap_err().to_string();
    assert_eq!(
        newer,
        "this has format version 2, and this release reads up to 1; upgrade structout"
    );

    let other = Run::from_json(r#"{"id": "a"}"#).unwrap_err();
    assert!(other.to_string().contains("not a saved run"));
}

#[tokio::test]
async fn an_error_exposes_its_source() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.json");
    let missing = Run::load(&path).unwrap_err();
    let source: &std::io::Error = missing.source().unwrap().downcast_ref().unwrap();

    assert_eq!(source.kind(), std::io::ErrorKind::NotFound);

    std::fs::write(&path, "{").unwrap();
    let damaged = Run::load(&path).unwrap_err();
    assert!(damaged.source().unwrap().is::<serde_json::Error>());

    let client = Scripted::from_fn(|_| Err(Failure::new(ErrorKind::Auth, "no key"))).client();
    let stopped = eval_of_six_cases(&path)
        .run(|case| client.extract(case.input.as_str()))
        .await
        .unwrap_err();
    let source: &structout_runtime::Error = stopped.source().unwrap().downcast_ref().unwrap();
    assert_eq!(source.kind(), ErrorKind::Auth);
}

#[tokio::test]
async fn a_journal_of_a_newer_version_is_left_as_it_is() {
    let folder = tempfile::tempdir().unwrap();
    let journal = folder.path().join("run.json.partial");
    let newer = "{\"version\": 2}\n{\"a line\": \"of another form\"}";
    std::fs::write(&journal, newer).unwrap();

    let client = Scripted::from_fn(reply_from_script).client();
    let eval = eval_of_six_cases(&folder.path().join("run.json"));

    let error = eval
        .run(|case| client.extract(case.input.as_str()))
        .await
        .unwrap_err();

    assert!(
        error
            .to_string()
            .contains("run.json.partial: this has format version 2"),
        "{error}"
    );
    assert_eq!(std::fs::read_to_string(&journal).unwrap(), newer);
}

#[tokio::test]
async fn a_good_average_does_not_hide_a_broken_tag() {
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
    assert!(!Gate::new().check(&run).passed());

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
    for bad in [
        "correct > 0.9",
        "correct >= high",
        "correct >= NaN",
        "# nothing",
    ] {
        assert!(bad.parse::<Gate>().is_err(), "{bad}");
    }
}

#[tokio::test]
async fn a_comparison_lists_flips() {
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
async fn failed_cases_export_as_a_case_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("failed.jsonl");

    let run = run_with_verdicts(&[true, false, true]).await;

    Case::save_all(&run.failed_cases(), &path).unwrap();

    let saved = Cases::<Ticket>::read(&path).unwrap();
    assert_eq!(saved.iter().collect::<Vec<_>>(), [&run.results[1].case]);
}

#[tokio::test]
async fn corrected_audit_records_become_cases() {
    let log = Arc::new(Mutex::new(Vec::<AuditRecord>::new()));
    let sink = log.clone();
    let client = Scripted::from_fn(reply_from_script)
        .client()
        .on_audit(move |record: &AuditRecord| sink.lock().unwrap().push(record.clone()));

    for _ in 0..4 {
        client
            .extract::<Ticket>(ticket("other", None))
            .await
            .unwrap();
    }

    let mut records = log.lock().unwrap().clone();
    records[0].input = Some("I was charged twice".to_owned());
    records[0].correction = Some(json!({"category": "billing", "order_id": "[redacted]"}));
    records[1].correction = Some(json!({"category": "technical"}));
    records[2].correction = Some(json!({"category": "other"}));

    let corrections = Corrections::from_audit(&records);
    assert_close(corrections.rate.unwrap().value, 0.5);
    assert_eq!((corrections.cases.len(), corrections.without_input), (1, 1));
    assert_eq!(
        corrections.cases[0].expected,
        json!({"category": "billing"})
    );
}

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
