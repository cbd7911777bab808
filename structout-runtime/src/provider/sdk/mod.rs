//! Uses async-openai for the OpenAI requests that are not streamed. It builds each request and
//! reads each successful reply.
//!
//! "The crate" below is async-openai, and "our service" is the tower service that takes the place
//! of its executor, to stop its retries, to cap the body, and to intercept failures. The crate
//! loses a failure's headers and often its status, and logs its body.

#[cfg(feature = "provider-batch")]
mod batches;

use std::sync::{Arc, OnceLock};

use async_openai::error::OpenAIError;
use async_openai::middleware::HttpRequestFactory;
use async_openai::traits::RequestOptionsBuilder;
use reqwest::ResponseBuilderExt;
use reqwest::header::HeaderMap;
use secrecy::SecretString;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use structout_core::json::Json;

#[cfg(feature = "provider-batch")]
pub(super) use self::batches::BatchCall;
use super::Api;
use super::transport::{self, WholeResponse};
use crate::model::Failure;

/// An async-openai client for one base URL, and the HTTP client that sends its requests.
pub(super) struct Sdk {
    client: async_openai::Client<BareConfig>,
    http: reqwest::Client,
}

/// A configuration that has only the address. The crate's own configurations read OpenAI's
/// environment variables and send them to any base URL.
#[derive(Clone)]
struct BareConfig {
    url: Arc<str>,
    query: Arc<[(String, String)]>,
    /// An empty key, since the real one is among the headers of each request.
    key: Arc<SecretString>,
}

impl async_openai::config::Config for BareConfig {
    fn headers(&self) -> HeaderMap {
        HeaderMap::new()
    }

    fn url(&self, path: &str) -> String {
        [self.api_base(), path].concat()
    }

    fn query(&self) -> Vec<(&str, &str)> {
        self.query
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()))
            .collect()
    }

    fn api_base(&self) -> &str {
        &self.url
    }

    fn api_key(&self) -> &SecretString {
        &self.key
    }
}

/// An outcome that our service hides from the crate by passing it through as an error: a failed
/// response, one that is not JSON, or a network failure.
#[derive(Debug)]
struct Intercepted(Result<WholeResponse, Failure>);

impl std::fmt::Display for Intercepted {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("the request failed")
    }
}

impl std::error::Error for Intercepted {}

/// Sends the crate's request once. It gives the crate a successful body, and leaves that response's
/// headers in `response_headers`.
async fn execute(
    http: reqwest::Client,
    factory: HttpRequestFactory,
    max_bytes: usize,
    response_headers: Arc<OnceLock<HeaderMap>>,
) -> Result<reqwest::Response, OpenAIError> {
    let request = factory.build().await?;
    let url = request.url().clone();
    let read = match transport::send(&http, request).await {
        Ok(response) => transport::read(response, max_bytes).await,
        Err(failure) => Err(failure),
    };

    match read {
        Ok(response)
            if response.is_success()
                && serde_json::from_str::<IgnoredAny>(&response.body).is_ok() =>
        {
            response_headers.get_or_init(|| response.headers);
            // The URL is passed on, since reqwest would otherwise parse a placeholder URL for each
            // response.
            let passed_on = http::Response::builder().url(url).body(response.body);
            Ok(passed_on.unwrap_or_default().into())
        }
        other => Err(OpenAIError::Boxed(Box::new(Intercepted(other)))),
    }
}

impl Sdk {
    pub(super) fn new(http: reqwest::Client, base_url: &str, query: &[(String, String)]) -> Self {
        let base = BareConfig {
            url: base_url.into(),
            query: query.into(),
            key: Arc::default(),
        };
        Self {
            client: async_openai::Client::build(http.clone(), base),
            http,
        }
    }

    /// Sends a request to Responses or to Chat Completions, and returns the raw response.
    pub(super) async fn post(
        &self,
        api: Api,
        body: &Json<'_>,
        headers: HeaderMap,
        max_bytes: usize,
    ) -> Result<WholeResponse, Failure> {
        // The `_byot` ("bring your own types") methods take and return raw JSON.
        // The crate's own reply types refuse what many servers send, and have no place for their
        // reasoning.
        self.exchange(max_bytes, |client| async move {
            if api == Api::Responses {
                client.responses().headers(headers).create_byot(body).await
            } else {
                client.chat().headers(headers).create_byot(body).await
            }
        })
        .await
    }

    /// Runs `call` with a client that sends through our service, and returns the response that it
    /// got.
    ///
    /// `call` has to drop that client, whose service holds the other handle on the response's
    /// headers.
    async fn exchange<F>(
        &self,
        max_bytes: usize,
        call: impl FnOnce(async_openai::Client<BareConfig>) -> F,
    ) -> Result<WholeResponse, Failure>
    where
        F: Future<Output = Result<Box<RawValue>, OpenAIError>>,
    {
        let response_headers = Arc::new(OnceLock::new());
        let http = self.http.clone();
        let slot = response_headers.clone();
        let service = tower::service_fn(move |factory| {
            execute(http.clone(), factory, max_bytes, slot.clone())
        });
        let reply = call(self.client.clone().with_http_service(service)).await;

        let build_failure = |error: &dyn std::fmt::Display| {
            Failure::config(format!("cannot build the request: {error}"))
        };
        match reply {
            Ok(reply) => {
                let headers = Arc::into_inner(response_headers)
                    .and_then(OnceLock::into_inner)
                    .unwrap_or_default();
                Ok(WholeResponse {
                    status: 200,
                    headers,
                    body: Box::<str>::from(reply).into(),
                })
            }
            Err(OpenAIError::Boxed(error)) => match error.downcast::<Intercepted>() {
                Ok(intercepted) => intercepted.0,
                Err(error) => Err(build_failure(&error)),
            },
            Err(error) => {
                let failure = build_failure(&error);
                if let OpenAIError::Reqwest(error) = error {
                    return Err(failure.caused_by(error.without_url()));
                }
                // The crate's other errors can hold a body, which may repeat a key, so they are not
                // kept as the cause.
                Err(failure)
            }
        }
    }
}
