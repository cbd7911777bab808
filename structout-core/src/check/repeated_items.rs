//! Finds the items that a list has more often than the sources do.
//!
//! Different items may share any value, such as a heading's date, so only equal items are looked
//! at. An item's *name* is a `quoted` text that only it and its copies have. The copies are in
//! doubt if the name has fewer places than that, and nothing else shows that there are so many.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use crate::source::{Places, Source, Sources};
use crate::tree::{Quoting, Style, Tree, Value};
use crate::violation::{Violation, ViolationKind};

/// The length of a currency's code, such as `EUR`.
const MAX_CODE_BYTES: usize = 3;

/// A text or a number, as it is searched for.
type Key = (Quoting, String);

/// Returns true if `text` can say which item is meant. A date, or a currency's code or sign, is
/// often stated once for several equal items.
pub(crate) fn can_name_item(quoting: Quoting, text: &str) -> bool {
    let is_code =
        text.len() <= MAX_CODE_BYTES && text.bytes().all(|byte| byte.is_ascii_uppercase());
    quoting == Quoting::Text && !is_code && text.contains(char::is_alphanumeric)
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

    // `unique` reports a repeat at the same path.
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

    // This counts the items that have each value.
    let mut uses = HashMap::<Key, usize>::new();
    for key in items.iter().flat_map(|item| values_of(item).into_keys()) {
        *uses.entry(key).or_default() += 1;
    }

    let mut extra = Vec::new();
    for group in groups.values().filter(|group| group.len() > 1) {
        let stated = stated_copies(&items[group[0]], group.len(), &uses, sources);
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

/// Returns how many of an item's `copies` the sources account for.
fn stated_copies(
    item: &Tree,
    copies: usize,
    uses: &HashMap<Key, usize>,
    sources: &Sources,
) -> usize {
    let values = values_of(item);
    let mut names = Vec::new();
    let mut repeated_numbers = Vec::new();
    for (key @ (quoting, value), is_quoted) in &values {
        let places = sources.find(*quoting, value);
        let is_name = can_name_item(*quoting, value);
        if places.len() < uses[key] {
            let is_own = *is_quoted && is_name && uses[key] == copies;
            let is_found = !places.is_empty();
            if is_own && is_found {
                names.push(places);
            }
        } else if is_name {
            // The sources repeat this text for each copy, so any other is a heading's.
            return copies;
        } else if *quoting != Quoting::Text {
            repeated_numbers.push(places);
        }
    }

    // A name on a line of its own is a heading over the repeated numbers. Beside one of them it is
    // on a row, whose number recurs as its total, for example.
    let is_on_row = |name: &&Places| {
        repeated_numbers.is_empty()
            || repeated_numbers
                .iter()
                .any(|numbers| beside(name, numbers, sources).is_some())
    };
    // "2 x Office Chair" may be listed as two items, unless each of them says 2 itself.
    let count = copies.to_string();
    let is_counted = |name: &Places| {
        let counts = sources.find(Quoting::Exact, &count);
        !values.keys().any(|(_, value)| *value == count)
            && beside(name, &counts, sources).is_some_and(|range| !is_ordinal(&range, sources))
    };

    let doubtful = names.iter().filter(is_on_row);
    let doubtful = doubtful.filter(|name| !is_counted(name));
    doubtful.map(Places::len).min().unwrap_or(copies)
}

/// Returns the range of one of the `others` that is on the line of `name`'s first place.
fn beside(name: &Places, others: &Places, sources: &Sources) -> Option<Range<usize>> {
    let name = &name.iter().next()?.range;
    let (mut before, _) = others.split(name.start);
    let (_, mut after) = others.split(name.end);

    let nearest = before.next().into_iter().chain(after.next());
    nearest.map(|place| place.range.clone()).find(|other| {
        let both = name.start.min(other.start)..name.end.max(other.end);
        sources.line_breaks(&both) == 0
    })
}

/// Returns true if the number in `range` numbers a line, as in `2. Office Chair`.
fn is_ordinal(range: &Range<usize>, sources: &Sources) -> bool {
    let (source, bytes) = Source::containing(sources.all(), range);
    let before = source.text.get(..bytes.start).unwrap_or_default();
    let after = source.text.get(bytes.end..).unwrap_or_default();

    let before = before.trim_end_matches([' ', '\t']);
    (before.is_empty() || before.ends_with('\n')) && after.starts_with(['.', ')', ':'])
}
