//! Reads and writes the commands' files, with errors that name the file.

use std::fmt::Display;
use std::fs::{File, OpenOptions};
use std::io::{self, Read, Write};
use std::path::Path;

use structout_runtime::eval::Gate;

const MAX_TEXT_BYTES: u64 = 16 << 20;

/// Formats an error message that starts with the file's path.
pub fn in_file(path: &Path, cause: impl Display) -> String {
    format!("{}: {cause}", path.display())
}

/// Reads a text file of up to 16 MiB.
pub fn read(path: &Path) -> Result<String, String> {
    let text = File::open(path).and_then(|file| io::read_to_string(file.take(MAX_TEXT_BYTES + 1)));
    let text = text.map_err(|error| in_file(path, error))?;
    if text.len() as u64 > MAX_TEXT_BYTES {
        return Err(in_file(path, "the file is over the limit of 16 MiB"));
    }
    Ok(text)
}

/// Reads a gate from a file of thresholds, one a line.
pub fn read_gate(path: &Path) -> Result<Gate, String> {
    read(path)?.parse().map_err(|error| in_file(path, error))
}

/// Returns options that create a file which only its owner can read, since it holds users' data.
pub fn owner_only_options() -> OpenOptions {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true);
    options
}

/// Writes an HTML page that only its owner can read.
pub fn write_page(path: &Path, page: &str) -> Result<(), String> {
    let file = owner_only_options().write(true).truncate(true).open(path);
    file.and_then(|mut file| file.write_all(page.as_bytes()))
        .map_err(|error| in_file(path, error))
}

/// Checks an output's path before any work is done. It must be in a folder that exists, and must
/// not be one of the files `in_use`, which the command reads or writes for something else.
pub fn validate_output_path(
    target: &Path,
    in_use: impl IntoIterator<Item = impl AsRef<Path>>,
) -> Result<(), String> {
    let resolve = |path: &Path| {
        path.canonicalize()
            .or_else(|_| std::path::absolute(path))
            .ok()
    };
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

    let has_folder = resolved
        .as_deref()
        .and_then(Path::parent)
        .is_some_and(Path::is_dir);
    if target.is_dir() || !has_folder {
        return Err(in_file(
            target,
            "give the name of a file in a folder that exists",
        ));
    }
    Ok(())
}
