//! Finds a document's tables, so that a chunk which starts inside one can be shown its headings.

use std::ops::Range;

/// The fewest lines that count as a table.
const MIN_LINES: usize = 3;
/// The most lines that can be a table's title and headings.
const MAX_HEADING_LINES: usize = 3;
/// The most lines that may interrupt a table, such as a page's footer or the rest of a long cell.
const MAX_INTERRUPTION: usize = 3;
/// How many possible subheadings above a passage are looked at, which keeps the work linear.
const MAX_LOOK_BACK: usize = 256;

/// Lines that follow each other and are divided into cells in the same way.
pub(super) struct Table {
    /// The first line, or all the lines above the first rule or the first digit.
    pub(super) heading: Range<usize>,
    /// The lines among the rows that look like headings. Each may be a row all the same, or the
    /// heading of a further table that follows without a gap.
    subheadings: Vec<Range<usize>>,
    /// The offset after the last row.
    end: usize,
    lines: usize,
    last_row: RowKind,
    layout: Layout,
    /// A rule or a line with a digit has shown where the headings end. Otherwise the first line may
    /// be a row of a table that has none.
    pub(super) has_clear_heading: bool,
}

/// What a row looks like, which a heading among the rows does not.
#[derive(Clone, Copy, Default)]
struct RowKind {
    has_figure: bool,
    /// A blank line or another text comes before the row.
    is_set_apart: bool,
}

/// How a line is divided into cells.
#[derive(Clone, Copy, PartialEq)]
enum Layout {
    /// The line has this separator so many times.
    Separated(char, usize),
    /// The cells are aligned with spaces, so an empty one cannot be counted.
    Aligned,
}

/// Returns each layout that the line may have, with the least ambiguous first.
fn layouts(line: &str) -> impl Iterator<Item = Layout> {
    let separated = ['|', '\t', ';', ','].into_iter().filter_map(|separator| {
        // Every second piece is within quotes, where a separator is only text.
        let unquoted = line.split('"').step_by(2);
        let count = unquoted.map(|piece| piece.matches(separator).count()).sum();
        (count > 0).then_some(Layout::Separated(separator, count))
    });
    separated.chain(line.trim().contains("  ").then_some(Layout::Aligned))
}

/// Returns true for a line such as `| --- | --- |` or `=====`.
fn is_rule(line: &str) -> bool {
    line.contains(['-', '=']) && line.chars().all(|c| "-=+|: \t\r\n".contains(c))
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
}

fn has_digit(line: &str) -> bool {
    line.contains(char::is_numeric)
}

/// Returns true if the line has a number that a heading would not have, as it may `2024` or `Q1`.
fn has_figure(line: &str) -> bool {
    let is_year =
        |word: &str| word.len() == 4 && (word.starts_with("19") || word.starts_with("20"));
    words(line).any(|word| word.starts_with(char::is_numeric) && !is_year(word))
}

/// Returns the line after the one at `range`.
fn next_line<'t>(text: &'t str, range: &Range<usize>) -> &'t str {
    text[range.end..].lines().next().unwrap_or_default()
}

/// Returns true if the line at `range` is above a rule, or has no digit and is above one that has.
fn may_be_heading(text: &str, range: &Range<usize>) -> bool {
    let next = next_line(text, range);
    is_rule(next) || (!has_digit(&text[range.clone()]) && has_digit(next))
}

/// Returns the tables of `text`, in order.
pub(super) fn find_tables(text: &str) -> Vec<Table> {
    let mut tables = Vec::new();
    let mut open: Option<Table> = None;
    let mut end = 0;

    for line in text.split_inclusive('\n') {
        let range = end..end + line.len();
        end = range.end;
        match &mut open {
            _ if line.trim().is_empty() => {}
            Some(table) if is_rule(line) => table.add_rule(&range),
            None if is_rule(line) => {}
            Some(table) if table.continues_with(text, &range) => table.add_row(text, &range),
            Some(table) if table.is_interrupted_at(text, &range) => {}
            _ => {
                tables.extend(open.filter(Table::is_long_enough));
                open = layouts(line)
                    .next()
                    .map(|layout| Table::starting_at(range, layout));
            }
        }
    }

    tables.extend(open.filter(Table::is_long_enough));
    tables
}

/// Returns the table in whose rows `offset` is.
pub(super) fn table_at(tables: &[Table], offset: usize) -> Option<&Table> {
    let index = tables.partition_point(|table| table.end <= offset);
    tables
        .get(index)
        .filter(|table| table.heading.end <= offset)
}

impl Table {
    fn starting_at(heading: Range<usize>, layout: Layout) -> Self {
        Self {
            end: heading.end,
            heading,
            subheadings: Vec::new(),
            lines: 1,
            last_row: RowKind::default(),
            layout,
            has_clear_heading: false,
        }
    }

    /// Returns the possible subheadings above a passage, nearest first.
    pub(super) fn subheadings_before(
        &self,
        passage: &Range<usize>,
    ) -> impl Iterator<Item = Range<usize>> {
        let above = self
            .subheadings
            .partition_point(|line| line.end <= passage.start);
        // A line that is being tested is shown no other, whose item could pass for its own.
        let is_being_tested = self.subheadings.get(above) == Some(passage);
        let count = if is_being_tested { 0 } else { MAX_LOOK_BACK };
        self.subheadings[..above].iter().rev().take(count).cloned()
    }

    fn is_long_enough(&self) -> bool {
        self.lines >= MIN_LINES
    }

    fn fits(&self, line: &str) -> bool {
        layouts(line).any(|layout| layout == self.layout)
    }

    /// Returns true if the line at `range` is a further row, and not the heading of a new table.
    fn continues_with(&self, text: &str, range: &Range<usize>) -> bool {
        let line = &text[range.clone()];
        let heading = &text[self.heading.clone()];

        // A row may lack digits too, so a heading also has to be set apart or use the old words.
        let is_set_apart = self.end < range.start || (self.lines == 1 && has_digit(heading));
        let repeats_heading = || {
            self.has_clear_heading && words(line).all(|word| words(heading).any(|old| old == word))
        };
        self.fits(line) && !(may_be_heading(text, range) && (is_set_apart || repeats_heading()))
    }

    /// Returns true if the line at `range` is no row, and the table goes on soon after it.
    fn is_interrupted_at(&self, text: &str, range: &Range<usize>) -> bool {
        let later = text[range.end..]
            .lines()
            .filter(|line| !line.trim().is_empty());
        self.is_long_enough()
            && !self.fits(&text[range.clone()])
            && later.take(MAX_INTERRUPTION).any(|line| self.fits(line))
    }

    fn add_rule(&mut self, range: &Range<usize>) {
        if self.lines == 1 {
            self.heading.end = range.end;
            self.has_clear_heading = true;
        }
        self.end = range.end;
    }

    fn add_row(&mut self, text: &str, range: &Range<usize>) {
        let above = self.heading.start..self.end;
        if self.lines <= MAX_HEADING_LINES
            && has_digit(&text[range.clone()])
            && !has_digit(&text[above.clone()])
            && !self.has_clear_heading
        {
            self.heading = above;
            self.has_clear_heading = true;
        }

        let row = RowKind {
            has_figure: has_figure(&text[range.clone()]),
            is_set_apart: self.end < range.start,
        };
        let next = next_line(text, range);
        let is_among_figures = self.last_row.has_figure && has_figure(next);
        let follows_gap = row.is_set_apart && !self.last_row.is_set_apart;
        if is_rule(next) || (!row.has_figure && (is_among_figures || follows_gap)) {
            self.subheadings.push(range.clone());
        }

        self.last_row = row;
        self.lines += 1;
        self.end = range.end;
    }
}
