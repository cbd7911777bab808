//! What can be known about a bundle without a model or a Rust type.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::{Value, json};

use super::contents::Contents;
use super::export::BoundSchema;
use super::manifest::MANIFEST;
use super::near::near;
use super::{Bundle, Problem};

impl Bundle {
    /// Runs the [static checks](crate::guide::bundles#static-checks). Empty means fine.
    #[must_use]
    pub fn check(&self) -> Vec<Problem> {
        let contents = &*self.contents;
        let mut problems = undeclared_variables(contents);
        // An undeclared variable fails the rendering too, and would be reported twice.
        if problems.is_empty() {
            let why = self.render().map_or_else(Some, |text| {
                text.trim()
                    .is_empty()
                    .then(|| "the instructions are empty".to_owned())
            });
            problems.extend(why.map(|why| Problem::new(&contents.manifest.instructions, why)));
        }
        problems.extend(misspelt_providers(contents));
        problems.extend(conflict_markers(contents));
        for (file, _) in contents.bindings().filter(|(_, binding)| binding.is_edited) {
            problems.push(Problem::new(
                file,
                "it has been edited since it was exported; change the type, and export it again",
            ));
        }
        problems.extend(misfit_examples(contents));
        if let Some(file) = &contents.manifest.evaluation
            && let Some(Err(why)) = self.evaluation_inputs()
        {
            problems.push(Problem::new(file, why));
        }
        problems.extend(secrets(contents));
        problems
    }

    /// The inputs of the evaluation set, with their histories and documents, sorted. Its labels can only be read with the Rust type.
    pub(super) fn evaluation_inputs(&self) -> Option<Result<Vec<String>, String>> {
        self.evaluation().map(sorted_inputs)
    }
}

pub(super) fn whole_input(
    input: &str,
    history: &[Value],
    context: &BTreeMap<String, String>,
) -> String {
    let mut all = json!([input.trim(), history, context]);
    all.sort_all_objects();
    all.to_string()
}

fn sorted_inputs(cases: &str) -> Result<Vec<String>, String> {
    #[derive(Deserialize)]
    struct Case {
        input: String,
        #[serde(default)]
        history: Value,
        #[serde(default)]
        context: Value,
    }
    let mut inputs = Vec::new();
    for case in serde_json::Deserializer::from_str(cases).into_iter::<Case>() {
        let case = case.map_err(|error| {
            format!("{error}; an evaluation set is JSON Lines, as `Case::save_all` writes")
        })?;
        // An evaluation does not read these two in any other form.
        let history = case
            .history
            .as_array()
            .filter(|_| case.history[0].get("role").is_some());
        let context = BTreeMap::deserialize(&case.context).unwrap_or_default();
        inputs.push(whole_input(
            &case.input,
            history.map_or(&[], Vec::as_slice),
            &context,
        ));
    }
    if inputs.is_empty() {
        return Err("the evaluation set has no cases".to_owned());
    }
    inputs.sort();
    Ok(inputs)
}

fn undeclared_variables(contents: &Contents) -> Vec<Problem> {
    let mut problems = Vec::new();
    for file in contents.manifest.templates() {
        for variable in contents.templates.variables(file) {
            if !contents.manifest.variables.contains_key(&variable) {
                problems.push(Problem::new(
                    file,
                    format!("`{variable}` is not under [variables] in {MANIFEST}"),
                ));
            }
        }
    }
    problems
}

/// A name that is like none of the built-in ones may be an application's own.
fn misspelt_providers(contents: &Contents) -> Vec<Problem> {
    let policy = &contents.manifest.model;
    let mut problems = Vec::new();
    for (provider, _) in policy
        .id
        .iter()
        .chain(&policy.fallbacks)
        .filter_map(|id| id.split_once(':'))
    {
        let is_own = policy.own_providers.iter().any(|own| own == provider);
        if let Some(meant) = near(provider, crate::provider::names()).filter(|_| !is_own) {
            let message = format!(
                "there is no provider {provider:?}; write `{meant}`, or list it under model.own_providers"
            );
            problems.push(Problem::new(MANIFEST, message));
        }
    }
    problems
}

fn conflict_markers(contents: &Contents) -> Vec<Problem> {
    let is_marker = |line: &str| {
        ["<<<<<<<", ">>>>>>>"]
            .iter()
            .any(|marker| line.split(' ').next() == Some(marker))
    };
    let mut problems = Vec::new();
    for (file, text) in &contents.files {
        if let Some(index) = text.lines().position(is_marker) {
            problems.push(Problem::new(
                file,
                format!("line {} is the marker of a merge conflict", index + 1),
            ));
        }
    }
    problems
}

type Faults<'a> = dyn Fn(&Value) -> Vec<String> + 'a;

fn misfit_examples(contents: &Contents) -> Vec<Problem> {
    let faults: Box<Faults<'_>> = match &contents.output.schema {
        BoundSchema::Plain(output) => Box::new(|value| match output.reply_for(value) {
            Ok(_) => Vec::new(),
            Err(violations) => violations
                .iter()
                .map(|wrong| wrong.clone().under("output").to_string())
                .collect(),
        }),
        BoundSchema::Exported { schema, .. } => {
            let validator = match jsonschema::validator_for(
                &serde_json::from_str(schema.get()).unwrap_or_default(),
            ) {
                Ok(validator) => validator,
                Err(error) => {
                    return vec![Problem::new(
                        &contents.manifest.output,
                        format!("is not a schema: {error}"),
                    )];
                }
            };
            Box::new(move |value| {
                let errors = validator.iter_errors(value);
                errors
                    .map(|error| format!("output{}: {}", error.instance_path(), error.masked()))
                    .collect()
            })
        }
    };
    let file = contents.manifest.examples.as_deref().unwrap_or_default();
    let mut problems = Vec::new();
    for (index, example) in contents.examples.iter().enumerate() {
        for fault in faults(&example.output) {
            problems.push(Problem::new(file, format!("case {}, {fault}", index + 1)));
        }
    }
    problems
}

static SECRETS: LazyLock<Vec<(&str, Regex)>> = LazyLock::new(|| {
    let patterns = [
        ("a private key", r"-----BEGIN [A-Z ]*PRIVATE KEY"),
        (
            "an API key",
            r"\b(?:sk-|gsk_|hf_|[sr]k_live_|AIza)[A-Za-z0-9_-]{20,}",
        ),
        ("an AWS access key", r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b"),
        (
            "an access token",
            r"\b(?:gh[pousr]_|github_pat_|glpat-|xox[abprs]-|Bearer )[A-Za-z0-9_.-]{20,}",
        ),
        (
            "a JSON Web Token",
            r"\beyJ[A-Za-z0-9_-]{8,}\.eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]+",
        ),
        ("a password in a URL", r#"://[^\s/:@"]*:[^\s/@"]+@"#),
        (
            "a credential",
            r#"(?i:api[_-]?key|secret|password|token)\\?["']? *[:=] *\\?["']?[A-Za-z0-9+/_-]{20,}"#,
        ),
    ];
    patterns
        .into_iter()
        .map(|(what, pattern)| (what, Regex::new(pattern).expect("a fixed pattern")))
        .collect()
});

fn secrets(contents: &Contents) -> Vec<Problem> {
    let excused = |found: &str| {
        contents
            .manifest
            .not_secret
            .iter()
            .any(|text| text.contains(found))
    };
    let mut problems = Vec::new();
    for (file, text) in &contents.files {
        for (index, line) in text.lines().enumerate() {
            // In a JSON string, the letter of an escape would hide the start of a key that follows it.
            let line = line.replace("\\n", " ").replace("\\t", " ");
            let holds = |pattern: &Regex| {
                pattern
                    .find_iter(&line)
                    .any(|found| !excused(found.as_str()))
            };
            if let Some((what, _)) = SECRETS.iter().find(|(_, pattern)| holds(pattern)) {
                let message = format!(
                    "line {} seems to hold {what}; remove it, or list it under `not_secret` in {MANIFEST}",
                    index + 1
                );
                problems.push(Problem::new(file, message));
            }
        }
    }
    problems
}
