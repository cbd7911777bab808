//! The styles of a workbook's cells, as far as they change what a cell says.

use std::collections::HashMap;
use std::rc::Rc;

use calamine::Data;
use ssfmt::NumberFormat;

use super::number_format::{formatted, parse, unformatted};
use crate::output::STRIKE;

/// How the cells of each style are shown.
#[derive(Default)]
pub(super) struct Styles {
    pub(super) all: Vec<Style>,
    /// True if dates count from 1904, and not from 1900.
    pub(super) is_1904: bool,
}

pub(super) struct Style {
    /// The number format, which is `None` for General.
    pub(super) format: Option<Rc<NumberFormat>>,
    pub(super) is_struck: bool,
}

/// The records of a binary workbook that its styles are made from.
#[derive(Default)]
pub(super) struct StyleRecords {
    /// The code of each number format that the file defines, by its id.
    pub(super) codes: HashMap<u32, String>,
    /// Whether each font strikes its text out.
    pub(super) struck_fonts: Vec<bool>,
    /// The id of each style's number format, and the index of its font.
    pub(super) styles: Vec<(u32, u32)>,
}

impl StyleRecords {
    pub(super) fn parse(self, is_1904: bool) -> Styles {
        let mut formats = HashMap::new();
        let style = |(id, font): &(u32, u32)| {
            let code = self.codes.get(id).map(String::as_str);
            let code = code
                .or(ssfmt::format_code_from_id(*id))
                .unwrap_or("General");
            Style {
                format: formats
                    .entry(*id)
                    .or_insert_with(|| parse(Some(*id), code))
                    .clone(),
                is_struck: self.struck_fonts.get(*font as usize) == Some(&true),
            }
        };
        Styles {
            all: self.styles.iter().map(style).collect(),
            is_1904,
        }
    }
}

impl Styles {
    /// Returns a value as a cell with this `style` shows it.
    pub(super) fn show(&self, value: &Data, style: Option<usize>) -> String {
        let style = style.and_then(|index| self.all.get(index));
        let text = match style.and_then(|style| style.format.as_ref()) {
            Some(format) => formatted(value, format, self.is_1904),
            None => unformatted(value),
        };
        if style.is_some_and(|style| style.is_struck) && !text.trim().is_empty() {
            format!("{STRIKE}{}{STRIKE}", text.trim())
        } else {
            text
        }
    }
}
