//! Turns a file of requests into a batch, in two steps: staging, which uploads the file if the
//! provider needs that, and creating. Only creating can cost money, which is why it is a step of
//! its own.

use std::path::{Path, PathBuf};
use std::time::Duration;

use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderMap};
use reqwest::{RequestBuilder, Url};
use serde_json::Value;
use serde_json::value::RawValue;
use structout_core::json::object;
use tokio::fs;

use super::{BatchService, within};
use crate::file::file_failure;
use crate::model::{ErrorKind, Failure};
use crate::provider::codec::batch::{self, Artifact, LABEL_KEY, RemoteBatch};
use crate::provider::sdk::BatchCall;
use crate::provider::transport::WholeResponse;
use crate::provider::{Api, unknown_variant};

/// The time allowed for an upload, which may be hundreds of megabytes on a slow line.
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(3 * 3600);
/// The size up to which Gemini's requests go inline, in the request that creates the batch. Gemini
/// accepts 20 MB that way, but then gives all results in one response, which has to be held in
/// memory.
const MAX_INLINE_BYTES: u64 = 1 << 20;
/// The number up to which Gemini's requests go inline.
const MAX_INLINE_REQUESTS: u64 = 100;

/// Requests that are ready to become a batch.
pub(crate) enum Staged {
    OpenAi {
        file_id: String,
    },
    Anthropic {
        /// The file that is sent as the body of the request that creates the batch.
        body: PathBuf,
    },
    Gemini {
        /// The batch's `inputConfig`, which has the requests or the name of their file.
        input: Box<RawValue>,
        /// The name of the uploaded file, or `None` if the requests are inline.
        file_name: Option<String>,
    },
}

impl Staged {
    /// Returns the file that staging left at the provider, if any, so that it can be deleted later.
    pub(crate) fn upload(&self) -> Option<Artifact> {
        match self {
            Self::OpenAi { file_id } => Some(Artifact::Upload(file_id.clone())),
            Self::Anthropic { .. } => None,
            Self::Gemini { file_name, .. } => file_name.clone().map(Artifact::Upload),
        }
    }
}

/// Reads the id of an uploaded file from the response, at this JSON pointer.
fn uploaded_id(response: &WholeResponse, pointer: &str) -> Result<String, Failure> {
    let body = serde_json::from_str::<Value>(&response.body).unwrap_or_default();
    let found = body
        .pointer(pointer)
        .and_then(Value::as_str)
        .map(str::to_owned);
    found.ok_or_else(not_an_upload)
}

fn not_an_upload() -> Failure {
    Failure::new(
        ErrorKind::Unavailable,
        "the response does not describe an upload; check the base URL",
    )
}

async fn file_size(path: &Path) -> Result<u64, Failure> {
    Ok(fs::metadata(path).await.map_err(file_failure(path))?.len())
}

/// Makes the file at `path` the request's body, which is streamed.
async fn with_file(request: RequestBuilder, path: &Path) -> Result<RequestBuilder, Failure> {
    let file = fs::File::open(path).await.map_err(file_failure(path))?;
    Ok(request
        .header(CONTENT_LENGTH, file_size(path).await?)
        .body(file))
}

impl BatchService<'_> {
    /// Prepares the file at `path`, which has this many requests, and uploads it if the provider
    /// needs that.
    pub(crate) async fn stage(self, path: &Path, requests: u64) -> Result<Staged, Failure> {
        match self.api() {
            Api::Anthropic => Ok(Staged::Anthropic {
                body: path.to_owned(),
            }),
            Api::Gemini
                if requests <= MAX_INLINE_REQUESTS
                    && file_size(path).await? <= MAX_INLINE_BYTES =>
            {
                let lines = fs::read_to_string(path).await.map_err(file_failure(path))?;
                let input = batch::inline_requests(&lines)
                    .map_err(|error| file_failure(path)(error.into()))?;
                Ok(Staged::Gemini {
                    input: input.to_raw(),
                    file_name: None,
                })
            }
            Api::Gemini => {
                let uploaded =
                    self.with_credentials(|headers| self.upload_to_gemini(path, headers));
                let name = uploaded_id(&within(UPLOAD_TIMEOUT, uploaded).await?, "/file/name")?;
                Ok(Staged::Gemini {
                    input: object! { "fileName": name.as_str() }.to_raw(),
                    file_name: Some(name),
                })
            }
            Api::Responses | Api::Chat => {
                let uploaded = self
                    .with_credentials(|headers| self.through_sdk(BatchCall::Upload(path), headers));
                Ok(Staged::OpenAi {
                    file_id: uploaded_id(&within(UPLOAD_TIMEOUT, uploaded).await?, "/id")?,
                })
            }
            _ => unknown_variant(),
        }
    }

    /// Uploads a file by Google's resumable protocol: one request gets the upload's URL, and a
    /// second sends the content.
    async fn upload_to_gemini(
        self,
        path: &Path,
        headers: HeaderMap,
    ) -> Result<WholeResponse, Failure> {
        // `/upload` goes before the version, which is the base URL's last segment.
        let mut url = self.url("files");
        let base = self.0.base.path().trim_end_matches('/');
        let (prefix, version) = base.rsplit_once('/').unwrap_or_default();
        url.set_path(&format!("{prefix}/upload/{version}/files"));

        let start = self
            .0
            .http
            .post(url.clone())
            .headers(headers.clone())
            .header("x-goog-upload-protocol", "resumable")
            .header("x-goog-upload-command", "start")
            .header(
                "x-goog-upload-header-content-length",
                file_size(path).await?,
            )
            .header("x-goog-upload-header-content-type", "application/jsonl")
            .header(CONTENT_TYPE, "application/json")
            .body(r#"{"file":{"displayName":"structout"}}"#);
        let started = self.exchange(start).await?;

        let upload_url = started
            .headers
            .get("x-goog-upload-url")
            .and_then(|value| value.to_str().ok());
        let upload_url = upload_url
            .and_then(|text| Url::parse(text).ok())
            .ok_or_else(not_an_upload)?;
        // The upload goes to the host of the base URL, whatever host the server names, so that a
        // gateway is not bypassed and the key goes nowhere else.
        if upload_url.origin() == url.origin() {
            url.set_path(upload_url.path());
        }
        url.set_query(upload_url.query());

        let finish = self
            .0
            .http
            .post(url)
            .headers(headers)
            .header("x-goog-upload-command", "upload, finalize")
            .header("x-goog-upload-offset", "0");
        self.exchange(with_file(finish, path).await?).await
    }

    /// Creates the batch, which starts its requests. If this fails, the batch may still exist.
    pub(crate) async fn create(self, staged: Staged, label: &str) -> Result<RemoteBatch, Failure> {
        let created = self.with_credentials(|headers| self.send_create(staged, label, headers));
        batch::read_batch(&self.0.spec, &within(UPLOAD_TIMEOUT, created).await?.body)
    }

    /// Sends the request that creates the batch. Anthropic has no place for the `label`.
    async fn send_create(
        self,
        staged: Staged,
        label: &str,
        headers: HeaderMap,
    ) -> Result<WholeResponse, Failure> {
        let post = |path: &str, headers| {
            let request = self.0.http.post(self.url(path)).headers(headers);
            request.header(CONTENT_TYPE, "application/json")
        };

        match staged {
            Staged::OpenAi { file_id } => {
                let body = object! {
                    "input_file_id": file_id,
                    "endpoint": batch::endpoint(self.api()),
                    "completion_window": "24h",
                    "metadata": object! { LABEL_KEY: label },
                };
                self.through_sdk(BatchCall::Create(&body), headers).await
            }
            Staged::Anthropic { body } => {
                let request = with_file(post("messages/batches", headers), &body).await?;
                self.exchange(request).await
            }
            Staged::Gemini { input, .. } => {
                let model = self.0.spec.profile.model.trim_start_matches("models/");
                let batch = object! { "displayName": label, "inputConfig": &*input };
                let body = object! { "batch": batch };
                let request = post(&format!("models/{model}:batchGenerateContent"), headers);
                self.exchange(request.body(body.to_text())).await
            }
        }
    }
}
