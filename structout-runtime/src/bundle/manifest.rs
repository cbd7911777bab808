//! Parses and validates a bundle's manifest, `bundle.toml`.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, de};
use structout_core::source::Locale;

use super::error::BundleError;
use crate::format::Version;
use crate::run::ALLOWED_VOTES;
use crate::{Effort, Mode};

/// The file name of the manifest.
pub(super) const MANIFEST: &str = "bundle.toml";
const MAX_NAME_BYTES: usize = 64;

/// The version of the manifest's format.
type Format = Version<1>;

/// The keys of `bundle.toml`, which the [guide](crate::guide::bundles) describes. The templates,
/// schemas, examples, thresholds and the evaluation set are given as file names.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Manifest {
    #[serde(rename = "format")]
    _format: Format,
    pub(super) id: String,
    #[serde(deserialize_with = "text_or_integer")]
    pub(super) version: String,
    pub(super) owner: Option<String>,
    /// True if calls use the descriptions in the bundle's files, and not those in the Rust types.
    #[serde(default)]
    pub(super) pin_descriptions: bool,
    pub(super) instructions: String,
    /// The templates that the instructions can include.
    #[serde(default)]
    pub(super) includes: Vec<String>,
    /// The exported type or the JSON Schema of the answer.
    pub(super) output: String,
    /// The exported type or the JSON Schema of each tool's arguments.
    #[serde(default)]
    pub(super) tools: Vec<String>,
    /// The few-shot examples that every call is shown.
    pub(super) examples: Option<String>,
    /// The labelled cases from which few-shot examples are picked for each input.
    pub(super) pool: Option<String>,
    /// The number of the pool's examples that a call is shown.
    pub(super) pool_examples: Option<usize>,
    /// The confidence thresholds below which an answer needs review.
    #[serde(default)]
    pub(super) thresholds: Vec<String>,
    /// The cases that a run must have used for the registry to record its gate.
    pub(super) evaluation: Option<String>,
    /// How the inputs write numbers and dates, such as `de-DE`.
    pub(super) locale: Option<String>,
    /// The size limit of the rendered instructions and the file `examples` together.
    #[serde(default = "default_max_prompt_bytes")]
    pub(super) max_prompt_bytes: usize,
    /// Texts that look like secrets, and that the static checks are to allow.
    #[serde(default)]
    pub(super) not_secret: Vec<String>,
    /// Each template variable with its default.
    #[serde(default)]
    pub(super) variables: BTreeMap<String, String>,
    #[serde(default)]
    pub(super) model: ModelPolicy,
}

/// The `[model]` table: which models a call goes to, and with which settings.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ModelPolicy {
    pub(super) id: Option<String>,
    #[serde(default)]
    pub(super) fallbacks: Vec<String>,
    /// Provider names that are intended, although they look like a typo of a built-in one.
    #[serde(default)]
    pub(super) own_providers: Vec<String>,
    pub(super) mode: Option<Mode>,
    pub(super) temperature: Option<f64>,
    pub(super) reasoning: Option<Effort>,
    pub(super) max_tokens: Option<u32>,
    pub(super) reasks: Option<u8>,
    pub(super) votes: Option<u32>,
}

fn default_max_prompt_bytes() -> usize {
    256 * 1024
}

/// Deserializes a version. A float is rejected, since `1.10` would read as `1.1`.
fn text_or_integer<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    match toml::Value::deserialize(deserializer)? {
        toml::Value::String(text) => Ok(text),
        toml::Value::Integer(number) => Ok(number.to_string()),
        _ => Err(de::Error::custom("put the version in quotes")),
    }
}

impl Manifest {
    pub(super) fn parse(text: &str) -> Result<Self, BundleError> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }

        // The format comes first, so that a newer manifest is not reported as a misspelt key.
        let Header { format } =
            toml::from_str(text).map_err(|error| BundleError::invalid_file(MANIFEST, error))?;
        Format::check(format).map_err(|why| BundleError::invalid_file(MANIFEST, why))?;

        let manifest: Self =
            toml::from_str(text).map_err(|error| BundleError::invalid_file(MANIFEST, error))?;
        manifest
            .validate()
            .map_err(|why| BundleError::invalid_file(MANIFEST, why))?;
        Ok(manifest)
    }

    fn validate(&self) -> Result<(), String> {
        validate_name("id", &self.id)?;
        validate_name("version", &self.version)?;

        let stays_inside = |file: &str| {
            !file.contains(['\\', ':']) && file.split('/').all(|part| !matches!(part, "" | ".."))
        };
        if let Some(file) = self.files().find(|file| !stays_inside(file)) {
            return Err(format!(
                "{file:?} must be a path inside the bundle's folder, written with `/`"
            ));
        }

        if self.pool_examples.is_some() && self.pool.is_none() {
            return Err("pool_examples needs a pool".into());
        }
        if let Some(locale) = &self.locale {
            Locale::new(locale)?;
        }
        self.model.validate_ids()?;
        self.model.validate_numbers()
    }

    /// Returns the file names of the instructions and of the templates that they can include.
    pub(super) fn templates(&self) -> impl Iterator<Item = &String> {
        std::iter::once(&self.instructions).chain(&self.includes)
    }

    /// Returns the name of every file that belongs to the bundle, besides the manifest.
    pub(super) fn files(&self) -> impl Iterator<Item = &String> {
        self.templates()
            .chain([&self.output])
            .chain(&self.tools)
            .chain(&self.examples)
            .chain(&self.pool)
            .chain(&self.thresholds)
            .chain(&self.evaluation)
    }
}

impl ModelPolicy {
    /// Checks that each number is in the range that a call takes.
    fn validate_numbers(&self) -> Result<(), String> {
        let is_invalid = |temperature: f64| !temperature.is_finite() || temperature < 0.0;
        if self.temperature.is_some_and(is_invalid) {
            return Err("model.temperature must be zero or more".into());
        }
        if self
            .votes
            .is_some_and(|votes| !ALLOWED_VOTES.contains(&votes))
        {
            return Err(format!(
                "model.votes must be from {} to {}",
                ALLOWED_VOTES.start(),
                ALLOWED_VOTES.end()
            ));
        }
        if self.max_tokens == Some(0) {
            return Err("model.max_tokens must be at least 1".into());
        }
        Ok(())
    }

    /// Checks that the model and each fallback are written as `provider:model`.
    fn validate_ids(&self) -> Result<(), String> {
        let is_model_id = |id: &str| {
            id.split_once(':')
                .is_some_and(|(provider, model)| !provider.is_empty() && !model.is_empty())
        };

        if let Some(id) = &self.id
            && !is_model_id(id)
        {
            return Err(format!(
                "model.id must be \"provider:model\", but is {id:?}"
            ));
        }
        if let Some(id) = self.fallbacks.iter().find(|id| !is_model_id(id)) {
            return Err(format!(
                "each of model.fallbacks must be \"provider:model\", but one is {id:?}"
            ));
        }
        Ok(())
    }
}

/// Checks a bundle's id or version, or the name of an environment or of a node in the registry.
/// These are limited to plain characters, because they are typed on command lines and joined with
/// `@` and `/`.
pub(super) fn validate_name(what: &str, name: &str) -> Result<(), String> {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._+-".contains(&byte);
    if (1..=MAX_NAME_BYTES).contains(&name.len()) && name.bytes().all(allowed) {
        return Ok(());
    }
    Err(format!(
        "the {what} must be 1 to {MAX_NAME_BYTES} ASCII letters, digits or any of `._+-`, \
         but is {name:?}"
    ))
}
