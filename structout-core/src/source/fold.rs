//! Folds text for searching, and maps positions in the result back to the text as it was written.
//!
//! Folding removes typesetting: it normalises Unicode, quotes, dashes, digits and white space, and
//! rejoins words and identifiers that the end of a line divides, also in a quoted email. It keeps letter case.

use std::collections::HashSet;
use std::iter::Peekable;
use std::ops::Range;

use icu_normalizer::ComposingNormalizerBorrowed as Normalizer;

use super::unicode::{ascii_digit, is_attached, is_invisible, is_letter, is_unspaced};

const SOFT_HYPHEN: char = '\u{ad}';
/// How many letters before a hyphen are compared to recognise a hyphenated word.
const MAX_WORD_CHARS: usize = 40;
/// How many accents, at four bytes each, are normalised with one letter. Normalising sorts them,
/// which is slow for thousands.
const MAX_ACCENTS: usize = 30;

/// A character, and its bytes in the text that it comes from.
pub(super) type SourceChar = (char, Range<usize>);

/// The words that a source hyphenates at the end of a line. Each is its first half, reversed, and
/// the first letter of its second half: `in-` and `voice` give `("ni", 'v')`.
pub(super) type HyphenatedWords = HashSet<(String, char)>;

/// How a space or a comma after a digit was written, which says whether it can group a number's
/// digits.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum DigitGap {
    /// A line break, a tab or several spaces, or a comma between two cells. These never group
    /// digits.
    Apart,
    /// A plain space or a full-width comma, which may group digits or separate two numbers.
    Loose,
    /// A no-break or thin space, or an ASCII comma, which is taken to group digits.
    Tight,
}

/// A range of the folded text that does not map byte for byte to the written text.
struct Edit {
    folded: Range<usize>,
    written: Range<usize>,
}

/// The folded text of all the sources. Each run of white space is one space in it, and a line break
/// occurs only between two sources.
#[derive(Default)]
pub(super) struct Folded {
    pub(super) text: String,
    /// The edits in order. Between two of them, folded and written offsets advance together.
    edits: Vec<Edit>,
    /// The kind of each space, delimiter or full-width comma that follows a digit, by its offset in
    /// `text`.
    digit_gaps: Vec<(usize, DigitGap)>,
    /// The hyphenated words that were found while folding, for a second pass to rejoin.
    pub(super) hyphenated: HyphenatedWords,
}

/// Returns the characters of `text`, which starts at the position `base`.
pub(super) fn characters(text: &str, base: usize) -> impl Iterator<Item = SourceChar> {
    text.char_indices()
        .map(move |(offset, c)| (c, base + offset..base + offset + c.len_utf8()))
}

/// Returns the characters of `json` with its escapes decoded. It starts at the position `base`.
pub(super) fn unescaped(json: &str, base: usize) -> impl Iterator<Item = SourceChar> {
    let mut offset = 0;
    std::iter::from_fn(move || {
        let first = json[offset..].chars().next()?;
        // An escape has two bytes, or six, or twelve for a surrogate pair.
        let escape = |length: usize| {
            let literal = format!("\"{}\"", json.get(offset..offset + length)?);
            Some((serde_json::from_str::<char>(&literal).ok()?, length))
        };
        let read = if first == '\\' {
            [2, 6, 12].into_iter().find_map(escape)
        } else {
            None
        };
        let (c, length) = read.unwrap_or((first, first.len_utf8()));
        offset += length;
        Some((c, base + offset - length..base + offset))
    })
}

/// Folds a short text such as a quote, and keeps no mapping to its written positions.
pub(super) fn fold(text: &str, hyphenated: &HyphenatedWords) -> String {
    let mut folded = Folded::default();
    folded.append(characters(text, 0), hyphenated, &[]);
    folded.text
}

/// Appends the folded form of the character `first` and its accents to `out`.
///
/// Letters, `…` and the small, full-width and half-width forms get Unicode's compatibility form
/// (NFKC). Other signs do not, since `10²` is not `102`.
fn normalize_cluster(cluster: &str, first: char, out: &mut String) {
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
        _ if c.is_numeric() => ascii_digit(c).unwrap_or(c),
        _ => c,
    }));
}

/// The run of white space since the last visible character.
struct Whitespace {
    /// What the run means if it follows a digit.
    kind: DigitGap,
    has_line_break: bool,
}

impl Whitespace {
    /// Returns the run that `c` starts, or that it continues if there is an `earlier` part.
    fn extended(earlier: Option<Self>, c: char) -> Self {
        let kind = match c {
            _ if earlier.is_some() => DigitGap::Apart,
            ' ' => DigitGap::Loose,
            '\u{a0}' | '\u{2007}' | '\u{2009}' | '\u{202f}' => DigitGap::Tight,
            _ => DigitGap::Apart,
        };
        let has_line_break =
            matches!(c, '\n'..='\r') || earlier.is_some_and(|run| run.has_line_break);
        Self {
            kind,
            has_line_break,
        }
    }
}

/// Sets `cluster` to `first` and the accents that follow it in `rest`, and extends `range` over
/// them.
fn read_cluster(
    first: char,
    range: &mut Range<usize>,
    rest: &mut Peekable<impl Iterator<Item = SourceChar>>,
    cluster: &mut String,
) {
    cluster.clear();
    cluster.push(first);
    while let Some((accent, accent_range)) =
        rest.next_if(|(next, _)| is_attached(*next) && cluster.len() < MAX_ACCENTS * 4)
    {
        if !is_invisible(accent) {
            cluster.push(accent);
        }
        range.end = accent_range.end;
    }
}

/// Returns true if `text` ends in the start of an identifier, such as `INV-`, `415-555-` or
/// `A/2026/`. A blood group such as `AB-` and an amount such as `1.50-` or `500/-` are none.
pub(super) fn starts_identifier(text: &str) -> bool {
    let is_part = |c: char| c.is_ascii_uppercase() || c.is_ascii_digit() || "-/".contains(c);
    let last = text.chars().rev().take(MAX_WORD_CHARS);
    let (head, word) = text.split_at(text.len() - last.take_while(|c| is_part(*c)).count());
    let groups = word.get(..word.len().saturating_sub(1)).unwrap_or_default();

    let is_prefix = (3..=4).contains(&groups.len());
    let ends_amount = matches!(head.as_bytes(), [.., b'0'..=b'9', b'.' | b',']);
    groups.ends_with(char::is_alphanumeric)
        && !(head.ends_with(is_letter) || ends_amount)
        && (is_prefix || groups.contains(|c: char| c.is_ascii_digit()))
}

impl Folded {
    /// Folds and adds one source. A word in `hyphenated` loses its hyphen wherever it stands, so
    /// that it is the same on one line and on two. `delimiters` are the positions of the commas
    /// that separate cells, in order.
    pub(super) fn append(
        &mut self,
        written: impl Iterator<Item = SourceChar>,
        hyphenated: &HyphenatedWords,
        delimiters: &[usize],
    ) {
        let source_start = self.text.len();
        let mut written = written.peekable();
        let mut cluster = String::new();
        let mut piece = String::new();
        let mut whitespace = None;
        let mut read_to = 0;
        let mut after_hyphen = false;

        while let Some((c, mut range)) = written.next() {
            if c.is_whitespace() {
                whitespace = Some(Whitespace::extended(whitespace, c));
                continue;
            }
            // The marks before the lines of a quoted email are their margin.
            let starts_line = self.text.len() == source_start
                || whitespace.as_ref().is_some_and(|run| run.has_line_break);
            if c == '>'
                && starts_line
                && matches!(written.peek(), Some((' ' | '>' | '\r' | '\n', _)))
            {
                continue;
            }
            // A soft hyphen shows only at the end of a line.
            let is_shown = c == SOFT_HYPHEN && matches!(written.peek(), Some(('\n' | '\r', _)));
            if is_invisible(c) && !is_shown {
                continue;
            }

            read_cluster(c, &mut range, &mut written, &mut cluster);
            piece.clear();
            if cluster.is_ascii() {
                piece.push(c);
            } else {
                normalize_cluster(&cluster, c, &mut piece);
            }
            let first = piece.chars().next().unwrap_or(c);

            // White space is dropped at the start of a source, and inside a rejoined word or
            // identifier.
            let mut space = whitespace.take();
            if self.text.len() == source_start {
                space = None;
                self.start_source(range.start);
            } else if is_letter(first) && self.text.ends_with('-') {
                let ends_line =
                    after_hyphen && space.as_ref().is_some_and(|run| run.has_line_break);
                if self.rejoin(first, ends_line, hyphenated) {
                    space = None;
                }
            } else if first.is_ascii_digit() && (after_hyphen || self.text.ends_with('/')) {
                space.take_if(|run| run.has_line_break && starts_identifier(&self.text));
            }
            self.push_space(space, read_to..range.start, first);

            if c == '，' {
                self.note_digit_gap(DigitGap::Loose);
            } else if c == ',' && delimiters.binary_search(&range.start).is_ok() {
                self.note_digit_gap(DigitGap::Apart);
            }
            read_to = range.end;
            after_hyphen = matches!(c, '-' | '‐' | SOFT_HYPHEN);
            self.push(&piece, range);
        }
    }

    /// Maps the end of the folded text to `written`, the position of a source's first character.
    fn start_source(&mut self, written: usize) {
        let end = self.text.len();
        self.edits.push(Edit {
            folded: end..end,
            written: written..written,
        });
    }

    /// Adds one space for the `written` range before the character `next`. It adds none if that
    /// range has no white space, or is next to a script without spaces.
    fn push_space(&mut self, space: Option<Whitespace>, written: Range<usize>, next: char) {
        match space {
            Some(space) if !is_unspaced(next) && !self.text.ends_with(is_unspaced) => {
                self.note_digit_gap(space.kind);
                self.push(" ", written);
            }
            _ => self.skip_to(written.end),
        }
    }

    /// Adds the line break that separates this source from the next.
    pub(super) fn end_source(&mut self) {
        self.text.push('\n');
    }

    /// Removes the hyphen that the text ends in if its word is one of `hyphenated`, and then
    /// returns true. Any other word whose hyphen `ends_line` is noted for the next pass.
    fn rejoin(&mut self, next: char, ends_line: bool, hyphenated: &HyphenatedWords) -> bool {
        if !ends_line && hyphenated.is_empty() {
            return false;
        }

        let hyphen = self.text.len() - 1;
        let half = self.text[..hyphen]
            .chars()
            .rev()
            .take_while(|c| is_letter(*c))
            .take(MAX_WORD_CHARS);
        let word = (half.collect::<String>(), next);

        let is_known = hyphenated.contains(&word);
        if is_known {
            self.text.truncate(hyphen);
            self.edits.pop_if(|edit| edit.folded.end > hyphen);
        } else if ends_line && !word.0.is_empty() {
            self.hyphenated.insert(word);
        }
        is_known
    }

    /// Records the kind of the separator that comes next, if the text ends in a digit.
    fn note_digit_gap(&mut self, kind: DigitGap) {
        if self.text.ends_with(|c: char| c.is_ascii_digit()) {
            self.digit_gaps.push((self.text.len(), kind));
        }
    }

    /// Records that the written text up to the position `written` has been left out.
    fn skip_to(&mut self, written: usize) {
        let offset = self.text.len();
        let so_far = self.written_start(offset);
        if so_far != written {
            self.edits.push(Edit {
                folded: offset..offset,
                written: so_far..written,
            });
        }
    }

    /// Appends `piece`, which is the folded form of the `written` range.
    fn push(&mut self, piece: &str, written: Range<usize>) {
        let offset = self.text.len();
        if piece.len() != written.len() || piece.chars().nth(1).is_some() {
            self.edits.push(Edit {
                folded: offset..offset + piece.len(),
                written,
            });
        }
        self.text.push_str(piece);
    }

    /// Returns the kind of the separator at `offset`, which follows a digit. An ASCII comma that is
    /// no delimiter is not recorded, and so is `Tight`.
    pub(super) fn digit_gap_at(&self, offset: usize) -> DigitGap {
        self.digit_gaps
            .binary_search_by_key(&offset, |(offset, _)| *offset)
            .map_or(DigitGap::Tight, |found| self.digit_gaps[found].1)
    }

    /// Returns where something was left out, such as a hyphen or a space between Chinese
    /// characters. Each item is an offset in the folded text, and the written range that is missing
    /// there.
    pub(super) fn omissions(&self) -> impl Iterator<Item = (usize, Range<usize>)> {
        let omits = |edit: &&Edit| edit.folded.is_empty() && !edit.written.is_empty();
        self.edits
            .iter()
            .filter(omits)
            .map(|edit| (edit.folded.start, edit.written.clone()))
    }

    /// Returns the last edit that starts before `offset`.
    fn edit_before(&self, offset: usize) -> Option<&Edit> {
        let starts_before = |edit: &Edit| edit.folded.start < offset;
        match self.edits.last() {
            Some(last) if starts_before(last) => Some(last),
            _ => self.edits[..self.edits.partition_point(starts_before)].last(),
        }
    }

    /// Returns the written position of a range that starts at `offset` in the folded text.
    pub(super) fn written_start(&self, offset: usize) -> usize {
        match self.edit_before(offset + 1) {
            Some(edit) if offset < edit.folded.end => edit.written.start,
            Some(edit) => edit.written.end + offset - edit.folded.end,
            None => offset,
        }
    }

    /// Returns the written position of the end of a range that ends at `offset` in the folded text.
    pub(super) fn written_end(&self, offset: usize) -> usize {
        self.edit_before(offset).map_or(offset, |edit| {
            edit.written.end + offset.saturating_sub(edit.folded.end)
        })
    }

    /// Returns roughly the range of the folded text that a `written` range gave.
    pub(super) fn to_folded(&self, written: &Range<usize>) -> Range<usize> {
        let folded = |offset: usize| {
            let passed = self
                .edits
                .partition_point(|edit| edit.written.end <= offset);
            let near = self.edits[..passed].last().map_or(offset, |edit| {
                edit.folded.end + offset.saturating_sub(edit.written.end)
            });
            (near..self.text.len())
                .find(|offset| self.text.is_char_boundary(*offset))
                .unwrap_or(self.text.len())
        };
        folded(written.start)..folded(written.end)
    }

    /// Returns the written range that gave a `range` of the folded text.
    pub(super) fn to_written(&self, range: &Range<usize>) -> Range<usize> {
        self.written_start(range.start)..self.written_end(range.end)
    }
}
