//! Tells whether a quote is a part of an identifier or an email address that the end of a line or of
//! a table's cell divides. Two values may meet at such a place, so this is only a doubt.
//!
//! The checks read the text as it was written, since folding hides its lines and columns.

use super::fold::starts_identifier;
use super::identifier::JOINERS;

/// A longer quote is a passage, and no identifier or address.
const MAX_QUOTE_BYTES: usize = 100;
/// The words after which an email address stands, so that what follows them is no sentence's end.
const ADDRESS_WORDS: [&str; 7] = ["to", "at", "is", "contact", "email", "e-mail", "mail"];
/// The characters that stand between a table's cells.
const CELL_BORDERS: [char; 3] = ['|', '│', '\t'];
/// The length of the longest common ending of a domain, such as `info`.
const MAX_ENDING_LETTERS: usize = 4;

/// Returns true if the `quote` between these texts may be only a part of an identifier or an address.
pub(super) fn is_fragment(before: &str, quote: &str, after: &str) -> bool {
    if quote.len() > MAX_QUOTE_BYTES {
        return false;
    }
    let is_code = |word: &str| word.contains(|c: char| c.is_ascii_digit() || c == '@');
    let mut words = quote.split_whitespace();
    let first = words.next().unwrap_or_default();
    let last = words.next_back().unwrap_or(first);

    // In a list whose lines start with a hyphen, that is no part of an identifier.
    let is_listed = before.ends_with("\n-") && after.trim_start().starts_with('-');
    (is_code(first) && continues_line_above(before, first))
        || ((is_code(last) || last.chars().all(char::is_uppercase))
            && !is_listed
            && goes_on_below(last, after))
}

/// Returns true if `quote` has left out a hyphen of the identifier, the address or the double name that
/// was `written` on two lines. Only a word's hyphen may be typesetting.
pub(super) fn lacks_hyphen(written: &str, quote: &str) -> bool {
    let hyphens = |text: &str| text.matches(['-', '‐']).count();
    let has_inner_capital =
        || quote.contains(char::is_lowercase) && quote.chars().skip(1).any(char::is_uppercase);
    quote.len() <= MAX_QUOTE_BYTES
        && written.contains('\n')
        && (quote.contains(|c: char| c.is_ascii_digit() || c == '@') || has_inner_capital())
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
    let is_listed = mark == "-" && above.starts_with('-');
    if mark.chars().nth(1).is_none() && !is_listed && is_divided(above, &format!("{mark}{word}")) {
        return true;
    }

    // The line below a cell that ends in the middle of a value has the rest of that cell.
    let is_table = above.contains(CELL_BORDERS) || above.trim_start().contains("  ");
    let starts_cell = mark.is_empty()
        || lead.ends_with("  ")
        || lead.trim_end_matches(' ').ends_with(CELL_BORDERS);
    let mut cells = above.split(CELL_BORDERS).flat_map(|cell| cell.split("  "));
    is_table && starts_cell && cells.any(|cell| is_divided(cell.trim_end(), word))
}

/// Returns true if the `word`, which `after` follows, may go on in the line below.
fn goes_on_below(word: &str, after: &str) -> bool {
    let Some((rest, below)) = after.split_once('\n') else {
        return false;
    };
    let mark_length = rest.find(|c: char| c.is_whitespace() || CELL_BORDERS.contains(&c));
    let (mark, rest) = rest.split_at(mark_length.unwrap_or(rest.len()));
    if mark.chars().nth(1).is_some() {
        return false;
    }

    let word = format!("{word}{mark}");
    let ends_line = rest.trim().is_empty();
    let ends_cell =
        rest.starts_with("  ") || rest.trim_start_matches(' ').starts_with(CELL_BORDERS);
    let next = below
        .trim_start_matches(is_margin)
        .split(char::is_whitespace)
        .next();
    ((ends_line || ends_cell) && is_open_identifier(&word))
        || (ends_line && is_divided(&word, next.unwrap_or_default()))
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
        let is_handle = below.starts_with('@') && !rest.contains('.');
        return word.ends_with(char::is_alphanumeric) && is_lowercase(rest) && !is_handle;
    }

    let Some(name) = word.strip_suffix(['.', '_', '-']) else {
        return false;
    };
    if name.contains('@') {
        let is_ending = |label: &str| label.len() <= MAX_ENDING_LETTERS && is_lowercase(label);
        return !below.contains('@') && below.split('.').all(is_ending);
    }

    // A sentence often ends on the line above an address, so the name has to stand where one would.
    let label = last_word(above.strip_suffix(word).unwrap_or_default()).to_lowercase();
    let is_labelled = label.chars().all(is_margin)
        || label.ends_with([':', ','])
        || ADDRESS_WORDS.contains(&&*label);
    let is_name =
        name.starts_with('<') || label.ends_with(':') || (is_lowercase(name) && is_labelled);
    !name.is_empty() && (!word.ends_with('.') || is_name)
}

/// Returns true for the start of an identifier up to a joiner, such as `INV-2026-`. A number before
/// a hyphen is more likely negative.
fn is_open_identifier(word: &str) -> bool {
    word.strip_suffix(JOINERS).is_some_and(|stem| {
        let is_joined = stem.trim_end_matches(JOINERS).contains(JOINERS) && is_groups(stem);
        !stem.bytes().all(|byte| byte.is_ascii_digit()) && (is_joined || starts_identifier(word))
    })
}

/// Returns true if the text is groups of letters and digits with joiners between them, and no word.
fn is_groups(text: &str) -> bool {
    let has_digit = text.contains(|c: char| c.is_ascii_digit());
    let is_part = |c: char| c.is_ascii_uppercase() || (has_digit && c.is_ascii_alphanumeric());
    text.starts_with(is_part) && text.chars().all(|c| is_part(c) || JOINERS.contains(&c))
}

/// Returns true for what may stand before a line's text: its indent, and the marks of a quoted email.
fn is_margin(c: char) -> bool {
    matches!(c, ' ' | '\t' | '>')
}

fn last_word(text: &str) -> &str {
    text.split_whitespace().next_back().unwrap_or_default()
}
