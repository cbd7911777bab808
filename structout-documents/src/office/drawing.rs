//! The pictures and text boxes of Word files and workbooks, which both describe them in DrawingML.

use hayro::kurbo::Size;
use roxmltree::Node;

use super::grid::one_line;
use super::package::{Package, PartId};
use super::xml;
use crate::error::Result;
use crate::reader::Reading;
use crate::scan::{is_logo, read_picture};

/// DrawingML's units in a point.
const UNITS_PER_POINT: f64 = 12_700.0;

/// Returns the id of the relationship to a `pic` element's image, unless that is shown as a logo.
pub(super) fn picture_id<'a>(picture: Node<'a, 'a>) -> Option<&'a str> {
    let size = xml::find(picture, "spPr/xfrm/ext").and_then(|extent| {
        let side = |name| xml::parse_attribute::<f64>(extent, name).filter(|side| *side > 0.0);
        Some(Size::new(side("cx")?, side("cy")?) / UNITS_PER_POINT)
    });
    if size.is_some_and(is_logo) {
        return None;
    }
    xml::attribute(xml::find(picture, "blipFill/blip")?, "embed")
}

/// Writes the text of an image part, the first time that it is shown.
pub(super) fn write_picture(
    reading: &mut Reading,
    package: &mut Package,
    part: PartId,
) -> Result<()> {
    if package.is_taken(part) {
        return Ok(());
    }
    let bytes = package.take(part)?;
    read_picture(reading, package.name(part), bytes)
}

/// Writes the text boxes and the pictures that lie on a `sheet`.
pub(super) fn write_over_sheet(
    reading: &mut Reading,
    package: &mut Package,
    sheet: PartId,
) -> Result<()> {
    let Some(part) = package.relationships(Some(sheet))?.of_type("drawing") else {
        return Ok(());
    };
    let relationships = package.relationships(Some(part))?;
    let text = package.take_text(part)?;
    let tree = xml::parse(&text)?;

    let is_hidden = |shape: &Node| {
        let properties = xml::descendants(*shape, "cNvPr").next();
        properties
            .and_then(|node| node.attribute("hidden"))
            .is_some_and(xml::is_true)
    };
    for shape in xml::descendants(tree.root(), "sp").filter(|shape| !is_hidden(shape)) {
        reading.output.end_block()?;
        for paragraph in xml::descendants(shape, "p") {
            let runs = paragraph.descendants().map(|node| match xml::name(node) {
                "t" => node.text().unwrap_or_default(),
                "br" => " ",
                _ => "",
            });
            reading.output.push(&one_line(&runs.collect::<String>()))?;
            reading.output.end_line()?;
        }
    }

    let pictures = xml::descendants(tree.root(), "pic").filter(|shape| !is_hidden(shape));
    pictures
        .filter_map(|picture| relationships.target(picture_id(picture)?))
        .try_for_each(|image| write_picture(reading, package, image))
}
