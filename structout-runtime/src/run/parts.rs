//! A re-ask for only the parts of a large answer that are wrong.

use structout_core::contract::{Contract, Form};
use structout_core::decode::Reading;
use structout_core::decode::reader::Reader;
use structout_core::path::{is_within, joined};
use structout_core::schema::SharedContract;
use structout_core::tree::{Tree, Value};

use crate::{Repair, Violation, ViolationKind};

/// A shorter answer costs little to write again, and a model does that more surely.
const LEAST_BYTES: usize = 1000;
const MOST_PARTS: usize = 30;
/// The parts are at most one in so many of the answer's bytes.
const SHARE: usize = 3;

#[derive(Clone)]
pub(super) struct Parts {
    /// The answer that they go into.
    pub(super) answer: String,
    /// None of them is within another.
    pub(super) paths: Vec<String>,
    pub(super) contract: SharedContract,
}

pub(super) enum Assembly {
    /// The answer with its new parts.
    Done {
        answer: String,
        repairs: Vec<Repair>,
        removed: Vec<String>,
    },
    /// The model gave the whole answer again.
    Whole,
    Unusable,
}

/// The innermost item that a violation is in, or else its field. A rule may be met by changing any field, so outside
/// an item it has no part.
fn part_of<'v>(whole: &Contract, tree: &Tree, violation: &'v Violation) -> Option<&'v str> {
    let path = violation.path();
    let items = path.rmatch_indices(']').map(|(at, _)| &path[..=at]);
    let field = path
        .split('[')
        .next()
        .filter(|_| violation.kind() != ViolationKind::Rule)
        .unwrap_or_default();
    let fields = std::iter::successors(Some(field), |field| Some(field.rsplit_once('.')?.0));
    items.chain(fields).find(|part| {
        let steps = whole.steps(part);
        !steps.is_empty() && tree.find(&steps).is_some() && whole.find(part).len() == 1
    })
}

impl Parts {
    /// `None` if it is better to ask for the whole answer.
    pub(super) fn choose(whole: &Contract, answer: &str, violations: &[Violation]) -> Option<Self> {
        if answer.len() < LEAST_BYTES {
            return None;
        }
        let (mut tree, mut paths) = (Reading::reread(whole, answer), Vec::<&str>::new());
        for violation in violations
            .iter()
            .filter(|violation| !violation.is_for_review())
        {
            let part = part_of(whole, &tree, violation)?;
            if !paths.iter().any(|outer| is_within(part, outer)) {
                paths.retain(|inner| !is_within(inner, part));
                paths.push(part);
            }
            if paths.len() > MOST_PARTS {
                return None;
            }
        }
        let mut bytes = 0;
        for path in &paths {
            bytes += std::mem::take(tree.find_mut(&whole.steps(path))?)
                .span
                .len();
        }
        // What could not be read would be written back as null.
        let is_rest_whole = !tree.any(|part| part.value == Value::Unread);
        let paths = paths.into_iter().map(str::to_owned).collect();
        (is_rest_whole && bytes * SHARE <= answer.len())
            .then(|| Self::new(whole, answer.to_owned(), paths))?
    }

    pub(super) fn new(whole: &Contract, answer: String, paths: Vec<String>) -> Option<Self> {
        let mut parts = Vec::new();
        for path in &paths {
            let node = (*whole.find(path).first()?).clone();
            parts.push((
                path.as_str(),
                if path.ends_with(']') {
                    whole.nullable(node)
                } else {
                    node
                },
            ));
        }
        Some(Self {
            contract: SharedContract::new(whole.of_parts("fixed", parts)),
            answer,
            paths,
        })
    }

    /// A line for each part. Models miscount items, so it shows what the part is now.
    pub(super) fn listed(&self, whole: &Contract) -> String {
        let tree = Reading::reread(whole, &self.answer);
        let line = |(key, path): (&str, &String)| {
            let now = tree
                .find(&whole.steps(path))
                .and_then(|part| self.answer.get(part.span.clone()));
            let now = now.filter(|now| !now.is_empty()).unwrap_or("missing");
            format!("\n- `{key}` replaces {path}, which is now {now}")
        };
        self.contract.keys().zip(&self.paths).map(line).collect()
    }

    pub(super) fn assemble(&self, whole: &Contract, reply: &str) -> Assembly {
        let tree = Reading::reread(whole, &self.answer);
        self.put_into(tree.clone(), whole, reply)
            .unwrap_or_else(|| {
                let replaced: usize = self
                    .paths
                    .iter()
                    .filter_map(|path| tree.find(&whole.steps(path)))
                    .map(size)
                    .sum();
                // A reply in the whole answer's form may still hold only the parts, and the rest would then be lost.
                let again = Reading::reread(whole, reply);
                let keeps_the_rest =
                    again.parts().next().is_some() && size(&again) + replaced >= size(&tree);
                if keeps_the_rest {
                    Assembly::Whole
                } else {
                    Assembly::Unusable
                }
            })
    }

    fn put_into(&self, mut tree: Tree, whole: &Contract, reply: &str) -> Option<Assembly> {
        let patch = Reading::realign(&self.contract, reply);
        let (members, mut removed, mut repairs) =
            (patch.tree.members(), Vec::new(), patch.repairs.clone());
        if members.len() != self.paths.len() || members.iter().any(|(_, part)| part.span.is_empty())
        {
            return None;
        }
        for ((key, part), path) in members.iter().zip(&self.paths) {
            let mut part = if part.faulty {
                Reader::value(reply.get(part.span.clone())?)?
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
                part = Value::Decoy.into();
            }
            *tree.find_mut(&whole.steps(path))? = part;
            for repair in repairs
                .iter_mut()
                .filter(|repair| is_within(&repair.path, key))
            {
                repair.path = joined(path, repair.path[key.len()..].trim_start_matches('.'));
            }
        }
        Some(Assembly::Done {
            answer: tree.to_reply(whole.wrapper),
            repairs,
            removed,
        })
    }
}

/// How many values an answer states.
fn size(tree: &Tree) -> usize {
    match tree.value {
        Value::Null | Value::Absent | Value::Unread => 0,
        _ if tree.parts().next().is_none() => 1,
        _ => tree.parts().map(size).sum(),
    }
}
