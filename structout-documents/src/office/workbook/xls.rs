//! Reads XLS. calamine tells its dates from its numbers, but gives no formats.

use std::io::Cursor;

use calamine::{Reader, Xls, XlsError, XlsOptions};

use super::{biff, number_format, visible_sheets};
use crate::error::{DocumentError, Result};
use crate::office::grid::{MAX_CELLS, too_many_cells};
use crate::reader::Reading;

/// Reads the compound file `bytes`, whose workbook stream is `stream`.
pub(in crate::office) fn read(reading: &mut Reading, stream: &[u8], bytes: &[u8]) -> Result<()> {
    let mut sheets = biff::scan(stream, &mut reading.budget)?;

    let mut options = XlsOptions::default();
    options.max_cells = MAX_CELLS;
    let mut file =
        Xls::new_with_options(Cursor::new(bytes), options).map_err(|error| match error {
            XlsError::CellLimitExceeded { .. } => too_many_cells(),
            other => DocumentError::damaged(other),
        })?;

    for (index, name) in visible_sheets(file.sheets_metadata()) {
        reading.budget.check_time()?;
        let mut sheet = sheets
            .get_mut(index)
            .map(std::mem::take)
            .unwrap_or_default();
        let range = file
            .worksheet_range(&name)
            .map_err(DocumentError::damaged)?;
        let (top, left) = range.start().unwrap_or_default();

        for (row, column, value) in range.used_cells() {
            let position = (top + row as u32, left + column as u32);
            if sheet.is_visible(position) {
                sheet.add(position, &number_format::unformatted(value))?;
            }
        }
        sheet.write(&name, &mut reading.output)?;
    }
    Ok(())
}
