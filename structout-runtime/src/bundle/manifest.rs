//! `bundle.toml`.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, de};

use super::BundleError;
use crate::format::Version;
use crate::run::VOTES;
use crate::{Effort, Mode};

pub(super) const MANIFEST: &str = "bundle.toml";
const MAX_NAME_BYTES: usize = 64;

type Format = Version<1>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Manifest {
    #[serde(rename = "format")]
    _format: Format,
    pub(super) id: String,
    #[serde(deserialize_with = "text_or_integer")]
    pub(super) version: String,
    pub(super) owner: Option<String>,
    #[serde(default)]
    pub(super) pin_descriptions: bool,
    pub(super) instructions: String,
    #[serde(default)]
    pub(super) includes: Vec<String>,
    pub(super) output: String,
    #[serde(default)]
    pub(super) tools: Vec<String>,
    pub(super) examples: Option<String>,
    pub(super) pool: Option<String>,
    pub(super) pool_examples: Option<usize>,
    #[serde(default)]
    pub(super) thresholds: Vec<String>,
    pub(super) evaluation: Option<String>,
    #[serde(default = "default_max_prompt_bytes")]
    pub(super) max_prompt_bytes: usize,
    #[serde(default)]
    pub(super) not_secret: Vec<String>,
    #[serde(default)]
    pub(super) variables: BTreeMap<String, String>,
    #[serde(default)]
    pub(super) model: ModelPolicy,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ModelPolicy {
    pub(super) id: Option<String>,
    #[serde(default)]
    pub(super) fallbacks: Vec<String>,
    /// Names that are meant as they are, though they look like a built-in one's misspelt.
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
            toml::from_str(text).map_err(|error| BundleError::in_file(MANIFEST, error))?;
        Format::check(format).map_err(|why| BundleError::in_file(MANIFEST, why))?;
        let manifest: Self =
            toml::from_str(text).map_err(|error| BundleError::in_file(MANIFEST, error))?;
        manifest
            .validate()
            .map_err(|why| BundleError::in_file(MANIFEST, why))?;
        Ok(manifest)
    }

    fn validate(&self) -> Result<(), String> {
        plain_name("id", &self.id)?;
        plain_name("version", &self.version)?;
        let stays_inside = |file: &str| {
            !file.contains(['\\', ':']) && file.split('/').all(|part| !matches!(part, "" | ".."))
        };
        if let Some(file) = self.files().find(|file| !stays_inside(file)) {
            return Err(format!(
                "{file:?} must be a path inside the bundle's folder, written with `/`"
            ));
        }
        let names_both = |id: &str| {
            id.split_once(':')
                .is_some_and(|(provider, model)| !provider.is_empty() && !model.is_empty())
        };
        if let Some(id) = &self.model.id
            && !names_both(id)
        {
            return Err(format!(
                "model.id must be \"provider:model\", but is {id:?}"
            ));
        }
        if let Some(id) = self.model.fallbacks.iter().find(|id| !names_both(id)) {
            return Err(format!(
                "each of model.fallbacks must be \"provider:model\", but one is {id:?}"
            ));
        }
        if self
            .model
            .temperature
            .is_some_and(|temperature| !temperature.is_finite() || temperature < 0.0)
        {
            return Err("model.temperature must be zero or more".into());
        }
        if self.pool_examples.is_some() && self.pool.is_none() {
            return Err("pool_examples needs a pool".into());
        }
        if self
            .model
            .votes
            .is_some_and(|votes| !VOTES.contains(&votes))
        {
            return Err(format!(
                "model.votes must be from {} to {}",
                VOTES.start(),
                VOTES.end()
            ));
        }
        if self.model.max_tokens == Some(0) {
            return Err("model.max_tokens must be at least 1".into());
        }
        Ok(())
    }

    pub(super) fn templates(&self) -> impl Iterator<Item = &String> {
        std::iter::once(&self.instructions).chain(&self.includes)
    }

    /// Every file that belongs to the bundle, besides the manifest.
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

/// Ids, versions, environments and nodes are typed on command lines and joined with `@` and `/`.
pub(super) fn plain_name(what: &str, name: &str) -> Result<(), String> {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._+-".contains(&byte);
    if (1..=MAX_NAME_BYTES).contains(&name.len()) && name.bytes().all(allowed) {
        return Ok(());
    }
    Err(format!(
        "the {what} must be 1 to {MAX_NAME_BYTES} ASCII letters, digits or any of `._+-`, but is {name:?}"
    ))
}
