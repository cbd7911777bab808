//! Reads what stands around a number: the white space that folding hides, and the label before it.

use super::unicode::is_letter;
use super::{FoldedSource, Source};

/// The most characters before a number that are searched for its label.
const MAX_LABEL_CHARS: usize = 48;
/// The words that may stand between a label and its number.
const FILLERS: &str = "code applied amount";
/// The words after which a label names something else, as in "total after discount".
const PREPOSITIONS: &str = "after before with without nach vor";

/// How the white space between two words was written.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Gap {
    None,
    Space,
    /// A tab or several spaces.
    Column,
    /// A line break, or the start or the end of the source.
    Line,
}

/// Returns true if `word` is one of the `words`, which spaces divide, in any letter case.
pub(super) fn is_one_of(word: &str, words: &str) -> bool {
    let word = word.to_lowercase();
    words.split(' ').any(|known| known == word)
}

impl FoldedSource<'_> {
    /// Returns the gap that starts at `offset` in the folded text.
    pub(super) fn gap_after(&self, offset: usize) -> Gap {
        match self.folded.text.as_bytes().get(offset) {
            None | Some(b'\n') => return Gap::Line,
            Some(b' ') => {}
            Some(_) => return Gap::None,
        }

        let Source { text, start, .. } = self.written;
        let range = self.folded.to_written(&(offset..offset + 1));
        let bytes = range.start.saturating_sub(*start)..range.end.saturating_sub(*start);
        let written = text.get(bytes).unwrap_or(" ");
        // A tool's result may have its line break as a JSON escape.
        if written.contains(['\n', '\r']) || written.contains("\\n") {
            Gap::Line
        } else if written == "\t" || written.chars().nth(1).is_some() {
            Gap::Column
        } else {
            Gap::Space
        }
    }

    /// Returns the gap that ends at `offset` in the folded text.
    pub(super) fn gap_before(&self, offset: usize) -> Gap {
        offset
            .checked_sub(1)
            .map_or(Gap::Line, |last| self.gap_after(last))
    }

    /// Returns the last word before `offset` on its line. Numbers, rates and codes are passed over.
    pub(super) fn label(&self, offset: usize) -> &str {
        let before = &self.folded.text[..offset];
        let last = before.char_indices().rev().take(MAX_LABEL_CHARS);
        let line = last.take_while(|(at, _)| self.gap_after(*at) != Gap::Line);
        let start = line.last().map_or(offset, |(at, _)| at);

        let mut words = before[start..]
            .rsplit(|c: char| !c.is_alphanumeric())
            .filter(|word| !word.is_empty() && word.chars().all(is_letter))
            .filter(|word| !is_one_of(word, FILLERS));
        let label = words.next().unwrap_or_default();
        match words.next() {
            Some(word) if is_one_of(word, PREPOSITIONS) => "",
            _ => label,
        }
    }
}
