//! Reads and writes the commands' files, with errors that name the file.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::Serialize;
use sha2::{Digest, Sha256};
use structout_core::digest::hex;
use structout_core::file::private_options;
use structout_runtime::eval::Gate;

const MAX_TEXT_BYTES: u64 = 16 << 20;

/// Formats an error message that starts with the file's path.
pub fn in_file(path: &Path, cause: impl Display) -> String {
    format!("{}: {cause}", path.display())
}

/// Returns a reader of a text's UTF-8, without its byte order mark. With one, the text may be in UTF-16.
pub fn decoding(text: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(text)
}

/// Reads a text file of up to 16 MiB.
pub fn read(path: &Path) -> Result<String, String> {
    let text = File::open(path)
        .and_then(|file| io::read_to_string(decoding(file).take(MAX_TEXT_BYTES + 1)));
    let text = text.map_err(|error| in_file(path, error))?;
    if text.len() as u64 > MAX_TEXT_BYTES {
        return Err(in_file(path, "the file is over the limit of 16 MiB"));
    }
    Ok(text)
}

/// Returns the SHA-256 of some bytes, in hex. A job knows its inputs and its files by it.
pub fn content_hash(bytes: impl AsRef<[u8]>) -> String {
    hex(&Sha256::digest(bytes))
}

/// Returns the first half of the hash of a value's JSON.
pub fn json_hash(value: &impl Serialize) -> String {
    let mut hash = content_hash(serde_json::to_vec(value).unwrap_or_default());
    hash.truncate(hash.len() / 2);
    hash
}

/// Returns the absolute path of a file, with its links resolved if it exists.
pub fn resolve(path: &Path) -> PathBuf {
    let resolved = path.canonicalize().or_else(|_| std::path::absolute(path));
    resolved.unwrap_or_else(|_| path.to_owned())
}

/// Reads a gate from a file of thresholds, one a line.
pub fn read_gate(path: &Path) -> Result<Gate, String> {
    read(path)?.parse().map_err(|error| in_file(path, error))
}

/// Writes an HTML page that only its owner can read.
pub fn write_page(path: &Path, page: &str) -> Result<(), String> {
    let file = private_options().create(true).truncate(true).open(path);
    file.and_then(|mut file| file.write_all(page.as_bytes()))
        .map_err(|error| in_file(path, error))
}

/// Checks an output's path before any work is done. It must be in a folder that exists, and must
/// not be one of the files `in_use`, which the command reads or writes for something else.
pub fn validate_output_path(
    target: &Path,
    in_use: impl IntoIterator<Item = impl AsRef<Path>>,
) -> Result<(), String> {
    let resolved = resolve(target);
    if in_use
        .into_iter()
        .any(|other| resolve(other.as_ref()) == resolved)
    {
        return Err(in_file(
            target,
            "the command uses this file for something else; write to another",
        ));
    }

    let has_folder = resolved.parent().is_some_and(Path::is_dir);
    if target.is_dir() || !has_folder {
        return Err(in_file(
            target,
            "give the name of a file in a folder that exists",
        ));
    }
    Ok(())
}
