//! Parses XML within limits, and finds its elements and attributes by their local names.
//!
//! Namespaces are ignored, since Strict and Transitional OOXML differ in little else.

use std::str::FromStr;

use quick_xml::events::Event;
use roxmltree::{Document, Node};

use crate::error::{DocumentError, Result};
use crate::limits::MAX_ELEMENT_DEPTH;

/// The most tags and attributes of a part that is parsed into a tree.
const MAX_MARKUP: usize = 8_000_000;
/// The most attributes of an element and its ancestors together. The parser's work on attributes
/// and inherited namespaces is quadratic.
const MAX_OPEN_ATTRIBUTES: usize = 512;

/// Parses a part into a tree. The parser refuses a DTD, and so all custom entities.
pub(super) fn parse(text: &str) -> Result<Document<'_>> {
    // The parser reserves memory for each of these characters, wherever it stands.
    if text
        .bytes()
        .filter(|byte| matches!(byte, b'<' | b'='))
        .count()
        > MAX_MARKUP
    {
        return Err(DocumentError::too_large(format!(
            "{MAX_MARKUP} XML tags and attributes"
        )));
    }

    check_nesting(text)?;
    Document::parse(text).map_err(DocumentError::damaged)
}

fn check_nesting(text: &str) -> Result<()> {
    let mut reader = quick_xml::Reader::from_str(text);
    reader.config_mut().expand_empty_elements = true;

    // Each open element has an entry, which counts its attributes with those of its ancestors.
    let mut open = Vec::new();
    loop {
        match reader.read_event().map_err(DocumentError::damaged)? {
            Event::Start(tag) => {
                let own = tag
                    .attributes()
                    .with_checks(false)
                    .take(MAX_OPEN_ATTRIBUTES + 1)
                    .count();
                open.push(own + open.last().unwrap_or(&0));
            }
            Event::End(_) => drop(open.pop()),
            Event::Eof => return Ok(()),
            _ => {}
        }

        if open.len() > MAX_ELEMENT_DEPTH {
            return Err(DocumentError::too_large(format!(
                "{MAX_ELEMENT_DEPTH} nested elements"
            )));
        }
        if open.last() > Some(&MAX_OPEN_ATTRIBUTES) {
            return Err(DocumentError::too_large(format!(
                "{MAX_OPEN_ATTRIBUTES} nested attributes"
            )));
        }
    }
}

pub(super) fn name<'a>(node: Node<'a, 'a>) -> &'a str {
    node.tag_name().name()
}

pub(super) fn children<'a>(
    node: Node<'a, 'a>,
    wanted: &'static str,
) -> impl Iterator<Item = Node<'a, 'a>> {
    node.children().filter(move |child| name(*child) == wanted)
}

pub(super) fn descendants<'a>(
    node: Node<'a, 'a>,
    wanted: &'static str,
) -> impl Iterator<Item = Node<'a, 'a>> {
    node.descendants()
        .filter(move |child| name(*child) == wanted)
}

/// Returns the first element at a path such as `pPr/numPr` below `node`.
pub(super) fn find<'a>(node: Node<'a, 'a>, path: &'static str) -> Option<Node<'a, 'a>> {
    path.split('/')
        .try_fold(node, |parent, step| children(parent, step).next())
}

pub(super) fn attribute<'a>(node: Node<'a, 'a>, wanted: &str) -> Option<&'a str> {
    let found = node
        .attributes()
        .find(|attribute| attribute.name() == wanted);
    found.map(|attribute| attribute.value())
}

pub(super) fn parse_attribute<T: FromStr>(node: Node, wanted: &str) -> Option<T> {
    attribute(node, wanted)?.parse().ok()
}

/// Returns the `val` attribute of the element at a path, which is how Word stores a property.
pub(super) fn value<'a>(node: Node<'a, 'a>, path: &'static str) -> Option<&'a str> {
    attribute(find(node, path)?, "val")
}

pub(super) fn parse_value<T: FromStr>(node: Node, path: &'static str) -> Option<T> {
    value(node, path)?.parse().ok()
}

/// Returns the on/off property at a path. An element without a value turns it on.
pub(super) fn flag(node: Node, path: &'static str) -> Option<bool> {
    Some(attribute(find(node, path)?, "val").is_none_or(is_true))
}

pub(super) fn is_true(value: &str) -> bool {
    matches!(value, "1" | "true" | "on")
}
