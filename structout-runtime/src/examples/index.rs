//! Finds the texts that are most like another, by BM25 over words and character trigrams.
//!
//! Trigrams let `refunded` find `refund`, and survive a typo. In a script without spaces each
//! character is a word, so a trigram spans two of them.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use structout_core::source::normalized_words;

/// BM25's k1, at its usual value. It sets how soon a term's repeats stop counting.
const K1: f32 = 1.2;
/// BM25's b, at its usual value. It sets how much a long text is penalised.
const B: f32 = 0.75;
/// A search takes the rarest terms first, and stops when it has read this many postings.
const MAX_POSTINGS_READ: usize = 200_000;

/// The hash of a word or a trigram.
type Term = u64;

/// The index of a text that has a term, and what the term adds to that text's score.
type Posting = (u32, f32);

/// An inverted index of texts.
pub(super) struct Bm25Index {
    postings: HashMap<Term, Vec<Posting>>,
    text_count: usize,
}

impl Bm25Index {
    pub(super) fn new<'a>(texts: impl Iterator<Item = &'a str>) -> Self {
        // The first pass puts term frequencies in the postings.
        let mut postings = HashMap::<Term, Vec<Posting>>::new();
        let mut lengths = Vec::new();
        for (index, text) in (0..).zip(texts) {
            let terms = sorted_terms(text);
            lengths.push(terms.len() as f32);
            for repeats in terms.chunk_by(Term::eq) {
                let frequency = repeats.len() as f32;
                postings
                    .entry(repeats[0])
                    .or_default()
                    .push((index, frequency));
            }
        }

        // The second pass replaces each frequency with its BM25 weight.
        let text_count = lengths.len();
        let mean_length = lengths.iter().sum::<f32>() / text_count as f32;
        for term_postings in postings.values_mut() {
            let idf = ((text_count as f32 + 1.0) / (term_postings.len() as f32 + 0.5)).ln();
            for (index, weight) in term_postings {
                let frequency = *weight;
                let length_norm = 1.0 - B + B * lengths[*index as usize] / mean_length;
                *weight = idf * frequency * (K1 + 1.0) / (frequency + K1 * length_norm);
            }
        }

        Self {
            postings,
            text_count,
        }
    }

    /// Returns the indices of up to `count` texts, the nearest first. A tie goes to the earlier
    /// text.
    pub(super) fn nearest(&self, query: &str, count: usize) -> Vec<usize> {
        let scores = self.scores(query);
        let nearest_first = |a: &usize, b: &usize| scores[*b].total_cmp(&scores[*a]).then(a.cmp(b));

        let mut indices: Vec<usize> = (0..self.text_count).collect();
        if count < indices.len() {
            indices.select_nth_unstable_by(count, nearest_first);
            indices.truncate(count);
        }
        indices.sort_unstable_by(nearest_first);
        indices
    }

    /// Returns each text's score for `query`.
    fn scores(&self, query: &str) -> Vec<f32> {
        let mut terms = sorted_terms(query);
        terms.dedup();
        let mut by_term: Vec<_> = terms
            .iter()
            .filter_map(|term| self.postings.get(term))
            .collect();
        // The rarest terms come first. A tie is broken by the postings. The terms' hashes can
        // differ between versions of Rust, and every build has to pick the same examples.
        by_term.sort_by(|a, b| {
            let by_contents = || a.partial_cmp(b).unwrap_or(Ordering::Equal);
            a.len().cmp(&b.len()).then_with(by_contents)
        });

        let mut scores = vec![0.0; self.text_count];
        let mut postings_read = 0;
        for postings in by_term {
            if postings_read >= MAX_POSTINGS_READ {
                break;
            }
            postings_read += postings.len();
            for &(index, weight) in postings {
                scores[index as usize] += weight;
            }
        }
        scores
    }
}

/// Returns a text's words and trigrams, sorted and with their repeats.
fn sorted_terms(text: &str) -> Vec<Term> {
    // The format of a number says more about the kind of text than its value does, so every digit
    // becomes 0.
    let words = normalized_words(text).replace(|c: char| c.is_ascii_digit(), "0");
    let characters: Vec<char> = format!(" {words} ").chars().collect();

    let mut terms: Vec<Term> = words.split_whitespace().map(hash).collect();
    terms.extend(characters.windows(3).map(hash));
    terms.sort_unstable();
    terms
}

fn hash(term: impl Hash) -> Term {
    let mut hasher = DefaultHasher::new();
    term.hash(&mut hasher);
    hasher.finish()
}
