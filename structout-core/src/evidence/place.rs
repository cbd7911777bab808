//! Chooses one place, or range in the sources, for each value that they have more than once.
//!
//! A record is an object, a list's item or a map's entry, such as one line of an invoice. Records
//! are taken to follow each other in the source, and a record's fields to stand together, more
//! likely in their order than against it. So each record gets a pivot, the field whose place is
//! surest. Its other fields are placed outward from there, each where it costs least.
//!
//! An anchor is a value whose place shows where its record is, such as that line's description.
//! Other values avoid a place that is taken: by an anchor, or by a `quoted` value that has no other
//! place. A cited record is a `Cited` value, which brings its own passage.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use super::label::best_labelled;
use super::stats::ValueStats;
use crate::source::{Place, Places, Sources};
use crate::tree::{Located, PASSAGE, Tree, Value};

/// How many places are compared on each side of a position, which keeps the work linear.
const MAX_CANDIDATES: usize = 16;
/// How many later places of a pivot's value are tried as the pivot instead.
const MAX_LATER_PIVOTS: usize = 8;

// A place's cost is its distance in bytes from its neighbour, plus the costs below.
/// The cost of each line break between a place and its neighbour.
const LINE_BREAK_COST: usize = 1000;
/// The cost of a place whose text can also be read in another way.
const DOUBT_COST: usize = 50;
/// The cost of a place that overlaps that of another value.
const OVERLAP_COST: usize = 200;
/// The cost of a place that another value has already, which outweighs all other costs.
const TAKEN_COST: usize = 1 << 24;
/// A step against the answer's order costs this many times its distance.
const BACKWARD_FACTOR: usize = 3;

/// Gives a place to each text and number in `tree` that the sources have. The values that are not
/// `quoted` help to place the others.
pub fn place_values(tree: &mut Tree, sources: &Sources) {
    let mut placer = Placer {
        sources,
        stats: ValueStats::default(),
        taken: BTreeMap::new(),
        is_nested: false,
    };
    placer.stats.count(tree, "", sources);
    placer.take_sole_places(tree);
    placer.place_record(std::slice::from_mut(tree), "", 0);
}

/// The state of placing one answer.
struct Placer<'a> {
    sources: &'a Sources,
    stats: ValueStats,
    /// The end of each place that is taken, by its start.
    taken: BTreeMap<usize, usize>,
    /// True within a list's item or a cited record. There a value is placed by its neighbours, and
    /// not by its label: a table's heading is beside its first row only.
    is_nested: bool,
}

/// A text or a number of the answer, with its possible places.
struct Leaf<'t> {
    tree: &'t mut Tree,
    found: Places,
    /// True if the value was taken from the sources, and is not in them by chance.
    is_copied: bool,
    /// True if the answer has the value more often than the sources do, like a currency that a
    /// heading gives for every line.
    is_shared: bool,
}

impl Leaf<'_> {
    /// Returns true if this value's place shows where its record is.
    fn is_anchor(&self) -> bool {
        self.is_copied && !self.is_shared
    }
}

/// Where a value is expected, seen from its neighbour.
#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Before,
    After,
    /// The value is expected within the neighbour, as a cited value is within its passage.
    Inside,
}

/// One of the things that a record is made of.
enum Element<'t> {
    Leaf(Leaf<'t>),
    /// A list within the record, by the range that its items cover. It is placed already.
    List(Range<usize>),
}

/// A choice of places for one record.
struct Layout {
    /// The place of each element that is a leaf, or is the pivot.
    places: Vec<Option<Place>>,
    /// About how many lines the record's anchors are spread over.
    lines_apart: usize,
}

/// How surely an element shows where its record is. The fields are compared in order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct PivotRank {
    is_copied: bool,
    is_unshared: bool,
    certainty: Certainty,
}

/// How certain an element's next place is, from least to most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Certainty {
    /// The value has several places, and the next starts at this position. A record cannot come
    /// before any of its values' next places, so a later one ranks higher.
    Ahead(usize),
    /// The value has this many places, and the best is before the previous record, so the answer is
    /// out of order. A rarer value ranks higher.
    Behind(Reverse<usize>),
    /// The element is a list, whose items have been placed.
    List,
    /// The value has only one place.
    Unique,
}

/// Returns true if `tree` is a `Cited` value, which brings its own passage.
fn is_cited(tree: &Tree) -> bool {
    tree.get(PASSAGE).is_some_and(|passage| passage.is_quoted)
}

/// Returns the smallest range that covers both `a` and `b`.
fn covering(a: Option<Range<usize>>, b: &Range<usize>) -> Range<usize> {
    a.map_or(b.clone(), |a| a.start.min(b.start)..a.end.max(b.end))
}

/// Returns the length of the gap between two ranges, which is zero if they overlap.
fn bytes_between(a: &Range<usize>, b: &Range<usize>) -> usize {
    a.start.max(b.start).saturating_sub(a.end.min(b.end))
}

/// Returns the first few places from `position` on, and then the last few before it.
fn candidates_near(found: &Places, position: usize) -> impl Iterator<Item = &Place> {
    let (before, after) = found.split(position);
    after
        .take(MAX_CANDIDATES)
        .chain(before.take(MAX_CANDIDATES))
}

/// Returns the extra cost of `place` given that another value has the range `taken`.
fn conflict_cost(taken: &Range<usize>, place: &Range<usize>) -> usize {
    let overlaps = taken.start < place.end && place.start < taken.end;
    if taken == place {
        TAKEN_COST
    } else {
        usize::from(overlaps) * OVERLAP_COST
    }
}

impl Placer<'_> {
    /// Reserves the place of each `quoted` value that has only one, before any choice is made.
    fn take_sole_places(&mut self, tree: &Tree) {
        if tree.is_quoted
            && let Some((quoting, value)) = tree.search_key()
        {
            let found = self.sources.find(quoting, &value);
            if found.len() == 1
                && let Some(only) = found.iter().next()
            {
                self.take(&only.range);
            }
        }
        tree.parts().for_each(|part| self.take_sole_places(part));
    }

    /// Marks `range` as taken, so that other values avoid it.
    fn take(&mut self, range: &Range<usize>) {
        let end = self.taken.entry(range.start).or_default();
        *end = range.end.max(*end);
    }

    /// Returns the extra cost of `range` from the places that are taken.
    fn conflict_with_taken(&self, range: &Range<usize>) -> usize {
        self.taken
            .range(..range.end)
            .next_back()
            .map_or(0, |(start, end)| conflict_cost(&(*start..*end), range))
    }

    /// Returns the cost of the text in `range` standing between two values.
    fn distance(&self, range: Range<usize>) -> usize {
        range.len() + LINE_BREAK_COST * self.sources.line_breaks(&range)
    }

    /// Adds the elements of the record `tree` to `elements`, in order. Its lists, and the values
    /// that bring their own passage, are placed at once, from the position `from` on. `field` is
    /// the name of the field that holds `tree`.
    fn gather<'t>(
        &mut self,
        tree: &'t mut Tree,
        field: &str,
        from: usize,
        elements: &mut Vec<Element<'t>>,
    ) {
        if matches!(tree.value, Value::Text(_) | Value::Number(_)) {
            elements.extend(self.leaf(tree, field).map(Element::Leaf));
            return;
        }

        match &mut tree.value {
            Value::List(items) => {
                let records = items.iter_mut().map(std::slice::from_mut).collect();
                elements.extend(self.place_list(records, field, from).map(Element::List));
            }
            Value::Map(entries) | Value::Flattened(entries) => {
                let records = entries.iter_mut().map(|entry| &mut entry[..]).collect();
                elements.extend(self.place_list(records, field, from).map(Element::List));
            }
            Value::Tuple(members) => {
                for member in members {
                    self.gather(member, field, from, elements);
                }
            }
            Value::Object(members) => {
                let (cited, plain): (Vec<_>, Vec<_>) =
                    members.iter_mut().partition(|(_, member)| is_cited(member));
                for (name, member) in plain {
                    self.gather(member, name, from, elements);
                }
                for (name, member) in cited {
                    self.place_nested_record(std::slice::from_mut(member), name, from);
                }
            }
            _ => {}
        }
    }

    /// Looks up a text or a number in the sources. Returns `None` if they do not have it.
    fn leaf<'t>(&self, tree: &'t mut Tree, field: &str) -> Option<Leaf<'t>> {
        let sought = tree.search_key()?;
        let (quoting, value) = &sought;
        let found = self
            .sources
            .find(*quoting, value)
            .preferably_from(self.sources.input_start());
        if found.is_empty() {
            return None;
        }

        let uses = self.stats.uses.get(&sought);
        let is_shared = uses.is_some_and(|uses| *uses > found.len());
        let found = if self.is_nested {
            found
        } else {
            best_labelled(found, field, self.sources)
        };
        Some(Leaf {
            is_shared,
            is_copied: tree.is_quoted || self.stats.is_copied(field, value),
            tree,
            found,
        })
    }

    /// Places a list's records one after the other, and returns the range that they cover.
    fn place_list(
        &mut self,
        records: Vec<&mut [Tree]>,
        field: &str,
        mut from: usize,
    ) -> Option<Range<usize>> {
        let mut extent = None;
        for record in records {
            if let Some((pivot_start, record_extent)) =
                self.place_nested_record(record, field, from)
            {
                from = pivot_start;
                extent = Some(covering(extent, &record_extent));
            }
        }
        extent
    }

    /// Places a list's item or a cited record, as [`Self::place_record`] does.
    fn place_nested_record(
        &mut self,
        trees: &mut [Tree],
        field: &str,
        from: usize,
    ) -> Option<(usize, Range<usize>)> {
        let was_nested = std::mem::replace(&mut self.is_nested, true);
        let placed = self.place_record(trees, field, from);
        self.is_nested = was_nested;
        placed
    }

    /// Returns the first free place from the position `from` on, or else the last one before it. If
    /// none is free, it returns the one with the least conflict.
    fn next_free_place(&self, found: &Places, from: usize) -> Option<Place> {
        let conflict = |place: &&Place| self.conflict_with_taken(&place.range);
        let free = || candidates_near(found, from).filter(|place| conflict(place) == 0);
        // A list's items keep their order, and any other value goes where it surely stands.
        let free =
            (free().find(|place| self.is_nested || !place.is_doubtful)).or_else(|| free().next());
        free.or_else(|| candidates_near(found, from).min_by_key(conflict))
            .cloned()
    }

    /// Returns the cost and the place that is cheapest for `leaf`, which is expected on this `side`
    /// of its neighbour. `own` holds the record's places so far.
    fn best_place_beside(
        &self,
        leaf: &Leaf<'_>,
        neighbour: &Range<usize>,
        side: Direction,
        own: &[Option<Place>],
    ) -> Option<(usize, Place)> {
        let cost = |place: &Place| {
            let Some(mut cost) = self.step_cost(neighbour, &place.range, side) else {
                return 0;
            };
            if !leaf.is_shared {
                let within_record = own
                    .iter()
                    .flatten()
                    .map(|other| conflict_cost(&other.range, &place.range));
                cost += within_record.fold(self.conflict_with_taken(&place.range), usize::max);
            }
            if place.is_doubtful {
                cost += DOUBT_COST;
            }
            cost
        };

        let mut best: Option<(usize, &Place)> = None;
        for position in [neighbour.start, neighbour.end] {
            let (mut before, mut after) = leaf.found.split(position);
            let directions: [&mut dyn Iterator<Item = &Place>; 2] = [&mut after, &mut before];
            for places in directions {
                for place in places.take(MAX_CANDIDATES) {
                    let beats_best = |cost: usize| best.is_none_or(|(least, _)| cost < least);
                    // A place costs at least its distance in bytes, and the later ones are further.
                    if !beats_best(bytes_between(neighbour, &place.range)) {
                        break;
                    }
                    let cost = cost(place);
                    if beats_best(cost) {
                        best = Some((cost, place));
                    }
                }
            }
        }
        best.map(|(cost, place)| (cost, place.clone()))
    }

    /// Returns the cost of the distance from `neighbour` to a `range` that is expected on this
    /// `side` of it. Returns `None` for a range that is inside as expected, which nothing can beat.
    fn step_cost(
        &self,
        neighbour: &Range<usize>,
        range: &Range<usize>,
        side: Direction,
    ) -> Option<usize> {
        let (is_expected, between) = match side {
            _ if range.start >= neighbour.end => {
                (side == Direction::After, neighbour.end..range.start)
            }
            _ if range.end <= neighbour.start => {
                (side == Direction::Before, range.end..neighbour.start)
            }
            Direction::Inside => return None,
            Direction::After => (false, range.start..neighbour.end),
            Direction::Before => (false, neighbour.start..range.end),
        };
        let factor = if is_expected { 1 } else { BACKWARD_FACTOR };
        Some(factor * self.distance(between))
    }

    /// Chooses a place for each leaf, going outward from the pivot: first through the later
    /// elements, and then back through the earlier ones. A cited record's values are all expected
    /// inside its passage, which is the pivot.
    fn lay_out(
        &self,
        elements: &[Element<'_>],
        pivot_index: usize,
        pivot: &Place,
        is_cited: bool,
    ) -> Layout {
        let mut places = vec![None; elements.len()];
        places[pivot_index] = Some(pivot.clone());
        let mut neighbour = pivot.range.clone();
        let mut total_cost = 0;

        for index in (pivot_index + 1..elements.len()).chain((0..pivot_index).rev()) {
            // The way back starts from the pivot again.
            if index + 1 == pivot_index || is_cited {
                neighbour = pivot.range.clone();
            }
            let side = if is_cited {
                Direction::Inside
            } else if index < pivot_index {
                Direction::Before
            } else {
                Direction::After
            };

            match &elements[index] {
                Element::List(range) => neighbour = range.clone(),
                Element::Leaf(leaf) => {
                    let Some((cost, place)) =
                        self.best_place_beside(leaf, &neighbour, side, &places)
                    else {
                        continue;
                    };
                    if leaf.is_anchor() {
                        // The total measures distance, so the penalty for a taken place is left
                        // out.
                        total_cost += cost % TAKEN_COST;
                        neighbour = place.range.clone();
                    }
                    places[index] = Some(place);
                }
            }
        }
        Layout {
            places,
            lines_apart: total_cost / LINE_BREAK_COST,
        }
    }

    /// Returns the index and the place of the first element that best shows where its record is.
    fn choose_pivot(&self, elements: &[Element<'_>], from: usize) -> Option<(usize, Place)> {
        let ranked = elements
            .iter()
            .enumerate()
            .filter_map(|(index, element)| Some((index, self.rank_as_pivot(element, from)?)));
        // `max_by_key` takes the last of equals, so the reversal makes the first win a tie.
        let (index, (_, place)) = ranked.rev().max_by_key(|(_, (rank, _))| *rank)?;
        Some((index, place))
    }

    /// Returns how good a pivot `element` is, and the place that it would have.
    fn rank_as_pivot(&self, element: &Element<'_>, from: usize) -> Option<(PivotRank, Place)> {
        match element {
            Element::List(range) => {
                let rank = PivotRank {
                    is_copied: true,
                    is_unshared: true,
                    certainty: Certainty::List,
                };
                let place = Place {
                    range: range.clone(),
                    is_doubtful: false,
                    is_sure_as_integer: false,
                };
                Some((rank, place))
            }
            Element::Leaf(leaf) => {
                let place = self.next_free_place(&leaf.found, from)?;
                let certainty = match leaf.found.len() {
                    1 => Certainty::Unique,
                    count if place.range.start < from => Certainty::Behind(Reverse(count)),
                    _ => Certainty::Ahead(place.range.start),
                };
                let rank = PivotRank {
                    is_copied: leaf.is_copied,
                    is_unshared: !leaf.is_shared,
                    certainty,
                };
                Some((rank, place))
            }
        }
    }

    /// Places one record, from the position `from` on if it can be there. `trees` is the record's
    /// one tree, or a map entry's key and value. Returns where its pivot starts, and the range that
    /// it covers.
    fn place_record(
        &mut self,
        trees: &mut [Tree],
        field: &str,
        from: usize,
    ) -> Option<(usize, Range<usize>)> {
        let is_cited = trees.iter().any(is_cited);
        self.is_nested |= is_cited;
        let mut elements = Vec::new();
        for tree in trees {
            self.gather(tree, field, from, &mut elements);
        }

        let (pivot_index, pivot) = match elements.first() {
            Some(Element::Leaf(passage)) if is_cited => {
                (0, self.next_free_place(&passage.found, from)?)
            }
            _ => self.choose_pivot(&elements, from)?,
        };
        let mut best = self.lay_out(&elements, pivot_index, &pivot, is_cited);

        // The answer may have skipped a record that has the pivot's value too.
        if let Element::Leaf(leaf) = &elements[pivot_index] {
            let (_, later) = leaf.found.split(pivot.range.start + 1);
            for place in later.take(MAX_LATER_PIVOTS) {
                if best.lines_apart > 0 && self.conflict_with_taken(&place.range) == 0 {
                    let other = self.lay_out(&elements, pivot_index, place, is_cited);
                    if other.lines_apart < best.lines_apart {
                        best = other;
                    }
                }
            }
        }

        let pivot = best.places[pivot_index].as_ref()?.range.clone();
        Some((pivot.start, self.assign(elements, best, pivot)))
    }

    /// Writes the places of `layout` into the tree, and takes those of its anchors. Returns
    /// `extent` widened over the record's anchors and lists.
    fn assign(
        &mut self,
        elements: Vec<Element<'_>>,
        layout: Layout,
        mut extent: Range<usize>,
    ) -> Range<usize> {
        for (element, place) in elements.into_iter().zip(layout.places) {
            match (element, place) {
                (Element::List(range), _) => extent = covering(Some(extent), &range),
                (
                    Element::Leaf(leaf),
                    Some(Place {
                        range, is_doubtful, ..
                    }),
                ) => {
                    if leaf.is_anchor() {
                        self.take(&range);
                        extent = covering(Some(extent), &range);
                    }
                    leaf.tree.place = Some(Box::new(Located {
                        range,
                        other_count: leaf.found.total() - 1,
                        is_doubtful,
                    }));
                }
                (Element::Leaf(_), None) => {}
            }
        }
        extent
    }
}
