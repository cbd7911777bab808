//! One list from those of the chunks. An item that two chunks saw in their overlap is known by its place.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

use super::merge::{Said, is_blank};
use crate::tree::{Located, Style, Tree, Value};

/// How many items with a place in common are compared, and how many with none. It keeps the work linear.
const CANDIDATES: usize = 16;
const MOST_UNPLACED: usize = 64;
/// A value that ends within so many bytes of a chunk's edge may have been cut there.
const EDGE: usize = 3;

pub(super) struct Joiner {
    /// Where the chunked input starts in all the sources. Every chunk sees what comes before.
    pub(super) input: usize,
    pub(super) notes: BTreeSet<String>,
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

fn margin(range: &Range<usize>, chunk: &Range<usize>) -> usize {
    range.start.saturating_sub(chunk.start).min(chunk.end.saturating_sub(range.end))
}

fn telling_place(tree: &Tree, from: usize) -> Option<&Located> {
    tree.place.as_deref().filter(|place| place.is_telling && place.range.start >= from)
}

/// The places that say where an answer's records are, in its order, without those before `from`.
pub(super) fn telling_places(tree: &Tree, from: usize) -> Vec<Range<usize>> {
    let own = telling_place(tree, from).map(|place| place.range.clone());
    own.into_iter().chain(tree.parts().flat_map(|part| telling_places(part, from))).collect()
}

impl Joiner {
    fn place<'t>(&self, tree: &'t Tree) -> Option<&'t Located> {
        telling_place(tree, self.input)
    }

    fn places(&self, tree: &Tree) -> Vec<Range<usize>> {
        telling_places(tree, self.input)
    }

    /// `None` if they cannot be one item.
    fn vote(&self, a: &Tree, b: &Tree, chunks: [&Range<usize>; 2], votes: &mut Votes) -> Option<()> {
        match (&a.value, &b.value) {
            _ if is_blank(a) || is_blank(b) => {}
            (Value::Object(_), Value::Object(_)) | (Value::Tuple(_), Value::Tuple(_)) => {
                let names = |tree| Tree::members(tree).iter().map(|(name, _)| name);
                names(a).eq(names(b)).then_some(())?;
                a.parts().zip(b.parts()).try_for_each(|(a, b)| self.vote(a, b, chunks, votes))?;
            }
            (Value::List(_), Value::List(_)) => {
                let places: HashSet<_> = self.places(a).into_iter().collect();
                votes.same_place += usize::from(self.places(b).iter().any(|place| places.contains(place)));
                votes.is_cut |= a != b;
            }
            _ => {
                let is_equal = a.to_sorted_text(Style::Normal) == b.to_sorted_text(Style::Normal);
                let places = self.place(a).zip(self.place(b)).map(|(a, b)| [&a.range, &b.range]);
                match places {
                    Some([ours, theirs]) if overlap(ours, theirs) => {
                        (is_equal || margin(ours, chunks[0]).min(margin(theirs, chunks[1])) <= EDGE)
                            .then_some(())?;
                        votes.same_place += 1;
                        votes.is_cut |= !is_equal;
                        votes.has_quoted |= a.is_quoted;
                    }
                    Some(_) if is_equal => votes.other_place += 1,
                    _ if is_equal => {}
                    _ if a.is_quoted => return None,
                    _ => votes.differs = true,
                }
            }
        }
        Some(())
    }

    /// `None` unless they are one item, and otherwise whether they disagree. With `exactly`, they have to be equal.
    fn disagree(&self, a: &Said, b: &Said, exactly: bool) -> Option<bool> {
        let mut votes = Votes::default();
        self.vote(&a.tree, &b.tree, [&a.chunk, &b.chunk], &mut votes)?;
        let is_near =
            if exactly { !votes.differs && !votes.is_cut } else { votes.has_quoted || !votes.differs };
        (is_near && votes.same_place > votes.other_place).then_some(votes.differs)
    }

    /// One item from two readings of it, which are in the order of the document. Where both have a value, it is the
    /// longer quote, or else that of the `preferred` one.
    fn combine(&mut self, [a, b]: [Said; 2], preferred: usize, path: &str) -> Tree {
        let part = |tree: Tree, of: &Said| Said { tree, chunk: of.chunk.clone() };
        let value = match (&a.tree.value, &b.tree.value) {
            _ if is_blank(&b.tree) => return a.tree,
            _ if is_blank(&a.tree) => return b.tree,
            (Value::List(_), Value::List(_)) if a.tree != b.tree => {
                Value::List(self.join(vec![a.clone(), b.clone()], path))
            }
            (Value::Object(ours), Value::Object(theirs)) => {
                let both = ours.iter().cloned().zip(theirs.iter().cloned());
                let members = both.map(|((name, ours), (_, theirs))| {
                    (name, self.combine([part(ours, &a), part(theirs, &b)], preferred, path))
                });
                Value::Object(members.collect())
            }
            _ => {
                let rank = |at: usize, one: &Said| {
                    (self.place(&one.tree).map_or(0, |place| place.range.len()), at == preferred)
                };
                return if rank(0, &a) > rank(1, &b) { a.tree } else { b.tree };
            }
        };
        Tree { value, ..a.tree }
    }

    /// Puts a second reading into an item. The chunk in which it is further from an edge has seen more round it.
    fn absorb(&mut self, known: &mut Said, again: Said, path: &str) {
        let room = |one: &Said| self.places(&one.tree).iter().map(|place| margin(place, &one.chunk)).min();
        let (preferred, chunk) =
            (usize::from(room(&again) > room(known)), known.chunk.start..again.chunk.end);
        let first = Said { tree: std::mem::take(&mut known.tree), chunk: known.chunk.clone() };
        *known = Said { tree: self.combine([first, again], preferred, path), chunk };
    }

    /// The lists are in the order of the document, and so are the items that this gives.
    pub(super) fn join(&mut self, lists: Vec<Said>, path: &str) -> Vec<Tree> {
        let (mut items, mut by_edge) = (Vec::<Said>::new(), HashMap::<usize, Vec<usize>>::new());
        let (mut from_context, mut unplaced_before) = (HashSet::new(), (0..0, Vec::new()));
        for Said { tree, chunk } in lists {
            let Value::List(own) = tree.value else { continue };
            let mut own: Vec<_> =
                own.into_iter().map(|tree| Some(Said { tree, chunk: chunk.clone() })).collect();
            let mut matched = HashSet::new();
            for exactly in [true, false] {
                for slot in &mut own {
                    let Some(item) = slot else { continue };
                    let edges =
                        self.places(&item.tree).into_iter().flat_map(|place| [place.start, place.end]);
                    let near = edges
                        .filter_map(|edge| by_edge.get(&edge))
                        .flat_map(|at| at.iter().rev().take(CANDIDATES));
                    let near: BTreeSet<_> = near.copied().filter(|at| !matched.contains(at)).collect();
                    let same =
                        near.into_iter().find_map(|at| Some((at, self.disagree(&items[at], item, exactly)?)));
                    let Some(((at, disagree), again)) = same.and_then(|same| Some((same, slot.take()?)))
                    else {
                        continue;
                    };
                    if disagree {
                        self.notes.insert(format!(
                            "two chunks read an item of {path} in different ways; one reading was kept"
                        ));
                    }
                    matched.insert(at);
                    self.absorb(&mut items[at], again, path);
                }
            }
            let mut own: Vec<_> = own.into_iter().flatten().collect();
            let is_of_context =
                |item: &Said| self.places(&item.tree).is_empty() && self.cites_context(&item.tree);
            own.retain(|item| {
                !is_of_context(item) || from_context.insert(item.tree.to_sorted_text(Style::Normal))
            });
            self.drop_unplaced_repeats(&mut own, &mut unplaced_before, chunk, path);

            let first_new = items.len();
            items.extend(own);
            for at in matched.into_iter().chain(first_new..items.len()) {
                for place in self.places(&items[at].tree) {
                    [place.start, place.end]
                        .into_iter()
                        .for_each(|edge| by_edge.entry(edge).or_default().push(at));
                }
            }
        }
        // An item with no place stays after the one before it.
        let mut last = 0;
        let placed = items.into_iter().map(|Said { tree, chunk }| {
            last = self.places(&tree).iter().map(|place| place.start).max().unwrap_or(last.max(chunk.start));
            (last, tree)
        });
        let mut placed: Vec<_> = placed.collect();
        placed.sort_by_key(|(start, _)| *start);
        placed.into_iter().map(|(_, tree)| tree).collect()
    }

    fn cites_context(&self, tree: &Tree) -> bool {
        tree.place.as_ref().is_some_and(|place| place.range.start < self.input)
            || tree.parts().any(|part| self.cites_context(part))
    }

    /// Of items with no place, those that open a chunk's list as they closed the last one's are taken for the overlap's.
    fn drop_unplaced_repeats(
        &mut self,
        own: &mut Vec<Said>,
        before: &mut (Range<usize>, Vec<String>),
        chunk: Range<usize>,
        path: &str,
    ) {
        let is_unplaced = |item: &Said| self.places(&item.tree).is_empty() && !self.cites_context(&item.tree);
        let texts: Vec<_> = own
            .iter()
            .filter(|item| is_unplaced(item))
            .map(|item| item.tree.to_sorted_text(Style::Normal))
            .collect();
        let most = if overlap(&before.0, &chunk) { texts.len().min(MOST_UNPLACED) } else { 0 };
        let repeats = (1..=most).rev().find(|count| before.1.ends_with(&texts[..*count])).unwrap_or(0);
        let mut dropped = 0..repeats;
        own.retain(|item| !is_unplaced(item) || dropped.next().is_none());
        if repeats > 0 {
            self.notes.insert(format!(
                "items of {path} quote nothing, so those in an overlap were told by their values"
            ));
        }
        *before = (chunk, texts);
    }
}
