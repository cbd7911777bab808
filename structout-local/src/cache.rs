//! Where downloads and conversions are kept, and the lock on making them.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use structout_core::env::variable;
use structout_core::model::Failure;

use super::cancel::Wanted;
use super::explain::Explain;

const LOCK_POLL: Duration = Duration::from_millis(200);

fn home() -> Result<PathBuf, Failure> {
    let caches =
        || path_in("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(".cache")));
    path_in("HF_HOME")
        .or_else(|| Some(caches()?.join("huggingface")))
        .ok_or_else(|| Failure::config("there is no home folder to keep models in; set HF_HOME"))
}

pub(super) fn downloads() -> Result<PathBuf, Failure> {
    location("HF_HUB_CACHE", "hub")
}

/// Hugging Face sets `assets` aside for what libraries derive from its files.
pub(super) fn conversions() -> Result<PathBuf, Failure> {
    Ok(location("HF_ASSETS_CACHE", "assets")?.join("structout"))
}

pub(super) fn token_file() -> Result<PathBuf, Failure> {
    location("HF_TOKEN_PATH", "token")
}

fn location(name: &str, default: &str) -> Result<PathBuf, Failure> {
    path_in(name).map_or_else(|| Ok(home()?.join(default)), Ok)
}

/// Returns the path in a variable. Hugging Face's own clients read a leading `~` as the home folder.
fn path_in(name: &str) -> Option<PathBuf> {
    let path = PathBuf::from(variable(name)?);
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => Some(home.join(rest)),
        _ => Some(path),
    }
}

/// Waits for the sole right to make `file`. The system takes it back from a process that dies.
pub(super) fn lock(file: &Path, wanted: Wanted<'_>) -> Result<File, Failure> {
    let path = file.with_extension("lock");
    let problem = format!("cannot lock {}", path.display());
    create_parent(&path)?;
    let lock = File::create(&path).explain(&problem)?;
    loop {
        match lock.try_lock() {
            Ok(()) => return Ok(lock),
            Err(TryLockError::WouldBlock) => wanted()?,
            Err(TryLockError::Error(error)) => return Err(error).explain(&problem),
        }
        std::thread::sleep(LOCK_POLL);
    }
}

pub(super) fn create_parent(file: &Path) -> Result<(), Failure> {
    let parent = file.parent().unwrap_or(file);
    structout_core::file::create_parent(file)
        .explain(format_args!("cannot create {}", parent.display()))
}

/// A bar on standard error, drawn only if that is a terminal.
pub(super) fn progress(message: &'static str, bytes: u64) -> ProgressBar {
    let style = ProgressStyle::with_template(
        "{msg} {wide_bar} {decimal_bytes}/{decimal_total_bytes}, {eta} left",
    );
    ProgressBar::new(bytes)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_message(message)
        .with_finish(ProgressFinish::AndClear)
}
