//! Values on which chunks disagree: what the model is shown to resolve them, and what a reviewer is
//! told.
//!
//! An alternative is one of the conflicting values. The sources are the call's texts, and a value's
//! place is its range in them.

use std::ops::Range;

use structout_core::contract::{Contract, Node};
use structout_core::source::{Source, Sources};
use structout_core::tree::{Quoting, Style, Tree};

use super::answer::has_unplaced_value;
use super::split::LONG_ITEM_CHARS;
use crate::Violation;
use crate::run::Input;

/// How many bytes of surrounding text an alternative's passage has, on each side.
const CONTEXT_BYTES: usize = 240;
/// The most alternatives that a violation's message lists.
const MAX_LISTED_ALTERNATIVES: usize = 5;

/// A value on which chunks disagree.
pub(super) struct Conflict {
    pub(super) path: String,
    /// The value's type in the contract.
    pub(super) node: Node,
    /// The distinct values, in the order of the document. The merged answer has the first.
    pub(super) alternatives: Vec<Alternative>,
    /// How many characters an item of the document may have.
    pub(super) item_chars: usize,
}

pub(super) struct Alternative {
    pub(super) tree: Tree,
    /// The positions of the text that the value's chunk has read.
    pub(super) chunk: Range<usize>,
}

/// Returns a text that is equal for values that agree.
///
/// The text leaves out a cited value's supporting quote, because two passages may support one
/// judgement.
pub(super) fn normal_form(node: &Node, tree: &Tree) -> String {
    let compared = match tree.get("value") {
        Some(value) if node.is_cited() => value,
        _ => tree,
    };
    compared.to_sorted_text(Style::Canonical)
}

/// Returns the smallest range that covers the places of all the tree's values.
fn extent(tree: &Tree) -> Option<Range<usize>> {
    let own = tree.place.as_ref().map(|place| place.range.clone());
    own.into_iter()
        .chain(tree.parts().filter_map(extent))
        .reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
}

impl Conflict {
    /// Returns the range of the sources that the model is shown with an alternative.
    ///
    /// A value with no place has its whole chunk for a passage, except that free text needs none
    /// and gets an empty range. A record with such a value has as much of its chunk as an item may
    /// take.
    fn passage(&self, alternative: &Alternative, sources: &Sources) -> Range<usize> {
        let Some(extent) = extent(&alternative.tree) else {
            let chunk = &alternative.chunk;
            if self.is_free_text(&alternative.tree) {
                return chunk.start..chunk.start;
            }
            return chunk.clone();
        };

        let (Source { text, start, .. }, bytes) = Source::containing(sources.all(), &extent);
        let (mut before, mut after) = (CONTEXT_BYTES, CONTEXT_BYTES);
        if has_unplaced_value(&alternative.tree) {
            let longest = self.item_chars.max(LONG_ITEM_CHARS);
            let margin = |rest_of_chunk: usize| rest_of_chunk.clamp(CONTEXT_BYTES, longest);
            before = margin(extent.start.saturating_sub(alternative.chunk.start));
            after = margin(alternative.chunk.end.saturating_sub(extent.end));
        }

        let is_boundary = |at: &usize| text.is_char_boundary(*at);
        let from = (bytes.start.saturating_sub(before)..=bytes.start)
            .find(is_boundary)
            .unwrap_or(0);
        let to = (bytes.end + after..text.len())
            .find(is_boundary)
            .unwrap_or(text.len());
        start + from..start + to
    }

    /// Returns the alternative that the model's `answer` has chosen, which has its place already.
    /// An answer that is none of them counts only if it is free text.
    pub(super) fn resolved_value(&self, answer: &Tree) -> Option<Tree> {
        let chosen = normal_form(&self.node, answer);
        let alternative = self
            .alternatives
            .iter()
            .map(|alternative| &alternative.tree)
            .find(|alternative| normal_form(&self.node, alternative) == chosen);
        alternative
            .or(self.is_free_text(answer).then_some(answer))
            .cloned()
    }

    /// Returns true if the value is a text in the model's own words, and no quote or fixed option.
    fn is_free_text(&self, tree: &Tree) -> bool {
        tree.quoting == Some(Quoting::Text) && !tree.is_quoted && self.node.options().is_none()
    }

    /// Returns the violation that sends the conflict to review. It lists no values of a type
    /// that has a sensitive field, since any of them may hold a copy of that.
    pub(super) fn for_review(&self, contract: &Contract) -> Violation {
        let shown = self
            .alternatives
            .iter()
            .take(MAX_LISTED_ALTERNATIVES)
            .map(|alternative| format!("{:.80}", normal_form(&self.node, &alternative.tree)));
        let values = if contract.has_sensitive {
            String::new()
        } else {
            format!(": {}", shown.collect::<Vec<_>>().join(", "))
        };

        Violation::new(format!(
            "has {} values in different chunks{values}",
            self.alternatives.len()
        ))
        .at(&self.path)
        .needs_review()
    }
}

/// Returns the contract and the input of the one request that resolves all the conflicts, and the
/// ranges of the sources that it shows.
pub(super) fn resolution_request(
    whole: &Contract,
    conflicts: &[Conflict],
    sources: &Sources,
) -> (Contract, Input, Vec<Range<usize>>) {
    let nodes = conflicts.iter().map(|conflict| {
        (
            conflict.path.as_str(),
            whole.nullable(conflict.node.clone()),
        )
    });
    let contract = whole.for_parts("right", nodes.collect());

    let mut input = Input::default();
    let mut shown = Vec::new();
    for (conflict, key) in conflicts.iter().zip(contract.keys()) {
        for alternative in &conflict.alternatives {
            let passage = conflict.passage(alternative, sources);
            let (source, bytes) = Source::containing(sources.all(), &passage);
            let label = format!("{key} = {}", alternative.tree.to_reply(None));
            input
                .documents
                .push((label, source.text.get(bytes).unwrap_or_default().to_owned()));
            shown.push(passage);
        }
    }
    (contract, input, shown)
}
