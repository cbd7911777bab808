//! Calls OpenAI's files and batches endpoints through async-openai.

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
use crate::provider::transport::{self, WholeResponse};

/// One request to OpenAI's batch service, with its file, body, id or query.
pub(in crate::provider) enum BatchCall<'a> {
    Upload(&'a Path),
    Create(&'a Json<'a>),
    Get(&'a str),
    Cancel(&'a str),
    DeleteFile(&'a str),
    List(&'a [(&'a str, &'a str)]),
}

impl Sdk {
    /// Makes one call, and returns its raw response, which may have a failing status.
    pub(in crate::provider) async fn batch(
        &self,
        call: BatchCall<'_>,
        headers: HeaderMap,
        max_bytes: usize,
    ) -> Result<WholeResponse, Failure> {
        self.exchange(max_bytes, |client| async move {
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

    /// Returns the response that has a file's content, with its body unread. async-openai is given
    /// an empty response, since it would hold the whole file in memory.
    pub(in crate::provider) async fn open_file(
        &self,
        id: &str,
        headers: HeaderMap,
    ) -> Result<reqwest::Response, Failure> {
        let response = Arc::new(OnceLock::new());
        let http = self.http.clone();
        let slot = response.clone();
        let service = tower::service_fn(move |factory: HttpRequestFactory| {
            let http = http.clone();
            let slot = slot.clone();
            async move {
                let sent = transport::send(&http, factory.build().await?).await;
                slot.get_or_init(|| sent);
                Ok::<reqwest::Response, OpenAIError>(http::Response::new("").into())
            }
        });

        let client = self.client.clone().with_http_service(service);
        let requested = client.files().headers(headers).content(id).await;
        // The client's service holds the other handle on `response`, so it is dropped before
        // `Arc::into_inner`.
        drop(client);

        match Arc::into_inner(response).and_then(OnceLock::into_inner) {
            Some(sent) if requested.is_ok() => sent,
            _ => Err(Failure::config(
                "cannot build the request for a batch's results",
            )),
        }
    }
}
