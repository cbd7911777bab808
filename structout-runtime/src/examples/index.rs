//! Finds the texts that are most like another, by BM25 over words and runs of three characters.
//!
//! The runs let `refunded` find `refund`, and survive a typo. In a script without spaces each character is a word, so
//! a run spans two of them.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use structout_core::source::words;

/// BM25's usual constants: how soon a term's repeats stop counting, and how much a long text is held back.
const SATURATION: f32 = 1.2;
const LENGTH_WEIGHT: f32 = 0.75;
/// A search takes the rarest terms first, and stops when it has looked at this many of their occurrences.
const MOST_OCCURRENCES: usize = 200_000;

pub(super) struct Index {
    /// For each term, the positions of the texts that have it, and what it adds to their scores.
    terms: HashMap<u64, Vec<(u32, f32)>>,
    texts: usize,
}

fn hash(term: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    term.hash(&mut hasher);
    hasher.finish()
}

/// Sorted, with their repeats.
fn terms(text: &str) -> Vec<u64> {
    // Which number a text states says less of its kind than how the number is written.
    let words = format!(
        " {} ",
        words(text).replace(|c: char| c.is_ascii_digit(), "0")
    );
    let characters: Vec<char> = words.chars().collect();
    let mut terms: Vec<u64> = words.split_whitespace().map(hash).collect();
    terms.extend(characters.windows(3).map(hash));
    terms.sort_unstable();
    terms
}

impl Index {
    pub(super) fn new<'a>(texts: impl Iterator<Item = &'a str>) -> Self {
        let mut all = HashMap::<u64, Vec<(u32, f32)>>::new();
        let mut lengths = Vec::new();
        for (position, text) in (0..).zip(texts) {
            let terms = terms(text);
            lengths.push(terms.len() as f32);
            for repeats in terms.chunk_by(u64::eq) {
                all.entry(repeats[0])
                    .or_default()
                    .push((position, repeats.len() as f32));
            }
        }
        let count = lengths.len() as f32;
        let mean_length = lengths.iter().sum::<f32>() / count;
        for holders in all.values_mut() {
            let rarity = ((count + 1.0) / (holders.len() as f32 + 0.5)).ln();
            for (position, weight) in holders {
                let length =
                    1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * lengths[*position as usize] / mean_length;
                *weight = rarity * *weight * (SATURATION + 1.0) / (*weight + SATURATION * length);
            }
        }
        Self {
            terms: all,
            texts: lengths.len(),
        }
    }

    /// The positions of up to `count` texts, the nearest first. Of equally near ones, the earlier is first.
    pub(super) fn nearest(&self, text: &str, count: usize) -> Vec<usize> {
        let mut terms = terms(text);
        terms.dedup();
        let mut found: Vec<_> = terms
            .iter()
            .filter_map(|term| self.terms.get(term))
            .collect();
        // Ties are broken by what no hash decides, so that every build picks the same.
        found.sort_by(|a, b| {
            a.len()
                .cmp(&b.len())
                .then_with(|| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal))
        });
        let mut scores = vec![0.0_f32; self.texts];
        let mut seen = 0;
        for holders in found {
            if seen >= MOST_OCCURRENCES {
                break;
            }
            seen += holders.len();
            for &(position, weight) in holders {
                scores[position as usize] += weight;
            }
        }
        let nearer = |a: &usize, b: &usize| scores[*b].total_cmp(&scores[*a]).then(a.cmp(b));
        let mut positions: Vec<usize> = (0..self.texts).collect();
        if count < positions.len() {
            positions.select_nth_unstable_by(count, nearer);
            positions.truncate(count);
        }
        positions.sort_unstable_by(nearer);
        positions
    }
}
