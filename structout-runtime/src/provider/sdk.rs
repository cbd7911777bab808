//! Whole OpenAI requests through async-openai. Our service takes the place of its executor, so that it retries
//! nothing, reads no more than the cap, and is never given a body that it would log.

use std::sync::{Arc, OnceLock};

use async_openai::error::OpenAIError;
use async_openai::middleware::HttpRequestFactory;
use reqwest::header::HeaderMap;
use secrecy::SecretString;
use serde_json::value::RawValue;

use super::Api;
use super::outgoing::Out;
use super::transport::{self, Exchange};
use crate::model::Failure;

pub(super) struct Sdk {
    client: async_openai::Client<Base>,
    http: reqwest::Client,
}

/// The crate's own configurations read OpenAI's variables and send them to any base URL.
#[derive(Clone)]
struct Base(Arc<(String, SecretString)>);

impl async_openai::config::Config for Base {
    fn headers(&self) -> HeaderMap {
        HeaderMap::new()
    }

    fn url(&self, path: &str) -> String {
        [self.api_base(), path].concat()
    }

    fn query(&self) -> Vec<(&str, &str)> {
        Vec::new()
    }

    fn api_base(&self) -> &str {
        &self.0.0
    }

    fn api_key(&self) -> &SecretString {
        &self.0.1
    }
}

impl Sdk {
    pub(super) fn new(http: reqwest::Client, base_url: &str) -> Self {
        let base = Base(Arc::new((base_url.to_owned(), SecretString::default())));
        Self { client: async_openai::Client::build(http.clone(), base), http }
    }

    pub(super) async fn post(
        &self,
        api: Api,
        body: &Out<'_>,
        headers: HeaderMap,
        cap: usize,
    ) -> Result<Exchange, Failure> {
        let seen = Arc::new(OnceLock::new());
        let (http, slot) = (self.http.clone(), seen.clone());
        let service = tower::service_fn(move |factory: HttpRequestFactory| {
            let (http, slot, headers) = (http.clone(), slot.clone(), headers.clone());
            async move {
                let mut request = factory.build().await?;
                *request.headers_mut() = headers;
                let exchange = async {
                    transport::read(http.execute(request).await.map_err(transport::broken)?, cap).await
                };
                let _ = slot.set(exchange.await);
                Ok::<_, OpenAIError>(reqwest::Response::from(http::Response::new("null")))
            }
        });
        let client = self.client.clone().with_http_service(service);
        let sent: Result<Box<RawValue>, _> = match api {
            Api::Responses => client.responses().create_byot(body).await,
            _ => client.chat().create_byot(body).await,
        };
        drop(client);
        sent.map_err(|error| Failure::config(format!("cannot build the request: {error}")))?;
        Arc::into_inner(seen)
            .and_then(OnceLock::into_inner)
            .unwrap_or_else(|| Err(Failure::config("the request was not sent")))
    }
}
