//! The candidates for a field: each place in a text at which a value of its kind stands.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

use structout_core::source::{Sources, lookup_key, normalized_words};
use structout_core::tree::Quoting;

use super::grid::Grid;

/// The most tokens in a candidate for a text, unless it is a whole cell.
const MAX_TOKENS: usize = 16;
/// How many bytes longer or shorter than a label a text may be that differs from it in punctuation.
const MAX_PUNCTUATION_BYTES: usize = 3;

#[derive(Default)]
pub(super) struct Candidate<'a> {
    /// The value in its wire form.
    pub(super) value: Cow<'a, str>,
    pub(super) bytes: Range<usize>,
    /// The indices of its tokens, of which it has at least one.
    pub(super) tokens: Range<usize>,
    /// True if its text can also be read as another value.
    pub(super) is_doubtful: bool,
    /// How many candidates have this value.
    pub(super) count: usize,
    /// How many of those come before this one.
    pub(super) occurrence: usize,
    /// For a number, a date or a time, how many other values are less, and how many are greater.
    pub(super) rank: Option<[usize; 2]>,
}

/// Returns the candidates of one kind, in the order of the text.
pub(super) fn candidates<'a>(grid: &Grid<'a>, quoting: Quoting) -> Vec<Candidate<'a>> {
    let mut all = match quoting {
        Quoting::Text => spans(grid),
        _ => mentions(grid, quoting),
    };

    let mut counts = HashMap::<Cow<'_, str>, usize>::new();
    for candidate in &mut all {
        let count = counts.entry(candidate.value.clone()).or_default();
        candidate.occurrence = *count;
        *count += 1;
    }
    for candidate in &mut all {
        candidate.count = counts[&candidate.value];
    }
    all
}

/// Returns each run of tokens within a cell.
fn spans<'a>(grid: &Grid<'a>) -> Vec<Candidate<'a>> {
    let span = |tokens: Range<usize>| {
        let bytes = grid.bytes_of(&tokens);
        Candidate {
            value: grid.text[bytes.clone()].into(),
            bytes,
            tokens,
            ..Candidate::default()
        }
    };

    let mut spans = Vec::new();
    for cell in &grid.cells {
        if cell.tokens.len() > MAX_TOKENS {
            spans.push(span(cell.tokens.clone()));
        }
        for start in cell.tokens.clone() {
            let ends = start + 1..=cell.tokens.end.min(start + MAX_TOKENS);
            spans.extend(ends.map(|end| span(start..end)));
        }
    }
    spans
}

/// Returns each number, date or time that `quoted` would find.
fn mentions<'a>(grid: &Grid<'a>, quoting: Quoting) -> Vec<Candidate<'a>> {
    let mut all = Vec::new();
    for (value, bytes, is_doubtful) in grid.sources.mentions(quoting) {
        all.push(Candidate {
            value: value.into(),
            tokens: grid.tokens_in(&bytes),
            bytes,
            is_doubtful,
            ..Candidate::default()
        });
    }
    all.retain(|candidate| !candidate.tokens.is_empty());

    // Numbers with decimals are ranked apart, so that no amount is compared with a postcode.
    let mut groups = BTreeMap::<_, Vec<&mut Candidate<'_>>>::new();
    for candidate in &mut all {
        let written = grid.text.get(candidate.bytes.clone()).unwrap_or_default();
        let decimals = written.rsplit_once(['.', ',']);
        let has_decimals = decimals.is_some_and(|(_, digits)| digits.len() < 3);
        let group = (has_decimals, candidate.is_doubtful);
        groups.entry(group).or_default().push(candidate);
    }
    groups.into_values().for_each(set_ranks);
    all
}

fn set_ranks(mut group: Vec<&mut Candidate<'_>>) {
    // A date or a time is no number, and sorts by its wire form.
    let number = |candidate: &Candidate<'_>| candidate.value.parse().unwrap_or(0.0_f64);
    group.sort_by(|a, b| (number(a).total_cmp(&number(b))).then_with(|| a.value.cmp(&b.value)));

    let count = group.chunk_by(|a, b| a.value == b.value).count();
    for (less, equal) in group.chunk_by_mut(|a, b| a.value == b.value).enumerate() {
        for candidate in equal {
            candidate.rank = Some([less, count - 1 - less]);
        }
    }
}

/// Returns a test of whether a candidate, given by its value and its bytes, stands for `value`.
pub(super) fn stands_for(
    sources: &Sources,
    quoting: Quoting,
    value: &str,
) -> impl Fn(&str, &Range<usize>) -> bool + use<> {
    let key = lookup_key(quoting, value);
    // A quote may have other dashes, spaces and quotation marks than the text at its places.
    let places: HashSet<_> = match quoting {
        Quoting::Text => sources.find(quoting, value).ranges().cloned().collect(),
        _ => HashSet::new(),
    };
    move |own, bytes| match quoting {
        Quoting::Text => own == key || places.contains(bytes),
        _ => lookup_key(quoting, own) == key,
    }
}

/// Returns for each candidate whether it is evidence for the `label`. If none has a text as the label
/// writes it, those count that differ from it only in letter case and punctuation.
pub(super) fn evidence_for(
    label: &str,
    all: &[Candidate<'_>],
    sources: &Sources,
    quoting: Quoting,
) -> Vec<bool> {
    let stands_for_label = stands_for(sources, quoting, label);
    let is_exact = |candidate: &Candidate<'_>| stands_for_label(&candidate.value, &candidate.bytes);
    let exact: Vec<bool> = all.iter().map(is_exact).collect();
    let words = normalized_words(label);
    if quoting != Quoting::Text || words.is_empty() || exact.contains(&true) {
        return exact;
    }

    let is_alike = |Candidate { value, .. }: &Candidate<'_>| {
        value.len().abs_diff(label.len()) <= MAX_PUNCTUATION_BYTES
            && normalized_words(value) == words
    };
    all.iter().map(is_alike).collect()
}
