//! Reading a file of results, downloaded or given by the user, into the ledger, which is the
//! database in the batch's folder.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use structout_core::output::contract;
use tokio::fs::File;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};

use super::ProviderBatch;
use super::ledger::{MAX_PAGE_BYTES, MAX_PAGE_ROWS, NewResult, Outstanding};
use super::lock::FolderLock;
use super::remote::service;
use crate::Error;
use crate::file::file_failure;
use crate::model::{ErrorKind, Failure, Model, Request, Usage};
use crate::provider::{Api, BatchResult, result_line};
use crate::run::Task;
use crate::schema::Dialect;

/// The size limit of one result, so that a file without line breaks is not read into memory whole.
const MAX_LINE_BYTES: u64 = 256 << 20;

/// Reads the lines of a file that are not blank.
pub(super) struct LineReader<'a> {
    path: &'a Path,
    reader: BufReader<File>,
    /// The number of the line that was read last, from 1.
    number: u64,
}

impl<'a> LineReader<'a> {
    pub(super) async fn open(path: &'a Path) -> Result<Self, Failure> {
        let file = File::open(path).await.map_err(file_failure(path))?;
        Ok(Self {
            path,
            reader: BufReader::with_capacity(1 << 20, file),
            number: 0,
        })
    }

    /// Returns the next line. A line that is not UTF-8 comes back as an empty string, and so parses
    /// as no result.
    pub(super) async fn next(&mut self) -> Result<Option<String>, Failure> {
        loop {
            let mut bytes = Vec::new();
            let read = (&mut self.reader)
                .take(MAX_LINE_BYTES)
                .read_until(b'\n', &mut bytes)
                .await;
            self.number += 1;

            match read.map_err(file_failure(self.path))? as u64 {
                0 => return Ok(None),
                MAX_LINE_BYTES => {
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

/// What the lines of one file of results turned out to be.
#[derive(Default)]
pub(super) struct ImportSummary {
    /// The number of successful responses to this folder's requests.
    pub(super) answers: u64,
    /// The number of results that were still awaited.
    new: u64,
    /// The number of results for another folder's requests.
    foreign: u64,
    /// The number of the first line that is not a result.
    first_unreadable: Option<u64>,
    /// A quota error among the results. It is not the fault of the requests that got it, so they
    /// are left to be sent again.
    pub(super) out_of_credit: Option<Failure>,
}

/// What one or more results add to the batch's totals.
struct Charge {
    /// The amount that was billed, if it is known.
    cost: Option<f64>,
    /// The estimated cost of the requests whose results have usage.
    estimate: f64,
}

impl Charge {
    const ZERO: Self = Self {
        cost: Some(0.0),
        estimate: 0.0,
    };
    const UNKNOWN: Self = Self {
        cost: None,
        estimate: 0.0,
    };

    fn add(&mut self, other: Self) {
        self.cost = self.cost.zip(other.cost).map(|(sum, one)| sum + one);
        self.estimate += other.estimate;
    }
}

/// Returns a request to read results with. A blank one will do, since only the reply's usage and
/// whether it is a failure are wanted here.
fn blank_request() -> Request {
    Task::new(contract::<bool>().clone()).blank_request(Dialect::OpenAi)
}

impl ProviderBatch {
    /// Stores the results from a file in OpenAI's line format, for the next round to check. Returns
    /// how many results were new.
    ///
    /// Give it each file that came back, of answers or of errors. Requests that are still without a
    /// result go into the next round's file.
    ///
    /// # Errors
    /// `Config` if a line is no result, or is for another folder's request. The other lines are
    /// kept.
    pub async fn read_results(&self, path: impl AsRef<Path>) -> Result<u64, Error> {
        let path = path.as_ref();
        let _lock = FolderLock::acquire(&self.folder)?;
        let summary = self.import_results(Api::Chat, path).await?;

        let problem = if let Some(number) = summary.first_unreadable {
            format!("line {number} is not a result in UTF-8 and in OpenAI's line format")
        } else if summary.foreign > 0 {
            format!(
                "{} of the results are for the requests of another folder",
                summary.foreign
            )
        } else {
            return Ok(summary.new);
        };
        Err(Failure::config(format!(
            "{}: {problem}; {} other results were kept",
            path.display(),
            summary.new
        ))
        .into())
    }

    /// Returns the path of the temporary file that results are downloaded to.
    pub(super) fn download_file(&self) -> PathBuf {
        self.folder.join("incoming.jsonl")
    }

    /// Stores a file's results, a page at a time. A result that was stored before changes nothing.
    pub(super) async fn import_results(
        &self,
        api: Api,
        path: &Path,
    ) -> Result<ImportSummary, Failure> {
        let mut lines = LineReader::open(path).await?;
        let mut summary = ImportSummary::default();
        let mut page = Vec::new();
        let mut bytes = 0;
        while let Some(line) = lines.next().await? {
            let Some((custom_id, delivery)) = result_line(api, line.trim_start_matches('\u{feff}'))
            else {
                summary.first_unreadable.get_or_insert(lines.number);
                continue;
            };
            if self.ledger.run_number(&custom_id).is_none() {
                summary.foreign += 1;
                continue;
            }

            summary.answers += u64::from(delivery.is_success());
            bytes += line.len();
            page.push((custom_id, delivery));
            if page.len() == MAX_PAGE_ROWS || bytes >= MAX_PAGE_BYTES {
                self.store_page(std::mem::take(&mut page), &mut summary)
                    .await?;
                bytes = 0;
            }
        }

        self.store_page(page, &mut summary).await?;
        Ok(summary)
    }

    /// Stores those of the `results` that are still awaited, and adds their cost to the batch's.
    async fn store_page(
        &self,
        results: Vec<(String, BatchResult)>,
        summary: &mut ImportSummary,
    ) -> Result<(), Failure> {
        let mut outstanding = self.outstanding_among(&results).await?;
        let any_request = blank_request();

        let mut new_results = Vec::new();
        let mut total = Charge::ZERO;
        for (custom_id, delivery) in results {
            let Some(request) = outstanding.remove(&custom_id) else {
                continue;
            };
            let model = self.model(&request.model)?;
            let (usage, delivery) = match service(&*model)?.read(&any_request, &delivery) {
                Ok(reply) => (reply.usage, delivery),
                Err(failure) if self.is_out_of_credit(&failure, &delivery) => {
                    summary.out_of_credit = Some(failure);
                    continue;
                }
                Err(failure) => (failure.usage, BatchResult::Failed(failure)),
            };

            total.add(self.charge_for(&*model, &request, &usage, &delivery)?);

            let delivery = serde_json::to_string(&delivery).unwrap_or_default();
            new_results.push(NewResult {
                number: request.number,
                delivery,
            });
        }

        summary.new += new_results.len() as u64;
        self.ledger
            .deliver(&new_results, total.cost, total.estimate)
            .await
    }

    /// Returns the requests of these `results` that are still awaited, by custom id.
    async fn outstanding_among(
        &self,
        results: &[(String, BatchResult)],
    ) -> Result<HashMap<String, Outstanding>, Failure> {
        let numbers: Vec<_> = results
            .iter()
            .filter_map(|(custom_id, _)| self.ledger.run_number(custom_id))
            .collect();
        self.ledger.outstanding(&numbers).await
    }

    /// Returns true if the provider turned down a request of an online batch for lack of quota.
    fn is_out_of_credit(&self, failure: &Failure, delivery: &BatchResult) -> bool {
        failure.kind == ErrorKind::Quota && !delivery.is_success() && !self.is_offline
    }

    /// Returns what one result adds to the batch's totals.
    fn charge_for(
        &self,
        model: &dyn Model,
        request: &Outstanding,
        usage: &Usage,
        delivery: &BatchResult,
    ) -> Result<Charge, Failure> {
        if usage.total() > 0 {
            Ok(Charge {
                cost: self.reply_cost(model, request, usage)?,
                estimate: request.estimate,
            })
        } else if delivery.is_success() {
            // An answer with no usage was billed, but nothing says for how much.
            Ok(Charge::UNKNOWN)
        } else {
            Ok(Charge::ZERO)
        }
    }

    /// Returns the cost of a reply, if it is known. Fails if the model had a price when the
    /// request was sent and has none now.
    fn reply_cost(
        &self,
        model: &dyn Model,
        request: &Outstanding,
        usage: &Usage,
    ) -> Result<Option<f64>, Failure> {
        let rates = self.client.known_prices().batch_rates(model.profile());
        if rates.is_none() && request.estimate > 0.0 {
            let advice = "give it again, or the batch's cost would be unknown from here on";
            return Err(Failure::config(format!(
                "{} had a price when this was sent; {advice}",
                request.model
            )));
        }
        Ok(rates.and_then(|rates| rates.cost(usage)))
    }
}
