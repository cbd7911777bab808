//! Finds and masks sensitive values in texts that people and models wrote, however the values are
//! spaced, punctuated or formatted there.

use std::collections::BTreeSet;
use std::ops::Range;

use aho_corasick::AhoCorasick;
use icu_normalizer::DecomposingNormalizerBorrowed;
use serde::{Deserialize, Serialize};

use super::secrets::MIN_SECRET_BYTES;
use crate::source::{Source, Sources};
use crate::tree::{Quoting, REDACTED, Tree, Value};
use crate::violation::Violation;

/// A match with this many bytes of letters and digits is no accident, so it counts even inside a
/// longer word.
const MIN_BYTES_INSIDE_WORD: usize = 8;

/// A text or a number that may hold a copy of a sensitive value.
pub trait Leaf {
    /// Returns the text to search.
    fn text(&self) -> String;

    /// Overwrites the leaf with its masked text.
    fn replace_with(&mut self, masked: String);
}

impl Leaf for String {
    fn text(&self) -> String {
        self.clone()
    }

    fn replace_with(&mut self, masked: String) {
        *self = masked;
    }
}

impl Leaf for serde_json::Value {
    fn text(&self) -> String {
        self.as_str()
            .map_or_else(|| self.to_string(), str::to_owned)
    }

    fn replace_with(&mut self, masked: String) {
        *self = masked.into();
    }
}

/// A set of sensitive values to hide. Each is kept as the model wrote it, with its kind, so that a
/// date or a number is also found in another notation. Saved evaluation runs store the set.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Mask(BTreeSet<(Quoting, String)>);

impl Mask {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Collects the sensitive values of `tree`.
    pub(crate) fn of(tree: &Tree) -> Self {
        let mut mask = Self::default();
        mask.add(tree, false);
        mask
    }

    /// Adds the sensitive values of `tree`. Set `all_sensitive` if the tree lies inside a sensitive
    /// field, so that all its values count.
    pub fn add(&mut self, tree: &Tree, all_sensitive: bool) {
        let all_sensitive = all_sensitive || tree.sensitive;
        match &tree.value {
            Value::Text(text) if all_sensitive => {
                self.insert(tree.quoting.unwrap_or(Quoting::Text), text.clone())
            }
            Value::Number(number) if all_sensitive => {
                self.insert(Quoting::of(*number), number.to_string())
            }
            Value::Json(json) if all_sensitive => self.add_json(json),
            _ => tree.parts().for_each(|part| self.add(part, all_sensitive)),
        }
    }

    fn add_json(&mut self, json: &serde_json::Value) {
        match json {
            serde_json::Value::String(text) => self.insert(Quoting::Text, text.clone()),
            serde_json::Value::Number(number) => self.insert(Quoting::Double, number.to_string()),
            serde_json::Value::Array(items) => items.iter().for_each(|item| self.add_json(item)),
            serde_json::Value::Object(members) => {
                for (key, member) in members {
                    self.insert(Quoting::Text, key.clone());
                    self.add_json(member);
                }
            }
            serde_json::Value::Bool(_) | serde_json::Value::Null => {}
        }
    }

    /// Adds one value, unless it is blank.
    fn insert(&mut self, quoting: Quoting, value: String) {
        if !value.trim().is_empty() {
            self.0.insert((quoting, value));
        }
    }

    /// Adds all the values of `other`.
    pub fn extend(&mut self, other: &Self) {
        self.0.extend(other.0.iter().cloned());
    }

    /// Leaves out the values that are so short that another field may have them by chance.
    pub fn without_short_values(mut self) -> Self {
        self.0.retain(|(_, value)| value.len() >= MIN_SECRET_BYTES);
        self
    }

    /// Replaces each copy of a value in `leaves` with a redaction mark. Pass all leaves in one
    /// call, which takes time linear in their length plus that of the values.
    pub fn apply(&self, leaves: Vec<&mut dyn Leaf>) {
        if self.0.is_empty() {
            return;
        }

        let texts: Vec<_> = leaves.iter().map(|leaf| leaf.text()).collect();
        let found = self.find(&texts.iter().map(String::as_str).collect::<Vec<_>>());
        for ((leaf, text), ranges) in leaves.into_iter().zip(texts).zip(found) {
            if !ranges.is_empty() {
                leaf.replace_with(masked(&text, 0..text.len(), &ranges));
            }
        }
    }

    /// Masks this set's values in the messages of `violations`, which may have been written before
    /// the run knew of those values.
    pub fn redact<'v>(&self, violations: impl IntoIterator<Item = &'v mut Violation>) {
        let messages = violations.into_iter().map(|one| &mut one.message as _);
        self.apply(messages.collect());
    }

    /// Returns, for each text, the ranges that hold a value, in order and with no overlap.
    pub(crate) fn find(&self, texts: &[&str]) -> Vec<Vec<Range<usize>>> {
        let mut found = vec![Vec::new(); texts.len()];
        if self.0.is_empty() {
            return found;
        }

        self.find_as_quotes(texts, &mut found);
        self.find_as_substrings(texts, &mut found);
        found.iter_mut().for_each(merge_overlaps);
        found
    }

    /// Runs the search for `quoted` values, which knows the ways to write dates and numbers.
    fn find_as_quotes(&self, texts: &[&str], found: &mut [Vec<Range<usize>>]) {
        let source = |text: &&str| Source {
            keeps_every_reading: true,
            ..Source::new("", text)
        };
        let sources = Sources::new(texts.iter().map(source).collect(), None);
        for (quoting, value) in &self.0 {
            for place in sources.find(*quoting, value).iter() {
                let index = Source::index_at(sources.all(), place.range.start);
                let (_, bytes) = Source::containing(sources.all(), &place.range);
                found[index].push(bytes);
            }
        }
    }

    /// Searches for each value literally, and also by its letters and digits alone.
    fn find_as_substrings(&self, texts: &[&str], found: &mut [Vec<Range<usize>>]) {
        let values: BTreeSet<_> = self
            .0
            .iter()
            .flat_map(|(_, value)| escaped_forms(value))
            .collect();
        let long_values = values
            .iter()
            .filter(|value| value.len() >= MIN_SECRET_BYTES);
        let folded_values = values
            .iter()
            .map(|value| fold_alphanumeric(value).0)
            .filter(|value| !value.is_empty());
        let literal = AhoCorasick::new(long_values);
        let loose = AhoCorasick::new(folded_values);

        for (text, ranges) in texts.iter().zip(found) {
            if let (Ok(literal), Ok(loose)) = (&literal, &loose) {
                ranges.extend(literal.find_overlapping_iter(text).map(|hit| hit.range()));
                ranges.extend(find_loosely(loose, text));
            } else {
                // The values are too many to search for, so the whole text is hidden.
                ranges.push(0..text.len());
            }
        }
    }
}

/// Returns `value` as it is, with JSON's escapes, and with those of ASCII-only JSON.
fn escaped_forms(value: &str) -> BTreeSet<String> {
    let quoted = serde_json::Value::from(value).to_string();
    let escaped = &quoted[1..quoted.len() - 1];
    let ascii = escaped.encode_utf16().map(|unit| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    });
    [value.to_owned(), escaped.to_owned(), ascii.collect()].into()
}

/// Returns the letters and digits of `text` without case, accents or width. The list gives, for
/// each byte of that result, the offset in `text` of the character that it came from.
fn fold_alphanumeric(text: &str) -> (String, Vec<usize>) {
    let decomposer = DecomposingNormalizerBorrowed::new_nfkd();
    let mut folded = String::new();
    let mut origins = Vec::new();
    for (at, character) in text.char_indices() {
        // Converting to upper case before lower case makes `ß` equal to `ss`, and `ς` to `σ`.
        let letters = decomposer
            .normalize_iter([character].into_iter())
            .filter(|part| part.is_alphanumeric());
        folded.extend(
            letters
                .flat_map(char::to_uppercase)
                .flat_map(char::to_lowercase),
        );
        origins.resize(folded.len(), at);
    }
    (folded, origins)
}

/// Finds values whatever their letter case, and whatever stands between their letters and digits.
fn find_loosely(values: &AhoCorasick, text: &str) -> Vec<Range<usize>> {
    let (folded, origins) = fold_alphanumeric(text);
    let is_word = |at: usize| {
        text.as_bytes()
            .get(at)
            .is_some_and(u8::is_ascii_alphanumeric)
    };
    // The letter of an escape such as `\n` is no part of a word.
    let follows_escape = |at: usize| at > 1 && text.as_bytes()[at - 2] == b'\\';
    let is_inside_word =
        |at: usize| at > 0 && is_word(at - 1) && is_word(at) && !follows_escape(at);

    let mut ranges = Vec::new();
    for hit in values.find_overlapping_iter(&folded) {
        let start = origins[hit.start()];
        let last = origins[hit.end() - 1];
        let end = last + text[last..].chars().next().map_or(0, char::len_utf8);
        let is_whole_words = !is_inside_word(start) && !is_inside_word(end);
        if is_whole_words || hit.len() >= MIN_BYTES_INSIDE_WORD {
            ranges.push(start..end);
        }
    }
    ranges
}

/// Sorts `ranges`, and joins those that overlap or touch.
fn merge_overlaps(ranges: &mut Vec<Range<usize>>) {
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, last| {
        let overlaps = next.start <= last.end;
        if overlaps {
            last.end = last.end.max(next.end);
        }
        overlaps
    });
}

/// Returns `text[span]`, with a redaction mark in place of each `hidden` range that it touches.
pub(crate) fn masked(text: &str, span: Range<usize>, hidden: &[Range<usize>]) -> String {
    if span.is_empty() {
        return String::new();
    }

    let first = hidden.partition_point(|range| range.end <= span.start);
    let touched = hidden[first..]
        .iter()
        .take_while(|range| range.start < span.end);
    let mut shown = String::new();
    let mut copied_to = span.start;
    for range in touched {
        shown += text.get(copied_to..range.start).unwrap_or_default();
        shown += REDACTED;
        copied_to = range.end;
    }
    shown + text.get(copied_to..span.end).unwrap_or_default()
}

/// Adds each string and number within a JSON value to `leaves`.
pub fn collect_leaves<'a>(json: &'a mut serde_json::Value, leaves: &mut Vec<&'a mut dyn Leaf>) {
    match json {
        serde_json::Value::Array(items) => items
            .iter_mut()
            .for_each(|item| collect_leaves(item, leaves)),
        serde_json::Value::Object(members) => members
            .values_mut()
            .for_each(|member| collect_leaves(member, leaves)),
        serde_json::Value::Bool(_) | serde_json::Value::Null => {}
        leaf => leaves.push(leaf),
    }
}
