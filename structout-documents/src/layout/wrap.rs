//! Joins the lines of a table's wrapped cell, so that its text is in one piece and can be quoted.

use super::rows::{Cell, Row};
use super::{Rules, Word};

/// Lines of one cell are at most this far apart.
pub(super) const MAX_LEADING: f64 = 1.55;
/// Lines of one cell start, end or have their middles within this distance.
const MAX_MISALIGNMENT: f64 = 1.0;
/// A line is full if the next word would have come this near to the next column.
const MAX_PADDING: f64 = 3.0;

/// Moves each cell that goes on with one of the row above into that cell.
pub(super) fn join_wrapped_cells(rows: Vec<Row>, rules: &Rules) -> Vec<Row> {
    let mut joined: Vec<Row> = Vec::new();
    for mut row in rows {
        if let Some(above) = joined.last_mut() {
            let columns = continued(above, &row, rules);
            for (cell, column) in std::mem::take(&mut row.cells).into_iter().zip(columns) {
                match column {
                    Some(column) => above.cells[column].append(cell),
                    None => row.cells.push(cell),
                }
            }
            if row.cells.is_empty() {
                above.bottom = row.bottom;
                continue;
            }
        }
        joined.push(row);
    }
    joined
}

/// Returns the index of the only cell of the `row` that is above or below this `cell`.
pub(super) fn column_in(row: &Row, cell: &Cell) -> Option<usize> {
    let mut found =
        (0..row.cells.len()).filter(|index| row.cells[*index].overlaps(cell.left, cell.right));
    found.next().filter(|_| found.next().is_none())
}

/// Returns true if the `lower` line starts below a word of the `upper`, or has its end or its middle.
pub(super) fn is_aligned(upper: &Cell, lower: &Cell) -> bool {
    let [left, right] = [lower.left - upper.left, lower.right - upper.right];
    upper.words().any(|word| {
        let is_near = |offset: f64, ems: f64| offset.abs() < ems * word.size;
        [left, right, (left + right) / 2.0]
            .iter()
            .any(|offset| is_near(*offset, MAX_MISALIGNMENT))
            || is_near(lower.left - word.left, MAX_MISALIGNMENT / 10.0)
    })
}

/// Returns true if the first word of the `lower` line would not have fitted before the cell `beside`.
pub(super) fn is_full(upper: &Cell, lower: &Cell, beside: Option<&Cell>) -> bool {
    let (Some(last), Some(next)) = (upper.words().next_back(), lower.words().next()) else {
        return false;
    };
    let needed = last.right + (next.right - next.left) + MAX_PADDING * last.size;
    beside.is_none_or(|beside| needed > beside.left)
}

/// Returns true if two lines may be an amount that is wrapped at the space after its thousands.
pub(super) fn is_one_amount(upper: &Cell, lower: &Cell) -> bool {
    let (Some(last), Some(next)) = (upper.words().next_back(), lower.words().next()) else {
        return false;
    };
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let is_rest = |(units, cents): (&str, &str)| {
        (units.len(), cents.len()) == (3, 2) && is_digits(units) && is_digits(cents)
    };
    last.text.len() <= 3 && is_digits(&last.text) && next.text.split_once(',').is_some_and(is_rest)
        || is_broken_amount(last, next)
}

/// Returns true if a word is an amount that ends before its cents, and the `next` has the rest of it.
pub(super) fn is_broken_amount(word: &Word, next: &Word) -> bool {
    let is_mark = |c: char| matches!(c, '.' | ',');
    let has_cents = |text: &str| {
        text.rsplit_once(is_mark)
            .is_some_and(|(_, cents)| cents.len() == 2)
    };
    let is_of_number = |text: &str| text.chars().all(|c| c.is_ascii_digit() || is_mark(c));

    let start = word.text.trim_start_matches(|c: char| !c.is_alphanumeric());
    let last_group = start.rsplit_once(is_mark).map(|(_, group)| group.len());
    let whole = format!("{start}{}", next.text);
    let mut groups = whole.split(is_mark).rev().skip(1).peekable();
    let has_thousands = std::iter::from_fn(|| groups.next().filter(|_| groups.peek().is_some()))
        .all(|group| group.len() == 3);
    matches!(last_group, Some(0 | 1)) && is_of_number(&whole) && has_cents(&whole) && has_thousands
}

pub(super) fn is_label(cell: &Cell) -> bool {
    cell.words().any(|word| word.text.ends_with([':', '：']))
}

/// Returns for each cell of the `row` the index of the cell `above` that it goes on with, if any.
fn continued(above: &Row, row: &Row, rules: &Rules) -> Vec<Option<usize>> {
    let column_of = |cell: &Cell| {
        let column = column_in(above, cell)?;
        goes_on(above, column, cell, row.cells.len() == 1, rules).then_some(column)
    };
    let columns: Vec<_> = row.cells.iter().map(column_of).collect();

    // In a form, a row with a cell that is not wrapped has other labels and values. Below an item with its
    // amounts, a row with none is more of that item.
    let amounts = |row: &Row| row.cells.iter().filter(|cell| !cell.has_letters()).count();
    let is_of_item = amounts(above) >= 2 && amounts(row) == 0;
    if row.cells.len() < above.cells.len() && (is_of_item || !columns.contains(&None)) {
        columns
    } else {
        vec![None; columns.len()]
    }
}

/// Returns true if the `cell` is the next line of the one in a `column` of the row `above`.
fn goes_on(above: &Row, column: usize, cell: &Cell, is_alone: bool, rules: &Rules) -> bool {
    let upper = &above.cells[column];
    let (Some(last), Some(next)) = (upper.words().next_back(), cell.words().next()) else {
        return false;
    };
    let size = last.size;
    let middle = (next.left + next.right) / 2.0;
    let is_next_line = is_aligned(upper, cell)
        && next.baseline - last.baseline <= MAX_LEADING * size
        && !rules.divide(
            (middle, last.baseline),
            (middle, next.baseline - next.size / 2.0),
        );
    if !is_next_line {
        return false;
    }

    // A number's trailing minus is no hyphen.
    let stem = last
        .text
        .strip_suffix(['-', '/'])
        .filter(|stem| !stem.contains(['.', ',']));
    if stem
        .is_some_and(|stem| stem.ends_with(char::is_alphanumeric) && stem.parse::<u64>().is_err())
    {
        return true;
    }

    if is_one_amount(upper, cell) {
        return is_full(upper, cell, above.cells.get(column + 1));
    }

    // A label or an amount on the next line is a row of its own.
    if !upper.has_letters()
        || !cell.has_letters()
        || is_label(cell)
        || last.text.ends_with([':', '：'])
    {
        return false;
    }
    // A label of a word or two fills its column as well.
    let is_long =
        is_alone || upper.words().nth(2).is_some() || next.text.starts_with(char::is_lowercase);
    let is_full = is_long && is_full(upper, cell, above.cells.get(column + 1));
    // A line below the first column may as well be a heading, or a row with no amount.
    is_full || (is_alone && (column > 0 || next.text.starts_with(char::is_lowercase)))
}
