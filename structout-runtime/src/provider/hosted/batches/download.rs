//! The results of a batch that has ended, into a file.

use std::path::Path;

use reqwest::Response;
use reqwest::header::{HeaderMap, LOCATION};
use tokio::io::{AsyncWriteExt, BufWriter};

use super::{LARGEST_RESPONSE, PATIENCE, Service, within};
use crate::file::{create_private, unusable};
use crate::model::Failure;
use crate::provider::codec::batch::{self, Output, Remote};
use crate::provider::{Api, transport};

impl Service<'_> {
    /// Writes a line for each result. With `only_first`, it stops once there is one.
    pub(crate) async fn download(
        self,
        remote: &Remote,
        path: &Path,
        only_first: bool,
    ) -> Result<(), Failure> {
        let mut file =
            BufWriter::with_capacity(1 << 20, create_private(path).await.map_err(unusable(path))?);
        for output in &remote.outputs {
            match output {
                Output::Inline(results) => {
                    for result in results {
                        let line = result.get().replace(['\n', '\r'], " ") + "\n";
                        file.write_all(line.as_bytes())
                            .await
                            .map_err(unusable(path))?;
                    }
                }
                Output::File(id) => {
                    let mut response =
                        within(PATIENCE, self.authorized(|headers| self.open(id, headers))).await?;
                    while let Some(chunk) =
                        within(PATIENCE, transport::chunk(&mut response)).await?
                    {
                        file.write_all(chunk.as_ref())
                            .await
                            .map_err(unusable(path))?;
                        if only_first && chunk.as_ref().contains(&b'\n') {
                            break;
                        }
                    }
                    file.write_all(b"\n").await.map_err(unusable(path))?;
                }
            }
        }
        file.flush().await.map_err(unusable(path))
    }

    async fn open(self, id: &str, headers: HeaderMap) -> Result<Response, Failure> {
        let get = |url| self.send(self.0.http.get(url).headers(headers.clone()));
        let mut response = match self.api() {
            Api::Anthropic => get(self.batch_url(id, "/results")).await?,
            Api::Gemini => {
                let mut url = self.batch_url(id, ":download");
                url.query_pairs_mut().append_pair("alt", "media");
                get(url).await?
            }
            Api::Responses | Api::Chat | _ => self.0.sdk.content(id, headers.clone()).await?,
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
        let refused = transport::read(response, LARGEST_RESPONSE).await?;
        Err(batch::refusal(&self.0.row, refused.status, &refused.body))
    }
}
