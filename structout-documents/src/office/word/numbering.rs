//! Counts the items of lists, whose numbers are not stored, and writes their markers.

use std::collections::HashMap;
use std::rc::Rc;

use roxmltree::Node;

use crate::error::{DocumentError, Result};
use crate::limits::MAX_TEXT_BYTES;
use crate::office::xml;

/// How many levels a list has.
const LEVELS: usize = 9;
/// The most characters of a marker's template that are read.
const MAX_TEMPLATE_CHARS: usize = 255;
/// The greatest number that is written in letters or Roman numerals.
const MAX_NUMERAL: u32 = 3999;

struct Level {
    start: u32,
    format: String,
    /// The marker, in which `%1` stands for the number of the first level.
    template: String,
    /// Whether the numbers of all levels are written in digits in this level's marker.
    is_legal: bool,
    /// An item of one of the first so many levels restarts this level.
    restart_after: usize,
}

type Levels = [Option<Rc<Level>>; LEVELS];

struct List {
    /// The id of the abstract numbering. The lists that share one count on from each other.
    definition: u32,
    levels: Levels,
    /// The number at which this list's first item of each level restarts the count.
    restarts: [Option<u32>; LEVELS],
}

pub(super) struct Numbering {
    lists: HashMap<u32, List>,
    /// The last number of each level, by the id of the abstract numbering.
    counters: HashMap<u32, [Option<u32>; LEVELS]>,
    /// The size of all markers so far. A short reference can stand for a long marker.
    marker_bytes: usize,
}

impl Numbering {
    pub(super) fn new(root: Node) -> Self {
        let definitions = definitions(root);
        let lists = xml::children(root, "num").filter_map(|node| {
            let (definition, levels) =
                definitions.get(&xml::parse_value(node, "abstractNumId")?)?;
            Some((
                xml::parse_attribute(node, "numId")?,
                List::new(node, *definition, levels.clone()),
            ))
        });
        Self {
            lists: lists.collect(),
            counters: HashMap::new(),
            marker_bytes: 0,
        }
    }

    /// Counts an item at level `index` of a list, and returns its marker if it shows one.
    pub(super) fn next_marker(&mut self, list: u32, index: usize) -> Result<Option<String>> {
        let Some(list) = self.lists.get_mut(&list) else {
            return Ok(None);
        };
        let Some(Some(level)) = list.levels.get(index).cloned() else {
            return Ok(None);
        };

        let counters = self.counters.entry(list.definition).or_default();
        list.count(index, counters);
        let marker = list.marker(&level, counters);

        self.marker_bytes += marker.len();
        if self.marker_bytes > MAX_TEXT_BYTES {
            return Err(DocumentError::too_large(format!(
                "{} MiB of text",
                MAX_TEXT_BYTES >> 20
            )));
        }
        Ok((!marker.is_empty()).then_some(marker))
    }
}

/// Returns each abstract numbering by its id. One that refers to a list style has the id and
/// the levels of the one that defines the style.
fn definitions(root: Node) -> HashMap<u32, (u32, Levels)> {
    let nodes = || {
        xml::children(root, "abstractNum")
            .filter_map(|node| Some((xml::parse_attribute(node, "abstractNumId")?, node)))
    };

    let mut definitions = HashMap::new();
    let mut by_style = HashMap::new();
    for (id, node) in nodes() {
        let mut levels = Levels::default();
        set_levels(node, &mut levels);
        if let Some(style) = xml::value(node, "styleLink") {
            by_style.insert(style, (id, levels.clone()));
        }
        definitions.insert(id, (id, levels));
    }

    for (id, node) in nodes() {
        if let Some(linked) = xml::value(node, "numStyleLink").and_then(|style| by_style.get(style))
        {
            definitions.insert(id, linked.clone());
        }
    }
    definitions
}

fn set_levels(parent: Node, levels: &mut Levels) {
    for node in xml::children(parent, "lvl") {
        let Some(index) = level_index(node) else {
            continue;
        };

        let template = xml::value(node, "lvlText").unwrap_or_default();
        levels[index] = Some(Rc::new(Level {
            start: xml::parse_value(node, "start").unwrap_or(0),
            format: xml::value(node, "numFmt").unwrap_or_default().to_owned(),
            template: template.chars().take(MAX_TEMPLATE_CHARS).collect(),
            is_legal: xml::flag(node, "isLgl") == Some(true),
            restart_after: xml::parse_value(node, "lvlRestart").unwrap_or(index),
        }));
    }
}

fn level_index(node: Node) -> Option<usize> {
    xml::parse_attribute(node, "ilvl").filter(|index| *index < LEVELS)
}

impl List {
    fn new(node: Node, definition: u32, mut levels: Levels) -> Self {
        let mut restarts = [None; LEVELS];
        for change in xml::children(node, "lvlOverride") {
            set_levels(change, &mut levels);
            if let Some(index) = level_index(change) {
                restarts[index] = xml::parse_value(change, "startOverride");
            }
        }
        Self {
            definition,
            levels,
            restarts,
        }
    }

    fn count(&mut self, item_index: usize, counters: &mut [Option<u32>; LEVELS]) {
        for (index, level) in self.levels.iter().enumerate() {
            let Some(level) = level else { continue };
            let counter = &mut counters[index];

            if index <= item_index {
                // A higher level that has had no item yet stands at its first number.
                let step = u32::from(index == item_index);
                let next = counter.map_or(level.start, |last| last.saturating_add(step));
                *counter = Some(self.restarts[index].take().unwrap_or(next));
            } else if item_index < level.restart_after {
                *counter = None;
            }
        }
    }

    fn marker(&self, level: &Level, counters: &[Option<u32>; LEVELS]) -> String {
        if level.format == "bullet" {
            return "-".to_owned();
        }

        let mut marker = level.template.clone();
        for (index, counter) in counters.iter().enumerate() {
            let text = match (&self.levels[index], counter) {
                (Some(own), Some(number)) if level.is_legal && own.format != "decimalZero" => {
                    number.to_string()
                }
                (Some(own), Some(number)) => numeral(*number, &own.format),
                _ => String::new(),
            };
            marker = marker.replace(&format!("%{}", index + 1), &text);
        }
        marker.trim().to_owned()
    }
}

/// Returns a number in a list's format. Formats in words or other scripts give digits.
fn numeral(number: u32, format: &str) -> String {
    match format {
        "none" | "bullet" => String::new(),
        "decimalZero" => format!("{number:02}"),
        "lowerLetter" => letters(number),
        "upperLetter" => letters(number).to_uppercase(),
        "lowerRoman" => roman(number),
        "upperRoman" => roman(number).to_uppercase(),
        _ => number.to_string(),
    }
}

/// Returns a number as Word's letters, which go on from `z` with `aa` and `bb`.
fn letters(number: u32) -> String {
    if !(1..=MAX_NUMERAL).contains(&number) {
        return number.to_string();
    }

    let letter = char::from(b'a' + ((number - 1) % 26) as u8);
    letter.to_string().repeat(number.div_ceil(26) as usize)
}

pub(super) fn roman(mut number: u32) -> String {
    const VALUES: [u32; 13] = [1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1];
    const SIGNS: [&str; 13] = [
        "m", "cm", "d", "cd", "c", "xc", "l", "xl", "x", "ix", "v", "iv", "i",
    ];
    if !(1..=MAX_NUMERAL).contains(&number) {
        return number.to_string();
    }

    let mut text = String::new();
    for (value, sign) in VALUES.into_iter().zip(SIGNS) {
        text += &sign.repeat((number / value) as usize);
        number %= value;
    }
    text
}
