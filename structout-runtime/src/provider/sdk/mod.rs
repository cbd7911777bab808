//! Whole OpenAI requests through async-openai, which builds each request and reads each successful reply. Our service
//! takes the place of its executor, to stop its retries, to cap the body, and to take the failures: the crate loses
//! their headers and often their status, and logs their bodies.

#[cfg(feature = "provider-batch")]
mod batches;

use std::sync::{Arc, OnceLock};

use async_openai::error::OpenAIError;
use async_openai::middleware::HttpRequestFactory;
use async_openai::traits::RequestOptionsBuilder;
use reqwest::header::HeaderMap;
use secrecy::SecretString;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use structout_core::json::Json;

#[cfg(feature = "provider-batch")]
pub(super) use self::batches::BatchCall;
use super::Api;
use super::transport::{self, Exchange};
use crate::model::Failure;

pub(super) struct Sdk {
    client: async_openai::Client<Base>,
    http: reqwest::Client,
}

/// The crate's own configurations read OpenAI's variables and send them to any base URL.
#[derive(Clone)]
struct Base {
    url: Arc<str>,
    query: Arc<[(String, String)]>,
    /// Empty: the key is among the headers of each request.
    key: Arc<SecretString>,
}

impl async_openai::config::Config for Base {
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

/// What the service keeps from the crate: a failed response, one that is not JSON, or the lack of any.
#[derive(Debug)]
struct Withheld(Result<Exchange, Failure>);

impl std::fmt::Display for Withheld {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("the request failed")
    }
}

impl std::error::Error for Withheld {}

/// Sends the crate's request once. It gives the crate a successful body, and leaves that response's headers in `seen`.
async fn execute(
    http: reqwest::Client,
    factory: HttpRequestFactory,
    cap: usize,
    seen: Arc<OnceLock<HeaderMap>>,
) -> Result<reqwest::Response, OpenAIError> {
    let request = factory.build().await?;
    let read = match transport::send(&http, request).await {
        Ok(response) => transport::read(response, cap).await,
        Err(failure) => Err(failure),
    };
    match read {
        Ok(exchange)
            if exchange.is_success()
                && serde_json::from_str::<IgnoredAny>(&exchange.body).is_ok() =>
        {
            seen.get_or_init(|| exchange.headers);
            Ok(http::Response::new(exchange.body).into())
        }
        other => Err(OpenAIError::Boxed(Box::new(Withheld(other)))),
    }
}

impl Sdk {
    pub(super) fn new(http: reqwest::Client, base_url: &str, query: &[(String, String)]) -> Self {
        let base = Base {
            url: base_url.into(),
            query: query.into(),
            key: Arc::default(),
        };
        Self {
            client: async_openai::Client::build(http.clone(), base),
            http,
        }
    }

    pub(super) async fn post(
        &self,
        api: Api,
        body: &Json<'_>,
        headers: HeaderMap,
        cap: usize,
    ) -> Result<Exchange, Failure> {
        // The crate's own reply types refuse what many servers send, and have no place for their reasoning.
        self.exchange(cap, |client| async move {
            match api {
                Api::Responses => client.responses().headers(headers).create_byot(body).await,
                _ => client.chat().headers(headers).create_byot(body).await,
            }
        })
        .await
    }

    /// `call` has to drop its client, whose service holds the other handle on the response's headers.
    async fn exchange<F>(
        &self,
        cap: usize,
        call: impl FnOnce(async_openai::Client<Base>) -> F,
    ) -> Result<Exchange, Failure>
    where
        F: Future<Output = Result<Box<RawValue>, OpenAIError>>,
    {
        let seen = Arc::new(OnceLock::new());
        let http = self.http.clone();
        let slot = seen.clone();
        let service =
            tower::service_fn(move |factory| execute(http.clone(), factory, cap, slot.clone()));
        let reply = call(self.client.clone().with_http_service(service)).await;
        let unsent = |error: &dyn std::fmt::Display| {
            Failure::config(format!("cannot build the request: {error}"))
        };
        match reply {
            Ok(reply) => {
                let headers = Arc::into_inner(seen)
                    .and_then(OnceLock::into_inner)
                    .unwrap_or_default();
                Ok(Exchange {
                    status: 200,
                    headers,
                    body: Box::<str>::from(reply).into(),
                })
            }
            Err(OpenAIError::Boxed(error)) => {
                error
                    .downcast::<Withheld>()
                    .map_err(|error| unsent(&error))?
                    .0
            }
            Err(error) => {
                let failure = unsent(&error);
                match error {
                    OpenAIError::Reqwest(error) => Err(failure.caused_by(error.without_url())),
                    // The crate's other errors can hold a body, which may repeat a key.
                    _ => Err(failure),
                }
            }
        }
    }
}
