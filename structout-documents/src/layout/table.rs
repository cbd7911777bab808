//! Lines up the cells of neighbouring rows in columns, so that an empty cell keeps its place.

use std::ops::Range;

use super::rows::{Cell, Row};

/// Rows that are further apart than this are in different blocks.
const MAX_ROW_DISTANCE: f64 = 2.2;
/// Rows that are further apart than this are in different tables.
const MAX_TABLE_ROW_DISTANCE: f64 = 5.0;
/// So are rows of different blocks that are this many times as far apart as the two before them.
const MAX_DISTANCE_RATIO: f64 = 1.8;
/// More columns than this are scattered text, and would only cost tabs.
const MAX_COLUMNS: usize = 32;

/// A row as it is written.
pub(super) struct Line {
    /// Each cell, with the number of tabs before it.
    pub(super) cells: Vec<(usize, Cell)>,
    /// True if an empty line goes before it.
    pub(super) starts_block: bool,
}

/// Rows whose cells fall into the same columns.
#[derive(Default)]
struct Table {
    rows: Vec<Row>,
    /// The columns, from left to right.
    columns: Vec<Range<f64>>,
}

pub(super) fn lines(rows: Vec<Row>) -> Vec<Line> {
    let mut tables: Vec<Table> = Vec::new();
    for row in rows {
        if !tables.last().is_some_and(|table| table.fits(&row)) {
            tables.push(Table::default());
        }
        if let Some(table) = tables.last_mut() {
            table.add(row);
        }
    }

    let mut lines = Vec::new();
    let mut bottom = f64::MIN;
    for table in tables {
        let starts = table.column_starts();
        for (index, row) in table.rows.into_iter().enumerate() {
            let is_table_row = index > 0 && starts.len() > 1;
            lines.push(Line {
                starts_block: !is_table_row && row.top - bottom > MAX_ROW_DISTANCE * row.size,
                cells: with_tabs(row.cells, &starts),
            });
            bottom = row.bottom;
        }
    }
    lines
}

/// Gives each cell the tabs that take it to its column, and at least one if it is not the first.
fn with_tabs(cells: Vec<Cell>, column_starts: &[f64]) -> Vec<(usize, Cell)> {
    let mut previous = None;
    let tabbed = |cell: Cell| {
        let column = column_starts
            .partition_point(|start| *start <= cell.left)
            .saturating_sub(1);
        let tabs = previous.map_or(column, |previous| {
            column
                .saturating_sub(previous)
                .max(cell.rules_before)
                .max(1)
        });
        previous = Some(column);
        (tabs, cell)
    };
    cells.into_iter().map(tabbed).collect()
}

impl Table {
    /// Returns the indexes of the columns that a cell is in.
    fn columns_of(&self, cell: &Cell) -> Range<usize> {
        let first = self
            .columns
            .partition_point(|column| column.end <= cell.left);
        first
            ..self
                .columns
                .partition_point(|column| column.start < cell.right)
                .max(first)
    }

    /// Returns true if the row is near, no two of its cells share a column, and few span several.
    fn fits(&self, row: &Row) -> bool {
        let is_near = match &self.rows[..] {
            [] => false,
            [only] => row.top - only.bottom <= MAX_TABLE_ROW_DISTANCE * row.size,
            [.., before, last] => {
                let usual = (MAX_DISTANCE_RATIO * (last.top - before.bottom))
                    .min(MAX_TABLE_ROW_DISTANCE * row.size);
                row.top - last.bottom <= usual.max(MAX_ROW_DISTANCE * row.size)
            }
        };
        let columns = row.cells.iter().map(|cell| self.columns_of(cell));
        let known: Vec<_> = columns.filter(|columns| !columns.is_empty()).collect();
        let spanning = known.iter().filter(|columns| columns.len() > 1);
        let spanned: usize = spanning.map(|columns| columns.len()).sum();
        is_near
            && !known.is_empty()
            && self.columns.len() + row.cells.len() - known.len() <= MAX_COLUMNS
            && 2 * spanned <= self.columns.len()
            && known.is_sorted_by(|a, b| a.end <= b.start)
    }

    fn add(&mut self, row: Row) {
        for cell in &row.cells {
            let columns = self.columns_of(cell);
            match &mut self.columns[columns.clone()] {
                [] => self.columns.insert(columns.start, cell.left..cell.right),
                [only] => *only = only.start.min(cell.left)..only.end.max(cell.right),
                _ => {}
            }
        }
        self.rows.push(row);
    }

    /// Returns where each column starts. A heading that is aligned left over amounts that are aligned
    /// right does not overlap them, and yet is in their column.
    fn column_starts(&self) -> Vec<f64> {
        let mut uses = vec![[false; 2]; self.columns.len()];
        for (index, row) in self.rows.iter().enumerate() {
            for column in row
                .cells
                .iter()
                .filter_map(|cell| self.columns_of(cell).next())
            {
                uses[column][usize::from(index > 0)] = true;
            }
        }

        let mut starts = Vec::new();
        let mut unpaired = None;
        for (column, [has_heading, has_values]) in self.columns.iter().zip(uses) {
            let is_half = has_heading != has_values;
            if is_half && unpaired == Some(has_values) {
                unpaired = None;
            } else {
                starts.push(column.start);
                unpaired = is_half.then_some(has_heading);
            }
        }
        starts
    }
}
