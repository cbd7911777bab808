//! Saving, loading and resuming runs.

use std::error::Error as _;
use std::io::Write;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::json;
use structout_runtime::eval::{Case, Eval, Run};
use structout_runtime::model::{Failure, Request};
use structout_runtime::testing::Scripted;
use structout_runtime::{Batch, ErrorKind, Extract};

use super::metric_value;
use crate::support::evaluations::{Ticket, cases, reply_from_script, ticket};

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
async fn an_interrupted_run_resumes_past_a_half_written_journal_line() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("new/run.json");
    let journal = folder.path().join("new/run.json.partial");
    start_and_interrupt(&path).await;

    // The last line of the journal ends in the middle of a character, as after a crash.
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
                .contains("another model, address, prompt, context or request setting"),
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
async fn a_run_lost_to_an_outage_is_not_saved_and_cannot_be_a_baseline() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.json");
    let is_down = AtomicBool::new(false);
    let model = Scripted::from_fn(reply_from_script);
    let eval = || {
        Eval::new(
            "outage",
            cases::<Ticket>((0..20).map(|_| (ticket("other", None), json!({"category": "other"})))),
        )
    };
    let call = |case: &Case| {
        // The outage hits the ten cases whose ids have two digits.
        let is_lost = is_down.load(Ordering::Relaxed) && case.id.len() > 1;
        model
            .client()
            .extract(if is_lost { "down" } else { &case.input })
            .retries(0)
    };
    let good = eval().save(&path).run(call).await.unwrap();

    is_down.store(true, Ordering::Relaxed);
    let error = eval().save(&path).run(call).await.unwrap_err();

    assert!(
        error
            .to_string()
            .contains("10 of its 20 cases were lost to an outage"),
        "{error}"
    );
    assert_eq!(Run::load(&path).unwrap().unix_ms, good.unix_ms);

    let error = eval().run(call).await.unwrap().compare(&good).unwrap_err();
    assert!(
        error.to_string().starts_with("the baseline is unfinished"),
        "{error}"
    );

    is_down.store(false, Ordering::Relaxed);
    let before = model.requests().len();
    let resumed = eval().save(&path).run(call).await.unwrap();

    assert_eq!(metric_value(&resumed, "correct"), 1.0);
    assert_eq!(model.requests().len() - before, 10);
}
