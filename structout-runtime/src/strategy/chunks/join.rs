//! Joins the chunks' lists into one, in which an item that several chunks saw counts once.
//!
//! A reading is one chunk's version of an item. An anchor is the range in the document of a value
//! that says where its item is.

use std::collections::{BTreeSet, HashSet};

use structout_core::source::Sources;
use structout_core::tree::{Style, Tree, Value};

use super::answer::{ChunkAnswer, is_blank};
use super::repeats::{Repeats, anchor, anchors, margin};

/// Joins lists, and collects notes for the report on what was in doubt.
pub(super) struct Joiner<'a> {
    /// The texts that values may be quoted from, of which the last is the chunked input.
    pub(super) sources: &'a Sources,
    /// The offset at which that input starts. Every chunk sees the context that comes before it.
    pub(super) input_start: usize,
    pub(super) notes: BTreeSet<String>,
}

/// One chunk's reading of an item, or of a part of one.
struct Reading {
    answer: ChunkAnswer,
    /// The item's distance from the edge of its chunk. A reading that is further from the edge has
    /// seen more of the surrounding text.
    margin: usize,
}

impl Joiner<'_> {
    /// Joins `lists`, which are in the order of the document. So are the items that it returns.
    pub(super) fn join(&mut self, lists: Vec<ChunkAnswer>, path: &str) -> Vec<Tree> {
        let repeats = self.find_repeats(lists, path);

        let mut positioned = Vec::new();
        let mut position = 0;
        for answers in repeats {
            let chunk_start = answers.first().map_or(0, |first| first.chunk.start);
            let item = self.combine(self.readings(answers), path);

            // An item with no anchor stays after the one before it.
            let starts = anchors(&item, self.input_start)
                .into_iter()
                .map(|anchor| anchor.start);
            position = starts.max().unwrap_or(position.max(chunk_start));
            positioned.push((position, item));
        }

        positioned.sort_by_key(|(position, _)| *position);
        positioned.into_iter().map(|(_, item)| item).collect()
    }

    /// Returns, for each distinct item of the lists, what each chunk that saw it has answered.
    fn find_repeats(&mut self, lists: Vec<ChunkAnswer>, path: &str) -> Vec<Vec<ChunkAnswer>> {
        let mut repeats = Repeats::new(self.sources, self.input_start);
        let mut context_items = HashSet::new();
        for ChunkAnswer { tree, chunk } in lists {
            let Value::List(mut items) = tree.value else {
                continue;
            };
            // Every chunk sees the context, so an item from there is kept only the first time.
            items.retain(|item| {
                let is_from_context =
                    anchors(item, self.input_start).is_empty() && self.cites_context(item);
                !is_from_context || context_items.insert(item.to_sorted_text(Style::Canonical))
            });
            repeats.add(items, chunk);
        }

        if repeats.has_disagreement {
            self.notes.insert(format!(
                "two chunks read an item of {path} in different ways; one reading was kept"
            ));
        }
        if repeats.has_matched_by_value {
            self.notes.insert(format!(
                "items of {path} in an overlap were told apart by their values, since their places \
                 were in doubt"
            ));
        }
        repeats.items
    }

    /// Returns true if the tree quotes a source that comes before the chunked input.
    fn cites_context(&self, tree: &Tree) -> bool {
        tree.place
            .as_ref()
            .is_some_and(|place| tree.is_quoted && place.range.start < self.input_start)
            || tree.parts().any(|part| self.cites_context(part))
    }

    /// Adds to each of an item's answers its distance from the edge of its chunk.
    fn readings(&self, answers: Vec<ChunkAnswer>) -> Vec<Reading> {
        let reading = |answer: ChunkAnswer| {
            let anchors = anchors(&answer.tree, self.input_start);
            let margins = anchors.iter().map(|anchor| margin(anchor, &answer.chunk));
            Reading {
                margin: margins.min().unwrap_or(0),
                answer,
            }
        };
        answers.into_iter().map(reading).collect()
    }

    /// Makes one item from its readings, field by field. Where several readings have a value, the
    /// longest quote wins, or else the widest margin.
    fn combine(&mut self, mut readings: Vec<Reading>, path: &str) -> Tree {
        let has_value = |reading: &Reading| !is_blank(&reading.answer.tree);
        if readings.iter().any(has_value) {
            readings.retain(has_value);
        }
        if readings.len() < 2 {
            return readings
                .pop()
                .map(|only| only.answer.tree)
                .unwrap_or_default();
        }

        let mut first = readings[0].answer.tree.clone();
        let all_agree = readings.iter().all(|reading| reading.answer.tree == first);
        match &mut first.value {
            Value::List(items) if !all_agree => {
                let lists = readings.into_iter().map(|reading| reading.answer);
                *items = self.join(lists.collect(), path);
            }
            Value::Object(members) => {
                for (name, member) in members {
                    let of_member = readings.iter_mut().filter_map(|reading| {
                        Some(Reading {
                            answer: reading.answer.take(name)?,
                            margin: reading.margin,
                        })
                    });
                    *member = self.combine(of_member.collect(), path);
                }
            }
            _ => {
                let quote_length =
                    |tree| anchor(tree, self.input_start).map_or(0, |place| place.range.len());
                // `max_by_key` takes the last of equals, so the earliest reading wins a tie.
                let best = readings
                    .iter()
                    .rev()
                    .max_by_key(|reading| (quote_length(&reading.answer.tree), reading.margin));
                return best.map_or(first, |best| best.answer.tree.clone());
            }
        }
        first
    }
}
