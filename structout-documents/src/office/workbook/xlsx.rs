//! Reads XLSX and XLSM. calamine gives the cells, but not which rows and columns are hidden.

use std::collections::HashSet;
use std::io::Cursor;

use calamine::{Data, DataRef, DataType, Reader, Xlsx};
use quick_xml::events::{BytesStart, Event};
use roxmltree::Node;

use super::rich_text::RichTexts;
use super::styles::{Style, Styles};
use super::{Sheet, check_sheet_count, number_format, visible_sheets};
use crate::error::{DocumentError, Result};
use crate::limits::Budget;
use crate::office::package::{Package, PartId};
use crate::office::{drawing, xml};
use crate::reader::Reading;

struct Workbook<'a> {
    file: Xlsx<Cursor<&'a [u8]>>,
    /// The styles, which are parsed with the first sheet.
    styles: Styles,
    rich_texts: RichTexts,
    /// Whether the file asks to be recalculated. Libraries that cannot calculate ask for that, and
    /// store 0 as each formula's result.
    is_stale: bool,
}

pub(in crate::office) fn read(
    reading: &mut Reading,
    mut package: Package,
    main: PartId,
    root: Node,
    bytes: &[u8],
) -> Result<()> {
    let relationships = package.relationships(Some(main))?;
    let missing = || DocumentError::damaged("a sheet is missing");
    let parts: Option<Vec<_>> = xml::descendants(root, "sheet")
        .map(|sheet| relationships.target(xml::attribute(sheet, "id")?))
        .collect();
    let parts = parts.ok_or_else(missing)?;
    check_sheet_count(parts.len())?;

    for part in package.ending_in("styles.xml") {
        scan_styles(&package.take_text(part)?, reading)?;
    }
    let mut rich_texts = RichTexts::default();
    rich_texts.add(&package.take_optional(relationships.of_type("sharedStrings"))?)?;

    let recalculates = xml::find(root, "calcPr").and_then(|node| node.attribute("fullCalcOnLoad"));
    let mut workbook = Workbook {
        file: Xlsx::new(Cursor::new(bytes)).map_err(DocumentError::damaged)?,
        styles: Styles::default(),
        rich_texts,
        is_stale: recalculates.is_some_and(xml::is_true),
    };

    for (index, name) in visible_sheets(workbook.file.sheets_metadata()) {
        let part = *parts.get(index).ok_or_else(missing)?;

        let mut sheet = Sheet::default();
        let text = package.take_text(part)?;
        read_hidden(&text, &mut sheet)?;
        workbook.rich_texts.add(&text)?;
        drop(text);
        workbook.read_cells(&name, &mut sheet, &reading.budget)?;
        sheet.write(&name, &mut reading.output)?;
        drawing::write_over_sheet(reading, &mut package, part)?;
    }
    Ok(())
}

/// Counts the styles as unpacked bytes, since calamine copies a format's code and a font's name
/// into each style that uses them, and reports a conditional format that changes what a cell says.
fn scan_styles(text: &str, reading: &mut Reading) -> Result<()> {
    let tree = xml::parse(text)?;
    if xml::descendants(tree.root(), "dxf")
        .any(|format| xml::flag(format, "font/strike") == Some(true))
    {
        let cause = "the cells that a conditional format strikes out are not marked";
        reading.output.unread.push(cause.to_owned());
    }

    let shared = tree
        .descendants()
        .filter(|node| matches!(xml::name(*node), "numFmt" | "font"));
    let longest = shared.map(|node| node.range().len()).max().unwrap_or(0);

    let count = xml::descendants(tree.root(), "xf").count();
    reading
        .budget
        .unpack(count.saturating_mul(longest + size_of::<calamine::Style>()))
}

/// Finds the hidden rows and columns. A sheet may be too large for a tree, so it is streamed.
fn read_hidden(text: &str, sheet: &mut Sheet) -> Result<()> {
    let mut reader = quick_xml::Reader::from_str(text);
    let mut row: u32 = 0;
    loop {
        let tag = match reader.read_event().map_err(DocumentError::damaged)? {
            Event::Start(tag) | Event::Empty(tag) => tag,
            Event::DocType(_) => return Err(DocumentError::damaged("a sheet has a DTD")),
            Event::Eof => return Ok(()),
            _ => continue,
        };

        let is_hidden = || attribute(&tag, "hidden").is_some_and(|value| xml::is_true(&value));
        let index = |name| attribute(&tag, name)?.parse::<u32>().ok()?.checked_sub(1);
        match tag.local_name().as_ref() {
            "row" => {
                row = index("r").unwrap_or(row);
                if is_hidden() {
                    sheet.hidden_rows.insert(row);
                }
                row = row.saturating_add(1);
            }
            "col" if is_hidden() => {
                if let (Some(first), Some(last)) = (index("min"), index("max")) {
                    sheet.hide_columns(first, last);
                }
            }
            _ => {}
        }
    }
}

fn attribute(tag: &BytesStart, name: &str) -> Option<String> {
    Some(tag.try_get_attribute(name).ok()??.value.into_owned())
}

fn style_of(style: &calamine::Style) -> Style {
    let format = style.number_format.as_ref();
    Style {
        format: format.and_then(|own| number_format::parse(own.format_id, &own.format_code)),
        is_struck: style.font.as_ref().is_some_and(|font| font.strikethrough),
    }
}

impl Workbook<'_> {
    fn read_cells(&mut self, name: &str, sheet: &mut Sheet, budget: &Budget) -> Result<()> {
        let uncalculated = self.uncalculated_cells(name)?;
        self.styles.is_1904 = self.file.has_1904_epoch();
        let mut cells = self
            .file
            .worksheet_cells_reader(name)
            .map_err(DocumentError::damaged)?;
        if self.styles.all.is_empty() {
            self.styles.all = cells.styles().iter().map(style_of).collect();
        }

        while let Some((cell, style)) = cells
            .next_cell_with_style_id()
            .map_err(DocumentError::damaged)?
        {
            budget.check_time()?;
            let position = cell.get_position();
            if !sheet.is_visible(position) {
                continue;
            }
            if uncalculated.contains(&position) {
                sheet.missing_results += 1;
                continue;
            }

            let value = Data::from(cell.get_value().clone());
            match value
                .get_string()
                .and_then(|text| self.rich_texts.0.get(text))
            {
                Some(rich) => sheet.add(position, rich)?,
                None => sheet.add(position, &self.styles.show(&value, Some(style)))?,
            }
        }
        Ok(())
    }

    /// Returns the formulas without a result. This is a pass of its own, since calamine gives
    /// either a cell's formula or its style.
    fn uncalculated_cells(&mut self, name: &str) -> Result<HashSet<(u32, u32)>> {
        let mut cells = self
            .file
            .worksheet_cells_reader(name)
            .map_err(DocumentError::damaged)?;

        let mut positions = HashSet::new();
        while let Some(cell) = cells
            .next_cell_with_formula_metadata()
            .map_err(DocumentError::damaged)?
        {
            let has_no_result = match cell.value {
                DataRef::Empty => true,
                DataRef::Float(number) => self.is_stale && number == 0.0,
                DataRef::DateTime(date) => self.is_stale && date.as_f64() == 0.0,
                _ => false,
            };
            if has_no_result && cell.formula.is_some() {
                positions.insert(cell.pos);
            }
        }
        Ok(positions)
    }
}
