//! From a file of requests to a batch. Only the last step can cost money, so it is one of its own.

use std::path::{Path, PathBuf};
use std::time::Duration;

use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderMap};
use reqwest::{RequestBuilder, Url};
use serde_json::Value;
use serde_json::value::RawValue;
use structout_core::json::object;
use tokio::fs;

use super::{Service, within};
use crate::file::unusable;
use crate::model::{ErrorKind, Failure};
use crate::provider::Api;
use crate::provider::codec::batch::{self, Artifact, Remote};
use crate::provider::sdk::BatchCall;
use crate::provider::transport::Exchange;

/// For hundreds of megabytes on a slow line.
const UPLOAD_TIME: Duration = Duration::from_secs(3 * 3600);
/// Gemini takes 20 MB with no file, but then gives all results in one response, which has to be held whole.
const INLINE_BYTES: u64 = 1 << 20;
const INLINE_REQUESTS: u64 = 100;

/// Requests that are ready to become a batch.
pub(crate) enum Staged {
    OpenAi {
        file_id: String,
    },
    Anthropic {
        body: PathBuf,
    },
    Gemini {
        input: Box<RawValue>,
        file_name: Option<String>,
    },
}

impl Staged {
    pub(crate) fn upload(&self) -> Option<Artifact> {
        match self {
            Self::OpenAi { file_id } => Some(Artifact::Upload(file_id.clone())),
            Self::Anthropic { .. } => None,
            Self::Gemini { file_name, .. } => file_name.clone().map(Artifact::Upload),
        }
    }
}

fn member(exchange: &Exchange, pointer: &str) -> Result<String, Failure> {
    let body = serde_json::from_str::<Value>(&exchange.body).unwrap_or_default();
    let found = body
        .pointer(pointer)
        .and_then(Value::as_str)
        .map(str::to_owned);
    found.ok_or_else(no_upload)
}

fn no_upload() -> Failure {
    Failure::new(
        ErrorKind::Unavailable,
        "the response does not describe an upload; check the base URL",
    )
}

async fn size(path: &Path) -> Result<u64, Failure> {
    Ok(fs::metadata(path).await.map_err(unusable(path))?.len())
}

async fn with_file(request: RequestBuilder, path: &Path) -> Result<RequestBuilder, Failure> {
    let file = fs::File::open(path).await.map_err(unusable(path))?;
    Ok(request.header(CONTENT_LENGTH, size(path).await?).body(file))
}

impl Service<'_> {
    pub(crate) async fn stage(self, path: &Path, requests: u64) -> Result<Staged, Failure> {
        match self.api() {
            Api::Anthropic => Ok(Staged::Anthropic {
                body: path.to_owned(),
            }),
            Api::Gemini if requests <= INLINE_REQUESTS && size(path).await? <= INLINE_BYTES => {
                let lines = fs::read_to_string(path).await.map_err(unusable(path))?;
                let input =
                    batch::inline_requests(&lines).map_err(|error| unusable(path)(error.into()))?;
                Ok(Staged::Gemini {
                    input: input.to_raw(),
                    file_name: None,
                })
            }
            Api::Gemini => {
                let uploaded = self.authorized(|headers| self.upload_to_gemini(path, headers));
                let name = member(&within(UPLOAD_TIME, uploaded).await?, "/file/name")?;
                Ok(Staged::Gemini {
                    input: object! { "fileName": name.as_str() }.to_raw(),
                    file_name: Some(name),
                })
            }
            Api::Responses | Api::Chat | _ => {
                let uploaded =
                    self.authorized(|headers| self.through_sdk(BatchCall::Upload(path), headers));
                Ok(Staged::OpenAi {
                    file_id: member(&within(UPLOAD_TIME, uploaded).await?, "/id")?,
                })
            }
        }
    }

    async fn upload_to_gemini(self, path: &Path, headers: HeaderMap) -> Result<Exchange, Failure> {
        // `/upload` goes before the version, which is the base URL's last segment.
        let mut url = self.url("files");
        let base = self.0.base.path().trim_end_matches('/');
        let (prefix, version) = base.rsplit_once('/').unwrap_or_default();
        url.set_path(&format!("{prefix}/upload/{version}/files"));
        let start = (self.0.http.post(url.clone()).headers(headers.clone()))
            .header("x-goog-upload-protocol", "resumable")
            .header("x-goog-upload-command", "start")
            .header("x-goog-upload-header-content-length", size(path).await?)
            .header("x-goog-upload-header-content-type", "application/jsonl")
            .header(CONTENT_TYPE, "application/json")
            .body(r#"{"file":{"displayName":"structout"}}"#);
        let started = self.exchange(start).await?;
        let given = started
            .headers
            .get("x-goog-upload-url")
            .and_then(|value| value.to_str().ok());
        let given = given
            .and_then(|text| Url::parse(text).ok())
            .ok_or_else(no_upload)?;
        // The host stays ours, so that a gateway is not gone round and the key goes nowhere else.
        if given.origin() == url.origin() {
            url.set_path(given.path());
        }
        url.set_query(given.query());
        let finish = (self.0.http.post(url).headers(headers))
            .header("x-goog-upload-command", "upload, finalize")
            .header("x-goog-upload-offset", "0");
        self.exchange(with_file(finish, path).await?).await
    }

    /// If this fails, the batch may exist all the same.
    pub(crate) async fn create(self, staged: Staged, label: &str) -> Result<Remote, Failure> {
        let created = self.authorized(|headers| async move {
            let post = |path: &str, headers| {
                self.0.http.post(self.url(path)).headers(headers).header(CONTENT_TYPE, "application/json")
            };
            match staged {
                Staged::OpenAi { file_id } => {
                    let body = object! {
                        "input_file_id": file_id,
                        "endpoint": batch::endpoint(self.api()),
                        "completion_window": "24h",
                        "metadata": object! { "structout": label },
                    };
                    self.through_sdk(BatchCall::Create(&body), headers).await
                }
                Staged::Anthropic { body } => {
                    self.exchange(with_file(post("messages/batches", headers), &body).await?).await
                }
                Staged::Gemini { input, .. } => {
                    let model = self.0.row.profile.model.trim_start_matches("models/");
                    let body = object! { "batch": object! { "displayName": label, "inputConfig": &*input } };
                    let request = post(&format!("models/{model}:batchGenerateContent"), headers);
                    self.exchange(request.body(body.to_text())).await
                }
            }
        });
        batch::remote(&self.0.row, &within(UPLOAD_TIME, created).await?.body)
    }
}
