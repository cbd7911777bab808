//! What an element's name and style mean for its text and for its children.

use scraper::ElementRef;

use super::line::{Font, Position};
use super::style::Style;

const DEFAULT_FONT_PIXELS: f32 = 16.0;
/// Text of this size or less cannot be read.
const TINY_FONT_PIXELS: f32 = 1.0;
/// The deepest indent that is written, which keeps the text in proportion to the file.
const MAX_INDENT: usize = 8;
/// The longest `class` attribute that is compared, as it is for each digit.
const MAX_CLASS_BYTES: usize = 256;

#[rustfmt::skip]
const NEVER_SHOWN: &[&str] = &[
    "audio", "canvas", "datalist", "defs", "desc", "iframe", "metadata", "noembed", "noframes",
    "rp", "script", "style", "symbol", "template", "video", "xml", "annotation",
];

#[rustfmt::skip]
const BLOCKS: &[&str] = &[
    "address", "article", "aside", "blockquote", "body", "caption", "center", "dd", "details",
    "dialog", "dir", "div", "dl", "dt", "fieldset", "figcaption", "figure", "footer", "form", "h1",
    "h2", "h3", "h4", "h5", "h6", "header", "hgroup", "hr", "legend", "li", "listing", "main",
    "menu", "nav", "ol", "p", "plaintext", "pre", "search", "section", "summary", "table", "text",
    "textarea", "title", "ul", "xmp",
];

/// What an element inherits from the elements around it.
#[derive(Clone, Copy, Default)]
pub(super) struct Context<'a> {
    pub(super) depth: usize,
    pub(super) font: Font<'a>,
    pub(super) is_invisible: bool,
    pub(super) is_preformatted: bool,
    /// Whether the element lays out its children as separate boxes, in a flex row or a grid.
    pub(super) separates_children: bool,
    pub(super) heading: usize,
    pub(super) indent: usize,
    is_in_item: bool,
    /// Whether the page has no modern doctype, in which case a table resets the font's size.
    is_quirks_mode: bool,
}

impl<'a> Context<'a> {
    pub(super) fn root(is_quirks_mode: bool) -> Self {
        let mut root = Self {
            is_quirks_mode,
            ..Self::default()
        };
        root.font.size = DEFAULT_FONT_PIXELS;
        root
    }

    pub(super) fn shows_text(&self) -> bool {
        !self.is_invisible && self.font.size > TINY_FONT_PIXELS
    }

    /// Returns the context within a child element.
    pub(super) fn enter(mut self, element: ElementRef<'a>, style: &Style) -> Self {
        let name = element.value().name();
        let display = style.get("display");
        self.depth += 1;
        self.font = self.font_of(element, style);
        self.separates_children = display.ends_with("flex") || display.ends_with("grid");

        match style.get("visibility") {
            "hidden" | "collapse" if !is_root(name) => self.is_invisible = true,
            "visible" => self.is_invisible = false,
            _ => {}
        }
        match style.get("white-space") {
            "pre" | "pre-wrap" | "pre-line" | "break-spaces" => self.is_preformatted = true,
            "normal" | "nowrap" => self.is_preformatted = false,
            _ => self.is_preformatted |= matches!(name, "pre" | "textarea" | "listing" | "xmp"),
        }

        if let [b'h', level @ b'1'..=b'6'] = name.as_bytes() {
            self.heading = usize::from(level - b'0');
        }
        if name == "dd" || (self.is_in_item && matches!(name, "ul" | "ol" | "menu")) {
            self.indent = MAX_INDENT.min(self.indent + 1);
        }
        self.is_in_item |= name == "li";
        self
    }

    fn font_of(&self, element: ElementRef<'a>, style: &Style) -> Font<'a> {
        let name = element.value().name();
        let inherited = self.font;

        let default_size = match name {
            "small" => inherited.size / 1.2,
            "big" => inherited.size * 1.2,
            "button" | "textarea" => DEFAULT_FONT_PIXELS,
            "font" if element.attr("size").is_some() => DEFAULT_FONT_PIXELS,
            "table" if self.is_quirks_mode => DEFAULT_FONT_PIXELS,
            _ => inherited.size,
        };
        let position = match (name, style.get("vertical-align")) {
            ("sup", _) | (_, "super") => Position::Superscript,
            ("sub", _) | (_, "sub") => Position::Subscript,
            _ => inherited.position,
        };
        let is_struck = match style.get("text-decoration") {
            "" => matches!(name, "del" | "s" | "strike"),
            decoration => name == "del" || decoration.contains("line-through"),
        };
        let class = element
            .attr("class")
            .filter(|class| class.len() <= MAX_CLASS_BYTES);

        Font {
            size: style.font_size(inherited.size).unwrap_or(default_size),
            position,
            is_struck: inherited.is_struck || is_struck,
            class: class.unwrap_or(inherited.class),
        }
    }
}

/// Returns true for the elements that a page only hides until its scripts have loaded.
fn is_root(name: &str) -> bool {
    matches!(name, "html" | "body")
}

/// Returns true if neither the element nor anything in it is shown.
pub(super) fn is_hidden(element: ElementRef, style: &Style) -> bool {
    let name = element.value().name();
    let is_closed = name == "dialog" && element.attr("open").is_none();
    let is_tooltip = name == "title" && element.value().name.ns.ends_with("svg");

    NEVER_SHOWN.contains(&name)
        || is_closed
        || is_tooltip
        || element.attr("hidden").is_some()
        || (style.hides(name) && !is_root(name))
}

/// Returns true if the element starts and ends a line.
pub(super) fn is_block(name: &str, style: &Style) -> bool {
    match style.get("display") {
        "inline" => name == "table",
        "block" | "flex" | "grid" | "list-item" | "table" | "table-row" => true,
        _ => BLOCKS.contains(&name),
    }
}
