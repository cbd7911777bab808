//! Tests bundles as folders, with no database.

use std::fs;
use std::sync::{Arc, Mutex};

use structout_runtime::bundle::{Bundle, BundleError, export};
use structout_runtime::model::{Message, Origin};
use structout_runtime::{AuditRecord, Error, ErrorKind, Tool, ToolError, llm_output};
use tempfile::TempDir;

use crate::support::bundles::{BundleFiles, Refund, Ticket, WiderTicket, fixed_model};

/// Returns the files of version 1, bound to `Ticket`.
fn files() -> BundleFiles {
    BundleFiles::of::<Ticket>("1")
}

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
    let files = files().with_manifest_line("model = { temperature = 0.25, max_tokens = 99 }");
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
    let expected = files().bundle();
    let editors: [fn(&str) -> String; 5] = [
        |text| text.replace('\n', "\r\n"),
        |text| text.replace('\n', "\r"),
        |text| format!("\u{feff}{text}"),
        |text| text.trim_end().to_owned(),
        |text| format!("{text}\n\n"),
    ];

    for edit in editors {
        let folder = write_folder(&files().with(".DS_Store", "litter"), |text| {
            edit(text).into_bytes()
        });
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
    let files = files()
        .with_refund_tool()
        .with_manifest_line(r#"evaluation = "cases.jsonl""#)
        .with("cases.jsonl", "{}\n");

    for (name, text) in &files.0 {
        assert_ne!(
            files
                .clone()
                .with(name, &format!(" {text}"))
                .bundle()
                .hash(),
            files.bundle().hash(),
            "{name}"
        );
    }
}

#[test]
fn a_file_in_another_encoding_is_named() {
    let folder = write_folder(&files(), |text| {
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
    let folder = write_folder(&files(), |text| text.into());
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
        files().with("bundle.toml", &files().0["bundle.toml"].replace(from, to))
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
            files().with("output.json", r#"{"format": 2}"#),
            "output.json: this has format version 2",
        ),
        (
            with_manifest_edit("\"1\"", "1.10"),
            "put the version in quotes",
        ),
        (with_manifest_edit("triage", "a/b"), "the id must be"),
        (files().with_manifest_line("temprature = 1"), "temprature"),
        (
            files().with_manifest_line(r#"model = { id = "large" }"#),
            "provider:model",
        ),
        (
            files().with_manifest_line(r#"includes = ["../other.jinja"]"#),
            "inside the bundle's folder",
        ),
        (
            files().with_manifest_line(r#"includes = ["/other.jinja"]"#),
            "inside the bundle's folder",
        ),
        (
            files().with_manifest_line(r#"includes = ["tone.jinja"]"#),
            "tone.jinja: the file is missing",
        ),
        (
            files().with("instructions.jinja", "{% if %}"),
            "instructions.jinja: syntax error",
        ),
        (
            files().with("examples.jsonl", "\n{\"input\": \"a\"}"),
            "missing field `output` at line 2",
        ),
        (
            files().with("examples.jsonl", r#"[{"input": "a", "output": {}}]"#),
            "write one case a line",
        ),
        (files().with("output.json", "{}"), "bundle::export"),
    ];

    for (files, cause) in cases {
        let error = Bundle::from_files(files.0).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }

    assert_eq!(with_manifest_edit("\"1\"", "7").bundle().version(), "7");
}

#[test]
fn each_static_check_finds_its_problem() {
    let key = format!("sk-{}", "a1".repeat(16));
    let prompt = |text: &str| files().with("instructions.jinja", text);
    let example = |input: &str, urgency: u8| {
        files().with(
            "examples.jsonl",
            &format!(r#"{{"input": "{input}", "output": {{"urgency": {urgency}}}}}"#),
        )
    };
    let cases = [
        (
            prompt("{% if not shop %}{{ tone }}{% endif %}"),
            "`tone` is not under [variables]",
        ),
        (prompt("{% include 'tone.jinja' %}"), "tone.jinja"),
        (
            prompt("{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}"),
            "fuel",
        ),
        (example("a", 9), "examples.jsonl: case 1, output/urgency"),
        (
            files()
                .with_manifest_line(r#"evaluation = "set.csv""#)
                .with("set.csv", "input,urgency"),
            "JSON Lines",
        ),
        (
            files().with_manifest_line("max_prompt_bytes = 40"),
            "max_prompt_bytes is 40",
        ),
        (
            prompt(&format!("Hello.\nUse {key}.")),
            "line 2 seems to hold an API key",
        ),
        (
            example(&format!("my key:\\n{key}"), 1),
            "line 1 seems to hold an API key",
        ),
        (
            prompt("Read postgres://app:pa55word@db/shop"),
            "a password in a URL",
        ),
    ];

    for (files, cause) in cases {
        let problems: Vec<String> = files
            .bundle()
            .check()
            .iter()
            .map(ToString::to_string)
            .collect();
        assert!(
            matches!(&problems[..], [only] if only.contains(cause) && !only.contains(&key)),
            "{problems:?}"
        );
    }

    assert_eq!(
        prompt(&key)
            .with_manifest_line(&format!("not_secret = [\"{key}\"]"))
            .bundle()
            .check(),
        []
    );
    assert_eq!(
        prompt("Never ask for a password. Make a risk-based-assessment-of-the-case.")
            .bundle()
            .check()
            .len(),
        0
    );
}

#[test]
fn a_variable_is_data_and_never_template_source() {
    let files = files()
        .with_manifest_line(r#"includes = ["shop.html"]"#)
        .with("instructions.jinja", "For {% include 'shop.html' %}.")
        .with("shop.html", "{{ shop }}");

    assert_eq!(files.bundle().check(), []);
    let bundle = files.bundle().variable("shop", "<B&Q> {{ 7 * 7 }}");
    assert_eq!(bundle.instructions().unwrap(), "For <B&Q> {{ 7 * 7 }}.");
    assert_eq!(bundle.hash(), files.bundle().hash());
}

#[tokio::test]
async fn a_bundle_that_does_not_fit_fails_before_any_request() {
    #[llm_output(name = "refund")]
    struct PartialRefund {
        order: String,
        cents: u32,
    }

    let model = fixed_model();
    let ticket = || model.client().extract::<Ticket>("Help.");
    let refund =
        || Tool::read_only(|refund: Refund, _| async move { Ok::<_, ToolError>(refund.order) });
    let partial = Tool::read_only(|refund: PartialRefund, _| async move {
        Ok::<_, ToolError>((refund.order, refund.cents))
    });
    let with_tool = files().with_refund_tool().bundle();
    let cases = [
        (
            ticket().bundle(&BundleFiles::of::<WiderTicket>("1").bundle()),
            "export the type again",
        ),
        (ticket().bundle(&with_tool), "which the run does not have"),
        (
            ticket().bundle(&with_tool).tool(partial),
            "the structure of the tool `refund` differs",
        ),
        (
            ticket().bundle(&files().bundle()).tool(refund()),
            "not under `tools`",
        ),
        (
            ticket().bundle(&files().bundle().variable("shoop", "Acme")),
            "`shoop`",
        ),
        (
            ticket()
                .bundle(&files().bundle())
                .bundle(&BundleFiles::of::<Ticket>("2").bundle()),
            "already has a bundle",
        ),
    ];

    for (extract, cause) in cases {
        let error = extract.await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Config);
        assert!(error.to_string().contains(cause), "{error}");
    }

    assert!(model.requests().is_empty());
    assert_eq!(
        ticket()
            .bundle(&with_tool)
            .tool(refund())
            .await
            .unwrap()
            .urgency,
        2
    );
}

#[tokio::test]
async fn descriptions_are_not_part_of_the_structure() {
    /// A ticket, explained.
    #[llm_output]
    struct Described {
        /// 3 is the most urgent.
        #[llm(range(min = 1, max = 3))]
        urgency: u8,
    }

    let ticket = fixed_model()
        .client()
        .extract::<Described>("Help.")
        .bundle(&files().bundle())
        .await
        .unwrap();
    assert_eq!(ticket.urgency, 2);
}
