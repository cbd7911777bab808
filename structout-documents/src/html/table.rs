//! Arranges a table's cells in lines, and tells data from layout.
//!
//! The same table may have both, so each cell is judged by itself. A data cell's lines are joined
//! and take their column in the row. A layout cell's lines are kept as they are.

use std::collections::BTreeSet;
use std::ops::Range;

use scraper::ElementRef;

use super::integer;
use super::line::{Content, Line};
use crate::error::{DocumentError, Result};

/// The largest `colspan` that browsers accept.
const MAX_COLSPAN: i64 = 1000;
/// How many cells may reach down into the same row.
const MAX_ROWSPANS: usize = 1000;
/// A cell with more text than this, in several paragraphs, is a column of the page.
const MAX_DATA_CELL_BYTES: usize = 1000;

struct Cell {
    column: usize,
    lines: Vec<Line>,
}

#[derive(Default)]
struct Row {
    /// The cells that have text.
    cells: Vec<Cell>,
    /// How many cells the row has, with the empty ones.
    width: usize,
}

/// A cell that also covers rows below its own.
struct Rowspan {
    columns: Range<usize>,
    end_row: usize,
}

#[derive(Default)]
pub(super) struct Table {
    rows: Vec<Row>,
    row: Row,
    next_column: usize,
    /// The cells that cover the current row, by their first column.
    rowspans: Vec<Rowspan>,
    /// How many of `rowspans` are to the left of `next_column`.
    passed_rowspans: usize,
    has_headers: bool,
}

impl Table {
    pub(super) fn add_cell(&mut self, cell: ElementRef, lines: Vec<Line>) -> Result<()> {
        while let Some(span) = self.rowspans.get(self.passed_rowspans)
            && span.columns.start <= self.next_column
        {
            self.next_column = self.next_column.max(span.columns.end);
            self.passed_rowspans += 1;
        }

        let span = |name| cell.attr(name).and_then(integer).unwrap_or(1);
        let column = self.next_column;
        self.next_column += span("colspan").clamp(1, MAX_COLSPAN) as usize;
        match usize::try_from(span("rowspan")) {
            Ok(1) | Err(_) => {}
            Ok(0) => self.add_rowspan(column, usize::MAX)?,
            Ok(rows) => self.add_rowspan(column, rows)?,
        }

        self.has_headers |= cell.value().name() == "th";
        self.row.width += 1;
        if !lines.is_empty() {
            self.row.cells.push(Cell { column, lines });
        }
        Ok(())
    }

    fn add_rowspan(&mut self, column: usize, rows: usize) -> Result<()> {
        if self.rowspans.len() == MAX_ROWSPANS {
            let limit = format!("{MAX_ROWSPANS} merged cells in a row");
            return Err(DocumentError::too_large(limit));
        }

        let span = Rowspan {
            columns: column..self.next_column,
            end_row: self.rows.len().saturating_add(rows),
        };
        self.rowspans.insert(self.passed_rowspans, span);
        Ok(())
    }

    pub(super) fn end_row(&mut self) {
        self.rows.push(std::mem::take(&mut self.row));
        self.rowspans.retain(|span| span.end_row > self.rows.len());
        self.passed_rowspans = 0;
        self.next_column = 0;
    }

    /// Ends a `<thead>`, a `<tbody>` or a `<tfoot>`, which no cell reaches out of.
    pub(super) fn end_group(&mut self) {
        self.rowspans.clear();
    }

    pub(super) fn into_lines(self) -> Vec<Line> {
        // A column in which no text starts is only a spacer, and is left out.
        let cells = self.rows.iter().flat_map(|row| &row.cells);
        let columns = Vec::from_iter(BTreeSet::from_iter(cells.map(|cell| cell.column)));
        let has_columns = self.rows.iter().any(|row| row.cells.len() > 1);

        let mut lines = Vec::new();
        for row in self.rows {
            let is_whole_width = row.width == 1 && row.cells.iter().all(|cell| cell.column == 0);
            let is_wrapper = !self.has_headers && (!has_columns || is_whole_width);
            let start = lines.len();
            add_row(&mut lines, row, &columns, is_wrapper);
            if let Some(first) = lines.get_mut(start) {
                first.starts_row = true;
            }
        }
        lines
    }
}

fn add_row(lines: &mut Vec<Line>, row: Row, columns: &[usize], is_wrapper: bool) {
    let is_alone = row.cells.len() == 1;
    let mut data = Vec::new();

    for cell in row.cells {
        // A lone cell that holds a row only wraps it, as many emails do with a `<th>`.
        let wraps_row = is_alone && cell.lines.iter().any(is_row);
        if is_wrapper || wraps_row || is_layout(&cell.lines) {
            lines.extend(row_line(std::mem::take(&mut data)));
            lines.extend(cell.lines);
        } else {
            let column = columns.partition_point(|&other| other < cell.column);
            data.push((column, join(&cell.lines)));
        }
    }
    lines.extend(row_line(data));
}

pub(super) fn is_row(line: &Line) -> bool {
    matches!(line.content, Content::Row(_))
}

/// Returns true if a cell's lines are the rows of inner tables, or a long text.
fn is_layout(lines: &[Line]) -> bool {
    let inner_rows = lines.iter().filter(|line| line.starts_row);
    let bytes = lines.iter().map(|line| match &line.content {
        Content::Paragraph(paragraph) => paragraph.text.len(),
        Content::Row(cells) => cells.iter().map(|(_, text)| text.len()).sum(),
    });

    lines.len() > 1 && (inner_rows.count() > 1 || bytes.sum::<usize>() > MAX_DATA_CELL_BYTES)
}

fn row_line(cells: Vec<(usize, String)>) -> Option<Line> {
    (!cells.is_empty()).then_some(Line {
        content: Content::Row(cells),
        starts_block: false,
        starts_row: true,
    })
}

/// Joins a cell's lines by spaces, since a line break would end the row and a tab the cell.
fn join(lines: &[Line]) -> String {
    let mut words = Vec::new();
    for line in lines {
        match &line.content {
            Content::Paragraph(paragraph) => {
                words.extend(paragraph.marker.split_whitespace());
                words.extend(paragraph.text.split_whitespace());
            }
            Content::Row(cells) => words.extend(cells.iter().map(|(_, text)| &**text)),
        }
    }
    words.join(" ")
}
