//! Walks a page's tree, and gathers the text that is shown into lines.

use std::mem::{replace, take};

use html5ever::tree_builder::QuirksMode;
use scraper::{ElementRef, Html};

use super::context::{Context, is_block, is_hidden};
use super::form::shown_value;
use super::line::{Content, Gap, InlineText, Line, Paragraph};
use super::list::List;
use super::parse::too_deep;
use super::sheet::Sheet;
use super::style::Style;
use super::table::{Table, is_row};
use crate::error::Result;
use crate::limits::{Budget, MAX_ELEMENT_DEPTH};

/// Returns the lines of a page, and the address of each image that it shows.
pub(super) fn lines<'a>(
    html: &'a Html,
    shows_title: bool,
    budget: &Budget,
) -> Result<(Vec<Line>, Vec<&'a str>)> {
    let mut walker = Walker {
        budget,
        shows_title,
        sheet: Sheet::of(html)?,
        lines: Vec::new(),
        images: Vec::new(),
        text: InlineText::default(),
        marker: String::new(),
        starts_block: false,
        list: List::default(),
        table: Table::default(),
    };

    let root = Context::root(html.quirks_mode == QuirksMode::Quirks);
    walker.element(html.root_element(), root)?;
    walker.end_paragraph(root);
    Ok((walker.lines, walker.images))
}

struct Walker<'a, 'b> {
    budget: &'b Budget,
    shows_title: bool,
    sheet: Sheet,
    /// The finished lines of the page, or of the cell that is being read.
    lines: Vec<Line>,
    images: Vec<&'a str>,
    text: InlineText<'a>,
    /// The marker of a list item that has had no text yet.
    marker: String,
    /// Whether an empty line is due before the next one.
    starts_block: bool,
    /// The innermost list.
    list: List,
    /// The innermost table.
    table: Table,
}

impl<'a> Walker<'a, '_> {
    fn element(&mut self, element: ElementRef<'a>, outer: Context<'a>) -> Result<()> {
        self.budget.check_time()?;
        if outer.depth == MAX_ELEMENT_DEPTH {
            return Err(too_deep());
        }

        let style = self.sheet.style(element)?;
        if is_hidden(element, &style) {
            return Ok(());
        }
        let name = element.value().name();
        let inner = outer.enter(element, &style);

        if is_block(name, &style) {
            self.end_paragraph(outer);
            self.starts_block |= inner.heading > outer.heading;
            self.content(element, &style, inner)?;
            self.end_paragraph(inner);
        } else {
            let gap = gap_around(name, &style, outer);
            self.text.separate(gap);
            self.content(element, &style, inner)?;
            self.text.separate(gap);
        }
        Ok(())
    }

    fn content(
        &mut self,
        element: ElementRef<'a>,
        style: &Style,
        context: Context<'a>,
    ) -> Result<()> {
        if let Some(value) = shown_value(element) {
            self.value(&value, context);
            self.images
                .extend(element.attr("src").filter(|_| !context.is_invisible));
            return Ok(());
        }

        // SVG and MathML may have elements with the names of HTML's, but without their meaning.
        let is_html = element.value().name.ns.ends_with("xhtml");
        match element.value().name() {
            _ if !is_html => self.children(element, context)?,
            "title" if !self.shows_title => {}
            "br" => self.text.break_line(),
            "ul" | "ol" | "menu" | "dir" => {
                let outer = replace(&mut self.list, List::new(element, style));
                self.children(element, context)?;
                self.list = outer;
            }
            "li" => self.item(element, style, context)?,
            "table" => self.table(element, context)?,
            "thead" | "tbody" | "tfoot" => {
                self.children(element, context)?;
                self.table.end_group();
            }
            "tr" => {
                self.children(element, context)?;
                self.table.end_row();
            }
            "td" | "th" => self.cell(element, context)?,
            _ => self.children(element, context)?,
        }
        Ok(())
    }

    fn children(&mut self, element: ElementRef<'a>, context: Context<'a>) -> Result<()> {
        for child in element.children() {
            if let Some(child) = ElementRef::wrap(child) {
                self.element(child, context)?;
            } else if let Some(text) = child.value().as_text() {
                if context.shows_text() {
                    self.text.push(text, context.font, context.is_preformatted);
                } else if context.is_invisible || text.trim().is_empty() {
                    // Invisible text still takes room between the words around it.
                    self.text.separate(Gap::Space);
                }
            }
        }
        Ok(())
    }

    /// Adds the text of a field or an image, which is shown whatever the size of the font around
    /// it.
    fn value(&mut self, value: &str, context: Context<'a>) {
        if !context.is_invisible && !value.is_empty() {
            self.text.separate(Gap::Space);
            self.text.push(value, context.font, false);
            self.text.separate(Gap::Space);
        }
    }

    fn item(&mut self, item: ElementRef<'a>, style: &Style, context: Context<'a>) -> Result<()> {
        // An item that starts with a list has no line of its own, so both markers share one.
        let outer = self.marker.clone();
        self.marker += &self.list.marker(item, style);
        self.children(item, context)?;
        self.end_paragraph(context);

        if !self.marker.is_empty() {
            self.marker = outer;
        }
        Ok(())
    }

    fn table(&mut self, table: ElementRef<'a>, context: Context<'a>) -> Result<()> {
        let outer = take(&mut self.table);
        let starts_block = take(&mut self.starts_block);
        let start = self.lines.len();

        // A browser draws the header first and the footer last, wherever they stand.
        let mut groups: Vec<_> = table.child_elements().collect();
        groups.sort_by_key(|group| match group.value().name() {
            "caption" | "thead" => 0,
            "tfoot" => 2,
            _ => 1,
        });
        for group in groups {
            self.element(group, context)?;
        }

        let rows = replace(&mut self.table, outer).into_lines();
        let is_data = rows.len() > 1 && rows.iter().all(is_row);
        self.lines.extend(rows);
        self.starts_block = is_data;
        match self.lines.get_mut(start) {
            Some(first) => first.starts_block |= is_data || starts_block,
            None => self.starts_block = starts_block,
        }
        Ok(())
    }

    fn cell(&mut self, cell: ElementRef<'a>, context: Context<'a>) -> Result<()> {
        let outer = take(&mut self.lines);
        self.children(cell, context)?;
        self.end_paragraph(context);

        let lines = replace(&mut self.lines, outer);
        self.table.add_cell(cell, lines)
    }

    fn end_paragraph(&mut self, context: Context) {
        let text = self.text.take();
        if text.is_empty() {
            return;
        }

        let paragraph = Paragraph {
            indent: context.indent,
            marker: take(&mut self.marker),
            heading: context.heading,
            text,
        };
        self.lines.push(Line {
            content: Content::Paragraph(paragraph),
            starts_block: take(&mut self.starts_block),
            starts_row: false,
        });
    }
}

/// Returns what separates an inline element from the text beside it.
fn gap_around(name: &str, style: &Style, outer: Context) -> Gap {
    let is_box = outer.separates_children
        || matches!(name, "button" | "rt")
        || matches!(style.get("float"), "left" | "right")
        || style.get("display") == "table-cell";

    if is_box {
        Gap::Space
    } else if style.is_set_apart() || matches!(name, "img" | "svg" | "sup" | "sub" | "label" | "mn")
    {
        Gap::BetweenDigits
    } else {
        Gap::None
    }
}
