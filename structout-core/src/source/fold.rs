//! Text without its typesetting, and the way back to where each part was written.

use std::collections::HashSet;
use std::ops::Range;

use icu_normalizer::ComposingNormalizerBorrowed as Normalizer;

use super::script::{digit, is_attached, is_invisible, is_letter, is_unspaced};

const SOFT_HYPHEN: char = '\u{ad}';
const LONGEST_WORD: usize = 40;
/// Normalising sorts a letter's accents, which is slow for thousands of them.
const MOST_ACCENTS: usize = 30;

/// A character, and its bytes in the text that it comes from.
pub(super) type Written = (char, Range<usize>);

/// The words that a source breaks at the end of a line: the first half, and the letter after it.
pub(super) type Broken = HashSet<(String, char)>;

/// How a space or a comma after a digit was written, which says whether it can group a number's digits.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Joint {
    /// A line break, a tab or several spaces.
    Apart,
    /// A plain space or a full-width comma, which may do either.
    Loose,
    Tight,
}

/// A stretch of the folded text that is not byte for byte what was written.
struct Edit {
    folded: Range<usize>,
    written: Range<usize>,
}

/// White space is one space, and only a gap between two sources is a line break.
#[derive(Default)]
pub(super) struct Folded {
    pub(super) text: String,
    edits: Vec<Edit>,
    joints: Vec<(usize, Joint)>,
    pub(super) broken: Broken,
}

pub(super) fn characters(text: &str, base: usize) -> impl Iterator<Item = Written> {
    text.char_indices()
        .map(move |(at, c)| (c, base + at..base + at + c.len_utf8()))
}

/// The characters of JSON, with its escapes read.
pub(super) fn unescaped(json: &str, base: usize) -> impl Iterator<Item = Written> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let first = json[at..].chars().next()?;
        // An escape has two bytes, or six, or twelve for a surrogate pair.
        let escape = |length: usize| {
            let read = serde_json::from_str::<char>(&format!("\"{}\"", json.get(at..at + length)?));
            Some((read.ok()?, length))
        };
        let read = if first == '\\' {
            [2, 6, 12].into_iter().find_map(escape)
        } else {
            None
        };
        let (c, length) = read.unwrap_or((first, first.len_utf8()));
        at += length;
        Some((c, base + at - length..base + at))
    })
}

pub(super) fn fold(text: &str, broken: &Broken) -> String {
    let mut folded = Folded::default();
    folded.append(characters(text, 0), broken);
    folded.text
}

/// `10²` is not `102`, so of the signs that have a compatibility form, only the full-width ones get it.
fn plain(cluster: &str, first: char, out: &mut String) {
    let is_typeset = first.is_alphabetic()
        || matches!(first, '…' | '\u{fe50}'..='\u{fe6b}' | '\u{ff01}'..='\u{ffee}');
    let normalizer = if is_typeset {
        Normalizer::new_nfkc()
    } else {
        Normalizer::new_nfc()
    };
    out.extend(normalizer.normalize(cluster).chars().map(|c| match c {
        '‘' | '’' | '‚' | '‛' | '′' | 'ʼ' | '‹' | '›' => '\'',
        '“' | '”' | '„' | '‟' | '″' | '«' | '»' => '"',
        '‐'..='―' | '−' | SOFT_HYPHEN => '-',
        '٫' => '.',
        '٬' => ',',
        _ if c.is_numeric() => digit(c).unwrap_or(c),
        _ => c,
    }));
}

/// The white space since the last character.
struct Gap {
    joint: Joint,
    has_line_break: bool,
}

impl Folded {
    /// Adds one source. A word in `broken` loses its hyphen wherever it stands, so that all its spellings are one.
    pub(super) fn append(&mut self, written: impl Iterator<Item = Written>, broken: &Broken) {
        let (mut written, start) = (written.peekable(), self.text.len());
        let (mut cluster, mut piece, mut gap) = (String::new(), String::new(), None::<Gap>);
        let (mut read_to, mut after_hyphen) = (0, false);
        while let Some((c, mut range)) = written.next() {
            if c.is_whitespace() {
                let joint = match c {
                    ' ' if gap.is_none() => Joint::Loose,
                    '\u{a0}' | '\u{2007}' | '\u{2009}' | '\u{202f}' if gap.is_none() => {
                        Joint::Tight
                    }
                    _ => Joint::Apart,
                };
                let has_line_break =
                    matches!(c, '\n'..='\r') || gap.is_some_and(|gap| gap.has_line_break);
                gap = Some(Gap {
                    joint,
                    has_line_break,
                });
                continue;
            }
            let is_shown = c == SOFT_HYPHEN
                && written
                    .peek()
                    .is_some_and(|(next, _)| matches!(next, '\n' | '\r'));
            if is_invisible(c) && !is_shown {
                continue;
            }
            cluster.clear();
            cluster.push(c);
            while let Some((accent, more)) =
                written.next_if(|(next, _)| is_attached(*next) && cluster.len() < MOST_ACCENTS * 4)
            {
                cluster.extend(Some(accent).filter(|accent| !is_invisible(*accent)));
                range.end = more.end;
            }
            piece.clear();
            if cluster.is_ascii() {
                piece.push(c)
            } else {
                plain(&cluster, c, &mut piece)
            }
            let first = piece.chars().next().unwrap_or(c);

            let mut gap = gap.take().filter(|_| self.text.len() > start);
            if self.text.len() == start {
                self.edits.push(Edit {
                    folded: start..start,
                    written: range.start..range.start,
                });
            } else if is_letter(first) && self.text.ends_with('-') {
                let ends_line = after_hyphen && gap.as_ref().is_some_and(|gap| gap.has_line_break);
                if self.rejoin(first, ends_line, broken) {
                    gap = None;
                }
            }
            match gap.filter(|_| !is_unspaced(first) && !self.text.ends_with(is_unspaced)) {
                Some(gap) => {
                    self.note_joint(gap.joint);
                    self.push(" ", read_to..range.start);
                }
                None => self.skip_to(range.start),
            }
            if c == '，' {
                self.note_joint(Joint::Loose);
            }
            (read_to, after_hyphen) = (range.end, matches!(c, '-' | '‐' | SOFT_HYPHEN));
            self.push(&piece, range);
        }
    }

    pub(super) fn end_source(&mut self) {
        self.text.push('\n');
    }

    /// Takes back the hyphen that the text ends in, if it is one that breaks a word.
    fn rejoin(&mut self, next: char, ends_line: bool, broken: &Broken) -> bool {
        if !ends_line && broken.is_empty() {
            return false;
        }
        let hyphen = self.text.len() - 1;
        let half = self.text[..hyphen]
            .chars()
            .rev()
            .take_while(|c| is_letter(*c))
            .take(LONGEST_WORD);
        let word = (half.collect::<String>(), next);
        let is_broken = broken.contains(&word);
        if is_broken {
            self.text.truncate(hyphen);
            self.edits.pop_if(|edit| edit.folded.end > hyphen);
        } else if ends_line && !word.0.is_empty() {
            self.broken.insert(word);
        }
        is_broken
    }

    fn note_joint(&mut self, joint: Joint) {
        if self.text.ends_with(|c: char| c.is_ascii_digit()) {
            self.joints.push((self.text.len(), joint));
        }
    }

    fn skip_to(&mut self, written: usize) {
        let (at, so_far) = (self.text.len(), self.start(self.text.len()));
        if so_far != written {
            self.edits.push(Edit {
                folded: at..at,
                written: so_far..written,
            });
        }
    }

    fn push(&mut self, piece: &str, written: Range<usize>) {
        let at = self.text.len();
        if piece.len() != written.len() || piece.chars().nth(1).is_some() {
            self.edits.push(Edit {
                folded: at..at + piece.len(),
                written,
            });
        }
        self.text.push_str(piece);
    }

    pub(super) fn joint(&self, at: usize) -> Joint {
        self.joints
            .binary_search_by_key(&at, |(at, _)| *at)
            .map_or(Joint::Tight, |found| self.joints[found].1)
    }

    /// The places where something was left out, such as a hyphen or a space between Chinese characters.
    pub(super) fn omissions(&self) -> impl Iterator<Item = (usize, Range<usize>)> {
        let omits = |edit: &&Edit| edit.folded.is_empty() && !edit.written.is_empty();
        self.edits
            .iter()
            .filter(omits)
            .map(|edit| (edit.folded.start, edit.written.clone()))
    }

    /// The last edit that starts before `at`.
    fn edit_before(&self, at: usize) -> Option<&Edit> {
        match self.edits.last() {
            Some(last) if last.folded.start < at => Some(last),
            _ => self.edits[..self.edits.partition_point(|edit| edit.folded.start < at)].last(),
        }
    }

    /// Where the text that starts here was written.
    pub(super) fn start(&self, at: usize) -> usize {
        match self.edit_before(at + 1) {
            Some(edit) if at < edit.folded.end => edit.written.start,
            Some(edit) => edit.written.end + at - edit.folded.end,
            None => at,
        }
    }

    pub(super) fn end(&self, at: usize) -> usize {
        self.edit_before(at).map_or(at, |edit| {
            edit.written.end + at.saturating_sub(edit.folded.end)
        })
    }

    /// About the stretch of the folded text that a written one gave.
    pub(super) fn around(&self, written: &Range<usize>) -> Range<usize> {
        let folded = |at: usize| {
            let edit =
                self.edits[..self.edits.partition_point(|edit| edit.written.end <= at)].last();
            let near = edit.map_or(at, |edit| {
                edit.folded.end + at.saturating_sub(edit.written.end)
            });
            (near..self.text.len())
                .find(|at| self.text.is_char_boundary(*at))
                .unwrap_or(self.text.len())
        };
        folded(written.start)..folded(written.end)
    }

    pub(super) fn written(&self, range: &Range<usize>) -> Range<usize> {
        self.start(range.start)..self.end(range.end)
    }
}
