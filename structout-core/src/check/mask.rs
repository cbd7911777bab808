//! Finds sensitive values in texts that people and models wrote, which may space, punctuate or format them in any way.

use std::collections::BTreeSet;
use std::ops::Range;

use aho_corasick::AhoCorasick;
use icu_normalizer::DecomposingNormalizerBorrowed;
use serde::{Deserialize, Serialize};

use super::secrets::MIN_SECRET_BYTES;
use crate::source::{Source, Sources};
use crate::tree::{Quoting, REDACTED, Tree, Value};

/// A value with this many letters and digits is no accident, even inside a longer word.
const MIN_BYTES_INSIDE_WORD: usize = 8;

/// A text or a number that may hold a copy of a sensitive value.
pub trait Leaf {
    fn text(&self) -> String;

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

/// Sensitive values in their wire form. Saved evaluation runs hold it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Mask(BTreeSet<(Quoting, String)>);

impl Mask {
    pub fn of(tree: &Tree) -> Self {
        let mut mask = Self::default();
        mask.add(tree, false);
        mask
    }

    /// Adds the tree's sensitive values, or all of them if it lies `within` a sensitive part.
    pub fn add(&mut self, tree: &Tree, within: bool) {
        let within = within || tree.sensitive;
        match &tree.value {
            Value::Text(text) if within => {
                self.insert(tree.quoting.unwrap_or(Quoting::Text), text.clone())
            }
            Value::Number(number) if within => {
                self.insert(Quoting::of(*number), number.to_string())
            }
            Value::Json(json) if within => self.add_json(json),
            _ => tree.parts().for_each(|part| self.add(part, within)),
        }
    }

    fn add_json(&mut self, json: &serde_json::Value) {
        match json {
            serde_json::Value::String(text) => self.insert(Quoting::Text, text.clone()),
            serde_json::Value::Number(number) => self.insert(Quoting::Double, number.to_string()),
            serde_json::Value::Array(items) => items.iter().for_each(|item| self.add_json(item)),
            serde_json::Value::Object(members) => {
                members.values().for_each(|member| self.add_json(member))
            }
            serde_json::Value::Bool(_) | serde_json::Value::Null => {}
        }
    }

    fn insert(&mut self, quoting: Quoting, value: String) {
        if !value.trim().is_empty() {
            self.0.insert((quoting, value));
        }
    }

    pub fn extend(&mut self, other: &Self) {
        self.0.extend(other.0.iter().cloned());
    }

    /// Leaves out the values that are so short that another field may have them by chance.
    pub fn without_short_values(mut self) -> Self {
        self.0.retain(|(_, value)| value.len() >= MIN_SECRET_BYTES);
        self
    }

    /// Replaces the values in each leaf. One call for all the leaves takes time in their length and the values' together.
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

    /// Returns the ranges of each text that hold a value, in order and with no overlap.
    pub fn find(&self, texts: &[&str]) -> Vec<Vec<Range<usize>>> {
        let mut found = vec![Vec::new(); texts.len()];
        if self.0.is_empty() {
            return found;
        }

        // The search for quotes knows how dates and numbers are written.
        let sources = Sources::new(
            texts.iter().map(|text| Source::new("", text)).collect(),
            None,
        );
        for (quoting, value) in &self.0 {
            for place in sources.find(*quoting, value).split(0).1 {
                let at = Source::index_at(sources.all(), place.range.start);
                found[at].push(Source::holding(sources.all(), &place.range).1);
            }
        }

        let values: BTreeSet<_> = self
            .0
            .iter()
            .flat_map(|(_, value)| spellings(value))
            .collect();
        let literal = AhoCorasick::new(
            values
                .iter()
                .filter(|value| value.len() >= MIN_SECRET_BYTES),
        );
        let loose = AhoCorasick::new(
            values
                .iter()
                .map(|value| fold(value).0)
                .filter(|value| !value.is_empty()),
        );
        for (text, ranges) in texts.iter().zip(&mut found) {
            match (&literal, &loose) {
                (Ok(literal), Ok(loose)) => {
                    ranges.extend(literal.find_overlapping_iter(text).map(|hit| hit.range()));
                    ranges.extend(find_loosely(loose, text));
                }
                // The values are too many to search for.
                _ => ranges.push(0..text.len()),
            }
            merge(ranges);
        }
        found
    }
}

/// Returns a value as it is, as JSON writes it, and as JSON in ASCII does.
fn spellings(value: &str) -> BTreeSet<String> {
    let quoted = serde_json::Value::from(value).to_string();
    let escaped = &quoted[1..quoted.len() - 1];
    let ascii = escaped.encode_utf16().map(|unit| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    });
    [value.to_owned(), escaped.to_owned(), ascii.collect()].into()
}

/// Returns a text's letters and digits with no case, accent or width, and for each of their bytes where its character is.
fn fold(text: &str) -> (String, Vec<usize>) {
    let decomposer = DecomposingNormalizerBorrowed::new_nfkd();
    let mut folded = String::new();
    let mut origins = Vec::new();
    for (at, character) in text.char_indices() {
        // Upper case first makes `ß` equal to `ss`, and a final sigma to any other.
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
    let (folded, origins) = fold(text);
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
        if hit.len() >= MIN_BYTES_INSIDE_WORD || !(is_inside_word(start) || is_inside_word(end)) {
            ranges.push(start..end);
        }
    }
    ranges
}

fn merge(ranges: &mut Vec<Range<usize>>) {
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, last| {
        let overlaps = next.start <= last.end;
        if overlaps {
            last.end = last.end.max(next.end);
        }
        overlaps
    });
}

/// Returns one part of a text, with a mark for each of the text's `hidden` ranges that it touches.
pub fn masked(text: &str, part: Range<usize>, hidden: &[Range<usize>]) -> String {
    let first = hidden.partition_point(|range| range.end <= part.start);
    let mut shown = String::new();
    let mut at = part.start;
    for range in hidden[first..]
        .iter()
        .take_while(|range| range.start < part.end && !part.is_empty())
    {
        shown.extend([text.get(at..range.start).unwrap_or_default(), REDACTED]);
        at = range.end;
    }
    shown + text.get(at..part.end).unwrap_or_default()
}

/// Adds each string and number within a JSON value to `leaves`.
pub fn leaves_in<'a>(json: &'a mut serde_json::Value, leaves: &mut Vec<&'a mut dyn Leaf>) {
    match json {
        serde_json::Value::Array(items) => {
            items.iter_mut().for_each(|item| leaves_in(item, leaves))
        }
        serde_json::Value::Object(members) => members
            .values_mut()
            .for_each(|member| leaves_in(member, leaves)),
        serde_json::Value::Bool(_) | serde_json::Value::Null => {}
        leaf => leaves.push(leaf),
    }
}
