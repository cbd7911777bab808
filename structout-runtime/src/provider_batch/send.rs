//! Sending the queued requests as parts. A part is a sub-batch: one batch at the provider or,
//! offline, one file of requests.

use std::path::{Path, PathBuf};

use tokio::fs;
use tokio::io::{AsyncWriteExt, BufWriter};

use super::ProviderBatch;
use super::ledger::{MAX_PAGE_BYTES, MAX_PAGE_ROWS};
use super::remote::{cancel_remote, service};
use crate::file::{create_private, file_failure};
use crate::model::{ErrorKind, Failure};
use crate::provider::BatchService;

/// The first requests of a model's queue, which have been written to a file.
#[derive(Default)]
struct Packed {
    requests: u64,
    bytes: u64,
    /// The run number of the last request in the file.
    last_number: u64,
}

/// Returns true if the failure proves that the provider created no batch. A timeout (408), a
/// conflict (409) and a server error leave that open.
fn is_refusal(failure: &Failure) -> bool {
    failure
        .status
        .is_some_and(|status| (300..500).contains(&status) && status != 408 && status != 409)
}

impl ProviderBatch {
    /// Returns the path of an offline part's requests.
    pub(super) fn request_file(&self, part: u64) -> PathBuf {
        self.folder.join(format!("requests-{part}.jsonl"))
    }

    /// Sends as much of the queue as the provider has capacity for. Returns true if anything was
    /// sent.
    pub(super) async fn send(&self) -> Result<bool, Failure> {
        let mut has_sent = false;
        let outgoing = self.folder.join("outgoing.jsonl");
        loop {
            let state = self.ledger.state().await?;
            let capacity = match state.capacity {
                Some(capacity) if !self.is_offline => capacity,
                _ => u64::MAX,
            };
            let Some(model) = state.queued_model else {
                return Ok(has_sent);
            };
            // Filling every gap would make many small parts, so half the capacity has to be free.
            if state.is_cancelled || state.running > capacity / 2 {
                return Ok(has_sent);
            }

            let max_requests = self.part_size.min(capacity - state.running);
            let sent = self.send_part(&model, max_requests, &outgoing).await;
            let _ = fs::remove_file(&outgoing).await;
            // A part that was refused has left its upload behind.
            sent.and(self.clean_up().await)?;
            has_sent = true;
        }
    }

    /// Writes a model's next queued requests to the file `outgoing`, and makes one part of them.
    async fn send_part(
        &self,
        model_name: &str,
        max_requests: u64,
        outgoing: &Path,
    ) -> Result<(), Failure> {
        let model = self.model(model_name)?;
        let service = service(&*model)?;
        let packed = self
            .pack(service, model_name, max_requests, outgoing)
            .await?;
        let part = self.ledger.next_part().await?;

        if self.is_offline {
            fs::rename(outgoing, self.request_file(part))
                .await
                .map_err(file_failure(outgoing))?;
            return self
                .ledger
                .create_part(part, model_name, packed.last_number, None)
                .await;
        }

        let account = self.account(service).await?;
        let staged = service.stage(outgoing, packed.requests).await?;
        // From here on, a crash leaves a part that is looked for and not sent again.
        self.ledger
            .create_part(part, model_name, packed.last_number, Some(&account))
            .await?;
        self.ledger
            .add_artifacts(part, staged.upload().as_slice())
            .await?;

        match service.create(staged, &self.ledger.label(part)).await {
            Ok(remote) => {
                self.ledger.record_remote(part, &remote).await?;
                // Another process may have cancelled during the upload.
                if self.ledger.state().await?.is_cancelled {
                    cancel_remote(service, &remote.id).await
                } else {
                    Ok(())
                }
            }
            Err(failure) if is_refusal(&failure) => {
                self.on_refusal(service, part, packed.requests, failure)
                    .await
            }
            // The batch may exist, so the part stays open and the next poll searches for it.
            Err(failure) => Err(failure),
        }
    }

    /// Requeues a part that the provider refused to create, and returns the refusal. A full queue
    /// is no failure while other parts are running, since their end makes room.
    async fn on_refusal(
        &self,
        service: BatchService<'_>,
        part: u64,
        requests: u64,
        refusal: Failure,
    ) -> Result<(), Failure> {
        if refusal.kind != ErrorKind::RateLimited {
            self.ledger.requeue(part).await?;
            return Err(refusal);
        }

        let are_others_running = self
            .requeue_and_throttle(part, requests, service.refuses_large_batches())
            .await?;
        if are_others_running {
            Ok(())
        } else {
            Err(refusal)
        }
    }

    /// Requeues a part that the provider had no capacity for. Returns true if other parts are
    /// running.
    ///
    /// The next part waits for the running ones. If there are none and this part
    /// `may_be_too_large`, the next is half its size.
    pub(super) async fn requeue_and_throttle(
        &self,
        part: u64,
        requests: u64,
        may_be_too_large: bool,
    ) -> Result<bool, Failure> {
        self.ledger.requeue(part).await?;
        let running = self.ledger.state().await?.running;
        if running > 0 {
            self.ledger.set_capacity(running).await?;
        } else if may_be_too_large {
            self.ledger.set_capacity((requests / 2).max(1)).await?;
        }
        Ok(running > 0)
    }

    /// Writes as many of a model's queued requests as one part can hold to the file at `path`.
    async fn pack(
        &self,
        service: BatchService<'_>,
        model: &str,
        max_requests: u64,
        path: &Path,
    ) -> Result<Packed, Failure> {
        let packing = service.packing();
        let [start, between, end] = packing.frame;
        let mut file = BufWriter::with_capacity(
            1 << 20,
            create_private(path).await.map_err(file_failure(path))?,
        );

        let mut packed = Packed::default();
        // The first page has one request, since nothing is known yet about their size.
        let mut rows = 1;
        'filling: loop {
            let page = self.ledger.queued(model, packed.last_number, rows).await?;
            let Some(longest) = page.iter().map(|(_, line)| line.len()).max() else {
                break;
            };
            // The next page's size is chosen so that it holds about `MAX_PAGE_BYTES`.
            rows = (MAX_PAGE_BYTES / longest.max(1)).clamp(1, MAX_PAGE_ROWS) as u64;

            for (number, line) in page {
                let bytes = packed.bytes + line.len() as u64;
                if packed.requests == max_requests || !packing.fits(packed.requests + 1, bytes) {
                    break 'filling;
                }

                let before = if packed.requests == 0 { start } else { between };
                file.write_all([before, &line].concat().as_bytes())
                    .await
                    .map_err(file_failure(path))?;
                packed = Packed {
                    requests: packed.requests + 1,
                    bytes,
                    last_number: number,
                };
            }
        }
        if packed.requests == 0 {
            return Err(self.ledger.damaged());
        }

        file.write_all(end.as_bytes())
            .await
            .map_err(file_failure(path))?;
        file.flush().await.map_err(file_failure(path))?;
        if self.is_offline {
            // An offline file is the part itself, so it has to be on disk before the ledger records
            // the part.
            file.get_ref()
                .sync_all()
                .await
                .map_err(file_failure(path))?;
        }
        Ok(packed)
    }
}
