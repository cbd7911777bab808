//! Reads workbooks. The module of each format fills a [`Sheet`] for each sheet that is visible.

mod biff;
mod number_format;
pub(super) mod ods;
mod rich_text;
mod styles;
pub(super) mod xls;
pub(super) mod xlsb;
pub(super) mod xlsx;

use std::collections::{HashMap, HashSet};

use calamine::{Data, SheetType, SheetVisible};

use self::styles::Styles;
use super::grid::{Grid, MAX_CELLS, one_line, too_many_cells};
use crate::error::{DocumentError, Result};
use crate::output::{Origin, Output};

/// The most sheets of a workbook. calamine searches all of them to open one.
const MAX_SHEETS: usize = 4096;
/// Why a binary workbook is held if some of its texts may be struck out in part.
const PARTLY_STRUCK: &str =
    "text that is struck out in part is not marked; save the file as `.xlsx`";
/// How many columns a sheet has in Excel and LibreOffice.
const COLUMNS: u32 = 16_384;

#[derive(Default)]
struct Sheet {
    grid: Grid,
    hidden_rows: HashSet<u32>,
    hidden_columns: HashSet<u32>,
    /// The index of each cell's style, in the formats for which calamine does not give it.
    styles: HashMap<(u32, u32), u16>,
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

    /// Adds a cell of a binary workbook as its style shows it, unless it is hidden.
    fn add_styled(&mut self, position: (u32, u32), value: &Data, styles: &Styles) -> Result<()> {
        if !self.is_visible(position) {
            return Ok(());
        }
        let style = self.styles.get(&position).map(|index| usize::from(*index));
        self.add(position, &styles.show(value, style))
    }

    fn set_style(&mut self, position: (u32, u32), style: u32) -> Result<()> {
        self.styles.insert(position, style as u16);
        if self.styles.len() > MAX_CELLS {
            return Err(too_many_cells());
        }
        Ok(())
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

/// Returns the little-endian number of `size` bytes at `offset`, or 0 past the end.
fn number(data: &[u8], offset: usize, size: usize) -> u32 {
    let bytes = data.get(offset..offset + size).unwrap_or_default();
    bytes
        .iter()
        .rfold(0, |number, byte| number << 8 | u32::from(*byte))
}

/// Decodes at most `length` characters of UTF-16 from `offset` on.
fn wide_text(data: &[u8], offset: usize, length: u32) -> String {
    let rest = data.get(offset..).unwrap_or_default();
    let bytes = &rest[..rest.len().min((length as usize).saturating_mul(2))];
    encoding_rs::UTF_16LE
        .decode_without_bom_handling(bytes)
        .0
        .into_owned()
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
