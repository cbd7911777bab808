//! Tests `Bundle::check`, which finds mistakes in a bundle without a request.

use super::ticket_files;
use crate::support::bundles::{BundleFiles, Ticket};

#[test]
fn each_static_check_finds_its_problem() {
    // This made-up text has the form of an API key.
    let key = format!("sk-{}", "a1".repeat(16));
    let prompt = |text: &str| ticket_files().with("instructions.jinja", text);
    let example = |input: &str, urgency: u8| {
        ticket_files().with(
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
            ticket_files()
                .with_manifest_line(r#"evaluation = "set.csv""#)
                .with("set.csv", "input,urgency"),
            "JSON Lines",
        ),
        (
            ticket_files().with_manifest_line("max_prompt_bytes = 40"),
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

    // Neither a declared non-secret nor prose with `password` and `sk-` in it is a problem.
    let declared = prompt(&key).with_manifest_line(&format!("not_secret = [\"{key}\"]"));
    let prose = prompt("Never ask for a password. Make a risk-based-assessment-of-the-case.");

    assert_eq!(declared.bundle().check(), []);
    assert_eq!(prose.bundle().check(), []);
}

#[test]
fn mistakes_in_a_bundle_fail_its_checks() {
    let good = BundleFiles::of::<Ticket>("1");
    let edited = good.0["output.json"].replace("urgency", "priority");

    for (files, cause) in [
        (
            good.clone()
                .with_manifest_line(r#"model = { id = "opnai:gpt" }"#),
            "write `openai`",
        ),
        (
            good.clone()
                .with_manifest_line(r#"model = { fallbacks = ["antropic:x"] }"#),
            "write `anthropic`",
        ),
        (
            good.clone().with("instructions.jinja", "{# to do #}\n"),
            "the instructions are empty",
        ),
        (
            good.clone().with(
                "instructions.jinja",
                "<<<<<<< HEAD\na\n=======\nb\n>>>>>>> x\n",
            ),
            "merge conflict",
        ),
        (
            good.clone().with("output.json", &edited),
            "edited since it was exported",
        ),
    ] {
        let problems = format!("{:?}", files.bundle().check());
        assert!(problems.contains(cause), "{cause}: {problems}");
    }
}

#[test]
fn a_reformatted_schema_and_a_declared_provider_pass_a_bundles_checks() {
    let good = BundleFiles::of::<Ticket>("1");
    let reformatted = serde_json::from_str::<serde_json::Value>(&good.0["output.json"])
        .unwrap()
        .to_string();
    let own = good
        .with("output.json", &reformatted)
        .with_manifest_line(r#"model = { id = "opnai:x", own_providers = ["opnai"] }"#);

    assert_eq!(own.bundle().check(), []);
}
