//! A reading, which is one chunk's version of a list's item, and what its quotes prove of where it
//! is. Only `quoted` values count, since any other may be in the text by chance.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use structout_core::source::Sources;
use structout_core::tree::{Quoting, Tree, Value};

/// One `quoted` value of an item.
pub(super) struct Quote<'a> {
    /// The name of the field that holds the value, or its list.
    pub(super) field: &'a str,
    /// The value as it is searched for.
    value: (Quoting, String),
    /// The positions that were chosen for the value.
    pub(super) place: &'a Range<usize>,
    /// The value is within a list of the item's own.
    pub(super) is_nested: bool,
    /// The chunk has the value at this place alone, and no other item of its list has the value. So
    /// any chunk's item with this place is the same item.
    pub(super) is_identifying: bool,
}

pub(super) struct Reading<'a> {
    pub(super) tree: &'a Tree,
    pub(super) quotes: Vec<Quote<'a>>,
}

/// One chunk's list.
pub(super) struct ChunkList<'a> {
    pub(super) chunk: usize,
    pub(super) passage: Range<usize>,
    pub(super) readings: Vec<Reading<'a>>,
    /// For each reading, the number of the item that it is of.
    pub(super) items: Vec<usize>,
    /// The readings that have the place of an earlier item, and yet may be of another. Each is given
    /// by its index, with that item's number.
    pub(super) contested: HashMap<usize, usize>,
}

impl Quote<'_> {
    pub(super) fn count_in(&self, sources: &Sources) -> usize {
        sources.find(self.value.0, &self.value.1).len()
    }

    pub(super) fn has_same_value(&self, other: &Quote<'_>) -> bool {
        self.field == other.field && self.value == other.value
    }
}

fn collect_quotes<'a>(tree: &'a Tree, field: &'a str, is_nested: bool, all: &mut Vec<Quote<'a>>) {
    if tree.is_quoted
        && let Some(place) = &tree.place
        && let Some(value) = tree.search_key()
    {
        all.push(Quote {
            field,
            value,
            place: &place.range,
            is_nested,
            is_identifying: false,
        });
    }

    if let Value::Object(members) = &tree.value {
        for (name, member) in members {
            collect_quotes(member, name, is_nested, all);
        }
    } else {
        let is_nested = is_nested || matches!(tree.value, Value::List(_));
        for part in tree.parts() {
            collect_quotes(part, field, is_nested, all);
        }
    }
}

impl<'a> Reading<'a> {
    pub(super) fn of(tree: &'a Tree) -> Self {
        let mut quotes = Vec::new();
        collect_quotes(tree, "", false, &mut quotes);
        Self { tree, quotes }
    }

    /// Returns the readings of one chunk's list. `shown` is what the chunk's request showed, and
    /// `passage` the positions of its own text.
    pub(super) fn of_list(items: &'a [Tree], shown: &Sources, passage: &Range<usize>) -> Vec<Self> {
        let mut readings: Vec<_> = items.iter().map(Self::of).collect();

        let mut uses = HashMap::<_, usize>::new();
        for quote in readings.iter().flat_map(|reading| &reading.quotes) {
            *uses.entry((quote.field, quote.place)).or_default() += 1;
        }
        for quote in readings.iter_mut().flat_map(|reading| &mut reading.quotes) {
            quote.is_identifying = uses[&(quote.field, quote.place)] == 1
                && passage.contains(&quote.place.start)
                && quote.count_in(shown) == 1;
        }
        readings
    }

    pub(super) fn identifying_quotes(&self) -> impl Iterator<Item = &Quote<'a>> {
        self.quotes.iter().filter(|quote| quote.is_identifying)
    }

    /// Returns true if `sources` have all that the item quotes. An item with no quote may be
    /// anywhere.
    pub(super) fn may_be_within(&self, sources: &Sources) -> bool {
        // A value that the item has at several places needs as many there.
        let mut places = HashMap::<_, HashSet<_>>::new();
        self.quotes.iter().all(|quote| {
            let places = places.entry(&quote.value).or_default();
            places.insert(quote.place);
            places.len() <= quote.count_in(sources)
        })
    }

    /// Returns true if a list of the item's own may go on within `sources`.
    pub(super) fn may_continue_in(&self, sources: &Sources) -> bool {
        let mut nested = self.quotes.iter().filter(|quote| quote.is_nested);
        nested.any(|quote| quote.count_in(sources) > 0)
    }
}
