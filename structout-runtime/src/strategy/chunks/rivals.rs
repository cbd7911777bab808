//! Values on which chunks disagree: what the model is shown to decide them, and what a person is told.

use std::ops::Range;

use structout_core::contract::Contract;
use structout_core::source::{Source, Sources};
use structout_core::tree::{Quoting, Tree};

use super::answer::Said;
use super::merge::{Dispute, gist};
use crate::Violation;
use crate::run::Input;

/// How many bytes round a rival its passage has, on each side.
const AROUND: usize = 240;
const SHOWN_RIVALS: usize = 5;

fn extent(tree: &Tree) -> Option<Range<usize>> {
    let own = tree.place.as_ref().map(|place| place.range.clone());
    own.into_iter()
        .chain(tree.parts().filter_map(extent))
        .reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
}

impl Dispute {
    /// A value with no place has its whole chunk for a passage. A text of the model's own speaks for itself.
    fn passage(&self, rival: &Said, sources: &Sources) -> Range<usize> {
        let Some(extent) = extent(&rival.tree) else {
            let is_own_words = self.is_own_words(&rival.tree);
            return rival.chunk.start..if is_own_words {
                rival.chunk.start
            } else {
                rival.chunk.end
            };
        };
        let (Source { text, start, .. }, bytes) = Source::holding(sources.all(), &extent);
        let is_boundary = |at: &usize| text.is_char_boundary(*at);
        let from = (bytes.start.saturating_sub(AROUND)..=bytes.start)
            .find(is_boundary)
            .unwrap_or(0);
        let to = (bytes.end + AROUND..text.len())
            .find(is_boundary)
            .unwrap_or(text.len());
        start + from..start + to
    }

    /// The rival that the model has chosen, which has its place already. Only a text may be worded anew.
    pub(super) fn decided(&self, answer: &Tree) -> Option<Tree> {
        let chosen = gist(&self.node, answer);
        let rival = self
            .rivals
            .iter()
            .map(|rival| &rival.tree)
            .find(|rival| gist(&self.node, rival) == chosen);
        rival
            .or(self.is_own_words(answer).then_some(answer))
            .cloned()
    }

    fn is_own_words(&self, tree: &Tree) -> bool {
        tree.quoting == Some(Quoting::Text) && !tree.is_quoted && self.node.options().is_none()
    }

    pub(super) fn for_review(&self, contract: &Contract) -> Violation {
        let shown = self
            .rivals
            .iter()
            .take(SHOWN_RIVALS)
            .map(|rival| format!("{:.80}", gist(&self.node, &rival.tree)));
        let values = if contract.holds_sensitive(&self.node) {
            String::new()
        } else {
            format!(": {}", shown.collect::<Vec<_>>().join(", "))
        };
        Violation::new(format!(
            "has {} values in different chunks{values}",
            self.rivals.len()
        ))
        .at(&self.path)
        .needs_review()
    }
}

/// The contract and the input of the request that decides them all, and the stretches of the sources that it shows.
pub(super) fn question(
    whole: &Contract,
    disputes: &[Dispute],
    sources: &Sources,
) -> (Contract, Input, Vec<Range<usize>>) {
    let nodes = disputes
        .iter()
        .map(|dispute| (dispute.path.as_str(), whole.nullable(dispute.node.clone())));
    let contract = whole.of_parts("right", nodes.collect());
    let (mut input, mut shown) = (Input::default(), Vec::new());
    for (dispute, key) in disputes.iter().zip(contract.keys()) {
        for rival in &dispute.rivals {
            let passage = dispute.passage(rival, sources);
            let (source, bytes) = Source::holding(sources.all(), &passage);
            let label = format!("{key} = {}", rival.tree.to_reply(None));
            input
                .documents
                .push((label, source.text.get(bytes).unwrap_or_default().to_owned()));
            shown.push(passage);
        }
    }
    (contract, input, shown)
}
