//! Writes the tables as the sheets of an XLSX workbook. A text is stored as a string, which no program
//! evaluates and which keeps its leading zeros.

use std::collections::HashSet;
use std::error::Error;
use std::path::{Path, PathBuf};

use rust_xlsxwriter::{ExcelDateTime, Format, Workbook, Worksheet, XlsxError};

use super::tables::{Cell, Table, Tables, unique};
use super::{Staged, for_each_row};
use crate::job::Job;

/// A sheet's name has at most 31 characters, of which some are left for a number.
const MAX_NAME_CHARS: usize = 26;
/// A spreadsheet keeps 15 digits of a number.
const MAX_INTEGER: u128 = 999_999_999_999_999;
/// The widths of the columns, in characters.
const FILE_WIDTH: u8 = 32;
const WIDTH: u8 = 18;

pub(super) fn write(
    job: &Job,
    tables: &Tables,
    path: &Path,
) -> Result<Vec<PathBuf>, Box<dyn Error>> {
    let mut workbook = Workbook::new();
    // Excel keeps this name for itself.
    let mut taken = HashSet::from(["history".to_owned()]);
    for table in &tables.all {
        start_sheet(
            workbook.add_worksheet_with_constant_memory()?,
            table,
            &mut taken,
        )?;
    }

    let mut last_rows = vec![0; tables.all.len()];
    for_each_row(job, |input| {
        for (table, cells) in tables.rows(&input) {
            last_rows[table] += 1;
            let sheet = workbook.worksheet_from_index(table)?;
            for (cell, column) in cells.into_iter().zip(0..) {
                write_cell(sheet, last_rows[table], column, cell).map_err(|error| {
                    format!("{}: {error} Export it as .csv or .jsonl.", input.file)
                })?;
            }
        }
        Ok(())
    })?;
    for (index, (table, last_row)) in tables.all.iter().zip(last_rows).enumerate() {
        let last_column = u16::try_from(table.headings.len() - 1)?;
        workbook
            .worksheet_from_index(index)?
            .autofilter(0, 0, last_row, last_column)?;
    }

    let mut out = Staged::new(path)?;
    workbook.save_to_writer(&mut out.file)?;
    Ok(vec![out.commit()?])
}

fn start_sheet(
    sheet: &mut Worksheet,
    table: &Table,
    taken: &mut HashSet<String>,
) -> Result<(), XlsxError> {
    let letters = table.name.chars().take(MAX_NAME_CHARS);
    let name: String = letters
        .map(|c| {
            if c.is_alphanumeric() || c == '.' {
                c
            } else {
                '_'
            }
        })
        .collect();
    sheet.set_name(unique(
        if name.is_empty() { "records" } else { &name },
        taken,
    ))?;

    sheet.set_freeze_panes(1, 1)?;
    for (heading, column) in table.headings.iter().zip(0..) {
        sheet.set_column_width(column, if column == 0 { FILE_WIDTH } else { WIDTH })?;
        sheet.write_string_with_format(0, column, heading, &Format::new().set_bold())?;
    }
    Ok(())
}

fn write_cell(sheet: &mut Worksheet, row: u32, column: u16, cell: Cell) -> Result<(), XlsxError> {
    match cell {
        Cell::Empty => return Ok(()),
        Cell::Text(text) => sheet.write_string(row, column, text),
        Cell::Boolean(flag) => sheet.write_boolean(row, column, flag),
        Cell::Number(number) => match (number.as_i128(), number.as_f64()) {
            (Some(integer), _) if integer.unsigned_abs() > MAX_INTEGER => {
                sheet.write_string(row, column, number.to_string())
            }
            // The general format would show a long integer with an exponent.
            (Some(integer), _) => sheet.write_number_with_format(
                row,
                column,
                integer as f64,
                &Format::new().set_num_format("0"),
            ),
            (None, float) => sheet.write_number(row, column, float.unwrap_or_default()),
        },
        Cell::Date(text) => match date_and_format(&text) {
            Some((date, format)) => sheet.write_datetime_with_format(
                row,
                column,
                date,
                &Format::new().set_num_format(format),
            ),
            None => sheet.write_string(row, column, text),
        },
    }
    .map(drop)
}

/// Returns a date as a workbook has it, unless it is before 1900. A workbook has no offsets, so a time is
/// in UTC.
fn date_and_format(text: &str) -> Option<(ExcelDateTime, &'static str)> {
    if text < "1900" {
        return None;
    }
    let Ok(instant) = text.parse::<jiff::Timestamp>() else {
        return Some((ExcelDateTime::parse_from_str(text).ok()?, "yyyy-mm-dd"));
    };
    let utc = instant.strftime("%Y-%m-%dT%H:%M:%S%.3f").to_string();
    let time = ExcelDateTime::parse_from_str(&utc).ok()?;
    Some((time, r#"yyyy-mm-dd hh:mm:ss "UTC""#))
}
