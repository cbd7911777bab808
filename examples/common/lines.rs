//! Reads text one bounded line at a time, with errors that name the line.

use std::fmt::Display;
use std::io::{BufRead, Read};

/// The limit on a line, which leaves room for the largest input, escaped as JSON, and its result.
const MAX_LINE_BYTES: usize = 8 * super::MAX_INPUT_BYTES;

/// An iterator over the lines of a file that are not blank. It ends at one that is too long.
pub struct Lines<R> {
    /// The name by which error messages call the file.
    name: String,
    reader: R,
    /// The number of the last line that was read.
    number: u64,
    /// The number of bytes that have been read.
    offset: u64,
    /// True if the reader has stopped within a line, whose rest must not be taken for the next
    /// line.
    is_within_line: bool,
}

/// One line, and where it is in its file.
pub struct Line {
    /// The file's name and the line's number, for messages.
    location: String,
    /// The line's number, counted from 1 with blank lines included.
    pub number: u64,
    /// The byte offset in the file at which the line starts.
    pub offset: u64,
    /// The line's bytes, with its line ending if it has one.
    pub bytes: Vec<u8>,
}

impl<R: BufRead> Lines<R> {
    pub fn new(name: &str, reader: R) -> Self {
        Self {
            name: name.to_owned(),
            reader,
            number: 0,
            offset: 0,
            is_within_line: false,
        }
    }
}

impl<R: BufRead> Iterator for Lines<R> {
    type Item = Result<Line, String>;

    fn next(&mut self) -> Option<Self::Item> {
        while !self.is_within_line {
            self.number += 1;
            let location = format!("{}, line {}", self.name, self.number);
            let mut line = Line {
                location,
                number: self.number,
                offset: self.offset,
                bytes: Vec::new(),
            };

            // One byte past the limit is enough to tell that the line is too long.
            let mut bounded = self.reader.by_ref().take(MAX_LINE_BYTES as u64 + 1);
            match bounded.read_until(b'\n', &mut line.bytes) {
                Err(error) => return Some(Err(line.problem(error))),
                Ok(0) => return None,
                Ok(length) if length > MAX_LINE_BYTES => {
                    self.is_within_line = true;
                    return Some(Err(
                        line.problem(format!("it is longer than {MAX_LINE_BYTES} bytes"))
                    ));
                }
                Ok(length) => self.offset += length as u64,
            }

            if !line.text().is_ok_and(str::is_empty) {
                return Some(Ok(line));
            }
        }
        None
    }
}

impl Line {
    /// Returns the text without a byte order mark or the white space around it.
    pub fn text(&self) -> Result<&str, String> {
        match std::str::from_utf8(&self.bytes) {
            Ok(text) => Ok(text.trim_start_matches('\u{feff}').trim()),
            Err(error) => {
                Err(self.problem(format!("it is not UTF-8 ({error}); save the file as UTF-8")))
            }
        }
    }

    /// Returns an error message that names this line.
    pub fn problem(&self, cause: impl Display) -> String {
        format!("{}: {cause}", self.location)
    }
}
