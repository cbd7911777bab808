//! Writing a file whole or not at all, and for its owner alone if it can hold users' data.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// `path` with more at the end of its name.
pub fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

pub fn create_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}

/// Returns options for writing, by which a new file can be read by its owner alone.
pub fn private() -> OpenOptions {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true);
    options
}

/// Replaces the file in one step, so that an interruption leaves the old one whole. A new file is [`private`].
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    replace_with(private(), path, bytes)
}

/// Does the same for a file that holds no users' data, and which other accounts may have to read.
pub fn replace_public(path: &Path, bytes: &[u8]) -> io::Result<()> {
    replace_with(File::options(), path, bytes)
}

fn replace_with(mut options: OpenOptions, path: &Path, bytes: &[u8]) -> io::Result<()> {
    create_parent(path)?;
    let draft = beside(path, &format!(".{:08x}.tmp", fastrand::u32(..)));
    let mut file = options.write(true).create_new(true).open(&draft)?;
    let written = copy_access(path, &file)
        .and_then(|()| file.write_all(bytes))
        .and_then(|()| publish(file, &draft, path));
    if written.is_err() {
        let _ = fs::remove_file(&draft);
    }
    written
}

/// Gives a draft the mode and the group of the file that it will replace, if there is one.
fn copy_access(path: &Path, draft: &File) -> io::Result<()> {
    let Ok(old) = fs::metadata(path) else {
        return Ok(());
    };
    // With another group, the same mode would let other people read it.
    #[cfg(unix)]
    if std::os::unix::fs::fchown(draft, None, Some(std::os::unix::fs::MetadataExt::gid(&old)))
        .is_err()
    {
        return Ok(());
    }
    draft.set_permissions(old.permissions())
}

/// Gives a finished draft its real name.
pub fn publish(file: File, draft: &Path, path: &Path) -> io::Result<()> {
    file.sync_all()?;
    // Windows cannot rename an open file.
    drop(file);
    create_parent(path)?;
    fs::rename(draft, path)
}
