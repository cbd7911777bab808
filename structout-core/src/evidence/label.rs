//! Prefers the places of a value that are labelled with the words of its field's name, such as
//! `TOTAL 20.00` for the field `total`.

use std::cmp::Reverse;

use crate::source::{Place, Places, Source, Sources};

/// The most places whose labels are read for one value, which keeps the work linear.
const MAX_PLACES: usize = 256;
/// How far a label may be from its place.
const MAX_DISTANCE_BYTES: usize = 200;
/// How many words before a place count as its label.
const MAX_LABEL_WORDS: usize = 6;
/// The length of the shortest word that counts, since "of" or "RM" says too little of a field.
const MIN_WORD_BYTES: usize = 3;

/// Keeps the places whose labels are most like the name `field`. If no label has a word of that
/// name, it keeps them all.
pub(super) fn best_labelled(found: Places, field: &str, sources: &Sources) -> Places {
    if !(2..=MAX_PLACES).contains(&found.len()) {
        return found;
    }

    let name = words(field);
    let likeness = |place: &Place| {
        let label = label_of(place, sources);
        let others_between = label.iter().rev().position(|word| name.contains(word))?;
        let matches = name.iter().filter(|word| label.contains(word)).count();
        Some((matches, Reverse(others_between), Reverse(label.len())))
    };

    let best = found.iter().map(likeness).max().flatten();
    found.retain(|place| likeness(place) == best)
}

/// Returns the last words before `place` on its line. If there are none, it returns the words of
/// the line above, where forms and OCR put a label.
fn label_of(place: &Place, sources: &Sources) -> Vec<String> {
    let (source, bytes) = Source::containing(sources.all(), &place.range);
    let before = (bytes.start.saturating_sub(MAX_DISTANCE_BYTES)..=bytes.start)
        .find_map(|start| source.text.get(start..bytes.start))
        .unwrap_or_default();

    let (above, own_line) = before.rsplit_once('\n').unwrap_or(("", before));
    let mut label = words(own_line);
    if label.is_empty() {
        let line_above = above.trim_end().lines().next_back().unwrap_or_default();
        // A line that ends in a number is the label of that number.
        if !line_above.ends_with(char::is_numeric) {
            label = words(line_above);
        }
    }
    label.split_off(label.len().saturating_sub(MAX_LABEL_WORDS))
}

/// Splits a text or a name, also one in camel case, into words in lower case.
fn words(text: &str) -> Vec<String> {
    let mut spaced = String::with_capacity(text.len());
    let mut follows_lowercase = false;
    for c in text.chars() {
        if follows_lowercase && c.is_uppercase() {
            spaced.push(' ');
        }
        follows_lowercase = c.is_lowercase();
        spaced.push(c);
    }

    spaced
        .split(|c: char| !c.is_alphabetic())
        .filter(|word| word.len() >= MIN_WORD_BYTES)
        .map(str::to_lowercase)
        .collect()
}
