//! Reads workbooks. The module of each format fills a [`Sheet`] for each sheet that is visible.

mod biff;
mod number_format;
pub(super) mod ods;
pub(super) mod xls;
pub(super) mod xlsb;
pub(super) mod xlsx;

use std::collections::HashSet;

use calamine::{SheetType, SheetVisible};

use super::grid::{Grid, one_line};
use crate::error::{DocumentError, Result};
use crate::output::{Origin, Output};

/// The most sheets of a workbook. calamine searches all of them to open one.
const MAX_SHEETS: usize = 4096;
/// How many columns a sheet has in Excel and LibreOffice.
const COLUMNS: u32 = 16_384;

#[derive(Default)]
struct Sheet {
    grid: Grid,
    hidden_rows: HashSet<u32>,
    hidden_columns: HashSet<u32>,
    /// How many visible formulas have no stored result.
    missing_results: usize,
}

impl Sheet {
    /// Hides the columns from `first` to `last`, inclusive.
    fn hide_columns(&mut self, first: u32, last: u32) {
        // Ranges do not overlap, so stopping at a hidden column only bounds a damaged file's work.
        for column in first..=last.min(COLUMNS - 1) {
            if !self.hidden_columns.insert(column) {
                break;
            }
        }
    }

    fn is_visible(&self, (row, column): (u32, u32)) -> bool {
        !self.hidden_rows.contains(&row) && !self.hidden_columns.contains(&column)
    }

    fn add(&mut self, (row, column): (u32, u32), text: &str) -> Result<()> {
        self.grid.add(row, column, text)
    }

    fn write(self, name: &str, output: &mut Output) -> Result<()> {
        if self.missing_results > 0 {
            output.unread.push(format!(
                "sheet `{name}`: no result is stored for {} of its formulas; \
                 recalculate and save it in a spreadsheet program",
                self.missing_results
            ));
        } else if self.grid.is_empty() {
            return Ok(());
        }

        let sheet = output.sheets.len() as u32;
        output.sheets.push(name.to_owned());

        output.end_block()?;
        output.push(&format!("# {}\n", one_line(name)))?;
        self.grid
            .write(output, |row, column| Origin::Cell { sheet, row, column })
    }
}

fn check_sheet_count(count: usize) -> Result<()> {
    if count > MAX_SHEETS {
        return Err(DocumentError::too_large(format!("{MAX_SHEETS} sheets")));
    }
    Ok(())
}

/// Returns the index and the name of each visible sheet that has cells.
fn visible_sheets(sheets: &[calamine::Sheet]) -> Vec<(usize, String)> {
    sheets
        .iter()
        .enumerate()
        .filter(|(_, sheet)| {
            sheet.visible == SheetVisible::Visible && sheet.typ == SheetType::WorkSheet
        })
        .map(|(index, sheet)| (index, sheet.name.clone()))
        .collect()
}
