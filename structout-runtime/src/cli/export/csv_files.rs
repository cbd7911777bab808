//! Writes the tables as CSV files. That of a list has the list's path in its name.

use std::collections::HashSet;
use std::error::Error;
use std::path::{Path, PathBuf};

use super::tables::{Cell, Tables, unique};
use super::{Staged, for_each_row, validate_target};
use crate::job::Job;

/// Returns a text with an apostrophe before it if a spreadsheet program would take it for a formula.
fn as_text(text: String) -> String {
    let is_number = text
        .strip_prefix('-')
        .is_some_and(|rest| rest.parse::<f64>().is_ok_and(f64::is_finite));
    let is_formula = text.starts_with(['\t', '\r'])
        || text
            .trim_start()
            .starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if is_formula && !is_number {
        format!("'{text}")
    } else {
        text
    }
}

pub(super) fn write(
    job: &Job,
    tables: &Tables,
    path: &Path,
) -> Result<Vec<PathBuf>, Box<dyn Error>> {
    let mut taken = HashSet::new();
    let mut files = vec![Staged::new(path)?];
    for table in &tables.all[1..] {
        let name = table
            .name
            .replace(|c: char| !c.is_alphanumeric() && c != '.', "_");
        let path = path.with_extension(format!("{}.csv", unique(&name, &mut taken)));
        validate_target(job, &path)?;
        files.push(Staged::new(&path)?);
    }

    let mut writers: Vec<_> = files
        .iter_mut()
        .map(|staged| csv::Writer::from_writer(&mut staged.file))
        .collect();
    for (writer, table) in writers.iter_mut().zip(&tables.all) {
        writer.write_record(table.headings.iter().cloned().map(as_text))?;
    }
    for_each_row(job, |input| {
        for (table, cells) in tables.rows(&input) {
            writers[table].write_record(cells.into_iter().map(|cell| match cell {
                Cell::Empty => String::new(),
                Cell::Text(text) | Cell::Date(text) => as_text(text),
                Cell::Number(number) => number.to_string(),
                Cell::Boolean(flag) => flag.to_string(),
            }))?;
        }
        Ok(())
    })?;

    writers
        .into_iter()
        .try_for_each(|mut writer| writer.flush())?;
    Ok(files
        .into_iter()
        .map(Staged::commit)
        .collect::<Result<_, _>>()?)
}
