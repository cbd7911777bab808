//! Finds columns of prose, which are read one after the other, unlike the columns of a table.

use super::rows::{Cell, Row};

/// The fewest rows that show two columns to be prose.
const MIN_ROWS: usize = 4;
/// The fewest words in a full line of prose. A script without spaces has a word for each character.
const MIN_WORDS: usize = 4;

/// Divides the `rows` into runs that are each read from top to bottom, in reading order.
pub(super) fn flows(rows: Vec<Row>) -> Vec<Vec<Row>> {
    let mut flows = Vec::new();
    let mut pending = vec![rows];
    while let Some(mut rows) = pending.pop() {
        let Some((gutter, first, end)) = find_gutter(&rows) else {
            flows.push(rows);
            continue;
        };

        let below = rows.split_off(end);
        let (mut left, mut right) = (Vec::new(), Vec::new());
        for mut row in rows.split_off(first) {
            let count = row.cells.partition_point(|cell| cell.left < gutter);
            let cells = row.cells.split_off(count);
            right.extend((!cells.is_empty()).then_some(Row { cells, ..row }));
            left.extend((count > 0).then_some(row));
        }
        flows.push(rows);
        pending.extend([below, right, left]);
    }
    flows
}

/// Returns the first gap between two columns of prose, with its first row and the row after its last.
fn find_gutter(rows: &[Row]) -> Option<(f64, usize, usize)> {
    let mut index = 0;
    while let Some(row) = rows.get(index) {
        index += 1;
        let Some(pair) = row
            .cells
            .windows(2)
            .find(|pair| pair.iter().all(is_full_line))
        else {
            continue;
        };

        // The line on the right may be a paragraph's first, which is indented.
        let gutter = (pair[1].left - 2.0 * row.size).max((pair[0].right + pair[1].left) / 2.0);
        let is_beside = |row: &&Row| !row.cells.iter().any(|cell| cell.overlaps(gutter, gutter));
        let first = index - rows[..index].iter().rev().take_while(is_beside).count();
        let end = index + rows[index..].iter().take_while(is_beside).count();

        let cells = rows[first..end].iter().flat_map(|row| &row.cells);
        let (left, right) = cells.partition::<Vec<_>, _>(|cell| cell.left < gutter);
        if is_prose(&left) && is_prose(&right) {
            return Some((gutter, first, end));
        }
        index = end;
    }
    None
}

fn is_full_line(cell: &Cell) -> bool {
    cell.words().nth(MIN_WORDS - 1).is_some()
}

/// Returns true if most of the `lines` are full, and many go on with the sentence of the line above.
fn is_prose(lines: &[&Cell]) -> bool {
    let goes_on = |cell: &Cell| {
        let first = cell.words().next().map_or("", |word| &word.text);
        first.starts_with(|c: char| c.is_alphabetic() && !c.is_uppercase())
    };
    let full = lines.iter().filter(|cell| is_full_line(cell)).count();
    let continued = lines.iter().filter(|cell| goes_on(cell)).count();
    full >= MIN_ROWS && 3 * full >= 2 * lines.len() && 3 * continued >= lines.len()
}
