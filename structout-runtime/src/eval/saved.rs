//! A run and its results, in the form in which they are saved. Metrics are derived from these
//! whenever they are asked for, and are never stored.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::opinions::ScoredOpinions;
use super::redaction::Redaction;
use super::{Case, EvalError, file};
use crate::format::Version;
use crate::{ErrorKind, Method, Mode, PromptVersion, Usage};

/// The format version of saved runs and of their journals, which hold the same results.
pub(super) const VERSION: u32 = 1;

/// The one field of a saved run or a journal's header that every version has.
#[derive(Deserialize)]
pub(super) struct Versioned {
    version: u32,
}

impl Versioned {
    /// Fails if the version is newer than this build knows.
    pub(super) fn check(&self) -> Result<(), EvalError> {
        Version::<VERSION>::check(self.version).map_err(EvalError::new)?;
        Ok(())
    }
}

/// A finished evaluation. It holds every input, label and value as it was. Its reports mask the
/// `sensitive` ones.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Run {
    /// The version of the file format.
    pub version: u32,
    /// The evaluation's name.
    pub name: String,
    /// When the run finished, in milliseconds since 1970.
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
    /// A message for each column that was not read and seems to be meant for a field. No gate
    /// passes a run that has one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) misspelt: Vec<String>,
    /// The fields that have a label in every case, to which a confidence threshold from this run
    /// applies. It is empty if the calls measured no confidence.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) covered: Vec<String>,
    /// One result for each case, in the set's order.
    pub results: Vec<CaseResult>,
}

/// The model and prompt that a case was run with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Setup {
    /// The last model that was asked, as `provider:model`. It is the fallback, if one took over.
    pub model: String,
    /// The mode that the model was asked in.
    pub mode: Option<Mode>,
    /// The prompt's fingerprint.
    pub prompt_fingerprint: String,
    /// The prompt's version, if it has one.
    pub prompt_version: Option<PromptVersion>,
    /// The ids of the examples that were picked for the case.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub examples: Vec<String>,
    /// How the answer's confidence was measured, if it was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub confidence: Option<Method>,
    /// The hash of the prompt and settings. `Run::threshold` puts it in the threshold's guarantee,
    /// which holds only for calls with the same hash.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) prompt_digest: Option<String>,
}

/// What happened to one case.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CaseResult {
    /// The case that was run.
    pub case: Case,
    /// The model and prompt that the case was run with.
    pub setup: Setup,
    /// Why the case failed, or `None` if everything that it expects held.
    pub failure: Option<Bucket>,
    /// True if there was a value to score.
    pub answered: bool,
    /// One verdict for each label.
    pub fields: Vec<FieldResult>,
    /// The last reply's text.
    pub reply: Option<String>,
    /// The kind of error that ended the call.
    pub error: Option<ErrorKind>,
    /// The message of the error that ended the call.
    pub message: Option<String>,
    /// True if the first answer fitted the schema.
    pub first_schema_pass: bool,
    /// True if the last answer fitted the schema.
    pub final_schema_pass: bool,
    /// True if the last answer also passed the check of its quotes, the rules and the caller's
    /// checks.
    pub rule_pass: bool,
    /// The name of each tool call, and whether it succeeded.
    pub tool_calls: Vec<(String, bool)>,
    /// What was wrong with the tool calls' arguments, if the case has labels for any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wrong_arguments: Option<Vec<String>>,
    /// The confidence that the model stated, in the field that
    /// [`Eval::confidence`](super::Eval::confidence) names.
    pub confidence: Option<f64>,
    /// The lowest measured confidence of the fields that have a label in every case.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub measured_confidence: Option<f64>,
    /// What your own scorers gave the case, by their names.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub scores: BTreeMap<String, Score>,
    /// The number of requests.
    pub requests: usize,
    /// The tokens of all the requests.
    pub usage: Usage,
    /// The cost of all the requests in the currency of the prices, if every model that was asked
    /// has a price.
    pub cost: Option<f64>,
    /// The time that the whole call took, in milliseconds.
    pub latency_ms: f64,
    /// True if the case went through a provider's batch. Then `latency_ms` has none of the model's
    /// time, and the `latency.*` metrics leave the case out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_batched: bool,
    /// What reports must mask. It is `None` if neither the type nor a tool has a sensitive field.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) redaction: Option<Redaction>,
    /// What the ranker and the model each made of the case, if the call had a ranker.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) opinions: Option<ScoredOpinions>,
}

/// One label, and what the model gave for it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FieldResult {
    /// The field's path: its names in the JSON joined by dots, or `value` for the whole of a type
    /// that has no fields.
    pub name: String,
    /// The label.
    pub expected: Value,
    /// The model's value. It is also null when there was no answer.
    pub actual: Value,
    /// True if the model's value matches the label.
    pub right: bool,
    /// True if the field can be null.
    pub nullable: bool,
    /// True if the field is one of a fixed set of values.
    pub categorical: bool,
    /// The measured confidence of the model's value, from 0 to 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub confidence: Option<f64>,
    /// The numbers of right values and of right items, for a list or a map that is not entirely
    /// right. Values are its scalars other than null. Precision and recall need these numbers, and
    /// a saved run lacks the comparers to count them again.
    #[serde(
        default,
        rename = "partly_right",
        skip_serializing_if = "Option::is_none"
    )]
    pub(super) partial_credit: Option<(usize, usize)>,
    /// True if reports must mask the field's values.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_sensitive: bool,
}

/// What a scorer of your own gave one case.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Score {
    /// The score of the model's value, or 0 if there was none.
    pub value: f64,
    /// The score of the majority baseline, which is each field's most common label. It is `None`
    /// unless those labels together form a valid answer.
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
    /// A provider, a tool, a check or a limit ended the call.
    Dependency,
    /// A refusal was wrong or missing.
    Safety,
}

impl Bucket {
    pub(super) const ALL: [Self; 4] =
        [Self::Schema, Self::Semantic, Self::Dependency, Self::Safety];

    /// Returns the name that reports and the `failure.*` metrics use.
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
    /// Returns true if everything that the case expects held.
    pub fn is_correct(&self) -> bool {
        self.failure.is_none()
    }

    /// Returns true if the case expects anything, and so can be right or wrong.
    pub(super) fn is_labelled(&self) -> bool {
        !self.fields.is_empty() || self.case.refusal || self.expects_tools()
    }

    /// Returns true if the case has a label for the choice of tools or for their arguments.
    pub(super) fn expects_tools(&self) -> bool {
        self.case.tools.is_some() || !self.case.tool_arguments.is_empty()
    }

    /// Returns whether the tool calls had the expected arguments, or `None` if the case expects
    /// none.
    pub(super) fn had_right_arguments(&self) -> Option<bool> {
        self.wrong_arguments.as_ref().map(Vec::is_empty)
    }

    /// Returns true if a field, the choice of tools or their arguments is not as labelled.
    pub(super) fn has_wrong_part(&self) -> bool {
        let verdicts = [self.chose_right_tools(), self.had_right_arguments()];
        self.fields.iter().any(|field| !field.right) || verdicts.contains(&Some(false))
    }

    /// Returns true if a transient error or a cancelled batch ended the case, which says nothing
    /// about the model.
    pub(super) fn is_lost_to_outage(&self) -> bool {
        matches!(
            self.error,
            Some(
                ErrorKind::Unavailable
                    | ErrorKind::RateLimited
                    | ErrorKind::Timeout
                    | ErrorKind::Cancelled
            )
        )
    }

    pub(super) fn field(&self, name: &str) -> Option<&FieldResult> {
        self.fields.iter().find(|field| field.name == name)
    }

    pub(super) fn refused(&self) -> bool {
        self.error == Some(ErrorKind::Refused)
    }

    /// Returns whether exactly the expected tools were called, in any order and any number of
    /// times. Returns `None` if the case does not say which tools it expects.
    pub(super) fn chose_right_tools(&self) -> Option<bool> {
        let expected: BTreeSet<&String> = self.case.tools.as_ref()?.iter().collect();
        let called: BTreeSet<&String> = self.tool_calls.iter().map(|(name, _)| name).collect();
        Some(called == expected)
    }
}

impl Run {
    /// Reads a saved run.
    ///
    /// # Errors
    /// Fails if the file cannot be read, is not a saved run, or has a version that this build does
    /// not know.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, EvalError> {
        let path = path.as_ref();
        Self::from_json(&file::read_text(path)?).map_err(|error| error.in_file(path))
    }

    /// Reads the text of a saved run.
    ///
    /// # Errors
    /// Fails if the text is not a saved run, or has a version that this build does not know.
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
    /// Fails if the file cannot be written.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), EvalError> {
        let path = path.as_ref();
        let bytes =
            serde_json::to_vec_pretty(self).map_err(|error| EvalError::file(path, error))?;
        file::write(path, &bytes)
    }

    /// Returns the prompt version, if every case ran on the same content hash.
    pub fn prompt_version(&self) -> Option<&PromptVersion> {
        let first = self.results.first()?.setup.prompt_version.as_ref()?;
        let has_same_hash = |result: &CaseResult| {
            let version = result.setup.prompt_version.as_ref();
            version.is_some_and(|version| version.hash == first.hash)
        };
        self.results.iter().all(has_same_hash).then_some(first)
    }

    /// Describes the outage, if every case was lost to it, or at least two and over a tenth.
    /// Such a run is unfinished: `Eval::run` does not save it, and it cannot be a baseline.
    pub(super) fn outage(&self) -> Option<String> {
        let lost: Vec<_> = self
            .results
            .iter()
            .filter(|result| result.is_lost_to_outage())
            .collect();
        let message = lost.first()?.message.as_deref().unwrap_or_default();

        let count = lost.len();
        let total = self.results.len();
        let is_too_many = count == total || count > (total / 10).max(1);
        is_too_many
            .then(|| format!("{count} of its {total} cases were lost to an outage ({message})"))
    }

    /// Returns the results of the cases that failed.
    pub(super) fn failures(&self) -> Vec<&CaseResult> {
        self.results
            .iter()
            .filter(|result| !result.is_correct())
            .collect()
    }

    /// Returns the cases that failed, to keep as a regression set with [`Case::save_all`].
    pub fn failed_cases(&self) -> Vec<Case> {
        self.failures()
            .into_iter()
            .map(|result| result.case.clone())
            .collect()
    }
}
