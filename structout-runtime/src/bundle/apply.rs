//! Puts a bundle to use in a run.

use super::export::tool_structures;
use super::manifest::MANIFEST;
use super::{Bundle, BundleError};
use crate::schema::{Schema, ToolDefinition};
use crate::{Extract, LlmOutput, PromptVersion};

impl Bundle {
    /// Overrides a variable that the manifest declares. The value ends up in the instructions, so it must be a
    /// `'static` string: users' text is not one. Pass that as the input, or with [`Extract::context`].
    #[must_use]
    pub fn variable(&self, name: &str, value: &'static str) -> Self {
        self.trusted_variable(name, value)
    }

    /// Like [`Bundle::variable`], for a value made at run time, such as today's date. The model takes it as an
    /// instruction: never pass text that a user, a document or a tool wrote.
    #[must_use]
    pub fn trusted_variable(&self, name: &str, value: impl Into<String>) -> Self {
        let mut bundle = self.clone();
        bundle.variables.insert(name.to_owned(), value.into());
        bundle
    }

    /// The instructions as the model reads them.
    ///
    /// # Errors
    /// If a variable is undeclared, the template fails, or the prompt is over the manifest's size limit.
    pub fn instructions(&self) -> Result<String, BundleError> {
        self.render()
            .map_err(|why| BundleError::in_file(&self.contents.manifest.instructions, why))
    }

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

    fn fits(&self, output: &Schema, tools: &[ToolDefinition]) -> Result<(), String> {
        let bound = &self.contents.output.structure;
        let found = output.structural_fingerprint();
        if !self.contents.output.is_for(output) {
            return Err(format!(
                "it is bound to the structure {bound}, but `{}` has {found}; export the type again",
                output.name()
            ));
        }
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

    pub(super) fn pin(&self) -> PromptVersion {
        PromptVersion::new(self.id(), self.version(), self.hash())
    }
}

impl<T: LlmOutput + Send> Extract<T> {
    /// Takes the instructions, examples, thresholds and model policy from a bundle, and records its id, version and hash
    /// in the report, the audit record and any checkpoint.
    ///
    /// If the structure of `T` or of the run's tools is not the one that the bundle is bound to, the run fails with
    /// [`ErrorKind::Config`](crate::ErrorKind::Config) before any request. So does a second bundle. A resumed run
    /// keeps the prompt that it paused with, and ignores this one.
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
        let bound = bundle.clone();
        self = self
            .prompt_version(bundle.pin())
            .bound_to(&bundle.contents.output.structure)
            .precondition(move |answer: &Schema, tools: &[ToolDefinition]| {
                let usable = match &unusable {
                    Some(why) => Err(why.clone()),
                    None => bound.fits(answer, tools),
                };
                usable.map_err(|why| {
                    format!(
                        "the bundle {}@{} cannot be used: {why}",
                        bound.id(),
                        bound.version()
                    )
                })
            });
        if bundle.contents.manifest.pin_descriptions {
            let (output, tools) = (&bundle.contents.output, &bundle.contents.tool_bindings);
            // An export that is run without its type has the file's descriptions already, under other paths.
            let is_typed = self.answer_schema().structural_fingerprint() == output.structure;
            let tools = tools.iter().map(|tool| (tool.name.as_str(), tool));
            for (name, binding) in tools.chain(is_typed.then_some(("", output))) {
                if let Some(descriptions) = &binding.descriptions {
                    self = self.pin_descriptions(name, descriptions);
                }
            }
        }
        // Examples for another structure would fail too, and hide the cause.
        if bundle.contents.output.is_for(self.answer_schema()) {
            for example in &bundle.contents.examples {
                self = self.example_json(example.input.as_str(), &example.output);
            }
        }
        if let Some((pool, count)) = &bundle.contents.pool {
            self = self.examples_from(pool, *count);
        }
        for threshold in &bundle.contents.thresholds {
            self = self.review_below(threshold);
        }

        let policy = &bundle.contents.manifest.model;
        if let Some(id) = &policy.id {
            self = self.model(id.as_str());
        }
        self = self.fallback_models(&policy.fallbacks);
        if let Some(mode) = policy.mode {
            self = self.mode(mode);
        }
        if let Some(temperature) = policy.temperature {
            self = self.temperature(temperature);
        }
        if let Some(effort) = policy.reasoning {
            self = self.reasoning(effort);
        }
        if let Some(max_tokens) = policy.max_tokens {
            self = self.max_tokens(max_tokens);
        }
        if let Some(reasks) = policy.reasks {
            self = self.reasks(reasks.into());
        }
        if let Some(votes) = policy.votes {
            self = self.votes(votes);
        }
        self
    }
}
