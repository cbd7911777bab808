//! The pictures and text boxes of Word files and workbooks, which both describe them in DrawingML.

use hayro::kurbo::{Insets, Size};
use roxmltree::Node;

use super::grid::one_line;
use super::package::{Package, PartId};
use super::xml;
use crate::error::Result;
use crate::reader::Reading;
use crate::scan::{is_logo, read_picture};

/// DrawingML's units in a point, and in a share of 100%.
const UNITS_PER_POINT: f64 = 12_700.0;
const UNITS_PER_WHOLE: f64 = 100_000.0;

/// A picture as it is shown.
pub(super) struct Picture {
    /// The id of the relationship to its image.
    pub(super) id: String,
    /// The share of each side that is cropped.
    pub(super) crop: Insets,
}

impl Picture {
    /// Reads a `pic` element, unless it is shown as a logo or only links to its image.
    pub(super) fn of(node: Node) -> Option<Self> {
        let size = xml::find(node, "spPr/xfrm/ext").and_then(|extent| {
            let side = |name| xml::parse_attribute::<f64>(extent, name).filter(|side| *side > 0.0);
            Some(Size::new(side("cx")?, side("cy")?) / UNITS_PER_POINT)
        });
        if size.is_some_and(is_logo) {
            return None;
        }

        let crop = xml::find(node, "blipFill/srcRect");
        let share = |side| {
            crop.and_then(|crop| xml::parse_attribute::<f64>(crop, side))
                .unwrap_or(0.0)
                / UNITS_PER_WHOLE
        };
        Some(Self {
            id: xml::attribute(xml::find(node, "blipFill/blip")?, "embed")?.to_owned(),
            crop: Insets::new(share("l"), share("t"), share("r"), share("b")),
        })
    }
}

/// Writes the text of an image part, the first time that it is shown.
pub(super) fn write_picture(
    reading: &mut Reading,
    package: &mut Package,
    part: PartId,
    crop: Insets,
) -> Result<()> {
    match package.crops.insert(part, crop) {
        None if !package.is_taken(part) => {
            let bytes = package.take(part)?;
            read_picture(reading, package.name(part), bytes, crop)?;
        }
        Some(first) if first != crop => {
            let cause = format!(
                "{}: only one of the parts of it that are shown is read",
                package.name(part)
            );
            reading.output.unread.push(cause);
        }
        _ => {}
    }
    Ok(())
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
    for Picture { id, crop } in pictures.filter_map(Picture::of) {
        if let Some(image) = relationships.target(&id) {
            write_picture(reading, package, image, crop)?;
        }
    }
    Ok(())
}
