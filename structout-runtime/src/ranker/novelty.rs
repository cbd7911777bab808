//! Novelty detection. The ranker cannot know what a word means that no example has, as in "the total
//! above is void". So such words make it leave a text, or a value, to the model.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::grid::{Grid, Token, hash};

/// A line with more cells is a table's row, in which new words are usual.
const MAX_CELLS_OUTSIDE_TABLES: usize = 3;
/// How many words before a value, or above it, may be its label.
const LABEL_WORDS: usize = 3;

/// The pool's words, or the patterns of one field's values, each with a bit for every fold that has it.
#[derive(Default)]
pub(super) struct Vocabulary(HashMap<u64, u8>);

/// For each token of a text, whether it is a word that no example has.
#[derive(Clone, Default)]
pub(super) struct UnseenWords(Vec<bool>);

/// Returns true for a word, and false for a number, a code or a sign.
fn is_word(token: &Token) -> bool {
    token.has_letter && !token.has_digit
}

/// Returns the patterns of a value: whether it has letters and digits, and whether its cell goes on after it,
/// with a letter or a digit.
fn patterns(grid: &Grid<'_>, tokens: &Range<usize>) -> [u64; 2] {
    let rest = tokens.end..grid.cell_of(tokens.end - 1).tokens.end;
    let kinds = |name: u64, tokens: &[Token]| {
        let has_letter = tokens.iter().any(|token| token.has_letter);
        let has_digit = tokens.iter().any(|token| token.has_digit);
        hash([name, has_letter.into(), has_digit.into()])
    };
    [
        kinds(0, &grid.tokens[tokens.clone()]),
        kinds(1, &grid.tokens[rest]),
    ]
}

impl Vocabulary {
    fn has(&self, key: u64, held_out: Option<usize>) -> bool {
        let others = !held_out.map_or(0_u8, |fold| 1 << fold);
        self.0.get(&key).is_some_and(|folds| folds & others != 0)
    }

    pub(super) fn add_patterns(&mut self, grid: &Grid<'_>, value: &Range<usize>, fold: usize) {
        for pattern in patterns(grid, value) {
            *self.0.entry(pattern).or_default() |= 1 << fold;
        }
    }

    /// Returns true if the examples have values like the one at these tokens. `TBD` is like no order's number.
    pub(super) fn has_patterns(
        &self,
        grid: &Grid<'_>,
        value: &Range<usize>,
        held_out: Option<usize>,
    ) -> bool {
        (patterns(grid, value).iter()).all(|pattern| self.has(*pattern, held_out))
    }

    pub(super) fn add_words(&mut self, grid: &Grid<'_>, fold: usize) {
        for token in grid.tokens.iter().filter(|token| is_word(token)) {
            *self.0.entry(token.word).or_default() |= 1 << fold;
        }
    }

    /// Finds the words of a text that are in no example, or only in those of a `held_out` fold.
    pub(super) fn unseen_in(&self, grid: &Grid<'_>, held_out: Option<usize>) -> UnseenWords {
        let is_unseen = |token: &Token| is_word(token) && !self.has(token.word, held_out);
        UnseenWords(grid.tokens.iter().map(is_unseen).collect())
    }
}

impl UnseenWords {
    /// Counts the distinct ones that are in no table, or are beside one of the `values`. The values' own words do not
    /// count, since a name is new as a rule.
    pub(super) fn count(&self, grid: &Grid<'_>, values: &[Range<usize>]) -> usize {
        let values: Vec<_> = values.iter().map(|bytes| grid.tokens_in(bytes)).collect();
        let counts = |token: &usize| {
            let cell = grid.tokens[*token].cell;
            let line = &grid.lines[grid.cells[cell].line];
            let is_beside = |value: &Range<usize>| grid.tokens[value.start].cell == cell;
            !values.iter().any(|value| value.contains(token))
                && (line.cells.len() <= MAX_CELLS_OUTSIDE_TABLES || values.iter().any(is_beside))
        };
        let unseen = (0..self.0.len()).filter(|token| self.0[*token]);
        let words = unseen.filter(counts).map(|token| grid.tokens[token].word);
        words.collect::<HashSet<_>>().len()
    }

    /// Returns true if the examples cannot speak against a model's value at `place`: it spans cells, an
    /// unseen word labels it, or it is the ranker's value at `rival` with an unseen word more.
    pub(super) fn is_novel(
        &self,
        grid: &Grid<'_>,
        place: &Range<usize>,
        rival: &Range<usize>,
    ) -> bool {
        let [own, rival] = [place, rival].map(|bytes| grid.tokens_in(bytes));
        if own.is_empty() || grid.tokens[own.start].cell != grid.tokens[own.end - 1].cell {
            return true;
        }
        if own.start < rival.end && rival.start < own.end {
            return own
                .into_iter()
                .any(|token| self.0[token] && !rival.contains(&token));
        }

        let cell = grid.cell_of(own.start);
        let left = grid.tokens_of_line(cell.line).start..own.start;
        let above = grid
            .cell_above(cell)
            .map_or(0..0, |cell| cell.tokens.clone());
        let words =
            |tokens: Range<usize>| tokens.rev().filter(|token| is_word(&grid.tokens[*token]));
        let label = if words(left.clone()).next().is_some() {
            left
        } else {
            above
        };
        words(label).take(LABEL_WORDS).any(|token| self.0[token])
    }
}
