//! Finds the text that may decide one of an item's values, and that no passage has shown with it.
//!
//! A gap is text between two items of a list. It may be a heading, a subtotal or an item's last
//! lines, so it goes with the nearest open item on each side that has not been read with it. A gap
//! also goes with any item that it names or whose footnote mark it has, as an appendix does.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::answer::{overlaps, places};
use super::document::Document;
use super::items::{Item, Leaf, leaves, may_change};
use super::split::{Chunks, LONG_ITEM_CHARS};

/// A value that more items than this have is a category, and one of them stands for all.
const MAX_ITEMS_OF_A_NAME: usize = 3;

static FOOTNOTE_MARK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\[\^?\w{1,3}\]|\([0-9a-z]\)|[*†‡§¹²³⁴⁵⁶⁷⁸⁹※]+").expect("the pattern is valid")
});

/// A piece of the input, and an item that has to be read with it.
pub(super) struct Pair {
    pub(super) piece: Range<usize>,
    /// The item's index.
    pub(super) item: usize,
    /// True if the piece refers to the item, so that it may change any value and not only an open one.
    pub(super) is_mention: bool,
}

/// Returns the most characters in a piece, which is what the model is known to take.
pub(super) fn piece_chars(document: &Document) -> usize {
    document.settings.chars.max(LONG_ITEM_CHARS)
}

/// Returns the pairs for the `items` of all lists, in the order of their pieces.
pub(super) fn pairs(document: &Document, items: &[Item<'_>]) -> Vec<Pair> {
    let mut lists = BTreeMap::<_, Vec<_>>::new();
    for (index, item) in items.iter().enumerate() {
        lists.entry(item.list).or_default().push((index, item));
    }

    let mut pairs = Vec::new();
    for items in lists.into_values() {
        let gaps = gaps(document, items.iter().map(|(_, item)| *item));
        let mut list = List {
            document,
            items,
            gaps,
            pairs: &mut pairs,
        };
        list.pair_neighbours();
        list.pair_names();
        list.pair_footnotes();
    }
    pairs.sort_by_key(|pair| (pair.piece.start, pair.piece.end, pair.item));
    pairs
}

/// Returns the text before, between and after the `items` that has words, in order.
pub(super) fn gaps<'a>(
    document: &Document,
    items: impl Iterator<Item = &'a Item<'a>>,
) -> Vec<Range<usize>> {
    let end = document.input.text.len();
    let mut gaps = Vec::new();
    let mut start = 0;
    for lines in items
        .map(|item| item.lines.clone())
        .chain(std::iter::once(end..end))
    {
        if has_words(document, &(start..lines.start)) {
            gaps.push(start..lines.start);
        }
        start = lines.end;
    }
    gaps
}

fn has_words(document: &Document, range: &Range<usize>) -> bool {
    document.text(range).contains(char::is_alphanumeric)
}

/// One list's items with their indexes, and its gaps.
struct List<'a, 'p> {
    document: &'a Document,
    items: Vec<(usize, &'a Item<'a>)>,
    gaps: Vec<Range<usize>>,
    pairs: &'p mut Vec<Pair>,
}

impl List<'_, '_> {
    /// Pairs each piece of each gap, for each field, with the nearest items that have that field open
    /// and have not been read with the piece.
    fn pair_neighbours(&mut self) {
        let document = self.document;
        let mut by_field = BTreeMap::<_, Vec<_>>::new();
        for (index, item) in &self.items {
            for path in &item.open {
                by_field.entry(path).or_default().push((*index, *item));
            }
        }

        let chunks = Chunks::chars(piece_chars(document));
        let pieces = self
            .gaps
            .iter()
            .flat_map(|gap| chunks.split(&document.input.text, gap.clone()));
        for piece in pieces {
            for open in by_field.values() {
                let (above, below) =
                    open.split_at(open.partition_point(|(_, item)| item.lines.end <= piece.start));
                let nearest = [
                    nearest_without(document, &piece, above.iter().rev()),
                    nearest_without(document, &piece, below.iter()),
                ];
                self.pairs
                    .extend(nearest.into_iter().flatten().map(|item| Pair {
                        piece: piece.clone(),
                        item,
                        is_mention: false,
                    }));
            }
        }
    }

    /// Pairs items with the other places of their values: those in a gap, and those that a further
    /// item quotes, if that may be the same item.
    fn pair_names(&mut self) {
        let Document { input, .. } = self.document;
        let mut owners = HashMap::new();
        let mut names = HashMap::<_, BTreeMap<_, _>>::new();
        for (index, item) in &self.items {
            owners.extend(
                places(item.tree)
                    .into_iter()
                    .map(|place| (place.start, item.tree)),
            );
            for Leaf { tree, .. } in leaves(item.tree).into_iter().filter(Leaf::is_name) {
                if let Some(key) = tree.search_key().filter(|_| item.tree.any(may_change)) {
                    names
                        .entry(key)
                        .or_default()
                        .insert(item.lines.end, (*index, *item));
                }
            }
        }

        let whole = self.document.only(&(0..input.text.len()));
        for ((quoting, name), users) in names {
            let is_category = users.len() > MAX_ITEMS_OF_A_NAME;
            let users = users
                .values()
                .take(if is_category { 1 } else { users.len() });
            for place in whole.find(quoting, &name).ranges() {
                let mention = place.start - input.start..place.end - input.start;
                let owner = owners.get(&place.start).filter(|_| !is_category);
                for &(index, item) in users.clone() {
                    let is_completed = owner.is_some_and(|owner| item.is_completed_by(owner));
                    let own_lines = || self.document.settings.surroundings(&input.text, &mention);
                    let piece = self
                        .piece_around(&mention)
                        .or_else(|| is_completed.then(own_lines));
                    self.pair_mention(piece, &mention, index, item);
                }
            }
        }
    }

    /// Pairs each footnote mark in a gap with the first and the last item that has that mark.
    fn pair_footnotes(&mut self) {
        let mut marked = HashMap::<_, [_; 2]>::new();
        for &(index, item) in self
            .items
            .iter()
            .filter(|(_, item)| item.tree.any(may_change))
        {
            for mark in FOOTNOTE_MARK.find_iter(self.document.text(&item.lines)) {
                marked.entry(mark.as_str()).or_insert([(index, item); 2])[1] = (index, item);
            }
        }
        if marked.is_empty() {
            return;
        }

        for mark in FOOTNOTE_MARK.find_iter(&self.document.input.text) {
            for &(index, item) in marked.get(mark.as_str()).into_iter().flatten() {
                self.pair_mention(self.piece_around(&mark.range()), &mark.range(), index, item);
            }
        }
    }

    fn pair_mention(
        &mut self,
        piece: Option<Range<usize>>,
        mention: &Range<usize>,
        index: usize,
        item: &Item<'_>,
    ) {
        if let Some(piece) = piece.filter(|_| !overlaps(&item.passage, mention)) {
            self.pairs.push(Pair {
                piece,
                item: index,
                is_mention: true,
            });
        }
    }

    /// Returns the text of its gap around a mention, unless the mention is within an item.
    fn piece_around(&self, mention: &Range<usize>) -> Option<Range<usize>> {
        let gap = self
            .gaps
            .get(self.gaps.partition_point(|gap| gap.end < mention.end))?;
        // A mention more often heads its entry than ends it.
        let margins = self.document.settings.overlap(LONG_ITEM_CHARS / 4);
        let text = &self.document.input.text;
        (gap.start <= mention.start).then(|| {
            let start = margins.surroundings(text, mention).start;
            let end = margins
                .overlap(LONG_ITEM_CHARS)
                .with_overlap(text, mention)
                .end;
            start.max(gap.start)..end.min(gap.end)
        })
    }
}

/// Returns the index of the first of the `items` that no passage has shown with all of the `piece`.
fn nearest_without<'a>(
    document: &Document,
    piece: &Range<usize>,
    items: impl Iterator<Item = &'a (usize, &'a Item<'a>)>,
) -> Option<usize> {
    let lacks_piece = |passage: &Range<usize>| {
        has_words(document, &(piece.start..passage.start.min(piece.end)))
            || has_words(document, &(passage.end.max(piece.start)..piece.end))
    };

    // The readings of one item follow each other, and one that has seen the piece settles it.
    let mut items = items.peekable();
    while let Some((index, item)) = items.next() {
        let mut is_lacking = lacks_piece(&item.passage);
        while let Some((_, same)) = items.next_if(|(_, next)| next.lines.end == item.lines.end) {
            is_lacking &= lacks_piece(&same.passage);
        }
        if is_lacking {
            return Some(*index);
        }
    }
    None
}
