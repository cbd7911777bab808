//! The saved run. Metrics are derived from it whenever they are asked for, and never stored.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::redaction::Redaction;
use super::{Case, EvalError, file};
use crate::format::Version;
use crate::{ErrorKind, Method, Mode, PromptVersion, Usage};

/// The format version of saved runs and of their journals, which hold the same results.
pub(super) const VERSION: u32 = 1;

/// The one part of a saved run or a journal's heading that every version has.
#[derive(Deserialize)]
pub(super) struct Versioned {
    version: u32,
}

impl Versioned {
    pub(super) fn check(&self) -> Result<(), EvalError> {
        Version::<VERSION>::check(self.version).map_err(EvalError::new)?;
        Ok(())
    }
}

/// A finished evaluation. It holds every input, label and value as it was. Its reports mask the `sensitive` ones.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Run {
    /// The version of the file format.
    pub version: u32,
    /// The name that it was given.
    pub name: String,
    /// When it finished, in milliseconds since 1970.
    pub unix_ms: u64,
    /// The name of the type's schema.
    pub schema_name: String,
    /// The fingerprint of the type's standard schema, descriptions included.
    pub schema_fingerprint: String,
    /// The fingerprint of the case set.
    pub cases_fingerprint: String,
    /// The comparers and other settings that decided what counts as right.
    pub scoring: Vec<String>,
    /// What a reader of the results should know, such as columns that were not read.
    pub notes: Vec<String>,
    /// Each column that was not read and seems to be meant for a field. No gate passes a run that has one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) misspelt: Vec<String>,
    /// The fields that a threshold would cover, if the calls measured a confidence.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) covered: Vec<String>,
    /// One result for each case, in the set's order.
    pub results: Vec<CaseResult>,
}

/// The model and prompt that a case was put to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Setup {
    /// The last model that was asked, as `provider:model`. It is the fallback, if one took over.
    pub model: String,
    /// The mode that it was asked in.
    pub mode: Option<Mode>,
    /// The prompt's fingerprint.
    pub prompt_fingerprint: String,
    /// The prompt's version, if it has one.
    pub prompt_version: Option<PromptVersion>,
    /// The ids of the examples that were picked for it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub examples: Vec<String>,
    /// How its confidence was measured, if it was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub confidence: Option<Method>,
    /// What a threshold is tied to, beside the model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) prompt_digest: Option<String>,
}

/// What happened to one case.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CaseResult {
    /// The case.
    pub case: Case,
    /// What it was put to.
    pub setup: Setup,
    /// Why it failed, or `None` if everything that it expects held.
    pub failure: Option<Bucket>,
    /// Whether there was a value to score.
    pub answered: bool,
    /// One verdict for each label.
    pub fields: Vec<FieldResult>,
    /// The last reply's text.
    pub reply: Option<String>,
    /// The kind of error that ended the run.
    pub error: Option<ErrorKind>,
    /// That error's message.
    pub message: Option<String>,
    /// Whether the first answer fitted the schema.
    pub first_schema_pass: bool,
    /// Whether the last answer fitted the schema.
    pub final_schema_pass: bool,
    /// Whether the last answer also passed `quoted`, the rules and the caller's checks.
    pub rule_pass: bool,
    /// The name of each tool call, and whether it succeeded.
    pub tool_calls: Vec<(String, bool)>,
    /// What was wrong with their arguments, if the case has labels for any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wrong_arguments: Option<Vec<String>>,
    /// The value of the confidence field.
    pub confidence: Option<f64>,
    /// The least measured confidence of the fields that have a label in every case.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub measured_confidence: Option<f64>,
    /// What your own scorers gave it, by their names.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub scores: BTreeMap<String, Score>,
    /// The number of requests.
    pub requests: usize,
    /// The tokens of all of them.
    pub usage: Usage,
    /// Their cost, if every model that was asked has a price.
    pub cost: Option<f64>,
    /// The time that the whole run took, in milliseconds.
    pub latency_ms: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) redaction: Option<Redaction>,
}

/// One label, and what the model gave for it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FieldResult {
    /// Wire names joined by dots, or `value` for the whole of a type that has no fields.
    pub name: String,
    /// The label.
    pub expected: Value,
    /// The model's value. It is also null when there was no answer.
    pub actual: Value,
    /// Whether they match.
    pub right: bool,
    /// Whether the field can be null.
    pub nullable: bool,
    /// Whether the field is one of a fixed set of values.
    pub categorical: bool,
    /// The measured confidence of the model's value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub confidence: Option<f64>,
    /// How many values, and how many items, of a list or a map are right.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) partly_right: Option<(usize, usize)>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_sensitive: bool,
}

/// What a scorer of your own gave one case.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Score {
    /// For the model's value, or 0 if there was none.
    pub value: f64,
    /// For each field's commonest label, if those make a whole value.
    pub trivial: Option<f64>,
}

/// The kind of a case's failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Bucket {
    /// No reply fitted the schema.
    Schema,
    /// A reply fitted, but had a wrong value, broke a rule or came from the wrong tools.
    Semantic,
    /// A provider, a tool, a check or a limit ended the run.
    Dependency,
    /// A refusal was wrong or missing.
    Safety,
}

impl Bucket {
    pub(super) const ALL: [Self; 4] =
        [Self::Schema, Self::Semantic, Self::Dependency, Self::Safety];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Schema => "schema",
            Self::Semantic => "semantic",
            Self::Dependency => "dependency",
            Self::Safety => "safety",
        }
    }
}

impl CaseResult {
    /// Whether everything that the case expects held.
    pub fn is_correct(&self) -> bool {
        self.failure.is_none()
    }

    /// Whether it expects anything, and so can be right or wrong.
    pub(super) fn is_labelled(&self) -> bool {
        !self.fields.is_empty() || self.case.refusal || self.expects_tools()
    }

    pub(super) fn expects_tools(&self) -> bool {
        self.case.tools.is_some() || !self.case.tool_arguments.is_empty()
    }

    pub(super) fn had_right_arguments(&self) -> Option<bool> {
        self.wrong_arguments.as_ref().map(Vec::is_empty)
    }

    /// Whether a field, the choice of tools or their arguments is not as labelled.
    pub(super) fn has_wrong_part(&self) -> bool {
        let verdicts = [self.chose_tools(), self.had_right_arguments()];
        self.fields.iter().any(|field| !field.right) || verdicts.contains(&Some(false))
    }

    /// Whether an outage ended it, which says nothing of the model.
    pub(super) fn is_lost(&self) -> bool {
        matches!(
            self.error,
            Some(ErrorKind::Unavailable | ErrorKind::RateLimited | ErrorKind::Timeout)
        )
    }

    pub(super) fn field(&self, name: &str) -> Option<&FieldResult> {
        self.fields.iter().find(|field| field.name == name)
    }

    pub(super) fn refused(&self) -> bool {
        self.error == Some(ErrorKind::Refused)
    }

    /// Whether exactly the expected tools were called, in any order and any number of times.
    pub(super) fn chose_tools(&self) -> Option<bool> {
        let called: BTreeSet<&String> = self.tool_calls.iter().map(|(name, _)| name).collect();
        self.case
            .tools
            .as_ref()
            .map(|expected| expected.iter().collect::<BTreeSet<_>>() == called)
    }
}

impl Run {
    /// Reads a saved run.
    ///
    /// # Errors
    /// If the file cannot be read, is not a saved run, or has a version that this build does not know.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, EvalError> {
        let path = path.as_ref();
        Self::from_json(&file::read_text(path)?).map_err(|error| error.within(path))
    }

    /// Reads the text of a saved run.
    ///
    /// # Errors
    /// If it is not a saved run, or has a version that this build does not know.
    pub fn from_json(text: &str) -> Result<Self, EvalError> {
        let text = text.trim_start_matches('\u{feff}');
        let not_a_run = |error: serde_json::Error| {
            EvalError::new(format!("not a saved run: {error}")).caused_by(error)
        };
        serde_json::from_str::<Versioned>(text)
            .map_err(not_a_run)?
            .check()?;
        serde_json::from_str(text).map_err(not_a_run)
    }

    /// Writes the run as JSON, replacing the file in one step.
    ///
    /// # Errors
    /// If the file cannot be written.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), EvalError> {
        let path = path.as_ref();
        file::write(
            path,
            &serde_json::to_vec_pretty(self).map_err(|error| EvalError::file(path, error))?,
        )
    }

    /// The prompt version, if every case ran on the same content hash.
    pub fn prompt_version(&self) -> Option<&PromptVersion> {
        let first = self.results.first()?.setup.prompt_version.as_ref()?;
        let same = |result: &CaseResult| {
            result
                .setup
                .prompt_version
                .as_ref()
                .is_some_and(|its| its.hash == first.hash)
        };
        self.results.iter().all(same).then_some(first)
    }

    /// Why it says too little to be kept, if so: an outage took all of its cases, or more than one and more than a tenth.
    pub(super) fn outage(&self) -> Option<String> {
        let lost: Vec<_> = self
            .results
            .iter()
            .filter(|result| result.is_lost())
            .collect();
        let message = lost.first()?.message.as_deref().unwrap_or_default();
        let total = self.results.len();
        (lost.len() == total || lost.len() > (total / 10).max(1)).then(|| {
            format!(
                "{} of its {total} cases were lost to an outage ({message})",
                lost.len()
            )
        })
    }

    /// The cases that failed, to keep as a regression set with [`Case::save_all`].
    pub fn failed_cases(&self) -> Vec<Case> {
        self.results
            .iter()
            .filter(|result| !result.is_correct())
            .map(|result| result.case.clone())
            .collect()
    }
}
