//! A text as pages, lines, cells and tokens. A document's text has a tab between two columns, so
//! this is all that the ranker needs to know of a value's place on the page.

use std::ops::Range;

use structout_core::document::PAGE_BREAK;
use structout_core::source::Sources;

/// How many lines above a cell are searched for a cell in its column.
const MAX_LINES_ABOVE: usize = 3;

/// A word, a number or a sign, at whose ends a quote may start and end.
pub(super) struct Token {
    pub(super) bytes: Range<usize>,
    /// The hash of the text in lower case, in which every digit is 0.
    pub(super) word: u64,
    /// The hash of the text's runs of capitals, small letters and digits, such as `Aa` or `0.0`.
    pub(super) shape: u64,
    pub(super) has_letter: bool,
    pub(super) has_digit: bool,
    pub(super) cell: usize,
}

/// The tokens between two tabs or runs of spaces.
pub(super) struct Cell {
    pub(super) tokens: Range<usize>,
    pub(super) line: usize,
    pub(super) column: usize,
}

/// A line that is not blank.
pub(super) struct Line {
    pub(super) cells: Range<usize>,
    pub(super) page: usize,
    pub(super) index_in_page: usize,
}

pub(super) struct Grid<'a> {
    pub(super) text: &'a str,
    /// The sources that have only this text.
    pub(super) sources: Sources,
    pub(super) tokens: Vec<Token>,
    pub(super) cells: Vec<Cell>,
    pub(super) lines: Vec<Line>,
}

/// Hashes numbers in the same way in every build, since a threshold depends on the ranker's weights.
pub(super) fn hash(numbers: impl IntoIterator<Item = u64>) -> u64 {
    let mix = |hash: u64, number: u64| {
        let product = (hash ^ number).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        product ^ (product >> 29)
    };
    numbers.into_iter().fold(0x9e37_79b9_7f4a_7c15, mix)
}

impl Token {
    fn new(text: &str, bytes: Range<usize>, cell: usize) -> Self {
        let characters = || text[bytes.clone()].chars();
        let word = characters()
            .flat_map(char::to_lowercase)
            .map(|c| if c.is_numeric() { '0' } else { c });
        let mut shape: Vec<char> = characters().map(character_class).collect();
        shape.dedup();

        Self {
            word: hash(word.map(u64::from)),
            shape: hash(shape.into_iter().map(u64::from)),
            has_letter: characters().any(char::is_alphabetic),
            has_digit: characters().any(char::is_numeric),
            bytes,
            cell,
        }
    }
}

fn character_class(c: char) -> char {
    match c {
        _ if c.is_numeric() => '0',
        _ if c.is_uppercase() => 'A',
        _ if c.is_alphabetic() => 'a',
        _ => c,
    }
}

impl<'a> Grid<'a> {
    pub(super) fn new(text: &'a str, sources: Sources) -> Self {
        let boundaries = sources.quote_boundaries();
        let mut grid = Self {
            text,
            sources,
            tokens: Vec::new(),
            cells: Vec::new(),
            lines: Vec::new(),
        };
        for ends in boundaries.windows(2) {
            let piece = text.get(ends[0]..ends[1]).unwrap_or_default();
            let start = ends[0] + piece.len() - piece.trim_start().len();
            if !piece.trim().is_empty() {
                grid.push(start..start + piece.trim().len());
            }
        }
        grid
    }

    /// Adds a token, and starts a line or a cell if the white space before it does.
    fn push(&mut self, bytes: Range<usize>) {
        let end = self.tokens.last().map_or(0, |last| last.bytes.end);
        let gap = self.text.get(end..bytes.start).unwrap_or_default();
        let on_line = gap.rsplit(['\n', '\r', PAGE_BREAK]).next().unwrap_or(gap);
        let tabs = on_line.matches('\t').count();

        let starts_line = self.lines.is_empty() || on_line.len() < gap.len();
        if starts_line {
            let (page, index_in_page) = match self.lines.last() {
                None => (0, 0),
                Some(last) if gap.contains(PAGE_BREAK) => (last.page + 1, 0),
                Some(last) => (last.page, last.index_in_page + 1),
            };
            self.lines.push(Line {
                cells: self.cells.len()..self.cells.len(),
                page,
                index_in_page,
            });
        }

        let line = self.lines.len() - 1;
        if starts_line || tabs > 0 || gap.contains("  ") {
            let column = match self.cells.last() {
                Some(last) if !starts_line => last.column + tabs.max(1),
                _ => tabs,
            };
            self.lines[line].cells.end += 1;
            self.cells.push(Cell {
                tokens: self.tokens.len()..self.tokens.len(),
                line,
                column,
            });
        }

        let cell = self.cells.len() - 1;
        self.cells[cell].tokens.end += 1;
        self.tokens.push(Token::new(self.text, bytes, cell));
    }

    /// Returns the indices of the tokens that a range of bytes touches.
    pub(super) fn tokens_in(&self, bytes: &Range<usize>) -> Range<usize> {
        let tokens = &self.tokens;
        tokens.partition_point(|token| token.bytes.end <= bytes.start)
            ..tokens.partition_point(|token| token.bytes.start < bytes.end)
    }

    /// Returns the bytes from the first of some tokens to the last.
    pub(super) fn bytes_of(&self, tokens: &Range<usize>) -> Range<usize> {
        self.tokens[tokens.start].bytes.start..self.tokens[tokens.end - 1].bytes.end
    }

    pub(super) fn cell_of(&self, token: usize) -> &Cell {
        &self.cells[self.tokens[token].cell]
    }

    /// Returns the indices of a line's tokens.
    pub(super) fn tokens_of_line(&self, line: usize) -> Range<usize> {
        let cells = &self.lines[line].cells;
        self.cells[cells.start].tokens.start..self.cells[cells.end - 1].tokens.end
    }

    /// Returns the nearest cell above this one that is in its column.
    pub(super) fn cell_above(&self, cell: &Cell) -> Option<&Cell> {
        let mut lines = self.lines[..cell.line].iter().rev().take(MAX_LINES_ABOVE);
        lines.find_map(|line| {
            let cells = &self.cells[line.cells.clone()];
            let index = cells.binary_search_by_key(&cell.column, |other| other.column);
            index.ok().map(|index| &cells[index])
        })
    }
}
