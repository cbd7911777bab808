//! Reads XLSB. calamine gives its cells, and its records are scanned for how they are shown.

use std::io::Cursor;

use calamine::{Reader, Xlsb};

use super::styles::StyleRecords;
use super::{PARTLY_STRUCK, Sheet, check_sheet_count, number, visible_sheets, wide_text};
use crate::error::{DocumentError, Result};
use crate::office::drawing;
use crate::office::package::{Package, PartId};
use crate::reader::Reading;

// These are the types of records, as [MS-XLSB] names them.
const ROW_HEADER: u32 = 0;
const CELLS_WITH_VALUES: std::ops::RangeInclusive<u32> = 2..=11;
const SHARED_STRING: u32 = 19;
const FONT: u32 = 43;
const FORMAT: u32 = 44;
const XF: u32 = 47;
const COL_INFO: u32 = 60;
const WORKBOOK_PROPERTIES: u32 = 153;
const BUNDLE_SHEET: u32 = 156;
const BEGIN_CELL_XFS: u32 = 617;

pub(in crate::office) fn read(
    reading: &mut Reading,
    mut package: Package,
    main: PartId,
    bytes: &[u8],
) -> Result<()> {
    let mut file = Xlsb::new(Cursor::new(bytes)).map_err(DocumentError::damaged)?;
    check_sheet_count(file.sheets_metadata().len())?;

    let relationships = package.relationships(Some(main))?;
    let mut parts = Vec::new();
    let mut is_1904 = false;
    for (kind, data) in records(&package.take(main)?) {
        match kind {
            WORKBOOK_PROPERTIES => is_1904 = number(data, 0, 1) & 0x01 != 0,
            BUNDLE_SHEET => {
                parts.extend(relationships.target(&wide_text(data, 12, number(data, 8, 4))))
            }
            _ => {}
        }
    }
    let styles = relationships
        .of_type("styles")
        .map(|part| package.take(part));
    let styles = scan_styles(&styles.transpose()?.unwrap_or_default());
    if styles.struck_fonts.contains(&true)
        && let Some(strings) = relationships.of_type("sharedStrings")
        && records(&package.take(strings)?)
            .any(|(kind, data)| kind == SHARED_STRING && number(data, 0, 1) & 0x01 != 0)
    {
        reading.output.unread.push(PARTLY_STRUCK.to_owned());
    }
    let styles = styles.parse(is_1904);

    for (index, name) in visible_sheets(file.sheets_metadata()) {
        let part = parts
            .get(index)
            .ok_or_else(|| DocumentError::damaged("a sheet is missing"))?;
        let mut sheet = scan_sheet(&package.take(*part)?)?;
        let mut cells = file
            .worksheet_cells_reader(&name)
            .map_err(DocumentError::damaged)?;
        while let Some(cell) = cells.next_cell().map_err(DocumentError::damaged)? {
            reading.budget.check_time()?;
            sheet.add_styled(
                cell.get_position(),
                &cell.get_value().clone().into(),
                &styles,
            )?;
        }

        sheet.write(&name, &mut reading.output)?;
        drawing::write_over_sheet(reading, &mut package, *part)?;
    }
    Ok(())
}

fn scan_styles(part: &[u8]) -> StyleRecords {
    let mut found = StyleRecords::default();
    for (kind, data) in records(part) {
        match kind {
            FONT => found.struck_fonts.push(number(data, 2, 1) & 0x08 != 0),
            FORMAT => drop(
                found
                    .codes
                    .insert(number(data, 0, 2), wide_text(data, 6, number(data, 2, 4))),
            ),
            // The records before this one are of named styles, which cells do not refer to.
            BEGIN_CELL_XFS => found.styles.clear(),
            XF => found.styles.push((number(data, 2, 2), number(data, 4, 2))),
            _ => {}
        }
    }
    found
}

/// Returns a sheet with its hidden rows and columns and its cells' styles.
fn scan_sheet(part: &[u8]) -> Result<Sheet> {
    let mut sheet = Sheet::default();
    let mut row = 0;
    for (kind, data) in records(part) {
        match kind {
            ROW_HEADER => {
                row = number(data, 0, 4);
                if number(data, 11, 1) & 0x10 != 0 {
                    sheet.hidden_rows.insert(row);
                }
            }
            COL_INFO if number(data, 16, 1) & 0x01 != 0 => {
                sheet.hide_columns(number(data, 0, 4), number(data, 4, 4));
            }
            _ if CELLS_WITH_VALUES.contains(&kind) => {
                sheet.set_style((row, number(data, 0, 4)), number(data, 4, 3))?;
            }
            _ => {}
        }
    }
    Ok(sheet)
}

/// Returns the type and the data of each record. A type and a length take seven bits of each of their bytes.
fn records(mut part: &[u8]) -> impl Iterator<Item = (u32, &[u8])> {
    fn take_number(bytes: &mut &[u8]) -> Option<u32> {
        let last = bytes.iter().take(4).position(|byte| byte & 0x80 == 0)?;
        let digits = bytes.split_off(..=last)?.iter();
        Some(digits.rfold(0, |number, byte| number << 7 | u32::from(byte & 0x7f)))
    }

    std::iter::from_fn(move || {
        let kind = take_number(&mut part)?;
        let length = take_number(&mut part)?;
        Some((kind, part.split_off(..length as usize)?))
    })
}
