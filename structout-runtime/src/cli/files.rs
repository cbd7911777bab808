//! Small text files, and errors that name their file.

use std::fmt::Display;
use std::fs::{File, OpenOptions};
use std::io::{self, Read, Write};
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

/// Returns options by which a new file can be read by its owner alone, since it holds users' data.
pub fn private() -> OpenOptions {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true);
    options
}

pub fn write_page(path: &Path, page: &str) -> Result<(), String> {
    let file = private().write(true).truncate(true).open(path);
    file.and_then(|mut file| file.write_all(page.as_bytes()))
        .map_err(|error| in_file(path, error))
}

/// Refuses, before any work is done, to write where there is no folder or over one of the `kept` files.
pub fn vet_target(
    target: &Path,
    kept: impl IntoIterator<Item = impl AsRef<Path>>,
) -> Result<(), String> {
    let place = |path: &Path| {
        path.canonicalize()
            .or_else(|_| std::path::absolute(path))
            .ok()
    };
    let own = place(target);
    if kept.into_iter().any(|other| place(other.as_ref()) == own) {
        return Err(in_file(
            target,
            "the command uses this file for something else; write to another",
        ));
    }
    if target.is_dir()
        || !own
            .as_deref()
            .and_then(Path::parent)
            .is_some_and(Path::is_dir)
    {
        return Err(in_file(
            target,
            "give the name of a file in a folder that exists",
        ));
    }
    Ok(())
}
