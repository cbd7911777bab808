//! Turns the content of a paragraph into a line of text.

use std::collections::HashMap;

use roxmltree::Node;

use super::blocks::{Block, Parser, content, embedded};
use super::line::Line;
use super::numbering::roman;
use super::styles::RunProperties;
use super::symbols::SymbolFont;
use crate::error::Result;
use crate::office::drawing::Picture;
use crate::office::grid::one_line;
use crate::office::xml;

/// The fields that are open. A field has a code, which is not shown, and then a result.
#[derive(Default)]
pub(super) struct Fields {
    depth: usize,
    /// The depth of the outermost field that is still in its code.
    code_depth: Option<usize>,
}

impl Fields {
    pub(super) fn is_in_code(&self) -> bool {
        self.code_depth.is_some()
    }

    fn advance(&mut self, kind: &str) {
        if kind == "begin" {
            self.depth += 1;
            self.code_depth.get_or_insert(self.depth);
        } else if self.code_depth == Some(self.depth) {
            self.code_depth = None;
        }

        if kind == "end" {
            self.depth = self.depth.saturating_sub(1);
        }
    }
}

impl Parser {
    pub(super) fn inline_children(
        &mut self,
        parent: Node,
        run: RunProperties,
        line: &mut Line,
    ) -> Result<()> {
        content(parent).try_for_each(|child| self.inline(child, run, line))
    }

    fn inline(&mut self, node: Node, run: RunProperties, line: &mut Line) -> Result<()> {
        let is_shown = !self.fields.is_in_code() && run.is_hidden != Some(true);
        match xml::name(node) {
            "r" => self.inline_children(node, self.styles.run(node).or(run), line)?,
            "fldChar" => {
                if is_shown {
                    line.push_mark(form_value(node).unwrap_or_default());
                }
                self.fields
                    .advance(xml::attribute(node, "fldCharType").unwrap_or_default());
            }
            // Hidden content is still searched for the ends of fields.
            _ if !is_shown => self.inline_children(node, run, line)?,

            "t" => line.push(&text(node, run), run),
            "sym" | "symEx" => line.push(&symbol(node).to_string(), run),
            "tab" | "ptab" => line.push_mark("\t"),
            "br" | "cr" => line.push_mark("\n"),
            "noBreakHyphen" => line.push("-", run),
            "footnoteReference" => line.push_mark(note_mark(&mut self.footnotes, node, |number| {
                number.to_string()
            })),
            "endnoteReference" => line.push_mark(note_mark(&mut self.endnotes, node, roman)),

            "txbxContent" | "txBody" => line.anchored.extend(self.blocks(node)?),
            "textpath" => line.anchored.extend(word_art(node)),
            "OLEObject" | "objectEmbed" | "objectLink" | "subDoc" => {
                line.anchored.push(embedded(node))
            }
            "pic" => line.anchored.extend(Picture::of(node).map(Block::Picture)),
            // An embedded object's picture only shows what is read from the object itself.
            "imagedata" if !node.ancestors().any(|outer| xml::name(outer) == "object") => {
                let id = xml::attribute(node, "id").map(str::to_owned);
                let crop = Default::default();
                line.anchored
                    .extend(id.map(|id| Block::Picture(Picture { id, crop })));
            }
            "chart" => line
                .anchored
                .push(Block::Unread("the text of a chart is not read")),
            "relIds" => line
                .anchored
                .push(Block::Unread("the text of a SmartArt diagram is not read")),
            "control" => line
                .anchored
                .push(Block::Unread("an ActiveX control is not read")),

            _ => {
                let (before, after) = notation(node);
                line.push_mark(before);
                self.inline_children(node, run, line)?;
                line.push_mark(after);
            }
        }
        Ok(())
    }
}

fn text(node: Node, run: RunProperties) -> String {
    let characters = node.text().unwrap_or_default().chars();
    match run.symbol_font {
        Some(font) => characters.map(|c| font.to_unicode(c)).collect(),
        None => characters.collect(),
    }
}

fn symbol(node: Node) -> char {
    let code = xml::attribute(node, "char").and_then(|hex| u32::from_str_radix(hex, 16).ok());
    let character = code
        .and_then(char::from_u32)
        .unwrap_or(char::REPLACEMENT_CHARACTER);
    let font = xml::attribute(node, "font").and_then(SymbolFont::named);
    font.map_or(character, |font| font.to_unicode(character))
}

fn word_art(node: Node) -> Option<Block> {
    let text = one_line(xml::attribute(node, "string")?);
    (!text.is_empty()).then(|| Block::paragraph(text))
}

/// Returns the mark of the note that `reference` refers to. Notes are numbered as they are met.
fn note_mark<'a>(
    marks: &'a mut HashMap<String, String>,
    reference: Node,
    numeral: fn(u32) -> String,
) -> &'a str {
    let number = marks.len() as u32 + 1;
    let id = xml::attribute(reference, "id").unwrap_or_default();
    marks
        .entry(id.to_owned())
        .or_insert_with(|| format!("[^{}]", numeral(number)))
}

/// Returns what a legacy check box or drop-down list shows. Such a field has no result of its own.
fn form_value<'a>(field: Node<'a, 'a>) -> Option<&'a str> {
    if let Some(check_box) = xml::find(field, "ffData/checkBox") {
        let is_checked = xml::flag(check_box, "checked").or(xml::flag(check_box, "default"));
        return Some(if is_checked == Some(true) {
            "☒"
        } else {
            "☐"
        });
    }

    let list = xml::find(field, "ffData/ddList")?;
    let index = xml::parse_value(list, "result").or(xml::parse_value(list, "default"));
    xml::attribute(
        xml::children(list, "listEntry").nth(index.unwrap_or(0))?,
        "val",
    )
}

/// Returns the marks before and after an element of an equation or a ruby, which keep its
/// structure on one line.
fn notation<'a>(node: Node<'a, 'a>) -> (&'a str, &'a str) {
    let property = |path, default| xml::value(node, path).unwrap_or(default);
    match xml::name(node) {
        _ if content(node).next().is_none() => ("", ""),
        "num" => ("(", ")/"),
        "den" | "rt" => ("(", ")"),
        "sup" => ("^(", ")"),
        "sub" | "lim" => ("_(", ")"),
        "deg" => ("", "&"),
        "rad" => ("√(", ")"),
        "fName" => ("", " "),
        "m" | "eqArr" => ("[", "]"),
        "nary" => (property("naryPr/chr", "∫"), ""),
        "d" => (property("dPr/begChr", "("), property("dPr/endChr", ")")),
        // These are the entries of a matrix or a list, its rows, and equations above each other.
        name @ ("e" | "mr" | "oMath")
            if node.prev_sibling_element().map(xml::name) == Some(name) =>
        {
            (if name == "e" { ", " } else { "; " }, "")
        }
        _ => ("", ""),
    }
}
