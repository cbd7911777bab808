//! Atomic file writes, with owner-only permissions for files that can hold users' data.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// Returns `path` with `suffix` appended to its file name.
pub fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// Creates the directories that `path` lies in, if they are missing.
pub fn create_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}

/// Returns options for writing, with which a new file is readable by its owner alone.
pub fn private_options() -> OpenOptions {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true);
    options
}

/// Replaces a file atomically, so that an interruption leaves the old one intact. A new file is
/// readable by its owner alone, and an existing one keeps its permissions.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    replace_with(private_options(), path, bytes)
}

/// Replaces a file atomically, with default permissions if it is new. This is for a file that holds
/// no users' data, and which other accounts may have to read.
pub fn replace_public(path: &Path, bytes: &[u8]) -> io::Result<()> {
    replace_with(File::options(), path, bytes)
}

/// Writes a temporary file beside `path`, opened with `options`, and renames it to `path`.
fn replace_with(mut options: OpenOptions, path: &Path, bytes: &[u8]) -> io::Result<()> {
    create_parent(path)?;
    let temporary = with_suffix(path, &format!(".{:08x}.tmp", fastrand::u32(..)));
    let mut file = options.write(true).create_new(true).open(&temporary)?;

    let written = copy_permissions(path, &file)
        .and_then(|()| file.write_all(bytes))
        .and_then(|()| sync_and_rename(file, &temporary, path));
    if written.is_err() {
        let _ = fs::remove_file(&temporary);
    }
    written
}

/// Gives a temporary file the mode and the group of the file at `path`, if that exists.
fn copy_permissions(path: &Path, temporary: &File) -> io::Result<()> {
    let Ok(old) = fs::metadata(path) else {
        return Ok(());
    };

    // The old mode with another group could let other people read the file. So the mode is copied
    // only if the group is.
    #[cfg(unix)]
    if std::os::unix::fs::fchown(
        temporary,
        None,
        Some(std::os::unix::fs::MetadataExt::gid(&old)),
    )
    .is_err()
    {
        return Ok(());
    }

    temporary.set_permissions(old.permissions())
}

/// Syncs a finished temporary file to disk, closes it, and renames it to `path`.
pub fn sync_and_rename(file: File, temporary: &Path, path: &Path) -> io::Result<()> {
    file.sync_all()?;
    // Windows cannot rename an open file.
    drop(file);
    create_parent(path)?;
    fs::rename(temporary, path)
}
