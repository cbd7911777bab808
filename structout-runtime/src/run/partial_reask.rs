//! A partial re-ask: the model rewrites only the wrong parts of a large answer, and they are
//! patched into it. A part is a list's item or a field, and `whole` is the whole answer's contract.

use structout_core::contract::{Contract, Form};
use structout_core::decode::Decoder;
use structout_core::path::{is_within, join_path};
use structout_core::reader::JsonReader;
use structout_core::schema::SharedContract;
use structout_core::tree::{Tree, Value};

use crate::{Repair, Violation, ViolationKind};

/// An answer with fewer bytes than this is re-asked whole, which costs little and which a model
/// does more reliably.
const MIN_ANSWER_BYTES: usize = 1000;
/// An answer with more wrong parts than this is re-asked whole.
const MAX_PARTS: usize = 30;
/// An answer is re-asked whole unless it has at least this many times the bytes of its wrong parts.
const MIN_ANSWER_TO_PARTS_RATIO: usize = 3;

/// The parts of an answer that a model is asked to write again.
#[derive(Clone)]
pub(super) struct PartialReask {
    /// The invalid answer, which the new parts are patched into.
    pub(super) answer: String,
    /// The paths of the parts, none of which is within another.
    pub(super) paths: Vec<String>,
    /// The contract of the reply: an object with a field for each part.
    pub(super) contract: SharedContract,
}

/// What has come of the reply to a partial re-ask.
pub(super) enum Assembly {
    /// The parts have been put into the answer.
    Patched {
        answer: String,
        repairs: Vec<Repair>,
        /// The paths of the items that the model has withdrawn, by giving null for them.
        removed: Vec<String>,
    },
    /// The model gave the whole answer again.
    Whole,
    /// The reply is neither the parts nor a whole answer.
    Unusable,
}

/// Returns the path of the innermost item that a violation is in, or else of its field. A rule may
/// be met by changing any field, so a rule's violation outside any item gives `None`.
fn part_to_reask<'v>(whole: &Contract, tree: &Tree, violation: &'v Violation) -> Option<&'v str> {
    let path = violation.path();
    let items = path.rmatch_indices(']').map(|(at, _)| &path[..=at]);
    let field = match violation.kind() {
        ViolationKind::Rule => "",
        _ => path.split('[').next().unwrap_or_default(),
    };
    let fields = std::iter::successors(Some(field), |field| Some(field.rsplit_once('.')?.0));

    // A path that several of an enum's variants have is passed over, since a part's schema is made
    // from one node.
    items.chain(fields).find(|part| {
        let steps = whole.steps(part);
        !steps.is_empty() && tree.find(&steps).is_some() && whole.find(part).len() == 1
    })
}

impl PartialReask {
    /// Picks the parts to ask for. Returns `None` if it is better to ask for the whole answer.
    pub(super) fn choose(whole: &Contract, answer: &str, violations: &[Violation]) -> Option<Self> {
        if answer.len() < MIN_ANSWER_BYTES {
            return None;
        }

        let mut tree = Decoder::realigned_tree(whole, answer);
        let mut paths: Vec<&str> = Vec::new();
        for violation in violations
            .iter()
            .filter(|violation| !violation.is_for_review())
        {
            let part = part_to_reask(whole, &tree, violation)?;
            if !paths.iter().any(|outer| is_within(part, outer)) {
                paths.retain(|inner| !is_within(inner, part));
                paths.push(part);
            }
            if paths.len() > MAX_PARTS {
                return None;
            }
        }

        // The parts are taken out of the tree, which leaves the rest of the answer.
        let mut bytes = 0;
        for path in &paths {
            bytes += std::mem::take(tree.find_mut(&whole.steps(path))?)
                .span
                .len();
        }
        // A value that could not be read would be written back as null.
        let is_rest_readable = !tree.any(|part| part.value == Value::Unread);
        if !is_rest_readable || bytes * MIN_ANSWER_TO_PARTS_RATIO > answer.len() {
            return None;
        }

        let paths = paths.into_iter().map(str::to_owned).collect();
        Self::new(whole, answer.to_owned(), paths)
    }

    /// Builds the contract of the parts. Returns `None` if `whole` lacks one of the paths.
    pub(super) fn new(whole: &Contract, answer: String, paths: Vec<String>) -> Option<Self> {
        let mut parts = Vec::new();
        for path in &paths {
            let mut node = (*whole.find(path).first()?).clone();
            // A model withdraws an item by giving null for it.
            if path.ends_with(']') {
                node = whole.nullable(node);
            }
            parts.push((path.as_str(), node));
        }

        Some(Self {
            contract: SharedContract::new(whole.for_parts("fixed", parts)),
            answer,
            paths,
        })
    }

    /// Returns a line of feedback for each part. Models miscount items, so it shows what the part
    /// is now.
    pub(super) fn list_parts(&self, whole: &Contract) -> String {
        let tree = Decoder::realigned_tree(whole, &self.answer);
        let line = |(key, path): (&str, &String)| {
            let now = tree
                .find(&whole.steps(path))
                .and_then(|part| self.answer.get(part.span.clone()));
            let now = now.filter(|now| !now.is_empty()).unwrap_or("missing");
            format!("\n- `{key}` replaces {path}, which is now {now}")
        };
        self.contract.keys().zip(&self.paths).map(line).collect()
    }

    /// Puts the model's reply into the answer.
    pub(super) fn assemble(&self, whole: &Contract, reply: &str) -> Assembly {
        let tree = Decoder::realigned_tree(whole, &self.answer);
        if let Some(patched) = self.patch_answer(tree.clone(), whole, reply) {
            return patched;
        }

        // A reply in the whole answer's form may still hold only the parts, and the rest would then
        // be lost.
        let old_parts = self
            .paths
            .iter()
            .filter_map(|path| tree.find(&whole.steps(path)));
        let replaced: usize = old_parts.map(count_values).sum();
        let new_tree = Decoder::realigned_tree(whole, reply);
        let keeps_the_rest = new_tree.parts().next().is_some()
            && count_values(&new_tree) + replaced >= count_values(&tree);
        if keeps_the_rest {
            Assembly::Whole
        } else {
            Assembly::Unusable
        }
    }

    /// Replaces the parts in `tree` with the reply's. Returns `None` unless the reply has all of
    /// them.
    fn patch_answer(&self, mut tree: Tree, whole: &Contract, reply: &str) -> Option<Assembly> {
        let patch = Decoder::realign(&self.contract, reply);
        let members = patch.tree.members();
        // A member that the reply lacks has an empty span.
        if members.len() != self.paths.len() || members.iter().any(|(_, part)| part.span.is_empty())
        {
            return None;
        }

        let mut removed = Vec::new();
        let mut repairs = patch.repairs.clone();
        for ((key, part), path) in members.iter().zip(&self.paths) {
            // A part of the wrong type goes in as it was written, for validation to report.
            let mut part = if part.faulty {
                JsonReader::parse_value(reply.get(part.span.clone())?)?
            } else {
                part.clone()
            };

            let takes_null =
                |node: &&_| matches!(whole.resolve(node).form, Form::Nullable(_) | Form::Null);
            if part.value == Value::Null
                && path.ends_with(']')
                && !whole.find(path).iter().any(takes_null)
            {
                removed.push(path.clone());
                part = Value::Omitted.into();
            }
            *tree.find_mut(&whole.steps(path))? = part;

            // The repairs' paths are within the reply, and have to be within the answer.
            for repair in repairs
                .iter_mut()
                .filter(|repair| is_within(&repair.path, key))
            {
                repair.path = join_path(path, repair.path[key.len()..].trim_start_matches('.'));
            }
        }

        Some(Assembly::Patched {
            answer: tree.to_reply(whole.wrapper),
            repairs,
            removed,
        })
    }
}

/// Returns how many values an answer states.
fn count_values(tree: &Tree) -> usize {
    match tree.value {
        Value::Null | Value::Absent | Value::Unread => 0,
        _ if tree.parts().next().is_none() => 1,
        _ => tree.parts().map(count_values).sum(),
    }
}
