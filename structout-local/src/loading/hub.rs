//! Downloads a checkpoint from the Hugging Face Hub into the cache that its other clients use.
//!
//! The `hf-hub` crate (read at 1.0.0) cannot replace this. Over plain HTTP, as from a mirror, it
//! restarts an interrupted download from the first byte and verifies no checksum. A download to its
//! cache starts with a `HEAD` request that cannot be given a timeout, and fails if another process
//! holds the lock for ten seconds. It also always builds `hf-xet`, and adds about 60 crates in all.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use indicatif::{DecimalBytes, ProgressBar};
use reqwest::StatusCode;
use structout_core::file;
use structout_core::model::{ErrorKind, Failure};

use super::checkpoint::{self, CONFIG_FILE, TOKENIZER_FILE};
use super::config::ModelConfig;
use super::hub_client::{HubClient, Listing, RemoteFile, env_flag};
use super::{model_cache, progress};
use crate::cancel::Cancellation;
use crate::error::OrFailure;

/// How much is downloaded between two checks for cancellation.
const CHUNK_BYTES: u64 = 1 << 20;

/// A repository's folder in the cache, and the client that fills it.
struct Downloader<'a> {
    hub: HubClient<'a>,
    repository: &'a str,
    /// The repository's folder in the cache, which holds `blobs`, `refs` and `snapshots`.
    cache_folder: PathBuf,
    cancellation: &'a Cancellation,
}

/// Returns the name that Hugging Face's cache has for a repository's folder.
pub(super) fn folder_name(repository: &str) -> String {
    format!("models--{}", repository.replace('/', "--"))
}

/// Downloads what is missing of a repository's main branch, and returns the folder that holds it.
/// An earlier download serves if the hub cannot be used. The caller holds the repository's lock.
pub(super) fn download(repository: &str, cancellation: &Cancellation) -> Result<PathBuf, Failure> {
    let mut downloader = Downloader {
        hub: HubClient::new(repository, cancellation)?,
        repository,
        cache_folder: model_cache::downloads_folder()?.join(folder_name(repository)),
        cancellation,
    };
    if env_flag("HF_HUB_OFFLINE") {
        let message =
            format!("{repository} is not in the cache, and HF_HUB_OFFLINE forbids a download");
        return downloader
            .cached_snapshot()
            .ok_or_else(|| Failure::config(message));
    }

    let listing = match downloader.hub.listing_with_anonymous_retry() {
        Ok(listing) => listing,
        Err(failure) => return downloader.cached_snapshot().ok_or(failure),
    };
    let names = needed_files(repository, &listing)?;
    let commit = &listing.commit;
    let snapshot = downloader.snapshot_folder(commit);

    // The architecture is checked before gigabytes are spent on it.
    for remote in downloader.missing_files(commit, &[CONFIG_FILE])? {
        downloader.download_file(commit, &remote, &ProgressBar::hidden())?;
    }
    ModelConfig::read(&snapshot)?;

    downloader.download_with_progress(commit, &downloader.missing_files(commit, &names)?)?;

    let main_ref = downloader.main_ref_file();
    model_cache::create_parent(&main_ref)?;
    file::replace_public(&main_ref, commit.as_bytes())
        .or_storage(format_args!("cannot write {}", main_ref.display()))?;
    Ok(snapshot)
}

/// Returns the listed files that a conversion reads, and fails if an essential one is absent.
fn needed_files<'a>(repository: &str, listing: &'a Listing) -> Result<Vec<&'a str>, Failure> {
    let mut names: Vec<&str> = listing.files.iter().map(|file| &*file.name).collect();
    names.retain(|name| checkpoint::is_needed_file(name));

    let has_weights = names.iter().any(|name| checkpoint::is_weights_file(name));
    if !names.contains(&CONFIG_FILE) || !has_weights {
        return Err(Failure::config(format!(
            "{repository} has no config.json with safetensors weights"
        )));
    }
    if !names.contains(&TOKENIZER_FILE) {
        return Err(Failure::config(format!(
            "{repository} has no tokenizer.json"
        )));
    }
    Ok(names)
}

impl Downloader<'_> {
    /// Returns the folder in the cache that holds the files of one commit.
    fn snapshot_folder(&self, commit: &str) -> PathBuf {
        self.cache_folder.join("snapshots").join(commit)
    }

    /// Returns the file that names the commit of the main branch when it was last downloaded.
    fn main_ref_file(&self) -> PathBuf {
        self.cache_folder.join("refs").join("main")
    }

    /// Returns the checkpoint that an earlier download left, whether by this library or another.
    fn cached_snapshot(&self) -> Option<PathBuf> {
        let commit = fs::read_to_string(self.main_ref_file()).ok()?;
        let snapshot = self.snapshot_folder(commit.trim());
        // `cache_key` succeeds only if the folder holds the weights of a supported model.
        checkpoint::cache_key(&snapshot).is_ok().then_some(snapshot)
    }

    /// Returns the size and the checksum of each of `names` that is not in the cache.
    fn missing_files<'n>(
        &self,
        commit: &str,
        names: &[&'n str],
    ) -> Result<Vec<RemoteFile<'n>>, Failure> {
        let snapshot = self.snapshot_folder(commit);
        names
            .iter()
            .filter(|name| !snapshot.join(name).is_file())
            .map(|name| self.hub.file_metadata(commit, name))
            .collect()
    }

    /// Prints the total size of `files` to standard error, and downloads them with a progress bar.
    fn download_with_progress(
        &self,
        commit: &str,
        files: &[RemoteFile<'_>],
    ) -> Result<(), Failure> {
        if files.is_empty() {
            return Ok(());
        }

        let total = files
            .iter()
            .fold(0_u64, |total, remote| total.saturating_add(remote.size));
        // A closed standard error is no reason to fail.
        let _ = writeln!(
            io::stderr(),
            "Downloading {} ({}) to {}",
            self.repository,
            DecimalBytes(total),
            self.cache_folder.display()
        );

        let bar = progress::bar("Downloading", total);
        for remote in files {
            self.download_file(commit, remote, &bar)?;
        }
        Ok(())
    }

    /// Downloads and verifies one file, and then moves it into the commit's snapshot.
    fn download_file(
        &self,
        commit: &str,
        remote: &RemoteFile<'_>,
        bar: &ProgressBar,
    ) -> Result<(), Failure> {
        let name = remote.name;
        let blobs = self.cache_folder.join("blobs");
        let part = blobs.join(format!("{commit}-{name}.incomplete"));
        let file = self.download_to(&part, commit, remote, bar)?;

        if let Some(checksum) = &remote.checksum
            && !checksum
                .matches(&part)
                .or_storage(format_args!("cannot read {}", part.display()))?
        {
            drop(file);
            fs::remove_file(&part).or_storage(format_args!("cannot write {}", part.display()))?;
            let message = format!(
                "cannot download {}: {name} does not match its checksum",
                self.repository
            );
            return Err(Failure::new(ErrorKind::Unavailable, message));
        }

        let path = self.snapshot_folder(commit).join(name);
        model_cache::create_parent(&path)?;
        file::sync_and_rename(file, &part, &path)
            .or_storage(format_args!("cannot write {}", path.display()))
    }

    /// Downloads a file to the temporary path `part`, and resumes from what an interrupted download
    /// left there.
    fn download_to(
        &self,
        part: &Path,
        commit: &str,
        remote: &RemoteFile<'_>,
        bar: &ProgressBar,
    ) -> Result<File, Failure> {
        let mut downloaded = match fs::metadata(part) {
            Ok(metadata) if metadata.len() < remote.size => metadata.len(),
            _ => 0,
        };
        let mut response = self.hub.get_file(commit, remote.name, downloaded)?;
        // A server that ignores the range sends the whole file.
        if response.status() != StatusCode::PARTIAL_CONTENT {
            downloaded = 0;
        }

        let context = format!("cannot write {}", part.display());
        let mut file = open_to_resume(part, downloaded)?;
        bar.inc(downloaded);
        let mut buffer = Vec::new();
        while downloaded < remote.size {
            self.cancellation.check()?;
            buffer.clear();
            let read = response
                .by_ref()
                .take(CHUNK_BYTES.min(remote.size - downloaded))
                .read_to_end(&mut buffer);
            // What arrived before an error is kept for the next attempt.
            file.write_all(&buffer).or_storage(&context)?;
            if read.map_err(|error| self.hub.read_failure(error))? == 0 {
                return Err(self.hub.read_failure(io::ErrorKind::UnexpectedEof.into()));
            }
            downloaded += buffer.len() as u64;
            bar.inc(buffer.len() as u64);
        }
        Ok(file)
    }
}

/// Opens a partial download for appending, or starts it anew if `downloaded` is zero.
fn open_to_resume(path: &Path, downloaded: u64) -> Result<File, Failure> {
    model_cache::create_parent(path)?;
    let file = if downloaded == 0 {
        File::create(path)
    } else {
        File::options().append(true).open(path)
    };
    file.or_storage(format_args!("cannot write {}", path.display()))
}
