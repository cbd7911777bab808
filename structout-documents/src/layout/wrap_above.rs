//! Joins a wrapped cell that starts above its row, as in a table whose cells are aligned at the bottom.

use super::Rules;
use super::rows::{Cell, Row};
use super::wrap::{MAX_LEADING, column_in, is_aligned, is_full, is_label, is_one_amount};

/// Two rows are this many times as far apart as the lines of a cell, or more, if the cells are padded.
const MIN_PADDED_LEADING: f64 = 1.1;

/// Joins the first lines of cells to their row, where that has its other cells at its middle or its
/// bottom. Such lines are nearer to each other than to the row above them, or a rule is above them.
pub(super) fn join_lines_above(mut rows: Vec<Row>, rules: &Rules) -> Vec<Row> {
    let distance = |above: &Row, below: &Row| below.top - above.bottom;
    let is_ruled_off = |above: &Row, below: &Row| {
        let inside = below
            .cells
            .first()
            .map_or(0.0, |cell| cell.left + below.size / 2.0);
        rules.divide(
            (inside, above.bottom),
            (inside, below.top - below.size / 2.0),
        )
    };

    let mut joined = Vec::new();
    while let Some(mut row) = rows.pop() {
        let mut first = rows.len();
        let mut leading = 0.0_f64;
        let mut below = &row;
        while let Some(above) = rows[..first].last()
            && !is_ruled_off(above, below)
            && (first == rows.len() || distance(above, below) <= MIN_PADDED_LEADING * leading)
        {
            leading = leading.max(distance(above, below));
            if !above.cells.iter().all(|cell| starts(cell, below, &row))
                || above.cells.len() >= row.cells.len()
                || leading > MAX_LEADING * above.size
            {
                // The lines follow the row above as closely, so they are taken to be its last ones.
                first = rows.len();
                break;
            }
            first -= 1;
            below = above;
        }

        for above in rows.split_off(first).into_iter().rev() {
            row.top = above.top;
            for cell in above.cells {
                if let Some(column) = column_in(&row, &cell) {
                    row.cells[column].prepend(cell);
                }
            }
        }
        joined.push(row);
    }
    joined.reverse();
    joined
}

/// Returns true if the `cell` may be an earlier line of a cell of the `row`, which has amounts. `below`
/// is the next line.
fn starts(cell: &Cell, below: &Row, row: &Row) -> bool {
    let lower = column_in(below, cell).map(|column| &below.cells[column]);
    let (Some(column), Some(lower)) = (column_in(row, cell), lower) else {
        return false;
    };
    if is_one_amount(cell, lower) {
        return is_aligned(cell, lower) && is_full(cell, lower, row.cells.get(column + 1));
    }
    let goes_on = lower
        .words()
        .next()
        .is_some_and(|next| next.text.starts_with(char::is_lowercase));
    cell.has_letters()
        && lower.has_letters()
        && !is_label(cell)
        && is_aligned(cell, lower)
        && row.cells.iter().any(|cell| !cell.has_letters())
        && (goes_on
            || (column + 1 < row.cells.len() && is_full(cell, lower, row.cells.get(column + 1))))
}
