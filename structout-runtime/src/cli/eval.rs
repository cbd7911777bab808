//! `structout eval`: runs labelled cases on a JSON Schema or a bundle.

use std::path::PathBuf;

use structout_runtime::ErrorKind;
use structout_runtime::eval::{CaseResult, Cases, Eval};

use crate::call_builder::CallOptions;
use crate::files::{validate_output_path, write_page};
use crate::output::{Exit, exit_code, show_report};
use crate::progress::{advance, progress_bar};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    options: CallOptions,
    /// The labelled cases, in JSON Lines or CSV
    #[arg(long, value_name = "FILE")]
    cases: PathBuf,
    /// Where to save the run; an interrupted one goes on from RUN.partial
    #[arg(long, value_name = "RUN")]
    out: PathBuf,
}

/// Runs the cases, saves the run and shows its summary. The exit code says whether every case was
/// answered, or refused as its label expects.
pub async fn run(arguments: Arguments, json: bool) -> Exit {
    let Arguments {
        options,
        cases,
        out,
    } = arguments;

    // No output may overwrite an input, or the other output.
    let inputs: Vec<_> = options.read_paths().chain([&cases]).collect();
    validate_output_path(&out, &inputs)?;
    if let Some(page) = &options.html {
        validate_output_path(page, inputs.into_iter().chain([&out]))?;
    }

    let bar = progress_bar();
    let mut builder = options.open()?;
    builder.count_requests(&bar);
    let name = cases
        .file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned();
    let cases = Cases::read_with(&builder.output, &cases, &options.documents.reader())?;
    builder
        .prepare_and_start_bar(&bar, cases.iter().len())
        .await?;

    let shown_bar = bar.clone();
    let eval = Eval::new(name, cases)
        .batch(builder.batch())
        .save(out)
        .on_progress(move |progress| advance(&shown_bar, progress.done, progress.failed));
    let run = eval.run(|case| builder.call(&case.input)).await?;
    bar.finish_and_clear();

    if let Some(page) = &options.html {
        write_page(page, &run.to_html())?;
    }
    show_report(json, &run.summary(), &run)?;

    let is_expected_refusal =
        |result: &CaseResult| result.case.refusal && result.error == Some(ErrorKind::Refused);
    Ok(exit_code(run.results.iter().all(|result| {
        result.answered || is_expected_refusal(result)
    })))
}
