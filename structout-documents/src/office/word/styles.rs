//! The properties of paragraphs and runs that change their text, set directly or through styles.

use std::collections::HashMap;

use roxmltree::Node;

use super::symbols::SymbolFont;
use crate::office::xml;

/// How many styles a style inherits from at most, which also ends a cycle.
const MAX_INHERITANCE: usize = 32;
/// The deepest heading that Markdown has.
const MAX_HEADING_LEVEL: usize = 6;
/// The outline level of text that is no heading.
const BODY_LEVEL: usize = 9;
/// How many half points above the baseline a run looks like a superscript.
const MIN_RAISE: i32 = 4;

#[derive(Clone, Copy, Default, PartialEq)]
pub(in crate::office) enum Script {
    #[default]
    Baseline,
    Superscript,
    Subscript,
    /// Text that is moved up by its position, which may or may not be meant as a superscript.
    Raised,
}

#[derive(Clone, Copy, Default)]
pub(in crate::office) struct RunProperties {
    pub(in crate::office) is_hidden: Option<bool>,
    pub(in crate::office) is_struck: Option<bool>,
    pub(in crate::office) script: Option<Script>,
    pub(in crate::office) symbol_font: Option<SymbolFont>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Properties {
    outline_level: Option<usize>,
    pub(super) list: Option<u32>,
    pub(super) list_level: Option<usize>,
    pub(super) run: RunProperties,
}

/// The properties of each style, with those that it inherits.
pub(super) struct Styles {
    by_id: HashMap<String, Properties>,
    /// The style of paragraphs that name none.
    default: Properties,
}

impl RunProperties {
    fn of(owner: Node) -> Self {
        // A run of an equation has its mathematical properties first, under the same name.
        let Some(node) = xml::children(owner, "rPr").last() else {
            return Self::default();
        };

        let script = match xml::value(node, "vertAlign") {
            Some("superscript") => Some(Script::Superscript),
            Some("subscript") => Some(Script::Subscript),
            _ if xml::parse_value(node, "position") >= Some(MIN_RAISE) => Some(Script::Raised),
            Some(_) => Some(Script::Baseline),
            None => None,
        };
        let font = xml::find(node, "rFonts").and_then(|fonts| xml::attribute(fonts, "ascii"));
        Self {
            is_hidden: xml::flag(node, "vanish"),
            is_struck: xml::flag(node, "strike").max(xml::flag(node, "dstrike")),
            script,
            symbol_font: font.and_then(SymbolFont::named),
        }
    }

    /// Fills the properties that are not set from `base`.
    pub(in crate::office) fn or(self, base: Self) -> Self {
        Self {
            is_hidden: self.is_hidden.or(base.is_hidden),
            is_struck: self.is_struck.or(base.is_struck),
            script: self.script.or(base.script),
            symbol_font: self.symbol_font.or(base.symbol_font),
        }
    }
}

impl Properties {
    /// Returns what a paragraph or a style sets itself.
    fn of(owner: Node) -> Self {
        Self {
            outline_level: xml::parse_value(owner, "pPr/outlineLvl")
                .or_else(|| built_in_level(owner)),
            list: xml::parse_value(owner, "pPr/numPr/numId"),
            list_level: xml::parse_value(owner, "pPr/numPr/ilvl"),
            run: RunProperties::of(owner),
        }
    }

    fn or(self, base: Self) -> Self {
        Self {
            outline_level: self.outline_level.or(base.outline_level),
            list: self.list.or(base.list),
            list_level: self.list_level.or(base.list_level),
            run: self.run.or(base.run),
        }
    }

    /// Returns the paragraph's level as a heading, from 1.
    pub(super) fn heading_level(&self) -> Option<usize> {
        let level = self.outline_level.filter(|level| *level < BODY_LEVEL)?;
        Some(MAX_HEADING_LEVEL.min(level + 1))
    }
}

/// Returns the outline level of a built-in style, whose name is English in every language.
fn built_in_level(style: Node) -> Option<usize> {
    match &*xml::value(style, "name")?.to_ascii_lowercase() {
        "title" => Some(0),
        name => name
            .strip_prefix("heading ")?
            .parse::<usize>()
            .ok()?
            .checked_sub(1),
    }
}

impl Styles {
    pub(super) fn new(root: Node) -> Self {
        let nodes: Vec<_> = xml::children(root, "style").collect();
        let ids = nodes
            .iter()
            .map(|node| xml::attribute(*node, "styleId").unwrap_or_default());
        let indices: HashMap<_, usize> = ids.zip(0..).collect();

        let own: Vec<_> = nodes.iter().map(|node| Properties::of(*node)).collect();
        let bases: Vec<_> = nodes
            .iter()
            .map(|node| indices.get(xml::value(*node, "basedOn")?).copied())
            .collect();
        let resolve = |index| {
            let chain = std::iter::successors(Some(index), |index: &usize| bases[*index])
                .take(MAX_INHERITANCE);
            chain.fold(Properties::default(), |properties, index| {
                properties.or(own[index])
            })
        };

        let default = nodes.iter().position(|node| {
            xml::attribute(*node, "type") == Some("paragraph")
                && xml::attribute(*node, "default").is_some_and(xml::is_true)
        });
        Self {
            by_id: indices
                .iter()
                .map(|(id, index)| (id.to_string(), resolve(*index)))
                .collect(),
            default: default.map(resolve).unwrap_or_default(),
        }
    }

    pub(super) fn paragraph(&self, paragraph: Node) -> Properties {
        let style = xml::value(paragraph, "pPr/pStyle").and_then(|id| self.by_id.get(id));
        Properties::of(paragraph).or(*style.unwrap_or(&self.default))
    }

    pub(super) fn run(&self, run: Node) -> RunProperties {
        let style = xml::value(run, "rPr/rStyle").and_then(|id| self.by_id.get(id));
        RunProperties::of(run).or(style.map(|style| style.run).unwrap_or_default())
    }
}
