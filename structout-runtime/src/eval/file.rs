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

/// Reads a UTF-8 file. If the file is not UTF-8, the error names the first line that is not.
pub(super) fn read_text(path: &Path) -> Result<String, EvalError> {
    String::from_utf8(read_bytes(path)?).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = valid.iter().filter(|byte| **byte == b'\n').count() + 1;
        let problem = format!("line {line}: the text is not UTF-8; save the file as UTF-8");
        // The cause is not `error` itself, which holds the whole file.
        EvalError::new(problem)
            .caused_by(error.utf8_error())
            .in_file(path)
    })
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
