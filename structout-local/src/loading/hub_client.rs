//! The HTTP requests that a download makes to the Hugging Face Hub, and what their failures mean.

use std::error::Error;
use std::fs;
use std::io::{self, Read};
use std::time::Duration;

use reqwest::Method;
use reqwest::blocking::{Client, RequestBuilder, Response};
use reqwest::header::{ACCEPT_ENCODING, CONTENT_LENGTH, ETAG, LOCATION, RANGE};
use reqwest::redirect::Policy;
use serde::Deserialize;
use structout_core::env::variable;
use structout_core::model::{ErrorKind, Failure};

use super::checksum::Checksum;
use super::model_cache;
use crate::cancel::Cancellation;
use crate::error::OrFailure;

const DEFAULT_ENDPOINT: &str = "https://huggingface.co";
const DEFAULT_READ_TIMEOUT_SECONDS: u64 = 60;
const MAX_LISTING_BYTES: u64 = 16 << 20;
/// The header in which the redirect to a large file has that file's checksum.
const LINKED_ETAG: &str = "x-linked-etag";

/// The hub's description of a repository's main branch.
#[derive(Deserialize)]
pub(super) struct Listing {
    #[serde(rename = "sha")]
    pub(super) commit: String,
    #[serde(rename = "siblings")]
    pub(super) files: Vec<ListedFile>,
}

#[derive(Deserialize)]
pub(super) struct ListedFile {
    #[serde(rename = "rfilename")]
    pub(super) name: String,
}

/// A file to download.
pub(super) struct RemoteFile<'a> {
    pub(super) name: &'a str,
    /// The file's size in bytes.
    pub(super) size: u64,
    pub(super) checksum: Option<Checksum>,
}

/// A client for one repository on the hub.
pub(super) struct HubClient<'a> {
    client: Client,
    /// This client follows no redirect, because the redirect holds a large file's checksum.
    no_redirect_client: Client,
    endpoint: String,
    token: Option<String>,
    repository: &'a str,
    cancellation: &'a Cancellation,
}

/// Returns true if an environment variable has a value that Hugging Face's clients read as true.
pub(super) fn env_flag(name: &str) -> bool {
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
    pub(super) fn new(
        repository: &'a str,
        cancellation: &'a Cancellation,
    ) -> Result<Self, Failure> {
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
            cancellation,
        })
    }

    /// Fetches the listing. The hub rejects an expired token even for a public repository, so after
    /// a 401 this request is repeated without the token, and all later ones go without it too.
    pub(super) fn listing_with_anonymous_retry(&mut self) -> Result<Listing, Failure> {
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

    /// Finds a file's size and checksum with `HEAD` requests.
    pub(super) fn file_metadata<'n>(
        &self,
        commit: &str,
        name: &'n str,
    ) -> Result<RemoteFile<'n>, Failure> {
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

        // Only the hub's own response has a checksum. The ETag of the file store to which the hub
        // redirects can look like a checksum, but is not one.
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

    /// Requests a file from the byte offset `start` on, and returns the response to read it from.
    pub(super) fn get_file(
        &self,
        commit: &str,
        name: &str,
        start: u64,
    ) -> Result<Response, Failure> {
        let path = self.file_path(commit, name);
        let mut request = self.request(&self.client, Method::GET, &path);
        if start > 0 {
            request = request.header(RANGE, format!("bytes={start}-"));
        }

        let response = self.send(request)?;
        if !response.status().is_success() {
            return Err(self.network_failure(io::Error::other("the hub redirects to nowhere")));
        }
        Ok(response)
    }

    /// Returns the path of a file's URL on the hub.
    fn file_path(&self, commit: &str, name: &str) -> String {
        format!("{}/resolve/{commit}/{name}", self.repository)
    }

    /// Builds a request with the access token, which reqwest drops when a redirect leaves the hub's
    /// host.
    fn request(&self, client: &Client, method: Method, path: &str) -> RequestBuilder {
        // Compression is refused, because a compressed body's size would differ from the file's.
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
    pub(super) fn read_failure(&self, error: io::Error) -> Failure {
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
