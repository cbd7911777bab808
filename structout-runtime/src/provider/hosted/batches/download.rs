//! Downloads the results of a batch that has ended into a file.

use std::path::Path;

use reqwest::Response;
use reqwest::header::{HeaderMap, LOCATION};
use tokio::io::{AsyncWriteExt, BufWriter};

use super::{BatchService, MAX_RESPONSE_BYTES, TIMEOUT, within};
use crate::file::{create_private, file_failure};
use crate::model::Failure;
use crate::provider::codec::batch::{self, Output, RemoteBatch};
use crate::provider::{Api, transport, unknown_variant};

impl BatchService<'_> {
    /// Writes a line to the file at `path` for each result. With `only_first`, each download stops
    /// once it has a complete line, which is enough to tell whether a batch is ours.
    pub(crate) async fn download(
        self,
        remote: &RemoteBatch,
        path: &Path,
        only_first: bool,
    ) -> Result<(), Failure> {
        let file = create_private(path).await.map_err(file_failure(path))?;
        let mut file = BufWriter::with_capacity(1 << 20, file);

        for output in &remote.outputs {
            match output {
                Output::Inline(results) => {
                    for result in results {
                        let line = result.get().replace(['\n', '\r'], " ") + "\n";
                        file.write_all(line.as_bytes())
                            .await
                            .map_err(file_failure(path))?;
                    }
                }
                Output::File(id) => {
                    let opened = self.with_credentials(|headers| self.open_results(id, headers));
                    let mut response = within(TIMEOUT, opened).await?;
                    while let Some(chunk) = within(TIMEOUT, transport::chunk(&mut response)).await?
                    {
                        let bytes = chunk.as_ref();
                        file.write_all(bytes).await.map_err(file_failure(path))?;
                        if only_first && bytes.contains(&b'\n') {
                            break;
                        }
                    }
                    file.write_all(b"\n").await.map_err(file_failure(path))?;
                }
            }
        }

        file.flush().await.map_err(file_failure(path))
    }

    /// Requests a file of results, and returns the response with its body unread.
    async fn open_results(self, id: &str, headers: HeaderMap) -> Result<Response, Failure> {
        let get = |url| self.send(self.0.http.get(url).headers(headers.clone()));
        let mut response = match self.api() {
            Api::Anthropic => get(self.resource_url(id, "/results")).await?,
            Api::Gemini => {
                let mut url = self.resource_url(id, ":download");
                url.query_pairs_mut().append_pair("alt", "media");
                get(url).await?
            }
            Api::Responses | Api::Chat => self.0.sdk.open_file(id, headers.clone()).await?,
            _ => unknown_variant(),
        };

        // A download may be served from another path of the same host.
        let location = response
            .headers()
            .get(LOCATION)
            .and_then(|value| value.to_str().ok());
        if let Some(moved) = location.and_then(|location| response.url().join(location).ok())
            && response.status().is_redirection()
            && moved.origin() == self.0.base.origin()
        {
            response = get(moved).await?;
        }

        if response.status().is_success() {
            return Ok(response);
        }
        let failed = transport::read(response, MAX_RESPONSE_BYTES).await?;
        Err(batch::service_failure(
            &self.0.spec,
            failed.status,
            &failed.body,
        ))
    }
}
