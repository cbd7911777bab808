//! What follows `local:`, and the way from there to a loaded model.

use std::path::{Path, PathBuf};

use structout_core::model::Failure;

use super::cancel::Wanted;
use super::engine::Engine;
use super::explain::Explain;
use super::{cache, checkpoint, convert, hub};

#[derive(Clone)]
pub(super) enum Source {
    Repository(String),
    Folder(PathBuf),
    Gguf(PathBuf),
}

impl Source {
    /// A path that exists wins over a repository of the same name.
    pub(super) fn parse(source: &str) -> Result<Self, Failure> {
        let path = Path::new(source);
        if path.is_dir() {
            Ok(Self::Folder(path.into()))
        } else if path.is_file() {
            Ok(Self::Gguf(path.into()))
        } else if is_repository(source) {
            Ok(Self::Repository(source.into()))
        } else {
            Err(Failure::config(format!(
                "there is no file or folder at `{source}`; `local:` takes OWNER/REPO, a folder or a GGUF file"
            )))
        }
    }

    pub(super) fn load(&self, wanted: Wanted<'_>) -> Result<Engine, Failure> {
        match self {
            Self::Gguf(file) => Engine::load(file, wanted),
            Self::Folder(folder) => load_converted(
                &checkpoint::identity(folder)?,
                || Ok(folder.clone()),
                wanted,
            ),
            Self::Repository(repository) => load_converted(
                &hub::folder_name(repository),
                || hub::download(repository, wanted),
                wanted,
            ),
        }
    }
}

fn is_repository(source: &str) -> bool {
    let is_name = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    !source.ends_with(".gguf")
        && source
            .split_once('/')
            .is_some_and(|(owner, name)| is_name(owner) && is_name(name))
}

/// Loads the conversion kept under `name`, making it first if it is missing or damaged.
fn load_converted(
    name: &str,
    checkpoint: impl FnOnce() -> Result<PathBuf, Failure>,
    wanted: Wanted<'_>,
) -> Result<Engine, Failure> {
    let file = cache::conversions()?.join(format!("{name}.v{}.gguf", convert::VERSION));
    // No lock is needed to read, so a filled cache can be read-only.
    if let Ok(engine) = Engine::load(&file, wanted) {
        return Ok(engine);
    }
    wanted()?;
    let lock = cache::lock(&file, wanted)?;
    // Another process may have held the lock to do the same work.
    if let Ok(engine) = Engine::load(&file, wanted) {
        return Ok(engine);
    }
    wanted()?;
    let folder = checkpoint()?;
    convert::convert(&folder, &file, wanted)?;
    lock.unlock().explain("cannot unlock the model cache")?;
    Engine::load(&file, wanted)
}
