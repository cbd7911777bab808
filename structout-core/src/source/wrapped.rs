//! Tells whether a quote is a part of an identifier or an email address that the end of a line or of
//! a table's cell divides. Two values may meet at such a place, so this is only a doubt.
//!
//! The checks read the text as it was written, since folding hides its lines and columns.

use std::ops::Range;

use super::fold::starts_identifier;
use super::identifier::JOINERS;

/// How many bytes on each side of a quote are read for the line above it or below it.
const MAX_CONTEXT_BYTES: usize = 400;
/// A longer quote is a passage, and no identifier or address.
const MAX_QUOTE_BYTES: usize = 100;
/// The words after which an email address stands, so that what follows them is no sentence's end.
const ADDRESS_WORDS: [&str; 5] = ["to", "at", "email", "e-mail", "mail"];
/// The length of the longest common ending of a domain, such as `info`.
const MAX_ENDING_LETTERS: usize = 4;

/// Returns true if the bytes in `range` of `text` may be only a part of an identifier or an address.
pub(super) fn is_fragment(text: &str, range: &Range<usize>) -> bool {
    let Some(quote) = text
        .get(range.clone())
        .filter(|quote| quote.len() <= MAX_QUOTE_BYTES)
    else {
        return false;
    };
    let is_code = |word: &str| word.contains(|c: char| c.is_ascii_digit() || c == '@');
    let mut words = quote.split_whitespace();
    let first = words.next().unwrap_or_default();
    let last = words.next_back().unwrap_or(first);

    let is_boundary = |offset: &usize| text.is_char_boundary(*offset);
    let start = (range.start.saturating_sub(MAX_CONTEXT_BYTES)..).find(is_boundary);
    let end = (range.end + MAX_CONTEXT_BYTES..text.len()).find(is_boundary);
    let before = &text[start.unwrap_or(range.start)..range.start];
    let after = &text[range.end..end.unwrap_or(text.len())];

    (is_code(first) && continues_line_above(before, first))
        || ((is_code(last) || last.chars().all(char::is_uppercase)) && goes_on_below(last, after))
}

/// Returns true if `quote` has left out a hyphen of the identifier that was `written` on two lines.
/// Only a word's hyphen may be typesetting.
pub(super) fn lacks_hyphen(written: &str, quote: &str) -> bool {
    let hyphens = |text: &str| text.matches(['-', '‐']).count();
    quote.len() <= MAX_QUOTE_BYTES
        && written.contains('\n')
        && quote.contains(|c: char| c.is_ascii_digit())
        && !quote.contains(char::is_whitespace)
        && hyphens(quote) < hyphens(written)
}

/// Returns true if the `word`, which follows `before`, may be the rest of a word on the line above.
fn continues_line_above(before: &str, word: &str) -> bool {
    let Some((above, lead)) = before.rsplit_once('\n') else {
        return false;
    };
    let above = above.rsplit('\n').next().unwrap_or_default().trim_end();

    let mark = lead.trim_start_matches(is_margin);
    if mark.chars().nth(1).is_none() && is_divided(above, &format!("{mark}{word}")) {
        return true;
    }

    // The line below a cell that ends in the middle of an identifier has the rest of that cell.
    let starts_cell = mark.is_empty()
        || lead.ends_with("  ")
        || lead.trim_end_matches(' ').ends_with(['|', '\t']);
    let cells = above.split(['|', '\t']).flat_map(|cell| cell.split("  "));
    let mut inner_cells = cells.collect::<Vec<_>>();
    inner_cells.pop();
    starts_cell
        && is_groups(word)
        && inner_cells
            .iter()
            .any(|cell| is_open_identifier(last_word(cell)))
}

/// Returns true if the `word`, which `after` follows, may go on in the line below.
fn goes_on_below(word: &str, after: &str) -> bool {
    let Some((rest, below)) = after.split_once('\n') else {
        return false;
    };
    let (mark, rest) = rest.split_at(rest.find([' ', '\t', '\r', '|']).unwrap_or(rest.len()));
    if mark.chars().nth(1).is_some() {
        return false;
    }

    let word = format!("{word}{mark}");
    if rest.trim().is_empty() {
        let next = below
            .trim_start_matches(is_margin)
            .split(char::is_whitespace)
            .next();
        return is_divided(&word, next.unwrap_or_default());
    }
    let ends_cell = rest.starts_with("  ") || rest.trim_start_matches(' ').starts_with(['|', '\t']);
    ends_cell && is_open_identifier(&word)
}

/// Returns true if the last word of the line `above` and the word `below` may be one.
fn is_divided(above: &str, below: &str) -> bool {
    let word = last_word(above);
    let below = below.trim_end_matches(['.', ',', ';', ':', ')', '>']);
    if word.contains('@') || below.contains('@') {
        return is_divided_address(above, below);
    }

    match below.strip_prefix(JOINERS) {
        Some(rest) => {
            let has_letters = word.contains(|c: char| c.is_ascii_uppercase());
            let is_code = word.contains(JOINERS) || has_letters;
            is_code
                && word.contains(|c: char| c.is_ascii_digit())
                && is_groups(word)
                && is_groups(rest)
        }
        None => is_open_identifier(word) && is_groups(below),
    }
}

/// Returns true if a line break next to a dot or an underscore may be within an email address.
fn is_divided_address(above: &str, below: &str) -> bool {
    let word = last_word(above);
    let is_lowercase = |text: &str| text.starts_with(char::is_lowercase);
    if let Some(rest) = below.strip_prefix(['.', '_', '@']) {
        return word.ends_with(char::is_alphanumeric) && is_lowercase(rest);
    }

    let Some(name) = word.strip_suffix(['.', '_']) else {
        return false;
    };
    if name.contains('@') {
        let is_ending = |label: &str| label.len() <= MAX_ENDING_LETTERS && is_lowercase(label);
        return !below.contains('@') && below.split('.').all(is_ending);
    }

    // A sentence often ends on the line above an address, so the name has to stand where one would.
    let label = last_word(above.strip_suffix(word).unwrap_or_default()).to_lowercase();
    let is_labelled =
        label.chars().all(is_margin) || label.ends_with(':') || ADDRESS_WORDS.contains(&&*label);
    is_lowercase(below) && (word.ends_with('_') || (is_lowercase(name) && is_labelled))
}

/// Returns true for the start of an identifier up to a joiner, such as `INV-2026-`. A number before
/// a hyphen is more likely negative.
fn is_open_identifier(word: &str) -> bool {
    word.strip_suffix(JOINERS).is_some_and(|stem| {
        !stem.bytes().all(|byte| byte.is_ascii_digit()) && starts_identifier(word)
    })
}

/// Returns true if the text is groups of capitals and digits, and joiners between them.
fn is_groups(text: &str) -> bool {
    let is_part = |c: char| c.is_ascii_uppercase() || c.is_ascii_digit();
    text.starts_with(is_part) && text.chars().all(|c| is_part(c) || JOINERS.contains(&c))
}

/// Returns true for what may stand before a line's text: its indent, and the marks of a quoted email.
fn is_margin(c: char) -> bool {
    matches!(c, ' ' | '\t' | '>')
}

fn last_word(text: &str) -> &str {
    text.split_whitespace().next_back().unwrap_or_default()
}
