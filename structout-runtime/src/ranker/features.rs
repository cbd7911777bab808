//! The features of a candidate: the words around it, its shape, and its place on the page. Each is
//! hashed to the index of a weight, which is known as the hashing trick.

use std::ops::Range;

use super::candidates::Candidate;
use super::grid::{Grid, Token, hash};

/// The number of weights. Features that share one add a little noise.
pub(super) const DIMENSIONS: usize = 1 << 17;
/// How many tokens on each side of a candidate, and above it, are looked at.
const CONTEXT_TOKENS: usize = 16;

/// The index of a weight.
pub(super) type Feature = u32;

/// What stands between two tokens.
#[derive(Clone, Copy)]
enum Gap {
    Line,
    Cell,
    Space,
    None,
}

/// Collects the features of one candidate.
struct Extractor<'a> {
    grid: &'a Grid<'a>,
    candidate: &'a Candidate<'a>,
    out: &'a mut Vec<Feature>,
}

/// Appends the features of a candidate to `out`.
pub(super) fn extract(grid: &Grid<'_>, candidate: &Candidate<'_>, out: &mut Vec<Feature>) {
    let mut extractor = Extractor {
        grid,
        candidate,
        out,
    };
    let [left, right] = beside(grid, candidate);
    extractor.add_ends(left, right);
    extractor.add_words_on_left(left);
    extractor.add_words_above();
    extractor.add_line_below(right);
    extractor.add_shape();
    extractor.add_place();
}

/// Returns only the features of the words before a candidate, and only those of the words above it.
pub(super) fn label_features(grid: &Grid<'_>, candidate: &Candidate<'_>) -> [Vec<Feature>; 2] {
    let mut features = Vec::new();
    let mut extractor = Extractor {
        grid,
        candidate,
        out: &mut features,
    };
    extractor.add_words_on_left(beside(grid, candidate)[0]);
    let count = extractor.out.len();
    extractor.add_words_above();

    let above = features.split_off(count);
    [features, above]
}

/// Returns the nearest tokens before and after a candidate in its line.
fn beside<'g>(grid: &'g Grid<'_>, candidate: &Candidate<'_>) -> [&'g [Token]; 2] {
    let Range { start, end } = candidate.tokens;
    let first = grid.tokens_of_line(grid.cell_of(start).line).start;
    let last = grid.tokens_of_line(grid.cell_of(end - 1).line).end;
    [
        &grid.tokens[first.max(start.saturating_sub(CONTEXT_TOKENS))..start],
        &grid.tokens[end..last.min(end + CONTEXT_TOKENS)],
    ]
}

/// Returns the tokens that have a letter.
fn words(tokens: &[Token]) -> impl DoubleEndedIterator<Item = u64> {
    let words = tokens.iter().filter(|token| token.has_letter);
    words.map(|token| token.word)
}

/// Puts counts in buckets that double in size.
fn bucket(count: usize) -> u64 {
    (count + 1).ilog2().into()
}

impl Extractor<'_> {
    /// Adds one feature for all the `values` together.
    fn add(&mut self, name: &str, values: impl IntoIterator<Item = u64>) {
        let hash = hash(name.bytes().map(u64::from).chain(values));
        self.out.push((hash % DIMENSIONS as u64) as Feature);
    }

    /// Adds a feature for each of the `values`.
    fn add_each(&mut self, name: &str, values: impl Iterator<Item = u64>) {
        values.for_each(|value| self.add(name, [value]));
    }

    /// Adds what shows whether a value starts and ends here.
    fn add_ends(&mut self, left: &[Token], right: &[Token]) {
        let gap = |before: Option<&Token>, after: Option<&Token>| match (before, after) {
            (Some(before), Some(after)) if before.cell != after.cell => Gap::Cell,
            (Some(before), Some(after)) if before.bytes.end < after.bytes.start => Gap::Space,
            (Some(_), Some(_)) => Gap::None,
            _ => Gap::Line,
        };
        let inside = &self.grid.tokens[self.candidate.tokens.clone()];
        let before = gap(left.last(), inside.first()) as u64;
        let after = gap(inside.last(), right.first()) as u64;
        self.add("g<", [before]);
        self.add("g>", [after]);
        self.add("g", [before, after].map(|gap| gap.min(Gap::Space as u64)));

        for (side, gap, token) in [(0, before, left.last()), (1, after, right.first())] {
            self.add("w", [side, gap, token.map_or(0, |token| token.word)]);
            self.add("s", [side, gap, token.map_or(0, |token| token.shape)]);
        }
        self.add("ww<", left.iter().rev().take(2).map(|token| token.word));
        self.add("ss>", right.iter().take(2).map(|token| token.shape));
        self.add_each("w>", words(right).take(2));
    }

    /// Adds the words before the candidate, the nearest of which are often its label.
    fn add_words_on_left(&mut self, left: &[Token]) {
        let count = left.iter().rposition(|token| token.has_letter);
        let (label, between) = left.split_at(count.map_or(0, |last| last + 1));
        let cell = label.last().map_or(0, |last| last.cell);
        let label = &label[label.partition_point(|token| token.cell < cell)..];
        // The second date of a range has the same label as the first.
        let is_second = u64::from(between.iter().any(|token| token.has_digit));

        self.add("l1", words(left).rev().take(1).chain([is_second]));
        self.add("l2", words(left).rev().take(2).chain([is_second]));
        self.add("l", words(label).chain([is_second]));
        self.add_each("lw", words(label).rev().take(4));
        self.add_each("w<", words(left).rev().take(6));
    }

    /// Adds the cell above the candidate, which may be its heading, and the start of the line above.
    fn add_words_above(&mut self) {
        let grid = self.grid;
        let start = self.candidate.tokens.start;
        let cell = grid.cell_of(start);
        let first_of = |tokens: Range<usize>| {
            &grid.tokens[tokens.start..tokens.end.min(tokens.start + CONTEXT_TOKENS)]
        };

        let above = grid.cell_above(cell);
        let above = first_of(above.map_or(0..0, |above| above.tokens.clone()));
        let starts_cell = u64::from(start == cell.tokens.start);
        self.add("a", words(above).chain([starts_cell]));
        self.add_each("aw", words(above).take(4));
        if let Some(line) = cell.line.checked_sub(1) {
            self.add_each("pw", words(first_of(grid.tokens_of_line(line))).take(6));
        }
    }

    /// Adds the shape of the next line if the candidate ends its own, since a text may go on there.
    fn add_line_below(&mut self, right: &[Token]) {
        let grid = self.grid;
        let end = self.candidate.tokens.end;
        if right.is_empty() && end < grid.tokens.len() {
            let next = &grid.tokens[end..grid.cell_of(end).tokens.end.min(end + CONTEXT_TOKENS)];
            let last_sign = next.iter().rfind(|token| !token.has_letter);
            self.add("below", [next[0].word]);
            self.add("sign", last_sign.map(|token| token.shape));
        }
    }

    fn add_shape(&mut self) {
        let inside = &self.grid.tokens[self.candidate.tokens.clone()];
        self.add("shape", inside.iter().map(|token| token.shape));
        self.add("text", inside.iter().map(|token| token.word));
        self.add_each("in", inside.iter().take(8).map(|token| token.word));
        for (end, token) in [(0, &inside[0]), (1, &inside[inside.len() - 1])] {
            self.add("ew", [end, token.word]);
            self.add("es", [end, token.shape]);
        }

        self.add("n", [inside.len().min(6) as u64]);
        self.add("len", [bucket(self.candidate.bytes.len())]);
        let has_letter = inside.iter().any(|token| token.has_letter);
        let has_digit = inside.iter().any(|token| token.has_digit);
        let has_space = self.candidate.value.contains(' ');
        self.add("has", [has_letter, has_digit, has_space].map(u64::from));
        self.add("?", [self.candidate.is_doubtful.into()]);
    }

    /// Adds where the candidate is on its page, and among the other candidates.
    fn add_place(&mut self) {
        let Self {
            grid, candidate, ..
        } = *self;
        let cell = grid.cell_of(candidate.tokens.start);
        let line = &grid.lines[cell.line];
        let last_line = grid.lines.len() - 1;

        let pages = [0, grid.lines[last_line].page];
        self.add("page", pages.map(|page| (line.page == page).into()));
        self.add("y", [bucket(line.index_in_page)]);
        self.add("top", [bucket(cell.line)]);
        self.add("end", [bucket(last_line - cell.line)]);
        self.add("x", [bucket(cell.column)]);
        self.add("row", [bucket(line.cells.len())]);

        self.add("tf", [bucket(candidate.count)]);
        self.add("nth", [candidate.occurrence.min(2) as u64]);
        let is_last = candidate.occurrence + 1 == candidate.count;
        self.add("last", [is_last.into()]);
        if let Some([less, greater]) = candidate.rank {
            self.add("min", [bucket(less)]);
            self.add("max", [bucket(greater)]);
        }
    }
}
