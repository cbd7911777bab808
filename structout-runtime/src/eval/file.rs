//! Reads and writes the files of an evaluation, with a limit on size and errors that name the file.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::EvalError;

/// The size limit of a file that is read, which is 1 GiB.
const MAX_BYTES: u64 = 1 << 30;

pub(super) fn read_bytes(path: &Path) -> Result<Vec<u8>, EvalError> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| EvalError::file(path, error))?;

    if bytes.len() as u64 > MAX_BYTES {
        return Err(EvalError::new("the file is over the limit of 1 GiB").in_file(path));
    }
    Ok(bytes)
}

/// Reads a file in UTF-8, or in UTF-16 with a byte order mark. Otherwise the error names the first
/// line that is not.
pub(super) fn read_text(path: &Path) -> Result<String, EvalError> {
    let bytes = read_bytes(path)?;
    let (text, _, has_errors) = encoding_rs::UTF_8.decode(&bytes);
    if has_errors {
        let valid = text
            .split(char::REPLACEMENT_CHARACTER)
            .next()
            .unwrap_or_default();
        let line = valid.matches('\n').count() + 1;
        let problem = format!("line {line}: the text is not UTF-8; save the file as UTF-8");
        return Err(EvalError::new(problem).in_file(path));
    }
    Ok(text.into_owned())
}

/// Returns a file's text without its byte order mark, and with `\n` for each line end.
pub(super) fn normalise_line_ends(text: &str) -> String {
    text.trim_start_matches('\u{feff}')
        .replace("\r\n", "\n")
        .replace('\r', "\n")
}

/// Replaces the file atomically.
pub(super) fn write(path: &Path, bytes: &[u8]) -> Result<(), EvalError> {
    crate::file::replace(path, bytes).map_err(|error| EvalError::file(path, error))
}
