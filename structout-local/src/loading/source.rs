//! Parses what follows `local:` in a model's name, and loads the model from there.

use std::path::{Path, PathBuf};

use structout_core::model::Failure;

use super::{checkpoint, convert, hub, model_cache};
use crate::cancel::Cancellation;
use crate::engine::Engine;
use crate::error::OrFailure;

/// Where a model's files come from.
#[derive(Clone)]
pub(crate) enum ModelSource {
    /// An `OWNER/REPO` on the Hugging Face Hub.
    Repository(String),
    /// A folder with a safetensors checkpoint.
    Folder(PathBuf),
    /// A GGUF file, which needs no conversion.
    Gguf(PathBuf),
}

impl ModelSource {
    /// Parses a model's name. A path that exists wins over a repository of the same name.
    pub(crate) fn parse(source: &str) -> Result<Self, Failure> {
        let path = Path::new(source);
        if path.is_dir() {
            Ok(Self::Folder(path.into()))
        } else if path.is_file() {
            Ok(Self::Gguf(path.into()))
        } else if is_repository_id(source) {
            Ok(Self::Repository(source.into()))
        } else {
            Err(Failure::config(format!(
                "there is no file or folder at `{source}`; `local:` takes OWNER/REPO, a folder or \
                 a GGUF file"
            )))
        }
    }

    /// Loads the model, after downloading and converting it if the cache does not have it.
    pub(crate) fn load(&self, cancellation: &Cancellation) -> Result<Engine, Failure> {
        match self {
            Self::Gguf(file) => Engine::load(file, cancellation),
            Self::Folder(folder) => load_converted(
                &checkpoint::cache_key(folder)?,
                || Ok(folder.clone()),
                cancellation,
            ),
            Self::Repository(repository) => load_converted(
                &hub::folder_name(repository),
                || hub::download(repository, cancellation),
                cancellation,
            ),
        }
    }
}

/// Returns true if `source` has the form `OWNER/REPO`, and does not look like a GGUF file's path.
fn is_repository_id(source: &str) -> bool {
    let is_name = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    let Some((owner, name)) = source.split_once('/') else {
        return false;
    };
    is_name(owner) && is_name(name) && !source.ends_with(".gguf")
}

/// Loads the converted file that is cached under `cache_key`. If that is missing or damaged, it is
/// first made from the folder that `get_checkpoint` returns.
fn load_converted(
    cache_key: &str,
    get_checkpoint: impl FnOnce() -> Result<PathBuf, Failure>,
    cancellation: &Cancellation,
) -> Result<Engine, Failure> {
    let name = format!("{cache_key}.v{}.gguf", convert::FORMAT_VERSION);
    let file = model_cache::conversions_folder()?.join(name);

    // No lock is needed to read, so a filled cache can be read-only.
    if let Ok(engine) = Engine::load(&file, cancellation) {
        return Ok(engine);
    }
    cancellation.check()?;

    // Another process may have made the file while this one waited for the lock.
    let lock = model_cache::lock(&file, cancellation)?;
    if let Ok(engine) = Engine::load(&file, cancellation) {
        return Ok(engine);
    }
    cancellation.check()?;

    let folder = get_checkpoint()?;
    convert::convert(&folder, &file, cancellation)?;
    lock.unlock().or_storage("cannot unlock the model cache")?;
    Engine::load(&file, cancellation)
}
