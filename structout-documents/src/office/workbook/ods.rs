//! Reads ODS from its XML, which holds each cell's text as it is shown. calamine drops that text,
//! and expands repeated cells in memory before any limit applies.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use roxmltree::Node;

use super::{COLUMNS, Sheet, check_sheet_count};
use crate::error::Result;
use crate::limits::Budget;
use crate::office::drawing::write_picture;
use crate::office::grid::{MAX_CELLS, too_many_cells};
use crate::office::package::Package;
use crate::office::word::{Line, RunProperties, Script};
use crate::office::{encrypted, xml};
use crate::reader::Reading;

/// The attributes that hold a cell's value, which is read if the file has no text for it.
const VALUE_ATTRIBUTES: [&str; 5] = [
    "string-value",
    "date-value",
    "time-value",
    "boolean-value",
    "value",
];

type TextStyles<'a> = HashMap<&'a str, RunProperties>;

pub(in crate::office) fn read(reading: &mut Reading, mut package: Package) -> Result<()> {
    let manifest = package.take_optional(package.find("META-INF/manifest.xml"))?;
    if manifest.contains(":encryption-data") {
        return Err(encrypted());
    }

    let text = package.take_named("content.xml")?;
    let tree = xml::parse(&text)?;
    let hidden_styles = hidden_styles(tree.root());
    let text_styles = text_styles(tree.root());
    let body = xml::find(tree.root_element(), "body/spreadsheet");
    let tables: Vec<_> = body
        .into_iter()
        .flat_map(|body| xml::children(body, "table"))
        .collect();
    check_sheet_count(tables.len())?;

    for table in tables {
        if xml::attribute(table, "style-name").is_some_and(|style| hidden_styles.contains(style)) {
            continue;
        }

        let sheet = read_sheet(table, &text_styles, &mut reading.budget)?;
        sheet.write(
            xml::attribute(table, "name").unwrap_or_default(),
            &mut reading.output,
        )?;
        for image in xml::descendants(table, "image") {
            if let Some(part) = xml::attribute(image, "href").and_then(|name| package.find(name)) {
                write_picture(reading, &mut package, part, Default::default())?;
            }
        }
    }
    Ok(())
}

/// Returns the names of the styles that hide a sheet.
fn hidden_styles<'a>(root: Node<'a, 'a>) -> HashSet<&'a str> {
    xml::descendants(root, "table-properties")
        .filter(|properties| xml::attribute(*properties, "display") == Some("false"))
        .filter_map(|properties| xml::attribute(properties.parent()?, "name"))
        .collect()
}

/// Returns whether each style strikes text out or raises it, by its name.
fn text_styles<'a>(root: Node<'a, 'a>) -> TextStyles<'a> {
    let style = |node: Node<'a, 'a>| {
        let position = xml::attribute(node, "text-position").unwrap_or("0");
        let properties = RunProperties {
            is_struck: xml::attribute(node, "text-line-through-style")
                .or(xml::attribute(node, "text-line-through-type"))
                .map(|style| style != "none"),
            script: (position.starts_with("super")
                || position.starts_with(|c| matches!(c, '1'..='9')))
            .then_some(Script::Superscript),
            ..RunProperties::default()
        };
        Some((xml::attribute(node.parent()?, "name")?, properties))
    };
    xml::descendants(root, "text-properties")
        .filter_map(style)
        .collect()
}

fn read_sheet(table: Node, styles: &TextStyles, budget: &mut Budget) -> Result<Sheet> {
    let mut sheet = Sheet::default();
    for (column, columns) in repeated(grouped(table, "table-column"), "number-columns-repeated") {
        if is_hidden(column) {
            sheet.hide_columns(columns.start, columns.end - 1);
        }
    }

    for (row, rows) in repeated(grouped(table, "table-row"), "number-rows-repeated") {
        if is_hidden(row) {
            continue;
        }
        for (cell, columns) in repeated(
            row.children().filter(Node::is_element),
            "number-columns-repeated",
        ) {
            // A covered cell lies under a merged one.
            if xml::name(cell) == "table-cell" {
                let text = cell_text(cell, styles);
                read_cell(cell, text, rows.clone(), columns, &mut sheet, budget)?;
            }
        }
    }
    Ok(sheet)
}

fn read_cell(
    cell: Node,
    text: Option<String>,
    rows: Range<u32>,
    columns: Range<u32>,
    sheet: &mut Sheet,
    budget: &mut Budget,
) -> Result<()> {
    let Some(text) = text else {
        let is_formula = xml::attribute(cell, "formula").is_some();
        sheet.missing_results +=
            usize::from(is_formula && !sheet.hidden_columns.contains(&columns.start));
        return Ok(());
    };
    if text.trim().is_empty() {
        return Ok(());
    }

    let count = rows.len().saturating_mul(columns.len());
    if count > MAX_CELLS || columns.end > COLUMNS {
        return Err(too_many_cells());
    }
    budget.unpack(count.saturating_mul(text.len()))?;

    for position in rows.flat_map(|row| columns.clone().map(move |column| (row, column))) {
        if sheet.is_visible(position) {
            sheet.add(position, &text)?;
        }
    }
    Ok(())
}

/// Returns the rows or columns of a table, which may be within groups.
fn grouped<'a>(parent: Node<'a, 'a>, wanted: &str) -> Vec<Node<'a, 'a>> {
    let mut found = Vec::new();
    for child in parent.children() {
        match xml::name(child) {
            name if name == wanted => found.push(child),
            "table-row" => {}
            name if name.starts_with("table-") => found.extend(grouped(child, wanted)),
            _ => {}
        }
    }
    found
}

/// Pairs each row, column or cell with the indices that its repeat count gives it.
fn repeated<'a>(
    nodes: impl IntoIterator<Item = Node<'a, 'a>>,
    count: &'static str,
) -> impl Iterator<Item = (Node<'a, 'a>, Range<u32>)> {
    nodes.into_iter().scan(0, move |next: &mut u32, node| {
        let start = *next;
        *next = start.saturating_add(xml::parse_attribute(node, count).unwrap_or(1).max(1));
        Some((node, start..*next))
    })
}

fn is_hidden(node: Node) -> bool {
    matches!(
        xml::attribute(node, "visibility"),
        Some("collapse" | "filter")
    )
}

fn cell_text(cell: Node, styles: &TextStyles) -> Option<String> {
    if xml::find(cell, "p").is_none() {
        return VALUE_ATTRIBUTES
            .iter()
            .find_map(|name| xml::attribute(cell, name))
            .map(str::to_owned);
    }

    let nodes = xml::children(cell, "p").flat_map(|paragraph| paragraph.descendants());
    let mut line = Line::default();
    for node in nodes {
        if matches!(xml::name(node), "p" | "s" | "tab" | "line-break") {
            line.push_mark(" ");
        } else if node.is_text() {
            let within_cell = node
                .ancestors()
                .take_while(|outer| Some(*outer) != cell.parent());
            let own =
                within_cell.filter_map(|outer| styles.get(xml::attribute(outer, "style-name")?));
            line.push(
                node.text().unwrap_or_default(),
                own.copied()
                    .fold(RunProperties::default(), RunProperties::or),
            );
        }
    }
    Some(line.text)
}
