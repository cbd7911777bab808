//! A node, the release that it serves, and the traffic that a candidate gets.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::PromptVersion;
use crate::bundle::digest::digest;
use crate::bundle::error::BundleError;
use crate::bundle::manifest::validate_name;

/// One step of an application that calls a model, in one environment. It is written
/// `production/triage`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Node {
    // Stored releases hold these two names as keys.
    pub(super) environment: String,
    pub(super) name: String,
}

impl Node {
    /// Creates the node `name` in `environment`.
    ///
    /// # Errors
    /// Fails unless each name is 1 to 64 ASCII letters, digits or any of `._+-`.
    pub fn new(environment: &str, name: &str) -> Result<Self, BundleError> {
        validate_name("environment", environment).map_err(BundleError::Invalid)?;
        validate_name("node", name).map_err(BundleError::Invalid)?;
        Ok(Self {
            environment: environment.to_owned(),
            name: name.to_owned(),
        })
    }
}

impl FromStr for Node {
    type Err = BundleError;

    fn from_str(text: &str) -> Result<Self, BundleError> {
        let malformed =
            || BundleError::Invalid(format!("a node is written ENVIRONMENT/NODE, not {text:?}"));
        let (environment, name) = text.split_once('/').ok_or_else(malformed)?;
        Self::new(environment, name)
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.environment, self.name)
    }
}

/// What a node serves to programs whose types have one structure.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Release {
    /// The node that serves the release.
    pub node: Node,
    /// The structural fingerprint of the output type and tools.
    pub structure: String,
    /// The bundle that runs get, unless a canary takes them.
    pub stable: PromptVersion,
    /// A canary or shadow in progress.
    pub trial: Option<Trial>,
    /// The bundles that were stable before, oldest first. A rollback returns to them.
    pub earlier: Vec<PromptVersion>,
    /// Warnings about the change that made this release, such as a misspelt environment. They are
    /// not stored.
    #[serde(skip_deserializing, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

/// A candidate bundle that is being tried on some of a node's runs: as a canary, which answers
/// them, or as a shadow, whose answers are only compared.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Trial {
    /// The bundle that is being tried.
    pub candidate: PromptVersion,
    /// The runs that the candidate gets.
    pub traffic: Traffic,
}

/// The runs that a candidate gets, chosen by each run's key, which is a tenant's or a user's id.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Traffic {
    /// The candidate answers this percentage of keys. Raising the percentage keeps the keys that it
    /// has.
    Percent(u8),
    /// The candidate answers these keys.
    Tenants(Vec<String>),
    /// The candidate answers nobody, and runs beside the stable bundle for this percentage of keys.
    Shadow(u8),
}

impl Release {
    /// Describes the stable bundle and any trial, for the audit log.
    pub(super) fn summary(&self) -> String {
        let stable = bundle_name(&self.stable);
        match &self.trial {
            Some(trial) => {
                let candidate = bundle_name(&trial.candidate);
                format!("{stable} with {candidate} as {}", trial.traffic)
            }
            None => stable,
        }
    }
}

/// Describes what a node served before a change, for the audit log.
pub(super) fn describe_previous(node: &Node, previous: Option<&Release>) -> String {
    let summary = previous.map_or_else(|| "empty".to_owned(), Release::summary);
    format!("{node}, was {summary}")
}

/// Returns a bundle's name as `id@version`.
pub(super) fn bundle_name(bundle: &PromptVersion) -> String {
    format!("{}@{}", bundle.id, bundle.version)
}

impl Trial {
    /// Returns true if runs with this key are part of the trial.
    pub(in crate::bundle) fn includes(&self, key: &str) -> bool {
        match &self.traffic {
            Traffic::Tenants(tenants) => tenants.iter().any(|tenant| tenant == key),
            Traffic::Percent(percent) | Traffic::Shadow(percent) => {
                // The candidate's hash is part of the draw, so that each trial gets other keys.
                let draw = digest([self.candidate.hash.as_str(), key]);
                u64::from_str_radix(&draw[..16], 16)
                    .is_ok_and(|draw| draw % 100 < u64::from(*percent))
            }
        }
    }
}

impl Traffic {
    pub(super) fn validate(&self) -> Result<(), BundleError> {
        let why = match self {
            Self::Percent(percent) | Self::Shadow(percent) if !(1..=100).contains(percent) => {
                format!("the percentage must be from 1 to 100, but is {percent}")
            }
            Self::Tenants(tenants) if tenants.is_empty() => {
                "the list of tenants is empty".to_owned()
            }
            _ => return Ok(()),
        };
        Err(BundleError::Invalid(why))
    }
}

impl fmt::Display for Traffic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Percent(percent) => write!(f, "canary on {percent}% of keys"),
            Self::Tenants(tenants) => write!(f, "canary for {tenants:?}"),
            Self::Shadow(percent) => write!(f, "shadow on {percent}% of keys"),
        }
    }
}
