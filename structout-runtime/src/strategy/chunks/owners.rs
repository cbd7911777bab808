//! Gives each item of a list one owner, which is the last chunk that has read it.
//!
//! A chunk is read with an overlap, so that it sees the end of each item that starts in it. The
//! next chunk then reads the items of the overlap again. Equal values do not show that two readings
//! are of one item, since a document may repeat a row. Only these do:
//!
//! 1. They quote a value that stands in one place.
//! 2. The overlap, when it is read alone, has so many items. Those are the last of one chunk's list
//!    and the first of the next one's.
//!
//! A cut that neither of these settles is in doubt.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

use structout_core::source::Sources;
use structout_core::tree::{Style, Tree};

use super::answer::{ChunkAnswer, overlaps};
use super::compare::{fields_agree, is_one_reading_whole};
use super::document::Document;
use super::reading::{Quote, Reading};

/// Returns the list's items in the answer for a passage, or `None` if there is no such answer.
pub(super) type Ask<'a, 'f> = &'f mut dyn FnMut(Range<usize>) -> Option<&'a [Tree]>;

/// The items of one list, and the overlaps in which they could not be told apart.
pub(super) struct Owned<'a> {
    /// Each item's readings. Items and readings are in the order of the document.
    pub(super) items: Vec<Vec<ChunkAnswer<'a>>>,
    pub(super) doubts: Vec<Range<usize>>,
}

/// One chunk's list.
struct List<'a> {
    chunk: usize,
    passage: Range<usize>,
    readings: Vec<Reading<'a>>,
    /// For each reading, the number of the item that it is of.
    items: Vec<usize>,
    /// The readings that have the place of an earlier item, and yet may be of another. Each is given
    /// by its index, with that item's number.
    contested: HashMap<usize, usize>,
}

/// An earlier chunk's item, as it is found by one of its identifying quotes.
struct Identified<'a> {
    quote_end: usize,
    number: usize,
    tree: &'a Tree,
    /// The item was the only one of its chunk.
    was_alone: bool,
}

/// The state of going through one list's chunks in order.
struct Matcher<'a> {
    document: &'a Document,
    /// The earlier items, by the field and the start of each identifying quote.
    identified: BTreeMap<(&'a str, usize), Identified<'a>>,
    /// The items from the context, each by its text and how many equal ones came before it.
    from_context: HashSet<(String, usize)>,
    /// The numbers of the items that a fuller view of their text has shown to be none.
    dropped: HashSet<usize>,
    next_number: usize,
}

/// Finds the distinct items of the chunks' `lists`. `passages` has the range of each chunk's text.
pub(super) fn find_owners<'a>(
    document: &'a Document,
    passages: &[Range<usize>],
    lists: &[ChunkAnswer<'a>],
    ask: Ask<'a, '_>,
) -> Owned<'a> {
    let mut matcher = Matcher {
        document,
        identified: BTreeMap::new(),
        from_context: HashSet::new(),
        dropped: HashSet::new(),
        next_number: 0,
    };
    let mut context_items = Vec::new();
    let mut readings = Readings::default();
    let mut doubts = Vec::new();

    let mut previous: Option<List<'a>> = None;
    for (chunk, items) in with_empty_neighbours(lists, passages.len()) {
        let mut list = matcher.read_list(chunk, &passages[chunk], items, &mut context_items);
        if let Some(previous) = previous.filter(|previous| previous.chunk + 1 == chunk) {
            doubts.extend(matcher.settle_cut(&previous, &mut list, ask).err());
        }
        matcher.remember(&list);
        readings.add(&list);
        previous = Some(list);
    }

    context_items.extend(readings.into_items(&matcher.dropped));
    Owned {
        items: context_items,
        doubts,
    }
}

/// Returns each chunk's items. A chunk beside one that has items is included even if it has none,
/// since the two then disagree about any item in their overlap.
fn with_empty_neighbours<'a>(
    lists: &[ChunkAnswer<'a>],
    chunk_count: usize,
) -> BTreeMap<usize, &'a [Tree]> {
    let mut all = BTreeMap::new();
    for list in lists {
        for neighbour in list.chunk.saturating_sub(1)..chunk_count.min(list.chunk + 2) {
            all.entry(neighbour).or_default();
        }
        all.insert(list.chunk, list.tree.items());
    }
    all
}

/// The readings of all chunks so far, by their items' numbers.
#[derive(Default)]
struct Readings<'a> {
    by_item: HashMap<usize, Item<'a>>,
    count: usize,
}

#[derive(Default)]
struct Item<'a> {
    readings: Vec<ChunkAnswer<'a>>,
    /// How many readings came before the owner's.
    rank: usize,
    /// The position of the last identifying quote.
    position: Option<usize>,
}

impl<'a> Readings<'a> {
    fn add(&mut self, list: &List<'a>) {
        for (reading, number) in list.readings.iter().zip(&list.items) {
            let item = self.by_item.entry(*number).or_default();
            item.readings.push(ChunkAnswer {
                tree: reading.tree,
                chunk: list.chunk,
            });
            item.rank = self.count;
            self.count += 1;

            let starts = reading.identifying_quotes().map(|quote| quote.place.start);
            item.position = item.position.max(starts.max());
        }
    }

    /// Returns the items in the order of their places, or else in that of their owners' lists.
    fn into_items(mut self, dropped: &HashSet<usize>) -> Vec<Vec<ChunkAnswer<'a>>> {
        self.by_item.retain(|number, _| !dropped.contains(number));
        let mut items: Vec<_> = self.by_item.into_values().collect();

        items.sort_unstable_by_key(|item| item.rank);
        if items.iter().all(|item| item.position.is_some()) {
            items.sort_by_key(|item| item.position);
        }
        items.into_iter().map(|item| item.readings).collect()
    }
}

impl<'a> Matcher<'a> {
    /// Numbers a chunk's items by their identifying quotes. Those that are not from its own text
    /// are left out, and the new ones from the context go to `context_items`.
    fn read_list(
        &mut self,
        chunk: usize,
        passage: &Range<usize>,
        items: &'a [Tree],
        context_items: &mut Vec<Vec<ChunkAnswer<'a>>>,
    ) -> List<'a> {
        let document = self.document;
        let positions = document.positions(passage);
        let (readings, outside) = Reading::of_list(items, &document.shown(passage), &positions)
            .into_iter()
            .partition::<Vec<_>, _>(|reading| is_from(reading, &positions));

        // An item that only a table's headings have is a row of the chunk that those are in.
        let mut equal_counts = HashMap::<_, usize>::new();
        for reading in outside {
            let text = reading.tree.to_sorted_text(Style::Canonical);
            let equal_count = equal_counts.entry(text.clone()).or_default();
            *equal_count += 1;
            if is_from(&reading, &document.context())
                && self.from_context.insert((text, *equal_count))
            {
                let tree = reading.tree;
                context_items.push(vec![ChunkAnswer { tree, chunk }]);
            }
        }

        let mut list = List {
            chunk,
            passage: passage.clone(),
            items: (self.next_number..self.next_number + readings.len()).collect(),
            readings,
            contested: HashMap::new(),
        };
        self.next_number += list.items.len();
        self.match_by_place(&mut list);
        list
    }

    /// Gives each reading the number of the earlier item that has its place, if there is one.
    fn match_by_place(&self, list: &mut List<'a>) {
        let mut taken = HashSet::new();
        let mut matched = HashSet::new();

        // A quote that a cut has shortened only overlaps its whole. Equal places go first, so that
        // such a quote cannot take their item.
        for must_be_equal in [true, false] {
            for (index, reading) in list.readings.iter().enumerate() {
                let found = reading
                    .identifying_quotes()
                    .filter_map(|quote| Some((quote, self.item_at(quote, must_be_equal)?)))
                    .find(|(_, item)| !matched.contains(&index) && taken.insert(item.number));
                let Some((quote, item)) = found else {
                    continue;
                };
                matched.insert(index);

                // Two items may quote one value that holds for both, such as a currency. That does
                // not show if each is the only item of its chunk.
                let may_be_shared = item.was_alone && list.readings.len() == 1 && !quote.is_nested;
                if may_be_shared || !fields_agree(item.tree, reading.tree) {
                    list.contested.insert(index, item.number);
                } else {
                    list.items[index] = item.number;
                }
            }
        }
    }

    /// Returns the item that an earlier chunk has identified at a quote's place.
    fn item_at(&self, quote: &Quote<'a>, must_be_equal: bool) -> Option<&Identified<'a>> {
        let before_end = (quote.field, 0)..(quote.field, quote.place.end);
        let ((_, start), item) = self.identified.range(before_end).next_back()?;
        let place = *start..item.quote_end;
        let is_match = place == *quote.place || (!must_be_equal && overlaps(&place, quote.place));
        is_match.then_some(item)
    }

    /// Lets later chunks find the items of this list by their places.
    fn remember(&mut self, list: &List<'a>) {
        for (reading, number) in list.readings.iter().zip(&list.items) {
            for Quote { field, place, .. } in reading.identifying_quotes() {
                let item = Identified {
                    quote_end: place.end,
                    number: *number,
                    tree: reading.tree,
                    was_alone: list.readings.len() == 1,
                };
                self.identified.insert((field, place.start), item);
            }
        }
    }

    /// Finds the items that both of two neighbouring chunks have read. The error is their overlap,
    /// if that stays in doubt.
    fn settle_cut(
        &mut self,
        earlier: &List<'a>,
        later: &mut List<'a>,
        ask: Ask<'a, '_>,
    ) -> Result<(), Range<usize>> {
        let overlap = later.passage.start..earlier.passage.end;
        if overlap.is_empty() || self.document.input.text[overlap.clone()].trim().is_empty() {
            return Ok(());
        }

        let shown = self.document.shown(&overlap);
        let last = earlier.readings.len().saturating_sub(1);
        let of_earlier = unmatched_in_overlap(earlier, last, later, &shown);
        let of_later = unmatched_in_overlap(later, 0, earlier, &shown);

        let is_settled = match (of_earlier.is_empty(), of_later.is_empty()) {
            _ if !later.contested.is_empty() => self.pair_by_count(earlier, later, &overlap, ask),
            (true, true) => true,
            (false, true) if self.can_confirm(&of_earlier, later, &overlap) => {
                self.confirm(&of_earlier, &overlap, ask)
            }
            (true, false) if self.can_confirm(&of_later, earlier, &overlap) => {
                self.confirm(&of_later, &overlap, ask)
            }
            _ => self.pair_by_count(earlier, later, &overlap, ask),
        };
        if is_settled { Ok(()) } else { Err(overlap) }
    }

    /// Returns the text on both sides of an overlap, in which any of its items is whole.
    fn surroundings(&self, overlap: &Range<usize>) -> Range<usize> {
        let Document {
            settings, input, ..
        } = self.document;
        settings.surroundings(&input.text, overlap)
    }

    /// Returns true if each of these readings quotes a value that is in one place near the overlap,
    /// and that the `other` chunk does not have. That chunk has then surely left the item out.
    fn can_confirm(
        &self,
        readings: &[(&Reading<'a>, usize)],
        other: &List<'a>,
        overlap: &Range<usize>,
    ) -> bool {
        let near = self.document.only(&self.surroundings(overlap));
        let others = || other.readings.iter().flat_map(|reading| &reading.quotes);
        let is_proof = |quote: &Quote<'a>| {
            quote.count_in(&near) == 1 && !others().any(|other| other.has_same_value(quote))
        };
        readings
            .iter()
            .all(|(reading, _)| reading.identifying_quotes().any(is_proof))
    }

    /// Has the overlap read with its surroundings, and drops those of the items that are not found
    /// there. A chunk may have taken a record that it saw a part of for an item. Returns false if
    /// there is no answer.
    fn confirm(
        &mut self,
        readings: &[(&Reading<'a>, usize)],
        overlap: &Range<usize>,
        ask: Ask<'a, '_>,
    ) -> bool {
        let Some(items) = ask(self.surroundings(overlap)) else {
            return false;
        };
        let found: Vec<_> = items
            .iter()
            .flat_map(|item| Reading::of(item).quotes)
            .collect();
        let is_found = |quote: &Quote<'a>| {
            let is_same = |other: &Quote<'a>| {
                other.field == quote.field && overlaps(other.place, quote.place)
            };
            found.iter().any(is_same)
        };

        for (reading, item) in readings {
            if !reading.identifying_quotes().any(is_found) {
                self.dropped.insert(*item);
            }
        }
        true
    }

    /// Has the overlap read alone, and pairs as many of one chunk's last readings with the next
    /// one's first. Returns false, and changes nothing, unless all three lists agree.
    fn pair_by_count(
        &self,
        earlier: &List<'a>,
        later: &mut List<'a>,
        overlap: &Range<usize>,
        ask: Ask<'a, '_>,
    ) -> bool {
        let Some(items) = ask(overlap.clone()) else {
            return false;
        };
        let positions = self.document.positions(overlap);
        let is_own = |item: &&Tree| is_from(&Reading::of(item), &positions);
        let items: Vec<_> = items.iter().filter(is_own).collect();
        let count = items.len();
        let Some(first) = earlier.readings.len().checked_sub(count) else {
            return false;
        };
        if later.readings.len() < count {
            return false;
        }

        let earlier_items: HashSet<_> = earlier.items.iter().collect();
        let agrees = |index: usize| {
            // Their quotes may have shown already which item the later reading is of.
            let known = later.contested.get(&index).unwrap_or(&later.items[index]);
            if earlier_items.contains(known) {
                return *known == earlier.items[first + index];
            }
            let ours = earlier.readings[first + index].tree;
            let theirs = later.readings[index].tree;
            !later.items.contains(&earlier.items[first + index])
                && is_one_reading_whole(&[ours, items[index], theirs])
        };
        if !(0..count).all(agrees) {
            return false;
        }

        later.items[..count].copy_from_slice(&earlier.items[first..]);
        true
    }
}

/// Returns true unless all that the item quotes is outside these positions.
fn is_from(reading: &Reading<'_>, positions: &Range<usize>) -> bool {
    let mut places = reading.quotes.iter().map(|quote| quote.place);
    reading.quotes.is_empty() || places.any(|place| overlaps(place, positions))
}

/// Returns the readings of `list` that may be in the overlap, and that the `other` chunk is not
/// known to have. Each comes with its item's number. The one at `edge` is nearest to that chunk.
fn unmatched_in_overlap<'l, 'a>(
    list: &'l List<'a>,
    edge: usize,
    other: &List<'a>,
    overlap: &Sources,
) -> Vec<(&'l Reading<'a>, usize)> {
    let matched: HashSet<_> = other.items.iter().collect();
    let mut unmatched = Vec::new();
    for (index, (reading, item)) in list.readings.iter().zip(&list.items).enumerate() {
        if !matched.contains(item)
            && (reading.may_be_within(overlap)
                || (index == edge && reading.may_continue_in(overlap)))
        {
            unmatched.push((reading, *item));
        }
    }
    unmatched
}
