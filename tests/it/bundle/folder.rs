//! Tests reading a bundle from its folder, and the hash of its files.

use std::fs;
use std::sync::{Arc, Mutex};

use structout_runtime::bundle::{Bundle, BundleError, export};
use structout_runtime::model::{Message, Origin};
use structout_runtime::{AuditRecord, Error, ErrorKind};
use tempfile::TempDir;

use super::ticket_files;
use crate::support::bundles::{BundleFiles, Ticket, fixed_model};

/// Writes the files to a temporary folder, each as the bytes that `encode` makes of its text.
fn write_folder(files: &BundleFiles, encode: impl Fn(&str) -> Vec<u8>) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, text) in &files.0 {
        fs::write(folder.path().join(name), encode(text)).unwrap();
    }
    folder
}

#[tokio::test]
async fn a_folder_gives_the_prompt_and_policy_and_its_hash_is_recorded() {
    let files =
        ticket_files().with_manifest_line("model = { temperature = 0.25, max_tokens = 99 }");
    let folder = write_folder(&files, |text| text.into());
    let bundle = Bundle::open(folder.path()).unwrap();
    let model = fixed_model();
    let audited = Arc::new(Mutex::new(None));
    let sink = Arc::clone(&audited);
    let client = model.client().on_audit(move |record: &AuditRecord| {
        *sink.lock().unwrap() = record.prompt_version.clone()
    });

    let outcome = client
        .extract::<Ticket>("It is broken.")
        .bundle(&bundle)
        .run()
        .await
        .unwrap();

    let request = model.requests().remove(0);
    assert!(
        request
            .instructions
            .contains("Prompt v1 for Acme.\nBe brief.")
    );

    let Message::User(example) = &request.messages[0] else {
        panic!("the example comes first")
    };

    assert_eq!(
        (example.origin, example.text.as_str()),
        (Origin::Example, "example v1")
    );
    assert_eq!(
        (request.temperature, request.max_tokens),
        (Some(0.25), Some(99))
    );

    let version = outcome.report.prompt_version.unwrap();
    assert_eq!(
        (
            &*version.id,
            &*version.version,
            &*version.hash,
            version.degraded
        ),
        ("triage", "1", bundle.hash(), false)
    );
    assert_eq!(*audited.lock().unwrap(), Some(version));
}

#[test]
fn the_hash_ignores_how_files_were_saved_and_files_that_are_not_named() {
    let expected = ticket_files().bundle();

    // Editors differ in line endings, the byte order mark, and newlines at the end.
    let edits: [fn(&str) -> String; 5] = [
        |text| text.replace('\n', "\r\n"),
        |text| text.replace('\n', "\r"),
        |text| format!("\u{feff}{text}"),
        |text| text.trim_end().to_owned(),
        |text| format!("{text}\n\n"),
    ];

    for edit in edits {
        let folder = write_folder(
            &ticket_files().with(".DS_Store", "not in the manifest"),
            |text| edit(text).into_bytes(),
        );
        let bundle = Bundle::open(folder.path()).unwrap();
        assert_eq!(bundle.hash(), expected.hash());
        assert_eq!(
            bundle.instructions().unwrap(),
            "Prompt v1 for Acme.\nBe brief."
        );
    }
}

#[test]
fn every_file_counts_in_the_hash() {
    let files = ticket_files()
        .with_refund_tool()
        .with_manifest_line(r#"evaluation = "cases.jsonl""#)
        .with("cases.jsonl", "{}\n");

    for (name, text) in &files.0 {
        let edited = files.clone().with(name, &format!(" {text}"));
        assert_ne!(edited.bundle().hash(), files.bundle().hash(), "{name}");
    }
}

#[test]
fn the_error_for_a_utf16_file_names_the_file() {
    let folder = write_folder(&ticket_files(), |text| {
        format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect()
    });

    let error = Bundle::open(folder.path()).unwrap_err().to_string();

    assert!(
        error.contains("bundle.toml") && error.ends_with("save it as UTF-8"),
        "{error}"
    );
}

#[test]
fn an_unreadable_file_is_a_storage_error_and_a_missing_one_a_config_error() {
    let folder = write_folder(&ticket_files(), |text| text.into());
    let output = folder.path().join("output.json");
    let kind = |error: BundleError| {
        assert!(error.to_string().contains("output.json"), "{error}");

        Error::from(error).kind()
    };

    fs::remove_file(&output).unwrap();
    assert_eq!(
        kind(Bundle::open(folder.path()).unwrap_err()),
        ErrorKind::Config
    );

    // A folder in the file's place can be neither read nor replaced, even by root.
    fs::create_dir(&output).unwrap();
    assert_eq!(
        kind(Bundle::open(folder.path()).unwrap_err()),
        ErrorKind::Storage
    );
    assert_eq!(
        kind(export::<Ticket>(&output).unwrap_err()),
        ErrorKind::Storage
    );
}

#[test]
fn a_malformed_bundle_names_the_cause() {
    let with_manifest_edit = |from: &str, to: &str| {
        ticket_files().with(
            "bundle.toml",
            &ticket_files().0["bundle.toml"].replace(from, to),
        )
    };
    let cases = [
        (
            with_manifest_edit("format = 1", "format = 2\nnew_key = 1"),
            "bundle.toml: this has format version 2",
        ),
        (
            with_manifest_edit("format = 1", "format = 0"),
            "versions start at 1",
        ),
        (
            ticket_files().with("output.json", r#"{"format": 2}"#),
            "output.json: this has format version 2",
        ),
        (
            with_manifest_edit("\"1\"", "1.10"),
            "put the version in quotes",
        ),
        (with_manifest_edit("triage", "a/b"), "the id must be"),
        (
            ticket_files().with_manifest_line("temprature = 1"),
            "temprature",
        ),
        (
            ticket_files().with_manifest_line(r#"model = { id = "large" }"#),
            "provider:model",
        ),
        (
            ticket_files().with_manifest_line(r#"includes = ["../other.jinja"]"#),
            "inside the bundle's folder",
        ),
        (
            ticket_files().with_manifest_line(r#"includes = ["/other.jinja"]"#),
            "inside the bundle's folder",
        ),
        (
            ticket_files().with_manifest_line(r#"includes = ["tone.jinja"]"#),
            "tone.jinja: the file is missing",
        ),
        (
            ticket_files().with("instructions.jinja", "{% if %}"),
            "instructions.jinja: syntax error",
        ),
        (
            ticket_files().with("examples.jsonl", "\n{\"input\": \"a\"}"),
            "missing field `output` at line 2",
        ),
        (
            ticket_files().with("examples.jsonl", r#"[{"input": "a", "output": {}}]"#),
            "write one case a line",
        ),
        (ticket_files().with("output.json", "{}"), "bundle::export"),
    ];

    for (files, cause) in cases {
        let error = Bundle::from_files(files.0).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }

    // A whole number needs no quotes.
    assert_eq!(with_manifest_edit("\"1\"", "7").bundle().version(), "7");
}
