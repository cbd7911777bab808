//! `structout extract`: one line of JSON for each input, in order.

mod direct;
mod documents;
mod inputs;
mod journal;
mod line;
mod pages;
mod printer;
mod provider_batch;
mod spending;

use std::error::Error;
use std::io;
use std::path::PathBuf;

use self::inputs::Input;
use self::pages::Pages;
use self::printer::Printer;
use self::provider_batch::BatchOptions;
use self::spending::{ClientSettings, SpendingArguments};
use crate::call_builder::{CallBuilder, CallOptions};
use crate::files::validate_output_path;
use crate::output::{Exit, exit_code};
use crate::progress;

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
    /// Also show a model that can see the pages of PDFs and scans
    #[arg(long, conflicts_with = "chunk_chars")]
    page_images: bool,
    #[command(flatten)]
    spending: SpendingArguments,
    #[command(flatten)]
    batch_options: BatchOptions,
}

impl Arguments {
    /// Returns the files that the inputs are read from.
    fn input_paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.files.iter().chain(&self.jsonl)
    }

    /// Returns the command's other files and folders, which are no inputs although they may be in an
    /// input's folder.
    fn own_paths(&self) -> Vec<PathBuf> {
        let Self {
            options, spending, ..
        } = self;
        let pages = options.html.as_deref().map(pages::folder_of);
        let others = [
            &options.html,
            &pages,
            &spending.prices,
            &self.batch_options.batch,
        ];
        options
            .read_paths()
            .chain(others.into_iter().flatten())
            .cloned()
            .collect()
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
    let settings = spending.settings(&builder)?;
    settings.apply_to(&mut builder);
    builder.has_page_images = arguments.page_images;

    if let Some(folder) = &batch_options.batch
        && batch_options.needs_no_inputs()
    {
        return batch_options.show_status(&builder, folder, json).await;
    }

    if let Some(page) = &options.html {
        let other_paths = options
            .read_paths()
            .chain(&spending.prices)
            .chain(&batch_options.results);
        validate_output_path(page, arguments.input_paths().chain(other_paths))?;
    }
    let reader = options.documents.reader();
    let inputs = match &arguments.jsonl {
        Some(path) => inputs::from_lines(path, &reader)?,
        None => inputs::from_files(&arguments.files, &arguments.own_paths(), &reader)?,
    };
    if spending.estimate {
        return spending::estimate(&builder, &inputs, json).await;
    }

    extract_inputs(&arguments, builder, &settings, &inputs).await
}

/// Sends the inputs, through a provider's batch service or directly, and prints their lines. It
/// exits with 1 if any input gave no value.
async fn extract_inputs(
    arguments: &Arguments,
    mut builder: CallBuilder,
    settings: &ClientSettings,
    inputs: &[Input],
) -> Exit {
    let Arguments {
        options,
        spending,
        batch_options,
        ..
    } = arguments;
    let bar = progress::progress_bar();
    let pages = match &options.html {
        Some(path) => Some(Pages::new(path, inputs.len())?),
        None => None,
    };
    let mut printer = Printer::new(bar.clone(), inputs, pages);

    let finished = if let Some(folder) = &batch_options.batch {
        progress::start_bar(&bar, inputs.len());
        batch_options
            .extract_all(&builder, folder, spending.max_cost, inputs, &mut printer)
            .await
    } else {
        builder.prepare_and_start_bar(&bar, inputs.len()).await?;
        // A single request leaves nothing to resume.
        let is_long = inputs.len() > 1 || options.chunk_chars.is_some();
        let journal = if is_long {
            direct::open_journal(&mut builder, arguments.input_paths(), &bar)
        } else {
            None
        };
        // Opening the journal, which saves replies for resuming, replaces the client. The new one
        // needs the settings again.
        settings.apply_to(&mut builder);
        direct::extract_all(builder, spending, journal, inputs, &mut printer).await
    };
    bar.finish_and_clear();

    match finished {
        Err(error) if !is_broken_pipe(&*error) => Err(error),
        _ => Ok(exit_code(printer.failed == 0)),
    }
}

/// Returns true if a reader such as `head` has stopped reading, which is not a failure.
fn is_broken_pipe(error: &(dyn Error + 'static)) -> bool {
    error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe)
}
