//! Stores a document's pages with their words, so that a checker sees them without the original file and
//! without OCR.

use std::io;
use std::path::PathBuf;

use rusqlite::Connection;
use serde::Serialize;
use serde_json::value::RawValue;
use structout_core::file::{create_parent, replace};
use structout_runtime::Document;

use super::{Job, Json};
use crate::files::content_hash;

#[derive(Serialize)]
pub struct Page {
    /// The hash of the PDF or the image that has the page.
    #[serde(skip)]
    pub file: String,
    /// The page's index in that file.
    pub index: u32,
    pub size: [f32; 2],
    /// The page's range in the text, in characters.
    pub chars: [u32; 2],
    /// Each word's range in characters and its box. A page that is read back has none.
    #[serde(skip)]
    words: Vec<(u32, u32, [f32; 4])>,
}

pub(super) fn save(database: &Connection, record: i64, pages: &[Page]) -> rusqlite::Result<()> {
    database
        .prepare_cached("DELETE FROM pages WHERE record = ?1")?
        .execute([record])?;
    let mut insert =
        database.prepare_cached("INSERT INTO pages VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)")?;
    for (page, position) in pages.iter().zip(0..) {
        let ([width, height], [first, end]) = (page.size, page.chars);
        insert.execute((
            record,
            position,
            &page.file,
            page.index,
            width,
            height,
            first,
            end,
            Json(&page.words),
        ))?;
    }
    Ok(())
}

impl Job {
    pub fn file_path(&self, hash: &str) -> PathBuf {
        self.folder.join("files").join(hash)
    }

    /// Copies the files that have a document's pages into the job, and returns those pages.
    pub fn keep_pages(&self, document: &Document) -> io::Result<Vec<Page>> {
        // The words come in the text's order, so its characters are counted once.
        let (mut bytes, mut chars) = (0, 0);
        let mut chars_before = |offset: usize| {
            chars += document
                .text()
                .get(bytes..offset)
                .map_or(0, |text| text.chars().count() as u32);
            bytes = offset;
            chars
        };

        let mut pages = Vec::new();
        for same_file in document
            .stored_pages()
            .chunk_by(|a, b| std::ptr::eq(a.file, b.file))
        {
            let file = content_hash(same_file[0].file);
            let path = self.file_path(&file);
            if !path.exists() {
                create_parent(&path).and_then(|()| replace(&path, same_file[0].file))?;
            }

            for page in same_file {
                let words = page.words.iter().map(|(range, bounds)| {
                    let bounds = bounds.map(|side| (side * 10.0).round() / 10.0);
                    (chars_before(range.start), chars_before(range.end), bounds)
                });
                let words: Vec<_> = words.collect();
                pages.push(Page {
                    file: file.clone(),
                    index: page.index as u32,
                    size: page.size,
                    chars: [
                        words.first().map_or(0, |word| word.0),
                        words.last().map_or(0, |word| word.1),
                    ],
                    words,
                });
            }
        }
        Ok(pages)
    }

    pub fn pages(&self, record: i64) -> rusqlite::Result<Vec<Page>> {
        let sql = "SELECT file, file_index, width, height, first_char, end_char FROM pages WHERE record = ?1 ORDER BY position";
        let page = |row: &rusqlite::Row| {
            let (file, index, width, height, first, end) = row.try_into()?;
            Ok(Page {
                file,
                index,
                size: [width, height],
                chars: [first, end],
                words: Vec::new(),
            })
        };
        self.database()
            .prepare_cached(sql)?
            .query_map([record], page)?
            .collect()
    }

    pub fn words(&self, record: i64, position: u32) -> rusqlite::Result<Box<RawValue>> {
        let sql = "SELECT words FROM pages WHERE record = ?1 AND position = ?2";
        self.database()
            .query_row(sql, (record, position), |row| row.get(0))
            .map(|Json(words)| words)
    }
}
