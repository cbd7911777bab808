//! From the queue to the provider's batches, or to files.

use std::path::{Path, PathBuf};

use tokio::fs;
use tokio::io::{AsyncWriteExt, BufWriter};

use super::ProviderBatch;
use super::ledger::{PAGE_BYTES, PAGE_ROWS};
use super::remote::{service, stop};
use crate::file::{create_private, unusable};
use crate::model::{ErrorKind, Failure};
use crate::provider::Service;

/// The first requests of a model's queue, which have been written to a file.
#[derive(Default)]
struct Packed {
    requests: u64,
    bytes: u64,
    last_number: u64,
}

/// Whether the provider has said that it made no batch.
fn is_refusal(failure: &Failure) -> bool {
    failure
        .status
        .is_some_and(|status| (300..500).contains(&status) && status != 408 && status != 409)
}

impl ProviderBatch {
    pub(super) fn request_file(&self, part: u64) -> PathBuf {
        self.folder.join(format!("requests-{part}.jsonl"))
    }

    /// Sends as much of the queue as the provider has room for, and says whether that was any.
    pub(super) async fn send(&self) -> Result<bool, Failure> {
        let mut has_sent = false;
        let draft = self.folder.join("outgoing.jsonl");
        loop {
            let head = self.ledger.head().await?;
            let room = head.room.filter(|_| !self.is_offline).unwrap_or(u64::MAX);
            // Filling every gap would make many small parts.
            let Some(model) = head
                .queued_model
                .filter(|_| !head.is_cancelled && head.running <= room / 2)
            else {
                return Ok(has_sent);
            };
            let sent = self
                .send_part(&model, self.part_size.min(room - head.running), &draft)
                .await;
            let _ = fs::remove_file(&draft).await;
            // A part that was refused has left its upload behind.
            sent.and(self.clean_up().await)?;
            has_sent = true;
        }
    }

    async fn send_part(&self, id: &str, most: u64, draft: &Path) -> Result<(), Failure> {
        let model = self.model(id)?;
        let service = service(&*model)?;
        let packed = self.pack(service, id, most, draft).await?;
        let part = self.ledger.next_part().await?;
        if self.is_offline {
            fs::rename(draft, self.request_file(part))
                .await
                .map_err(unusable(draft))?;
            return self
                .ledger
                .open_part(part, id, packed.last_number, None)
                .await;
        }
        let account = self.account(service).await?;
        let staged = service.stage(draft, packed.requests).await?;
        // From here on, a crash leaves a part that is looked for and not sent again.
        self.ledger
            .open_part(part, id, packed.last_number, Some(&account))
            .await?;
        self.ledger
            .add_artifacts(part, staged.upload().as_slice())
            .await?;
        match service.create(staged, &self.ledger.label(part)).await {
            Ok(remote) => {
                self.ledger.describe(part, &remote).await?;
                // Another process may have cancelled during the upload.
                if self.ledger.head().await?.is_cancelled {
                    stop(service, &remote.id).await
                } else {
                    Ok(())
                }
            }
            Err(failure) if !is_refusal(&failure) => Err(failure),
            Err(failure) if failure.kind == ErrorKind::RateLimited => {
                let others_run = self
                    .make_room(part, packed.requests, service.refuses_large_batches())
                    .await?;
                if others_run { Ok(()) } else { Err(failure) }
            }
            Err(failure) => self.ledger.requeue(part).await.and(Err(failure)),
        }
    }

    /// Takes back a part that the provider had no room for, and says whether others are running. The next waits for
    /// those or, if there are none and it `may_be_too_large`, is half the size.
    pub(super) async fn make_room(
        &self,
        part: u64,
        requests: u64,
        may_be_too_large: bool,
    ) -> Result<bool, Failure> {
        self.ledger.requeue(part).await?;
        let running = self.ledger.head().await?.running;
        if running > 0 {
            self.ledger.set_room(running).await?;
        } else if may_be_too_large {
            self.ledger.set_room((requests / 2).max(1)).await?;
        }
        Ok(running > 0)
    }

    async fn pack(
        &self,
        service: Service<'_>,
        model: &str,
        most: u64,
        path: &Path,
    ) -> Result<Packed, Failure> {
        let packing = service.packing();
        let [start, between, end] = packing.frame;
        let mut file =
            BufWriter::with_capacity(1 << 20, create_private(path).await.map_err(unusable(path))?);
        let mut packed = Packed::default();
        let mut rows = 1;
        'filling: loop {
            let page = self.ledger.queued(model, packed.last_number, rows).await?;
            let Some(longest) = page.iter().map(|(_, line)| line.len()).max() else {
                break;
            };
            rows = (PAGE_BYTES / longest.max(1)).clamp(1, PAGE_ROWS) as u64;
            for (number, line) in page {
                let bytes = packed.bytes + line.len() as u64;
                if packed.requests == most || !packing.takes(packed.requests + 1, bytes) {
                    break 'filling;
                }
                let before = if packed.requests == 0 { start } else { between };
                file.write_all([before, &line].concat().as_bytes())
                    .await
                    .map_err(unusable(path))?;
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
            .map_err(unusable(path))?;
        file.flush().await.map_err(unusable(path))?;
        if self.is_offline {
            file.get_ref().sync_all().await.map_err(unusable(path))?;
        }
        Ok(packed)
    }
}
