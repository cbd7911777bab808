//! Groups words into rows by their baselines, and each row's words into cells by the gaps between them.

use super::{Rules, Word, gap, is_letter};

/// Words whose baselines are nearer than this are on one line.
const SAME_BASELINE: f64 = 0.25;
/// Lines that are nearer than this are one row if their words leave room for each other, as with a
/// superscript or a cell that is centred beside a wrapped one.
const SAME_ROW: f64 = 0.7;
/// A wider gap divides two cells.
const MIN_CELL_GAP: f64 = 0.9;
/// The gaps of a justified line in a narrow column may be this wide.
const MAX_JUSTIFIED_GAP: f64 = 3.0;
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

/// Joins the letters and digits of a row that is letter-spaced. Digits alone do not show that it is,
/// since they may be a table's.
fn join_spaced_letters(words: &mut Vec<Word>) {
    const MIN_LETTERS: usize = 4;
    /// Kerning changes a gap by less than this.
    const MAX_DIFFERENCE: f64 = 0.13;

    let is_spaced = |pair: &[Word]| {
        let has_case = |c: char| c.is_uppercase() || c.is_lowercase();
        let is_single = |word: &Word| is_letter(word) && word.text.starts_with(has_case);
        pair.iter().all(is_single)
            && !pair[0].ends_in_space
            && gap(&pair[0], &pair[1]) < MIN_BARE_CELL_GAP
    };
    let Some(run) = words
        .windows(MIN_LETTERS)
        .find(|run| run.windows(2).all(is_spaced))
    else {
        return;
    };
    let spacing = gap(&run[0], &run[1]);

    words.dedup_by(|next, word| {
        let goes_on = is_letter(next)
            && !word.ends_in_space
            && word.run_left == next.run_left
            && (gap(word, next) - spacing).abs() < MAX_DIFFERENCE;
        if goes_on {
            word.text += &next.text;
            word.bounds = word.bounds.union(next.bounds);
            word.right = next.right;
            word.is_cut |= next.is_cut;
            word.ends_in_space = next.ends_in_space;
            word.clipped_end = std::mem::take(&mut next.clipped_end);
        }
        goes_on
    });
}

/// Returns the left of each word that follows a stretched space. A justified line has equal gaps
/// between words that differ, and that are mostly in lower case.
fn justified_gaps(words: &[Word]) -> Vec<f64> {
    const MIN_GAPS: usize = 3;
    /// Kerning changes a gap by less than this.
    const MAX_DIFFERENCE: f64 = 0.1;

    let pairs: Vec<_> = words.windows(2).collect();
    let gap = |pair: &[Word]| gap(&pair[0], &pair[1]);
    let is_prose = |line: &&[&[Word]]| {
        let lower = line
            .iter()
            .filter(|pair| pair[1].text.starts_with(char::is_lowercase));
        line.len() >= MIN_GAPS
            && 2 * lower.count() > line.len()
            && line
                .iter()
                .all(|pair| pair[0].ends_in_space && pair[0].text != pair[1].text)
    };
    let lines = pairs
        .chunk_by(|a, b| {
            (gap(a) - gap(b)).abs() < MAX_DIFFERENCE && a[0].ends_in_space == b[0].ends_in_space
        })
        .filter(is_prose);
    let stretched = lines.flatten().filter(|pair| gap(pair) >= MIN_CELL_GAP);
    stretched.map(|pair| pair[1].left).collect()
}

fn row(first: &Word, mut words: Vec<Word>, rules: &Rules) -> Row {
    // A text that runs into the next column stays in one piece.
    if words.windows(2).any(|pair| overlap(&pair[0], &pair[1])) {
        words.sort_by(|a, b| a.run_left.total_cmp(&b.run_left));
    }

    join_spaced_letters(&mut words);
    let justified = justified_gaps(&words);
    let is_one_cell = |a: &Word, b: &Word| {
        let size = a.size.max(b.size);
        let gap = (b.left - a.right) / size;
        let middle = a.baseline - a.size / 3.0;
        let goes_on = a.run_left == b.run_left && b.text.starts_with(char::is_lowercase);
        let limit = if justified.contains(&b.left) {
            MAX_JUSTIFIED_GAP
        } else if a.ends_in_space || goes_on {
            MIN_CELL_GAP
        } else {
            MIN_BARE_CELL_GAP
        };
        (-MAX_KERNING..limit).contains(&gap)
            && (gap <= 0.0 || !rules.run_between(a.right, b.left, middle))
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
