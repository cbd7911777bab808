//! Reads XLSB. calamine tells its dates from its numbers, but gives no formats or hidden rows.

use std::io::Cursor;

use calamine::{Reader, Xlsb};

use super::{Sheet, check_sheet_count, number_format, visible_sheets};
use crate::error::{DocumentError, Result};
use crate::reader::Reading;

pub(in crate::office) fn read(reading: &mut Reading, bytes: &[u8]) -> Result<()> {
    let mut file = Xlsb::new(Cursor::new(bytes)).map_err(DocumentError::damaged)?;
    check_sheet_count(file.sheets_metadata().len())?;

    for (_, name) in visible_sheets(file.sheets_metadata()) {
        let mut sheet = Sheet::default();
        let mut cells = file
            .worksheet_cells_reader(&name)
            .map_err(DocumentError::damaged)?;
        while let Some(cell) = cells.next_cell().map_err(DocumentError::damaged)? {
            reading.budget.check_time()?;
            let text = number_format::unformatted(&cell.get_value().clone().into());
            sheet.add(cell.get_position(), &text)?;
        }

        sheet.write(&name, &mut reading.output)?;
    }
    Ok(())
}
