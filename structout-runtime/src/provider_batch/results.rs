//! From a file of results, downloaded or given, into the ledger.

use std::path::{Path, PathBuf};

use structout_core::output::contract;
use tokio::fs::File;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};

use super::ProviderBatch;
use super::ledger::{Arrival, PAGE_BYTES, PAGE_ROWS};
use super::remote::service;
use crate::Error;
use crate::file::unusable;
use crate::model::{ErrorKind, Failure};
use crate::provider::{Api, Delivery, result_line};
use crate::run::Task;
use crate::schema::Dialect;

const LONGEST_LINE: u64 = 256 << 20;

/// The lines of a file that are not blank.
pub(super) struct Lines<'a> {
    path: &'a Path,
    reader: BufReader<File>,
    number: u64,
}

impl<'a> Lines<'a> {
    pub(super) async fn open(path: &'a Path) -> Result<Self, Failure> {
        let file = File::open(path).await.map_err(unusable(path))?;
        Ok(Self {
            path,
            reader: BufReader::with_capacity(1 << 20, file),
            number: 0,
        })
    }

    /// One that is not UTF-8 is given as empty, which is no result.
    pub(super) async fn next(&mut self) -> Result<Option<String>, Failure> {
        loop {
            let mut bytes = Vec::new();
            let read = (&mut self.reader)
                .take(LONGEST_LINE)
                .read_until(b'\n', &mut bytes)
                .await;
            self.number += 1;
            match read.map_err(unusable(self.path))? as u64 {
                0 => return Ok(None),
                LONGEST_LINE => {
                    let place = format!("{}: line {}", self.path.display(), self.number);
                    return Err(Failure::new(
                        ErrorKind::TooLarge,
                        format!("{place} is over the limit of 256 MiB"),
                    ));
                }
                _ if bytes.trim_ascii().is_empty() => {}
                _ => return Ok(Some(String::from_utf8(bytes).unwrap_or_default())),
            }
        }
    }
}

/// The lines of one file.
#[derive(Default)]
pub(super) struct Tally {
    /// Successful responses to this folder's requests.
    pub(super) answers: u64,
    /// Results that were still awaited.
    new: u64,
    foreign: u64,
    first_unreadable: Option<u64>,
    /// Requests that met this are left to be sent again, since it says nothing of them.
    pub(super) out_of_credit: Option<Failure>,
}

impl ProviderBatch {
    /// Stores the results in a file of OpenAI's line format, for the next round to check. Give it each file that came
    /// back, of answers or of errors. Requests that are still without a result go into the next round's file. It says
    /// how many results were new.
    ///
    /// # Errors
    /// `Config` if a line is no result, or is for another folder's request. The other lines are kept.
    pub async fn read_results(&self, path: impl AsRef<Path>) -> Result<u64, Error> {
        let path = path.as_ref();
        let _lock = self.lock()?;
        let tally = self.take_in(Api::Chat, path).await?;
        let problem = if let Some(number) = tally.first_unreadable {
            format!("line {number} is not a result in UTF-8 and in OpenAI's line format")
        } else if tally.foreign > 0 {
            format!(
                "{} of the results are for the requests of another folder",
                tally.foreign
            )
        } else {
            return Ok(tally.new);
        };
        Err(Failure::config(format!(
            "{}: {problem}; {} other results were kept",
            path.display(),
            tally.new
        ))
        .into())
    }

    pub(super) fn download_file(&self) -> PathBuf {
        self.folder.join("incoming.jsonl")
    }

    /// A result that it has had before changes nothing.
    pub(super) async fn take_in(&self, api: Api, path: &Path) -> Result<Tally, Failure> {
        let mut lines = Lines::open(path).await?;
        let mut tally = Tally::default();
        let mut page = Vec::new();
        let mut bytes = 0;
        while let Some(line) = lines.next().await? {
            let Some((custom_id, delivery)) = result_line(api, line.trim_start_matches('\u{feff}'))
            else {
                tally.first_unreadable.get_or_insert(lines.number);
                continue;
            };
            if self.ledger.number_in(&custom_id).is_none() {
                tally.foreign += 1;
                continue;
            }
            tally.answers += u64::from(delivery.is_success());
            bytes += line.len();
            page.push((custom_id, delivery));
            if page.len() == PAGE_ROWS || bytes >= PAGE_BYTES {
                self.store(std::mem::take(&mut page), &mut tally).await?;
                bytes = 0;
            }
        }
        self.store(page, &mut tally).await?;
        Ok(tally)
    }

    async fn store(
        &self,
        results: Vec<(String, Delivery)>,
        tally: &mut Tally,
    ) -> Result<(), Failure> {
        let numbers: Vec<_> = results
            .iter()
            .filter_map(|(custom_id, _)| self.ledger.number_in(custom_id))
            .collect();
        let mut outstanding = self.ledger.outstanding(&numbers).await?;
        // A reply's tokens, and whether it is a failure, do not depend on its request.
        let any_request = Task::new(contract::<bool>().clone()).blank_request(Dialect::OpenAi);
        let mut arrivals = Vec::new();
        let mut cost = Some(0.0);
        let mut estimate = 0.0;
        for (custom_id, delivery) in results {
            let Some(request) = outstanding.remove(&custom_id) else {
                continue;
            };
            let model = self.model(&request.model)?;
            let (usage, delivery) = match service(&*model)?.read(&any_request, &delivery) {
                Ok(reply) => (reply.usage, delivery),
                Err(failure)
                    if failure.kind == ErrorKind::Quota
                        && !delivery.is_success()
                        && !self.is_offline =>
                {
                    tally.out_of_credit = Some(failure);
                    continue;
                }
                Err(failure) => (failure.usage, Delivery::Failed(failure)),
            };
            if usage.total() > 0 {
                let tariff = self.client.known_prices().batch_tariff(model.profile());
                if tariff.is_none() && request.estimate > 0.0 {
                    let advice = "give it again, or the batch's cost would be unknown from here on";
                    return Err(Failure::config(format!(
                        "{} had a price when this was sent; {advice}",
                        request.model
                    )));
                }
                cost = cost
                    .zip(tariff.and_then(|tariff| tariff.cost(&usage)))
                    .map(|(sum, one)| sum + one);
                estimate += request.estimate;
            } else if delivery.is_success() {
                cost = None;
            }
            let delivery = serde_json::to_string(&delivery).unwrap_or_default();
            arrivals.push(Arrival {
                number: request.number,
                delivery,
            });
        }
        tally.new += arrivals.len() as u64;
        self.ledger.deliver(&arrivals, cost, estimate).await
    }
}
