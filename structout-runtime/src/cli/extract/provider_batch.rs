//! `structout extract --batch`: sends the requests through a provider's batch service, or through
//! files.

use std::error::Error;
use std::fmt;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures_util::StreamExt;
use structout_runtime::{ErrorKind, ProviderBatch};

use super::content::Input;
use super::line::kind_of;
use super::run::Run;
use crate::advice::for_command_line;
use crate::call_builder::CallBuilder;
use crate::files::in_file;
use crate::output::{Exit, show_report};
use crate::progress::start_bar;

// The flags for provider batches. A doc comment here would become help text.
#[derive(clap::Args)]
#[command(
    next_help_heading = "Provider batches",
    group = clap::ArgGroup::new("action").requires("batch").conflicts_with("estimate")
)]
pub(super) struct BatchOptions {
    /// Use the provider's batch service, at half the price, and keep the state in this folder
    #[arg(long, value_name = "FOLDER", conflicts_with_all = ["cache", "requests_per_minute", "tokens_per_minute", "stop_on"])]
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

/// The file that marks a folder whose calls are known by their inputs' content. In one that an earlier
/// release has made, they are known by their inputs' ids.
const BY_CONTENT: &str = "inputs-by-content";

/// An input, which prints as the id of its call in the batch.
struct Keyed {
    input: Input,
    is_by_content: bool,
}

impl fmt::Display for Keyed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_by_content {
            f.write_str(&self.input.hash)
        } else {
            write!(f, "{} {}", self.input.id, self.input.same_id)
        }
    }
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
        let is_new = !folder.join("state.db").exists();
        if must_exist && is_new {
            return Err(in_file(folder, "there is no batch in this folder").into());
        }

        let mut batch = ProviderBatch::open(&builder.client, folder).await?;
        if is_new {
            std::fs::write(folder.join(BY_CONTENT), "").map_err(|error| in_file(folder, error))?;
        }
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
        run: &Run<'_>,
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

        let is_by_content = folder.join(BY_CONTENT).exists();
        let calls = || {
            let calls = run.calls(|input| Ok(input.call(builder, &builder.client)));
            calls.map(move |(input, call)| {
                (
                    Keyed {
                        input,
                        is_by_content,
                    },
                    call,
                )
            })
        };
        start_bar(&run.bar, run.queue.len()?);
        // A round collects the results that are ready and submits what is left, without waiting.
        let is_one_round = self.no_wait || self.offline;
        let mut results = if is_one_round {
            batch.collect(calls()).left_stream()
        } else {
            run.bar.suspend(|| {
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
                Ok((key, result)) => {
                    run.add(&key.input, &result, &builder.output)?;
                    printed = printed.and_then(|()| run.print_ready());
                    if printed.is_err() && !is_one_round {
                        break;
                    }
                }
                Err(error) if is_local(error.kind()) => return Err(error.into()),
                Err(error) => {
                    let message = for_command_line(&error);
                    run.finish(&kind_of(&error), &message)?;
                    eprintln!("the batch has stopped, and the same command goes on: {message}");
                    return Ok(());
                }
            }
        }
        printed?;

        run.finish("pending", "it has no answer yet; the same command goes on")?;
        // The status is read offline, so that showing it sends no request to the provider.
        eprintln!("{}", batch.clone().offline().status().await?);
        Ok(())
    }
}
