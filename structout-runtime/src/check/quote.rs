use std::borrow::Cow;
use std::sync::OnceLock;

/// The texts that `quoted` fields may cite.
#[derive(Default)]
pub(crate) struct Sources<'a> {
    pub(crate) texts: Vec<Cow<'a, str>>,
    marked: OnceLock<Vec<String>>,
    /// A bit for each control character that occurs.
    controls: OnceLock<u32>,
}

impl<'a> Sources<'a> {
    pub(crate) fn new(texts: Vec<Cow<'a, str>>) -> Self {
        Self { texts, ..Self::default() }
    }

    pub(super) fn have_control(&self, control: u8) -> bool {
        let bit = |byte: u8| 1_u32.checked_shl(byte.into()).unwrap_or(0);
        let bytes = self.texts.iter().flat_map(|text| text.bytes());
        self.controls.get_or_init(|| bytes.fold(0, |all, byte| all | bit(byte))) & bit(control) != 0
    }

    pub(crate) fn contain(&self, quote: &str) -> bool {
        let quote = mark(quote);
        let sources = self.marked.get_or_init(|| self.texts.iter().map(|text| mark(text)).collect());
        !quote.is_empty() && sources.iter().any(|source| source.contains(&quote))
    }
}

/// Folds white space and puts a tab at both ends of each run of ASCII letters and digits. One plain search
/// then finds exactly the matches that split no run.
fn mark(text: &str) -> String {
    let mut marked = String::with_capacity(text.len() * 3 / 2);
    for word in text.split_whitespace() {
        if !marked.is_empty() {
            marked.push(' ');
        }
        let mut in_run = false;
        for c in word.chars() {
            if c.is_ascii_alphanumeric() != in_run {
                in_run = !in_run;
                marked.push('\t');
            }
            marked.push(c);
        }
        if in_run {
            marked.push('\t');
        }
    }
    marked
}
