//! Finds the items that a list has more often than the sources do.
//!
//! Different items may share any value, such as a heading's date, so only equal items are looked
//! at. An item's *name* is a `quoted` text that only it and its copies have, and a *place* is an
//! occurrence in the sources. The copies are in doubt if they outnumber the name's places, and
//! nothing else shows that there are so many.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

use crate::source::{Places, Source, Sources, currency};
use crate::tree::{Quoting, Style, Tree, Value};
use crate::violation::{Violation, ViolationKind};

/// A text or a number, as it is searched for.
type Key = (Quoting, String);

/// How often a list's items have one value, and how often the sources do.
struct Tally {
    /// The number of items that have the value.
    uses: usize,
    /// Up to `uses` ranges of the value in the sources. A range within another item's longer text
    /// is left out, unless the value has no other.
    places: Vec<Range<usize>>,
}

/// The evidence on an item whose copies may outnumber those in the sources.
struct Evidence<'t> {
    /// The places of each name that the sources have, but less often than the item has copies.
    names: Vec<&'t [Range<usize>]>,
    /// The places of each of the item's numbers that the sources have once for each use.
    repeated_numbers: Vec<Places>,
}

/// Returns true if `text` can say which item is meant. A date, or a currency's code or sign, is
/// often stated once for several equal items.
pub(crate) fn can_name_item(quoting: Quoting, text: &str) -> bool {
    quoting == Quoting::Text
        && !currency::is_only_currency(text)
        && text.contains(char::is_alphanumeric)
}

/// Adds a violation for each item, in any list of `tree`, that the sources have no place left for.
pub(crate) fn check(tree: &Tree, path: &str, sources: &Sources, violations: &mut Vec<Violation>) {
    let mut found = Vec::new();
    tree.walk(path, &mut |path, part| {
        if matches!(&part.value, Value::List(items) if items.len() > 1)
            && part.any(|part| part.is_quoted)
        {
            check_list(part.items(), path, sources, &mut found);
        }
    });

    // A path that has a violation already is skipped, since `unique` reports a repeat there too.
    let reported: HashSet<_> = violations.iter().map(Violation::path).collect();
    found.retain(|violation| !reported.contains(violation.path()));
    violations.extend(found);
}

fn check_list(items: &[Tree], path: &str, sources: &Sources, found: &mut Vec<Violation>) {
    // Each group has the indexes of items that are equal.
    let mut groups = HashMap::<_, Vec<_>>::new();
    for (index, item) in items.iter().enumerate() {
        let text = item.to_sorted_text(Style::Canonical);
        groups.entry(text).or_default().push(index);
    }
    if groups.len() == items.len() {
        return;
    }

    let tallies = tallies(items, sources);
    let mut extra = Vec::new();
    for group in groups.values().filter(|group| group.len() > 1) {
        let stated = stated_copies(&items[group[0]], group.len(), &tallies, sources);
        extra.extend(group[stated..].iter().map(|index| (*index, group[0])));
    }

    extra.sort_unstable();
    for (index, first) in extra {
        let message = format!(
            "repeats item {first}, and the input does not have it that often; leave it out unless \
             the input means both"
        );
        let mut violation =
            Violation::of(ViolationKind::Quote, &format!("{path}[{index}]"), message);
        violation.may_be_meant = true;
        found.push(violation);
    }
}

/// Returns the texts and numbers within `item`, each with whether it is `quoted`.
fn values_of(item: &Tree) -> HashMap<Key, bool> {
    let mut values = HashMap::new();
    let mut pending = vec![item];
    while let Some(part) = pending.pop() {
        pending.extend(part.parts());
        if let Some(key) = part.search_key() {
            *values.entry(key).or_default() |= part.is_quoted;
        }
    }
    values
}

/// Counts the uses and the places of each value in `items`. A place within another item's longer
/// text, such as the `Coffee` of `Iced Coffee`, is not free.
fn tallies(items: &[Tree], sources: &Sources) -> HashMap<Key, Tally> {
    let mut uses = HashMap::<Key, usize>::new();
    for key in items.iter().flat_map(|item| values_of(item).into_keys()) {
        *uses.entry(key).or_default() += 1;
    }
    let first_places = |(quoting, value): &Key, count, keep: &dyn Fn(&Range<usize>) -> bool| {
        let places = sources.find(*quoting, value);
        let ranges = places.iter().map(|place| place.range.clone());
        Vec::from_iter(ranges.filter(keep).take(count))
    };

    // Each use of a text takes one place. The taken places are sorted, and any that lies within
    // another is dropped.
    let texts = uses.iter().filter(|(key, _)| key.0 == Quoting::Text);
    let mut taken =
        Vec::from_iter(texts.flat_map(|(key, uses)| first_places(key, *uses, &|_| true)));
    taken.sort_unstable_by_key(|range| (range.start, Reverse(range.end)));
    taken.dedup_by(|next, last| next.end <= last.end);
    let is_free = |range: &Range<usize>| {
        let earlier = &taken[..taken.partition_point(|other| other.start <= range.start)];
        earlier
            .last()
            .is_none_or(|other| other.end < range.end || other == range)
    };

    let tally = |(key, uses): (Key, usize)| {
        let mut places = first_places(&key, uses, &|range| {
            key.0 != Quoting::Text || is_free(range)
        });
        if places.is_empty() {
            places = first_places(&key, uses, &|_| true);
        }
        (key, Tally { uses, places })
    };
    uses.into_iter().map(tally).collect()
}

/// Returns how many of an item's `copies` the sources account for.
fn stated_copies(
    item: &Tree,
    copies: usize,
    tallies: &HashMap<Key, Tally>,
    sources: &Sources,
) -> usize {
    let values = values_of(item);
    let Some(evidence) = gather_evidence(&values, copies, tallies, sources) else {
        return copies;
    };

    let count = copies.to_string();
    evidence
        .names
        .iter()
        .filter(|name| is_on_row(&name[0], &evidence.repeated_numbers, sources))
        .filter(|name| !is_counted(&name[0], &count, &values, sources))
        .map(|name| name.len())
        .min()
        .unwrap_or(copies)
}

/// Returns the evidence on the item that has these `values`, or `None` if its `copies` are real.
fn gather_evidence<'t>(
    values: &HashMap<Key, bool>,
    copies: usize,
    tallies: &'t HashMap<Key, Tally>,
    sources: &Sources,
) -> Option<Evidence<'t>> {
    let mut names = Vec::new();
    let mut repeated_numbers = Vec::new();
    for (key @ (quoting, value), is_quoted) in values {
        let Tally { uses, places } = &tallies[key];
        let is_name = can_name_item(*quoting, value);
        if places.len() < *uses {
            let is_own = *is_quoted && is_name && *uses == copies;
            let is_found = !places.is_empty();
            if is_own && is_found {
                names.push(places.as_slice());
            }
        } else if is_name {
            // The sources have this text once for each copy, so the copies are real. Any text of
            // the item that they have less often belongs to a shared heading.
            return None;
        } else if *quoting != Quoting::Text {
            repeated_numbers.push(sources.find(*quoting, value));
        }
    }
    Some(Evidence {
        names,
        repeated_numbers,
    })
}

/// Returns true if `name` belongs to one row, and is no heading.
///
/// A name on a line of its own is a heading over the repeated numbers. A name on the same line as
/// such a number is one row, and the number recurs for another reason, such as being the row's
/// total too.
fn is_on_row(name: &Range<usize>, repeated_numbers: &[Places], sources: &Sources) -> bool {
    repeated_numbers.is_empty()
        || repeated_numbers
            .iter()
            .any(|numbers| beside(name, numbers, sources).is_some())
}

/// Returns true if the sources give `count` as the quantity of the item with this `name` and these
/// `values`. "2 x Office Chair" may be listed as two items, unless each of them says 2 itself.
fn is_counted(
    name: &Range<usize>,
    count: &str,
    values: &HashMap<Key, bool>,
    sources: &Sources,
) -> bool {
    let counts = sources.find(Quoting::Exact, count);
    let is_beside =
        beside(name, &counts, sources).is_some_and(|range| !is_ordinal(&range, sources));
    let is_below = has_count_below(name, &counts, values, sources);

    (is_beside || is_below) && !values.keys().any(|(_, value)| value == count)
}

/// Returns true if one of the `counts` is a multiplier on the line below `name`. A receipt puts
/// `2 @ 3.50` under the name, where the price has to be one of the item's own `values`.
fn has_count_below(
    name: &Range<usize>,
    counts: &Places,
    values: &HashMap<Key, bool>,
    sources: &Sources,
) -> bool {
    let (_, mut after) = counts.split(name.end);
    let Some(count) = after.next() else {
        return false;
    };

    let mut numbers = values
        .keys()
        .filter(|key| key.0 != Quoting::Text)
        .peekable();
    let is_price = |(quoting, value): &Key| {
        beside(&count.range, &sources.find(*quoting, value), sources).is_some()
    };
    sources.line_breaks(&(name.end..count.range.start)) == 1
        && is_multiplier(&count.range, sources)
        && (numbers.peek().is_none() || numbers.any(is_price))
}

/// Returns the range of a place in `others` that is on the same line as `name`.
fn beside(name: &Range<usize>, others: &Places, sources: &Sources) -> Option<Range<usize>> {
    let (mut before, _) = others.split(name.start);
    let (_, mut after) = others.split(name.end);

    let nearest = before.next().into_iter().chain(after.next());
    nearest.map(|place| place.range.clone()).find(|other| {
        let both = name.start.min(other.start)..name.end.max(other.end);
        sources.line_breaks(&both) == 0
    })
}

/// Returns the text after `range`, if that range starts a line.
fn after_line_start<'s>(range: &Range<usize>, sources: &'s Sources) -> Option<&'s str> {
    let (source, bytes) = Source::containing(sources.all(), range);
    let before = source
        .text
        .get(..bytes.start)?
        .trim_end_matches([' ', '\t']);
    let after = source.text.get(bytes.end..)?;
    (before.is_empty() || before.ends_with('\n')).then_some(after)
}

/// Returns true if the number in `range` numbers a line, as in `2. Office Chair`.
fn is_ordinal(range: &Range<usize>, sources: &Sources) -> bool {
    after_line_start(range, sources).is_some_and(|after| after.starts_with(['.', ')', ':']))
}

/// Returns true if the number in `range` starts a line such as `2 @ 3.50`, which names no item.
fn is_multiplier(range: &Range<usize>, sources: &Sources) -> bool {
    after_line_start(range, sources)
        .and_then(|after| after.trim_start().strip_prefix(['@', 'x', 'X', '×', '*']))
        .is_some_and(|price| {
            let price = price.trim_start();
            !price.starts_with(char::is_alphabetic) || currency::after_currency(price).is_some()
        })
}
