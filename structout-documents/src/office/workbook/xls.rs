//! Reads XLS. calamine gives its cells, and `biff` how they are shown.

use std::io::Cursor;

use calamine::{Reader, Xls, XlsError, XlsOptions};

use super::{PARTLY_STRUCK, biff, visible_sheets};
use crate::error::{DocumentError, Result};
use crate::office::grid::{MAX_CELLS, too_many_cells};
use crate::reader::Reading;

/// Pictures that take no more bytes than this are taken for a logo.
const MAX_LOGO_BYTES: usize = 20_000;

/// Reads the compound file `bytes`, whose workbook stream is `stream`.
pub(in crate::office) fn read(reading: &mut Reading, stream: &[u8], bytes: &[u8]) -> Result<()> {
    let mut scan = biff::scan(stream, &mut reading.budget)?;
    if scan.may_be_partly_struck {
        reading.output.unread.push(PARTLY_STRUCK.to_owned());
    }
    if scan.picture_bytes > MAX_LOGO_BYTES {
        let cause = "the pictures of an `.xls` file are not read; save it as `.xlsx`";
        reading.output.unread.push(cause.to_owned());
    }

    let mut options = XlsOptions::default();
    options.max_cells = MAX_CELLS;
    let mut file =
        Xls::new_with_options(Cursor::new(bytes), options).map_err(|error| match error {
            XlsError::CellLimitExceeded { .. } => too_many_cells(),
            other => DocumentError::damaged(other),
        })?;

    for (index, name) in visible_sheets(file.sheets_metadata()) {
        reading.budget.check_time()?;
        let mut sheet = scan
            .sheets
            .get_mut(index)
            .map(std::mem::take)
            .unwrap_or_default();
        let range = file
            .worksheet_range(&name)
            .map_err(DocumentError::damaged)?;
        let (top, left) = range.start().unwrap_or_default();

        for (row, column, value) in range.used_cells() {
            let position = (top + row as u32, left + column as u32);
            sheet.add_styled(position, value, &scan.styles)?;
        }
        sheet.write(&name, &mut reading.output)?;
    }
    Ok(())
}
