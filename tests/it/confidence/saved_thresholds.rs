//! Saving a threshold to a file, and using it from there or from a bundle.

use std::io;

use serde_json::json;
use structout_runtime::eval::{Cases, Eval, Run};
use structout_runtime::{ErrorKind, Threshold};

use super::triage::{Triage, repeated_cases, threshold_at_0_7, urgency_model};
use crate::support::bundles::BundleFiles;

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
    let error_kind = async |files: &BundleFiles, input| {
        client
            .extract::<Triage>(input)
            .bundle(&files.bundle())
            .await
            .err()
            .map(|error| error.kind())
    };

    assert_eq!(error_kind(&files, "1@0.9").await, None);
    assert_eq!(
        error_kind(&files, "1@0.8").await,
        Some(ErrorKind::NeedsReview)
    );
    assert_eq!(
        error_kind(&files.with("instructions.jinja", "Other words."), "1@0.9").await,
        Some(ErrorKind::Config)
    );

    // A file of a later format version is refused.
    std::fs::write(
        &path,
        saved.replace(r#""version": 1"#, r#""version": 3, "more": 1"#),
    )
    .unwrap();

    assert!(
        Threshold::load(&path)
            .unwrap_err()
            .to_string()
            .contains("format version 3")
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

    // `path` is a file, so nothing can be saved under it.
    let unwritable = Threshold::from(0.5).save(path.join("inner")).unwrap_err();
    assert!(names_the_file(&unwritable), "{unwritable}");
}

/// Saved thresholds contain this hash, and would stop applying if it changed.
#[tokio::test]
async fn the_hash_of_a_prompt_never_changes() {
    assert_eq!(
        threshold_at_0_7().await.guarantee.unwrap().prompt,
        "ec0715fab04331b37291c418101d2fb0d6f3e4c31c1cf4c69c532ceb76f3bb34"
    );
}
