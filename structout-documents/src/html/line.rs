//! The lines of a page, and the joining of inline text into one of them.

use crate::output::STRIKE;

pub(super) struct Line {
    pub(super) content: Content,
    /// Whether an empty line comes before this one.
    pub(super) starts_block: bool,
    /// Whether the line is the first that a table's row gave.
    pub(super) starts_row: bool,
}

pub(super) enum Content {
    Paragraph(Paragraph),
    /// The cells of a table's row that have text, each with its column.
    Row(Vec<(usize, String)>),
}

pub(super) struct Paragraph {
    /// How many lists the paragraph is indented by.
    pub(super) indent: usize,
    /// The marker of the list item that the paragraph starts, with a space after it.
    pub(super) marker: String,
    /// The level of the heading, or 0.
    pub(super) heading: usize,
    pub(super) text: String,
}

impl Paragraph {
    /// Returns what is written before the text.
    pub(super) fn marks(&self) -> String {
        let space = if self.heading > 0 { " " } else { "" };
        let heading = "#".repeat(self.heading);
        format!(
            "{}{}{heading}{space}",
            "  ".repeat(self.indent),
            self.marker
        )
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Position {
    #[default]
    Baseline,
    Superscript,
    Subscript,
}

/// How a piece of text is drawn. Digits that are drawn differently are not one number.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Font<'a> {
    pub(super) size: f32,
    pub(super) position: Position,
    pub(super) is_struck: bool,
    /// The nearest `class` attribute, which stands for the rules of style sheets in other files.
    pub(super) class: &'a str,
}

/// What separates the next character from the last one, from the weakest to the strongest.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub(super) enum Gap {
    #[default]
    None,
    /// A space is written only between two digits.
    BetweenDigits,
    Space,
    Line,
    EmptyLine,
}

/// The text of a paragraph as it is being gathered.
#[derive(Default)]
pub(super) struct InlineText<'a> {
    text: String,
    gap: Gap,
    /// The font of the last character.
    font: Font<'a>,
}

impl<'a> InlineText<'a> {
    pub(super) fn separate(&mut self, gap: Gap) {
        if gap > self.gap {
            self.gap = gap;
        }
    }

    pub(super) fn break_line(&mut self) {
        self.gap = if self.gap < Gap::Line {
            Gap::Line
        } else {
            Gap::EmptyLine
        };
    }

    /// Appends text, and collapses its white space unless it `is_preformatted`.
    pub(super) fn push(&mut self, text: &str, font: Font<'a>, is_preformatted: bool) {
        for c in text.chars() {
            match c {
                // Soft hyphens and spaces of no width would break up words and numbers.
                '\u{ad}' | '\u{34f}' | '\u{200b}' | '\u{2060}' | '\u{feff}' => {}
                // Emails are padded with joiners, which only mean something within a word.
                '\u{200c}' | '\u{200d}' if !self.is_within_word() => {}
                _ if c.is_whitespace() && !is_preformatted => self.separate(Gap::Space),
                _ => self.push_char(c, font),
            }
        }
    }

    fn is_within_word(&self) -> bool {
        self.gap < Gap::Space && self.text.ends_with(|c: char| !c.is_ascii())
    }

    fn push_char(&mut self, c: char, font: Font<'a>) {
        if self.font.is_struck && !font.is_struck {
            self.text.push_str(STRIKE);
        }
        let separator = self.separator(c, font);
        self.text.push_str(separator);
        if font.is_struck && !self.font.is_struck {
            self.text.push_str(STRIKE);
        }

        if font.position != self.font.position {
            let follows_digit = self.text.ends_with(char::is_numeric);
            let is_number = c.is_numeric() || (follows_digit && matches!(c, '-' | '−' | '+'));
            match font.position {
                Position::Superscript if is_number => self.text.push('^'),
                Position::Subscript if is_number && follows_digit => self.text.push('_'),
                _ => {}
            }
        }

        self.text.push(c);
        self.gap = Gap::None;
        self.font = font;
    }

    fn separator(&self, next: char, font: Font) -> &'static str {
        let joins_digits = next.is_numeric() && self.text.ends_with(char::is_numeric);
        let gets_mark = font.position != self.font.position && font.position != Position::Baseline;

        match self.gap {
            _ if self.text.is_empty() => "",
            Gap::EmptyLine => "\n\n",
            Gap::Line => "\n",
            Gap::Space => " ",
            _ if !joins_digits || gets_mark => "",
            Gap::None if font == self.font => "",
            Gap::None | Gap::BetweenDigits => " ",
        }
    }

    /// Returns the text, and starts anew.
    pub(super) fn take(&mut self) -> String {
        let Self { mut text, font, .. } = std::mem::take(self);
        text.truncate(text.trim_end().len());
        if font.is_struck && !text.is_empty() {
            text.push_str(STRIKE);
        }
        text
    }
}
