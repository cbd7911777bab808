//! The confidence of each part of an answer. It is measured from logprobs, from votes or by the
//! ranker, and the model is never asked to state it.
//!
//! A part is any value in the answer, at any depth, including the answer itself. The plain form of
//! a value is the JSON that serde writes for it.

mod groups;
mod neighbours;
mod opinions;
mod probabilities;
mod split_characters;
mod threshold;
mod votes;

use std::collections::HashMap;
use std::fmt;

pub(crate) use neighbours::Neighbours;
pub(crate) use opinions::{BothOpinions, ModelWeights, Opinions};
pub(crate) use probabilities::score_from_logprobs;
use serde::{Deserialize, Serialize};
use structout_core::path::{is_within, join_path};
use structout_core::tree::{Tree, Value};
pub use threshold::{Guarantee, Threshold};
pub(crate) use votes::{count_votes, is_decided, is_same_answer, majority};

/// How a confidence was measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Method {
    /// The probability of a value's tokens, from their logprobs. For an enum, picked examples count
    /// too.
    #[doc(alias = "logprobs")]
    Probabilities,
    /// The share of this many samples that had the value.
    #[doc(alias("self-consistency", "majority vote"))]
    Votes(u32),
    /// The probability that the pool's [ranker](crate::guide::learning) gives the value. No model was asked.
    Ranker,
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Probabilities => f.write_str("probabilities"),
            Self::Votes(samples) => write!(f, "{samples} votes"),
            Self::Ranker => f.write_str("the ranker"),
        }
    }
}

/// A number from 0 to 1 for each part of an answer. It ranks answers, and is not the chance of
/// being right: a [`Threshold`] is what ties it to an error rate.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[doc(alias("logprobs", "uncertainty"))]
pub struct Confidence {
    method: Method,
    /// The parts in the order of the answer, each before the parts within it. The first is the
    /// whole answer.
    parts: Vec<Part>,
}

/// The confidence of one value of an answer, at any depth.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Part {
    /// The part's path, as in a violation.
    path: String,
    /// The path in the plain form. It is not stored, because it holds maps' keys, which may be
    /// sensitive. It is `None` for a key itself, a root object and a flattened map.
    #[serde(skip)]
    plain_path: Option<String>,
    /// The confidence of the part alone: a scalar's value, an object's presence or a list's length.
    /// Thresholds compare `own` and not `min`, so that a violation names the doubtful part and not
    /// its parents.
    own: f64,
    /// The minimum of `own` over this part and all within it. It is stored as `least`.
    #[serde(rename = "least")]
    min: f64,
}

/// Gives each part that has no confidence of its own the confidence of its parent.
fn inherit_confidence(tree: &mut Tree, parent: f64) {
    let own = *tree.confidence.get_or_insert(parent);
    for part in tree.parts_mut() {
        inherit_confidence(part, own);
    }
}

impl Confidence {
    /// Collects the confidences of a tree's parts. Returns `None` if the tree has not been scored.
    /// `wrapper` is the field that wraps a root which is not an object.
    pub(crate) fn of(tree: &Tree, wrapper: Option<&str>, method: Method) -> Option<Self> {
        let mut tree = tree.clone();
        let min = tree.min_confidence()?;
        inherit_confidence(&mut tree, min);

        // Both walks visit the same parts in the same order.
        let mut plain_paths = Vec::new();
        tree.walk_plain("", &mut |path, _| plain_paths.push(path.to_owned()));
        let mut plain_paths = plain_paths.into_iter().peekable();

        let mut parts = Vec::new();
        tree.walk(wrapper.unwrap_or_default(), &mut |path, part| {
            let plain_path = plain_paths.next();
            let (Some(own), Some(min)) = (part.confidence, part.min_confidence()) else {
                return;
            };
            // A decoy is a member that only serde sees, and that the model did not write.
            if part.value == Value::Decoy {
                return;
            }

            // A map's key is visited with the path of its value, which comes next.
            let is_key = plain_paths.peek() == plain_path.as_ref();
            let is_root_object = parts.is_empty() && matches!(part.value, Value::Object(_));
            let is_flattened = matches!(part.value, Value::Flattened(_));
            let has_plain_path = !(is_key || is_root_object || is_flattened);
            parts.push(Part {
                path: path.to_owned(),
                plain_path: if has_plain_path { plain_path } else { None },
                own,
                min,
            });
        });
        Some(Self { method, parts })
    }

    /// Restores the plain paths, which are not stored, from the answer that this confidence is for.
    /// The cache needs this on a hit.
    pub(crate) fn with_plain_paths_from(mut self, mut answer: Tree, wrapper: Option<&str>) -> Self {
        // Only the paths are wanted, so any confidence will do.
        answer.confidence = Some(1.0);
        let mut plain_paths: HashMap<_, _> = Self::of(&answer, wrapper, self.method)
            .into_iter()
            .flat_map(|rebuilt| rebuilt.parts)
            .map(|part| (part.path, part.plain_path))
            .collect();

        for part in &mut self.parts {
            part.plain_path = plain_paths.remove(&part.path).flatten();
        }
        self
    }

    /// Changes the confidence of the scalar at `path`, and so the minimum of the objects around it.
    pub(crate) fn set(&mut self, path: &str, confidence: f64) {
        for part in self.parts.iter_mut().filter(|part| part.path == path) {
            part.own = confidence;
        }
        for index in 0..self.parts.len() {
            let outer = &self.parts[index].path;
            if is_within(path, outer) {
                let inner = self
                    .parts
                    .iter()
                    .filter(|part| is_within(&part.path, outer));
                self.parts[index].min = inner.map(|part| part.own).fold(1.0, f64::min);
            }
        }
    }

    /// Returns how the confidence was measured.
    pub fn method(&self) -> Method {
        self.method
    }

    fn part_at(&self, path: &str) -> Option<&Part> {
        self.parts.iter().find(|part| part.path == path)
    }

    /// Returns the part at a path that may leave out the root's wrapper, so that `[0]` finds
    /// `items[0]`. If a field has the wrapper's name, that field is returned and not the root.
    fn part_for_field(&self, path: &str) -> Option<&Part> {
        let root = &self.parts.first()?.path;
        self.part_at(&join_path(root, path))
            .or_else(|| self.part_at(path).filter(|part| part.path != *root))
    }

    /// Returns the confidence at `path`, such as `lines[2].price`. A null has one too. An object or
    /// a list has the minimum over its parts, and the empty path has that of the whole answer.
    pub fn get(&self, path: &str) -> Option<f64> {
        self.part_at(path)
            .or_else(|| self.part_for_field(path))
            .map(|part| part.min)
    }

    /// Iterates over each part's path, as in a violation, and its confidence, in the order of the
    /// answer.
    pub fn iter(&self) -> impl Iterator<Item = (&str, f64)> {
        self.parts
            .iter()
            .filter(|part| !part.path.is_empty())
            .map(|part| (part.path.as_str(), part.min))
    }

    /// Iterates over the confidences by their paths in the value's plain serde form, as
    /// [`Evidence::plain_path`](crate::Evidence::plain_path) has them. The whole answer, whose path
    /// is empty, is included unless it is an object. A report that was stored has lost these paths.
    pub fn iter_plain(&self) -> impl Iterator<Item = (&str, f64)> {
        self.parts
            .iter()
            .filter_map(|part| Some((part.plain_path.as_deref()?, part.min)))
    }

    /// Returns the parts that decide a field's value: the field and all within it.
    ///
    /// If the answer lacks the field, its nearest ancestor decides. For `buyer.name`, that is
    /// `buyer` if it is null, another variant or a list. Another variant's fields are left out. A
    /// list's items are included, since a threshold names their fields without an index.
    fn deciding_parts(&self, field: &str) -> Vec<&Part> {
        if let Some(found) = self.part_for_field(field) {
            let is_in_field = |part: &&Part| is_within(&part.path, &found.path);
            return self.parts.iter().filter(is_in_field).collect();
        }

        let ancestors = field.rmatch_indices('.').map(|(dot, _)| &field[..dot]);
        let nearest = ancestors
            .chain([""])
            .find_map(|path| self.part_for_field(path));
        let Some(ancestor) = nearest else {
            return Vec::new();
        };

        let item_prefix = format!("{}[", ancestor.path);
        let is_in_item = |part: &&Part| part.path.starts_with(&item_prefix);
        let mut parts = vec![ancestor];
        parts.extend(self.parts.iter().filter(is_in_item));
        parts
    }

    /// Returns the confidence that a threshold on `field` would be compared with.
    #[cfg(feature = "eval")]
    pub(crate) fn of_field(&self, field: &str) -> Option<f64> {
        self.deciding_parts(field)
            .into_iter()
            .map(|part| part.own)
            .reduce(f64::min)
    }
}

impl fmt::Debug for Confidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} ", self.method)?;
        f.debug_map().entries(self.iter()).finish()
    }
}
