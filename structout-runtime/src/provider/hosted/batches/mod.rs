//! A hosted model's batch service. Each provider has its own endpoints for uploading, creating,
//! polling and deleting batches, and this module gives them one interface. No method retries a
//! request or keeps any state.

mod download;
mod upload;

use std::any::Any;
use std::time::Duration;

use reqwest::header::{CONTENT_TYPE, HeaderMap};
use reqwest::{Method, RequestBuilder, Url};

use super::{Hosted, join_url, read_whole};
use crate::model::{ErrorKind, Failure, Model, Reply, Request};
use crate::provider::codec::batch::{self, Artifact, BatchResult, Ending, RemoteBatch};
use crate::provider::codec::{Draft, Path, call_ids};
use crate::provider::sdk::BatchCall;
use crate::provider::secrets::make_printable;
use crate::provider::transport::{self, WholeResponse};
use crate::provider::{Api, truncation, unknown_variant};

/// The time allowed for a small request, or for the next piece of a download.
const TIMEOUT: Duration = Duration::from_secs(120);
/// The maximum size of a response. It is large because Gemini's description of a batch may hold its
/// results.
const MAX_RESPONSE_BYTES: usize = 128 << 20;

/// The batch service of one hosted model.
#[derive(Clone, Copy)]
pub(crate) struct BatchService<'a>(&'a Hosted);

/// The limits and the layout of a provider's file of requests, by which `provider_batch` divides
/// its requests into sub-batches and writes their files.
pub(crate) struct Packing {
    max_requests: u64,
    max_bytes: u64,
    /// The texts that come before the first line, between two lines, and after the last line.
    pub(crate) frame: [&'static str; 3],
}

impl Packing {
    /// Returns true if one batch can hold this many lines, of this many bytes together.
    pub(crate) fn fits(&self, requests: u64, bytes: u64) -> bool {
        let [start, between, end] = self.frame.map(|text| text.len() as u64);
        requests <= self.max_requests && start + bytes + between * requests + end <= self.max_bytes
    }
}

/// Fails `work` if it takes longer than `time`.
async fn within<T>(
    time: Duration,
    work: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    let late = |_| {
        Failure::new(
            ErrorKind::Timeout,
            format!("the batch service took over {time:?}; try again"),
        )
    };
    tokio::time::timeout(time, work).await.map_err(late)?
}

impl<'a> BatchService<'a> {
    /// Returns the service of a built-in provider's model. A `Model` that wraps such a model has no
    /// service, so that a batch never bypasses the wrapper.
    pub(crate) fn of(model: &'a dyn Model) -> Option<Self> {
        (model as &dyn Any).downcast_ref().map(Self)
    }

    pub(crate) fn api(self) -> Api {
        self.0.spec.api
    }

    /// Returns the provider's limits and layout for a file of requests.
    pub(crate) fn packing(self) -> Packing {
        let lines = ["", "\n", "\n"];
        match self.api() {
            Api::Anthropic => Packing {
                max_requests: 100_000,
                max_bytes: 256_000_000,
                frame: [r#"{"requests":["#, ",", "]}"],
            },
            Api::Gemini => Packing {
                max_requests: u64::MAX,
                max_bytes: 2_000_000_000,
                frame: lines,
            },
            Api::Responses | Api::Chat => Packing {
                max_requests: 50_000,
                max_bytes: 200_000_000,
                frame: lines,
            },
            _ => unknown_variant(),
        }
    }

    /// Returns true if a batch can be found again by the label that it was made with.
    pub(crate) fn keeps_labels(self) -> bool {
        self.api() != Api::Anthropic
    }

    /// Returns true if a 429 on creating a batch may mean that the batch is too large for the
    /// account's queue, and not only that requests come too fast. OpenAI accepts such a batch and
    /// fails it later, and Anthropic's queue can hold a batch of any size.
    pub(crate) fn refuses_large_batches(self) -> bool {
        self.api() == Api::Gemini
    }

    /// Encodes a request as one JSON line of a batch's file of requests, under the `id` that its
    /// result will have.
    pub(crate) fn line(self, id: &str, request: &Request) -> String {
        let spec = &self.0.spec;
        let request = call_ids::with_valid_ids(request, spec.quirks.call_ids);
        batch::request_line(spec, &request, &self.0.extra_body, id)
    }

    /// Decodes the result that a batch has for `request` into the reply or the failure that
    /// [`Model::send`] would have returned. It sends nothing.
    pub(crate) fn read(self, request: &Request, result: &BatchResult) -> Result<Reply, Failure> {
        let (status, body, request_id) = match result {
            BatchResult::Response {
                status,
                body,
                request_id,
            } => (*status, body.get().to_owned(), request_id),
            BatchResult::Failed(failure) => return Err(failure.clone()),
        };
        let response = WholeResponse {
            status,
            headers: HeaderMap::new(),
            body,
        };

        let mut draft = Draft::new(&self.0.spec, request, None);
        let read = read_whole(&response, &mut draft)
            .and_then(|()| truncation::check(&self.0.spec, request, draft.reply.usage));
        draft.reply.request_id.clone_from(request_id);
        self.0.redacted_result(read, draft, None)
    }

    /// Fetches the current state of a batch.
    pub(crate) async fn get(self, id: &str) -> Result<RemoteBatch, Failure> {
        let body = self
            .call_service(BatchCall::Get(id), Method::GET, self.resource_url(id, ""))
            .await?;
        let mut remote = batch::read_batch(&self.0.spec, &body)?;
        if let Some(Ending::Failed(failure) | Ending::NoRoom(failure)) = &mut remote.ending {
            make_printable(failure, self.0.secrets.iter());
        }
        Ok(remote)
    }

    /// Asks the provider to cancel a batch, which may take a while to end.
    pub(crate) async fn cancel(self, id: &str) -> Result<(), Failure> {
        let action = if self.api() == Api::Gemini {
            ":cancel"
        } else {
            "/cancel"
        };
        let url = self.resource_url(id, action);
        self.call_service(BatchCall::Cancel(id), Method::POST, url)
            .await?;
        Ok(())
    }

    /// Deletes a file or a batch at the provider. An artifact that is already gone gives a 404.
    pub(crate) async fn delete(self, artifact: &Artifact) -> Result<(), Failure> {
        let (Artifact::Upload(id) | Artifact::Results(id) | Artifact::Batch(id)) = artifact;
        let is_gemini_file = self.api() == Api::Gemini && matches!(artifact, Artifact::Upload(_));
        let url = self.resource_url(id, "");

        // Only OpenAI uses `DeleteFile`, and all of its artifacts are files. Elsewhere, `url` may
        // name a batch.
        let deleted = self.call_service(BatchCall::DeleteFile(id), Method::DELETE, url);
        match deleted.await {
            // Gemini answers 403 for a file that has expired.
            Err(failure) if is_gemini_file && failure.status == Some(403) => {
                Err(failure.with_status(Some(404)))
            }
            deleted => deleted.map(drop),
        }
    }

    /// Returns the texts that identify the account at the provider: the base URL, the values of the
    /// caller's headers, the key, and any fetched token. The caller hashes them to tell one account
    /// from another. They are secret, and must not be stored as they are.
    pub(crate) async fn credentials(self) -> Result<Vec<String>, Failure> {
        let mut credentials = vec![self.url("").to_string()];
        credentials.extend(self.0.secrets.iter().cloned());
        credentials.extend(self.0.fetch_token().await?);
        Ok(credentials)
    }

    /// Fetches the page of the account's batches that follows the cursor `after`, and the cursor of
    /// the next page.
    pub(crate) async fn list(
        self,
        after: Option<&str>,
    ) -> Result<(Vec<RemoteBatch>, Option<String>), Failure> {
        let (path, page_size, cursor) = match self.api() {
            Api::Anthropic => ("messages/batches", ("limit", "1000"), "after_id"),
            Api::Gemini => ("batches", ("pageSize", "100"), "pageToken"),
            Api::Responses | Api::Chat => ("batches", ("limit", "100"), "after"),
            _ => unknown_variant(),
        };
        let query: Vec<_> = [page_size]
            .into_iter()
            .chain(after.map(|after| (cursor, after)))
            .collect();
        let mut url = self.url(path);
        url.query_pairs_mut().extend_pairs(&query);

        let body = self
            .call_service(BatchCall::List(&query), Method::GET, url)
            .await?;
        batch::read_page(&self.0.spec, &body)
    }

    /// Returns the URL of a path below the base URL.
    fn url(self, path: &str) -> Url {
        let segments = path.split('/').map(str::to_owned).collect();
        let path = Path {
            segments,
            query: None,
        };
        join_url(&self.0.base, path, &self.0.query)
    }

    /// Returns the URL of a batch on Anthropic, or of a batch or a file on Gemini, followed by
    /// `action`. Gemini's ids are already paths, such as `batches/1` or `files/1`.
    fn resource_url(self, id: &str, action: &str) -> Url {
        let folder = if self.api() == Api::Gemini {
            ""
        } else {
            "messages/batches/"
        };
        self.url(&[folder, id, action].concat())
    }

    fn is_openai(self) -> bool {
        matches!(self.api(), Api::Responses | Api::Chat)
    }

    /// Makes a small request and returns the response's body. The request is described twice:
    /// OpenAI uses only `call`, and the other providers use only `method` and `url`.
    async fn call_service(
        self,
        call: BatchCall<'_>,
        method: Method,
        url: Url,
    ) -> Result<String, Failure> {
        let response = self.with_credentials(|headers| async move {
            if self.is_openai() {
                return self.through_sdk(call, headers).await;
            }

            let mut request = self.0.http.request(method.clone(), url).headers(headers);
            if method == Method::POST {
                request = request.header(CONTENT_TYPE, "application/json").body("{}");
            }
            self.exchange(request).await
        });
        Ok(within(TIMEOUT, response).await?.body)
    }

    /// Gives `work` the headers with the key, and keeps the key out of its error.
    async fn with_credentials<T, F>(self, work: impl FnOnce(HeaderMap) -> F) -> Result<T, Failure>
    where
        F: Future<Output = Result<T, Failure>>,
    {
        let token = self.0.fetch_token().await?;
        let mut headers = self.0.request_headers(&[], token.as_deref())?;
        // Each request sets its own content type, since an upload's is not JSON.
        headers.remove(CONTENT_TYPE);
        work(headers).await.map_err(|mut failure| {
            make_printable(&mut failure, self.0.secrets.iter().chain(&token));
            failure
        })
    }

    /// Makes a call to OpenAI through async-openai, and fails unless the response is a success.
    async fn through_sdk(
        self,
        call: BatchCall<'_>,
        headers: HeaderMap,
    ) -> Result<WholeResponse, Failure> {
        self.require_success(self.0.sdk.batch(call, headers, MAX_RESPONSE_BYTES).await?)
    }

    /// Sends a request, and returns its response with the body unread, whatever its status.
    async fn send(self, request: RequestBuilder) -> Result<reqwest::Response, Failure> {
        transport::send(
            &self.0.http,
            request.build().map_err(transport::connection_failure)?,
        )
        .await
    }

    /// Sends a request and reads its whole response, which has to be successful.
    async fn exchange(self, request: RequestBuilder) -> Result<WholeResponse, Failure> {
        self.require_success(transport::read(self.send(request).await?, MAX_RESPONSE_BYTES).await?)
    }

    fn require_success(self, response: WholeResponse) -> Result<WholeResponse, Failure> {
        if response.is_success() {
            return Ok(response);
        }
        Err(batch::service_failure(
            &self.0.spec,
            response.status,
            &response.body,
        ))
    }
}
