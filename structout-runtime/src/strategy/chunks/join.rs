//! One list from those of the chunks, in which an item that several of them saw counts once.

use std::collections::{BTreeSet, HashSet};

use structout_core::source::Sources;
use structout_core::tree::{Style, Tree, Value};

use super::answer::{Said, is_blank};
use super::repeats::{Repeats, margin, telling_place, telling_places};

pub(super) struct Joiner<'a> {
    /// The last of them is the chunked input.
    pub(super) sources: &'a Sources,
    /// Where that starts. Every chunk sees what comes before.
    pub(super) input: usize,
    pub(super) notes: BTreeSet<String>,
}

impl Joiner<'_> {
    /// The lists are in the order of the document, and so are the items that this gives.
    pub(super) fn join(&mut self, lists: Vec<Said>, path: &str) -> Vec<Tree> {
        let (mut repeats, mut from_context) =
            (Repeats::new(self.sources, self.input), HashSet::new());
        for Said { tree, chunk } in lists {
            let Value::List(mut items) = tree.value else {
                continue;
            };
            items.retain(|item| {
                let is_of_context =
                    telling_places(item, self.input).is_empty() && self.cites_context(item);
                !is_of_context || from_context.insert(item.to_sorted_text(Style::Normal))
            });
            repeats.add(items, chunk);
        }
        if repeats.disagreed {
            self.notes.insert(format!(
                "two chunks read an item of {path} in different ways; one reading was kept"
            ));
        }
        if repeats.went_by_values {
            self.notes.insert(format!(
                "items of {path} in an overlap were told apart by their values, since their places were in doubt"
            ));
        }
        let (mut placed, mut last) = (Vec::new(), 0);
        for readings in repeats.items {
            let start = readings.first().map_or(0, |first| first.chunk.start);
            let item = self.combine(self.ranked(readings), path);
            // An item with no place stays after the one before it.
            let starts = telling_places(&item, self.input)
                .into_iter()
                .map(|place| place.start);
            last = starts.max().unwrap_or(last.max(start));
            placed.push((last, item));
        }
        placed.sort_by_key(|(start, _)| *start);
        placed.into_iter().map(|(_, item)| item).collect()
    }

    fn cites_context(&self, tree: &Tree) -> bool {
        tree.place
            .as_ref()
            .is_some_and(|place| tree.is_quoted && place.range.start < self.input)
            || tree.parts().any(|part| self.cites_context(part))
    }

    /// Each reading, after its distance from its chunk's edge. One that is further has seen more round the item.
    fn ranked(&self, readings: Vec<Said>) -> Vec<(usize, Said)> {
        let room = |one: &Said| {
            telling_places(&one.tree, self.input)
                .iter()
                .map(|place| margin(place, &one.chunk))
                .min()
        };
        readings
            .into_iter()
            .map(|one| (room(&one).unwrap_or(0), one))
            .collect()
    }

    /// One item from its readings. Where several have a value, it is the longest quote, or else the best ranked.
    fn combine(&mut self, mut readings: Vec<(usize, Said)>, path: &str) -> Tree {
        if readings.iter().any(|(_, one)| !is_blank(&one.tree)) {
            readings.retain(|(_, one)| !is_blank(&one.tree));
        }
        if readings.len() < 2 {
            return readings
                .pop()
                .map(|(_, only)| only.tree)
                .unwrap_or_default();
        }
        let mut first = readings[0].1.tree.clone();
        let agree = readings.iter().all(|(_, one)| one.tree == first);
        match &mut first.value {
            Value::List(items) if !agree => {
                *items = self.join(readings.into_iter().map(|(_, one)| one).collect(), path);
            }
            Value::Object(members) => {
                for (name, member) in members {
                    let own = readings
                        .iter_mut()
                        .filter_map(|(rank, one)| Some((*rank, one.take(name)?)));
                    *member = self.combine(own.collect(), path);
                }
            }
            _ => {
                let length =
                    |tree| telling_place(tree, self.input).map_or(0, |place| place.range.len());
                let best = readings
                    .iter()
                    .rev()
                    .max_by_key(|(rank, one)| (length(&one.tree), *rank));
                return best.map_or(first, |(_, best)| best.tree.clone());
            }
        }
        first
    }
}
