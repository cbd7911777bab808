//! A hosted model's batch service. Each method makes its requests once, and keeps nothing.

mod download;
mod upload;

use std::any::Any;
use std::time::Duration;

use reqwest::header::{CONTENT_TYPE, HeaderMap};
use reqwest::{Method, RequestBuilder, Url};

use super::{Hosted, read_whole, url};
use crate::model::{ErrorKind, Failure, Model, Reply, Request};
use crate::provider::Api;
use crate::provider::codec::batch::{self, Artifact, Delivery, Ending, Remote};
use crate::provider::codec::{Draft, Path, call_ids};
use crate::provider::sdk::BatchCall;
use crate::provider::secrets::make_printable;
use crate::provider::transport::{self, Exchange};
use crate::provider::unread;

/// The longest wait for a small exchange, or for the next piece of a download.
const PATIENCE: Duration = Duration::from_secs(120);
/// Gemini's description of a batch may hold its results.
const LARGEST_RESPONSE: usize = 128 << 20;

/// The batch service of one hosted model.
#[derive(Clone, Copy)]
pub(crate) struct Service<'a>(&'a Hosted);

/// How a provider takes its requests.
pub(crate) struct Packing {
    most_requests: u64,
    most_bytes: u64,
    /// What comes before the first line, between two, and after the last.
    pub(crate) frame: [&'static str; 3],
}

impl Packing {
    /// Whether one batch can hold this many lines, of this many bytes together.
    pub(crate) fn takes(&self, requests: u64, bytes: u64) -> bool {
        let [start, between, end] = self.frame.map(|text| text.len() as u64);
        requests <= self.most_requests
            && start + bytes + between * requests + end <= self.most_bytes
    }
}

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

impl<'a> Service<'a> {
    /// Returns the service of a built-in provider's model. A model that wraps one has none, so
    /// that a batch never bypasses the wrapper.
    pub(crate) fn of(model: &'a dyn Model) -> Option<Self> {
        (model as &dyn Any).downcast_ref().map(Self)
    }

    pub(crate) fn api(self) -> Api {
        self.0.row.api
    }

    pub(crate) fn packing(self) -> Packing {
        let lines = ["", "\n", "\n"];
        match self.api() {
            Api::Anthropic => Packing {
                most_requests: 100_000,
                most_bytes: 256_000_000,
                frame: [r#"{"requests":["#, ",", "]}"],
            },
            Api::Gemini => Packing {
                most_requests: u64::MAX,
                most_bytes: 2_000_000_000,
                frame: lines,
            },
            Api::Responses | Api::Chat | _ => Packing {
                most_requests: 50_000,
                most_bytes: 200_000_000,
                frame: lines,
            },
        }
    }

    /// Whether a batch can be found again by the label that it was made with.
    pub(crate) fn keeps_labels(self) -> bool {
        self.api() != Api::Anthropic
    }

    /// Whether a 429 on creating a batch may be for its size. OpenAI fails such a batch later, and Anthropic's queue
    /// always has room for one.
    pub(crate) fn refuses_large_batches(self) -> bool {
        self.api() == Api::Gemini
    }

    pub(crate) fn line(self, id: &str, request: &Request) -> String {
        let Hosted {
            row, extra_body, ..
        } = self.0;
        batch::request_line(
            row,
            &call_ids::fitted(request, row.quirks.call_ids),
            extra_body,
            id,
        )
    }

    /// What `send` would have given for the request.
    pub(crate) fn read(self, request: &Request, delivery: &Delivery) -> Result<Reply, Failure> {
        let (status, body, request_id) = match delivery {
            Delivery::Response {
                status,
                body,
                request_id,
            } => (*status, body.get().to_owned(), request_id),
            Delivery::Failed(failure) => return Err(failure.clone()),
        };
        let mut draft = Draft::new(&self.0.row, request, None);
        let read = read_whole(
            &Exchange {
                status,
                headers: HeaderMap::new(),
                body,
            },
            &mut draft,
        )
        .and_then(|()| unread::check(&self.0.row, request, draft.reply.usage));
        draft.reply.request_id.clone_from(request_id);
        self.0.conclude(read, draft, None)
    }

    pub(crate) async fn get(self, id: &str) -> Result<Remote, Failure> {
        let body = self
            .ask(BatchCall::Get(id), Method::GET, self.batch_url(id, ""))
            .await?;
        let mut remote = batch::remote(&self.0.row, &body)?;
        if let Some(Ending::Failed(failure) | Ending::NoRoom(failure)) = &mut remote.ending {
            make_printable(failure, self.0.secrets.iter());
        }
        Ok(remote)
    }

    pub(crate) async fn cancel(self, id: &str) -> Result<(), Failure> {
        let action = if self.api() == Api::Gemini {
            ":cancel"
        } else {
            "/cancel"
        };
        self.ask(
            BatchCall::Cancel(id),
            Method::POST,
            self.batch_url(id, action),
        )
        .await
        .map(drop)
    }

    pub(crate) async fn delete(self, artifact: &Artifact) -> Result<(), Failure> {
        let (Artifact::Upload(id) | Artifact::Results(id) | Artifact::Batch(id)) = artifact;
        let is_gemini_file = self.api() == Api::Gemini && matches!(artifact, Artifact::Upload(_));
        match self
            .ask(
                BatchCall::DeleteFile(id),
                Method::DELETE,
                self.batch_url(id, ""),
            )
            .await
        {
            // Gemini answers so for a file that has expired.
            Err(failure) if is_gemini_file && failure.status == Some(403) => {
                Err(failure.with_status(Some(404)))
            }
            deleted => deleted.map(drop),
        }
    }

    /// Returns all that decides which account a request reaches, with its secrets.
    pub(crate) async fn credentials(self) -> Result<Vec<String>, Failure> {
        let mut credentials = vec![self.url("").to_string()];
        credentials.extend(self.0.secrets.iter().cloned());
        credentials.extend(self.0.token().await?);
        Ok(credentials)
    }

    /// A page of the account's batches, and where the next begins.
    pub(crate) async fn list(
        self,
        after: Option<&str>,
    ) -> Result<(Vec<Remote>, Option<String>), Failure> {
        let (path, size, cursor) = match self.api() {
            Api::Anthropic => ("messages/batches", ("limit", "1000"), "after_id"),
            Api::Gemini => ("batches", ("pageSize", "100"), "pageToken"),
            Api::Responses | Api::Chat | _ => ("batches", ("limit", "100"), "after"),
        };
        let query: Vec<_> = [size]
            .into_iter()
            .chain(after.map(|after| (cursor, after)))
            .collect();
        let mut url = self.url(path);
        url.query_pairs_mut().extend_pairs(&query);
        batch::page(
            &self.0.row,
            &self.ask(BatchCall::List(&query), Method::GET, url).await?,
        )
    }

    fn url(self, path: &str) -> Url {
        let segments = path.split('/').map(str::to_owned).collect();
        url(
            &self.0.base,
            Path {
                segments,
                query: None,
            },
            &self.0.query,
        )
    }

    /// Gemini's ids are paths.
    fn batch_url(self, id: &str, action: &str) -> Url {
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

    /// A small exchange: `call` on OpenAI, and a request to `url` elsewhere.
    async fn ask(self, call: BatchCall<'_>, method: Method, url: Url) -> Result<String, Failure> {
        let asked = self.authorized(|headers| async move {
            if self.is_openai() {
                return self.through_sdk(call, headers).await;
            }
            let mut request = self.0.http.request(method.clone(), url).headers(headers);
            if method == Method::POST {
                request = request.header(CONTENT_TYPE, "application/json").body("{}");
            }
            self.exchange(request).await
        });
        Ok(within(PATIENCE, asked).await?.body)
    }

    /// Gives `work` the headers with the key, and keeps the key out of its error.
    async fn authorized<T, F>(self, work: impl FnOnce(HeaderMap) -> F) -> Result<T, Failure>
    where
        F: Future<Output = Result<T, Failure>>,
    {
        let token = self.0.token().await?;
        let mut headers = self.0.headers(&[], token.as_deref())?;
        headers.remove(CONTENT_TYPE);
        work(headers).await.map_err(|mut failure| {
            make_printable(&mut failure, self.0.secrets.iter().chain(&token));
            failure
        })
    }

    async fn through_sdk(
        self,
        call: BatchCall<'_>,
        headers: HeaderMap,
    ) -> Result<Exchange, Failure> {
        self.successful(self.0.sdk.batch(call, headers, LARGEST_RESPONSE).await?)
    }

    async fn send(self, request: RequestBuilder) -> Result<reqwest::Response, Failure> {
        transport::send(&self.0.http, request.build().map_err(transport::broken)?).await
    }

    async fn exchange(self, request: RequestBuilder) -> Result<Exchange, Failure> {
        self.successful(transport::read(self.send(request).await?, LARGEST_RESPONSE).await?)
    }

    fn successful(self, exchange: Exchange) -> Result<Exchange, Failure> {
        if exchange.is_success() {
            return Ok(exchange);
        }
        Err(batch::refusal(&self.0.row, exchange.status, &exchange.body))
    }
}
