//! Reads cases from a CSV or TSV table, as a spreadsheet exports one.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::{Case, UncheckedCases, cell};
use crate::eval::EvalError;
use crate::eval::fields::{Fields, fold_heading};

/// The separators between cells that `find_header` tries.
const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// The header has to be among this many first rows, which allows for a title and an export's
/// details.
const HEADER_SEARCH_ROWS: usize = 20;

/// A row of the table, with what is needed to report an error in it.
struct Row<'a> {
    /// The number of the line on which the row starts, from 1.
    line: usize,
    cells: csv::StringRecord,
    /// The row as it was written, in which an unclosed quote can still be seen.
    text: &'a str,
}

/// What a column holds.
#[derive(PartialEq)]
enum Column {
    Id,
    Input,
    /// The column names the files that stand in place of an input.
    File,
    Tags,
    Refusal,
    Tools,
    /// The column labels the field at this path. The empty path is the whole value.
    Label(String),
    /// The heading names nothing, so the column is ignored.
    Unread,
}

/// The header row, and the meaning of each of its columns.
struct Header<'a> {
    row: Row<'a>,
    columns: Vec<Column>,
    /// The most cells that a row may have. It is more than the columns if every row ends in a
    /// separator.
    max_cells: usize,
}

/// Finds the header row, and reads each row below it as a case.
pub(super) fn read(text: &str, fields: &Fields) -> Result<UncheckedCases, EvalError> {
    if text.trim().is_empty() {
        return Ok(UncheckedCases::default());
    }

    let (separator, row) = find_header(text, fields).ok_or_else(|| {
        EvalError::new(format!(
            "lines 1 to {HEADER_SEARCH_ROWS}: no header row has a column named `input` or `file`"
        ))
    })?;

    let line = row.line;
    let body = || rows(text, separator).filter(move |row| row.line > line);
    let min_row_cells = body().map(|row| row.cells.len()).min().unwrap_or_default();
    let header = Header::new(row, min_row_cells, fields)
        .map_err(|cause| EvalError::new(format!("line {line}: {cause}")))?;

    let mut cases = UncheckedCases::default();
    let mut empty_as_null = BTreeSet::new();
    for row in body() {
        let case = header.read_case(&row, fields, &mut empty_as_null);
        if let Some(column) = header
            .columns
            .iter()
            .position(|column| *column == Column::File)
        {
            let file = row.cells.get(column).unwrap_or_default().trim();
            cases.files.insert(cases.rows.len(), file.to_owned());
        }
        cases.rows.push((format!("line {}", row.line), case));
    }

    header.note_unread_columns(fields, &mut cases);
    for heading in empty_as_null {
        cases.notes.push(format!(
            "empty cells under `{heading}` were read as null; write ? to leave one unlabelled"
        ));
    }
    Ok(cases)
}

/// Iterates over the rows that are not blank.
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
        // The reader skips empty lines, which are then at the start of `written`.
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

/// Tries each separator on each of the first rows. Returns the pair that gives the most known
/// headings, of which one must be `input` or `file`.
fn find_header<'a>(text: &'a str, fields: &Fields) -> Option<(u8, Row<'a>)> {
    let mut best = None;
    let mut best_known = 0;
    for separator in SEPARATORS {
        for row in rows(text, separator).take(HEADER_SEARCH_ROWS) {
            let columns = row.as_columns(fields);
            let known = columns
                .iter()
                .filter(|column| **column != Column::Unread)
                .count();
            if known > best_known
                && (columns.contains(&Column::Input) || columns.contains(&Column::File))
            {
                best = Some((separator, row));
                best_known = known;
            }
        }
    }
    best
}

/// Returns the number of cells up to the last one that is not blank.
fn filled_width(cells: &csv::StringRecord) -> usize {
    let is_blank = |cell: &&str| cell.trim().is_empty();
    cells.len() - cells.iter().rev().take_while(is_blank).count()
}

/// Returns what follows `qualifier` and a dot, such as `tags` in `case.tags`.
fn strip_qualifier<'a>(qualifier: &str, heading: &'a str) -> Option<&'a str> {
    let (first, rest) = heading.split_once('.')?;
    (fold_heading(first) == qualifier).then_some(rest)
}

impl Row<'_> {
    /// Interprets each cell as a heading.
    fn as_columns(&self, fields: &Fields) -> Vec<Column> {
        let column = |heading| Column::from_heading(heading, fields);
        let mut columns: Vec<_> = self.cells.iter().map(column).collect();
        // Beside an input, a column of this name may be a label or a remark.
        let file = self
            .cells
            .iter()
            .position(|heading| fold_heading(heading) == "file");
        if let Some(index) = file.filter(|_| !columns.contains(&Column::Input)) {
            columns[index] = Column::File;
        }
        columns
    }
}

impl Column {
    /// Returns what a heading names. The prefixes `case.` and `expected.` tell a case's own column
    /// from a field of the same name.
    fn from_heading(heading: &str, fields: &Fields) -> Self {
        match fold_heading(strip_qualifier("case", heading).unwrap_or(heading)).as_str() {
            "id" => Self::Id,
            "input" => Self::Input,
            "tags" => Self::Tags,
            "refusal" => Self::Refusal,
            "tools" => Self::Tools,
            "expected" => Self::Label(String::new()),
            _ => fields
                .path_for_heading(strip_qualifier("expected", heading).unwrap_or(heading))
                .map_or(Self::Unread, Self::Label),
        }
    }
}

impl<'a> Header<'a> {
    /// Interprets and validates a header row. `min_row_cells` is the length of the shortest row
    /// below it.
    fn new(row: Row<'a>, min_row_cells: usize, fields: &Fields) -> Result<Self, String> {
        let columns = row.as_columns(fields);
        let header = Self {
            max_cells: min_row_cells.max(row.cells.len()),
            row,
            columns,
        };

        header.check_headings(fields)?;
        header.check_has_label_column(fields)?;
        Ok(header)
    }

    /// Fails if a heading is repeated or ambiguous, or starts with `expected.` and names no field.
    fn check_headings(&self, fields: &Fields) -> Result<(), String> {
        for (index, (heading, column)) in self.headings().enumerate() {
            if *column == Column::Unread {
                if strip_qualifier("expected", heading).is_some() {
                    return Err(format!("the column `{heading}` names no field of the type"));
                }
            } else if self.columns[..index].contains(column) {
                return Err(format!("the column `{heading}` is repeated"));
            } else if let Some(path) = fields.path_for_heading(heading)
                && !self.has_column_for(&path)
            {
                return Err(format!(
                    "`{heading}` is both a part of a case and a field of the type; \
                     name the column `case.{path}` or `expected.{path}`"
                ));
            }
        }
        Ok(())
    }

    /// Fails unless some column says what a case expects.
    fn check_has_label_column(&self, fields: &Fields) -> Result<(), String> {
        let holds_label =
            |column: &Column| matches!(column, Column::Label(_) | Column::Refusal | Column::Tools);
        if self.columns.iter().any(holds_label) {
            return Ok(());
        }

        let mut names = Vec::from_iter(fields.get("").map(|root| root.names()).unwrap_or_default());
        if names.is_empty() {
            names.push("expected");
        }
        let names = names.join(", ");
        Err(format!("no column holds a label; name one of: {names}"))
    }

    /// Returns true if a column labels the field at `path`.
    fn has_column_for(&self, path: &str) -> bool {
        self.columns.contains(&Column::Label(path.to_owned()))
    }

    /// Notes each column that is not read, and reports it as misspelt if its heading is nearly the
    /// name of a field that has no column.
    fn note_unread_columns(&self, fields: &Fields, cases: &mut UncheckedCases) {
        for (heading, column) in self.headings() {
            if *column != Column::Unread || heading.is_empty() {
                continue;
            }
            cases.notes.push(format!(
                "the column `{heading}` is not a field of the type, and was not read"
            ));

            let suggestions = fields.typo_suggestions(heading);
            if let Some(path) = suggestions.iter().find(|path| !self.has_column_for(path)) {
                cases.misspelt.push(format!(
                    "the column `{heading}` was not read, and none labels `{path}`; rename it"
                ));
            }
        }
    }

    fn headings(&self) -> impl Iterator<Item = (&str, &Column)> {
        self.row.cells.iter().map(str::trim).zip(&self.columns)
    }

    /// Fails if a quote is misplaced, so that the row may have been split into the wrong cells.
    fn check_quotes(&self, row: &Row<'_>) -> Result<(), String> {
        // The CSV reader takes a quote as opening a cell only directly after the separator. Spaces
        // in the header show that the file puts a space there.
        let mut later_headings = self.row.cells.iter().skip(1);
        let is_spaced = later_headings.any(|heading| heading.starts_with(' '));
        let has_space_before_quote =
            |cell: &str| cell.starts_with(' ') && cell.trim_start().starts_with('"');
        if is_spaced && row.cells.iter().any(has_space_before_quote) {
            return Err(
                "a space comes before an opening quote; remove the spaces after the separators"
                    .into(),
            );
        }

        // An unclosed quote takes the following lines into its cell. An odd quote in a row of one
        // line is only text.
        let has_odd_quotes = row.text.matches('"').count() % 2 == 1;
        if has_odd_quotes && row.cells.iter().any(|cell| cell.contains('\n')) {
            return Err("a quote is opened and never closed".into());
        }
        Ok(())
    }

    /// Fails if the row's cells do not line up with the columns.
    fn check_width(&self, row: &Row<'_>) -> Result<(), String> {
        let cells = row.cells.len();
        let columns = self.columns.len();
        let is_too_short = cells < filled_width(&self.row.cells);
        let is_too_long = filled_width(&row.cells) > columns || cells > self.max_cells;
        if is_too_short || is_too_long {
            return Err(format!(
                "the row has {cells} cells and the header has {columns}; \
                 put quotes around a cell that holds the separator"
            ));
        }
        Ok(())
    }

    /// Fails if the row is a repeated header or a row of totals, and so is not a case.
    fn check_is_data(&self, row: &Row<'_>) -> Result<(), String> {
        let mut pairs = self.row.cells.iter().zip(&row.cells);
        if pairs.all(|(heading, cell)| fold_heading(heading) == fold_heading(cell)) {
            return Err("the row repeats the header; remove it".into());
        }

        let mut cells = row.cells.iter().map(str::trim);
        let first = cells.find(|cell| !cell.is_empty()).unwrap_or_default();
        if matches!(
            fold_heading(first).as_str(),
            "total" | "totals" | "grandtotal"
        ) {
            return Err(format!(
                "the row starts with {first:?}, like a totals row; \
                 remove it, or put an id column first"
            ));
        }
        Ok(())
    }

    /// Reads a row as a case. The heading of each empty cell that is read as null is added to
    /// `empty_as_null`.
    fn read_case(
        &self,
        row: &Row<'_>,
        fields: &Fields,
        empty_as_null: &mut BTreeSet<String>,
    ) -> Result<Case, String> {
        self.check_quotes(row)?;
        self.check_width(row)?;
        self.check_is_data(row)?;

        let mut case = Case::default();
        let mut labels = Map::new();
        for ((heading, column), text) in self.headings().zip(row.cells.iter().map(str::trim)) {
            let in_column = |cause: String| format!("{heading}: {cause}");
            match column {
                Column::Id => case.id = text.to_owned(),
                Column::Input => case.input = text.to_owned(),
                Column::Tags => case.tags = cell::parse_names(text).map_err(in_column)?,
                Column::Refusal => case.refusal = cell::parse_flag(text).map_err(in_column)?,
                Column::Tools if !matches!(text, "" | "?") => {
                    case.tools = Some(cell::parse_names(text).map_err(in_column)?)
                }
                Column::Label(path) => {
                    let Some(field) = fields.get(path) else {
                        continue;
                    };
                    if let Some(label) = cell::parse_label(text, &field).map_err(in_column)? {
                        if text.is_empty() {
                            empty_as_null.insert(heading.to_owned());
                        }
                        labels.insert(path.clone(), label);
                    }
                }
                Column::File | Column::Tools | Column::Unread => {}
            }
        }

        // The empty path is the column that labels the whole value.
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
