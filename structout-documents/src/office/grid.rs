//! The cells of a sheet or a table, written one row to a line.

use crate::error::{DocumentError, Result};
use crate::limits::MAX_TEXT_BYTES;
use crate::output::{Origin, Output};

/// The most cells with text that a sheet or a table may have.
pub(super) const MAX_CELLS: usize = 2_000_000;

/// A sparse grid, which holds only the cells that have text.
#[derive(Default)]
pub(super) struct Grid {
    cells: Vec<Cell>,
    text_bytes: usize,
}

struct Cell {
    row: u32,
    column: u32,
    text: String,
}

pub(super) fn too_many_cells() -> DocumentError {
    DocumentError::too_large(format!("{MAX_CELLS} cells"))
}

/// Returns the text with each run of tabs, line breaks and spaces as one space.
pub(super) fn one_line(text: &str) -> String {
    let is_gap = |c: char| c.is_control() || matches!(c, ' ' | '\u{2028}' | '\u{2029}');
    let words = text.trim().split(is_gap).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ")
}

impl Grid {
    pub(super) fn add(&mut self, row: u32, column: u32, text: &str) -> Result<()> {
        self.text_bytes += text.len();
        if self.text_bytes > MAX_TEXT_BYTES {
            return Err(DocumentError::too_large(format!(
                "{} MiB of text",
                MAX_TEXT_BYTES >> 20
            )));
        }

        let text = one_line(text);
        if !text.is_empty() {
            self.cells.push(Cell { row, column, text });
        }
        if self.cells.len() > MAX_CELLS {
            return Err(too_many_cells());
        }
        Ok(())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.cells.is_empty()
    }

    /// Returns the text of all cells, joined by spaces.
    pub(super) fn joined(&self) -> String {
        let texts: Vec<_> = self.cells.iter().map(|cell| &*cell.text).collect();
        texts.join(" ")
    }

    /// Writes the rows and columns that have text. `origin` is given each cell's row and column.
    pub(super) fn write(
        mut self,
        output: &mut Output,
        mut origin: impl FnMut(u32, u32) -> Origin,
    ) -> Result<()> {
        self.cells.sort_by_key(|cell| (cell.row, cell.column));
        self.cells.dedup_by_key(|cell| (cell.row, cell.column));

        let mut columns: Vec<_> = self.cells.iter().map(|cell| cell.column).collect();
        columns.sort_unstable();
        columns.dedup();

        for row in self.cells.chunk_by(|left, right| left.row == right.row) {
            let mut tabs = 0;
            for cell in row {
                let index = columns.partition_point(|column| *column < cell.column);
                output.push(&"\t".repeat(index - tabs))?;
                output.push_from(origin(cell.row, cell.column), &cell.text)?;
                tabs = index;
            }
            output.end_line()?;
        }
        Ok(())
    }
}
