//! Turns the paragraphs and tables of a part into blocks of text.

use std::collections::HashMap;

use roxmltree::Node;

use super::inline::Fields;
use super::line::Line;
use super::numbering::Numbering;
use super::styles::Styles;
use crate::error::Result;
use crate::office::drawing::Picture;
use crate::office::grid::Grid;
use crate::office::xml;

pub(super) enum Block {
    /// A paragraph with text. Its `prefix` is a heading's marks or a list item's indent.
    Paragraph {
        prefix: String,
        text: String,
        is_item: bool,
    },
    Table(Grid),
    /// An embedded file, by the id of its relationship.
    Embedded(String),
    Picture(Picture),
    /// The reason why some content is not in the text.
    Unread(&'static str),
}

impl Block {
    pub(super) fn paragraph(text: String) -> Self {
        Self::Paragraph {
            prefix: String::new(),
            text,
            is_item: false,
        }
    }

    pub(super) fn is_text(&self) -> bool {
        matches!(self, Self::Paragraph { .. } | Self::Table(_))
    }
}

/// Returns the text of the blocks, joined by spaces.
pub(super) fn plain_text(blocks: &[Block]) -> String {
    let texts = blocks.iter().filter_map(|block| match block {
        Block::Paragraph { text, .. } => Some(text.clone()),
        Block::Table(grid) => Some(grid.joined()),
        _ => None,
    });
    texts.collect::<Vec<_>>().join(" ")
}

/// The state that carries over from one paragraph of a file to the next.
pub(super) struct Parser {
    pub(super) styles: Styles,
    pub(super) fields: Fields,
    /// The mark of each footnote that has been referred to, by its id.
    pub(super) footnotes: HashMap<String, String>,
    /// The mark of each endnote that has been referred to, by its id.
    pub(super) endnotes: HashMap<String, String>,
    numbering: Numbering,
}

impl Parser {
    pub(super) fn new(styles: Styles, numbering: Numbering) -> Self {
        Self {
            styles,
            fields: Fields::default(),
            footnotes: HashMap::new(),
            endnotes: HashMap::new(),
            numbering,
        }
    }

    /// Returns the blocks of the body, a header, a footer or a note.
    pub(super) fn part(&mut self, root: Node) -> Result<Vec<Block>> {
        let mut blocks = self.blocks(root)?;
        if std::mem::take(&mut self.fields).is_in_code() {
            blocks.push(Block::Unread(
                "the text after a field that does not end is not read",
            ));
        }
        Ok(blocks)
    }

    pub(super) fn blocks(&mut self, parent: Node) -> Result<Vec<Block>> {
        let mut blocks = Vec::new();
        let mut line = Line::default();
        let mut nodes = unwrapped(parent, &["p", "tbl", "altChunk"])
            .into_iter()
            .peekable();

        while let Some(node) = nodes.next() {
            match xml::name(node) {
                "tbl" => self.table(node, &mut blocks)?,
                "altChunk" => blocks.push(embedded(node)),
                _ => {
                    self.inline_children(node, self.styles.paragraph(node).run, &mut line)?;

                    // A paragraph whose mark is deleted runs on into the next one.
                    let has_next = nodes.peek().is_some_and(|next| xml::name(*next) == "p");
                    if !(has_next && has_deleted_mark(node)) {
                        self.end_paragraph(node, std::mem::take(&mut line), &mut blocks)?;
                    }
                }
            }
        }
        Ok(blocks)
    }

    fn end_paragraph(&mut self, node: Node, line: Line, blocks: &mut Vec<Block>) -> Result<()> {
        let properties = self.styles.paragraph(node);
        let text = line.text.trim();
        let is_hidden =
            xml::flag(node, "pPr/rPr/vanish").or(properties.run.is_hidden) == Some(true);

        // An empty item takes a number too, unless it is not shown at all.
        let level = properties.list_level.unwrap_or(0);
        let marker = match properties.list {
            Some(_) if text.is_empty() && (is_hidden || has_deleted_mark(node)) => None,
            Some(list) => self.numbering.next_marker(list, level)?,
            None => None,
        };

        if !text.is_empty() {
            let heading = properties.heading_level();
            let prefix = match (heading, &marker) {
                (Some(heading), _) => "#".repeat(heading) + " ",
                (None, Some(_)) => "  ".repeat(level),
                (None, None) => String::new(),
            };
            let is_item = heading.is_none() && marker.is_some();
            let text = marker.map_or(text.to_owned(), |marker| format!("{marker} {text}"));
            blocks.push(Block::Paragraph {
                prefix,
                text,
                is_item,
            });
        }
        blocks.extend(line.anchored);
        Ok(())
    }

    fn table(&mut self, table: Node, blocks: &mut Vec<Block>) -> Result<()> {
        let mut grid = Grid::default();
        let mut attached = Vec::new();

        for (row, index) in unwrapped(table, &["tr"]).into_iter().zip(0..) {
            if xml::find(row, "trPr/del").is_some() {
                continue;
            }

            let mut column = grid_columns(row, "trPr/gridBefore");
            for cell in unwrapped(row, &["tc"]) {
                if is_shown(cell) {
                    let content = self.blocks(cell)?;
                    grid.add(index, column, &plain_text(&content))?;
                    attached.extend(content.into_iter().filter(|block| !block.is_text()));
                }
                column = column.saturating_add(grid_columns(cell, "tcPr/gridSpan").max(1));
            }
        }

        if !grid.is_empty() {
            blocks.push(Block::Table(grid));
        }
        blocks.extend(attached);
        Ok(())
    }
}

pub(super) fn embedded(node: Node) -> Block {
    Block::Embedded(xml::attribute(node, "id").unwrap_or_default().to_owned())
}

/// Returns the children that hold visible content: no properties, no tracked deletions, and only
/// the first of several alternatives.
pub(super) fn content<'a>(parent: Node<'a, 'a>) -> impl Iterator<Item = Node<'a, 'a>> {
    let count = if xml::name(parent) == "AlternateContent" {
        1
    } else {
        usize::MAX
    };
    parent
        .children()
        .filter(Node::is_element)
        .take(count)
        .filter(|child| {
            let name = xml::name(*child);
            !name.ends_with("Pr") && !matches!(name, "del" | "moveFrom")
        })
}

/// Returns the `wanted` elements below `parent`, through wrappers such as content controls.
fn unwrapped<'a>(parent: Node<'a, 'a>, wanted: &[&str]) -> Vec<Node<'a, 'a>> {
    let mut found = Vec::new();
    for child in content(parent) {
        if wanted.contains(&xml::name(child)) {
            found.push(child);
        } else {
            found.extend(unwrapped(child, wanted));
        }
    }
    found
}

fn has_deleted_mark(paragraph: Node) -> bool {
    xml::find(paragraph, "pPr/rPr/del")
        .or(xml::find(paragraph, "pPr/rPr/moveFrom"))
        .is_some()
}

/// Returns false for a cell that is deleted, or covered by a merged cell above it.
fn is_shown(cell: Node) -> bool {
    let is_covered = xml::find(cell, "tcPr/vMerge").is_some()
        && xml::value(cell, "tcPr/vMerge") != Some("restart");
    !is_covered && xml::find(cell, "tcPr/cellDel").is_none()
}

/// Returns a count of a table's columns. It is capped, so that a row's counts add up in a `u32`.
fn grid_columns(node: Node, path: &'static str) -> u32 {
    xml::parse_value(node, path).unwrap_or(0).min(1024)
}
