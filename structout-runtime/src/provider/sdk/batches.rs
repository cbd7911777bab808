//! OpenAI's files and batches through async-openai.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use async_openai::error::OpenAIError;
use async_openai::middleware::HttpRequestFactory;
use async_openai::traits::RequestOptionsBuilder;
use async_openai::types::files::{CreateFileRequest, FilePurpose};
use reqwest::header::HeaderMap;
use structout_core::json::Json;

use super::Sdk;
use crate::model::Failure;
use crate::provider::transport::{self, Exchange};

pub(in crate::provider) enum BatchCall<'a> {
    Upload(&'a Path),
    Create(&'a Json<'a>),
    Get(&'a str),
    Cancel(&'a str),
    DeleteFile(&'a str),
    List(&'a [(&'a str, &'a str)]),
}

impl Sdk {
    pub(in crate::provider) async fn batch(
        &self,
        call: BatchCall<'_>,
        headers: HeaderMap,
        cap: usize,
    ) -> Result<Exchange, Failure> {
        self.exchange(cap, |client| async move {
            match call {
                BatchCall::Upload(path) => {
                    let file = CreateFileRequest {
                        file: path.into(),
                        purpose: FilePurpose::Batch,
                        expires_after: None,
                    };
                    client.files().headers(headers).create_byot(file).await
                }
                BatchCall::Create(body) => {
                    client.batches().headers(headers).create_byot(body).await
                }
                BatchCall::Get(id) => client.batches().headers(headers).retrieve_byot(id).await,
                BatchCall::Cancel(id) => client.batches().headers(headers).cancel_byot(id).await,
                BatchCall::DeleteFile(id) => client.files().headers(headers).delete_byot(id).await,
                BatchCall::List(query) => {
                    client
                        .batches()
                        .headers(headers)
                        .query(query)?
                        .list_byot()
                        .await
                }
            }
        })
        .await
    }

    /// The response with a file's content. The crate is given an empty one, since it would hold the whole in memory.
    pub(in crate::provider) async fn content(
        &self,
        id: &str,
        headers: HeaderMap,
    ) -> Result<reqwest::Response, Failure> {
        let kept = Arc::new(OnceLock::new());
        let (http, slot) = (self.http.clone(), kept.clone());
        let service = tower::service_fn(move |factory: HttpRequestFactory| {
            let (http, slot) = (http.clone(), slot.clone());
            async move {
                let sent = transport::send(&http, factory.build().await?).await;
                slot.get_or_init(|| sent);
                Ok::<reqwest::Response, OpenAIError>(http::Response::new("").into())
            }
        });
        let client = self.client.clone().with_http_service(service);
        let asked = client.files().headers(headers).content(id).await;
        // The service holds the other handle on `kept`.
        drop(client);
        let sent = Arc::into_inner(kept)
            .and_then(OnceLock::into_inner)
            .filter(|_| asked.is_ok());
        sent.unwrap_or_else(|| {
            Err(Failure::config(
                "cannot build the request for a batch's results",
            ))
        })
    }
}
