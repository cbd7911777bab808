//! Chooses one place for each value that the sources have more than once.
//!
//! A list's items are taken to follow each other in the source, and a record's fields to stand together, more likely
//! in their order than against it. Each record gets a pivot, and its other fields are placed outward from there.

use std::collections::BTreeMap;
use std::ops::Range;

use super::survey::Survey;
use crate::source::{Found, Place, Sources};
use crate::tree::{Located, PASSAGE, Tree, Value};

/// How many places are weighed on each side of a neighbour, which keeps the work linear.
const CANDIDATES: usize = 16;
const LATER_PIVOTS: usize = 8;

// Costs, in bytes of distance.
const LINE_BREAK: usize = 1000;
const IN_DOUBT: usize = 50;
const INSIDE_ANOTHER: usize = 200;
const TAKEN: usize = 1 << 24;
/// A step against the answer's order costs this many times its distance.
const BACKWARD: usize = 3;

/// Gives a place to each text and number that the sources have. Those that are not quoted help to place the others.
pub fn place(tree: &mut Tree, sources: &Sources) {
    let mut placer = Placer {
        sources,
        survey: Survey::default(),
        taken: BTreeMap::new(),
    };
    placer.survey.count(tree, "", sources);
    placer.take_sole_places(tree);
    placer.record(std::slice::from_mut(tree), "", 0);
}

struct Placer<'a> {
    sources: &'a Sources,
    survey: Survey,
    /// The end of each place that has been given away, by its start.
    taken: BTreeMap<usize, usize>,
}

struct Leaf<'t> {
    tree: &'t mut Tree,
    found: Found,
    is_copied: bool,
    /// The answer has it more often than the source does, like a currency that a heading gives for every line.
    is_shared: bool,
}

impl Leaf<'_> {
    /// Whether it says where its record is.
    fn is_telling(&self) -> bool {
        self.is_copied && !self.is_shared
    }
}

/// Where a value is expected, seen from its neighbour.
#[derive(Clone, Copy, PartialEq)]
enum Side {
    Before,
    After,
    Inside,
}

enum Part<'t> {
    Leaf(Leaf<'t>),
    /// The stretch that a list's items have.
    List(Range<usize>),
}

fn is_cited(tree: &Tree) -> bool {
    tree.get(PASSAGE).is_some_and(|passage| passage.is_quoted)
}

fn covering(a: Option<Range<usize>>, b: &Range<usize>) -> Range<usize> {
    a.map_or(b.clone(), |a| a.start.min(b.start)..a.end.max(b.end))
}

/// What it costs a place that another value has `taken`.
fn crowding(taken: &Range<usize>, place: &Range<usize>) -> usize {
    let overlaps = taken.start < place.end && place.start < taken.end;
    if taken == place {
        TAKEN
    } else {
        usize::from(overlaps) * INSIDE_ANOTHER
    }
}

impl Placer<'_> {
    fn take_sole_places(&mut self, tree: &Tree) {
        if let Some((quoting, value)) = tree.sought().filter(|_| tree.is_quoted) {
            let found = self.sources.find(quoting, &value);
            if let Some(only) = found.split(0).1.next().filter(|_| found.len() == 1) {
                self.take(&only.range);
            }
        }
        tree.parts().for_each(|part| self.take_sole_places(part));
    }

    fn take(&mut self, range: &Range<usize>) {
        let end = self.taken.entry(range.start).or_default();
        *end = range.end.max(*end);
    }

    fn crowding(&self, range: &Range<usize>) -> usize {
        self.taken
            .range(..range.end)
            .next_back()
            .map_or(0, |(start, end)| crowding(&(*start..*end), range))
    }

    fn distance(&self, range: Range<usize>) -> usize {
        range.len() + LINE_BREAK * self.sources.line_breaks(&range)
    }

    /// Collects a record's values in order. Its lists, and the values that bring their own passage, are placed at once.
    fn gather<'t>(
        &mut self,
        tree: &'t mut Tree,
        field: &str,
        from: usize,
        parts: &mut Vec<Part<'t>>,
    ) {
        if let Some(sought) = tree.sought() {
            let found = self
                .sources
                .find(sought.0, &sought.1)
                .preferring(self.sources.input_start());
            if !found.is_empty() {
                let is_shared = self
                    .survey
                    .uses
                    .get(&sought)
                    .is_some_and(|uses| *uses > found.len());
                let is_copied = tree.is_quoted || self.survey.is_copied(field, &sought.1);
                parts.push(Part::Leaf(Leaf {
                    tree,
                    found,
                    is_copied,
                    is_shared,
                }));
            }
            return;
        }
        let records: Vec<&mut [Tree]> = match &mut tree.value {
            Value::List(items) => items.iter_mut().map(std::slice::from_mut).collect(),
            Value::Map(entries) | Value::Spliced(entries) => {
                entries.iter_mut().map(|entry| &mut entry[..]).collect()
            }
            Value::Tuple(members) => {
                return members
                    .iter_mut()
                    .for_each(|member| self.gather(member, field, from, parts));
            }
            Value::Object(members) => {
                let (cited, plain): (Vec<_>, Vec<_>) =
                    members.iter_mut().partition(|(_, member)| is_cited(member));
                plain
                    .into_iter()
                    .for_each(|(name, member)| self.gather(member, name, from, parts));
                for (name, member) in cited {
                    self.record(std::slice::from_mut(member), name, from);
                }
                return;
            }
            _ => return,
        };
        let (mut from, mut extent) = (from, None);
        for record in records {
            if let Some((pivot, own)) = self.record(record, field, from) {
                (from, extent) = (pivot, Some(covering(extent, &own)));
            }
        }
        parts.extend(extent.map(Part::List));
    }

    /// The next place that is free, or else the last such before.
    fn next(&self, found: &Found, from: usize) -> Option<Place> {
        let (before, after) = found.split(from);
        let near = after.take(CANDIDATES).chain(before.take(CANDIDATES));
        near.min_by_key(|place| self.crowding(&place.range))
            .cloned()
    }

    /// The place that fits best after a neighbour or before it, and its cost. `own` are the record's places so far.
    fn beside(
        &self,
        leaf: &Leaf<'_>,
        neighbour: &Range<usize>,
        side: Side,
        own: &[Option<Place>],
    ) -> Option<(usize, Place)> {
        let cost = |place: &Place| {
            let (range, weight) = (
                &place.range,
                |wanted: Side| if side == wanted { 1 } else { BACKWARD },
            );
            let distance = match side {
                _ if range.start >= neighbour.end => {
                    weight(Side::After) * self.distance(neighbour.end..range.start)
                }
                _ if range.end <= neighbour.start => {
                    weight(Side::Before) * self.distance(range.end..neighbour.start)
                }
                Side::Inside => return 0,
                Side::After => BACKWARD * self.distance(range.start..neighbour.end),
                Side::Before => BACKWARD * self.distance(neighbour.start..range.end),
            };
            let crowding = own
                .iter()
                .flatten()
                .map(|other| crowding(&other.range, range))
                .chain([self.crowding(range)]);
            distance
                + crowding.filter(|_| !leaf.is_shared).max().unwrap_or(0)
                + usize::from(place.is_doubtful) * IN_DOUBT
        };
        let near = [neighbour.start, neighbour.end].into_iter().flat_map(|at| {
            let (before, after) = leaf.found.split(at);
            after.take(CANDIDATES).chain(before.take(CANDIDATES))
        });
        near.map(|place| (cost(place), place))
            .min_by_key(|(cost, _)| *cost)
            .map(|(cost, place)| (cost, place.clone()))
    }

    /// A place for each leaf, outward from the pivot's, and how many lines apart the telling ones then are.
    fn chain(
        &self,
        parts: &[Part<'_>],
        at: usize,
        pivot: Place,
        is_cited: bool,
    ) -> (usize, Vec<Option<Place>>) {
        let (mut places, mut total, mut neighbour) =
            (vec![None; parts.len()], 0, pivot.range.clone());
        places[at] = Some(pivot.clone());
        for position in (at + 1..parts.len()).chain((0..at).rev()) {
            if position + 1 == at || is_cited {
                neighbour = pivot.range.clone();
            }
            let side = if position < at {
                Side::Before
            } else {
                Side::After
            };
            match &parts[position] {
                Part::List(range) => neighbour = range.clone(),
                Part::Leaf(leaf) => {
                    let side = if is_cited { Side::Inside } else { side };
                    let Some((cost, place)) = self.beside(leaf, &neighbour, side, &places) else {
                        continue;
                    };
                    if leaf.is_telling() {
                        (total, neighbour) = (total + cost % TAKEN, place.range.clone());
                    }
                    places[position] = Some(place);
                }
            }
        }
        (total / LINE_BREAK, places)
    }

    /// The part that says most of where a record is, and its place.
    fn pivot(&self, parts: &[Part<'_>], from: usize) -> Option<(usize, Place)> {
        let ranked = parts.iter().enumerate().filter_map(|(at, part)| {
            let Leaf {
                found,
                is_copied,
                is_shared,
                ..
            } = match part {
                Part::Leaf(leaf) => leaf,
                Part::List(range) => {
                    return Some((
                        (true, true, 2, 0),
                        at,
                        Place {
                            range: range.clone(),
                            is_doubtful: false,
                        },
                    ));
                }
            };
            let place = self.next(found, from)?;
            // A value with one place is surest. Next comes the rarest one that is only behind, since the answer is then
            // out of order. Otherwise the record is no earlier than the last of its values' next places.
            let (sureness, tie) = match found.len() {
                1 => (3, 0),
                count if place.range.start < from => (1, usize::MAX - count),
                _ => (0, place.range.start),
            };
            Some(((*is_copied, !is_shared, sureness, tie), at, place))
        });
        ranked
            .rev()
            .max_by_key(|(rank, ..)| *rank)
            .map(|(_, at, place)| (at, place))
    }

    /// Places one record, from `from` on if it can be there. It gives its pivot's start, and the stretch that it has.
    fn record(
        &mut self,
        trees: &mut [Tree],
        field: &str,
        from: usize,
    ) -> Option<(usize, Range<usize>)> {
        let (is_cited, mut parts) = (trees.iter().any(is_cited), Vec::new());
        trees
            .iter_mut()
            .for_each(|tree| self.gather(tree, field, from, &mut parts));
        let (at, pivot) = match parts.first() {
            Some(Part::Leaf(passage)) if is_cited => (0, self.next(&passage.found, from)?),
            _ => self.pivot(&parts, from)?,
        };
        let mut best = self.chain(&parts, at, pivot.clone(), is_cited);
        // The answer may have skipped a record that has the pivot's value too.
        if let Part::Leaf(leaf) = &parts[at] {
            let later = leaf.found.split(pivot.range.start + 1).1.take(LATER_PIVOTS);
            for place in later.filter(|place| self.crowding(&place.range) == 0) {
                if best.0 > 0 {
                    best = std::cmp::min_by_key(
                        best,
                        self.chain(&parts, at, place.clone(), is_cited),
                        |(lines, _)| *lines,
                    );
                }
            }
        }
        let pivot = best.1[at].as_ref()?.range.clone();
        let mut extent = pivot.clone();
        for (part, place) in parts.into_iter().zip(best.1) {
            match (part, place) {
                (Part::List(range), _) => extent = covering(Some(extent), &range),
                (Part::Leaf(leaf), Some(Place { range, is_doubtful })) => {
                    let (is_telling, Leaf { tree, found, .. }) = (leaf.is_telling(), leaf);
                    if is_telling {
                        self.take(&range);
                        extent = covering(Some(extent), &range);
                    }
                    tree.place = Some(Box::new(Located {
                        range,
                        others: found.total() - 1,
                        is_doubtful,
                        is_telling,
                    }));
                }
                _ => {}
            }
        }
        Some((pivot.start, extent))
    }
}
