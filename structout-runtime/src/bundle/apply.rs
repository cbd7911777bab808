//! Applies a bundle to a call: renders its instructions, and sets its examples and model policy.

use super::contents::{Bundle, Contents};
use super::error::BundleError;
use super::export::tool_structures;
use super::manifest::{MANIFEST, ModelPolicy};
use crate::schema::{Schema, ToolDefinition};
use crate::{Extract, LlmOutput, PromptVersion};

impl Bundle {
    /// Overrides a variable that the manifest declares. The value ends up in the instructions, so
    /// it must be a `'static` string: users' text is not one. Pass that as the input, or with
    /// [`Extract::context`].
    #[must_use]
    pub fn variable(&self, name: &str, value: &'static str) -> Self {
        self.trusted_variable(name, value)
    }

    /// Like [`Bundle::variable`], for a value made at run time, such as today's date. The model
    /// takes it as an instruction: never pass text that a user, a document or a tool wrote.
    #[must_use]
    pub fn trusted_variable(&self, name: &str, value: impl Into<String>) -> Self {
        let mut bundle = self.clone();
        bundle.variables.insert(name.to_owned(), value.into());
        bundle
    }

    /// Returns the instructions as the model reads them.
    ///
    /// # Errors
    /// Fails if a variable is undeclared, the template fails, or the prompt is over the manifest's
    /// size limit.
    pub fn instructions(&self) -> Result<String, BundleError> {
        self.render()
            .map_err(|why| BundleError::invalid_file(&self.contents.manifest.instructions, why))
    }

    /// Renders the instructions with the program's variables, and checks the prompt's size.
    pub(super) fn render(&self) -> Result<String, String> {
        let manifest = &self.contents.manifest;
        let mut variables = manifest.variables.clone();
        for (name, value) in &self.variables {
            if variables.insert(name.clone(), value.clone()).is_none() {
                return Err(format!(
                    "the program sets `{name}`, which is not under [variables] in {MANIFEST}"
                ));
            }
        }

        let text = self
            .contents
            .templates
            .render(&manifest.instructions, variables)?;

        let examples = manifest
            .examples
            .as_ref()
            .and_then(|name| self.contents.files.get(name));
        let size = text.len() + examples.map_or(0, String::len);
        let limit = manifest.max_prompt_bytes;
        if size > limit {
            return Err(format!(
                "the instructions and examples are {size} bytes, but max_prompt_bytes is {limit}"
            ));
        }
        Ok(text)
    }

    /// Checks that a call's output type and tools have the structures that the bundle is bound to.
    fn check_structure(&self, output: &Schema, tools: &[ToolDefinition]) -> Result<(), String> {
        let bound = &self.contents.output.structure;
        let found = output.structural_fingerprint();
        if !self.contents.output.is_for(output) {
            return Err(format!(
                "it is bound to the structure {bound}, but `{}` has {found}; export the type again",
                output.name()
            ));
        }

        self.check_tool_structures(tools)
    }

    /// Checks that a call has exactly the tools that the bundle is bound to.
    fn check_tool_structures(&self, tools: &[ToolDefinition]) -> Result<(), String> {
        let bound = &self.contents.tools;
        let offered = tool_structures(tools);
        for (name, structure) in bound {
            match offered.get(name) {
                None => {
                    return Err(format!(
                        "it is bound to the tool `{name}`, which the run does not have"
                    ));
                }
                Some(found) if found != structure => {
                    return Err(format!(
                        "the structure of the tool `{name}` differs; export its type again"
                    ));
                }
                Some(_) => {}
            }
        }

        match offered.keys().find(|name| !bound.contains_key(*name)) {
            Some(name) => Err(format!(
                "the run has the tool `{name}`, which is not under `tools` in {MANIFEST}"
            )),
            None => Ok(()),
        }
    }

    /// Returns the id, version and hash by which a report names this bundle.
    pub(super) fn prompt_version(&self) -> PromptVersion {
        PromptVersion::new(self.id(), self.version(), self.hash())
    }
}

impl<T: LlmOutput + Send> Extract<T> {
    /// Takes the instructions, examples, thresholds, locale and model policy from a bundle, and
    /// records its id, version and hash in the report, the audit record and any checkpoint.
    ///
    /// If the structure of `T` or of the run's tools is not the one that the bundle is bound to,
    /// the run fails with [`ErrorKind::Config`](crate::ErrorKind::Config) before any request. So
    /// does a second bundle. A resumed run keeps the prompt that it paused with, and ignores this
    /// one.
    pub fn bundle(mut self, bundle: &Bundle) -> Self {
        if self.resumed_from().is_some() {
            return self;
        }

        // A builder cannot fail, so the reason is kept for the run to give.
        let mut unusable = None;
        if self.has_bundle() {
            unusable = Some("the run already has a bundle".to_owned());
        } else {
            match bundle.render() {
                Ok(text) => self = self.instructions(text),
                Err(why) => unusable = Some(why),
            }
        }

        // The structures are checked when the run starts, since tools may still be added.
        let bound = bundle.clone();
        let precondition = move |answer: &Schema, tools: &[ToolDefinition]| {
            let usable = match &unusable {
                Some(why) => Err(why.clone()),
                None => bound.check_structure(answer, tools),
            };
            usable.map_err(|why| {
                format!(
                    "the bundle {}@{} cannot be used: {why}",
                    bound.id(),
                    bound.version()
                )
            })
        };
        self = self
            .prompt_version(bundle.prompt_version())
            .bound_to(&bundle.contents.output.structure)
            .precondition(precondition);

        if bundle.contents.manifest.pin_descriptions {
            self = pin_descriptions(self, &bundle.contents);
        }
        self = add_examples(self, &bundle.contents);
        for threshold in &bundle.contents.thresholds {
            self = self.review_below(threshold);
        }
        if let Some(locale) = &bundle.contents.manifest.locale {
            self = self.locale(locale);
        }
        apply_model_policy(self, &bundle.contents.manifest.model)
    }
}

/// Makes the call use the descriptions in the bundle's files, in place of those in the Rust types.
fn pin_descriptions<T: LlmOutput + Send>(mut call: Extract<T>, contents: &Contents) -> Extract<T> {
    // A call without the Rust type takes its schema from the bundle's file, so it already has the
    // file's descriptions. The pinned descriptions' paths would not match that schema.
    let is_typed = call.answer_schema().structural_fingerprint() == contents.output.structure;

    for tool in &contents.tool_bindings {
        if let Some(descriptions) = &tool.descriptions {
            call = call.pin_descriptions(&tool.name, descriptions);
        }
    }
    if is_typed && let Some(descriptions) = &contents.output.descriptions {
        // The empty name stands for the answer.
        call = call.pin_descriptions("", descriptions);
    }
    call
}

/// Adds the bundle's fixed few-shot examples, and the pool from which more are picked by input.
fn add_examples<T: LlmOutput + Send>(mut call: Extract<T>, contents: &Contents) -> Extract<T> {
    // If the call's type is not the bundle's, the examples would not fit it, and their error would
    // hide the error about the type.
    if contents.output.is_for(call.answer_schema()) {
        for example in &contents.examples {
            call = call.example_json(example.input.as_str(), &example.output);
        }
    }
    if let Some((pool, count)) = &contents.pool {
        call = call.examples_from(pool, *count);
    }
    call
}

/// Applies each setting that the manifest's `[model]` table has.
fn apply_model_policy<T: LlmOutput + Send>(
    mut call: Extract<T>,
    policy: &ModelPolicy,
) -> Extract<T> {
    if let Some(id) = &policy.id {
        call = call.model(id.as_str());
    }
    call = call.fallback_models(&policy.fallbacks);
    if let Some(mode) = policy.mode {
        call = call.mode(mode);
    }
    if let Some(temperature) = policy.temperature {
        call = call.temperature(temperature);
    }
    if let Some(effort) = policy.reasoning {
        call = call.reasoning(effort);
    }
    if let Some(max_tokens) = policy.max_tokens {
        call = call.max_tokens(max_tokens);
    }
    if let Some(reasks) = policy.reasks {
        call = call.reasks(reasks.into());
    }
    if let Some(votes) = policy.votes {
        call = call.votes(votes);
    }
    call
}
