//! Which items of a chunk's list an earlier chunk has seen too. They are known by their places, or else by their values.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

use structout_core::source::{Source, Sources};
use structout_core::tree::{Located, Style, Tree, Value};

use super::answer::{Said, is_blank};
use super::split::whole_sentences;

/// How many items with a place in common are compared, and how many by their values. It keeps the work linear.
const CANDIDATES: usize = 16;
const LONGEST_RUN: usize = 256;
/// A value that ends within so many bytes of a chunk's edge may have been cut there.
const EDGE: usize = 3;

pub(super) struct Repeats<'a> {
    sources: &'a Sources,
    input: usize,
    /// Each item's readings, in the order of the document.
    pub(super) items: Vec<Vec<Said>>,
    /// The items that have a value which starts or ends at a position.
    by_edge: HashMap<usize, Vec<usize>>,
    /// The last chunk, and the items of its list.
    last: (Range<usize>, Vec<usize>),
    pub(super) disagreed: bool,
    pub(super) went_by_values: bool,
}

/// What the values of two items say of whether they are one.
#[derive(Default)]
struct Votes {
    same_place: usize,
    other_place: usize,
    has_quoted: bool,
    /// A value was cut short in one of them.
    is_cut: bool,
    /// A value that has no place differs.
    differs: bool,
}

fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}

pub(super) fn margin(range: &Range<usize>, chunk: &Range<usize>) -> usize {
    range
        .start
        .saturating_sub(chunk.start)
        .min(chunk.end.saturating_sub(range.end))
}

pub(super) fn telling_place(tree: &Tree, from: usize) -> Option<&Located> {
    tree.place
        .as_deref()
        .filter(|place| place.is_telling && place.range.start >= from)
}

fn telling_values<'t>(tree: &'t Tree, from: usize, found: &mut Vec<&'t Tree>) {
    if telling_place(tree, from).is_some() {
        found.push(tree);
    }
    tree.parts()
        .for_each(|part| telling_values(part, from, found));
}

/// The places that say where an answer's records are, in its order, without those before `from`.
pub(super) fn telling_places(tree: &Tree, from: usize) -> Vec<Range<usize>> {
    let mut values = Vec::new();
    telling_values(tree, from, &mut values);
    values
        .into_iter()
        .filter_map(|value| Some(value.place.as_ref()?.range.clone()))
        .collect()
}

impl<'a> Repeats<'a> {
    pub(super) fn new(sources: &'a Sources, input: usize) -> Self {
        let (items, by_edge, last) = Default::default();
        Self {
            sources,
            input,
            items,
            by_edge,
            last,
            disagreed: false,
            went_by_values: false,
        }
    }

    /// Takes the next chunk's list.
    pub(super) fn add(&mut self, list: Vec<Tree>, chunk: Range<usize>) {
        let list: Vec<_> = list
            .into_iter()
            .map(|tree| Said {
                tree,
                chunk: chunk.clone(),
            })
            .collect();
        let mut known = self.by_place(&list);
        let run = self.by_values(&list, &chunk);
        if run > known.iter().flatten().count() {
            self.went_by_values = true;
            known.fill(None);
            for (known, &item) in known
                .iter_mut()
                .zip(&self.last.1[self.last.1.len() - run..])
            {
                // The new reading is equal, and its places are surer, since its chunk starts there.
                self.items[item].pop();
                *known = Some(item);
            }
        }
        self.last = (chunk, Vec::new());
        for (reading, known) in list.into_iter().zip(known) {
            let item = known.unwrap_or(self.items.len());
            if known.is_none() {
                self.items.push(Vec::new());
            }
            for edge in self.edges(&reading) {
                self.by_edge.entry(edge).or_default().push(item);
            }
            self.items[item].push(reading);
            self.last.1.push(item);
        }
    }

    fn edges(&self, reading: &Said) -> Vec<usize> {
        let places = telling_places(&reading.tree, self.input);
        places
            .into_iter()
            .flat_map(|place| [place.start, place.end])
            .collect()
    }

    /// For each of the list, the item that stands at its place.
    fn by_place(&mut self, list: &[Said]) -> Vec<Option<usize>> {
        let (mut known, mut matched) = (vec![None; list.len()], HashSet::new());
        for exactly in [true, false] {
            for (reading, known) in list
                .iter()
                .zip(&mut known)
                .filter(|(_, known)| known.is_none())
            {
                let near = self
                    .edges(reading)
                    .into_iter()
                    .filter_map(|edge| self.by_edge.get(&edge));
                let near: BTreeSet<_> = near
                    .flat_map(|items| items.iter().rev().take(CANDIDATES))
                    .collect();
                let same = near
                    .into_iter()
                    .filter(|item| !matched.contains(*item))
                    .find_map(|&item| {
                        Some((
                            item,
                            self.disagree(self.items[item].last()?, reading, exactly)?,
                        ))
                    });
                if let Some((item, disagree)) = same {
                    self.disagreed |= disagree;
                    matched.insert(item);
                    *known = Some(item);
                }
            }
        }
        known
    }

    /// How many items open the list as they closed the last one, and have room in the overlap.
    fn by_values(&self, list: &[Said], chunk: &Range<usize>) -> usize {
        if !overlap(&self.last.0, chunk) {
            return 0;
        }
        let (source, bytes) = Source::holding(
            self.sources.all(),
            &(chunk.start..self.last.0.end.min(chunk.end)),
        );
        let sentences = whole_sentences(&source.text, bytes);
        let stretch = source.start + sentences.start..source.start + sentences.end;
        let (shared, mut uses) = (self.sources.within([stretch].into()), HashMap::new());
        let has_room = |reading: &&Said| {
            let mut values = Vec::new();
            telling_values(&reading.tree, self.input, &mut values);
            values.into_iter().filter_map(Tree::sought).all(|sought| {
                let stated = shared.find(sought.0, &sought.1).len();
                let used: &mut usize = uses.entry(sought).or_default();
                *used += 1;
                *used <= stated
            })
        };
        let text = |reading: &Said| reading.tree.to_sorted_text(Style::Normal);
        let opening: Vec<_> = list
            .iter()
            .take(LONGEST_RUN)
            .take_while(has_room)
            .map(text)
            .collect();
        let closing = &self.last.1[self.last.1.len().saturating_sub(opening.len())..];
        let closing: Vec<_> = closing
            .iter()
            .filter_map(|item| self.items[*item].last())
            .map(text)
            .collect();
        (1..=opening.len())
            .rev()
            .find(|count| closing.ends_with(&opening[..*count]))
            .unwrap_or(0)
    }

    /// `None` unless they are one item, and otherwise whether they disagree. With `exactly`, they have to be equal.
    fn disagree(&self, a: &Said, b: &Said, exactly: bool) -> Option<bool> {
        let mut votes = Votes::default();
        self.vote(&a.tree, &b.tree, [&a.chunk, &b.chunk], &mut votes)?;
        let is_near = if exactly {
            !votes.differs && !votes.is_cut
        } else {
            votes.has_quoted || !votes.differs
        };
        (is_near && votes.same_place > votes.other_place).then_some(votes.differs)
    }

    /// `None` if they cannot be one item.
    fn vote(
        &self,
        a: &Tree,
        b: &Tree,
        chunks: [&Range<usize>; 2],
        votes: &mut Votes,
    ) -> Option<()> {
        match (&a.value, &b.value) {
            _ if is_blank(a) || is_blank(b) => {}
            (Value::Object(_), Value::Object(_)) | (Value::Tuple(_), Value::Tuple(_)) => {
                let names = |tree| Tree::members(tree).iter().map(|(name, _)| name);
                names(a).eq(names(b)).then_some(())?;
                a.parts()
                    .zip(b.parts())
                    .try_for_each(|(a, b)| self.vote(a, b, chunks, votes))?;
            }
            (Value::List(_), Value::List(_)) => {
                let ours: HashSet<_> = telling_places(a, self.input).into_iter().collect();
                let theirs = telling_places(b, self.input);
                votes.same_place += usize::from(theirs.iter().any(|place| ours.contains(place)));
                votes.is_cut |= a != b;
            }
            _ => {
                let is_equal = a.to_sorted_text(Style::Normal) == b.to_sorted_text(Style::Normal);
                let places = telling_place(a, self.input).zip(telling_place(b, self.input));
                match places.map(|(a, b)| [&a.range, &b.range]) {
                    Some([ours, theirs]) if overlap(ours, theirs) => {
                        let is_at_edge =
                            margin(ours, chunks[0]).min(margin(theirs, chunks[1])) <= EDGE;
                        if !is_equal && !is_at_edge && a.is_quoted {
                            return None;
                        }
                        votes.same_place += 1;
                        votes.is_cut |= !is_equal;
                        votes.has_quoted |= a.is_quoted;
                    }
                    Some(_) if is_equal => votes.other_place += 1,
                    Some(_) => return None,
                    None if is_equal => {}
                    None if a.is_quoted => return None,
                    None => votes.differs = true,
                }
            }
        }
        Some(())
    }
}
