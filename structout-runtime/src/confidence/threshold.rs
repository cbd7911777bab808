//! The confidence below which an answer is not accepted.

use std::collections::HashSet;
use std::path::Path;
use std::{fmt, fs, io};

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};

use super::{Confidence, Method, ModelWeights};
use crate::format::{Version, is_zero};
use crate::{Violation, ViolationKind};

/// The slack in comparing a confidence with a threshold. A number can lose its last digit in a
/// file, and two votes of three must still reach a threshold of two in three.
const ROUNDING_TOLERANCE: f64 = 1e-12;

/// The version of a threshold that was found with a ranker. Any other has version 1, since stored
/// hashes have it so.
const RANKER_VERSION: u32 = 2;

fn known_version<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
    let version = u32::deserialize(deserializer)?;
    Version::<RANKER_VERSION>::check(version).map_err(D::Error::custom)?;
    Ok(version)
}

/// The minimum confidence that [`Extract::review_below`](crate::Extract::review_below) accepts.
/// `eval::Run::threshold` finds one with a [`Guarantee`]. A plain number converts into a threshold
/// that has no guarantee, and applies to any model and prompt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
#[doc(alias("abstention", "selective prediction"))]
pub struct Threshold {
    #[serde(deserialize_with = "known_version")]
    version: u32,
    /// The minimum confidence, from 0 to 1.
    pub confidence: f64,
    /// The fields that have to reach the threshold, each as its names in the JSON, joined by dots.
    /// Empty means all.
    pub fields: Vec<String>,
    /// The error bound that an evaluation has established for the threshold, if any.
    pub guarantee: Option<Guarantee>,
}

/// A bound on a [`Threshold`]'s errors: at most `error_rate` of the accepted answers have a wrong
/// value in the threshold's fields. The bound holds at a statistical confidence level of 95%, for
/// inputs that are drawn as the evaluation's cases were.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
#[doc(alias = "risk control")]
pub struct Guarantee {
    /// The bound on the share of accepted answers that are wrong, from 0 to 1.
    pub error_rate: f64,
    /// The model that the guarantee holds for, as `provider:model`.
    pub model: String,
    /// A hash of the prompt that the guarantee holds for.
    pub prompt: String,
    /// The way of measuring confidence that the guarantee holds for.
    pub method: Method,
    /// The number of cases that the threshold was found from.
    pub cases: usize,
    /// The number of cases that the threshold accepts.
    pub accepted: usize,
    /// The number of accepted cases that are wrong.
    pub wrong: usize,
    /// The number of accepted cases that the [ranker](crate::guide::learning) answers with no request.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub without_request: usize,
    /// The model's weights against the ranker, if the guarantee was found with one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) weights: Option<ModelWeights>,
}

impl Guarantee {
    /// Returns true if the guarantee holds for answers whose confidence was measured in this way.
    #[doc(hidden)]
    pub fn covers(&self, method: Method) -> bool {
        method == self.method || (method == Method::Ranker && self.weights.is_some())
    }
}

impl From<f64> for Threshold {
    fn from(confidence: f64) -> Self {
        Self {
            version: 1,
            confidence,
            fields: Vec::new(),
            guarantee: None,
        }
    }
}

impl From<&Self> for Threshold {
    fn from(threshold: &Self) -> Self {
        threshold.clone()
    }
}

impl Threshold {
    /// Returns a threshold on some `fields` that an evaluation has found.
    #[cfg(feature = "eval")]
    pub(crate) fn guaranteed(confidence: f64, fields: Vec<String>, guarantee: Guarantee) -> Self {
        Self {
            version: guarantee.weights.map_or(1, |_| RANKER_VERSION),
            confidence,
            fields,
            guarantee: Some(guarantee),
        }
    }

    /// Reads a saved threshold.
    ///
    /// # Errors
    /// Fails if the file cannot be read. The kind is [`io::ErrorKind::InvalidData`] if the file is
    /// not a threshold, or has a version that this build does not know. The message names the file.
    pub fn load(path: impl AsRef<Path>) -> io::Result<Self> {
        let path = path.as_ref();
        let text =
            fs::read_to_string(path).map_err(|error| file_error(path, error.kind(), error))?;
        Self::parse(&text).map_err(|problem| file_error(path, io::ErrorKind::InvalidData, problem))
    }

    /// Parses and validates the JSON of a saved threshold, from a file or from a bundle.
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }

        let text = text.trim_start_matches('\u{feff}');
        let malformed = |error| format!("not a saved threshold: {error}");

        // The version is checked first, since a newer file may not parse as a whole.
        let Versioned { version } = serde_json::from_str(text).map_err(malformed)?;
        Version::<RANKER_VERSION>::check(version)?;

        let threshold: Self = serde_json::from_str(text).map_err(malformed)?;
        match threshold.problem() {
            Some(problem) => Err(problem),
            None => Ok(threshold),
        }
    }

    /// Writes the threshold as JSON, replacing the file in one step.
    ///
    /// # Errors
    /// Fails if the file cannot be written. The message names the file.
    pub fn save(&self, path: impl AsRef<Path>) -> io::Result<()> {
        let path = path.as_ref();
        let text = serde_json::to_string_pretty(self)? + "\n";
        crate::file::replace_public(path, text.as_bytes())
            .map_err(|error| file_error(path, error.kind(), error))
    }

    /// Returns an error message if the threshold is out of range.
    pub(crate) fn problem(&self) -> Option<String> {
        let confidence = self.confidence;
        let is_valid = (0.0..=1.0).contains(&confidence);
        (!is_valid).then(|| format!("a threshold must be from 0 to 1, but is {confidence}"))
    }

    /// Returns true if the threshold was found for `model`, or holds for any model.
    pub(crate) fn applies_to(&self, model: &str) -> bool {
        self.guarantee
            .as_ref()
            .is_none_or(|guarantee| guarantee.model == model)
    }

    pub(crate) fn is_reached_by(&self, confidence: f64) -> bool {
        confidence >= self.confidence - ROUNDING_TOLERANCE
    }

    /// Returns the model's weights against the ranker, if the threshold was found with one.
    pub(crate) fn model_weights(&self) -> Option<ModelWeights> {
        self.guarantee.as_ref()?.weights
    }

    /// Returns true if this threshold holds for review every answer that `other` would.
    pub(crate) fn is_as_strict_as(&self, other: &Self) -> bool {
        let other_model = other.guarantee.as_ref().map(|guarantee| &guarantee.model);
        other_model.map_or(self.guarantee.is_none(), |model| self.applies_to(model))
            && (self.fields.is_empty() || self.fields == other.fields)
            && other.is_reached_by(self.confidence)
    }

    /// Returns a violation for each value in the answer whose confidence is too low. A confidence
    /// that is missing, or measured in another way than the guarantee's, gives one violation for
    /// the whole answer.
    pub(crate) fn violations(&self, confidence: Option<&Confidence>) -> Vec<Violation> {
        let doubt = |path, message: String| {
            Violation::of(ViolationKind::Doubt, path, message).needs_review()
        };
        let Some(confidence) = confidence else {
            return vec![doubt("", "its confidence could not be measured".into())];
        };
        if let Some(guarantee) = &self.guarantee
            && !guarantee.covers(confidence.method)
        {
            let message = format!(
                "its confidence is from {}, and the threshold is for {}",
                confidence.method, guarantee.method
            );
            return vec![doubt("", message)];
        }

        let whole_answer = [String::new()];
        let fields = if self.fields.is_empty() {
            &whole_answer[..]
        } else {
            &self.fields
        };

        let mut reported = HashSet::new();
        let mut doubts = Vec::new();
        for field in fields {
            for part in confidence.deciding_parts(field) {
                if !self.is_reached_by(part.own) && reported.insert(&part.path) {
                    let message = format!(
                        "has a confidence of {:.3}, and the threshold is {:.3}",
                        part.own, self.confidence
                    );
                    doubts.push(doubt(&part.path, message));
                }
            }
        }
        doubts
    }
}

/// Returns an I/O error whose message starts with the file's path.
fn file_error(path: &Path, kind: io::ErrorKind, problem: impl fmt::Display) -> io::Error {
    io::Error::new(kind, format!("{}: {problem}", path.display()))
}

/// Prints the threshold and its guarantee on one line.
impl fmt::Display for Threshold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a confidence of {:.4} or more", self.confidence)?;
        if self.fields.iter().any(|field| !field.is_empty()) {
            write!(f, " in `{}`", self.fields.join("`, `").escape_debug())?;
        }

        let Some(Guarantee {
            error_rate,
            cases,
            accepted,
            wrong,
            without_request,
            ..
        }) = &self.guarantee
        else {
            return Ok(());
        };
        write!(
            f,
            " accepts {accepted} of {cases} cases, {wrong} of them wrong"
        )?;
        if *without_request > 0 {
            write!(f, " and {without_request} with no request")?;
        }
        write!(
            f,
            "; at 95% confidence, at most {}% of the answers that it accepts are wrong",
            (error_rate * 100.0) as f32
        )
    }
}
