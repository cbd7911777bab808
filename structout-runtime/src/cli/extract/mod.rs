//! `structout extract`: one line of JSON for each input, in order.

mod batched;
mod inputs;
mod journal;
mod line;
mod pages;
mod plain;
mod printer;
mod spending;

use std::io;
use std::path::PathBuf;

use self::batched::Batching;
use self::pages::Pages;
use self::printer::Printer;
use self::spending::Spending;
use crate::asking::{self, Options};
use crate::files::vet_target;
use crate::output::{Exit, exit_code};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    options: Options,
    /// Take each line of this file, with "input" and an optional "id", as an input; - is standard input
    #[arg(long, value_name = "FILE", conflicts_with = "files")]
    jsonl: Option<PathBuf>,
    /// Text files, each one input [default: standard input]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    spending: Spending,
    #[command(flatten)]
    batching: Batching,
}

pub async fn run(
    Arguments {
        options,
        jsonl,
        files,
        spending,
        batching,
    }: Arguments,
    json: bool,
) -> Exit {
    let bar = asking::progress_bar();
    let mut asking = if spending.estimate || batching.offline {
        options.open_offline()?
    } else {
        options.open()?
    };
    let settings = spending.settings(&asking)?;
    settings.give_to(&mut asking);
    if let Some(folder) = batching
        .batch
        .as_ref()
        .filter(|_| batching.needs_no_inputs())
    {
        return batching.show_status(&asking, folder, json).await;
    }
    if let Some(page) = &options.html {
        let sources = options
            .sources()
            .chain(&spending.prices)
            .chain(&batching.results);
        vet_target(page, files.iter().chain(&jsonl).chain(sources))?;
    }
    let inputs = match &jsonl {
        Some(path) => inputs::from_lines(path)?,
        None => inputs::from_files(&files)?,
    };
    if spending.estimate {
        return spending::estimate(&asking, &inputs, json).await;
    }
    let pages = options
        .html
        .as_deref()
        .map(|path| Pages::new(path, inputs.len()))
        .transpose()?;
    let mut printer = Printer::new(bar.clone(), &inputs, pages);
    let finished = if let Some(folder) = &batching.batch {
        asking::start_bar(&bar, inputs.len());
        batching
            .extract_all(&asking, folder, spending.max_cost, &inputs, &mut printer)
            .await
    } else {
        asking.start(&bar, inputs.len()).await?;
        let is_long = inputs.len() > 1 || options.chunk_chars.is_some();
        let journal = if is_long {
            plain::open_journal(&mut asking, files.iter().chain(&jsonl), &bar)
        } else {
            None
        };
        // The journal has made a new client.
        settings.give_to(&mut asking);
        plain::extract_all(asking, &spending, journal, &inputs, &mut printer).await
    };
    bar.finish_and_clear();
    match finished {
        // A reader such as `head` has all that it wants.
        Err(error)
            if error.downcast_ref().map(io::Error::kind) != Some(io::ErrorKind::BrokenPipe) =>
        {
            Err(error)
        }
        _ => Ok(exit_code(printer.failed == 0)),
    }
}
