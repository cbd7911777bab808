//! The crate-private methods by which evaluations and bundles inspect and adjust a call.
//!
//! A bundle is a published version of a prompt and its settings. A contract describes a type as it
//! looks in JSON.

use structout_core::schema::SharedContract;

use super::{Extract, identity};
use crate::LlmOutput;
#[cfg(feature = "bundle")]
use crate::schema::{Dialect, Schema, ToolDefinition};

impl<T: LlmOutput + Send> Extract<T> {
    /// Returns the answer's schema before the call's choices narrow it, to compare with a bundle's.
    #[cfg(feature = "bundle")]
    pub(crate) fn answer_schema(&self) -> &Schema {
        self.job.task.contract.schema(Dialect::OpenAi)
    }

    /// Returns the call's tools, without the one that gives the answer. The router needs them to
    /// tell which bundles fit the call.
    #[cfg(all(feature = "bundle", any(feature = "sqlite", feature = "postgres")))]
    pub(crate) fn tool_definitions(&self) -> Vec<ToolDefinition> {
        self.job.task.definitions(Dialect::OpenAi)
    }

    /// Returns the answer's contract, with which the router compares a shadow run's answer to the
    /// live one.
    #[cfg(all(feature = "bundle", any(feature = "sqlite", feature = "postgres")))]
    pub(crate) fn contract(&self) -> SharedContract {
        self.job.task.contract.clone()
    }

    /// Returns the contract of each tool's arguments, with which an evaluation reads the tool
    /// calls.
    pub(crate) fn tool_contracts(&self) -> Vec<SharedContract> {
        self.job
            .task
            .tools
            .iter()
            .map(|tool| tool.contract.clone())
            .collect()
    }

    /// Returns the hashes that an evaluation's journal knows the call by, with a space between them.
    pub(crate) fn settings_digest(&self) -> String {
        let [settings, circumstances] =
            [identity::evaluation_digest, identity::circumstances_digest]
                .map(|digest| digest(&self.job));
        format!("{settings} {circumstances}")
    }

    /// Returns the hash that a threshold found with this call is tied to, if the call measures a
    /// confidence.
    pub(crate) fn prompt_digest(&self) -> Option<String> {
        self.job
            .task
            .settings
            .confidence
            .then(|| identity::prompt_digest(&self.job))
    }

    /// Makes a shadow run's model read the input and the tools' results only through `redact`. The
    /// history and the attachments are dropped.
    #[cfg(all(feature = "bundle", any(feature = "sqlite", feature = "postgres")))]
    pub(crate) fn with_redactor(mut self, redact: &crate::tool::redacted::Redactor) -> Self {
        for tool in &mut self.job.tools {
            let redacted = crate::tool::redacted::Redacted {
                tool: tool.clone(),
                redact: redact.clone(),
            };
            *tool = std::sync::Arc::new(redacted);
        }
        self.map_text(&**redact)
    }

    /// Makes the run record its calls of tools that have side effects, and not make them.
    pub(crate) fn dry_run(mut self) -> Self {
        self.job.task.is_dry_run = true;
        self
    }

    /// Keeps the case that is being evaluated out of the examples, where the model would see its
    /// answer. Returns true if a fixed example has its input.
    pub(crate) fn hold_out(&mut self, id: &str, input: &str) -> bool {
        let held_out = self
            .job
            .input
            .held_out
            .insert(crate::examples::HeldOutCase::new(id, input));
        self.job
            .input
            .examples
            .iter()
            .any(|(example, _)| held_out.has_input(example))
    }

    /// Gives the call the structural fingerprint that its bundle is bound to, which is a hash of
    /// the answer's schema without its descriptions.
    #[cfg(feature = "bundle")]
    pub(crate) fn bound_to(mut self, structure: &str) -> Self {
        self.job.structure = Some(structure.to_owned());
        self
    }

    /// Sets the bundle's fallback models, which come before the client's own.
    #[cfg(feature = "bundle")]
    pub(crate) fn fallback_models(mut self, models: &[String]) -> Self {
        self.job.task.settings.fallback_models = models.to_vec();
        self
    }

    /// Gives a bundle's descriptions to the tool named `tool`, or to the answer if that name is
    /// empty.
    #[cfg(feature = "bundle")]
    pub(crate) fn pin_descriptions(
        mut self,
        tool: &str,
        descriptions: &structout_core::contract::Descriptions,
    ) -> Self {
        self.job
            .task
            .settings
            .pinned_descriptions
            .insert(tool.to_owned(), descriptions.clone());
        self.job.task.apply_pinned_descriptions();
        self
    }

    /// Returns the checkpoint that the call resumes from.
    #[cfg(feature = "bundle")]
    pub(crate) fn resumed_from(&self) -> Option<&crate::Checkpoint> {
        self.job.resume.as_deref()
    }

    /// Returns true if a bundle has been applied. Nothing else sets a precondition.
    #[cfg(feature = "bundle")]
    pub(crate) fn has_bundle(&self) -> bool {
        !self.job.preconditions.is_empty()
    }

    /// Adds a test that the answer's schema and the tools have to pass before any request.
    #[cfg(feature = "bundle")]
    pub(crate) fn precondition(
        mut self,
        holds: impl Fn(&Schema, &[ToolDefinition]) -> Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        self.job.preconditions.push(std::sync::Arc::new(holds));
        self
    }
}
