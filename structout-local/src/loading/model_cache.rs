//! The folders in which downloaded and converted models are kept, and the lock on making them.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use structout_core::env::variable;
use structout_core::model::Failure;

use crate::cancel::Cancellation;
use crate::error::OrFailure;

const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(200);

/// Returns the folder of downloads, which other Hugging Face clients share.
pub(super) fn downloads_folder() -> Result<PathBuf, Failure> {
    configured_path("HF_HUB_CACHE", "hub")
}

/// Returns the folder of converted models. It is under `assets`, which Hugging Face sets aside for
/// what libraries derive from its files.
pub(super) fn conversions_folder() -> Result<PathBuf, Failure> {
    Ok(configured_path("HF_ASSETS_CACHE", "assets")?.join("structout"))
}

/// Returns the file in which Hugging Face's own clients save the user's access token.
pub(super) fn token_file() -> Result<PathBuf, Failure> {
    configured_path("HF_TOKEN_PATH", "token")
}

/// Returns the path in the environment variable `name`, or else `default` under `HF_HOME`.
fn configured_path(name: &str, default: &str) -> Result<PathBuf, Failure> {
    match path_from_env(name) {
        Some(path) => Ok(path),
        None => Ok(hf_home()?.join(default)),
    }
}

fn hf_home() -> Result<PathBuf, Failure> {
    if let Some(path) = path_from_env("HF_HOME") {
        return Ok(path);
    }
    let caches = path_from_env("XDG_CACHE_HOME")
        .or_else(|| Some(std::env::home_dir()?.join(".cache")))
        .ok_or_else(|| Failure::config("there is no home folder to keep models in; set HF_HOME"))?;
    Ok(caches.join("huggingface"))
}

/// Returns the path in an environment variable. A leading `~` is the home folder, as it is for
/// Hugging Face's own clients.
fn path_from_env(name: &str) -> Option<PathBuf> {
    let path = PathBuf::from(variable(name)?);
    if let Ok(rest) = path.strip_prefix("~")
        && let Some(home) = std::env::home_dir()
    {
        return Some(home.join(rest));
    }
    Some(path)
}

/// Waits for the exclusive lock on making `file`. The system releases it if its holder dies.
pub(super) fn lock(file: &Path, cancellation: &Cancellation) -> Result<File, Failure> {
    let path = file.with_extension("lock");
    let context = format!("cannot lock {}", path.display());
    create_parent(&path)?;
    let lock = File::create(&path).or_storage(&context)?;

    loop {
        match lock.try_lock() {
            Ok(()) => return Ok(lock),
            Err(TryLockError::WouldBlock) => cancellation.check()?,
            Err(TryLockError::Error(error)) => return Err(error).or_storage(&context),
        }
        std::thread::sleep(LOCK_POLL_INTERVAL);
    }
}

pub(super) fn create_parent(file: &Path) -> Result<(), Failure> {
    let parent = file.parent().unwrap_or(file);
    structout_core::file::create_parent(file)
        .or_storage(format_args!("cannot create {}", parent.display()))
}
