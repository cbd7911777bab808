//! The CSS properties that decide whether text is shown and how it reads.

use std::collections::BTreeMap;
use std::rc::Rc;

/// How many pixels an element must be moved by to count as off the screen.
const OFF_SCREEN_PIXELS: f32 = 999.0;
const PIXELS_PER_EM: f32 = 16.0;
/// The longest value that is kept. No property that is read has a use for more.
const MAX_VALUE_BYTES: usize = 256;

#[rustfmt::skip]
const PROPERTIES: &[&str] = &[
    "animation", "display", "float", "font-size", "height", "left", "list-style-type",
    "margin-left", "margin-right", "margin-top", "max-height", "max-width", "mso-hide", "opacity",
    "overflow", "padding-bottom", "padding-left", "padding-right", "padding-top", "position",
    "right", "text-decoration", "text-indent", "top", "vertical-align", "visibility", "white-space",
    "width",
];

#[derive(Clone)]
struct Value {
    text: Rc<str>,
    is_important: bool,
}

/// The declarations of a rule, or all those that apply to an element.
#[derive(Clone, Default)]
pub(super) struct Style(BTreeMap<&'static str, Value>);

impl Style {
    pub(super) fn parse(declarations: &str) -> Self {
        let mut style = Self::default();
        let declarations = without_comments(declarations).to_ascii_lowercase();
        for (name, value) in declarations.split(';').filter_map(|d| d.split_once(':')) {
            let (value, flag) = value.split_once('!').unwrap_or((value, ""));
            style.declare(name.trim(), value.trim(), flag.trim() == "important");
        }
        style
    }

    /// Sets a property, or those that a shorthand stands for.
    fn declare(&mut self, name: &str, value: &str, is_important: bool) {
        let mut set = |name: &str, text: &str| {
            let known = PROPERTIES.iter().find(|known| **known == name);
            if let Some(name) = known.filter(|_| (1..=MAX_VALUE_BYTES).contains(&text.len())) {
                let text = text.into();
                self.set(name, Value { text, is_important });
            }
        };

        match name {
            "font" => set("font-size", size_in_font(value)),
            "margin" | "padding" => {
                let sides: Vec<_> = value.split_whitespace().take(4).collect();
                let (top, right, bottom, left) = match sides[..] {
                    [all] => (all, all, all, all),
                    [y, x] => (y, x, y, x),
                    [top, x, bottom] => (top, x, bottom, x),
                    [top, right, bottom, left] => (top, right, bottom, left),
                    _ => return,
                };
                set(&format!("{name}-top"), top);
                set(&format!("{name}-right"), right);
                set(&format!("{name}-bottom"), bottom);
                set(&format!("{name}-left"), left);
            }
            "animation-name" => set("animation", value),
            "list-style" => set("list-style-type", value),
            "overflow-y" => set("overflow", value),
            "text-decoration-line" => set("text-decoration", value),
            _ => set(name, value),
        }
    }

    fn set(&mut self, name: &'static str, value: Value) {
        if value.is_important || !self.0.get(name).is_some_and(|old| old.is_important) {
            self.0.insert(name, value);
        }
    }

    /// Applies declarations that come later in the cascade.
    pub(super) fn apply(&mut self, later: &Self) {
        for (name, value) in &later.0 {
            self.set(name, value.clone());
        }
    }

    /// Keeps only the declarations that can make hidden text visible.
    pub(super) fn retain_showing(&mut self) {
        self.0.retain(|name, value| match *name {
            "display" => &*value.text != "none",
            "visibility" => &*value.text == "visible",
            "animation" => true,
            "font-size" | "opacity" | "height" | "max-height" | "width" | "max-width" => {
                let least = if *name == "opacity" { 0.0 } else { 1.0 };
                pixels(&value.text).is_none_or(|size| size > least)
            }
            "left" | "top" | "right" => pixels(&value.text).is_none_or(|x| x > -OFF_SCREEN_PIXELS),
            _ => false,
        });
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns a property's value in lower case, which is empty if it is not set.
    pub(super) fn get(&self, name: &str) -> &str {
        self.0.get(name).map_or("", |value| &value.text)
    }

    fn pixels(&self, name: &str) -> Option<f32> {
        pixels(self.get(name))
    }

    /// Returns true if the element is hidden in a way that its children cannot undo.
    pub(super) fn hides(&self, element: &str) -> bool {
        let is_animated = !matches!(self.get("animation"), "" | "none");
        let is_transparent = self.pixels("opacity") == Some(0.0) && !is_animated;
        // A table grows to fit its content, whatever size it is given.
        let is_table = matches!(element, "table" | "tbody" | "tr" | "td" | "th");

        self.get("display") == "none"
            || is_transparent
            || self.is_off_screen()
            || (self.is_clipped() && !is_table)
    }

    fn is_off_screen(&self) -> bool {
        let is_far = |name| self.pixels(name).is_some_and(|x| x <= -OFF_SCREEN_PIXELS);
        let is_positioned = matches!(self.get("position"), "absolute" | "fixed" | "relative");

        ["margin-left", "margin-top", "text-indent"]
            .into_iter()
            .any(is_far)
            || (is_positioned && ["left", "right", "top"].into_iter().any(is_far))
    }

    /// Returns true if the element has no room and cuts off its content, as an email's preheader
    /// does. `mso-hide` alone is not enough, since it also marks the buttons that every mail client
    /// but Outlook shows.
    fn is_clipped(&self) -> bool {
        let is_tiny = |name| self.pixels(name).is_some_and(|size| size <= 1.0);
        let has_no_room = ["height", "max-height", "width", "max-width"]
            .into_iter()
            .any(is_tiny);
        let is_padded = self.is_positive("padding-top") || self.is_positive("padding-bottom");
        let clips = self.get("overflow") == "hidden" || self.get("mso-hide") == "all";

        has_no_room && clips && !is_padded
    }

    fn is_positive(&self, name: &str) -> bool {
        self.pixels(name).is_some_and(|size| size > 0.0)
    }

    /// Returns true if an inline element is drawn apart from the text beside it.
    pub(super) fn is_set_apart(&self) -> bool {
        let sides = [
            "margin-left",
            "margin-right",
            "padding-left",
            "padding-right",
        ];

        sides.into_iter().any(|side| self.is_positive(side))
            || self.get("display").starts_with("inline-")
            || matches!(self.get("position"), "absolute" | "fixed" | "relative")
    }

    /// Returns the size of the element's font in pixels, if it sets one.
    pub(super) fn font_size(&self, inherited: f32) -> Option<f32> {
        let value = self.get("font-size");
        match (number(value), value) {
            (_, "" | "inherit" | "unset") => None,
            (_, "smaller") => Some(inherited / 1.2),
            (_, "larger") => Some(inherited * 1.2),
            (Some((factor, "em")), _) => Some(inherited * factor),
            (Some((percent, "%")), _) => Some(inherited * percent / 100.0),
            _ => Some(pixels(value).unwrap_or(PIXELS_PER_EM)),
        }
    }
}

/// Returns the size in a value of the `font` shorthand, such as `bold 700 12px/1.5 serif`.
fn size_in_font(value: &str) -> &str {
    let is_size = |word: &&str| number(word).is_some_and(|(n, unit)| n == 0.0 || !unit.is_empty());
    let before_height = value.split('/').next().unwrap_or(value);
    before_height
        .split_whitespace()
        .find(is_size)
        .unwrap_or(value)
}

/// Splits a value into its number and its unit.
fn number(value: &str) -> Option<(f32, &str)> {
    let digits = value.trim_end_matches(|c: char| c.is_ascii_alphabetic() || c == '%');
    Some((digits.parse().ok()?, &value[digits.len()..]))
}

/// Returns about how many pixels a length is.
fn pixels(value: &str) -> Option<f32> {
    let (number, unit) = number(value)?;
    Some(match unit {
        "" | "px" => number,
        "pt" => number * 4.0 / 3.0,
        "%" | "vw" | "vh" => number * 8.0,
        "in" | "cm" => number * 64.0,
        _ => number * PIXELS_PER_EM,
    })
}

pub(super) fn without_comments(mut css: &str) -> String {
    let mut kept = String::new();
    while let Some((before, comment)) = css.split_once("/*") {
        kept.push_str(before);
        css = comment.split_once("*/").map_or("", |(_, after)| after);
    }
    kept + css
}
