//! Writing a file whole or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// `path` with more at the end of its name.
pub(crate) fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

pub(crate) fn create_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}

/// Replaces the file in one step, so that an interruption leaves the old one whole.
pub(crate) fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    create_parent(path)?;
    let draft = beside(path, &format!(".{:08x}.tmp", fastrand::u32(..)));
    let mut file = File::create(&draft)?;
    let written = file.write_all(bytes).and_then(|()| publish(file, &draft, path));
    if written.is_err() {
        let _ = fs::remove_file(&draft);
    }
    written
}

/// Gives a finished draft its real name.
pub(crate) fn publish(file: File, draft: &Path, path: &Path) -> io::Result<()> {
    file.sync_all()?;
    // Windows cannot rename an open file.
    drop(file);
    create_parent(path)?;
    fs::rename(draft, path)
}

/// Names the file in an error.
#[cfg(feature = "provider-batch")]
pub(crate) fn unusable(path: &Path) -> impl Fn(io::Error) -> crate::model::Failure + '_ {
    move |error| crate::model::Failure::config(format!("{}: {error}", path.display())).caused_by(error)
}
