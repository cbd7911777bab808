//! Downloads a checkpoint from the Hugging Face Hub into the cache that its other clients use.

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

use super::cache;
use super::cancel::Wanted;
use super::checkpoint::{self, Config};
use super::checksum::Checksum;
use super::explain::Explain;

const DEFAULT_ENDPOINT: &str = "https://huggingface.co";
const DEFAULT_STALL_SECONDS: u64 = 60;
const MAX_LISTING_BYTES: u64 = 16 << 20;
const LINKED_ETAG: &str = "x-linked-etag";
const STEP_BYTES: u64 = 1 << 20;

#[derive(Deserialize)]
struct Listing {
    sha: String,
    siblings: Vec<Sibling>,
}

#[derive(Deserialize)]
struct Sibling {
    rfilename: String,
}

/// A file to download.
struct Remote<'a> {
    name: &'a str,
    size: u64,
    checksum: Option<Checksum>,
}

struct Hub<'a> {
    client: Client,
    /// A redirect is what holds a large file's checksum.
    unredirected: Client,
    endpoint: String,
    token: Option<String>,
    repository: &'a str,
    root: PathBuf,
    wanted: Wanted<'a>,
}

pub(super) fn folder_name(repository: &str) -> String {
    format!("models--{}", repository.replace('/', "--"))
}

/// Returns the folder that holds the repository's main branch. The caller holds the repository's lock.
pub(super) fn download(repository: &str, wanted: Wanted<'_>) -> Result<PathBuf, Failure> {
    let mut hub = Hub::new(repository, wanted)?;
    if is_on("HF_HUB_OFFLINE") {
        let message =
            format!("{repository} is not in the cache, and HF_HUB_OFFLINE forbids a download");
        return hub.cached().ok_or_else(|| Failure::config(message));
    }
    let listing = match hub.first_listing() {
        Ok(listing) => listing,
        Err(failure) => return hub.cached().ok_or(failure),
    };
    let names = listing.siblings.iter().map(|file| file.rfilename.as_str());
    let names: Vec<&str> = names.filter(|name| checkpoint::is_needed(name)).collect();
    if !names.contains(&checkpoint::CONFIG)
        || !names.iter().any(|name| checkpoint::is_weights(name))
    {
        return Err(Failure::config(format!(
            "{repository} has no config.json with safetensors weights"
        )));
    }

    if !names.contains(&checkpoint::TOKENIZER) {
        return Err(Failure::config(format!(
            "{repository} has no tokenizer.json"
        )));
    }

    // The architecture is checked before gigabytes are spent on it.
    let snapshot = hub.snapshot(&listing.sha);
    for remote in hub.missing(&listing.sha, &[checkpoint::CONFIG])? {
        hub.fetch(&listing.sha, &remote, &ProgressBar::hidden())?;
    }
    Config::read(&snapshot)?;

    let missing = hub.missing(&listing.sha, &names)?;
    if !missing.is_empty() {
        let total = missing
            .iter()
            .fold(0_u64, |total, remote| total.saturating_add(remote.size));
        let place = hub.root.display();
        // A closed standard error is no reason to fail.
        let _ = writeln!(
            io::stderr(),
            "Downloading {repository} ({}) to {place}",
            DecimalBytes(total)
        );
        let bar = cache::progress("Downloading", total);
        for remote in missing {
            hub.fetch(&listing.sha, &remote, &bar)?;
        }
    }
    let reference = hub.root.join("refs").join("main");
    cache::create_parent(&reference)?;
    file::replace_public(&reference, listing.sha.as_bytes())
        .explain(format_args!("cannot write {}", reference.display()))?;
    Ok(snapshot)
}

fn is_on(name: &str) -> bool {
    let value = variable(name).unwrap_or_default().to_ascii_uppercase();
    ["1", "ON", "YES", "TRUE"].contains(&value.as_str())
}

fn token() -> Option<String> {
    if is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN") {
        return None;
    }
    let token =
        variable("HF_TOKEN").or_else(|| fs::read_to_string(cache::token_file().ok()?).ok())?;
    Some(token.trim().to_owned())
}

impl<'a> Hub<'a> {
    fn new(repository: &'a str, wanted: Wanted<'a>) -> Result<Self, Failure> {
        let stall = match variable("HF_HUB_DOWNLOAD_TIMEOUT") {
            Some(seconds) => seconds
                .parse::<u32>()
                .explain("HF_HUB_DOWNLOAD_TIMEOUT is not in whole seconds")?
                .into(),
            None => DEFAULT_STALL_SECONDS,
        };
        // The blocking client applies its timeout to each read, not to the whole download.
        let client = |redirects: Policy| {
            Client::builder()
                .user_agent(concat!("structout/", env!("CARGO_PKG_VERSION")))
                .timeout(Duration::from_secs(stall))
                .redirect(redirects)
                .build()
                .explain("cannot set up the download")
        };
        let endpoint = variable("HF_ENDPOINT").unwrap_or_else(|| DEFAULT_ENDPOINT.into());
        Ok(Self {
            client: client(Policy::default())?,
            unredirected: client(Policy::none())?,
            endpoint: endpoint.trim_end_matches('/').into(),
            token: token(),
            repository,
            root: cache::downloads()?.join(folder_name(repository)),
            wanted,
        })
    }

    fn snapshot(&self, commit: &str) -> PathBuf {
        self.root.join("snapshots").join(commit)
    }

    /// What an earlier download left, by this library or another.
    fn cached(&self) -> Option<PathBuf> {
        let commit = fs::read_to_string(self.root.join("refs").join("main")).ok()?;
        let snapshot = self.snapshot(commit.trim());
        checkpoint::identity(&snapshot).is_ok().then_some(snapshot)
    }

    /// The hub refuses an expired token even for a public repository, so the download then goes on without one.
    fn first_listing(&mut self) -> Result<Listing, Failure> {
        match self.listing() {
            Err(refusal) if refusal.status == Some(401) && self.token.is_some() => {
                self.token = None;
                self.listing().map_err(|_| refusal)
            }
            listing => listing,
        }
    }

    fn listing(&self) -> Result<Listing, Failure> {
        let path = format!("api/models/{}/revision/main", self.repository);
        let mut body = Vec::new();
        let response = self.send(self.request(&self.client, Method::GET, &path))?;
        response
            .take(MAX_LISTING_BYTES)
            .read_to_end(&mut body)
            .map_err(|error| self.interrupted(error))?;
        let problem = format!("cannot read the list of files in {}", self.repository);
        let listing: Listing = serde_json::from_slice(&body).explain(&problem)?;
        // The commit becomes a folder's name.
        if listing.sha.is_empty() || !listing.sha.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(Failure::config(format!(
                "{problem}: its commit is not a hash"
            )));
        }
        Ok(listing)
    }

    /// The files that are not in the cache.
    fn missing<'n>(&self, commit: &str, names: &[&'n str]) -> Result<Vec<Remote<'n>>, Failure> {
        let names = names
            .iter()
            .filter(|name| !self.snapshot(commit).join(name).is_file());
        names.map(|name| self.describe(commit, name)).collect()
    }

    fn describe<'n>(&self, commit: &str, name: &'n str) -> Result<Remote<'n>, Failure> {
        let mut response = self.send(self.file(&self.unredirected, Method::HEAD, commit, name))?;
        // A renamed repository first redirects to its new name.
        if header(&response, LINKED_ETAG).is_none()
            && let Some(url) =
                header(&response, LOCATION.as_str()).and_then(|to| response.url().join(to).ok())
            && let Some(path) = url.as_str().strip_prefix(&format!("{}/", self.endpoint))
        {
            response = self.send(self.request(&self.unredirected, Method::HEAD, path))?;
        }
        // A store's own tag is no checksum, though it can look like one.
        let own_tag = header(&response, ETAG.as_str()).filter(|_| response.status().is_success());
        let checksum = header(&response, LINKED_ETAG)
            .or(own_tag)
            .and_then(Checksum::from_etag);
        if response.status().is_redirection() {
            response = self.send(self.file(&self.client, Method::HEAD, commit, name))?;
        }
        let size = header(&response, CONTENT_LENGTH.as_str()).and_then(|size| size.parse().ok());
        let size =
            size.ok_or_else(|| Failure::config(format!("the hub gives no size for {name}")))?;
        Ok(Remote {
            name,
            size,
            checksum,
        })
    }

    /// Picks up where an interrupted download of the same commit stopped.
    fn fetch(&self, commit: &str, remote: &Remote<'_>, bar: &ProgressBar) -> Result<(), Failure> {
        let Remote {
            name,
            size,
            ref checksum,
        } = *remote;
        let part = self
            .root
            .join("blobs")
            .join(format!("{commit}-{name}.incomplete"));
        let mut done = fs::metadata(&part)
            .map(|part| part.len())
            .ok()
            .filter(|done| *done < size)
            .unwrap_or(0);
        let mut request = self.file(&self.client, Method::GET, commit, name);
        if done > 0 {
            request = request.header(RANGE, format!("bytes={done}-"));
        }
        let mut response = self.send(request)?;
        if !response.status().is_success() {
            return Err(self.unreachable(io::Error::other("the hub redirects to nowhere")));
        }
        if response.status() != StatusCode::PARTIAL_CONTENT {
            done = 0;
        }
        let problem = format!("cannot write {}", part.display());
        let mut file = open_at(&part, done)?;
        bar.inc(done);
        let mut buffer = Vec::new();
        while done < size {
            (self.wanted)()?;
            buffer.clear();
            let read = response
                .by_ref()
                .take(STEP_BYTES.min(size - done))
                .read_to_end(&mut buffer);
            // What arrived before a fault is kept for the next try.
            file.write_all(&buffer).explain(&problem)?;
            if read.map_err(|error| self.interrupted(error))? == 0 {
                return Err(self.unreachable(io::Error::from(io::ErrorKind::UnexpectedEof)));
            }
            done += buffer.len() as u64;
            bar.inc(buffer.len() as u64);
        }
        if let Some(checksum) = checksum
            && !checksum
                .matches(&part)
                .explain(format_args!("cannot read {}", part.display()))?
        {
            drop(file);
            fs::remove_file(&part).explain(&problem)?;
            let message = format!(
                "cannot download {}: {name} does not match its checksum",
                self.repository
            );
            return Err(Failure::new(ErrorKind::Unavailable, message));
        }
        let path = self.snapshot(commit).join(name);
        cache::create_parent(&path)?;
        file::publish(file, &part, &path).explain(format_args!("cannot write {}", path.display()))
    }

    fn file(&self, client: &Client, method: Method, commit: &str, name: &str) -> RequestBuilder {
        self.request(
            client,
            method,
            &format!("{}/resolve/{commit}/{name}", self.repository),
        )
    }

    /// reqwest drops the token when a redirect leaves the hub's host.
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

    fn send(&self, request: RequestBuilder) -> Result<Response, Failure> {
        (self.wanted)()?;
        let response = request
            .send()
            .map_err(|error| self.unreachable(error.without_url()))?;
        let status = response.status().as_u16();
        let (kind, cause) = match status {
            200..=399 => return Ok(response),
            401 if header(&response, "x-error-message")
                .is_some_and(|text| text.starts_with("Invalid credentials")) =>
            {
                (
                    ErrorKind::Config,
                    "the hub does not accept the token in HF_TOKEN or in its token file",
                )
            }
            401 | 403 if header(&response, "x-error-code") == Some("GatedRepo") => (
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
        };
        let mut failure = Failure::new(
            kind,
            format!("cannot download {}: {cause}", self.repository),
        );
        failure.status = Some(status);
        Err(failure)
    }

    /// The error of a read may wrap reqwest's, whose address can have a signature in its query.
    fn interrupted(&self, error: io::Error) -> Failure {
        match error.downcast::<reqwest::Error>() {
            Ok(error) => self.unreachable(error.without_url()),
            Err(error) => self.unreachable(error),
        }
    }

    fn unreachable(&self, error: impl Error + Send + Sync + 'static) -> Failure {
        let mut root: &dyn Error = &error;
        while let Some(cause) = root.source() {
            root = cause;
        }
        let message = format!("cannot download {}: {root}", self.repository);
        Failure::new(ErrorKind::Unavailable, message).caused_by(error)
    }
}

fn header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

/// Opens a file to append to its first `length` bytes.
fn open_at(path: &Path, length: u64) -> Result<File, Failure> {
    cache::create_parent(path)?;
    let file = if length == 0 {
        File::create(path)
    } else {
        File::options().append(true).open(path)
    };
    file.explain(format_args!("cannot write {}", path.display()))
}
