//! The confidence below which an answer is not accepted.

use std::collections::HashSet;
use std::path::Path;
use std::{fmt, fs, io};

use serde::{Deserialize, Serialize};

use super::{Confidence, Method};
use crate::format::Version;
use crate::{Violation, ViolationKind};

/// A number can lose its last digit in a file, and two votes of three must still be two of three.
const ROUNDING: f64 = 1e-12;

/// The least confidence that [`Extract::review_below`](crate::Extract::review_below) accepts. `eval::Run::threshold`
/// finds one with a [`Guarantee`]. A plain number converts into one that has none, and holds for any model and prompt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Threshold {
    version: Version<1>,
    /// From 0 to 1.
    pub confidence: f64,
    /// The fields that have to reach it, as wire names joined by dots. Empty means all.
    pub fields: Vec<String>,
    /// What an evaluation has shown of it.
    pub guarantee: Option<Guarantee>,
}

/// Of the answers that a [`Threshold`] accepts, at most `error_rate` have a wrong value in its fields. That holds at
/// 95% confidence, for inputs that are drawn as the evaluation's cases were.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Guarantee {
    /// From 0 to 1.
    pub error_rate: f64,
    /// The model that it holds for, as `provider:model`.
    pub model: String,
    /// A hash of the prompt that it holds for.
    pub prompt: String,
    /// The way of measuring confidence that it holds for.
    pub method: Method,
    /// How many cases it was found from.
    pub cases: usize,
    /// How many of those it accepts.
    pub accepted: usize,
    /// How many of those are wrong.
    pub wrong: usize,
}

impl From<f64> for Threshold {
    fn from(confidence: f64) -> Self {
        Self {
            version: Version,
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

    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let text = text.trim_start_matches('\u{feff}');
        let malformed = |error| format!("not a saved threshold: {error}");
        Version::<1>::check(
            serde_json::from_str::<Versioned>(text)
                .map_err(malformed)?
                .version,
        )?;
        let threshold: Self = serde_json::from_str(text).map_err(malformed)?;
        threshold.problem().map_or(Ok(threshold), Err)
    }

    /// Writes it as JSON, replacing the file in one step.
    ///
    /// # Errors
    /// Fails if the file cannot be written. The message names the file.
    pub fn save(&self, path: impl AsRef<Path>) -> io::Result<()> {
        let path = path.as_ref();
        let text = serde_json::to_string_pretty(self)? + "\n";
        crate::file::replace_public(path, text.as_bytes())
            .map_err(|error| file_error(path, error.kind(), error))
    }

    pub(crate) fn problem(&self) -> Option<String> {
        let is_valid = (0.0..=1.0).contains(&self.confidence);
        (!is_valid).then(|| {
            format!(
                "a threshold must be from 0 to 1, but is {}",
                self.confidence
            )
        })
    }

    /// Whether it is this model's own, or one for any.
    pub(crate) fn is_for(&self, model: &str) -> bool {
        self.guarantee
            .as_ref()
            .is_none_or(|guarantee| guarantee.model == model)
    }

    /// A violation for each part of the answer that is not sure enough.
    pub(crate) fn doubts(&self, confidence: Option<&Confidence>) -> Vec<Violation> {
        let doubt = |path, message: String| {
            Violation::of(ViolationKind::Doubt, path, message).needs_review()
        };
        let Some(confidence) = confidence else {
            return vec![doubt("", "its confidence could not be measured".into())];
        };
        if let Some(Guarantee { method, .. }) = self
            .guarantee
            .as_ref()
            .filter(|own| own.method != confidence.method)
        {
            return vec![doubt(
                "",
                format!(
                    "its confidence is from {}, and the threshold is for {method}",
                    confidence.method
                ),
            )];
        }
        let whole = [String::new()];
        let fields = if self.fields.is_empty() {
            &whole[..]
        } else {
            &self.fields
        };
        let mut seen = HashSet::new();
        let mut doubts = Vec::new();
        for (path, own) in fields.iter().flat_map(|field| confidence.deciding(field)) {
            if own < self.confidence - ROUNDING && seen.insert(path) {
                doubts.push(doubt(
                    path,
                    format!(
                        "has a confidence of {own:.3}, and the threshold is {:.3}",
                        self.confidence
                    ),
                ));
            }
        }
        doubts
    }
}

/// Returns an I/O error whose message starts with the file's path.
fn file_error(path: &Path, kind: io::ErrorKind, problem: impl fmt::Display) -> io::Error {
    io::Error::new(kind, format!("{}: {problem}", path.display()))
}

/// One line, with what it promises.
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
            ..
        }) = &self.guarantee
        else {
            return Ok(());
        };
        write!(
            f,
            " accepts {accepted} of {cases} cases, {wrong} of them wrong; at 95% confidence, at most {}% of the \
             answers that it accepts are wrong",
            (error_rate * 100.0) as f32
        )
    }
}
