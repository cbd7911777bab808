//! Finds the files that the arguments of `extract` name, and reads them on all cores.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use walkdir::{DirEntry, WalkDir};

use crate::files::in_file;
use crate::progress;

/// Returns the `paths`, with the files in each folder and its subfolders in its place, by name. It
/// leaves out the command's own `outputs`.
pub(super) fn expand_folders(
    paths: &[PathBuf],
    outputs: &[PathBuf],
) -> Result<Vec<PathBuf>, String> {
    let outputs: Vec<_> = outputs
        .iter()
        .flat_map(|path| path.canonicalize())
        .collect();
    let is_input = |entry: &DirEntry| {
        let is_output = || {
            entry
                .path()
                .canonicalize()
                .is_ok_and(|path| outputs.contains(&path))
        };
        entry.depth() == 0 || !(is_system_file(entry.path()) || is_output())
    };

    let mut files = Vec::new();
    for path in paths {
        if !path.is_dir() {
            files.push(path.clone());
            continue;
        }

        let earlier = files.len();
        for entry in WalkDir::new(path)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(is_input)
        {
            let file = entry.map_err(|error| error.to_string())?.into_path();
            // A pipe or a device could be read for ever. A broken link gets its error when it is read.
            if file.is_file() || !file.exists() {
                files.push(file);
            }
        }
        if files.len() == earlier {
            return Err(in_file(path, "there is no file in this folder"));
        }
    }
    Ok(files)
}

/// Returns true for a hidden file, an editor's lock file or a file manager's own.
fn is_system_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with('.') || name.starts_with("~$") || matches!(&*name, "Thumbs.db" | "desktop.ini")
}

/// Applies `read` to each of the `items`, with a progress bar, since OCR takes seconds for a page.
pub(super) fn read_all<T: Send, R: Send>(items: Vec<T>, read: impl Fn(T) -> R + Sync) -> Vec<R> {
    let bar = progress::progress_bar();
    progress::start_bar(&bar, items.len());
    bar.set_prefix("reading");

    let mut results: Vec<_> = items.iter().map(|_| None).collect();
    let queue = Mutex::new(items.into_iter().zip(&mut results));
    let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, NonZeroUsize::get) {
            scope.spawn(|| {
                while let Some((item, result)) = next() {
                    *result = Some(read(item));
                    bar.inc(1);
                }
            });
        }
    });
    bar.finish_and_clear();
    results.into_iter().flatten().collect()
}
