//! `structout extract`: one line of JSON for each input, in order.
//!
//! `inputs` first puts every input into the `queue`, which is on disk. A `run` then takes those that
//! have no answer yet, sends them `direct` or through a `provider_batch`, and stores and prints each result.

mod content;
mod direct;
mod folders;
mod inputs;
mod journal;
mod jsonl;
mod keeper;
mod line;
mod pages;
mod provider_batch;
mod queue;
mod recheck;
mod replay;
mod run;

use std::error::Error;
use std::io;
use std::path::PathBuf;

use futures_util::StreamExt;

use self::inputs::Inputs;
use self::keeper::Keeper;
use self::pages::Pages;
use self::provider_batch::BatchOptions;
use self::queue::Queue;
use self::run::Run;
use crate::call_builder::{CallBuilder, CallOptions};
use crate::files::{in_file, resolve, validate_output_path};
use crate::job::Job;
use crate::output::{Exit, exit_code};
use crate::spending::{SpendingArguments, estimate};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    options: CallOptions,
    /// Take each line of this file, with "input" or "file" and an optional "id", as an input; - is
    /// standard input
    #[arg(long, value_name = "FILE", conflicts_with = "files")]
    jsonl: Option<PathBuf>,
    /// PDFs, scans, Word files, workbooks, web pages, emails or texts, each one input, or folders of
    /// them [default: standard input]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Keep the records in this folder, for `review` and `export`, and pay only for new or changed inputs
    #[arg(long, value_name = "JOB", conflicts_with = "html")]
    job: Option<PathBuf>,
    /// Ask again about the job's inputs that were extracted with other options, unless a person has
    /// decided on them
    #[arg(long, requires = "job")]
    redo: bool,
    /// Also show a model that can see the pages of PDFs and scans
    #[arg(long, conflicts_with = "chunk_chars")]
    page_images: bool,
    #[command(flatten)]
    spending: SpendingArguments,
    #[command(flatten)]
    batch_options: BatchOptions,
}

impl Arguments {
    /// Returns the files and the folders that the inputs are read from.
    fn input_paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.files.iter().chain(&self.jsonl)
    }

    /// Returns the files that the options name, other than the inputs and the pages.
    fn other_paths(&self) -> impl Iterator<Item = PathBuf> {
        let folders = self.job.iter().chain(&self.batch_options.batch);
        let named = self
            .options
            .read_paths()
            .chain(folders)
            .chain(&self.batch_options.results);
        named.cloned().chain(self.spending.paths())
    }

    /// Fails if an output would overwrite an input or another file of the command.
    fn validate_outputs(&self) -> Result<(), String> {
        if let Some(page) = &self.options.html {
            validate_output_path(page, self.input_paths().cloned().chain(self.other_paths()))?;
        }
        match &self.job {
            Some(job)
                if self
                    .input_paths()
                    .any(|input| resolve(input) == resolve(job)) =>
            {
                Err(in_file(
                    job,
                    "this is an input; give the job a folder of its own",
                ))
            }
            _ => Ok(()),
        }
    }

    /// Opens the job that was named, or else one for the replies of this run.
    fn open_job(&self) -> Result<Job, Box<dyn Error>> {
        let is_one_file = self.jsonl.is_none()
            && self.files.len() < 2
            && !self.files.iter().any(|path| path.is_dir());
        // A single request leaves nothing to resume, and a provider's batch has its own folder.
        let is_resumable = !(is_one_file && self.options.chunk_chars.is_none())
            && self.batch_options.batch.is_none()
            && !self.spending.estimate;

        match &self.job {
            Some(folder) if self.spending.estimate => {
                Job::open(folder).or_else(|_| Job::temporary())
            }
            Some(folder) => Ok(Job::create(folder)?),
            None if is_resumable => direct::open_cached_job().or_else(|error| {
                eprintln!("warning: this run cannot be resumed: {error}");
                Job::temporary()
            }),
            None => Job::temporary(),
        }
    }
}

/// Runs `extract`: shows a batch's status or an estimate, or else extracts from every input.
pub async fn run(arguments: Arguments, json: bool) -> Exit {
    let Arguments {
        options,
        spending,
        batch_options,
        ..
    } = &arguments;
    let mut builder = if spending.estimate || batch_options.offline {
        options.open_offline()?
    } else {
        options.open()?
    };
    spending.set_prices(&mut builder)?;
    builder.has_page_images = arguments.page_images;

    if let Some(folder) = &batch_options.batch
        && batch_options.needs_no_inputs()
    {
        return batch_options.show_status(&builder, folder, json).await;
    }

    arguments.validate_outputs()?;
    let job = arguments.open_job()?;
    let queue = Queue::new(job.clone())?;
    let exports = job.exports()?;
    queue.fill(|writer| Inputs::new(&arguments, &job, &exports, writer).add_all())?;

    let keeper = arguments
        .job
        .is_some()
        .then(|| Keeper::new(job, &builder, &arguments))
        .transpose()?;
    if spending.estimate {
        if let Some(keeper) = &keeper {
            keeper.skip_finished()?;
        }
        let calls =
            content::read_all(&queue, options.documents.reader()).map(|input| match input {
                Ok(input) => (
                    input.id.clone(),
                    input
                        .call(&builder, &builder.client)
                        .map_err(|cause| cause.message),
                ),
                Err(error) => (String::new(), Err(error.to_string())),
            });
        return estimate(calls, json).await;
    }

    match extract(&arguments, builder, queue, keeper).await {
        Ok(has_all_values) => Ok(exit_code(has_all_values)),
        Err(error) if is_broken_pipe(&*error) => Ok(exit_code(true)),
        Err(error) => Err(error),
    }
}

/// Sends the inputs that have no answer yet, and prints the lines of all. Returns true if each has a value.
async fn extract(
    arguments: &Arguments,
    builder: CallBuilder,
    queue: Queue,
    keeper: Option<Keeper>,
) -> Result<bool, Box<dyn Error>> {
    let Arguments {
        options,
        spending,
        batch_options,
        ..
    } = arguments;
    let _lock = keeper
        .as_ref()
        .map(|keeper| keeper.start(&queue, &builder))
        .transpose()?;
    let count = queue.len()?;
    let pages = options.html.as_deref().map(|path| Pages::new(path, count));
    let run = Run::new(
        queue,
        keeper,
        pages.transpose()?,
        options.documents.reader(),
    );
    run.print_ready()?;

    match &batch_options.batch {
        Some(folder) => {
            batch_options
                .extract_all(&builder, folder, spending.max_cost, &run)
                .await?
        }
        None => direct::extract_all(builder, arguments, &run).await?,
    }
    run.summarise()
}

/// Returns true if a reader such as `head` has stopped reading, which is not a failure.
fn is_broken_pipe(error: &(dyn Error + 'static)) -> bool {
    error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe)
}
