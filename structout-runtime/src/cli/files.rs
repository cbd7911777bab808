//! Small text files, and errors that name their file.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

const MAX_TEXT_BYTES: u64 = 16 << 20;

pub fn in_file(path: &Path, cause: impl Display) -> String {
    format!("{}: {cause}", path.display())
}

pub fn read(path: &Path) -> Result<String, String> {
    let text = File::open(path).and_then(|file| io::read_to_string(file.take(MAX_TEXT_BYTES + 1)));
    let text = text.map_err(|error| in_file(path, error))?;
    if text.len() as u64 > MAX_TEXT_BYTES {
        return Err(in_file(path, "the file is over the limit of 16 MiB"));
    }
    Ok(text)
}

/// Refuses, before any work is done, to write where there is no folder or over one of the `kept` files.
pub fn vet_target(target: &Path, kept: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<(), String> {
    let place = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
    let own = place(target);
    if kept.into_iter().any(|other| place(other.as_ref()) == own) {
        return Err(in_file(target, "the command uses this file for something else; write to another"));
    }
    if target.is_dir() || !own.as_deref().and_then(Path::parent).is_some_and(Path::is_dir) {
        return Err(in_file(target, "give the name of a file in a folder that exists"));
    }
    Ok(())
}
