//! `structout extract --batch`: sends the requests through a provider's batch service, or through
//! files.

use std::collections::HashMap;
use std::error::Error;
use std::fmt;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use structout_runtime::{ErrorKind, ProviderBatch};

use super::inputs::{Content, Input};
use super::printer::Printer;
use crate::call_builder::CallBuilder;
use crate::files::in_file;
use crate::output::{Exit, show_report};

// The flags for provider batches. A doc comment here would become help text.
#[derive(clap::Args)]
#[command(
    next_help_heading = "Provider batches",
    group = clap::ArgGroup::new("action").requires("batch").conflicts_with("estimate")
)]
pub(super) struct BatchOptions {
    /// Use the provider's batch service, at half the price, and keep the state in this folder
    #[arg(long, value_name = "FOLDER")]
    pub(super) batch: Option<PathBuf>,
    /// Do what can be done now, and exit; the same command goes on later
    #[arg(long, requires = "batch")]
    no_wait: bool,
    /// How often to ask the provider [default: 60]
    #[arg(long, value_name = "N", requires = "batch")]
    poll_seconds: Option<NonZeroU64>,
    /// Write the requests to files in the folder, in OpenAI's line format, and use no network
    #[arg(long, requires = "batch")]
    pub(super) offline: bool,
    /// First read these results of such a file; it can be repeated
    #[arg(
        long,
        value_name = "FILE",
        requires = "offline",
        conflicts_with_all = ["status", "cancel"]
    )]
    pub(super) results: Vec<PathBuf>,
    /// Only show how far the batch has come
    #[arg(long, group = "action")]
    status: bool,
    /// Only cancel it; finished answers are kept
    #[arg(long, group = "action")]
    cancel: bool,
    /// Send again what was cancelled or got no reply
    #[arg(long, group = "action")]
    retry: bool,
}

/// The id of an input's call in the batch. It is made from the input's own id and not from its
/// position, so that lines may be added or moved.
struct CallId<'a> {
    /// The input's position, for the printer. It is not a part of the id's text.
    position: usize,
    id: &'a str,
    /// How many earlier inputs have the same id.
    occurrence: usize,
}

impl fmt::Display for CallId<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.id, self.occurrence)
    }
}

/// Returns the call id and the content of each input that could be read.
fn with_call_ids(inputs: &[Input]) -> impl Iterator<Item = (CallId<'_>, &Content)> {
    let mut counts = HashMap::<&str, usize>::new();
    inputs
        .iter()
        .enumerate()
        .filter_map(move |(position, input)| {
            let id = input.id.get();
            let count = counts.entry(id).or_default();
            let call_id = CallId {
                position,
                id,
                occurrence: *count,
            };
            *count += 1;
            Some((call_id, input.content.as_ref().ok()?))
        })
}

/// Returns true if the error comes from the command or this computer, and not from the provider.
fn is_local(kind: ErrorKind) -> bool {
    matches!(
        kind,
        ErrorKind::Config | ErrorKind::Storage | ErrorKind::Busy
    )
}

impl BatchOptions {
    /// Returns true if the command only shows the status, or cancels the batch.
    pub(super) fn needs_no_inputs(&self) -> bool {
        self.status || self.cancel
    }

    /// Opens the batch with these flags. A flag that acts on an existing batch creates none.
    async fn open(
        &self,
        builder: &CallBuilder,
        folder: &Path,
    ) -> Result<ProviderBatch, Box<dyn Error>> {
        let must_exist = self.needs_no_inputs() || self.retry || !self.results.is_empty();
        if must_exist && !folder.join("state.db").exists() {
            return Err(in_file(folder, "there is no batch in this folder").into());
        }

        let mut batch = ProviderBatch::open(&builder.client, folder).await?;
        if let Some(seconds) = self.poll_seconds {
            batch = batch.poll_interval(Duration::from_secs(seconds.get()));
        }
        Ok(if self.offline { batch.offline() } else { batch })
    }

    /// Shows the batch's status, after cancelling it if `--cancel` was given.
    pub(super) async fn show_status(
        &self,
        builder: &CallBuilder,
        folder: &Path,
        json: bool,
    ) -> Exit {
        let batch = self.open(builder, folder).await?;
        if self.cancel {
            batch.cancel().await?;
        }
        let status = batch.status().await?;
        show_report(json, &status, &status)
    }

    /// Runs the inputs through the batch, and prints their results.
    pub(super) async fn extract_all(
        &self,
        builder: &CallBuilder,
        folder: &Path,
        max_cost: Option<f64>,
        inputs: &[Input],
        printer: &mut Printer<'_>,
    ) -> Result<(), Box<dyn Error>> {
        let mut batch = self.open(builder, folder).await?;
        if let Some(amount) = max_cost {
            batch = batch.max_cost(amount);
        }
        if self.retry {
            batch.retry().await?;
        }
        for file in &self.results {
            batch.read_results(file).await?;
        }

        let calls = || {
            stream::iter(with_call_ids(inputs)).map(|(key, content)| (key, content.call(builder)))
        };
        // A round collects the results that are ready and submits what is left, without waiting.
        let is_one_round = self.no_wait || self.offline;
        let mut results = if is_one_round {
            batch.collect(calls()).left_stream()
        } else {
            printer.bar.suspend(|| {
                eprintln!(
                    "a batch can take a day; if this is interrupted, the same command goes on"
                )
            });
            batch.run(calls).right_stream()
        };

        let mut printed = Ok(());
        while let Some(next) = results.next().await {
            match next {
                // A round submits new requests only after it has yielded all its results, so it
                // continues even if printing fails.
                Ok((key, result)) if is_one_round => {
                    printed = printed.and_then(|()| printer.add(key.position, &result))
                }
                Ok((key, result)) => printer.add(key.position, &result)?,
                Err(error) if is_local(error.kind()) => return Err(error.into()),
                Err(error) => {
                    printer.finish(error.kind(), &error.to_string())?;
                    eprintln!("the batch has stopped, and the same command goes on: {error}");
                    return Ok(());
                }
            }
        }
        printed?;

        printer.finish("pending", "it has no answer yet; the same command goes on")?;
        // The status is read offline, so that showing it sends no request to the provider.
        eprintln!("{}", batch.clone().offline().status().await?);
        Ok(())
    }
}
