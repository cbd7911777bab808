//! Groups words into rows by their baselines, and each row's words into cells by the gaps between them.

use super::{Rules, Word};

/// Words whose baselines are nearer than this are on one line.
const SAME_BASELINE: f64 = 0.25;
/// Lines that are nearer than this are one row if their words leave room for each other, as with a
/// superscript or a cell that is centred beside a wrapped one.
const SAME_ROW: f64 = 0.7;
/// A wider gap divides two cells. Justified text has none so wide.
const MIN_CELL_GAP: f64 = 0.9;
/// A wider gap does so too if no space is drawn in it, and no sentence goes on after it.
const MIN_BARE_CELL_GAP: f64 = 0.5;
/// Words may overlap by this much through kerning.
const MAX_KERNING: f64 = 0.3;

pub(super) struct Row {
    /// The cells, from left to right.
    pub(super) cells: Vec<Cell>,
    /// The baselines of its first and its last line.
    pub(super) top: f64,
    pub(super) bottom: f64,
    pub(super) size: f64,
}

pub(super) struct Cell {
    /// The words of each line. Only a wrapped cell has several lines, and no line is empty.
    pub(super) lines: Vec<Vec<Word>>,
    pub(super) left: f64,
    pub(super) right: f64,
    /// How many rules run down between it and the cell before it.
    pub(super) rules_before: usize,
}

impl Cell {
    pub(super) fn words(&self) -> impl DoubleEndedIterator<Item = &Word> {
        self.lines.iter().flatten()
    }

    /// Adds the lines of the cell `above`.
    pub(super) fn prepend(&mut self, mut above: Self) {
        above.rules_before = self.rules_before;
        std::mem::swap(self, &mut above);
        self.append(above);
    }

    /// Adds the lines of the cell `below`.
    pub(super) fn append(&mut self, below: Self) {
        self.lines.extend(below.lines);
        self.left = self.left.min(below.left);
        self.right = self.right.max(below.right);
    }

    pub(super) fn has_letters(&self) -> bool {
        self.words()
            .any(|word| word.text.contains(char::is_alphabetic))
    }

    pub(super) fn overlaps(&self, left: f64, right: f64) -> bool {
        self.left < right && left < self.right
    }
}

/// Returns the rows of the `words`, from top to bottom.
pub(super) fn rows(mut words: Vec<Word>, rules: &Rules) -> Vec<Row> {
    words.sort_by(|a, b| a.baseline.total_cmp(&b.baseline));
    let mut lines: Vec<Vec<Word>> = Vec::new();
    for word in words {
        match lines
            .last_mut()
            .filter(|line| is_near(&line[0], &word, SAME_BASELINE))
        {
            Some(line) => line.push(word),
            None => lines.push(vec![word]),
        }
    }

    let mut rows: Vec<(Word, Vec<Word>)> = Vec::new();
    for mut line in lines {
        let first = line[0].clone();
        sort_without_copies(&mut line);
        let has_room = |row: &[Word]| !line.iter().any(|word| collides(row, word));
        match rows
            .last_mut()
            .filter(|(top, row)| is_near(top, &first, SAME_ROW) && has_room(row))
        {
            Some((top, row)) => {
                // A row that starts with a superscript is measured from its main line.
                if first.size > top.size {
                    *top = first;
                }
                row.extend(line);
                sort_without_copies(row);
            }
            None => rows.push((first, line)),
        }
    }
    rows.into_iter()
        .map(|(first, words)| row(&first, words, rules))
        .collect()
}

fn is_near(a: &Word, b: &Word, distance: f64) -> bool {
    (a.baseline - b.baseline).abs() <= distance * a.size.min(b.size)
}

/// Sorts words from left to right, and drops those that are drawn again to look bold.
fn sort_without_copies(words: &mut Vec<Word>) {
    words.sort_by(|a, b| a.left.total_cmp(&b.left));
    words.dedup_by(|a, b| {
        a.text == b.text && a.left - b.left < (b.right - b.left).min(b.size) / 4.0
    });
}

fn overlap(a: &Word, b: &Word) -> bool {
    a.right.min(b.right) - a.left.max(b.left) > MAX_KERNING * a.size.min(b.size)
}

/// Returns true if the `word` is above or below one of a sorted `row`.
fn collides(row: &[Word], word: &Word) -> bool {
    let count = row.partition_point(|other| other.left < word.right);
    row[..count]
        .iter()
        .rev()
        .take(2)
        .any(|other| overlap(other, word))
}

fn row(first: &Word, mut words: Vec<Word>, rules: &Rules) -> Row {
    // A text that runs into the next column stays in one piece.
    if words.windows(2).any(|pair| overlap(&pair[0], &pair[1])) {
        words.sort_by(|a, b| a.run_left.total_cmp(&b.run_left));
    }

    let is_one_cell = |a: &Word, b: &Word| {
        let size = a.size.max(b.size);
        let gap = (b.left - a.right) / size;
        let middle = a.baseline - a.size / 3.0;
        let is_text = a.ends_in_space || b.text.starts_with(char::is_lowercase);
        (-MAX_KERNING..if is_text {
            MIN_CELL_GAP
        } else {
            MIN_BARE_CELL_GAP
        })
            .contains(&gap)
            && (gap <= 0.0 || !rules.divide((a.right, middle), (b.left, middle)))
    };
    let mut previous = None;
    let cell = |words: &[Word]| Cell {
        rules_before: (previous.replace(words[words.len() - 1].right))
            .map_or(0, |right| rules.count_before(&words[0], right)),
        left: words[0].left,
        right: words[words.len() - 1].right,
        lines: vec![words.to_vec()],
    };
    Row {
        cells: words.chunk_by(is_one_cell).map(cell).collect(),
        top: first.baseline,
        bottom: words
            .iter()
            .map(|word| word.baseline)
            .fold(first.baseline, f64::max),
        size: words.iter().map(|word| word.size).fold(0.0, f64::max),
    }
}
