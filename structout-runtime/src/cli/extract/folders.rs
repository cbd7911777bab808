//! Finds the files in a folder that `extract` is given.

use std::error::Error;
use std::ffi::OsString;
use std::path::Path;

use rusqlite::Connection;
use walkdir::{DirEntry, WalkDir};

use crate::files::in_file;
use crate::job::Json;

/// Calls `add` with each file in a folder and below it, by name, but for the command's own.
pub(super) fn for_each_file(
    database: &Connection,
    folder: &Path,
    is_own: impl Fn(&Path) -> bool,
    mut add: impl FnMut(&Path) -> Result<(), Box<dyn Error>>,
) -> Result<(), Box<dyn Error>> {
    // SQLite sorts the names, since it needs no memory for each.
    database.execute_batch("CREATE TEMP TABLE IF NOT EXISTS found (sort BLOB PRIMARY KEY, path TEXT) WITHOUT ROWID; DELETE FROM found")?;
    let mut insert = database.prepare("INSERT INTO found VALUES (?1, ?2)")?;

    let is_input = |entry: &DirEntry| {
        entry.depth() == 0 || !(is_system_file(entry.path()) || is_own(entry.path()))
    };
    let mut count = 0;
    for entry in WalkDir::new(folder).into_iter().filter_entry(is_input) {
        let file = entry?.into_path();
        // A pipe or a device could be read for ever. A broken link gets its error when it is read.
        if file.is_file() || !file.exists() {
            let names: Vec<_> = file.iter().map(|name| name.as_encoded_bytes()).collect();
            count += insert.execute((names.join(&0), Json(file.as_os_str())))?;
        }
    }
    if count == 0 {
        return Err(in_file(folder, "there is no file in this folder").into());
    }

    for path in database
        .prepare("SELECT path FROM found ORDER BY sort")?
        .query_map([], |row| row.get(0))?
    {
        let Json::<OsString>(path) = path?;
        add(Path::new(&path))?;
    }
    Ok(())
}

/// Returns true for a hidden file, an editor's lock file or a file manager's own.
fn is_system_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with('.') || name.starts_with("~$") || matches!(&*name, "Thumbs.db" | "desktop.ini")
}
