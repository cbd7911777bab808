//! The static checks: what can be known about a bundle without a model or a Rust type.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::contents::{Bundle, Contents};
use super::export::BoundSchema;
use super::manifest::MANIFEST;
use super::problem::Problem;
use super::secrets::find_secrets;
use super::typo::suggest_name;

impl Bundle {
    /// Runs the [static checks](crate::guide::bundles#static-checks), and returns the problems that
    /// they find.
    #[must_use]
    pub fn check(&self) -> Vec<Problem> {
        let contents = &*self.contents;
        let mut problems = undeclared_variables(contents);
        // An undeclared variable fails the rendering too, and would be reported twice.
        if problems.is_empty() {
            let file = &contents.manifest.instructions;
            match self.render() {
                Err(why) => problems.push(Problem::new(file, why)),
                Ok(text) if text.trim().is_empty() => {
                    problems.push(Problem::new(file, "the instructions are empty"))
                }
                Ok(_) => {}
            }
        }

        problems.extend(misspelt_providers(contents));
        problems.extend(conflict_markers(contents));
        problems.extend(edited_exports(contents));
        problems.extend(invalid_examples(contents));
        if let Some(file) = &contents.manifest.evaluation
            && let Some(Err(why)) = self.evaluation_inputs()
        {
            problems.push(Problem::new(file, why));
        }
        problems.extend(find_secrets(contents));
        problems
    }

    /// Returns the [`canonical_input`] of each case in the evaluation set, sorted, or `None` if
    /// there is no set. The set's labels are left out, because they can only be read with the Rust
    /// type.
    pub(super) fn evaluation_inputs(&self) -> Option<Result<Vec<String>, String>> {
        self.evaluation().map(sorted_inputs)
    }
}

/// Returns one text for a case's input, history and context documents, with which the registry
/// tells whether a gate's run used the bundle's evaluation set.
pub(super) fn canonical_input(
    input: &str,
    history: &[Value],
    context: &BTreeMap<String, String>,
) -> String {
    let mut all = json!([input.trim(), history, context]);
    all.sort_all_objects();
    all.to_string()
}

/// Reads an evaluation set in JSON Lines, and returns the canonical input of each case, sorted.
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

        // An evaluation ignores a history that is not a list of messages, and a context that is not
        // an object of texts. They are ignored here too, so that the inputs compare equal.
        let history = match case.history.as_array() {
            Some(turns) if case.history[0].get("role").is_some() => turns.as_slice(),
            _ => &[],
        };
        let context = BTreeMap::deserialize(&case.context).unwrap_or_default();
        inputs.push(canonical_input(&case.input, history, &context));
    }

    if inputs.is_empty() {
        return Err("the evaluation set has no cases".to_owned());
    }
    inputs.sort();
    Ok(inputs)
}

/// Finds the variables that a template reads and the manifest does not declare.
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

/// Finds provider names that look like a typo of a built-in one. A name that is like none of them
/// may be an application's own.
fn misspelt_providers(contents: &Contents) -> Vec<Problem> {
    let policy = &contents.manifest.model;
    let mut problems = Vec::new();
    for id in policy.id.iter().chain(&policy.fallbacks) {
        let Some((provider, _)) = id.split_once(':') else {
            continue;
        };
        if policy.own_providers.iter().any(|own| own == provider) {
            continue;
        }
        if let Some(meant) = suggest_name(provider, crate::provider::names()) {
            let message = format!(
                "there is no provider {provider:?}; write `{meant}`, or list it under \
                 model.own_providers"
            );
            problems.push(Problem::new(MANIFEST, message));
        }
    }
    problems
}

/// Finds the files that still hold the markers of a merge conflict.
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

/// Finds the files of exported Rust types whose checksum no longer matches.
fn edited_exports(contents: &Contents) -> Vec<Problem> {
    let message = "it has been edited since it was exported; change the type, and export it again";
    contents
        .bindings()
        .filter(|(_, binding)| binding.is_edited)
        .map(|(file, _)| Problem::new(file, message))
        .collect()
}

/// Finds the few-shot examples whose output does not fit the bundle's schema.
fn invalid_examples(contents: &Contents) -> Vec<Problem> {
    match &contents.output.schema {
        BoundSchema::Plain(output) => {
            validate_examples(contents, |value| match output.reply_for(value) {
                Ok(_) => Vec::new(),
                Err(violations) => violations
                    .iter()
                    .map(|violation| violation.clone().under("output").to_string())
                    .collect(),
            })
        }
        BoundSchema::Exported { schema, .. } => {
            let schema = serde_json::from_str(schema.get()).unwrap_or_default();
            let validator = match jsonschema::validator_for(&schema) {
                Ok(validator) => validator,
                Err(error) => {
                    let message = format!("is not a schema: {error}");
                    return vec![Problem::new(&contents.manifest.output, message)];
                }
            };
            validate_examples(contents, |value| {
                let errors = validator.iter_errors(value);
                errors
                    .map(|error| format!("output{}: {}", error.instance_path(), error.masked()))
                    .collect()
            })
        }
    }
}

/// Makes a problem of each message that `validate` returns for an example's output.
fn validate_examples(
    contents: &Contents,
    validate: impl Fn(&Value) -> Vec<String>,
) -> Vec<Problem> {
    let file = contents.manifest.examples.as_deref().unwrap_or_default();
    let mut problems = Vec::new();
    for (index, example) in contents.examples.iter().enumerate() {
        for message in validate(&example.output) {
            problems.push(Problem::new(file, format!("case {}, {message}", index + 1)));
        }
    }
    problems
}
