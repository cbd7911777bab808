//! The text of a paragraph as it is built, in which a raised or lowered digit joins no number.

use super::blocks::Block;
use super::styles::{RunProperties, Script};
use crate::output::STRIKE;

#[derive(Default)]
pub(in crate::office) struct Line {
    pub(in crate::office) text: String,
    /// The text boxes and objects that are anchored in the paragraph, and are written after it.
    pub(super) anchored: Vec<Block>,
    /// The script that the text ends in.
    script: Script,
}

impl Line {
    /// Appends a run's text, so that 100² reads as `100^2`, but 1ˢᵗ as `1st` and H₂O as `H2O`.
    pub(in crate::office) fn push(&mut self, text: &str, run: RunProperties) {
        let script = run.script.unwrap_or_default();
        if text.is_empty() {
            return;
        }

        let is_number = text.starts_with(|c: char| c.is_numeric() || matches!(c, '+' | '-' | '−'));
        let is_separator = script != Script::Baseline && text.starts_with(['.', ',']);
        if script != self.script && (is_number || is_separator) {
            let follows_digit = self.text.ends_with(char::is_numeric);
            self.text.push_str(match script {
                Script::Superscript => "^",
                Script::Raised if follows_digit => "^",
                Script::Subscript if follows_digit => "_",
                Script::Baseline if follows_digit => " ",
                _ => "",
            });
        }

        self.script = script;
        if run.is_struck != Some(true) {
            self.text.push_str(text);
        } else if let Some(open) = self.text.strip_suffix(STRIKE) {
            // A word may be divided into several runs, which get one pair of marks.
            self.text.insert_str(open.len(), text);
        } else {
            self.text.extend([STRIKE, text, STRIKE]);
        }
    }

    /// Appends a mark such as a tab or a note's, which is in no script.
    pub(in crate::office) fn push_mark(&mut self, mark: &str) {
        if !mark.is_empty() {
            self.script = Script::Baseline;
            self.text.push_str(mark);
        }
    }
}
