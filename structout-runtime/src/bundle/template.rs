//! Instruction templates. A variable's value is passed as data, and never becomes template source.

use std::collections::{BTreeMap, BTreeSet};

use minijinja::{AutoEscape, Environment, UndefinedBehavior, Value};

use super::error::BundleError;
use super::manifest::Manifest;

/// The most steps that one rendering may take.
const FUEL: u64 = 1_000_000;

/// A bundle's compiled Jinja templates.
pub(super) struct Templates(Environment<'static>);

impl Templates {
    pub(super) fn compile(
        manifest: &Manifest,
        files: &BTreeMap<String, String>,
    ) -> Result<Self, BundleError> {
        let mut environment = Environment::new();
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.set_auto_escape_callback(|_| AutoEscape::None);
        environment.set_fuel(Some(FUEL));

        for name in manifest.templates() {
            environment
                .add_template_owned(name.clone(), files[name].clone())
                .map_err(|error| BundleError::invalid_file(name, error))?;
        }
        Ok(Self(environment))
    }

    /// Renders the template `name`. The error is the message of the failure and of all its causes.
    pub(super) fn render(
        &self,
        name: &str,
        variables: BTreeMap<String, String>,
    ) -> Result<String, String> {
        let template = self
            .0
            .get_template(name)
            .map_err(|error| error.to_string())?;

        template.render(Value::from(variables)).map_err(|error| {
            // A failure inside an included template is the source of the error at the `include`.
            let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |&cause| {
                cause.source()
            });
            causes
                .map(|cause| cause.to_string())
                .collect::<Vec<_>>()
                .join(": ")
        })
    }

    /// Returns the variables that a template reads, on any branch.
    pub(super) fn variables(&self, name: &str) -> BTreeSet<String> {
        let read = self
            .0
            .get_template(name)
            .map(|template| template.undeclared_variables(false));
        let is_built_in = |variable: &String| {
            self.0
                .globals()
                .any(|(global, _)| global == variable.as_str())
        };
        read.unwrap_or_default()
            .into_iter()
            .filter(|variable| !is_built_in(variable))
            .collect()
    }
}
