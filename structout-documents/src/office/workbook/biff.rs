//! Scans the BIFF records of an XLS file before calamine reads it. calamine copies a shared string
//! into each cell that uses it, does not report hidden rows or styles, and misses one kind of encryption.

use super::styles::{StyleRecords, Styles};
use super::{Sheet, check_sheet_count, number, wide_text};
use crate::error::{DocumentError, Result};
use crate::limits::Budget;
use crate::office::encrypted;

// These are the types of records, as [MS-XLS] names them.
const FORMULA: u16 = 0x0006;
const EOF: u16 = 0x000A;
const DATE_1904: u16 = 0x0022;
const FILE_PASS: u16 = 0x002F;
const FONT: u16 = 0x0031;
const CONTINUE: u16 = 0x003C;
const COL_INFO: u16 = 0x007D;
const BOUND_SHEET: u16 = 0x0085;
const MUL_RK: u16 = 0x00BD;
const XF: u16 = 0x00E0;
const DRAWING_GROUP: u16 = 0x00EB;
const SST: u16 = 0x00FC;
const LABEL_SST: u16 = 0x00FD;
const NUMBER: u16 = 0x0203;
const ROW: u16 = 0x0208;
const RK: u16 = 0x027E;
const FORMAT: u16 = 0x041E;
const BOF: u16 = 0x0809;

const HEADER_BYTES: usize = 4;
/// The version of the format since Excel 97, whose records of styles are the ones that are read.
const BIFF8: u32 = 0x0600;

pub(super) struct Scan {
    /// Each sheet, with its hidden rows and columns and its cells' styles.
    pub(super) sheets: Vec<Sheet>,
    pub(super) styles: Styles,
    /// The bytes that all the pictures take.
    pub(super) picture_bytes: usize,
    /// True if a text has several fonts, and a font strikes out.
    pub(super) may_be_partly_struck: bool,
}

/// Scans a workbook's stream, and counts its size against the budget.
pub(super) fn scan(stream: &[u8], budget: &mut Budget) -> Result<Scan> {
    let has_styles = number(stream, HEADER_BYTES, 2) == BIFF8;
    let mut styles = StyleRecords::default();
    let mut is_1904 = false;
    let mut picture_bytes = 0;
    let mut offsets = Vec::new();
    let mut string_records = Vec::new();
    let mut continued = BOF;
    for (kind, data) in records(stream).take_while(|(kind, _)| *kind != EOF) {
        if kind != CONTINUE {
            continued = kind;
        }
        match kind {
            FILE_PASS => return Err(encrypted()),
            BOUND_SHEET => offsets.push(number(data, 0, 4) as usize),
            SST => string_records = vec![data],
            CONTINUE if continued == SST => string_records.push(data),
            DATE_1904 => is_1904 = number(data, 0, 2) == 1,
            FORMAT | FONT | XF if has_styles => add_style_record(&mut styles, kind, data),
            _ if continued == DRAWING_GROUP => picture_bytes += data.len(),
            _ => {}
        }
    }
    check_sheet_count(offsets.len())?;

    let (lengths, has_runs) = SharedStrings::lengths(&string_records);
    let substreams = offsets
        .into_iter()
        .map(|offset| stream.get(offset..).unwrap_or_default());
    let sheets = substreams.map(|substream| scan_sheet(substream, &lengths, budget));
    Ok(Scan {
        sheets: sheets.collect::<Result<_>>()?,
        may_be_partly_struck: has_runs && styles.struck_fonts.contains(&true),
        styles: styles.parse(is_1904),
        picture_bytes,
    })
}

fn add_style_record(records: &mut StyleRecords, kind: u16, data: &[u8]) {
    match kind {
        FORMAT => {
            let length = number(data, 2, 2);
            let code = if number(data, 4, 1) & 0x01 == 0 {
                let bytes = data.iter().skip(5).take(length as usize);
                bytes.map(|byte| char::from(*byte)).collect()
            } else {
                wide_text(data, 5, length)
            };
            records.codes.insert(number(data, 0, 2), code);
        }
        FONT => {
            // No font has the index 4.
            if records.struck_fonts.len() == 4 {
                records.struck_fonts.push(false);
            }
            records.struck_fonts.push(number(data, 2, 1) & 0x08 != 0);
        }
        _ => records
            .styles
            .push((number(data, 2, 2), number(data, 0, 2))),
    }
}

fn scan_sheet(substream: &[u8], lengths: &[usize], budget: &mut Budget) -> Result<Sheet> {
    if number(substream, 0, 2) != u32::from(BOF) {
        return Err(DocumentError::damaged("a sheet is missing"));
    }

    let mut sheet = Sheet::default();
    // A chart is a substream within its sheet's.
    let mut depth = 0;
    for (kind, data) in records(substream) {
        budget.unpack(HEADER_BYTES + data.len())?;
        let (row, column) = (number(data, 0, 2), number(data, 2, 2));
        match kind {
            BOF => depth += 1,
            EOF if depth == 1 => break,
            EOF => depth -= 1,
            LABEL_SST => {
                // A string that the scan did not reach may be as long as any.
                let length = lengths.get(number(data, 6, 4) as usize);
                budget.unpack(length.copied().unwrap_or(u16::MAX.into()))?;
                sheet.set_style((row, column), number(data, 4, 2))?;
            }
            NUMBER | RK | FORMULA if depth == 1 => {
                sheet.set_style((row, column), number(data, 4, 2))?
            }
            MUL_RK => {
                let cells = data.get(4..).unwrap_or_default().as_chunks::<6>().0;
                for (cell, column) in cells.iter().zip(column..) {
                    sheet.set_style((row, column), number(cell, 0, 2))?;
                }
            }
            ROW if number(data, 12, 1) & 0x20 != 0 => {
                sheet.hidden_rows.insert(row);
            }
            COL_INFO if number(data, 8, 1) & 0x01 != 0 => {
                // A sheet of this format has 256 columns.
                sheet.hide_columns(number(data, 0, 2), number(data, 2, 2).min(255));
            }
            _ => {}
        }
    }
    Ok(sheet)
}

/// Returns the type and the data of each record.
fn records(mut stream: &[u8]) -> impl Iterator<Item = (u16, &[u8])> {
    std::iter::from_fn(move || {
        let (header, rest) = stream.split_at_checked(HEADER_BYTES)?;
        let (data, rest) = rest.split_at_checked(number(header, 2, 2) as usize)?;
        stream = rest;
        Some((number(header, 0, 2) as u16, data))
    })
}

/// A cursor in the table of shared strings, which spans several records.
struct SharedStrings<'a> {
    current: &'a [u8],
    later: std::slice::Iter<'a, &'a [u8]>,
    has_runs: bool,
}

impl<'a> SharedStrings<'a> {
    /// Returns the number of characters of each string, and whether any has runs in several fonts.
    fn lengths(records: &'a [&'a [u8]]) -> (Vec<usize>, bool) {
        let mut table = Self {
            current: &[],
            later: records.iter(),
            has_runs: false,
        };
        // The table starts with two counts.
        table.skip(8);
        let lengths = std::iter::from_fn(|| table.skip_string()).collect();
        (lengths, table.has_runs)
    }

    fn skip_string(&mut self) -> Option<usize> {
        let length = self.read(2)?;
        let mut flags = self.read(1)?;
        let runs = if flags & 0x08 != 0 { self.read(2)? } else { 0 };
        let phonetic_bytes = if flags & 0x04 != 0 { self.read(4)? } else { 0 };

        // Each record that the characters run into says anew whether they take one byte or two.
        let mut left = length;
        loop {
            let width = 1 + (flags & 0x01);
            let count = left.min(self.current.len() / width);
            self.current = &self.current[count * width..];
            left -= count;
            if left == 0 {
                break;
            }
            self.current = self.later.next()?;
            flags = self.read(1)?;
        }

        self.has_runs |= runs > 0;
        self.skip(runs * 4)?;
        self.skip(phonetic_bytes)?;
        Some(length)
    }

    fn read(&mut self, size: usize) -> Option<usize> {
        while self.current.is_empty() {
            self.current = self.later.next()?;
        }
        let (bytes, rest) = self.current.split_at_checked(size)?;
        self.current = rest;
        Some(number(bytes, 0, size) as usize)
    }

    fn skip(&mut self, mut size: usize) -> Option<()> {
        while size > self.current.len() {
            size -= self.current.len();
            self.current = self.later.next()?;
        }
        self.current = &self.current[size..];
        Some(())
    }
}
