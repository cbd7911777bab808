//! Finds a document's tables, so that a chunk which starts inside one can be shown its headings.

use std::ops::Range;

/// The fewest lines that count as a table.
const MIN_LINES: usize = 3;
/// The most lines that can be a table's title and headings.
const MAX_HEADING_LINES: usize = 3;
/// The most lines that may interrupt a table, such as a page's footer or the rest of a long cell.
const MAX_INTERRUPTION: usize = 3;
/// The most lines among the rows that a chunk is shown as possible headings.
const MAX_SUBHEADINGS: usize = 3;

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
    has_digit_in_last_row: bool,
    layout: Layout,
    /// A rule or a line with a digit has shown where the headings end. Otherwise the first line may
    /// be a row of a table that has none.
    pub(super) has_clear_heading: bool,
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

/// Returns true if the line at `range` is above a rule, or has no digit and is above one that has.
fn may_be_heading(text: &str, range: &Range<usize>) -> bool {
    let next = text[range.end..].lines().next().unwrap_or_default();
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
            has_digit_in_last_row: false,
            layout,
            has_clear_heading: false,
        }
    }

    /// Returns the last few possible subheadings before `offset`.
    pub(super) fn subheadings_before(&self, offset: usize) -> &[Range<usize>] {
        let count = self.subheadings.partition_point(|line| line.end <= offset);
        &self.subheadings[count.saturating_sub(MAX_SUBHEADINGS)..count]
    }

    /// Returns true if `range` is one of the possible subheadings.
    pub(super) fn has_subheading(&self, range: &Range<usize>) -> bool {
        self.subheadings_before(range.end).last() == Some(range)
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
        if self.has_digit_in_last_row && may_be_heading(text, range) {
            self.subheadings.push(range.clone());
        }

        self.has_digit_in_last_row = has_digit(&text[range.clone()]);
        self.lines += 1;
        self.end = range.end;
    }
}
