//! Lays a value out in tables: one with a row for each input, and one for each list of records.

use std::collections::HashSet;

use serde_json::{Map, Value};
use structout_core::path::join_path;

use super::Row;
use crate::job::fields::{Field, Kind, Shape};

/// The first table has a row for each input.
pub(super) struct Tables<'a> {
    root: &'a Field,
    pub(super) all: Vec<Table>,
}

pub(super) struct Table {
    /// The list's path, which is empty for the first table.
    pub(super) name: String,
    pub(super) headings: Vec<String>,
}

pub(super) enum Cell {
    Empty,
    Text(String),
    Number(serde_json::Number),
    Boolean(bool),
    /// A date, or a date and a time with its offset, in ISO 8601.
    Date(String),
}

/// Returns the item of a list that gets a table of its own.
fn record_item(field: &Field) -> Option<&Field> {
    match &field.shape {
        Shape::List { item } if matches!(item.shape, Shape::Record { .. }) => Some(item),
        _ => None,
    }
}

/// Returns the `name`, with a number after it if it is `taken`, whatever the case of its letters.
pub(super) fn unique(name: &str, taken: &mut HashSet<String>) -> String {
    let numbered = (2..).map(|number| format!("{name}_{number}"));
    let mut names = std::iter::once(name.to_owned()).chain(numbered);
    names
        .find(|name| taken.insert(name.to_lowercase()))
        .unwrap_or_default()
}

impl<'a> Tables<'a> {
    pub(super) fn of(root: &'a Field) -> Self {
        let mut tables = Self {
            root,
            all: Vec::new(),
        };
        tables.add_table(
            String::new(),
            vec!["file".to_owned(), "status".to_owned()],
            root,
        );
        tables
    }

    /// Adds the table of a `field`, whose rows start with the `keys`, and then those of the lists in it.
    fn add_table(&mut self, name: String, keys: Vec<String>, field: &Field) {
        let mut headings = keys.clone();
        let mut lists = Vec::new();
        flatten(field, "", &Value::Null, &mut |path, part| match part {
            Part::Cell(_) => headings.push(if path.is_empty() { "value" } else { path }.to_owned()),
            Part::List(item, _) => lists.push((
                join_path(&name, if path.is_empty() { "items" } else { path }),
                item,
            )),
        });

        let mut taken = HashSet::new();
        let headings = headings
            .iter()
            .map(|heading| unique(heading, &mut taken))
            .collect();
        self.all.push(Table { name, headings });
        for (name, item) in lists {
            let keys = keys
                .iter()
                .cloned()
                .chain([format!("{name}.row")])
                .collect();
            self.add_table(name, keys, item);
        }
    }

    /// Returns the rows of an input, each with the index of its table.
    pub(super) fn rows(&self, input: &Row) -> Vec<(usize, Vec<Cell>)> {
        let mut rows = Vec::new();
        let keys = [input.file.as_str(), input.record.status.in_table()].map(Value::from);
        add_rows(&mut rows, 0, &keys, self.root, &input.value());
        rows
    }
}

/// Adds the row of a `value` to a table, and the rows of the lists in it to the tables that follow.
fn add_rows(
    rows: &mut Vec<(usize, Vec<Cell>)>,
    table: usize,
    keys: &[Value],
    field: &Field,
    value: &Value,
) {
    let mut cells: Vec<_> = keys.iter().map(|key| cell(Kind::Text, key)).collect();
    let mut next_table = table + 1;
    flatten(field, "", value, &mut |_, part| match part {
        Part::Cell(cell) => cells.push(cell),
        Part::List(item, values) => {
            for (value, number) in values.iter().zip(1_u64..) {
                add_rows(
                    rows,
                    next_table,
                    &[keys, &[number.into()]].concat(),
                    item,
                    value,
                );
            }
            next_table += count_tables(item);
        }
    });
    rows.push((table, cells));
}

fn count_tables(field: &Field) -> usize {
    let mut count = 1;
    flatten(field, "", &Value::Null, &mut |_, part| {
        if let Part::List(item, _) = part {
            count += count_tables(item);
        }
    });
    count
}

enum Part<'f, 'v> {
    Cell(Cell),
    /// A list of records: its item's field, and its items.
    List(&'f Field, &'v [Value]),
}

/// Calls `add` with the path of each column and each list of records in a field, and with that part of the
/// `value`. The parts are the same whatever the value.
fn flatten<'f>(
    field: &'f Field,
    path: &str,
    value: &Value,
    add: &mut dyn FnMut(&str, Part<'f, '_>),
) {
    let items = value.as_array().map_or(&[][..], Vec::as_slice);
    if let Some(item) = record_item(field) {
        return add(path, Part::List(item, items));
    }

    match &field.shape {
        Shape::Scalar { kind, .. } => add(path, Part::Cell(cell(*kind, value))),
        Shape::List { .. } => add(path, Part::Cell(joined(items))),
        Shape::Record { fields, has_others } => {
            for field in fields {
                flatten(
                    field,
                    &join_path(path, &field.name),
                    &value[&field.name],
                    add,
                );
            }
            if *has_others {
                let mut others: Map<_, _> = value.as_object().cloned().unwrap_or_default();
                others.retain(|name, _| fields.iter().all(|field| field.name != *name));
                let others = if others.is_empty() {
                    Value::Null
                } else {
                    others.into()
                };
                add(
                    &join_path(path, "other_properties"),
                    Part::Cell(cell(Kind::Json, &others)),
                );
            }
        }
    }
}

fn cell(kind: Kind, value: &Value) -> Cell {
    match value {
        Value::Null => Cell::Empty,
        Value::String(text) if matches!(kind, Kind::Date | Kind::DateTime) => {
            Cell::Date(text.clone())
        }
        Value::String(text) => Cell::Text(text.clone()),
        Value::Number(number) => Cell::Number(number.clone()),
        Value::Bool(flag) => Cell::Boolean(*flag),
        Value::Array(_) | Value::Object(_) => Cell::Text(value.to_string()),
    }
}

/// Returns a list of scalars with semicolons between them, or as JSON where that could be misread.
fn joined(items: &[Value]) -> Cell {
    let plain = |item: &Value| match item {
        Value::String(text) => (!text.is_empty() && !text.contains(';')).then(|| text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(item.to_string()),
        _ => None,
    };
    match items.iter().map(plain).collect::<Option<Vec<_>>>() {
        _ if items.is_empty() => Cell::Empty,
        Some(texts) => Cell::Text(texts.join("; ")),
        None => Cell::Text(Value::from(items).to_string()),
    }
}
