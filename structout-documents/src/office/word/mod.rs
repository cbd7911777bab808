//! Reads Word files: the headers, the body, the notes and the footers, in that order.
//!
//! `blocks` and `inline` turn a part's XML into blocks, which `writer` writes to the output.

mod blocks;
mod inline;
mod line;
mod numbering;
mod styles;
mod symbols;
mod writer;

use std::collections::{HashMap, HashSet};

use roxmltree::Node;

use self::blocks::{Block, Parser, plain_text};
pub(super) use self::line::Line;
use self::numbering::Numbering;
use self::styles::Styles;
pub(super) use self::styles::{RunProperties, Script};
use self::writer::Writer;
use super::package::{Package, PartId, Relationships};
use super::xml;
use crate::error::{DocumentError, Result};
use crate::reader::Reading;

pub(super) fn read(
    reading: &mut Reading,
    mut package: Package,
    main: PartId,
    root: Node,
) -> Result<()> {
    let relationships = package.relationships(Some(main))?;
    let styles = package.take_optional(relationships.of_type("styles"))?;
    let styles = Styles::new(xml::parse(&styles)?.root_element());
    let numbering = package.take_optional(relationships.of_type("numbering"))?;
    let numbering = Numbering::new(xml::parse(&numbering)?.root_element());
    let settings = package.take_optional(relationships.of_type("settings"))?;
    let page_types = page_types(root, xml::parse(&settings)?.root_element());

    let mut file = WordFile {
        parser: Parser::new(styles, numbering),
        writer: Writer::new(reading, package),
        relationships,
    };
    let body = file.parser.part(root)?;

    file.write_margins(xml::descendants(root, "headerReference"), &page_types)?;
    file.writer.write(body, &file.relationships)?;
    file.write_notes("footnotes", file.parser.footnotes.clone())?;
    file.write_notes("endnotes", file.parser.endnotes.clone())?;
    file.write_margins(xml::descendants(root, "footerReference"), &page_types)
}

/// Returns the types of headers and footers that are shown. Word keeps those that are turned off.
fn page_types(root: Node, settings: Node) -> Vec<&'static str> {
    let mut types = vec!["default"];
    if xml::descendants(root, "sectPr").any(|section| xml::flag(section, "titlePg") == Some(true)) {
        types.push("first");
    }
    if xml::flag(settings, "evenAndOddHeaders") == Some(true) {
        types.push("even");
    }
    types
}

struct WordFile<'a> {
    parser: Parser,
    writer: Writer<'a>,
    /// The relationships of the main part.
    relationships: Relationships,
}

impl WordFile<'_> {
    /// Writes each distinct header or footer once.
    fn write_margins<'a>(
        &mut self,
        references: impl Iterator<Item = Node<'a, 'a>>,
        page_types: &[&str],
    ) -> Result<()> {
        let mut written = HashSet::new();
        for reference in references {
            let part = xml::attribute(reference, "id").and_then(|id| self.relationships.target(id));
            let part =
                part.ok_or_else(|| DocumentError::damaged("a header or footer is missing"))?;
            let page_type = xml::attribute(reference, "type").unwrap_or("default");
            if !page_types.contains(&page_type) || self.writer.package.is_taken(part) {
                continue;
            }

            let text = self.writer.package.take_text(part)?;
            let mut blocks = self.parser.part(xml::parse(&text)?.root_element())?;
            if !written.insert(plain_text(&blocks)) {
                blocks.retain(|block| !block.is_text());
            }

            let relationships = self.writer.package.relationships(Some(part))?;
            self.writer.write(blocks, &relationships)?;
        }
        Ok(())
    }

    /// Writes the notes that the visible text refers to, each after its mark.
    fn write_notes(&mut self, kind: &str, mut marks: HashMap<String, String>) -> Result<()> {
        if marks.is_empty() {
            return Ok(());
        }

        let part = self.relationships.of_type(kind);
        let part = part.ok_or_else(|| DocumentError::damaged(format!("its {kind} are missing")))?;
        let relationships = self.writer.package.relationships(Some(part))?;
        let text = self.writer.package.take_text(part)?;

        for note in xml::parse(&text)?.root_element().children() {
            let Some(mark) = xml::attribute(note, "id").and_then(|id| marks.remove(id)) else {
                continue;
            };

            let mut blocks = self.parser.part(note)?;
            match blocks.first_mut() {
                Some(Block::Paragraph { text, .. }) => text.insert_str(0, &format!("{mark}: ")),
                _ => blocks.insert(0, Block::paragraph(format!("{mark}:"))),
            }
            self.writer.write(blocks, &relationships)?;
        }
        Ok(())
    }
}
