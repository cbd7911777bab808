//! Compares our text of real files with the Markdown that another reader gives for them.

use std::collections::HashSet;

use structout_documents::Document;

use crate::shared_files;

/// The words and rows of each file's Markdown that are not in our text.
const DIFFERENCES: &[(&str, &[&str])] = &[
    // The Markdown sets the subscript of H₂O apart.
    (
        "docx_rich_cells.docx",
        &[
            "H",
            "O",
            "|First Paragraph Second Paragraph Third paragraph before a numbered list 1 Number one \
         2 Number two 3 Number three|This is simple text with bold strikethrough and italic \
         formatting with x 2 and H 2 O|",
        ],
    ),
    // The Markdown has a chart's data, which we report as unread.
    (
        "drawingml.docx",
        &[
            "Line",
            "chart",
            "Series",
            "Category",
            "|Series 1|Series 2|Series 3|",
            "|Category 1|4 3|2 4|2|",
            "|Category 2|2 5|4 4|2|",
            "|Category 3|3 5|1 8|3|",
            "|Category 4|4 5|2 8|5|",
        ],
    ),
    // The Markdown repeats a merged cell in each of its rows.
    (
        "word_tables.docx",
        &[
            "|Cell 2 0|Merged Cell 1 1 2 1|Cell 2 2|",
            "|Cell 4 0|Merged Cell 3 1 4 1|Cell 4 2|",
            "|Cell 4 0|Merged Cell 3 1 4 1|Cell 4 2|Merged Cell 4 4 5 4|",
        ],
    ),
    // The Markdown has the stored 4 to 14, which their format shows as 1.04 to 1.14.
    (
        "xlsx_07_gap_tolerance_.xlsx",
        &[
            "4", "6", "7", "8", "9", "|4|", "|5|", "|6|", "|7|", "|8|", "|9|", "|10|", "|11|",
            "|12|", "|13|", "|14|",
        ],
    ),
];

fn words(text: &str) -> Vec<&str> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect()
}

/// Returns the words of a row's cells. Markdown repeats a merged cell, so repeats are left out.
fn row(line: &str, separator: char) -> String {
    let mut cells: Vec<_> = line
        .split(separator)
        .map(|cell| words(cell).join(" "))
        .collect();
    cells.retain(|cell| !cell.is_empty());
    cells.dedup();
    format!("|{}|", cells.join("|"))
}

#[test]
#[ignore = "needs STRUCTOUT_SHARED"]
fn shared_files_have_the_words_and_rows_of_their_markdown() {
    let mut missing = Vec::new();
    let mut word_count = 0;
    let mut row_count = 0;
    for path in shared_files("formats", &["docx", "xlsx", "xlsm"]) {
        let name = path.file_name().unwrap().to_str().unwrap();
        let document = Document::open(&path).unwrap();
        let markdown = std::fs::read_to_string(format!("{}.md", path.display())).unwrap();
        let markdown = markdown.replace("<!-- image -->", "").replace("&amp;", "&");
        // The dates of the sales data have a format with one digit for the hour.
        let markdown = markdown.replace(" 00:00:00", " 0:00:00");

        let our_words: HashSet<_> = words(document.text()).into_iter().collect();
        for word in words(&markdown) {
            word_count += 1;
            if !our_words.contains(word) {
                missing.push((name.to_owned(), word.to_owned()));
            }
        }

        // A sheet's row may hold the rows of several tables that stand side by side.
        let our_rows: Vec<_> = document
            .text()
            .lines()
            .map(|line| row(line, '\t'))
            .collect();
        let rows = markdown.lines().filter(|line| line.starts_with('|'));
        for row in rows.map(|line| row(line, '|')).filter(|row| row != "||") {
            row_count += 1;
            if !our_rows.iter().any(|ours| ours.contains(&row)) {
                missing.push((name.to_owned(), row));
            }
        }
    }

    let missing_rows = missing
        .iter()
        .filter(|(_, text)| text.starts_with('|'))
        .count();
    let missing_words = missing.len() - missing_rows;
    println!("missing: {missing_words} of {word_count} words, {missing_rows} of {row_count} rows");

    let missing: HashSet<_> = missing
        .iter()
        .map(|(file, text)| (&**file, &**text))
        .collect();
    let named = DIFFERENCES
        .iter()
        .flat_map(|(file, texts)| texts.iter().map(|text| (*file, *text)));
    assert_eq!(missing, named.collect());
}
