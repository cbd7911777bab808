//! How sure each part of an answer is. It is measured from probabilities or votes, and never asked of the model.

mod groups;
mod neighbours;
mod probabilities;
mod threshold;
mod votes;

use std::collections::HashMap;
use std::fmt;

pub(crate) use neighbours::Neighbours;
pub(crate) use probabilities::weigh;
use serde::{Deserialize, Serialize};
use structout_core::path::{is_within, joined};
use structout_core::tree::{Tree, Value};
pub use threshold::{Guarantee, Threshold};
pub(crate) use votes::{count_votes, majority};

/// How a confidence was measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Method {
    /// The probability that the model gave to a value's tokens. For an enum, picked examples count too.
    Probabilities,
    /// The share of this many samples that had the value.
    Votes(u32),
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Probabilities => f.write_str("probabilities"),
            Self::Votes(samples) => write!(f, "{samples} votes"),
        }
    }
}

/// A number from 0 to 1 for each part of an answer. It ranks answers, and is not the chance of being right: a
/// [`Threshold`] is what ties it to an error rate.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Confidence {
    method: Method,
    /// In the order of the answer, with each before its own parts. The first is the whole.
    parts: Vec<Part>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Part {
    path: String,
    /// It holds maps' keys, which may be sensitive. `None` for a key, which has no such path of its own.
    #[serde(skip)]
    plain_path: Option<String>,
    /// Of the value, or that an object is there, or of a list's length.
    own: f64,
    /// The least of that and of all its parts.
    least: f64,
}

/// A part that was not weighed by itself is as sure as the one that holds it.
fn fill(tree: &mut Tree, outer: f64) {
    let own = *tree.confidence.get_or_insert(outer);
    for part in tree.parts_mut() {
        fill(part, own);
    }
}

impl Confidence {
    /// `None` unless the tree has been weighed.
    pub(crate) fn of(tree: &Tree, wrapper: Option<&str>, method: Method) -> Option<Self> {
        let mut tree = tree.clone();
        let least = tree.least_confidence()?;
        fill(&mut tree, least);
        let mut plain_paths = Vec::new();
        tree.walk_plain("", &mut |path, _| plain_paths.push(path.to_owned()));
        let mut plain_paths = plain_paths.into_iter().peekable();
        let mut parts = Vec::new();
        tree.walk(wrapper.unwrap_or_default(), &mut |path, part| {
            let plain_path = plain_paths
                .next()
                .filter(|own| plain_paths.peek() != Some(own));
            if let Some((own, least)) = part.confidence.zip(part.least_confidence())
                && part.value != Value::Decoy
            {
                let is_root_record = parts.is_empty() && matches!(part.value, Value::Object(_));
                let has_none = is_root_record || matches!(part.value, Value::Spliced(_));
                parts.push(Part {
                    path: path.to_owned(),
                    plain_path: plain_path.filter(|_| !has_none),
                    own,
                    least,
                });
            }
        });
        Some(Self { method, parts })
    }

    /// Gives one that was stored its plain paths again, from its answer.
    pub(crate) fn with_paths_of(mut self, mut answer: Tree, wrapper: Option<&str>) -> Self {
        answer.confidence = Some(1.0);
        let known = Self::of(&answer, wrapper, self.method)
            .map(|anew| anew.parts)
            .unwrap_or_default();
        let mut plain_paths: HashMap<_, _> = known
            .into_iter()
            .map(|part| (part.path, part.plain_path))
            .collect();
        for part in &mut self.parts {
            part.plain_path = plain_paths.remove(&part.path).flatten();
        }
        self
    }

    /// How it was measured.
    pub fn method(&self) -> Method {
        self.method
    }

    fn at(&self, path: &str) -> Option<&Part> {
        self.parts.iter().find(|part| part.path == path)
    }

    /// The part at a path that may leave out the root's wrapper. A field can have the wrapper's name.
    fn field(&self, path: &str) -> Option<&Part> {
        let root = &self.parts.first()?.path;
        self.at(&joined(root, path))
            .or_else(|| self.at(path).filter(|part| part.path != *root))
    }

    /// The confidence at `path`, such as `lines[2].price`. A null has one too. An object or a list has the least of its
    /// parts', and the empty path has that of the whole answer.
    pub fn get(&self, path: &str) -> Option<f64> {
        self.at(path)
            .or_else(|| self.field(path))
            .map(|part| part.least)
    }

    /// Each part's path, as in a violation, and its confidence, in the order of the answer.
    pub fn iter(&self) -> impl Iterator<Item = (&str, f64)> {
        self.parts
            .iter()
            .filter(|part| !part.path.is_empty())
            .map(|part| (part.path.as_str(), part.least))
    }

    /// The same by the paths of the value's plain serde form, as [`Evidence::plain_path`](crate::Evidence::plain_path)
    /// has them. The whole answer, whose path is empty, is among them unless it is a record. A report that was
    /// stored has lost these paths.
    pub fn iter_plain(&self) -> impl Iterator<Item = (&str, f64)> {
        self.parts
            .iter()
            .filter_map(|part| Some((part.plain_path.as_deref()?, part.least)))
    }

    /// The paths that decide a field, each with its own confidence: those within it, or else what stands in place of its
    /// object. Another variant's fields are no part of that, but a list's items are, since they have no other name.
    fn deciding(&self, field: &str) -> Vec<(&str, f64)> {
        let mut parts: Vec<&Part> = Vec::new();
        let mut outer = field
            .rmatch_indices('.')
            .map(|(at, _)| &field[..at])
            .chain([""]);
        if let Some(own) = self.field(field) {
            parts.extend(
                self.parts
                    .iter()
                    .filter(|part| is_within(&part.path, &own.path)),
            );
        } else if let Some(outer) = outer.find_map(|path| self.field(path)) {
            let item = format!("{}[", outer.path);
            parts.push(outer);
            parts.extend(
                self.parts
                    .iter()
                    .filter(|part| part.path.starts_with(&item)),
            );
        }
        parts
            .into_iter()
            .map(|part| (part.path.as_str(), part.own))
            .collect()
    }

    #[cfg(feature = "eval")]
    pub(crate) fn of_field(&self, field: &str) -> Option<f64> {
        self.deciding(field)
            .into_iter()
            .map(|(_, own)| own)
            .reduce(f64::min)
    }
}

impl fmt::Debug for Confidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} ", self.method)?;
        f.debug_map().entries(self.iter()).finish()
    }
}
