//! Cases from a table, as a spreadsheet exports one.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::{Case, Found, cell};
use crate::eval::EvalError;
use crate::eval::fields::{Fields, fold};

const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// How many rows a title and an export's details may take above the header.
const HEADER_WITHIN: usize = 20;

struct Row<'a> {
    line: usize,
    cells: csv::StringRecord,
    /// The row as it was written.
    text: &'a str,
}

#[derive(PartialEq)]
enum Column {
    Id,
    Input,
    Tags,
    Refusal,
    Tools,
    /// A field's path, or the empty path for the whole value.
    Label(String),
    Unread,
}

struct Header<'a> {
    row: Row<'a>,
    columns: Vec<Column>,
    /// The most cells that a row may have. It is more than the columns if every row ends in a separator.
    most_cells: usize,
}

pub(super) fn read(text: &str, fields: &Fields) -> Result<Found, EvalError> {
    if text.trim().is_empty() {
        return Ok(Found::default());
    }
    let (separator, row) = find_header(text, fields).ok_or_else(|| {
        EvalError::new(format!(
            "lines 1 to {HEADER_WITHIN}: no header row has a column named `input`"
        ))
    })?;
    let line = row.line;
    let body = || rows(text, separator).filter(move |row| row.line > line);
    let fewest_cells = body().map(|row| row.cells.len()).min().unwrap_or_default();
    let header = Header::new(row, fewest_cells, fields)
        .map_err(|cause| EvalError::new(format!("line {line}: {cause}")))?;
    let mut found = Found::default();
    let mut blank_nulls = BTreeSet::new();
    for row in body() {
        found.rows.push((
            format!("line {}", row.line),
            header.case(&row, fields, &mut blank_nulls),
        ));
    }
    for (heading, column) in header.headings() {
        if *column != Column::Unread || heading.is_empty() {
            continue;
        }
        found.notes.push(format!(
            "the column `{heading}` is not a field of the type, and was not read"
        ));
        let is_unlabelled = |path: &String| !header.columns.contains(&Column::Label(path.clone()));
        if let Some(path) = fields.resembled(heading).into_iter().find(is_unlabelled) {
            found.misspelt.push(format!(
                "the column `{heading}` was not read, and none labels `{path}`; rename it"
            ));
        }
    }
    for heading in blank_nulls {
        found.notes.push(format!(
            "empty cells under `{heading}` were read as null; write ? to leave one unlabelled"
        ));
    }
    Ok(found)
}

/// The rows that are not blank.
fn rows(text: &str, separator: u8) -> impl Iterator<Item = Row<'_>> {
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    let mut start = 0;
    let mut lines_before = 0;
    let all = std::iter::from_fn(move || {
        let mut cells = csv::StringRecord::new();
        // A flexible reader has nothing to fail on in UTF-8 text that is in memory.
        if !reader.read_record(&mut cells).unwrap_or(false) {
            return None;
        }
        let end = reader.position().byte() as usize;
        let written = text.get(start..end).unwrap_or_default();
        let line = lines_before + 1 + written.bytes().take_while(|byte| *byte == b'\n').count();
        lines_before += written.matches('\n').count();
        start = end;
        Some(Row {
            line,
            cells,
            text: written,
        })
    });
    all.filter(|row| row.cells.iter().any(|cell| !cell.trim().is_empty()))
}

/// The separator and the early row that together name the most columns, `input` among them.
fn find_header<'a>(text: &'a str, fields: &Fields) -> Option<(u8, Row<'a>)> {
    let mut best = None;
    let mut most = 0;
    for separator in SEPARATORS {
        for row in rows(text, separator).take(HEADER_WITHIN) {
            let columns: Vec<Column> = row
                .cells
                .iter()
                .map(|heading| Column::named(heading, fields))
                .collect();
            let known = columns
                .iter()
                .filter(|column| **column != Column::Unread)
                .count();
            if known > most && columns.contains(&Column::Input) {
                best = Some((separator, row));
                most = known;
            }
        }
    }
    best
}

/// The number of cells up to the last one that is not blank.
fn filled_width(cells: &csv::StringRecord) -> usize {
    cells.len()
        - cells
            .iter()
            .rev()
            .take_while(|cell| cell.trim().is_empty())
            .count()
}

/// What follows `prefix` and a dot.
fn after<'a>(prefix: &str, heading: &'a str) -> Option<&'a str> {
    heading
        .split_once('.')
        .filter(|(first, _)| fold(first) == prefix)
        .map(|(_, rest)| rest)
}

impl Column {
    fn named(heading: &str, fields: &Fields) -> Self {
        match fold(after("case", heading).unwrap_or(heading)).as_str() {
            "id" => Self::Id,
            "input" => Self::Input,
            "tags" => Self::Tags,
            "refusal" => Self::Refusal,
            "tools" => Self::Tools,
            "expected" => Self::Label(String::new()),
            _ => fields
                .spelled(after("expected", heading).unwrap_or(heading))
                .map_or(Self::Unread, Self::Label),
        }
    }
}

impl<'a> Header<'a> {
    fn new(row: Row<'a>, fewest_cells: usize, fields: &Fields) -> Result<Self, String> {
        let columns = row
            .cells
            .iter()
            .map(|heading| Column::named(heading, fields))
            .collect();
        let header = Self {
            most_cells: fewest_cells.max(row.cells.len()),
            row,
            columns,
        };
        for (at, (heading, column)) in header.headings().enumerate() {
            let shadowed = fields
                .spelled(heading)
                .filter(|path| !header.columns.contains(&Column::Label(path.clone())));
            match (column, shadowed) {
                (Column::Unread, _) if after("expected", heading).is_some() => {
                    return Err(format!("the column `{heading}` names no field of the type"));
                }
                (Column::Unread, _) => {}
                _ if header.columns[..at].contains(column) => {
                    return Err(format!("the column `{heading}` is repeated"));
                }
                (_, Some(path)) => {
                    return Err(format!(
                        "`{heading}` is both a part of a case and a field of the type; \
                         name the column `case.{path}` or `expected.{path}`"
                    ));
                }
                _ => {}
            }
        }
        let holds_label =
            |column: &Column| matches!(column, Column::Label(_) | Column::Refusal | Column::Tools);
        if !header.columns.iter().any(holds_label) {
            let names = Vec::from_iter(fields.get("").map(|root| root.names()).unwrap_or_default());
            let names = if names.is_empty() {
                "expected".to_owned()
            } else {
                names.join(", ")
            };
            return Err(format!("no column holds a label; name one of: {names}"));
        }
        Ok(header)
    }

    fn headings(&self) -> impl Iterator<Item = (&str, &Column)> {
        self.row.cells.iter().map(str::trim).zip(&self.columns)
    }

    /// Why a row's cells cannot be trusted to line up with the columns.
    fn misfit(&self, row: &Row<'_>) -> Option<String> {
        let is_spaced = self
            .row
            .cells
            .iter()
            .skip(1)
            .any(|heading| heading.starts_with(' '));
        let first = row
            .cells
            .iter()
            .map(str::trim)
            .find(|cell| !cell.is_empty())
            .unwrap_or_default();
        if is_spaced
            && row
                .cells
                .iter()
                .any(|cell| cell.starts_with(' ') && cell.trim_start().starts_with('"'))
        {
            Some(
                "a space comes before an opening quote; remove the spaces after the separators"
                    .to_owned(),
            )
        } else if row.text.matches('"').count() % 2 == 1
            && row.cells.iter().any(|cell| cell.contains('\n'))
        {
            Some("a quote is opened and never closed".to_owned())
        } else if row.cells.len() < filled_width(&self.row.cells)
            || filled_width(&row.cells) > self.columns.len()
            || row.cells.len() > self.most_cells
        {
            Some(format!(
                "the row has {} cells and the header has {}; put quotes around a cell that holds the separator",
                row.cells.len(),
                self.columns.len()
            ))
        } else if self
            .headings()
            .zip(&row.cells)
            .all(|((heading, _), cell)| fold(heading) == fold(cell))
        {
            Some("the row repeats the header; remove it".to_owned())
        } else if matches!(fold(first).as_str(), "total" | "totals" | "grandtotal") {
            Some(format!(
                "the row starts with {first:?}, like a totals row; remove it, or put an id column first"
            ))
        } else {
            None
        }
    }

    fn case(
        &self,
        row: &Row<'_>,
        fields: &Fields,
        blank_nulls: &mut BTreeSet<String>,
    ) -> Result<Case, String> {
        if let Some(cause) = self.misfit(row) {
            return Err(cause);
        }
        let mut case = Case::default();
        let mut labels = Map::new();
        for ((heading, column), text) in self.headings().zip(row.cells.iter().map(str::trim)) {
            let under = |cause: String| format!("{heading}: {cause}");
            match column {
                Column::Id => case.id = text.to_owned(),
                Column::Input => case.input = text.to_owned(),
                Column::Tags => case.tags = cell::names(text).map_err(under)?,
                Column::Refusal => case.refusal = cell::flag(text).map_err(under)?,
                Column::Tools if !text.is_empty() => {
                    case.tools = Some(cell::names(text).map_err(under)?)
                }
                Column::Label(path) => {
                    let Some(field) = fields.get(path) else {
                        continue;
                    };
                    if let Some(label) = cell::label(text, &field).map_err(under)? {
                        if text.is_empty() {
                            blank_nulls.insert(heading.to_owned());
                        }
                        labels.insert(path.clone(), label);
                    }
                }
                Column::Tools | Column::Unread => {}
            }
        }
        case.expected = match labels.remove("") {
            Some(whole) if labels.is_empty() => whole,
            Some(_) => {
                return Err(
                    "the row labels both the whole value and its fields; keep one".to_owned(),
                );
            }
            None if labels.is_empty() => Value::Null,
            None => Value::Object(labels),
        };
        Ok(case)
    }
}
