//! Downloads a checkpoint from the Hugging Face Hub into the cache that its other clients use.
//!
//! The `hf-hub` crate (read at 1.0.0) cannot replace this. Over plain HTTP, as from a mirror, it
//! restarts an interrupted download from the first byte and verifies no checksum. A download to its
//! cache starts with a `HEAD` request that cannot be given a timeout, and fails if another process
//! holds the lock for ten seconds. It also always builds `hf-xet`, and adds about 60 crates in all.

use std::error::Error;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use indicatif::{DecimalBytes, ProgressBar};
use reqwest::blocking::{Client, RequestBuilder, Response};
use reqwest::header::{ACCEPT_ENCODING, CONTENT_LENGTH, ETAG, LOCATION, RANGE};
use reqwest::redirect::Policy;
use reqwest::{Method, StatusCode};
use serde::Deserialize;
use structout_core::env::variable;
use structout_core::file;
use structout_core::model::{ErrorKind, Failure};

use super::checkpoint::{self, CONFIG_FILE, TOKENIZER_FILE};
use super::checksum::Checksum;
use super::config::ModelConfig;
use super::{model_cache, progress};
use crate::cancel::Cancellation;
use crate::error::OrFailure;

const DEFAULT_ENDPOINT: &str = "https://huggingface.co";
const DEFAULT_READ_TIMEOUT_SECONDS: u64 = 60;
const MAX_LISTING_BYTES: u64 = 16 << 20;
/// The header in which the redirect to a large file has that file's checksum.
const LINKED_ETAG: &str = "x-linked-etag";
/// How much is downloaded between two checks for cancellation.
const CHUNK_BYTES: u64 = 1 << 20;

/// The hub's description of a repository's main branch.
#[derive(Deserialize)]
struct Listing {
    #[serde(rename = "sha")]
    commit: String,
    #[serde(rename = "siblings")]
    files: Vec<ListedFile>,
}

#[derive(Deserialize)]
struct ListedFile {
    #[serde(rename = "rfilename")]
    name: String,
}

/// A file to download.
struct RemoteFile<'a> {
    name: &'a str,
    size: u64,
    checksum: Option<Checksum>,
}

/// A client for one repository on the hub.
struct HubClient<'a> {
    client: Client,
    /// This client follows no redirect, because the redirect holds a large file's checksum.
    no_redirect_client: Client,
    endpoint: String,
    token: Option<String>,
    repository: &'a str,
    /// The repository's folder in the cache, which has `blobs`, `refs` and `snapshots`.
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
    let mut hub = HubClient::new(repository, cancellation)?;
    if env_flag("HF_HUB_OFFLINE") {
        let message =
            format!("{repository} is not in the cache, and HF_HUB_OFFLINE forbids a download");
        return hub
            .cached_snapshot()
            .ok_or_else(|| Failure::config(message));
    }

    let listing = match hub.listing_with_anonymous_retry() {
        Ok(listing) => listing,
        Err(failure) => return hub.cached_snapshot().ok_or(failure),
    };
    let names = needed_files(repository, &listing)?;
    let commit = &listing.commit;
    let snapshot = hub.snapshot_folder(commit);

    // The architecture is checked before gigabytes are spent on it.
    for remote in hub.missing_files(commit, &[CONFIG_FILE])? {
        hub.download_file(commit, &remote, &ProgressBar::hidden())?;
    }
    ModelConfig::read(&snapshot)?;

    hub.download_with_progress(commit, &hub.missing_files(commit, &names)?)?;

    let main_ref = hub.main_ref_file();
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

/// Returns true if an environment variable has a value that Hugging Face's clients read as true.
fn env_flag(name: &str) -> bool {
    let value = variable(name).unwrap_or_default().to_ascii_uppercase();
    ["1", "ON", "YES", "TRUE"].contains(&value.as_str())
}

/// Returns the user's access token, from the environment or from the token file.
fn access_token() -> Option<String> {
    if env_flag("HF_HUB_DISABLE_IMPLICIT_TOKEN") {
        return None;
    }
    let token = match variable("HF_TOKEN") {
        Some(token) => token,
        None => fs::read_to_string(model_cache::token_file().ok()?).ok()?,
    };
    Some(token.trim().to_owned())
}

impl<'a> HubClient<'a> {
    fn new(repository: &'a str, cancellation: &'a Cancellation) -> Result<Self, Failure> {
        let timeout_seconds = match variable("HF_HUB_DOWNLOAD_TIMEOUT") {
            Some(seconds) => seconds
                .parse::<u32>()
                .or_config("HF_HUB_DOWNLOAD_TIMEOUT is not in whole seconds")?
                .into(),
            None => DEFAULT_READ_TIMEOUT_SECONDS,
        };
        // The blocking client applies its timeout to each read, not to the whole download.
        let client = |redirects: Policy| {
            Client::builder()
                .user_agent(concat!("structout/", env!("CARGO_PKG_VERSION")))
                .timeout(Duration::from_secs(timeout_seconds))
                .redirect(redirects)
                .build()
                .or_config("cannot set up the download")
        };
        let endpoint = variable("HF_ENDPOINT").unwrap_or_else(|| DEFAULT_ENDPOINT.into());

        Ok(Self {
            client: client(Policy::default())?,
            no_redirect_client: client(Policy::none())?,
            endpoint: endpoint.trim_end_matches('/').into(),
            token: access_token(),
            repository,
            cache_folder: model_cache::downloads_folder()?.join(folder_name(repository)),
            cancellation,
        })
    }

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
        checkpoint::cache_key(&snapshot).is_ok().then_some(snapshot)
    }

    /// Fetches the listing. The hub rejects an expired token even for a public repository, so after
    /// a 401 this request is repeated without the token, and all later ones go without it too.
    fn listing_with_anonymous_retry(&mut self) -> Result<Listing, Failure> {
        match self.listing() {
            Err(rejection) if rejection.status == Some(401) && self.token.is_some() => {
                self.token = None;
                self.listing().map_err(|_| rejection)
            }
            listing => listing,
        }
    }

    /// Fetches the commit and the file names of the repository's main branch.
    fn listing(&self) -> Result<Listing, Failure> {
        let path = format!("api/models/{}/revision/main", self.repository);
        let response = self.send(self.request(&self.client, Method::GET, &path))?;
        let mut body = Vec::new();
        response
            .take(MAX_LISTING_BYTES)
            .read_to_end(&mut body)
            .map_err(|error| self.read_failure(error))?;

        let context = format!("cannot read the list of files in {}", self.repository);
        let listing: Listing =
            serde_json::from_slice(&body).or_classify(|_| ErrorKind::Unavailable, &context)?;

        // The commit becomes a folder's name, so it must not be able to name another path.
        let commit = &listing.commit;
        if commit.is_empty() || !commit.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            let message = format!("{context}: its commit is not a hash");
            return Err(Failure::new(ErrorKind::Unavailable, message));
        }
        Ok(listing)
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
            .map(|name| self.file_metadata(commit, name))
            .collect()
    }

    /// Finds a file's size and checksum with `HEAD` requests.
    fn file_metadata<'n>(&self, commit: &str, name: &'n str) -> Result<RemoteFile<'n>, Failure> {
        let path = self.file_path(commit, name);
        let head =
            |client: &Client, path: &str| self.send(self.request(client, Method::HEAD, path));
        let mut response = head(&self.no_redirect_client, &path)?;

        // A renamed repository first redirects to its new name.
        if header(&response, LINKED_ETAG).is_none()
            && let Some(location) = header(&response, LOCATION.as_str())
            && let Ok(url) = response.url().join(location)
            && let Some(new_path) = url.as_str().strip_prefix(&format!("{}/", self.endpoint))
        {
            response = head(&self.no_redirect_client, new_path)?;
        }

        // Only the hub's own response has a checksum. The ETag of the file store to which it
        // redirects is not one, though it can look like one.
        let mut etag = header(&response, LINKED_ETAG);
        if etag.is_none() && response.status().is_success() {
            etag = header(&response, ETAG.as_str());
        }
        let checksum = etag.and_then(Checksum::from_etag);

        if response.status().is_redirection() {
            response = head(&self.client, &path)?;
        }
        let length = header(&response, CONTENT_LENGTH.as_str());
        let Some(size) = length.and_then(|length| length.parse().ok()) else {
            let message = format!("the hub gives no size for {name}");
            return Err(Failure::new(ErrorKind::Unavailable, message));
        };

        Ok(RemoteFile {
            name,
            size,
            checksum,
        })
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
        let path = self.file_path(commit, remote.name);
        let mut request = self.request(&self.client, Method::GET, &path);
        if downloaded > 0 {
            request = request.header(RANGE, format!("bytes={downloaded}-"));
        }

        let mut response = self.send(request)?;
        if !response.status().is_success() {
            return Err(self.network_failure(io::Error::other("the hub redirects to nowhere")));
        }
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
            if read.map_err(|error| self.read_failure(error))? == 0 {
                return Err(self.network_failure(io::Error::from(io::ErrorKind::UnexpectedEof)));
            }
            downloaded += buffer.len() as u64;
            bar.inc(buffer.len() as u64);
        }
        Ok(file)
    }

    /// Returns the path of a file's URL on the hub.
    fn file_path(&self, commit: &str, name: &str) -> String {
        format!("{}/resolve/{commit}/{name}", self.repository)
    }

    /// Builds a request with the token. reqwest drops that when a redirect leaves the hub's host.
    fn request(&self, client: &Client, method: Method, path: &str) -> RequestBuilder {
        // A compressed body would have another size than its file.
        let request = client
            .request(method, format!("{}/{path}", self.endpoint))
            .header(ACCEPT_ENCODING, "identity");
        match &self.token {
            Some(token) => request.bearer_auth(token),
            None => request,
        }
    }

    /// Sends a request, and fails unless the response is a success or a redirect.
    fn send(&self, request: RequestBuilder) -> Result<Response, Failure> {
        self.cancellation.check()?;
        let response = request
            .send()
            .map_err(|error| self.network_failure(error.without_url()))?;
        let status = response.status().as_u16();
        if (200..400).contains(&status) {
            return Ok(response);
        }

        let (kind, cause) = classify_error_response(&response);
        let message = format!("cannot download {}: {cause}", self.repository);
        Err(Failure::new(kind, message).with_status(Some(status)))
    }

    /// Returns the failure for an error in reading a body. The error may wrap one of reqwest's,
    /// whose URL is removed because its query can hold a signature.
    fn read_failure(&self, error: io::Error) -> Failure {
        match error.downcast::<reqwest::Error>() {
            Ok(error) => self.network_failure(error.without_url()),
            Err(error) => self.network_failure(error),
        }
    }

    /// Returns an `Unavailable` failure whose message names the root cause of `error`.
    fn network_failure(&self, error: impl Error + Send + Sync + 'static) -> Failure {
        let mut root: &dyn Error = &error;
        while let Some(cause) = root.source() {
            root = cause;
        }
        let message = format!("cannot download {}: {root}", self.repository);
        Failure::new(ErrorKind::Unavailable, message).caused_by(error)
    }
}

/// Returns the kind of failure that an error response means, and its cause in words for the user.
fn classify_error_response(response: &Response) -> (ErrorKind, &'static str) {
    let is_bad_token = header(response, "x-error-message")
        .is_some_and(|message| message.starts_with("Invalid credentials"));
    let is_gated = header(response, "x-error-code") == Some("GatedRepo");

    match response.status().as_u16() {
        401 if is_bad_token => (
            ErrorKind::Config,
            "the hub does not accept the token in HF_TOKEN or in its token file",
        ),
        401 | 403 if is_gated => (
            ErrorKind::Config,
            "it is gated; accept its licence on the hub, and set HF_TOKEN to that account's token",
        ),
        // The hub answers 401 for a repository that does not exist.
        401 | 403 | 404 => (
            ErrorKind::Config,
            "there is no such folder or repository, or it needs HF_TOKEN",
        ),
        429 => (ErrorKind::RateLimited, "the hub is limiting requests"),
        _ => (ErrorKind::Unavailable, "the hub failed"),
    }
}

fn header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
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
