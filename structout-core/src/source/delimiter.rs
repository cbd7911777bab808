//! Finds the commas that separate the cells of CSV or the items of JSON, which are never a part of
//! a number. It reads a source as it was written, since folded text has no lines.

/// One line, read as a row of CSV.
struct Row<'t> {
    line: &'t str,
    /// The offset of the line in its source.
    start: usize,
    /// The offsets in the line of the commas outside of quotation marks. It is empty if one of them
    /// is followed by a space, as in a sentence.
    commas: Vec<usize>,
}

/// Returns the offsets of the commas in `text` that are outside of quotation marks.
fn unquoted_commas(text: &str) -> Vec<usize> {
    let mut commas = Vec::new();
    let mut is_quoted = false;
    let mut bytes = text.bytes().enumerate();
    while let Some((offset, byte)) = bytes.next() {
        match byte {
            b'\\' if is_quoted => drop(bytes.next()),
            b'"' => is_quoted = !is_quoted,
            b',' if !is_quoted => commas.push(offset),
            _ => {}
        }
    }
    commas
}

impl Row<'_> {
    /// Returns true if a comma touches a letter or a quotation mark, which no number's comma does.
    fn has_text_cell(&self) -> bool {
        let is_text = |c: char| c.is_alphabetic() || c == '"';
        self.commas.iter().any(|&comma| {
            self.line[..comma].ends_with(is_text) || self.line[comma + 1..].starts_with(is_text)
        })
    }

    /// Returns true if each comma between two digits has a bare number or code on either side. The
    /// first comma of `we paid 1,200,then left` does not. Digits that start with `000` are taken
    /// for a group of thousands.
    fn has_bare_cells(&self) -> bool {
        let is_bare = |cell: &str| {
            cell.bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b".-/".contains(&byte))
        };
        let is_digit = |c: char| c.is_ascii_digit();

        self.commas.iter().all(|&comma| {
            let left = self.line[..comma].rsplit(',').next().unwrap_or_default();
            let right = self.line[comma + 1..].split(',').next().unwrap_or_default();
            !(left.ends_with(is_digit) && right.starts_with(is_digit))
                || (is_bare(left) && is_bare(right) && !right.starts_with("000"))
        })
    }
}

/// Returns true if `text` is a JSON object or array.
pub(super) fn is_json(text: &str) -> bool {
    text.trim_start().starts_with(['{', '['])
        && serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok()
}

/// Returns the offsets of the commas in `text` that separate values, in order. It may leave them
/// out if none stands between two digits.
pub(super) fn delimiters(text: &str) -> Vec<usize> {
    let is_digit = |c: char| c.is_ascii_digit();
    let joins_digits = |(comma, _): (usize, &str)| {
        text[..comma].ends_with(is_digit) && text[comma + 1..].starts_with(is_digit)
    };
    if !text.match_indices(',').any(joins_digits) {
        return Vec::new();
    }
    if is_json(text) {
        return unquoted_commas(text);
    }

    let mut rows = Vec::new();
    let mut start = 0;
    for whole_line in text.split_inclusive('\n') {
        let line = whole_line.trim_end();
        let mut commas = unquoted_commas(line);
        if commas.iter().any(|at| line[at + 1..].starts_with(' ')) {
            commas.clear();
        }
        rows.push(Row {
            line,
            start,
            commas,
        });
        start += whole_line.len();
    }

    // A table is a block of lines with equally many commas.
    let mut found = Vec::new();
    for block in rows.chunk_by(|a, b| a.commas.len() == b.commas.len()) {
        if !block.iter().any(Row::has_text_cell) {
            continue;
        }
        let is_table = block.len() > 1 && block[0].commas.len() > 1;
        for row in block.iter().filter(|row| is_table || row.has_bare_cells()) {
            found.extend(row.commas.iter().map(|comma| row.start + comma));
        }
    }
    found
}
