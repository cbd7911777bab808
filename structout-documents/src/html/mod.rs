//! Reads what a browser shows of a web page, without scripts and without fetching anything.
//!
//! `encoding` and `parse` make a tree of the bytes. `walk` turns the tree into lines, and asks
//! `sheet` for the `style` of each element.

mod context;
mod encoding;
mod form;
mod line;
mod list;
mod parse;
mod sheet;
mod style;
mod table;
mod walk;

use std::collections::HashSet;

use data_url::DataUrl;
use encoding_rs::Encoding;

pub(crate) use self::encoding::decode;
use self::line::{Content, Line};
use crate::error::Result;
use crate::output::{Origin, Output};
use crate::reader::Reading;
use crate::scan;

/// Writes a web page to the output.
pub(crate) fn read(reading: &mut Reading, bytes: &[u8]) -> Result<()> {
    read_part(reading, bytes, None, None)
}

/// Writes a page that may be a part of an email, whose `charset` overrides the page's own.
///
/// A page in an email's body continues the count of `body_paragraphs`. Its title is left out, since
/// no mail client shows it.
pub(crate) fn read_part(
    reading: &mut Reading,
    bytes: &[u8],
    charset: Option<&'static Encoding>,
    body_paragraphs: Option<&mut usize>,
) -> Result<()> {
    let budget = &reading.budget;
    let charset = match charset {
        Some(charset) => charset,
        None => encoding::declared(bytes, budget)?,
    };
    let page = parse::parse(&decode(bytes, charset)?, budget)?;
    let shows_title = body_paragraphs.is_none();

    let mut own_paragraphs = 0;
    let paragraphs = body_paragraphs.unwrap_or(&mut own_paragraphs);
    let (lines, images) = walk::lines(&page.html, shows_title, budget)?;
    for line in lines {
        write_line(&mut reading.output, &line, paragraphs)?;
    }

    // Only an image that is in the file is read, since nothing is fetched.
    let mut seen = HashSet::new();
    for url in images.into_iter().filter(|url| seen.insert(*url)) {
        let bytes = DataUrl::process(url)
            .ok()
            .and_then(|url| url.decode_to_vec().ok());
        if let Some((bytes, _)) = bytes.filter(|(bytes, _)| scan::is_image(bytes)) {
            scan::read_picture(reading, "an image", bytes, Default::default())?;
        }
    }
    Ok(())
}

fn write_line(output: &mut Output, line: &Line, paragraphs: &mut usize) -> Result<()> {
    if line.starts_block {
        output.end_block()?;
    }
    let mut write = |output: &mut Output, marks: &str, text: &str| {
        *paragraphs += 1;
        output.push(marks)?;
        output.push_from(Origin::Paragraph(*paragraphs), text)
    };

    match &line.content {
        Content::Paragraph(paragraph) => write(output, &paragraph.marks(), &paragraph.text)?,
        Content::Row(cells) => {
            let mut previous = 0;
            for (column, text) in cells {
                write(output, &"\t".repeat(column - previous), text)?;
                previous = *column;
            }
        }
    }
    output.end_line()
}

/// Returns the integer at the start of an attribute's value, which is how browsers read `2px`.
fn integer(value: &str) -> Option<i64> {
    let value = value.trim_start();
    let rest = value.trim_start_matches(['+', '-']);
    let rest = rest.trim_start_matches(|c: char| c.is_ascii_digit());
    value[..value.len() - rest.len()].parse().ok()
}
